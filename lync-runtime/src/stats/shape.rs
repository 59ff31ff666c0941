//! Reading a value's bits with nothing but its description, so that a record needs no trait in order to be inspected.
//!
//! A codec that is not known here is passed over if its size is fixed, and otherwise ends the reading.

use lync_codec::{BitReader, Codec, Line, Reference, Source, bits_for};
use std::f64::consts::TAU;
use std::fmt::{self, Write};

/// The bytes of text after which a value is cut off.
const SHOWN_BYTES: usize = 200;

/// How a number is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    Int { min: i128, bits: u32 },
    Length { min: i128, bits: u32 },
    Varint { signed: bool, bits: u32 },
    Quant { min: f64, max: f64, step: f64, bits: u32 },
    Angle { bits: u32 },
    Float { bits: u32 },
}

/// A number within a field, and what has been seen of it.
pub(super) struct Leaf {
    pub path: String,
    pub number: Number,
    pub count: u64,
    pub bits: u64,
    pub least: f64,
    pub greatest: f64,
}

pub(super) enum Shape {
    /// An index among the field's leaves, as is the length of a text or list.
    Number(usize),
    Bool,
    Text(usize, Option<Vec<u8>>),
    List(usize, Box<Shape>),
    Array(usize, Box<Shape>),
    Option(Box<Shape>),
    Struct(Vec<(String, Shape)>),
    Enum(Vec<(String, Shape)>),
    Opaque(Option<u32>),
    Reference,
}

impl Shape {
    /// The shape of the first line, whose descendants follow it.
    pub fn of(lines: &[Line], leaves: &mut Vec<Leaf>) -> Self {
        let cost = lines[0].bits;
        let (most, fixed) = (cost.and_then(|cost| cost.max), cost.is_some_and(|cost| cost.max == Some(cost.min)));
        Self::parse(&lines[0].codec, most, fixed, lines, leaves).unwrap_or(Self::Opaque(most.filter(|_| fixed)))
    }

    /// `words` is what is left of the line's codec, and `most` the bits that it can take.
    fn parse(words: &str, most: Option<u32>, fixed: bool, lines: &[Line], leaves: &mut Vec<Leaf>) -> Option<Self> {
        let (name, rest) = words.split_at(words.find(['(', ',']).unwrap_or(words.len()));
        let (inside, rest) = rest.strip_prefix('(').map_or(Some(("", rest)), |rest| rest.split_once(')'))?;
        let rest = rest.trim_start_matches([',', ' ']);
        let mut leaf = |number| {
            let (path, least, greatest) = (lines[0].path.clone(), f64::INFINITY, f64::NEG_INFINITY);
            leaves.push(Leaf { path, number, count: 0, bits: 0, least, greatest });
            leaves.len() - 1
        };
        let bounds = || {
            let (min, max) = inside.split_once("..=")?;
            let (min, max) = (min.parse::<i128>().ok()?, max.parse::<i128>().ok()?);
            Some((min, max, bits_for(max.checked_sub(min)?.try_into().ok()?)))
        };
        let length = || bounds().map(|(min, _, bits)| Number::Length { min, bits });
        Some(match name {
            "key" | "newest" | "recursive" | "owner_only" | "owner_only " | "variant" if !rest.is_empty() => {
                Self::parse(rest, most, fixed, lines, leaves)?
            }
            "struct" | "variant" | "tuple" | "array" | "nothing" => Self::Struct(parts(lines, leaves)),
            "enum" | "result" => Self::Enum(parts(lines, leaves)),
            "option" => {
                Self::Option(Self::parse(rest, most.map(|most| most.saturating_sub(1)), false, lines, leaves)?.into())
            }
            "reference" | "reference " => Self::Reference,
            "bool" => Self::Bool,
            "int" => Self::Number(leaf(bounds().map(|(min, _, bits)| Number::Int { min, bits })?)),
            "client id" => Self::Number(leaf(Number::Varint { signed: false, bits: 64 })),
            "f32" | "f64" => Self::Number(leaf(Number::Float { bits: name[1..].parse().ok()? })),
            "angle" => Self::Number(leaf(Number::Angle { bits: most? })),
            "quant" => {
                let (range, step) = inside.split_once(", step = ")?;
                let (min, max) = range.split_once("..=")?;
                let [min, max, step] = [min, max, step].map(|number| number.parse().ok());
                Self::Number(leaf(Number::Quant { min: min?, max: max?, step: step?, bits: most? }))
            }
            "half" | "quat" | "unit" => Self::Opaque(most),
            "string" => {
                let letters = rest.strip_prefix("alphabet(\"").and_then(|rest| rest.strip_suffix("\")"));
                Self::Text(leaf(length()?), letters.map(unescape))
            }
            "list" => {
                let (length, (_, longest, bits)) = (leaf(length()?), bounds()?);
                let each = most.and_then(|most| most.checked_sub(bits)?.checked_div(longest as u32));
                Self::List(length, Self::parse(rest, each, false, lines, leaves).unwrap_or(Self::Opaque(None)).into())
            }
            "map" | "set" => Self::List(leaf(length()?), Self::Struct(parts(lines, leaves)).into()),
            _ => {
                if let Some(count) = name.strip_prefix("array of ") {
                    let count: u32 = count.parse().ok()?;
                    let each = most.and_then(|most| most.checked_div(count));
                    return Some(Self::Array(count as usize, Self::parse(rest, each, fixed, lines, leaves)?.into()));
                }
                let integer = name.trim_start_matches("varint ");
                let width = integer.strip_prefix(['i', 'u']).and_then(|bits| bits.parse().ok());
                match (width.filter(|bits| (8..=64).contains(bits)), integer.starts_with('i')) {
                    (None, _) => Self::Opaque(most.filter(|_| fixed)),
                    (Some(bits), signed) if integer != name => Self::Number(leaf(Number::Varint { signed, bits })),
                    (Some(bits), signed) => {
                        Self::Number(leaf(Number::Int { min: -i128::from(signed) << (bits - 1), bits }))
                    }
                }
            }
        })
    }
}

