//! `quant(a..=b, step = s)`: the multiples of the step that lie between the bounds, and the bounds themselves.

use super::float::{Float, FullWidth, finite, nearest};
use crate::coding::{Coding, Setting, always, take_up_to};
use crate::exact::take_whole;
use crate::facts::Facts;
use crate::{DecodeError, Describer, Sink, Source, ValueError, bits_for};
use std::marker::PhantomData;

/// The numbers in `quant(min..=max, step = step)`.
#[derive(Clone, Copy)]
pub struct QuantRange {
    pub min: f64,
    pub max: f64,
    pub step: f64,
    pub clamp: bool,
}

/// The values that have a code. Code 0 is `min`, code `last` is `max`, and any other is `(first + code) * step`.
#[derive(Clone, Copy)]
struct Grid {
    /// The bounds, rounded as the field's type rounds them.
    min: f64,
    max: f64,
    step: f64,
    per_unit: f64,
    first: i64,
    last: u64,
    /// If a bound is not a multiple of the step: the points from which each bound is the nearest value.
    cuts: Option<(f64, f64)>,
    /// Whether multiplying gives exactly the bounds, so that decoding needs no case for them.
    even: bool,
}

/// `value` as a float of `bits` bits holds it.
const fn rounded(value: f64, bits: u32) -> f64 {
    if bits == 32 { value as f32 as f64 } else { value }
}

/// The relative error that holding and scaling a float of `bits` bits can cause.
const fn slack(bits: u32) -> f64 {
    if bits == 32 { f32::EPSILON as f64 } else { 8.0 * f64::EPSILON }
}

/// The multiple of `step` that stands for `bound`, which is the next one `outward` unless the bound is itself one.
const fn multiple_for(bound: f64, step: f64, outward: i64, bits: u32) -> (i64, bool) {
    let multiple = nearest(bound / step);
    let beyond = (multiple as f64 * step - bound) * outward as f64;
    let is_multiple =
        rounded(multiple as f64 * step, bits) == bound || beyond.abs() <= (bound.abs() * slack(bits)).min(step / 4.0);
    (if is_multiple || beyond > 0.0 { multiple } else { multiple + outward }, is_multiple)
}

impl Grid {
    /// Stands in after a mistake, so that nothing else fails before it is reported.
    const FALLBACK: Self =
        Self { min: 0.0, max: 1.0, step: 1.0, per_unit: 1.0, first: 0, last: 1, cuts: None, even: true };

    const fn new(range: QuantRange, bits: u32) -> Result<Self, &'static str> {
        let (min, max, step) = (rounded(range.min, bits), rounded(range.max, bits), range.step);
        if !(step > 0.0 && step.is_normal() && (1.0 / step).is_normal()) {
            return Err("`step` must be above zero: it is the distance between the values that are sent, such as 0.01");
        } else if !(min.is_finite() && max.is_finite()) {
            return Err("the bounds of `quant` must be finite numbers that the field's type holds");
        } else if min >= max {
            return Err("this range is empty: write the lower bound first, and a higher one after it");
        } else if step <= min.abs().max(max.abs()) * slack(bits) {
            return Err("this `step` is finer than the field's type can hold at these bounds: use a larger step, a \
                        narrower range, or `f64`");
        }
        let ((first, low_fits), (top, high_fits)) =
            (multiple_for(min, step, -1, bits), multiple_for(max, step, 1, bits));
        if top <= first {
            return Err("these bounds are too close together to tell apart: widen the range");
        }
        let last = (top - first) as u64;
        let even = rounded(first as f64 * step, bits) == min && rounded(top as f64 * step, bits) == max;
        let mut grid = Self { min, max, step, per_unit: 1.0 / step, first, last, cuts: None, even };
        if !(low_fits && high_fits) {
            let (second, last_but_one) = (rounded(grid.value(1), bits), rounded(grid.value(last - 1), bits));
            grid.cuts = Some((min.midpoint(second), max.midpoint(last_but_one)));
        }
        Ok(grid)
    }

    #[inline(always)]
    const fn code(&self, value: f64) -> u64 {
        match self.cuts {
            Some((low, _)) if value < low => 0,
            Some((_, high)) if value > high => self.last,
            _ => (nearest(value * self.per_unit) - self.first) as u64,
        }
    }

    #[inline(always)]
    const fn value(&self, code: u64) -> f64 {
        if !self.even && code == 0 {
            self.min
        } else if !self.even && code == self.last {
            self.max
        } else {
            (self.first + code as i64) as f64 * self.step
        }
    }
}

codings! {
    /// `quant(a..=b, step = s)`.
    Quant;
}

/// The grid of one attribute on one type of float.
struct GridOf<T, F, const N: usize>(PhantomData<(T, F)>);

impl<T: Float, F: Setting<QuantRange, N>, const N: usize> GridOf<T, F, N> {
    const CHECKED: (Grid, Option<&'static str>) = match Grid::new(F::VALUE, T::BITS) {
        Ok(grid) => (grid, None),
        Err(mistake) => (Grid::FALLBACK, Some(mistake)),
    };
    const GRID: Grid = Self::CHECKED.0;
    const BITS: u32 = bits_for(Self::GRID.last);
}

impl<T: Float, F: Setting<QuantRange, N>, const N: usize> Coding<T> for Quant<F, N> {
    const FACTS: Facts = Facts::fixed(GridOf::<T, F, N>::BITS).flawed(GridOf::<T, F, N>::CHECKED.1);

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        let grid = &GridOf::<T, F, N>::GRID;
        let (min, max) = (T::narrow(grid.min), T::narrow(grid.max));
        let wide = if F::VALUE.clamp {
            finite(*value)?.clamp(grid.min, grid.max)
        } else if min <= *value && *value <= max {
            (*value).into()
        } else {
            return Err(ValueError::outside(*value, min, max));
        };
        if sink.is_exact() {
            return FullWidth::encode(value, sink);
        }
        sink.put(grid.code(wide), GridOf::<T, F, N>::BITS);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        if source.is_exact() {
            return take_whole::<_, Self, FullWidth>(source);
        }
        let grid = &GridOf::<T, F, N>::GRID;
        Ok(T::narrow(grid.value(take_up_to(source, grid.last)?)))
    }

    fn describe(describer: &mut Describer) {
        let Grid { min, max, step, .. } = GridOf::<T, F, N>::GRID;
        let (min, max, wide) = (T::narrow(min), T::narrow(max), if T::BITS == 64 { " f64" } else { "" });
        describer.facts(format_args!("quant({min:?}..={max:?}, step = {step:?}){wide}"), <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.to_code() == b.to_code()
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[GridOf::<T, F, N>::BITS])
    }
}
