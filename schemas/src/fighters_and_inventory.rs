//! A team game: fighters that only their own side sees, and items that only their owner sees.

use lync::prelude::*;

/// The most that one stack of items holds.
pub const MAX_STACK: u8 = 50;

/// The side that a fighter is on.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Holds the keep.
    Defenders,
    /// Wants it.
    Raiders,
}

/// A kind of item.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gear {
    /// For close quarters.
    Axe,
    /// For a distance.
    Bow,
    /// For the bow.
    Arrow,
    /// For afterwards.
    Bandage,
}

/// What a fighter has in hand.
#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub struct Loadout {
    /// In the main hand.
    pub weapon: Gear,
    /// On the belt.
    pub spare: Option<Gear>,
}

/// A player's character.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Fighter {
    /// Shown above the head.
    #[lync(len(1..=24))]
    pub name: String,
    /// Decides who sees the fighter.
    #[lync(key)]
    pub side: Side,
    /// Falls to zero.
    #[lync(int(0..=100))]
    pub health: u8,
    /// What it fights with.
    pub loadout: Loadout,
    /// In metres.
    #[lync(quant(-250.0..=250.0, step = 0.05), newest(hz = 15))]
    pub position: [f32; 2],
    /// In radians.
    #[lync(angle(step = 0.025), newest)]
    pub facing: f32,
}

/// Some items of one kind, in one player's bag.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// The only client that sees the stack.
    #[lync(key)]
    pub owner: ClientId,
    /// What the items are.
    pub gear: Gear,
    /// How many there are.
    #[lync(int(1..=MAX_STACK))]
    pub count: u8,
}

/// All that the server and its clients share.
#[schema]
pub struct Skirmish {
    /// Keyed by side.
    pub fighters: Set<Fighter>,
    /// Keyed by owner.
    pub inventory: Set<Stack>,
}
