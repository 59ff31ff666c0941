//! One QUIC connection, from its handshake to its end.

use super::{
    closure,
    congestion::Congestion,
    framing::{self, Flow, Framing, StreamError},
    offload::Offload,
    port::PacketSender,
    send_queue::SendQueue,
};
use crate::{
    origins::Origins,
    policy::{self, INITIAL_ROUND_TRIP},
};
use bytes::Bytes;
use lync_runtime::{Closure, Incoming, SendCapacity};
use quinn_proto::{Connection, ConnectionEvent, ConnectionHandle, Endpoint, Event, VarInt};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// More packets than this between two turns are a bulk transfer, whose sender is waiting for acknowledgements.
const BULK_PACKETS: u32 = 12;
/// How long, beyond two round trips, a connection stays urgent after the last sign that it is.
const URGENCY: Duration = Duration::from_millis(100);
/// How many times the packet that ends a connection is sent if the peer lacks some of the stream. The port may be
/// closed straight afterwards, and a peer that misses the packet waits for its timeout.
const CLOSE_COPIES: usize = 3;

/// What the game may ask about an open connection.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) capacity: SendCapacity,
    /// Whether the capacity grows with time alone, and so must be worked out again for the next flush.
    pub(super) is_refilling: bool,
    pub(crate) round_trip: Duration,
    pub(crate) address: std::net::SocketAddr,
}

#[derive(Clone, Copy, PartialEq)]
enum ConnectionState {
    Handshaking,
    /// The handshake is done, and the game has yet to hear of it.
    Ready,
    /// The game knows it by its slot.
    Open,
    /// The game is done with it, or never knew it.
    Released,
}

pub(super) struct QuicConnection {
    quic: Connection,
    pub(super) handle: ConnectionHandle,
    framing: Option<Box<dyn Framing>>,
    origins: Origins,
    send_queue: SendQueue,
    offload: Offload,
    phase: ConnectionState,
    /// Why it ended, unless the game ended it.
    ending: Option<Closure>,
    /// The bytes of the reason for which the game ended it, if it gave one.
    goodbye: Bytes,
    /// Why the stream took no more. It ends the connection at the next turn, unless the game has ended it by then.
    overflow: Option<StreamError>,
    /// When to give up on the handshake, or on delivering the stream of a released connection.
    deadline: Option<Instant>,
    timeout: Duration,
    urgent_until: Instant,
    /// Since when the peer has left something unanswered, and sent nothing at all.
    silent_since: Option<Instant>,
    /// Packets since the last turn.
    heard: u32,
}

impl QuicConnection {
    pub(super) fn new(
        (handle, quic): (ConnectionHandle, Connection),
        congestion: Arc<Congestion>,
        origins: Origins,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        Self {
            quic,
            handle,
            framing: None,
            origins,
            send_queue: SendQueue::new(congestion),
            offload: Offload::new(now),
            phase: ConnectionState::Handshaking,
            ending: None,
            goodbye: Bytes::new(),
            overflow: None,
            deadline: Some(now + timeout),
            timeout,
            urgent_until: now + URGENCY,
            silent_since: None,
            heard: 0,
        }
    }

    pub(super) fn is_handshaking(&self) -> bool {
        self.phase == ConnectionState::Handshaking
    }

    pub(super) fn channel_binding(&self) -> Option<[u8; 32]> {
        let mut binding = [0; 32];
        self.quic.crypto_session().export_keying_material(&mut binding, policy::CHANNEL_BINDING, &[]).ok()?;
        Some(binding)
    }

    /// Why a handshake that is over did not succeed.
    pub(super) fn failure(&self) -> Option<&Closure> {
        self.ending.as_ref().filter(|_| self.framing.is_none())
    }

    /// Whether it is worth serving between the game's ticks.
    pub(super) fn is_urgent(&self, now: Instant) -> bool {
        now < self.urgent_until
    }

    /// Whether its slot can go to another.
    pub(super) fn is_finished(&self) -> bool {
        self.phase == ConnectionState::Released && self.quic.is_drained()
    }

    /// Whether waiting may yet get the rest of the stream to the peer.
    pub(super) fn is_delivering(&self, now: Instant) -> bool {
        !self.quic.is_closed() && self.silent_since.is_none_or(|since| now < since + policy::patience(self.quic.rtt()))
    }

    pub(super) fn next_deadline(&mut self) -> Option<Instant> {
        [self.quic.poll_timeout(), self.deadline, self.next_probe()].into_iter().flatten().min()
    }

    fn next_probe(&self) -> Option<Instant> {
        if self.is_handshaking() || self.quic.is_closed() {
            None
        } else {
            self.send_queue.congestion.gauge.next_probe()
        }
    }

