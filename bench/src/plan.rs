//! The cases, and which libraries take part in each.

use std::fmt::{self, Display};

use bench_driver::{Job, Link, Scenario, Workload};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::flags::Flags;
use crate::sweep;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Library {
    Lync,
    LyncBevy,
    Replicon,
    Naia,
    Ggrs,
    Lightyear,
    BareUdp,
    Postcard,
}

pub const PEERS: &[Library] = &[Library::Replicon, Library::Naia];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Case {
    Arena,
    World,
    WorldXl,
    Quiet,
    Idle,
    Join,
    Private,
    Fog,
    Matches,
    ArenaRough,
    ArenaShifting,
    ArenaTeleports,
    ArenaWide,
    ArenaEdit,
    ArenaBudget,
    ArenaHistory,
    ArenaSmooth,
    ArenaBevy,
    ArenaInspected,
    WorldRough,
    WorldShifting,
    WorldTeleports,
    WorldWide,
    WorldEdit,
    WorldBudget,
    WorldOwned,
    JoinCrowd,
    Event,
    Lockstep,
    LockstepEight,
    LockstepRollback,
    LockstepRollbackEight,
    Rollback,
    RollbackSmooth,
    RollbackCalm,
    RollbackAll,
    RollbackSmall,
    RollbackLarge,
    Tree,
    TreeLarge,
    TreeShifting,
    TreeDeep,
    Udp,
    Codec,
    Build,
}

impl Case {
    fn scenario(self) -> Scenario {
        use Case::*;
        let usual = Scenario::new(match self {
            Arena | ArenaRough | ArenaShifting | ArenaTeleports | ArenaWide | ArenaEdit | ArenaBudget => {
                Workload::Arena
            }
            World | WorldRough | WorldShifting | WorldTeleports | WorldWide | WorldEdit | WorldBudget | WorldOwned => {
                Workload::World
            }
            ArenaHistory | ArenaSmooth | ArenaBevy | ArenaInspected | Udp | Codec | Build => Workload::Arena,
            WorldXl => Workload::WorldXl,
            Quiet => Workload::Quiet,
            Idle => Workload::Idle,
            Join | JoinCrowd => Workload::Join,
            Private => Workload::Private,
            Fog => Workload::Fog,
            Matches => Workload::Matches,
            Event => Workload::Event,
            Lockstep | LockstepEight | LockstepRollback | LockstepRollbackEight => Workload::Lockstep,
            Rollback | RollbackSmooth | RollbackCalm | RollbackAll | RollbackSmall | RollbackLarge => {
                Workload::Rollback
            }
            Tree | TreeLarge | TreeShifting => Workload::Tree,
            TreeDeep => Workload::DeepTree,
        });
        match self {
            ArenaRough | WorldRough => {
                Scenario { link: Link { round_trip: (30, 200), loss: 0.05 }, three_axes: true, ..usual }
            }
            ArenaShifting | WorldShifting => Scenario { shifting: true, ..usual },
            ArenaTeleports | WorldTeleports => Scenario { teleports: 0.01, ..usual },
            ArenaWide | WorldWide => Scenario { wide: true, ..usual },
            ArenaHistory => Scenario { history: true, ..usual },
            ArenaSmooth => Scenario { smooth: true, ..usual },
            ArenaInspected => Scenario { inspected: true, ..usual },
            ArenaEdit | WorldEdit => Scenario { edit: true, ..usual },
            // The least budget that Lync takes only binds when a client sees about a thousand movers.
            ArenaBudget => Scenario { budget: Some(1024), movers: 1.0, three_axes: true, ..usual },
            WorldBudget => Scenario { budget: Some(1024), movers: 1.0, three_axes: true, records: 40_000, ..usual },
            WorldOwned => Scenario { owned: true, ..usual },
            TreeLarge => Scenario { records: 100_000, ..usual },
            TreeShifting => Scenario { records: 100_000, shifting: true, ..usual },
            JoinCrowd => Scenario { clients: 100, ..usual },
            LockstepRollback | LockstepRollbackEight => {
                let clients = if self == LockstepRollback { 2 } else { 8 };
                Scenario { link: Link { round_trip: (150, 150), loss: 0.02 }, clients, guesses: true, ..usual }
            }
            Lockstep | LockstepEight => {
                let clients = if self == Lockstep { 2 } else { 8 };
                Scenario { link: Link { round_trip: (100, 100), loss: 0.05 }, clients, ..usual }
            }
            RollbackSmooth => Scenario { smooth: true, ..usual },
            RollbackCalm => Scenario { movers: 0.0, ..usual },
            RollbackAll => Scenario { movers: 1.0, ..usual },
            RollbackSmall => Scenario { records: 50, ..usual },
            RollbackLarge => Scenario { records: 5_000, ticks: 200, ..usual },
            Udp => Scenario { ticks: 150, ..usual },
            _ => usual,
        }
    }

