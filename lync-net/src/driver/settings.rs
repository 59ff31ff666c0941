//! QUIC's settings, where its defaults do not suit a game.

use super::congestion::{Congestion, GaugedCubicFactory};
use crate::{
    gauge::{MAX_OFFER, PACKET_THRESHOLD, TIME_THRESHOLD},
    origins::Origins,
    policy::{CONNECTION_WINDOW, INITIAL_ROUND_TRIP, KEEP_ALIVE, LONGEST_TIMEOUT, STREAM_WINDOW},
    tls,
};
use quinn_proto::{
    ConnectionId, ConnectionIdGenerator, EndpointConfig, RandomConnectionIdGenerator, TransportConfig, VarInt,
    crypto::rustls::QuicServerConfig,
};
use ring::hmac;
use std::{sync::Arc, time::Duration};

pub(crate) const MAX_WORKERS: usize = 64;

/// The pace that is assumed of a client's loop.
pub(super) const CLIENT_TICK: Duration = Duration::from_millis(33);

/// Datagram bytes that wait for the game to read them; then the oldest are lost.
const SERVER_DATAGRAMS: usize = 128 << 10;
const CLIENT_DATAGRAMS: usize = MAX_OFFER;
const ID_LENGTH: usize = 8;

pub(crate) struct ServerSettings {
    pub(crate) crypto: Arc<QuicServerConfig>,
    /// The same after a restart, so that the new process can tell the old one's clients that they were dropped.
    pub(crate) secret: [u8; 32],
    pub(crate) origins: Origins,
    pub(crate) timeout: Duration,
    pub(crate) tick: Duration,
    pub(crate) max_clients: usize,
    pub(crate) workers: usize,
}

pub(super) fn server_endpoint(settings: &ServerSettings, shard: usize) -> Arc<EndpointConfig> {
    let workers = settings.workers;
    let mut config = EndpointConfig::new(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, &settings.secret)));
    config.cid_generator(move || Box::new(ShardIds { shard, workers })).min_reset_interval(Duration::ZERO);
    Arc::new(config)
}

pub(super) fn client_endpoint() -> Arc<EndpointConfig> {
    let mut config = EndpointConfig::default();
    // The socket has one connection, so the server's packets need not name it.
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
    Arc::new(config)
}

pub(super) fn server_connection(timeout: Duration, congestion: &Arc<Congestion>) -> Arc<TransportConfig> {
    connection(timeout, timeout / 4, SERVER_DATAGRAMS, congestion)
}

pub(super) fn client_connection(congestion: &Arc<Congestion>) -> Arc<TransportConfig> {
    connection(LONGEST_TIMEOUT, KEEP_ALIVE, CLIENT_DATAGRAMS, congestion)
}

fn connection(
    timeout: Duration,
    keep_alive: Duration,
    datagrams: usize,
    congestion: &Arc<Congestion>,
) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_idle_timeout(timeout.try_into().ok())
        .keep_alive_interval(Some(keep_alive))
        .initial_rtt(INITIAL_ROUND_TRIP)
        .packet_threshold(PACKET_THRESHOLD)
        .time_threshold(TIME_THRESHOLD)
        // These are a browser's needs, which come before the handshake tells who is calling. All share one window.
        .max_concurrent_bidi_streams(VarInt::from_u32(3))
        .max_concurrent_uni_streams(VarInt::from_u32(4))
        .stream_receive_window(STREAM_WINDOW.into())
        .receive_window(CONNECTION_WINDOW.into())
        .datagram_receive_buffer_size(Some(datagrams))
        .datagram_send_buffer_size(MAX_OFFER)
        .congestion_controller_factory(Arc::new(GaugedCubicFactory(congestion.clone())));
    Arc::new(config)
}

/// The shard that a packet belongs to: the first byte of its connection id decides, whichever side chose that id. So
/// a client stays with its shard when its address changes.
pub(super) fn shard_of(packet: &[u8], workers: usize) -> usize {
    let long_header = packet.first().is_some_and(|flags| flags & 0x80 != 0);
    packet.get(if long_header { 6 } else { 1 }).map_or(0, |&byte| usize::from(byte) % workers)
}

/// Random connection ids that [`shard_of`] sends to one shard.
struct ShardIds {
    shard: usize,
    workers: usize,
}

impl ConnectionIdGenerator for ShardIds {
    fn generate_cid(&mut self) -> ConnectionId {
        // Not from quinn's generator, whose thread-local may be gone when a transport is dropped.
        let mut id = tls::random::<ID_LENGTH>().expect("the system has a source of randomness");
        id[0] = (usize::from(id[0]) % (256 / self.workers) * self.workers + self.shard) as u8;
        ConnectionId::new(&id)
    }

    fn cid_len(&self) -> usize {
        ID_LENGTH
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
