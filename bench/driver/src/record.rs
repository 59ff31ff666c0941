//! The records, in a form that belongs to no library.

use serde::{Deserialize, Serialize};

/// How many more fields a wide record has.
pub const STATS: usize = 16;

/// One replicated thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// The record of most workloads.
    Fighter(Fighter),
    /// A fighter with more fields.
    Wide(Fighter, [u16; STATS]),
    /// A ball or a car in a recorded match.
    Body(Body),
}

/// A character in a game.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fighter {
    /// The record's id in eight digits. The peers do not show ids to clients, so the check goes by name.
    pub name: String,
    /// One of four.
    pub team: u8,
    /// From 0 to 100.
    pub hp: u8,
    /// Within ±512, replicated to 0.1.
    pub pos: [f32; 3],
    /// Nine bytes, on one fighter in ten.
    pub title: Option<String>,
}

/// A rigid body.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// A car, or else the ball.
    pub car: bool,
    /// Centimetres, replicated to 1: x and y within ±8,000, z from -256 to 2,304.
    pub pos: [f32; 3],
    /// A unit quaternion, replicated as its smallest three components in ten bits each.
    pub rot: [f32; 4],
}

impl Record {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Fighter(fighter) | Self::Wide(fighter, _) => &fighter.name,
            Self::Body(_) => "",
        }
    }

    /// Whether `copy` differs from this record by no more than quantising explains.
    pub(crate) fn matches(&self, copy: &Self) -> bool {
        match (self, copy) {
            (Self::Fighter(a), Self::Fighter(b)) => a.matches(b),
            (Self::Wide(a, a_stats), Self::Wide(b, b_stats)) => a.matches(b) && a_stats == b_stats,
            (Self::Body(a), Self::Body(b)) => {
                let same_turn = near(a.rot, b.rot, 0.003) || near(a.rot, b.rot.map(|part| -part), 0.003);
                a.car == b.car && near(a.pos, b.pos, 0.502) && same_turn
            }
            _ => false,
        }
    }
}

impl Fighter {
    fn matches(&self, copy: &Self) -> bool {
        (&self.name, self.team, self.hp, &self.title) == (&copy.name, copy.team, copy.hp, &copy.title)
            && near(self.pos, copy.pos, 0.0502)
    }
}

fn near<const N: usize>(a: [f32; N], b: [f32; N], within: f32) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= within)
}
