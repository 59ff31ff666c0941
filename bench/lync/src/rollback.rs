//! A predicted world of bodies that do nothing but move.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bench_driver::rollback::{FRAME, HZ, Kick, Motion, Pair};
use bench_driver::{Port, Scenario, Seat};
use lync::prelude::*;
use lync::rollback::{Bodies, PredictedWorld, Simulate, World, WorldStep};

use crate::transport::{Loan, MemoryTransport};

/// How many times the step has moved a body, on either side.
static MOVES: AtomicU64 = AtomicU64::new(0);

#[replicate]
#[derive(Clone)]
pub struct Body {
    /// The script's positions fall between these steps, so that the client must allow for rounding as in any game.
    #[lync(quant(-64.0..=64.0, step = 0.0009), newest, linear, tolerance = 0.005)]
    pos: [f32; 3],
    #[lync(quant(-8.0..=8.0, step = 0.0009765625), newest, tolerance = 0.005)]
    vel: [f32; 3],
}

#[derive(World)]
pub struct Hall {
    bodies: Bodies<Body>,
}

impl Simulate for Hall {
    type Input = u8;
    type Effect = ();
    type External = ();

    fn step(&mut self, _: &mut WorldStep<Self>) {
        let mut moves = 0;
        for (_, body) in self.bodies.iter_mut() {
            let Motion { pos, vel } = Motion { pos: body.pos, vel: body.vel }.stepped();
            *body = Body { pos, vel };
            moves += 1;
        }
        MOVES.fetch_add(moves, Relaxed);
    }
}

#[schema]
pub struct Game {
    hall: PredictedWorld<Hall>,
}

pub struct Ends {
    server: GameServer,
    client: GameClient,
    /// The server's, and the client's.
    loans: [Loan; 2],
    /// The bodies' ids count from zero.
    bodies: i64,
}

impl Pair for Ends {
    fn new(scenario: &Scenario, bodies: &[Motion], round_trip: Duration) -> Result<Self> {
        // The peer has no cap on its bytes either.
        let config = Config { tick_hz: HZ, budget: scenario.budget.unwrap_or(1 << 20), ..Config::default() };
        config.check()?;
        let (mut server, mut client) = (GameServer::new(config), GameClient::new());
        for (id, &Motion { pos, vel }) in (0..).zip(bodies) {
            server.hall.bodies.add(id, Body { pos, vel })?;
        }
        let [listening, dialling] = [None, Some(Seat(0))].map(|seat| MemoryTransport::with_clock(seat, round_trip));
        let loans = [listening.loan.clone(), dialling.loan.clone()];
        server.attach(listening);
        client.attach(dialling);
        Ok(Self { server, client, loans, bodies: bodies.len() as i64 })
    }

    fn advance(&mut self) {
        self.loans.iter().for_each(|loan| loan.advance(FRAME));
    }

    fn server_tick(&mut self, kicks: &[Kick], port: &mut Port) -> Result<()> {
        let server = &mut self.server;
        self.loans[0].during(port, || {
            server.receive();
            for event in server.events() {
                let ServerEvent::Joined { client, .. } = event else { bail!("the client caused {event:?}") };
                server.hall.bodies.control(client, 0)?;
            }
            server.hall.step().for_each(drop);
            for &(index, vel) in kicks {
                server.hall.bodies.update(index as i64, |body| body.vel(vel))?;
            }
            server.flush();
            Ok(())
        })
    }

    fn client_frame(&mut self, buttons: u8, port: &mut Port) -> Result<u64> {
        let (client, before) = (&mut self.client, MOVES.load(Relaxed));
        self.loans[1].during(port, || {
            client.receive();
            client.hall.input(&buttons)?;
            black_box(client.hall.bodies.iter().map(|(_, body)| body.pos[0]).sum::<f32>());
            client.flush();
            Ok(MOVES.load(Relaxed) - before)
        })
    }

    fn predicted(&mut self) -> Result<Vec<Motion>> {
        let motion = |id| {
            let &Body { pos, vel } = self.client.hall.bodies.predicted(id).context("a body is not predicted")?;
            Ok(Motion { pos, vel })
        };
        (0..self.bodies).map(motion).collect()
    }
}
