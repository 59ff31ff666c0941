//! The schema: the same fields in a set of each spelling, so that one model serves them all.

use lync::motion::{Predict, Predicted, Smooth, Step};
use lync::objects::{Areas, Located, Objects};
use lync::prelude::*;
use lync::{Pipe, Record};

#[schema]
pub struct Game {
    pub plain: Set<Node>,
    pub keyed: Set<Card>,
    pub by_id: Set<Badge>,
    pub routed: Smooth<Node, Routed<Node, u8>>,
    pub located: Located<Node>,
    pub heroes: Predicted<Node>,
    pub crates: Smooth<Node, Objects<Node>>,
    pub cards: Objects<Card, (), Set<Card>>,
    pub areas: Areas,
    pub mail: Pipe,
}

/// One of the schema's sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    Keyed,
    ById,
    Routed,
    Located,
    Heroes,
    Crates,
    Cards,
}

impl Kind {
    pub const ALL: [Self; 8] =
        [Self::Plain, Self::Keyed, Self::ById, Self::Routed, Self::Located, Self::Heroes, Self::Crates, Self::Cards];

    pub fn has_keys(self) -> bool {
        matches!(self, Self::Keyed | Self::ById | Self::Routed | Self::Cards)
    }

    pub fn holds_objects(self) -> bool {
        matches!(self, Self::Crates | Self::Cards)
    }

    /// Whether a record that is put nowhere has no viewers.
    pub fn is_located(self) -> bool {
        matches!(self, Self::Located | Self::Crates)
    }
}

/// Evaluates `$body` with `$set` as one of the listed sets of a server or a client, whose types all differ.
macro_rules! on_one_of {
    ($($variant:ident $field:ident)*; $side:expr, $kind:expr, |$set:ident| $body:expr) => {
        match $kind {
            $($crate::combined::game::Kind::$variant => {
                let $set = &mut $side.$field;
                $body
            })*
            #[allow(unreachable_patterns)]
            other => unreachable!("{other:?} has no such call"),
        }
    };
}

macro_rules! on_set {
    ($($call:tt)*) => {
        on_one_of!(
            Plain plain Keyed keyed ById by_id Routed routed Located located Heroes heroes Crates crates Cards cards;
            $($call)*
        )
    };
}

macro_rules! on_keyed_set {
    ($($call:tt)*) => { on_one_of!(Keyed keyed ById by_id Routed routed Cards cards; $($call)*) };
}

macro_rules! on_unkeyed_set {
    ($($call:tt)*) => { on_one_of!(Plain plain Located located Heroes heroes Crates crates; $($call)*) };
}

macro_rules! on_objects {
    ($($call:tt)*) => { on_one_of!(Crates crates Cards cards; $($call)*) };
}

/// The places of the references in [`Values::references`].
pub const FRIEND: usize = 0;
pub const RIVAL: usize = 1;
pub const SEAT: usize = 2;
pub const MASTER: usize = 3;
pub const REFERENCE_NAMES: [&str; 4] = ["friend", "rival", "seat", "master"];

/// No position is further than this from the origin on any axis.
pub const EDGE: f32 = 512.0;

/// The fields of a record of any of the three types.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values {
    /// Tells a record from all others, those with the same id included.
    pub life: u32,
    pub team: u8,
    /// Counts the server's open writes to the ordinary fields, and so dates a client's copy of them.
    pub stamp: u32,
    pub position: [f32; 3],
    pub references: [Reference<Node>; 4],
    /// The `owner_only` numbers, of which the second is `newest`. Each value is written once in a run.
    pub secrets: [Option<u32>; 2],
    /// The length of a field whose only use is to make the budget bind.
    pub ballast: usize,
}

pub trait Shape: Record {
    fn of(values: &Values) -> Self;
    fn values(&self) -> Values;
}

/// Changes only the type of a reference, which lets each field name a record of any of the three types.
pub fn retype<A, B>(reference: Reference<A>) -> Reference<B> {
    Reference::to(reference.target())
}

macro_rules! shape {
    (#[$replicate:meta] $name:ident $(#[$team:meta])?) => {
        #[$replicate]
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            life: u32,
            $(#[$team])?
            team: u8,
            stamp: u32,
            #[lync(quant(-512.0..=512.0, step = 0.5), newest, linear)]
            position: [f32; 3],
            friend: Reference<Node>,
            #[lync(owner_only)]
            rival: Reference<Node>,
            #[lync(follows(audience))]
            seat: Reference<Node>,
            #[lync(follows(owner))]
            master: Reference<Node>,
            #[lync(owner_only)]
            secret: Option<u32>,
            #[lync(owner_only, newest)]
            fast_secret: Option<u32>,
            #[lync(len(0..=3000))]
            ballast: Vec<u8>,
        }

        impl Shape for $name {
            fn of(values: &Values) -> Self {
                let Values { life, team, stamp, position, references, secrets, ballast } = *values;
                let ([friend, rival, seat, master], [secret, fast_secret]) = (references, secrets);
                let ballast = vec![life as u8; ballast];
                Self { life, team, stamp, position, friend, rival, seat, master, secret, fast_secret, ballast }
            }

            fn values(&self) -> Values {
                Values {
                    life: self.life,
                    team: self.team,
                    stamp: self.stamp,
                    position: self.position,
                    references: [self.friend, self.rival, self.seat, self.master],
                    secrets: [self.secret, self.fast_secret],
                    ballast: self.ballast.len(),
                }
            }
        }
    };
}

shape!(
    #[replicate]
    Node
);
shape!(#[replicate] Card #[lync(key)]);
shape!(
    #[replicate(key = id)]
    Badge
);

impl Predict for Node {
    /// Half steps along the first axis.
    type Input = i8;

    fn step(&mut self, step: Step<i8>) {
        if **step.input != 0 {
            self.position[0] = (self.position[0] + f32::from(**step.input) / 2.0).clamp(-100.0, 100.0);
        }
    }
}
