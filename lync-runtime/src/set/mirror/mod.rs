//! A client's picture of the server's pages, which turns slots into records. It knows nothing of their type.

mod chunk;

use super::Cause;
use super::layout::{Lanes, Layout};
use super::ops::{Action, Head, Heads, Op, read_fields};
use super::slots::{Slot, Slots};
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::shrink::Shrink;
use foldhash::HashMap;
use lync_codec::__private::{Life, SetNumber, Target};
use lync_codec::{BitReader, DecodeError, Fields, Source};
use smallvec::SmallVec;

/// The typed half of a replica.
pub(crate) trait RecordSink {
    /// Decodes a whole record, and then any `later` values of its fields. `stale` is the row that held its id on an
    /// earlier connection.
    fn add(
        &mut self,
        id: i64,
        stale: Option<Row>,
        input: &mut BitReader,
        later: Option<(Fields, &mut BitReader)>,
        tick: Tick,
    ) -> Result<Row, DecodeError>;
    /// Decodes fields as one change, and keeps all but the `outdated`.
    fn read(
        &mut self,
        row: Row,
        values: &mut [(Fields, &mut BitReader)],
        outdated: Fields,
        jump: bool,
        tick: Tick,
    ) -> Result<(), DecodeError>;
    fn set_lanes(&mut self, field: usize, values: LaneValues, tick: Tick) -> Result<(), DecodeError>;
    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes);
    fn remove(&mut self, row: Row, cause: Cause, tick: Tick);
    fn id(&self, row: Row) -> i64;
    /// Begins a connection, and returns what is held.
    fn restart(&mut self, slack: u64) -> Vec<(i64, Row)>;
    fn complete_through(&mut self, tick: Tick);
    fn shrink(&mut self);

    /// The log of arrivals, which is kept once it has been made `Some`.
    fn arrivals(&mut self) -> &mut Option<Arrivals>;
    /// The life of the record that has arrived under this id.
    fn life(&self, id: i64) -> Option<Life>;
    fn is_shown(&self, id: i64) -> bool;
    fn target(&self, id: i64, field: usize) -> Option<Target>;
    fn set_target(&mut self, id: i64, field: usize, target: Option<Target>);
    /// Says whether a record must be held back, since one that it refers to cannot be shown yet.
    fn set_blocked(&mut self, id: i64, is_blocked: bool);
    /// Shows what has arrived, except what may have to be held back.
    fn pass_on(&mut self);
    /// Ends a catch-up: no record of an earlier connection is shown any longer in place of one that is held back.
    fn drop_replaced(&mut self, tick: Tick);
    /// Shows the rest, unless it is blocked.
    fn release(&mut self);
}

/// What one state frame has done to a set that matters to references.
#[derive(Default)]
pub(crate) struct Arrivals {
    pub added: Vec<i64>,
    /// The records that have been given references.
    pub referring: Vec<i64>,
    /// The records that the client was told of in a reference, and will not be sent after all.
    pub revoked: Vec<i64>,
}

/// New values of one field, for some of a page's records.
#[derive(Clone, Copy)]
pub(crate) struct LaneValues<'a> {
    slots: Slots,
    rows: &'a [Row],
    lanes: &'a [u32],
    count: usize,
    /// Whether each differs from the value before.
    pub all_moved: bool,
}

