//! One QUIC connection, from its handshake to its end.

use super::{
    closure,
    congestion::InFlight,
    framing::{self, Flow, Framing, StreamError},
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
use std::time::{Duration, Instant};

/// More packets than this between two turns are a bulk transfer, whose sender is waiting for acknowledgements.
const BULK_PACKETS: u32 = 12;
/// How long, beyond two round trips, a connection stays urgent after the last sign that it is.
const URGENCY: Duration = Duration::from_millis(100);

/// What the game may ask about an open connection.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) capacity: SendCapacity,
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
    phase: ConnectionState,
    /// Why it ended, unless the game ended it.
    ending: Option<Closure>,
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
        in_flight: InFlight,
        origins: Origins,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        Self {
            quic,
            handle,
            framing: None,
            origins,
            send_queue: SendQueue::new(in_flight),
            phase: ConnectionState::Handshaking,
            ending: None,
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
        self.quic.poll_timeout().into_iter().chain(self.deadline).min()
    }

    pub(super) fn on_packet(&mut self, packet: ConnectionEvent, arrived: Instant, endpoint: &mut Endpoint) {
        self.quic.handle_event(packet);
        self.silent_since = (self.phase == ConnectionState::Released).then_some(arrived);
        self.heard = self.heard.saturating_add(1);
        if self.phase != ConnectionState::Open || self.heard > BULK_PACKETS || self.send_queue.has_unsent() {
            self.mark_urgent(arrived);
        }
        self.settle(endpoint, arrived);
    }

    pub(super) fn send_stream(&mut self, bytes: &[u8], now: Instant) {
        if self.phase == ConnectionState::Open
            && !self.quic.is_closed()
            && let Err(broken) = self.send_queue.append(bytes)
        {
            self.fail(broken, now);
        }
    }

    pub(super) fn send_datagram(&mut self, bytes: &[u8]) {
        if let (ConnectionState::Open, Some(framing)) = (self.phase, &mut self.framing)
            && framing.send_datagram(&mut self.quic, bytes)
        {
            self.send_queue.on_datagram_queued(bytes.len());
        }
    }

    /// Ends the connection once the peer has the whole stream.
    pub(super) fn release(&mut self, now: Instant) {
        match self.phase {
            ConnectionState::Handshaking | ConnectionState::Ready => self.abandon(now),
            ConnectionState::Open => {
                self.phase = ConnectionState::Released;
                self.deadline = Some(now + self.timeout);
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
            (Ok(Flow::Ended), _) => Closure::ByPeer,
            (_, Some(closure)) => closure,
            (Err(StreamError(cause)), None) => Closure::Failed(cause.to_owned()),
            (Ok(Flow::Open), None) => {
                let bytes = self.send_queue.room(&self.quic);
                let capacity = SendCapacity { bytes, datagram: framing.max_datagram(&mut self.quic) };
                return Some(Status { capacity, round_trip: self.quic.rtt(), address: self.quic.remote_address() });
            }
        };
        self.abandon(now);
        self.mark_urgent(now);
        handle(Incoming::Closed(closure));
        None
    }

    fn feed(&mut self, now: Instant) -> Result<(), StreamError> {
        let (false, Some(framing)) = (self.quic.is_closed(), self.framing.as_deref_mut()) else { return Ok(()) };
        self.send_queue.feed(&mut self.quic, framing)?;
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
            && let Some(transmit) = self.quic.poll_transmit(now, sender.port.max_segments(), &mut sender.buffer)
        {
            self.send_queue.on_sent(transmit.size);
            sender.send(transmit);
            sent = true;
        }
        sent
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
        self.quic.close(now, VarInt::from_u32(code), Bytes::new());
    }

    fn mark_urgent(&mut self, now: Instant) {
        self.urgent_until = now + URGENCY + 2 * self.quic.rtt();
    }
}
