//! A client's idea of the server's time.
//!
//! All of it hangs on one estimate, `heard`: the tick that is arriving at this instant, on average. Remote records are
//! drawn a *delay* behind it, and inputs are made a *lead* ahead of it. Each is the least that would have been enough
//! 99 times in 100 lately, measured in a way that does not depend on the delay or lead in use, so neither oscillates.

mod arrivals;
mod estimate;
mod fixed_step;
mod moment;
mod timelines;

pub use fixed_step::FixedStep;
pub use moment::Moment;
pub(super) use timelines::{Lags, ReadFlag, Seen, Watched};

use crate::client::Currency;
use crate::{Client, Tick};
use arrivals::Arrivals;
use estimate::{Percentile, SLEW, follow};
use lync_codec::__private::SetNumber;
use std::time::Duration;
use timelines::{Conditions, Timeline};

/// The furthest that anything is drawn past the last that is known of it, in seconds.
pub(super) const MAX_EXTRAPOLATION: f64 = 0.25;
/// The furthest that inputs are made ahead of the last tick heard, in seconds.
pub(super) const MAX_LEAD: f64 = 2.0;
/// A frame of more seconds than this is a stall.
pub(super) const STALL: f64 = 0.25;
/// Added to the delay and the lead, in ticks, so that what only just arrives in time does not decide them.
const MARGIN: f64 = 0.25;
/// If a larger share of ticks than this arrives incomplete, a set's lag grows to cover one lost value of a field
/// with `hz`.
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
/// Its times never go back during a connection. They run at the rate that the server really ticks at, mend an error by
/// running up to a tenth faster or slower than that, and skip ahead or wait only when they are over a quarter of a
/// second out, as after a stall.
#[derive(Default)]
pub struct Clock {
    fixed_delay: Option<Duration>,
    /// How many connections the clock has followed.
    epoch: u64,
    connected: bool,
    /// One for each interpolated set.
    timelines: Vec<Timeline>,
    read_flag: ReadFlag,
    /// The last frame in which the game read an interpolated record.
    last_read: Option<Seen>,
    run: ConnectionClock,
}

/// What the clock knows of one connection. Its times are in ticks, and those on the server's timeline count from
/// `origin`.
#[derive(Default)]
struct ConnectionClock {
    hz: f64,
    origin: Tick,
    round_trip: Duration,
    /// The round trip, and the wait for an acknowledgement as far as that is not a stall's.
    answer: f64,
    /// The client's own time, and the last length of a frame.
    now: f64,
    frame: f64,
    /// The latest tick that has come.
    newest: Tick,
    /// The latest tick that the network has delivered whole.
    whole: Tick,
    /// The share of ticks that did not arrive whole.
    loss: f64,
    arrivals: Arrivals,
    delay: Percentile,
    /// The delay in use. It falls only as fast as the render time can follow, which would otherwise skip when the
    /// samples of a bad spell expire.
    eased_delay: f64,
    lead: Percentile,
    server_time: f64,
    /// That of a set with no lag.
    render_time: f64,
    input_time: f64,
    /// Whether the input time has been held back, for want of news from the server.
    is_input_stalled: bool,
}

impl Clock {
    /// The longest delay that can be fixed.
    pub const MAX_DELAY: Duration = Duration::from_secs(10);

    /// Where the server is at this instant.
    pub fn server_time(&self) -> Moment {
        self.run.moment(self.run.server_time)
    }

    /// The moment at which remote records are drawn. A set whose values come more rarely than another's is drawn
    /// earlier than this, and its view has a `render_time` of its own.
    pub fn render_time(&self) -> Moment {
        self.run.moment(self.run.render_time - self.least_lag())
    }

    /// The moment whose tick the latest input is for: just far enough ahead that it arrives in time.
    pub fn input_time(&self) -> Moment {
        self.run.moment(self.run.input_time)
    }

    /// The round trip to the server.
    pub fn round_trip(&self) -> Duration {
        self.run.round_trip
    }

    /// How long after a tick arrives the render time reaches it, on average.
    pub fn delay(&self) -> Duration {
        let ticks = self.run.heard() - self.run.render_time + self.least_lag();
        Duration::try_from_secs_f64(ticks / self.run.true_hz()).unwrap_or_default()
    }

    /// Fixes the [`delay`](Self::delay) of every set, at up to [`MAX_DELAY`](Self::MAX_DELAY). With `None`, the
    /// default, it adapts to jitter and loss, and for each set to how often its values come.
    pub fn set_delay(&mut self, delay: Option<Duration>) {
        self.fixed_delay = delay.map(|delay| delay.min(Self::MAX_DELAY));
    }

