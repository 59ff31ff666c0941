//! Runs a server and its clients in turn on one thread, and times each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cpu_time::ThreadTime;

use crate::link::Pipes;
use crate::script::{Script, Turn};
use crate::truth::Truth;
use crate::{Client, Figures, INSTRUMENTED_SYSTEM, Metric, Port, Replica, Scenario, Seat, Server, Workload};

/// However slow a library is, it is timed for this many ticks.
const FEWEST_TICKS: u32 = 20;
/// How many ticks a handshake or a first copy may take.
const LONGEST_WAIT: u32 = 20_000;
/// How many rests the clients get in which to converge.
const RESTS: u32 = 20;

/// Measures a scenario. Fails unless every client ends up with just what it should see.
pub fn run<S: Server>(scenario: &Scenario) -> Result<Figures> {
    let mut script = Script::new(scenario)?;
    let opening = script.next().unwrap_or_default();
    let mut game = Game::<S>::new(scenario)?;

    let mut figures = if scenario.workload == Workload::Join {
        game.step(&opening)?;
        game.rest()?;
        game.tally = Tally { deliveries: opening.deliveries, ..Tally::default() };
        game.connect()?;
        game.wait("the join", |game| game.holds_enough(&script.truth))?;
        game.tally.figures(scenario.clients, 1)
    } else {
        game.connect()?;
        game.wait("the handshake", |game| game.server.joined() == game.clients.len())?;
        game.step(&opening)?;
        game.wait("the first copy", |game| game.holds_enough(&script.truth))?;
        game.rest()?;
        game.play(&mut script)?;
        game.tally.figures(scenario.clients, game.tally.ticks)
    };
    game.converge(&script.truth).context("the clients did not converge")?;
    figures.extend(game.weigh_server().map(|bytes| (Metric::Heap, bytes as f64)));
    Ok(figures)
}

struct Game<'a, S: Server> {
    scenario: &'a Scenario,
    server: S,
    server_port: Port,
    clients: Vec<(S::Client, Port)>,
    down: Pipes,
    up: Pipes,
    now: u32,
    tally: Tally,
    /// Unlike the tally, this is never reset.
    all_reads: u64,
}

impl<'a, S: Server> Game<'a, S> {
    fn new(scenario: &'a Scenario) -> Result<Self> {
        let (down, up) = Pipes::both_ways(scenario);
        let (server, server_port, clients) = (S::new(scenario)?, Port::default(), Vec::new());
        Ok(Self { scenario, server, server_port, clients, down, up, now: 0, tally: Tally::default(), all_reads: 0 })
    }

    fn connect(&mut self) -> Result<()> {
        for seat in self.scenario.seats() {
            self.clients.push((S::Client::new(self.scenario, seat)?, Port::default()));
        }
        Ok(())
    }

    fn step(&mut self, turn: &Turn) -> Result<()> {
        let tally = &mut self.tally;
        for seat in self.scenario.seats() {
            self.up.deliver(self.now, seat, &mut self.server_port);
        }
        let clock = ThreadTime::now();
        self.server.tick(&turn.ops, &mut self.server_port)?;
        let spent = clock.elapsed();
        tally.server += spent;
        tally.worst = tally.worst.max(spent);
        tally.down += self.down.send(self.now, &mut self.server_port);

        for (seat, (_, port)) in self.scenario.seats().zip(&mut self.clients) {
            self.down.deliver(self.now, seat, port);
        }
        let clock = ThreadTime::now();
        let reads = self.clients.iter_mut().map(|(client, port)| client.tick(port)).sum::<Result<u64>>()?;
        tally.clients += clock.elapsed();
        tally.up += self.clients.iter_mut().map(|(_, port)| self.up.send(self.now, port)).sum::<u64>();

        tally.ticks += 1;
        tally.deliveries += turn.deliveries;
        tally.reads += reads;
        self.all_reads += reads;
        self.now += 1;
        Ok(())
    }

