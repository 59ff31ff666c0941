//! Memory stays flat, however long the game runs and whatever its clients do. The count is of this thread's heap.

use allocation_counter::measure;
use fastrand::Rng;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Pipe, Way};
use std::collections::VecDeque;
use std::time::Duration;

#[replicate]
#[derive(Clone)]
struct Unit {
    #[lync(key)]
    zone: u32,
    #[lync(len(0..=3000))]
    cargo: Vec<u8>,
    #[lync(newest(hz = 10))]
    step: u32,
}

#[replicate]
#[derive(Clone)]
struct Purse {
    #[lync(key)]
    owner: ClientId,
}

#[replicate(key = id)]
#[derive(Clone)]
struct Scout {
    level: u8,
}

#[schema]
struct Game {
    units: Set<Unit>,
    purses: Set<Purse>,
    scouts: Set<Scout>,
    mail: Pipe,
}

const MINUTE: usize = 60 * 30;
/// The zone that never ends, whose audience and priorities name one client after another.
const PLAZA: u32 = 0;

/// A game in which no id, key, group or client is ever used twice, and in which nobody reads `changes()`.
struct Churn {
    sim: Sim<Game>,
    random: Rng,
    count: u32,
    clients: VecDeque<(ClientId, i64)>,
    zones: VecDeque<(u32, GroupId)>,
    units: VecDeque<i64>,
    /// Whether the game forgets to remove its groups.
    leaky: bool,
}

impl Churn {
    fn new(leaky: bool) -> Self {
        let mut sim = Sim::<Game>::new(1, Config { budget: 1024, timeout: Duration::MAX, ..Config::default() });
        sim.server().units.watch();
        sim.server().units.audience(PLAZA, To::All);
        let (clients, zones, units) = Default::default();
        Self { sim, random: Rng::with_seed(1), count: 0, clients, zones, units, leaky }
    }

    fn tick(&mut self) {
        let (number, id) = (self.count + 1, i64::from(self.count));
        if self.count.is_multiple_of(20) {
            self.replace_client(id);
        }
        let (server, random) = (self.sim.server(), &mut self.random);
        let client = self.clients[random.usize(..self.clients.len())].0;
        if self.count.is_multiple_of(7) {
            let group = server.new_group();
            server.units.audience(number, group);
            server.units.key_priority_for(number, client, Priority::HIGH);
            self.zones.push_back((number, group));
        }
        if self.zones.len() > 6 {
            self.zones.pop_front().filter(|_| !self.leaky).inspect(|&(_, group)| server.remove_group(group));
        }
        let (zone, group) = self.zones[random.usize(..self.zones.len())];
        server.add_to_group(group, client);
        let cargo = vec![0; if random.u8(..40) == 0 { 3000 } else { 4 }];
        server.units.add(id, Unit { zone: if random.bool() { zone } else { PLAZA }, cargo, step: 0 }).unwrap();
        server.scouts.add(id, Scout { level: 0 }).unwrap();
        server.scouts.show(id, client);
        self.units.push_back(id);
        if self.units.len() > 30 {
            let oldest = self.units.pop_front().unwrap();
            server.units.remove(oldest).unwrap();
            server.scouts.remove(oldest).unwrap();
        }
        let mut any = || self.units[random.usize(..self.units.len())];
        server.units.update(any(), |f| f.zone(zone)).unwrap();
        (0..3).for_each(|_| server.units.update(any(), |f| f.step(number)).unwrap());
        server.mail.send(group, Way::Reliable, b"news").unwrap();
        server.mail.messages().for_each(drop);
        server.events().for_each(drop);
        self.sim.step_server();
        self.sim.step_clients_with(|_, client| {
            client.mail.messages().for_each(drop);
            client.mail.send(Way::Lossy, b"input").unwrap();
        });
        self.count += 1;
    }

