//! What waits to be sent: when a call is refused, what may overtake it, and that waiting harms nobody.

use crate::game::*;
use crate::rig::{config, departures, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim, Turn};
use lync::{Error, Limits};
use std::time::Duration;

fn small_queues() -> Config {
    Config { limits: Limits { queued_bytes: 10_000, message_bytes: 1000, ..Limits::default() }, ..config() }
}

fn narrow(bytes_per_second: u32) -> Link {
    Link { bandwidth: Some(bytes_per_second), latency: Duration::from_millis(30), ..Link::default() }
}

/// Calls `send` until its queue is full, and returns how often it succeeded.
#[track_caller]
fn fill(mut send: impl FnMut() -> Result<(), Error>) -> usize {
    for count in 0..1000 {
        match send() {
            Ok(()) => {}
            Err(Error::QueueFull { .. }) => return count,
            Err(other) => panic!("{other}"),
        }
    }
    panic!("nothing was refused")
}

#[test]
fn send_refuses_what_cannot_be_queued_and_all_that_it_accepts_arrives() {
    let ((mut sim, id), blob) = (pair(small_queues()), Blob::of(1000));
    for _ in 0..3 {
        assert_eq!(fill(|| sim.server().down_blob.send(id, &blob)), 9);
        assert_eq!(fill(|| sim.client(id).up_blob.send(&blob)), 9);
        assert_eq!((sim.server().queued_bytes(id), sim.client(id).queued_bytes()), (Some(9 * 1064), 9 * 1064));
        let mut arrived = [0; 2];
        for _ in 0..5 {
            sim.step();
            arrived[0] += sim.client(id).down_blob.messages().count();
            arrived[1] += sim.server().up_blob.messages().count();
        }
        assert_eq!((arrived, sim.server().queued_bytes(id), sim.client(id).queued_bytes()), ([9; 2], Some(0), 0));
    }
}

#[test]
fn ask_and_answer_are_refused_behind_the_messages_of_other_entries() {
    let (mut sim, id) = pair(small_queues());
    let mut up = sim.client(id).ask_server.ask(&Item { count: 2 }).unwrap();
    let mut down = sim.server().ask_client.ask(id, &4).unwrap();
    sim.run(2);
    let (server, client) = sim.both(id);
    fill(|| server.down.send(id, &1));
    fill(|| client.up.send(&1));
    let outcomes = [
        server.ask_client.ask(id, &4).map(drop),
        client.fetch.ask(&4).map(drop),
        server.ask_server.next_query().unwrap().responder.answer(&1),
        client.ask_client.next_query().unwrap().responder.answer(&Item { count: 2 }),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::QueueFull { .. }))), "{outcomes:?}");
    sim.run(3);
    assert_eq!(
        (up.try_take(), down.try_take()),
        (Some(Err(QueryError::Unanswered)), Some(Err(QueryError::Unanswered)))
    );
}

#[test]
fn a_broadcast_is_refused_only_if_no_recipient_has_room() {
    let ((mut sim, first), blob) = (pair(small_queues()), Blob::of(1000));
    let second = sim.connect(Link::default());
    sim.server().hold(first);
    sim.server().units.audience(0, first);
    sim.server().units.add(1, unit(0)).unwrap();
    fill(|| sim.server().down_blob.send(first, &blob));
    sim.run(3);
    assert!(matches!(sim.server().down_blob.send(To::except(second), &blob), Err(Error::QueueFull { .. })));
    assert_eq!(fill(|| sim.server().down_blob.send(To::All, &blob)), 9);
    sim.run(3);
    assert_eq!(sim.client(second).down_blob.messages().count(), 9);
    sim.server().release(first);
    sim.run(3);
    assert_eq!(sim.client(first).down_blob.messages().count(), 18);
}

#[test]
fn a_client_that_does_not_read_its_packets_holds_the_sender_back_and_loses_none() {
    let ((mut sim, id), mut sent, mut read) = (pair(small_queues()), 0, Vec::new());
    for tick in 1..=900 {
        sent += u32::from(sim.server().down.send(id, &sent).is_ok());
        sim.step();
        if tick % 300 == 0 {
            read.extend(heard(sim.client(id).down.messages()));
        }
    }
    assert!((400..500).contains(&sent), "{sent}");
    assert_eq!(read, numbers(sent));
    assert!(sim.client(id).is_connected());
}

#[test]
fn a_reliable_packet_is_refused_once_the_connection_has_ended_and_waits_for_the_first() {
    let (mut sim, mut client) = (Sim::<Game>::new(1, config()), GameClient::new());
    client.up.send(&1).unwrap();
    client.flush();
    let id = sim.try_connect(client, Link::default()).unwrap();
    sim.run(2);
    assert_eq!(told(sim.server().up.messages()), [1]);
    sim.server().kick(id, "bye");
    sim.step();
    assert_eq!((sim.client(id).up.send(&2), sim.client(id).up_lossy.send(&2)), (Err(Error::Disconnected), Ok(())));
}

#[test]
fn what_waited_for_a_connection_that_has_ended_takes_no_room_from_the_next() {
    let ((mut sim, id), blob) = (pair(small_queues()), Blob::of(1000));
    assert_eq!(fill(|| sim.client(id).up_blob.send(&blob)), 9);
    sim.client(id).disconnect();
    assert_eq!(sim.client(id).queued_bytes(), 0);
}

