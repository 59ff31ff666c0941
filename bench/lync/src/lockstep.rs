//! A lockstep match, with Lync's defaults but for the delay.

use std::time::Duration;

use anyhow::{Result, ensure};
use bench_driver::lockstep::{self, Buttons, HZ, Machine, Record};
use bench_driver::{Port, Scenario, Seat};
use lync::lockstep::{Delay, Lockstep, Rules, Session, Setup, Start};
use lync::prelude::*;

use crate::transport::{Loan, MemoryTransport};

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / HZ as u64);

#[derive(Codec)]
pub struct Digest {
    ticks: u32,
    digest: u64,
}

impl Rules for Digest {
    const NAME: &'static str = "digest";
    const HZ: u32 = HZ;
    type Input = Buttons;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self { ticks: 0, digest: 0 }
    }

    fn step(&mut self, inputs: &[Buttons]) {
        (self.ticks, self.digest) = (self.ticks + 1, inputs.iter().copied().fold(self.digest, lockstep::mix));
    }
}

#[schema]
pub struct Net {
    game: Lockstep<Digest>,
}

enum Side {
    Host { server: Box<NetServer>, guests: usize, delay: u32 },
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
            Side::Host { server, guests: scenario.clients as usize - 1, delay: lockstep::delay(scenario) }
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
                Side::Host { server, guests, delay } => {
                    server.receive();
                    if server.game.confirmed().len() == *guests {
                        server.game.begin(Setup { delay: Delay::Ticks(*delay), ..Setup::new(()) })?;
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
}

fn play(session: &mut Session<Digest>, record: &mut Record) -> Result<()> {
    for turn in session.advance(FRAME, |game, _| record.input(game.ticks as usize))? {
        record.play(turn.inputs.iter().copied());
    }
    ensure!(session.ending().is_none(), "the match ended: {:?}", session.ending());
    Ok(())
}
