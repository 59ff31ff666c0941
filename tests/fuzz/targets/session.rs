//! A browser's whole connection, over real QUIC on loopback.
//!
//! An input is a series of moves. Each is a byte that says what to do and to which stream, a length, and so many bytes.

#![no_main]

#[path = "../../peers/raw.rs"]
mod raw;

use lync::Transport;
use lync_fuzz::sow;
use quinn_proto::{Dir, StreamId, VarInt};
use raw::{ORIGIN, STREAM_HEADER, Server, request};
use std::cell::RefCell;

const MAX_MOVES: usize = 64;

thread_local! {
    static SERVER: RefCell<Server> = RefCell::new(Server::listen());
}

fn fuzz(server: &mut Server, mut input: &[u8]) {
    let (mut visit, mut streams, sent) = (server.visit(), Vec::<StreamId>::new(), input.len());
    let mut game_has_closed = false;
    for _ in 0..MAX_MOVES {
        let Some((&[what, length], rest)) = input.split_first_chunk() else { break };
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min(length.into()));
        let connection = visit.told.opened.filter(|_| visit.told.closed.is_none() && !game_has_closed);
        let (quic, transport, code) = (&mut visit.quic, &mut visit.server.transport, VarInt::from_u32(0));
        match (what & 0x0f, streams.get(usize::from(what >> 4 & 7)), connection) {
            (0, ..) => streams.extend(visit.open(Dir::Bi, bytes)),
            (1, ..) => streams.extend(visit.open(Dir::Uni, bytes)),
            (2, Some(&stream), _) => visit.write(stream, bytes),
            (3, Some(&stream), _) => _ = quic.send_stream(stream).finish(),
            (4, Some(&stream), _) => _ = quic.send_stream(stream).reset(code),
            (5, Some(&stream), _) if stream.dir() == Dir::Bi => _ = quic.recv_stream(stream).stop(code),
            (6, ..) => _ = quic.streams().accept(Dir::Uni).map(|stream| quic.recv_stream(stream).stop(code)),
            (7, ..) => _ = quic.datagrams().send(bytes.to_vec().into(), true),
            (8, _, Some(connection)) => transport.send_stream(connection, bytes),
            (9, _, Some(connection)) => transport.send_datagram(connection, bytes),
            (10, _, Some(connection)) => {
                transport.close(connection);
                game_has_closed = true;
            }
            _ => {}
        }
        // With the top bit set, the next move arrives together with this one.
        if what < 0x80 {
            visit.step();
        }
    }
    visit.step();
    assert!(visit.told.stream.len() + visit.told.datagrams.concat().len() <= sent);
}

fn seeds() -> [Vec<u8>; 2] {
    [ORIGIN, "null"].map(|origin| {
        let moves: [(u8, &[u8]); 8] = [
            (1, &[0, 4, 0]),
            (0, &request(origin)),
            (0, STREAM_HEADER),
            (0x22, b"stream"),
            (7, b"\0datagram"),
            (8, b"stream"),
            (9, b"datagram"),
            (0x23, b""),
        ];
        moves.into_iter().flat_map(|(what, bytes)| [&[what, bytes.len() as u8], bytes].concat()).collect()
    })
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| SERVER.with_borrow_mut(|server| fuzz(server, input)));
