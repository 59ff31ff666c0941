//! A client's view of one of a world's sets: what the game asks of it, and its part in a correction.

use super::body::Body;
use super::confirmed::Confirmed;
use super::drawn::{Drawn, Frame};
use super::judge::{Agreement, Judge};
use super::member::BodyView;
use super::picks::Picks;
use super::table::{AnyTable, Table};
use super::{Correction, Scorecard};
use crate::{Client, ClientEntry, Tick};
use lync_codec::__private::{Life, SetNumber};
use lync_codec::Record;
use std::time::Duration;

/// What a client keeps beside the view of a world's set.
pub struct Predictions<T: Record> {
    pub(super) confirmed: Confirmed<T>,
    pub(super) drawn: Drawn<T>,
    own: Option<i64>,
    judge: Judge,
}

impl<T: Record> Default for Predictions<T> {
    fn default() -> Self {
        Self { confirmed: Confirmed::default(), drawn: Drawn::default(), own: None, judge: Judge::default() }
    }
}

impl<T: Record> BodyView<T> {
    /// The id of the record that this client drives, once it is drawn.
    pub fn own_id(&self) -> Option<i64> {
        self.control.own.filter(|&id| self.contains(id))
    }

    /// That record as it should be drawn.
    pub fn own(&self) -> Option<&T> {
        self.get(self.control.own?)
    }

    /// Whether a record is drawn in the present. The others are interpolated.
    pub fn is_predicted(&self, id: i64) -> bool {
        self.predicted(id).is_some()
    }

    /// A predicted record at the world's [`predicted_tick`](super::WorldClient::predicted_tick), with no smoothing.
    pub fn predicted(&self, id: i64) -> Option<&T> {
        self.control.drawn.predicted(id)
    }

    /// A record as the server had it at the world's [`confirmed_tick`](super::WorldClient::confirmed_tick).
    pub fn confirmed(&self, id: i64) -> Option<&T> {
        Some(&self.control.confirmed.records.find(id)?.record)
    }

    /// Every id and record that [`confirmed`](Self::confirmed) has, in the order of their ids.
    pub fn all_confirmed(&self) -> impl Iterator<Item = (i64, &T)> {
        self.control.confirmed.records.iter().map(|body| (body.id, &body.record))
    }

    /// Takes the ids of the records that this client [spawned](super::WorldStep::spawn) and the server did not. They
    /// are no longer drawn, and `appearances` tells of that too.
    pub fn withdrawn(&mut self) -> impl Iterator<Item = i64> + use<T> {
        self.control.drawn.withdrawn.take()
    }
}

/// One holding of a world's prediction against the server's state.
pub struct Check<'a> {
    pub(super) tick: Tick,
    /// If not, only the records of which something has arrived are known to be right.
    pub(super) is_whole: bool,
    /// In a tick that is not whole, word of a step's adds and removals after this tick may still be on its way.
    pub(super) awaited_after: Tick,
    /// Whether the server has made as many spawns for this client as were predicted.
    pub(super) has_spawned_alike: bool,
    /// `None` if the prediction is known to be out of date, so that its errors say nothing.
    pub(super) score: Option<&'a mut Scorecard>,
    pub(super) is_wrong: bool,
    pub(super) needs_replay: bool,
}

impl Check<'_> {
    #[inline]
    fn fault(&mut self, set: &'static str, id: i64, field: &'static str, size: f64) {
        (self.is_wrong, self.needs_replay) = (true, true);
        if let Some(score) = &mut self.score {
            score.note(Correction { tick: self.tick, set, id, field, size });
        }
    }
}

/// The states of one set that a frame is drawn from, as in [`Frame`].
pub struct AnyFrame<'a> {
    pub(super) tables: [&'a dyn AnyTable; 3],
    pub(super) own: Option<i64>,
    pub(super) share: f64,
    pub(super) now: Duration,
    pub(super) may_gain: bool,
}

impl<'a> AnyFrame<'a> {
    fn typed<T: Record>(&self) -> Frame<'a, T> {
        let [latest, from, to] = self.tables.map(Table::of);
        Frame { latest, from, to, share: self.share, now: self.now, may_gain: self.may_gain }
    }
}

/// The view of a set of any record, for the code that works on a whole world.
pub trait WorldView: ClientEntry {
    /// The set's place in the schema.
    fn set_number(&self) -> SetNumber;
    /// The tick through which the client has everything, by the server's word.
    fn complete_through(&self) -> Tick;
    /// The earliest tick for which the samples tell all that has arrived.
    fn unmerged_from(&self) -> Tick;
    /// Begins a frame.
    fn follow_past(&mut self);
    /// Predicts nothing, and takes the latest values for the confirmed ones.
    fn stop(&mut self);
    /// Draws a frame in which nothing is predicted.
    fn draw_nothing(&mut self);
    /// Moves the confirmed records on to the tick of the check, and corrects `table`, the predicted state of that tick.
    /// Returns the records whose removal is now final.
    fn confirm(&mut self, table: &mut dyn AnyTable, check: &mut Check) -> Vec<i64>;
    /// Lends the confirmed records to a table, or takes them back.
    fn exchange(&mut self, table: &mut dyn AnyTable);
    /// Puts those of these records that are confirmed in the confirmed state. Returns whether there were any.
    fn adopt(&self, table: &mut dyn AnyTable, ids: &[i64]) -> bool;
    /// The records of the latest state that need not be predicted in `tick`.
    fn unwanted(&self, latest: &dyn AnyTable, tick: Tick) -> Vec<i64>;
    /// The records of the confirmed state.
    fn picks(&self, table: &dyn AnyTable) -> Picks;
    /// Notes that a replay has replaced a latest state that was `wrong`, and what the last frame should have been.
    fn replayed(&mut self, wrong: &dyn AnyTable, right: AnyFrame);
    /// Draws the predicted records.
    fn draw(&mut self, frame: AnyFrame);
    /// Ends a `receive`, by blending the records that have changed timelines.
    fn blend(&mut self, client: &mut Client);
}

