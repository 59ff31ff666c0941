//! The transport alone: bytes in, bytes out.

use super::{
    TICK, assert_says,
    relay::{Path, Relay},
    until,
};
use lync::{
    Closure, Config, ConnectionId, Incoming, Transport,
    net::{ConnectOptions, ListenOptions, Listener, NetError, QuicTransport},
};
use std::{net::UdpSocket, thread::sleep, time::Duration};

const MIB: usize = 1 << 20;

/// A transport, and all that it has reported.
pub struct End {
    transport: QuicTransport,
    opened: Vec<ConnectionId>,
    stream: Vec<u8>,
    pub datagrams: Vec<Vec<u8>>,
    closed: Vec<Closure>,
}

impl End {
    fn new(transport: QuicTransport) -> Self {
        Self { transport, opened: Vec::new(), stream: Vec::new(), datagrams: Vec::new(), closed: Vec::new() }
    }

    pub fn listen(options: ListenOptions) -> (Self, Listener) {
        Self::listen_on("127.0.0.1:0", options)
    }

    fn listen_on(address: &str, options: ListenOptions) -> (Self, Listener) {
        // Long enough for a megabyte over a bad path on a busy machine.
        let options = ListenOptions { linger: Duration::from_secs(30), ..options };
        let (transport, listener) = QuicTransport::listen(address, &Config::default(), options).unwrap();
        (Self::new(transport), listener)
    }

    pub fn connect(ticket: impl ToString) -> Self {
        Self::connect_with(ticket, ConnectOptions::default())
    }

    pub fn connect_with(ticket: impl ToString, options: ConnectOptions) -> Self {
        Self::new(QuicTransport::connect(ticket, options).unwrap())
    }

    /// Waits until both sides have the connection, and have passed a byte each way to prove that it is the same one.
    pub fn join(mut self, server: &mut Self) -> Self {
        let before = server.opened.len();
        until("both sides are connected", || {
            assert_eq!(self.tick().closed, []);
            server.tick().opened.len() > before && !self.opened.is_empty()
        });
        self.send(b"c");
        server.send(b"s");
        until("each has heard the other", || (self.tick().stream == b"s") & (server.tick().stream == b"c"));
        self.stream.clear();
        server.stream.clear();
        self
    }

    pub fn failure(mut self) -> String {
        until("the attempt fails", || !self.tick().closed.is_empty());
        match (&self.opened[..], &self.closed[..]) {
            ([], [Closure::Failed(cause)]) => cause.clone(),
            other => panic!("expected one failure, got {other:?}"),
        }
    }

    fn id(&self) -> ConnectionId {
        *self.opened.last().unwrap()
    }

    fn send(&mut self, bytes: &[u8]) {
        self.transport.send_stream(self.id(), bytes);
    }

    pub fn send_datagram(&mut self, bytes: &[u8]) {
        self.transport.send_datagram(self.id(), bytes);
    }

    fn room(&mut self) -> usize {
        self.transport.send_capacity(self.id()).bytes
    }

    /// Ends one tick, and begins the next.
    pub fn tick(&mut self) -> &mut Self {
        self.transport.flush();
        self.transport.receive(&mut |id, incoming| match incoming {
            Incoming::Opened => self.opened.push(id),
            Incoming::Stream(bytes) => self.stream.extend(bytes),
            Incoming::Datagram(bytes) => self.datagrams.push(bytes.into()),
            Incoming::Closed(closure) => self.closed.push(closure),
        });
        self
    }
}

pub fn pair() -> (End, End) {
    let (mut server, listener) = End::listen(ListenOptions::default());
    let client = End::connect(listener.ticket()).join(&mut server);
    (server, client)
}

