//! What the server and its players agree on.

use lync::objects::Objects;
use lync::{Grid, Located, prelude::*};

pub const TICK_HZ: u32 = 20;
/// The map reaches this far from its middle, each way.
pub const EDGE: i16 = 250;
pub const VIEW_RADIUS: i16 = 18;
pub const GRID: Grid = Grid::new(12.0, VIEW_RADIUS as f32);
/// How far a player can reach, to pick a crate up or hand one over.
pub const REACH: i16 = 2;

pub type Spot = [i16; 2];

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Walker {
    #[lync(int(-EDGE..=EDGE), newest)]
    pub at: Spot,
    /// The crates that it can still drop.
    #[lync(owner_only, int(0..=9))]
    pub stock: Option<u8>,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Crate {
    #[lync(int(-EDGE..=EDGE), newest)]
    pub at: Spot,
    pub carried: bool,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    #[lync(int(-EDGE..=EDGE))]
    pub at: Spot,
}

/// A call on the walker of a player who has handed a crate over.
#[derive(Codec, Debug)]
pub struct Thanks;

#[schema]
pub struct World {
    pub walkers: Objects<Walker, Thanks>,
    pub crates: Objects<Crate>,
    pub trees: Located<Tree>,
}

/// The steps from one spot to another.
pub fn distance(a: Spot, b: Spot) -> i16 {
    (a[0] - b[0]).abs().max((a[1] - b[1]).abs())
}
