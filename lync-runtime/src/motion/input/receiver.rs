//! The server's side of inputs: holding each until its tick.

use super::playout::{Playout, TickInput, has_expired};
use super::{Input, packet};
use crate::motion::clock::MAX_LEAD;
use crate::motion::{Moment, Rewinding};
use crate::{Config, Entry, Pipe, Server, ServerEntry, ServerParts, ServerPipe, Tick, Way};
use lync_codec::{ClientId, Codec, DecodeError, ValueError};
use std::collections::BTreeMap;

/// One client's inputs.
struct InputBuffer<I> {
    /// Those that are later than the last that was used, by the tick that they were made for.
    waiting: BTreeMap<Tick, TickInput<I>>,
    /// The latest tick that has an input, with none missing before it that must be used.
    complete: Tick,
    playout: Playout<I>,
    /// The most ticks to rewind.
    reach: f64,
}

/// The server's half of [`Inputs`](super::Inputs).
pub struct PlayerInputs<I> {
    pipe: ServerPipe,
    hz: u32,
    buffers: BTreeMap<ClientId, InputBuffer<I>>,
    /// The greatest slack of any set that has a history.
    slack: u64,
    tick: Tick,
    /// The last tick whose inputs were taken.
    taken: Tick,
}

impl<I: Codec + Clone + Default> PlayerInputs<I> {
    pub(crate) fn new(config: &Config) -> Self {
        let (pipe, hz) = (Pipe::server(config), config.tick_hz);
        Self { pipe, hz, buffers: BTreeMap::new(), slack: 0, tick: config.first_tick, taken: Tick::ZERO }
    }

    /// Takes this tick's inputs: exactly one for each client, in the order of their ids. A second call before the next
    /// flush yields nothing. The iterator does not borrow the server.
    pub fn take(&mut self) -> impl Iterator<Item = Input<I>> + use<I> {
        let mut inputs = Vec::new();
        if std::mem::replace(&mut self.taken, self.tick) != self.tick {
            for (&client, buffer) in &mut self.buffers {
                inputs.push(Input { slack: self.slack, ..buffer.take(self.tick) });
                let ack = packet::write_ack(buffer.complete, &buffer.playout.position, self.tick);
                self.pipe.send(client, Way::Lossy, &ack).expect("an acknowledgement is cut to fit");
            }
        }
        inputs.into_iter()
    }

    fn follow_clients(&mut self, server: &mut Server) {
        self.buffers.retain(|&client, _| server.is_connected(client));
        let limits = *server.rewind_limits();
        self.slack = limits.allow_for(limits.slack);
        for client in server.clients() {
            let answer = server.answer_time(client).or_else(|| server.round_trip(client)).unwrap_or_default();
            let buffer = self.buffers.entry(client).or_insert_with(|| InputBuffer::new(client, self.hz));
            buffer.reach = limits.reach(answer, self.hz);
        }
    }
}

impl<I: Codec + Clone + Default> InputBuffer<I> {
    fn new(client: ClientId, hz: u32) -> Self {
        Self { waiting: BTreeMap::new(), complete: Tick::ZERO, playout: Playout::new(client, hz), reach: 0.0 }
    }

    /// Keeps the first input that is given for each tick of a packet, unless it is too far ahead of `now`. Returns why
    /// those were refused that are invalid.
    fn read(&mut self, packet: &[u8], client: ClientId, now: Tick, hz: u32) -> Result<Vec<ValueError>, DecodeError> {
        let (mut errors, furthest) = (Vec::new(), now + (MAX_LEAD * f64::from(hz)) as u64);
        packet::read(packet, now, |tick, value: &I, after, seen| {
            let is_expired = has_expired(tick, now, hz);
            let known = if is_expired { self.complete } else { self.playout.position.used };
            if tick <= known || tick > furthest || self.waiting.contains_key(&tick) {
                return;
            }
            if is_expired {
                // Only the latest of these counts: it says how the controls stood.
                self.forget_through(tick);
                self.complete = tick;
            }
            let value = value.validate(client).map_err(|error| errors.push(error)).ok().map(|()| value.clone());
            self.waiting.insert(tick, TickInput { value, after, seen });
        })?;
        for (&tick, input) in self.waiting.range(self.complete + 1..) {
            if input.after <= self.complete {
                self.complete = tick;
            }
        }
        Ok(errors)
    }

    fn take(&mut self, tick: Tick) -> Input<I> {
        let input = self.playout.next(tick, self.waiting.range(..=tick).map(|(&made_for, input)| (made_for, input)));
        self.complete = self.complete.max(self.playout.position.used);
        self.forget_through(self.playout.position.used);
        Input { earliest: Moment::from(tick).plus(-self.reach), ..input }
    }

    fn forget_through(&mut self, tick: Tick) {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| *entry.key() <= tick) {
            entry.remove();
        }
    }
}

impl<I: Codec + Clone + Default + Send + 'static> ServerEntry for PlayerInputs<I> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.keep_time();
        self.pipe.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.follow_clients(server);
        let mut invalid = Vec::new();
        for (client, message) in self.pipe.messages() {
            let Some(buffer) = self.buffers.get_mut(&client) else { continue };
            // A buffer keeps seconds of inputs, so without this check a client could fill it with datagram-sized ones.
            let packet =
                if message.reliable { Err(DecodeError::invalid("inputs go in datagrams")) } else { Ok(message.bytes) };
            match packet.and_then(|packet| buffer.read(packet, client, self.tick, self.hz)) {
                Ok(errors) => invalid.extend(errors.into_iter().map(|error| (client, error))),
                Err(error) => {
                    self.buffers.remove(&client);
                    server.disconnect(client, error.into());
                }
            }
        }
        for (client, error) in &invalid {
            self.pipe.reject(server, *client, error);
        }
    }

    fn flushing(&mut self, _: &mut Server) {
        drop(self.take());
    }

    fn flushed(&mut self, server: &mut Server) {
        self.tick = server.tick() + 1;
    }
}