fn relayed_pair() -> (End, End, Relay) {
    let (mut server, listener) = End::listen(ListenOptions::default());
    let relay = Relay::to(&listener);
    let client = End::connect(&relay.ticket).join(&mut server);
    (server, client, relay)
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn what_one_side_flushes_the_other_receives_at_once() {
    let (mut server, mut client) = pair();
    // The kernel may put off delivery on a busy machine, so a few are allowed to be late.
    let at_once = (0..100).filter(|&round| {
        server.send_datagram(&[round]);
        server.tick();
        client.tick().datagrams.last() == Some(&vec![round])
    });
    assert!(at_once.count() >= 80);
}

#[test]
fn a_tick_is_one_packet_each_way_and_a_quiet_one_is_none() {
    let (mut server, mut client, relay) = relayed_pair();
    let mut packets_in = |ticks: usize, busy: bool| {
        *relay.path() = Path::default();
        for _ in 0..ticks {
            for end in [&mut server, &mut client] {
                if busy {
                    end.send(&[1; 100]);
                    end.send_datagram(&[2; 500]);
                }
                end.tick();
            }
            sleep(TICK);
        }
        let path = relay.path();
        path.packets_to_client.max(path.packets_to_server)
    };
    packets_in(40, true);
    let (busy, quiet) = (packets_in(100, true), packets_in(100, false));
    assert!((80..130).contains(&busy) && quiet < 25, "{busy} packets when busy, {quiet} when quiet");
}

#[test]
fn room_grows_for_a_sender_that_fills_it_and_vanishes_in_an_outage() {
    let (mut server, mut client) = pair();
    until("the room has grown", || {
        let room = server.room();
        server.send(&vec![0; room]);
        server.tick();
        client.tick().stream.clear();
        room > 200_000
    });

    let (mut server, mut client, relay) = relayed_pair();
    relay.path().loss = 1.0;
    let mut taken = 0;
    for _ in 0..30 {
        while server.room() >= 1000 {
            server.send_datagram(&[0; 1000]);
            taken += 1000;
        }
        server.tick();
        sleep(TICK);
    }
    assert!((1000..64_000).contains(&taken), "a dead link took {taken} bytes");
    relay.path().loss = 0.0;
    until("the room is back", || (client.tick(), server.tick().room()).1 >= 1024);
}

#[test]
fn megabytes_cross_both_ways_intact() {
    let (mut server, mut client) = pair();
    let bytes = pattern(3 * MIB);
    server.send(&bytes);
    client.send(&bytes);
    until("all has arrived", || (server.tick().stream.len() >= 3 * MIB) & (client.tick().stream.len() >= 3 * MIB));
    assert!(server.stream == bytes && client.stream == bytes);
}

#[test]
fn a_backlog_on_the_stream_does_not_hold_up_datagrams() {
    let (mut server, mut client, relay) = relayed_pair();
    relay.path().latency = Duration::from_millis(20);
    server.send(&pattern(16 * MIB));
    until("twenty datagrams have overtaken the backlog", || {
        if server.tick().room() >= 500 {
            server.send_datagram(&[0; 500]);
        }
        client.tick().datagrams.len() >= 20
    });
    assert!(client.stream.len() < 8 * MIB);
    drop(client);
}

#[test]
fn a_peer_that_does_not_read_holds_the_sender_back_and_is_dropped_at_the_limit() {
    let (mut server, _stalled) = pair();
    let mut taken = 0;
    until("there is no more room", || {
        let room = server.tick().room();
        server.send(&vec![0; room]);
        taken += room;
        taken >= MIB && room == 0
    });
    assert!(taken < 3 * MIB, "took {taken} bytes");
    server.send(&vec![0; 33 * MIB]);
    until("the connection fails", || !server.tick().closed.is_empty());
    assert_says(format!("{:?}", server.closed), "32 MiB");
}

#[test]
fn dropping_a_transport_delivers_its_stream_over_a_lossy_path() {
    let (mut server, mut client, relay) = relayed_pair();
    relay.path().loss = 0.03;
    let bytes = pattern(200_000);
    server.send(&bytes);
    drop(server);
    until("the client hears of the end", || !client.tick().closed.is_empty());
    assert_eq!((client.stream == bytes, client.closed), (true, vec![Closure::ByPeer]));
}

#[test]
fn closing_one_connection_delivers_its_stream_and_reports_nothing_more() {
    let (mut server, mut client) = pair();
    let bytes = pattern(2 * MIB);
    server.send(&bytes);
    server.transport.close(server.id());
    server.send(b"too late");
    client.send(b"unheard");
    until("the client hears of the end", || !(server.tick(), client.tick()).1.closed.is_empty());
    assert_eq!((client.stream == bytes, client.closed), (true, vec![Closure::ByPeer]));
    assert!(server.tick().stream.is_empty() && server.closed.is_empty());
}

#[test]
fn ids_stay_small_as_clients_come_and_go() {
    let (mut server, listener) = End::listen(ListenOptions::default());
    until("an id is used again", || {
        drop(End::connect(listener.ticket()).join(&mut server));
        server.opened[..server.opened.len() - 1].contains(&server.id())
    });
}

#[test]
fn the_stream_survives_a_path_whose_packets_shrink() {
    let (mut server, mut client, relay) = relayed_pair();
    until("larger packets are found to fit", || {
        client.tick();
        let id = server.tick().id();
        server.transport.send_capacity(id).datagram > 1300
    });
    relay.path().mtu = Some(1250);
    let bytes = pattern(100_000);
    server.send(&bytes);
    until("all has arrived", || (server.tick(), client.tick()).1.stream == bytes);
    assert!(server.transport.send_capacity(server.opened[0]).datagram < 1250);
}

#[test]
fn several_workers_keep_each_client_apart_even_as_addresses_change() {
    let (mut server, listener) = End::listen(ListenOptions { workers: 4, ..ListenOptions::default() });
    let relays: Vec<_> = (0..12).map(|_| Relay::to(&listener)).collect();
    let mut clients: Vec<_> = relays.iter().map(|relay| End::connect(&relay.ticket).join(&mut server)).collect();
    relays.iter().for_each(|relay| relay.path().rebind = true);
    until("the addresses have changed", || relays.iter().all(|relay| !relay.path().rebind));
    for (number, client) in clients.iter_mut().enumerate() {
        server.transport.send_stream(server.opened[number], &[number as u8; 5000]);
        client.send(b"!");
    }
    until("each client has its own bytes", || {
        server.tick();
        (0..).zip(&mut clients).fold(true, |all, (number, client)| all & (client.tick().stream == [number; 5000]))
    });
    until("the server has heard them all", || server.tick().stream.len() == 12);
}

#[test]
fn a_tokio_runtime_of_the_games_own_does_the_background_work() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let handle = Some(runtime.handle().clone());
    let (mut server, listener) = End::listen(ListenOptions { runtime: handle.clone(), ..ListenOptions::default() });
    let options = ConnectOptions { runtime: handle, ..ConnectOptions::default() };
    let client = End::connect_with(listener.ticket(), options.clone()).join(&mut server);
    assert!(runtime.metrics().num_alive_tasks() >= 2);
    drop((client, server));
    until("its tasks have ended", || runtime.metrics().num_alive_tasks() == 0);
    drop(runtime);
    assert_says(End::connect_with(listener.ticket(), options).failure(), "runtime has shut down");
}

