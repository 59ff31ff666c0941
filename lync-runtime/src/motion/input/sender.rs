//! A client's inputs: making one for each tick, and sending those that the server lacks.

use super::controls::Controls;
use super::edges::{EdgeQueue, Reading};
use super::log::{InputLog, ServerState};
use super::playout::{Playout, Position, expiry};
use super::{Input, MAX_INPUT, packet};
use crate::motion::clock::{MAX_LEAD, STALL, Watched};
use crate::motion::{Clock, Moment};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Tick, Way};
use lync_codec::{ClientId, Codec};
use std::collections::VecDeque;

/// The most packets of inputs in one flush.
const MAX_PACKETS: usize = 8;
/// How many of the server's earlier answers are kept, since a prediction can start from a tick before the latest.
const ANSWERS_KEPT: usize = 16;

/// What the clock said at the last `receive`.
struct ClockReading {
    client: ClientId,
    hz: u32,
    /// The client's own time and the length of its frame, in ticks.
    now: f64,
    length: f64,
    /// The server's ticks in one of those.
    rate: f64,
    heard: Moment,
    input_time: Moment,
    unstalled_input_time: Moment,
    watched: Watched,
}

impl ClockReading {
    fn stall(&self) -> f64 {
        STALL * f64::from(self.hz)
    }
}

/// The client's half of [`Inputs`](super::Inputs).
pub struct InputSender<I> {
    pipe: ClientPipe,
    /// As the game last gave them.
    controls: Controls,
    /// Whether it gave them since the last connection ended.
    was_given_offline: bool,
    edges: EdgeQueue,
    /// `None` while there is no connection.
    frame: Option<ClockReading>,
    epoch: u64,
    log: InputLog<I>,
    sent: Tick,
    /// The server has all that it needs through this tick.
    complete: Tick,
    /// The latest of the server's ticks that it has told of, and where its playout then was.
    told: (Tick, Position),
    /// The latest tick that had come in the connection's first frame.
    first_heard: Tick,
    /// The same of the few ticks before that, in the order of their arrival.
    told_before: VecDeque<(Tick, Position)>,
}

impl<I: Codec + Clone + Default> InputSender<I> {
    /// # Panics
    /// If the default input does not fit its codec.
    pub(crate) fn new() -> Self {
        let controls = Self::check(&I::default()).unwrap_or_else(|error| {
            panic!(
                "`{}::default()` stands for no input, so it must fit its codecs: {error}",
                std::any::type_name::<I>()
            )
        });
        let mut sender = Self {
            pipe: Pipe::client(),
            controls: Controls::default(),
            was_given_offline: false,
            edges: EdgeQueue::default(),
            frame: None,
            epoch: 0,
            log: InputLog::starting_after(Tick::ZERO),
            sent: Tick::ZERO,
            complete: Tick::ZERO,
            told: (Tick::ZERO, Position::default()),
            first_heard: Tick::ZERO,
            told_before: VecDeque::new(),
        };
        sender.read(controls);
        sender
    }

    /// Gives the state of the player's controls. Call it each frame, between `receive` and `flush`, at any frame
    /// rate: it becomes the input of each tick that falls due until the next call. Presses and releases wait for a
    /// tick if they have to, so none is lost between two.
    ///
    /// It fails, and the controls stay as they were, if a field does not fit or the whole is over [`MAX_INPUT`].
    pub fn input(&mut self, controls: &I) -> Result<(), Error> {
        self.read(Self::check(controls)?);
        self.make_due();
        Ok(())
    }

    /// The tick of the latest input.
    pub fn tick(&self) -> Tick {
        self.log.latest
    }

    fn check(input: &I) -> Result<Controls, Error> {
        let controls = Controls::of(input)?;
        Error::check_size("an input", controls.encoded.bytes.len(), MAX_INPUT)?;
        Ok(controls)
    }

