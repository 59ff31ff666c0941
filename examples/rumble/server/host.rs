//! A listening server, and its bots.

use crate::common::bots;
use anyhow::{Result, bail};
use lync::{net::Listener, prelude::*};
use lync_rumble::{Bot, Intent, Referee, RumbleClient, RumbleServer, Seat};

/// The place among the bots of the one that rides as a gunner.
const GUNNER: usize = 4;

/// A bot in its seat.
pub struct Player {
    bot: Bot,
    seat: Seat,
    wants_turret: bool,
}

impl Player {
    /// The bot at this place among those of a match.
    pub fn new(seed: u64, place: usize) -> Self {
        Self { bot: Bot::new(seed << 8 | place as u64), seat: Seat::default(), wants_turret: place == GUNNER }
    }

    /// One frame, between the client's `receive` and its `flush`.
    pub fn frame(&mut self, client: &mut RumbleClient) -> Result<()> {
        let teammates = |number| client.pitch.cars.iter().filter(|(_, car)| car.number % 2 == number % 2).count() - 1;
        let change_seat = self.wants_turret && client.pitch.cars.own().is_some_and(|car| teammates(car.number) > 0);
        self.wants_turret &= !change_seat;
        let intent = Intent { change_seat, ..self.bot.think(client) };
        self.seat.frame(client, intent)?;
        match &self.seat.ended {
            Some(reason) => bail!("a bot was disconnected: {reason}"),
            None => Ok(()),
        }
    }
}

/// The bots reach the server over real sockets. It is dropped first, or each of them would wait for it in turn.
pub struct Host {
    pub server: RumbleServer,
    pub listener: Listener,
    pub clients: Vec<RumbleClient>,
    players: Vec<Player>,
    referee: Referee,
}

impl Host {
    pub fn open(address: &str, bots: u8) -> Result<Self> {
        let mut server = RumbleServer::new(Referee::config());
        let (referee, listener) = (Referee::new(&mut server)?, server.listen(address)?);
        let clients = bots::connect(&listener, bots.into())?;
        let players = (0..clients.len()).map(|place| Player::new(std::process::id().into(), place)).collect();
        Ok(Self { server, listener, clients, players, referee })
    }

    /// One tick of the server, and one frame of each bot.
    pub fn tick(&mut self) -> Result<()> {
        self.server.receive();
        self.referee.tick(&mut self.server)?;
        self.server.flush();
        for (client, player) in self.clients.iter_mut().zip(&mut self.players) {
            client.receive();
            player.frame(client)?;
            client.flush();
        }
        Ok(())
    }
}
