//! Packing a client's requests and writes into batches, and sending newest fields again until they have arrived.

use crate::objects::stamps::{Stamp, Stamps};
use crate::objects::wire::{Command, Header, Item, MAX_REQUESTS};
use crate::objects::{ByOwner, newest_fields};
use crate::options::Draw;
use crate::{Client, Error, Fate, Receipt, View, Way};
use foldhash::HashMap;
use lync_codec::{BitCounter, BitWriter, Codec, Fields, Patch, Record, Sink};
use std::time::Duration;

/// The most bits of items in a batch, unless one alone has more. With its header it then fits a datagram.
const BATCH_BITS: usize = 900 * 8;
/// The most that a header and an id add to one item.
const FRAMING_BYTES: usize = 32;
/// After this many losses in a row an object's values go on the stream, for a path that has no room for datagrams.
const MAX_LOSSES: u8 = 4;

#[derive(Default)]
struct Batch {
    number: Stamp,
    bits: BitWriter,
    last_id: i64,
    requests: usize,
    /// Whether it places objects of the level, and does nothing else.
    places: bool,
    /// In a datagram, the objects that it writes.
    ids: Vec<i64>,
}

#[derive(Default)]
pub(super) struct Outbox {
    /// The last numbered notice that has arrived.
    heard: Stamp,
    batches: Stamp,
    /// The last batch with a jump that the server has dealt with.
    pub landed: Stamp,
    open: Option<(Way, Batch)>,
    sealed: Vec<(Way, Batch)>,
    /// The number and objects of each datagram whose fate is not known.
    in_flight: HashMap<Receipt, (Stamp, Vec<i64>)>,
    /// When newest fields may next be sent, so that a client with a high frame rate keeps to the server's.
    due: Duration,
}

impl Outbox {
    /// What the client does from now on, it does in the knowledge of this notice.
    pub fn hear(&mut self, stamp: Stamp) {
        self.sealed.extend(self.open.take());
        self.heard = stamp;
    }

    /// Drops what was asked with no connection, which is about the objects of an earlier one. A level can be loaded
    /// first.
    pub fn keep_only_places(&mut self) {
        self.sealed.extend(self.open.take());
        self.sealed.retain(|(_, batch)| batch.places);
    }

    /// Adds an item of `bits` bits that fits its codecs. Returns the number of its batch.
    fn push<T: Codec, P: Codec, C: Codec>(
        &mut self,
        way: Way,
        id: i64,
        command: Command<T, P, C>,
        bits: usize,
    ) -> Stamp {
        const CHECKED: &str = "a command is checked when it is measured";
        let places = matches!(command, Command::Place(..));
        self.sealed.extend(self.open.take_if(|(open, batch)| {
            let is_full = batch.requests == MAX_REQUESTS || batch.bits.len() + bits > BATCH_BITS;
            is_full || (*open, batch.places) != (way, places)
        }));
        let (_, batch) = self.open.get_or_insert_with(|| {
            self.batches += 1;
            let mut batch = Batch { number: self.batches, places, ..Batch::default() };
            Header { batch: batch.number, heard: self.heard }.encode(&mut batch.bits).expect(CHECKED);
            (way, batch)
        });
        batch.requests += usize::from(!matches!(command, Command::Write { .. }));
        if way == Way::Tracked {
            batch.ids.push(id);
        }
        batch.bits.put_bool(true);
        let step = id.wrapping_sub(std::mem::replace(&mut batch.last_id, id));
        Item { step, command }.encode(&mut batch.bits).expect(CHECKED);
        batch.number
    }
}

fn measure(command: &impl Codec) -> Result<usize, Error> {
    let mut bits = BitCounter(0);
    command.encode(&mut bits)?;
    Ok(bits.0)
}

