//! The schema of these tests, with an entry of every kind.

use lync::prelude::*;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    #[lync(key)]
    pub team: u8,
    pub hp: u8,
    #[lync(newest)]
    pub step: u32,
    #[lync(len(0..=200))]
    pub ballast: Vec<u8>,
}

pub fn unit(team: u8) -> Unit {
    Unit { team, hp: 100, step: 0, ballast: Vec::new() }
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Blob(#[lync(len(0..=2_000_000))] pub Vec<u8>);

impl Blob {
    /// One that takes exactly `size` bytes on the wire, of which three are its length.
    pub fn of(size: usize) -> Self {
        Self((0..size - 3).map(|at| (at % 251) as u8).collect())
    }
}

#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(validate = is_for_another)]
pub struct Gift {
    pub to: ClientId,
    #[lync(len(0..=3))]
    pub items: Vec<Item>,
}

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub struct Item {
    #[lync(int(0..=100), validate = is_even)]
    pub count: u8,
}

fn is_for_another(gift: &Gift, sender: ClientId) -> Result<(), &'static str> {
    if gift.to == sender { Err("a gift to oneself\x1b[2J") } else { Ok(()) }
}

fn is_even(count: &u8, _: ClientId) -> Result<(), String> {
    if count.is_multiple_of(2) { Ok(()) } else { Err(format!("{count} is odd")) }
}

#[schema]
pub struct Game {
    pub units: Set<Unit>,
    pub down: ToClients<u32>,
    pub down_urgent: ToClients<u32, Urgent>,
    pub down_lossy: ToClients<u32, Unreliable>,
    pub down_newest: ToClients<u32, Newest>,
    pub down_paced: ToClients<u32, Newest<12>>,
    pub down_blob: ToClients<Blob>,
    pub down_full: ToClients<[u8; 1000], Newest>,
    pub up: ToServer<u32>,
    pub up_lossy: ToServer<u32, Unreliable>,
    pub up_newest: ToServer<u32, Newest>,
    pub up_paced: ToServer<u32, Newest<12>>,
    pub up_blob: ToServer<Blob>,
    pub up_full: ToServer<[u8; 1000], Newest>,
    pub gifts: ToServer<Gift>,
    pub hand: ToServer<Item, Newest>,
    pub ask_server: AskServer<Item, u32>,
    pub ask_client: AskClient<u32, Item>,
    pub fetch: AskServer<u32, Blob>,
}

pub fn heard<T>(packets: impl Iterator<Item = FromServer<T>>) -> Vec<T> {
    packets.map(|packet| packet.message).collect()
}

pub fn told<T>(packets: impl Iterator<Item = FromClient<T>>) -> Vec<T> {
    packets.map(|packet| packet.message).collect()
}

pub fn numbers(count: u32) -> Vec<u32> {
    (0..count).collect()
}
