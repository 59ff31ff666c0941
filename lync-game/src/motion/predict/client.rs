//! The client's side of prediction: stepping its own record at once, and replaying when the server disagrees.

use super::forecast::{Forecast, Verdict};
use super::report::Reported;
use super::{Predict, advance};
use crate::motion::clock::MAX_LEAD;
use crate::motion::{Appearance, Clocked, InputSender, Moment, SmoothView};
use lync_codec::DecodeError;
use lync_runtime::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Tick, View};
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

/// The client's half of [`Predicted`](super::Predicted).
pub struct PredictedView<T: Predict<W>, W = ()> {
    /// The client's copy of the world, which each step gets.
    pub world: W,
    others: SmoothView<T>,
    inputs: InputSender<T::Input>,
    reports: ClientPipe,
    reported: Reported,
    forecast: Option<Forecast<T>>,
    /// The record that was predicted last. If it is removed, it is not drawn again in the past.
    former: Option<i64>,
    /// What `former` was before the last `receive`.
    earlier: Option<i64>,
    stats: PredictionStats,
    epoch: u64,
    /// The tick rate, the input time and the client's own time, at the last `receive`.
    hz: u32,
    at: Moment,
    now: Duration,
}

impl<T: Predict<W>, W> PredictedView<T, W> {
    pub(super) fn new(others: SmoothView<T>) -> Self
    where
        W: Default,
    {
        let (world, reported, forecast, former, earlier, stats, at, now) = Default::default();
        let (inputs, reports) = (InputSender::new(), Pipe::client());
        Self { world, others, inputs, reports, reported, forecast, former, earlier, stats, epoch: 0, hz: 1, at, now }
    }

    /// Gives the state of the player's controls, as [`InputSender::input`] does, and steps the player's record for
    /// each tick that is due.
    pub fn input(&mut self, controls: &T::Input) -> Result<(), Error> {
        self.inputs.input(controls).map(|()| self.predict())
    }

    /// The id of the record that this client drives.
    pub fn own_id(&self) -> Option<i64> {
        Some(self.forecast.as_ref()?.id)
    }

    /// That record as it should be drawn: between its last two steps, with any correction fading.
    pub fn own(&self) -> Option<&T> {
        Some(&self.forecast.as_ref()?.drawn)
    }

    /// That record after the latest input, with no smoothing.
    pub fn predicted(&self) -> Option<&T> {
        Some(self.forecast.as_ref()?.latest())
    }

    /// The record with this id, as it should be drawn.
    pub fn get(&self, id: i64) -> Option<&T> {
        if self.own_id() == Some(id) { self.own() } else { self.others.get(id).filter(|_| self.is_remote(id)) }
    }

