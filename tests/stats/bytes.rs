//! Where the bytes go.

use crate::counted;
use crate::game::{Chart, Say, Space, play, ship};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::stats::{Inspect, StatsError};
use std::time::Duration;

/// A match over bad links and under a tight budget, with large records, large messages, jumps and key moves.
fn rough_match(seed: u64, counts: bool, mut check: impl FnMut(&mut Sim<Space>)) -> Vec<u64> {
    let mut sim = Sim::<Space>::new(seed, Config { budget: 1024, ..Config::default() });
    let mut random = fastrand::Rng::with_seed(seed);
    if counts {
        sim.server().keep_stats();
    }
    sim.server().ships.audience(0, To::All);
    for tick in 0..120 {
        if tick % 20 == 0 {
            let (latency, mtu) = (Duration::from_millis(random.u64(..90)), random.usize(60..1200));
            let client = sim.connect(Link { latency, mtu, loss: random.f64() * 0.3, ..Link::default() });
            sim.server().ships.show(tick as u8 % 3, client);
        }
        if tick == 70 {
            sim.disconnect(sim.clients()[1]);
        }
        let server = sim.server();
        for id in std::iter::repeat_with(|| random.i64(..).rem_euclid(300)).take(10).collect::<Vec<_>>() {
            match (server.ships.contains(id), random.u8(..3)) {
                (false, sector) => server.ships.add(id, ship(sector, "Kestrel")).unwrap(),
                (true, 0) => drop(server.ships.remove(id)),
                (true, 1) => server.ships.jump(id, |ship| ship.heat(-3.0)).unwrap(),
                (true, _) => server.ships.update(id, |ship| ship.sector(random.u8(..3))).unwrap(),
            }
        }
        if tick % 25 == 0 {
            let tiles = vec![tick as u8; random.usize(..5000)];
            server
                .charts
                .add(1, Chart { tiles: tiles.clone() })
                .or_else(|_| server.charts.update(1, |c| c.tiles(tiles)))
                .unwrap();
            server.chat.send(To::All, &Say { text: "a".repeat(random.usize(..40_000)) }).unwrap();
        }
        play(&mut sim);
        check(&mut sim);
    }
    sim.clients().into_iter().map(|client| sim.digest(client)).collect()
}

#[test]
fn the_totals_are_the_transports_at_every_tick_and_the_parts_never_exceed_them() {
    for seed in 0..4 {
        rough_match(seed, true, |sim| {
            let stats = sim.server().stats().unwrap();
            assert_eq!(stats.bytes_sent, sim.clients().iter().map(|&client| sim.bytes_sent(client)).sum::<u64>());
            assert_eq!(
                stats.entries.iter().map(|e| e.bits_sent).sum::<u64>() + stats.framing_bits,
                8 * stats.bytes_sent
            );
            for client in &stats.clients {
                assert_eq!(client.bytes_sent, sim.bytes_sent(client.client));
                assert!(client.entry_bits.iter().sum::<u64>() <= 8 * client.bytes_sent);
                assert!(client.peak_budget_bytes <= 1024);
            }
            for entry in &stats.entries {
                let fields = entry.sets.iter().flat_map(|set| &set.fields).map(|field| field.bits_sent);
                assert!(fields.sum::<u64>() <= entry.bits_sent, "{entry:?}");
            }
        });
    }
}

#[test]
fn counting_changes_no_byte_that_is_sent() {
    assert_eq!(rough_match(9, true, |_| ()), rough_match(9, false, |_| ()));
    assert_ne!(rough_match(9, true, |_| ()), rough_match(10, false, |_| ()));
}