    pub(super) fn on_packet(&mut self, packet: ConnectionEvent, arrived: Instant, endpoint: &mut Endpoint) {
        self.quic.handle_event(packet);
        // QUIC paces and finds losses by its round trip, and would take seconds to bring that down by itself.
        if self.send_queue.congestion.gauge.is_outdated(self.quic.rtt()) {
            self.quic.path_changed(arrived);
        }
        self.silent_since = (self.phase == ConnectionState::Released).then_some(arrived);
        self.heard = self.heard.saturating_add(1);
        if self.phase != ConnectionState::Open || self.heard > BULK_PACKETS || self.send_queue.has_unsent() {
            self.mark_urgent(arrived);
        }
        self.settle(endpoint, arrived);
    }

    pub(super) fn send_stream(&mut self, bytes: &[u8]) {
        if self.phase == ConnectionState::Open && !self.quic.is_closed() && self.overflow.is_none() {
            self.overflow = self.send_queue.append(bytes).err();
        }
    }

    pub(super) fn send_datagram(&mut self, bytes: &[u8]) {
        if let (ConnectionState::Open, Some(framing)) = (self.phase, &mut self.framing)
            && framing.send_datagram(&mut self.quic, bytes)
        {
            self.send_queue.on_queued(bytes.len());
        }
    }

    /// Ends the connection once the peer has the whole stream. The `goodbye`, if there is one, overtakes the stream, so
    /// that the peer knows the reason even if the rest never arrives.
    pub(super) fn release(&mut self, goodbye: &[u8], now: Instant) {
        match self.phase {
            ConnectionState::Handshaking | ConnectionState::Ready => self.abandon(now),
            ConnectionState::Open => {
                self.phase = ConnectionState::Released;
                self.deadline = Some(now + self.timeout);
                self.overflow = None;
                self.goodbye = Bytes::copy_from_slice(goodbye);
                if let (false, Some(framing)) = (goodbye.is_empty(), &mut self.framing) {
                    framing.send_goodbye(&mut self.quic, goodbye);
                    self.send_queue.on_queued(goodbye.len());
                }
                self.silent_since.get_or_insert(now);
                self.mark_urgent(now);
            }
            ConnectionState::Released => {}
        }
    }

    /// Ends the connection now.
    pub(super) fn abandon(&mut self, now: Instant) {
        self.phase = ConnectionState::Released;
        self.close(now);
    }

