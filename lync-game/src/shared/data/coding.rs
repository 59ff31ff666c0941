//! The bits of a [`Data`]. Numbers are exact, and those that games mostly use are short.
//!
//! One bit tells a count below 2^15 from all else. Two more tell a small whole number, a short decimal and an `f32`
//! from the rest, which take another three.

use super::{Data, OVERHEAD, State};
use lync_codec::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use lync_runtime::entry::{unzigzag, zigzag};
use std::collections::BTreeMap;

const SMALL: u64 = 0;
const DECIMAL: u64 = 1;
const SINGLE: u64 = 2;
const REST: u64 = 3;

const NIL: u64 = 0;
const BOOL: u64 = 1;
const LARGE: u64 = 2;
const DOUBLE: u64 = 3;
const TEXT: u64 = 4;
const LIST: u64 = 5;
const TABLE: u64 = 6;

/// What the digits of a decimal can be divided by.
const SCALES: [f64; 4] = [10.0, 100.0, 1000.0, 10_000.0];
/// With more digits, a decimal is no shorter than the `f32`.
const MAX_DIGITS: f64 = (1 << 22) as f64;

#[diagnostic::do_not_recommend]
impl Codec for Data {
    const MAX_BITS: usize = usize::MAX;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        put(self, 0, sink).map_err(ValueError::invalid)
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        take(source, 0, &mut (State::MAX_SIZE / OVERHEAD))
    }

    fn describe(describer: &mut Describer) {
        describer.codec("data", 5, Self::MAX_BITS);
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }
}

fn put_count(count: u64, sink: &mut impl Sink) {
    put_sized(count, 5, sink);
}

fn take_count(source: &mut impl Source) -> Result<u64, DecodeError> {
    take_sized(5, source)
}

/// The length of the number in `width` bits, then its bits but the top one.
fn put_sized(count: u64, width: u32, sink: &mut impl Sink) {
    let length = u64::BITS - count.leading_zeros();
    sink.put(length.into(), width);
    if length > 1 {
        sink.put(count ^ 1 << (length - 1), length - 1);
    }
}

fn take_sized(width: u32, source: &mut impl Source) -> Result<u64, DecodeError> {
    Ok(match source.take(width)? {
        length @ (0 | 1) => length,
        length => 1 << (length - 1) | source.take(length as u32 - 1)?,
    })
}

fn put_signed(number: i64, sink: &mut impl Sink) {
    put_count(zigzag(number), sink);
}

fn take_signed(source: &mut impl Source) -> Result<i64, DecodeError> {
    take_count(source).map(unzigzag)
}

fn put_text(text: &str, sink: &mut impl Sink) -> Result<(), String> {
    Data::check_text(text.len())?;
    put_count(text.len() as u64, sink);
    sink.put_bytes(text.as_bytes());
    Ok(())
}

fn take_text(source: &mut impl Source) -> Result<String, DecodeError> {
    let length = take_count(source)? as usize;
    Data::check_text(length).map_err(DecodeError::invalid)?;
    String::from_utf8(source.take_vec(length)?).map_err(DecodeError::invalid)
}

/// With `single`, the decimal stands for the nearest `f32`.
fn decimal(digits: f64, scale: usize, single: bool) -> f64 {
    let number = digits / SCALES[scale];
    if single { (number as f32).into() } else { number }
}

fn put_float(number: f64, sink: &mut impl Sink) {
    for (scale, factor) in SCALES.iter().enumerate() {
        let digits = (number * factor).round();
        let is_exact = |&single: &bool| digits.abs() < MAX_DIGITS && decimal(digits, scale, single) == number;
        if let Some(single) = [false, true].into_iter().find(is_exact) {
            sink.put(DECIMAL | (scale as u64) << 2 | u64::from(single) << 4, 5);
            return put_signed(digits as i64, sink);
        }
    }
    if f64::from(number as f32) == number {
        sink.put(SINGLE | u64::from((number as f32).to_bits()) << 2, 34);
    } else {
        sink.put(REST | DOUBLE << 2, 5);
        sink.put(number.to_bits(), 64);
    }
}

fn put<S: Sink>(data: &Data, depth: usize, sink: &mut S) -> Result<(), String> {
    if depth > State::MAX_DEPTH {
        return Err(format!("it is over {} levels deep", State::MAX_DEPTH));
    }
    if let &Data::Float(number) = data
        && let whole @ Data::Int(_) = Data::float(number)?
    {
        return put(&whole, depth, sink);
    }
    if let &Data::Int(count @ 0..0x8000) = data {
        sink.put_bool(true);
        put_sized(count as u64, 4, sink);
        return Ok(());
    }
    sink.put_bool(false);
    let begin = |kind: u64, sink: &mut S| sink.put(REST | kind << 2, 5);
    match data {
        Data::Nil => begin(NIL, sink),
        Data::Bool(value) => {
            begin(BOOL, sink);
            sink.put_bool(*value);
        }
        &Data::Int(number) if number.unsigned_abs() < 1 << 30 => {
            sink.put(SMALL, 2);
            put_signed(number as i64, sink);
        }
        &Data::Int(number) => {
            Data::int(number)?;
            begin(LARGE, sink);
            sink.put_bool(number < 0);
            sink.put(number.unsigned_abs() as u64, 64);
        }
        &Data::Float(number) => put_float(number, sink),
        Data::Text(text) => {
            begin(TEXT, sink);
            put_text(text, sink)?;
        }
        Data::List(items) => {
            begin(LIST, sink);
            put_count(items.len() as u64, sink);
            items.iter().try_for_each(|item| put(item, depth + 1, sink))?;
        }
        Data::Table(fields) => {
            begin(TABLE, sink);
            put_count(fields.len() as u64, sink);
            for (name, field) in fields {
                put_text(name, sink)?;
                put(field, depth + 1, sink)?;
            }
        }
    }
    Ok(())
}

/// `allowance` is how many more values there may be, since a few bits of input make many bytes of memory.
fn take(source: &mut impl Source, depth: usize, allowance: &mut usize) -> Result<Data, DecodeError> {
    if depth > State::MAX_DEPTH || *allowance == 0 {
        return Err(DecodeError::invalid("the data is too deep or too large"));
    }
    *allowance -= 1;
    if source.take_bool()? {
        return Ok(Data::Int(take_sized(4, source)?.into()));
    }
    let checked = match source.take(2)? {
        SMALL => Data::int(take_signed(source)?.into()),
        DECIMAL => {
            let (scale, single) = (source.take(2)? as usize, source.take_bool()?);
            Data::float(decimal(take_signed(source)? as f64, scale, single))
        }
        SINGLE => Data::float(f32::from_bits(source.take(32)? as u32).into()),
        _ => match source.take(3)? {
            NIL => Ok(Data::Nil),
            BOOL => Ok(Data::Bool(source.take_bool()?)),
            LARGE => Data::int(if source.take_bool()? { -1 } else { 1 } * i128::from(source.take(64)?)),
            DOUBLE => Data::float(f64::from_bits(source.take(64)?)),
            TEXT => Ok(Data::Text(take_text(source)?)),
            LIST => {
                let items = (0..take_count(source)?).map(|_| take(source, depth + 1, allowance));
                Ok(Data::List(items.collect::<Result<_, _>>()?))
            }
            TABLE => {
                let mut fields = BTreeMap::new();
                for _ in 0..take_count(source)? {
                    fields.insert(take_text(source)?, take(source, depth + 1, allowance)?);
                }
                Ok(Data::Table(fields))
            }
            _ => Err("there is no such kind of data".into()),
        },
    };
    checked.map_err(DecodeError::invalid)
}
