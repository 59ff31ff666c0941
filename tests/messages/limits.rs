//! What one client may cost, and what must not be held against it.

use crate::game::*;
use crate::rig::{config, departures, farewell, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{ConnectionId, Incoming, Limits, Pipe, SendCapacity, Transport, Way};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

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

/// A transport that repeats what is written to its stream, which is how a test gets past the client's own restraint.
struct Repeating<T> {
    inner: T,
    copies: Arc<AtomicUsize>,
}

impl<T: Transport> Transport for Repeating<T> {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.inner.receive(handle);
    }

    fn now(&self) -> Option<Duration> {
        self.inner.now()
    }

    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity {
        self.inner.send_capacity(connection)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.inner.round_trip(connection)
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.inner.send_stream(connection, &bytes.repeat(self.copies.load(Ordering::Relaxed)));
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.inner.send_datagram(connection, bytes);
    }

    fn close(&mut self, connection: ConnectionId) {
        self.inner.close(connection);
    }

    fn flush(&mut self) {
        self.inner.flush();
    }
}

/// Has a modified client rest, and then for `ticks` send `copies` of what `send` does. Returns why it was put out.
fn flood(config: Config, rest: u64, ticks: usize, copies: usize, send: impl Fn(&mut GameClient)) -> Option<Reason> {
    let ((mut sim, other), mut client, factor) = (pair(config), GameClient::new(), Arc::new(AtomicUsize::new(1)));
    client.attach(Repeating { inner: sim.transport(Link::default()), copies: factor.clone() });
    for tick in 0..ticks + 8 {
        if tick == 5 {
            sim.wait(rest);
            factor.store(copies, Ordering::Relaxed);
        }
        client.receive();
        if (5..ticks + 5).contains(&tick) && client.is_connected() {
            send(&mut client);
        }
        client.flush();
        sim.step_server_with(|server| server.up.messages().for_each(drop));
        sim.step_clients();
    }
    assert!(sim.server().is_connected(other));
    farewell(&mut client)
}

#[test]
fn a_flood_ends_only_the_flooder_s_connection() {
    let reason = flood(config(), 0, 100, 500, |client| client.up.send(&1).unwrap());
    assert_eq!(reason, Some(Reason::Limit("more than 2000 messages a second".into())));
}

#[test]
fn a_client_that_says_it_is_leaving_cannot_make_the_server_keep_more_than_a_full_queue() {
    let limits = Limits { queued_bytes: 10_000, message_bytes: 1000, messages_per_second: 1, ..Limits::default() };
    let (mut sim, mut client) = (Sim::<Game>::new(1, with(limits)), GameClient::new());
    let copies = Arc::new(AtomicUsize::new(1));
    client.attach(Repeating { inner: sim.transport(Link::default()), copies: copies.clone() });
    while !client.is_connected() {
        client.receive();
        client.flush();
        sim.step();
    }
    (0..100).for_each(|number| client.up.send(&number).unwrap());
    copies.store(100, Ordering::Relaxed);
    client.disconnect();
    sim.run(3);
    let [(_, reason)] = &departures(sim.server())[..] else { panic!("the client should have been put out") };
    assert!(reason.contains("over 20000 bytes of messages came as the client left"), "{reason}");
}

#[test]
fn too_many_open_queries_end_the_connection() {
    let ask = |client: &mut GameClient| drop(client.fetch.ask(&0).unwrap());
    assert_eq!(flood(config(), 0, 1, 1024, ask), None);
    assert_eq!(flood(config(), 0, 1, 1025, ask), Some(Reason::Limit("more than 1024 queries are open".into())));
}

#[test]
fn too_many_bytes_end_the_connection() {
    let config = with(Limits { bytes_per_second: 10_000, message_bytes: 1000, ..Limits::default() });
    let reason = flood(config, 0, 40, 5, |client| client.up_blob.send(&Blob::of(1000)).unwrap());
    assert_eq!(reason, Some(Reason::Limit("more than 10000 bytes of messages a second".into())));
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
    (0..20).for_each(|number| sim.client(id).up.send(&number).unwrap());
    sim.run(2);
    assert_put_out(&mut sim, id, "10 messages of 40 bytes in all have not been read");
    assert_eq!(told(sim.server().up.messages()), numbers(10));
}

#[test]
fn a_slow_client_is_disconnected_rather_than_miss_a_reliable_packet() {
    let (mut sim, fast) = pair(with(Limits { queued_bytes: 1 << 19, message_bytes: 1 << 19, ..Limits::default() }));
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
    let reason = flood(config(), 30 * 3600, 1, 60_100, |client| client.up.send(&1).unwrap());
    assert_eq!(reason, Some(Reason::Limit("more than 2000 messages a second".into())));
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
