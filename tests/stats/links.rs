//! Budgets, waits, round trips and loss.

use crate::counted;
use crate::game::{SpaceClient, play, ship};
use lync::prelude::*;
use lync::sim::Link;
use lync::stats::{Inspect, StatsError};
use std::time::Duration;

#[test]
fn a_budget_that_binds_shows_as_full_and_as_a_wait_that_ends() {
    let (mut sim, [client]) = counted(Config { budget: 1024, tick_hz: 10, ..Config::default() }, [Link::default()]);
    (0..1000).for_each(|id| sim.server().ships.add(id, ship(0, "Albatross")).unwrap());
    sim.run(5);
    let stats = sim.server().stats().unwrap().client(client).unwrap().clone();
    assert_eq!((stats.waiting, stats.flushes, stats.flushes_behind), (Duration::from_millis(500), 5, 5));
    assert!(stats.budget_bytes > 5 * 980 && stats.peak_budget_bytes <= 1024);
    sim.run(40);
    let stats = sim.server().stats().unwrap().client(client).unwrap().clone();
    assert_eq!(
        (stats.waiting, stats.longest_wait),
        (Duration::ZERO, Duration::from_millis(100 * stats.flushes_behind))
    );
}

#[test]
fn a_newest_value_that_waits_counts_too() {
    let (mut sim, [client]) = counted(Config { tick_hz: 10, ..Config::default() }, [Link::default()]);
    sim.server().ships.add(1, ship(0, "Tern")).unwrap();
    sim.run(5);
    sim.server().hold(client);
    sim.server().ships.update(1, |ship| ship.heat(1.0)).unwrap();
    sim.run(3);
    assert_eq!(sim.server().stats().unwrap().client(client).unwrap().waiting, Duration::from_millis(300));
}

#[test]
fn round_trip_and_loss_are_each_clients_own() {
    let bad = Link { latency: Duration::from_millis(50), loss: 0.2, ..Link::default() };
    let (mut sim, clients) = counted(Config::default(), [Link::default(), bad]);
    (0..600).for_each(|_| play(&mut sim));
    let stats = sim.server().stats().unwrap();
    let [good, bad] = clients.map(|client| stats.client(client).unwrap());
    assert_eq!((good.round_trip, good.datagrams_lost), (Duration::ZERO, 0));
    assert!(bad.round_trip == Duration::from_millis(100) && (0.14..0.3).contains(&bad.loss()), "{bad:?}");
}

#[test]
fn impairing_a_live_client_affects_it_alone_and_loses_nothing_reliable() {
    let (mut sim, [victim, other]) = counted(Config::default(), [Link::default(); 2]);
    sim.run(3);
    let link = Link { latency: Duration::from_millis(200), loss: 0.25, ..Link::default() };
    sim.server().probe(|probe| probe.impair(victim, Some(link))).unwrap();
    sim.server().ships.add(1, ship(0, "Tern")).unwrap();
    sim.run(5);
    assert!(sim.client(other).ships.get(1).is_some() && sim.client(victim).ships.get(1).is_none());

    let latecomer = sim.connect(Link::default());
    (0..400).for_each(|_| play(&mut sim));
    let stats = sim.server().stats().unwrap();
    let [slow, fast, late] = [victim, other, latecomer].map(|client| stats.client(client).unwrap());
    assert_eq!((slow.round_trip, slow.impairment), (Duration::from_millis(400), Some(link)));
    assert!(slow.loss() > 0.15 && fast.loss() + late.loss() == 0.0 && late.round_trip.is_zero());

    sim.server().probe(|probe| probe.impair(victim, None)).unwrap();
    sim.run(90);
    sim.server().ships.update(1, |ship| ship.hull(7777)).unwrap();
    sim.step();
    let expected = sim.client(other).ships.get(1).cloned();
    assert!(sim.client(victim).ships.get(1) == expected.as_ref() && expected.unwrap().hull == 7777);
    assert_eq!(sim.client(victim).chat.messages().count(), sim.client(other).chat.messages().count());
}

#[test]
fn a_local_client_cannot_be_impaired_and_the_error_says_so() {
    let (mut sim, []) = counted(Config::default(), []);
    let mut local = SpaceClient::new();
    local.attach(sim.server().local_transport());
    local.receive();
    local.flush();
    sim.step();
    let client = sim.server().clients().next().unwrap();
    assert_eq!(sim.server().probe(|probe| probe.impair(client, None)), Err(StatsError::NoClock(client)));
}
