//! Finding nondeterminism before any network is involved.

use super::{Ending, Replay, ReplayError, Rules, Seat, Session, Setup, hash};
use lync_runtime::{Error, Tick};
use std::fmt::Debug;
use std::time::Duration;

/// Why [`check_determinism`] failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Nondeterminism {
    /// Two runs from the same inputs came to different states.
    #[error("two runs from the same inputs differ after {tick} ticks{}", .place.iter().map(|place| format!(": {place}")).collect::<String>())]
    Differs {
        /// How many ticks had been played.
        tick: Tick,
        /// The first field that differs, with both values, if two further runs differ too.
        place: Option<String>,
    },
    /// The setup or an input was refused.
    #[error(transparent)]
    Refused(#[from] Error),
    /// The state, or the replay made from it, does not fit its codec.
    #[error("{0}")]
    Unfit(String),
}

/// Plays a game for so many ticks, or until it is over, then again from the same inputs, and compares the two states
/// after every tick. `input` plays the seats of the `people`, and [`Rules::bot`] those of the setup's bots.
///
/// It finds the order of a `HashMap`, clocks, unseeded luck and global state. It cannot find what differs only between
/// machines, such as `sin` on floats; [verify](Replay::verify) a replay on each platform for that.
pub fn check_determinism<G: Rules + Debug>(
    people: usize,
    setup: Setup<G::Settings>,
    ticks: u32,
    mut input: impl FnMut(&G, Seat) -> G::Input,
) -> Result<(), Nondeterminism> {
    let mut session = Session::<G>::local(people, Setup { check_every: Duration::ZERO, ..setup })?;
    session.running().into_iter().for_each(|play| play.stop_at(ticks, Ending::Stopped));
    while session.ending().is_none() {
        session.advance(Duration::from_secs(1), &mut input)?;
    }
    if let Some(ending @ Ending::Unhashable(_)) = session.ending() {
        return Err(Nondeterminism::Unfit(ending.to_string()));
    }
    let unfit = |error: ReplayError| Nondeterminism::Unfit(error.to_string());
    let replay = Replay::<G>::open(&session.replay().unwrap_or_default()).map_err(unfit)?;
    match replay.verify() {
        Ok(_) => Ok(()),
        Err(ReplayError::Diverged(tick)) => Err(Nondeterminism::Differs { tick, place: locate(&replay) }),
        Err(error) => Err(unfit(error)),
    }
}

/// The first run's state is gone by the time the second differs, so two more run side by side.
fn locate<G: Rules + Debug>(replay: &Replay<G>) -> Option<String> {
    let [mut left, mut right] = [(); 2].map(|()| replay.play());
    for session in [&mut left, &mut right] {
        session.running()?.expected = Some(Default::default());
    }
    while hash(left.game()?) == hash(right.game()?) {
        for session in [&mut left, &mut right] {
            session.running()?;
            session.advance(Duration::from_secs(1) / G::HZ, |_, _| G::Input::default()).ok()?;
        }
    }
    first_difference(&format!("{:#?}", left.game()?), &format!("{:#?}", right.game()?))
}

/// The first line at which two pretty `Debug` texts differ, under the names of the fields that it lies in.
fn first_difference(left: &str, right: &str) -> Option<String> {
    let mut path: Vec<(usize, &str)> = Vec::new();
    for (ours, theirs) in left.lines().zip(right.lines()) {
        let depth = ours.len() - ours.trim_start().len();
        path.retain(|&(outer, _)| outer < depth);
        path.extend(ours.trim_start().split_once(": ").map(|(name, _)| (depth, name)));
        if ours != theirs {
            let value =
                |line: &str| line.split_once(": ").map_or(line, |(_, value)| value).trim_matches([' ', ',']).to_owned();
            let path = path.iter().map(|&(_, name)| name).collect::<Vec<_>>().join(".");
            return Some(format!("`{path}` has {} in one and {} in the other", value(ours), value(theirs)));
        }
    }
    None
}
