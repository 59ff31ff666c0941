//! Strings: UTF-8 with `len(..)`, and fewer bits for each letter with `alphabet("..")`.

use super::length::{Len, Length};
use crate::coding::{Coding, Setting, take_up_to};
use crate::error::Shown;
use crate::facts::Facts;
use crate::{DecodeError, Describer, Sink, Source, ValueError, bits_for};

/// How many letters of a refused string an error shows.
const SHOWN: usize = 40;

#[inline]
fn put_len(length: Length, bytes: &[u8], sink: &mut impl Sink) -> Result<(), ValueError> {
    #[cold]
    #[inline(never)]
    fn refuse(length: Length, bytes: &[u8]) -> ValueError {
        let (text, len) = (String::from_utf8_lossy(bytes), bytes.len());
        ValueError::invalid(format_args!("\"{}\" has {len} bytes, outside {length}", Shown(&text, SHOWN)))
    }
    if length.try_put(bytes.len(), sink) { Ok(()) } else { Err(refuse(length, bytes)) }
}

#[inline]
fn utf8(bytes: Vec<u8>) -> Result<String, DecodeError> {
    String::from_utf8(bytes).map_err(|_| DecodeError::invalid("the string is not UTF-8"))
}

#[diagnostic::do_not_recommend]
impl<F: Setting<Length, N>, const N: usize> Coding<String> for Len<F, N> {
    const FACTS: Facts = F::VALUE.of(Facts::fixed(8)).keyable(true);

    #[inline]
    fn encode(value: &String, sink: &mut impl Sink) -> Result<(), ValueError> {
        put_len(F::VALUE, value.as_bytes(), sink)?;
        sink.put_bytes(value.as_bytes());
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<String, DecodeError> {
        utf8(F::VALUE.take_bytes(source)?)
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("string({})", F::VALUE), <Self as Coding<String>>::FACTS);
    }

    #[inline]
    fn same(a: &String, b: &String) -> bool {
        a == b
    }
}

/// What `len(..), alphabet("..")` says.
pub struct Letters {
    length: Length,
    letters: &'static str,
    /// Each byte's place in `letters`, or `ABSENT`.
    codes: [u8; 256],
    mistake: Option<&'static str>,
}

impl Letters {
    const ABSENT: u8 = u8::MAX;

    pub const fn new(length: Length, letters: &'static str) -> Self {
        let (mut codes, mut mistake, mut code) = ([Self::ABSENT; 256], None, 0);
        while code < letters.len() {
            let letter = letters.as_bytes()[code] as usize;
            if codes[letter] != Self::ABSENT {
                mistake = Some("a letter is in this alphabet twice: list each once, and spell ranges out in full");
            }
            codes[letter] = code as u8;
            code += 1;
        }
        if !letters.is_ascii() {
            mistake = Some("an alphabet holds only ASCII: for other text, leave `alphabet` out");
        } else if letters.len() < 2 {
            mistake = Some("an alphabet needs at least two letters, as in `alphabet(\"0123456789\")`");
        }
        Self { length, letters, codes, mistake }
    }

    #[inline]
    const fn highest(&self) -> u64 {
        self.letters.len().saturating_sub(1) as u64
    }

    const fn facts(&self) -> Facts {
        self.length.of(Facts::fixed(bits_for(self.highest()))).flawed(self.mistake)
    }

    #[inline]
    fn encode(&self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), ValueError> {
        put_len(self.length, bytes, sink)?;
        for (index, &byte) in bytes.iter().enumerate() {
            match self.codes[usize::from(byte)] {
                Self::ABSENT => return Err(self.refuse(bytes, index)),
                code => sink.put(code.into(), bits_for(self.highest())),
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn refuse(&self, bytes: &[u8], index: usize) -> ValueError {
        let text = String::from_utf8_lossy(bytes);
        // All before `index` is ASCII, so it counts letters as well as bytes.
        let (letter, letters) = (text.chars().nth(index).unwrap_or_default(), self.letters);
        ValueError::invalid(format_args!("\"{}\" has {letter:?}, which is not in {letters:?}", Shown(&text, SHOWN)))
    }

    #[inline]
    fn decode(&self, source: &mut impl Source) -> Result<Vec<u8>, DecodeError> {
        let mut bytes = vec![0; self.length.take(bits_for(self.highest()) as usize, source)?];
        for byte in &mut bytes {
            *byte = self.letters.as_bytes()[take_up_to(source, self.highest())? as usize];
        }
        Ok(bytes)
    }
}

codings! {
    /// `len(..), alphabet("..")`: each letter as its place in the alphabet.
    Alphabet;
}

macro_rules! spelt {
    ($($type:ty, keyable: $keyable:literal, $from_bytes:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<F: Setting<&'static Letters, N>, const N: usize> Coding<$type> for Alphabet<F, N> {
            const FACTS: Facts = F::VALUE.facts().keyable($keyable);

            #[inline]
            fn encode(value: &$type, sink: &mut impl Sink) -> Result<(), ValueError> {
                F::VALUE.encode(value.as_ref(), sink)
            }

            #[inline]
            fn decode(source: &mut impl Source) -> Result<$type, DecodeError> {
                F::VALUE.decode(source).and_then($from_bytes)
            }

            fn describe(describer: &mut Describer) {
                let Letters { length, letters, .. } = F::VALUE;
                describer.facts(format_args!("string({length}), alphabet({letters:?})"), F::VALUE.facts());
            }

            #[inline]
            fn same(a: &$type, b: &$type) -> bool {
                a == b
            }
        }
    )*};
}
spelt! {
    String, keyable: true, utf8;
    Vec<u8>, keyable: false, Ok;
}
