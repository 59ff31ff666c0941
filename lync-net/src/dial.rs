//! A native client's side: from a ticket to one connection.

use crate::{
    Address, ConnectOptions, NetError, QuicTransport, SEND_ADVICE, Ticket,
    driver::{Driver, Socket},
    policy::STAGGER,
    runtime,
    ticket::MAX_ADDRESSES,
    tls,
};
use quinn_proto::crypto::rustls::QuicClientConfig;
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::{task::JoinSet, time};

impl QuicTransport {
    /// Begins to connect, as [`Connect::connect_with`](crate::Connect::connect_with) does, without attaching the connection to a client.
    pub fn connect(ticket: impl ToString, options: ConnectOptions) -> Result<Self, NetError> {
        Self::dial(&ticket.to_string().parse()?, options)
    }

    /// Not generic, so that a game does not compile it again.
    fn dial(ticket: &Ticket, options: ConnectOptions) -> Result<Self, NetError> {
        let dial = Dial {
            crypto: tls::client(ticket.key_hash(), options.authorities.as_deref())?,
            addresses: ticket.addresses().to_vec(),
            timeout: options.timeout,
            linger: options.linger,
        };
        let attempts: Vec<_> = ticket.addresses().iter().map(|address| dial.clone().host(address.clone())).collect();
        let outcome = async { race(attempts).await.map_err(|causes| format!("cannot connect: {causes}")) };
        Ok(Self::dialing(outcome, &runtime::handle(options.runtime)?))
    }
}

#[derive(Clone)]
struct Dial {
    crypto: Arc<QuicClientConfig>,
    addresses: Vec<Address>,
    timeout: Duration,
    linger: Duration,
}

impl Dial {
    async fn host(self, address: Address) -> Result<Driver, String> {
        let started = time::Instant::now();
        let found = time::timeout(self.timeout, address.resolve()).await;
        let found = found.map_err(|_| format!("looking up the name {} took too long", address.host()))??;
        let attempts = found.into_iter().take(MAX_ADDRESSES).map(|at| self.clone().socket(at, address.host(), started));
        race(attempts.collect()).await
    }

    async fn socket(self, remote: SocketAddr, name: String, started: time::Instant) -> Result<Driver, String> {
        let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
        let socket = Socket::towards(remote, self.addresses)
            .map_err(|cause| format!("{remote}: cannot open a UDP socket: {cause}"))?;
        let send_failure = socket.send_failure();
        let handshake = Driver::client(socket, self.crypto, remote, &name, self.linger);
        match time::timeout(self.timeout.saturating_sub(started.elapsed()), handshake).await {
            Ok(outcome) => outcome.map_err(|cause| format!("{remote}: {cause}")),
            // It has tried until now, since the player may have been asked for a permission.
            Err(_) if let Some(cause) = send_failure.get() => {
                Err(format!("{remote}: the system will not send to it: {cause}; {SEND_ADVICE}"))
            }
            Err(_) => Err(format!(
                "{remote}: no answer in {:?} (is the server running, and its UDP port open?)",
                self.timeout
            )),
        }
    }
}

/// Starts the attempts one after another, and keeps the first that succeeds. If none does, gives every cause.
async fn race(attempts: Vec<impl Future<Output = Result<Driver, String>> + Send + 'static>) -> Result<Driver, String> {
    let (mut waiting, mut running, mut causes) = (attempts.into_iter(), JoinSet::new(), Vec::new());
    loop {
        running.extend(waiting.next());
        let finished = match waiting.len() {
            0 => Ok(running.join_next().await),
            _ => time::timeout(STAGGER, running.join_next()).await,
        };
        match finished {
            Ok(Some(Ok(Ok(driver)))) => return Ok(driver),
            Ok(Some(Ok(Err(cause)))) => causes.push(cause),
            Ok(Some(Err(stopped))) => causes.push(stopped.to_string()),
            Ok(None) => return Err(causes.join("; ")),
            Err(_still_running) => {}
        }
    }
}
