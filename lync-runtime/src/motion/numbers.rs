//! Arithmetic on fields that are made of numbers.

use lync_codec::{BitReader, Blend, Fields, Record};
use smallvec::SmallVec;
use std::f64::consts::{PI, TAU};

/// The numbers of one field.
pub(crate) type Values = SmallVec<[f64; 4]>;

/// The fields of `T` that are not stepped.
pub(crate) const fn blended<T: Record>() -> Fields {
    let (mut fields, mut field) = (0, 0);
    while field < T::BLENDS.len() {
        fields |= (!matches!(T::BLENDS[field], Blend::Stepped) as u64) << field;
        field += 1;
    }
    Fields(fields)
}

#[inline]
pub(crate) fn read<T: Record>(record: &T, field: usize) -> Values {
    let Some(numbers) = record.numbers(field) else { return Values::new() };
    (0..numbers.count()).map(|index| numbers.number(index)).collect()
}

#[inline]
pub(crate) fn write<T: Record>(record: &mut T, field: usize, values: &[f64]) {
    if let Some(numbers) = record.numbers_mut(field) {
        values.iter().enumerate().for_each(|(index, &value)| numbers.set_number(index, value));
    }
}

/// Gives a field the value that a client would decode. One that does not fit its codec stays as it is.
pub(crate) fn round<T: Record>(record: &mut T, field: usize) {
    if let Some(bytes) = record.field_bytes(field) {
        _ = record.decode_field(field, &mut BitReader::new(&bytes));
    }
}

/// The value `share` of the way from one to the other. Past 1 it goes on as it was going. The ends are exact.
pub(crate) fn between(blend: Blend, from: &[f64], to: &[f64], share: f64) -> Values {
    if share == 0.0 || from == to {
        return from.into();
    }
    let pairs = from.iter().zip(to);
    match blend {
        _ if share == 1.0 => to.into(),
        Blend::Stepped => from.into(),
        Blend::Linear => pairs.map(|(from, to)| from + (to - from) * share).collect(),
        Blend::Angular => pairs.map(|(from, to)| wrap(from + wrap(to - from) * share)).collect(),
        Blend::Spherical => along_arc(from, to, share),
    }
}

/// What must be added to `from` to reach `to`, by the short way.
pub(crate) fn difference(blend: Blend, from: &[f64], to: &[f64]) -> Values {
    let sign = if blend == Blend::Spherical { nearer_sign(from, to) } else { 1.0 };
    let steps = from.iter().zip(to).map(|(from, to)| to * sign - from);
    steps.map(|step| if blend == Blend::Angular { wrap(step) } else { step }).collect()
}

/// Adds a `share` of a [`difference`].
pub(crate) fn shift(blend: Blend, values: &mut [f64], by: &[f64], share: f64) {
    let before = length(values);
    values.iter_mut().zip(by).for_each(|(value, by)| *value += by * share);
    let after = length(values);
    match blend {
        Blend::Angular => values.iter_mut().for_each(|value| *value = wrap(*value)),
        Blend::Spherical if after > 0.0 => values.iter_mut().for_each(|value| *value *= before / after),
        _ => {}
    }
}

// The next three work on a field in place. Nearly every field moves in a straight line, and that needs no list of its
// numbers, which would cost more than the arithmetic.

/// Gives each number of the [`difference`] between a field of two records.
#[inline(always)]
pub(crate) fn each_difference<T: Record>(blend: Blend, from: &T, to: &T, field: usize, mut take: impl FnMut(f64)) {
    match (blend, from.numbers(field).zip(to.numbers(field))) {
        (Blend::Linear | Blend::Stepped, Some((from, to))) => {
            (0..from.count()).for_each(|index| take(to.number(index) - from.number(index)));
        }
        _ => difference(blend, &read(from, field), &read(to, field)).into_iter().for_each(take),
    }
}

/// As [`shift`].
#[inline(always)]
pub(crate) fn shift_field<T: Record>(record: &mut T, field: usize, by: &[f64], share: f64) {
    match (T::BLENDS[field], record.numbers_mut(field)) {
        (Blend::Linear, Some(value)) => {
            (0..value.count()).for_each(|index| value.set_number(index, value.number(index) + by[index] * share));
        }
        (blend, _) => {
            let mut values = read(record, field);
            shift(blend, &mut values, by, share);
            write(record, field, &values);
        }
    }
}

/// Gives a field the value that is [`between`] that of `from` and its own.
#[inline(always)]
pub(crate) fn blend_field<T: Record>(record: &mut T, from: &T, field: usize, share: f64) {
    match (T::BLENDS[field], record.numbers_mut(field).zip(from.numbers(field))) {
        (Blend::Linear, Some((to, from))) => {
            for index in 0..to.count() {
                to.set_number(index, from.number(index) + (to.number(index) - from.number(index)) * share);
            }
        }
        (blend, _) => write(record, field, &between(blend, &read(from, field), &read(record, field), share)),
    }
}

fn along_arc(from: &[f64], to: &[f64], share: f64) -> Values {
    let (sign, lengths) = (nearer_sign(from, to), (length(from), length(to)));
    let angle = (sign * dot(from, to) / (lengths.0 * lengths.1)).clamp(-1.0, 1.0).acos();
    let weights = if angle.sin() > 1e-6 {
        let size = (lengths.0 + (lengths.1 - lengths.0) * share) / angle.sin();
        (((1.0 - share) * angle).sin() * size / lengths.0, (share * angle).sin() * size / lengths.1)
    } else if angle > 1.0 {
        // No arc between opposite directions is shorter than another.
        if share < 0.5 { (1.0, 0.0) } else { (0.0, 1.0) }
    } else {
        (1.0 - share, share)
    };
    from.iter().zip(to).map(|(from, to)| from * weights.0 + to * sign * weights.1).collect()
}

/// A quaternion and its negative are the same rotation.
fn nearer_sign(from: &[f64], to: &[f64]) -> f64 {
    if from.len() == 4 && dot(from, to) < 0.0 { -1.0 } else { 1.0 }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn length(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

fn wrap(radians: f64) -> f64 {
    (radians + PI).rem_euclid(TAU) - PI
}
