//! For a set whose records are not always shown as they arrive: what has arrived, apart from what is shown.
//!
//! There are two reasons to show something else. A record is *withheld* while one that it refers to is still on its
//! way, and it is *overlaid* while this client owns it and shows its own writes.

use super::copy::RecordCopy;
use super::{Sample, SampleKind};
use crate::Tick;
use crate::set::{Cause, record_ids};
use crate::shrink::Shrink;
use foldhash::{HashMap, HashSet};
use lync_codec::{ClientId, Fields, Patch, Record};

/// For how many ticks the removal of an object is remembered, which is far longer than a call waits behind state.
const REMOVAL_MEMORY: u64 = 1 << 12;

/// All that has arrived for a record and is not shown yet, merged.
#[derive(Default)]
struct Withheld {
    is_add: bool,
    fields: Fields,
    jump: bool,
    tick: Tick,
}

pub(super) struct Staging<T: Record> {
    pub received: RecordCopy<T>,
    withheld: HashMap<i64, Withheld>,
    /// The latest tick whose change has been merged with a withheld one of another tick.
    merged_through: Tick,
    /// The records that refer to one that cannot be shown yet.
    blocked: HashSet<i64>,
    /// The withheld records that may no longer be blocked, in the order of their arrival.
    candidates: Vec<i64>,
    pub overlaid: HashSet<i64>,
    /// The tick of the server's last jump of each overlaid record that has had one.
    pub jumped_at: HashMap<i64, Tick>,
    /// The client that the server has said writes each object.
    pub owners: HashMap<i64, ClientId>,
    /// The overlaid records that have been removed, or given another owner or reference, since the objects layer last looked.
    pub contested: Vec<i64>,
    /// When objects were last removed. A call that was sent before then is not for the next holder of the id.
    pub removed_at: HashMap<i64, Tick>,
}

impl<T: Record> Staging<T> {
    pub fn new() -> Self {
        let mut received = RecordCopy::new();
        received.samples = Some(Vec::new());
        Self {
            received,
            withheld: HashMap::default(),
            merged_through: Tick::ZERO,
            blocked: HashSet::default(),
            candidates: Vec::new(),
            overlaid: HashSet::default(),
            jumped_at: HashMap::default(),
            owners: HashMap::default(),
            contested: Vec::new(),
            removed_at: HashMap::default(),
        }
    }

    pub fn shrink(&mut self) {
        self.received.shrink();
        self.withheld.shrink(0);
        self.blocked.shrink(0);
        self.candidates.shrink(self.received.table.ids.len());
        self.overlaid.shrink(0);
        self.owners.shrink(0);
    }

    pub fn set_owner(&mut self, id: i64, owner: Option<ClientId>) {
        match owner {
            Some(owner) => self.owners.insert(id, owner),
            None => self.owners.remove(&id),
        };
        if self.overlaid.contains(&id) {
            self.contested.push(id);
        }
    }

    pub fn note_removed_object(&mut self, id: i64, tick: Tick) {
        self.set_owner(id, None);
        // Lync never hands out an id twice.
        if !record_ids::is_games_choice(id) {
            return;
        }
        if self.removed_at.len() == self.removed_at.capacity() {
            self.removed_at.retain(|_, removed| tick.since(*removed) < REMOVAL_MEMORY);
            self.removed_at.reserve(self.removed_at.len());
        }
        self.removed_at.insert(id, tick);
    }

    /// Shows what has arrived, except that a change to a record with references is withheld until
    /// [`release`](Self::release). Its newest values go on meanwhile, unless they would overtake its add or a jump.
    pub fn pass_on(&mut self, shown: &mut RecordCopy<T>) {
        let mut samples = self.received.samples.take().unwrap_or_default();
        for sample @ Sample { id, tick, .. } in samples.drain(..) {
            let (is_add, fields, jump) = match &sample.kind {
                SampleKind::Added(_) => (true, Fields::all::<T>(), false),
                SampleKind::Changed { patch, jump, .. } => (false, patch.fields(), *jump),
                SampleKind::Removed(_) => {
                    self.withheld.remove(&id);
                    self.blocked.remove(&id);
                    self.overlaid.remove(&id);
                    self.jumped_at.remove(&id);
                    shown.apply(sample);
                    continue;
                }
            };
            if jump && self.overlaid.contains(&id) {
                self.jumped_at.insert(id, tick);
            }
            let is_on_stream = is_add || jump || !fields.without(const { Fields::newest(T::FIELDS) }).is_empty();
            let must_wait = || self.withheld.get(&id).is_some_and(|withheld| withheld.is_add || withheld.jump);
            if !T::REFERENCES.is_empty() && (is_on_stream || must_wait()) {
                let withheld = self.withhold(id, fields, tick);
                withheld.is_add |= is_add;
                withheld.jump |= jump;
            } else if (is_add || !fields.is_empty()) && !self.overlaid.contains(&id) {
                shown.apply(sample);
            }
        }
        self.received.samples = Some(samples);
    }

