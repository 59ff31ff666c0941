//! IEEE 754 half floats, rounded alike on every processor.
//!
//! The crate `half` gives the same bits, but brings a second parser of Rust into every game's build.

/// The largest that is finite.
pub(super) const MAX: f64 = 65_504.0;

/// The exponent of the smallest normal value, 2^-14, as an `f64` stores it.
const LEAST_EXPONENT: u64 = 1023 - 14;

/// The bits of the nearest half to a `value` within [`MAX`]. A tie goes to the even one, and is judged on 20 bits of the
/// fraction.
#[inline]
pub(super) fn narrow(value: f64) -> u16 {
    let size = value.abs().to_bits() >> 32 << 32;
    let exponent = (size >> 52).max(LEAST_EXPONENT);
    // The last place of this number is worth the half's, so the addition does the rounding.
    let shifter = (exponent + 52 - 10) << 52;
    let steps = (f64::from_bits(size) + f64::from_bits(shifter)).to_bits() - shifter;
    u16::from(value.is_sign_negative()) << 15 | (((exponent - LEAST_EXPONENT) << 10) + steps) as u16
}

#[inline]
pub(super) fn widen(bits: u16) -> f64 {
    let step = |exponent: u16| f64::from_bits((u64::from(exponent) + LEAST_EXPONENT - 11) << 52);
    let size = match (bits >> 10 & 31, bits & 1023) {
        (31, 0) => f64::INFINITY,
        (31, _) => f64::NAN,
        (0, fraction) => f64::from(fraction) * step(1),
        (exponent, fraction) => f64::from(1024 + fraction) * step(exponent),
    };
    if bits >> 15 == 1 { -size } else { size }
}
