//! Lync's server and client on the driver's link.

use anyhow::Result;
use bench_driver::{Client, Op, Port, Record, Replica, Scenario, Seat, Server};

use crate::game::{GameClient, GameServer};
use crate::schemas::Game;
use crate::transport::{Loan, MemoryTransport};

pub struct MemoryServer<G: Game> {
    game: GameServer<G>,
    loan: Loan,
}

impl<G: Game> Server for MemoryServer<G> {
    type Client = MemoryClient<G>;

    fn new(scenario: &Scenario) -> Result<Self> {
        let transport = MemoryTransport::new(scenario, None);
        let (mut game, loan) = (GameServer::<G>::new(scenario)?, transport.loan.clone());
        game.server.attach(transport);
        Ok(Self { game, loan })
    }

    fn joined(&mut self) -> usize {
        self.game.server.client_count()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        self.loan.during(port, || self.game.tick(ops))
    }
}

pub struct MemoryClient<G: Game> {
    game: GameClient<G>,
    loan: Loan,
}

impl<G: Game> Client for MemoryClient<G> {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        let transport = MemoryTransport::new(scenario, Some(seat));
        let loan = transport.loan.clone();
        Ok(Self { game: GameClient::new(seat, transport), loan })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        self.loan.during(port, || self.game.tick())
    }
}

impl<G: Game> Replica for MemoryClient<G> {
    fn held(&mut self) -> usize {
        self.game.held()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        self.game.copy()
    }
}
