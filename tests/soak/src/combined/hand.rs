//! What one player of the game may touch, and how it picks.
//!
//! A twin run has a secret hand beside the open one. It has ids, keys, areas and a corner of the grid that only the spy
//! sees. It also has *disguised* records, which are under open keys and in open places but follow a secret record; and
//! it writes the secrets and references of the open records that are *reserved* for it, which only the spy can own.

use super::game::{EDGE, Kind};
use super::grid::Layout;
use super::truth::{Life, Name};
use crate::scenario::{Mix, chance, pick};
use fastrand::Rng;
use lync::{Area, ClientId};
use std::ops::Range;

/// The first of the secret keys and areas.
const SECRET: u8 = 200;
/// The middle of the secret corner on the second axis, which is out of sight of any open position.
const SECRET_CORNER: f32 = EDGE - 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Add,
    Fill,
    Remove,
    Replace,
    Clear,
    Point,
    /// Makes the records follow each other in one line.
    Chain,
    Write,
    Confide,
    Move,
    Rekey,
    Place,
    SetArea,
    Give,
    Control,
    Prioritise,
    Address,
    Enter,
    Look,
    Send,
    /// The rest are a client's.
    Steer,
    OwnerWrite,
    OwnerSetArea,
    Spawn,
    Claim,
    HandOver,
}

pub struct Hand {
    pub random: Rng,
    /// The spy, if this is the secret hand.
    pub spy: Option<ClientId>,
    pub names: Vec<Name>,
    /// The open hand's names.
    pub open_names: Vec<Name>,
    pub mix: Mix<Action>,
    /// The mean calls in a tick.
    pub rate: f64,
    /// The share of a new record's references that are set, for each of the four.
    pub ties: [f64; 4],
    ballasts: &'static [usize],
    /// How far positions are from their middle.
    spread: f32,
    keys: u8,
    /// Numbers its lives, secrets and messages.
    serial: u32,
}

/// Whether, in a twin run, an open record with this id is reserved for the secret hand.
pub fn is_reserved(id: i64) -> bool {
    id % 6 == 0 && Hand::IDS.contains(&id)
}

impl Hand {
    /// Takes in the ids that a hand picks itself, and none that Lync hands out.
    pub const IDS: Range<i64> = 0..1000;

    pub fn new(mut random: Rng, grid: &Layout, spy: Option<ClientId>, open_names: &[Name]) -> Self {
        use Action::*;
        let mut kinds = Vec::from_iter((0..pick(&mut random, &[1, 2, 3, 12])).map(|_| pick(&mut random, &Kind::ALL)));
        if random.bool() {
            kinds.push(Kind::Heroes);
        }
        let ids =
            (0..pick(&mut random, &[2, 3, 4, 6, 6, 12, 12, 24, 24, 80])).map(|n| 2 * n + i64::from(spy.is_some()));
        let mut names = Vec::from_iter(ids.map(|id| (pick(&mut random, &kinds), id)));
        // Some ids are in two sets.
        names.extend(Vec::from_iter(names.iter().step_by(5).map(|&(_, id)| (pick(&mut random, &kinds), id))));
        names.sort_unstable();
        names.dedup();
        let records =
            [(Add, 10), (Fill, 1), (Remove, 4), (Replace, 4), (Clear, 1), (Point, 16), (Chain, 1), (Write, 6)];
        let rest =
            [(Confide, 6), (Move, 16), (Rekey, 6), (Place, 4), (SetArea, 4), (Give, 10), (Address, 6), (Enter, 6)];
        let others = [(Look, 3), (Send, 6), (Control, 2), (Prioritise, 1)];
        let clients = [(Steer, 2), (OwnerWrite, 8), (OwnerSetArea, 3), (Spawn, 2), (Claim, 3), (HandOver, 2)];
        Self {
            spy,
            open_names: if spy.is_some() { open_names.to_vec() } else { names.clone() },
            names,
            mix: Mix::new(&mut random, &[&records[..], &rest, &others, &clients].concat()),
            rate: pick(&mut random, &[0.1, 0.5, 1.0, 3.0, 8.0]),
            ties: [0.9, 0.5, 0.3, 0.3].map(|most| most * pick(&mut random, &[0.0, 0.5, 1.0])),
            ballasts: pick::<&[usize]>(&mut random, &[&[0], &[0, 0, 40], &[0, 200, 600], &[0, 0, 600, 3000]]),
            spread: (grid.radius * pick(&mut random, &[0.7, 1.5, 4.0])).min(90.0),
            keys: pick(&mut random, &[1, 2, 4]),
            serial: u32::from(spy.is_some()) << 31,
            random,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.serial << 1 != 0
    }

    pub fn next_serial(&mut self) -> Life {
        self.serial += 1;
        self.serial
    }

    pub fn any_name(&mut self) -> Name {
        pick(&mut self.random, &self.names)
    }

    pub fn any_ballast(&mut self) -> usize {
        pick(&mut self.random, self.ballasts)
    }

    pub fn is_disguised(&self, (_, id): Name) -> bool {
        self.spy.is_some() && id % 4 == 3
    }

    /// Whether a record of this hand's must be where only the spy looks.
    fn hides(&self, name: Name) -> bool {
        self.spy.is_some() && !self.is_disguised(name)
    }

    pub fn any_team(&mut self, name: Name) -> u8 {
        self.random.u8(..self.keys) + if self.hides(name) { SECRET } else { 0 }
    }

    /// A key in the set of `name`, such as that record could have.
    pub fn any_key(&mut self, name: Name) -> Name {
        if name.0 == Kind::ById { name } else { (name.0, self.any_team(name).into()) }
    }

    pub fn any_area(&mut self, name: Name) -> Area {
        Area(self.any_team(name).into())
    }

    /// A position that its codec holds exactly, and that is often a few steps from `near`.
    pub fn any_position(&mut self, name: Name, near: Option<[f32; 3]>) -> [f32; 3] {
        let middle = [0.0, if self.hides(name) { SECRET_CORNER } else { 0.0 }, 0.0];
        let near = near.filter(|_| chance(&mut self.random, 0.7));
        let (from, reach) = near.map_or((middle, self.spread), |near| (near, 2.0));
        std::array::from_fn(|axis| {
            let moved = from[axis] + reach * (2.0 * self.random.f32() - 1.0);
            // Adding zero turns a negative zero into the one that the codec gives back.
            (2.0 * moved.clamp(middle[axis] - self.spread, middle[axis] + self.spread)).round() / 2.0 + 0.0
        })
    }
}