impl<T: Record> WorldView for BodyView<T> {
    fn set_number(&self) -> SetNumber {
        self.replica.number()
    }

    fn complete_through(&self) -> Tick {
        self.replica.complete_through()
    }

    fn unmerged_from(&self) -> Tick {
        self.replica.unmerged_from()
    }

    fn follow_past(&mut self) {
        self.control.drawn.follow_past(&mut self.drawing);
    }

    fn stop(&mut self) {
        (self.control.confirmed, self.control.own) = (Confirmed::of(&self.replica), None);
        self.draw_nothing();
    }

    fn draw_nothing(&mut self) {
        self.control.drawn.stop(&self.control.confirmed, &mut self.drawing);
    }

    fn confirm(&mut self, table: &mut dyn AnyTable, check: &mut Check) -> Vec<i64> {
        let (Predictions { confirmed, drawn, judge, .. }, table) = (&mut self.control, Table::<T>::of_mut(table));
        let heard_of = (!check.is_whole).then(|| confirmed.heard_of(check.tick));
        if check.score.is_some() {
            confirmed.jumped.clear();
        }
        confirmed.advance(check.tick, |id, change| drawn.confirm(id, change));
        let (name, mut gone, mut next) = (table.name, Vec::new(), 0);
        table.stepped.retain_mut(|body| {
            let is_awaited = !check.is_whole && body.came_or_went_at > check.awaited_after;
            let Some(index) = confirmed.records.place_near(body.id, next) else {
                if is_awaited && check.has_spawned_alike && body.life == Life::SPAWNING && !body.is_provisional() {
                    return true;
                } else if body.is_removed {
                    gone.push(body.id);
                } else if body.is_provisional() {
                    check.needs_replay = true;
                } else {
                    check.fault(name, body.id, Correction::EXISTENCE, 1.0);
                }
                return false;
            };
            next = index + 1;
            let is_heard_of = heard_of.as_ref().is_none_or(|ids| ids.contains(&body.id));
            let is_known = if body.is_removed { !is_awaited } else { is_heard_of };
            if is_known {
                correct(body, &confirmed.records[index], name, judge, check);
            }
            true
        });
        gone
    }

    fn exchange(&mut self, table: &mut dyn AnyTable) {
        let table = Table::<T>::of_mut(table);
        table.set = self.replica.number();
        std::mem::swap(&mut table.confirmed, &mut self.control.confirmed.records);
    }

    fn adopt(&self, table: &mut dyn AnyTable, ids: &[i64]) -> bool {
        let bodies = Vec::from_iter(ids.iter().filter_map(|&id| self.control.confirmed.records.find(id)).cloned());
        let has_any = !bodies.is_empty();
        Table::<T>::of_mut(table).stepped.merge(bodies);
        has_any
    }

    fn unwanted(&self, latest: &dyn AnyTable, tick: Tick) -> Vec<i64> {
        self.control.drawn.unwanted(Table::of(latest), tick, &self.drawing)
    }

    fn picks(&self, table: &dyn AnyTable) -> Picks {
        Picks::new(Table::<T>::of(table).stepped.iter().map(|body| body.id), self.control.confirmed.records.len())
    }

    fn replayed(&mut self, wrong: &dyn AnyTable, right: AnyFrame) {
        self.control.drawn.fade(Table::of(wrong), &right.typed(), &self.control.confirmed);
        self.control.confirmed.jumped.clear();
    }

    fn draw(&mut self, frame: AnyFrame) {
        self.control.own = frame.own;
        self.control.drawn.draw(&frame.typed(), &self.control.confirmed, &mut self.drawing);
        if !frame.may_gain {
            for id in self.drawing.handed_over() {
                self.redraw_local(id);
            }
        }
    }

    fn blend(&mut self, client: &mut Client) {
        self.draw_handovers(client);
    }
}

/// Gives a predicted record the server's values, but for those that are only its own rounded.
#[inline]
fn correct<T: Record>(body: &mut Body<T>, truth: &Body<T>, set: &'static str, judge: &mut Judge, check: &mut Check) {
    if std::mem::take(&mut body.is_removed) {
        check.fault(set, body.id, Correction::EXISTENCE, 1.0);
        body.record.clone_from(&truth.record);
    }
    // The later states must name it as the confirmed records do.
    check.needs_replay |= std::mem::replace(&mut body.life, truth.life) != truth.life;
    for field in 0..T::FIELDS.len() {
        match judge.compare(&body.record, &truth.record, field) {
            Agreement::Same => continue,
            Agreement::Near(_) => {}
            Agreement::Wrong(size) => check.fault(set, body.id, T::FIELDS[field].name, size),
        }
        body.record.copy_field(&truth.record, field);
    }
}