#[test]
fn a_query_past_the_limit_is_refused_until_the_server_has_replied_to_another() {
    let (mut sim, id) = pair(Config { limits: Limits { open_queries: 2, ..Limits::default() }, ..config() });
    let mut brief = sim.client(id).fetch.ask_within(&0, Duration::ZERO).unwrap();
    drop(sim.client(id).ask_server.ask(&Item { count: 0 }).unwrap());
    sim.run(3);
    assert_eq!(brief.try_take(), Some(Err(QueryError::TimedOut)));
    assert_eq!(sim.client(id).fetch.ask(&0).err(), Some(Error::TooManyQueries(2)));
    drop(sim.server().fetch.next_query());
    sim.run(2);
    drop(sim.client(id).fetch.ask(&0).unwrap());
    sim.run(2);

    let client = sim.remove(id);
    let id = sim.try_connect(client, Link::default()).unwrap();
    assert!((0..2).all(|_| sim.client(id).fetch.ask(&0).is_ok()));
}

#[test]
fn a_client_that_sends_in_every_frame_stays_at_any_frame_rate_and_loses_no_reliable_packet() {
    let limits = Limits { messages_per_second: 200, ..Limits::default() };
    let ((mut sim, id), mut sent, mut read) = (pair(Config { limits, ..config() }), 0, Vec::new());
    let (mut latest, mut newest) = (0, 0);
    sim.set_frame_rate(id, 1000.0);
    sim.cable(id).set_clock_rate(1.02);
    sim.run_for(Duration::from_secs(25), |turn| match turn {
        Turn::Server(server) => {
            read.extend(told(server.up.messages()));
            newest = told(server.up_paced.messages()).pop().unwrap_or(newest);
            server.up_lossy.messages().for_each(drop);
        }
        Turn::Client(_, client) => {
            latest += 1;
            client.up_lossy.send(&latest).unwrap();
            client.up_paced.send(&latest).unwrap();
            if sent < 4000 {
                client.up.send(&sent).unwrap();
                sent += 1;
            }
        }
    });
    assert_eq!(departures(sim.server()), []);
    assert!(read == numbers(4000), "{} arrived", read.len());
    assert!(latest - newest < 200, "{newest} of {latest}");
}

#[test]
fn a_client_s_newest_packets_do_not_wait_behind_its_reliable_ones() {
    for frame_rate in [30.0, 500.0] {
        let (mut sim, id) = pair(config());
        sim.set_link(id, narrow(32_000));
        sim.set_frame_rate(id, frame_rate);
        (0..10).for_each(|_| sim.client(id).up_blob.send(&Blob::of(20_000)).unwrap());
        for number in 0..30 {
            sim.client(id).up_full.send(&[number; 1000]).unwrap();
            sim.run_for(Duration::from_millis(200), |_| {});
            assert_eq!(told(sim.server().up_full.messages()), [[number; 1000]], "at {frame_rate} frames a second");
        }
        assert!((5..10).contains(&sim.server().up_blob.messages().count()));
    }
}

#[test]
fn an_urgent_packet_overtakes_the_rest_of_a_large_one() {
    let (mut sim, id) = pair(config());
    sim.set_link(id, narrow(32_000));
    sim.server().down_blob.send(id, &Blob::of(60_000)).unwrap();
    sim.run(10);
    sim.server().down_urgent.send(id, &7).unwrap();
    sim.run(6);
    assert_eq!(heard(sim.client(id).down_urgent.messages()), [7]);
    assert!(sim.client(id).down_blob.next_message().is_none());
    sim.run(90);
    assert!(heard(sim.client(id).down_blob.messages()) == [Blob::of(60_000)]);
}

fn answer_at_once(sim: &mut Sim<Game>, ticks: usize) {
    for _ in 0..ticks {
        sim.step_server_with(|server| {
            server.ask_server.queries().for_each(|query| query.responder.answer(&7).unwrap());
        });
        sim.step_clients_with(|_, client| {
            client.ask_client.queries().for_each(|query| query.responder.answer(&Item { count: 8 }).unwrap());
        });
    }
}

#[test]
fn a_query_that_is_answered_at_once_outlasts_a_long_join_and_still_follows_the_state() {
    let mut sim = Sim::<Game>::new(1, config());
    sim.server().units.audience(0, To::All);
    (0..2400).for_each(|id| sim.server().units.add(id, Unit { ballast: vec![1; 200], ..unit(0) }).unwrap());
    let id = sim.connect(narrow(32_000));
    let mut up = sim.client(id).ask_server.ask(&Item { count: 2 }).unwrap();
    let mut down = sim.server().ask_client.ask(id, &4).unwrap();
    let mut ignored = sim.client(id).fetch.ask(&1).unwrap();
    let mut strict = sim.client(id).ask_server.ask_within(&Item { count: 2 }, Duration::from_secs(5)).unwrap();
    answer_at_once(&mut sim, 12 * 30);
    assert!(up.is_open() && down.is_open() && !sim.client(id).is_synced());
    assert!(ignored.try_take() == Some(Err(QueryError::TimedOut)));
    assert_eq!(strict.try_take(), Some(Err(QueryError::TimedOut)));
    answer_at_once(&mut sim, 12 * 30);
    assert_eq!((up.try_take(), down.try_take()), (Some(Ok(7)), Some(Ok(Item { count: 8 }))));
}

#[test]
fn a_query_outlasts_a_long_upload_that_is_ahead_of_its_request_or_reply() {
    let (mut sim, id) = pair(config());
    sim.set_link(id, narrow(32_000));
    sim.client(id).up_blob.send(&Blob::of(500_000)).unwrap();
    let mut up = sim.client(id).ask_server.ask(&Item { count: 2 }).unwrap();
    let mut down = sim.server().ask_client.ask(id, &4).unwrap();
    answer_at_once(&mut sim, 12 * 30);
    assert!(up.is_open() && down.is_open());
    answer_at_once(&mut sim, 15 * 30);
    assert_eq!((up.try_take(), down.try_take()), (Some(Ok(7)), Some(Ok(Item { count: 8 }))));
}
