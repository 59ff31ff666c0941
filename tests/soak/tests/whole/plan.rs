//! What a seed decides before a game starts: the players' machines and links, and what happens when.

use crate::planted::Plant;
use fastrand::Rng;
use lync::sim::Link;
pub use lync_soak::machine::{Machine, ms};
use lync_soak::random::{Mix, pick};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub tick_hz: u32,
    pub is_over_quic: bool,
    /// The share of those ticks that the server really makes.
    pub pace: f64,
    pub machines: Vec<Machine>,
    /// How many pebbles the first player owns.
    pub pebbles: usize,
    /// The server shuts down at the end of the last.
    pub rounds: Vec<Round>,
    pub plant: Option<Plant>,
}

/// A stretch of play. After each but the last, the game stands still until all agree, and then rests.
#[derive(Clone, Debug)]
pub struct Round {
    pub length: Duration,
    /// By their time in the round. In the last round, some can come after the shutdown.
    pub acts: Vec<(Duration, Act)>,
}

/// Something that happens once. A number names a player.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Mishap(usize, Mishap),
    ServerHitch(Duration),
    Hold(usize, Duration),
    /// The server gives the cart to a player, or its owner hands it over, or a player claims it.
    Give(usize),
    HandOver(usize),
    Claim(usize),
    /// A player takes the car, or leaves it.
    Drive(usize),
    /// So many rocks replace those that there are.
    Rocks(u32),
    /// For so long, the pebbles are written in every frame.
    Swarm(Duration),
    /// A large message goes each way.
    Parcel(usize),
    /// A match of so many ticks begins.
    BeginMatch(u32),
    EndMatch,
}

/// What can befall one player.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// Nothing gets through for so long: in either direction, from the server, or to it.
    Outage(Duration),
    Deaf(Duration),
    Mute(Duration),
    Hitch(Duration),
    /// In the rest, the connection ends and the player makes another.
    Cut,
    Quit,
    Kick,
    /// The player gives up on a connection that has gone silent, of which the server knows nothing.
    Vanish,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let players = pick(random, &[1, 2, 2, 2, 3]);
        let acts = Mix::new(random, &(0..Act::KINDS).map(|kind| (kind, 1)).collect::<Vec<_>>());
        let between_acts = pick(random, &[300, 1500, 4000]);
        let rounds = (0..random.u32(1..=3)).map(|_| {
            let length = pick(random, &[3000, 10_000, 25_000]);
            let mut round = Round { length: ms(length), acts: Vec::new() };
            for _ in 0..length / between_acts {
                round.acts.push((ms(random.u64(..length)), Act::any(acts.pick(random), players, random)));
            }
            round
        });
        Self {
            seed,
            rounds: rounds.collect(),
            is_over_quic: false,
            tick_hz: pick(random, &[20, 30, 30, 60, 60, 128]),
            pace: pick(random, &[1.0, 1.0, 1.0, 0.97, 0.85]),
            machines: (0..players).map(|_| Machine::any(random)).collect(),
            pebbles: pick(random, &[2, 2, 2, 100]),
            plant: None,
        }
    }

    /// The same game over the real QUIC driver, whose clocks all run at one rate.
    pub fn over_quic(mut self) -> Self {
        self.machines.iter_mut().for_each(|machine| machine.clock_rate = 1.0);
        Self { is_over_quic: true, ..self }
    }

    /// A moment just before each turn of the server or the first player within `times`, if no loop stalls and its
    /// frames are even.
    pub fn turns(&self, times: Range<Duration>) -> Vec<Duration> {
        let every = |hz: f64| {
            (0..).map(move |turn| Duration::from_secs_f64(f64::from(turn) / hz)).take_while(|at| *at < times.end)
        };
        let turns = every(f64::from(self.tick_hz) * self.pace).chain(every(self.machines[0].frame_hz));
        let moments: BTreeSet<Duration> =
            turns.filter(|at| times.contains(at)).map(|at| ms(at.as_millis() as u64).saturating_sub(ms(1))).collect();
        moments.into_iter().collect()
    }

    /// Two players on good links, to whom nothing happens but `rounds`.
    pub fn fair(rounds: Vec<Round>) -> Self {
        let link = Link { latency: ms(40), ..Link::default() };
        let machine = Machine { down: link, up: link, frame_hz: 24.0, unevenness: 0.0, clock_rate: 1.0 };
        Self {
            seed: 0,
            tick_hz: 20,
            is_over_quic: false,
            pace: 1.0,
            machines: vec![machine; 2],
            pebbles: 2,
            rounds,
            plant: None,
        }
    }
}

impl Act {
    const KINDS: u8 = 19;

    fn any(kind: u8, players: usize, random: &mut Rng) -> Self {
        let player = random.usize(..players);
        let time = ms(pick(random, &[60, 150, 400, 400, 1000, 3000]));
        let mishap = |mishap| Self::Mishap(player, mishap);
        match kind {
            0 => Self::BeginMatch(pick(random, &[1, 40, 200])),
            1 => Self::EndMatch,
            2 => Self::Give(player),
            3 => Self::HandOver(player),
            4 => Self::Claim(player),
            5 => Self::Drive(player),
            6 => Self::Rocks(pick(random, &[0, 50, 50, 3000])),
            7 => Self::Swarm(time),
            8 => Self::Parcel(player),
            9 => Self::Hold(player, time),
            10 => Self::ServerHitch(time),
            // The longest two are either side of the timeout.
            11 => mishap(Mishap::Outage(pick(random, &[time, time, time, time, time, time, ms(14_000), ms(21_000)]))),
            12 => mishap(Mishap::Deaf(time)),
            13 => mishap(Mishap::Mute(time)),
            14 => mishap(Mishap::Hitch(time)),
            15 => mishap(Mishap::Cut),
            16 => mishap(Mishap::Quit),
            17 => mishap(Mishap::Kick),
            _ => mishap(Mishap::Vanish),
        }
    }
}
