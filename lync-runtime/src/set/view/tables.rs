//! The typed half of a replica, into which the mirror decodes.

use super::copy::RecordCopy;
use super::staging::Staging;
use crate::Tick;
use crate::ids::Row;
use crate::set::Cause;
use crate::set::journal::Write;
use crate::set::layout::Lanes;
use crate::set::mirror::{Arrivals, LaneValues, RecordSink};
use foldhash::HashMap;
use lync_codec::__private::{Life, Target};
use lync_codec::{BitReader, ClientId, Codec, DecodeError, Fields, Record};

pub(super) struct Tables<T: Record> {
    pub shown: RecordCopy<T>,
    /// `None` in a set that shows everything as it arrives.
    pub staging: Option<Box<Staging<T>>>,
    announces_owners: bool,
    /// `None` unless some set of the schema has references.
    arrivals: Option<Arrivals>,
    /// In an interpolated set of such a schema, the lives of the records that have been removed and may still be drawn.
    /// It is `None` for an id that has been removed twice, since either record could be the one that is drawn.
    pub leaving: Option<HashMap<i64, Option<Life>>>,
}

/// Decodes one field. The one after the record's last is an object's owner.
#[inline]
fn decode_field<T: Record>(
    record: &mut T,
    owner: &mut Option<Option<ClientId>>,
    field: usize,
    input: &mut BitReader,
) -> Result<(), DecodeError> {
    if field < T::FIELDS.len() {
        return record.decode_field(field, input);
    }
    *owner = Some(Codec::decode(input)?);
    Ok(())
}

/// Whether two records are the same on the wire, which has no lives.
fn is_same<T: Record>(held: &T, sent: &T) -> bool {
    let name = |record: &T, field| record.target(field).map(|target| (target.set, target.id));
    (0..T::FIELDS.len()).all(|field| match T::REFERENCES.contains(field) {
        true => name(held, field) == name(sent, field),
        false => held.field_bytes(field) == sent.field_bytes(field),
    })
}

impl<T: Record> Tables<T> {
    pub fn new(announces_owners: bool) -> Self {
        let staging = (announces_owners || !T::REFERENCES.is_empty()).then(|| Box::new(Staging::new()));
        Self { shown: RecordCopy::new(), staging, announces_owners, arrivals: None, leaving: None }
    }

    /// The records as they have arrived.
    #[inline]
    pub fn received(&self) -> &RecordCopy<T> {
        self.staging.as_ref().map_or(&self.shown, |staging| &staging.received)
    }

    #[inline]
    fn received_mut(&mut self) -> &mut RecordCopy<T> {
        match &mut self.staging {
            Some(staging) => &mut staging.received,
            None => &mut self.shown,
        }
    }

    #[inline]
    fn note_owner(&mut self, id: i64, owner: Option<Option<ClientId>>) {
        if let (Some(owner), Some(staging)) = (owner, &mut self.staging) {
            staging.set_owner(id, owner);
        }
    }
}

impl<T: Record> RecordSink for Tables<T> {
    fn add(
        &mut self,
        id: i64,
        stale: Option<Row>,
        input: &mut BitReader,
        later: Option<(Fields, &mut BitReader)>,
        tick: Tick,
    ) -> Result<Row, DecodeError> {
        if stale.is_none() && self.received().table.ids.get(id).is_some() {
            return Err(DecodeError::invalid(format_args!("record {id} is added twice")));
        }
        let (mut record, mut owner) = (T::decode(input)?, None);
        if self.announces_owners {
            owner = Some(Codec::decode(input)?);
        }
        if let Some((fields, input)) = later {
            fields.iter().try_for_each(|field| decode_field(&mut record, &mut owner, field, input))?;
        }
        self.note_owner(id, owner);
        if let Some(arrivals) = &mut self.arrivals {
            arrivals.added.push(id);
            if !T::REFERENCES.is_empty() {
                arrivals.referring.push(id);
            }
        }
        // Another record may have taken the id while the client was away, and no reference from before may resolve to
        // it.
        if let Some(row) =
            stale.filter(|&row| self.arrivals.is_some() && !is_same(&self.received().table.rows[row].1, &record))
        {
            self.received_mut().table.renew(row);
        }
        Ok(self.received_mut().add(id, stale, record, tick))
    }

