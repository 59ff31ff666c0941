//! Shared state: a tree of numbers, of which one changes in each tick.

use std::time::Duration;

use anyhow::{Result, ensure};
use bench_driver::{Figures, Metric, Scenario, Workload};
use cpu_time::ThreadTime;
use lync::prelude::*;
use lync::rooms::{Data, Rule, Rules, Simple};
use lync::sim::{Link, Sim};

/// How many of the numbers the host changes, unless they are shifting. They are spread over the whole tree.
const HOSTS_NUMBERS: u32 = 1000;
/// How many of the numbers the writing guest goes round.
const GUESTS_NUMBERS: u32 = 100;

pub fn run(scenario: &Scenario) -> Result<Figures> {
    let stem = match scenario.workload {
        Workload::DeepTree => ["a_name_of_thirty_letters_or_so"; 28].join("."),
        _ => "zones".to_owned(),
    };
    let path = |number: u32| format!("{stem}.{}.{}.hp", number / 100, number % 100);
    let mut random = fastrand::Rng::with_seed(scenario.seed);
    let mut values = vec![0; scenario.records as usize];
    let mut change = |number: u32, random: &mut fastrand::Rng| {
        let value = &mut values[number as usize];
        *value = (*value + random.u32(1..1000)) % 1000;
        (path(number), *value)
    };

    let mut sim = Sim::<Simple>::new(scenario.seed, Config::default());
    sim.server().state.open(Rules::new(Rule::OPEN))?;
    (0..scenario.records).try_for_each(|number| sim.server().state.set(path(number), 0))?;
    let guests: Vec<_> = scenario.seats().map(|_| sim.connect(Link::default())).collect();
    while guests.iter().any(|&guest| !sim.client(guest).is_synced()) {
        sim.step();
    }
    for &guest in &guests {
        sim.client(guest).state.watch("**.hp")?;
        sim.client(guest).state.changes().for_each(drop);
    }

    let (mut host_time, mut guest_time, mut read) = (Duration::ZERO, Duration::ZERO, 0);
    let before = sim.bytes_sent(guests[0]);
    for _ in 0..scenario.ticks {
        let stride = if scenario.shifting { 1 } else { (scenario.records / HOSTS_NUMBERS).max(1) };
        let number = random.u32(..scenario.records) / stride * stride;
        let ((path, value), mut outcome) = (change(number, &mut random), Ok(()));
        let clock = ThreadTime::now();
        sim.step_server_with(|host| outcome = host.state.set(&path, value));
        let between = ThreadTime::now();
        sim.step_clients_with(|_, guest| read += guest.state.changes().count());
        guest_time += between.elapsed();
        host_time += between.duration_since(clock);
        outcome?;
    }
    let down = sim.bytes_sent(guests[0]) - before;

    // A guest's first write of a path spells it out, so the first round is not counted.
    let mut before = 0;
    for tick in 0..GUESTS_NUMBERS + scenario.ticks {
        if tick == GUESTS_NUMBERS {
            before = sim.client(guests[0]).bytes_sent();
        }
        let (path, value) = change(tick % GUESTS_NUMBERS * scenario.records / GUESTS_NUMBERS, &mut random);
        sim.client(guests[0]).state.set(path, value)?;
        sim.step();
    }
    let up = sim.client(guests[0]).bytes_sent() - before;

    sim.run(3);
    for (number, &value) in (0..).zip(&values) {
        ensure!(sim.server().state.get(path(number))? == Some(value), "the host has a wrong number {number}");
    }
    let tree = sim.server().state.get::<Data>("")?;
    for &guest in &guests {
        ensure!(sim.client(guest).state.get("")? == tree, "guest {guest} has another tree than the host");
    }

    let (ticks, clients) = (f64::from(scenario.ticks), f64::from(scenario.clients));
    Ok(Figures::from([
        (Metric::Ticks, ticks),
        (Metric::ServerTime, host_time.as_secs_f64() / ticks),
        (Metric::ClientTime, guest_time.as_secs_f64() / ticks / clients),
        (Metric::Bytes, down as f64 / ticks),
        (Metric::BytesUp, up as f64 / ticks),
        (Metric::ReadShare, read as f64 / ticks / clients),
    ]))
}
