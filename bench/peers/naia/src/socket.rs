//! naia's sockets on the driver's link. naia owns its socket, so the driver's port is lent to it for each tick.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use bench_driver::{Lane, Port, Seat};
use naia_client::transport as client;
use naia_server::transport as server;
use naia_shared::IdentityToken;

/// naia has its own reliability, so everything after the login is a datagram.
const DATA: Lane = Lane::Lossy(0);
/// The login, which naia makes over HTTP.
const LOGIN: Lane = Lane::Reliable(1);

/// naia tells clients apart by address. These only ever serve as labels.
fn address(seat: Seat) -> SocketAddr {
    (Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + seat.0), 1).into()
}

pub fn seat(address: &SocketAddr) -> Seat {
    match address {
        SocketAddr::V4(address) => Seat(address.ip().to_bits() - Ipv4Addr::LOCALHOST.to_bits()),
        SocketAddr::V6(_) => unreachable!("every address is made from a seat"),
    }
}

#[derive(Default)]
struct Lent {
    port: Port,
    /// How far each lane's reader has got in the inbox.
    data_read: usize,
    login_read: usize,
    /// Where the inbox seems to end.
    limit: usize,
}

/// Every half of a socket, on either side.
#[derive(Clone)]
pub struct Socket {
    lent: Arc<Mutex<Lent>>,
    /// The client's own seat. The server does not use it.
    seat: Seat,
    received: Vec<u8>,
}

impl Socket {
    pub fn new(seat: Seat) -> Self {
        Self { lent: Arc::default(), seat, received: Vec::new() }
    }

    fn lent(&self) -> MutexGuard<'_, Lent> {
        self.lent.lock().expect("only one thread runs")
    }

    /// Lends the port, and takes it back when called again.
    pub fn swap(&self, port: &mut Port) {
        let mut lent = self.lent();
        std::mem::swap(&mut lent.port, port);
        (lent.data_read, lent.login_read, lent.limit) = (0, 0, 0);
    }

    /// Lets naia see this many more packets. Returns whether there were any.
    pub fn release(&self, packets: usize) -> bool {
        let mut lent = self.lent();
        let any = lent.port.inbox.get(lent.limit).is_some();
        lent.limit = lent.limit.saturating_add(packets);
        any
    }

    pub fn request_login(&self) {
        self.push(self.seat, LOGIN, &[]);
    }

    fn push(&self, seat: Seat, lane: Lane, bytes: &[u8]) {
        self.lent().port.outbox.push(seat, lane, bytes);
    }

    fn next(&mut self, lane: Lane) -> Option<(SocketAddr, &[u8])> {
        let lent = &mut *self.lent.lock().expect("only one thread runs");
        let read = if lane == DATA { &mut lent.data_read } else { &mut lent.login_read };
        while *read < lent.limit {
            let packet = lent.port.inbox.get(*read)?;
            *read += 1;
            if packet.lane == lane {
                packet.bytes.clone_into(&mut self.received);
                return Some((address(packet.seat), &self.received));
            }
        }
        None
    }

    fn boxed(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}

impl From<Socket> for Box<dyn server::Socket> {
    fn from(socket: Socket) -> Self {
        Box::new(socket)
    }
}

impl server::Socket for Socket {
    fn listen(self: Box<Self>) -> server::ListenResult {
        (self.boxed(), self.boxed(), self.boxed(), self)
    }
}

impl server::AuthSender for Socket {
    fn accept(&self, address: &SocketAddr, token: &IdentityToken) -> Result<(), server::SendError> {
        self.push(seat(address), LOGIN, token.as_bytes());
        Ok(())
    }

    fn reject(&self, _: &SocketAddr) -> Result<(), server::SendError> {
        Err(server::SendError)
    }
}

impl server::AuthReceiver for Socket {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        Ok(self.next(LOGIN))
    }
}

impl server::PacketSender for Socket {
    fn send(&self, address: &SocketAddr, payload: &[u8]) -> Result<(), server::SendError> {
        self.push(seat(address), DATA, payload);
        Ok(())
    }
}

impl server::PacketReceiver for Socket {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        Ok(self.next(DATA))
    }
}

impl From<Socket> for Box<dyn client::Socket> {
    fn from(socket: Socket) -> Self {
        Box::new(socket)
    }
}

type Halves = (Box<dyn client::IdentityReceiver>, Box<dyn client::PacketSender>, Box<dyn client::PacketReceiver>);

impl client::Socket for Socket {
    fn connect(self: Box<Self>) -> Halves {
        (self.boxed(), self.boxed(), self)
    }

    fn connect_with_auth(self: Box<Self>, _: Vec<u8>) -> Halves {
        self.connect()
    }

    fn connect_with_auth_headers(self: Box<Self>, _: Vec<(String, String)>) -> Halves {
        self.connect()
    }

    fn connect_with_auth_and_headers(self: Box<Self>, _: Vec<u8>, _: Vec<(String, String)>) -> Halves {
        self.connect()
    }
}

impl client::IdentityReceiver for Socket {
    fn receive(&mut self) -> client::IdentityReceiverResult {
        match self.next(LOGIN) {
            Some((_, token)) => client::IdentityReceiverResult::Success(String::from_utf8_lossy(token).into()),
            None => client::IdentityReceiverResult::Waiting,
        }
    }
}

impl client::PacketSender for Socket {
    fn send(&self, payload: &[u8]) -> Result<(), client::SendError> {
        self.push(self.seat, DATA, payload);
        Ok(())
    }

    fn server_addr(&self) -> client::ServerAddr {
        client::ServerAddr::Found(address(self.seat))
    }
}

impl client::PacketReceiver for Socket {
    fn receive(&mut self) -> Result<Option<&[u8]>, client::RecvError> {
        Ok(self.next(DATA).map(|(_, bytes)| bytes))
    }

    fn server_addr(&self) -> client::ServerAddr {
        client::ServerAddr::Found(address(self.seat))
    }
}
