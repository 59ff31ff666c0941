//! A component for each shape of record and a property for each field, quantised by hand.

use std::time::Duration;

use bench_driver::{STATS, Scenario, Shape, TICK, by_hand};
use naia_shared::{
    BandwidthConfig, ConnectionConfig, Property, Protocol, Replicate, Serde, SignedInteger, UnsignedInteger,
};

/// naia's clock counts whole milliseconds.
pub const TICK_MILLIS: u64 = TICK.as_millis() as u64;

pub fn protocol(scenario: &Scenario) -> Protocol {
    let mut protocol = Protocol::builder();
    protocol.tick_interval(Duration::from_millis(TICK_MILLIS));
    match scenario.shape() {
        Shape::Fighter => protocol.add_component::<Fighter>(),
        Shape::Wide => protocol.add_component::<Fighter>().add_component::<Stats>(),
        Shape::Body => protocol.add_component::<Body>(),
    }
    .build()
}

/// Lifts the default cap of 64 kB/s, under which arena's clients fall behind.
pub fn connection() -> ConnectionConfig {
    let bandwidth = BandwidthConfig { target_bytes_per_sec: 1_000_000_000 };
    ConnectionConfig { bandwidth, ..ConnectionConfig::default() }
}

#[derive(Serde, Clone, PartialEq)]
pub struct Pos {
    x: SignedInteger<13>,
    y: SignedInteger<13>,
    z: SignedInteger<13>,
}

impl Pos {
    pub fn pack(pos: [f32; 3]) -> Self {
        let [x, y, z] = by_hand::pack_pos(pos).map(SignedInteger::new);
        Self { x, y, z }
    }

    pub fn unpack(&self) -> [f32; 3] {
        by_hand::unpack_pos([self.x, self.y, self.z].map(|axis| axis.get() as i16))
    }
}

#[derive(Replicate)]
pub struct Fighter {
    pub name: Property<String>,
    pub team: Property<UnsignedInteger<2>>,
    pub hp: Property<UnsignedInteger<7>>,
    pub pos: Property<Pos>,
    pub title: Property<Option<String>>,
}

impl Fighter {
    pub fn pack(fighter: &bench_driver::Fighter) -> Self {
        let (team, hp) = (UnsignedInteger::new(fighter.team), UnsignedInteger::new(fighter.hp));
        Self::new_complete(fighter.name.clone(), team, hp, Pos::pack(fighter.pos), fighter.title.clone())
    }

    pub fn unpack(&self) -> bench_driver::Fighter {
        bench_driver::Fighter {
            name: String::clone(&self.name),
            team: self.team.get() as u8,
            hp: self.hp.get() as u8,
            pos: self.pos.unpack(),
            title: Option::clone(&self.title),
        }
    }
}

#[derive(Replicate)]
pub struct Body {
    pub car: Property<bool>,
    pub place: Property<[u8; 5]>,
    pub rot: Property<[u8; 4]>,
}

impl Body {
    pub fn pack(body: &bench_driver::Body) -> Self {
        Self::new_complete(body.car, by_hand::pack_place(body.pos), by_hand::pack_rot(body.rot))
    }

    pub fn unpack(&self) -> bench_driver::Body {
        bench_driver::Body {
            car: *self.car,
            pos: by_hand::unpack_place(*self.place),
            rot: by_hand::unpack_rot(*self.rot),
        }
    }
}

/// The extra fields of a wide record.
#[derive(Replicate)]
pub struct Stats {
    pub s0: Property<u16>,
    pub s1: Property<u16>,
    pub s2: Property<u16>,
    pub s3: Property<u16>,
    pub s4: Property<u16>,
    pub s5: Property<u16>,
    pub s6: Property<u16>,
    pub s7: Property<u16>,
    pub s8: Property<u16>,
    pub s9: Property<u16>,
    pub s10: Property<u16>,
    pub s11: Property<u16>,
    pub s12: Property<u16>,
    pub s13: Property<u16>,
    pub s14: Property<u16>,
    pub s15: Property<u16>,
}

macro_rules! stat_access {
    ($($stat:ident)*) => {
        impl Stats {
            pub fn pack([$($stat),*]: [u16; STATS]) -> Self {
                Self::new_complete($($stat),*)
            }

            pub fn unpack(&self) -> [u16; STATS] {
                [$(*self.$stat),*]
            }

            pub fn properties(&mut self) -> [&mut Property<u16>; STATS] {
                [$(&mut self.$stat),*]
            }
        }
    };
}

stat_access!(s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 s12 s13 s14 s15);
