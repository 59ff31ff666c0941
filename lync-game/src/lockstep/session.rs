//! What a game's loop calls, wherever the inputs come from.

use super::countdown::Countdown;
use super::forecast::{SavedStates, States};
use super::replay::Recorder;
use super::saving::WithEffects;
use super::simulation::{Role, Simulation};
use super::snapshot::Lacks;
use super::{Ending, Event, MakesEffects, Rollbacks, Rules, Seat, Setup, Start, Status};
use lync_runtime::entry::Events;
use lync_runtime::rollback::EffectEvent;
use lync_runtime::{Error, Tick};
use std::any::Any;
use std::io::Write;
use std::slice::ChunksExact;
use std::time::Duration;

/// The most events that are kept for a game that does not read them; past it the oldest are dropped.
const MAX_EVENTS: usize = 1024;

/// One machine's view of a match of `G`: a [`Host`](super::Host)'s, a [`Guest`](super::Guest)'s, a
/// [local](Self::local) one or a [replay](super::Replay::play).
pub struct Session<G: Rules> {
    pub(super) sim: Option<Simulation<G>>,
    events: Events<Event, MAX_EVENTS>,
    /// The inputs of the ticks that `advance` returns, and whether it has.
    played: Vec<G::Input>,
    returned: bool,
    recording: Option<(Recorder, Box<dyn Write + Send>)>,
}

/// A tick that has been played with everyone's real inputs.
#[derive(Debug, PartialEq, Eq)]
pub struct Turn<'a, I> {
    /// Its number, from 0.
    pub tick: Tick,
    /// Each seat's input.
    pub inputs: &'a [I],
}

/// The ticks that one [`advance`](Session::advance) confirmed, in order.
#[derive(Debug)]
pub struct Turns<'a, I> {
    end: Tick,
    inputs: ChunksExact<'a, I>,
}

impl<G: Rules> Session<G> {
    pub(super) fn new() -> Self {
        Self { sim: None, events: Events::default(), played: Vec::new(), returned: false, recording: None }
    }

    /// A match with no network, no delay and nothing to guess, for so many people at this machine and the setup's bots.
    pub fn local(people: usize, setup: Setup<G::Settings>) -> Result<Self, Error> {
        let role = |seat: Seat| if seat.index() < people { Role::Local } else { Role::Bot };
        let mut sim = Simulation::new(setup.config::<G>(people, 0)?, role, None)?;
        sim.config.window = 0;
        sim.countdown = Countdown::new(setup.countdown, Duration::ZERO);
        let mut session = Self::new();
        session.begin(sim);
        Ok(session)
    }

