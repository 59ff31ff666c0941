//! What Lync sets out to achieve, as ratios within one invocation.

use bench_driver::Metric::{self, *};
use serde::Serialize;

use crate::plan::Case::{self, *};
use crate::plan::Library::{self, *};
use crate::plan::PEERS;
use crate::results::Results;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The rival's figure is at least this many times Lync's.
    TimesLess(f64),
    /// Lync's figure is at most this many times the rival's.
    AtMost(f64),
    /// Lync's figure is at most this, whatever the rival's.
    Ceiling(f64),
}
use Goal::*;

/// Lync's figure on a case, against the best of some libraries on the same case or another.
struct Target(Case, Metric, Goal, &'static [Library], Case);

const TARGETS: &[Target] = &[
    Target(Arena, ServerTime, TimesLess(100.0), PEERS, Arena),
    Target(ArenaBevy, ServerTime, TimesLess(20.0), &[Replicon], Arena),
    Target(World, ServerTime, TimesLess(100.0), PEERS, World),
    Target(Quiet, ServerTime, TimesLess(10.0), PEERS, Quiet),
    Target(Idle, ServerTime, TimesLess(10.0), PEERS, Idle),
    Target(Join, ServerTime, TimesLess(10.0), PEERS, Join),
    Target(Fog, ServerTime, TimesLess(10.0), PEERS, Fog),
    Target(Event, ServerTime, TimesLess(5.0), &[Replicon], Event),
    Target(Arena, Bytes, TimesLess(5.0), &[Replicon], Arena),
    Target(World, Bytes, TimesLess(5.0), &[Replicon], World),
    Target(ArenaRough, Bytes, TimesLess(3.0), &[Replicon], Arena),
    Target(WorldRough, Bytes, TimesLess(3.0), &[Replicon], World),
    Target(Join, Bytes, TimesLess(1.0), PEERS, Join),
    Target(Matches, Bytes, TimesLess(1.0), PEERS, Matches),
    Target(Arena, ClientTime, TimesLess(10.0), PEERS, Arena),
    Target(Arena, Heap, TimesLess(20.0), PEERS, Arena),
    Target(World, Heap, TimesLess(20.0), PEERS, World),
    Target(ArenaHistory, ServerTime, AtMost(1.5), &[Lync], Arena),
    Target(ArenaInspected, ServerTime, AtMost(1.1), &[Lync], Arena),
    Target(WorldOwned, ServerTime, AtMost(4.0), &[Lync], World),
    Target(WorldXl, TimePerChange, AtMost(2.0), &[Lync], World),
    Target(Private, TimePerChange, AtMost(10.0), &[Lync], World),
    Target(Udp, ServerTime, TimesLess(10.0), &[Replicon], Udp),
    Target(Udp, ServerTime, AtMost(4.0), &[BareUdp], Udp),
    Target(Lockstep, PlayerTime, TimesLess(2.0), &[Ggrs], Lockstep),
    Target(Lockstep, PlayerBytes, TimesLess(2.0), &[Ggrs], Lockstep),
    Target(LockstepEight, PlayerTime, TimesLess(2.0), &[Ggrs], LockstepEight),
    Target(LockstepEight, PlayerBytes, TimesLess(2.0), &[Ggrs], LockstepEight),
    Target(LockstepRollback, PlayerTime, TimesLess(2.0), &[Ggrs], LockstepRollback),
    Target(LockstepRollback, PlayerBytes, TimesLess(2.0), &[Ggrs], LockstepRollback),
    Target(LockstepRollback, Stalls, AtMost(1.0), &[Ggrs], LockstepRollback),
    Target(LockstepRollbackEight, PlayerTime, TimesLess(2.0), &[Ggrs], LockstepRollbackEight),
    Target(LockstepRollbackEight, PlayerBytes, TimesLess(2.0), &[Ggrs], LockstepRollbackEight),
    Target(LockstepRollbackEight, Stalls, AtMost(1.0), &[Ggrs], LockstepRollbackEight),
    Target(Rollback, FrameTime, TimesLess(5.0), &[Lightyear], Rollback),
    Target(Rollback, FrameTime, TimesLess(5.0), &[Lightyear], RollbackSmooth),
    Target(TreeDeep, Bytes, Ceiling(8.0), &[Lync], Tree),
    Target(TreeDeep, BytesUp, Ceiling(8.0), &[Lync], Tree),
    Target(TreeLarge, Bytes, Ceiling(8.0), &[Lync], Tree),
    Target(TreeLarge, ServerTime, AtMost(1.5), &[Lync], Tree),
    Target(Codec, Encode, AtMost(1.0), &[Postcard], Codec),
    Target(Codec, Decode, AtMost(1.0), &[Postcard], Codec),
    Target(Codec, RecordBytes, AtMost(2.0 / 3.0), &[Postcard], Codec),
    Target(Build, BuildTime, AtMost(0.5), &[Replicon], Build),
];

#[derive(Serialize)]
pub struct Verdict {
    pub case: Case,
    pub metric: Metric,
    pub lync: f64,
    pub rival: Library,
    pub rival_case: Case,
    pub rival_figure: f64,
    /// The same way up as the goal.
    pub ratio: f64,
    pub goal: Goal,
    pub holds: bool,
    /// Rivals that the target names and that have no figure, and so might have done better.
    pub absent: Vec<Library>,
}

/// A verdict for each target of which both sides were measured.
pub fn judge(results: &Results) -> Vec<Verdict> {
    let verdict = |&Target(case, metric, goal, rivals, rival_case): &Target| {
        let lync = results.figure(case, if case == ArenaBevy { LyncBevy } else { Lync }, metric)?;
        let figure = |rival: Library| results.figure(rival_case, rival, metric);
        let measured = rivals.iter().filter_map(|&rival| Some((rival, figure(rival)?)));
        let (rival, rival_figure) = measured.min_by(|a, b| a.1.total_cmp(&b.1))?;
        let (ratio, holds) = match goal {
            TimesLess(times) => (rival_figure / lync, rival_figure >= times * lync),
            // Both may be zero.
            AtMost(times) if lync == rival_figure => (1.0, times >= 1.0),
            AtMost(times) => (lync / rival_figure, lync <= times * rival_figure),
            Ceiling(most) => (lync / rival_figure, lync <= most),
        };
        let absent = rivals.iter().copied().filter(|&rival| figure(rival).is_none()).collect();
        Some(Verdict { case, metric, lync, rival, rival_case, rival_figure, ratio, goal, holds, absent })
    };
    TARGETS.iter().filter_map(verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Run;
    use crate::results::Measurement;

    fn verdicts(case: Case, times: &[(Library, f64)]) -> Vec<(Library, f64, bool, usize)> {
        let mut results = Results::new(String::new());
        results.measurements.extend(times.iter().map(|&(library, time)| Measurement {
            run: Run { case, library, point: None, job: None },
            figures: [(ServerTime, time)].into(),
            error: None,
            reused: false,
        }));
        judge(&results)
            .iter()
            .map(|verdict| (verdict.rival, verdict.ratio, verdict.holds, verdict.absent.len()))
            .collect()
    }

    #[test]
    fn lync_is_held_against_the_fastest_peer() {
        assert_eq!(verdicts(Arena, &[(Lync, 1.0), (Replicon, 500.0), (Naia, 99.0)]), [(Naia, 99.0, false, 0)]);
    }

    #[test]
    fn a_verdict_tells_of_a_peer_that_did_not_run() {
        assert_eq!(verdicts(Arena, &[(Lync, 1.0), (Replicon, 500.0)]), [(Replicon, 500.0, true, 1)]);
    }

    #[test]
    fn a_ceiling_is_missed_by_going_over_it() {
        assert_eq!(verdicts(Udp, &[(Lync, 5.0), (BareUdp, 1.0)]), [(BareUdp, 5.0, false, 0)]);
    }
}
