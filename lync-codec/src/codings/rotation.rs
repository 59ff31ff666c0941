//! Directions and rotations: `unit(bits = n)` and `quat(bits = n)`.
//!
//! A coordinate of `n` bits is a whole number from `-reach(n)` to `reach(n)`. That leaves one code unused and makes
//! zero exact. Where two codes would mean one value only one is valid, so a decoded value encodes to the same bits.

use super::float::nearest;
use crate::coding::{Coding, Plain, Setting, always, take_up_to};
use crate::exact::take_whole;
use crate::facts::{Facts, unless};
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use std::f64::consts::SQRT_2;

/// How far the squared length may be from 1: half a percent of the length, far more than rounding causes.
const TOLERANCE: f32 = 0.01;

const fn reach(bits: u32) -> i64 {
    (1 << (bits - 1)) - 1
}

/// `bits`, moved into its range so that nothing else fails before the mistake is reported.
const fn within(bits: i128, min: u32, max: u32) -> u32 {
    if min as i128 <= bits && bits <= max as i128 { bits as u32 } else { min }
}

#[inline]
fn check_length<const N: usize>(value: &[f32; N]) -> Result<(), ValueError> {
    #[cold]
    #[inline(never)]
    fn refuse(value: &[f32], squared: f32) -> ValueError {
        ValueError::invalid(format_args!("{value:?} has length {}, and must have length 1", squared.sqrt()))
    }
    let squared: f32 = value.iter().map(|part| part * part).sum();
    if (squared - 1.0).abs() <= TOLERANCE { Ok(()) } else { Err(refuse(value, squared)) }
}

#[inline]
fn put_coordinate(sink: &mut impl Sink, coordinate: i64, bits: u32) {
    sink.put((coordinate + reach(bits)) as u64, bits);
}

#[inline]
fn take_coordinate(source: &mut impl Source, bits: u32) -> Result<i64, DecodeError> {
    Ok(take_up_to(source, 2 * reach(bits) as u64)? as i64 - reach(bits))
}

codings! {
    /// `unit(bits = n)`: the sphere as an octahedron, with its lower half folded out into the corners of a square.
    Unit;
    /// `quat(bits = n)`: the index of the largest component, then the other three, signed so that it is positive.
    Quat;
}

/// Swaps the octahedron's lower half with the square's corners.
#[inline]
fn fold(u: f64, v: f64) -> (f64, f64) {
    ((1.0 - v.abs()).copysign(u), (1.0 - u.abs()).copysign(v))
}

impl<F: Setting<i128, N>, const N: usize> Unit<F, N> {
    const BITS: u32 = within(F::VALUE, 4, 40);
    const U: u32 = Self::BITS - Self::BITS / 2;
    const V: u32 = Self::BITS / 2;

    /// The two halves of each edge of the square are the same directions; the positive half stands for both.
    #[inline]
    fn canonical(u: i64, v: i64) -> (i64, i64) {
        (if v.abs() == reach(Self::V) { u.abs() } else { u }, if u.abs() == reach(Self::U) { v.abs() } else { v })
    }
}

#[diagnostic::do_not_recommend]
impl<F: Setting<i128, N>, const N: usize> Coding<[f32; 3]> for Unit<F, N> {
    const FACTS: Facts = Facts::fixed(Self::BITS)
        .flawed(unless(Self::BITS as i128 == F::VALUE, "`unit` takes from 4 to 40 bits in all; 16 is within a degree"));

    #[inline]
    fn encode(value: &[f32; 3], sink: &mut impl Sink) -> Result<(), ValueError> {
        check_length(value)?;
        if sink.is_exact() {
            return Codec::encode(value, sink);
        }
        let [x, y, z] = value.map(f64::from);
        let scale = 1.0 / (x.abs() + y.abs() + z.abs());
        let (u, v) = if z < 0.0 { fold(x * scale, y * scale) } else { (x * scale, y * scale) };
        let (u, v) = Self::canonical(nearest(u * reach(Self::U) as f64), nearest(v * reach(Self::V) as f64));
        put_coordinate(sink, u, Self::U);
        put_coordinate(sink, v, Self::V);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<[f32; 3], DecodeError> {
        if source.is_exact() {
            return take_whole::<_, Self, Plain>(source);
        }
        let (u, v) = (take_coordinate(source, Self::U)?, take_coordinate(source, Self::V)?);
        if Self::canonical(u, v) != (u, v) {
            return Err(DecodeError::invalid("no direction has this code"));
        }
        let (u, v) = (u as f64 / reach(Self::U) as f64, v as f64 / reach(Self::V) as f64);
        let z = 1.0 - u.abs() - v.abs();
        let (x, y) = if z < 0.0 { fold(u, v) } else { (u, v) };
        let scale = 1.0 / (x * x + y * y + z * z).sqrt();
        Ok([x, y, z].map(|part| (part * scale) as f32))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("unit(bits = {})", Self::BITS), <Self as Coding<[f32; 3]>>::FACTS);
    }

    #[inline]
    fn same(a: &[f32; 3], b: &[f32; 3]) -> bool {
        a.same(b)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[Self::U, Self::V])
    }
}

