//! What a program that claims to be a browser can and cannot do.

use crate::raw::{CONNECT, ORIGIN, STREAM_HEADER, Server, Told, Visit, headers, request};
use quinn_proto::{Dir, StreamId};

fn read(visit: &mut Visit<'_>, stream: StreamId) -> Vec<u8> {
    let mut stream = visit.quic.recv_stream(stream);
    let Ok(mut chunks) = stream.read(true) else { return Vec::new() };
    let bytes = std::iter::from_fn(|| chunks.next(usize::MAX).ok()?).flat_map(|chunk| chunk.bytes).collect();
    _ = chunks.finalize();
    bytes
}

#[test]
fn a_session_opens_though_it_comes_a_byte_at_a_time_after_an_unknown_frame() {
    let mut server = Server::listen();
    let mut visit = server.visit();
    for bytes in [[&[0x21, 2, 9, 9], &request(ORIGIN)[..]].concat(), [STREAM_HEADER, b"stream"].concat()] {
        let stream = visit.open(Dir::Bi, &[]).unwrap();
        for byte in bytes {
            visit.write(stream, &[byte]);
            visit.step();
        }
    }
    for datagram in [&b""[..], b"\x01another session's", b"\x40", b"\x00ours"] {
        visit.quic.datagrams().send(datagram.into(), true).unwrap();
    }
    visit.until("all has arrived", |visit| visit.told.stream == b"stream" && !visit.told.datagrams.is_empty());
    assert_eq!(visit.told.datagrams, [b"ours"]);
}

#[test]
fn a_wrong_or_oversized_start_ends_the_connection_and_the_game_never_hears_of_it() {
    let good = request(ORIGIN);
    let expands = [&[1, 0x43, 0xea, 0, 0][..], &[0xc0 | 58; 1000]].concat();
    let mut server = Server::listen();
    for (what, first, second) in [
        ("a plain request", headers([(":method", "GET"), (":scheme", "https"), (":path", "/")]), STREAM_HEADER),
        ("data before the request", [&[0, 1, 0], &good[..]].concat(), STREAM_HEADER),
        ("a length of gigabytes", vec![1, 0xbf, 0xff, 0xff, 0xff], STREAM_HEADER),
        ("unknown frames without end", [0x21, 0].repeat(4096), STREAM_HEADER),
        ("fields that expand to 60 times their size", expands, STREAM_HEADER),
        ("a table that was not offered", vec![1, 3, 2, 0, 0x80], STREAM_HEADER),
        ("another session's stream", good.clone(), &[0x40, 0x41, 4]),
        ("a second request", good.clone(), &good),
    ] {
        let mut visit = server.visit();
        visit.open(Dir::Bi, &first);
        visit.open(Dir::Bi, second);
        visit.until(what, |visit| visit.quic.is_closed());
        assert_eq!(visit.told, Told::default(), "{what}");
    }
}

#[test]
fn a_refused_page_that_goes_on_regardless_reaches_no_game() {
    let mut server = Server::listen();
    let without_origin = headers(CONNECT);
    for first in [request(&format!("{ORIGIN}.other.invalid")), request(""), without_origin] {
        let (mut visit, mut answer) = (server.visit(), Vec::new());
        let stream = visit.open(Dir::Bi, &first).unwrap();
        visit.open(Dir::Bi, &[STREAM_HEADER, b"stream"].concat());
        visit.quic.datagrams().send(b"\x00datagram"[..].into(), true).unwrap();
        visit.until("it is told why", |visit| {
            answer.extend(read(visit, stream));
            String::from_utf8_lossy(&answer).contains("this page's origin")
        });
        assert_eq!(visit.told, Told::default());
    }
}
