//! A client's side: from a ticket to one connection.

use crate::{
    Address, NetError, QuicTransport, Ticket,
    driver::{Driver, LINGER, Socket},
    runtime,
    ticket::MAX_ADDRESSES,
    tls,
};
use lync_runtime::Client;
use quinn_proto::crypto::rustls::QuicClientConfig;
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};
use tokio::{task::JoinSet, time};

/// The head start that each address has over the next, as in RFC 8305.
const STAGGER: Duration = Duration::from_millis(150);

/// How a client connects. Once it has, the server's timeout applies to both sides.
#[derive(Clone, Debug)]
pub struct ConnectOptions {
    /// How long to wait for the server's answer, looking up its name included: 10 seconds by default.
    pub timeout: Duration,
    /// The PEM certificates of the authorities to trust when the ticket pins no key. By default, those that Mozilla
    /// trusts.
    pub authorities: Option<String>,
    /// The longest that dropping the client waits for the server to confirm what was flushed: 2 seconds by default.
    pub linger: Duration,
    /// The tokio runtime for background work, with its timers enabled. By default Lync starts its own.
    pub runtime: Option<tokio::runtime::Handle>,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10), authorities: None, linger: LINGER, runtime: None }
    }
}

/// Lets a client join a server over QUIC.
pub trait Connect {
    /// Begins to connect, given a [`Ticket`] or its text, and returns at once. A ticket that cannot be read is an
    /// error here; how the attempt ends is an event.
    fn connect(&mut self, ticket: impl ToString) -> Result<(), NetError> {
        self.connect_with(ticket, ConnectOptions::default())
    }

    /// [`connect`](Self::connect), with options.
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError>;
}

impl Connect for Client {
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError> {
        self.attach(QuicTransport::connect(ticket, options)?);
        Ok(())
    }
}

impl QuicTransport {
    /// Begins to connect, as [`Connect::connect_with`] does, without attaching the connection to a client.
    pub fn connect(ticket: impl ToString, options: ConnectOptions) -> Result<Self, NetError> {
        let ticket: Ticket = ticket.to_string().parse()?;
        let dial = Dial {
            crypto: tls::client(ticket.key_hash(), options.authorities.as_deref())?,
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
        let local = match remote {
            _ if remote.ip().is_loopback() && remote.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
            _ if remote.ip().is_loopback() => Ipv6Addr::LOCALHOST.into(),
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = Socket::bind(SocketAddr::new(local, 0))
            .map_err(|cause| format!("{remote}: cannot open a UDP socket: {cause}"))?;
        let handshake = Driver::client(socket, self.crypto, remote, &name, self.linger);
        match time::timeout(self.timeout.saturating_sub(started.elapsed()), handshake).await {
            Ok(outcome) => outcome.map_err(|cause| format!("{remote}: {cause}")),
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
