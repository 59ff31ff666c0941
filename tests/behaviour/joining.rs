//! What it means that a client is synced, however the game's loop is written and wherever a connection breaks.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

fn guarded() -> Sim<World> {
    let mut sim = Sim::<World>::new(1, Config { approval: true, ..tight() });
    crowd(sim.server(), 0, 5);
    sim
}

fn slow() -> Link {
    Link { latency: Duration::from_millis(50), ..Link::default() }
}

/// Approves whoever asks, shows team 0 to whoever joins, and returns the events.
fn welcome(server: &mut WorldServer) -> Vec<ServerEvent> {
    let events: Vec<_> = server.events().collect();
    for event in &events {
        match *event {
            ServerEvent::Requested { client, .. } => _ = server.approve(client, PlayerId(1)),
            ServerEvent::Joined { client, .. } => server.units.audience(0, client),
            _ => {}
        }
    }
    events
}

fn frame(client: &mut WorldClient) {
    client.receive();
    client.flush();
}

#[test]
fn an_approved_client_is_synced_with_what_it_was_given_on_joining_however_events_are_read() {
    for (period, is_after_flush) in [(1, false), (1, true), (3, false), (20, false), (20, true)] {
        let (mut sim, mut client) = (guarded(), WorldClient::new());
        for expected_changes in [45, 0] {
            client.attach(sim.transport(slow()));
            let mut changes = 0;
            for tick in 1..=80 {
                let reads = tick % period == 0;
                sim.step_server_with(|server| {
                    if reads && !is_after_flush {
                        welcome(server);
                    }
                });
                if reads && is_after_flush {
                    welcome(sim.server());
                }
                frame(&mut client);
                changes += client.units.changes().count();
                assert!(!client.is_synced() || client.units.len() == 45, "reading every {period} ticks");
            }
            assert!(client.is_synced());
            assert_eq!(changes, expected_changes, "reading every {period} ticks");
        }
    }
}

#[test]
fn a_game_that_stops_reading_its_events_delays_a_sync_by_a_second() {
    let (mut sim, mut client) = (Sim::<World>::new(1, tight()), WorldClient::new());
    assert_eq!(sim.server().events().count(), 0);
    client.attach(sim.transport(Link::default()));
    let ticks = until(&mut sim, 40, |_| {
        frame(&mut client);
        client.is_synced()
    });
    assert!(ticks >= 30, "{ticks}");
}

#[test]
fn a_client_that_is_held_on_joining_gets_nothing_and_is_synced_with_what_it_sees_at_the_release() {
    let (mut sim, mut client) = (guarded(), WorldClient::new());
    sim.server().dots.add(1, dot(1)).unwrap();
    client.attach(sim.transport(slow()));
    for _ in 0..30 {
        sim.step_server_with(|server| {
            for event in server.events() {
                match event {
                    ServerEvent::Requested { client, .. } => server.approve(client, PlayerId(1)).unwrap(),
                    ServerEvent::Joined { client, .. } => server.hold(client),
                    other => panic!("{other:?}"),
                }
            }
        });
        frame(&mut client);
    }
    assert!(client.dots.is_empty() && !client.is_synced());
    let id = client.id().unwrap();
    sim.server().units.audience(0, id);
    sim.server().release(id);
    until(&mut sim, 30, |_| {
        frame(&mut client);
        client.is_synced()
    });
    assert_eq!((client.dots.len(), client.units.len()), (1, 45));
}

#[test]
fn a_client_that_the_game_never_heard_join_is_not_synced_by_a_shutdown() {
    let (mut sim, mut client) = (guarded(), WorldClient::new());
    client.attach(sim.transport(Link::default()));
    frame(&mut client);
    sim.step();
    welcome(sim.server());
    sim.server().shut_down();
    frame(&mut client);
    assert_eq!((client.is_synced(), client.ended_by()), (false, Some(&Reason::ShutDown)));
}

#[test]
fn both_sides_agree_wherever_a_join_breaks_and_the_next_one_reports_each_record_once() {
    for (cut_at, is_quit) in (0..20).flat_map(|tick| [(tick, false), (tick, true)]) {
        let (mut sim, mut client) = (guarded(), WorldClient::new());
        let (transport, cable) = sim.dial(slow());
        client.attach(transport);
        let (mut on_server, mut on_client, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut step = |sim: &mut Sim<World>, client: &mut WorldClient| {
            sim.step_server_with(|server| on_server.extend(welcome(server)));
            frame(client);
            on_client.extend(client.events());
            changes.extend(told(&mut client.units));
            assert!(!client.is_synced() || client.units.len() == 45);
        };
        for tick in 0..60 {
            if tick == cut_at && is_quit {
                client.disconnect();
            } else if tick == cut_at {
                cable.cut();
            }
            step(&mut sim, &mut client);
        }
        assert!(sim.server().client_count() == 0 && client.ended_by().is_some(), "cut at {cut_at}");
        client.attach(sim.transport(slow()));
        for _ in 0..30 {
            step(&mut sim, &mut client);
        }
        assert!(client.is_synced() && sim.server().is_synced(client.id().unwrap()));
        assert!(changes.len() == 45 && changes.iter().all(|change| change.starts_with('+')), "cut at {cut_at}");

        let joined = on_server.iter().filter(|event| matches!(event, ServerEvent::Joined { .. })).count();
        let left = on_server.iter().filter(|event| matches!(event, ServerEvent::Left { .. })).count();
        let connected = on_client.iter().filter(|event| matches!(event, ClientEvent::Connected { .. })).count();
        let ended = on_client.iter().filter(|event| matches!(event, ClientEvent::Disconnected { .. })).count();
        assert!(joined == left + 1 && connected <= joined && ended == 1, "{on_server:?} {on_client:?}");
    }
}
