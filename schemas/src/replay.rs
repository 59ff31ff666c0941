//! The `replay` example: the ball and the cars of a recorded match.

use lync::prelude::*;

/// The precision of a position, in centimetres.
pub const STEP: f32 = 1.0;

/// What a body is.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The ball.
    Ball,
    /// A player's car.
    Car,
}

/// Something that moves.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// What it is.
    pub kind: Kind,
    /// Where it is, in centimetres.
    #[lync(quant(-8000.0..=8000.0, step = STEP), newest)]
    pub pos: [f32; 3],
    /// How it is turned.
    #[lync(quat(bits = 9), newest)]
    pub rot: [f32; 4],
}

/// All that a replay replicates.
#[schema]
pub struct Replay {
    /// The ball and the cars.
    pub bodies: Set<Body>,
}
