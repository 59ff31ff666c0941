//! The model of a `Value`. Its fields only ever rise, so each one tells its own age.

use crate::failure::Outcome;
use crate::game::{Game, Round};
use crate::planted::Plant;
use crate::run::{Evidence, Model};
use crate::scenario::{chance, pick};
use crate::world::World;
use lync::{ClientId, Tick};
use std::collections::BTreeMap;

pub struct ValueModel {
    rate: f64,
    present: Round,
    history: BTreeMap<Tick, Round>,
    held: BTreeMap<ClientId, Round>,
    /// Each client's first flush.
    joined: BTreeMap<ClientId, Tick>,
}

impl ValueModel {
    pub fn new(world: &mut World<Game>) -> Self {
        let rate = pick(&mut world.random, &[0.02, 0.5, 1.0]);
        Self {
            rate,
            present: Round::default(),
            history: BTreeMap::new(),
            held: BTreeMap::new(),
            joined: BTreeMap::new(),
        }
    }
}

impl Model<Game> for ValueModel {
    fn act(&mut self, world: &mut World<Game>) -> Outcome {
        let Round { number, twice, clock } = &mut self.present;
        *clock += u32::from(chance(&mut world.random, self.rate)) * pick(&mut world.random, &[1, 1, 1, 9, 70_000]);
        *number += u32::from(chance(&mut world.random, self.rate / 4.0));
        let late = std::mem::replace(twice, 2 * u64::from(*number));
        let written = match world.scenario.plant {
            Some(Plant::SplitWrite) => Round { twice: late, ..self.present },
            Some(Plant::LostWrite) => Round::default(),
            _ => self.present.clone(),
        };
        let result = world.sim.server().round.set(written);
        demand!(result.is_ok(), Call, "setting the round gives {result:?}");
        Ok(())
    }

    fn flushed(&mut self, world: &mut World<Game>, tick: Tick) -> Outcome {
        world.players.keys().for_each(|&id| _ = self.joined.entry(id).or_insert(tick));
        self.history.insert(tick, self.present.clone());
        Ok(())
    }

    fn observe(&mut self, world: &mut World<Game>, id: ClientId) -> Outcome<Evidence> {
        let client = world.sim.client(id);
        if let Some(round) = client.round.get() {
            demand!(round.twice == 2 * u64::from(round.number), Torn, "the round is {round:?}");
            let before = self.held.insert(id, round.clone()).unwrap_or_default();
            demand!(
                before.number <= round.number && before.clock <= round.clock,
                Backwards,
                "{before:?} became {round:?}"
            );
            let real = before.clock == round.clock || self.history.values().rev().any(|held| held.clock == round.clock);
            demand!(real, Value, "the round never had the clock of {round:?}");
        }
        Ok(Evidence::default())
    }

    fn confirm(&mut self, client: ClientId, evidence: Evidence) -> Outcome {
        let through = evidence.state_through.filter(|&tick| tick >= self.joined[&client]);
        if let Some((tick, due)) = through.and_then(|tick| self.history.range(..=tick).next_back()) {
            let held = self.held.get(&client);
            demand!(held.is_some_and(|held| held.number >= due.number), Order, "{held:?} is older than tick {tick}");
        }
        Ok(())
    }

    fn converged(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome {
        let held = world.sim.client(client).round.get();
        demand!(held == Some(&self.present), Convergence, "the round is {held:?}, not {:?}", self.present);
        Ok(())
    }
}
