//! Sending an owner's writes: no more often than the server ticks, and no more than the link has room for.
//!
//! A write only marks its fields. Their values are read when the object's turn comes, so what waits merges. Requests
//! never wait for a turn, and take the writes to their own object along, ahead of them.

use super::outbox::{BATCH_BYTES, FRAMING_BYTES};
use super::round::Round;
use super::{OwnedObject, Ownership};
use crate::backlog::Backlog;
use crate::objects::stamps::Stamps;
use crate::objects::wire::Command;
use crate::objects::{ByOwner, newest_fields, timed_fields};
use crate::options::Draw;
use crate::pipe::SERVER;
use crate::rate::{Bucket, Rate};
use crate::{Client, Error, Fate, Limits, View, Way};
use lync_codec::{BitCounter, Codec, Fields, Patch, Record};
use std::time::Duration;

/// After this many losses in a row an object's values go on the stream, for a path that carries no datagrams.
const MAX_LOSSES: u8 = 4;
/// How many turns the stream can save up, so that occasional writes leave in the very next flush.
const STREAM_BURST: u64 = 4;
/// For how many turns after a loss the link counts as lossy.
const LOSS_MEMORY: u16 = 256;
/// The most that an acknowledgement and a header take of a datagram, on a link that is not very bad.
const DATAGRAM_OVERHEAD: usize = 24;

/// A command, and its bits.
type Measured<T, C> = (Command<T, <T as Record>::Patch, C>, usize);

/// The objects that have unsent writes, and when they may be sent.
#[derive(Default)]
pub(super) struct Schedule {
    pub stream: Round,
    pub datagrams: Round,
    stream_turns: Bucket,
    backlog: Backlog,
    /// When newest fields may next be sent.
    datagrams_due: Duration,
    lossy_for: u16,
}

impl Schedule {
    /// Forgets a connection.
    pub fn restart(&mut self) {
        self.stream.clear();
        self.datagrams.clear();
        (self.backlog, self.lossy_for) = (Backlog::default(), 0);
    }

    /// Frames do not keep step with ticks, so a turn may be early by half a tick, though not twice running.
    fn takes_datagram_turn(&mut self, now: Duration, period: Duration) -> bool {
        let is_due = now + period / 2 >= self.datagrams_due;
        if is_due {
            self.datagrams_due = self.datagrams_due.max(now) + period;
        }
        is_due
    }
}

fn measure(content: &impl Codec) -> Result<usize, Error> {
    let mut bits = BitCounter(0);
    content.encode(&mut bits)?;
    Ok(bits.0)
}

/// The bytes of a batch that has only an item of so many bits.
fn batch_bytes(bits: usize) -> usize {
    bits.div_ceil(8) + FRAMING_BYTES
}

impl<T> OwnedObject<T> {
    /// Whether even its newest fields must go on the stream.
    fn needs_stream(&self, landed: u64) -> bool {
        self.jump || self.jumped_in > landed || !self.confirmed || self.losses >= MAX_LOSSES
    }
}

impl<T: Record, C> Ownership<T, C> {
    /// Puts an object in line for each way that its unsent fields take.
    pub(super) fn schedule_writes(&mut self, id: i64) {
        let Some(object) = self.owned.get(&id) else { return };
        let needs_stream = object.needs_stream(self.outbox.landed);
        if needs_stream || !object.unsent.without(newest_fields::<T>()).is_empty() {
            self.schedule.stream.add(id);
        }
        if !needs_stream && !(object.unsent & newest_fields::<T>()).is_empty() {
            self.schedule.datagrams.add(id);
        }
    }

    /// What all of the client's objects may send in one turn, in batches of `batch` bytes: no more than the connection
    /// has room for, or than the server's rates allow for a tick. An eighth of that is left for the game's own inputs
    /// and packets, which do not say what they will need.
    fn bytes_in_turn(&self, capacity: usize, batch: usize) -> usize {
        let Limits { bytes_per_second, messages_per_second, .. } = self.pipe.limits;
        let rate = u64::from(bytes_per_second).min(u64::from(messages_per_second) * batch as u64);
        let bytes = capacity.min((rate / u64::from(self.tick_hz)) as usize);
        bytes - bytes / 8
    }

