//! The client's side of prediction: stepping its own record at once, and replaying when the server disagrees.

use super::forecast::Forecast;
use super::report::Reported;
use super::{ByInput, Predict, advance};
use crate::motion::clock::MAX_LEAD;
use crate::motion::input::Playout;
use crate::motion::{Clocked, InputSender, Moment};
use crate::options::Draw;
use crate::rollback::{Correction, PredictionStats, Scorecard};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Reference, Replica, Tick, View};
use lync_codec::__private::Target;
use lync_codec::{Codec, DecodeError, Record};
use std::time::Duration;

impl<T: Predict<W>, W: Default + Send + 'static, D: Draw<T>> View<T, ByInput<W>, D> {
    /// Gives the state of the player's controls, as [`InputSender::input`] does, and steps the player's record for
    /// each tick that is due.
    pub fn input(&mut self, controls: &T::Input) -> Result<(), Error> {
        self.control.inputs.input(controls)?;
        self.predict();
        Ok(())
    }

    pub(super) fn predict(&mut self) {
        self.control.predict(&self.world);
        if let Some(id) = self.own_id() {
            self.redraw_local(id);
        }
    }

    /// The id of the record that this client drives.
    pub fn own_id(&self) -> Option<i64> {
        Some(self.control.driven.as_ref()?.forecast.id)
    }

    /// That record as it should be drawn: between its last two steps, with any correction fading.
    pub fn own(&self) -> Option<&T> {
        self.get(self.own_id()?)
    }

    /// That record after the latest input, with no smoothing.
    pub fn predicted(&self) -> Option<&T> {
        Some(self.control.driven.as_ref()?.forecast.latest())
    }

    /// How often the prediction has been wrong.
    pub fn stats(&self) -> PredictionStats {
        self.control.score.stats
    }

    /// Takes the fields that the server has corrected since the last call, each with the size of its error.
    pub fn corrections(&mut self) -> impl Iterator<Item = Correction> + use<T, W, D> {
        self.control.score.corrections()
    }
}

/// The record that a client drives.
struct Driven<T, I> {
    forecast: Forecast<T>,
    /// Where the server's choice of inputs is expected to be at the end of the forecast.
    playout: Option<Playout<I>>,
    /// The count of jumps in the report that the forecast starts from.
    jumps: u8,
}

/// What a client keeps to predict the record that it drives.
pub struct Prediction<T, I> {
    inputs: InputSender<I>,
    reports: ClientPipe,
    reported: Reported,
    driven: Option<Driven<T, I>>,
    /// The record that was predicted last. If it is removed, it is not drawn again in the past.
    former: Option<i64>,
    /// What `former` was before the last `receive`.
    earlier: Option<i64>,
    /// The record that has the reported id, and the latest tick when it was found to have it.
    holder: Option<(Reference<T>, Tick)>,
    /// What the set has that record riding on, and the latest tick when it was found to.
    parent: (Option<Target>, Tick),
    score: Scorecard,
    epoch: u64,
    /// The tick rate, the input time and the client's own time, at the last `receive`.
    hz: u32,
    at: Moment,
    now: Duration,
}

