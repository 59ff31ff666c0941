//! Telling the game of each sound or flash once, however often its tick is played.
//!
//! A replay makes the same effects again, or nearly: a bounce can move by a tick. So an effect is never told by its
//! tick. Each one that a step makes claims the earliest equal one, close by, that this pass has not claimed yet, and it
//! is new only if there is none. Only the final word on a tick cancels one, since a later replay could bring it back.

use crate::{Events, Tick};

/// The most events that wait to be read.
const MAX_UNREAD: usize = 4096;
/// The most effects that are remembered, which bounds the search for one. Past that the oldest are given up.
const MAX_REMEMBERED: usize = 8192;
/// The seconds by which a replay can move an effect and still make the same one.
const SLACK: f64 = 0.1;

/// Names one effect in all its [`EffectEvent`]s, so that a sound that is cancelled can be found and stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EffectId(u64);

/// How far an effect has come. Each is fired once, and later is either confirmed or cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffectStatus {
    /// It is time to play it.
    Fired,
    /// It really happened.
    Confirmed,
    /// It was made on a wrong guess, and did not happen.
    Cancelled,
}

/// News of one effect.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EffectEvent<E> {
    /// Which effect it is about.
    pub id: EffectId,
    /// What has become of it.
    pub status: EffectStatus,
    /// The tick in which it was last made.
    pub tick: Tick,
    /// What the step made.
    pub effect: E,
}

struct Remembered<E> {
    id: EffectId,
    tick: Tick,
    /// The earliest and latest ticks that guesses have given it. The real one can be near any of them.
    guessed: (Tick, Tick),
    effect: E,
    /// Whether the ticks that stand played have made it.
    is_claimed: bool,
    is_confirmed: bool,
}

/// The effects of the ticks that can still be played again.
pub struct Effects<E> {
    /// In the order in which they were fired.
    remembered: Vec<Remembered<E>>,
    events: Events<EffectEvent<E>, MAX_UNREAD>,
    next: EffectId,
    slack: u64,
    /// The latest tick that has been played for real.
    reached: Tick,
    /// The last tick of the latest replay.
    replayed_through: Tick,
}

impl<E: Clone + PartialEq> Effects<E> {
    /// For a game of `hz` ticks a second.
    pub fn new(hz: u32) -> Self {
        let mut effects = Self {
            remembered: Vec::new(),
            events: Events::default(),
            next: EffectId(0),
            slack: 0,
            reached: Tick::ZERO,
            replayed_through: Tick::ZERO,
        };
        effects.restart(hz);
        effects
    }

    /// Cancels all that is not confirmed, and starts on ticks that have nothing to do with the earlier ones.
    pub fn restart(&mut self, hz: u32) {
        self.forget(|_| true);
        self.replayed_through = Tick::ZERO;
        (self.slack, self.reached) = ((SLACK * f64::from(hz)).ceil() as u64, Tick::ZERO);
    }

    /// Notes an effect that a step has made on a guess, for the first time or in a replay.
    pub fn predict(&mut self, tick: Tick, effect: E) {
        let index = self.find_or_fire(tick, effect, |known| !known.is_claimed);
        let known = &mut self.remembered[index];
        known.is_claimed = true;
        if !known.is_confirmed {
            (known.tick, known.guessed) = (tick, (known.guessed.0.min(tick), known.guessed.1.max(tick)));
        }
    }

    /// Notes that the ticks after `tick` are about to be played again.
    pub fn rewind(&mut self, tick: Tick) {
        for known in &mut self.remembered {
            known.is_claimed &= known.tick <= tick;
        }
    }

    /// As [`rewind`](Self::rewind), for a replay through `end` in which presses can be put off. An effect that is new to
    /// it is taken for an earlier one that it has not made.
    pub(super) fn replay(&mut self, tick: Tick, end: Tick) {
        self.rewind(tick);
        self.replayed_through = end;
    }

    /// Notes an effect that really happened. One that was not predicted is fired now.
    pub fn confirm(&mut self, tick: Tick, effect: E) {
        let index = self.find_or_fire(tick, effect, |known| !known.is_confirmed);
        let known = &mut self.remembered[index];
        (known.is_confirmed, known.is_claimed, known.tick, known.guessed) = (true, true, tick, (tick, tick));
        self.events.push(known.event(EffectStatus::Confirmed));
    }

    /// Notes that `tick` has been played for real, though its effects may not all have been confirmed yet.
    pub(super) fn reach(&mut self, tick: Tick) {
        self.reached = self.reached.max(tick);
        // What did not happen in its tick may still happen a little later.
        for known in &mut self.remembered {
            known.is_claimed &= known.is_confirmed || known.tick > tick;
        }
    }

    /// Notes that every real effect through `tick` has been confirmed, and that no such tick will be played again.
    pub fn settle(&mut self, tick: Tick) {
        let slack = self.slack;
        self.forget(|known| known.tick + slack <= tick);
        self.reach(tick);
    }

    /// Takes the events since the last call, the oldest first.
    pub fn events(&mut self) -> impl Iterator<Item = EffectEvent<E>> + use<E> {
        self.events.take()
    }

    fn find_or_fire(&mut self, tick: Tick, effect: E, is_free: impl Fn(&Remembered<E>) -> bool) -> usize {
        let is_same = |known: &Remembered<E>| {
            (known.guessed.0 - self.slack..=known.guessed.1 + self.slack).contains(&tick) && known.effect == effect
        };
        // A press can be further off than that. One that reaches the server late is put off to just after the ticks that
        // have been played for real, and another player's is played late here if the word of it was lost.
        let is_displaced = |known: &Remembered<E>| {
            let is_due = tick <= self.reached + self.slack && (known.tick < tick || known.guessed.0 <= self.reached);
            let is_put_off = known.tick < tick && tick <= self.replayed_through;
            (is_due || is_put_off) && !known.is_confirmed && known.effect == effect
        };
        let find = |is_it: &dyn Fn(&_) -> bool| self.remembered.iter().position(|known| is_free(known) && is_it(known));
        if let Some(index) = find(&is_same).or_else(|| find(&is_displaced)) {
            return index;
        }
        if self.remembered.len() == MAX_REMEMBERED {
            let oldest = self.remembered[MAX_REMEMBERED / 4].id;
            self.forget(|known| known.id < oldest);
        }
        let fired =
            Remembered { id: self.next, tick, guessed: (tick, tick), effect, is_claimed: false, is_confirmed: false };
        self.next.0 += 1;
        self.events.push(fired.event(EffectStatus::Fired));
        self.remembered.push(fired);
        self.remembered.len() - 1
    }

    fn forget(&mut self, is_over: impl Fn(&Remembered<E>) -> bool) {
        for known in self.remembered.extract_if(.., |known| is_over(known)) {
            if !known.is_confirmed {
                self.events.push(known.event(EffectStatus::Cancelled));
            }
        }
    }
}

impl<E: Clone> Remembered<E> {
    fn event(&self, status: EffectStatus) -> EffectEvent<E> {
        EffectEvent { id: self.id, status, tick: self.tick, effect: self.effect.clone() }
    }
}
