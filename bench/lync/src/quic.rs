//! Lync on real sockets, with its default options.

use anyhow::Result;
use bench_driver::{Guest, Host, Op, Scenario, Seat};
use lync::net::{ConnectOptions, Listen, QuicTransport};

use crate::game::{GameClient, GameServer};
use crate::schemas::Game;

impl<G: Game> Host for GameServer<G> {
    type Guest = GameClient<G>;

    fn listen(scenario: &Scenario) -> Result<(Self, String)> {
        let mut game = Self::new(scenario)?;
        let ticket = game.server.listen("127.0.0.1:0")?.ticket().to_string();
        Ok((game, ticket))
    }

    fn joined(&mut self) -> usize {
        self.server.client_count()
    }

    fn tick(&mut self, ops: &[Op]) -> Result<()> {
        GameServer::tick(self, ops)
    }
}

impl<G: Game> Guest for GameClient<G> {
    fn connect(_: &Scenario, seat: Seat, ticket: &str) -> Result<Self> {
        Ok(Self::new(seat, QuicTransport::connect(ticket, ConnectOptions::default())?))
    }

    fn tick(&mut self) -> Result<u64> {
        GameClient::tick(self)
    }
}
