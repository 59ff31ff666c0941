//! Which of a view's records are in the middle of a [`Handover`].

use super::Interpolator;
use super::handover::Handover;
use super::support::ById;
use crate::motion::Moment;
use crate::motion::attach::changes_parent;
use crate::motion::numbers::blended;
use crate::{Replica, Tick};
use lync_codec::Record;
use std::time::Duration;

/// The least seconds over which an error fades.
const SHORTEST_FADE: f64 = 0.2;

/// What a frame knows of the connection.
pub(super) struct Circumstances {
    pub is_connected: bool,
    pub newest: Tick,
    /// The most ticks between two values of a field that keeps changing.
    pub period: u64,
    pub hz: u32,
    pub now: Duration,
    pub render_time: Moment,
    pub input_time: Moment,
}

pub(super) struct Handovers<T> {
    /// Those of this frame: where each was last drawn, unless that is in the past, and whether it was gained.
    beginning: ById<(Option<T>, bool)>,
    running: ById<Handover<T>>,
    /// Those that have ended in this frame.
    ended: Vec<i64>,
    drawn_at: Duration,
}

impl<T> Default for Handovers<T> {
    fn default() -> Self {
        Self { beginning: ById::default(), running: ById::default(), ended: Vec::new(), drawn_at: Duration::ZERO }
    }
}

impl<T: Record> Handovers<T> {
    pub fn is_idle(&self) -> bool {
        self.beginning.is_empty() && self.running.is_empty() && self.ended.is_empty()
    }

    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        if self.running.is_empty() { None } else { Some(&self.running.get(&id)?.drawn) }
    }

    /// The records that are drawn differently in this frame because of a handover.
    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.running.keys().chain(&self.ended).copied()
    }

    pub fn begin(&mut self, id: i64, drawn: Option<T>, is_gained: bool) {
        if !blended::<T>().is_empty() {
            // A record that changes hands twice in a frame was last drawn where it was before the first.
            self.beginning.entry(id).or_insert((drawn, is_gained)).1 = is_gained;
        }
    }

    pub fn cancel(&mut self, id: i64) {
        self.beginning.swap_remove(&id);
        self.running.swap_remove(&id);
    }

    /// Draws a record that was gained again, after the client has moved it.
    pub fn follow_local(&mut self, id: i64, local: Option<&T>) {
        match (self.running.get_mut(&id).filter(|handover| handover.is_gained), local) {
            (Some(handover), Some(local)) if !changes_parent(&handover.drawn, local) => handover.draw(local, true),
            (Some(_), _) => self.cancel(id),
            (None, _) => {}
        }
    }

    pub fn draw<'a>(
        &mut self,
        past: &Interpolator<T>,
        local: impl Fn(i64) -> Option<&'a T>,
        replica: &Replica<T>,
        frame: &Circumstances,
    ) {
        let hz = f64::from(frame.hz);
        let elapsed = frame.now.saturating_sub(std::mem::replace(&mut self.drawn_at, frame.now)).as_secs_f64() * hz;
        let is_moving = |id, handover: &Handover<T>| {
            replica.heard_of(id).is_some_and(|tick| tick > handover.since && frame.newest.since(tick) <= frame.period)
        };
        for (&id, handover) in &mut self.running {
            handover.wait(elapsed, is_moving(id, handover));
        }
        self.ended.clear();
        let gap = frame.input_time.since(frame.render_time);
        for (id, (drawn, is_gained)) in self.beginning.drain(..) {
            if past.is_dying(id) {
                self.ended.extend(self.running.swap_remove(&id).map(|_| id));
            } else if let Some(drawn) = drawn.or_else(|| past.peek(id).cloned()) {
                self.running.insert(id, Handover::new(drawn, is_gained, frame.newest, gap, SHORTEST_FADE * hz));
            }
        }
        self.running.retain(|&id, handover| {
            // A teleport is never drawn as a movement. The present has had one that the past has still to draw.
            handover.jumps_at = handover.jumps_at.or_else(|| past.next_jump(id));
            let has_jumped = handover.jumps_at.is_some_and(|at| handover.is_gained || at <= frame.render_time);
            // A record that is going back to the past is blended to its end there, and no further, since its id may pass on.
            let was_dying = std::mem::replace(&mut handover.is_dying, past.is_dying(id));
            let is_gone = if handover.is_gained { handover.is_dying } else { was_dying && !handover.is_dying };
            let goes_on = frame.is_connected && !has_jumped && !handover.is_over() && !is_gone;
            let record = if handover.is_gained { local(id) } else { past.peek(id) };
            let Some(record) = record.filter(|record| goes_on && !changes_parent(&handover.drawn, record)) else {
                self.ended.push(id);
                return false;
            };
            handover.draw(record, is_moving(id, handover));
            true
        });
    }
}
