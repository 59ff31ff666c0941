//! A peer's text stays text in the log, whatever the subscriber does about it.

use crate::listener::Listener;
use crate::raw::{Server, request};
use lync::prelude::*;
use quinn_proto::{Dir, VarInt};
use std::fmt::Debug;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tracing::field::Field;

/// It forges a line, clears the screen in two ways, and turns the writing round.
const HOSTILE: &str = "\r\nINFO forged \x1b[2J\u{9b}2J\u{202e}\u{2028}\0";

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Keeps Lync's events at every level, and escapes nothing.
const VERBATIM: Listener = Listener {
    wants: |metadata| metadata.target().starts_with("lync") || metadata.target() == module_path!(),
    hear: |event| {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| line += &format!("{field}={value:?} "));
        LINES.lock().unwrap().push(line);
    },
};

fn is_logged(message: &str) -> bool {
    LINES.lock().unwrap().iter().any(|line| line.contains(message) && line.contains("forged"))
}

fn unsafe_lines() -> Vec<String> {
    let acts = |c: char| HOSTILE.contains(c) && !c.is_ascii_graphic() && c != ' ';
    LINES.lock().unwrap().iter().filter(|line| line.contains(acts)).cloned().collect()
}

#[derive(Codec)]
struct Name(#[lync(len(0..=80), validate = is_never_free)] String);

fn is_never_free(name: &str, _: ClientId) -> Result<(), String> {
    Err(format!("{name} is taken"))
}

#[schema]
struct Game {
    names: ToServer<Name>,
}

/// Plays until there is a line with this message, and lets `act` answer each of the server's events.
fn play(message: &str, approval: bool, act: impl Fn(&mut GameServer, &mut GameClient, ServerEvent)) {
    let (mut server, mut client) = (GameServer::new(Config { approval, ..Config::default() }), GameClient::new());
    client.connect(server.listen("127.0.0.1:0").unwrap().ticket()).unwrap();
    let started = Instant::now();
    while !is_logged(message) {
        assert!(started.elapsed() < Duration::from_secs(60), "nothing says {message:?} in {LINES:#?}");
        server.receive();
        client.receive();
        server.events().for_each(|event| act(&mut server, &mut client, event));
        server.flush();
        client.flush();
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn no_peers_text_can_forge_a_line_or_steer_a_terminal() {
    tracing::subscriber::set_global_default(VERBATIM).unwrap();

    let mut server = Server::listen();
    let mut visit = server.visit();
    // A request with anything but printable ASCII and tabs is refused before its origin is looked at.
    visit.open(Dir::Bi, &request(&HOSTILE.replace(|c: char| !c.is_ascii_graphic(), "\t")));
    visit.until("the origin is logged", |_| is_logged("refused a browser"));
    visit.quic.close(Instant::now(), VarInt::from_u32(1), HOSTILE.into());
    visit.step();

    play("sent a bad", false, |_, client, event| {
        if let ServerEvent::Joined { .. } = event {
            client.names.send(&Name(HOSTILE.into())).unwrap();
        }
    });
    play("disconnected reason=kicked", false, |server, _, event| {
        if let ServerEvent::Joined { client, .. } = event {
            server.kick(client, HOSTILE);
        }
    });
    assert!(is_logged("client left"));
    play("disconnected reason=refused", true, |server, _, event| {
        if let ServerEvent::Requested { client, .. } = event {
            server.refuse(client, HOSTILE);
        }
    });
    assert_eq!(unsafe_lines(), [""; 0]);

    tracing::info!(text = %HOSTILE);
    assert_eq!(unsafe_lines().len(), 1, "the check can fail");
}
