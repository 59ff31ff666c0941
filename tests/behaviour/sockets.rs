//! Real QUIC on loopback, between servers and clients that each test starts.

mod browsers;
mod game;
mod identity;
mod mishaps;
mod paths;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod quirks;
mod relay;
mod ticket;
mod transport;

use std::time::{Duration, Instant};

/// The pause between ticks: far shorter than a game's, to keep the tests quick.
const TICK: Duration = Duration::from_millis(5);

/// Ticks until `done`. The limit is only there to end a test that has failed.
#[track_caller]
fn until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(TICK);
    }
}

/// A runtime for a test with hundreds of clients, which would hold up the others' on the shared one.
fn crowd_runtime() -> tokio::runtime::Runtime {
    rlimit::increase_nofile_limit(8192).unwrap();
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

#[track_caller]
fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{text:?} should say {words:?}");
}
