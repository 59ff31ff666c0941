//! The secret that holds a seat.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const PREFIX: &str = "seat";
const VERSION: u32 = 1;

/// The secret with which a guest takes its seat again: 128 bits from the host's operating system.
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

impl SeatKey {
    pub(super) fn generate() -> Self {
        Self(u128::from(entropy()) << 64 | u128::from(entropy()))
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

    /// Forgives case, quotes, spaces, line ends and a byte order mark.
    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = text.replace(|c: char| c.is_whitespace() || "\u{feff}\"'`".contains(c), "").to_ascii_lowercase();
        let parts = text.strip_prefix(PREFIX).and_then(|rest| rest.split_once('-'));
        let (version, digits) = parts.ok_or(KeyError::Malformed)?;
        match version.parse().map_err(|_| KeyError::Malformed)? {
            VERSION if digits.len() != 32 => Err(KeyError::Malformed),
            VERSION => u128::from_str_radix(digits, 16).map(Self).map_err(|_| KeyError::Malformed),
            other => Err(KeyError::Version(other)),
        }
    }
}
