//! A time between two ticks.

use crate::Tick;

/// A time on the server's timeline, in 256ths of a tick. It is a whole number so that both sides mean the very same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(pub(in crate::motion) i64);

impl Moment {
    pub(in crate::motion) const PER_TICK: i64 = 256;
    /// Before every tick, with room for arithmetic.
    pub(in crate::motion) const LONG_AGO: Self = Self(i64::MIN / 8);

    /// The last tick at or before this moment.
    pub fn tick(self) -> Tick {
        Tick((self.0 / Self::PER_TICK).max(0) as u64)
    }

    /// How far it is from that tick to the next: from 0 to below 1.
    pub fn fraction(self) -> f64 {
        self.since(self.tick().into()).max(0.0)
    }

    /// How many ticks later than `other` this is, which is negative if it is earlier.
    pub fn since(self, other: Self) -> f64 {
        self.0.saturating_sub(other.0) as f64 / Self::PER_TICK as f64
    }

    /// The moment so many ticks later, or earlier if they are negative.
    pub fn plus(self, ticks: f64) -> Self {
        Self(self.0.saturating_add((ticks * Self::PER_TICK as f64).round() as i64))
    }
}

impl From<Tick> for Moment {
    #[inline]
    fn from(tick: Tick) -> Self {
        Self(i64::try_from(tick.0).unwrap_or(i64::MAX).saturating_mul(Self::PER_TICK))
    }
}