    fn read(&mut self, controls: Controls) {
        match &self.frame {
            Some(frame) => {
                let (since, seen) = (frame.now - frame.length.min(frame.stall()), frame.watched.seen());
                self.edges.read(
                    &controls,
                    &Reading { since, now: frame.now, hz: frame.hz, seen },
                    expiry(frame.hz) as usize,
                );
            }
            None => self.edges.read(&controls, &Reading { since: 0.0, now: 0.0, hz: 1, seen: &Default::default() }, 0),
        }
        (self.controls, self.was_given_offline) = (controls, self.frame.is_none());
    }

    pub(crate) fn make_due(&mut self) {
        if let Some(frame) = &self.frame {
            self.make_through(frame.input_time.tick());
        }
    }

    fn make_through(&mut self, last: Tick) {
        let Some(frame) = self.frame.as_ref().filter(|_| last > self.log.latest) else { return };
        let kept = (2.0 * MAX_LEAD) as u64 * u64::from(frame.hz) + expiry(frame.hz);
        self.log.latest = self.log.latest.max(last - kept);
        while self.log.latest < last {
            // After a hitch or an outage many ticks are made at once. An edge gets the one of the time at which it
            // happened, so that a fresh one is not taken for an old one, nor the other way round.
            let tick = self.log.latest + 1;
            let present = frame.unstalled_input_time;
            let ago = if tick == present.tick() { 0.0 } else { present.since(tick.into()) / frame.rate };
            // Until a later frame has had an answer, the clock has only the first to go by, whose news may be old.
            let edge = if self.told.0 > self.first_heard { self.edges.pop_by(frame.now - ago) } else { None };
            let has_edge = edge.is_some();
            let (encoded, seen) = match (edge, self.log.last()) {
                (Some(edge), _) => (edge.encoded, edge.seen),
                (None, Some(before)) if !self.edges.is_empty() => (before.encoded.clone(), before.input.seen.clone()),
                (None, None) if !self.edges.is_empty() => {
                    (Self::check(&I::default()).unwrap_or_default().encoded, frame.watched.seen().clone())
                }
                (None, _) => {
                    (self.edges.settled(&self.controls.encoded, &self.controls.sites), frame.watched.seen().clone())
                }
            };
            self.log.push(encoded.decode().ok(), encoded, seen, has_edge, frame.heard);
        }
        self.log.forget_through(last - kept);
    }

    /// The server's playout as it was after `tick`, if it has told of that lately.
    pub(crate) fn playout_after(&self, tick: Tick) -> Option<Playout<I>> {
        let (frame, position) = (self.frame.as_ref()?, self.position_after(tick)?);
        let last = self.log.nearest(position.used).filter(|_| position.used > Tick::ZERO);
        let last = last.and_then(|made| made.input.value.clone()).unwrap_or_default();
        Some(Playout::resume(frame.client, frame.hz, position.clone(), last, tick))
    }

    pub(crate) fn has_playout_after(&self, tick: Tick) -> bool {
        self.position_after(tick).is_some()
    }

    fn position_after(&self, tick: Tick) -> Option<&Position> {
        let mut answers = std::iter::once(&self.told).chain(&self.told_before);
        answers.find(|(told, _)| *told == tick).map(|(_, position)| position)
    }

    /// The input that the server will use in `tick`, if all that were made arrive in time. It is `None` once the tick
    /// is past the latest that has an input, unless presses are still waiting for their turn.
    pub(crate) fn play(&self, playout: &mut Playout<I>, tick: Tick) -> Option<Input<I>> {
        let used = playout.position.used;
        (tick <= self.log.latest || used < self.log.last_edge).then(|| playout.next(tick, self.log.between(used, tick)))
    }

    /// Samples the lead that inputs need. At `tick` the server had the inputs through `complete`, so an input for
    /// `tick` would have been in time if it had left together with that one.
    fn lead_needed(&self, tick: Tick, complete: Tick) -> Option<f64> {
        let (frame, left) = (self.frame.as_ref()?, self.log.get(complete)?.heard);
        let next_left = self.log.get(complete + 1).map_or(frame.heard, |made| made.heard);
        // A pause between two sends makes the link look slower than it is. The sample is kept only if the pause was an
        // ordinary frame, or if it made an input late.
        let usual = if complete >= tick { 1.5 * frame.length.max(1.0) } else { f64::MAX };
        let longest_pause = usual.min(frame.stall().max(2.0));
        (next_left.since(left) <= longest_pause).then(|| Moment::from(tick).since(left))
    }

