//! The server's side of inputs: holding each until its tick, and standing in for those that are late.

use super::{Input, packet};
use crate::motion::Moment;
use crate::motion::clock::MAX_LEAD;
use crate::{Config, Entry, Pipe, Server, ServerEntry, ServerParts, ServerPipe, Tick, Way};
use lync_codec::{ClientId, Codec, DecodeError, ValueError};
use std::collections::BTreeMap;
use std::time::Duration;

/// The seconds for which a silent player's last input is repeated.
const PATIENCE: f64 = 0.5;

/// How far back a player may claim to have been looking. A claim of more is cut to the limit.
///
/// The limit is the time that the server measures the client to take to answer, plus `allowance`, plus what the `hz`
/// of interpolated fields adds to a client's delay; and never more than `cap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RewindLimits {
    /// The limit for everyone, and so the length of each set's history: 1 s by default. Zero turns rewinding off.
    pub cap: Duration,
    /// Room for jitter and for the client's delay: 200 ms by default. Raise it if clients fix a longer delay.
    pub allowance: Duration,
    /// The most ticks, less one, from one value of an interpolated field to the next.
    pub(in crate::motion) slack: u64,
}

impl Default for RewindLimits {
    fn default() -> Self {
        Self { cap: Duration::from_secs(1), allowance: Duration::from_millis(200), slack: 0 }
    }
}

/// Gives a server its [`RewindLimits`].
pub trait Rewinding {
    /// The limits that all of the server's motion entries share.
    fn rewind_limits(&mut self) -> &mut RewindLimits;
}

impl Rewinding for Server {
    fn rewind_limits(&mut self) -> &mut RewindLimits {
        self.shared()
    }
}

/// One client's inputs.
struct InputBuffer<I> {
    /// By tick, with the moment seen, or `None` for one that was invalid. All are later than `last`.
    waiting: BTreeMap<Tick, Option<(I, Moment)>>,
    /// The latest input that has been used.
    last: Option<UsedInput<I>>,
    /// The latest tick of any input.
    latest: Tick,
    /// The most ticks to rewind.
    reach: f64,
}

struct UsedInput<I> {
    value: I,
    tick: Tick,
    /// The tick that it was first used in, and how many ticks before that the player was looking.
    since: Tick,
    age: f64,
}

/// The server's half of [`Inputs`](super::Inputs).
pub struct PlayerInputs<I> {
    pipe: ServerPipe,
    hz: f64,
    queues: BTreeMap<ClientId, InputBuffer<I>>,
    tick: Tick,
    /// The last tick whose inputs were taken.
    taken: Tick,
}

impl<I: Codec + Clone + Default> PlayerInputs<I> {
    pub(in crate::motion) fn new(config: &Config) -> Self {
        let (pipe, hz) = (Pipe::server(config), config.tick_hz.into());
        Self { pipe, hz, queues: BTreeMap::new(), tick: config.first_tick, taken: Tick::ZERO }
    }

    /// Takes this tick's inputs: exactly one for each client, in the order of their ids. A second call before the next
    /// flush yields nothing. The iterator does not borrow the server.
    pub fn take(&mut self) -> impl Iterator<Item = Input<I>> + use<I> {
        let mut inputs = Vec::new();
        if std::mem::replace(&mut self.taken, self.tick) != self.tick {
            for (&client, queue) in &mut self.queues {
                inputs.push(queue.take(client, self.tick, (PATIENCE * self.hz).ceil() as u64));
                if queue.latest > Tick::ZERO {
                    self.pipe.send(client, Way::Lossy, &packet::write_ack(queue.latest)).expect("it is two bytes");
                }
            }
        }
        inputs.into_iter()
    }