    /// Enough ticks for what is in flight to arrive and be acknowledged.
    fn settling_ticks(&self) -> u32 {
        6 + 4 * self.scenario.link.longest()
    }

    fn rest(&mut self) -> Result<()> {
        (0..self.settling_ticks()).try_for_each(|_| self.step(&Turn::default()))
    }

    fn wait(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        for _ in 0..LONGEST_WAIT {
            if done(self) {
                return Ok(());
            }
            self.step(&Turn::default())?;
        }
        bail!("{what} was not over after {LONGEST_WAIT} ticks")
    }

    fn holds_enough(&mut self, truth: &Truth) -> bool {
        self.scenario.seats().zip(&mut self.clients).all(|(seat, (client, _))| client.held() == truth.count(seat))
    }

    /// Warms up, then leaves the timed ticks in the tally.
    fn play(&mut self, script: &mut Script) -> Result<()> {
        script.take(self.settling_ticks() as usize).try_for_each(|turn| self.step(&turn))?;
        self.tally = Tally::default();
        // The ticks of a recorded match differ from each other, so every library has to play them all.
        let may_stop = self.scenario.workload != Workload::Matches;
        let deadline = Instant::now() + Duration::from_secs(self.scenario.patience.into());
        for turn in script.take(self.scenario.ticks as usize) {
            self.step(&turn)?;
            if may_stop && self.tally.ticks >= FEWEST_TICKS && Instant::now() > deadline {
                break;
            }
        }
        ensure!(self.tally.ticks > 0, "the script ended during the warm-up");
        Ok(())
    }

    fn converge(&mut self, truth: &Truth) -> Result<()> {
        for _ in 1..RESTS {
            self.rest()?;
            if self.check(truth).is_ok() {
                return Ok(());
            }
        }
        self.rest()?;
        self.check(truth)
    }

    fn check(&mut self, truth: &Truth) -> Result<()> {
        check_all(truth, self.clients.iter_mut().map(|(client, _)| client), self.all_reads)
    }

    /// The heap that dropping the server frees, or `None` if the program does not count its allocations.
    fn weigh_server(self) -> Option<usize> {
        drop(self.clients);
        let before = INSTRUMENTED_SYSTEM.stats();
        drop(self.server);
        let change = INSTRUMENTED_SYSTEM.stats() - before;
        (before.allocations > 0).then(|| change.bytes_deallocated.saturating_sub(change.bytes_allocated))
    }
}

/// Compares every client, in the order of their seats, with the truth. `reads` is their total since they joined.
pub(crate) fn check_all<'a, R: Replica + 'a>(
    truth: &Truth,
    clients: impl Iterator<Item = &'a mut R>,
    reads: u64,
) -> Result<()> {
    for (seat, client) in (0..).map(Seat).zip(clients) {
        truth.check(seat, &client.copy()?)?;
    }
    let sent = truth.announced;
    ensure!(sent == 0 || reads == sent, "the clients read {reads} of {sent} messages");
    Ok(())
}

#[derive(Default)]
struct Tally {
    ticks: u32,
    server: Duration,
    worst: Duration,
    clients: Duration,
    down: u64,
    up: u64,
    deliveries: u64,
    reads: u64,
}

impl Tally {
    fn figures(&self, clients: u32, divisor: u32) -> Figures {
        let per_client = f64::from(divisor) * f64::from(clients);
        let mut figures = Figures::from([
            (Metric::Ticks, self.ticks.into()),
            (Metric::ServerTime, self.server.as_secs_f64() / f64::from(divisor)),
            (Metric::WorstTick, self.worst.as_secs_f64()),
            (Metric::ClientTime, self.clients.as_secs_f64() / per_client),
            (Metric::Bytes, self.down as f64 / per_client),
            (Metric::BytesUp, self.up as f64 / per_client),
        ]);
        if self.deliveries > 0 {
            figures.insert(Metric::TimePerChange, self.server.as_secs_f64() / self.deliveries as f64);
            figures.insert(Metric::ReadShare, self.reads as f64 / self.deliveries as f64);
        }
        figures
    }
}
