//! What the server tells a player about the record that it drives.
//!
//! A report has the record's id and the tick of its add, a count of its jumps and the tick of the last, and each field;
//! all but the count only if they have changed since the last report that is known to have arrived. So any one report
//! brings a client fully up to date. A field is its encoding, then those of its numbers that the encoding rounds.

use crate::Tick;
use crate::motion::numbers;
use lync_codec::__private::{Life, Target};
use lync_codec::{BitReader, BitWriter, DecodeError, Record, Reference, Sink, Source};

const JUMP_BITS: u32 = 4;
/// A field that would pass either limit is reported as empty, and the client takes it from the set.
const MAX_FIELD: usize = 255;
const MAX_FIELDS: usize = 900;

/// The server's side of the reports to one client.
pub(super) struct Reporter<T> {
    /// Which record was last reported, and as what.
    subject: Option<(Target, T)>,
    since: Tick,
    /// Each field, and the tick at which it last changed.
    fields: Vec<(Vec<u8>, Tick)>,
    pub jumps: u8,
    pub jumped_at: Tick,
    /// When a rider last changed its parent, which is one of its jumps.
    pub reseated_at: Tick,
}

impl<T: Record> Reporter<T> {
    pub fn new() -> Self {
        let fields = vec![Default::default(); T::FIELDS.len()];
        Self { subject: None, since: Tick::ZERO, fields, jumps: 0, jumped_at: Tick::ZERO, reseated_at: Tick::ZERO }
    }

    /// The report of `tick`, unless the client knows that it drives nothing. It has that of `acked`.
    pub fn write(&mut self, subject: Option<(Target, &T)>, added_at: Tick, tick: Tick, acked: Tick) -> Option<Vec<u8>> {
        if subject.map(|(id, _)| id) != self.subject.as_ref().map(|(id, _)| *id) {
            (self.subject, self.since) = (subject.map(|(id, record)| (id, record.clone())), tick);
            self.jumps = self.jumps.wrapping_add(1);
            self.fields.fill((Vec::new(), tick));
        }
        let mut out = BitWriter::default();
        out.put_bool(subject.is_some());
        let (Some((Target { id, .. }, record)), Some((_, reported))) = (subject, &mut self.subject) else {
            return (self.since > acked).then(|| out.into_bytes());
        };
        out.put_bool(self.since > acked);
        if self.since > acked {
            out.put(id as u64, 64);
            out.put(added_at.0, 64);
        }
        out.put(u64::from(self.jumps) % (1 << JUMP_BITS), JUMP_BITS);
        out.put_bool(self.since.max(self.jumped_at) > acked);
        if self.since.max(self.jumped_at) > acked {
            out.put(self.jumped_at.0, 64);
            if T::RIDES.is_some() {
                out.put(self.reseated_at.0, 64);
            }
        }
        let mut total: usize = self.fields.iter().map(|(bytes, _)| bytes.len()).sum();
        for (field, (bytes, changed)) in self.fields.iter_mut().enumerate() {
            // A reference could name a record that is hidden from the player, so only the set sends it. A rider's parent
            // is never hidden, and is named so that the pose is not read in another's frame.
            if (!T::REFERENCES.contains(field) || is_parent::<T>(field))
                && (self.since == tick || !record.same_field(reported, field))
            {
                total -= bytes.len();
                let room =
                    if is_parent::<T>(field) { MAX_FIELD } else { MAX_FIELD.min(MAX_FIELDS.saturating_sub(total)) };
                *bytes = write_field(record, field, reported).filter(|bytes| bytes.len() <= room).unwrap_or_default();
                (total, *changed) = (total + bytes.len(), tick);
                reported.copy_field(record, field);
            }
            out.put_bool(*changed > acked);
            if *changed > acked {
                out.put(bytes.len() as u64, 8);
                out.put_bytes(bytes);
            }
        }
        Some(out.into_bytes())
    }
}

