//! A transport of one connection, whose other end is the fuzzer.

use lync::{ConnectionId, Incoming, SendCapacity, Transport};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

#[derive(Clone)]
pub enum Packet {
    Stream(Vec<u8>),
    Datagram(Vec<u8>),
}

#[derive(Default)]
struct Ends {
    opened: bool,
    closed: bool,
    arrived: Vec<Packet>,
    sent: Vec<Packet>,
}

#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<Ends>>);

impl Wire {
    fn ends(&self) -> MutexGuard<'_, Ends> {
        self.0.lock().expect("nothing has panicked")
    }

    pub fn feed(&self, packet: Packet) {
        self.ends().arrived.push(packet);
    }

    pub fn take_sent(&self) -> Vec<Packet> {
        std::mem::take(&mut self.ends().sent)
    }
}

impl Transport for Wire {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let Ends { opened, closed, arrived, .. } = &mut *self.ends();
        if !std::mem::replace(opened, true) {
            handle(ConnectionId(0), Incoming::Opened);
        }
        for packet in arrived.drain(..).filter(|_| !*closed) {
            match &packet {
                Packet::Stream(bytes) => handle(ConnectionId(0), Incoming::Stream(bytes)),
                Packet::Datagram(bytes) => handle(ConnectionId(0), Incoming::Datagram(bytes)),
            }
        }
    }

    fn now(&self) -> Option<Duration> {
        None
    }

    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        SendCapacity { bytes: 1 << 16, datagram: 1200 }
    }

    fn round_trip(&self, _: ConnectionId) -> Duration {
        Duration::ZERO
    }

    fn send_stream(&mut self, _: ConnectionId, bytes: &[u8]) {
        self.ends().sent.push(Packet::Stream(bytes.into()));
    }

    fn send_datagram(&mut self, _: ConnectionId, bytes: &[u8]) {
        self.ends().sent.push(Packet::Datagram(bytes.into()));
    }

    fn close(&mut self, _: ConnectionId) {
        self.ends().closed = true;
    }

    fn flush(&mut self) {}
}
