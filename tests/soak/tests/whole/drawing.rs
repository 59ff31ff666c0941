//! Drawing: a record is drawn along the path that its author gave it, at the author's pace, up to its last written
//! value. It never goes back or pops when it changes hands, and never glides between two lives of an id.
//!
//! The one exception is a value that is late: one that the client does not have when the drawing needs it, because it
//! was lost, or is in a queue, or waits for a move to another cell. The record then waits, or goes on as it was going
//! for up to 250 ms, and when the value comes it can go back by as much, or skip ahead. On a link that loses and queues
//! nothing, that must be rare.

use crate::plan::ms;
use crate::schema::{SPEED, STEP};
use crate::stage::{RESUME, Stage};
use lync::Tick;
use std::collections::VecDeque;
use std::time::Duration;

/// The longest that a record is drawn on past a late value.
const GUESS: Duration = ms(250);
/// The most by which a clock may be out before it skips, and not merely runs faster or slower.
const CLOCK_ERROR: Duration = ms(250);
/// By how much the pace may differ from the author's. The clocks on the way may each run a tenth faster or slower.
const PACE_ERROR: f32 = 0.3;
/// The least time in which the gap between two hands' views of a record may be closed.
const BLEND: Duration = ms(100);
/// How long the clock may take to find the server's rate again after it has changed.
const FOLLOW: Duration = ms(3000);
/// How long a path is remembered.
const MEMORY: Duration = ms(5000);
const ROUNDING: f32 = 1.5 * STEP;

/// What the server has held of one id.
pub struct Path {
    pub name: String,
    /// The time from one published value to the next, beyond a tick.
    pub period: Duration,
    /// Each time and `x`, the earliest first.
    points: VecDeque<(Duration, f32)>,
    pub lane: f32,
    /// The tick of the last point.
    tick: Tick,
    /// The author's metres in a real second.
    pub speed: f32,
    /// Since when it has moved at that speed with no break.
    steady_since: Duration,
    /// When its author last was a client whose writes could be lost or late.
    pub uneven_at: Duration,
    /// What a client author's link and frames add to the time on the way.
    pub author_lag: Duration,
    pub changed_hands_at: Duration,
}

impl Path {
    pub fn new(name: String, period: Duration, speed: f32) -> Self {
        let (points, never) = (VecDeque::from([(Duration::ZERO, 0.0)]), Duration::ZERO);
        let (steady_since, uneven_at, changed_hands_at) = (never, never, never);
        Self {
            name,
            period,
            points,
            lane: 0.0,
            tick: Tick::ZERO,
            speed,
            steady_since,
            uneven_at,
            author_lag: never,
            changed_hands_at,
        }
    }

    /// Notes where the server has it in this tick.
    pub fn note(&mut self, now: Duration, tick: Tick, [x, lane]: [f32; 2], is_steady: bool) {
        if !is_steady || lane != self.lane {
            self.steady_since = now;
        }
        (self.lane, self.tick) = (lane, tick);
        self.points.push_back((now, x));
        while self.points.len() > 1 && self.points[1].0 + MEMORY < now {
            self.points.pop_front();
        }
    }

    pub fn last(&self) -> f32 {
        self.points.back().expect("it starts with a point").1
    }

    pub fn at(&self, time: Duration) -> f32 {
        self.points[self.points.partition_point(|&(at, _)| at <= time).saturating_sub(1)].1
    }

    /// Whether the client lacks the value that the drawing is on its way to.
    fn is_late(&self, drawn: Drawn) -> bool {
        let back = self.tick.since(drawn.tick + 1) as usize;
        let needed = self.points[self.points.len().saturating_sub(1 + back)].1;
        drawn.latest.is_none_or(|[x, _]| x < needed - ROUNDING)
    }

    /// How far it gets if it goes on for as long as a guess does, as fast as it has lately gone in any tick.
    fn longest_guess(&self, stage: &Stage) -> f32 {
        let steps = self.points.iter().zip(self.points.iter().skip(1)).map(|(from, to)| to.1 - from.1);
        let step = steps.fold(SPEED / stage.plan.tick_hz as f32, f32::max) + STEP;
        step * (GUESS.as_secs_f32() * stage.plan.tick_hz as f32 + 1.0)
    }

