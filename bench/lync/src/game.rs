//! The server's and the client's tick, whatever carries their bytes.

use anyhow::{Context, Result, bail, ensure};
use bench_driver::{Key, Op, Record, Replica, Scenario, Seat, Sight, TICK_HZ};
use lync::stats::Inspect;
use lync::{ClientEvent, ClientId, Config, GroupId, PlayerId, SchemaClient, SchemaServer, ServerEvent, Transport};

use crate::records::Stored;
use crate::schemas::{Filing, Game};

pub struct GameServer<G: Game> {
    pub server: G::Server,
    scenario: Scenario,
    /// By cell: the clients that see it.
    watchers: Vec<GroupId>,
    /// By seat, where it matters who is who.
    clients: Vec<Option<ClientId>>,
}

impl<G: Game> GameServer<G> {
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let usual = Config::default();
        let config = Config {
            tick_hz: TICK_HZ,
            budget: scenario.budget.unwrap_or(usual.budget),
            max_clients: usual.max_clients.max(scenario.clients as usize),
            // A client's token tells its seat.
            approval: scenario.sight() != Sight::All,
            ..usual
        };
        config.check()?;
        let mut server = G::Server::new(config);
        if scenario.inspected {
            server.after_each_flush(|probe| {
                let is_due = probe.server().tick().0.is_multiple_of(TICK_HZ.into());
                !is_due || std::hint::black_box(probe.stats()).is_ok()
            });
        }
        let mut watchers = Vec::new();
        if let Sight::Cells(_) = scenario.sight() {
            for cell in (0..scenario.keys()).map(Key) {
                let group = server.new_group();
                G::set(&mut server).routed()?.audience(cell, group);
                watchers.push(group);
            }
        }
        Ok(Self { server, scenario: scenario.clone(), watchers, clients: vec![None; scenario.clients as usize] })
    }

    pub fn tick(&mut self, ops: &[Op]) -> Result<()> {
        self.server.receive();
        for event in self.server.events() {
            match event {
                ServerEvent::Requested { client, token } => {
                    self.server.approve(client, PlayerId(u32::from_le_bytes(token[..].try_into()?).into()))?;
                }
                ServerEvent::Joined { client, player: Some(player) } => {
                    self.seat(client, Seat(player.0.try_into()?))?
                }
                ServerEvent::Left { reason, .. } | ServerEvent::TurnedAway { reason, .. } => {
                    // Guests on real sockets leave once they have checked their copies.
                    ensure!(reason == lync::Reason::Quit, "the server lost a client: {reason}");
                }
                _ => {}
            }
        }
        self.write(ops)?;
        self.server.flush();
        Ok(())
    }

    fn seat(&mut self, client: ClientId, seat: Seat) -> Result<()> {
        self.clients[seat.index()] = Some(client);
        for key in self.scenario.view(seat) {
            match self.scenario.sight() {
                Sight::Owner => G::set(&mut self.server).routed()?.audience(key, client),
                _ => self.server.add_to_group(self.watchers[key.index()], client),
            }
        }
        Ok(())
    }

    /// Never inlined, so that a profile tells the writes from the flush.
    #[inline(never)]
    fn write(&mut self, ops: &[Op]) -> Result<()> {
        for op in ops {
            let set = G::set(&mut self.server);
            match *op {
                Op::Announce(ref text) => G::announce(&mut self.server, text)?,
                Op::Add(id, ref record, key, _) => set.file(id.0.into(), key, G::Record::from_record(record)?)?,
                Op::Remove(id) => drop(set.records().remove(id.0.into())?),
                Op::Rekey(id, key) => set.routed()?.route(id.0.into(), key)?,
                Op::Sight(id, seat, shown) => {
                    let client = self.clients[seat.index()].context("a seat is empty")?;
                    set.set_sight(id.0.into(), client, shown)?;
                }
                _ if self.scenario.edit => G::Record::edit(set.records(), op)?,
                _ => G::Record::update(set.records(), op)?,
            }
        }
        Ok(())
    }
}

pub struct GameClient<G: Game> {
    client: G::Client,
}

impl<G: Game> GameClient<G> {
    pub fn new(seat: Seat, transport: impl Transport + 'static) -> Self {
        let mut client = G::Client::new();
        client.set_token(seat.0.to_le_bytes());
        client.attach(transport);
        Self { client }
    }

    /// Returns how many changes it read.
    pub fn tick(&mut self) -> Result<u64> {
        self.client.receive();
        for event in self.client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                bail!("a client lost the server: {reason}");
            }
        }
        let reads = G::listen(&mut self.client) + G::read(&mut self.client);
        self.client.flush();
        Ok(reads)
    }
}

impl<G: Game> Replica for GameClient<G> {
    fn held(&mut self) -> usize {
        G::view(&mut self.client).len()
    }

    /// The driver checks by name, so this checks that each name is under its own id.
    fn copy(&mut self) -> Result<Vec<Record>> {
        let record = |(id, record): (i64, &G::Record)| {
            let record = record.to_record();
            if let Record::Fighter(fighter) | Record::Wide(fighter, _) = &record {
                ensure!(fighter.name.parse() == Ok(id), "{fighter:?} is under the id {id}");
            }
            Ok(record)
        };
        G::view(&mut self.client).iter().map(record).collect()
    }
}
