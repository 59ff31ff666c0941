//! The little of HTTP/3 that one WebTransport session needs, as bytes: RFC 9114, RFC 9297 and the WebTransport drafts.

use qpack::HeaderField;
use quinn_proto::{VarInt, coding::Codec};

/// The number of the page's first stream, which names the session in streams and datagrams alike.
pub(super) const SESSION: u8 = 0;
/// The most bytes in a request. A browser's has about 200.
pub(super) const MAX_HEAD: usize = 8 << 10;
/// The code for a connection that ends in good order.
pub(super) const NO_ERROR: u32 = 0x100;
/// The most bytes in a request's fields once they are expanded, with 32 more for each.
const MAX_FIELDS: u32 = 16 << 10;

const DATA: u32 = 0x00;
const HEADERS: u32 = 0x01;
const SETTINGS: u32 = 0x04;
const CONTROL_STREAM: u32 = 0x00;
const SESSION_BIDIRECTIONAL: u32 = 0x41;
const SESSION_UNIDIRECTIONAL: u32 = 0x54;
const CLOSE_SESSION: u32 = 0x2843;

/// Browsers follow different drafts, so each setting is given under all of its numbers.
const OFFERED: [(u32, u32); 7] = [
    (0x06, MAX_FIELDS),
    // The extended CONNECT.
    (0x08, 1),
    // Datagrams.
    (0x33, 1),
    (0xff_d277, 1),
    // WebTransport, with one session.
    (0x2b60_3742, 1),
    (0x2b60_3743, 1),
    (0xc671_706a, 1),
];

/// What the start of a stream has turned out to be.
#[derive(Debug, PartialEq)]
pub(super) enum Reading<T> {
    Unfinished,
    Wrong,
    Done(T),
}

/// A request for a session.
#[derive(Debug, PartialEq)]
pub(super) struct Request {
    pub(super) origin: Option<Vec<u8>>,
}

/// The start of the server's control stream.
pub(super) fn settings() -> Vec<u8> {
    let offered: Vec<u8> = OFFERED.into_iter().flat_map(|(setting, value)| numbers(&[setting, value])).collect();
    [numbers(&[CONTROL_STREAM]), frame(SETTINGS, &offered)].concat()
}

pub(super) fn read_request(mut head: &[u8]) -> Reading<Request> {
    let unfinished = if head.len() < MAX_HEAD { Reading::Unfinished } else { Reading::Wrong };
    let mut fields = loop {
        let Some((kind, length)) = take_number(&mut head).zip(take_number(&mut head)) else { return unfinished };
        // The types up to 0x0d mean something else, and unknown ones are to be skipped.
        if length > MAX_HEAD as u64 || kind != HEADERS.into() && kind <= 0x0d {
            return Reading::Wrong;
        }
        match head.split_off(..length as usize) {
            None => return unfinished,
            Some(fields) if kind == HEADERS.into() => break fields,
            Some(_) => {}
        }
    };
    let Ok(decoded) = qpack::decode_stateless(&mut fields, MAX_FIELDS.into()) else { return Reading::Wrong };
    let field = |name: &str| decoded.fields.iter().find(|field| *field.name == *name.as_bytes()).map(|it| &*it.value);
    match (field(":method"), field(":protocol"), field(":scheme")) {
        (Some(b"CONNECT"), Some(b"webtransport"), Some(b"https")) => {
            Reading::Done(Request { origin: field("origin").map(Vec::from) })
        }
        _ => Reading::Wrong,
    }
}

/// The answer that opens a session.
pub(super) fn acceptance() -> Vec<u8> {
    let fields = [HeaderField::new(":status", "200"), HeaderField::new("sec-webtransport-http3-draft", "draft02")];
    let mut block = Vec::new();
    qpack::encode_stateless(&mut block, fields).expect("the fields are short ASCII");
    frame(HEADERS, &block)
}

/// What follows the acceptance to close the session, with a code and a reason that the page is shown.
pub(super) fn closing(code: u32, reason: &str) -> Vec<u8> {
    frame(DATA, &frame(CLOSE_SESSION, &[&code.to_be_bytes(), reason.as_bytes()].concat()))
}

/// The start of a unidirectional stream of the session.
pub(super) fn stream_header() -> Vec<u8> {
    numbers(&[SESSION_UNIDIRECTIONAL, SESSION.into()])
}

/// Reads the start of a bidirectional stream of the session.
pub(super) fn read_stream_header(mut head: &[u8]) -> Reading<()> {
    match take_number(&mut head).zip(take_number(&mut head)) {
        None => Reading::Unfinished,
        Some(header) if header == (SESSION_BIDIRECTIONAL.into(), SESSION.into()) => Reading::Done(()),
        Some(_) => Reading::Wrong,
    }
}

/// What a datagram carries, if it is the session's.
pub(super) fn read_datagram(mut datagram: &[u8]) -> Option<&[u8]> {
    (take_number(&mut datagram)? == SESSION.into()).then_some(datagram)
}

/// A frame or a capsule, which have the same form.
fn frame(kind: u32, content: &[u8]) -> Vec<u8> {
    [&numbers(&[kind, content.len() as u32]), content].concat()
}

fn numbers(values: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| VarInt::from_u32(value).encode(&mut bytes));
    bytes
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    VarInt::decode(bytes).ok().map(VarInt::into_inner)
}
