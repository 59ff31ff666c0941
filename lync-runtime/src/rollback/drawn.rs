//! Which of a set's records a client draws in the present, and how.
//!
//! The interpolator goes on drawing every record in the past, and an entry here takes the place of its record there. So
//! a record that is removed in the present keeps its entry, hidden, until the past has drawn the removal too.

use super::appearances::Appearances;
use super::body::Body;
use super::confirmed::{Confirmed, LifeChange};
use super::fade::{Fade, pose};
use super::table::Table;
use crate::motion::attach::changes_parent;
use crate::motion::{Appearance, Interpolator};
use crate::options::Draw;
use crate::shrink::Shrink;
use crate::{Cause, Events, Tick};
use indexmap::IndexMap;
use lync_codec::Record;
use std::time::Duration;

/// The most withdrawals that wait to be read.
const MAX_WITHDRAWN: usize = 4096;

struct Present<T> {
    drawn: T,
    /// As the latest tick has it.
    predicted: T,
    fade: Option<Fade>,
    wanted_until: Tick,
    is_hidden: bool,
    /// Whether the server has had it. Until then it is a spawn that the server may refuse.
    is_real: bool,
    /// Why the server has removed it, once it has.
    cause: Option<Cause>,
    /// The last drawing whose latest state had it.
    stepped_in: u64,
}

/// The states of one table that a frame is drawn from.
pub(super) struct Frame<'a, T> {
    pub latest: &'a Table<T>,
    pub from: &'a Table<T>,
    pub to: &'a Table<T>,
    pub share: f64,
    pub now: Duration,
    /// Whether a record can leave the past. Only `receive` blends the two timelines, so a record that is touched later
    /// in a frame waits for the next.
    pub may_gain: bool,
}

impl<T: Record> Frame<'_, T> {
    /// Poses the record at `index` of the latest state. Returns whether it jumps in this frame's tick.
    #[inline(always)]
    fn pose(&self, drawn: &mut T, latest: &Body<T>, index: usize) -> bool {
        let to = self.to.stepped.find_near(latest.id, index).unwrap_or(latest);
        let from = self.from.stepped.find_near(latest.id, index).unwrap_or(to);
        let has_jumped = to.leaps_from(from);
        pose(drawn, &latest.record, &from.record, &to.record, if has_jumped { 1.0 } else { self.share });
        has_jumped
    }
}

pub(super) struct Drawn<T> {
    present: IndexMap<i64, Present<T>, foldhash::fast::RandomState>,
    /// The ids that have lost their entries in this frame.
    released: Vec<i64>,
    drawings: u64,
    pub appearances: Appearances<T>,
    pub withdrawn: Events<i64, MAX_WITHDRAWN>,
}

impl<T> Default for Drawn<T> {
    fn default() -> Self {
        let (present, appearances, withdrawn) = (IndexMap::default(), Appearances::default(), Events::default());
        Self { present, released: Vec::new(), drawings: 0, appearances, withdrawn }
    }
}

impl<T: Record> Drawn<T> {
    #[inline]
    pub fn get(&self, id: i64) -> Option<Option<&T>> {
        self.present.get(&id).map(|present| (!present.is_hidden).then_some(&present.drawn))
    }

