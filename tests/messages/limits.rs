//! What one client may cost, and what must not be held against it.

use crate::game::*;
use crate::rig::{Rig, config, departures, farewell, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Limits, Pipe, Way};

everywhere!(a_flood_ends_only_the_flooder_s_connection, too_many_open_queries_end_the_connection);

const DOWN: Link = Link { loss: 1.0, ..crate::rig::BAD };

fn with(limits: Limits) -> Config {
    Config { limits, ..config() }
}

/// Both sides must have heard that the client is out over a limit, in these words.
#[track_caller]
fn assert_put_out(sim: &mut Sim<Game>, id: ClientId, words: &str) {
    let [(client, reason)] = &departures(sim.server())[..] else { panic!("one client should have left") };
    assert!(*client == id && reason.starts_with("over a limit") && reason.contains(words), "{reason}");
    assert_eq!(farewell(sim.client(id)).map(|reason| reason.to_string()).as_ref(), Some(reason));
}

fn a_flood_ends_only_the_flooder_s_connection(rig: &mut Rig) {
    let [flooder, other] = [rig.connect(), rig.connect()];
    let reason = rig.until(|rig| {
        rig.server().up.messages().for_each(drop);
        if rig.server().is_connected(flooder) {
            (0..500).for_each(|number| rig.client(flooder).up.send(&number).unwrap());
        }
        farewell(rig.client(flooder))
    });
    assert_eq!(reason, Reason::Limit("more than 2000 messages a second".into()));
    rig.client(other).up.send(&7).unwrap();
    assert_eq!(rig.until(|rig| rig.server().up.next_message()).client, other);
}

fn too_many_open_queries_end_the_connection(rig: &mut Rig) {
    let id = rig.connect();
    let mut ask_and_hold = || {
        (0..512).for_each(|_| drop(rig.client(id).ask_server.ask(&Item { count: 0 }).unwrap()));
        (0..512).for_each(|_| drop(rig.client(id).fetch.ask(&0).unwrap()));
        let held = rig.collect(512, |rig| rig.server().ask_server.queries().collect());
        (held, rig.collect(512, |rig| rig.server().fetch.queries().collect()))
    };
    drop(ask_and_hold());
    let _held = ask_and_hold();
    assert!(rig.server().is_connected(id));
    let mut one_more = rig.client(id).fetch.ask(&0).unwrap();
    let reason = rig.until(|rig| farewell(rig.client(id)));
    assert_eq!(reason, Reason::Limit("more than 1024 queries are open".into()));
    assert_eq!(one_more.try_take(), Some(Err(QueryError::PeerLeft)));
}

#[test]
fn too_many_bytes_end_the_connection() {
    let (mut sim, id) = pair(with(Limits { bytes_per_second: 10_000, message_bytes: 1000, ..Limits::default() }));
    for _ in 0..200 {
        sim.client(id).up_blob.send(&Blob::of(1000)).unwrap();
        sim.step();
    }
    assert_put_out(&mut sim, id, "10000 bytes of messages a second");
}

#[test]
fn too_many_unread_messages_end_the_connection_and_leave_no_gap() {
    let (mut sim, id) = pair(with(Limits { unread_messages: 10, ..Limits::default() }));
    for number in 0..100 {
        sim.client(id).up.send(&number).unwrap();
        sim.step_clients();
        sim.step_server();
        assert_eq!(sim.server().up.next_message().unwrap().message, number);
    }
    for number in 0..20 {
        sim.client(id).up.send(&number).unwrap();
        sim.step();
    }
    assert_put_out(&mut sim, id, "10 messages of 40 bytes in all have not been read");
    assert_eq!(told(sim.server().up.messages()), numbers(10));
}

#[test]
fn a_slow_client_is_disconnected_rather_than_miss_a_reliable_packet() {
    let (mut sim, fast) = pair(with(Limits { queued_bytes: 1 << 20, ..Limits::default() }));
    let slow = sim.connect(Link { bandwidth: Some(50_000), ..Link::default() });
    let mut sizes = [Vec::new(), Vec::new()];
    for size in 20_000..20_090 {
        sim.server().down_blob.send(To::All, &Blob::of(size)).unwrap();
        sim.step();
        for (id, sizes) in [fast, slow].into_iter().zip(&mut sizes) {
            sizes.extend(sim.client(id).down_blob.messages().map(|packet| packet.message.0.len() + 3));
        }
    }
    // The reason has come already, since it does not wait behind the mebibyte that was queued.
    assert_put_out(&mut sim, slow, "wait to be sent");
    assert_eq!(sizes[0], (20_000..20_090).collect::<Vec<_>>());
    assert!(!sizes[1].is_empty() && sizes[0].starts_with(&sizes[1]));
}

