//! Finishes the connections of dropped transports in the background, and holds up the end of the process for them.
//!
//! The work runs on a thread of its own, since the game's tokio runtime may be gone by then. It takes only `std`'s
//! locks, which need no thread-local and so still work in an exit handler.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long past its `linger` a transport is waited for, in case the thread has not come to it or has died.
const GRACE: Duration = Duration::from_secs(1);

/// The transports that are still closing. The thread runs for as long as there are any.
static CLOSING: Mutex<Vec<Arc<Closing>>> = Mutex::new(Vec::new());

struct Closing {
    port: Option<u16>,
    dropped: Instant,
    linger: Duration,
    poll: Box<dyn Fn(bool) -> bool + Send + Sync>,
}

impl Closing {
    fn is_finished(&self) -> bool {
        (self.poll)(self.dropped.elapsed() >= self.linger)
    }
}

fn closing() -> MutexGuard<'static, Vec<Arc<Closing>>> {
    CLOSING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `poll` now, and then from the background until it returns that the transport has closed. Its argument turns
/// true after `linger`, when it must give up. `port` is the UDP port that the transport holds until then.
pub fn start(port: Option<u16>, linger: Duration, poll: impl Fn(bool) -> bool + Send + Sync + 'static) {
    static EXIT_HANDLER: Once = Once::new();
    extern "C" fn at_exit() {
        finish_closing();
    }

    let transport = Closing { port, dropped: Instant::now(), linger, poll: Box::new(poll) };
    if transport.is_finished() {
        return;
    }
    EXIT_HANDLER.call_once(|| _ = shutdown_hooks::add_shutdown_hook(at_exit));
    let mut list = closing();
    list.push(Arc::new(transport));
    let is_first = list.len() == 1;
    drop(list);
    if is_first && thread::Builder::new().name("lync-closing".into()).spawn(run).is_err() {
        run();
    }
}

fn run() {
    loop {
        thread::sleep(POLL_INTERVAL);
        let transports = closing().clone();
        for finished in transports.iter().filter(|transport| transport.is_finished()) {
            let mut list = closing();
            list.retain(|other| !Arc::ptr_eq(other, finished));
            if list.is_empty() {
                return;
            }
        }
    }
}

/// Waits until every server and client that has been dropped has delivered what it flushed, or has given up.
///
/// A process does this by itself when `main` returns, and on Unix in [`std::process::exit`] too. Call it before ending
/// the process in any other way.
pub fn finish_closing() {
    wait_for(|_| true);
}

/// Waits until no dropped transport holds this port.
pub(crate) fn wait_for_port(port: u16) {
    wait_for(|transport| transport.port == Some(port));
}

fn wait_for(is_wanted: impl Fn(&Closing) -> bool) {
    let since = Instant::now();
    // Later drops do not count, or other threads could keep this one waiting for ever.
    let is_pending = |transport: &Arc<Closing>| {
        transport.dropped <= since && transport.dropped.elapsed() < transport.linger.saturating_add(GRACE)
    };
    while closing().iter().any(|transport| is_wanted(transport) && is_pending(transport)) {
        thread::sleep(POLL_INTERVAL);
    }
}
