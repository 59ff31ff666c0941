//! A small game that spends bytes in every way, for the tests of the statistics and of the inspector.

use lync::prelude::*;
use lync::sim::Sim;

#[derive(Codec, Clone, Debug, PartialEq)]
pub enum Order {
    Idle,
    Follow(#[lync(varint)] i32),
    Dock {
        #[lync(int(0..=200))]
        bay: u8,
    },
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Ship {
    #[lync(key)]
    pub sector: u8,
    #[lync(len(0..=64))]
    pub name: String,
    pub hull: u16,
    #[lync(quant(-4000.0..=4000.0, step = 0.25), newest)]
    pub position: [f32; 2],
    #[lync(newest)]
    pub heat: f32,
    pub order: Order,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    #[lync(len(0..=100_000))]
    pub tiles: Vec<u8>,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Say {
    #[lync(len(0..=50_000))]
    pub text: String,
}

#[schema]
pub struct Space {
    pub ships: Set<Ship>,
    pub chat: ToClients<Say>,
    pub charts: Set<Chart>,
    pub pings: ToClients<u32, Unreliable>,
    pub orders: ToServer<u32>,
}

pub fn ship(sector: u8, name: &str) -> Ship {
    Ship { sector, name: name.into(), hull: 100, position: [0.0, 0.0], heat: 0.0, order: Order::Idle }
}

/// One tick, in which every entry is busy.
pub fn play(sim: &mut Sim<Space>) {
    sim.step_server_with(|server| {
        let (tick, mut ids) = (server.tick().0, server.ships.iter().map(|(id, _)| id).collect::<Vec<_>>());
        ids.sort_unstable();
        let pace = 2 + (((tick as f32 / 70.0).sin() + 1.0) * 1.6) as u64;
        for id in ids {
            let (phase, turn) = (tick as f32 / 90.0 + id as f32, id as u64 * 7 + tick);
            if id as u64 % 6 < pace {
                let position = [phase.cos() * (200.0 + id as f32), phase.sin() * 300.0];
                server.ships.update(id, |ship| ship.position(position)).unwrap();
            }
            if turn.is_multiple_of(9) {
                server.ships.update(id, |ship| ship.heat(20.0 + 15.0 * phase.sin())).unwrap();
            }
            if turn.is_multiple_of(23) {
                let order = Order::Dock { bay: (turn % 12) as u8 };
                server.ships.update(id, |ship| ship.hull((turn % 101) as u16).order(order)).unwrap();
            }
        }
        if tick.is_multiple_of(20) {
            server.chat.send(To::All, &Say { text: "ahoy ".repeat(1 + tick as usize % 47) }).unwrap();
        }
        server.pings.send(To::All, &(tick as u32)).unwrap();
    });
    sim.step_clients_with(|_, client| _ = client.orders.send(&7));
}
