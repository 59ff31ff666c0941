//! One run: a feature, at one size, through one interface.

use std::process::{self, Command};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use bench_workloads::{HZ, Plan, Report, Side, simulate};
use clap::ValueEnum;
use lync::motion::FixedStep;

use crate::ends::{Dial, Open, Place, Way};
use crate::rig::{Process, Rig, descendants, process_time, thread_time};

/// The ticks that a server runs alone, in which a host reaches its relay and the last run's traces die down.
const LULL: usize = 6;
const PATIENCE: Duration = Duration::from_secs(30);
/// A run on the simulator is too short to time well, so the median of this many is taken.
const SIMULATIONS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Interface {
    Simulator,
    Quic,
    Relay,
    Page,
}

pub struct Cell {
    pub plan: Plan,
    pub interface: Interface,
    pub workers: usize,
    /// None if the run failed.
    pub figures: Option<Figures>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub server: Report,
    pub clients: Report,
    /// The CPU time of whole processes: the server's, the clients' or the browser's, and the lobby's.
    pub processes: [Duration; 3],
}

impl Cell {
    pub fn measure(rig: &mut Rig, plan: Plan, interface: Interface, workers: usize) -> Self {
        let outcome =
            if interface == Interface::Simulator { simulated(plan) } else { live(rig, plan, interface, workers) };
        let summary = outcome.as_ref().map_or_else(
            |error| format!("{error:#}"),
            |Figures { server, clients, processes }| {
                let calls = [server.calls, clients.calls];
                format!("calls {calls:.1?}, processes {processes:.1?}, wall {:.0?}", clients.wall)
            },
        );
        eprintln!("{:?} at {} through {interface:?}: {summary}", plan.feature, plan.size);
        Self { plan, interface, workers, figures: outcome.ok() }
    }
}

fn simulated(plan: Plan) -> Result<Figures> {
    let mut runs = (0..SIMULATIONS).map(|_| simulate(plan, plan, thread_time)).collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|[server, clients]| server.calls + clients.calls);
    let [server, clients] = runs[SIMULATIONS / 2];
    Ok(Figures { server, clients, processes: [server.calls, clients.calls, Duration::ZERO] })
}

fn live(rig: &mut Rig, plan: Plan, interface: Interface, workers: usize) -> Result<Figures> {
    rig.port += 1;
    let place = match &rig.lobby {
        Some((_, ticket)) if interface == Interface::Relay => Place::Lobby(ticket),
        _ => Place::Port { port: rig.port, workers },
    };
    let (mut server, way) = plan.feature.with(Open(plan, place))?;
    let mut ticks = ticks();
    ticks.by_ref().take(LULL).try_for_each(|now| server.tick(now, thread_time).map(drop))?;
    let lobby = Vec::from_iter(rig.lobby.as_ref().map(|(lobby, _)| lobby.id()));

    thread::scope(|scope| match (&mut rig.browser, way) {
        (Some((browser, _)), Way::Ticket(ticket)) if interface == Interface::Page => {
            let mut processes = descendants(process::id());
            processes.retain(|process| !lobby.contains(process));
            let call = format!("play({}, {ticket:?})", serde_json::to_string(&plan)?);
            let clients = scope.spawn(move || Ok(browser.eval(&call)?.to_string()));
            serve(server, ticks, clients, [&processes, &[]])
        }
        (_, way) => {
            let job = serde_json::to_string(&Dial(plan, way))?;
            let (child, first_line) = Process::start(Command::new(std::env::current_exe()?).args(["--clients", &job]))?;
            serve(server, ticks, scope.spawn(first_line), [&[child.id()], &lobby])
        }
    })
}

/// Runs the server until the clients have reported, and times the `others` meanwhile.
fn serve(
    mut server: Side,
    ticks: impl Iterator<Item = Duration>,
    clients: ScopedJoinHandle<Result<String>>,
    others: [&[u32]; 2],
) -> Result<Figures> {
    let times = || [&[process::id()], others[0], others[1]].map(|all| all.iter().copied().map(process_time).sum());
    let mut before: [Duration; 3] = times();
    server.report = Report::default();
    for now in ticks.take_while(|_| !clients.is_finished()) {
        ensure!(now < PATIENCE, "the clients did not finish");
        let had_begun = server.has_begun();
        server.tick(now, thread_time)?;
        if server.has_begun() && !had_begun {
            before = times();
        }
    }
    let after = times();
    let report: Result<Report, String> = serde_json::from_str(&clients.join().ok().context("a thread panicked")??)?;
    let processes = std::array::from_fn(|index| after[index].saturating_sub(before[index]));
    Ok(Figures { server: server.report, clients: report.map_err(Error::msg)?, processes })
}

/// Prints the clients' report, and then keeps them in until the server leaves.
pub fn be_clients(dial: &Dial) -> Result<()> {
    let mut clients = dial.0.feature.with(dial)?;
    let mut ticks = ticks().map(|now| clients.verdict(now, thread_time));
    println!("{}", serde_json::to_string(&ticks.find_map(|verdict| verdict))?);
    ticks.find(|verdict| matches!(verdict, Some(Err(_))));
    Ok(())
}

/// Waits for each tick, and gives its time.
fn ticks() -> impl Iterator<Item = Duration> {
    let (mut step, start) = (FixedStep::new(HZ), Instant::now());
    let due = move || {
        thread::sleep(step.until_next(start.elapsed()));
        step.due(start.elapsed())
    };
    std::iter::repeat_with(due).flatten().map(move |_| start.elapsed())
}
