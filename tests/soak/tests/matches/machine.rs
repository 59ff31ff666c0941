//! One program in a match, with what it has been told so far.

use crate::game::{Drift, Keys, Plant, STEPS, Shot, has};
use crate::model::Model;
use fastrand::Rng;
use lync::Tick;
use lync::lockstep::{EffectId, EffectStatus, Event, Session, Status};
use lync_soak::failure::Outcome;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub struct Machine {
    /// How fast its clock runs, and how many of the simulator's ticks one of its frames takes.
    clock_rate: f64,
    pace: u32,
    /// The simulator's tick of its last frame, and the one before which it has no more.
    ran_at: u32,
    pub frozen_until: u32,
    held: u8,
    /// The ticks that it is next to confirm and to give an input for, once it has begun to.
    next_turn: Option<Tick>,
    next_input: Option<u32>,
    /// The last that it has heard of each effect.
    effects: BTreeMap<EffectId, EffectStatus>,
    /// Whether it has started from a snapshot.
    pub has_skipped: bool,
    /// Whether it has confirmed during the match.
    pub is_late: bool,
    pub is_refused: bool,
    pub has_left: bool,
}

impl Machine {
    pub fn new(now: u32, random: &mut Rng) -> Self {
        Self {
            clock_rate: 0.98 + 0.04 * random.f64(),
            pace: [1, 1, 1, 2, 5][random.usize(..5)],
            ran_at: now,
            frozen_until: 0,
            held: 0,
            next_turn: None,
            next_input: None,
            effects: BTreeMap::new(),
            has_skipped: false,
            is_late: false,
            is_refused: false,
            has_left: false,
        }
    }

    pub fn is_due(&self, now: u32) -> bool {
        now >= self.frozen_until && now >= self.ran_at + self.pace
    }

    /// Plays a frame, and holds all that the session then says against the model.
    pub fn frame(&mut self, now: u32, session: &mut Session<Drift>, model: &mut Model, random: &mut Rng) -> Outcome {
        if self.has_left {
            return Ok(());
        }
        let ticks = now - std::mem::replace(&mut self.ran_at, now);
        let elapsed = Duration::from_secs_f64(f64::from(ticks) / 60.0 * self.clock_rate);
        let skips_until = if let Status::CatchingUp { until } = session.status() { Some(until) } else { None };
        // A spectator that skips ahead may be paused too, which is then its status.
        let may_skip = skips_until.is_some() || session.status() == Status::Paused;
        let (mut asked, mut owed) = (Vec::new(), VecDeque::new());
        if let (None, None, Some(seat), Tick(start @ 1..)) =
            (self.next_turn, self.next_input, session.seat(), session.tick())
        {
            model.missed.extend((start as u32..).take(model.delay as usize).map(|tick| (seat.index(), tick)));
        }
        STEPS.set(0);
        let turns = session.advance(elapsed, |game, seat| {
            if random.u8(..8) == 0 {
                self.held = random.u8(..7);
            }
            let keys = Keys { held: self.held, pressed: random.u8(..12) == 0 };
            asked.push(game.ticks + model.delay);
            model.given.insert((seat.index(), game.ticks + model.delay), keys);
            Keys { pressed: keys.pressed || (has(Plant::OtherInput) && game.ticks == 50), ..keys }
        });
        let turns = turns.expect("every input fits its codec");
        let confirmed = turns.len() as u32;
        for turn in turns {
            let tick = turn.tick;
            self.has_skipped |= self.next_turn.is_none() && tick > Tick::ZERO;
            expect!(self.next_turn.replace(tick + 1).is_none_or(|next| next == tick), "turn: {tick} is out of order");
            let shots = model.confirm(turn)?;
            if skips_until.is_none_or(|until| tick >= until) {
                owed.extend(shots.iter().map(|&shot| (tick, shot)));
            }
        }
        for &tick in &asked {
            expect!(self.next_input.replace(tick + 1).is_none_or(|next| next == tick), "input: {tick} is out of order");
        }
        let most = if may_skip { confirmed } else { 0 } + model.window + (ticks + 1).min(16) + 1;
        expect!(STEPS.get() <= most, "work: a frame of {ticks} ticks took {} steps", STEPS.get());

        if let (Some(confirmed), Some(shown)) = (session.confirmed_game(), session.game()) {
            model.check(confirmed, shown, session.seat().map(|seat| seat.index()))?;
        }
        self.is_refused |= session.events().any(|event| matches!(event, Event::Refused(_)));
        self.check_effects(session, owed, may_skip && skips_until.is_none())
    }

    /// Each effect is fired once, and then confirmed or cancelled. Just those that are `owed` are confirmed.
    fn check_effects(
        &mut self,
        session: &mut Session<Drift>,
        mut owed: VecDeque<(Tick, Shot)>,
        may_skip: bool,
    ) -> Outcome {
        for event in session.effects() {
            let expected = (event.status != EffectStatus::Fired).then_some(EffectStatus::Fired);
            for _ in 0..=u8::from(has(Plant::DoubledEffect)) {
                expect!(self.effects.insert(event.id, event.status) == expected, "effect: {event:?} is out of turn");
            }
            if event.status == EffectStatus::Confirmed {
                while may_skip && owed.front().is_some_and(|(tick, _)| *tick < event.tick) {
                    owed.pop_front();
                }
                expect!(owed.pop_front() == Some((event.tick, event.effect)), "effect: {event:?} did not happen");
            }
        }
        expect!(may_skip || owed.is_empty(), "effect: {owed:?} were not confirmed");
        let is_open = || self.effects.values().any(|&status| status == EffectStatus::Fired);
        expect!(session.ending().is_none() || !is_open(), "effect: one is still open after the end");
        Ok(())
    }
}
