//! The `arena` example: each team sees its own fighters, each player its own inventory, and everyone the loot.

use lync::prelude::*;

/// The field reaches this far from its centre, east and west.
pub const HALF_WIDTH: f32 = 100.0;
/// The field reaches this far from its centre, north and south.
pub const HALF_HEIGHT: f32 = 60.0;
/// A fighter's full health.
pub const MAX_HP: u8 = 100;
/// The most of one kind that a player carries.
pub const MAX_STACK: u8 = 99;

/// A side.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Team {
    /// Starts in the west.
    Red,
    /// Starts in the east.
    Blue,
}

/// What can be picked up.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Is only hoarded.
    Coin,
    /// Heals its owner when health runs low.
    Potion,
    /// Doubles the harm that its owner does.
    Sword,
}

/// A player's fighter, seen by its team.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Fighter {
    /// Its player.
    pub owner: ClientId,
    /// What its team calls it.
    #[lync(len(1..=20))]
    pub name: String,
    /// Who sees it.
    #[lync(key)]
    pub team: Team,
    /// Its health.
    #[lync(int(0..=MAX_HP))]
    pub hp: u8,
    /// Where it is.
    #[lync(quant(-HALF_WIDTH..=HALF_WIDTH, step = 0.1), newest)]
    pub pos: [f32; 2],
}

/// A stack in an inventory, seen by its owner alone.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Who sees it.
    #[lync(key)]
    pub owner: ClientId,
    /// What it is a stack of.
    pub kind: Kind,
    /// How many.
    #[lync(int(0..=MAX_STACK))]
    pub count: u8,
}

/// Something on the ground, seen by all.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Loot {
    /// What it is.
    pub kind: Kind,
    /// Where it lies.
    #[lync(quant(-HALF_WIDTH..=HALF_WIDTH, step = 1.0))]
    pub pos: [f32; 2],
}

/// All that the arena replicates.
#[schema]
pub struct Arena {
    /// A fighter for each player.
    pub fighters: Set<Fighter>,
    /// A stack of each kind for each player.
    pub inventory: Set<Item>,
    /// What is there for the taking.
    pub loot: Set<Loot>,
}
