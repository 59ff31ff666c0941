//! The words of an attribute that say how a value is sent.

use super::words::{self, Range, Word};
use crate::errors::Errors;
use proc_macro2::TokenStream;
use syn::{Expr, Result, Type};

pub enum Coding {
    /// No attribute: the type's own codec.
    Plain,
    /// An attribute with a mistake, which has been reported.
    Broken,
    Int {
        range: Range,
        clamp: bool,
    },
    Varint,
    Half {
        clamp: bool,
    },
    Quant {
        range: Range,
        step: Box<Expr>,
        clamp: bool,
    },
    Angle {
        step: Expr,
    },
    Unit {
        bits: Expr,
    },
    Quat {
        bits: Expr,
    },
    Len {
        range: Range,
        each: Box<Coding>,
        keys: Box<Coding>,
    },
    Alphabet {
        range: Range,
        letters: Box<Expr>,
    },
    Each(Box<Coding>),
    Axes(Vec<Coding>),
    With(Type),
    Serde(Range),
}

/// The words of which a value has at most one.
const CODECS: &[&str] = &["len", "int", "varint", "half", "quant", "angle", "unit", "quat", "axes", "with", "serde"];

impl Coding {
    /// Reads all of `words`. `clamped` is whether an attribute round these says `clamp`.
    pub fn parse(mut words: Vec<Word>, clamped: bool, errors: &mut Errors) -> Self {
        let before = errors.count();
        let [clamp, each, keys, alphabet] =
            ["clamp", "each", "keys", "alphabet"].map(|name| words::take(&mut words, name));
        let clamped = clamped || clamp.as_ref().is_some_and(|word| errors.keep(word.bare()).is_some());
        let (codecs, strays): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| CODECS.iter().any(|name| word.name == name));
        for word in &strays {
            let hint = if word.name == "crate" { "put it on the type" } else { "put it on the field itself" };
            errors.keep::<()>(Err(word.stray(hint)));
        }
        let len = codecs.iter().find(|word| word.name == "len");
        let codec = len.or(codecs.first());
        for other in codecs.iter().filter(|other| codec.is_some_and(|codec| codec.name != other.name)) {
            errors.on(other, second_codec(&codecs[0], other, len.is_some()));
        }
        // A misspelt word may be the very one that seems to be missing.
        if len.is_none() && strays.is_empty() {
            for word in [&keys, &alphabet].into_iter().flatten() {
                errors.on(word, format_args!("`{}` needs a length beside it, as in `len(0..=32)`", word.name));
            }
        }
        let mut inner = |word: &Option<Word>| {
            Box::new(match word.as_ref().map(|word| errors.keep(word.arguments())) {
                Some(list) => Self::parse_list(list, clamped, errors),
                None => Self::Plain,
            })
        };
        let (of_each, of_keys) = (inner(&each), inner(&keys));
        let coding = match (codec, &alphabet, each.as_ref().or(keys.as_ref())) {
            (None, _, None) => Ok(Self::Plain),
            (None, _, Some(_)) => Ok(Self::Each(of_each)),
            (Some(_), Some(_), Some(word)) if len.is_some() => {
                Err(syn::Error::new_spanned(word, "`alphabet` already says how each byte is sent: keep one of the two"))
            }
            (Some(word), Some(alphabet), None) if len.is_some() => word.range().and_then(|range| {
                alphabet.expressions().map(|[letters]| Self::Alphabet { range, letters: Box::new(letters) })
            }),
            (Some(word), ..) if len.is_some() => {
                word.range().map(|range| Self::Len { range, each: of_each, keys: of_keys })
            }
            (Some(word), ..) => match &each {
                Some(each) => Err(syn::Error::new_spanned(word, second_codec(each, word, false))),
                None => Self::single(word, clamped, errors),
            },
        };
        let coding = errors.keep(coding).filter(|_| errors.count() == before);
        if let (Some(word), Some(false)) = (clamp, coding.as_ref().map(Self::clamps)) {
            errors.on(word, "`clamp` needs a range to clamp to: it goes with `int(..)`, `quant(..)` or `half`");
        }
        coding.filter(|_| errors.count() == before).unwrap_or(Self::Broken)
    }

    fn parse_list(list: Option<TokenStream>, clamped: bool, errors: &mut Errors) -> Self {
        Self::parse(words::read(list, errors), clamped, errors)
    }

    /// A codec that is one word.
    fn single(word: &Word, clamp: bool, errors: &mut Errors) -> Result<Self> {
        Ok(match word.name.to_string().as_str() {
            "int" => Self::Int { range: word.range()?, clamp },
            "varint" => word.bare().map(|()| Self::Varint)?,
            "half" => word.bare().map(|()| Self::Half { clamp })?,
            "quant" => {
                let [range, step] = word.expressions()?;
                Self::Quant { range: word.bounds(range)?, step: Box::new(word.named(step, "step")?), clamp }
            }
            "angle" => Self::Angle { step: word.setting("step")? },
            "unit" => Self::Unit { bits: word.setting("bits")? },
            "quat" => Self::Quat { bits: word.setting("bits")? },
            "with" => Self::With(word.value()?),
            "axes" => {
                Self::Axes(word.groups()?.into_iter().map(|list| Self::parse_list(Some(list), clamp, errors)).collect())
            }
            _ => match syn::parse2::<Word>(word.arguments()?) {
                Ok(len) if len.name == "len" => Self::Serde(len.range()?),
                _ => return Err(word.misused()),
            },
        })
    }

    fn clamps(&self) -> bool {
        match self {
            Self::Int { clamp, .. } | Self::Half { clamp } | Self::Quant { clamp, .. } => *clamp,
            Self::Len { each, keys, .. } => each.clamps() || keys.clamps(),
            Self::Each(each) => each.clamps(),
            Self::Axes(axes) => axes.iter().any(Self::clamps),
            _ => false,
        }
    }

    /// Why a field with this coding cannot be a key, whatever its type.
    pub fn unfit_for_key(&self) -> Option<&'static str> {
        match self {
            Self::Half { .. } | Self::Quant { .. } | Self::Angle { .. } | Self::Unit { .. } | Self::Quat { .. } => {
                Some("a key must be exact, and a float is not: key by an integer, such as the number of a grid cell")
            }
            Self::With(_) | Self::Serde(_) => {
                Some("a key must be exact, and Lync cannot tell that of this codec: key by an integer, enum or string")
            }
            Self::Int { clamp: true, .. } => Some("a key must be exact, and `clamp` would merge keys: leave it out"),
            _ => None,
        }
    }
}

fn second_codec(first: &Word, second: &Word, has_len: bool) -> String {
    let (arguments, first, second) = (if second.bare().is_ok() { "" } else { "(..)" }, &first.name, &second.name);
    match has_len {
        true if second == "serde" => "the length goes inside: write `serde(len(0..=256))`".to_owned(),
        true => format!("beside `len`, the elements' codec goes inside `each`: write `each({second}{arguments})`"),
        false => {
            format!("`{first}` and `{second}` are both codecs: keep one, or give one for each component in `axes(..)`")
        }
    }
}
