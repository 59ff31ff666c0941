//! Choosing the input that each tick uses, from those that have arrived.
//!
//! A tick uses the input that was made for it, or else the latest before. But an input with a press or a release is
//! never passed over: if it comes late it gets the next tick, and the inputs behind it catch up by skipping those that
//! have none. The server does this, and a client does the same when it replays its prediction, so that a late press
//! stays on the player's screen.

use super::Input;
use super::button::Level;
use super::controls::{ControlId, Controls};
use crate::Tick;
use crate::motion::Moment;
use crate::motion::clock::Seen;
use lync_codec::{ClientId, Codec};

/// The seconds for which a silent player's last input is repeated.
const PATIENCE: f64 = 0.5;
/// The seconds of ticks, after the one that an input was made for, in which its presses can still be told.
const EXPIRY: u64 = 2;

/// Whether an input is too old in `tick` for its presses to be told.
pub(super) fn has_expired(made_for: Tick, tick: Tick, hz: u32) -> bool {
    tick.since(made_for) > expiry(hz)
}

/// [`EXPIRY`] in ticks.
pub(super) fn expiry(hz: u32) -> u64 {
    EXPIRY * u64::from(hz)
}

/// The input that a client made for one tick.
pub(super) struct TickInput<I> {
    /// `None` if it failed validation.
    pub value: Option<I>,
    /// The tick of the last input before it that has a press or a release, which must be used first.
    pub after: Tick,
    pub seen: Seen,
}

/// How far a [`Playout`] has come, which the server tells the client in each tick.
#[derive(Clone, Default)]
pub(super) struct Position {
    /// The tick that the last input to be used was made for.
    pub used: Tick,
    /// Whether the game is getting the default, for want of inputs.
    pub is_silent: bool,
    /// The controls that are down though the game has been told that they were released, or never that they were
    /// pressed. They count as held, and their release is not told.
    pub spent: Vec<ControlId>,
}

#[derive(Clone)]
pub(crate) struct Playout<I> {
    client: ClientId,
    hz: u32,
    pub(super) position: Position,
    /// The last valid input that was used, and the tick that it was first used in.
    last: I,
    since: Tick,
    seen: Seen,
}

impl<I: Codec + Clone + Default> Playout<I> {
    pub(super) fn new(client: ClientId, hz: u32) -> Self {
        Self::resume(client, hz, Position { is_silent: true, ..Position::default() }, I::default(), Tick::ZERO)
    }

    /// One that was at `position` in `tick`, and had last used the input `last`.
    pub(super) fn resume(client: ClientId, hz: u32, position: Position, last: I, tick: Tick) -> Self {
        Self { client, hz, position, last, since: tick, seen: Seen::at(tick.into()) }
    }

    /// The input of `tick`. `due` has those that were made for it or before and are later than the last that was used,
    /// oldest first.
    pub(super) fn next<'a>(
        &mut self,
        tick: Tick,
        due: impl DoubleEndedIterator<Item = (Tick, &'a TickInput<I>)> + Clone,
    ) -> Input<I>
    where
        I: 'a,
    {
        let expired = due.clone().take_while(|&(made_for, _)| has_expired(made_for, tick, self.hz)).last();
        if let Some((made_for, input)) = expired {
            // The releases among the inputs that are skipped would be lost, so everything is released first.
            if !self.position.is_silent {
                return self.fall_silent(tick);
            }
            self.position.used = made_for;
            if let Some(value) = &input.value {
                self.last = value.clone();
                self.position.spent = down(value);
            }
        }
        let used = self.position.used;
        if let Some((made_for, input)) = due.rev().find(|(made_for, input)| *made_for > used && input.after <= used) {
            self.position.used = made_for;
            if let Some(value) = &input.value {
                let previous = std::mem::replace(&mut self.last, value.clone());
                let previous = self.without_spent_releases(previous);
                (self.since, self.seen, self.position.is_silent) = (tick, input.seen.clone(), false);
                return Input { repeated: made_for != tick, ..self.input(tick, value.clone(), previous) };
            }
        }
        if self.position.is_silent {
            self.input(tick, I::default(), I::default())
        } else if tick.since(self.since) as f64 > (PATIENCE * f64::from(self.hz)).ceil() {
            self.fall_silent(tick)
        } else {
            self.input(tick, self.last.clone(), self.last.clone())
        }
    }

    /// Releases whatever is held.
    fn fall_silent(&mut self, tick: Tick) -> Input<I> {
        let spent = std::mem::replace(&mut self.position.spent, down(&self.last));
        self.position.is_silent = true;
        self.input(tick, I::default(), lifted(self.last.clone(), &spent))
    }

    /// Given the input before `last`, hides from the game that a spent control has now gone up.
    fn without_spent_releases(&mut self, previous: I) -> I {
        if self.position.spent.is_empty() {
            return previous;
        }
        let still_down = down(&self.last);
        let released = Vec::from_iter(self.position.spent.extract_if(.., |id| !still_down.contains(id)));
        lifted(previous, &released)
    }

    fn input(&self, tick: Tick, value: I, previous: I) -> Input<I> {
        // While an input is repeated, the player is taken to go on looking as far back.
        let seen = match self.position.is_silent {
            true => Seen::at((tick - 1).into()),
            false => Seen { at: self.seen.at.plus(tick.since(self.since) as f64), ..self.seen.clone() },
        };
        let (made_for, earliest) = (self.position.used, Moment::LONG_AGO);
        Input { value, previous, client: self.client, tick, made_for, repeated: true, seen, earliest, slack: 0 }
    }
}

fn down<I: Codec>(input: &I) -> Vec<ControlId> {
    let controls = Controls::of(input).unwrap_or_default();
    controls.levels().filter(|(_, level)| level.down).map(|(id, _)| id).collect()
}

/// The input with these controls up.
fn lifted<I: Codec>(input: I, ids: &[ControlId]) -> I {
    let Some(Controls { mut encoded, sites }) = Controls::of(&input).ok().filter(|_| !ids.is_empty()) else {
        return input;
    };
    for site in sites.into_iter().filter(|site| ids.contains(&site.id)) {
        encoded.set_level(site, Level { down: false, ..encoded.level(site) });
    }
    encoded.decode().unwrap_or(input)
}
