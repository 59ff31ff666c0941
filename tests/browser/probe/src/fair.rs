//! The game of the browser tests, which both sides compile.

use lync::lockstep::{Lockstep, Rng, Rules, Saving, Session, Start};
use lync::objects::Objects;
use lync::prelude::*;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    #[lync(len(0..=4000))]
    pub sign: String,
    pub takings: u64,
    #[lync(quant(0.0..=1000.0, step = 0.01), newest)]
    pub pos: [f32; 2],
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Cart {
    #[lync(int(0..=1000), newest)]
    pub mile: u16,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Line(#[lync(len(0..=900_000))] pub String);

/// Mixes 64-bit integers with floats, in which a 32-bit machine could differ.
#[derive(Codec, Clone, Debug)]
pub struct Race {
    ticks: u32,
    sum: u64,
    speed: f32,
    rng: Rng,
}

impl Rules for Race {
    const NAME: &'static str = "race";
    const HZ: u32 = 30;
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = u8;
    type Settings = ();

    fn new(start: &Start<()>) -> Self {
        Self { ticks: 0, sum: 0, speed: 1.0, rng: start.rng() }
    }

    fn step(&mut self, inputs: &[u8]) {
        for &input in inputs {
            self.sum = self.sum.wrapping_mul(31).wrapping_add(self.rng.u64() ^ u64::from(input));
            self.speed = (self.speed * 1.7 + f32::from(input)).sqrt();
        }
        self.ticks += 1;
    }

    fn is_over(&self) -> bool {
        self.ticks == 120
    }
}

#[schema]
pub struct Fair {
    pub stalls: Set<Stall>,
    pub carts: Objects<Cart>,
    pub say: ToServer<Line>,
    pub chat: ToClients<Line>,
    pub race: Lockstep<Race>,
}

/// Every record, in an order that does not depend on how they arrived.
pub fn listing<T: std::fmt::Debug>(records: impl Iterator<Item = (i64, T)>) -> String {
    format!("{:?}", records.collect::<std::collections::BTreeMap<_, _>>())
}

/// The hashes that a match went through, and its last state.
pub fn outcome(session: &Session<Race>) -> String {
    format!("{:x?} {:?}", session.hashes().collect::<Vec<_>>(), session.game())
}
