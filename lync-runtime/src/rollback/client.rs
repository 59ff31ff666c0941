//! A client's half of a predicted world, and the order of its work in a frame.

use super::forecast::{Forecast, Surroundings};
use super::picks::Picks;
use super::proof::Proof;
use super::report::{Report, Reports, read_effect};
use super::{Correction, Divergence, EffectEvent, Effects, MAX_EFFECTS, PredictionStats, RecordEffect};
use super::{Scorecard, Simulate};
use crate::motion::{Clocked, InputSender, Moment};
use crate::{Client, ClientEntry, ClientPipe, Entry, Error, Pipe, Tick, Way};
use lync_codec::{ClientId, DecodeError};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// How long a client waits for a whole tick before it makes do with the parts that have arrived.
const PATIENCE: Duration = Duration::from_millis(500);
/// The most that a client plays on to reach a tick that the server has already told of. Past that it leaps.
const MAX_CATCH_UP: Duration = Duration::from_millis(250);
/// After hearing from the server for this long with no tick to confirm, a client stops predicting.
const MAX_UNCONFIRMED: Duration = Duration::from_secs(4);

/// The most work that a client spends on predicting a world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplayLimits {
    /// How far it plays past its last confirmed tick, and so the longest replay: 1 s. On a link with a longer round trip
    /// the player's inputs show that much later.
    pub window: Duration,
    /// The most ticks that it replays for each frame, on average: 32. A replay that would pass this waits for a later
    /// frame. A slow frame earns no more than a quick one, so a slow machine corrects less often and does not spiral.
    pub ticks_per_frame: u32,
}

impl Default for ReplayLimits {
    fn default() -> Self {
        Self { window: Duration::from_secs(1), ticks_per_frame: 32 }
    }
}

/// What the last `receive` knew of the connection.
#[derive(Clone, Copy)]
struct Reading {
    me: ClientId,
    hz: u32,
    now: Duration,
    input_time: Moment,
    heard: Tick,
}

impl Reading {
    fn ticks(&self, time: Duration) -> u64 {
        (time.as_secs_f64() * f64::from(self.hz)).ceil() as u64
    }
}

/// What a client has been told on one connection.
struct Connection<W: Simulate> {
    epoch: u64,
    reading: Reading,
    reports: Reports<W::Input>,
    proof: Proof,
    /// The confirmed records have no value of a later tick than this.
    applied: Tick,
    is_whole: bool,
    /// The latest tick when the client was first synced. Records of an earlier connection can be there until then.
    synced_at: Tick,
    /// The server's effects of ticks that are not confirmed yet, and how many have come in all.
    real_effects: VecDeque<(Tick, RecordEffect<W::Effect>)>,
    effects_heard: u16,
    /// The latest confirmed tick of which all effects had come.
    effects_through: Tick,
    /// The picks that the server was last told of, and the latest tick then.
    told_picks: (Vec<Picks>, Tick),
}

impl<W: Simulate> Connection<W> {
    fn has_effects_of(&self, report: &Report<W::Input>) -> bool {
        self.effects_heard.wrapping_sub(report.effects).cast_signed() >= 0
    }
}

/// A client's half of a [`PredictedWorld`](super::PredictedWorld). It dereferences to the views of the world's sets.
pub struct WorldClient<W: Simulate> {
    /// This client's own state, which each step gets. It is as the latest predicted tick left it.
    pub external: W::External,
    views: W::Views,
    /// The names of the sets.
    names: Vec<&'static str>,
    sender: InputSender<W::Input>,
    pipe: ClientPipe,
    connection: Option<Connection<W>>,
    forecast: Option<Forecast<W>>,
    effects: Effects<RecordEffect<W::Effect>>,
    limits: ReplayLimits,
    /// The ticks that it may replay now.
    credit: u64,
    score: Scorecard,
    checks_replays: bool,
    divergence: Option<Divergence>,
}

impl<W: Simulate> WorldClient<W> {
    pub(super) fn new() -> Self {
        Self {
            external: W::External::default(),
            views: W::new_views(),
            names: W::empty().tables().map(|table| table.name()).collect(),
            sender: InputSender::new(),
            pipe: Pipe::client(),
            connection: None,
            forecast: None,
            effects: Effects::new(1),
            limits: ReplayLimits::default(),
            credit: 0,
            score: Scorecard::default(),
            checks_replays: false,
            divergence: None,
        }
    }