    fn libraries(self, peers_everywhere: bool) -> &'static [Library] {
        use Library::*;
        match self {
            Self::Arena | Self::World | Self::Quiet | Self::Idle | Self::Join | Self::Fog | Self::Matches => {
                &[Lync, Replicon, Naia]
            }
            Self::ArenaBevy => &[LyncBevy],
            Self::Event => &[Lync, Replicon],
            Self::Lockstep | Self::LockstepEight | Self::LockstepRollback | Self::LockstepRollbackEight => {
                &[Lync, Ggrs]
            }
            Self::Rollback | Self::RollbackCalm | Self::RollbackAll | Self::RollbackSmall | Self::RollbackLarge => {
                &[Lync, Lightyear]
            }
            Self::RollbackSmooth => &[Lightyear],
            Self::Tree | Self::TreeLarge | Self::TreeShifting | Self::TreeDeep => &[Lync],
            Self::Udp => &[Lync, Replicon, BareUdp],
            Self::Codec => &[Lync, Postcard],
            Self::Build => &[Lync, Replicon],
            _ if peers_everywhere => &[Lync, Replicon, Naia],
            _ => &[Lync],
        }
    }

    fn job(self, library: Library, scenario: Scenario) -> Option<Job> {
        Some(match self {
            Self::Build => return None,
            Self::Codec => Job::Codec(Scenario { wide: false, ..scenario }),
            // The bare socket sends one datagram to each client for each announcement.
            Self::Udp if library == Library::BareUdp => Job::Host(Scenario {
                clients: scenario.clients,
                ticks: scenario.ticks,
                ..Scenario::new(Workload::Event)
            }),
            Self::Udp => Job::Host(scenario),
            _ => Job::InMemory(scenario),
        })
    }
}

/// One library on one case.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub case: Case,
    pub library: Library,
    /// The number of clients, if this is a point of a sweep.
    pub point: Option<u32>,
    /// A clean build has none.
    pub job: Option<Job>,
}

impl Run {
    /// Whether to run it a second time, for the server's heap.
    pub fn is_weighed(&self) -> bool {
        let sized = matches!(self.case, Case::Arena | Case::World | Case::WorldXl | Case::Private);
        sized && self.point.is_none()
    }
}

/// The runs in order. A case's libraries follow each other, so that they meet the machine in the same mood.
pub fn runs(flags: &Flags) -> Vec<Run> {
    let by_default = |case: &Case| match case {
        Case::Arena | Case::World => true,
        _ if flags.sweep.is_some() => false,
        Case::Matches => flags.changes.traces.is_some(),
        _ => *case != Case::Build,
    };
    let chosen = |case: &&Case| if flags.cases.is_empty() { by_default(case) } else { flags.cases.contains(case) };
    let points = match flags.sweep {
        Some(_) => sweep::points(flags.changes.clients).map(Some).collect(),
        None => vec![None],
    };

    let mut runs = Vec::new();
    for &case in Case::value_variants().iter().filter(chosen) {
        for &point in &points {
            let mut scenario = flags.changes.apply(case.scenario());
            scenario.clients = point.unwrap_or(scenario.clients);
            if scenario.workload == Workload::Lockstep {
                scenario.clients = scenario.clients.clamp(2, 8);
            }
            let libraries = case.libraries(flags.peers_everywhere).iter();
            for &library in libraries.filter(|library| flags.libs.is_empty() || flags.libs.contains(library)) {
                runs.push(Run { case, library, point, job: case.job(library, scenario.clone()) });
            }
        }
    }
    runs
}

/// The name that the command line knows a case or library by.
pub fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", name(self.case), name(self.library))?;
        self.point.map_or(Ok(()), |clients| write!(f, ", {clients} clients"))
    }
}