    /// Every id and record as they should be drawn, the player's own last.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.others().chain(self.own_id().zip(self.own()))
    }

    /// As [`iter`](Self::iter), without the player's own.
    pub fn others(&self) -> impl Iterator<Item = (i64, &T)> {
        self.others.iter().filter(|(id, _)| self.is_remote(*id))
    }

    /// As [`Interpolator::appearances`](crate::motion::Interpolator::appearances). The player's own record is among
    /// them, at the time when the others' would be.
    pub fn appearances(&mut self) -> impl Iterator<Item = Appearance<T>> + use<T, W> {
        self.others.appearances()
    }

    /// As [`Interpolator::redrawn`](crate::motion::Interpolator::redrawn). The player's own record is always among them.
    pub fn redrawn(&self) -> impl Iterator<Item = (i64, Option<&T>)> {
        let others = self.others.redrawn().filter(|(id, _)| self.former != Some(*id));
        let own = self.earlier.filter(|_| self.earlier != self.former).into_iter().chain(self.former);
        others.chain(own.map(|id| (id, self.get(id))))
    }

    /// As [`Interpolator::frames`](crate::motion::Interpolator::frames).
    pub fn frames(&self) -> u64 {
        self.others.frames()
    }

    /// As [`Interpolator::extrapolated`](crate::motion::Interpolator::extrapolated).
    pub fn extrapolated(&self) -> usize {
        self.others.extrapolated()
    }

    /// The latest values that have arrived, with no delay and no prediction.
    pub fn latest(&self) -> &View<T> {
        self.others.latest()
    }

    /// The same, to read its [changes](View::changes).
    pub fn latest_mut(&mut self) -> &mut View<T> {
        self.others.latest_mut()
    }

    /// How often the prediction has been wrong.
    pub fn stats(&self) -> PredictionStats {
        self.stats
    }

    fn is_remote(&self, id: i64) -> bool {
        self.former != Some(id) || self.forecast.is_none() && self.latest().contains(id)
    }

    fn predict(&mut self) {
        if let Some(mut forecast) = self.forecast.take() {
            self.extend(&mut forecast);
            forecast.draw(self.at, self.now);
            self.forecast = Some(forecast);
        }
    }

    /// With no connection no input will count any more, so the record is as the server last had it.
    fn settle(&mut self) {
        let last = |id| Some(Forecast::new(id, self.inputs.tick(), self.latest().get(id)?.clone()));
        self.forecast = self.own_id().and_then(last);
    }

    fn extend(&self, forecast: &mut Forecast<T>) {
        // With no report for this long there is nothing to go on, and the record waits for one.
        let limit = forecast.confirmed() + self.longest_forecast();
        forecast.extend(self.inputs.tick().min(limit), |record, tick| {
            let stepped = self.inputs.at(tick).and_then(|input| advance(record, &input, &self.world, self.hz).ok());
            stepped.unwrap_or_else(|| (record.clone(), false))
        });
    }

    fn longest_forecast(&self) -> u64 {
        (2.0 * MAX_LEAD) as u64 * u64::from(self.hz)
    }

    fn reconcile(&mut self) -> Result<(), DecodeError> {
        let jumps = self.reported.jumps;
        self.reports.messages().try_for_each(|report| self.reported.read::<T>(report.bytes, report.tick))?;
        let (tick, earlier): (Tick, _) = (self.reported.tick, self.forecast.take());
        let Some((id, record)) = self.reported.id.and_then(|id| Some((id, self.latest().get(id)?))) else {
            return Ok(());
        };
        let longest = self.longest_forecast();
        let mut earlier = earlier.filter(|earlier| earlier.id == id && tick.since(earlier.confirmed()) <= longest);
        if earlier.as_ref().is_some_and(|earlier| earlier.confirmed() == tick) {
            self.forecast = earlier;
            return Ok(());
        }
        let mut truth = record.clone();
        self.reported.apply(&mut truth)?;
        self.former = Some(id);
        if let Some(forecast) = &mut earlier {
            // There is an input for every tick that has been heard of, so a report from ahead is checked like any other.
            self.extend(forecast);
            let verdict = forecast.check(tick, &truth);
            self.stats.checked += 1;
            self.stats.corrected += u64::from(verdict == Verdict::Wrong);
            if verdict == Verdict::Right {
                forecast.confirm(tick);
                self.forecast = earlier;
                return Ok(());
            }
        }
        let mut replayed = Forecast::new(id, tick, truth);
        self.extend(&mut replayed);
        if let Some(wrong) = earlier.filter(|_| self.reported.jumps == jumps) {
            replayed.ease_from(wrong, self.at, self.now);
        }
        self.forecast = Some(replayed);
        Ok(())
    }
}

impl<T: Predict<W>, W: Send + 'static> ClientEntry for PredictedView<T, W> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.others.parts(parts);
        self.inputs.parts(parts);
        self.reports.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        self.earlier = self.former;
        self.others.received(client);
        self.inputs.received(client);
        (self.hz, self.now, self.at) = (client.tick_hz(), client.now(), client.clock().input_time());
        if std::mem::replace(&mut self.epoch, client.clock().epoch()) != self.epoch {
            (self.reported, self.forecast, self.former) = Default::default();
        }
        if !client.is_connected() {
            self.reports.messages().for_each(drop);
            self.settle();
        } else if let Err(error) = self.reconcile() {
            client.disconnect_with(error.into());
        }
        self.predict();
    }

    fn flushing(&mut self, client: &mut Client) {
        self.inputs.flushing(client);
        self.predict();
    }
}
