//! A client's idea of the server's time.
//!
//! All of it hangs on one estimate, `heard`: the tick that is arriving at this instant, on average. Remote records are
//! drawn a *delay* behind it, and inputs are made a *lead* ahead of it. Each is the least that would have been enough
//! 99 times in 100 lately, measured in a way that does not depend on the delay or lead in use, so neither oscillates.

mod estimate;
mod fixed_step;
mod moment;

pub use fixed_step::FixedStep;
pub(super) use moment::LastDrawn;
pub use moment::Moment;

use crate::{Client, Tick};
use estimate::{Mean, Percentile, follow};
use std::time::Duration;

/// The furthest that anything is drawn past the last that is known of it, in seconds.
pub(super) const MAX_EXTRAPOLATION: f64 = 0.25;
/// The furthest that inputs are made ahead of the last tick heard, in seconds.
pub(super) const MAX_LEAD: f64 = 2.0;
/// Added to the delay and the lead, in ticks, so that what only just arrives in time does not decide them.
const MARGIN: f64 = 0.25;
/// If a larger share of ticks than this arrives incomplete, the delay grows to cover one lost value of a field with
/// `hz`.
const LOSSY: f64 = 0.004;

/// Gives a client its [`Clock`].
pub trait Clocked {
    /// The clock that all of the client's motion entries share. It stands still in a schema that has none.
    fn clock(&mut self) -> &mut Clock;
}

impl Clocked for Client {
    fn clock(&mut self) -> &mut Clock {
        self.shared()
    }
}

/// A client's estimate of the server's time, which moves on at each `receive`.
///
/// Its times never go back during a connection. They follow drift by running up to a tenth faster or slower, and
/// skip ahead or wait only when they are over a quarter of a second out, as after a stall.
#[derive(Default)]
pub struct Clock {
    fixed_delay: Option<Duration>,
    /// The most ticks, less one, from one value of an interpolated field to the next.
    slack: u64,
    /// How many connections the clock has followed.
    epoch: u64,
    connected: bool,
    last_drawn: LastDrawn,
    run: ConnectionClock,
}

/// What the clock knows of one connection. Its times are in ticks, and those on the server's timeline count from
/// `origin`.
#[derive(Default)]
struct ConnectionClock {
    hz: f64,
    origin: Tick,
    round_trip: Duration,
    /// The longer of the round trip and the time to an acknowledgement.
    answer: f64,
    /// The client's own time, and the last length of a frame.
    now: f64,
    frame: f64,
    /// The latest tick that has come.
    newest: Tick,
    /// The latest tick that records can be drawn up to.
    whole: Tick,
    /// The share of ticks that did not arrive whole.
    loss: f64,
    /// The client's own time less `heard`.
    offset: Mean,
    delay: Percentile,
    lead: Percentile,
    server_time: f64,
    render_time: f64,
    input_time: f64,
}

impl Clock {
    /// The longest delay that can be fixed.
    pub const MAX_DELAY: Duration = Duration::from_secs(10);

    /// Where the server is at this instant.
    pub fn server_time(&self) -> Moment {
        self.run.moment(self.run.server_time)
    }

    /// The moment at which remote records are drawn.
    pub fn render_time(&self) -> Moment {
        self.run.moment(self.run.render_time)
    }

    /// The moment whose tick the latest input is for: just far enough ahead that it arrives in time.
    pub fn input_time(&self) -> Moment {
        self.run.moment(self.run.input_time)
    }

    /// The round trip to the server.
    pub fn round_trip(&self) -> Duration {
        self.run.round_trip
    }

    /// How long after a tick arrives it is drawn, on average.
    pub fn delay(&self) -> Duration {
        Duration::try_from_secs_f64((self.run.heard() - self.run.render_time) / self.run.hz).unwrap_or_default()
    }

    /// Fixes the [`delay`](Self::delay), at up to [`MAX_DELAY`](Self::MAX_DELAY). With `None`, the default, it adapts
    /// to jitter, loss and the lowest `hz` of any interpolated field.
    pub fn set_delay(&mut self, delay: Option<Duration>) {
        self.fixed_delay = delay.map(|delay| delay.min(Self::MAX_DELAY));
    }

    /// Brings a client's clock up to date. Every entry does so, and all but the first in a frame change nothing.
    pub(super) fn advance(client: &mut Client) -> &mut Self {
        let mut clock = std::mem::take(&mut client.clock().run);
        let (connected, was_connected) = (client.is_connected(), client.clock().connected);
        if connected && !was_connected {
            clock = ConnectionClock::start(client);
        }
        let Self { fixed_delay, slack, .. } = *client.clock();
        if connected {
            clock.observe(client, fixed_delay, slack);
        }
        let own = client.clock();
        (own.run, own.connected) = (clock, connected);
        own.epoch += u64::from(connected && !was_connected);
        own
    }

    /// Names the present or last connection. It is zero before the first.
    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn last_drawn(&self) -> &LastDrawn {
        &self.last_drawn
    }