fn is_parent<T: Record>(field: usize) -> bool {
    T::RIDES.is_some_and(|riding| riding.field == field)
}

/// The set and the id of a rider's parent, which are the same on both sides.
fn parent_name<T: Record>(record: &T) -> Option<Vec<u8>> {
    lync_codec::encode(&Reference::<T>::to(record.ridden().map(|parent| Target { life: Life::UNBOUND, ..parent }))).ok()
}

fn write_field<T: Record>(record: &T, field: usize, scratch: &mut T) -> Option<Vec<u8>> {
    if is_parent::<T>(field) {
        return parent_name(record);
    }
    let mut out = BitWriter::default();
    record.encode_field(field, &mut out).ok()?;
    scratch.copy_field(record, field);
    numbers::round(scratch, field);
    for (exact, rounded) in numbers::read(record, field).into_iter().zip(numbers::read(scratch, field)) {
        let (differs, is_narrow) = (exact.to_bits() != rounded.to_bits(), f64::from(exact as f32) == exact);
        out.put_bool(differs);
        if differs {
            out.put_bool(is_narrow);
            if is_narrow { out.put((exact as f32).to_bits().into(), 32) } else { out.put(exact.to_bits(), 64) }
        }
    }
    Some(out.into_bytes())
}

/// What the reports so far have told a client. It keeps bytes, since it may not have the record yet.
#[derive(Default)]
pub(super) struct Reported {
    pub tick: Tick,
    pub id: Option<i64>,
    /// An earlier holder of the id was last heard of before this tick.
    pub added_at: Tick,
    pub jumps: u8,
    pub jumped_at: Tick,
    /// When a rider last changed its parent, which is one of its jumps.
    pub reseated_at: Tick,
    fields: Vec<Vec<u8>>,
}

impl Reported {
    /// Takes in a report, unless a later one has come.
    pub fn read<T: Record>(&mut self, bytes: &[u8], tick: Tick) -> Result<(), DecodeError> {
        if tick <= self.tick {
            return Ok(());
        }
        self.tick = tick;
        let mut input = BitReader::new(bytes);
        if !input.take_bool()? {
            self.id = None;
            return Ok(());
        }
        if input.take_bool()? {
            self.id = Some(input.take(64)? as i64);
            self.added_at = Tick(input.take(64)?);
        }
        self.jumps = input.take(JUMP_BITS)? as u8;
        if input.take_bool()? {
            self.jumped_at = Tick(input.take(64)?);
            if T::RIDES.is_some() {
                self.reseated_at = Tick(input.take(64)?);
            }
        }
        self.fields.resize(T::FIELDS.len(), Vec::new());
        for field in &mut self.fields {
            if input.take_bool()? {
                field.resize(input.take(8)? as usize, 0);
                input.take_bytes(field)?;
            }
        }
        Ok(())
    }

    /// Whether the set's copy of the record rides on the parent that the reported pose is relative to.
    pub fn has_parent_of<T: Record>(&self, record: &T) -> bool {
        T::RIDES.is_none_or(|riding| self.fields.get(riding.field) == parent_name(record).as_ref())
    }

    /// Writes the reported fields over the set's copy of the record.
    pub fn apply<T: Record>(&self, record: &mut T) -> Result<(), DecodeError> {
        for (field, bytes) in
            self.fields.iter().enumerate().filter(|&(field, bytes)| !bytes.is_empty() && !is_parent::<T>(field))
        {
            let mut input = BitReader::new(bytes);
            record.decode_field(field, &mut input)?;
            let mut values = numbers::read(record, field);
            for value in &mut values {
                if input.take_bool()? {
                    *value = match input.take_bool()? {
                        true => f32::from_bits(input.take(32)? as u32).into(),
                        false => f64::from_bits(input.take(64)?),
                    };
                }
            }
            numbers::write(record, field, &values);
            if record.field_bytes(field).is_none() {
                return Err(DecodeError::invalid("a reported value is outside its codec"));
            }
        }
        Ok(())
    }
}