/// A rotation in whole steps, of which `reach` make 1/√2.
#[derive(Clone, Copy)]
struct SmallestThree {
    largest: usize,
    parts: [i64; 3],
    reach: i64,
}

impl SmallestThree {
    /// The indices that are left when each one is left out.
    const OTHERS: [[usize; 3]; 4] = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]];

    #[inline]
    fn new(rotation: &[f32; 4], reach: i64) -> Self {
        // Magnitudes order as their bits do. The index breaks a tie, in favour of the first.
        let rank = |index: usize| u64::from(rotation[index].abs().to_bits()) << 2 | (3 - index) as u64;
        let largest = 3 - (rank(0).max(rank(1)).max(rank(2).max(rank(3))) & 3) as usize;
        let wide = rotation.map(f64::from);
        let excess = (wide[0] * wide[0] + wide[1] * wide[1]) + (wide[2] * wide[2] + wide[3] * wide[3]) - 1.0;
        // Within the tolerance, this series for 1/√(1 + excess) is right to a fraction of the finest step.
        let scale = ((1.0 - excess * (0.5 - 0.375 * excess)) * (reach as f64 * SQRT_2)).copysign(wide[largest]);
        let three = Self { largest, parts: Self::OTHERS[largest].map(|index| nearest(wide[index] * scale)), reach };
        if three.is_valid() { three } else { three.settled() }
    }

    /// The square of the component that is left out.
    #[inline]
    fn rest(&self) -> i64 {
        2 * self.reach * self.reach - self.parts.iter().map(|part| part * part).sum::<i64>()
    }

    /// Whether the component that is left out would be picked again from the decoded floats: it is larger than each
    /// other by more than an `f32` loses, or equal to one that comes after it.
    #[inline]
    fn is_valid(&self) -> bool {
        let rest = self.rest();
        (0..3).fold(true, |valid, slot| {
            let square = self.parts[slot] * self.parts[slot];
            valid & ((rest > square + (square >> 21)) | ((rest == square) & (slot >= self.largest)))
        })
    }

    /// The valid code next to one in which rounding has let another component catch up with the largest.
    #[cold]
    fn settled(mut self) -> Self {
        while !self.is_valid() {
            let peak = (0..3).rev().max_by_key(|&slot| self.parts[slot].abs()).unwrap_or(0);
            let part = self.parts[peak];
            if part * part == self.rest() && peak < self.largest {
                // An exact tie, as in a quarter turn: leaving out the earlier of the two loses nothing.
                let all = self.with_largest(self.parts, part.abs());
                self.parts = Self::OTHERS[peak].map(|index| all[index] * part.signum());
                self.largest = peak;
            } else {
                self.parts[peak] -= part.signum();
            }
        }
        self
    }

    #[inline]
    fn with_largest<T: Copy>(&self, parts: [T; 3], largest: T) -> [T; 4] {
        let mut all = [largest; 4];
        Self::OTHERS[self.largest].into_iter().zip(parts).for_each(|(index, part)| all[index] = part);
        all
    }

    #[inline]
    fn rotation(&self) -> [f32; 4] {
        let step = 1.0 / (self.reach as f64 * SQRT_2);
        let parts = self.parts.map(|part| (part as f64 * step) as f32);
        self.with_largest(parts, ((self.rest() as f64).sqrt() * step) as f32)
    }
}

impl<F: Setting<i128, N>, const N: usize> Quat<F, N> {
    const BITS: u32 = within(F::VALUE, 3, 20);
}

#[diagnostic::do_not_recommend]
impl<F: Setting<i128, N>, const N: usize> Coding<[f32; 4]> for Quat<F, N> {
    const FACTS: Facts = Facts::fixed(2 + 3 * Self::BITS).flawed(unless(
        Self::BITS as i128 == F::VALUE,
        "`quat` takes from 3 to 20 bits for each of three components; `bits = 10` makes 32 in all",
    ));

    #[inline]
    fn encode(value: &[f32; 4], sink: &mut impl Sink) -> Result<(), ValueError> {
        check_length(value)?;
        if sink.is_exact() {
            return Codec::encode(value, sink);
        }
        let (largest, parts) = if sink.only_counts() {
            (0, [0; 3])
        } else {
            let three = SmallestThree::new(value, reach(Self::BITS));
            (three.largest, three.parts)
        };
        sink.put(largest as u64, 2);
        parts.into_iter().for_each(|part| put_coordinate(sink, part, Self::BITS));
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<[f32; 4], DecodeError> {
        if source.is_exact() {
            return take_whole::<_, Self, Plain>(source);
        }
        let largest = source.take(2)? as usize & 3;
        let mut part = || take_coordinate(source, Self::BITS);
        let three = SmallestThree { largest, parts: [part()?, part()?, part()?], reach: reach(Self::BITS) };
        if three.is_valid() { Ok(three.rotation()) } else { Err(DecodeError::invalid("no rotation has this code")) }
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("quat(bits = {})", Self::BITS), <Self as Coding<[f32; 4]>>::FACTS);
    }

    #[inline]
    fn same(a: &[f32; 4], b: &[f32; 4]) -> bool {
        a.same(b)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[2, Self::BITS, Self::BITS, Self::BITS])
    }
}
