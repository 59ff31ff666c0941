//! One field for each codec, so that a change to any of them shows in the pinned description.

#![allow(missing_docs)]

use lync::codec::{Custom, DecodeError, Sink, Source, ValueError};
use lync::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::Ipv4Addr;
use std::time::Duration;

pub const WORLD: f32 = 2048.0;
pub type Metres = f32;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    pub flag: bool,
    pub full: i16,
    pub huge: u128,
    #[lync(int(-10..=10))]
    pub bounded: i8,
    #[lync(int(0..=1000), clamp)]
    pub clamped: u32,
    #[lync(varint)]
    pub small: i64,
    pub single: f32,
    pub double: f64,
    #[lync(half)]
    pub rough: f32,
    #[lync(quant(-WORLD..=WORLD, step = 0.25))]
    pub distance: Metres,
    #[lync(quant(0.0..=1e9, step = 0.001))]
    pub clock: f64,
    #[lync(angle(step = 0.01))]
    pub heading: f32,
}

#[replicate(key = id)]
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    #[lync(quant(-100.0..=100.0, step = 0.01), newest(hz = 20))]
    pub position: [f32; 3],
    #[lync(axes(quant(-8.0..=8.0, step = 0.5), half, _))]
    pub mixed: [f32; 3],
    #[lync(int(0..=63))]
    pub cell: (u8, u16),
    #[lync(unit(bits = 16))]
    pub normal: [f32; 3],
    #[lync(quat(bits = 10), newest)]
    pub rotation: [f32; 4],
    #[lync(quant(-50.0..=50.0, step = 0.1))]
    pub velocity: glam::Vec3,
    #[lync(quat(bits = 8))]
    pub aim: glam::Quat,
    #[lync(half)]
    pub cursor: mint::Point2<f32>,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Collections {
    #[lync(key, len(4..=4), alphabet("ABCDEFGHJKMNPQRSTUVWXYZ23456789"))]
    pub room: String,
    #[lync(len(0..=40))]
    pub motto: Option<String>,
    #[lync(len(0..=255))]
    pub blob: Vec<u8>,
    #[lync(len(0..=8), each(len(1..=12)))]
    pub tags: Vec<String>,
    #[lync(len(0..=16), keys(len(1..=10)), each(varint))]
    pub scores: HashMap<String, u32>,
    #[lync(len(0..=4))]
    pub votes: BTreeMap<ClientId, bool>,
    #[lync(len(0..=7), each(int(1..=49)))]
    pub picks: BTreeSet<u8>,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub enum Order {
    Hold,
    Follow(ClientId),
    Move {
        #[lync(int(0..=255))]
        to: [i32; 2],
        run: bool,
    },
    Sequence(#[lync(len(1..=4), recursive(depth = 3))] Vec<Order>),
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Stamped<T> {
    #[lync(varint)]
    pub tick: u32,
    pub value: T,
}

/// A duration in whole seconds, up to a little over an hour.
pub struct Seconds;

impl Custom for Seconds {
    type Value = Duration;
    const NAME: &'static str = "seconds";
    const MAX_BITS: usize = 12;
    const WIDTHS: Option<&'static [u32]> = Some(&[12]);

    fn encode(value: &Duration, sink: &mut impl Sink) -> Result<(), ValueError> {
        if value.as_secs() > 4095 {
            return Err(ValueError::invalid(format_args!("{value:?} is longer than 4095s")));
        }
        sink.put(value.as_secs(), 12);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<Duration, DecodeError> {
        source.take(12).map(Duration::from_secs)
    }
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Composites {
    pub order: Stamped<Order>,
    #[lync(with = Seconds)]
    pub cooldown: Option<Duration>,
    #[lync(serde(len(4..=4)))]
    pub address: Ipv4Addr,
}

#[schema]
pub struct EveryCodec {
    pub numbers: Set<Numbers>,
    pub geometry: Set<Geometry>,
    pub collections: Set<Collections>,
    pub composites: Set<Composites>,
}
