//! Dropping a transport: how long it stays for a peer that has frozen, and where it can happen.

use lync::net::{ConnectOptions, ListenOptions, QuicTransport};
use lync::{Config, ConnectionId, Incoming, Transport};
use std::cell::RefCell;
use std::net::{SocketAddr, UdpSocket};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The least time that a peer is given to answer.
const PATIENCE: Duration = Duration::from_millis(500);

/// A server that would linger for an hour, and a client that does nothing from now on.
fn with_frozen_client(test: impl FnOnce(QuicTransport, ConnectionId, SocketAddr)) {
    let options = ListenOptions { linger: Duration::from_hours(1), ..ListenOptions::default() };
    let config = Config { timeout: Duration::from_hours(1), ..Config::default() };
    let (mut server, listener) = QuicTransport::listen("127.0.0.1:0", &config, options).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let options = ConnectOptions { runtime: Some(runtime.handle().clone()), ..ConnectOptions::default() };
    let _client = QuicTransport::connect(listener.ticket(), options).unwrap();
    let mut opened = None;
    for _ in 0..10_000 {
        runtime.block_on(async { tokio::time::sleep(Duration::from_millis(2)).await });
        server.receive(&mut |id, incoming| opened = opened.or(matches!(incoming, Incoming::Opened).then_some(id)));
        server.flush();
        if let Some(id) = opened {
            return test(server, id, listener.local_addr());
        }
    }
    panic!("the client never came");
}

/// How long the drop takes, and how long it is until a new server has the same port.
fn time_to_drop(server: QuicTransport, address: SocketAddr) -> (Duration, Duration) {
    let started = Instant::now();
    drop(server);
    let dropped = started.elapsed();
    QuicTransport::listen(address, &Config::default(), ListenOptions::default()).unwrap();
    (dropped, started.elapsed())
}

#[test]
fn a_peer_that_was_asked_nothing_gets_its_time_to_answer_but_the_drop_does_not_wait() {
    with_frozen_client(|server, _, address| {
        sleep(2 * PATIENCE);
        let (dropped, closed) = time_to_drop(server, address);
        assert!(dropped < PATIENCE / 2, "{dropped:?}");
        assert!((PATIENCE..Duration::from_mins(1)).contains(&closed), "{closed:?}");
    });
}

#[test]
fn finish_closing_waits_until_a_dropped_transport_has_let_go_of_its_socket() {
    with_frozen_client(|server, _, address| {
        drop(server);
        assert!(UdpSocket::bind(address).is_err());
        lync::net::finish_closing();
        UdpSocket::bind(address).unwrap();
    });
}

#[test]
fn a_peer_that_has_long_stopped_answering_is_not_waited_for() {
    with_frozen_client(|mut server, client, address| {
        let given_up = Instant::now() + 2 * PATIENCE + 4 * server.round_trip(client);
        while Instant::now() < given_up {
            server.receive(&mut |_, _| {});
            server.send_stream(client, b"state");
            server.flush();
            sleep(Duration::from_millis(20));
        }
        assert!(time_to_drop(server, address).1 < PATIENCE);
    });
}

#[test]
fn a_transport_in_a_thread_local_is_dropped_with_its_thread() {
    thread_local! {
        static SERVER: RefCell<Option<QuicTransport>> = const { RefCell::new(None) };
    }
    let play = || {
        // Touched first, it outlives the thread-locals that the transport uses.
        SERVER.set(None);
        with_frozen_client(|server, _, _| SERVER.set(Some(server)));
    };
    std::thread::spawn(play).join().unwrap();
}
