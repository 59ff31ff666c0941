//! A lockstep match starts for all who have a seat and ends with one verdict, wherever a connection breaks.

use crate::plan::{Act, ms};
use crate::planted::Plant;
use crate::schema::{Counting, GameClient, GameServer};
use crate::stage::{Layer, Stage};
use lync::Tick;
use lync::lockstep::{Delay, Ending, Event, Refusal, Seat, Session, Setup};
use std::time::Duration;

/// An absence of this length may add up to a match's default timeout.
const NEARLY_TIMEOUT: Duration = ms(27_000);

#[derive(Clone, Debug, PartialEq)]
struct Verdict {
    tick: Tick,
    ending: Ending,
    game: Counting,
}

/// One match. Its index is its seed.
struct Match {
    guests: Vec<usize>,
    /// Whether it has ended on the host, then for each player.
    has_ended: Vec<bool>,
    /// The verdict of those who have played it out.
    agreed: Option<Verdict>,
    /// Whether a guest was away for long enough to lose its seat.
    has_timed_out: bool,
}

/// What a machine keeps beside its session.
#[derive(Clone, Default)]
struct Seated {
    count: u8,
    advanced_at: Duration,
    /// When a guest had last been synced for long enough to be back in its seat.
    settled_at: Duration,
    /// When a guest asks for a seat, unless it has one or has asked.
    confirms_at: Option<Duration>,
}

pub struct Matches {
    matches: Vec<Match>,
    /// The host first, then each player.
    machines: Vec<Seated>,
}

impl Matches {
    pub fn new(stage: &Stage) -> Self {
        let seated = Seated { confirms_at: Some(Duration::ZERO), ..Seated::default() };
        Self { matches: Vec::new(), machines: vec![seated; stage.players.len() + 1] }
    }

    fn is_on(&self) -> bool {
        self.matches.last().is_some_and(|last| !last.has_ended[0])
    }

    fn advance(&mut self, stage: &mut Stage, machine: usize, session: &mut Session<Counting>, clock_rate: f64) {
        self.read_events(stage, machine, session);
        let seated = &mut self.machines[machine];
        let elapsed = (stage.now - std::mem::replace(&mut seated.advanced_at, stage.now)).mul_f64(clock_rate);
        let skips = stage.has(Plant::SkippedCount);
        let count = |_: &Counting, _| {
            seated.count = Counting::after(seated.count + u8::from(skips && seated.count == 5));
            seated.count
        };
        session.advance(elapsed, count).unwrap();
        self.read_events(stage, machine, session);
    }

    fn read_events(&mut self, stage: &mut Stage, machine: usize, session: &mut Session<Counting>) {
        for event in session.events() {
            trace!("{:.3?} machine {machine}: {event:?}", stage.now);
            match event {
                Event::Started { .. } => self.machines[machine].count = 0,
                Event::Ended { tick, ending } => {
                    self.machines[machine].confirms_at = Some(stage.now);
                    let game = session.game().expect("a match has begun").clone();
                    let number = session.start().expect("a match has begun").seed as usize;
                    self.judge(stage, number, machine, Verdict { tick, ending, game });
                }
                Event::Refused(refusal) => {
                    // A guest that has a seat must not be told that the match has begun without it.
                    let is_seated = |last: &Match| last.guests.contains(&(machine - 1)) && !last.has_ended[machine];
                    let is_locked_out =
                        self.is_on() && self.matches.last().is_some_and(|last| is_seated(last) && !last.has_timed_out);
                    expect!(stage, !is_locked_out && refusal != Refusal::Full, Match, "it was refused: {refusal}");
                    self.machines[machine].confirms_at = Some(stage.now + ms(700));
                }
                _ => {}
            }
        }
    }

    fn judge(&mut self, stage: &mut Stage, number: usize, machine: usize, mut verdict: Verdict) {
        let Match { has_ended, agreed, has_timed_out, .. } = &mut self.matches[number];
        expect!(stage, verdict.game.skips == 0, Match, "an input of match {number} was lost or doubled");
        if stage.has(Plant::OtherVerdict) && machine == 1 {
            verdict.tick = verdict.tick + 1;
        }
        // Those who lose the host, or each other, each end where they are.
        let is_parted = *has_timed_out || (stage.is_shut_down && verdict.ending == Ending::Dropped(Seat::HOST));
        if !is_parted {
            let is_played_out = matches!(verdict.ending, Ending::Finished | Ending::Stopped);
            expect!(stage, is_played_out, Match, "match {number} ended with {:?}", verdict.ending);
            let other = agreed.as_ref().filter(|other| **other != verdict);
            expect!(stage, other.is_none(), Match, "match {number} ended with {verdict:?}, and with {other:?}");
            *agreed = Some(verdict);
        }
        has_ended[machine] = true;
    }
}

impl Layer for Matches {
    fn act(&mut self, stage: &mut Stage, act: Act, server: &mut GameServer) {
        let host = &mut server.counting;
        self.read_events(stage, 0, host);
        match act {
            Act::BeginMatch(ticks) if !self.is_on() => {
                let guests: Option<Vec<usize>> = host.confirmed().map(|client| stage.player_on(client)).collect();
                let Some(guests) = guests.filter(|guests| !guests.is_empty()) else { return };
                let delay = if stage.random.bool() { Delay::Ticks(5) } else { Delay::FromRoundTrip };
                host.begin(Setup { seed: Some(self.matches.len() as u64), delay, ..Setup::new(ticks) }).unwrap();
                self.matches.push(Match {
                    guests,
                    has_ended: vec![false; self.machines.len()],
                    agreed: None,
                    has_timed_out: false,
                });
            }
            Act::EndMatch => host.end(),
            _ => {}
        }
    }

    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        for player in (0..stage.players.len()).filter(|&player| stage.is_calm(player, Duration::ZERO)) {
            self.machines[player + 1].settled_at = stage.now;
        }
        for Match { guests, has_ended, has_timed_out, .. } in &mut self.matches {
            let is_long_away = |&guest: &usize| stage.now >= self.machines[guest + 1].settled_at + NEARLY_TIMEOUT;
            *has_timed_out |= guests.iter().filter(|&&guest| !has_ended[guest + 1]).any(is_long_away);
        }
        if !stage.is_playing && self.is_on() {
            server.counting.end();
        }
        self.advance(stage, 0, &mut server.counting, 1.0);
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        self.advance(stage, player + 1, &mut client.counting, stage.players[player].machine.clock_rate);
        if self.machines[player + 1].confirms_at.take_if(|at| *at <= stage.now).is_some() {
            client.counting.confirm();
        }
    }

    fn missing(&self, stage: &Stage, player: usize, _: &GameServer, client: &GameClient) -> Option<String> {
        if stage.is_shut_down {
            let is_playing = client.counting.game().is_some() && client.counting.ending().is_none();
            return is_playing.then(|| "its match goes on".into());
        }
        let is_open = |played: &Match| {
            let is_owed = played.guests.contains(&player) && !played.has_timed_out;
            !played.has_ended[0] || (is_owed && !played.has_ended[player + 1])
        };
        self.matches.iter().position(is_open).map(|number| format!("match {number} has no verdict"))
    }
}
