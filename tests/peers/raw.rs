//! A server's transport, and a QUIC client that offers HTTP/3 and then sends whatever it is told to.
//!
//! Both run on the caller's thread alone, so the fuzzer uses them too.

use lync::net::{Identity, ListenOptions, QuicTransport};
use lync::{Closure, Config, ConnectionId, Incoming, Transport};
use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{ClientConfig, Connection, DatagramEvent, Dir, Endpoint, StreamId, VarInt, coding::Codec};
use std::net::{SocketAddr, UdpSocket};
use std::{sync::Arc, time::Instant};
use tokio::runtime::{Builder, Runtime};

/// The one origin that the server allows.
pub const ORIGIN: &str = "https://game.invalid";
/// What begins the stream that is Lync's.
pub const STREAM_HEADER: &[u8] = &[0x40, 0x41, 0];

/// The fields of a request, but for its origin.
pub const CONNECT: [(&str, &str); 5] = [
    (":method", "CONNECT"),
    (":protocol", "webtransport"),
    (":scheme", "https"),
    (":path", "/lync"),
    (":authority", "127.0.0.1"),
];

/// The request for a session, as a page of this origin makes it.
pub fn request(origin: &str) -> Vec<u8> {
    headers(CONNECT.into_iter().chain([("origin", origin)]))
}

/// A frame of fields, each spelled out in QPACK with no table.
pub fn headers<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let (mut block, mut frame) = (vec![0, 0], vec![1]);
    for (name, value) in fields {
        for (text, flags, most) in [(name, 0x20, 7), (value, 0, 127)] {
            block.push(flags | text.len().min(most) as u8);
            if let Some(mut rest) = text.len().checked_sub(most) {
                while rest > 127 {
                    block.push(rest as u8 | 128);
                    rest >>= 7;
                }
                block.push(rest as u8);
            }
            block.extend(text.as_bytes());
        }
    }
    VarInt::from_u32(block.len() as u32).encode(&mut frame);
    [frame, block].concat()
}

pub struct Server {
    pub transport: QuicTransport,
    address: SocketAddr,
    trust: ClientConfig,
    /// It is never run, and so neither are the transport's background tasks.
    _runtime: Runtime,
}

impl Server {
    pub fn listen() -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        let options = ListenOptions {
            identity: Some(Identity::from_certificate(made.cert.pem(), made.signing_key.serialize_pem()).unwrap()),
            advertise: vec!["localhost:0".parse().unwrap()],
            origins: Some(vec![ORIGIN.to_owned()]),
            linger: std::time::Duration::ZERO,
            runtime: Some(runtime.handle().clone()),
            ..ListenOptions::default()
        };
        let (transport, listener) = QuicTransport::listen("127.0.0.1:0", &Config::default(), options).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        #[allow(deprecated, reason = "it is the provider that Lync has")]
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let mut tls =
            tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![b"h3".to_vec()];
        let trust = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
        Self { transport, address: listener.local_addr(), trust, _runtime: runtime }
    }

    /// A client whose QUIC handshake is done.
    pub fn visit(&mut self) -> Visit<'_> {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut endpoint = Endpoint::new(Arc::default(), None, false, None);
        let (_, quic) = endpoint.connect(Instant::now(), self.trust.clone(), self.address, "localhost").unwrap();
        let mut visit = Visit { server: self, socket, endpoint, quic, told: Told::default() };
        visit.until("the handshake is done", |visit| !visit.quic.is_handshaking());
        visit
    }
}

/// What the server's transport has told the game.
#[derive(Debug, Default, PartialEq)]
pub struct Told {
    pub opened: Option<ConnectionId>,
    pub stream: Vec<u8>,
    pub datagrams: Vec<Vec<u8>>,
    pub closed: Option<Closure>,
}

/// Dropping it hangs up.
pub struct Visit<'a> {
    pub server: &'a mut Server,
    socket: UdpSocket,
    endpoint: Endpoint,
    pub quic: Connection,
    pub told: Told,
}

impl Visit<'_> {
    /// Opens a stream and writes to it, if the server allows another.
    pub fn open(&mut self, direction: Dir, bytes: &[u8]) -> Option<StreamId> {
        self.quic.streams().open(direction).inspect(|&stream| self.write(stream, bytes))
    }

    pub fn write(&mut self, stream: StreamId, bytes: &[u8]) {
        _ = self.quic.send_stream(stream).write(bytes);
    }

    /// One round trip. It panics if the transport tells of a connection out of order.
    pub fn step(&mut self) {
        let mut buffer = Vec::new();
        self.quic.handle_timeout(Instant::now());
        while let Some(packet) = self.quic.poll_transmit(Instant::now(), 1, &mut buffer) {
            self.socket.send_to(&buffer[..packet.size], packet.destination).unwrap();
            buffer.clear();
        }
        let told = &mut self.told;
        self.server.transport.receive(&mut |connection, incoming| {
            let expected = (!matches!(incoming, Incoming::Opened)).then_some(connection);
            assert!(told.opened == expected && told.closed.is_none(), "{incoming:?} after {told:?}");
            match incoming {
                Incoming::Opened => told.opened = Some(connection),
                Incoming::Stream(bytes) => told.stream.extend(bytes),
                Incoming::Datagram(bytes) => told.datagrams.push(bytes.into()),
                Incoming::Closed(closure) => told.closed = Some(closure),
            }
        });
        self.server.transport.flush();
        let mut packet = [0; 2048];
        while let Ok((length, from)) = self.socket.recv_from(&mut packet) {
            let event = self.endpoint.handle(Instant::now(), from, None, None, packet[..length].into(), &mut buffer);
            if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
                self.quic.handle_event(event);
            }
        }
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !holds(self) {
            assert!(started.elapsed().as_secs() < 15, "gave up waiting until {what}");
            self.step();
            std::thread::yield_now();
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.quic.close(Instant::now(), VarInt::from_u32(0), Default::default());
            self.step();
            // QUIC may hold a closing packet back, and the next visit must not hear of this one.
            if let (Some(connection), None) = (self.told.opened, &self.told.closed) {
                self.server.transport.close(connection);
            }
        }
    }
}
