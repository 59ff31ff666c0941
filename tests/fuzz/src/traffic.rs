//! Real conversations between a server and a client, to start the fuzzers from.

use crate::game::{GameClient, GameServer, config, step_client, step_server};
use crate::wire::{Packet, Wire};
use fastrand::Rng;
use lync::prelude::*;
use std::sync::LazyLock;

/// What each side received at each tick. The first tick is the hello or the welcome, and nothing else.
pub struct Traffic {
    pub to_server: Vec<Vec<Packet>>,
    pub to_client: Vec<Vec<Packet>>,
}

pub static HANDSHAKE: LazyLock<Traffic> = LazyLock::new(|| record(0, 0));

pub fn conversations() -> impl Iterator<Item = Traffic> {
    (0..60).map(|seed| record(seed, [3, 10, 30][seed as usize % 3]))
}

fn record(seed: u64, ticks: usize) -> Traffic {
    let (mut server, mut client) = (GameServer::new(config(false)), GameClient::new());
    let (server_end, client_end) = (Wire::default(), Wire::default());
    server.attach(server_end.clone());
    client.attach(client_end.clone());
    let mut traffic = Traffic { to_server: Vec::new(), to_client: Vec::new() };
    // The server's luck is the same in a third of the seeds as in the target, so that their acknowledgements fit.
    let (mut game, mut random) = (Rng::with_seed(if seed % 3 == 2 { 0 } else { seed }), Rng::with_seed(!seed));
    for tick in 0..=ticks {
        step_client(&mut client, &mut random);
        traffic.to_server.push(carry(&client_end, &server_end, &mut random, tick));
        step_server(&mut server, &mut game, tick > 0);
        traffic.to_client.push(carry(&server_end, &client_end, &mut random, tick));
    }
    traffic
}

/// Moves what one end has sent to the other, losing some datagrams and letting others overtake the stream.
fn carry(from: &Wire, to: &Wire, random: &mut Rng, tick: usize) -> Vec<Packet> {
    if tick > 0 && random.u8(..4) == 0 {
        return Vec::new();
    }
    let mut packets = from.take_sent();
    packets.retain(|packet| matches!(packet, Packet::Stream(_)) || random.u8(..5) > 0);
    if random.bool() {
        packets.sort_by_key(|packet| matches!(packet, Packet::Stream(_)));
    }
    packets.iter().for_each(|packet| to.feed(packet.clone()));
    packets
}