    /// Lets go of the controls, which the player may do too before the game next gives them.
    fn end_connection(&mut self) {
        if self.frame.take().is_some() {
            self.controls = Self::check(&I::default()).unwrap_or_default();
        }
    }

    /// Starts the inputs of a new connection, for which whatever is down has just been pressed.
    fn begin_connection(&mut self, newest: Tick, frame: ClockReading) {
        self.end_connection();
        self.edges.restart();
        self.first_heard = newest;
        self.told_before.clear();
        (self.log, self.sent, self.complete) = (InputLog::starting_after(newest), newest, newest);
        (self.told, self.frame) = ((Tick::ZERO, Position::default()), Some(frame));
        if std::mem::take(&mut self.was_given_offline) {
            self.read(self.controls.clone());
        }
    }
}

impl<I: Codec + Clone + Default + Send + 'static> ClientEntry for InputSender<I> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        let acks: Vec<_> = self.pipe.messages().map(|ack| (ack.tick, packet::read_ack(ack.bytes, ack.tick))).collect();
        let (id, hz, newest) = (client.id(), client.tick_hz(), client.tick());
        let now = client.now().as_secs_f64() * f64::from(hz);
        let clock = Clock::advance(client);
        let Some(id) = id else { return self.end_connection() };
        let frame = ClockReading {
            client: id,
            hz,
            now,
            length: clock.frame(),
            rate: clock.rate(),
            heard: clock.heard(),
            input_time: clock.input_time(),
            unstalled_input_time: clock.unstalled_input_time(),
            watched: clock.watched(),
        };
        if std::mem::replace(&mut self.epoch, clock.epoch()) != self.epoch {
            self.begin_connection(newest, frame);
        } else {
            self.frame = Some(frame);
        }
        for (tick, ack) in acks {
            let ack = match ack {
                Ok(ack) => ack,
                Err(error) => return client.disconnect_with(error.into()),
            };
            self.complete = self.complete.max(ack.complete.min(self.log.latest));
            if let Some(ticks) = self.lead_needed(tick, ack.complete) {
                clock.lead_needed(ticks);
            }
            let mut answer = (tick, ack.position);
            if tick > self.told.0 {
                std::mem::swap(&mut self.told, &mut answer);
            }
            self.told_before.truncate(ANSWERS_KEPT - 1);
            self.told_before.push_front(answer);
        }
        // The server has already run these ticks, on the controls that it last had.
        self.make_through(newest);
    }

    fn flushing(&mut self, client: &mut Client) {
        self.make_due();
        let Some(frame) = &self.frame else { return };
        let sent = std::mem::replace(&mut self.sent, self.log.latest);
        if sent == self.log.latest {
            return;
        }
        // By the time that this packet arrives the server will have run most of a round trip more.
        let round_trip = client.round_trip().unwrap_or_default().as_secs_f64() * f64::from(frame.hz);
        let too_late = (client.tick() + (0.75 * round_trip) as u64 - 1).min(sent).max(client.tick());
        let server =
            ServerState { now: client.tick(), too_late, sent, complete: self.complete, used: self.told.1.used };
        let mut inputs = self.log.lacking(server, frame.hz).peekable();
        // A large input fills a packet alone, and every later one would wait for an edge that never left.
        let mut has_resent = false;
        for _ in 0..MAX_PACKETS {
            self.pipe.send(Way::Lossy, &packet::write(self.log.latest, &mut inputs)).expect("a packet is cut to fit");
            let Some(edge) = inputs.peek().filter(|input| self.log.has_edge(input.tick)) else { break };
            if edge.tick <= sent && std::mem::replace(&mut has_resent, true) {
                break;
            }
        }
    }
}
