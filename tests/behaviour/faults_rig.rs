//! One client whose input a test can hold back, drop and reorder by hand, and whose connection it can misuse.

use crate::world::{World, WorldClient, WorldServer};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{ConnectionId, Incoming, SendCapacity, Transport};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Packet {
    Stream(Vec<u8>),
    Datagram(Vec<u8>),
}

impl Packet {
    pub fn is_datagram(&self) -> bool {
        matches!(self, Self::Datagram(_))
    }
}

struct Wire {
    transport: Box<dyn Transport>,
    connection: ConnectionId,
    /// What the client gets at its next `receive`, besides the opening and closing of the connection.
    ready: Vec<Packet>,
    notices: Vec<Incoming<'static>>,
    /// The last datagram that the client sent.
    last_sent: Vec<u8>,
}

#[derive(Clone)]
struct Tap(Arc<Mutex<Wire>>);

impl Tap {
    fn wire(&self) -> MutexGuard<'_, Wire> {
        self.0.lock().unwrap()
    }
}

impl Transport for Tap {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let Wire { connection, ready, notices, .. } = &mut *self.wire();
        notices.extract_if(.., |notice| *notice == Incoming::Opened).for_each(|opened| handle(*connection, opened));
        for packet in ready.drain(..) {
            match &packet {
                Packet::Stream(bytes) => handle(*connection, Incoming::Stream(bytes)),
                Packet::Datagram(bytes) => handle(*connection, Incoming::Datagram(bytes)),
            }
        }
        notices.drain(..).for_each(|closed| handle(*connection, closed));
    }

    fn now(&self) -> Option<Duration> {
        self.wire().transport.now()
    }

    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity {
        self.wire().transport.send_capacity(connection)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.wire().transport.round_trip(connection)
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.wire().transport.send_stream(connection, bytes);
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        let mut wire = self.wire();
        wire.last_sent = bytes.to_vec();
        wire.transport.send_datagram(connection, bytes);
    }

    fn close(&mut self, connection: ConnectionId) {
        self.wire().transport.close(connection);
    }

    fn flush(&mut self) {}
}

pub struct Rig {
    pub sim: Sim<World>,
    pub client: WorldClient,
    pub id: ClientId,
    tap: Tap,
}

impl Rig {
    /// A server with a synced client that sees teams 0 and 1.
    pub fn new(config: Config) -> Self {
        let mut sim = Sim::<World>::new(1, config);
        let (transport, connection) = (Box::new(sim.transport(Link::default())), ConnectionId(0));
        let wire = Wire { transport, connection, ready: Vec::new(), notices: Vec::new(), last_sent: Vec::new() };
        let mut rig =
            Self { sim, client: WorldClient::new(), id: ClientId::from_raw(0), tap: Tap(Arc::new(wire.into())) };
        rig.client.attach(rig.tap.clone());
        (0..2).for_each(|team| rig.server().units.audience(team, To::All));
        rig.run(5);
        rig.id = rig.client.id().expect("the client has joined");
        rig
    }

    pub fn server(&mut self) -> &mut WorldServer {
        self.sim.server()
    }

    /// Steps the server and the simulator's own clients. Returns what was sent to this one, which does not get it.
    pub fn intercept(&mut self) -> Vec<Packet> {
        self.sim.step();
        self.collect()
    }

    /// Takes what has been sent to the client.
    pub fn collect(&mut self) -> Vec<Packet> {
        let (Wire { transport, connection, notices, .. }, mut packets) = (&mut *self.tap.wire(), Vec::new());
        transport.receive(&mut |id, incoming| {
            *connection = id;
            match incoming {
                Incoming::Stream(bytes) => packets.push(Packet::Stream(bytes.to_vec())),
                Incoming::Datagram(bytes) => packets.push(Packet::Datagram(bytes.to_vec())),
                Incoming::Opened => notices.push(Incoming::Opened),
                Incoming::Closed(closure) => notices.push(Incoming::Closed(closure)),
            }
        });
        packets
    }

    /// The client takes these in, in one poll, and flushes.
    pub fn deliver(&mut self, packets: impl IntoIterator<Item = Packet>) {
        self.tap.wire().ready.extend(packets);
        self.client.receive();
        self.client.flush();
    }

    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            let packets = self.intercept();
            self.deliver(packets);
        }
    }

    /// Sends the server something that the client did not write.
    pub fn inject(&mut self, packet: &Packet) {
        let Wire { transport, connection, .. } = &mut *self.tap.wire();
        match packet {
            Packet::Stream(bytes) => transport.send_stream(*connection, bytes),
            Packet::Datagram(bytes) => transport.send_datagram(*connection, bytes),
        }
    }

    pub fn last_sent(&self) -> Vec<u8> {
        self.tap.wire().last_sent.clone()
    }

    /// Why the server says that this client left, if it has.
    pub fn left(&mut self) -> Option<Reason> {
        let id = self.id;
        self.server().events().find_map(|event| match event {
            ServerEvent::Left { client, reason, .. } if client == id => Some(reason),
            _ => None,
        })
    }

    /// Why the client says that its connection ended, if it has.
    pub fn disconnected(&mut self) -> Option<Reason> {
        self.client.events().find_map(|event| match event {
            ClientEvent::Disconnected { reason } => Some(reason),
            _ => None,
        })
    }
}
