//! Dropping a transport: how long it waits for a peer that has frozen, and where it can happen.

use lync::net::{ConnectOptions, ListenOptions, QuicTransport};
use lync::{Config, ConnectionId, Incoming, Transport};
use std::cell::RefCell;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The least time that a peer is given to answer.
const PATIENCE: Duration = Duration::from_millis(500);

/// A server that would linger for an hour, and a client that does nothing from now on.
fn with_frozen_client(test: impl FnOnce(QuicTransport, ConnectionId)) {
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
            return test(server, id);
        }
    }
    panic!("the client never came");
}

fn time_to_drop(server: QuicTransport) -> Duration {
    let started = Instant::now();
    drop(server);
    started.elapsed()
}

#[test]
fn a_peer_that_was_asked_nothing_gets_its_time_to_answer() {
    with_frozen_client(|server, _| {
        sleep(2 * PATIENCE);
        assert!((PATIENCE..Duration::from_mins(1)).contains(&time_to_drop(server)));
    });
}

#[test]
fn a_peer_that_has_long_stopped_answering_is_not_waited_for() {
    with_frozen_client(|mut server, client| {
        let given_up = Instant::now() + 2 * PATIENCE + 4 * server.round_trip(client);
        while Instant::now() < given_up {
            server.receive(&mut |_, _| {});
            server.send_stream(client, b"state");
            server.flush();
            sleep(Duration::from_millis(20));
        }
        assert!(time_to_drop(server) < PATIENCE);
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
        with_frozen_client(|server, _| SERVER.set(Some(server)));
    };
    std::thread::spawn(play).join().unwrap();
}
