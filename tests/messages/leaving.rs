//! What still waits when a client leaves.

use crate::game::*;
use crate::rig::{BAD, config, departures, pair};
use lync::Limits;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

/// Steps until the server reports that a client has left. Returns why, and what its game read in each tick.
fn read_until_left(sim: &mut Sim<Game>) -> (String, Vec<Vec<u32>>) {
    let mut read = Vec::new();
    for _ in 0..2000 {
        sim.step();
        sim.server().check_invariants().unwrap();
        read.push(told(sim.server().up.messages()));
        if let Some((_, reason)) = departures(sim.server()).pop() {
            return (reason, read);
        }
    }
    panic!("the client never left")
}

#[test]
fn a_backlog_far_beyond_a_burst_is_read_at_the_rates_before_the_client_is_reported_gone() {
    let ways: [fn(&mut Sim<Game>, ClientId); 3] = [
        |sim, id| sim.client(id).disconnect(),
        |sim, id| sim.client(id).disconnect_with(Reason::Quit),
        |sim, id| drop(sim.remove(id)),
    ];
    for leave in ways {
        let (mut sim, id) = pair(config());
        (0..70_000).for_each(|number| sim.client(id).up.send(&number).unwrap());
        leave(&mut sim, id);
        let (reason, read) = read_until_left(&mut sim);
        assert_eq!(reason, Reason::Quit.to_string());
        assert!(read.concat() == numbers(70_000), "{} were read", read.concat().len());
        let mut counts = read.iter().map(Vec::len).skip_while(|&count| count == 0);
        assert!(counts.next().unwrap() < 21_000 && counts.all(|count| count <= 67));
    }
}

#[test]
fn a_backlog_that_takes_longer_than_the_timeout_to_send_arrives_while_the_world_moves() {
    let mut sim = Sim::<Game>::new(1, Config { timeout: Duration::from_secs(3), ..config() });
    let id = sim.connect(Link { bandwidth: Some(20_000), ..Link::default() });
    sim.server().units.add(0, unit(0)).unwrap();
    sim.server().units.audience(0, To::All);
    sim.run(5);
    sim.client(id).up_blob.send(&Blob::of(200_000)).unwrap();
    sim.client(id).disconnect();
    let mut read = Vec::new();
    for step in 0..450 {
        sim.server().units.update(0, |unit| unit.step(step)).unwrap();
        sim.step();
        read.extend(told(sim.server().up_blob.messages()));
    }
    assert_eq!(departures(sim.server()), [(id, Reason::Quit.to_string())]);
    assert!(read == [Blob::of(200_000)]);
}

#[test]
fn a_leaver_whose_link_dies_is_not_waited_for() {
    let mut sim = Sim::<Game>::new(1, Config { timeout: Duration::from_secs(3), ..config() });
    let id = sim.connect(Link { bandwidth: Some(20_000), ..Link::default() });
    sim.client(id).up_blob.send(&Blob::of(200_000)).unwrap();
    sim.client(id).disconnect();
    sim.run(10);
    sim.set_link(id, Link { loss: 1.0, ..BAD });
    assert_eq!(read_until_left(&mut sim).0, Reason::TimedOut.to_string());
}

#[test]
fn a_client_that_joins_while_a_leaver_is_being_read_is_not_taken_for_it() {
    let (mut sim, id) = pair(config());
    (0..22_000).for_each(|number| sim.client(id).up.send(&number).unwrap());
    drop(sim.remove(id));
    sim.run(3);
    let next = sim.connect(Link::default());
    sim.server().down.send(id, &1).unwrap();
    assert_eq!(read_until_left(&mut sim).1.concat().len(), 22_000);
    sim.server().down.send(To::All, &2).unwrap();
    sim.run(3);
    assert_eq!(heard(sim.client(next).down.messages()), [2]);
}

#[test]
fn what_was_accepted_before_the_welcome_arrives_though_the_server_queues_far_less() {
    let limits = Limits { queued_bytes: 10_000, message_bytes: 1000, ..Limits::default() };
    let (mut sim, mut client) = (Sim::<Game>::new(1, Config { limits, ..config() }), GameClient::new());
    (0..50).for_each(|_| client.up_blob.send(&Blob::of(1000)).unwrap());
    let (id, mut read) = (sim.try_connect(client, Link::default()).unwrap(), 0);
    for _ in 0..150 {
        sim.client(id).up_lossy.send(&0).unwrap();
        sim.step();
        read += sim.server().up_blob.messages().count();
    }
    assert_eq!((read, sim.client(id).ended_by()), (50, None));
}