    fn take_fates(&mut self) {
        for fate in Vec::from_iter(self.pipe.fates()) {
            let Some((batch, ids)) = self.outbox.settle(fate) else { continue };
            let is_lost = matches!(fate, Fate::Lost(_));
            if is_lost {
                self.schedule.lossy_for = LOSS_MEMORY;
            }
            for id in ids {
                let Some(object) = self.owned.get_mut(&id) else { continue };
                let fields = object.in_flight.fields(|stamp| stamp == batch);
                object.in_flight.forget(fields);
                if is_lost {
                    (object.unsent, object.losses) = (object.unsent | fields, object.losses.saturating_add(1));
                    self.schedule_writes(id);
                } else {
                    object.losses = 0;
                }
            }
        }
    }
}

impl<T: Record, C: Codec + Send + 'static, D: Draw<T>> View<T, ByOwner<C>, D> {
    /// The bits of something that fits its codecs, and the server's limit on messages.
    pub(super) fn measure_message(&self, content: &impl Codec) -> Result<usize, Error> {
        let bits = measure(content)?;
        Error::check_size("a request", batch_bytes(bits), self.control.pipe.max_reliable()).map(|()| bits)
    }

    /// Queues a request, behind all that has been written to its object.
    pub(super) fn request(&mut self, id: i64, command: Command<T, T::Patch, C>) -> Result<(), Error> {
        let bits = self.measure_message(&command)?;
        self.control.pipe.queues.lock().check_peer(SERVER, self.control.outbox.bytes() + batch_bytes(bits))?;
        self.write_to_stream(id, Fields::all::<T>());
        self.control.outbox.push(Way::Reliable, id, command, bits, BATCH_BYTES.min(self.control.pipe.max_reliable()));
        Ok(())
    }

    /// A write of some of an object's fields, with its bits.
    fn draft_write(&mut self, id: i64, fields: Fields, jump: bool) -> Option<Measured<T, C>> {
        let (object, record) = (self.control.owned.get_mut(&id)?, self.replica.get(id)?);
        let is_timed = !jump && !(fields & timed_fields::<T>(D::INTERPOLATES)).is_empty();
        let is_lossy = self.control.schedule.lossy_for > 0;
        let timing = if is_timed { object.motion.stamp(self.control.tick_hz, is_lossy) } else { None };
        let command = Command::Write { patch: Patch::of(record, fields), jump, timing };
        let bits = measure(&command).expect("each field was checked when it was written");
        Some((command, bits))
    }

    /// Queues those of an object's `fields` that may not have arrived. Returns the bits of that.
    fn write_to_stream(&mut self, id: i64, fields: Fields) -> usize {
        let Some(object) = self.control.owned.get_mut(&id) else { return 0 };
        let jump = std::mem::take(&mut object.jump) && !object.unsent.is_empty();
        let fields = fields & (object.unsent | object.in_flight.fields(|_| true));
        if fields.is_empty() {
            return 0;
        }
        object.unsent = object.unsent.without(fields);
        if !(fields & newest_fields::<T>()).is_empty() {
            (object.in_flight, object.losses) = (Stamps::default(), 0);
        }
        self.push_to_stream(id, fields, jump)
    }

    fn push_to_stream(&mut self, id: i64, fields: Fields, jump: bool) -> usize {
        let Some((command, bits)) = self.draft_write(id, fields, jump) else { return 0 };
        let limit = self.control.pipe.max_reliable();
        // Each write fitted a message when it was made, but several that have merged may not.
        if batch_bytes(bits) > limit && fields.iter().nth(1).is_some() {
            return fields.iter().map(|field| self.push_to_stream(id, Fields::one(field), jump)).sum();
        }
        let pushed = self.control.outbox.push(Way::Reliable, id, command, bits, BATCH_BYTES.min(limit));
        if jump {
            self.control.owned.entry(id).and_modify(|object| {
                object.jumped_in = pushed.batch;
                object.motion.jumped();
            });
        }
        pushed.bits
    }

    pub(super) fn send_all(&mut self, client: &mut Client) -> Result<(), Error> {
        self.control.take_fates();
        let (now, period) = (client.now(), Duration::from_secs(1) / client.tick_hz());
        let schedule = &mut self.control.schedule;
        if schedule.datagrams.is_empty() {
            if now >= schedule.datagrams_due {
                schedule.datagrams.declare(client, 0);
            }
        } else if schedule.takes_datagram_turn(now, period) {
            self.serve_datagrams(client);
        }
        let (schedule, stream_rate) = (&mut self.control.schedule, Rate::one_in(period, STREAM_BURST));
        if schedule.stream.is_empty() {
            if schedule.stream_turns.is_empty(now, stream_rate) {
                schedule.stream.declare(client, 0);
            }
        } else if schedule.stream_turns.try_spend(1, now, stream_rate) {
            self.serve_stream(client);
        }
        self.control.outbox.send(&mut self.control.pipe)
    }

    /// Puts every value that may not have arrived on the stream, ahead of the client's goodbye.
    pub(in crate::objects) fn send_last_writes(&mut self, client: &Client) {
        if client.id().is_some() && client.id() == self.control.me {
            for id in Vec::from_iter(self.control.owned.keys().copied()) {
                self.write_to_stream(id, Fields::all::<T>());
            }
            if let Err(error) = self.control.outbox.send(&mut self.control.pipe) {
                tracing::warn!(%error, "an owner's last writes were not sent");
            }
        }
    }

    fn serve_datagrams(&mut self, client: &mut Client) {
        let (capacity, mut round) = (client.send_capacity(), std::mem::take(&mut self.control.schedule.datagrams));
        let queued = client.queued_bytes() + self.control.outbox.bytes();
        let limit = BATCH_BYTES.min(capacity.datagram.saturating_sub(DATAGRAM_OVERHEAD));
        let share = round.share(client, self.control.bytes_in_turn(capacity.bytes, limit), queued);
        let (is_lossy, mut used, mut to_repeat) = (self.control.schedule.lossy_for > 0, 0_usize, Vec::new());
        let is_complete = round.serve(|id| {
            let Some(object) = self.control.owned.get(&id) else { return true };
            let fresh = object.unsent & newest_fields::<T>();
            // A motion's last value is sent twice on a lossy link. Its repair would come too late to be played, and
            // the object would stop short and then lurch.
            let timed = timed_fields::<T>(D::INTERPOLATES);
            let fields = if fresh.is_empty() { object.in_flight.fields(|_| true) & timed } else { fresh };
            let needs_stream = object.needs_stream(self.control.outbox.landed);
            let Some((command, bits)) = self.draft_write(id, fields, false).filter(|_| !fields.is_empty()) else {
                return true;
            };
            if needs_stream || batch_bytes(bits) > limit {
                self.control.owned.entry(id).and_modify(|object| object.losses = object.losses.max(MAX_LOSSES));
                self.control.schedule.stream.add(id);
                return true;
            }
            // An object that is larger than the share can still have a turn to itself.
            let room = if used == 0 { capacity.bytes } else { share };
            if used.div_ceil(8) + batch_bytes(bits) + DATAGRAM_OVERHEAD > room {
                return false;
            }
            let pushed = self.control.outbox.push(Way::Tracked, id, command, bits, limit);
            used += pushed.bits;
            self.control.owned.entry(id).and_modify(|object| {
                object.unsent = object.unsent.without(fields);
                object.in_flight.mark(fields, pushed.batch);
            });
            if is_lossy && !(fresh & timed).is_empty() {
                to_repeat.push(id);
            }
            true
        });
        for id in to_repeat {
            round.add(id);
        }
        round.declare(client, if is_complete { used.div_ceil(8) + FRAMING_BYTES } else { usize::MAX });
        self.control.schedule.datagrams = round;
        self.control.schedule.lossy_for = self.control.schedule.lossy_for.saturating_sub(1);
    }

    fn serve_stream(&mut self, client: &mut Client) {
        let (capacity, queued) = (client.send_capacity().bytes, client.queued_bytes());
        if queued > capacity / 2 && !self.control.schedule.backlog.has_left(client.bytes_sent()) {
            return;
        }
        let mut round = std::mem::take(&mut self.control.schedule.stream);
        let room = self.control.bytes_in_turn(capacity, BATCH_BYTES.min(self.control.pipe.max_reliable()));
        let (share, mut used) = (round.share(client, room, queued), 0_usize);
        let is_complete = round.serve(|id| {
            let Some(object) = self.control.owned.get(&id) else { return true };
            let left_out =
                if object.needs_stream(self.control.outbox.landed) { Fields::NONE } else { newest_fields::<T>() };
            let has_room = used.div_ceil(8) < share.max(usize::from(capacity > 0));
            if has_room {
                used += self.write_to_stream(id, Fields::all::<T>().without(left_out));
                if self.control.owned.get(&id).is_some_and(|object| !object.unsent.is_empty()) {
                    self.control.schedule.datagrams.add(id);
                }
            }
            has_room
        });
        round.declare(client, if is_complete { used.div_ceil(8) } else { usize::MAX });
        self.control.schedule.stream = round;
        self.control.schedule.backlog.added(client.bytes_sent(), queued + used.div_ceil(8));
    }
}
