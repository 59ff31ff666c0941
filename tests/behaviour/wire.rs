//! The exact bytes of a short session, so that no change to the wire format goes unnoticed.

use crate::tap::{Direction, Tap};
use crate::world::*;
use lync::prelude::*;
use lync::{Incoming, Way};
use std::sync::mpsc::channel;

#[test]
fn each_kind_of_write_has_its_golden_bytes() {
    let (mut server, mut client) = (WorldServer::new(Config::default()), WorldClient::new());
    let (tap, heard) = channel();
    // All that arrives: `s:` and stream bytes, or `d:` and a datagram.
    client.attach(Tap(server.local_transport(), move |direction, incoming: &Incoming| {
        if let (Direction::Received, Incoming::Stream(bytes) | Incoming::Datagram(bytes)) = (direction, incoming) {
            let kind = if matches!(incoming, Incoming::Stream(_)) { "s:" } else { "d:" };
            tap.send(bytes.iter().fold(kind.to_owned(), |text, byte| format!("{text}{byte:02x}"))).unwrap();
        }
    }));
    (0..2).for_each(|team| server.units.audience(team, To::All));
    let mut after = |write: &dyn Fn(&mut WorldServer)| {
        write(&mut server);
        for _ in 0..3 {
            server.receive();
            server.flush();
            client.receive();
            client.flush();
        }
        heard.try_iter().collect::<Vec<_>>().join(" ")
    };
    let session = [
        ("welcome", after(&|_| ())),
        ("add", after(&|server| (5..7).for_each(|id| server.units.add(id, unit(0)).unwrap()))),
        ("change", after(&|server| server.units.update(5, |f| f.hp(1)).unwrap())),
        ("step", after(&|server| (5..7).for_each(|id| server.units.update(id, |f| f.pos([1.0, -0.5])).unwrap()))),
        ("jump", after(&|server| server.units.jump(6, |f| f.pos([100.0, 100.0])).unwrap())),
        ("move", after(&|server| server.units.update(6, |f| f.team(1)).unwrap())),
        ("hide", after(&|server| server.units.audience(0, To::Nobody))),
        ("clear", after(&|server| server.units.clear())),
        ("reliable", after(&|server| _ = server.pipe.send(To::All, Way::Reliable, b"hi").unwrap())),
        ("lossy", after(&|server| _ = server.pipe.send(To::All, Way::Lossy, b"hi").unwrap())),
        ("goodbye", after(&|server| server.shut_down())),
    ];
    let golden = [
        ("welcome", "s:0616010100011e808040d00f8080408080048080800880081009294001000000000001 s:06020200060103"),
        ("add", "s:201421808400c80000002000d0150019000000040002"),
        ("change", "s:300421000a00"),
        ("step", "d:0a005000881827a635"),
        ("jump", "s:60072181850c420601"),
        ("move", "s:300b910986014e1001c8206410"),
        ("hide", "s:3002b101"),
        ("clear", "s:3004310b6307"),
        ("reliable", "s:3201026869"),
        ("lossy", "d:1200e000d8829606"),
        ("goodbye", "s:06020007"),
    ];
    assert_eq!(session.each_ref().map(|(name, bytes)| (*name, bytes.as_str())), golden);
}