    fn withhold(&mut self, id: i64, fields: Fields, tick: Tick) -> &mut Withheld {
        let withheld = self.withheld.entry(id).or_insert_with(|| {
            self.candidates.push(id);
            Withheld { tick, ..Withheld::default() }
        });
        if withheld.tick != tick {
            self.merged_through = self.merged_through.max(withheld.tick).max(tick);
        }
        withheld.fields |= fields;
        withheld.tick = withheld.tick.max(tick);
        withheld
    }

    /// Notes that a reference has found its record or been given up, which is a change to show.
    pub fn reference_changed(&mut self, id: i64, field: usize, tick: Tick) {
        // The reference is part of the change that waits for it, though a datagram may have brought a later tick since.
        let tick = self.withheld.get(&id).map_or(tick, |withheld| withheld.tick);
        self.withhold(id, Fields::one(field), tick);
    }

    /// The earliest tick for which what is shown has each change under its own tick. None has while one is withheld.
    #[cfg(feature = "game")]
    pub fn unmerged_from(&self) -> Tick {
        if self.withheld.values().any(|withheld| !withheld.is_add) { Tick::NEVER } else { self.merged_through }
    }

    /// After a reconnection, the record that is shown under this id is then still the one from before.
    pub fn withholds_add(&self, id: i64) -> bool {
        self.withheld.get(&id).is_some_and(|withheld| withheld.is_add)
    }

    pub fn set_blocked(&mut self, id: i64, is_blocked: bool) {
        if is_blocked {
            self.blocked.insert(id);
        } else if self.blocked.remove(&id) {
            self.candidates.push(id);
        }
    }

    /// Shows all that is withheld and not blocked.
    pub fn release(&mut self, shown: &mut RecordCopy<T>) {
        for id in std::mem::take(&mut self.candidates) {
            if !self.blocked.contains(&id) {
                self.release_record(id, shown);
            }
        }
    }

    /// Stops showing the records of an earlier connection whose replacements are still withheld.
    pub fn drop_replaced(&self, shown: &mut RecordCopy<T>, tick: Tick) {
        let mut ids = Vec::from_iter(self.withheld.iter().filter(|(_, withheld)| withheld.is_add).map(|(&id, _)| id));
        ids.sort_unstable();
        for id in ids.into_iter().filter(|id| !self.overlaid.contains(id)) {
            shown.apply(Sample { id, tick, kind: SampleKind::Removed(Cause::Removed) });
        }
    }

    pub fn release_record(&mut self, id: i64, shown: &mut RecordCopy<T>) {
        let (Some(withheld), Some(record)) = (self.withheld.remove(&id), self.received.table.get(id)) else { return };
        let Withheld { is_add, fields, jump, tick } = withheld;
        let changed =
            |fields, jump| SampleKind::Changed { patch: Patch::of(record, fields), jump, rested_through: None };
        let kind = if self.overlaid.contains(&id) {
            self.contested.push(id);
            // Only the server writes references, so an owner has none of its own to keep.
            changed(fields & T::REFERENCES, false)
        } else if is_add {
            SampleKind::Added(record.clone())
        } else {
            changed(fields, jump)
        };
        shown.apply(Sample { id, tick, kind });
    }

    /// Shows a record as the server last sent it, in place of this client's own values.
    #[cfg(feature = "game")]
    pub fn restore(&mut self, id: i64, tick: Tick, shown: &mut RecordCopy<T>) {
        self.jumped_at.remove(&id);
        if !self.overlaid.remove(&id) {
            return;
        }
        let kind = match self.received.table.get(id) {
            Some(_) if self.blocked.contains(&id) => return self.withhold(id, Fields::all::<T>(), tick).is_add = true,
            Some(record) => SampleKind::Added(record.clone()),
            None => SampleKind::Removed(Cause::Removed),
        };
        shown.apply(Sample { id, tick, kind });
    }

    /// Whether the record that is shown has the values that have arrived.
    pub fn is_shown_as_received(&self, id: i64, shown: &T) -> bool {
        let is_same = |received: &T, field| {
            shown.same_field(received, field) || shown.field_bytes(field) == received.field_bytes(field)
        };
        let is_as_received = |received| (0..T::FIELDS.len()).all(|field| is_same(received, field));
        !self.withheld.contains_key(&id)
            && (!self.overlaid.contains(&id) || self.received.table.get(id).is_some_and(is_as_received))
    }

    /// Begins a connection, which will add again every record that is still there.
    pub fn restart(&mut self) {
        self.withheld.clear();
        self.merged_through = Tick::ZERO;
        self.blocked.clear();
        self.candidates.clear();
        self.removed_at.clear();
    }
}