    /// The furthest behind that a player may draw it: the time on the way, and a delay that allows for the jitter, for
    /// the gap between two of its values and for a lost one.
    pub fn lag(&self, stage: &Stage, player: usize) -> Duration {
        let machine = stage.players[player].machine;
        let delay = machine.down.jitter + machine.frame() + 2 * (stage.tick() + self.period) + CLOCK_ERROR;
        self.author_lag + stage.way_down(player) + delay
    }

    /// Whether all of it that a player can be drawing is one straight run at one speed.
    pub fn is_steady(&self, stage: &Stage, player: usize) -> bool {
        stage.now > self.steady_since + self.lag(stage, player) + GUESS
    }

    /// Whether nothing has been lost or held up on its way to a player.
    pub fn is_timely(&self, stage: &Stage, player: usize) -> bool {
        let lag = self.lag(stage, player);
        stage.is_lossless(player) && stage.is_calm(player, lag) && stage.now > self.uneven_at + RESUME + lag
    }
}

/// One frame's drawing of one record.
#[derive(Clone, Copy, Debug)]
pub struct Drawn {
    pub pos: [f32; 2],
    /// Whether this player moves it.
    pub is_own: bool,
    /// Whether its set says that it is guessing, as it does when the news of a stop is late.
    pub is_guessing: bool,
    /// The last tick that its set's drawing has reached.
    pub tick: Tick,
    /// The latest position that has arrived, unless the client has heard that it is gone or out of sight.
    pub latest: Option<[f32; 2]>,
}

impl Drawn {
    pub fn is_before_a_jump(self) -> bool {
        self.latest.is_some_and(|[_, lane]| lane > self.pos[1] + 0.5)
    }
}

/// What one player has drawn of one id.
#[derive(Clone, Default)]
pub struct Watcher {
    last: Option<Drawn>,
    /// Since when it has been drawn in every frame.
    since: Duration,
    late_at: Duration,
    /// Of the frames in which no value had a reason to be late: those in which none was, and the rest.
    frames: [u32; 2],
    /// When this player last moved it, or later by as much as an interruption may have lengthened the blend.
    owned_at: Duration,
    /// The time and `x` from which the pace is being measured.
    mark: Option<(Duration, f32)>,
}

impl Watcher {
    /// Notes whether a value is late. Returns whether the drawing is clear of any that was.
    pub fn is_on_time(&mut self, stage: &Stage, player: usize, path: &Path, drawn: Drawn) -> bool {
        // A jump or a new life can overtake the last values before it, which are then as good as lost.
        if drawn.is_guessing || path.is_late(drawn) || drawn.is_before_a_jump() {
            self.late_at = stage.now;
        }
        stage.now > self.late_at + GUESS + 2 * path.period + stage.players[player].frame
    }

    /// Until its blend is over, a record that this player has moved is off the others' view of it. The blend begins when
    /// the player hears of the change, which an outage puts off.
    pub fn is_blending(&self, stage: &Stage, player: usize, path: &Path) -> bool {
        stage.now < self.owned_at + RESUME + path.lag(stage, player)
    }