#[test]
fn listening_on_every_interface_gives_a_ticket_with_real_addresses() {
    for wildcard in ["0.0.0.0:0", "[::]:0"] {
        let (mut server, listener) = End::listen_on(wildcard, ListenOptions::default());
        let addresses = listener.ticket().addresses().to_vec();
        assert!(addresses.iter().all(|address| !address.ip().unwrap().is_unspecified()));
        let loopback = addresses.iter().filter(|address| address.ip().unwrap().is_loopback()).cloned();
        End::connect(listener.ticket().with_addresses(loopback).unwrap()).join(&mut server);
    }
}

#[test]
fn a_client_passes_over_addresses_that_are_dead_or_belong_to_another_server() {
    let ((mut server, listener), (_other, wrong)) = (End::listen(<_>::default()), End::listen(<_>::default()));
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let sockets = [silent.local_addr().unwrap(), wrong.local_addr(), listener.local_addr()];
    let addresses = ["gone.invalid:1".parse().unwrap()].into_iter().chain(sockets.map(Into::into));
    End::connect(listener.ticket().with_addresses(addresses).unwrap()).join(&mut server);
}

#[test]
fn a_slow_first_answer_does_not_put_off_the_repair_of_a_handshake() {
    let (mut server, listener) = End::listen(ListenOptions::default());
    let relay = Relay::to(&listener);
    relay.path().latency = Duration::from_secs(1);
    let mut client = End::connect(&relay.ticket);
    until("the answer is on its way", || relay.path().packets_to_client > 0);
    // It can be more than one packet.
    sleep(20 * TICK);
    *relay.path() = Path { loss: 1.0, ..Path::default() };
    until("the client has it", || !client.tick().opened.is_empty());
    sleep(20 * TICK);
    relay.path().loss = 0.0;
    until("the server has the client's last word", || {
        assert_eq!(client.tick().closed, []);
        !server.tick().opened.is_empty()
    });
}

#[test]
fn a_server_that_does_not_answer_is_named() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let options = ConnectOptions { timeout: Duration::from_millis(200), ..ConnectOptions::default() };
    assert_says(End::connect_with(address, options).failure(), &format!("{address}: no answer in 200ms"));
}

#[test]
fn stray_packets_disturb_no_one() {
    let (mut server, listener) = End::listen(ListenOptions { workers: 2, ..ListenOptions::default() });
    let (stray, mut random) = (UdpSocket::bind("127.0.0.1:0").unwrap(), fastrand::Rng::with_seed(2));
    for length in (0..40).chain([1199, 1200, 1472, 1473, 9000]).cycle().take(400) {
        let bytes: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
        stray.send_to(&bytes, listener.local_addr()).unwrap();
        server.tick();
    }
    End::connect(listener.ticket()).join(&mut server);
    assert_eq!((server.opened.len(), server.datagrams.len()), (1, 0));
}

#[test]
fn a_bad_place_to_listen_is_refused_with_its_cause() {
    let listen = |address: &str, workers| {
        QuicTransport::listen(address, &Config::default(), ListenOptions { workers, ..<_>::default() }).map(drop)
    };
    let (_server, listener) = End::listen(ListenOptions::default());
    assert!(matches!(listen(&listener.local_addr().to_string(), 1), Err(NetError::PortInUse(_))));
    assert_says(listen("4433", 1).unwrap_err(), "host:port");
    assert_says(listen("::1:4433", 1).unwrap_err(), "in brackets");
    assert_says(listen("127.0.0.1:70000", 1).unwrap_err(), "0 to 65535");
    assert_says(listen("game.invalid:4433", 1).unwrap_err(), "advertise");
    assert_says(listen("127.0.0.1:0", 0).unwrap_err(), "from 1 to 64");
}