#[test]
fn a_field_is_charged_its_bits_once_for_each_client_that_gets_it() {
    let (mut sim, [first, second, third]) = counted(Config::default(), [Link::default(); 3]);
    sim.server().ships.audience(1, [first, second]);
    sim.server().ships.add(1, ship(1, "Tern")).unwrap();
    sim.run(3);
    for hull in 1..=10 {
        sim.server().ships.update(1, |ship| ship.hull(hull)).unwrap();
        sim.step();
    }
    let stats = sim.server().stats().unwrap();
    let bits = |path| stats.field(path).unwrap().bits_sent;
    assert_eq!([bits("ships.hull"), bits("ships.name"), bits("ships.position")], [2 * 11 * 16, 2 * (7 + 32), 2 * 30]);
    assert_eq!(stats.client(third).unwrap().entry_bits, [0; 5]);
    assert_eq!(2 * stats.client(first).unwrap().entry_bits[0], stats.entry("ships").unwrap().bits_sent);
}

#[test]
fn newest_fields_are_charged_what_their_datagrams_carry() {
    let (mut sim, _) = counted(Config::default(), [Link::default(); 3]);
    (0..100).for_each(|id| sim.server().ships.add(id, ship(0, "Tern")).unwrap());
    sim.run(5);
    sim.server().keep_stats();
    for step in 1..=30 {
        (0..100).for_each(|id| sim.server().ships.update(id, |ship| ship.position([step as f32, 0.0])).unwrap());
        sim.step();
    }
    let stats = sim.server().stats().unwrap();
    let (position, ships) = (stats.field("ships.position").unwrap().bits_sent, stats.entry("ships").unwrap().bits_sent);
    assert!(position > ships * 9 / 10 && position < 3 * 30 * 100 * 30 / 2, "{position} of {ships}");
    assert_eq!(stats.field("ships.heat").unwrap().bits_sent + stats.field("ships.name").unwrap().bits_sent, 0);
    assert_eq!(stats.per_second(stats.bytes_sent), stats.bytes_sent as f64);
}

#[test]
fn a_large_record_is_charged_piece_by_piece() {
    let (mut sim, _) = counted(Config { budget: 1024, ..Config::default() }, [Link::default(); 2]);
    sim.server().charts.add(1, Chart { tiles: vec![3; 20_000] }).unwrap();
    let tiles = |sim: &mut Sim<Space>| sim.server().stats().unwrap().field("charts.tiles").unwrap().bits_sent;
    sim.run(5);
    assert!((2 * 8 * 3000..2 * 8 * 5 * 1024).contains(&tiles(&mut sim)));
    sim.run(30);
    assert_eq!(tiles(&mut sim), 2 * (17 + 8 * 20_000));
}

#[test]
fn messages_are_charged_to_their_entries_both_ways() {
    let (mut sim, [client]) = counted(Config::default(), [Link::default()]);
    sim.run(3);
    sim.server().keep_stats();
    sim.server().chat.send(client, &Say { text: "x".repeat(100) }).unwrap();
    sim.step();
    let alone = sim.server().stats().unwrap();
    assert!(alone.bytes_sent > 102 && alone.entry("chat").unwrap().bits_sent == 8 * alone.bytes_sent);

    sim.server().pings.send(client, &1).unwrap();
    sim.client(client).orders.send(&2).unwrap();
    sim.run(3);
    let stats = sim.server().stats().unwrap();
    assert_eq!(stats.entry("pings").unwrap().bits_sent, 4 + 5 + 32);
    assert_eq!(stats.entries.iter().map(|entry| entry.bytes_received).collect::<Vec<_>>(), [0, 0, 0, 0, 4]);
    assert!(stats.bytes_received > 4 && stats.client(client).unwrap().bytes_received == stats.bytes_received);
}

#[test]
fn figures_that_were_never_kept_are_an_error_and_not_zero() {
    assert_eq!(Sim::<Space>::new(1, Config::default()).server().stats(), Err(StatsError::Off));
}

#[test]
fn a_watcher_runs_after_each_flush_until_it_declines() {
    let (mut sim, (tell, told)) = (Sim::<Space>::new(1, Config::default()), std::sync::mpsc::channel());
    sim.server().after_each_flush(move |probe| {
        let until = probe.stats().unwrap().until;
        tell.send(until).is_ok() && until < Tick(4)
    });
    sim.run(1);
    sim.server().keep_stats();
    sim.run(9);
    assert_eq!(told.try_iter().collect::<Vec<_>>(), [Tick(2), Tick(3), Tick(4)]);
}
