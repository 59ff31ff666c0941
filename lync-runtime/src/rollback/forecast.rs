//! A client's states of a world from its last confirmed tick on: playing them, correcting them and playing them again.

use super::picks::Picks;
use super::report::{Report, Reports};
use super::step::SpawnIds;
use super::view::{AnyFrame, Check};
use super::world::copy_world;
use super::{Effects, External, RecordEffect, Scorecard, Simulate, Timeline, WorldStep, frame_within};
use crate::Tick;
use crate::motion::input::Playout;
use crate::motion::{Input, InputSender, Moment};
use lync_codec::ClientId;
use std::fmt;
use std::time::Duration;

/// While no tick is whole, how long a predicted add or removal stands with no word of it from the server.
const AWAITED_SECONDS: u64 = 1;

/// The first field that came out differently when a tick was played again from the same state and inputs. The step then
/// depends on something that is not saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The tick after which it differed.
    pub tick: Tick,
    /// The set's name in its world.
    pub set: &'static str,
    /// The record's id.
    pub id: i64,
    /// The field's name, or [`Correction::EXISTENCE`](super::Correction::EXISTENCE).
    pub field: &'static str,
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tick, set, id, field } = self;
        write!(
            f,
            "`{set}[{id}].{field}` differs when tick {tick} is played again, so the step uses state that is not saved"
        )
    }
}

impl std::error::Error for Divergence {}

/// All that is saved after one tick.
struct State<W: Simulate> {
    world: W,
    spawns: SpawnIds,
    external: <W::External as External>::Saved,
}

/// A copy is made to be stepped, and the external state is saved after that. So that part is not copied.
impl<W: Simulate> Clone for State<W> {
    fn clone(&self) -> Self {
        let mut copy = Self { world: W::empty(), spawns: self.spawns, external: Default::default() };
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        copy_world(&mut self.world, &source.world);
        self.spawns = source.spawns;
    }
}

/// The parts of a client that its steps use.
pub(super) struct Surroundings<'a, W: Simulate> {
    pub views: &'a mut W::Views,
    pub external: &'a mut W::External,
    pub sender: &'a InputSender<W::Input>,
    pub reports: &'a Reports<W::Input>,
    pub effects: &'a mut Effects<RecordEffect<W::Effect>>,
    pub me: ClientId,
    pub hz: u32,
    pub now: Duration,
}

impl<W: Simulate> Surroundings<'_, W> {
    /// Runs `work` on a world that has the confirmed records beside its own, and the drivers of `tick`.
    fn with_all(&mut self, world: &mut W, tick: Tick, work: impl FnOnce(&mut W, &mut W::External)) {
        let report = self.reports.at(tick);
        for (set, (view, table)) in W::views(self.views).zip(world.tables_mut()).enumerate() {
            table.begin(tick, self.hz, &mut report.drivers(set));
            view.exchange(table);
        }
        work(world, self.external);
        for (view, table) in W::views(self.views).zip(world.tables_mut()) {
            view.exchange(table);
        }
    }
}

pub(super) struct Forecast<W: Simulate> {
    timeline: Timeline<State<W>>,
    /// Where the server's choice of this client's inputs was at the confirmed tick, and is expected to be at the end.
    first_playout: Playout<W::Input>,
    playout: Playout<W::Input>,
    /// Whether the later states no longer follow from the confirmed one.
    pub needs_replay: bool,
    /// The latest state as it was drawn, if a correction has overwritten it or a replay is about to.
    wrong: W,
    has_kept_wrong: bool,
    /// The input time and the client's own time of the last drawing.
    drawn_at: (Moment, Duration),
    // These two are kept only for their memory.
    inputs: Vec<Input<W::Input>>,
    emitted: Vec<RecordEffect<W::Effect>>,
}

