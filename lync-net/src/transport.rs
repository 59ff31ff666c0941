//! The runtime's [`Transport`], for both sides.

use crate::driver::Driver;
use lync_runtime::{Closure, ConnectionId, Incoming, Reason, SendCapacity, Stopwatch, Transport};
use std::time::{Duration, Instant};
use tokio::sync::oneshot::{self, error::TryRecvError};

/// The transport that `listen` and `connect` attach. Make one yourself to wrap it first, say to count its bytes.
///
/// Dropping it returns at once. What was flushed is delivered in the background, for `linger` at most: see
/// [`finish_closing`](crate::finish_closing).
pub struct QuicTransport {
    clock: Clock,
    dialing: Option<Dialing>,
    driver: Option<Driver>,
}

enum Clock {
    /// Real time, since this moment.
    Real(Instant),
    Virtual(Box<dyn Fn() -> Duration + Send + Sync>),
}

/// A client's attempt to connect, which stops when this is dropped.
struct Dialing {
    outcome: oneshot::Receiver<Result<Driver, String>>,
    _task: tokio::task::JoinSet<()>,
}

impl QuicTransport {
    pub(crate) fn listening(driver: Driver) -> Self {
        Self { clock: Clock::Real(Instant::now()), dialing: None, driver: Some(driver) }
    }

    pub(crate) fn dialing(
        dial: impl Future<Output = Result<Driver, String>> + Send + 'static,
        runtime: &tokio::runtime::Handle,
    ) -> Self {
        let (report, outcome) = oneshot::channel();
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(async move { drop(report.send(dial.await)) }, runtime);
        Self { clock: Clock::Real(Instant::now()), dialing: Some(Dialing { outcome, _task: task }), driver: None }
    }

    /// A transport of the simulator, which tells the time and, for a client, the `outcome` of its handshake.
    pub(crate) fn simulated(
        driver: Option<Driver>,
        outcome: Option<oneshot::Receiver<Result<Driver, String>>>,
        now: impl Fn() -> Duration + Send + Sync + 'static,
    ) -> Self {
        let dialing = outcome.map(|outcome| Dialing { outcome, _task: tokio::task::JoinSet::new() });
        Self { clock: Clock::Virtual(Box::new(now)), dialing, driver }
    }
}

impl Transport for QuicTransport {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        if let Some(Dialing { outcome, .. }) = &mut self.dialing {
            let outcome = match outcome.try_recv() {
                Ok(outcome) => outcome,
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Closed) => Err("the tokio runtime has shut down, or has no timers".to_owned()),
            };
            self.dialing = None;
            match outcome {
                Ok(driver) => self.driver = Some(driver),
                Err(cause) => handle(ConnectionId(0), Incoming::Closed(Closure::Failed(cause))),
            }
        }
        if let Some(driver) = &mut self.driver {
            driver.receive(handle);
        }
    }

    fn now(&self) -> Option<Duration> {
        Some(match &self.clock {
            Clock::Real(started) => started.elapsed(),
            Clock::Virtual(now) => now(),
        })
    }

    fn stopwatch(&self) -> Option<Stopwatch> {
        let Clock::Real(_) = self.clock else { return None };
        let started = Instant::now();
        Some(Box::new(move || started.elapsed()))
    }

    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity {
        let status = self.driver.as_ref().and_then(|driver| driver.status(connection));
        status.map_or(SendCapacity { bytes: 0, datagram: 0 }, |status| status.capacity)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        let status = self.driver.as_ref().and_then(|driver| driver.status(connection));
        status.map_or(Duration::ZERO, |status| status.round_trip)
    }

    fn address(&self, connection: ConnectionId) -> Option<std::net::SocketAddr> {
        Some(self.driver.as_ref()?.status(connection)?.address)
    }

    fn channel_binding(&self, connection: ConnectionId) -> Option<[u8; 32]> {
        self.driver.as_ref()?.channel_binding(connection)
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        if let Some(driver) = &mut self.driver {
            driver.send_stream(connection, bytes);
        }
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        if let Some(driver) = &mut self.driver {
            driver.send_datagram(connection, bytes);
        }
    }

    fn close(&mut self, connection: ConnectionId) {
        self.dialing = None;
        if let Some(driver) = &mut self.driver {
            driver.close(connection, &[]);
        }
    }

    fn close_with(&mut self, connection: ConnectionId, reason: &Reason) {
        self.dialing = None;
        if let Some(driver) = &mut self.driver {
            driver.close(connection, &reason.to_bytes());
        }
    }

    fn flush(&mut self) {
        if let Some(driver) = &mut self.driver {
            driver.flush();
        }
    }
}
