//! How far behind an owner's clock the server plays that owner's moves. Every time here is in ticks.
//!
//! The two clocks have no common origin. So a *lag*, the server's time less the owner's, means nothing alone, and only
//! differences between lags are waits.

use crate::Tick;
use std::time::Duration;

/// The longest that a move waits on the server, unless one tick is longer.
const MAX_WAIT: Duration = Duration::from_millis(100);
/// How much of a hitch the game's loop may make up for with ticks in quick succession, as `FixedStep` does.
const CATCH_UP: Duration = Duration::from_millis(250);
/// A lag is remembered for one or two times this many ticks in which moves arrived.
const WINDOW: u32 = 128;
/// If every move is too late to be waited for in this many ticks running, the path or a clock has changed.
const STRAYS: u32 = 8;
/// By how much a lag can grow in a tick, because the owner's clock is slower than the server's.
const DRIFT: f64 = 0.02;
/// For how many seconds the least lag is trusted after a move has had it, or has come within [`CONFIRMS`] ticks of it.
/// Over jitter few moves do, and a bound that rose between them would have to fall back at once.
const TRUST: f64 = 1.0;
const CONFIRMS: f64 = 0.25;

/// The server's time, evened out. Viewers draw ticks at equal distances, however unevenly the game's loop ran them.
pub(super) struct TickClock {
    hz: f64,
    pub tick: Tick,
    /// The time of the last `receive`.
    pub real: f64,
    pub now: f64,
    /// The time that one of the server's ticks really takes, which is over 1 if it cannot keep up.
    pub step: f64,
    pub max_wait: f64,
}

impl TickClock {
    pub fn new(tick_hz: u32) -> Self {
        let hz = f64::from(tick_hz);
        let max_wait = (MAX_WAIT.as_secs_f64() * hz).max(1.0);
        Self { hz, tick: Tick::ZERO, real: 0.0, now: 0.0, step: 1.0, max_wait }
    }

    /// Moves on to `tick`, with an alpha-beta filter.
    pub fn advance(&mut self, tick: Tick, time: Duration) {
        let real = time.as_secs_f64() * self.hz;
        let ticks = tick.since(self.tick);
        if ticks == 0 {
            self.real = real;
            return;
        }
        let is_next = ticks == 1 && self.tick != Tick::ZERO;
        // Ticks that catch up take no time, and should each be a whole step all the same.
        let gain = (real - self.real).clamp(0.0, 1.0);
        (self.tick, self.real) = (tick, real);
        self.now = (self.now + self.step).max(real - CATCH_UP.as_secs_f64() * self.hz);
        let error = real - self.now;
        if !is_next || error < -self.max_wait {
            self.now = real;
        } else {
            self.now += gain * error / 8.0;
            self.step = (self.step + gain * error.min(1.0) / 128.0).clamp(0.25, 4.0);
        }
    }
}

#[derive(Clone, Copy)]
struct Lags {
    /// The least with which a move arrived.
    least: f64,
    /// The least with which no object would have run out of moves.
    needed: f64,
}

impl Default for Lags {
    fn default() -> Self {
        Self { least: f64::INFINITY, needed: f64::NEG_INFINITY }
    }
}

/// The lag of one client's jitter buffer: the least that would have been enough lately. On a steady link that is the
/// lag with which moves arrive, so that none waits.
#[derive(Default)]
pub(super) struct Jitter {
    /// The present window, and the one before.
    windows: [Lags; 2],
    /// The least lag, which bounds the wait, and until when it is trusted. From then on it counts as [`DRIFT`] longer
    /// in each tick, until a move is as quick.
    quickest: Option<(f64, f64)>,
    ticks: u32,
    strays: u32,
    last_tick: Tick,
    is_lossy: bool,
}

impl Jitter {
    /// Notes that an object's latest move, of the time `at`, has arrived. `before` is the time of its latest until
    /// now, unless it has rested in between.
    pub fn observe(&mut self, clock: &TickClock, at: f64, before: Option<f64>, is_lossy: bool) {
        let is_new_tick = std::mem::replace(&mut self.last_tick, clock.tick) != clock.tick;
        let lag = clock.real - at;
        let is_stray = lag > self.most(clock);
        self.strays = if is_stray { self.strays + u32::from(is_new_tick) } else { 0 };
        if lag < self.least_now(clock) - clock.max_wait || self.strays == STRAYS {
            *self = Self { last_tick: clock.tick, ..Self::default() };
        } else if is_stray {
            return;
        }
        self.ticks += u32::from(is_new_tick);
        if self.ticks == WINDOW {
            (self.windows, self.ticks) = ([Lags::default(), self.windows[0]], 0);
        }
        self.is_lossy = is_lossy;
        if lag < self.least_now(clock) + CONFIRMS {
            self.quickest = Some((lag.min(self.least_now(clock)), clock.real + TRUST * clock.hz));
        }
        self.windows[0].least = self.windows[0].least.min(lag);
        // In the last tick the object could be played no further than `before`. A gap that no allowed wait would have
        // bridged was an outage, which says nothing of the link that came back.
        let bridged = before.map(|before| clock.now - clock.step - before);
        let bridged = bridged.filter(|&lag| lag <= self.most(clock) + clock.step).unwrap_or(f64::NEG_INFINITY);
        self.windows[0].needed = self.windows[0].needed.max(clock.now - at).max(bridged);
    }

    /// The owner's time that its objects should be played up to in this tick.
    pub fn goal(&self, clock: &TickClock) -> f64 {
        // Writes that have been uneven will some day be more so, and a lossy link will lose one more in a row.
        let needed = self.windows[0].needed.max(self.windows[1].needed);
        let margin = if self.is_lossy { 1.0 } else { (needed - self.least()).clamp(0.0, 1.0) };
        clock.now - (needed + margin).min(self.most(clock))
    }

    /// The owner's time that they must be played up to, so that no move waits too long.
    pub fn deadline(&self, clock: &TickClock) -> f64 {
        clock.now - self.most(clock)
    }

    fn least(&self) -> f64 {
        self.windows[0].least.min(self.windows[1].least)
    }

    /// The least lag with which a move could arrive in this tick.
    fn least_now(&self, clock: &TickClock) -> f64 {
        self.quickest.map_or(f64::INFINITY, |(lag, until)| lag + DRIFT * (clock.real - until).max(0.0))
    }

    fn most(&self, clock: &TickClock) -> f64 {
        self.least_now(clock) + clock.max_wait
    }
}
