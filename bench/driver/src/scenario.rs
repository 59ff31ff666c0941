//! The workloads, and everything that can be varied about one.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Key, Link, Seat};

/// Ticks in a second.
pub const TICK_HZ: u32 = 30;
/// The length of a tick.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / TICK_HZ as u64);

/// Who sees what, and what happens in a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// All see all. A quarter move, 1% are hurt, and one record is replaced.
    Arena,
    /// A client sees 3×3 of 16×16 cells. A tenth move.
    World,
    /// The same on 32×32 cells, with five times the records and clients.
    WorldXl,
    /// All see all, and one record is hurt.
    Quiet,
    /// All see all, and nothing happens.
    Idle,
    /// The clients join a full world, and are timed until they have it.
    Join,
    /// Each client sees its own records, of which 1% are hurt.
    Private,
    /// Each record has its own viewers. All move, and 5% of the sight lines flip.
    Fog,
    /// Recorded matches, one after another.
    Matches,
    /// No records, and a reliable 20-byte message to every client.
    Event,
    /// No records: a match in which only inputs are sent. Its clients are all the players, and its ticks are at 60 Hz.
    Lockstep,
    /// One client predicts all the records, at 60 Hz. Its movers are those whose velocity the server changes.
    Rollback,
    /// The records are numbers in a tree of shared state, and one changes.
    Tree,
    /// The same under a very long path.
    DeepTree,
}

/// How a workload decides who sees a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Everyone sees everything.
    All,
    /// A record's key is its cell in a square of this many a side.
    Cells(u32),
    /// A record's key is its owner's seat.
    Owner,
    /// A record is hidden but for what [`Op::Sight`](crate::Op::Sight) says.
    PerRecord,
}

/// Which variant of [`Record`](crate::Record) a scenario holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Fighters.
    Fighter,
    /// Fighters with more fields.
    Wide,
    /// Balls and cars.
    Body,
}

/// A workload with its sizes, link and variants. Equal scenarios give equal scripts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// The kind of work.
    pub workload: Workload,
    /// How many records the server holds.
    pub records: u32,
    /// How many clients it has.
    pub clients: u32,
    /// How many ticks to time.
    pub ticks: u32,
    /// Seconds after which a slow library is let off the remaining ticks.
    pub patience: u32,
    /// Seeds the script and the link.
    pub seed: u64,
    /// The network between the server and each client.
    pub link: Link,
    /// The share of the records that move in a tick.
    pub movers: f64,
    /// Movers climb and dive as well.
    pub three_axes: bool,
    /// The movers are drawn anew for every tick.
    pub shifting: bool,
    /// The share of the moves that land anywhere in the world.
    pub teleports: f64,
    /// Records have [`STATS`](crate::STATS) more fields, and a twentieth of them change one in a tick.
    pub wide: bool,
    /// Lync writes with `edit` instead of `update`.
    pub edit: bool,
    /// Lync keeps a history to rewind.
    #[serde(default)]
    pub history: bool,
    /// Lync keeps that history, and its clients interpolate. lightyear draws between ticks, and fades its errors.
    #[serde(default)]
    pub smooth: bool,
    /// Lync keeps statistics, and gathers them once a second, as for an inspector's open page.
    #[serde(default)]
    pub inspected: bool,
    /// Lync's movers are objects that clients own and write.
    #[serde(default)]
    pub owned: bool,
    /// A lockstep match guesses the inputs that have not come, and rolls back.
    #[serde(default)]
    pub guesses: bool,
    /// Lync's bytes per client and flush, if not its default.
    pub budget: Option<usize>,
    /// The folder of recorded matches.
    pub traces: Option<PathBuf>,
}

impl Scenario {
    /// The workload at its usual size, on a perfect link.
    pub fn new(workload: Workload) -> Self {
        let (records, clients, movers, ticks) = match workload {
            Workload::Arena => (1_000, 100, 0.25, 600),
            Workload::World => (20_000, 200, 0.1, 600),
            Workload::WorldXl => (100_000, 1_000, 0.1, 300),
            Workload::Quiet | Workload::Idle => (20_000, 100, 0.0, 600),
            Workload::Join => (10_000, 1, 0.0, 0),
            Workload::Private => (50_000, 5_000, 0.0, 300),
            Workload::Fog => (40, 40, 1.0, 600),
            Workload::Matches => (0, 8, 0.0, u32::MAX),
            Workload::Event => (0, 100, 0.0, 600),
            Workload::Tree | Workload::DeepTree => (1_000, 7, 0.0, 20_000),
            Workload::Rollback => (500, 1, 0.01, 600),
            Workload::Lockstep => (0, 2, 0.0, 3600),
        };
        Self {
            workload,
            records,
            clients,
            ticks,
            patience: 4,
            seed: 1,
            link: Link::default(),
            movers,
            three_axes: false,
            shifting: false,
            teleports: 0.0,
            wide: false,
            edit: false,
            history: false,
            smooth: false,
            inspected: false,
            owned: false,
            guesses: false,
            budget: None,
            traces: None,
        }
    }

    /// How it is decided who sees a record.
    pub fn sight(&self) -> Sight {
        match self.workload {
            Workload::World => Sight::Cells(16),
            Workload::WorldXl => Sight::Cells(32),
            Workload::Private => Sight::Owner,
            Workload::Fog => Sight::PerRecord,
            _ => Sight::All,
        }
    }

    /// Which records the script holds.
    pub fn shape(&self) -> Shape {
        match self.workload {
            Workload::Matches => Shape::Body,
            _ if self.wide => Shape::Wide,
            _ => Shape::Fighter,
        }
    }

    /// How many keys there are; they count from zero. Without keys, every record has key zero.
    pub fn keys(&self) -> u32 {
        match self.sight() {
            Sight::Cells(side) => side * side,
            Sight::Owner => self.clients,
            Sight::All | Sight::PerRecord => 1,
        }
    }

    /// The keys that a client sees, for the whole run.
    pub fn view(&self, seat: Seat) -> Vec<Key> {
        match self.sight() {
            Sight::All => vec![Key(0)],
            Sight::PerRecord => Vec::new(),
            Sight::Owner => vec![Key(seat.0)],
            Sight::Cells(side) => {
                let mut rng = fastrand::Rng::with_seed(self.seed ^ u64::from(seat.0 + 1) << 32);
                let (left, top) = (rng.u32(..side - 2), rng.u32(..side - 2));
                (0..9).map(|cell| Key((top + cell / 3) * side + left + cell % 3)).collect()
            }
        }
    }

    /// Every client's seat.
    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        (0..self.clients).map(Seat)
    }
}
