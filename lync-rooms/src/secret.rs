//! Random values that prove who someone is.

use crate::Code;
use lync_derive::Codec;
use ring::digest::{SHA256, digest};
use std::fmt;

/// 128 bits that nobody can guess.
#[derive(Codec, Clone, Copy, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub(crate) struct Secret([u8; 16]);

/// The hash of a [`Secret`]. It can be stored and compared without giving the secret away.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[lync(crate = crate::api)]
pub(crate) struct Fingerprint([u64; 4]);

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has a source of randomness");
    bytes
}

impl Secret {
    pub fn new() -> Self {
        Self(random())
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.0)
    }
}

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = digest(&SHA256, bytes);
        let (words, _) = hash.as_ref().as_chunks();
        Self(std::array::from_fn(|at| u64::from_le_bytes(words[at])))
    }

    /// A room's code follows from its host's secret, so the host keeps it from one lobby to the next, and nobody can
    /// ask for a code of their choice.
    pub fn code(&self) -> Code {
        Code::from_random(self.0[0])
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
