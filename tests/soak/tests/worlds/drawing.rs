//! What is drawn agrees with `appearances()`, is nothing hidden, and leaps only where the server made it jump.

use crate::game::{SPEED, distance};
use crate::rows::{Kind, Name, Rows};
use crate::stage::Stage;
use crate::{Frame, Oracle};
use lync::Tick;
use lync_soak::machine::ms;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// An error fades no faster than it would if all of it went in this many seconds.
const FADE: f32 = 0.1;
/// More seconds than a timely player's interpolation is behind its confirmed tick.
const DELAY: f32 = 0.15;
/// A timely player has drawn a jump within this time.
const JUMP_AGE: Duration = ms(1500);

#[derive(Default)]
pub struct Drawing {
    announced: BTreeSet<Name>,
    last: Rows,
    /// How many ticks it has lately predicted at the most, and when.
    lead: (u64, Duration),
    /// For each record, the last of the server's jumps that it has been seen to make.
    jumped: BTreeMap<Name, Duration>,
}

impl Oracle for Drawing {
    fn frame(&mut self, stage: &mut Stage, player: usize, Frame { shown, .. }: &Frame) {
        for &(name, has_come) in &shown.appearances {
            let is_news = if has_come { self.announced.insert(name) } else { self.announced.remove(&name) };
            expect!(stage, is_news, Changes, "it was told twice that {name:?} has come ({has_come}) or gone");
            self.last.remove(&name);
            // Only a dart is drawn before the server has sent it.
            let was_seen = |tick: &Tick| stage.saw(player, *tick, name);
            let is_known = !has_come || name.0 == Kind::Dart || stage.history.keys().rev().any(was_seen);
            expect!(stage, is_known, Leak, "it draws {name:?}, which it was never shown");
        }
        if !self.announced.iter().eq(shown.drawn.keys()) {
            let drawn = shown.drawn.keys().copied().collect();
            let differing = Vec::from_iter(self.announced.symmetric_difference(&drawn));
            expect!(stage, false, Changes, "`iter()` and `appearances()` differ in {differing:?}");
        }
        let lead = shown.predicted_tick.since(shown.confirmed_tick);
        if lead >= self.lead.0 || stage.now > self.lead.1 + ms(1000) {
            self.lead = (lead, stage.now);
        }
        if stage.is_timely(player) {
            self.check_pace(stage, player, &shown.drawn);
        }
        self.last.clone_from(&shown.drawn);
    }
}

impl Drawing {
    fn check_pace(&mut self, stage: &mut Stage, player: usize, drawn: &Rows) {
        // A wrong guess can have sent a record the opposite way for all the time between its past and its prediction.
        let worst_error = 2.0 * SPEED * (self.lead.0 as f32 / stage.plan.tick_hz as f32 + DELAY);
        let most = (1.5 * SPEED + worst_error / FADE) * stage.players[player].frame.as_secs_f32();
        // A dart that is thrown as its runner jumps was predicted anywhere in the yard, and its error fades like any other.
        let is_recent = |jumps: &Vec<Duration>| jumps.last().is_some_and(|&at| stage.now < at + JUMP_AGE);
        let has_runner_jumped = stage.jumps.iter().any(|(name, jumps)| name.0 == Kind::Runner && is_recent(jumps));
        for (name, row) in drawn.iter().filter(|(name, _)| name.0 != Kind::Dart || !has_runner_jumped) {
            let Some(last) = self.last.get(name).filter(|last| distance(last.pos, row.pos) > most) else { continue };
            let since = stage.now.saturating_sub(JUMP_AGE).max(self.jumped.get(name).copied().unwrap_or_default());
            match stage.jumps.get(name).and_then(|jumps| jumps.iter().find(|&&at| at > since)) {
                Some(&at) => _ = self.jumped.insert(*name, at),
                None => {
                    expect!(stage, false, Pop, "{name:?} went from {:?} to {:?}, over {most}", last.pos, row.pos);
                }
            }
        }
    }
}
