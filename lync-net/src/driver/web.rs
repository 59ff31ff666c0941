//! The framing for a browser: one WebTransport session over HTTP/3.
//!
//! The page asks for the session on its first bidirectional stream. The server answers, and opens a stream on which it
//! tells the round trip, since browsers do not: milliseconds in two bytes, whenever they have changed. The page then
//! opens a second bidirectional stream, which is Lync's, and a third, the side stream. Browsers do not tell a page what
//! has been acknowledged either, so it writes marks there, which the server echoes. Each side also says goodbye there,
//! ahead of what waits on Lync's stream. The module `browser` is the other end.

use super::framing::{Flow, Framing, Native, StreamError, read_stream};
use crate::{
    origins::Origins,
    policy::{GOODBYE, MARK, MAX_MARKS},
};
use bytes::{Buf, Bytes};
use lync_runtime::Reason;
use quinn_proto::{Connection, Dir, StreamEvent, StreamId, WriteError};
use web_transport_proto::{Capsule, ConnectError, ConnectRequest, ConnectResponse, Frame, Settings, StreamUni, VarInt};

/// The number of the page's first stream, which names the session in streams and datagrams alike.
const SESSION: u8 = 0;
/// The most bytes in a request. A browser's has about 200.
const MAX_HEAD: usize = 8 << 10;
/// The code that closes the session of a page whose origin is not allowed.
const FORBIDDEN: u32 = 403;
/// The most bytes of such an origin that are logged. No real one has more.
const LOGGED_ORIGIN: usize = 300;
/// HTTP/3's code for a connection that ends in good order.
const NO_ERROR: u32 = 0x100;

enum SessionState {
    AwaitingRequest,
    /// The page has been told, and it is for the page to hang up.
    Refused,
    AwaitingStream,
    Open(Native),
}

pub(super) struct Web {
    origins: Origins,
    stage: SessionState,
    request: Option<StreamId>,
    stream: Option<StreamId>,
    /// What has come of the request, and later of the stream's header.
    head: Vec<u8>,
    /// What QUIC has not taken yet for the streams other than Lync's.
    unsent: Vec<(StreamId, Bytes)>,
    /// The stream for the round trip, and the last value on it.
    rtt_stream: Option<(StreamId, u16)>,
    hung_up: bool,
    side: Option<StreamId>,
    /// The marks that have not been echoed.
    marks: usize,
    said_goodbye: bool,
}

impl Web {
    pub(super) fn new(quic: &mut Connection, origins: Origins) -> Result<Self, StreamError> {
        let (mut settings, mut bytes) = (Settings::default(), Vec::new());
        settings.enable_webtransport(1);
        settings.encode(&mut bytes);
        let unsent = vec![(open(quic)?, bytes.into())];
        let (request, stream, head, rtt_stream, hung_up, side, marks, said_goodbye) = Default::default();
        let mut web = Self {
            origins,
            stage: SessionState::AwaitingRequest,
            request,
            stream,
            head,
            unsent,
            rtt_stream,
            hung_up,
            side,
            marks,
            said_goodbye,
        };
        web.advance(quic)?;
        Ok(web)
    }

    fn advance(&mut self, quic: &mut Connection) -> Result<(), StreamError> {
        // HTTP/3's own streams say nothing that matters to a server with no QPACK table.
        while let Some(id) = quic.streams().accept(Dir::Uni) {
            _ = read_stream(quic, id, usize::MAX, &mut |_| {});
        }
        self.request = self.request.or_else(|| quic.streams().accept(Dir::Bi));
        self.stream = self.stream.or_else(|| quic.streams().accept(Dir::Bi));
        self.side = self.side.or_else(|| quic.streams().accept(Dir::Bi));
        if let Some(request) = self.request {
            let asking = matches!(self.stage, SessionState::AwaitingRequest);
            let limit = if asking { MAX_HEAD - self.head.len() } else { usize::MAX };
            let flow =
                read_stream(quic, request, limit, &mut |bytes| self.head.extend(bytes.iter().filter(|_| asking)));
            self.hung_up |= !matches!(flow, Ok(Flow::Open));
            if asking {
                self.answer(quic, request)?;
            }
        }
        if let (SessionState::AwaitingStream, Some(stream)) = (&self.stage, self.stream) {
            self.read_header(quic, stream)?;
        }
        if let Some(side) = self.side {
            self.read_side(quic, side);
        }
        if self.hung_up && !self.is_ready() {
            return Err(StreamError("the browser gave up its session"));
        }
        self.send_unsent(quic);
        Ok(())
    }