impl<T: Record, C: Codec + Send + 'static, D: Draw<T>> View<T, ByOwner<C>, D> {
    /// The bits of something that fits its codecs, and the server's limit on messages.
    pub(super) fn measure_message(&self, content: &impl Codec) -> Result<usize, Error> {
        let bits = measure(content)?;
        Error::check_size("a request", bits.div_ceil(8) + FRAMING_BYTES, self.control.pipe.max_reliable())
            .map(|()| bits)
    }

    /// Queues a request, behind all that has been written to its object.
    pub(super) fn request(&mut self, id: i64, command: Command<T, T::Patch, C>) -> Result<(), Error> {
        let bits = self.measure_message(&command)?;
        self.send_fields(id, Way::Reliable, Fields::all::<T>())?;
        self.control.outbox.push(Way::Reliable, id, command, bits);
        Ok(())
    }

    /// Queues those of an object's `fields` that may not have arrived.
    fn send_fields(&mut self, id: i64, way: Way, fields: Fields) -> Result<(), Error> {
        let (Some(object), Some(record)) = (self.control.owned.get_mut(&id), self.replica.get(id)) else {
            return Ok(());
        };
        let doubtful = if way == Way::Reliable { object.in_flight.fields(|_| true) } else { Fields::NONE };
        let fields = fields & (object.unsent | doubtful);
        if fields.is_empty() {
            return Ok(());
        }
        let jump = std::mem::take(&mut object.jump);
        let command = Command::<T, T::Patch, C>::Write { patch: Patch::of(record, fields), jump };
        let bits = measure(&command)?;
        let way = if bits > BATCH_BITS { Way::Reliable } else { way };
        let batch = self.control.outbox.push(way, id, command, bits);
        object.unsent = object.unsent.without(fields);
        if jump {
            object.jumped_in = batch;
        }
        if way == Way::Tracked {
            object.in_flight.mark(fields, batch);
        } else if !(fields & newest_fields::<T>()).is_empty() {
            (object.in_flight, object.losses) = (Stamps::default(), 0);
        }
        Ok(())
    }

    pub(super) fn send_all(&mut self, client: &Client) -> Result<(), Error> {
        self.take_fates();
        let (all, newest) = (Fields::all::<T>(), newest_fields::<T>());
        let ids: Vec<i64> = self.control.written.iter().copied().collect();
        for &id in &ids {
            let Some(object) = self.control.owned.get(&id) else { continue };
            let is_jumping = object.jump || object.jumped_in > self.control.outbox.landed;
            let whole = is_jumping || !object.confirmed || object.losses >= MAX_LOSSES;
            self.send_fields(id, Way::Reliable, if whole { all } else { all.without(newest) })?;
        }
        // Frames do not keep step with ticks, so a datagram may be early by half a tick, though not twice running.
        let period = Duration::from_secs(1) / client.tick_hz();
        if !ids.is_empty() && client.now() + period / 2 >= self.control.outbox.due {
            self.control.outbox.due = self.control.outbox.due.max(client.now()) + period;
            self.control.written.clear();
            ids.into_iter().try_for_each(|id| self.send_fields(id, Way::Tracked, newest))?;
        }
        let Outbox { open, sealed, in_flight, .. } = &mut self.control.outbox;
        for (way, mut batch) in sealed.drain(..).chain(open.take()) {
            batch.bits.put_bool(false);
            let receipt = self.control.pipe.send(way, batch.bits.finish())?;
            if way == Way::Tracked {
                in_flight.insert(receipt, (batch.number, batch.ids));
            }
        }
        Ok(())
    }

    fn take_fates(&mut self) {
        for fate in self.control.pipe.fates() {
            let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
            let Some((batch, ids)) = self.control.outbox.in_flight.remove(&receipt) else { continue };
            for id in ids {
                let Some(object) = self.control.owned.get_mut(&id) else { continue };
                let fields = object.in_flight.fields(|stamp| stamp == batch);
                object.in_flight.forget(fields);
                if matches!(fate, Fate::Delivered(_)) {
                    object.losses = 0;
                } else {
                    (object.unsent, object.losses) = (object.unsent | fields, object.losses.saturating_add(1));
                    self.control.written.insert(id);
                }
            }
        }
    }
}