    pub fn predicted(&self, id: i64) -> Option<&T> {
        self.present.get(&id).filter(|present| !present.is_hidden).map(|present| &present.predicted)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.present.iter().filter(|(_, present)| !present.is_hidden).map(|(&id, present)| (id, &present.drawn))
    }

    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.present.keys().chain(self.released.iter().filter(|id| !self.present.contains_key(*id))).copied()
    }

    pub fn begin_frame(&mut self) {
        self.released.clear();
    }

    /// Takes the appearances of the records that are drawn in the past.
    pub fn follow_past(&mut self, past: &mut Interpolator<T>) {
        for appearance in past.appearances() {
            match appearance {
                Appearance::Added { id, .. } | Appearance::Removed { id, .. } if self.present.contains_key(&id) => {}
                Appearance::Added { id, .. } => self.appearances.show(id),
                Appearance::Removed { id, record, cause } => self.appearances.hide(id, &record, cause),
            }
        }
    }

    /// Notes that the server has added or removed a record.
    pub fn confirm(&mut self, id: i64, change: LifeChange) {
        let Some(present) = self.present.get_mut(&id) else { return };
        present.is_real = true;
        match change {
            LifeChange::Added => present.cause = None,
            // It is hidden now, so that another record which takes its id in the same frame is told of as new.
            LifeChange::Removed(cause) => {
                (present.cause, present.is_hidden, present.fade) = (Some(cause), true, None);
                self.appearances.hide(id, &present.drawn, cause);
            }
        }
    }

    /// The records that nothing has wanted predicted since before `tick`, and that the past can take over.
    pub fn unwanted(&self, latest: &Table<T>, tick: Tick, past: &Interpolator<T>) -> Vec<i64> {
        let is_unwanted = |&&Body { id, is_removed, wanted_until, .. }: &&Body<T>| {
            let is_over = |present: &Present<T>| present.is_real && present.wanted_until < tick;
            wanted_until < tick
                && !is_removed
                && self.present.get(&id).is_some_and(is_over)
                && past.peek(id).is_some()
                && !past.is_leaving(id)
        };
        latest.stepped.iter().filter(is_unwanted).map(|body| body.id).collect()
    }

    /// Keeps what is drawn from leaping, after a replay has replaced a latest state that was `wrong`. `right` is the last
    /// frame as it should have been drawn.
    pub fn fade(&mut self, wrong: &Table<T>, right: &Frame<T>, confirmed: &Confirmed<T>) {
        for (index, body) in right.latest.stepped.iter().enumerate() {
            let Some(before) = wrong.stepped.find_near(body.id, index) else { continue };
            if (0..T::FIELDS.len()).all(|field| before.record.same_field(&body.record, field)) {
                continue;
            }
            let Some(present) = self.present.get_mut(&body.id).filter(|present| !present.is_hidden) else { continue };
            if body.leaps_from(before) || confirmed.jumped.contains(&body.id) {
                present.fade = None;
                continue;
            }
            let mut posed = body.record.clone();
            right.pose(&mut posed, body, index);
            let is_in_one_frame = !changes_parent(&posed, &present.drawn);
            present.fade = Fade::between(&posed, &present.drawn, right.now).filter(|_| is_in_one_frame);
        }
    }

    pub fn draw(&mut self, frame: &Frame<T>, confirmed: &Confirmed<T>, past: &mut Interpolator<T>) {
        self.drawings += 1;
        let (mut stepped, mut next) = (0, 0);
        for (index, body) in frame.latest.stepped.iter().enumerate().filter(|(_, body)| !body.is_provisional()) {
            // The entries are mostly in the order of the records, which saves looking them up.
            let is_next = self.present.get_index(next).is_some_and(|(&id, _)| id == body.id);
            let entry = if is_next { Some(next) } else { self.present.get_index_of(&body.id) };
            let Some(entry) = entry.or_else(|| self.gain(body, frame, confirmed, past)) else { continue };
            next = entry + 1;
            let present = &mut self.present[entry];
            (present.stepped_in, present.wanted_until) = (self.drawings, present.wanted_until.max(body.wanted_until));
            stepped += 1;
            // A replay that is put off leaves a record in the latest state after the server has removed it.
            let is_hidden = body.is_removed || present.cause.is_some();
            match (std::mem::replace(&mut present.is_hidden, is_hidden), is_hidden) {
                (false, true) => {
                    self.appearances.hide(body.id, &present.drawn, Cause::Removed);
                    past.cancel_handover(body.id);
                }
                (true, false) => self.appearances.show(body.id),
                (false, false) | (true, true) => {}
            }
            if !is_hidden {
                present.draw(body, index, frame);
            }
        }
        if stepped < self.present.len() {
            self.release(confirmed, past);
        }
    }

    /// Gives an entry to a record that has none, unless it must wait. It starts hidden. Returns its index.
    #[cold]
    fn gain(
        &mut self,
        body: &Body<T>,
        frame: &Frame<T>,
        confirmed: &Confirmed<T>,
        past: &mut Interpolator<T>,
    ) -> Option<usize> {
        let (real, mut fade) = (confirmed.records.find(body.id), None);
        match (past.peek(body.id), real) {
            (Some(drawn), _) if body.is_removed || past.is_leaving(body.id) => {
                self.appearances.hide(body.id, drawn, Cause::Removed);
            }
            (Some(_), _) if !frame.may_gain => return None,
            (Some(_), _) => past.gain(body.id),
            // Another player's rocket is a round trip on its way by now, and should still be seen to leave the gun.
            (None, Some(real)) if !body.leaps_from(real) => fade = Fade::between(&body.record, &real.record, frame.now),
            (None, _) => {}
        }
        let present = Present {
            drawn: body.record.clone(),
            predicted: body.record.clone(),
            fade,
            wanted_until: Tick::ZERO,
            is_hidden: true,
            is_real: real.is_some(),
            cause: None,
            stepped_in: 0,
        };
        Some(self.present.insert_full(body.id, present).0)
    }

    /// Hands back to the past the records that the last drawing did not step.
    fn release(&mut self, confirmed: &Confirmed<T>, past: &mut Interpolator<T>) {
        self.present.retain(|&id, present| {
            if present.stepped_in == self.drawings {
                return true;
            }
            if present.is_real && past.is_leaving(id) {
                present.is_hidden = true;
                self.appearances.hide(id, &present.drawn, Cause::Removed);
                return true;
            }
            if past.peek(id).is_none() {
                self.appearances.hide(id, &present.drawn, Cause::Removed);
            } else {
                self.appearances.show(id);
                if !present.is_hidden && confirmed.records.find(id).is_some() {
                    past.lose(id, &present.drawn);
                }
            }
            // An add that has waited for the budget can be drawn in the past before its tick is confirmed.
            if !present.is_real && past.peek(id).is_none() && confirmed.records.find(id).is_none() {
                self.withdrawn.push(id);
            }
            self.released.push(id);
            false
        });
        self.present.shrink(0);
    }

    /// Stops drawing anything in the present.
    pub fn stop(&mut self, confirmed: &Confirmed<T>, past: &mut Interpolator<T>) {
        self.drawings += 1;
        self.release(confirmed, past);
    }
}

impl<T: Record> Present<T> {
    #[inline]
    fn draw(&mut self, latest: &Body<T>, index: usize, frame: &Frame<T>) {
        let has_jumped = frame.pose(&mut self.drawn, latest, index);
        self.fade.take_if(|fade| has_jumped || fade.is_over(frame.now));
        self.predicted.clone_from(&latest.record);
        if let Some(fade) = &self.fade {
            fade.apply(&mut self.drawn, frame.now);
        }
    }
}