impl<T: Record, I: Codec + Clone + Default + Send + 'static> Prediction<T, I> {
    pub(super) fn new() -> Self {
        Self {
            inputs: InputSender::new(),
            reports: Pipe::client(),
            reported: Reported::default(),
            driven: None,
            former: None,
            earlier: None,
            holder: None,
            parent: (None, Tick::ZERO),
            score: Scorecard::default(),
            epoch: 0,
            hz: 1,
            at: Moment::default(),
            now: Duration::ZERO,
        }
    }

    pub(super) fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.inputs.parts(parts);
        self.reports.parts(parts);
    }

    pub(super) fn local(&self, replica: &Replica<T>, id: i64) -> Option<Option<&T>> {
        match &self.driven {
            Some(Driven { forecast, .. }) if forecast.id == id => Some(Some(&forecast.drawn)),
            _ => (self.former == Some(id) && !replica.contains(id)).then_some(None),
        }
    }

    pub(super) fn local_ids(&self) -> impl Iterator<Item = i64> {
        self.earlier.filter(|_| self.earlier != self.former).into_iter().chain(self.former)
    }

    pub(super) fn received<W>(
        &mut self,
        replica: &Replica<T>,
        world: &W,
        drawing: &mut impl Draw<T>,
        client: &mut Client,
    ) where
        T: Predict<W, Input = I>,
    {
        self.earlier = self.former;
        self.inputs.received(client);
        (self.hz, self.now, self.at) = (client.tick_hz(), client.now(), client.clock().input_time());
        if std::mem::replace(&mut self.epoch, client.clock().epoch()) != self.epoch {
            (self.reported, self.driven, self.former) = (Reported::default(), None, None);
            (self.holder, self.parent) = (None, (None, Tick::ZERO));
        }
        if !client.is_connected() {
            // No input will count any more, so the record is as the server last had it.
            self.reports.messages().for_each(drop);
            self.driven = self.driven.take().and_then(|Driven { forecast: Forecast { id, .. }, jumps, .. }| {
                let forecast = Forecast::new(id, self.inputs.tick(), replica.get(id)?.clone());
                Some(Driven { forecast, playout: None, jumps })
            });
        } else if let Err(error) = self.take_reports(replica, world, drawing, client.tick()) {
            client.disconnect_with(error.into());
        }
        self.predict(world);
    }

    pub(super) fn send_inputs(&mut self, client: &mut Client) {
        self.inputs.flushing(client);
    }

    fn predict<W>(&mut self, world: &W)
    where
        T: Predict<W, Input = I>,
    {
        if let Some(mut driven) = self.driven.take() {
            self.extend(&mut driven, world);
            driven.forecast.draw(self.at, self.now);
            self.driven = Some(driven);
        }
    }

    fn extend<W>(&self, Driven { forecast, playout, .. }: &mut Driven<T, I>, world: &W)
    where
        T: Predict<W, Input = I>,
    {
        let Some(playout) = playout else { return };
        // With no report for this long there is nothing to go on, and the record waits for one.
        forecast.extend(forecast.confirmed() + self.longest_forecast(), |record, tick| {
            let input = self.inputs.play(playout, tick)?;
            Some(advance(record, &input, world, self.hz).unwrap_or_else(|_| (record.clone(), false)))
        });
    }

    fn longest_forecast(&self) -> u64 {
        (2.0 * MAX_LEAD) as u64 * u64::from(self.hz)
    }

    /// Follows the reports from one record to another, and holds the forecast against the latest.
    fn take_reports<W>(
        &mut self,
        replica: &Replica<T>,
        world: &W,
        drawing: &mut impl Draw<T>,
        now: Tick,
    ) -> Result<(), DecodeError>
    where
        T: Predict<W, Input = I>,
    {
        // The two timelines are blended only if they know of the same jumps, since either of the reports and the set can
        // overtake the other, and the blend would then be a glide across a jump.
        let knows_of = |id, jumped_at| replica.heard_of(id).is_none_or(|heard| heard >= jumped_at);
        let Reported { jumps: last_jumps, jumped_at, .. } = self.reported;
        self.reports.messages().try_for_each(|report| self.reported.read::<T>(report.bytes, report.tick))?;
        let subject = self.reported.id.and_then(|id| Some((id, replica.get(id)?)));
        if let Some(Driven { forecast, jumps, .. }) =
            self.driven.take_if(|driven| subject.is_none_or(|(id, _)| id != driven.forecast.id))
            && jumps == last_jumps
            && knows_of(forecast.id, jumped_at)
        {
            drawing.lose(forecast.id, &forecast.drawn);
        }
        let Some((id, record)) = subject else { return Ok(()) };
        // Reports and the set travel apart, so when an id is used again either can still be about the record before.
        let reference = replica.reference(id).expect("the replica has the record");
        if self.holder.take_if(|(held, _)| *held != reference).is_some() {
            self.driven = None;
        }
        let &mut (_, found_at) = self.holder.get_or_insert((reference, now));
        if self.reported.tick < found_at || replica.heard_of(id) < Some(self.reported.added_at) {
            self.driven = None;
            return Ok(());
        }
        // So too for a rider's parent. A report names it only by its id, which another parent may have had or taken.
        if record.ridden() != self.parent.0 {
            self.parent = (record.ridden(), now);
        }
        if self.reported.tick < self.parent.1
            || replica.heard_of(id) < Some(self.reported.reseated_at)
            || !self.reported.has_parent_of(record)
        {
            return Ok(());
        }
        let was_driving = self.driven.is_some();
        self.reconcile(id, record, world)?;
        if !was_driving && self.driven.is_some() && knows_of(id, self.reported.jumped_at) {
            drawing.gain(id);
        }
        Ok(())
    }

    /// Replays the forecast from the latest report, if that shows it to be wrong.
    fn reconcile<W>(&mut self, id: i64, record: &T, world: &W) -> Result<(), DecodeError>
    where
        T: Predict<W, Input = I>,
    {
        let (tick, jumps) = (self.reported.tick, self.reported.jumps);
        if let Some(Driven { forecast, .. }) = &mut self.driven {
            forecast.take_references(record);
            if forecast.confirmed() == tick {
                return Ok(());
            }
        }
        // A replay must know which inputs the server had used by then, which another message of that tick tells.
        let Some(playout) = self.inputs.playout_after(tick) else { return Ok(()) };
        let mut truth = record.clone();
        self.reported.apply(&mut truth)?;
        self.former = Some(id);
        let longest = self.longest_forecast();
        let mut earlier = self.driven.take().filter(|earlier| tick.since(earlier.forecast.confirmed()) <= longest);
        if let Some(driven) = &mut earlier {
            // There is an input for every tick that has been heard of, so a report from ahead is checked like any
            // other.
            self.extend(driven, world);
            self.score.stats.checked += 1;
            if driven.forecast.is_right(tick, &truth) {
                driven.forecast.confirm(tick);
                driven.jumps = jumps;
                self.driven = earlier;
                return Ok(());
            }
        }
        let mut replayed = Driven { forecast: Forecast::new(id, tick, truth), playout: Some(playout), jumps };
        self.extend(&mut replayed, world);
        if let Some(wrong) = earlier {
            replayed.forecast.predicted_fields |= wrong.forecast.predicted_fields;
            self.score.note_replay(replayed.forecast.depth());
            if wrong.forecast.is_corrected_by(&replayed.forecast) {
                self.score.stats.corrected += 1;
                wrong.forecast.list_errors(&replayed.forecast, &mut self.score);
            }
            if wrong.jumps == jumps {
                replayed.forecast.ease_from(wrong.forecast, self.at, self.now);
            }
        }
        self.driven = Some(replayed);
        Ok(())
    }
}
