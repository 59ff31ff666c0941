//! The one rate limiter: a bucket that spending fills and time drains.

use std::time::Duration;

/// How fast something may be spent. The sums are whole numbers, so no rounding lets one more or one less through.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// How much is forgiven in each `period`.
    pub amount: u64,
    /// See `amount`.
    pub period: Duration,
    /// How much may come at once.
    pub burst: u64,
}

impl Rate {
    /// So much a second, of which what is forgiven in `saved` may come at once.
    #[inline]
    pub fn per_second(amount: u64, saved: Duration) -> Self {
        Self { amount, period: Duration::from_secs(1), burst: (amount as f64 * saved.as_secs_f64()) as u64 }
    }

    /// One in each `period`, after a burst.
    pub const fn one_in(period: Duration, burst: u64) -> Self {
        Self { amount: 1, period, burst }
    }

    /// An amount in the unit of a bucket's level, of which `self.amount` drain in each nanosecond.
    #[inline]
    fn scaled(self, amount: u64) -> u128 {
        product(amount, nanos(self.period))
    }
}

/// What one spender has spent and has not been forgiven. It starts empty, and its [`Rate`] may change but for the period.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bucket {
    level: u128,
    /// In nanoseconds.
    at: u64,
}

impl Bucket {
    /// Whether `amount` more would be within the burst.
    #[inline]
    pub fn has_room(&self, amount: u64, now: Duration, rate: Rate) -> bool {
        self.excess(amount, now, rate) == 0
    }

    /// How much more would be within the burst.
    pub(crate) fn room(&self, now: Duration, rate: Rate) -> u64 {
        (rate.scaled(rate.burst).saturating_sub(self.level(now, rate)) / rate.scaled(1).max(1)) as u64
    }

    /// Spends `amount`, even past the burst, which then takes the longer to be forgiven.
    #[inline]
    pub fn spend(&mut self, amount: u64, now: Duration, rate: Rate) {
        *self = Self { level: self.level(now, rate).saturating_add(rate.scaled(amount)), at: self.at.max(nanos(now)) };
    }

    /// Spends whatever room there is.
    #[inline]
    pub(crate) fn exhaust(&mut self, now: Duration, rate: Rate) {
        *self = Self { level: self.level(now, rate).max(rate.scaled(rate.burst)), at: self.at.max(nanos(now)) };
    }

    /// Spends `amount` if there is room for it, and returns whether there was.
    #[inline]
    pub fn try_spend(&mut self, amount: u64, now: Duration, rate: Rate) -> bool {
        let has_room = self.has_room(amount, now, rate);
        if has_room {
            self.spend(amount, now, rate);
        }
        has_room
    }

    /// How long until there is room for one more, unless there is now.
    pub fn wait(&self, now: Duration, rate: Rate) -> Option<Duration> {
        let nanos = self.excess(1, now, rate).div_ceil(rate.amount.max(1).into());
        (nanos > 0).then(|| Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX)))
    }

    /// Whether all has been forgiven, so that the bucket need not be kept.
    pub fn is_empty(&self, now: Duration, rate: Rate) -> bool {
        self.level(now, rate) == 0
    }

    #[inline]
    fn excess(&self, amount: u64, now: Duration, rate: Rate) -> u128 {
        self.level(now, rate).saturating_add(rate.scaled(amount)).saturating_sub(rate.scaled(rate.burst))
    }

    #[inline]
    fn level(&self, now: Duration, rate: Rate) -> u128 {
        self.level.saturating_sub(product(rate.amount, nanos(now).saturating_sub(self.at)))
    }
}

/// An amount times some nanoseconds, which cannot overflow.
#[inline]
fn product(amount: u64, nanos: u64) -> u128 {
    u128::from(amount) * u128::from(nanos)
}

#[inline]
fn nanos(time: Duration) -> u64 {
    time.as_secs().saturating_mul(1_000_000_000).saturating_add(time.subsec_nanos().into())
}
