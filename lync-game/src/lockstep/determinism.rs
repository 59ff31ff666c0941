//! Finding nondeterminism before any network is involved.

use super::{Ending, Replay, ReplayError, Rules, Seat, Session, Setup, hash};
use lync_runtime::{Error, Tick};
use std::fmt::Debug;
use std::iter::Peekable;
use std::str::Lines;
use std::time::Duration;

const ELUSIVE: &str = "two more side by side do not, so look for a clock or for state that outlives a game";

/// Why [`check_determinism`] failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Nondeterminism {
    /// Two runs from the same inputs came to different states.
    #[error("two runs from the same inputs differ after {tick} ticks: {}", place.as_deref().unwrap_or(ELUSIVE))]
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
    session.running().into_iter().for_each(|sim| sim.stop_at(ticks, Ending::Stopped));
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
    let [left, right] = [left.game()?, right.game()?].map(|game| format!("{game:#?}"));
    let [left, right] = [&left, &right].map(|text| Outline::parse(&mut text.lines().peekable(), 0));
    Outline::first_difference(&left, &right, "")
}

/// A line of pretty `Debug` text, with the lines that it encloses.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Outline<'a> {
    line: &'a str,
    inside: Vec<Outline<'a>>,
}

impl<'a> Outline<'a> {
    fn parse(lines: &mut Peekable<Lines<'a>>, depth: usize) -> Vec<Self> {
        let mut items: Vec<Self> = Vec::new();
        while let Some(line) = lines.next_if(|line| line.len() - line.trim_start().len() >= depth) {
            let mut item = Self { line: line.trim_matches([' ', ',']), inside: Self::parse(lines, depth + 4) };
            // Equal maps and sets may print in different orders.
            if item.line == "{" || item.line.ends_with(": {") {
                item.inside.sort();
            }
            match items.last_mut() {
                Some(opened) if item.line.starts_with([')', ']', '}']) => opened.inside.push(item),
                _ => items.push(item),
            }
        }
        items
    }

    fn first_difference(left: &[Self], right: &[Self], path: &str) -> Option<String> {
        let (ours, theirs) = left.iter().zip(right).find(|(ours, theirs)| ours != theirs)?;
        let (path, values) = match (ours.line.split_once(": "), theirs.line.split_once(": ")) {
            (Some((name, ours)), Some((same, theirs))) if name == same => (format!("{path}.{name}"), (ours, theirs)),
            _ => (path.to_owned(), (ours.line, theirs.line)),
        };
        if ours.line == theirs.line {
            return Self::first_difference(&ours.inside, &theirs.inside, &path);
        }
        Some(format!("`{}` has {} in one and {} in the other", path.trim_start_matches('.'), values.0, values.1))
    }
}
