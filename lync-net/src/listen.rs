//! A server's side: the port, the ticket and the transport.

use crate::{
    Address, Identity, NetError, QuicTransport, Ticket, closing,
    driver::{Driver, MAX_WORKERS, ServerSettings, Socket},
    origins::Origins,
    policy::LINGER,
    renewal::{Certificates, PERIODS},
    runtime,
    ticket::MAX_ADDRESSES,
    tls::{self, Presented},
};
use lync_runtime::{Config, Server};
use std::{
    io::ErrorKind,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

/// How a server listens. The timeout and the cap on clients come from its [`Config`].
#[derive(Clone, Debug)]
pub struct ListenOptions {
    /// Who the server is. By default it is new each time, and so is the ticket.
    pub identity: Option<Identity>,
    /// Up to 8 addresses for the ticket, such as a host name or a router's public address. Port 0 stands for the port
    /// that is listened on. By default they are the machine's own.
    pub advertise: Vec<Address>,
    /// The origins of the web pages that may connect, such as `https://example.com`. By default any may, and with an
    /// empty list no browser can. It does not concern native clients.
    pub origins: Option<Vec<String>>,
    /// How often a generated identity gets a new certificate, from 1 second to 12 days (the default). A ticket works in
    /// a browser for at least this long, and at most twice as long.
    pub renewal: Duration,
    /// How many threads share the encryption and the sending, from 1 (the default) to 64. The game's thread is one.
    pub workers: usize,
    /// The longest that a dropped server goes on delivering what was flushed: 2 seconds by default.
    pub linger: Duration,
    /// The tokio runtime for background work, with its timers enabled. By default Lync starts its own.
    pub runtime: Option<tokio::runtime::Handle>,
}

impl Default for ListenOptions {
    fn default() -> Self {
        Self {
            identity: None,
            advertise: Vec::new(),
            origins: None,
            renewal: *PERIODS.end(),
            workers: 1,
            linger: LINGER,
            runtime: None,
        }
    }
}

/// Where a server listens. The server goes on listening when this is dropped.
#[derive(Clone, Debug)]
pub struct Listener {
    ticket: Ticket,
    /// Those that a ticket names for browsers.
    certificates: Option<Arc<Certificates>>,
    local: SocketAddr,
}

impl Listener {
    /// What a client needs in order to join. For native clients it lasts as long as the identity. A browser needs one
    /// that was asked for within the last [`renewal`](ListenOptions::renewal).
    pub fn ticket(&self) -> Ticket {
        let hashes = self.certificates.as_ref().and_then(|certificates| certificates.hashes());
        let renewed = hashes.and_then(|hashes| self.ticket.with_certificate_hashes(&hashes).ok());
        renewed.unwrap_or_else(|| self.ticket.clone())
    }

    /// The socket's address, with the port that the system chose if asked for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.local
    }
}

/// Lets a server take clients over QUIC.
pub trait Listen {
    /// Listens on a UDP address: `0.0.0.0:4433` for all of IPv4, `[::]:4433` for IPv6 as well, or `127.0.0.1:0` for
    /// this machine alone and any free port.
    fn listen(&mut self, address: impl ToString) -> Result<Listener, NetError> {
        self.listen_with(address, ListenOptions::default())
    }

    /// [`listen`](Self::listen), with options.
    fn listen_with(&mut self, address: impl ToString, options: ListenOptions) -> Result<Listener, NetError>;
}

impl Listen for Server {
    fn listen_with(&mut self, address: impl ToString, options: ListenOptions) -> Result<Listener, NetError> {
        let (transport, listener) = QuicTransport::listen(address, self.config(), options)?;
        self.attach(transport);
        Ok(listener)
    }
}

impl QuicTransport {
    /// Opens a port, as [`Listen::listen_with`] does, without attaching it to a server.
    pub fn listen(
        address: impl ToString,
        config: &Config,
        options: ListenOptions,
    ) -> Result<(Self, Listener), NetError> {
        Self::open(&address.to_string(), config, options)
    }

    /// Not generic, so that a game does not compile it again.
    fn open(address: &str, config: &Config, options: ListenOptions) -> Result<(Self, Listener), NetError> {
        let ListenOptions { identity, advertise, origins, renewal, workers, linger, runtime } = options;
        if !(1..=MAX_WORKERS).contains(&workers) {
            return Err(NetError::Options(format!("`workers` must be from 1 to {MAX_WORKERS}, not {workers}")));
        }
        if !PERIODS.contains(&renewal) {
            return Err(NetError::Options(format!("`renewal` must be from 1 second to 12 days, not {renewal:?}")));
        }
        let origins = Origins::new(origins)?;
        let identity = identity.map_or_else(Identity::generate, Ok)?;
        let presented = identity.presented(renewal)?;
        let certificates = match &presented {
            Presented::Renewed(certificates) if origins.allows_any() => Some(certificates.clone()),
            _ => None,
        };
        let socket = bind(address)?;
        let local = socket.local();
        let ticket = ticket(local, advertise, &identity)?;
        let settings = ServerSettings {
            crypto: tls::server(presented)?,
            secret: reset_key(&identity, local),
            origins,
            timeout: config.timeout,
            tick: Duration::from_secs(1).div_f64(f64::from(config.tick_hz).max(1.0)),
            max_clients: config.max_clients,
            workers,
        };
        let driver = Driver::server(socket, &settings, linger, &runtime::handle(runtime)?);
        tracing::info!(%local, workers, "listening");
        Ok((Self::listening(driver), Listener { ticket, certificates, local }))
    }
}

fn bind(text: &str) -> Result<Socket, NetError> {
    let address = (text.parse::<Address>()?.resolve_locally().and_then(|found| found.first().copied()))
        .ok_or_else(|| Address::error(text, "listen on an IP address such as 0.0.0.0, and put names in `advertise`"))?;
    closing::wait_for_port(address.port());
    Socket::bind(address).map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => NetError::PortInUse(address),
        ErrorKind::AddrNotAvailable => {
            Address::error(text, "it is not this machine's; listen on 0.0.0.0, and put public addresses in `advertise`")
        }
        _ => NetError::Socket { address, cause },
    })
}

/// The key from which a listener derives the tokens that end its connections. It must be the same after a restart, and
/// must differ between replicas that share an identity (RFC 9000, 21.11), though they all listen on `0.0.0.0`. So it
/// depends on the machine's name and IPv4 addresses; those of IPv6 are often temporary.
fn reset_key(identity: &Identity, local: SocketAddr) -> [u8; 32] {
    let reachable = Address::of_socket(local, usize::MAX).unwrap_or_default();
    let mut ips: Vec<_> = reachable.iter().filter_map(Address::ip).filter(IpAddr::is_ipv4).collect();
    ips.sort();
    let mut place = format!("{local} {}", gethostname::gethostname().display());
    for ip in ips {
        place += &format!(" {ip}");
    }
    tls::hash(&[identity.private_key().secret_der(), place.as_bytes()].concat())
}

fn ticket(local: SocketAddr, mut addresses: Vec<Address>, identity: &Identity) -> Result<Ticket, NetError> {
    let key = identity.key_hash();
    if addresses.is_empty() {
        if key.is_none() {
            let problem = "an identity from a certificate authority needs the certificate's host name in `advertise`";
            return Err(NetError::Options(problem.to_owned()));
        }
        addresses =
            Address::of_socket(local, MAX_ADDRESSES).map_err(|cause| NetError::Socket { address: local, cause })?;
    }
    addresses.iter_mut().filter(|address| address.port == 0).for_each(|address| address.port = local.port());
    Ticket::new(addresses, key)
}
