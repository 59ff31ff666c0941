//! The short code that friends type.

use lync_derive::Codec;
use lync_runtime::__private::clean_pasted;
use std::{fmt, str::FromStr};

/// No two of these look alike, and every other letter looks like one of them.
const SYMBOLS: &[u8; 28] = b"0123456789ACDEFHJKMNPQRTVWXY";
const BASE: u64 = SYMBOLS.len() as u64;
const LENGTH: usize = 8;
const COUNT: u64 = BASE.pow(LENGTH as u32);
const MAX_TEXT: usize = 1024;

/// An invite code, such as `K7QM-2XHD`.
///
/// `parse` takes it as people type and paste it: in either case, with any spaces, dashes and quotes, with a
/// look-alike such as `O` for `0`, after a label or inside a sentence.
#[derive(Codec, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[lync(crate = crate::api)]
pub struct Code(#[lync(int(0..=COUNT - 1))] u64);

/// Why a text is not a [`Code`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeError {
    /// It has too few or too many letters and digits.
    #[error("a code has {LENGTH} letters and digits, such as K7QM-2XHD, and this has {0}")]
    Length(usize),
    /// It has a letter that looks like none in a code.
    #[error("a code has only the letters A to Z and digits, and this has {0:?}")]
    Character(char),
    /// It holds more than one code.
    #[error("this has more than one code; give only the one to join")]
    Several,
    /// It is far longer than any code.
    #[error("this is not a code: it is longer than {MAX_TEXT} bytes")]
    TooLong,
}

impl Code {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const LAST: Self = Self(COUNT - 1);

    pub(crate) fn from_random(bits: u64) -> Self {
        Self(bits % COUNT)
    }
}

/// The value of the symbol that `letter` is, or looks like.
fn value(letter: char) -> Option<u64> {
    // After each Latin letter come its Cyrillic and Greek twins.
    let symbol = match letter.to_uppercase().next()? {
        'O' | '\u{41e}' | '\u{39f}' | 'Ø' => '0',
        'I' | '\u{406}' | '\u{399}' | 'İ' | 'L' => '1',
        'Z' | '\u{396}' => '2',
        '\u{417}' => '3',
        'S' | '\u{405}' if letter != 'ß' => '5',
        'G' => '6',
        'B' | '\u{412}' | '\u{392}' => '8',
        '\u{410}' | '\u{391}' => 'A',
        '\u{421}' => 'C',
        '\u{415}' | '\u{395}' => 'E',
        '\u{41d}' | '\u{397}' => 'H',
        '\u{408}' => 'J',
        '\u{41a}' | '\u{39a}' => 'K',
        '\u{41c}' | '\u{39c}' => 'M',
        '\u{39d}' => 'N',
        '\u{420}' | '\u{3a1}' => 'P',
        '\u{422}' | '\u{3a4}' => 'T',
        'U' => 'V',
        '\u{425}' | '\u{3a7}' | '×' => 'X',
        '\u{423}' | '\u{3a5}' => 'Y',
        other => other,
    };
    SYMBOLS.iter().position(|&known| char::from(known) == symbol).map(|at| at as u64)
}

/// Whether `letter` stands for a symbol. Editors turn the `x` of `2x4` into a times sign.
fn is_meant(letter: char) -> bool {
    letter == '×' || letter.is_alphanumeric()
}

/// The code that all the letters and digits of `text` make.
fn read(text: &str) -> Result<Code, CodeError> {
    let values = text.chars().filter(|&c| is_meant(c)).map(|c| value(c).ok_or(CodeError::Character(c)));
    match values.collect::<Result<Vec<u64>, _>>()? {
        values if values.len() == LENGTH => Ok(Code(values.iter().fold(0, |code, value| code * BASE + value))),
        values => Err(CodeError::Length(values.len())),
    }
}

/// The codes among other words. Any eight letters spell one, so the surest signs are tried first: a code exactly as it
/// is printed, then all that follows a label, then two groups of four, and then eight symbols with a digit among them.
fn search(text: &str) -> Vec<Code> {
    let codes_where = |is_likely: fn(&str, Code) -> bool| {
        let words = text.split(|c| !is_meant(c) && c != '-').map(|word| word.trim_matches('-'));
        words.filter_map(|word| read(word).ok().filter(|&code| is_likely(word, code))).collect()
    };
    let attempts: [Vec<Code>; 4] = [
        codes_where(|word, code| word == code.to_string()),
        text.rsplit_once([':', '=']).and_then(|(_, labelled)| read(labelled).ok()).into_iter().collect(),
        codes_where(|word, _| word.split('-').all(|group| group.chars().count() == LENGTH / 2)),
        codes_where(|word, _| word.contains(|c: char| c.is_ascii_digit())),
    ];
    attempts.into_iter().find(|codes| !codes.is_empty()).unwrap_or_default()
}

impl FromStr for Code {
    type Err = CodeError;

    fn from_str(text: &str) -> Result<Self, CodeError> {
        if text.len() > MAX_TEXT {
            return Err(CodeError::TooLong);
        }
        let text = clean_pasted(text);
        read(&text).or_else(|error| match &search(&text)[..] {
            [] => Err(error),
            [code, others @ ..] if others.iter().all(|other| other == code) => Ok(*code),
            _ => Err(CodeError::Several),
        })
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = |place: usize| char::from(SYMBOLS[(self.0 / BASE.pow(place as u32) % BASE) as usize]);
        let mut text: String = (0..LENGTH).rev().map(symbol).collect();
        text.insert(LENGTH / 2, '-');
        f.pad(&text)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({self})")
    }
}
