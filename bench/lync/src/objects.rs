//! The world workload with objects: each mover belongs to a client that sees it, and that client writes its moves.
//!
//! A mover that walks out of its owner's sight passes to another. Only in a cell that nobody sees is it the server's.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use bench_driver::{Client, Id, Op, Port, Record, Replica, Scenario, Seat, Server, TICK_HZ};
use lync::objects::{Area, Areas, ObjectEvent, Objects, Orphan, Verdict};
use lync::prelude::*;

use crate::records::{Fighter, Stored};
use crate::transport::{Loan, MemoryTransport};

#[schema]
pub struct World {
    pub fighters: Objects<Fighter>,
    pub areas: Areas,
}

thread_local! {
    /// By id, where the script has each record. The driver tells only the server, and the owners must know.
    static POSITIONS: RefCell<Vec<[f32; 3]>> = const { RefCell::new(Vec::new()) };
}

pub struct Referee {
    server: WorldServer,
    loan: Loan,
    scenario: Scenario,
    /// By id, whether a client writes the record.
    owned: Vec<bool>,
}

impl Referee {
    fn play(&mut self, ops: &[Op], positions: &mut Vec<[f32; 3]>) -> Result<()> {
        self.server.receive();
        for event in self.server.events() {
            match event {
                ServerEvent::Requested { client, token } => {
                    let seat = Seat(u32::from_le_bytes(token[..].try_into()?));
                    self.server.approve(client, PlayerId(seat.0.into()))?;
                    self.scenario.view(seat).iter().for_each(|key| self.server.areas.enter(client, Area(key.0.into())));
                }
                ServerEvent::Left { reason, .. } => bail!("the server lost a client: {reason}"),
                _ => {}
            }
        }
        let fighters = &mut self.server.fighters;
        fighters.referee(|_| Verdict::Usual);
        for event in fighters.events() {
            if let ObjectEvent::OwnerChanged { id, to: None, .. } = event {
                self.owned[id as usize] = false;
                fighters.update(id, |fighter| fighter.pos(positions[id as usize]))?;
            }
        }
        ops.iter().try_for_each(|op| self.write(op, positions))?;
        self.server.flush();
        Ok(())
    }

    fn write(&mut self, op: &Op, positions: &mut Vec<[f32; 3]>) -> Result<()> {
        match *op {
            Op::Move(id, pos) => {
                positions[id.index()] = pos;
                if !self.owned[id.index()] {
                    self.server.fighters.update(id.0.into(), |fighter| fighter.pos(pos))?;
                }
            }
            Op::Add(id, ref record, key, keeps_moving) => {
                let (fighter, area) = (Fighter::from_record(record)?, Area(key.0.into()));
                positions.truncate(id.index());
                positions.push(fighter.pos);
                self.owned.push(false);
                ensure!(self.server.fighters.place(id.0, fighter, (area, Orphan::Pass))?, "{id:?} is taken");
                if keeps_moving {
                    self.find_owner(id, area)?;
                }
            }
            Op::Rekey(id, key) => {
                self.server.fighters.move_to(id.0.into(), Area(key.0.into()))?;
                if !self.owned[id.index()] {
                    self.find_owner(id, Area(key.0.into()))?;
                }
            }
            _ => bail!("{op:?} is not part of the world workload"),
        }
        Ok(())
    }

    fn find_owner(&mut self, id: Id, area: Area) -> Result<()> {
        let viewers = self.server.areas.members(area).into_iter();
        let owner = viewers.min_by_key(|&client| self.server.fighters.owned_by(client).count());
        self.owned[id.index()] = owner.is_some();
        Ok(self.server.fighters.give(id.0.into(), owner)?)
    }
}

impl Server for Referee {
    type Client = Owner;

    fn new(scenario: &Scenario) -> Result<Self> {
        let budget = scenario.budget.unwrap_or(Config::default().budget);
        let config = Config { tick_hz: TICK_HZ, budget, approval: true, ..Config::default() };
        config.check()?;
        let (mut server, transport) = (WorldServer::new(config), MemoryTransport::new(scenario, None));
        let loan = transport.loan.clone();
        server.attach(transport);
        Ok(Self { server, loan, scenario: scenario.clone(), owned: Vec::new() })
    }

    fn joined(&mut self) -> usize {
        self.server.client_count()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        self.loan.clone().during(port, || POSITIONS.with_borrow_mut(|positions| self.play(ops, positions)))
    }
}

pub struct Owner {
    client: WorldClient,
    loan: Loan,
}

impl Owner {
    fn play(&mut self, positions: &[[f32; 3]]) -> Result<u64> {
        self.client.receive();
        for event in self.client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                bail!("a client lost the server: {reason}");
            }
        }
        let fighters = &mut self.client.fighters;
        for id in Vec::from_iter(fighters.owned()) {
            let pos = *positions.get(id as usize).context("a client owns what the script never added")?;
            fighters.update(id, |fighter| fighter.pos(pos))?;
        }
        let mut reads = 0;
        for change in fighters.changes() {
            if let Change::Added { record, .. } | Change::Changed { record, .. } = change {
                record.glance();
            }
            reads += 1;
        }
        self.client.flush();
        Ok(reads)
    }
}

impl Client for Owner {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        let (mut client, transport) = (WorldClient::new(), MemoryTransport::new(scenario, Some(seat)));
        let loan = transport.loan.clone();
        client.set_token(seat.0.to_le_bytes());
        client.attach(transport);
        Ok(Self { client, loan })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        self.loan.clone().during(port, || POSITIONS.with_borrow(|positions| self.play(positions)))
    }
}

impl Replica for Owner {
    fn held(&mut self) -> usize {
        self.client.fighters.len()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        Ok(self.client.fighters.iter().map(|(_, fighter)| fighter.to_record()).collect())
    }
}