impl<W: Simulate> Forecast<W> {
    /// One that predicts no record yet, and is about to confirm `tick`.
    pub fn new(tick: Tick, playout: Playout<W::Input>, external: &W::External) -> Self {
        let mut state = State::<W> { world: W::empty(), spawns: SpawnIds::default(), external: Default::default() };
        external.save(&mut state.external);
        Self {
            timeline: Timeline::new(tick, state),
            first_playout: playout.clone(),
            playout,
            needs_replay: true,
            wrong: W::empty(),
            has_kept_wrong: false,
            drawn_at: (tick.into(), Duration::ZERO),
            inputs: Vec::new(),
            emitted: Vec::new(),
        }
    }

    pub fn confirmed(&self) -> Tick {
        self.timeline.confirmed()
    }

    pub fn end(&self) -> Tick {
        self.timeline.end()
    }

    pub fn depth(&self) -> u64 {
        self.timeline.depth()
    }

    pub fn steps(&self, set: usize, id: i64) -> bool {
        self.timeline.latest().world.tables().nth(set).is_some_and(|table| table.steps(id))
    }

    /// Plays on through `last`, or for as long as the player has made inputs.
    pub fn extend(&mut self, last: Tick, around: &mut Surroundings<W>) {
        while self.end() < last
            && let Some(own) = around.sender.play(&mut self.playout, self.timeline.end() + 1)
        {
            let (tick, me, dt) = (own.tick(), around.me, 1.0 / around.hz as f32);
            let State { world, spawns, external: saved } = self.timeline.advance();
            spawns.follow(&own);
            around.reports.inputs(own, &mut self.inputs);
            around.with_all(world, tick, |world, external| {
                let next_spawn = &mut |client| (client == me).then(|| spawns.next());
                let (inputs, effects) = (&self.inputs[..], &mut self.emitted);
                world.step(&mut WorldStep { tick, dt, external, inputs, next_spawn, effects });
            });
            around.external.save(saved);
            for effect in self.emitted.drain(..) {
                around.effects.predict(tick, effect);
            }
        }
    }

    /// Makes the tick of a report the confirmed one, and corrects its state.
    pub fn confirm(
        &mut self,
        report: &Report<W::Input>,
        playout: Playout<W::Input>,
        is_whole: bool,
        hz: u32,
        views: &mut W::Views,
        score: &mut Scorecard,
    ) {
        let tick = report.tick;
        if tick > self.end() {
            // The client has been held up for too long to draw a way from where it was, so it leaps.
            (self.wrong, self.has_kept_wrong, self.needs_replay) = (W::empty(), true, true);
        } else if tick == self.end() {
            self.keep_wrong();
        }
        self.timeline.confirm(tick);
        self.first_playout = playout;
        let spawns = std::mem::replace(&mut self.timeline.first_mut().spawns, report.spawns);
        let mut check = Check {
            tick,
            is_whole,
            awaited_after: tick - AWAITED_SECONDS * u64::from(hz),
            has_spawned_alike: spawns == report.spawns,
            score: (!self.needs_replay).then_some(score),
            is_wrong: false,
            needs_replay: false,
        };
        for (set, view) in W::views(views).enumerate() {
            let table = self.timeline.first_mut().world.tables_mut().nth(set).expect("each view has a table");
            let gone = view.confirm(table, &mut check);
            self.forget(set, &gone);
        }
        self.needs_replay |= check.needs_replay || !check.has_spawned_alike;
        self.has_kept_wrong &= self.needs_replay;
        if let Some(Scorecard { stats, .. }) = check.score {
            stats.checked += 1;
            stats.corrected += u64::from(check.is_wrong);
            stats.partial += u64::from(!is_whole);
        }
    }

    /// Has the game choose what to predict. A record that is newly chosen or was touched joins the confirmed state, so
    /// that a replay brings it up to the present.
    pub fn pick(&mut self, around: &mut Surroundings<W>) {
        let (tick, me) = (self.end(), around.me);
        around.with_all(&mut self.timeline.latest_mut().world, tick, |world, _| {
            world.tables_mut().for_each(|table| table.want_own(me));
            world.pick(me);
        });
        for (set, view) in W::views(around.views).enumerate() {
            let [first, latest] = [self.timeline.first(), self.timeline.latest()]
                .map(|state| state.world.tables().nth(set).expect("each view has a table"));
            let (new, unwanted) = (latest.beyond(first), view.unwanted(latest, tick));
            let first = self.timeline.first_mut().world.tables_mut().nth(set).expect("each view has a table");
            self.needs_replay |= view.adopt(first, &new);
            self.forget(set, &unwanted);
        }
    }