    fn replace_client(&mut self, purse: i64) {
        let link = Link { latency: Duration::from_millis(40), loss: 0.05, ..Link::default() };
        let mut copy = GameClient::new();
        if self.clients.len() == 4 {
            let (leaver, purse) = self.clients.pop_front().unwrap();
            self.sim.server().purses.remove(purse).unwrap();
            copy = Some(self.sim.remove(leaver)).filter(|_| self.random.bool()).unwrap_or(copy);
        }
        let client = self.sim.try_connect(copy, link).unwrap();
        let server = self.sim.server();
        server.purses.add(purse, Purse { owner: client }).unwrap();
        server.purses.audience(client, client);
        server.units.priority_for(client, Priority::LOW);
        server.units.key_priority_for(PLAZA, client, Priority::LOW);
        if self.random.bool() {
            server.units.hide(PLAZA, client);
        }
        self.clients.push_back((client, purse));
    }
}

/// The bytes that are held after each of some equal stretches.
fn held_after_each(stretches: usize, ticks: usize, mut tick: impl FnMut()) -> Vec<i64> {
    let growth = (0..stretches).map(|_| measure(|| (0..ticks).for_each(|_| tick())).bytes_current);
    let running_sum = |held: &mut i64, more| {
        *held += more;
        Some(*held)
    };
    growth.scan(0, running_sum).collect()
}

/// How much more is held in the last quarter than in the second, each at its lowest.
fn growth(held: &[i64]) -> i64 {
    let lowest: Vec<i64> = held.chunks(held.len() / 4).map(|quarter| *quarter.iter().min().unwrap()).collect();
    lowest[3] - lowest[1]
}

/// Less than four bytes for each client that comes and goes in half an hour, and a sixth of one for each tick.
const FLAT: i64 = 9000;

#[test]
fn memory_stays_flat_over_an_hour_of_churn() {
    let mut churn = Churn::new(false);
    let held = held_after_each(60, MINUTE, || churn.tick());
    assert!(growth(&held) < FLAT, "{held:?}");
    assert!(churn.sim.server().scouts.key_count() < 150);
}

#[test]
fn a_game_that_leaks_its_groups_is_seen_to_grow() {
    let mut churn = Churn::new(true);
    let held = held_after_each(4, MINUTE / 2, || churn.tick());
    assert!(growth(&held) > FLAT, "{held:?}");
}

#[test]
fn a_client_that_takes_nothing_costs_no_more_as_time_passes() {
    let stalls: [fn(&mut Sim<Game>, ClientId); 2] =
        [|sim, client| sim.set_link(client, Link { loss: 1.0, ..Link::default() }), |sim, id| sim.server().hold(id)];
    for stall in stalls {
        let mut sim = Sim::<Game>::new(1, Config { timeout: Duration::MAX, ..Config::default() });
        let (client, mut count) = (sim.connect(Link::default()), 200);
        let unit = |id: i64| Unit { zone: id as u32 % 3, cargo: vec![0; 100], step: 0 };
        (0..3).for_each(|zone| sim.server().units.audience(zone, client));
        (0..count).for_each(|id| sim.server().units.add(id, unit(id)).unwrap());
        sim.run(10);
        stall(&mut sim, client);
        let held = held_after_each(8, MINUTE / 2, || {
            let units = &mut sim.server().units;
            units.remove(count - 200).unwrap();
            units.add(count, unit(count)).unwrap();
            units.update(count - 50, |f| f.step(count as u32).zone(0)).unwrap();
            count += 1;
            sim.step_server();
        });
        assert!(growth(&held) < FLAT && sim.server().is_connected(client), "{held:?}");
    }
}