    /// Gives the state of the player's controls, as [`InputSender::input`] does, and steps the world for each tick that
    /// is due.
    pub fn input(&mut self, controls: &W::Input) -> Result<(), Error> {
        self.sender.input(controls)?;
        self.play_due();
        Ok(())
    }

    /// Takes what has become of effects since the last call. Play one when it is `Fired`.
    pub fn effects(&mut self) -> impl Iterator<Item = EffectEvent<RecordEffect<W::Effect>>> + use<W> {
        self.effects.events()
    }

    /// The latest tick that has been predicted, unless nothing is.
    pub fn predicted_tick(&self) -> Option<Tick> {
        Some(self.forecast.as_ref()?.end())
    }

    /// The tick of the server's state that the prediction starts from.
    pub fn confirmed_tick(&self) -> Option<Tick> {
        Some(self.forecast.as_ref()?.confirmed())
    }

    /// Whether all of that state is proven to be of that tick. It is not while the client joins, for a round trip after
    /// an outage, or while the budget has held changes back for over half a second.
    pub fn is_whole(&self) -> bool {
        self.forecast.is_some() && self.connection.as_ref().is_some_and(|connection| connection.is_whole)
    }

    /// How often the prediction has been wrong, and what that has cost.
    pub fn stats(&self) -> PredictionStats {
        self.score.stats
    }

    /// Takes the fields that the server has corrected since the last call, each with the size of its error.
    pub fn corrections(&mut self) -> impl Iterator<Item = Correction> + use<W> {
        self.score.corrections()
    }

    /// The limits on this client's work, to read or change.
    pub fn limits(&mut self) -> &mut ReplayLimits {
        &mut self.limits
    }

    /// Turns the test mode on or off. In it every frame plays some ticks twice, and compares the results bit for bit. It
    /// heeds no limit, so it is slow.
    pub fn check_replays(&mut self, is_on: bool) {
        self.checks_replays = is_on;
    }

    /// The first difference that the test mode has found. It is logged as an error too.
    pub fn divergence(&self) -> Option<Divergence> {
        self.divergence
    }

    /// The forecast, with all that its steps use.
    fn split(&mut self) -> Option<(&mut Forecast<W>, Surroundings<'_, W>)> {
        let Connection { reports, reading: Reading { me, hz, now, .. }, .. } = self.connection.as_ref()?;
        let Self { views, external, sender, effects, .. } = self;
        let around = Surroundings { views, external, sender, reports, effects, me: *me, hz: *hz, now: *now };
        Some((self.forecast.as_mut()?, around))
    }

    /// Plays the ticks that have inputs. Returns whether there were any.
    fn extend(&mut self, reading: Reading) -> bool {
        let window = reading.ticks(self.limits.window);
        let Some((forecast, mut around)) = self.split() else { return false };
        let end = forecast.end();
        forecast.extend(forecast.confirmed() + window, &mut around);
        forecast.end() > end
    }

    fn draw(&mut self, reading: Reading, may_gain: bool) {
        if let Some((forecast, mut around)) = self.split() {
            forecast.draw(reading.input_time, may_gain, &mut around);
        }
    }

    fn play_due(&mut self) {
        if let Some(&Connection { reading, .. }) = self.connection.as_ref()
            && self.extend(reading)
        {
            self.draw(reading, false);
        }
    }

    /// Notices a connection's beginning or end, and gives this frame's reading while there is one.
    fn follow_connection(&mut self, client: &mut Client) -> Option<Reading> {
        let Some(me) = client.id().filter(|_| client.is_connected()) else {
            // The last tick's effects can come with the goodbye. Nothing is left to do about bytes that make no sense.
            _ = self.read_messages();
            self.pipe.messages().for_each(drop);
            if self.connection.is_some() {
                self.give_up();
                self.connection = None;
            }
            return None;
        };
        let (hz, now, heard, clock) = (client.tick_hz(), client.now(), client.tick(), client.clock());
        let (reading, epoch) = (Reading { me, hz, now, input_time: clock.input_time(), heard }, clock.epoch());
        match &mut self.connection {
            Some(connection) if connection.epoch == epoch => connection.reading = reading,
            _ => {
                self.effects.restart(hz);
                self.stop();
                self.connection = Some(Connection {
                    epoch,
                    reading,
                    reports: Reports::new(),
                    proof: Proof::default(),
                    applied: heard,
                    is_whole: false,
                    synced_at: Tick::NEVER,
                    real_effects: VecDeque::new(),
                    effects_heard: 0,
                    effects_through: Tick::ZERO,
                    told_picks: (Vec::new(), Tick::ZERO),
                });
            }
        }
        Some(reading)
    }

