//! The client's side of prediction: stepping its own record at once, and replaying when the server disagrees.

use super::forecast::{Comparison, Forecast};
use super::report::Reported;
use super::{ByInput, Predict, advance};
use crate::motion::clock::MAX_LEAD;
use crate::motion::{Clocked, InputSender, Moment};
use crate::options::Draw;
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Reference, Replica, Tick, View};
use lync_codec::{Codec, DecodeError, Record};
use std::time::Duration;

/// How well a client has predicted its record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PredictionStats {
    /// The ticks for which the server's state was compared with the prediction.
    pub checked: u64,
    /// Those of them at which it differed, the server's own writes to the record included.
    pub corrected: u64,
}

impl<T: Predict<W>, W: Default + Send + 'static, D: Draw<T>> View<T, ByInput<W>, D> {
    /// Gives the state of the player's controls, as [`InputSender::input`] does, and steps the player's record for
    /// each tick that is due.
    pub fn input(&mut self, controls: &T::Input) -> Result<(), Error> {
        self.control.inputs.input(controls)?;
        self.control.predict(&self.world);
        Ok(())
    }

    /// The id of the record that this client drives.
    pub fn own_id(&self) -> Option<i64> {
        Some(self.control.forecast.as_ref()?.id)
    }

    /// That record as it should be drawn: between its last two steps, with any correction fading.
    pub fn own(&self) -> Option<&T> {
        Some(&self.control.forecast.as_ref()?.drawn)
    }

    /// That record after the latest input, with no smoothing.
    pub fn predicted(&self) -> Option<&T> {
        Some(self.control.forecast.as_ref()?.latest())
    }

    /// How often the prediction has been wrong.
    pub fn stats(&self) -> PredictionStats {
        self.control.stats
    }
}

/// What a client keeps to predict the record that it drives.
pub struct Prediction<T, I> {
    inputs: InputSender<I>,
    reports: ClientPipe,
    reported: Reported,
    forecast: Option<Forecast<T>>,
    /// The record that was predicted last. If it is removed, it is not drawn again in the past.
    former: Option<i64>,
    /// What `former` was before the last `receive`.
    earlier: Option<i64>,
    /// The record that has the reported id, and the latest tick when it was found to have it.
    holder: Option<(Reference<T>, Tick)>,
    stats: PredictionStats,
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
            forecast: None,
            former: None,
            earlier: None,
            holder: None,
            stats: PredictionStats::default(),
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
        match &self.forecast {
            Some(forecast) if forecast.id == id => Some(Some(&forecast.drawn)),
            _ => (self.former == Some(id) && !replica.contains(id)).then_some(None),
        }
    }

    pub(super) fn local_ids(&self) -> impl Iterator<Item = i64> {
        self.earlier.filter(|_| self.earlier != self.former).into_iter().chain(self.former)
    }

    pub(super) fn received<W>(&mut self, replica: &Replica<T>, world: &W, client: &mut Client)
    where
        T: Predict<W, Input = I>,
    {
        self.earlier = self.former;
        self.inputs.received(client);
        (self.hz, self.now, self.at) = (client.tick_hz(), client.now(), client.clock().input_time());
        if std::mem::replace(&mut self.epoch, client.clock().epoch()) != self.epoch {
            (self.reported, self.forecast, self.former) = (Reported::default(), None, None);
            self.holder = None;
        }
        if !client.is_connected() {
            // No input will count any more, so the record is as the server last had it.
            self.reports.messages().for_each(drop);
            let last = |id| Some(Forecast::new(id, self.inputs.tick(), replica.get(id)?.clone()));
            self.forecast = self.forecast.as_ref().and_then(|forecast| last(forecast.id));
        } else if let Err(error) = self.reconcile(replica, world, client.tick()) {
            client.disconnect_with(error.into());
        }
        self.predict(world);
    }

    pub(super) fn flushing<W>(&mut self, world: &W, client: &mut Client)
    where
        T: Predict<W, Input = I>,
    {
        self.inputs.flushing(client);
        self.predict(world);
    }

    fn predict<W>(&mut self, world: &W)
    where
        T: Predict<W, Input = I>,
    {
        if let Some(mut forecast) = self.forecast.take() {
            self.extend(&mut forecast, world);
            forecast.draw(self.at, self.now);
            self.forecast = Some(forecast);
        }
    }

    fn extend<W>(&self, forecast: &mut Forecast<T>, world: &W)
    where
        T: Predict<W, Input = I>,
    {
        // With no report for this long there is nothing to go on, and the record waits for one.
        let limit = forecast.confirmed() + self.longest_forecast();
        forecast.extend(self.inputs.tick().min(limit), |record, tick| {
            let stepped = self.inputs.at(tick).and_then(|input| advance(record, &input, world, self.hz).ok());
            stepped.unwrap_or_else(|| (record.clone(), false))
        });
    }

    fn longest_forecast(&self) -> u64 {
        (2.0 * MAX_LEAD) as u64 * u64::from(self.hz)
    }

    /// Holds the forecast against the latest report, and replays it from there if it was wrong.
    fn reconcile<W>(&mut self, replica: &Replica<T>, world: &W, now: Tick) -> Result<(), DecodeError>
    where
        T: Predict<W, Input = I>,
    {
        let jumps = self.reported.jumps;
        self.reports.messages().try_for_each(|report| self.reported.read::<T>(report.bytes, report.tick))?;
        let (tick, mut earlier) = (self.reported.tick, self.forecast.take());
        let Some((id, record)) = self.reported.id.and_then(|id| Some((id, replica.get(id)?))) else {
            return Ok(());
        };
        // Reports and the set travel apart, so when an id is used again either can still be about the record before.
        let reference = replica.reference(id).expect("the replica has the record");
        if self.holder.take_if(|(held, _)| *held != reference).is_some() {
            earlier = None;
        }
        let &mut (_, found_at) = self.holder.get_or_insert((reference, now));
        if tick < found_at || replica.heard_of(id) < Some(self.reported.added_at) {
            return Ok(());
        }
        let longest = self.longest_forecast();
        let mut earlier = earlier.filter(|earlier| earlier.id == id && tick.since(earlier.confirmed()) <= longest);
        if let Some(earlier) = &mut earlier {
            earlier.take_references(record);
        }
        if earlier.as_ref().is_some_and(|earlier| earlier.confirmed() == tick) {
            self.forecast = earlier;
            return Ok(());
        }
        let mut truth = record.clone();
        self.reported.apply(&mut truth)?;
        self.former = Some(id);
        if let Some(forecast) = &mut earlier {
            // There is an input for every tick that has been heard of, so a report from ahead is checked like any
            // other.
            self.extend(forecast, world);
            let verdict = forecast.check(tick, &truth);
            self.stats.checked += 1;
            self.stats.corrected += u64::from(verdict == Comparison::Wrong);
            if verdict == Comparison::Right {
                forecast.confirm(tick);
                self.forecast = earlier;
                return Ok(());
            }
        }
        let mut replayed = Forecast::new(id, tick, truth);
        self.extend(&mut replayed, world);
        if let Some(wrong) = earlier.filter(|_| self.reported.jumps == jumps) {
            replayed.ease_from(wrong, self.at, self.now);
        }
        self.forecast = Some(replayed);
        Ok(())
    }
}
