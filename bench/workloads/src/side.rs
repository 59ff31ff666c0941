//! A workload's server, or all of its clients, on whatever carries their bytes.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use lync::sim::{Link, Sim};
use lync::{Schema, SchemaClient};
use serde::{Deserialize, Serialize};

use crate::{HZ, Plan, Task, Workload};

/// The frames after which clients that still lack something have failed the check.
const PATIENCE: usize = 20 * HZ as usize;

pub type Server<W> = <<W as Workload>::Game as Schema>::Server;
pub type Client<W> = <<W as Workload>::Game as Schema>::Client;

/// Holds a server or a client, as an interface does.
pub trait End<T>: 'static {
    /// Receives, runs the game if it has begun, and flushes.
    fn tick(&mut self, game: &mut dyn FnMut(&mut T)) -> Result<()>;
}

/// A client that is in no room.
pub struct Plain<C>(pub C);

impl<C: SchemaClient> End<C> for Plain<C> {
    fn tick(&mut self, game: &mut dyn FnMut(&mut C)) -> Result<()> {
        self.0.receive();
        game(&mut self.0);
        self.0.flush();
        Ok(())
    }
}

impl<S: Schema> End<S::Server> for Sim<S> {
    fn tick(&mut self, game: &mut dyn FnMut(&mut S::Server)) -> Result<()> {
        self.step_server_with(game);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Connecting,
    Working,
    Done,
}

/// Runs a tick, in the given round if the work has begun.
type Actor = Box<dyn FnMut(Option<usize>) -> Result<Phase>>;

/// What a side has spent since its work began.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The time inside its ticks.
    pub calls: Duration,
    /// The time from the tick in which all were in, or else the first, to the last.
    pub wall: Duration,
    pub ticks: usize,
}

/// What the clients tell whoever runs the server.
#[derive(Serialize, Deserialize)]
pub enum News {
    AllIn,
    /// Every client holds all that the script gives.
    Passed(Report),
    Failed(String),
}

impl From<anyhow::Error> for News {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

pub struct Side {
    actors: Vec<Actor>,
    /// The next round, once the work has begun.
    round: Option<usize>,
    began: Option<Duration>,
    pub report: Report,
}

impl Side {
    pub fn server<W: Workload>(plan: Plan, mut end: impl End<Server<W>>) -> Result<Self> {
        let (mut part, mut outcome) = (W::new(plan, plan.clients), Ok(()));
        end.tick(&mut |server| outcome = part.prepare(server))?;
        outcome?;
        let actor = actor(end, move |server, round| {
            round.map(|round| part.serve(server, round)).transpose().map(|_| Phase::Connecting)
        });
        Ok(Self::new::<W>(vec![actor]))
    }

    pub fn clients<W: Workload, E: End<Client<W>>>(plan: Plan, mut dial: impl FnMut() -> Result<E>) -> Result<Self> {
        let parts: Vec<W> = (0..plan.clients).map(|number| W::new(plan, number)).collect();
        let actors = parts.into_iter().map(|mut part| {
            Ok(actor(dial()?, move |client, round| match (client.ended_by(), round) {
                (Some(reason), _) => bail!("a client's connection ended: {reason}"),
                (_, Some(round)) => Ok(if part.play(client, round)? { Phase::Done } else { Phase::Working }),
                (_, None) => Ok(if client.is_synced() { Phase::Working } else { Phase::Connecting }),
            }))
        });
        Ok(Self::new::<W>(actors.collect::<Result<_>>()?))
    }

    fn new<W: Workload>(actors: Vec<Actor>) -> Self {
        Self { actors, round: W::SHAPE.joins.then_some(0), began: None, report: Report::default() }
    }

    /// Starts the server's work, unless that includes connecting and so has begun.
    pub fn begin(&mut self) {
        self.round.get_or_insert(0);
    }

    /// Runs one tick at the time `now`, timed by `clock`. Only clients have news.
    pub fn tick(&mut self, now: Duration, clock: fn() -> Duration) -> Result<Option<News>> {
        let before = clock();
        let mut phase = Phase::Done;
        for actor in &mut self.actors {
            phase = phase.min(actor(self.round)?);
        }
        let Some(round) = self.round else {
            (self.round, self.began) = (phase > Phase::Connecting).then_some((0, now)).unzip();
            return Ok(self.round.map(|_| News::AllIn));
        };
        ensure!(round < PATIENCE, "the clients never held what the script gives");
        let (calls, wall) = (self.report.calls + (clock() - before), now - *self.began.get_or_insert(now));
        (self.round, self.report) = (Some(round + 1), Report { calls, wall, ticks: round + 1 });
        Ok((phase == Phase::Done).then_some(News::Passed(self.report)))
    }
}

fn actor<T>(mut end: impl End<T>, mut game: impl FnMut(&mut T, Option<usize>) -> Result<Phase> + 'static) -> Actor {
    Box::new(move |round| {
        let mut phase = Ok(Phase::Connecting);
        end.tick(&mut |side| phase = game(side, round))?;
        phase
    })
}

/// Runs on the simulator, and gives the server's report and the clients'. Only a test gives the two different plans.
pub fn simulate(server: Plan, clients: Plan, clock: fn() -> Duration) -> Result<[Report; 2]> {
    struct Pair(Plan, Plan);

    impl Task for Pair {
        type Outcome = Result<(Side, Side)>;

        fn run<W: Workload>(self) -> Self::Outcome {
            let mut sim = Sim::<W::Game>::new(self.0.seed, self.0.config());
            let clients = Side::clients::<W, _>(self.1, || {
                let mut client = Client::<W>::new();
                client.attach(sim.transport(Link::default()));
                Ok(Plain(client))
            })?;
            Ok((Side::server::<W>(self.0, sim)?, clients))
        }
    }

    let (mut server, mut clients) = server.feature.with(Pair(server, clients))?;
    let mut now = Duration::ZERO;
    loop {
        match clients.tick(now, clock)? {
            Some(News::Passed(report)) => return Ok([server.report, report]),
            Some(_) => server.begin(),
            None => {}
        }
        server.tick(now, clock)?;
        now += Duration::from_secs(1) / HZ;
    }
}
