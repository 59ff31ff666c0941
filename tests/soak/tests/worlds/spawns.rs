//! A predicted spawn is drawn in its own frame and never twice, and is then either the server's own or withdrawn.

use crate::game::Press;
use crate::rows::Kind;
use crate::stage::Stage;
use crate::{Frame, Oracle};
use lync_soak::failure::Check;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Spawns {
    /// Each of the player's own throws that its step has made a dart for.
    thrown: BTreeMap<Press, Thrown>,
}

#[derive(Debug)]
struct Thrown {
    visit: u32,
    /// The id under which it was first drawn.
    id: Option<i64>,
    is_withdrawn: bool,
    /// Whether the player's link has been timely ever since.
    is_timely: bool,
}

impl Oracle for Spawns {
    fn frame(&mut self, stage: &mut Stage, player: usize, Frame { shown, witness, .. }: &Frame) {
        let mut drawn = BTreeMap::new();
        for (&(_, id), row) in shown.drawn.range((Kind::Dart, i64::MIN)..=(Kind::Dart, i64::MAX)) {
            let twin = drawn.insert(row.throw.expect("every dart was thrown"), id);
            expect!(stage, twin.is_none(), Spawn, "{:?} is drawn as {id} and as {twin:?}", row.throw);
        }
        let (visit, is_timely) = (stage.players[player].visit, stage.is_timely(player));
        for &(id, throw) in witness.spawns.iter().filter(|(_, throw)| usize::from(throw.player) == player) {
            if let Entry::Vacant(entry) = self.thrown.entry(throw) {
                trace!("{:.3?} player {player} spawns {id} for {throw:?}", stage.now);
                entry.insert(Thrown { visit, id: None, is_withdrawn: false, is_timely });
                // After a long frame, a dart can have landed by the end of it.
                let is_drawn = drawn.get(&throw) == Some(&id) || !stage.is_calm(player);
                expect!(stage, is_drawn, Spawn, "the dart {id} of {throw:?} is not drawn in its own frame");
            }
        }
        let withdrawn = BTreeSet::from_iter(&shown.withdrawn);
        for (throw, thrown) in self.thrown.iter_mut().filter(|(_, thrown)| thrown.visit == visit) {
            let id = drawn.get(throw).copied();
            (thrown.id, thrown.is_timely) = (thrown.id.or(id), thrown.is_timely && is_timely);
            if thrown.id.is_some_and(|id| withdrawn.contains(&id)) {
                trace!("{:.3?} player {player} withdraws {thrown:?}", stage.now);
                expect!(stage, !thrown.is_withdrawn, Spawn, "the dart of {throw:?} was withdrawn twice");
                expect!(stage, id != thrown.id, Spawn, "the dart of {throw:?} is withdrawn, and still drawn");
                thrown.is_withdrawn = true;
            }
            // A player who has just lost its runner, and so its view, never hears of the dart.
            let real = stage.darts.get(throw).copied().filter(|&(tick, id)| stage.saw(player, tick, (Kind::Dart, id)));
            let is_mistaken = thrown.is_withdrawn && thrown.is_timely && real.is_some();
            expect!(stage, !is_mistaken, Spawn, "the dart of {throw:?} was withdrawn, though the server made {real:?}");
        }
    }

    fn unsettled(&self, stage: &Stage, player: usize) -> Option<(Check, String)> {
        let is_open = |&(throw, thrown): &(&Press, &Thrown)| {
            let real = stage.darts.get(throw).map(|&(_, id)| id);
            thrown.visit == stage.players[player].visit
                && thrown.id.is_some()
                && !thrown.is_withdrawn
                && thrown.id != real
        };
        let (throw, thrown) = self.thrown.iter().find(is_open)?;
        Some((Check::Spawn, format!("{throw:?} is {thrown:?}, and the server made {:?}", stage.darts.get(throw))))
    }
}
