//! One match on one machine: the game, everyone's inputs, and the ticks and hashes made from them. It knows nothing of
//! where the inputs of other machines come from.

use super::countdown::Countdown;
use super::forecast::States;
use super::input_log::InputLog;
use super::pace::Pace;
use super::rules::Hashing;
use super::setup::MatchConfig;
use super::snapshot::Lacks;
use super::{Ending, Event, MAX_PLAYERS, MAX_TICKS, Rollbacks, Rules, Seat, SeatKey, Start};
use lync_runtime::{Error, Tick};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::time::Duration;

/// The most ticks in one frame of catching up, so that the program stays responsive.
pub(super) const MAX_CATCH_UP: u32 = 240;

/// Where a seat's inputs come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Local,
    Bot,
    /// A bot that has been given a player's seat, and has not given an input yet.
    Substitute,
    Remote,
}

/// The hash of the state after so many ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StateHash {
    pub tick: u32,
    pub hash: u64,
}

pub(super) struct Simulation<G: Rules> {
    pub states: States<G>,
    pub start: Start<G::Settings>,
    pub config: MatchConfig,
    pub logs: Vec<InputLog<G::Input>>,
    pub roles: Vec<Role>,
    /// The inputs of the last tick, and where each log's next change is.
    inputs: Vec<G::Input>,
    cursors: [usize; MAX_PLAYERS],
    /// How many ticks are confirmed: played with everyone's real inputs.
    pub tick: u32,
    /// With rollback, the tick that time has come to. Those from `tick` up to it are played on guesses.
    pub present: u32,
    /// The ticks before this one are long past. They are played as fast as may be, and make no effects.
    pub catch_up_to: u32,
    /// What a machine that has joined late is still to get.
    pub lacks: Lacks,
    /// How many of this machine's inputs the host held when it took its seat, until they have all come back. Zero
    /// from then on.
    pub logged: u32,
    /// The tick at which play is to halt, and why. Some log ends there, so that no machine can have passed it.
    pub stop: (u32, Ending),
    pub halted: bool,
    /// Whether a halt waits for the last hashes to be compared before it becomes an ending.
    pub shared: bool,
    pub ending: Option<Ending>,
    pub hashing: Hashing,
    pub checks: Vec<StateHash>,
    /// How many of the match's checks come before those, while the history is lacking.
    pub skipped_checks: usize,
    /// In a replay and for a spectator, the recorded checks that are still to come.
    pub expected: Option<VecDeque<StateHash>>,
    pub countdown: Countdown,
    pub pace: Pace,
    /// All the time that the game has said has passed.
    pub clock: Duration,
    /// Since when, by that clock, each player that is reconnecting has been silent.
    pub away: [Option<Duration>; MAX_PLAYERS],
    pub stalls: u64,
    pub stalled: bool,
    pub rollbacks: Rollbacks,
    pub events: Vec<Event>,
}

impl<G: Rules> Simulation<G> {
    pub fn new(config: MatchConfig, role: impl Fn(Seat) -> Role, key: Option<SeatKey>) -> Result<Self, Error> {
        const {
            assert!(G::HZ >= 1 && G::HZ <= 1000, "`Rules::HZ` must be from 1 to 1,000");
            let (fewest, most) = (*G::PLAYERS.start(), *G::PLAYERS.end());
            assert!(1 <= fewest && fewest <= most && most <= MAX_PLAYERS, "`Rules::PLAYERS` must lie within 1 to 8");
            assert!(G::NAME.len() <= 255, "`Rules::NAME` can have at most 255 bytes");
        }
        config.check::<G>()?;
        let players = config.players.into();
        let start = Start { seed: config.seed, players, settings: lync_runtime::decode(&config.settings)? };
        let mut sim = Self {
            states: States::new(G::new(&start), 0, players),
            start,
            logs: vec![InputLog::new(config.delay); players],
            roles: Seat::all(players).map(role).collect(),
            inputs: vec![G::Input::default(); players],
            cursors: [0; _],
            tick: 0,
            present: 0,
            catch_up_to: 0,
            lacks: Lacks::Nothing,
            logged: 0,
            stop: (MAX_TICKS, Ending::Stopped),
            halted: false,
            shared: false,
            ending: None,
            hashing: Hashing::Exact,
            checks: Vec::new(),
            skipped_checks: 0,
            expected: None,
            countdown: Countdown::default(),
            pace: Pace::default(),
            clock: Duration::ZERO,
            away: [None; _],
            stalls: 0,
            stalled: false,
            rollbacks: Rollbacks::default(),
            events: Vec::new(),
            config,
        };
        sim.events.push(Event::Started { seat: sim.seat(), key });
        Ok(sim)
    }

    pub fn seat(&self) -> Option<Seat> {
        self.seats().find(|seat| self.roles[seat.index()] == Role::Local)
    }

    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<G> {
        Seat::all(self.logs.len())
    }

