//! iroh's relay, under a certificate that is made at each start. Players get that from the directory, whose own key
//! their ticket pins, so no authority is needed.

use crate::flags::Flags;
use anyhow::{Context, Error, Result, anyhow};
use iroh_base::EndpointId;
use iroh_relay::server::{Access, AccessControl, ClientRequest, ConnectionId};
use iroh_relay::server::{CertConfig, ClientRateLimit, QuicConfig, RelayConfig, Server, ServerConfig, TlsConfig};
use lync_net::Address;
use lync_rooms::lobby::Relay;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::PrivatePkcs8KeyDer;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// How many more connections the relay takes.
#[derive(Debug)]
struct ConnectionLimit(AtomicU32);

impl AccessControl for ConnectionLimit {
    async fn on_connect(&self, _: &ClientRequest) -> Access {
        match self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
            Ok(left) => {
                if left == 1 {
                    tracing::warn!("the relay is full, and turns further players away; see --relay-connections");
                }
                Access::Allow
            }
            Err(_) => Access::Deny { reason: Some("the relay is full".into()) },
        }
    }

    fn on_disconnect(&self, _: EndpointId, _: ConnectionId) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Starts the relay, and says how players know it at the host of `public`.
pub async fn start(flags: &Flags, public: &Address) -> Result<(Server, Relay)> {
    // Each player holds a TCP connection, and the usual limit would stop at a thousand.
    rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    // A player shakes hands with the relay several times, and rcgen's own choice of P-384 is far dearer.
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let certificate = CertificateParams::new([public.host()])?.self_signed(&key)?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let server_config = rustls::ServerConfig::builder_with_provider(iroh_relay::tls::default_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.into())?;

    let address = SocketAddr::new(flags.listen.ip(), flags.relay_port);
    // iroh always opens a plain port, for a check that Lync's players do not make.
    let mut relay = RelayConfig::new((Ipv4Addr::LOCALHOST, 0));
    relay.tls = Some(TlsConfig::new(address, CertConfig::Manual { server_config }));
    relay.limits.client_rx = Some(ClientRateLimit::new(flags.relay_rate));
    relay.access = Arc::new(ConnectionLimit(flags.relay_connections.get().into()));
    relay.key_cache_capacity = Some(flags.max_rooms.get().saturating_mul(4).min(1 << 20));
    let mut config = ServerConfig::default();
    (config.relay, config.quic) = (Some(relay), Some(QuicConfig::new(address)));
    let server = Server::spawn(config).await;
    let server = server.with_context(|| format!("cannot start the relay on {address}; try another --relay-port"))?;

    let (https, quic) = server.https_addr().zip(server.quic_addr()).context("the relay opened no port")?;
    let url = match public.ip() {
        Some(ip) => format!("https://{}", SocketAddr::new(ip, https.port())),
        None => format!("https://{}:{}", public.host(), https.port()),
    };
    Ok((server, Relay { url, quic_port: quic.port(), certificate: certificate.der().to_vec() }))
}

/// Finishes only if the relay stops by itself.
pub async fn failure(relay: &mut Option<Server>) -> Error {
    match relay {
        Some(server) => anyhow!("the relay stopped: {:?}", server.join().await),
        None => std::future::pending().await,
    }
}
