//! An iroh endpoint that knows one relay, and contacts nothing but that and its peers.

use super::congestion::GaugedCubicFactory;
use crate::directory::lobby::Relay;
use iroh::dns::DnsResolver;
use iroh::endpoint::{PortmapperConfig, QuicTransportConfig, presets};
use iroh::{Endpoint, NetReportConfig, RelayConfig, RelayMode, RelayUrl, SecretKey};
use iroh_relay::{RelayQuicConfig, tls::CaTlsConfig};
use lync_net::gauge::{MAX_OFFER, PACKET_THRESHOLD, TIME_THRESHOLD};
use lync_net::policy::{CONNECTION_WINDOW, INITIAL_ROUND_TRIP, KEEP_ALIVE, STREAM_WINDOW};
use std::net::{IpAddr, SocketAddr};
use std::{sync::Arc, time::Duration};
use tokio::runtime::Handle;

/// The most bytes of each kind that QUIC holds for a peer.
pub(super) const WINDOW: usize = MAX_OFFER;
/// How long a direct path may be silent before the relay takes over. iroh's own 15 seconds would end a game.
const PATH_TIMEOUT: Duration = Duration::from_secs(3);

/// An endpoint that closes when the last connection through it has.
pub(super) struct RelayEndpoint {
    pub endpoint: Endpoint,
    pub relay: RelayUrl,
    runtime: Handle,
}

impl RelayEndpoint {
    pub async fn open(
        Relay { url, quic_port, certificate }: Relay,
        key: SecretKey,
        interface: IpAddr,
        timeout: Duration,
        protocols: Vec<Vec<u8>>,
    ) -> Result<Arc<Self>, String> {
        let relay: RelayUrl = url.parse().map_err(|_| format!("the lobby's relay {url:?} is not a URL"))?;
        let mut probes = NetReportConfig::default();
        probes.captive_portal_check = false;
        let mut builder = Endpoint::builder(presets::Minimal)
            .crypto_provider(lync_net::tls::PROVIDER.clone())
            .secret_key(key)
            .alpns(protocols)
            .relay_mode(RelayMode::Custom(
                RelayConfig::new(relay.clone(), Some(RelayQuicConfig::new(quic_port))).into(),
            ))
            .ca_tls_config(CaTlsConfig::custom_roots([certificate.into()]))
            .dns_resolver(DnsResolver::builder().with_system_defaults().disable_fallback().build())
            .portmapper_config(PortmapperConfig::Disabled)
            .net_report_config(probes)
            .transport_config(quic(timeout));
        if interface.is_loopback() {
            let bound = builder.clear_ip_transports().bind_addr(SocketAddr::new(interface, 0));
            builder = bound.map_err(|cause| cause.to_string())?;
        }
        let endpoint =
            builder.bind().await.map_err(|cause| format!("cannot open a socket for the relay: {cause:#}"))?;
        Ok(Arc::new(Self { endpoint, relay, runtime: Handle::current() }))
    }
}

fn quic(timeout: Duration) -> QuicTransportConfig {
    QuicTransportConfig::builder()
        .max_idle_timeout(timeout.try_into().ok())
        .keep_alive_interval(KEEP_ALIVE.min(timeout / 4))
        .default_path_keep_alive_interval(KEEP_ALIVE)
        .default_path_max_idle_timeout(PATH_TIMEOUT)
        .initial_rtt(INITIAL_ROUND_TRIP)
        .packet_threshold(PACKET_THRESHOLD)
        .time_threshold(TIME_THRESHOLD)
        .max_concurrent_bidi_streams(0u32.into())
        // The second is for a goodbye.
        .max_concurrent_uni_streams(2u32.into())
        .stream_receive_window(STREAM_WINDOW.into())
        .receive_window(CONNECTION_WINDOW.into())
        .send_window(WINDOW as u64)
        .datagram_receive_buffer_size(Some(WINDOW))
        .datagram_send_buffer_size(WINDOW)
        .congestion_controller_factory(Arc::new(GaugedCubicFactory))
        .build()
}

impl Drop for RelayEndpoint {
    fn drop(&mut self) {
        let endpoint = self.endpoint.clone();
        self.runtime.spawn(async move { endpoint.close().await });
    }
}
