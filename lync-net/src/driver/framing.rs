//! How Lync's stream and datagrams are laid on a QUIC connection. The protocol named in the handshake decides.

use super::web::Web;
use crate::{
    origins::Origins,
    policy::{ALPN, MAX_GOODBYE},
};
use bytes::Bytes;
use lync_runtime::Reason;
use quinn_proto::{Connection, Dir, ReadError, StreamEvent, StreamId, WriteError, crypto::rustls::HandshakeData};

/// The ALPN names that a server accepts. A native client offers the first, and a browser the second.
pub(crate) const PROTOCOLS: [&[u8]; 2] = [ALPN, b"h3"];

/// The framing for a connection whose handshake has just finished.
pub(super) fn negotiated(quic: &mut Connection, origins: &Origins) -> Result<Box<dyn Framing>, StreamError> {
    let handshake = quic.crypto_session().handshake_data().and_then(|data| data.downcast::<HandshakeData>().ok());
    match handshake.and_then(|data| data.protocol) {
        Some(protocol) if protocol == PROTOCOLS[0] => Ok(Box::new(Native::new(quic)?)),
        Some(protocol) if protocol == PROTOCOLS[1] => Ok(Box::new(Web::new(quic, origins.clone())?)),
        _ => Err(StreamError("the peer does not speak Lync")),
    }
}