    fn read(
        &mut self,
        row: Row,
        values: &mut [(Fields, &mut BitReader)],
        outdated: Fields,
        jump: bool,
        tick: Tick,
    ) -> Result<(), DecodeError> {
        let listed = values.iter().fold(Fields::NONE, |all, (fields, _)| all | *fields);
        let (fields, mut owner) = (listed.without(outdated) & Fields::all::<T>(), None);
        self.received_mut().change(row, Write { fields, differs: false, jump, tick }, |record| {
            for (fields, input) in values {
                for field in fields.iter() {
                    match outdated.contains(field) {
                        true => record.clone().decode_field(field, *input)?,
                        false => decode_field(record, &mut owner, field, input)?,
                    }
                }
            }
            Ok(())
        })?;
        if owner.is_some() || !(fields & T::REFERENCES).is_empty() {
            let id = self.id(row);
            self.note_owner(id, owner);
            if let Some(arrivals) = &mut self.arrivals {
                arrivals.referring.push(id);
            }
        }
        Ok(())
    }

    fn set_lanes(&mut self, field: usize, values: LaneValues, tick: Tick) -> Result<(), DecodeError> {
        self.received_mut().set_lanes(field, values, tick)
    }

    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        self.received().table.lanes(row, field, lanes);
    }

    fn remove(&mut self, row: Row, cause: Cause, tick: Tick) {
        if self.arrivals.is_some() {
            let (id, life) = (self.id(row), self.life(self.id(row)));
            if let Some(leaving) = &mut self.leaving {
                leaving.entry(id).and_modify(|earlier| *earlier = None).or_insert(life);
            }
        }
        let id = self.received_mut().remove(row, cause, tick);
        if let Some(staging) = self.staging.as_mut().filter(|_| self.announces_owners) {
            staging.note_removed_object(id, tick);
        }
    }

    fn id(&self, row: Row) -> i64 {
        self.received().table.rows[row].0
    }

    fn restart(&mut self, slack: u64) -> Vec<(i64, Row)> {
        if let Some(staging) = &mut self.staging {
            staging.restart();
        }
        let received = self.received_mut();
        (received.complete, received.slack) = (Tick::ZERO, slack);
        received.table.rows.iter().map(|(row, (id, _))| (*id, row)).collect()
    }

    fn complete_through(&mut self, tick: Tick) {
        let received = self.received_mut();
        received.complete = received.complete.max(tick);
    }

    fn shrink(&mut self) {
        self.shown.shrink();
        if let Some(staging) = &mut self.staging {
            staging.shrink();
        }
    }

    fn arrivals(&mut self) -> &mut Option<Arrivals> {
        &mut self.arrivals
    }

    fn life(&self, id: i64) -> Option<Life> {
        self.received().table.life(id)
    }

    fn is_shown(&self, id: i64) -> bool {
        self.shown.table.get(id).is_some() && !self.staging.as_ref().is_some_and(|staging| staging.withholds_add(id))
    }

    fn target(&self, id: i64, field: usize) -> Option<Target> {
        self.received().table.get(id)?.target(field)
    }

    fn set_target(&mut self, id: i64, field: usize, target: Option<Target>) {
        let Some(staging) = &mut self.staging else { return };
        let Some(row) = staging.received.table.ids.get(id) else { return };
        let record = &mut staging.received.table.rows[row].1;
        let parent = record.ridden().filter(|_| T::RIDES.is_some_and(|riding| riding.field == field));
        record.set_target(field, target.or(parent.map(|parent| Target { life: Life::LOST, ..parent })));
        staging.reference_changed(id, field, staging.received.journal.tick(row));
    }

    fn set_blocked(&mut self, id: i64, is_blocked: bool) {
        if let Some(staging) = &mut self.staging {
            staging.set_blocked(id, is_blocked);
        }
    }

    fn pass_on(&mut self) {
        if let Some(staging) = &mut self.staging {
            staging.pass_on(&mut self.shown);
        }
    }

    fn drop_replaced(&mut self, tick: Tick) {
        if let Some(staging) = &self.staging {
            staging.drop_replaced(&mut self.shown, tick);
        }
    }

    fn release(&mut self) {
        if let Some(staging) = &mut self.staging {
            staging.release(&mut self.shown);
        }
    }
}
