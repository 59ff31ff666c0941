//! One run: a feature, at one size, through one interface.

use std::io::{Write, stdout};
use std::process::{self, Command};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{iter, mem, thread};

use anyhow::{Result, bail};
use bench_workloads::{HZ, News, Plan, Report, Side, simulate};
use clap::ValueEnum;
use lync::motion::FixedStep;

use crate::ends::{Dial, Open, Place, Way};
use crate::rig::{Process, Rig, descendants, process_time, thread_time};

/// The ticks that a server runs alone, while the last run's traces die down; and a host, while it reaches its relay.
const LULLS: [usize; 2] = [3, 24];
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
                format!("calls {calls:.1?}, processes {processes:.1?}, wall {} ms", clients.wall.as_millis())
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
    let lull = LULLS[usize::from(interface == Interface::Relay)];
    ticks.by_ref().take(lull).try_for_each(|now| server.tick(now, thread_time).map(drop))?;
    let lobby = Vec::from_iter(rig.lobby.as_ref().map(|(lobby, _)| lobby.id()));

    let (sender, news) = mpsc::channel();
    thread::scope(|scope| match (&mut rig.browser, way) {
        (Some((browser, _)), Way::Ticket(ticket)) if interface == Interface::Page => {
            let mut processes = descendants(process::id());
            processes.retain(|process| !lobby.contains(process));
            let mut call = format!("play({}, {ticket:?})", serde_json::to_string(&plan)?);
            let lines =
                iter::repeat_with(move || Ok(browser.eval(&mem::replace(&mut call, "next()".into()))?.to_string()));
            scope.spawn(|| pass_on(lines, sender));
            serve(server, ticks, news, [&processes, &[]])
        }
        (_, way) => {
            let job = serde_json::to_string(&Dial(plan, way))?;
            let (child, lines) = Process::start(Command::new(std::env::current_exe()?).args(["--clients", &job]))?;
            scope.spawn(|| pass_on(lines, sender));
            serve(server, ticks, news, [&[child.id()], &lobby])
        }
    })
}

/// Passes on the clients' news, up to their verdict.
fn pass_on(lines: impl Iterator<Item = Result<String>>, sender: Sender<News>) {
    for line in lines {
        let news = line.and_then(|line| Ok(serde_json::from_str(&line)?)).unwrap_or_else(News::from);
        let is_verdict = !matches!(news, News::AllIn);
        if sender.send(news).is_err() || is_verdict {
            break;
        }
    }
}

/// Runs the server until the clients' verdict, and times the `others` meanwhile.
fn serve(
    mut server: Side,
    ticks: impl Iterator<Item = Duration>,
    news: Receiver<News>,
    others: [&[u32]; 2],
) -> Result<Figures> {
    let times = || [&[process::id()], others[0], others[1]].map(|all| all.iter().copied().map(process_time).sum());
    let mut before: [Duration; 3] = times();
    server.report = Report::default();
    for now in ticks.take_while(|&now| now < PATIENCE) {
        match news.try_recv() {
            Ok(News::AllIn) => {
                server.begin();
                before = times();
            }
            Ok(News::Passed(clients)) => {
                let after = times();
                let processes = std::array::from_fn(|index| after[index].saturating_sub(before[index]));
                return Ok(Figures { server: server.report, clients, processes });
            }
            Ok(News::Failed(cause)) => bail!(cause),
            Err(_) => {}
        }
        server.tick(now, thread_time)?;
    }
    bail!("the clients gave no verdict")
}

/// Prints the clients' news until one of them fails, as they all do when the server leaves.
pub fn be_clients(dial: &Dial) -> Result<()> {
    let mut clients = dial.0.feature.with(dial)?;
    for news in ticks().filter_map(|now| clients.tick(now, thread_time).unwrap_or_else(|error| Some(error.into()))) {
        // Nobody listens after the verdict.
        _ = writeln!(stdout(), "{}", serde_json::to_string(&news)?);
        if let News::Failed(_) = news {
            break;
        }
    }
    Ok(())
}

/// Waits for each tick, and gives its time.
fn ticks() -> impl Iterator<Item = Duration> {
    let (mut step, start) = (FixedStep::new(HZ), Instant::now());
    let due = move || {
        thread::sleep(step.until_next(start.elapsed()));
        step.due(start.elapsed())
    };
    iter::repeat_with(due).flatten().map(move |_| start.elapsed())
}