    /// Brings a client's clock up to date. Every entry does so, and all but the first in a frame change nothing.
    pub(super) fn advance(client: &mut Client) -> &mut Self {
        let mut clock = std::mem::take(client.clock());
        if clock.read_flag.take() {
            clock.last_read = Some(clock.seen());
        }
        let was_connected = std::mem::replace(&mut clock.connected, client.is_connected());
        if clock.connected && !was_connected {
            (clock.run, clock.epoch, clock.last_read) = (ConnectionClock::start(client), clock.epoch + 1, None);
            clock.timelines.clear();
        }
        if clock.connected {
            clock.observe(client);
        }
        *client.clock() = clock;
        client.clock()
    }

    fn observe(&mut self, client: &Client) {
        let before = self.run.render_time;
        self.run.observe(client, self.fixed_delay);
        let far = self.run.far();
        let conditions = Conditions {
            advance: self.run.render_time - before,
            is_fixed: self.fixed_delay.is_some(),
            is_lossy: self.run.loss > LOSSY,
            longest_overload: (self.run.longest_delay() - self.run.eased_delay).clamp(0.0, far),
            memory: 8.0 * far,
        };
        for timeline in &mut self.timelines {
            timeline.follow(currency(client, timeline.set), &conditions);
        }
    }

    /// The moment at which a set is drawn, whose interpolated fields are published at least every `period` ticks.
    pub(super) fn render_time_of(&mut self, set: SetNumber, period: u64) -> Moment {
        let found = self.timelines.iter().position(|timeline| (timeline.set, timeline.slack) == (set, period - 1));
        let index = found.unwrap_or_else(|| {
            self.timelines.push(Timeline::new(set, period - 1, self.fixed_delay.is_some()));
            self.timelines.len() - 1
        });
        self.run.moment(self.run.render_time - self.timelines[index].lag)
    }

    fn least_lag(&self) -> f64 {
        self.timelines.iter().map(|timeline| timeline.lag).reduce(f64::min).unwrap_or(0.0)
    }

    fn seen(&self) -> Seen {
        let at = self.render_time();
        let lag_of = |timeline: &Timeline| at.0 - self.run.moment(self.run.render_time - timeline.lag).0;
        let lags = self.timelines.iter().map(|timeline| (timeline.set, lag_of(timeline) as u32));
        Seen { at, lags: lags.filter(|&(_, lag)| lag > 0).collect() }
    }

    /// What the player has seen, for as long as this frame lasts.
    pub(super) fn watched(&self) -> Watched {
        let this_frame = self.seen();
        let is_recent = |read: &&Seen| (0.0..=STALL * self.run.hz).contains(&this_frame.at.since(read.at));
        Watched {
            flag: self.read_flag.clone(),
            earlier: self.last_read.as_ref().filter(is_recent).cloned(),
            this_frame,
        }
    }

    /// Names the present or last connection. It is zero before the first.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn read_flag(&self) -> &ReadFlag {
        &self.read_flag
    }

    /// The ticks in the last frame that took any time.
    pub(super) fn frame(&self) -> f64 {
        self.run.frame
    }

    /// What a lead is measured from.
    pub(super) fn heard(&self) -> Moment {
        if self.run.is_local() { self.run.newest.into() } else { self.run.moment(self.run.heard()) }
    }

    /// The input time, or where it would be if it had not stopped for want of news from the server.
    pub(super) fn unstalled_input_time(&self) -> Moment {
        let target = self.run.heard() + self.run.lead.level();
        let is_behind = self.run.is_input_stalled && target > self.run.input_time;
        self.run.moment(if is_behind { target } else { self.run.input_time })
    }

    /// The ticks that the server runs in the time of one.
    pub(super) fn rate(&self) -> f64 {
        self.run.arrivals.rate
    }

    /// Notes that an input was, or would have been, in time with a lead of so many ticks.
    pub(super) fn lead_needed(&mut self, ticks: f64) {
        // More than this was an outage, which says nothing of the link that came back.
        if ticks <= self.run.answer + self.run.far() {
            self.run.lead.push(ticks.max(1.0));
        }
    }
}

/// How well a set's values keep up. A view that no connection feeds may be made from any of the sets.
pub(super) fn currency(client: &Client, set: SetNumber) -> Currency {
    let tracker = client.whole_tick_tracker();
    tracker
        .map(|tracker| if set == SetNumber::NONE { tracker.of_all_sets } else { tracker.of_set(set) })
        .unwrap_or_default()
}

impl ConnectionClock {
    fn start(client: &Client) -> Self {
        let (hz, tick) = (f64::from(client.tick_hz()), client.tick());
        let (now, round_trip) = (client.now().as_secs_f64() * hz, client.round_trip().unwrap_or_default());
        let mut run = Self { hz, origin: tick, round_trip, now, newest: tick, ..Self::default() };
        run.arrivals = Arrivals::through(now, 0.0);
        run.guess();
        run.server_time = round_trip.as_secs_f64() * hz / 2.0;
        (run.render_time, run.input_time) = (-run.delay.level() - MARGIN, run.lead.level() + MARGIN);
        run
    }

