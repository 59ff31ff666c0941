//! Sets and values.

use anyhow::Result;
use lync::prelude::*;

use crate::herd::{Beast, Mood, Owed, id};
use crate::{Plan, ROUNDS, Shape, Workload};

#[schema]
pub struct Pasture {
    beasts: Set<Beast>,
}

/// One client joins a large set, or a `CROWD` joins a small one at once.
pub struct Join<const CROWD: bool>(Plan, Owed);

impl<const CROWD: bool> Workload for Join<CROWD> {
    type Game = Pasture;

    const SHAPE: Shape = {
        let (usual, unit, clients) =
            if CROWD { ((6, "clients at once"), "client", None) } else { ((10_000, "records"), "record", Some(1)) };
        Shape { usual, unit, clients, waits: Some((1, "join")), joins: true }
    };

    fn new(plan: Plan, _: usize) -> Self {
        let plan = Plan { size: if CROWD { 100 } else { plan.size }, ..plan };
        Self(plan, Owed::new((0..plan.size).map(|index| plan.beast(index))))
    }

    fn units(plan: Plan) -> usize {
        plan.size
    }

    fn prepare(&mut self, server: &mut PastureServer) -> Result<()> {
        Ok((0..self.0.size).try_for_each(|index| server.beasts.add(id(index), self.0.beast(index)))?)
    }

    fn serve(&mut self, _: &mut PastureServer, _: usize) -> Result<()> {
        Ok(())
    }

    fn play(&mut self, client: &mut PastureClient, _: usize) -> Result<bool> {
        Ok(self.1.read(client.beasts.changes()) && client.is_synced())
    }
}

/// In each tick another tenth of a set moves, and one mover in ten takes fright as well.
pub struct Changes(Plan, Owed);

fn fright(index: usize, round: usize) -> Option<Mood> {
    (index / 10 % 10 == round / 10).then_some(Mood::Fleeing((index + round) as u32))
}

impl Workload for Changes {
    type Game = Pasture;

    const SHAPE: Shape = Shape::steady((2_000, "records"), "change");

    fn new(plan: Plan, _: usize) -> Self {
        let mut herd = plan.rested(10);
        for (round, index) in (0..ROUNDS).flat_map(|round| plan.moves(round, 10).map(move |step| (round, step.0))) {
            herd[index].mood = fright(index, round).unwrap_or(herd[index].mood);
        }
        Self(plan, Owed::new(herd))
    }

    fn units(plan: Plan) -> usize {
        plan.size / 10 * ROUNDS * plan.clients
    }

    fn prepare(&mut self, server: &mut PastureServer) -> Result<()> {
        Join::<false>::new(self.0, 0).prepare(server)
    }

    fn serve(&mut self, server: &mut PastureServer, round: usize) -> Result<()> {
        for (index, at) in self.0.moves(round, 10) {
            server.beasts.update(id(index), |beast| match fright(index, round) {
                Some(mood) => beast.at(at).mood(mood),
                None => beast.at(at),
            })?;
        }
        Ok(())
    }

    fn play(&mut self, client: &mut PastureClient, _: usize) -> Result<bool> {
        Ok(self.1.read(client.beasts.changes()))
    }
}

#[schema]
pub struct Paddocks {
    beasts: Routed<Beast, usize>,
}

/// Each key has ten records. In each tick every client sees another twentieth of the keys, and loses the last.
pub struct Audiences(Plan, Owed);

impl Workload for Audiences {
    type Game = Paddocks;

    const SHAPE: Shape = Shape::steady((2_000, "records"), "record shown and hidden");

    /// The last round shows two twentieths, which no earlier state can pass for.
    fn new(plan: Plan, _: usize) -> Self {
        Self(plan, Owed::new((0..plan.size).filter(|index| index / 10 % 20 < 2).map(|index| plan.beast(index))))
    }

    fn units(plan: Plan) -> usize {
        plan.size / 20 * (ROUNDS + 2) * plan.clients
    }

    fn prepare(&mut self, server: &mut PaddocksServer) -> Result<()> {
        Ok((0..self.0.size).try_for_each(|index| server.beasts.add(id(index), index / 10, self.0.beast(index)))?)
    }

    fn serve(&mut self, server: &mut PaddocksServer, round: usize) -> Result<()> {
        let keys = |turn: usize| (turn % 20..self.0.size / 10).step_by(20);
        for (place, client) in server.clients().enumerate().collect::<Vec<_>>() {
            if round <= ROUNDS {
                keys(round + place * 5 + 19).for_each(|key| server.beasts.hide(key, client));
            }
            if round < ROUNDS {
                keys(round + place * 5).for_each(|key| server.beasts.show(key, client));
            } else if round == ROUNDS {
                keys(0).chain(keys(1)).for_each(|key| server.beasts.show(key, client));
            }
        }
        Ok(())
    }

    fn play(&mut self, client: &mut PaddocksClient, _: usize) -> Result<bool> {
        Ok(self.1.read(client.beasts.changes()))
    }
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores {
    #[lync(len(0..=10_000), each(varint))]
    points: Vec<u16>,
}

#[schema]
pub struct Board {
    scores: Value<Scores>,
}

/// A value whose one list is rewritten in each tick.
pub struct Table(Plan, Vec<u16>);

fn points(plan: Plan, round: usize) -> Vec<u16> {
    (0..plan.size).map(|index| plan.draw(round, index) as u16 % 300).collect()
}

impl Workload for Table {
    type Game = Board;

    const SHAPE: Shape = Shape::steady((200, "numbers"), "number");

    fn new(plan: Plan, _: usize) -> Self {
        Self(plan, points(plan, ROUNDS - 1))
    }

    fn units(plan: Plan) -> usize {
        plan.size * ROUNDS * plan.clients
    }

    fn serve(&mut self, server: &mut BoardServer, round: usize) -> Result<()> {
        if round < ROUNDS {
            server.scores.update(|scores| scores.points(points(self.0, round)))?;
        }
        Ok(())
    }

    fn play(&mut self, client: &mut BoardClient, _: usize) -> Result<bool> {
        client.scores.changes().for_each(drop);
        Ok(client.scores.get().is_some_and(|scores| scores.points == self.1))
    }
}