impl<'a> LaneValues<'a> {
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Row> {
        self.slots.iter().map(move |slot| self.rows[usize::from(slot)])
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (Row, &'a [u32])> {
        self.slots.iter().map(usize::from).map(move |slot| (self.rows[slot], &self.lanes[slot * self.count..]))
    }
}

/// One newest field of a page's records.
#[derive(Default)]
struct Column {
    /// The tick of each slot's value. Nothing older replaces it.
    ticks: Vec<Tick>,
    lanes: Vec<u32>,
}

struct Page {
    held: Slots,
    /// The held slots but for those whose jump is still to come.
    ready: Slots,
    rows: Vec<Row>,
    /// The tick of the add, move or jump that put each slot's record there.
    since: Vec<Tick>,
    columns: SmallVec<[Column; 1]>,
}

/// The untyped half of a replica.
pub(crate) struct Mirror {
    pub number: SetNumber,
    layout: Layout,
    pages: HashMap<PageNumber, Page>,
    /// The records that are between two slots.
    detached: HashMap<i64, Row>,
    /// The records of an earlier connection that this one has not added again.
    stale: HashMap<i64, Row>,
    /// The pieces of a large record or change.
    pieces: Vec<u8>,
}

/// What came of one operation.
#[derive(Default)]
pub(crate) struct Applied {
    /// Whether the server will want to know that this has arrived.
    pub wants_ack: bool,
    pub added: u64,
}

impl Mirror {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            number: SetNumber::NONE,
            layout,
            pages: HashMap::default(),
            detached: HashMap::default(),
            stale: HashMap::default(),
            pieces: Vec::new(),
        }
    }

    pub fn references(&self) -> Fields {
        self.layout.references
    }

    /// Whether the record with this id is left from an earlier connection, and so may not be the one that the server
    /// means.
    pub fn is_stale(&self, id: i64) -> bool {
        self.stale.contains_key(&id)
    }

    /// Begins a connection. What is held stays until it is added again, or [swept](Self::sweep).
    pub fn restart(&mut self, sink: &mut dyn RecordSink, tick_hz: u32) {
        let periods = self.layout.columns.iter().filter_map(|column| Some(tick_hz.div_ceil(column.hz?)));
        self.stale = sink.restart(periods.max().unwrap_or(0).into()).into_iter().collect();
        self.pages.clear();
        self.detached.clear();
        self.pieces = Vec::new();
    }

    /// [Gives back](crate::shrink) the memory of records that are gone.
    pub fn shrink(&mut self, sink: &mut dyn RecordSink) {
        self.pages.shrink(0);
        self.detached.shrink(self.pages.len());
        self.stale.shrink(0);
        sink.shrink();
    }

    /// Removes the records that the present connection has not given.
    pub fn sweep(&mut self, sink: &mut dyn RecordSink, tick: Tick) {
        let mut rows: Vec<Row> = std::mem::take(&mut self.stale).into_values().collect();
        rows.sort_unstable();
        rows.into_iter().for_each(|row| sink.remove(row, Cause::Removed, tick));
    }

    /// Every datagram through `tick` has arrived. A record that is between two slots may have missed its values,
    /// and one of an earlier connection may be gone.
    pub fn complete_through(&self, sink: &mut dyn RecordSink, tick: Tick) {
        if self.detached.is_empty() && self.stale.is_empty() {
            sink.complete_through(tick);
        }
    }

    /// Applies one operation of a state frame.
    pub fn read_op(
        &mut self,
        input: &mut BitReader,
        sink: &mut dyn RecordSink,
        tick: Tick,
    ) -> Result<Applied, DecodeError> {
        let mut applied = Applied { wants_ack: true, added: 0 };
        match Op::read(input)? {
            Op::Records(number) => {
                let mut heads = Heads::default();
                applied.wants_ack = false;
                while let Some(head) = heads.read(&self.layout, input)? {
                    applied.wants_ack |= self.read_record(number, head, None, input, sink, tick)?;
                    applied.added += u64::from(matches!(head.action, Action::Add(_)));
                }
            }
            Op::Remove(number, slots, cause) => self.vacate(number, slots, |_, row| sink.remove(row, cause, tick))?,
            Op::Detach(number, slots) => {
                self.vacate(number, slots, |detached, row| {
                    detached.insert(sink.id(row), row);
                })?;
            }
            Op::Forget(id, cause) => match self.detached.remove(&id) {
                Some(row) => sink.remove(row, cause, tick),
                None => sink.arrivals().as_mut().ok_or_else(not_held)?.revoked.push(id),
            },
            Op::Close(number) => {
                let page = self.pages.remove(&number).ok_or_else(not_held)?;
                page.held.iter().for_each(|slot| sink.remove(page.rows[usize::from(slot)], Cause::Removed, tick));
            }
            Op::Piece { first, bytes } => {
                let start = if first { 0 } else { self.pieces.len() };
                if start + bytes > self.layout.max_bytes {
                    return Err(DecodeError::invalid("a record is larger than its codecs allow"));
                }
                self.pieces.resize(start + bytes, 0);
                input.take_bytes(&mut self.pieces[start..])?;
            }
            Op::Assemble { page, age } => {
                let head = Heads::default().read(&self.layout, input)?.ok_or_else(not_held)?;
                let pieces = std::mem::take(&mut self.pieces);
                self.read_record(page, head, Some((&pieces, age)), input, sink, tick)?;
                applied.added += u64::from(matches!(head.action, Action::Add(_)));
            }
        }
        Ok(applied)
    }

    fn vacate(
        &mut self,
        number: PageNumber,
        slots: Slots,
        mut leave: impl FnMut(&mut HashMap<i64, Row>, Row),
    ) -> Result<(), DecodeError> {
        let page = self.pages.get_mut(&number).filter(|page| (slots - page.held).is_empty()).ok_or_else(not_held)?;
        (page.held, page.ready) = (page.held - slots, page.ready - slots);
        slots.iter().for_each(|slot| leave(&mut self.detached, page.rows[usize::from(slot)]));
        Ok(())
    }

    /// Applies one record's entry. Returns whether datagrams depend on it.
    fn read_record(
        &mut self,
        number: PageNumber,
        Head { slot, action }: Head,
        pieces: Option<(&[u8], Option<u64>)>,
        input: &mut BitReader,
        sink: &mut dyn RecordSink,
        tick: Tick,
    ) -> Result<bool, DecodeError> {
        let layout = &self.layout;
        let page = self.pages.entry(number).or_insert_with(|| Page::new(layout));
        let held = page.make_room(slot, layout);
        let (bytes, age) = pieces.unwrap_or_default();
        let (assembled, tick) = (&mut BitReader::new(bytes), tick - age.unwrap_or(0));
        let listed = |input: &mut BitReader| match age {
            None => read_fields(layout, input).map(|fields| fields | action.implied(layout)),
            Some(_) if layout.references.is_empty() => Ok(Fields::NONE),
            Some(_) => read_fields(layout, input),
        };
        let (row, fresh) = if let (Action::Add(id), None) = (action, held) {
            let stale = self.stale.get(&id).copied();
            let row = match pieces {
                Some(_) => sink.add(id, stale, assembled, Some((listed(input)?, input)), tick)?,
                None => sink.add(id, stale, input, None, tick)?,
            };
            self.stale.remove(&id);
            (row, layout.newest)
        } else {
            let (row, jump) = match (action, held) {
                (Action::Move { id, jump }, None) => (self.detached.remove(&id).ok_or_else(not_held)?, jump),
                (Action::Change { jump }, Some(row)) => (row, jump),
                _ => return Err(DecodeError::invalid("a slot is not as the server believes")),
            };
            let first = if pieces.is_some() { read_fields(layout, assembled)? } else { Fields::NONE };
            let second = listed(input)?;
            let newest = (first | second) & layout.newest;
            let outdated = if held.is_some() { page.newer_than(tick, slot, newest, layout) } else { Fields::NONE };
            let mut inline = input.clone();
            sink.read(row, &mut [(first, assembled), (second, &mut inline)], outdated, jump, tick)?;
            input.skip(input.remaining() - inline.remaining())?;
            // A move carries no newest value that is concealed, and a late one for the slot's last record must not pass
            // for it.
            (row, if held.is_none() { layout.newest } else { newest.without(outdated) })
        };
        let placed = action != Action::Change { jump: false } || age.is_some();
        if placed {
            (page.rows[usize::from(slot)], page.since[usize::from(slot)]) = (row, tick);
            page.held |= Slots::one(slot);
            page.ready = (page.ready - Slots::one(slot)) | Slots::one_if(age.is_none(), slot);
        }
        page.note(slot, row, fresh, tick, layout, sink);
        Ok(placed || !fresh.is_empty())
    }
}