    fn guess(&mut self) {
        let spare = if self.is_local() { 0.0 } else { 1.0 };
        self.delay.restart(1.5 * spare);
        self.eased_delay = self.delay.level();
        self.lead.restart(self.round_trip.as_secs_f64() * self.hz + 1.0 + spare);
    }

    fn observe(&mut self, client: &Client, fixed_delay: Option<Duration>) {
        let was_local = self.is_local();
        self.round_trip = client.round_trip().unwrap_or_default();
        if was_local && !self.is_local() {
            self.guess();
        }
        let [round_trip, answer] =
            [self.round_trip, client.answer_time().unwrap_or_default()].map(|time| time.as_secs_f64() * self.hz);
        self.answer = answer.clamp(round_trip, round_trip + self.far());
        self.measure_delay(client);
        let now = client.now().as_secs_f64() * self.hz;
        let elapsed = (now - std::mem::replace(&mut self.now, now)).max(0.0);
        self.frame = if elapsed > 0.0 { elapsed } else { self.frame };
        if client.tick() > self.newest {
            self.newest = client.tick();
            // On a connection that carries no datagrams, the stream is all that there is to go by.
            let last_datagram = client.whole_tick_tracker().map_or(Tick::ZERO, |tracker| tracker.last_datagram);
            let may_be_resent = last_datagram > Tick::ZERO && last_datagram < self.newest;
            if self.arrivals.push(now, self.ticks(self.newest), may_be_resent, self.far(), self.hz) {
                self.guess();
            }
        }

        let (heard, newest, far) = (self.heard(), self.ticks(self.newest), self.far());
        let elapsed = elapsed * self.arrivals.rate;
        self.eased_delay = self.delay.level().max(self.eased_delay - SLEW * elapsed);
        let delay = fixed_delay.map_or(self.eased_delay + MARGIN, |delay| delay.as_secs_f64() * self.true_hz());
        let one_way = self.round_trip.as_secs_f64() * self.true_hz() / 2.0;
        self.server_time = follow(self.server_time, elapsed, heard + one_way, far, SLEW);
        // A drawing that is well ahead of its place and has run out of values is only guessing, so it can brake hard.
        let is_guessing = self.render_time > newest && self.render_time > heard - delay + 1.0;
        let render_time = follow(self.render_time, elapsed, heard - delay, far, if is_guessing { 0.5 } else { SLEW });
        self.render_time = render_time.min(newest + MAX_EXTRAPOLATION * self.hz);
        let input_time = if self.is_local() {
            // The server's very next tick can take the input. A tick is heard half a frame after it falls due.
            let phase = (heard - newest + self.frame.min(1.0) / 2.0).clamp(0.0, 0.996);
            self.input_time.max(newest + self.lead.level().ceil() + phase)
        } else {
            follow(self.input_time, elapsed, heard + self.lead.level() + MARGIN, far, SLEW)
        };
        let furthest = newest + (MAX_LEAD * self.hz).min(self.lead.level() + 2.0 * far);
        self.is_input_stalled = input_time > furthest;
        self.input_time = input_time.min(furthest).max(self.input_time);
    }

    /// Samples the delay that drawing needs. When a new whole tick arrives, the last frame was the one that came
    /// closest to running out of values, so its distance from the whole tick before is the delay that would just have
    /// done.
    fn measure_delay(&mut self, client: &Client) {
        // Under heavy loss no tick is whole, and values are rare enough to be worth waiting for.
        let delivered = client.whole_tick_tracker().map_or(Tick::ZERO, |tracker| tracker.delivered.last());
        let whole = delivered.max(client.tick() - self.far() as u64);
        if whole <= self.whole {
            return;
        }
        let before = std::mem::replace(&mut self.whole, whole);
        let needed = self.heard() - self.ticks(before);
        if client.is_synced() && before > self.origin && needed < self.longest_delay() {
            self.delay.push(needed.max(0.0));
            self.loss += (f64::from(u8::from(whole > before + 1)) - self.loss) / 128.0;
        }
    }

    /// Whether the server is in this process.
    fn is_local(&self) -> bool {
        self.round_trip.is_zero()
    }

    fn heard(&self) -> f64 {
        self.arrivals.tick_at(self.now)
    }

    /// The ticks that the server runs in one of the client's seconds.
    fn true_hz(&self) -> f64 {
        self.hz * self.arrivals.rate
    }

    /// The most delay that is chosen for any set, apart from its slack. With the most lead it must stay within the
    /// default [`RewindLimits::allowance`](super::RewindLimits::allowance).
    fn longest_delay(&self) -> f64 {
        1.5 * self.far()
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