    /// How many of a seat's inputs this machine has.
    #[inline]
    pub fn len(&self, seat: Seat) -> u32 {
        self.logs[seat.index()].len()
    }

    /// How many ticks this machine has everyone's inputs for.
    #[inline]
    pub fn known(&self) -> u32 {
        self.logs.iter().map(InputLog::len).min().unwrap_or(0)
    }

    /// By how many ticks, less one, a machine's own inputs can be ahead of its confirmed tick.
    #[inline]
    pub fn reach(&self) -> u32 {
        self.config.delay + self.config.window
    }

    #[inline]
    pub fn is_catching_up(&self) -> bool {
        self.tick < self.catch_up_to
    }

    /// Whether the next tick to be confirmed lacks this seat's input, although it could have been given.
    #[inline]
    pub fn waits_for(&self, seat: Seat) -> bool {
        !self.halted && self.len(seat) == self.tick && !self.countdown.is_running() && self.lacks != Lacks::Snapshot
    }

    /// Plays the ticks that are due and ready, and appends the inputs of those that are confirmed to `played`.
    #[inline]
    pub fn advance(
        &mut self,
        elapsed: Duration,
        mut ask: impl FnMut(&G, Seat) -> G::Input,
        played: &mut Vec<G::Input>,
    ) -> Result<(), Error> {
        self.clock = self.clock.saturating_add(elapsed);
        self.pace.earn(self.countdown.pass(elapsed), G::HZ);
        let is_a_replay = self.expected.is_some() && !self.shared;
        if !is_a_replay {
            self.pace.forgive_freeze(G::HZ);
        }
        if self.is_catching_up() {
            self.catch_up(played);
        }
        if self.logged > 0 && self.seat().is_none_or(|seat| self.len(seat) >= self.logged) {
            self.logged = 0;
        }
        // A player cannot give a new input before it has its old ones, and must not play a tick without giving one.
        if self.is_catching_up() || self.lacks == Lacks::Snapshot || self.logged > 0 {
            self.pace.wait();
            return Ok(());
        }
        if const { G::ROLLBACK.is_some() } && self.config.window > 0 {
            return self.play_ahead(&mut ask, played);
        }
        let first = self.tick;
        while self.may_go_on() && self.pace.is_due(self.tick == first) {
            self.gather(self.tick, &mut ask)?;
            if self.known() <= self.tick {
                self.stall();
                break;
            }
            self.step(played);
            self.stalled = false;
            self.pace.spend();
        }
        Ok(())
    }

    fn catch_up(&mut self, played: &mut Vec<G::Input>) {
        self.pace.wait();
        let until = self.catch_up_to.min(self.known()).min(self.tick + MAX_CATCH_UP);
        while self.lacks != Lacks::Snapshot && self.may_go_on() && self.tick < until {
            self.step(played);
        }
    }

    /// Notes that the tick which is due has to wait for an input.
    pub fn stall(&mut self) {
        self.stalls += u64::from(!std::mem::replace(&mut self.stalled, true));
        self.pace.wait();
    }

    /// Takes the check that falls at this tick, and halts if this is the last.
    #[inline]
    pub fn may_go_on(&mut self) -> bool {
        if !self.halted {
            let last = self.tick >= self.stop.0 || self.states.confirmed().is_over();
            let due = match &self.expected {
                Some(expected) => expected.front().is_some_and(|next| next.tick == self.tick),
                None => last || self.tick.is_multiple_of(self.config.check_every),
            };
            if due && let Err(ending) = self.check() {
                (self.stop, self.halted) = ((self.tick, ending), true);
            }
            if last || self.halted {
                self.halt();
            }
        }
        if self.halted && !self.shared {
            self.end(self.outcome());
        }
        !self.halted
    }

    /// Plays no further, and goes back to the confirmed state.
    pub fn halt(&mut self) {
        self.halted = true;
        if let Some(forecast) = self.states.forecast() {
            forecast.abandon();
        }
    }

    fn check(&mut self) -> Result<(), Ending> {
        if self.checks.last().is_some_and(|last| last.tick == self.tick) {
            return Ok(());
        }
        let hash = self.hashing.hash(self.states.confirmed()).map_err(|error| Ending::Unhashable(error.to_string()))?;
        self.checks.push(StateHash { tick: self.tick, hash });
        match self.expected.as_mut().and_then(VecDeque::pop_front) {
            Some(recorded) if recorded.hash != hash => Err(Ending::Diverged(Tick(self.tick.into()))),
            _ => Ok(()),
        }
    }

