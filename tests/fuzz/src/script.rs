//! A fuzzer's bytes as a list of things that happen on a connection: a kind, and for a packet its length and bytes.

use crate::wire::{Packet, Wire};

const TICK: u8 = 0;
const STREAM: u8 = 1;
const DATAGRAM: u8 = 2;
/// Ticks cost the input one byte each, so they are limited.
const MAX_TICKS: usize = 64;

/// Feeds `wire` the script's packets, and calls `tick` at each of its ticks and at its end.
pub fn play(mut script: &[u8], wire: &Wire, mut tick: impl FnMut()) {
    let mut ticks = 0;
    while let Some(kind) = script.split_off_first().map(|kind| kind % 3) {
        if kind == TICK {
            ticks += 1;
            if ticks <= MAX_TICKS {
                tick();
            }
        } else if let Some((&length, rest)) = script.split_first_chunk() {
            let bytes;
            (bytes, script) = rest.split_at(rest.len().min(u16::from_le_bytes(length).into()));
            wire.feed(if kind == STREAM { Packet::Stream(bytes.into()) } else { Packet::Datagram(bytes.into()) });
        }
    }
    tick();
}

/// The script in which each of these lists of packets arrives at a tick of its own.
pub fn write(ticks: &[Vec<Packet>]) -> Vec<u8> {
    let mut script = Vec::new();
    for packets in ticks {
        for packet in packets {
            let (kind, bytes) = match packet {
                Packet::Stream(bytes) => (STREAM, bytes),
                Packet::Datagram(bytes) => (DATAGRAM, bytes),
            };
            script.push(kind);
            script.extend((bytes.len() as u16).to_le_bytes());
            script.extend(bytes);
        }
        script.push(TICK);
    }
    script
}