    fn stop(&mut self) {
        self.forecast = None;
        W::views(&mut self.views).for_each(|view| view.stop());
    }

    /// Takes in the reports and the effects. Returns whether a predicted record's driver or input was guessed wrongly.
    fn read_messages(&mut self) -> Result<bool, DecodeError> {
        let (Some(connection), mut concerned) = (&mut self.connection, Vec::new()) else { return Ok(false) };
        for message in self.pipe.messages() {
            if message.reliable {
                let ((set, record), effect) = read_effect(message.bytes, self.names.len())?;
                let earlier = connection.real_effects.iter().nth_back(MAX_EFFECTS - 1);
                if earlier.is_some_and(|(tick, _)| *tick >= message.tick) {
                    return Err(DecodeError::invalid("one tick of a world has too many effects"));
                }
                let effect = RecordEffect { set: self.names[set], record, effect };
                connection.real_effects.push_back((message.tick, effect));
                connection.effects_heard = connection.effects_heard.wrapping_add(1);
            } else {
                connection.reports.read(message.bytes, message.tick, self.names.len(), &mut concerned)?;
            }
        }
        Ok(self.forecast.as_ref().is_some_and(|forecast| concerned.iter().any(|&(set, id)| forecast.steps(set, id))))
    }

    /// The tick to confirm in this frame, and whether it is whole.
    fn next_to_confirm(&mut self, client: &Client) -> Option<(Tick, bool)> {
        let connection = self.connection.as_mut()?;
        if client.is_synced() {
            connection.synced_at = connection.synced_at.min(client.tick());
        }
        let complete = W::views(&mut self.views).map(|view| view.complete_through()).min().unwrap_or_default();
        connection.proof.update(client, W::views(&mut self.views).map(|view| view.set_number()), complete);

        let (confirmed, reading) = (self.forecast.as_ref().map_or(Tick::ZERO, Forecast::confirmed), connection.reading);
        // A replay must know which of this client's inputs the server had used, which another message of the tick tells.
        let later = connection.reports.latest_first().take_while(|report| report.tick > confirmed);
        let mut usable = later.filter(|report| self.sender.has_playout_after(report.tick));
        let earliest = connection.applied.max(connection.synced_at);
        let earliest = W::views(&mut self.views).map(|view| view.unmerged_from()).fold(earliest, Tick::max);
        let is_whole = |report: &&Report<_>| {
            report.tick >= earliest && connection.proof.is_whole(report.tick) && connection.has_effects_of(report)
        };
        if let Some(report) = usable.clone().find(is_whole) {
            return Some((report.tick, true));
        }
        let is_waiting = connection.is_whole && reading.heard.since(confirmed) <= reading.ticks(PATIENCE);
        usable.next().filter(|_| !is_waiting).map(|report| (report.tick, false))
    }

    fn confirm(&mut self, tick: Tick, is_whole: bool, reading: Reading) {
        if let Some((forecast, mut around)) = self.split()
            && tick.since(forecast.end()) <= reading.ticks(MAX_CATCH_UP)
        {
            forecast.extend(tick, &mut around);
        }
        let (Some(connection), Some(playout)) = (&mut self.connection, self.sender.playout_after(tick)) else { return };
        (connection.applied, connection.is_whole) = (connection.applied.max(tick), is_whole);
        connection.reports.forget_before(tick);
        let report = connection.reports.at(tick);
        let forecast = self.forecast.get_or_insert_with(|| Forecast::new(tick, playout.clone(), &self.external));
        forecast.confirm(report, playout, is_whole, reading.hz, &mut self.views, &mut self.score);

        if connection.has_effects_of(report) {
            connection.effects_through = tick;
        }
        self.effects.reach(tick);
        while let Some((made_in, effect)) = connection.real_effects.pop_front_if(|(made_in, _)| *made_in <= tick) {
            self.effects.confirm(made_in, effect);
        }
    }

    /// Cancels the effects that did not happen. That waits for the replay, which may make one again in a later tick.
    fn settle_effects(&mut self) {
        if let (Some(connection), Some(Forecast { needs_replay: false, .. })) = (&self.connection, &self.forecast) {
            self.effects.settle(connection.effects_through);
        }
    }