    /// Plays the ticks that are due after `elapsed` more time, as far as everyone's inputs are there, and returns them.
    /// Call it in every frame, at any frame rate and whatever the [`status`](Self::status). It never waits.
    ///
    /// With [rollback](Setup::rollback) it plays on by guessing, and returns each tick once that is confirmed.
    ///
    /// `input` is called exactly once for each tick and each person at this machine, so a key press that it takes from
    /// a queue is neither lost nor doubled.
    ///
    /// An input that does not fit its codec is an error. It is asked for again in the next call, which also returns
    /// the ticks that this one played.
    #[inline]
    pub fn advance(
        &mut self,
        elapsed: Duration,
        input: impl FnMut(&G, Seat) -> G::Input,
    ) -> Result<Turns<'_, G::Input>, Error> {
        if std::mem::take(&mut self.returned) {
            self.played.clear();
        }
        let outcome = self.sim.as_mut().map_or(Ok(()), |sim| sim.advance(elapsed, input, &mut self.played));
        self.settle();
        outcome?;
        self.returned = true;
        let players = self.start().map_or(1, |start| start.players);
        Ok(Turns { end: self.confirmed_tick(), inputs: self.played.chunks_exact(players) })
    }

    /// The game as it stands, once a match has begun. With rollback its last ticks may rest on guesses, until it ends.
    pub fn game(&self) -> Option<&G> {
        Some(self.sim.as_ref()?.states.latest())
    }

    /// The game after the last tick for which everyone's inputs have come. Without rollback that is the
    /// [`game`](Self::game).
    pub fn confirmed_game(&self) -> Option<&G> {
        Some(self.sim.as_ref()?.states.confirmed())
    }

    /// Takes the news of the game's effects since the last call. Each is fired once, and then confirmed or cancelled;
    /// with no guess involved, it is confirmed at once. The ticks that are [caught up](Status::CatchingUp) have none.
    ///
    /// The game's [`Rules::ROLLBACK`] must be [`Saving::with_effects`](super::Saving::with_effects), or this does not
    /// build.
    pub fn effects(&mut self) -> impl Iterator<Item = EffectEvent<G::Effect>> + use<G>
    where
        G: MakesEffects,
    {
        const {
            let has_effects = matches!(G::ROLLBACK, Some(ref saving) if saving.has_effects);
            assert!(has_effects, "`effects` needs `Rules::ROLLBACK` to be `Some(Saving::with_effects())`");
        }
        let forecast = self.sim.as_mut().and_then(|sim| sim.states.forecast());
        let states =
            forecast.and_then(|forecast| (forecast as &mut dyn Any).downcast_mut::<SavedStates<G, WithEffects>>());
        states.map(SavedStates::events).into_iter().flatten()
    }

    /// Takes the events since the last call. The iterator does not borrow the session.
    pub fn events(&mut self) -> impl Iterator<Item = Event> + use<G> {
        self.collect_events();
        self.events.take()
    }

    /// Where the match stands.
    pub fn status(&self) -> Status<'_> {
        match &self.sim {
            None => Status::Waiting,
            Some(Simulation { ending: Some(ending), .. }) => Status::Ended(ending),
            Some(sim)
                if (sim.is_catching_up() || sim.lacks == Lacks::Snapshot) && sim.away[Seat::HOST.index()].is_none() =>
            {
                Status::CatchingUp { until: Tick(sim.catch_up_to.into()) }
            }
            Some(_) if self.missing().next().is_some() => Status::Paused,
            Some(_) => Status::Playing,
        }
    }

    /// How long is left before the first tick, while the match's [countdown](Setup::countdown) runs.
    pub fn countdown(&self) -> Option<Duration> {
        Some(self.sim.as_ref()?.countdown.left()).filter(|left| !left.is_zero())
    }

    /// Why the match is over, if it is.
    pub fn ending(&self) -> Option<&Ending> {
        self.sim.as_ref()?.ending.as_ref()
    }

    /// The players that are reconnecting, each with about the time that it has left.
    pub fn missing(&self) -> impl Iterator<Item = (Seat, Duration)> {
        self.sim.iter().flat_map(|sim| {
            let left = |since| sim.config.timeout.saturating_sub(sim.clock - since);
            sim.seats().zip(sim.away).filter_map(move |(seat, since)| Some((seat, left(since?))))
        })
    }

    /// How many ticks the [`game`](Self::game) has played.
    #[inline]
    pub fn tick(&self) -> Tick {
        match &self.sim {
            Some(Simulation { states: States::Saved(forecast), .. }) => Tick(forecast.latest().1.into()),
            _ => self.confirmed_tick(),
        }
    }

    /// How many ticks the [`confirmed_game`](Self::confirmed_game) has played.
    #[inline]
    pub fn confirmed_tick(&self) -> Tick {
        Tick(self.sim.as_ref().map_or(0, |sim| sim.tick.into()))
    }

    /// How far the time has come from the last tick to the next, from 0 to 1, for drawing between ticks.
    pub fn phase(&self) -> f32 {
        self.sim.as_ref().map_or(0.0, |sim| sim.pace.phase())
    }

    /// The seat of the first person at this machine.
    pub fn seat(&self) -> Option<Seat> {
        self.sim.as_ref()?.seat()
    }

    /// The seed, the number of players and the settings.
    #[inline]
    pub fn start(&self) -> Option<&Start<G::Settings>> {
        Some(&self.sim.as_ref()?.start)
    }

    /// How many ticks after it is given an input is played.
    pub fn delay(&self) -> u32 {
        self.sim.as_ref().map_or(0, |sim| sim.config.delay)
    }

    /// How many ticks have had to wait for an input.
    pub fn stalls(&self) -> u64 {
        self.sim.as_ref().map_or(0, |sim| sim.stalls)
    }

    /// How often this machine has gone back in this match, and how far.
    pub fn rollbacks(&self) -> Rollbacks {
        self.sim.as_ref().map(|sim| sim.rollbacks).unwrap_or_default()
    }

    /// Whether this machine has the match from its first tick. After a snapshot, the earlier inputs and hashes come in
    /// the background. Until then the [`replay`](Self::replay) is [cut](Ending::Cut) at tick 0, and a recording waits.
    pub fn has_history(&self) -> bool {
        self.sim.as_ref().is_some_and(|sim| sim.lacks == Lacks::Nothing)
    }

    /// Each [hash](super::hash) of a confirmed state, with how many ticks had been played.
    pub fn hashes(&self) -> impl DoubleEndedIterator<Item = (Tick, u64)> {
        self.sim.iter().flat_map(|sim| &sim.checks).map(|check| (Tick(check.tick.into()), check.hash))
    }

    /// Writes the replay of the match that is on, or else of the next, to a file or any other writer: what has been
    /// played at once, and the rest once a second. A failure is an [`Event::RecordingFailed`].
    pub fn record(&mut self, writer: impl Write + Send + 'static) {
        self.write_replay(true);
        self.recording = Some((Recorder::default(), Box::new(writer)));
        self.write_replay(true);
    }

    /// The replay of the match so far, whether or not it is being recorded.
    pub fn replay(&self) -> Option<Vec<u8>> {
        Some(Recorder::default().take(self.sim.as_ref()?))
    }

    pub(super) fn begin(&mut self, mut sim: Simulation<G>) {
        self.settle();
        if self.recording.take_if(|(recorder, _)| recorder.has_begun()).is_some() {
            self.report(Event::RecordingFailed("the match has begun again from its log".into()));
        }
        if let Some(older) = &mut self.sim {
            sim.states.succeed(&mut older.states);
        }
        self.played.clear();
        self.sim = Some(sim);
        self.settle();
    }

    /// The match, unless it is over.
    #[inline]
    pub(super) fn running(&mut self) -> Option<&mut Simulation<G>> {
        self.sim.as_mut().filter(|sim| sim.ending.is_none())
    }

    pub(super) fn report(&mut self, event: Event) {
        self.collect_events();
        self.events.push(event);
    }

    /// Hands on what the match has produced: its events, and more of its replay.
    #[inline]
    pub(super) fn settle(&mut self) {
        self.collect_events();
        if self.recording.is_some() {
            self.write_replay(false);
        }
    }

    #[inline]
    fn collect_events(&mut self) {
        if let Some(sim) = self.sim.as_mut().filter(|sim| !sim.events.is_empty()) {
            sim.events.drain(..).for_each(|event| self.events.push(event));
        }
    }

    fn write_replay(&mut self, at_once: bool) {
        let (Some(sim), Some((recorder, writer))) = (&self.sim, &mut self.recording) else { return };
        let is_for_the_next_match = sim.ending.is_some() && !recorder.has_begun();
        if is_for_the_next_match || !(at_once || recorder.is_due(sim, G::HZ)) {
            return;
        }
        let mut outcome = writer.write_all(&recorder.take(sim)).and_then(|()| writer.flush());
        if sim.ending.is_some() && sim.lacks != Lacks::Nothing {
            outcome = Err(std::io::Error::other("the match ended here before the host had sent its earlier ticks"));
        }
        if outcome.is_err() || sim.ending.is_some() {
            self.recording = None;
        }
        if let Err(error) = outcome {
            self.report(Event::RecordingFailed(error.to_string()));
        }
    }
}

impl<G: Rules> Drop for Session<G> {
    fn drop(&mut self) {
        self.write_replay(true);
    }
}

impl<'a, I> Iterator for Turns<'a, I> {
    type Item = Turn<'a, I>;

    #[inline]
    fn next(&mut self) -> Option<Turn<'a, I>> {
        let tick = self.end - self.inputs.len() as u64;
        Some(Turn { tick, inputs: self.inputs.next()? })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inputs.size_hint()
    }
}

impl<I> ExactSizeIterator for Turns<'_, I> {}
