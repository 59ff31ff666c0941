//! The server, which moves nothing itself: it lays out the map, and referees.

use crate::game::*;
use anyhow::Result;
use fastrand::Rng;
use lync::objects::{Action, ObjectEvent, Orphan, Records, Request, Verdict};
use lync::prelude::*;

/// The most steps in one write. Several merge into one when datagrams are lost.
const STRIDE: i16 = 12;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub dropped: u32,
    pub picked_up: u32,
    pub handed_over: u32,
}

pub struct Host {
    pub server: WorldServer,
    pub tally: Tally,
    random: Rng,
}

impl Host {
    pub fn new() -> Result<Self> {
        let (mut server, mut random) = (WorldServer::new(Config { tick_hz: TICK_HZ, ..Config::default() }), Rng::new());
        server.walkers.on_grid_as_viewers(GRID, |walker| walker.at.map(f32::from));
        server.crates.on_grid(GRID, |it| it.at.map(f32::from));
        server.trees.on_grid(GRID, |tree| tree.at.map(f32::from));
        for id in 0..5000 {
            server.trees.add(id, Tree { at: within(&mut random, EDGE) })?;
        }
        for id in 0..600 {
            server.crates.place(id, Crate { at: within(&mut random, EDGE), carried: false }, Orphan::Return)?;
        }
        Ok(Self { server, tally: Tally::default(), random })
    }

    pub fn tick(&mut self) -> Result<()> {
        let server = &mut self.server;
        server.receive();
        for event in server.events() {
            if let ServerEvent::Joined { client, .. } = event {
                let walker = Walker { at: within(&mut self.random, 12), stock: Some(9) };
                server.walkers.spawn_for(client, walker, Orphan::Destroy)?;
            }
        }

        server.walkers.referee(|request| match request.action {
            Action::Write { patch, .. } if patch.stock.is_some() => Verdict::refuse("the server counts the stock"),
            Action::Write { patch, .. } => check_stride(request.record.at, patch.at),
            Action::Call(..) => Verdict::Allow,
            _ => Verdict::refuse("everyone has one walker"),
        });
        let (walkers, tally) = (&mut server.walkers, &mut self.tally);
        server.crates.referee(|request| {
            let Some(own) = walkers.owned_by(request.client).next() else { return Verdict::refuse("no walker") };
            let verdict = judge(&request, walkers.records(), own);
            match request.action {
                _ if verdict != Verdict::Allow => {}
                Action::Spawn(_) => {
                    walkers.edit(own, |it| it.stock = it.stock.map(|left| left - 1)).expect("it has some left");
                    tally.dropped += 1;
                }
                Action::Claim => tally.picked_up += 1,
                Action::HandOver(Some(_)) => tally.handed_over += 1,
                _ => {}
            }
            verdict
        });

        // A crate falls where it is when its carrier leaves.
        for event in server.crates.events() {
            if let ObjectEvent::OwnerChanged { id, to: None, .. } = event
                && server.crates.owner(id).is_none()
            {
                server.crates.update(id, |it| it.carried(false))?;
            }
        }
        server.flush();
        Ok(())
    }
}

/// The rules for crates. `own` is the walker of the client that asks.
fn judge(request: &Request<Crate>, walkers: &Records<Walker>, own: i64) -> Verdict {
    // The server's idea of where a walker is lags its player's.
    let is_near = |id| walkers.get(id).is_some_and(|walker| distance(walker.at, request.record.at) <= 2 * REACH);
    match request.action {
        Action::Spawn(terms) if terms.orphan != Some(Orphan::Return) => Verdict::refuse("crates outlast players"),
        Action::Spawn(_) if walkers.get(own).and_then(|it| it.stock) == Some(0) => Verdict::refuse("no crates left"),
        Action::Claim if request.record.carried => Verdict::refuse("someone is carrying it"),
        Action::Spawn(_) | Action::Claim => Verdict::allow_if(is_near(own), "too far away"),
        Action::HandOver(Some(to)) => Verdict::allow_if(walkers.owned_by(to).any(is_near), "too far away"),
        Action::HandOver(None) => Verdict::Allow,
        Action::Write { patch, .. } => check_stride(request.record.at, patch.at),
        _ => Verdict::refuse("crates are only dropped and carried"),
    }
}

fn check_stride(from: Spot, to: Option<Spot>) -> Verdict {
    Verdict::allow_if(to.is_none_or(|to| distance(from, to) <= STRIDE), "too fast")
}

fn within(random: &mut Rng, reach: i16) -> Spot {
    [(); 2].map(|()| random.i16(-reach..=reach))
}