    /// Stops predicting if the server's reports have stopped though its state has not, so that nothing piles up.
    fn give_up_if_unconfirmed(&mut self, reading: Reading) {
        let Some(connection) = &mut self.connection else { return };
        if reading.heard.since(connection.applied) > reading.ticks(MAX_UNCONFIRMED) {
            (connection.applied, connection.is_whole) = (reading.heard, false);
            self.give_up();
        }
    }

    /// Confirms the effects that have been heard of, cancels the others, and stops predicting.
    fn give_up(&mut self) {
        let Some(connection) = &mut self.connection else { return };
        for (tick, effect) in connection.real_effects.drain(..) {
            self.effects.confirm(tick, effect);
        }
        self.effects.restart(connection.reading.hz);
        self.stop();
    }

    fn replay_if_due(&mut self, reading: Reading) {
        let Some(forecast) = &self.forecast else { return };
        let (ticks, per_frame) = (forecast.depth(), u64::from(self.limits.ticks_per_frame.max(1)));
        self.credit = (self.credit + per_frame).min(per_frame.max(ticks));
        if !self.checks_replays {
            if !forecast.needs_replay {
                return;
            }
            let Some(left) = self.credit.checked_sub(ticks) else {
                self.score.stats.deferred += 1;
                return;
            };
            self.credit = left;
        }
        self.score.note_replay(ticks);
        let (is_checking, turn) = (self.checks_replays && self.divergence.is_none(), reading.heard.0);
        let Some((forecast, mut around)) = self.split() else { return };
        forecast.replay(&mut around);
        // Each frame goes back by another distance, since some state is wrong only when it is loaded from far or near.
        if is_checking && let Some(divergence) = forecast.find_divergence(1 + turn % ticks.max(1), &mut around) {
            tracing::error!(%divergence, "a world's replay came out differently");
            self.divergence = Some(divergence);
        }
    }

    /// Tells the server what this client predicts, if that has changed, and at most once in a tick.
    fn tell_picks(&mut self) {
        let (Some(connection), Some(forecast)) = (&mut self.connection, &self.forecast) else { return };
        let (told, told_in) = &mut connection.told_picks;
        if *told_in == connection.reading.heard {
            return;
        }
        let picks = forecast.picks(&mut self.views);
        // If the queue is full, a later frame tries again.
        if picks != *told && self.pipe.send(Way::Reliable, &Picks::write(&picks)).is_ok() {
            (*told, *told_in) = (picks, connection.reading.heard);
        }
    }

    fn predict(&mut self, client: &mut Client, reading: Reading) {
        let has_wrong_guess = match self.read_messages() {
            Ok(has_wrong_guess) => has_wrong_guess,
            Err(error) => return client.disconnect_with(error.into()),
        };
        match self.next_to_confirm(client) {
            Some((tick, is_whole)) => self.confirm(tick, is_whole, reading),
            None => self.give_up_if_unconfirmed(reading),
        }
        if let Some((forecast, mut around)) = self.split() {
            forecast.needs_replay |= has_wrong_guess;
            forecast.pick(&mut around);
        }
        self.replay_if_due(reading);
        self.settle_effects();
        self.extend(reading);
        self.draw(reading, true);
    }
}

impl<W: Simulate> Deref for WorldClient<W> {
    type Target = W::Views;

    fn deref(&self) -> &W::Views {
        &self.views
    }
}

impl<W: Simulate> DerefMut for WorldClient<W> {
    fn deref_mut(&mut self) -> &mut W::Views {
        &mut self.views
    }
}

impl<W: Simulate> ClientEntry for WorldClient<W> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {
        visit(&mut self.sender);
        visit(&mut self.pipe);
        W::views(&mut self.views).for_each(|view| visit(view));
    }

    fn received(&mut self, client: &mut Client) {
        W::views(&mut self.views).for_each(|view| view.follow_past());
        match self.follow_connection(client) {
            Some(reading) => self.predict(client, reading),
            None => W::views(&mut self.views).for_each(|view| view.draw_nothing()),
        }
        W::views(&mut self.views).for_each(|view| view.blend(client));
    }

    fn flushing(&mut self, _: &mut Client) {
        // A game that has given no input in this frame has the last one again.
        self.sender.make_due();
        self.play_due();
        self.tell_picks();
    }
}