    pub fn picks(&self, views: &mut W::Views) -> Vec<Picks> {
        W::views(views).zip(self.timeline.first().world.tables()).map(|(view, table)| view.picks(table)).collect()
    }

    fn forget(&mut self, set: usize, ids: &[i64]) {
        for state in self.timeline.states_mut().filter(|_| !ids.is_empty()) {
            state.world.tables_mut().nth(set).expect("each view has a table").forget(ids);
        }
    }

    fn keep_wrong(&mut self) {
        if !std::mem::replace(&mut self.has_kept_wrong, true) {
            copy_world(&mut self.wrong, &self.timeline.latest().world);
        }
    }

    /// Plays again every tick after the confirmed one, and has the views fade what that changes.
    pub fn replay(&mut self, around: &mut Surroundings<W>) {
        self.keep_wrong();
        // A pick marks the latest state, which the replay is about to drop.
        for (first, latest) in self.timeline.first_mut().world.tables_mut().zip(self.wrong.tables()) {
            first.want_as(latest);
        }
        self.replay_after(self.confirmed(), around);
        for ((view, wrong), right) in W::views(around.views).zip(self.wrong.tables()).zip(self.last_frames()) {
            view.replayed(wrong, right);
        }
        (self.needs_replay, self.has_kept_wrong) = (false, false);
    }

    fn replay_after(&mut self, tick: Tick, around: &mut Surroundings<W>) {
        let end = self.end();
        self.timeline.rewind(tick);
        around.effects.replay(tick, end);
        around.external.load(&self.timeline.latest().external);
        self.playout = self.first_playout.clone();
        for kept in self.confirmed().0 + 1..=tick.0 {
            around.sender.play(&mut self.playout, Tick(kept));
        }
        self.extend(end, around);
    }

    /// Goes back some ticks and plays them again. They must all have been played in this frame, so that nothing but the
    /// loading differs.
    pub fn find_divergence(&mut self, ticks: u64, around: &mut Surroundings<W>) -> Option<Divergence> {
        let tick = (self.end() - ticks).max(self.confirmed());
        let later = (tick.0 + 1..=self.end().0).map(Tick);
        let before = Vec::from_iter(later.clone().filter_map(|tick| self.timeline.get(tick).cloned()));
        self.replay_after(tick, around);
        later.zip(&before).find_map(|(tick, before)| {
            before.world.tables().zip(self.timeline.get(tick)?.world.tables()).find_map(|(before, after)| {
                let (id, field) = before.first_difference(after)?;
                Some(Divergence { tick, set: before.name(), id, field })
            })
        })
    }

    /// Draws the predicted records at the input time `at`.
    pub fn draw(&mut self, at: Moment, may_gain: bool, around: &mut Surroundings<W>) {
        self.drawn_at = (at, around.now);
        let report = around.reports.at(self.end());
        for (set, (view, frame)) in W::views(around.views).zip(self.last_frames()).enumerate() {
            let own = report.drivers(set).find(|&(client, _)| client == around.me).map(|(_, id)| id);
            view.draw(AnyFrame { own, may_gain, ..frame });
        }
    }

    /// Each set's states at the moment of the last drawing.
    fn last_frames(&self) -> impl Iterator<Item = AnyFrame<'_>> {
        let (at, now) = self.drawn_at;
        let (from, to, share) = frame_within(&self.timeline, at);
        let tables = self.timeline.latest().world.tables().zip(from.world.tables()).zip(to.world.tables());
        tables.map(move |((latest, from), to)| AnyFrame {
            tables: [latest, from, to],
            own: None,
            share,
            now,
            may_gain: false,
        })
    }
}