    fn follow_clients(&mut self, server: &mut Server) {
        self.queues.retain(|&client, _| server.is_connected(client));
        let RewindLimits { cap, allowance, slack } = *server.rewind_limits();
        for client in server.clients() {
            let blank = || InputBuffer { waiting: BTreeMap::new(), last: None, latest: Tick::ZERO, reach: 0.0 };
            let answer = server.answer_time(client).or_else(|| server.round_trip(client)).unwrap_or_default();
            // Two ticks are added at any tick rate: an input waits for its tick, and drawing a value needs the next
            // one.
            let reach = answer.saturating_add(allowance).as_secs_f64() * self.hz + (2 + 2 * slack) as f64;
            self.queues.entry(client).or_insert_with(blank).reach = reach.min(cap.as_secs_f64() * self.hz);
        }
    }
}

impl<I: Codec + Clone + Default> InputBuffer<I> {
    /// Keeps the first input that is given for each tick of a packet, if it is within `window` of `now`. Returns why
    /// those were refused that are invalid.
    fn read(
        &mut self,
        packet: &[u8],
        client: ClientId,
        now: Tick,
        window: u64,
    ) -> Result<Vec<ValueError>, DecodeError> {
        let mut errors = Vec::new();
        packet::read(packet, now, |tick, value: &I, seen| {
            if self.last.as_ref().is_some_and(|last| tick <= last.tick) {
                return false;
            }
            if tick <= now + window && tick + window >= now && !self.waiting.contains_key(&tick) {
                // Packets repeat an input until it is acknowledged, which may be after its tick.
                let is_news = tick >= now || tick > self.latest;
                let checked = value.validate(client).map_err(|error| errors.extend(is_news.then_some(error)));
                self.waiting.insert(tick, checked.ok().map(|()| (value.clone(), seen)));
                self.latest = self.latest.max(tick);
            }
            tick > now
        })?;
        Ok(errors)
    }

    fn take(&mut self, client: ClientId, tick: Tick, patience: u64) -> Input<I> {
        let mut due = None;
        while let Some(entry) = self.waiting.first_entry().filter(|entry| *entry.key() <= tick) {
            let (made_for, input) = entry.remove_entry();
            due = input.map(|input| (made_for, input)).or(due);
        }
        let repeated = due.as_ref().is_none_or(|(made_for, _)| *made_for != tick);
        let before = due.and_then(|(made_for, (value, seen))| {
            self.last.replace(UsedInput { value, tick: made_for, since: tick, age: Moment::from(tick).since(seen) })
        });
        let (value, previous, age) = match &self.last {
            Some(last) if tick.since(last.since) <= patience => {
                (last.value.clone(), before.map_or_else(|| last.value.clone(), |before| before.value), last.age)
            }
            _ => (I::default(), I::default(), 0.0),
        };
        let seen = Moment::from(tick).plus(-age.min(self.reach).max(1.0));
        Input { value, previous, client, tick, repeated, seen }
    }
}

impl<I: Codec + Clone + Default + Send + 'static> ServerEntry for PlayerInputs<I> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.keep_time();
        self.pipe.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.follow_clients(server);
        let (now, window) = (self.tick, (MAX_LEAD * self.hz) as u64);
        let mut invalid = Vec::new();
        for (client, message) in self.pipe.messages() {
            let Some(queue) = self.queues.get_mut(&client) else { continue };
            // A buffer keeps seconds of inputs, so without this check a client could fill it with datagram-sized ones.
            let packet =
                if message.reliable { Err(DecodeError::invalid("inputs go in datagrams")) } else { Ok(message.bytes) };
            match packet.and_then(|packet| queue.read(packet, client, now, window)) {
                Ok(errors) => invalid.extend(errors.into_iter().map(|error| (client, error))),
                Err(error) => {
                    self.queues.remove(&client);
                    server.disconnect(client, error.into());
                }
            }
        }
        invalid.iter().for_each(|(client, error)| self.pipe.reject(server, *client, error));
    }

    fn flushing(&mut self, _: &mut Server) {
        drop(self.take());
    }

    fn flushed(&mut self, server: &mut Server) {
        self.tick = server.tick() + 1;
    }
}
