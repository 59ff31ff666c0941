//! The names, links and steps that these tests share.

pub use lync::motion::{Interpolated, Predict, Predicted, Rewindable, Smooth, Step};
pub use lync::objects::*;
pub use lync::prelude::*;
pub use lync::sim::{Link, Sim};
pub use lync::{Error, Record};
use std::time::Duration;

pub const YARD: Area = Area(1);
pub const BARN: Area = Area(2);

/// More ticks than an interpolated view is behind on a perfect link.
pub const SETTLE: usize = 30;

pub fn tight() -> Config {
    Config { budget: *Config::BUDGETS.start(), ..Config::default() }
}

pub fn lag(ticks: u32) -> Link {
    Link { latency: Duration::from_secs(1) / 30 * ticks, ..Link::default() }
}

pub fn rough() -> Link {
    Link { jitter: Duration::from_millis(120), loss: 0.3, duplicate: 0.1, ..lag(2) }
}

/// A server whose clients are synced, on perfect links.
pub fn start<S: Schema, const N: usize>(config: Config) -> (Sim<S>, [ClientId; N]) {
    let mut sim = Sim::<S>::new(1, config);
    let clients = [(); N].map(|()| sim.connect(Link::default()));
    sim.run(3);
    (sim, clients)
}

/// Ends a client's connection, and connects it again with the records that it holds.
pub fn reconnect<S: Schema>(sim: &mut Sim<S>, client: ClientId, link: Link) -> ClientId {
    sim.disconnect(client);
    let kept = sim.remove(client);
    sim.try_connect(kept, link).unwrap()
}

/// Steps until `done`, and returns how many steps that took.
#[track_caller]
pub fn until<S: Schema>(sim: &mut Sim<S>, mut done: impl FnMut(&mut Sim<S>) -> bool) -> usize {
    for steps in 1..=3000 {
        sim.step();
        if done(sim) {
            assert_eq!(sim.server().check_invariants(), Ok(()));
            return steps;
        }
    }
    panic!("the wait did not end");
}

pub fn ids<T>(records: impl Iterator<Item = (i64, T)>) -> Vec<i64> {
    let mut ids = Vec::from_iter(records.map(|(id, _)| id));
    ids.sort_unstable();
    ids
}

/// Changes as text, such as `-1 +2 ~3` for a removal, an add and a write.
pub fn told<'a, T: 'a>(changes: impl Iterator<Item = Change<'a, T>>) -> String {
    let sign = |change: Change<T>| match change {
        Change::Added { id, .. } => format!("+{id}"),
        Change::Changed { id, .. } => format!("~{id}"),
        Change::Removed { id, .. } => format!("-{id}"),
    };
    Vec::from_iter(changes.map(sign)).join(" ")
}