/// Each child of the first line, with its own descendants.
pub(super) fn children(lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    let mut rest = &lines[1..];
    std::iter::from_fn(move || {
        let prefix = format!("{}.", rest.first()?.path);
        rest.split_off(..1 + rest[1..].iter().take_while(|line| line.path.starts_with(&prefix)).count())
    })
}

fn parts(lines: &[Line], leaves: &mut Vec<Leaf>) -> Vec<(String, Shape)> {
    let name = |line: &Line| line.path.rsplit('.').next().unwrap_or_default().to_owned();
    children(lines).map(|lines| (name(&lines[0]), Shape::of(lines, leaves))).collect()
}

/// The letters of an alphabet, which the description quotes as `Debug` does.
fn unescape(mut quoted: &str) -> Vec<u8> {
    let mut letters = Vec::new();
    while let Some((plain, rest)) = quoted.split_once('\\') {
        letters.extend(plain.bytes());
        let escapes = (0..128u8).map(|letter| (letter, format!("{:?}", char::from(letter).to_string())));
        let mut found = escapes.filter_map(|(letter, escape)| {
            Some((letter, rest.strip_prefix(escape.strip_prefix("\"\\")?.strip_suffix('"')?)?))
        });
        let Some((letter, rest)) = found.next() else { break };
        letters.push(letter);
        quoted = rest;
    }
    letters.extend(quoted.bytes());
    letters
}

/// Reads one value. It either writes the value as text, or adds its numbers to the leaves.
pub(super) struct ValueReader<'a> {
    pub input: BitReader<'a>,
    pub leaves: &'a mut [Leaf],
    pub text: Option<&'a mut String>,
}