    /// Asks this machine's people and bots for the inputs that the delay puts off from the tick `now`.
    #[inline]
    pub fn gather(&mut self, now: u32, ask: &mut impl FnMut(&G, Seat) -> G::Input) -> Result<(), Error> {
        self.skip_missed_inputs(now)?;
        let (tick, game) = (now + self.config.delay, self.states.latest());
        for (seat, (log, role)) in self.seats().zip(self.logs.iter_mut().zip(&mut self.roles)) {
            if *role == Role::Remote || log.len() != tick || tick >= self.stop.0 {
                continue;
            }
            if *role == Role::Substitute {
                (*role, log.handover) = (Role::Bot, Some(tick));
            }
            log.push(if *role == Role::Local { ask(game, seat) } else { game.bot(seat) })?;
        }
        Ok(())
    }

    /// A bot that takes a seat, and a player that starts from a snapshot, do nothing in the ticks that they are too late
    /// for.
    #[inline]
    pub fn skip_missed_inputs(&mut self, now: u32) -> Result<(), Error> {
        let missed_until = (now + self.config.delay).min(self.stop.0);
        for (log, role) in self.logs.iter_mut().zip(&self.roles) {
            while *role != Role::Remote && log.len() < missed_until {
                log.push(G::Input::default())?;
            }
        }
        Ok(())
    }

    /// Confirms the next tick, and appends its inputs to `played`.
    #[inline]
    pub fn step(&mut self, played: &mut Vec<G::Input>) {
        for (seat, log) in self.seats().zip(&self.logs) {
            if let Some(input) = log.change(&mut self.cursors[seat.index()], self.tick) {
                self.inputs[seat.index()].clone_from(input);
            }
            if log.handover == Some(self.tick) {
                self.events.push(Event::Replaced { seat, tick: Tick(self.tick.into()) });
            }
        }
        let tells_effects = !self.is_catching_up();
        self.states.confirm(&self.inputs, tells_effects);
        played.extend_from_slice(&self.inputs);
        self.tick += 1;
    }

    /// Finds the last confirmed tick in logs that have been replaced.
    pub fn seek_logs(&mut self) {
        for (seat, log) in self.logs.iter().enumerate() {
            self.cursors[seat] = log.seek(self.tick.saturating_sub(1), &mut self.inputs[seat]);
        }
    }

    /// Halts play at `tick`, unless it is to halt sooner. Nobody waits out a countdown to a match that is to stop.
    pub fn stop_at(&mut self, tick: u32, ending: Ending) {
        if tick < self.stop.0 {
            self.stop = (tick, ending);
            self.countdown = Countdown::default();
            if let Some(forecast) = self.states.forecast() {
                forecast.rewind(tick);
            }
        }
    }

    /// Why the state has no hash, if that has halted play.
    #[inline]
    pub fn unhashable(&self) -> Option<&str> {
        match &self.stop.1 {
            Ending::Unhashable(cause) if self.halted => Some(cause),
            _ => None,
        }
    }

    /// Why play has halted.
    pub fn outcome(&self) -> Ending {
        match self.expected {
            Some(_) if self.tick < self.stop.0 => Ending::Diverged(Tick(self.tick.into())),
            None if self.states.confirmed().is_over() && self.unhashable().is_none() => Ending::Finished,
            _ => self.stop.1.clone(),
        }
    }

    pub fn end(&mut self, ending: Ending) {
        if self.ending.is_none() {
            // A replay ends on a hash whenever there can be one.
            if self.expected.is_none() {
                self.check().ok();
                if matches!(ending, Ending::Desync(_) | Ending::Unhashable(_)) {
                    tracing::error!(game = G::NAME, %ending, "a lockstep match cannot go on");
                }
            }
            self.halt();
            (self.away, self.countdown) = ([None; _], Countdown::default());
            self.events.push(Event::Ended { tick: Tick(self.tick.into()), ending: ending.clone() });
            self.ending = Some(ending);
        }
    }

    /// Gives a seat to a bot on this machine, from the first tick for which it has no input.
    pub fn hand_over(&mut self, seat: Seat) {
        let had_a_person = seat.0 < self.config.people && self.logs[seat.index()].handover.is_none();
        self.roles[seat.index()] = if had_a_person { Role::Substitute } else { Role::Bot };
        self.away[seat.index()] = None;
    }

    /// Notes that so many seats have had a person. Late players take the bots' seats in order.
    pub fn note_people(&mut self, people: u8) {
        for seat in self.seats().take(people.into()).skip(self.config.people.into()) {
            self.events.push(Event::Joined(seat));
        }
        self.config.people = self.config.people.max(people);
    }

    /// Notes that a player has been silent for so long, or is back. Returns whether that is news.
    #[inline]
    pub fn set_away(&mut self, seat: Seat, silence: Option<Duration>) -> bool {
        let since = silence.map(|silence| self.clock.saturating_sub(silence));
        let news = std::mem::replace(&mut self.away[seat.index()], since).is_some() != since.is_some();
        if news {
            self.events.push(if since.is_some() { Event::Reconnecting(seat) } else { Event::Returned(seat) });
        }
        news
    }
}
