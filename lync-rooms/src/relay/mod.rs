//! A transport on iroh, whose connections begin through a lobby's relay, go direct where the NATs allow it, and return
//! to the relay if that path dies. They are QUIC between the two players' keys, so the relay carries only ciphertext.
//!
//! iroh's own tasks drive the sockets. The game's thread reads what they have buffered, and hands what it sends to
//! one task for each [`connection`].

mod congestion;
mod connection;
mod endpoint;
mod transport;

use crate::RoomError;
use crate::directory::lobby::Relay;
use crate::secret::random;
use endpoint::RelayEndpoint;
use iroh::{EndpointAddr, EndpointId, SecretKey};
use lync_net::policy::{ALPN, LONGEST_TIMEOUT};
use lync_net::runtime;
use lync_runtime::Server;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use transport::{Handshake, RelayTransport};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// The handshakes that a host runs at once, and the connections that can wait for its next tick.
const MAX_HANDSHAKES: usize = 256;

/// Lets a host's server take guests at whichever relay its lobby names.
pub(crate) struct RelayListener {
    key: SecretKey,
    interface: IpAddr,
    timeout: Duration,
    runtime: Handle,
    handshakes: mpsc::Sender<Handshake>,
    /// Dropping the task stops it accepting guests. Those that it has accepted stay connected.
    serving: Option<(Relay, JoinSet<()>)>,
}

impl RelayListener {
    pub fn attach(server: &mut Server, interface: IpAddr) -> Result<Self, RoomError> {
        let (runtime, (handshakes, finished)) = (runtime::handle(None)?, mpsc::channel(MAX_HANDSHAKES));
        server.attach(RelayTransport::new(finished, runtime.clone(), JoinSet::new(), Arc::default()));
        let (key, timeout) = (SecretKey::from_bytes(&random()), server.config().timeout.min(LONGEST_TIMEOUT));
        Ok(Self { key, interface, timeout, runtime, handshakes, serving: None })
    }

    /// The public key that guests dial.
    pub fn endpoint(&self) -> [u8; 32] {
        *self.key.public().as_bytes()
    }

    pub fn serve(&mut self, relay: Relay) {
        if self.serving.as_ref().is_some_and(|(present, _)| *present == relay) {
            return;
        }
        let opening =
            RelayEndpoint::open(relay.clone(), self.key.clone(), self.interface, self.timeout, vec![ALPN.to_vec()]);
        let (handshakes, mut task) = (self.handshakes.clone(), JoinSet::new());
        let serve = async move {
            match opening.await {
                Ok(port) => accept(port, handshakes).await,
                Err(cause) => tracing::warn!(cause, "guests cannot come through the relay"),
            }
        };
        task.spawn_on(serve, &self.runtime);
        self.serving = Some((relay, task));
    }
}

async fn accept(port: Arc<RelayEndpoint>, handshakes: mpsc::Sender<Handshake>) {
    while let Some(attempt) = port.endpoint.accept().await {
        let Ok(permit) = handshakes.clone().try_reserve_owned() else {
            attempt.refuse();
            continue;
        };
        let port = port.clone();
        tokio::spawn(async move {
            if let Ok(Ok(connection)) = timeout(HANDSHAKE_TIME, attempt).await {
                permit.send(Ok((connection, port)));
            }
        });
    }
}

/// Begins to connect a guest to the host with this key. `relayed` is kept up to date with the path in use.
pub(crate) fn dial(
    (host, relay): ([u8; 32], Relay),
    interface: IpAddr,
    relayed: Arc<AtomicBool>,
) -> Result<RelayTransport, RoomError> {
    let connect = async move {
        let host = EndpointId::from_bytes(&host).map_err(|_| "the host's key is not valid")?;
        let port = RelayEndpoint::open(relay, SecretKey::from_bytes(&random()), interface, LONGEST_TIMEOUT, Vec::new())
            .await?;
        let address = EndpointAddr::new(host).with_relay_url(port.relay.clone());
        match timeout(HANDSHAKE_TIME, port.endpoint.connect(address, ALPN)).await {
            Ok(Ok(connection)) => Ok((connection, port)),
            Ok(Err(cause)) => Err(format!("through the relay {}: {cause:#}", port.relay)),
            Err(_) => Err(format!("through the relay {}: no answer in {HANDSHAKE_TIME:?}", port.relay)),
        }
    };
    let (runtime, (handshakes, finished), mut task) = (runtime::handle(None)?, mpsc::channel(1), JoinSet::new());
    task.spawn_on(async move { drop(handshakes.send(connect.await).await) }, &runtime);
    Ok(RelayTransport::new(finished, runtime, task, relayed))
}