#[test]
fn a_backlog_that_drains_while_nothing_is_written_leaves_nothing_behind() {
    let mut sim = Sim::<Game>::new(1, Config { budget: 1024, ..Config::default() });
    (0..10).for_each(|_| _ = sim.connect(Link::default()));
    sim.server().units.audience(PLAZA, To::All);
    (0..200).for_each(|id| sim.server().units.add(id, Unit { zone: PLAZA, cargo: vec![0; 200], step: 0 }).unwrap());
    sim.run(60);
    let mut rewrite = |byte: u8, keeps_writing: bool| {
        (0..200).for_each(|id| sim.server().units.update(id, |f| f.cargo(vec![byte; 200])).unwrap());
        for step in 0..60 {
            if keeps_writing {
                sim.server().units.update(0, |f| f.step(step)).unwrap();
            }
            sim.step();
        }
    };
    rewrite(1, true);
    let kept = measure(|| rewrite(2, false)).bytes_current;
    assert!(kept < FLAT, "{kept}");
}

#[test]
fn memory_returns_on_the_server_and_on_clients_once_most_records_are_gone() {
    const RECORDS: i64 = 30_000;
    for (zones, survivor_step) in [(1, None), (1, Some(200)), (RECORDS, None), (RECORDS, Some(200))] {
        let mut sim = Sim::<Game>::new(1, Config::default());
        let [reader, _never_reads] = [(); 2].map(|()| sim.connect(Link::default()));
        sim.server().units.watch();
        let run = |sim: &mut Sim<Game>, ticks| {
            for _ in 0..ticks {
                sim.step();
                sim.client(reader).units.changes().for_each(drop);
                sim.server().units.changes().for_each(drop);
            }
        };
        let full = measure(|| {
            for id in 0..RECORDS {
                sim.server().units.add(id, Unit { zone: (id % zones) as u32, cargo: Vec::new(), step: 0 }).unwrap();
                sim.server().units.audience((id % zones) as u32, To::All);
            }
            run(&mut sim, 60);
            (0..RECORDS).for_each(|id| sim.server().units.update(id, |unit| unit.step(1)).unwrap());
            run(&mut sim, 30);
        });
        let freed = measure(|| {
            for id in (0..RECORDS).filter(|id| survivor_step.is_none_or(|step| id % step != 0)) {
                sim.server().units.remove(id).unwrap();
                if zones > 1 {
                    sim.server().units.audience(id as u32, To::Nobody);
                }
            }
            run(&mut sim, 120);
        });
        assert_eq!(sim.client(reader).units.len(), sim.server().units.len());
        let (full, left) = (full.bytes_current, full.bytes_current + freed.bytes_current);
        let most = full / if survivor_step.is_some() { 6 } else { 30 };
        assert!(left < most, "{left} of {full} bytes stay, with {zones} zones and one in {survivor_step:?} left");
    }
}

#[test]
fn memory_returns_from_a_history_and_from_what_clients_draw() {
    #[replicate]
    #[derive(Clone)]
    struct Mote {
        #[lync(newest, linear)]
        x: f32,
    }
    #[schema]
    struct Dust {
        motes: lync::motion::Smooth<Mote>,
    }
    let mut sim = Sim::<Dust>::new(1, Config { budget: 1 << 20, ..Config::default() });
    sim.connect(Link::default());
    let full = measure(|| {
        (0..30_000).for_each(|id| sim.server().motes.add(id, Mote { x: 0.0 }).unwrap());
        sim.run(10);
        (0..30_000).for_each(|id| sim.server().motes.update(id, |mote| mote.x(1.0)).unwrap());
        sim.run(10);
    });
    let freed = measure(|| {
        sim.server().motes.clear();
        sim.run(150);
    });
    let (full, left) = (full.bytes_current, full.bytes_current + freed.bytes_current);
    assert!(left < full / 15, "{left} of {full} bytes stay");
}

#[test]
fn no_flush_of_a_join_allocates_for_each_key() {
    let mut sim = Sim::<Game>::new(1, Config { budget: 1024, ..Config::default() });
    for zone in 0..20_000 {
        sim.server().units.add(zone.into(), Unit { zone, cargo: Vec::new(), step: 0 }).unwrap();
        sim.server().units.audience(zone, To::All);
    }
    sim.run(2);
    sim.connect(Link::default());
    let most = (0..10).map(|_| measure(|| sim.step_server()).count_total).max().unwrap();
    assert!(most < 2000, "{most} allocations in one flush");
}
