//! One run: the order of a tick, and of storms and calms.

use crate::failure::{Check, Failure, Outcome};
use crate::world::World;
use lync::sim::Link;
use lync::{ClientId, Schema, SchemaClient, SchemaServer, Tick};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The ticks that a good link gets to deliver what waits. The largest backlog takes a small part of it.
const PATIENCE: u64 = 6000;
/// The seconds after which nothing of a storm is left on a link.
const ECHO_SECONDS: u64 = 4;

/// What one entry should do, written as plainly as possible.
///
/// A client first appears in [`World::players`] before an [`act`](Self::act), and disappears from it when it leaves.
pub trait Model<S: Schema> {
    /// Makes one tick's random calls on the server and its clients, and notes them.
    fn act(&mut self, world: &mut World<S>) -> Outcome;

    /// The server has flushed `tick`.
    fn flushed(&mut self, world: &mut World<S>, tick: Tick) -> Outcome;

    /// Checks a client that has just taken in what arrived. Returns what this entry has learnt of it.
    fn observe(&mut self, world: &mut World<S>, client: ClientId) -> Outcome<Evidence>;

    /// Checks what follows from the evidence of all the entries.
    fn confirm(&mut self, _client: ClientId, _evidence: Evidence) -> Outcome {
        Ok(())
    }

    /// Whether the client has exactly what it should end with.
    fn converged(&mut self, world: &mut World<S>, client: ClientId) -> Outcome;
}

/// What a client has been given to believe, by all that arrived at once.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// It has all its reliable state through this tick.
    pub state_through: Option<Tick>,
    /// It has all its removals through this tick.
    pub removals_through: Option<Tick>,
    /// A catch-up has ended, so nothing is left of an earlier connection.
    pub synced: bool,
}

#[derive(Default)]
pub struct Report {
    /// The ticks at which everything was checked, which leaves out the idle gaps.
    pub ticks: u64,
    /// For a twin run: after each tick of the first storm, the digests of all clients but the spy.
    pub digests: Vec<Vec<(ClientId, u64)>>,
}

struct Run<S: Schema> {
    world: World<S>,
    models: Vec<Box<dyn Model<S>>>,
    report: Report,
}

pub fn run<S: Schema>(world: World<S>, models: Vec<Box<dyn Model<S>>>) -> Outcome<Report> {
    let mut run = Run { world, models, report: Report::default() };
    let outcome = catch_unwind(AssertUnwindSafe(|| run.play()))
        .unwrap_or_else(|_| Err(Failure { check: Check::Panic, text: "the panic is printed above".into() }));
    let (seed, tick) = (run.world.scenario.seed, run.world.tick() - 1);
    outcome.map(|()| run.report).map_err(|failure| failure.within(format_args!("SOAK_SEED={seed}, tick {tick}")))
}

impl<S: Schema> Run<S> {
    fn play(&mut self) -> Outcome {
        let scenario = self.world.scenario.clone();
        for (index, &ticks) in scenario.storms.iter().enumerate() {
            for _ in 0..ticks {
                self.world.storm();
                self.tick(true)?;
                if let (Some(spy), 0) = (self.world.spy, index) {
                    let others = self.world.players.keys().filter(|&&id| id != spy);
                    self.report.digests.push(others.map(|&id| (id, self.world.sim.digest(id))).collect());
                }
            }
            self.world.heal();
            if scenario.shuts_down && index + 1 == scenario.storms.len() {
                return self.shut_down();
            }
            if scenario.overload {
                self.overload()?;
            }
            self.converge()?;
            if index == 0 && scenario.gap > 0 {
                self.idle(scenario.gap)?;
            }
        }
        self.fall_silent()
    }

    fn tick(&mut self, playing: bool) -> Outcome {
        self.report.ticks += 1;
        let tick = self.world.tick();
        trace!("tick {tick}");
        self.world.sim.wait(1);
        self.world.sim.server().receive();
        if playing {
            self.models.iter_mut().try_for_each(|model| model.act(&mut self.world))?;
        }
        self.world.sim.server().flush();
        self.check_invariants()?;
        self.world.check_flush()?;
        self.models.iter_mut().try_for_each(|model| model.flushed(&mut self.world, tick))?;
        self.each_client(Self::step_client)
    }