impl Page {
    fn new(layout: &Layout) -> Self {
        let columns = layout.columns.iter().map(|_| Column::default()).collect();
        Self { held: Slots::NONE, ready: Slots::NONE, rows: Vec::new(), since: Vec::new(), columns }
    }

    /// Grows the page to have this slot, and returns what it holds.
    fn make_room(&mut self, slot: Slot, layout: &Layout) -> Option<Row> {
        if self.rows.len() <= usize::from(slot) {
            let slots = (usize::from(slot) + 1).next_power_of_two();
            self.rows.resize(slots, Row(0));
            self.since.resize(slots, Tick::ZERO);
            for (column, layout) in self.columns.iter_mut().zip(&layout.columns) {
                column.ticks.resize(slots, Tick::ZERO);
                column.lanes.resize(slots * layout.widths.len(), 0);
            }
        }
        self.held.contains(slot).then(|| self.rows[usize::from(slot)])
    }

    /// Those of the newest `fields` for which a datagram has brought a value from after `tick`.
    fn newer_than(&self, tick: Tick, slot: Slot, fields: Fields, layout: &Layout) -> Fields {
        fields.filter(|field| self.columns[layout.column(field)].ticks[usize::from(slot)] > tick)
    }

    /// Remembers the values that the stream has given to newest `fields`, for the low bits that will follow.
    fn note(&mut self, slot: Slot, row: Row, fields: Fields, tick: Tick, layout: &Layout, sink: &dyn RecordSink) {
        let (slot, mut lanes) = (usize::from(slot), Lanes::default());
        for field in fields.iter() {
            let index = layout.column(field);
            let (column, count) = (&mut self.columns[index], layout.columns[index].widths.len());
            column.ticks[slot] = tick;
            if count > 0 {
                sink.lanes(row, field, &mut lanes);
                column.lanes[slot * count..][..count].copy_from_slice(&lanes.values[..count]);
            }
        }
    }
}

fn not_held() -> DecodeError {
    DecodeError::invalid("the server names a page or record that the client does not hold")
}
