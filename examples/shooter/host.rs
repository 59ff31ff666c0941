//! A listening server and its bots, at the game's tick rate whatever the frame rate.

use anyhow::Result;
use lync::motion::FixedStep;
use lync::{net::Listener, prelude::*};
use lync_shooter::{Bot, Referee, Seat, ShooterServer, TICK_HZ};
use std::time::Instant;

pub struct Host {
    pub referee: Referee,
    pub listener: Listener,
    bots: Vec<(Bot, Seat)>,
    ticks: FixedStep,
    started: Instant,
}

impl Host {
    pub fn open(address: &str, bots: u8) -> Result<Self> {
        let seed = std::process::id().into();
        let mut referee = Referee::new(seed);
        let listener = referee.server.listen(address)?;
        let bot = |number: u8| {
            let mut seat = Seat::new(&format!("bot {number}"))?;
            seat.client.attach(referee.server.local_transport());
            Ok((Bot::new(seed + u64::from(number)), seat))
        };
        let bots = (1..=bots).map(bot).collect::<Result<_>>()?;
        Ok(Self { referee, listener, bots, ticks: FixedStep::new(TICK_HZ), started: Instant::now() })
    }

    pub fn print_ticket(&self) {
        eprintln!("Listening on {}. To play, run `shooter join` with this ticket:", self.listener.local_addr());
        println!("{}", self.listener.ticket());
    }

    pub fn frame(&mut self) -> Result<()> {
        self.frame_with(|_| {})
    }

    /// Runs the ticks that are due, and shows `observe` the server after each.
    pub fn frame_with(&mut self, mut observe: impl FnMut(&ShooterServer)) -> Result<()> {
        for _ in self.ticks.due(self.started.elapsed()) {
            self.referee.tick()?;
            observe(&self.referee.server);
            self.bots.iter_mut().try_for_each(|(bot, seat)| seat.frame(|client| bot.think(client)))?;
        }
        Ok(())
    }
}
