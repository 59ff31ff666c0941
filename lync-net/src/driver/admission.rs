//! Which attempts to connect a server takes up, and when. All of it comes before the costly part of a handshake.

use super::{
    congestion::Congestion,
    connection::QuicConnection,
    port::PacketSender,
    schedule::Slot,
    settings::{self, ServerSettings},
};
use crate::{origins::Origins, policy::LONGEST_TIMEOUT};
use quinn_proto::{Endpoint, Incoming, ServerConfig};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

/// With this many attempts under way, a client must first prove its address, so that forged ones cost nothing.
const PROVE_ADDRESS_FROM: usize = 64;
/// Attempts that wait their turn. Further ones are ignored, and their clients try again.
const MAX_WAITING: usize = 2048;
const MAX_HANDSHAKES: usize = 512;
/// Connections beyond the clients and as many again that wait for approval: those that are closing, or about to be
/// told that the server is full.
const SPARE_CONNECTIONS: usize = 2048;
/// How long the proof of an address holds, at the least. A client whose proof has lapsed is refused for good.
const SHORTEST_PROOF: Duration = Duration::from_secs(15);
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(20);

pub(super) struct Admission {
    config: ServerConfig,
    origins: Origins,
    timeout: Duration,
    max_connections: usize,
    waiting: VecDeque<Incoming>,
    /// The oldest first.
    handshakes: VecDeque<(Slot, Instant)>,
}

impl Admission {
    pub(super) fn new(settings: &ServerSettings, now: Instant) -> Self {
        let mut config = ServerConfig::with_crypto(settings.crypto.clone());
        config.max_incoming(MAX_WAITING).incoming_buffer_size(8 << 10).incoming_buffer_size_total(8 << 20);
        let timeout = settings.timeout.clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT);
        config.retry_token_lifetime(timeout.max(SHORTEST_PROOF));
        config.transport_config(settings::server_connection(timeout, &Congestion::new(now)));
        Self {
            config,
            origins: settings.origins.clone(),
            timeout,
            max_connections: settings.max_clients.saturating_mul(2).saturating_add(SPARE_CONNECTIONS),
            waiting: VecDeque::new(),
            handshakes: VecDeque::new(),
        }
    }

    pub(super) fn config(&self) -> Arc<ServerConfig> {
        Arc::new(self.config.clone())
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.handshakes.len() >= MAX_HANDSHAKES
    }

    pub(super) fn on_attempt(&mut self, attempt: Incoming, endpoint: &mut Endpoint, sender: &mut PacketSender) {
        if self.waiting.len() + self.handshakes.len() < PROVE_ADDRESS_FROM || attempt.remote_address_validated() {
            return self.waiting.push_back(attempt);
        }
        match endpoint.retry(attempt, &mut sender.buffer) {
            Ok(challenge) => sender.send(challenge),
            Err(error) => endpoint.ignore(error.into_incoming()),
        }
    }

    /// The handshake that must give way to a waiting attempt. It has had a quarter of the timeout, since in a crowd
    /// honest clients are slow too.
    pub(super) fn stale(&self, now: Instant) -> Option<Slot> {
        let &(slot, began) = self.handshakes.front()?;
        (self.is_crowded() && self.has_waiting() && now - began > self.timeout / 4).then_some(slot)
    }

    /// Takes up the next attempt, as the connection for `slot`, in a shard that has so many `connections`.
    pub(super) fn admit(
        &mut self,
        slot: Slot,
        connections: usize,
        now: Instant,
        endpoint: &mut Endpoint,
        sender: &mut PacketSender,
    ) -> Option<QuicConnection> {
        let crowded = self.is_crowded();
        let attempt = self.waiting.pop_front_if(|_| !crowded)?;
        let refusal = if connections < self.max_connections {
            let (congestion, mut config) = (Congestion::new(now), self.config.clone());
            config.transport_config(settings::server_connection(self.timeout, &congestion));
            match endpoint.accept(attempt, now, &mut sender.buffer, Some(Arc::new(config))) {
                Ok(accepted) => {
                    self.handshakes.push_back((slot, now));
                    return Some(QuicConnection::new(accepted, congestion, self.origins.clone(), self.timeout, now));
                }
                Err(error) => error.response,
            }
        } else {
            Some(endpoint.refuse(attempt, &mut sender.buffer))
        };
        metrics::counter!("lync_net_attempts_refused").increment(1);
        sender.send(refusal?);
        None
    }

    pub(super) fn on_handshake_over(&mut self, slot: Slot) {
        self.handshakes.retain(|&(other, _)| other != slot);
    }

    /// Refuses every attempt from now on.
    pub(super) fn close(&mut self) {
        self.max_connections = 0;
        self.handshakes.clear();
    }
}
