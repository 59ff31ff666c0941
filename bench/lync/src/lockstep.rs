//! A lockstep match, with Lync's defaults but for the delay, or with rollback.

use std::time::Duration;

use anyhow::{Result, ensure};
use bench_driver::lockstep::{self, Buttons, HZ, Machine, Record, State, WINDOW};
use bench_driver::{Port, Scenario, Seat};
use lync::lockstep::{Delay, Lockstep, Rollback, Rules, Saving, Session, Setup, Start};
use lync::prelude::*;

use crate::transport::{Loan, MemoryTransport};

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / HZ as u64);

#[derive(Codec, Clone)]
pub struct Digest {
    ticks: u32,
    digest: u64,
}

impl Rules for Digest {
    const NAME: &'static str = "digest";
    const HZ: u32 = HZ;
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = Buttons;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self { ticks: 0, digest: 0 }
    }

    fn step(&mut self, inputs: &[Buttons]) {
        let State { ticks, digest } = State { ticks: self.ticks, digest: self.digest }.after(inputs.iter().copied());
        *self = Self { ticks, digest };
    }
}

#[schema]
pub struct Net {
    game: Lockstep<Digest>,
}

enum Side {
    Host { server: Box<NetServer>, guests: usize, setup: Setup<()> },
    Guest(Box<NetClient>),
}

pub struct Player {
    side: Side,
    loan: Loan,
}

impl Machine for Player {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        // A guest's packets are all for the host.
        let transport = MemoryTransport::new(scenario, (seat.0 > 0).then_some(Seat(0)));
        let loan = transport.loan.clone();
        let side = if seat.0 == 0 {
            let mut server = Box::new(NetServer::new(Config { tick_hz: HZ, ..Config::default() }));
            server.attach(transport);
            let delay = lockstep::delay(scenario);
            let rollback = scenario.guesses.then_some(Rollback { delay, window: WINDOW });
            let setup = Setup { delay: Delay::Ticks(delay), rollback, ..Setup::new(()) };
            Side::Host { server, guests: scenario.clients as usize - 1, setup }
        } else {
            let mut client = Box::new(NetClient::new());
            client.attach(transport);
            client.game.confirm();
            Side::Guest(client)
        };
        Ok(Self { side, loan })
    }

    fn frame(&mut self, record: &mut Record, port: &mut Port) -> Result<()> {
        self.loan.during(port, || {
            match &mut self.side {
                Side::Host { server, guests, setup } => {
                    server.receive();
                    if server.game.confirmed().len() == *guests {
                        server.game.begin(setup.clone())?;
                    }
                    play(&mut server.game, record)?;
                    server.flush();
                }
                Side::Guest(client) => {
                    client.receive();
                    play(&mut client.game, record)?;
                    client.flush();
                }
            }
            Ok(())
        })
    }

    fn confirmed(&self) -> State {
        let game = match &self.side {
            Side::Host { server, .. } => server.game.confirmed_game(),
            Side::Guest(client) => client.game.confirmed_game(),
        };
        game.map(|&Digest { ticks, digest }| State { ticks, digest }).unwrap_or_default()
    }
}

fn play(session: &mut Session<Digest>, record: &mut Record) -> Result<()> {
    session.advance(FRAME, |game, _| record.input(game.ticks as usize))?;
    record.ticks = session.tick().0 as usize;
    ensure!(session.ending().is_none(), "the match ended: {:?}", session.ending());
    Ok(())
}