    pub fn check(&mut self, stage: &mut Stage, player: usize, path: &Path, drawn: Option<Drawn>) {
        let (Some(last), Some(drawn)) = (std::mem::replace(&mut self.last, drawn), drawn) else {
            (self.since, self.mark) = (stage.now, None);
            return;
        };
        let (name, [x, lane], now) = (&path.name, drawn.pos, stage.now);
        let is_in_lane = (lane - lane.round()).abs() < ROUNDING && lane <= path.lane + ROUNDING;
        expect!(stage, is_in_lane, Glide, "{name} is drawn at {:?}, between two lanes", drawn.pos);
        expect!(stage, lane > last.pos[1] - ROUNDING, Glide, "{name} went back from {:?} to {:?}", last.pos, drawn.pos);
        // A blend stands still while its client does.
        let frame = stage.players[player].frame;
        let is_paused = frame > GUESS && now < self.owned_at + frame + RESUME + path.lag(stage, player);
        if drawn.is_own || last.is_own || is_paused {
            // With no news from the server, inputs are made for up to half a second further ahead of the drawing. The
            // blend takes over twice as long as that gap.
            self.owned_at = now + if stage.is_undisturbed(player, Duration::ZERO) { Duration::ZERO } else { ms(1250) };
        }
        let (lag, step) = (path.lag(stage, player), x - last.pos[0]);
        let is_timely = path.is_timely(stage, player);
        let is_on_time = self.is_on_time(stage, player, path, drawn) && stage.is_calm(player, lag);
        if now < path.changed_hands_at + 2 * lag && is_on_time && is_timely && (lane - last.pos[1]).abs() < ROUNDING {
            // Its mover sees it ahead of the server by the way up, and the others see it behind.
            let gap = SPEED * (lag + stage.way_up(player)).as_secs_f32();
            let most = (2.0 * SPEED + gap / BLEND.as_secs_f32()) * stage.players[player].frame.as_secs_f32();
            expect!(stage, step.abs() <= most + ROUNDING, Pop, "{name} changed hands and moved {step} m in one frame");
        }
        if self.is_blending(stage, player, path) {
            self.mark = None;
            return;
        }
        let newest = path.last();
        let is_within = x <= newest + ROUNDING || (!is_on_time && x <= newest + path.longest_guess(stage));
        expect!(stage, is_within, Path, "{name} is drawn at {x}, past its last value {newest}");
        expect!(stage, step >= -ROUNDING || !is_on_time, Backwards, "{name} went back from {} to {x}", last.pos[0]);
        let is_settled = is_timely && now > self.since + lag;
        if is_settled {
            // The place where it stopped is published up to a period later, and is drawn as of that tick.
            let oldest = path.at(now.saturating_sub(lag + path.period));
            expect!(stage, x >= oldest - ROUNDING, Lag, "{name} is drawn at {x}, and was at {oldest} {lag:.0?} ago");
            let is_past = x > newest + ROUNDING && path.at(now.saturating_sub(lag + GUESS)) == newest;
            expect!(stage, !is_past, Path, "{name} rests at {newest}, and is drawn at {x}");
        }
        let is_steady = is_settled && path.is_steady(stage, player) && now > stage.hitched_until + FOLLOW + lag;
        if is_steady && !stage.is_queueing(player) {
            self.frames[usize::from(path.is_late(drawn))] += 1;
            let [timely, late] = self.frames;
            let is_rare = late <= timely / 10 + stage.players[player].machine.frame_hz as u32 / 2;
            expect!(stage, is_rare, Late, "a value of {name} was late in {late} frames, and in time in {timely}");
        }
        self.check_pace(stage, player, path, x, is_steady && is_on_time);
    }

    fn check_pace(&mut self, stage: &mut Stage, player: usize, path: &Path, x: f32, must_be_even: bool) {
        let Some((then, from)) = self.mark.filter(|_| must_be_even) else {
            self.mark = must_be_even.then_some((stage.now, x));
            return;
        };
        // Over less time, the codec's step is too large a part of the distance.
        if stage.now >= then + ms(15) {
            let (moved, due) = (x - from, path.speed * (stage.now - then).as_secs_f32());
            // When a queue forms on the link, values are late until the drawing has fallen behind by as much.
            let is_falling_behind = stage.is_queueing(player);
            let slowest = (1.0 - PACE_ERROR) * if is_falling_behind { 0.5 } else { 1.0 };
            let is_even = (due * slowest - ROUNDING..=due * (1.0 + PACE_ERROR) + ROUNDING).contains(&moved);
            expect!(stage, is_even, Pace, "{} moved {moved} m to {x}, in the time for {due} m", path.name);
            self.mark = Some((stage.now, x));
        }
    }
}
