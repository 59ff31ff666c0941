//! Finding nondeterminism before any network is involved.

use super::forecast::States;
use super::input_log::InputLog;
use super::setup::check_saving;
use super::snapshot::{load, save};
use super::{Ending, Replay, ReplayError, Rules, Seat, Session, Setup, hash};
use lync_runtime::{Error, Tick};
use std::fmt::Debug;
use std::iter::Peekable;
use std::str::Lines;
use std::time::Duration;

const ELUSIVE: &str = "two more side by side do not, so look for a clock or for state that outlives a game";
const UNSEEN: &str = "their hashes differ in something that `Debug` does not show";

/// Why [`check_determinism`] or [`check_rollback`] failed.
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
    /// A state that has been saved and rolled back plays differently from one that has not.
    #[error("a run that rolls back differs from one that does not after {tick} ticks: {place}")]
    RolledBack {
        /// How many ticks had been played.
        tick: Tick,
        /// The first field that differs, with its value in the plain run and then in the other.
        place: String,
    },
    /// A state that [`Rules::restore_unhashed`] has rebuilt plays differently from the one in its snapshot.
    #[error("a run from a snapshot differs from the first after {tick} ticks: {place}")]
    Restored {
        /// How many ticks had been played.
        tick: Tick,
        /// The first field that differs, with its value in the first run and then in the other.
        place: String,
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
///
/// If the game has [`Rules::restore_unhashed`], every tick is also played from a snapshot.
pub fn check_determinism<G: Rules + Debug>(
    people: usize,
    setup: Setup<G::Settings>,
    ticks: u32,
    input: impl FnMut(&G, Seat) -> G::Input,
) -> Result<(), Nondeterminism> {
    check_snapshots(&play_twice(people, setup, ticks, input)?)
}

/// Does what [`check_determinism`] does, and then plays once more, rolling back in every tick. Each time it guesses as
/// far ahead as the setup's [window](super::Rollback::window), or the default one, and then goes back for the real
/// inputs. After every tick the state is compared with one that was never saved.
///
/// It finds a `Clone` that leaves something out or shares it, and state outside the game that a wrong guess changes.
pub fn check_rollback<G: Rules + Debug>(
    people: usize,
    setup: Setup<G::Settings>,
    ticks: u32,
    input: impl FnMut(&G, Seat) -> G::Input,
) -> Result<(), Nondeterminism> {
    check_saving::<G>()?;
    let window = setup.rollback.unwrap_or_default().window;
    let replay = play_twice(people, setup, ticks, input)?;
    check_snapshots(&replay)?;

    let session = replay.play();
    let start = session.start().expect("a replay's match has begun");
    let (mut plain, mut states) = (G::new(start), States::new(G::new(start), 0, start.players));
    let forecast = states.forecast().expect("the game can be saved");
    let mut logs = vec![InputLog::new(0); start.players];
    for (tick, inputs) in (0..).zip(inputs_of(&replay)) {
        for (log, input) in logs.iter_mut().zip(&inputs) {
            log.push(input.clone())?;
        }
        forecast.correct(&logs);
        forecast.rewind(tick);
        forecast.play_until(tick + 1 + window, &logs);
        forecast.confirm(&inputs, false);
        plain.step(&inputs);
        if let Some(place) = difference(&plain, forecast.confirmed()) {
            return Err(Nondeterminism::RolledBack { tick: Tick(u64::from(tick) + 1), place });
        }
    }
    Ok(())
}

/// Plays each tick from a snapshot too, if the game says that it can rebuild what one leaves out.
fn check_snapshots<G: Rules + Debug>(replay: &Replay<G>) -> Result<(), Nondeterminism> {
    if !G::SNAPSHOTS {
        return Ok(());
    }
    let session = replay.play();
    let start = session.start().expect("a replay's match has begun");
    let mut plain = G::new(start);
    for (tick, inputs) in (1..).zip(inputs_of(replay)) {
        let Ok((mut restored, true)) = load::<G>(&save(&plain)?, start) else { return Ok(()) };
        plain.step(&inputs);
        restored.step(&inputs);
        if let Some(place) = difference(&plain, &restored) {
            return Err(Nondeterminism::Restored { tick: Tick(tick), place });
        }
    }
    Ok(())
}

/// The inputs of each tick in turn.
fn inputs_of<G: Rules>(replay: &Replay<G>) -> impl Iterator<Item = Vec<G::Input>> {
    (0..replay.track.ticks()).map(|tick| {
        let mut inputs = vec![G::Input::default(); replay.track.logs.len()];
        for (log, input) in replay.track.logs.iter().zip(&mut inputs) {
            log.seek(tick, input);
        }
        inputs
    })
}

/// Returns the replay of the first run, if the second plays alike.
fn play_twice<G: Rules + Debug>(
    people: usize,
    setup: Setup<G::Settings>,
    ticks: u32,
    mut input: impl FnMut(&G, Seat) -> G::Input,
) -> Result<Replay<G>, Nondeterminism> {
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
        Ok(_) => Ok(replay),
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
    first_difference(left.game()?, right.game()?)
}

/// Where two states differ, if their hashes do.
fn difference<G: Rules + Debug>(left: &G, right: &G) -> Option<String> {
    (hash(left) != hash(right)).then(|| first_difference(left, right).unwrap_or_else(|| UNSEEN.into()))
}

fn first_difference(left: &impl Debug, right: &impl Debug) -> Option<String> {
    let [left, right] = [format!("{left:#?}"), format!("{right:#?}")];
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