/// The peer broke the framing's rules, in the way that the text says.
pub(super) struct StreamError(pub(super) &'static str);

#[derive(PartialEq)]
pub(super) enum Flow {
    Open,
    /// The peer has finished its stream, and all of it has been read.
    Ended,
}

pub(super) trait Framing: Send {
    /// Whether its own handshake, if it has one, is over.
    fn is_ready(&self) -> bool {
        true
    }

    /// The code that ends the connection in good order.
    fn closing_code(&self) -> u32 {
        0
    }

    fn on_event(&mut self, quic: &mut Connection, event: StreamEvent) -> Result<(), StreamError>;

    /// Appends to the stream, and says how many bytes were taken.
    fn write(&mut self, quic: &mut Connection, bytes: &[u8]) -> Result<usize, StreamError>;

    /// Ends the stream. It may be called again.
    fn finish(&mut self, quic: &mut Connection);

    /// Whether the peer has acknowledged the stream to its end.
    fn is_delivered(&self) -> bool;

    fn read(&mut self, quic: &mut Connection, handle: &mut dyn FnMut(&[u8])) -> Result<Flow, StreamError>;

    /// Sends the bytes of a reason ahead of the rest of the stream.
    fn send_goodbye(&mut self, quic: &mut Connection, goodbye: &[u8]);

    /// The reason that the peer sent ahead of its stream, if it did. It is read once, when the connection has ended.
    fn read_goodbye(&mut self, quic: &mut Connection) -> Option<Reason>;

    fn max_datagram(&self, quic: &mut Connection) -> usize;

    /// Says whether the datagram was queued.
    fn send_datagram(&mut self, quic: &mut Connection, bytes: &[u8]) -> bool;

    fn next_datagram(&mut self, quic: &mut Connection) -> Option<Bytes>;
}

/// One unidirectional stream each way, and bare datagrams. A goodbye is all of a second stream.
pub(super) struct Native {
    outgoing: StreamId,
    incoming: Option<StreamId>,
    readable: bool,
    delivered: bool,
}

impl Native {
    /// On one bidirectional stream instead, for a framing that has opened it.
    pub(super) fn on(stream: StreamId) -> Self {
        Self { outgoing: stream, incoming: Some(stream), readable: true, delivered: false }
    }

    fn new(quic: &mut Connection) -> Result<Self, StreamError> {
        quic.datagrams()
            .max_size()
            .filter(|&size| size >= 1024)
            .ok_or(StreamError("the peer takes no full datagrams"))?;
        let outgoing = quic.streams().open(Dir::Uni).ok_or(StreamError("the peer allows no stream"))?;
        let incoming = quic.streams().accept(Dir::Uni);
        Ok(Self { outgoing, incoming, readable: true, delivered: false })
    }
}

impl Framing for Native {
    fn on_event(&mut self, quic: &mut Connection, event: StreamEvent) -> Result<(), StreamError> {
        match event {
            StreamEvent::Opened { .. } | StreamEvent::Readable { .. } => {
                self.incoming = self.incoming.or_else(|| quic.streams().accept(Dir::Uni));
                self.readable = true;
            }
            StreamEvent::Finished { id } => self.delivered |= id == self.outgoing,
            StreamEvent::Stopped { .. } => return Err(StreamError("the peer stopped the stream")),
            StreamEvent::Writable { .. } | StreamEvent::Available { .. } => {}
        }
        Ok(())
    }

    fn write(&mut self, quic: &mut Connection, bytes: &[u8]) -> Result<usize, StreamError> {
        match quic.send_stream(self.outgoing).write(bytes) {
            Ok(taken) => Ok(taken),
            Err(WriteError::Blocked) => Ok(0),
            Err(_) => Err(StreamError("the peer stopped the stream")),
        }
    }

    fn finish(&mut self, quic: &mut Connection) {
        // It fails only on a stream that is finished already, or stopped, which is an event as well.
        let _ = quic.send_stream(self.outgoing).finish();
    }

    fn is_delivered(&self) -> bool {
        self.delivered
    }

    fn read(&mut self, quic: &mut Connection, handle: &mut dyn FnMut(&[u8])) -> Result<Flow, StreamError> {
        let (true, Some(id)) = (std::mem::take(&mut self.readable), self.incoming) else { return Ok(Flow::Open) };
        read_stream(quic, id, usize::MAX, handle)
    }

    fn send_goodbye(&mut self, quic: &mut Connection, goodbye: &[u8]) {
        // A peer that leaves no room for it can still find it in the packet that ends the connection.
        if let Some(id) = quic.streams().open(Dir::Uni) {
            let mut stream = quic.send_stream(id);
            _ = stream.set_priority(1);
            _ = stream.write(goodbye);
        }
    }

    fn read_goodbye(&mut self, quic: &mut Connection) -> Option<Reason> {
        let (id, mut goodbye) = (quic.streams().accept(Dir::Uni)?, Vec::new());
        read_stream(quic, id, MAX_GOODBYE, &mut |bytes| goodbye.extend(bytes)).ok()?;
        Reason::from_bytes(&goodbye)
    }

    fn max_datagram(&self, quic: &mut Connection) -> usize {
        quic.datagrams().max_size().unwrap_or(0)
    }

    fn send_datagram(&mut self, quic: &mut Connection, bytes: &[u8]) -> bool {
        quic.datagrams().send(Bytes::copy_from_slice(bytes), true).is_ok()
    }

    fn next_datagram(&mut self, quic: &mut Connection) -> Option<Bytes> {
        quic.datagrams().recv()
    }
}

/// Hands over what has arrived on a stream, up to `limit` bytes.
pub(super) fn read_stream(
    quic: &mut Connection,
    id: StreamId,
    mut limit: usize,
    handle: &mut dyn FnMut(&[u8]),
) -> Result<Flow, StreamError> {
    let mut stream = quic.recv_stream(id);
    let Ok(mut chunks) = stream.read(true) else { return Ok(Flow::Ended) };
    let flow = loop {
        if limit == 0 {
            break Ok(Flow::Open);
        }
        match chunks.next(limit) {
            Ok(Some(chunk)) => {
                limit -= chunk.bytes.len();
                handle(&chunk.bytes);
            }
            Ok(None) => break Ok(Flow::Ended),
            Err(ReadError::Blocked) => break Ok(Flow::Open),
            Err(ReadError::Reset(_)) => break Err(StreamError("the peer reset the stream")),
        }
    };
    // A connection that was read is polled at the next flush, whatever this says.
    let _ = chunks.finalize();
    flow
}
