//! The real QUIC driver in virtual time, over the simulator's links, for Lync's own tests. It can change in any
//! release.
//!
//! Everything above the socket is what runs in production: the handshake, encryption, congestion control, the
//! background task's turns, and the lingering of a dropped transport. A seed fixes the links' losses and delays and
//! QUIC's choices, and so the size and time of every packet. Only keys are random.

mod paths;

pub use paths::{PathId, Traffic};

use super::{Driver, ServerSettings, hub::Hub, shard::Outcome};
use crate::{
    QuicTransport,
    origins::Origins,
    policy::LINGER,
    ticket::Hash,
    tls::{self, Presented},
};
use lync_runtime::{Config, sim::Link};
use parking_lot::Mutex;
use paths::{Paths, SERVER, VirtualPort};
use quinn_proto::crypto::rustls::QuicServerConfig;
use rcgen::{CertificateParams, KeyPair, PublicKeyData};
use rustls::pki_types::PrivatePkcs8KeyDer;
use std::{
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::sync::oneshot::{self, error::TryRecvError};

/// The grain of tokio's timers, and so of the background work.
const STEP: Duration = Duration::from_millis(1);

/// One server's port, and a path to it for each client. Time passes only in [`advance`](Self::advance).
pub struct QuicNetwork {
    paths: Arc<Mutex<Paths>>,
    crypto: Arc<QuicServerConfig>,
    key_hash: Hash,
    tasks: Vec<Task>,
    /// How long the transports that are dropped from now on go on delivering.
    pub linger: Duration,
}

/// Stands in for a hub's background task, and after the drop of its transport for the closing thread.
struct Task {
    hub: Arc<Hub>,
    /// When the next turn is due and the pause before it, until the task has ended.
    next_turn: Option<(Duration, Duration)>,
    dropped: Arc<OnceLock<Duration>>,
    handshake: Option<Handshake>,
}

/// A client's driver, which its transport gets once the handshake is done.
struct Handshake {
    driver: Driver,
    outcome: oneshot::Receiver<Outcome>,
    report: oneshot::Sender<Result<Driver, String>>,
}

impl QuicNetwork {
    /// A network with no server and no clients.
    pub fn new(seed: u64) -> Self {
        let (crypto, key_hash) = credentials().expect("a generated certificate is usable");
        let paths = Arc::new(Mutex::new(Paths::new(seed)));
        Self { paths, crypto, key_hash, tasks: Vec::new(), linger: LINGER }
    }

    /// The server's transport. Call it again only after the last one has been dropped and has finished lingering.
    pub fn listen(&mut self, config: &Config) -> QuicTransport {
        let settings = ServerSettings {
            crypto: self.crypto.clone(),
            secret: self.key_hash,
            origins: Origins::default(),
            timeout: config.timeout,
            tick: config.tick_period(),
            max_clients: config.max_clients,
            workers: 1,
        };
        let (driver, task) = self.start(Hub::server(VirtualPort::open(&self.paths, None), &settings));
        self.tasks.push(task);
        QuicTransport::simulated(Some(driver), None, self.clock())
    }

    /// A client's transport, on a new path with these links from the server and to it. A link's `mtu` is the largest
    /// UDP payload, and at least 1,200.
    pub fn dial(&mut self, down: Link, up: Link) -> (QuicTransport, PathId) {
        let path = self.paths.lock().add(down, up);
        let crypto = tls::client(Some(&self.key_hash), None).expect("a pinned key needs no authorities");
        let (hub, outcome) = Hub::client(VirtualPort::open(&self.paths, Some(path)), crypto, SERVER, "lync")
            .expect("the server's name and address are valid");
        let ((driver, task), (report, dialed)) = (self.start(hub), oneshot::channel());
        self.tasks.push(Task { handshake: Some(Handshake { driver, outcome, report }), ..task });
        (QuicTransport::simulated(None, Some(dialed), self.clock()), path)
    }

    /// Changes a path's links. What is on its way keeps its time of arrival.
    pub fn set_links(&mut self, path: PathId, down: Link, up: Link) {
        self.paths.lock().set_links(path, down, up);
    }

    /// What a path has carried from the server, and to it.
    pub fn traffic(&self, path: PathId) -> [Traffic; 2] {
        self.paths.lock().traffic(path)
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        self.paths.lock().now
    }

    /// Lets time pass, in which packets travel and the background work is done.
    pub fn advance(&mut self, time: Duration) {
        let (mut now, linger) = (self.now(), self.linger);
        let end = now + time;
        loop {
            self.tasks.retain_mut(|task| task.run(now, linger));
            if now == end {
                return;
            }
            now = end.min(now + STEP);
            self.paths.lock().advance_to(now);
        }
    }

    fn clock(&self) -> impl Fn() -> Duration + Send + Sync + use<> {
        let paths = self.paths.clone();
        move || paths.lock().now
    }

    fn start(&self, hub: Arc<Hub>) -> (Driver, Task) {
        let (dropped, clock) = (Arc::new(OnceLock::new()), self.clock());
        let next_turn = Some((self.now(), Duration::ZERO));
        let task = Task { hub: hub.clone(), next_turn, dropped: dropped.clone(), handshake: None };
        (Driver::new(hub, move || _ = dropped.set(clock())), task)
    }
}

/// A server's TLS settings, and the hash that pins its key. The key is Ed25519, whose signatures all have one length. A
/// byte more or less would move the packets that follow, and one seed would not give one run.
fn credentials() -> Result<(Arc<QuicServerConfig>, Hash), Box<dyn Error>> {
    let (key, mut params) = (KeyPair::generate_for(&rcgen::PKCS_ED25519)?, CertificateParams::default());
    params.serial_number = Some(1.into());
    let chain = vec![params.self_signed(&key)?.der().clone()];
    let certified = tls::certified(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((tls::server(Presented::Fixed(certified))?, tls::hash(&key.subject_public_key_info())))
}

impl Task {
    /// Does what is due at the time `now`. Returns whether there will be more to do.
    fn run(&mut self, now: Duration, linger: Duration) -> bool {
        while let Some((due, pause)) = self.next_turn
            && (due <= now || self.hub.take_wake(0))
        {
            self.next_turn = self.hub.turn(0, pause).map(|pause| (now + pause, pause));
        }
        self.handshake = self.handshake.take().and_then(Handshake::poll);
        self.dropped.get().is_none_or(|&dropped| !self.hub.linger(now - dropped >= linger))
    }
}

impl Handshake {
    /// Returns itself while the handshake goes on and its transport still wants it.
    fn poll(mut self) -> Option<Self> {
        let outcome = match self.outcome.try_recv() {
            Ok(outcome) => outcome,
            Err(TryRecvError::Empty) if !self.report.is_closed() => return Some(self),
            Err(_) => return None,
        };
        _ = self.report.send(outcome.map(|()| self.driver));
        None
    }
}
