//! Turning the controls of a player's frames into inputs that lose no press and no release.
//!
//! An *edge* is a press or a release. A tick can tell of one edge of each control, or of a tap. So the edges of the
//! frames wait here, in order, gathered into as few inputs as that allows, and each tick that falls due takes one.

use super::button::Level;
use super::controls::{ControlId, Controls, Encoded, Site};
use crate::motion::clock::Seen;
use crate::rate::{Bucket, Rate};
use foldhash::HashMap;
use lync_codec::Presses;
use std::collections::VecDeque;
use std::time::Duration;

/// Edges that are further apart than this many ticks never share an input, which would lose their order.
const SHARING_SPAN: f64 = 1.5;

/// When a frame's controls were read. The times are the client's own, in ticks.
pub(super) struct Reading<'a> {
    /// The player did it after this, and by `now`.
    pub since: f64,
    pub now: f64,
    pub hz: u32,
    pub seen: &'a Seen,
}

impl Reading<'_> {
    /// Whether a `bool` may queue one more edge, which is then added to those that it has `queued`.
    ///
    /// One that a game derives from a noisy source can change more often than ticks can tell, and queueing all of that
    /// would delay the player without end. So each may queue eight edges at once, and then three in four ticks. Past
    /// that it is sampled.
    fn allows_edge(&self, queued: &mut Bucket) -> bool {
        let tick = Duration::from_secs(1) / self.hz;
        queued.try_spend(1, tick.mul_f64(self.now), Rate { amount: 3, period: 4 * tick, burst: 8 })
    }
}

/// An input that has edges, and waits for a tick. The rest of it is from the frame of its last press, so that a shot
/// has the aim and the view of the moment at which it was fired.
pub(super) struct EdgeInput {
    pub encoded: Encoded,
    pub seen: Seen,
    sites: Vec<Site>,
    /// The number of the frame of that press, if it has one.
    press_frame: Option<u64>,
    since: f64,
    made_at: f64,
    changed: Vec<ControlId>,
}

#[derive(Clone, Copy)]
struct Edge {
    control: ControlId,
    kind: EdgeKind,
}

#[derive(Clone, Copy, PartialEq)]
enum EdgeKind {
    Press,
    /// It can share an input with its own press, as a tap.
    ButtonRelease,
    /// A return to the default, which would hide a press in the same input. A `bool` is released, or the input no longer
    /// has the control, as when an `Option` has become `None`.
    Reset,
}

/// One control, after all the edges so far.
#[derive(Default)]
struct ControlState {
    level: Level,
    /// The latest presses that a button has shown.
    counted: Presses,
    /// The number of the last frame that had the control.
    frame: u64,
    /// Whether the present connection has heard nothing of it.
    is_untold: bool,
    /// For a `bool`, the edges that it has queued lately.
    queued: Bucket,
}

/// What a frame has still to tell of one control.
struct Owed {
    site: Site,
    presses: u64,
    ends_down: bool,
}

impl Owed {
    /// The control's level after its next edge.
    fn next(&mut self, level: Level) -> Option<Level> {
        if level.down {
            return (self.presses > 0 || !self.ends_down).then_some(Level { down: false, ..level });
        }
        self.presses = self.presses.checked_sub(1)?;
        let presses = if self.site.presses.is_some() { Level::short_count(u64::from(level.presses) + 1) } else { 0 };
        Some(Level { down: self.presses == 0 && self.ends_down, presses })
    }
}

#[derive(Default)]
pub(super) struct EdgeQueue {
    states: HashMap<ControlId, ControlState>,
    frames: u64,
    /// The controls of the last frame.
    present: Vec<ControlId>,
    waiting: VecDeque<EdgeInput>,
}

impl EdgeQueue {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Takes the next input, unless its edges happened after `time`.
    pub fn pop_by(&mut self, time: f64) -> Option<EdgeInput> {
        self.waiting.pop_front_if(|input| input.since <= time)
    }

    /// Forgets what was told to a connection that has ended, or to none. Whatever is down in the next frame that is
    /// read then counts as pressed in it.
    pub fn restart(&mut self) {
        self.waiting.clear();
        for state in self.states.values_mut() {
            (state.level, state.is_untold, state.queued) = (Level::default(), true, Bucket::default());
        }
    }

    /// Queues a frame's edges. If more than `limit` inputs then wait, the oldest go.
    pub fn read(&mut self, controls: &Controls, reading: &Reading, limit: usize) {
        self.frames += 1;
        let mut owed = Vec::from_iter(controls.sites.iter().filter_map(|&site| self.owed(site, controls, limit)));
        let mut edges = self.disappearances(controls);
        while !owed.is_empty() || !edges.is_empty() {
            owed.retain_mut(|owed| {
                let state = self.states.get_mut(&owed.site.id).expect("a control that owes edges has a state");
                let Some(level) = owed.next(state.level) else { return false };
                let is_button = owed.site.presses.is_some();
                let kind = match (std::mem::replace(&mut state.level, level).down, is_button) {
                    (false, _) => EdgeKind::Press,
                    (true, true) => EdgeKind::ButtonRelease,
                    (true, false) => EdgeKind::Reset,
                };
                if is_button || reading.allows_edge(&mut state.queued) {
                    edges.push(Edge { control: owed.site.id, kind });
                }
                true
            });
            if !edges.is_empty() {
                self.queue(&std::mem::take(&mut edges), controls, reading);
            }
        }
        self.waiting.drain(..self.waiting.len().saturating_sub(limit));
    }

