//! A client's confirmed state is the server's at one tick, and its prediction comes to be the server's once play rests.

use crate::game::distance;
use crate::rows::{Kind, Name, Row, Rows, Shown};
use crate::stage::Stage;
use crate::{Frame, Oracle};
use lync::Tick;
use lync_soak::failure::Check;
use lync_soak::machine::ms;
use std::collections::VecDeque;
use std::time::Duration;

/// The tolerance of a position, and what that of a velocity adds to it over the longest prediction.
const TOLERANCE: f32 = 0.015;
/// For how long a client must have been right in every frame.
const AGREEMENT: Duration = ms(500);

#[derive(Default)]
pub struct State {
    /// The connection, and the confirmed tick of its last frame.
    confirmed: (u32, Tick),
    /// What it predicted, at rest, for ticks that the server has not reached.
    predictions: VecDeque<(Tick, Rows)>,
    /// Its last disagreement with the server.
    wrong: (Duration, String),
}

impl Oracle for State {
    fn frame(&mut self, stage: &mut Stage, player: usize, Frame { shown, .. }: &Frame) {
        let (visit, tick) = (stage.players[player].visit, shown.confirmed_tick);
        if shown.is_whole {
            let last = std::mem::replace(&mut self.confirmed, (visit, tick));
            expect!(stage, last <= self.confirmed, Backwards, "its confirmed tick went from {:?} to {tick:?}", last.1);
            check_confirmed(stage, player, shown);
        }
        if stage.is_timely(player) {
            let behind = stage.tick().since(tick);
            expect!(stage, behind <= stage.ticks(ms(700)), Starved, "its confirmed state is {behind} ticks old");
            let missing = missing(stage, player, shown);
            expect!(stage, shown.is_whole, Torn, "its state at {tick:?} is not whole");
            expect!(stage, missing.is_none(), Torn, "its state at {tick:?} lacks {missing:?}");
        }
        let wrong =
            if stage.is_playing { Some("play goes on".into()) } else { self.disagreement(stage, player, shown) };
        if let Some(wrong) = wrong {
            self.wrong = (stage.now, wrong);
        }
    }

    fn unsettled(&self, stage: &Stage, _: usize) -> Option<(Check, String)> {
        (stage.now < self.wrong.0 + AGREEMENT).then(|| (Check::Convergence, self.wrong.1.clone()))
    }
}

fn check_confirmed(stage: &mut Stage, player: usize, shown: &Shown) {
    let (tick, client) = (shown.confirmed_tick, stage.players[player].client);
    for (&name, row) in &shown.confirmed {
        let Some(&truth) = stage.truth(tick, name) else {
            expect!(stage, false, Removal, "its state at {tick:?} has {name:?}, and the server's had not");
            continue;
        };
        let is_owner = client.is_some() && truth.owner == client;
        expect!(stage, truth.is_seen_by(player), Leak, "its state at {tick:?} has {name:?}, which was hidden");
        expect!(stage, is_owner || row.fuel.is_none(), Secret, "its state at {tick:?} has the fuel of {name:?}");
        let is_equal = row.is_rounding_of(&truth.row) && (!is_owner || row.fuel == truth.row.fuel);
        expect!(stage, is_equal, Value, "its {name:?} at {tick:?} is {row:?}, and not {:?}", truth.row);
        // A reference is resolved in the present, when its target may have gone.
        let is_right = row.target.is_none() || row.target == truth.row.target;
        expect!(
            stage,
            is_right,
            Reference,
            "its {name:?} at {tick:?} names {:?}, not {:?}",
            row.target,
            truth.row.target
        );
    }
}

/// A record that the player could see at its confirmed tick, and that its confirmed state lacks.
fn missing(stage: &Stage, player: usize, shown: &Shown) -> Option<Name> {
    let mut held = stage.history.get(&shown.confirmed_tick)?.iter();
    held.find(|(name, truth)| truth.is_seen_by(player) && !shown.confirmed.contains_key(name)).map(|(&name, _)| name)
}

impl State {
    fn disagreement(&mut self, stage: &Stage, player: usize, shown: &Shown) -> Option<String> {
        let state = &stage.players[player];
        self.predictions.push_back((shown.predicted_tick, shown.predicted.clone()));
        let mut mispredicted = None;
        while let Some((tick, rows)) = self.predictions.pop_front_if(|(tick, _)| *tick <= stage.tick()) {
            let wrong = rows.iter().find(|&(&name, row)| !agrees(stage, player, tick, name, row));
            mispredicted = mispredicted.or(wrong.map(|(&name, row)| {
                format!("it predicted {name:?} at {tick:?} as {row:?}, and not {:?}", stage.truth(tick, name))
            }));
        }
        if !shown.is_whole || stage.tick().since(shown.confirmed_tick) > stage.ticks(ms(1500)) {
            return Some(format!("it has confirmed {:?} of {:?}", shown.confirmed_tick, stage.tick()));
        }
        if shown.own != state.driven {
            return Some(format!("it drives {:?}, and not {:?}", shown.own, state.driven));
        }
        if let Some(name) = missing(stage, player, shown) {
            return Some(format!("it lacks {name:?}"));
        }
        let is_picked = |name: &&Name| {
            state.seat.pick_radius.is_none() || state.driven.map(|id| (Kind::Runner, id)) == Some(**name)
        };
        if let Some(name) = shown.confirmed.keys().filter(is_picked).find(|name| !shown.predicted.contains_key(name)) {
            return Some(format!("it does not predict {name:?}"));
        }
        mispredicted.or_else(|| misdrawn(stage, player, shown))
    }
}

/// At rest, all but the slippery balls are drawn just where the server has them.
fn misdrawn(stage: &Stage, player: usize, shown: &Shown) -> Option<String> {
    let (tick, is_still) = (stage.tick(), |row: &Row| row.vel == [0.0; 2]);
    let mut held = stage.history[&tick].iter().filter(|(_, truth)| truth.is_seen_by(player) && is_still(&truth.row));
    if let Some((name, _)) = held.find(|(name, _)| !shown.drawn.contains_key(name)) {
        return Some(format!("it does not draw {name:?}"));
    }
    let is_wrong = |&(&name, row): &(&Name, &Row)| match stage.truth(tick, name) {
        Some(truth) if !is_still(&truth.row) => false,
        _ => !stage.saw(player, tick, name) || !agrees(stage, player, tick, name, row),
    };
    let (&name, row) = shown.drawn.iter().find(is_wrong)?;
    Some(format!("it draws {name:?} as {row:?}, and not {:?}", stage.truth(tick, name)))
}

fn agrees(stage: &Stage, player: usize, tick: Tick, name: Name, row: &Row) -> bool {
    stage.truth(tick, name).is_some_and(|truth| {
        let fuel = truth.row.fuel.filter(|_| truth.owner == stage.players[player].client);
        // A slippery ball keeps coming into sight and leaving it, which no client foresees.
        let target = truth.row.target.filter(|&target| stage.saw(player, tick, target));
        let is_target_moving = truth
            .row
            .target
            .and_then(|target| stage.truth(tick, target))
            .is_some_and(|target| target.row.vel != [0.0; 2]);
        distance(row.pos, truth.row.pos) <= TOLERANCE
            && (row.counts, row.fuel) == (truth.row.counts, fuel)
            && (is_target_moving || row.target == target)
    })
}
