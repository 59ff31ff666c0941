//! Packing a client's requests and writes into batches.

use crate::objects::stamps::Stamp;
use crate::objects::wire::{Command, Header, Item, MAX_REQUESTS};
use crate::pipe::OVERHEAD;
use crate::{ClientPipe, Error, Fate, Receipt, Way};
use foldhash::HashMap;
use lync_codec::{BitWriter, Codec, Sink};

/// The most bytes in a batch, unless one item alone has more. It then fits a datagram on any usual path.
pub(super) const BATCH_BYTES: usize = 940;
/// The most that a header, an id and a time add to one item.
pub(super) const FRAMING_BYTES: usize = 44;

#[derive(Default)]
struct Batch {
    number: Stamp,
    bits: BitWriter,
    last_id: i64,
    last_time: i64,
    requests: usize,
    /// Whether it places objects of the level, and does nothing else.
    places: bool,
    /// In a datagram, the objects that it writes.
    ids: Vec<i64>,
}

/// Where an item has gone, and how many bits that has added to the outbox.
pub(super) struct Pushed {
    pub batch: Stamp,
    pub bits: usize,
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
    /// What the sealed batches will count for in the connection's queue.
    sealed_bytes: usize,
    /// The number and objects of each datagram whose fate is not known.
    in_flight: HashMap<Receipt, (Stamp, Vec<i64>)>,
}

impl Outbox {
    /// What the client does from now on, it does in the knowledge of this notice.
    pub fn hear(&mut self, stamp: Stamp) {
        self.seal();
        self.heard = stamp;
    }

    fn seal(&mut self) {
        if let Some((way, mut batch)) = self.open.take() {
            batch.bits.put_bool(false);
            self.sealed_bytes += batch.bits.finish().len() + OVERHEAD;
            self.sealed.push((way, batch));
        }
    }

    /// What all its batches will count for in the connection's queue.
    pub fn bytes(&self) -> usize {
        self.sealed_bytes + self.open.as_ref().map_or(0, |(_, batch)| batch.bits.len().div_ceil(8) + OVERHEAD)
    }

    /// Drops what was asked with no connection, which is about the objects of an earlier one. A level can be loaded
    /// first.
    pub fn keep_only_places(&mut self) {
        self.seal();
        self.sealed.retain(|(_, batch)| batch.places);
        self.sealed_bytes = self.sealed.iter().map(|(_, batch)| batch.bits.len().div_ceil(8) + OVERHEAD).sum();
    }

    /// Adds an item of `bits` bits that fits its codecs, to a batch of at most `limit` bytes if it fits one.
    pub fn push<T: Codec, P: Codec, C: Codec>(
        &mut self,
        way: Way,
        id: i64,
        mut command: Command<T, P, C>,
        bits: usize,
        limit: usize,
    ) -> Pushed {
        const CHECKED: &str = "a command is checked when it is measured";
        /// The most that an id adds to an item, with the bits that begin and end it.
        const ID_BITS: usize = 82;
        let places = matches!(command, Command::Place(..));
        if self.open.as_ref().is_some_and(|(open, batch)| {
            let is_full = batch.requests == MAX_REQUESTS || batch.bits.len() + bits + ID_BITS > 8 * limit;
            is_full || (*open, batch.places) != (way, places)
        }) {
            self.seal();
        }
        let before = self.open.as_ref().map_or(0, |(_, batch)| batch.bits.len());
        let (_, batch) = self.open.get_or_insert_with(|| {
            self.batches += 1;
            let mut batch = Batch { number: self.batches, places, ..Batch::default() };
            Header { batch: batch.number, heard: self.heard }.encode(&mut batch.bits).expect(CHECKED);
            (way, batch)
        });
        match &mut command {
            Command::Write { timing: Some(timing), .. } => {
                timing.at -= std::mem::replace(&mut batch.last_time, timing.at);
            }
            Command::Write { .. } => {}
            _ => batch.requests += 1,
        }
        if way == Way::Tracked {
            batch.ids.push(id);
        }
        batch.bits.put_bool(true);
        let step = id.wrapping_sub(std::mem::replace(&mut batch.last_id, id));
        Item { step, command }.encode(&mut batch.bits).expect(CHECKED);
        // A new batch also takes the header of a datagram or a frame.
        let header = if before == 0 { 8 * 10 } else { 0 };
        Pushed { batch: batch.number, bits: header + batch.bits.len() - before }
    }

    /// Hands the batches to the pipe. Room for requests was checked when they were made.
    pub fn send(&mut self, pipe: &mut ClientPipe) -> Result<(), Error> {
        self.seal();
        self.sealed_bytes = 0;
        for (way, mut batch) in self.sealed.drain(..) {
            let receipt = pipe.send_anyway(way, batch.bits.finish())?;
            if way == Way::Tracked {
                self.in_flight.insert(receipt, (batch.number, batch.ids));
            }
        }
        Ok(())
    }

    /// The number and the objects of the datagram whose fate this is.
    pub fn settle(&mut self, fate: Fate) -> Option<(Stamp, Vec<i64>)> {
        let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
        self.in_flight.remove(&receipt)
    }
}