    /// Resets the controls that the last frame had and this one has not.
    fn disappearances(&mut self, controls: &Controls) -> Vec<Edge> {
        let mut edges = Vec::new();
        for control in self.present.drain(..) {
            let state = self.states.get_mut(&control).expect("a control that was present has a state");
            if state.frame < self.frames && std::mem::take(&mut state.level) != Level::default() {
                edges.push(Edge { control, kind: EdgeKind::Reset });
            }
        }
        self.present.extend(controls.sites.iter().map(|site| site.id));
        edges
    }

    /// An input with each control as it is after all the edges.
    pub fn settled(&self, encoded: &Encoded, sites: &[Site]) -> Encoded {
        let mut encoded = encoded.clone();
        for &site in sites {
            if let Some(state) = self.states.get(&site.id) {
                encoded.set_level(site, state.level);
            }
        }
        encoded
    }

    fn owed(&mut self, site: Site, controls: &Controls, limit: usize) -> Option<Owed> {
        let state = self.states.entry(site.id).or_default();
        state.frame = self.frames;
        let ends_down = controls.encoded.level(site).down;
        let was_held = std::mem::take(&mut state.is_untold) && ends_down;
        let presses = match site.presses {
            Some(presses) => count_new(&mut state.counted, presses).clamp(was_held.into(), limit.max(1) as u64),
            None => u64::from(ends_down && !state.level.down),
        };
        (presses > 0 || state.level.down && !ends_down).then_some(Owed { site, presses, ends_down })
    }

    /// Puts edges of different controls in the last input, or else in a new one.
    fn queue(&mut self, edges: &[Edge], controls: &Controls, reading: &Reading) {
        let has_press = edges.iter().any(|edge| edge.kind == EdgeKind::Press);
        let mut input = EdgeInput {
            encoded: self.settled(&controls.encoded, &controls.sites),
            seen: reading.seen.clone(),
            sites: controls.sites.clone(),
            press_frame: has_press.then_some(self.frames),
            since: reading.since,
            made_at: reading.now,
            changed: edges.iter().map(|edge| edge.control).collect(),
        };
        let is_backed_up = self.waiting.len() > 1;
        if let Some(mut last) = self.waiting.pop_back_if(|last| last.has_room_for(&input, edges, is_backed_up)) {
            last.changed.append(&mut input.changed);
            input = if last.press_frame.is_some() && !has_press {
                EdgeInput { encoded: self.settled(&last.encoded, &last.sites), ..last }
            } else {
                EdgeInput { since: last.since, made_at: last.made_at, changed: last.changed, ..input }
            };
        }
        self.waiting.push_back(input);
    }
}

impl EdgeInput {
    /// Whether this input can also tell of the `edges` of the `next`.
    fn has_room_for(&self, next: &Self, edges: &[Edge], is_backed_up: bool) -> bool {
        let is_soon = next.made_at - self.made_at < SHARING_SPAN;
        let fits = |edge: &Edge| match self.changed.contains(&edge.control) {
            true => edge.kind == EdgeKind::ButtonRelease,
            false => is_soon,
        };
        let has_same_controls = self.sites.iter().map(|site| site.id).eq(next.sites.iter().map(|site| site.id));
        // Two presses of different frames each have their own aim, which is given up only to keep a queue from growing.
        let mixes_aims = self.press_frame.zip(next.press_frame).is_some_and(|(own, other)| own != other);
        has_same_controls && edges.iter().all(fits) && (is_backed_up || !mixes_aims)
    }
}

/// How many of a button's presses have not been `counted`, which they then are.
fn count_new(counted: &mut Presses, shown: Presses) -> u64 {
    let is_decoded = shown.last == 0;
    let new = if shown.count == 0 {
        0
    } else if is_decoded {
        // A game that plays back recorded inputs has only their short counts.
        let before = u64::from(Level::short_count(counted.count));
        if before == 0 { shown.count } else { (shown.count + Level::CYCLE - before) % Level::CYCLE }
    } else if shown.last <= counted.last {
        0
    } else if shown.first > counted.last {
        shown.count
    } else if shown.first == counted.first {
        shown.count.saturating_sub(counted.count).max(1)
    } else {
        1
    };
    if new > 0 {
        *counted = Presses { last: shown.last.max(counted.last), ..shown };
    }
    new
}
