//! The floors that Lync is held against: postcard for its codec, and a bare UDP socket for its transport.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use anyhow::{Result, bail};
use bench_driver::codec::{self, Format};
use bench_driver::{Fighter, Guest, Host, Job, Op, Record, Replica, Scenario, Seat, udp};

fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::Codec(scenario) => codec::run::<Postcard>(&scenario),
        Job::Host(scenario) => udp::host::<BareHost>(&scenario),
        Job::Guests(scenario, invitation) => udp::guests::<BareHost>(&scenario, &invitation),
        Job::InMemory(_) => bail!("the baselines replicate nothing"),
    })
}

struct Postcard(Fighter);

impl Format for Postcard {
    fn from_record(record: &Record) -> Result<Self> {
        let Record::Fighter(fighter) = record else { bail!("{record:?} is not a fighter") };
        Ok(Self(fighter.clone()))
    }

    fn to_record(&self) -> Record {
        Record::Fighter(self.0.clone())
    }

    /// With room for the whole record, since `to_allocvec` would grow its buffer several times.
    fn encode(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(&self.0, Vec::with_capacity(64))?)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self(postcard::from_bytes(bytes)?))
    }
}

/// About what Lync sends to a client in one tick of arena, and what it gets back.
const STATE: [u8; 600] = [0; _];
const ACK: [u8; 16] = [0; _];

/// Reads what has arrived, and for each announcement sends one plain datagram to everyone it has heard from.
struct BareHost {
    socket: UdpSocket,
    guests: HashSet<SocketAddr>,
}

impl Host for BareHost {
    type Guest = BareGuest;

    fn listen(_: &Scenario) -> Result<(Self, String)> {
        let socket = loopback()?;
        let address = socket.local_addr()?.to_string();
        Ok((Self { socket, guests: HashSet::new() }, address))
    }

    fn joined(&mut self) -> usize {
        self.guests.len()
    }

    fn tick(&mut self, ops: &[Op]) -> Result<()> {
        while let Some(guest) = receive(&self.socket)? {
            self.guests.insert(guest);
        }
        for _ in ops {
            self.guests.iter().try_for_each(|guest| self.socket.send_to(&STATE, guest).map(drop))?;
        }
        Ok(())
    }
}

struct BareGuest(UdpSocket);

impl Guest for BareGuest {
    fn connect(_: &Scenario, _: Seat, invitation: &str) -> Result<Self> {
        let socket = loopback()?;
        socket.connect(invitation)?;
        Ok(Self(socket))
    }

    fn tick(&mut self) -> Result<u64> {
        let mut reads = 0;
        while receive(&self.0)?.is_some() {
            reads += 1;
        }
        self.0.send(&ACK)?;
        Ok(reads)
    }
}

impl Replica for BareGuest {
    fn held(&mut self) -> usize {
        0
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        Ok(Vec::new())
    }
}

fn loopback() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// The sender of the next datagram, if one is waiting.
fn receive(socket: &UdpSocket) -> io::Result<Option<SocketAddr>> {
    match socket.recv_from(&mut [0; STATE.len()]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        received => received.map(|(_, sender)| Some(sender)),
    }
}
