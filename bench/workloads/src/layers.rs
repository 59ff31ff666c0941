//! Motion, objects, lockstep and shared state.

use std::time::Duration;

use anyhow::{Result, bail};
use lync::lockstep::{self, Lockstep, Session, Setup, Start};
use lync::motion::{Predict, Predicted, Smooth, Step};
use lync::objects::Objects;
use lync::prelude::*;
use lync::rooms::{Rule, Rules, Simple, SimpleClient, SimpleServer, State, StateEvent};

use crate::herd::{Beast, Owed, id};
use crate::{HZ, Plan, ROUNDS, Shape, Workload, digest, mix};

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rider {
    #[lync(quant(0.0..=4096.0, step = 0.25), newest, linear)]
    distance: f32,
}

impl Predict for Rider {
    type Input = bool;

    fn step(&mut self, step: Step<bool>) {
        self.distance += f32::from(**step.input);
    }
}

#[schema]
pub struct Range {
    riders: Predicted<Rider>,
    beasts: Smooth<Beast>,
}

/// Each client drives a predicted record, and draws a herd that all moves in each tick.
pub struct Motion {
    plan: Plan,
    rested: u64,
}

fn drawing(id: i64, beast: &Beast) -> u64 {
    mix(id as u64
        ^ ((beast.at[0] * 4.0).round() as i64 as u64) << 32
        ^ ((beast.at[1] * 4.0).round() as i64 as u64) << 48)
}

impl Workload for Motion {
    type Game = Range;

    const SHAPE: Shape = Shape::steady((200, "records"), "move");

    fn new(plan: Plan, _: usize) -> Self {
        Self { plan, rested: digest(plan.rested(1).iter().enumerate().map(|(index, beast)| drawing(id(index), beast))) }
    }

    fn units(plan: Plan) -> usize {
        plan.size * ROUNDS * plan.clients
    }

    fn prepare(&mut self, server: &mut RangeServer) -> Result<()> {
        Ok((0..self.plan.size).try_for_each(|index| server.beasts.add(id(index), self.plan.beast(index)))?)
    }

    fn serve(&mut self, server: &mut RangeServer, round: usize) -> Result<()> {
        if round == 0 {
            for client in server.clients().collect::<Vec<_>>() {
                server.riders.spawn(client, Rider::default())?;
            }
        }
        Ok(self.plan.moves(round, 1).try_for_each(|(index, at)| server.beasts.update(id(index), |b| b.at(at)))?)
    }

    /// How far a rider gets depends on which inputs were in time, so the check is that prediction and server agree.
    fn play(&mut self, client: &mut RangeClient, round: usize) -> Result<bool> {
        client.riders.input(&(round < ROUNDS))?;
        client.beasts.appearances().for_each(drop);
        let drawn = digest(client.beasts.iter().map(|(id, beast)| drawing(id, beast)));
        let confirmed = client.riders.own_id().and_then(|id| client.riders.latest().get(id));
        let agree = confirmed.is_some_and(|rider| rider.distance > 0.0 && client.riders.predicted() == Some(rider));
        Ok(round >= ROUNDS && agree && drawn == self.rested)
    }
}

#[schema]
pub struct Common {
    beasts: Objects<Beast>,
}

/// Each client spawns a herd of its own, and in each frame moves a quarter of it. The server has a herd too.
pub struct Owners {
    own: Plan,
    ids: Vec<i64>,
    owed: Owed,
}

impl Plan {
    /// The script of one side.
    fn of(self, number: usize) -> Self {
        Self { seed: self.draw(number, 0), ..self }
    }
}

impl Workload for Owners {
    type Game = Common;

    const SHAPE: Shape = Shape::steady((100, "objects each"), "write");

    fn new(plan: Plan, number: usize) -> Self {
        let all = (0..=plan.clients).flat_map(|number| plan.of(number).rested(4));
        Self { own: plan.of(number), ids: Vec::new(), owed: Owed::new(all) }
    }

    fn units(plan: Plan) -> usize {
        (plan.size + plan.size * ROUNDS / 4) * plan.clients
    }

    fn prepare(&mut self, server: &mut CommonServer) -> Result<()> {
        Ok(self.own.rested(4).into_iter().try_for_each(|beast| server.beasts.spawn(beast).map(drop))?)
    }

    fn serve(&mut self, server: &mut CommonServer, _: usize) -> Result<()> {
        server.beasts.events().for_each(drop);
        Ok(())
    }

    fn play(&mut self, client: &mut CommonClient, round: usize) -> Result<bool> {
        for index in self.ids.len()..self.own.size {
            self.ids.push(client.beasts.spawn(self.own.beast(index))?);
        }
        self.own.moves(round, 4).try_for_each(|(index, at)| client.beasts.update(self.ids[index], |b| b.at(at)))?;
        client.beasts.events().for_each(drop);
        Ok(self.owed.read(client.beasts.changes()))
    }
}

