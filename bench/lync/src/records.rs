//! The driver's records as Lync's, and its operations as writes to them.

use std::hint::black_box;

use anyhow::{Result, bail};
use bench_driver::codec::Format;
use bench_driver::{Op, Record};
use lync::options::{ByServer, Keys, Rewind};
use lync::{Codec, ServerSet, replicate};

/// A record that stands for one of the driver's.
pub trait Stored: lync::codec::Record {
    fn from_record(record: &Record) -> Result<Self>;
    fn to_record(&self) -> Record;
    /// Applies an operation that sets fields, with `update`.
    fn update(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()>;
    /// The same with `edit`.
    fn edit(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()>;
    /// Reads the fields that the peers' clients read of a change.
    fn glance(&self);
}

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub enum Team {
    Red,
    Blue,
    Green,
    Yellow,
}

const TEAMS: [Team; 4] = [Team::Red, Team::Blue, Team::Green, Team::Yellow];

/// Declares a fighter with this way of keying and these extra fields, and `$shape` as its form in the driver.
macro_rules! fighter {
    (#[$replicate:meta] $name:ident, $shape:ident $([$($index:literal $stat:ident)*])?) => {
        #[$replicate]
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            #[lync(len(1..=20))]
            pub name: String,
            pub team: Team,
            #[lync(int(0..=100))]
            pub hp: u8,
            #[lync(quant(-512.0..=512.0, step = 0.1), newest, linear)]
            pub pos: [f32; 3],
            #[lync(len(0..=16))]
            pub title: Option<String>,
            $($(pub $stat: u16,)*)?
        }

        impl Stored for $name {
            fn from_record(record: &Record) -> Result<Self> {
                let &Record::$shape(ref fighter $(, [$($stat),*])?) = record else {
                    bail!("{record:?} has another shape")
                };
                let bench_driver::Fighter { name, team, hp, pos, title } = fighter.clone();
                Ok(Self { name, team: TEAMS[usize::from(team)], hp, pos, title $($(, $stat)*)? })
            }

            fn to_record(&self) -> Record {
                let Self { name, team, hp, pos, title $($(, $stat)*)? } = self.clone();
                Record::$shape(bench_driver::Fighter { name, team: team as u8, hp, pos, title } $(, [$($stat),*])?)
            }

            fn update(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()> {
                Ok(match *op {
                    Op::Move(id, pos) => set.update(id.0.into(), |f| f.pos(pos)),
                    Op::Hp(id, hp) => set.update(id.0.into(), |f| f.hp(hp)),
                    $($(Op::Stat(id, $index, value) => set.update(id.0.into(), |f| f.$stat(value)),)*)?
                    _ => bail!("{op:?} does not apply to a fighter"),
                }?)
            }

            fn edit(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()> {
                Ok(match *op {
                    Op::Move(id, pos) => set.edit(id.0.into(), |f| f.pos = pos),
                    Op::Hp(id, hp) => set.edit(id.0.into(), |f| f.hp = hp),
                    $($(Op::Stat(id, $index, value) => set.edit(id.0.into(), |f| f.$stat = value),)*)?
                    _ => bail!("{op:?} does not apply to a fighter"),
                }?)
            }

            fn glance(&self) {
                black_box((self.pos, self.hp));
            }
        }
    };
    (#[$replicate:meta] wide $name:ident) => {
        fighter!(#[$replicate] $name, Wide [
            0 s0 1 s1 2 s2 3 s3 4 s4 5 s5 6 s6 7 s7 8 s8 9 s9 10 s10 11 s11 12 s12 13 s13 14 s14 15 s15
        ]);
    };
}

fighter!(
    #[replicate]
    Fighter,
    Fighter
);
fighter!(
    #[replicate(key = id)]
    Lurker,
    Fighter
);
fighter!(#[replicate] wide WideFighter);
fighter!(#[replicate(key = id)] wide WideLurker);

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub car: bool,
    #[lync(
        axes(
            quant(-8000.0..=8000.0, step = 1.0),
            quant(-8000.0..=8000.0, step = 1.0),
            quant(-256.0..=2304.0, step = 1.0)
        ),
        newest
    )]
    pub pos: [f32; 3],
    #[lync(quat(bits = 10), newest)]
    pub rot: [f32; 4],
}

impl Stored for Body {
    fn from_record(record: &Record) -> Result<Self> {
        let &Record::Body(bench_driver::Body { car, pos, rot }) = record else { bail!("{record:?} is not a body") };
        Ok(Self { car, pos, rot })
    }

    fn to_record(&self) -> Record {
        Record::Body(bench_driver::Body { car: self.car, pos: self.pos, rot: self.rot })
    }

    fn update(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()> {
        let &Op::Pose(id, pos, rot) = op else { bail!("{op:?} does not apply to a body") };
        Ok(set.update(id.0.into(), |body| body.pos(pos).rot(rot))?)
    }

    fn edit(set: &mut ServerSet<Self, impl Keys<Self>, ByServer, impl Rewind<Self>>, op: &Op) -> Result<()> {
        let &Op::Pose(id, pos, rot) = op else { bail!("{op:?} does not apply to a body") };
        Ok(set.edit(id.0.into(), |body| (body.pos, body.rot) = (pos, rot))?)
    }

    fn glance(&self) {
        black_box((self.pos, self.rot));
    }
}

impl Format for Fighter {
    fn from_record(record: &Record) -> Result<Self> {
        Stored::from_record(record)
    }

    fn to_record(&self) -> Record {
        Stored::to_record(self)
    }

    fn encode(&self) -> Result<Vec<u8>> {
        Ok(lync::encode(self)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(lync::decode(bytes)?)
    }
}
