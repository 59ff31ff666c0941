//! Runs a server on a real socket in real time, with its clients in a second process.
//!
//! The two processes talk over pipes, in lines. The guests say `ready` when they hold the opening state. The host
//! says `check` when the script is over, and they answer with their figures once they have converged.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use cpu_time::ProcessTime;

use crate::in_memory::check_all;
use crate::script::Script;
use crate::{Figures, Guest, Host, Job, Metric, Replica, Scenario, TICK, TICK_HZ};

const WARM_UP: usize = 2 * TICK_HZ as usize;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Measures all the CPU time of this process, on every thread and in the kernel, while it serves the scenario.
pub fn host<H: Host>(scenario: &Scenario) -> Result<Figures> {
    let turns: Vec<_> = Script::new(scenario)?.take(1 + WARM_UP + scenario.ticks as usize).collect();
    let (warm_up, timed) = turns[1..].split_at(WARM_UP);
    let (host, invitation) = H::listen(scenario)?;
    let job = serde_json::to_string(&Job::Guests(scenario.clone(), invitation))?;
    // The guests stop when their input closes, so they cannot outlive this process.
    let mut guests =
        Command::new(std::env::current_exe()?).arg(job).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut orders = guests.stdin.take().context("the guests have no input")?;
    let answers = lines(guests.stdout.take().context("the guests have no output")?);
    let mut paced = Paced { host, beat: Beat::start() };

    paced.wait("the handshake", |host| Ok((host.joined() == scenario.clients as usize).then_some(())))?;
    paced.tick(&turns[0].ops)?;
    paced.wait("the first copy", |_| poll(&answers))?;
    warm_up.iter().try_for_each(|turn| paced.tick(&turn.ops))?;
    let clock = ProcessTime::now();
    timed.iter().try_for_each(|turn| paced.tick(&turn.ops))?;
    let spent = clock.elapsed().as_secs_f64();

    writeln!(orders, "check")?;
    let mut figures: Figures = serde_json::from_str(&paced.wait("the check", |_| poll(&answers))?)?;
    guests.wait()?;
    let ticks = f64::from(scenario.ticks);
    figures.extend([(Metric::Ticks, ticks), (Metric::ServerTime, spent / ticks)]);
    Ok(figures)
}

/// Runs the clients of a [`host`]. Fails unless each ends up with just what it should see.
pub fn guests<H: Host>(scenario: &Scenario, invitation: &str) -> Result<Figures> {
    let orders = lines(std::io::stdin());
    let mut script = Script::new(scenario)?;
    let mut deliveries = script.next().unwrap_or_default().deliveries;
    let mut guests =
        scenario.seats().map(|seat| H::Guest::connect(scenario, seat, invitation)).collect::<Result<Vec<_>>>()?;
    let mut beat = Beat::start();
    let mut tick = |guests: &mut [H::Guest]| {
        beat.wait();
        guests.iter_mut().map(Guest::tick).sum::<Result<u64>>()
    };

    let mut reads = 0;
    while !scenario.seats().zip(&mut guests).all(|(seat, guest)| guest.held() == script.truth.count(seat)) {
        poll(&orders)?;
        reads += tick(&mut guests)?;
    }
    println!("ready");
    while poll(&orders)?.is_none() {
        reads += tick(&mut guests)?;
    }

    deliveries += script.by_ref().take(WARM_UP + scenario.ticks as usize).map(|turn| turn.deliveries).sum::<u64>();
    let deadline = Instant::now() + LONGEST_WAIT / 2;
    while let Err(difference) = check_all(&script.truth, guests.iter_mut(), reads) {
        if Instant::now() > deadline {
            return Err(difference.context("the clients did not converge"));
        }
        reads += tick(&mut guests)?;
    }
    Ok(Figures::from([(Metric::ReadShare, reads as f64 / deliveries as f64)]))
}

struct Paced<H> {
    host: H,
    beat: Beat,
}

impl<H: Host> Paced<H> {
    fn tick(&mut self, ops: &[crate::Op]) -> Result<()> {
        self.host.tick(ops)?;
        self.beat.wait();
        Ok(())
    }

    fn wait<T>(&mut self, what: &str, mut outcome: impl FnMut(&mut H) -> Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + LONGEST_WAIT;
        while Instant::now() < deadline {
            if let Some(outcome) = outcome(&mut self.host).with_context(|| format!("during {what}"))? {
                return Ok(outcome);
            }
            self.tick(&[])?;
        }
        bail!("{what} was not over after {LONGEST_WAIT:?}")
    }
}

/// When the next tick is due. A late tick is not made up for, since a burst would share costs between ticks.
struct Beat(Instant);

impl Beat {
    fn start() -> Self {
        Self(Instant::now())
    }

    fn wait(&mut self) {
        let now = Instant::now();
        self.0 = now.max(self.0 + TICK);
        thread::sleep(self.0 - now);
    }
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    thread::spawn(move || BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    receiver
}

fn poll(lines: &Receiver<String>) -> Result<Option<String>> {
    match lines.try_recv() {
        Err(TryRecvError::Disconnected) => bail!("the other process has stopped"),
        line => Ok(line.ok()),
    }
}