    fn answer(&mut self, quic: &mut Connection, id: StreamId) -> Result<(), StreamError> {
        let request = match ConnectRequest::decode(&mut &self.head[..]) {
            Ok(request) => request,
            Err(ConnectError::UnexpectedEnd) if self.head.len() < MAX_HEAD => return Ok(()),
            Err(_) => return Err(StreamError("the peer's HTTP/3 request is not for WebTransport")),
        };
        self.head = Vec::new();
        let mut answer = Vec::new();
        ConnectResponse::OK.encode(&mut answer).map_err(|_| StreamError("the answer to the browser is too long"))?;
        let origin = request.headers.get("origin").map(|origin| origin.as_bytes());
        if self.origins.allows(origin) {
            quic.datagrams()
                .max_size()
                .filter(|&size| size > 1024)
                .ok_or(StreamError("the peer takes no full datagrams"))?;
            let (rtt_stream, round_trip, mut bytes) = (open(quic)?, round_trip(quic), Vec::new());
            StreamUni::WEBTRANSPORT.encode(&mut bytes);
            bytes.extend([SESSION].into_iter().chain(round_trip.to_be_bytes()));
            self.unsent.push((rtt_stream, bytes.into()));
            (self.rtt_stream, self.stage) = (Some((rtt_stream, round_trip)), SessionState::AwaitingStream);
        } else {
            // A page is never shown an HTTP status, but it is shown why a session was closed.
            let origin = origin.unwrap_or_default();
            let origin = origin[..origin.len().min(LOGGED_ORIGIN)].escape_ascii();
            tracing::info!(%origin, "refused a browser, whose origin is not in `origins`");
            metrics::counter!("lync_net_attempts_refused").increment(1);
            let reason = "the server takes no players from this page's origin; play on the game's own site, or add \
                          the origin to the server's `origins`";
            let mut capsule = Vec::new();
            Capsule::CloseWebTransportSession { code: FORBIDDEN, reason: reason.to_owned() }.encode(&mut capsule);
            Frame::DATA.encode(&mut answer);
            VarInt::from_u32(capsule.len() as u32).encode(&mut answer);
            answer.extend(capsule);
            self.stage = SessionState::Refused;
        }
        self.unsent.push((id, answer.into()));
        Ok(())
    }

    /// Takes a byte at a time, so that what follows the header stays in QUIC until the game reads it.
    fn read_header(&mut self, quic: &mut Connection, id: StreamId) -> Result<(), StreamError> {
        loop {
            let (known, mut header) = (self.head.len(), &self.head[..]);
            if let Ok(frame) = Frame::decode(&mut header)
                && let Ok(session) = VarInt::decode(&mut header)
            {
                if frame != Frame::WEBTRANSPORT || session.into_inner() != u64::from(SESSION) {
                    return Err(StreamError("the browser's second stream is not its session's"));
                }
                self.stage = SessionState::Open(Native::on(id));
                return Ok(());
            }
            self.hung_up |= read_stream(quic, id, 1, &mut |byte| self.head.extend(byte))? == Flow::Ended;
            if self.head.len() == known {
                return Ok(());
            }
        }
    }

    fn read_side(&mut self, quic: &mut Connection, side: StreamId) {
        _ = read_stream(quic, side, usize::MAX, &mut |bytes| {
            self.marks = self.marks.saturating_add(bytes.iter().filter(|&&byte| byte == MARK).count());
            self.said_goodbye |= bytes.contains(&GOODBYE);
        });
    }

    /// Says how many bytes were taken.
    fn write_side(&self, quic: &mut Connection, bytes: &[u8]) -> usize {
        let Some(side) = self.side else { return 0 };
        let mut stream = quic.send_stream(side);
        _ = stream.set_priority(1);
        stream.write(bytes).unwrap_or(0)
    }

