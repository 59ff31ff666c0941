//! The secret that holds a seat, and how a guest proves that it has it.
//!
//! When a guest confirms, both ends derive the key from a seed that it sends. A guest that comes back cannot be sure
//! whom it has reached, so it never sends the seed again. It answers a challenge with an HMAC, which is useless on any
//! other connection: the challenge differs there, and so does the channel binding if the challenge was passed on.

use hmac::{Hmac, Mac};
use lync_codec::ClientId;
use lync_runtime::__private::clean_pasted;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use std::fmt;
use std::str::FromStr;

const PREFIX: &str = "seat";
const VERSION: u32 = 1;
const DIGITS: usize = 32;

/// The secret with which a guest takes its seat again: 128 random bits.
///
/// Store its `Display` text when the match starts, and parse that after a restart. `Debug` does not show it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeatKey(u128);

/// Why a text is not a [`SeatKey`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// It has the wrong shape.
    #[error("this is not a seat key, which is `{PREFIX}{VERSION}-` and 32 hexadecimal digits")]
    Malformed,
    /// It has another format version.
    #[error("this seat key has format version {0}, and this release of Lync reads version {VERSION}")]
    Version(u32),
}

/// What a guest sends when it confirms. The key depends on the connection too. Otherwise a server at which the guest
/// had confirmed could give the real host the same key, and the guest would later claim a place that both can prove.
#[derive(Serialize, Deserialize)]
pub(super) struct KeySeed {
    secret: SeatKey,
    /// The channel binding at the guest's end, if its transport has one.
    binding: Option<[u8; 32]>,
}

impl KeySeed {
    pub fn generate(binding: Option<[u8; 32]>) -> Self {
        Self { secret: SeatKey::generate(), binding }
    }

    /// The key at the end whose channel binding is `ours`. The guest's word counts only where that end has none.
    pub fn key(&self, ours: Option<[u8; 32]>) -> SeatKey {
        let binding = self.binding.map(|theirs| ours.unwrap_or(theirs));
        let tag = self.secret.mac().chain_update(binding.as_slice().as_flattened()).finalize().into_bytes();
        SeatKey(u128::from_le_bytes(std::array::from_fn(|index| tag[index])))
    }
}

/// What the host asks one connection to sign.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Challenge([u8; 32]);

/// A guest's answer to a [`Challenge`].
#[derive(Serialize, Deserialize)]
pub(super) struct Proof {
    /// The channel binding at the guest's end, if its transport has one.
    binding: Option<[u8; 32]>,
    tag: [u8; 32],
}

impl Proof {
    /// Whether it was made on another connection than the one with this binding.
    pub fn is_relayed(&self, binding: Option<[u8; 32]>) -> bool {
        self.binding.zip(binding).is_some_and(|(theirs, ours)| theirs != ours)
    }
}

impl SeatKey {
    pub(super) fn generate() -> Self {
        Self(u128::from(entropy()) << 64 | u128::from(entropy()))
    }

    /// A challenge that differs for each connection, and that nobody can foresee without this key. It covers the
    /// channel binding, so that an answer fails once the connection has ended and has no binding left to compare.
    pub(super) fn challenge(self, client: ClientId, binding: Option<[u8; 32]>) -> Challenge {
        let mac = self.mac().chain_update(client.raw().to_le_bytes()).chain_update(binding.as_slice().as_flattened());
        Challenge(mac.finalize().into_bytes().into())
    }

    pub(super) fn prove(self, challenge: Challenge, binding: Option<[u8; 32]>) -> Proof {
        Proof { binding, tag: self.proof_mac(challenge, binding).finalize().into_bytes().into() }
    }

    pub(super) fn verifies(self, challenge: Challenge, proof: &Proof) -> bool {
        self.proof_mac(challenge, proof.binding).verify_slice(&proof.tag).is_ok()
    }

    fn proof_mac(self, challenge: Challenge, binding: Option<[u8; 32]>) -> Hmac<Sha256> {
        self.mac().chain_update(challenge.0).chain_update(binding.as_slice().as_flattened())
    }

    fn mac(self) -> Hmac<Sha256> {
        Hmac::new_from_slice(&self.0.to_le_bytes()).expect("HMAC takes a key of any length")
    }
}

/// Bits that nobody can guess.
pub(super) fn entropy() -> u64 {
    getrandom::u64().expect("the operating system has a source of randomness")
}

impl fmt::Display for SeatKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{VERSION}-{:032x}", self.0)
    }
}

impl fmt::Debug for SeatKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SeatKey(..)")
    }
}

impl FromStr for SeatKey {
    type Err = KeyError;

    /// Takes a key as people paste it: in either case, in quotes, wrapped over lines, or among other words.
    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = clean_pasted(text).to_ascii_lowercase();
        let mut outcome = Err(KeyError::Malformed);
        for after_prefix in text.split(PREFIX).skip(1) {
            if outcome == Err(KeyError::Malformed) {
                outcome = read(after_prefix);
            }
        }
        outcome
    }
}

/// Reads the version and the digits at the start of `text`, which may go on with other words.
fn read(text: &str) -> Result<SeatKey, KeyError> {
    let (version, rest) = text.split_once('-').ok_or(KeyError::Malformed)?;
    match version.trim().parse().map_err(|_| KeyError::Malformed)? {
        VERSION => {}
        other => return Err(KeyError::Version(other)),
    }
    let mut digits = String::new();
    for word in rest.split(|c: char| !c.is_alphanumeric()) {
        if digits.len() < DIGITS {
            digits += word;
        }
    }
    if digits.len() != DIGITS {
        return Err(KeyError::Malformed);
    }
    u128::from_str_radix(&digits, 16).map(SeatKey).map_err(|_| KeyError::Malformed)
}
