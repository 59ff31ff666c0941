//! What a seed decides before a game starts: the players, who sees and predicts what, and what happens when.

use crate::planted::Plant;
use fastrand::Rng;
use lync::Grid;
use lync::rollback::ReplayLimits;
use lync::sim::Link;
use lync_soak::machine::{Machine, ms};
use lync_soak::random::{Mix, pick};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    /// Decides all that the first player may not know: the far yard, the other team's charms, others' fuel and whispers.
    pub secret_seed: u64,
    pub tick_hz: u32,
    pub budget: usize,
    pub is_over_quic: bool,
    /// Without one, everyone sees both yards.
    pub grid: Option<Grid>,
    pub seats: Vec<Seat>,
    /// How many balls each yard starts with.
    pub balls: usize,
    /// After each, the players rest until all agree.
    pub rounds: Vec<Round>,
    /// The share of the last player's packets that are spoilt, in each direction.
    pub garbage: [f64; 2],
    pub plant: Option<Plant>,
}

#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub machine: Machine,
    pub yard: usize,
    /// How near a runner or ball must be for it to predict them, unless it predicts all.
    pub pick_radius: Option<f32>,
    pub limits: ReplayLimits,
    /// Whether it uses the test mode, which replays in every tick.
    pub checks_replays: bool,
}

#[derive(Clone, Debug)]
pub struct Round {
    pub length: Duration,
    /// By their time in the round.
    pub acts: Vec<(Duration, usize, Act)>,
}

/// Something that happens once, to a player or near it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    /// Nothing gets through for so long: from the server if the first is set, and to it if the second is.
    Outage([bool; 2], Duration),
    Hitch(Duration),
    ServerHitch(Duration),
    /// The connection ends, and the player makes another.
    Reconnect,
    Hold(Duration),
    /// For so long the server refuses its throws.
    Jam(Duration),
    /// The server gives a ball a new velocity, or removes one, or puts another under its id.
    Shove,
    Cull,
    Replace,
    /// Its runner or a ball jumps.
    Teleport,
    /// It takes any runner of its yard, whoever is driving that, or is left with none.
    Drive,
    Release,
    ChangeTeam,
    /// So many balls that never rest are in its yard until the round ends.
    Crowd(usize),
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let players = pick(random, &[1, 2, 2, 3, 3, 4, 8]);
        let acts = Mix::new(random, &(0..Act::KINDS).map(|kind| (kind, 1)).collect::<Vec<_>>());
        let between_acts = pick(random, &[200, 1000, 4000]);
        let rounds = (0..random.u32(1..=2)).map(|_| {
            let length = pick(random, &[3000, 6000, 15_000]);
            let act = |_| (ms(random.u64(..length)), random.usize(..players), Act::any(acts.pick(random), random));
            Round { length: ms(length), acts: (0..length / between_acts).map(act).collect() }
        });
        let rounds = rounds.collect();
        let grid = Grid::new(12.0, 14.0);
        let seat = |player| Seat {
            machine: Machine::any(random),
            yard: usize::from(player > 0 && random.u8(..4) == 0),
            pick_radius: pick(random, &[None, None, Some(3.0), Some(10.0)]),
            limits: ReplayLimits {
                window: ms(pick(random, &[1000, 1000, 1000, 200])),
                ticks_per_frame: pick(random, &[32, 32, 32, 4]),
            },
            checks_replays: random.u8(..8) == 0,
        };
        Self {
            seats: (0..players).map(seat).collect(),
            tick_hz: pick(random, &[20, 30, 60, 60, 128]),
            budget: pick(random, &[1024, 8192, 8192]),
            grid: pick(random, &[None, Some(grid), Some(grid), Some(grid.exact())]),
            balls: pick(random, &[2, 8, 20]),
            ..Self::fair(seed, rounds)
        }
    }

    /// Three players in one yard and a fourth in the other, on good links, to whom nothing happens but `rounds`.
    pub fn fair(seed: u64, rounds: Vec<Round>) -> Self {
        let link = Link { latency: ms(60), ..Link::default() };
        let machine = Machine { down: link, up: link, frame_hz: 40.0, unevenness: 0.0, clock_rate: 1.0 };
        Self {
            seed,
            secret_seed: seed,
            tick_hz: 30,
            budget: 8192,
            is_over_quic: false,
            grid: Some(Grid::new(12.0, 14.0)),
            seats: [0, 0, 0, 1]
                .map(|yard| Seat {
                    machine,
                    yard,
                    pick_radius: None,
                    limits: ReplayLimits::default(),
                    checks_replays: false,
                })
                .into(),
            balls: 8,
            rounds,
            garbage: [0.0; 2],
            plant: None,
        }
    }

    /// Whether the first player never comes to own another's runner.
    pub fn has_secret_fuel(&self) -> bool {
        self.rounds.iter().flat_map(|round| &round.acts).all(|&(_, player, act)| (player, act) != (0, Act::Drive))
    }

    /// The same game over the real QUIC driver, whose clocks all run at one rate.
    pub fn over_quic(mut self) -> Self {
        self.seats.iter_mut().for_each(|seat| seat.machine.clock_rate = 1.0);
        Self { is_over_quic: true, ..self }
    }
}

impl Act {
    const KINDS: u8 = 16;

    fn any(kind: u8, random: &mut Rng) -> Self {
        let time = ms(pick(random, &[60, 150, 400, 400, 1000, 3000]));
        match kind {
            0 | 1 => Self::Shove,
            2 => Self::Cull,
            3 => Self::Replace,
            4 => Self::Teleport,
            5 | 6 => Self::Drive,
            7 => Self::Release,
            8 => Self::ChangeTeam,
            9 => Self::Crowd(pick(random, &[30, 30, 300])),
            10 => Self::Jam(time),
            11 => Self::Hold(time),
            12 => Self::Outage(pick(random, &[[true, true], [true, false], [false, true]]), time),
            13 => Self::Hitch(time),
            14 => Self::ServerHitch(time),
            _ => Self::Reconnect,
        }
    }
}