    fn send_unsent(&mut self, quic: &mut Connection) {
        if self.marks > 0 {
            self.marks -= self.write_side(quic, &[MARK; MAX_MARKS][..self.marks.min(MAX_MARKS)]);
        }
        self.unsent.retain_mut(|(id, bytes)| match quic.send_stream(*id).write(bytes) {
            Ok(taken) => {
                bytes.advance(taken);
                !bytes.is_empty()
            }
            Err(error) => error == WriteError::Blocked,
        });
        if let (SessionState::Refused, Some(request), []) = (&self.stage, self.request, &self.unsent[..]) {
            _ = quic.send_stream(request).finish();
        }
    }

    fn tell_round_trip(&mut self, quic: &mut Connection) {
        let present = round_trip(quic);
        if let Some((id, told)) = &mut self.rtt_stream
            && self.unsent.is_empty()
            && present.abs_diff(*told) > 1 + *told / 8
        {
            *told = present;
            self.unsent.push((*id, Bytes::copy_from_slice(&present.to_be_bytes())));
        }
        self.send_unsent(quic);
    }
}

impl Framing for Web {
    fn is_ready(&self) -> bool {
        matches!(self.stage, SessionState::Open(_))
    }

    fn closing_code(&self) -> u32 {
        NO_ERROR
    }

    fn on_event(&mut self, quic: &mut Connection, event: StreamEvent) -> Result<(), StreamError> {
        match (&event, &mut self.stage) {
            (&StreamEvent::Readable { id }, SessionState::Open(lync)) if Some(id) == self.stream => {
                return lync.on_event(quic, event);
            }
            (&StreamEvent::Readable { id }, _) if id.dir() == Dir::Uni => {
                _ = read_stream(quic, id, usize::MAX, &mut |_| {});
            }
            // It is how a browser ends the streams of a session that it closes.
            (&StreamEvent::Stopped { id, .. }, _) if Some(id) == self.stream => self.hung_up = true,
            _ => {}
        }
        self.advance(quic)
    }

    fn write(&mut self, quic: &mut Connection, bytes: &[u8]) -> Result<usize, StreamError> {
        match &mut self.stage {
            SessionState::Open(lync) if !self.hung_up => lync.write(quic, bytes),
            _ => Ok(0),
        }
    }

    fn finish(&mut self, quic: &mut Connection) {
        if let SessionState::Open(lync) = &mut self.stage {
            lync.finish(quic);
        }
    }

    /// An acknowledgement is not enough: when a connection ends, a browser throws away what the page has not read. So
    /// the page hangs up once it has read to the end.
    fn is_delivered(&self) -> bool {
        self.hung_up
    }

    fn read(&mut self, quic: &mut Connection, handle: &mut dyn FnMut(&[u8])) -> Result<Flow, StreamError> {
        self.tell_round_trip(quic);
        let SessionState::Open(lync) = &mut self.stage else { return Ok(Flow::Open) };
        self.hung_up |= !matches!(lync.read(quic, handle), Ok(Flow::Open));
        Ok(if self.hung_up { Flow::Ended } else { Flow::Open })
    }

    fn send_goodbye(&mut self, quic: &mut Connection, goodbye: &[u8]) {
        self.write_side(quic, &[&[GOODBYE], goodbye].concat());
        // No echo may follow it.
        self.side = None;
    }

    fn read_goodbye(&mut self, _quic: &mut Connection) -> Option<Reason> {
        self.said_goodbye.then_some(Reason::Quit)
    }

    fn max_datagram(&self, quic: &mut Connection) -> usize {
        quic.datagrams().max_size().unwrap_or(0).saturating_sub(size_of_val(&SESSION))
    }

    fn send_datagram(&mut self, quic: &mut Connection, bytes: &[u8]) -> bool {
        quic.datagrams().send([&[SESSION], bytes].concat().into(), true).is_ok()
    }

    fn next_datagram(&mut self, quic: &mut Connection) -> Option<Bytes> {
        std::iter::from_fn(|| quic.datagrams().recv()).find_map(|mut datagram| {
            (VarInt::decode(&mut datagram).ok()?.into_inner() == u64::from(SESSION)).then_some(datagram)
        })
    }
}

fn open(quic: &mut Connection) -> Result<StreamId, StreamError> {
    quic.streams().open(Dir::Uni).ok_or(StreamError("the peer allows too few streams"))
}

fn round_trip(quic: &Connection) -> u16 {
    quic.rtt().as_millis().try_into().unwrap_or(u16::MAX)
}