impl ValueReader<'_> {
    /// Returns `None` if it stopped short of the value's end.
    pub fn read(&mut self, shape: &Shape) -> Option<()> {
        match shape {
            Shape::Number(leaf) => {
                let (value, whole) = self.number(*leaf)?;
                match whole {
                    Some(whole) => self.print(format_args!("{whole}")),
                    None => self.print(format_args!("{}", Rounded(value))),
                }
            }
            Shape::Bool => self.take(1).and_then(|bit| self.print(format_args!("{}", bit == 1))),
            Shape::Text(leaf, letters) => self.string(*leaf, letters.as_deref()),
            Shape::List(leaf, each) => self.number(*leaf).and_then(|(count, _)| self.list(count as usize, each)),
            Shape::Array(count, each) => self.list(*count, each),
            Shape::Option(inner) if self.take(1)? == 1 => self.read(inner),
            Shape::Option(_) => self.print(format_args!("None")),
            Shape::Struct(parts) => {
                self.print(format_args!("("))?;
                for (index, (name, part)) in parts.iter().enumerate() {
                    self.print(format_args!("{}", if index > 0 { ", " } else { "" }))?;
                    if !name.starts_with(|first: char| first.is_ascii_digit()) {
                        self.print(format_args!("{name}: "))?;
                    }
                    self.read(part)?;
                }
                self.print(format_args!(")"))
            }
            Shape::Enum(variants) => {
                let index = self.take(bits_for((variants.len() as u64).checked_sub(1)?))?;
                let (name, content) = variants.get(index as usize)?;
                self.print(format_args!("{name}"))?;
                match content {
                    Shape::Struct(parts) if parts.is_empty() => Some(()),
                    Shape::Struct(_) => self.read(content),
                    _ => self
                        .print(format_args!("("))
                        .and(self.read(content))
                        .and_then(|()| self.print(format_args!(")"))),
                }
            }
            Shape::Reference => match Reference::<()>::decode(&mut self.input).ok()?.target() {
                Some(target) => self.print(format_args!("→ {}", target.id)),
                None => self.print(format_args!("None")),
            },
            Shape::Opaque(bits) => {
                let left = self.input.remaining();
                self.input.skip(bits.map(|bits| bits as usize).filter(|&bits| bits <= left)?).ok()?;
                self.print(format_args!("<{} bits>", (*bits)?))
            }
        }
    }

    fn take(&mut self, bits: u32) -> Option<u64> {
        (bits <= u64::BITS).then(|| self.input.take(bits).ok())?
    }

    #[inline]
    fn print(&mut self, words: fmt::Arguments) -> Option<()> {
        self.text.as_mut().map_or(Some(()), |text| text.write_fmt(words).ok().filter(|()| text.len() <= SHOWN_BYTES))
    }

    fn list(&mut self, count: usize, each: &Shape) -> Option<()> {
        self.print(format_args!("["))?;
        for index in 0..count {
            self.print(format_args!("{}", if index > 0 { ", " } else { "" }))?;
            self.read(each)?;
        }
        self.print(format_args!("]"))
    }

    fn string(&mut self, leaf: usize, letters: Option<&[u8]>) -> Option<()> {
        let count = self.number(leaf)?.0 as usize;
        let bits = letters.map_or(8, |letters| bits_for(letters.len().saturating_sub(1) as u64));
        if self.text.is_none() {
            return self.input.skip(count * bits as usize).ok();
        }
        let mut letter = || {
            let code = self.take(bits)?;
            letters.map_or(Some(code as u8), |letters| letters.get(code as usize).copied())
        };
        let bytes: Vec<u8> = (0..count.min(SHOWN_BYTES)).map(|_| letter()).collect::<Option<_>>()?;
        self.print(format_args!("{:?}", String::from_utf8_lossy(&bytes)))
    }

    /// The number, and if it is an integer, that without rounding.
    fn number(&mut self, leaf: usize) -> Option<(f64, Option<i128>)> {
        let (before, whole) = (self.input.remaining(), |number: i128| (number as f64, Some(number)));
        let (value, whole) = match self.leaves[leaf].number {
            Number::Int { min, bits } | Number::Length { min, bits } => whole(min + i128::from(self.take(bits)?)),
            Number::Varint { signed, bits } => {
                let mut code = 0;
                for shift in (0..bits).step_by(7) {
                    let group = self.take(if bits - shift > 7 { 8 } else { bits - shift })?;
                    code |= i128::from(group & 0x7f) << shift;
                    if group <= 0x7f {
                        break;
                    }
                }
                whole(if signed { code >> 1 ^ -(code & 1) } else { code })
            }
            Number::Quant { min, max, step, bits } => {
                // A bound that is a multiple of the step can come out a little below it.
                let first = (min / step + 1e-3).floor();
                (((first + self.take(bits)? as f64) * step).clamp(min, max), None)
            }
            Number::Angle { bits } => ((self.take(bits)? as f64 / f64::from(bits).exp2() - 0.5) * TAU, None),
            Number::Float { bits: 32 } => (f32::from_bits(self.take(32)? as u32).into(), None),
            Number::Float { .. } => (f64::from_bits(self.take(64)?), None),
        };
        if self.text.is_none() {
            let leaf = &mut self.leaves[leaf];
            (leaf.least, leaf.greatest) = (leaf.least.min(value), leaf.greatest.max(value));
            leaf.count += 1;
            leaf.bits += (before - self.input.remaining()) as u64;
        }
        Some((value, whole))
    }
}

/// A float without the digits that only rounding gave it.
pub(super) struct Rounded(pub f64);

impl Rounded {
    pub fn rounded(&self) -> f64 {
        let narrow = self.0 as f32;
        let text = if f64::from(narrow) == self.0 { narrow.to_string() } else { format!("{:.12e}", self.0) };
        text.parse().unwrap_or(self.0)
    }
}

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.rounded())
    }
}