    /// Sends all that may be sent, and runs the timers. Says whether anything left.
    pub(super) fn turn(&mut self, now: Instant, endpoint: &mut Endpoint, sender: &mut PacketSender) -> bool {
        self.heard = 0;
        if let Err(broken) = self.feed(now) {
            self.fail(broken, now);
        }
        // Sending first lets the acknowledgement ride along, and puts off the timers that would each cost a packet.
        let asks = self.send_queue.has_unsent();
        let mut sent = self.transmit(now, sender);
        if asks && sent {
            self.silent_since.get_or_insert(now);
        }
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            if self.next_probe().is_some_and(|probe| probe <= now) {
                sent |= self.probe(now, sender);
            }
            self.quic.handle_timeout(now);
            if self.deadline.is_some_and(|deadline| deadline <= now) {
                self.end(Closure::TimedOut);
                self.close(now);
            }
            sent |= self.transmit(now, sender);
        }
        self.settle(endpoint, now);
        if !sent && !sender.is_full() {
            self.send_queue.on_nothing_sent();
        } else if self.phase != ConnectionState::Open || self.send_queue.has_unsent() {
            self.mark_urgent(now);
        }
        sent
    }

    /// Tells the game what is new, and returns the status if the connection is still open.
    pub(super) fn deliver(&mut self, now: Instant, handle: &mut dyn FnMut(Incoming<'_>)) -> Option<Status> {
        if self.phase == ConnectionState::Ready {
            self.phase = ConnectionState::Open;
            handle(Incoming::Opened);
        }
        let (ConnectionState::Open, Some(framing)) = (self.phase, &mut self.framing) else { return None };
        let flow = framing.read(&mut self.quic, &mut |bytes| handle(Incoming::Stream(bytes)));
        while let Some(datagram) = framing.next_datagram(&mut self.quic) {
            handle(Incoming::Datagram(&datagram));
        }
        let closure = match (flow, self.ending.take()) {
            (_, Some(goodbye @ Closure::Goodbye(_))) => goodbye,
            (Ok(Flow::Ended), _) => Closure::ByPeer,
            (_, Some(closure)) => closure,
            (Err(StreamError(cause)), None) => Closure::Failed(cause.to_owned()),
            (Ok(Flow::Open), None) => {
                let (bytes, is_refilling) = self.send_queue.offer(&self.quic, now);
                let capacity = SendCapacity { bytes, datagram: framing.max_datagram(&mut self.quic) };
                let (round_trip, address) = (self.quic.rtt(), self.quic.remote_address());
                return Some(Status { capacity, is_refilling, round_trip, address });
            }
        };
        let closure = framing.read_goodbye(&mut self.quic).map_or(closure, Closure::Goodbye);
        self.abandon(now);
        self.mark_urgent(now);
        handle(Incoming::Closed(closure));
        None
    }

    fn feed(&mut self, now: Instant) -> Result<(), StreamError> {
        if let Some(overflow) = self.overflow.take() {
            return Err(overflow);
        }
        let (false, Some(framing)) = (self.quic.is_closed(), self.framing.as_deref_mut()) else { return Ok(()) };
        self.send_queue.feed(&mut self.quic, framing, now, self.phase == ConnectionState::Open)?;
        if self.phase == ConnectionState::Released {
            if !self.send_queue.has_backlog() {
                framing.finish(&mut self.quic);
            }
            // The peer may be closing too, and unable to finish unless its bytes are taken.
            framing.read(&mut self.quic, &mut |_| {})?;
            if framing.is_delivered() {
                self.close(now);
            }
        }
        Ok(())
    }

    fn transmit(&mut self, now: Instant, sender: &mut PacketSender) -> bool {
        let mut sent = false;
        while !sender.is_full()
            && let segments = self.offload.max_segments(sender.port.max_segments(), &self.quic, now)
            && let Some(transmit) = self.quic.poll_transmit(now, segments, &mut sender.buffer)
        {
            self.offload.on_sent(&transmit, &self.quic, now);
            self.send_queue.on_sent(now, transmit.size);
            if !self.goodbye.is_empty()
                && self.quic.is_closed()
                && self.framing.as_ref().is_some_and(|framing| !framing.is_delivered())
            {
                self.goodbye.clear();
                sender.send_copies(&transmit, CLOSE_COPIES - 1);
            }
            sender.send(transmit);
            sent = true;
        }
        sent
    }

    /// Sends one packet that the peer must acknowledge, even if the congestion window is full. Says whether it left.
    fn probe(&mut self, now: Instant, sender: &mut PacketSender) -> bool {
        if sender.is_full() {
            return false;
        }
        self.quic.ping();
        self.send_queue.congestion.set_probing(true);
        let transmit = self.quic.poll_transmit(now, 1, &mut sender.buffer);
        self.send_queue.congestion.set_probing(false);
        // One that could not leave counts too, or it would be due again at once.
        self.send_queue.on_queued(1);
        self.send_queue.on_sent(now, transmit.as_ref().map_or(1, |transmit| transmit.size));
        transmit.map(|transmit| sender.send(transmit)).is_some()
    }

    /// Acts on what a packet or a timer has brought about.
    fn settle(&mut self, endpoint: &mut Endpoint, now: Instant) {
        while let Some(event) = self.quic.poll_endpoint_events() {
            if let Some(answer) = endpoint.handle_event(self.handle, event) {
                self.quic.handle_event(answer);
            }
        }
        while let Some(event) = self.quic.poll() {
            if let Err(broken) = self.on_event(event, now) {
                self.fail(broken, now);
            }
        }
    }

    fn on_event(&mut self, event: Event, now: Instant) -> Result<(), StreamError> {
        match (event, &mut self.framing) {
            (Event::Connected, _) if self.phase == ConnectionState::Handshaking => {
                self.framing = Some(framing::negotiated(&mut self.quic, &self.origins)?);
                // A client's first measure includes its wait in the server's queue. Kept, it would put off the repair
                // of a lost last handshake packet for longer than the server waits.
                if self.quic.side().is_client() && self.quic.rtt() > INITIAL_ROUND_TRIP {
                    self.quic.path_changed(now);
                }
            }
            (Event::Stream(event), Some(framing)) => framing.on_event(&mut self.quic, event)?,
            (Event::ConnectionLost { reason }, _) => self.end(closure::explain(&reason)),
            _ => {}
        }
        if self.phase == ConnectionState::Handshaking && self.framing.as_ref().is_some_and(|framing| framing.is_ready())
        {
            self.phase = ConnectionState::Ready;
            self.deadline = None;
        }
        Ok(())
    }

    fn fail(&mut self, StreamError(cause): StreamError, now: Instant) {
        self.end(Closure::Failed(cause.to_owned()));
        self.close(now);
    }

    fn end(&mut self, closure: Closure) {
        tracing::debug!(peer = %self.quic.remote_address(), ?closure, "a connection ended");
        self.ending.get_or_insert(closure);
        if self.phase == ConnectionState::Handshaking {
            self.phase = ConnectionState::Released;
        }
    }

    fn close(&mut self, now: Instant) {
        self.deadline = None;
        let code = self.framing.as_ref().map_or(0, |framing| framing.closing_code());
        self.quic.close(now, VarInt::from_u32(code), self.goodbye.clone());
        self.send_queue.discard_backlog();
    }

    fn mark_urgent(&mut self, now: Instant) {
        self.urgent_until = now + URGENCY + 2 * self.quic.rtt();
    }
}