    fn each_client(&mut self, mut visit: impl FnMut(&mut Self, ClientId) -> Outcome) -> Outcome {
        let ids: Vec<ClientId> = self.world.players.keys().copied().collect();
        ids.into_iter()
            .try_for_each(|id| visit(self, id).map_err(|failure| failure.within(format_args!("client {id}"))))
    }

    fn step_client(&mut self, id: ClientId) -> Outcome {
        if self.world.players[&id].frozen > 0 {
            return Ok(());
        }
        self.world.sim.client(id).receive();
        let caught_up = self.world.check_events(id)?;
        let mut all = Evidence { state_through: caught_up, removals_through: None, synced: caught_up.is_some() };
        for model in &mut self.models {
            let evidence = model.observe(&mut self.world, id)?;
            all.state_through = all.state_through.max(evidence.state_through);
            all.removals_through = all.removals_through.max(evidence.removals_through).max(all.state_through);
        }
        self.models.iter_mut().try_for_each(|model| model.confirm(id, all))?;
        self.world.sim.client(id).flush();
        Ok(())
    }

    /// However much the game goes on writing, each client must be sent all that was written before.
    fn overload(&mut self) -> Outcome {
        let target = self.world.tick();
        for _ in 0..PATIENCE {
            self.tick(true)?;
            if self.world.players.values().all(|player| player.sent_through >= target) {
                return Ok(());
            }
        }
        let through: Vec<Tick> = self.world.players.values().map(|player| player.sent_through).collect();
        fail!(Starved, "since tick {target}, sent_through has come only to {through:?}")
    }

    fn converged(&mut self) -> Outcome {
        self.each_client(|run, id| {
            demand!(run.world.players[&id].catching_up.is_none(), Convergence, "its catch-up has not ended");
            run.models.iter_mut().try_for_each(|model| model.converged(&mut run.world, id))
        })
    }

    fn converge(&mut self) -> Outcome {
        for _ in 0..PATIENCE / 4 {
            (0..4).try_for_each(|_| self.tick(false))?;
            if self.converged().is_ok() {
                break;
            }
        }
        self.converged()
    }

    fn wait_out_echoes(&mut self) -> Outcome {
        (0..ECHO_SECONDS * u64::from(self.world.scenario.config.tick_hz)).try_for_each(|_| self.tick(false))
    }

    /// Lets the counters run on while nothing is written, perhaps with a link down.
    fn idle(&mut self, ticks: u64) -> Outcome {
        self.wait_out_echoes()?;
        let id = self.world.any_player();
        if self.world.random.bool() {
            self.world.sim.set_link(id, Link { loss: 1.0, ..Link::default() });
        }
        self.world.sim.run(ticks as usize);
        self.world.sim.set_link(id, Link::default());
        self.world.players.iter_mut().for_each(|(&id, player)| player.bytes_sent = self.world.sim.bytes_sent(id));
        Ok(())
    }

    fn check_invariants(&mut self) -> Outcome {
        self.world.sim.server().check_invariants().map_err(|text| Failure { check: Check::Invariant, text })
    }

    /// Stragglers must change nothing, and then a flush with nothing to say must send nothing.
    fn fall_silent(&mut self) -> Outcome {
        if self.world.random.u8(..4) > 0 {
            return Ok(());
        }
        self.wait_out_echoes()?;
        let sent = |run: &Self| run.world.players.values().map(|player| player.bytes_sent).sum::<u64>();
        for _ in 0..PATIENCE / 20 {
            let before = sent(self);
            (0..20).try_for_each(|_| self.tick(false))?;
            if sent(self) == before || self.world.scenario.timed {
                return self.converged();
            }
        }
        fail!(Idle, "the server keeps sending with nothing to say")
    }

    fn shut_down(&mut self) -> Outcome {
        let tick = self.world.tick();
        self.models.iter_mut().try_for_each(|model| model.act(&mut self.world))?;
        self.world.sim.server().shut_down();
        self.check_invariants()?;
        self.world.shut = true;
        self.models.iter_mut().try_for_each(|model| model.flushed(&mut self.world, tick))?;
        for _ in 0..PATIENCE {
            self.world.sim.wait(1);
            self.each_client(Self::step_client)?;
            let World { sim, players, .. } = &mut self.world;
            if players.keys().all(|&id| !sim.client(id).is_connected() && !sim.client(id).is_connecting()) {
                break;
            }
        }
        self.converged().map_err(|failure| failure.within("after the shutdown"))
    }
}
