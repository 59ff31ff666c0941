//! Peers of other releases. The bytes here are the part of the protocol that no release may change.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Client, ConnectionId, Incoming, SendCapacity, Transport};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

const CONTROL: u8 = 6;

/// A control frame that holds a goodbye with `Reason::Version`.
fn refusal(server: u8, client: u8) -> Vec<u8> {
    vec![CONTROL, 4, 0, 0, server, client]
}

/// A server of version 1, which refuses whatever it hears.
struct OldServer {
    heard: Sender<Vec<u8>>,
    next: Option<Incoming<'static>>,
}

impl Transport for OldServer {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.next.take().into_iter().for_each(|incoming| handle(ConnectionId(0), incoming));
    }

    fn now(&self) -> Option<Duration> {
        None
    }

    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        SendCapacity { bytes: 1024, datagram: 1024 }
    }

    fn round_trip(&self, _: ConnectionId) -> Duration {
        Duration::ZERO
    }

    fn send_stream(&mut self, _: ConnectionId, bytes: &[u8]) {
        self.heard.send(bytes.to_vec()).unwrap();
        self.next = Some(Incoming::Stream(refusal(1, 3).leak()));
    }

    fn send_datagram(&mut self, _: ConnectionId, _: &[u8]) {}

    fn close(&mut self, _: ConnectionId) {}

    fn flush(&mut self) {}
}

/// What a client sends first to a server of version 1, and why it then says that the connection ended.
fn meet_an_old_server() -> (Vec<u8>, Option<Reason>) {
    let (heard, sent) = channel();
    let mut client = WorldClient::new();
    client.attach(OldServer { heard, next: Some(Incoming::Opened) });
    for _ in 0..2 {
        client.receive();
        client.flush();
    }
    (sent.try_recv().unwrap(), client.ended_by().cloned())
}

/// Where a frame's content starts, after its tag and length.
fn content(frame: &[u8]) -> usize {
    2 + frame[1..].iter().take_while(|&&byte| byte >= 0x80).count()
}

fn turned_away(sim: &mut Sim<World>) -> Reason {
    match &sim.server().events().collect::<Vec<_>>()[..] {
        [ServerEvent::TurnedAway { reason, .. }] => reason.clone(),
        events => panic!("{events:?}"),
    }
}

#[test]
fn a_client_states_its_version_first_and_understands_the_refusal_of_an_older_server() {
    let (hello, reason) = meet_an_old_server();
    assert_eq!((hello[0], hello[content(&hello)]), (CONTROL, 3));
    assert_eq!(reason, Some(Reason::Version { server: 1, client: 3 }));
    assert_eq!(reason.unwrap().to_string(), "the server speaks version 1 of Lync's protocol and the client version 3");
}

#[test]
fn a_client_of_another_version_is_refused_by_name_whatever_else_it_says() {
    for version in [1, 2, 4] {
        let (mut same_schema, _) = meet_an_old_server();
        let at = content(&same_schema);
        same_schema[at] = version;
        for hello in [same_schema, vec![CONTROL, 4, version, 0xff, 0xff, 0xff]] {
            let mut sim = Sim::<World>::new(1, Config::default());
            let mut stranger = sim.transport(Link::default());
            stranger.send_stream(ConnectionId(0), &hello);
            sim.run(2);
            assert_eq!(turned_away(&mut sim), Reason::Version { server: 3, client: version.into() });
            let mut answer = Vec::new();
            stranger.receive(&mut |_, incoming| {
                if let Incoming::Stream(bytes) | Incoming::Datagram(bytes) = incoming {
                    answer.extend_from_slice(bytes);
                }
            });
            assert_eq!(answer, refusal(3, version));
        }
    }
}

#[test]
fn a_goodbye_in_place_of_the_first_frame_is_not_taken_for_another_version() {
    let mut sim = Sim::<World>::new(1, Config::default());
    let mut client = WorldClient::new();
    client.set_token(vec![0; Client::MAX_TOKEN + 1]);
    client.attach(sim.transport(Link::default()));
    client.receive();
    sim.step();
    assert_eq!(turned_away(&mut sim), Reason::Quit);
}
