//! The inspector's answers, and whom it refuses.

#[path = "../stats/game.rs"]
#[allow(dead_code)]
mod game;
mod rig;

use lync::prelude::*;
use rig::{HOSTILE, Rig};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

fn exchange(address: SocketAddr, request: &str) -> (u16, String, String) {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(format!("{request}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.into(), body.into())
}

impl Rig {
    fn token(&self) -> String {
        self.inspector.url().split('/').nth(3).unwrap().into()
    }

    fn send(&mut self, request: &str) -> (u16, String, String) {
        let (address, request) = (self.inspector.local_addr(), request.replace("TOKEN", &self.token()));
        self.during(|| exchange(address, &request))
    }

    fn ask(&mut self, method: &str, path: &str) -> (u16, String) {
        let (status, _, body) = self.send(&format!("{method} /TOKEN/{path} HTTP/1.1\r\nHost: localhost"));
        (status, body)
    }

    fn json(&mut self, path: &str) -> Value {
        let (status, body) = self.ask("GET", path);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }
}

#[test]
fn the_totals_are_the_transports_even_after_a_client_is_kicked() {
    let mut rig = Rig::new();
    rig.play();
    let kicked = rig.clients[1].id().unwrap();
    rig.server.kick(kicked, "enough");
    rig.until(|rig| !rig.clients[1].is_connected());
    // Acknowledgements may still be on their way, so the figures are compared once they stand still.
    let (stats, carried) = loop {
        let (before, stats) = (rig.carried(), rig.json("stats"));
        if before == rig.carried() {
            break (stats, before);
        }
    };
    assert!(carried[0] > 500 && stats["clients"].as_array().unwrap().len() == 1);
    assert_eq!([&stats["bytes_sent"], &stats["bytes_received"]], carried);
}

#[test]
fn it_lists_a_clients_records_and_says_why_it_lacks_one() {
    let mut rig = Rig::new();
    let holdings = rig.json("holdings?client=1&set=ships");
    assert_eq!([&holdings["held"], &holdings["in_set"], &holdings["records"][0]["id"]], [1, 2, 1]);
    assert_eq!(holdings["records"][0]["fields"][1], format!("{HOSTILE:?}"));
    assert!(rig.json("sight?client=1&set=ships&id=2")["why"].as_str().unwrap().contains("key, 9, is empty"));
}

#[test]
fn added_latency_delays_a_real_connection_until_it_is_cleared() {
    let mut rig = Rig::new();
    let client = rig.clients[0].id().unwrap();
    assert_eq!(rig.ask("POST", &format!("impair?client={client}&round_trip_ms=1000")).0, 200);
    assert!(rig.server.round_trip(client).unwrap() >= Duration::from_secs(1));
    rig.server.ships.update(1, |ship| ship.hull(1)).unwrap();
    let written = Instant::now();
    rig.until(|rig| rig.clients[0].ships.get(1).unwrap().hull == 1);
    assert!(written.elapsed() >= Duration::from_millis(500));
    assert_eq!(rig.ask("POST", &format!("impair?client={client}")).0, 200);
    assert!(rig.json("stats")["clients"].as_array().unwrap().iter().all(|client| client["impairment"].is_null()));
    rig.play();
}

#[test]
fn nothing_is_shown_or_changed_without_the_token_the_host_and_the_origin() {
    let mut rig = Rig::new();
    assert!(rig.inspector.local_addr().ip().is_loopback());
    let (cut, foreign) = (rig.token()[..31].to_owned(), Rig::new().token());
    for (request, expected) in [
        ("GET /TOKEN/stats HTTP/1.1\r\nHost: 127.0.0.1:9\r\nOrigin: http://127.0.0.1:9", 200),
        ("GET /TOKEN HTTP/1.1\r\nHost: LocalHost", 200),
        ("GET / HTTP/1.1\r\nHost: localhost", 403),
        ("GET /stats HTTP/1.1\r\nHost: localhost", 403),
        ("GET //stats HTTP/1.1\r\nHost: localhost", 403),
        (&format!("GET /{cut}/stats HTTP/1.1\r\nHost: localhost"), 403),
        (&format!("GET /{foreign}/stats HTTP/1.1\r\nHost: localhost"), 403),
        ("GET /TOKEN/stats HTTP/1.1", 403),
        ("GET /TOKEN/stats HTTP/1.1\r\nHost: game.example", 403),
        ("GET /TOKEN/stats HTTP/1.1\r\nHost: localhost.game.example:80", 403),
        ("POST /TOKEN/impair?client=1&loss_percent=50 HTTP/1.1\r\nHost: localhost\r\nOrigin: http://game.example", 403),
        ("GET /TOKEN/impair?client=1&loss_percent=50 HTTP/1.1\r\nHost: localhost", 405),
        ("GET /TOKEN/../Cargo.toml HTTP/1.1\r\nHost: localhost", 404),
    ] {
        let (status, head, body) = rig.send(request);
        assert_eq!(status, expected, "{request}");
        assert!(head.contains("default-src 'none'") && (status == 200 || !body.contains("ships")));
    }
    assert!(rig.json("stats")["clients"][0]["impairment"].is_null());
}

#[test]
fn a_bad_question_is_told_its_cause() {
    let mut rig = Rig::new();
    for (method, path, status, cause) in [
        ("GET", "holdings?set=ships", 400, "`client` is missing"),
        ("GET", "holdings?client=1&set=ships&limit=501", 400, "from 0 to 500"),
        ("GET", "holdings?client=77&set=ships", 404, "client 77 is not connected"),
        ("GET", "holdings?client=1&set=%ff%00", 404, "no set named"),
        ("GET", "sight?client=1&set=ships&id=-9223372036854775808", 404, "no record"),
        ("POST", "impair?client=1&round_trip_ms=NaN", 400, "from 0 to 5000"),
        ("POST", "impair?client=1&jitter_ms=-1", 400, "from 0 to 5000"),
        ("POST", "impair?client=1&loss_percent=101", 400, "from 0 to 100"),
    ] {
        let answer = rig.ask(method, path);
        assert!(answer.0 == status && answer.1.contains(cause), "{path}: {answer:?}");
    }
}

#[test]
fn a_request_that_never_ends_holds_up_nobody() {
    let mut rig = Rig::new();
    let mut stalled = TcpStream::connect(rig.inspector.local_addr()).unwrap();
    stalled.write_all(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999999999\r\n\r\n").unwrap();
    stalled.read_exact(&mut [0; 12]).unwrap();
    assert_eq!(rig.ask("GET", "stats").0, 200);
}

#[test]
fn a_head_past_its_limits_is_refused_without_being_read_to_its_end() {
    let mut rig = Rig::new();
    let with = |headers: String| format!("GET /TOKEN/stats HTTP/1.1\r\nHost: localhost{headers}");
    assert_eq!(rig.send(&with(format!("\r\nCookie: {}", "a".repeat(60 << 10)))).0, 200);
    assert_eq!(rig.send(&with("\r\nA: b".repeat(90))).0, 200);
    assert_eq!(rig.send(&with("\r\nA: b".repeat(101))).0, 431);

    let mut endless = TcpStream::connect(rig.inspector.local_addr()).unwrap();
    endless.write_all(b"GET / HTTP/1.1\r\nCookie: ").unwrap();
    let mebibytes = (0..64).take_while(|_| endless.write_all(&[b'a'; 1 << 20]).is_ok()).count();
    assert!(mebibytes < 64, "it took more than the kernel's buffers hold");
}

#[test]
fn connections_past_the_limit_are_refused_until_the_silent_ones_are_closed() {
    let mut rig = Rig::new();
    let connect = || TcpStream::connect(rig.inspector.local_addr()).unwrap();
    let rest_of = |stream: TcpStream| std::io::read_to_string(stream).unwrap();
    let silent: Vec<TcpStream> = (0..64).map(|_| connect()).collect();
    assert!(rest_of(connect()).contains("too many connections"));
    assert!(silent.into_iter().all(|stream| !rest_of(stream).contains("too many connections")));
    assert_eq!(rig.ask("GET", "stats").0, 200);
}

#[test]
fn a_paused_server_is_reported_and_a_dropped_one_frees_its_port() {
    let mut rig = Rig::new();
    let address = rig.inspector.local_addr();
    let request = format!("POST /{}/impair?client=1&loss_percent=50 HTTP/1.1\r\nHost: localhost", rig.token());
    let (status, _, body) = exchange(address, &request);
    assert!(status == 503 && body.contains("not flushing"));
    assert!(rig.json("stats")["clients"][0]["impairment"].is_null());

    let mut next = game::SpaceServer::new(Config::default());
    let taken = lync::inspect::serve_on(&mut next, address.port()).err().unwrap();
    assert!(taken.to_string().contains(&format!("port {}", address.port())));
    rig.server = game::SpaceServer::new(Config::default());
    rig.until(|_| lync::inspect::serve_on(&mut next, address.port()).is_ok());
}