    /// Makes room in the delay for a field that is published every `period` ticks.
    pub(super) fn allow_for(&mut self, period: u64) {
        self.slack = self.slack.max(period - 1);
    }

    /// The ticks in the last frame that took any time.
    pub(super) fn frame(&self) -> f64 {
        self.run.frame
    }

    /// What a lead is measured from.
    pub(super) fn heard(&self) -> Moment {
        if self.run.is_local() { self.run.newest.into() } else { self.run.moment(self.run.heard()) }
    }

    /// Notes that an input was, or would have been, in time with a lead of so many ticks.
    pub(super) fn lead_needed(&mut self, ticks: f64) {
        // More than this was an outage, which says nothing of the link that came back.
        if ticks <= self.run.answer + self.run.far() {
            self.run.lead.push(ticks.max(1.0));
        }
    }
}

impl ConnectionClock {
    fn start(client: &Client) -> Self {
        let (hz, tick) = (f64::from(client.tick_hz()), client.tick());
        let (now, round_trip) = (client.now().as_secs_f64() * hz, client.round_trip().unwrap_or_default());
        let mut run = Self { hz, origin: tick, round_trip, now, newest: tick, ..Self::default() };
        run.offset.value = now;
        run.guess();
        run.server_time = round_trip.as_secs_f64() * hz / 2.0;
        (run.render_time, run.input_time) = (-run.delay.level() - MARGIN, run.lead.level() + MARGIN);
        run
    }

    fn guess(&mut self) {
        let spare = if self.is_local() { 0.0 } else { 1.0 };
        self.delay.restart(1.5 * spare);
        self.lead.restart(self.round_trip.as_secs_f64() * self.hz + 1.0 + spare);
    }

    fn observe(&mut self, client: &Client, fixed_delay: Option<Duration>, slack: u64) {
        self.round_trip = client.round_trip().unwrap_or_default();
        self.answer = self.round_trip.max(client.answer_time().unwrap_or_default()).as_secs_f64() * self.hz;
        self.measure_delay(client);
        let now = client.now().as_secs_f64() * self.hz;
        let elapsed = (now - std::mem::replace(&mut self.now, now)).max(0.0);
        self.frame = if elapsed > 0.0 { elapsed } else { self.frame };
        if client.tick() > self.newest {
            self.newest = client.tick();
            if self.offset.push(now - self.ticks(self.newest), self.far()) {
                self.guess();
            }
        }

        let (heard, newest, far) = (self.heard(), self.ticks(self.newest), self.far());
        let waits = if self.loss > LOSSY { 2 * slack } else { slack };
        let adapted = self.delay.level() + MARGIN + waits as f64;
        let delay = fixed_delay.map_or(adapted, |delay| delay.as_secs_f64() * self.hz);
        let one_way = self.round_trip.as_secs_f64() * self.hz / 2.0;
        self.server_time = follow(self.server_time, elapsed, heard + one_way, far);
        self.render_time =
            follow(self.render_time, elapsed, heard - delay, far).min(newest + MAX_EXTRAPOLATION * self.hz);
        let input_time = if self.is_local() {
            // The server's very next tick can take the input. A tick is heard half a frame after it falls due.
            let phase = (heard - newest + self.frame.min(1.0) / 2.0).clamp(0.0, 0.996);
            self.input_time.max(newest + self.lead.level().ceil() + phase)
        } else {
            follow(self.input_time, elapsed, heard + self.lead.level() + MARGIN, far)
        };
        self.input_time = input_time.min(newest + (MAX_LEAD * self.hz).min(self.lead.level() + 2.0 * far));
    }

    /// Samples the delay that drawing needs. When a new whole tick arrives, the last frame was the one that came
    /// closest to running out of values, so its distance from the whole tick before is the delay that would just have
    /// done.
    fn measure_delay(&mut self, client: &Client) {
        // While the budget binds no tick is whole, and values are rare enough to be worth waiting for.
        let whole = client.whole_ticks().last().max(client.tick() - self.far() as u64);
        if whole <= self.whole {
            return;
        }
        let before = std::mem::replace(&mut self.whole, whole);
        let needed = self.heard() - self.ticks(before);
        if client.is_synced() && before > self.origin && needed < 1.5 * self.far() {
            self.delay.push(needed.max(0.0));
            self.loss += (f64::from(u8::from(whole > before + 1)) - self.loss) / 128.0;
        }
    }

    /// Whether the server is in this process.
    fn is_local(&self) -> bool {
        self.round_trip.is_zero()
    }

    fn heard(&self) -> f64 {
        self.now - self.offset.value
    }

    /// An error that is no longer jitter or drift.
    fn far(&self) -> f64 {
        (0.25 * self.hz).max(3.0)
    }

    fn ticks(&self, tick: Tick) -> f64 {
        Moment::from(tick).since(self.origin.into())
    }

    fn moment(&self, ticks: f64) -> Moment {
        Moment::from(self.origin).plus(ticks)
    }
}