#[derive(Codec, Clone, Debug, Default, PartialEq)]
pub struct Orders(#[lync(len(0..=1_000))] Vec<u8>);

/// A game whose state is a digest of all the orders.
#[derive(Codec, Debug)]
pub struct Ledger(u64);

impl Orders {
    fn mark(&self) -> u64 {
        digest(self.0.iter().map(|&byte| byte.into())) * self.0.len() as u64
    }
}

impl lockstep::Rules for Ledger {
    const NAME: &'static str = "ledger";
    type Input = Orders;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self(0)
    }

    fn step(&mut self, inputs: &[Orders]) {
        self.0 += digest(inputs.iter().map(Orders::mark));
    }
}

#[schema]
pub struct Campaign {
    ledger: Lockstep<Ledger>,
}

/// Every player gives new orders in each tick.
pub struct Match {
    players: usize,
    orders: std::vec::IntoIter<Orders>,
    total: u64,
}

impl Match {
    fn advance(&mut self, session: &mut Session<Ledger>) -> Result<bool> {
        session.advance(Duration::from_secs(1) / HZ, |_, _| self.orders.next().unwrap_or_default())?;
        Ok(session.game().is_some_and(|ledger| ledger.0 == self.total))
    }
}

impl Workload for Match {
    type Game = Campaign;

    const SHAPE: Shape = Shape::steady((20, "bytes of input"), "tick");

    fn new(plan: Plan, number: usize) -> Self {
        let orders = |number| (0..ROUNDS).map(move |round| Orders(plan.of(number).bytes(round)));
        let total = digest((0..=plan.clients).flat_map(orders).map(|orders| orders.mark()));
        Self { players: plan.clients + 1, orders: orders(number).collect::<Vec<_>>().into_iter(), total }
    }

    fn units(plan: Plan) -> usize {
        ROUNDS * plan.clients
    }

    fn serve(&mut self, server: &mut CampaignServer, _: usize) -> Result<()> {
        if server.ledger.game().is_none() && server.ledger.confirmed().len() + 1 == self.players {
            server.ledger.begin(Setup::new(()))?;
        }
        self.advance(&mut server.ledger).map(drop)
    }

    fn play(&mut self, client: &mut CampaignClient, round: usize) -> Result<bool> {
        if round == 0 {
            client.ledger.confirm();
        }
        self.advance(&mut client.ledger)
    }
}

/// In each tick every player, the host included, rewrites a tenth of its own numbers. All watch all.
pub struct Tree {
    own: Plan,
    paths: Vec<String>,
    owed: u64,
}

fn writes(plan: Plan, round: usize) -> impl Iterator<Item = (usize, u64)> {
    let size = if round < ROUNDS { plan.size } else { 0 };
    (round % 10..size).step_by(10).map(move |index| (index, plan.draw(round, index) % 100_000))
}

impl Tree {
    fn step(&mut self, state: &mut State, round: usize) -> Result<bool> {
        if round == 0 {
            state.watch("farms.*.*.*")?;
        }
        writes(self.own, round).try_for_each(|(index, number)| state.set(&self.paths[index], number))?;
        if let Some(refusal) = state.events().find(|event| matches!(event, StateEvent::Refused { .. })) {
            bail!("{refusal:?}");
        }
        for change in state.changes() {
            let (old, new): (Option<u64>, Option<u64>) = (change.old.read()?, change.new.read()?);
            self.owed = self.owed.wrapping_add(old.map_or(0, mix)).wrapping_sub(new.map_or(0, mix));
        }
        Ok(self.owed == 0)
    }
}

impl Workload for Tree {
    type Game = Simple;

    const SHAPE: Shape = Shape::steady((200, "numbers each"), "write");

    fn new(plan: Plan, number: usize) -> Self {
        let paths = (0..plan.size).map(|index| format!("farms.n°{number}.row {}.{}", index / 50, index % 50)).collect();
        let last = |number| (ROUNDS - 10..ROUNDS).flat_map(move |round| writes(plan.of(number), round));
        Self { own: plan.of(number), paths, owed: digest((0..=plan.clients).flat_map(last).map(|write| mix(write.1))) }
    }

    fn units(plan: Plan) -> usize {
        plan.size / 10 * ROUNDS * (plan.clients + 1)
    }

    fn prepare(&mut self, server: &mut SimpleServer) -> Result<()> {
        Ok(server.state.open(Rules::new(Rule::OPEN))?)
    }

    fn serve(&mut self, server: &mut SimpleServer, round: usize) -> Result<()> {
        self.step(&mut server.state, round).map(drop)
    }

    fn play(&mut self, client: &mut SimpleClient, round: usize) -> Result<bool> {
        self.step(&mut client.state, round)
    }
}
