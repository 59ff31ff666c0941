//! How far a predicted field may be from the server's value and still count as right.

use crate::Blend;

/// The errors of one field that prediction lets pass. Each is the greatest difference in any of the field's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// Whether the numbers wrap round as angles do, or mean the same when negated as a quaternion's do.
    pub measure: Blend,
    /// The most that the field's codec moves a number by rounding it, or zero if that is not known.
    pub rounding: f64,
    /// The greatest error that causes no replay: the field's `tolerance`, and at least twice the rounding.
    pub allowed: f64,
}

impl Tolerance {
    /// That of a field which must be just as the server has it.
    pub const EXACT: Self = Self::new(Blend::Stepped, 0.0, 0.0);

    /// For a codec whose values are `step` apart, and a field that asks for `tolerance`.
    #[doc(hidden)]
    pub const fn new(measure: Blend, step: f64, tolerance: f64) -> Self {
        assert!(tolerance >= 0.0 && tolerance.is_finite(), "a `tolerance` is a finite number, zero or more");
        Self { measure, rounding: step / 2.0, allowed: tolerance.max(step) }
    }

    /// The step of the numbers of a `quat(bits = n)`. The component that is not sent has the errors of the other three.
    #[doc(hidden)]
    pub const fn quat_step(bits: i128) -> f64 {
        5.0 * Self::halved(bits)
    }

    /// The step of the numbers of a `unit(bits = n)`, which has half its bits for each of two coordinates.
    #[doc(hidden)]
    pub const fn unit_step(bits: i128) -> f64 {
        10.0 * Self::halved(bits / 2)
    }

    const fn halved(times: i128) -> f64 {
        1.0 / (1u64 << (times & 63)) as f64
    }
}