/// For `seconds` a client sends at nine tenths of its rate, while `tick` runs in place of the server's tick.
fn send_busily(sim: &mut Sim<Game>, id: ClientId, seconds: u32, mut tick: impl FnMut(&mut Sim<Game>)) {
    for _ in 0..30 * seconds {
        (0..60).for_each(|number| sim.client(id).up.send(&number).unwrap());
        sim.step_clients();
        tick(sim);
    }
}

#[test]
fn what_piles_up_during_an_outage_or_a_stall_is_no_flood() {
    for is_outage in [true, false] {
        let ((mut sim, id), mut read) = (pair(config()), 0);
        let mut serve = |sim: &mut Sim<Game>| sim.step_server_with(|server| read += server.up.messages().count());
        send_busily(&mut sim, id, 1, &mut serve);
        if is_outage {
            sim.set_link(id, DOWN);
            send_busily(&mut sim, id, 19, &mut serve);
            sim.set_link(id, Link::default());
        } else {
            send_busily(&mut sim, id, 19, |sim| sim.wait(1));
        }
        send_busily(&mut sim, id, 2, &mut serve);
        assert_eq!((departures(sim.server()), read), (vec![], 22 * 30 * 60));
    }
}

#[test]
fn a_client_that_has_long_been_quiet_still_cannot_flood() {
    let (mut sim, id) = pair(config());
    sim.wait(30 * 3600);
    (0..60_100).for_each(|number| sim.client(id).up.send(&number).unwrap());
    sim.run(3);
    assert_put_out(&mut sim, id, "2000 messages a second");
}

#[test]
fn a_client_takes_in_all_that_the_server_may_send_at_once() {
    let (mut sim, id) = pair(config());
    (0..200_000).for_each(|number| sim.server().down.send(id, &number).unwrap());
    sim.run(2);
    assert!(heard(sim.client(id).down.messages()) == numbers(200_000));
}

fn little_memory() -> Config {
    with(Limits { queued_bytes: 10_000, message_bytes: 1000, ..Limits::default() })
}

#[test]
fn unread_lossy_packets_give_way_to_newer_ones() {
    let (mut sim, id) = pair(little_memory());
    for number in 0..2000 {
        sim.server().down_lossy.send(id, &number).unwrap();
        sim.step();
    }
    let kept = heard(sim.client(id).down_lossy.messages());
    assert!((50..200).contains(&kept.len()) && numbers(2000).ends_with(&kept), "{kept:?}");
    assert!(sim.client(id).is_connected());
}

#[test]
fn unread_reliable_packets_end_the_connection_instead() {
    let (mut sim, id) = pair(little_memory());
    for number in 0..200 {
        sim.server().down.send(id, &number).unwrap();
        sim.step();
    }
    assert!(matches!(farewell(sim.client(id)), Some(Reason::Limit(text)) if text.contains("not been read")));
    assert_eq!(heard(sim.client(id).down.messages()), numbers(148));
}

#[schema]
struct Plumbing {
    pipe: Pipe,
}

#[test]
fn in_a_pipe_lossy_messages_never_crowd_out_reliable_ones() {
    let mut sim = Sim::<Plumbing>::new(1, little_memory());
    let id = sim.connect(Link::default());
    for number in 0..2000_u32 {
        let way = if number % 20 == 0 { Way::Reliable } else { Way::Lossy };
        sim.server().pipe.send(id, way, &number.to_le_bytes()).unwrap();
        sim.step();
    }
    let mut kept = [Vec::new(), Vec::new()];
    for message in sim.client(id).pipe.messages() {
        kept[usize::from(message.reliable)].push(u32::from_le_bytes(message.bytes.try_into().unwrap()));
    }
    assert_eq!(kept[1], (0..2000).step_by(20).collect::<Vec<_>>());
    let lossy: Vec<_> = (0..2000).filter(|number| number % 20 != 0).collect();
    assert!((50..200).contains(&kept[0].len()) && lossy.ends_with(&kept[0]));
}

#[test]
fn an_entry_that_is_never_read_forgets_those_who_left_after_the_timeout() {
    for (seconds, expected) in [(19, &[1, 2][..]), (21, &[2])] {
        let (mut sim, leaver) = pair(config());
        let stayer = sim.connect(Link::default());
        sim.client(leaver).up.send(&1).unwrap();
        sim.client(stayer).up.send(&2).unwrap();
        sim.run(2);
        sim.disconnect(leaver);
        sim.run(30 * seconds);
        assert_eq!(told(sim.server().up.messages()), expected);
    }
}
