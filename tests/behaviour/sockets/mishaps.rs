//! Crashes, stalls and bad paths. Each gives a clear event, and the others play on.

use super::{
    assert_says, crowd_runtime,
    game::{GameClient, Guest, Host, changes, unit},
    relay::{self, Path, Relay},
    until,
};
use lync::{Way, net::*, prelude::*};
use std::{
    collections::HashMap,
    io::{BufRead, BufReader},
    net::UdpSocket,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

const PART: &str = "LYNC_TEST_PART";

fn impatient() -> Config {
    Config { timeout: Duration::from_secs(2), ..Config::default() }
}

/// The calling test again, in a process of its own, where [`Process::part`] tells it to play the other side.
struct Process(Child);

impl Process {
    fn start(argument: impl ToString) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(PART, argument.to_string());
        Self(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn part() -> Option<String> {
        std::env::var(PART).ok()
    }

    fn ticket(&mut self) -> Ticket {
        BufReader::new(self.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_client_that_is_killed_in_the_middle_of_a_message_times_out() {
    if let Some(ticket) = Process::part() {
        let mut guest = Guest::new(ticket);
        until("the client is in", || guest.tick().client.is_synced());
        guest.client.mail.send(Way::Reliable, b"a long one follows").unwrap();
        guest.client.mail.send(Way::Reliable, &vec![1; 1 << 20]).unwrap();
        // One flush sends only the start of it.
        guest.client.flush();
        return sleep(Duration::from_secs(60));
    }
    let mut host = Host::new(impatient());
    let (mut player, victim) = (host.join(), Process::start(host.listener.ticket()));
    until("the short message is here", || host.tick(&mut [&mut player]).server.mail.messages().count() == 1);
    drop(victim);
    assert_eq!(host.departure(&mut [&mut player]), Reason::TimedOut);
    assert_eq!(host.server.mail.messages().count(), 0);
    host.assert_plays_on(&mut [&mut player]);
}

#[test]
#[cfg(unix)]
fn a_frozen_client_times_out_while_the_world_goes_on() {
    if let Some(ticket) = Process::part() {
        return drop(Guest::new(ticket).end(None));
    }
    let mut host = Host::new(impatient());
    let (mut player, victim) = (host.join(), Process::start(host.listener.ticket()));
    until("both are in", || host.tick(&mut [&mut player]).server.client_count() == 2);
    assert!(Command::new("sh").args(["-c", &format!("kill -STOP {}", victim.0.id())]).status().unwrap().success());
    until("one is gone", || {
        host.assert_plays_on(&mut [&mut player]);
        host.server.client_count() == 1
    });
    assert_eq!(host.departure(&mut []), Reason::TimedOut);
}

#[test]
fn clients_that_never_finish_a_handshake_are_let_go() {
    let mut host = Host::new(impatient());
    let relay = Relay::to(&host.listener);
    relay.path().deaf = true;
    let mut stuck_in_quic = Guest { client: GameClient::new(), reason: None };
    let options = ConnectOptions { timeout: Duration::from_secs(1), ..ConnectOptions::default() };
    stuck_in_quic.client.connect_with(&relay.ticket, options).unwrap();
    // It connects, but its game never runs, so it never says hello.
    let mut mute = Guest::new(host.listener.ticket());

    let mut player = host.join();
    until("the mute one is turned away", || host.tick(&mut [&mut player]).events.len() == 2);
    assert!(matches!(host.events[1], ServerEvent::TurnedAway { reason: Reason::TimedOut, .. }));
    assert_eq!(mute.end(None), Reason::TimedOut);
    assert_says(stuck_in_quic.end(None), "no answer");
    host.assert_plays_on(&mut [&mut player]);
}

#[test]
fn as_many_stuck_handshakes_as_the_limit_allows_do_not_shut_out_a_player() {
    // Longer than the player will wait, so a handshake that times out makes room too late.
    let (runtime, timeout) = (crowd_runtime(), Duration::from_secs(20));
    let (mut host, front) = (Host::new(Config { timeout, ..Config::default() }), relay::bind());
    let ticket = host.listener.ticket().with_addresses([front.local_addr().unwrap().into()]).unwrap();
    let options = ConnectOptions { timeout: 30 * timeout, runtime: Some(runtime.handle().clone()), ..<_>::default() };
    let (mut crowd, limit) = (Vec::new(), 512);

    // Their path passes the server's short request to prove an address, and loses its long answer.
    let (mut paths, mut buffer) = (HashMap::<_, (UdpSocket, bool)>::new(), [0; 2048]);
    until("the server is at its limit", || {
        while let Ok((length, client)) = front.recv_from(&mut buffer) {
            let (back, _) = paths.entry(client).or_insert_with(|| (relay::bind(), false));
            back.send_to(&buffer[..length], host.listener.local_addr()).unwrap();
        }
        host.tick(&mut []);
        for (client, (back, answered)) in &mut paths {
            while let Ok(length) = back.recv(&mut buffer) {
                *answered |= length >= 1200;
                if !*answered {
                    front.send_to(&buffer[..length], client).unwrap();
                }
            }
        }
        // A few at a time, since the path's socket is small.
        let begun = paths.values().filter(|(_, answered)| *answered).count();
        crowd.resize_with(begun + 20, || QuicTransport::connect(&ticket, options.clone()).unwrap());
        begun >= limit
    });
    host.join();
    assert_eq!(host.events.len(), 1);
}

#[test]
fn a_server_that_crashes_and_restarts_tells_its_old_clients_and_takes_the_same_ticket() {
    let with_identity = |path: &str| ListenOptions { identity: Identity::load_or_create(path).ok(), ..<_>::default() };
    // So long that only the new server's word can end the old connection within the test.
    let config = Config { timeout: Duration::from_secs(600), ..Config::default() };
    if let Some(path) = Process::part() {
        let mut host = Host::at("127.0.0.1:0", config, with_identity(&path)).unwrap();
        host.server.units.add(1, unit(1)).unwrap();
        eprintln!("{}", host.listener.ticket());
        return until("it is killed", || host.tick(&mut []).events.len() > 1);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.key").display().to_string();
    let mut first = Process::start(&path);
    let ticket = first.ticket();
    let mut guest = Guest::new(&ticket);
    until("the client is in", || guest.tick().client.is_synced());
    assert_eq!(changes(&mut guest), ["added 0", "added 1"]);
    drop(first);
    // Wine frees a killed process's sockets a moment after it has ended.
    until("the port is free", || UdpSocket::bind(ticket.addresses()[0].to_string()).is_ok());

    let mut host = Host::at(&ticket.addresses()[0], config, with_identity(&path)).unwrap();
    assert_eq!(host.listener.ticket(), ticket);
    assert_says(guest.end(Some(&mut host)), "restarted");
    guest.client.connect(&ticket).unwrap();
    assert_eq!(changes(&mut host.welcome(guest)), ["removed 1"]);
}

#[test]
fn a_server_that_exits_straight_after_its_last_flush_has_delivered_it() {
    deliver_and_end(|| {
        // Windows runs no exit handlers here.
        if cfg!(windows) {
            lync::net::finish_closing();
        }
        std::process::exit(0)
    });
}

#[test]
fn a_server_whose_main_returns_straight_after_its_last_flush_has_delivered_it() {
    deliver_and_end(|| {});
}

/// A server in another process sends more than its congestion window holds, is dropped, and calls `end`.
fn deliver_and_end(end: fn()) {
    let letter = vec![9; 1 << 20];
    if Process::part().is_some() {
        let options = ListenOptions { linger: Duration::from_secs(30), ..ListenOptions::default() };
        let mut host = Host::at("127.0.0.1:0", Config::default(), options).unwrap();
        eprintln!("{}", host.listener.ticket());
        until("the client is ready", || host.tick(&mut []).server.mail.messages().count() == 1);
        host.server.units.update(0, |unit| unit.hp(99)).unwrap();
        host.server.mail.send(To::All, Way::Reliable, &letter).unwrap();
        host.server.flush();
        drop(host);
        return end();
    }
    let mut server = Process::start("");
    let mut guest = Guest::new(server.ticket());
    until("the client is in", || guest.tick().client.is_synced());
    guest.client.mail.send(Way::Reliable, b"ready").unwrap();
    assert_eq!(guest.end(None), Reason::ShutDown);
    assert_eq!(guest.client.units.get(0), Some(&unit(99)));
    assert!(guest.client.mail.messages().map(|message| message.bytes == letter).eq([true]));
    assert!(server.0.wait().unwrap().success());
}

#[test]
fn a_dropped_server_frees_its_port() {
    let mut host = Host::new(Config::default());
    let (mut guest, address) = (host.join(), host.listener.local_addr());
    drop(host);
    assert_eq!(guest.end(None), Reason::ShutDown);
    // A process that another test is starting can hold a copy of the socket for a moment.
    until("the port is free", || Host::at(address, Config::default(), ListenOptions::default()).is_ok());
}

#[test]
fn a_game_thread_can_stall_for_five_seconds_on_either_side() {
    let (mut stalled_host, mut host) = (Host::new(impatient()), Host::new(impatient()));
    let (mut guest, mut stalled_guest) = (stalled_host.join(), host.join());
    let mut latecomer = Guest::new(stalled_host.listener.ticket());
    let mut busy_host = Host::new(Config::default());
    let mut stalled_in_a_busy_game = busy_host.join();
    let stall = Instant::now();
    until("the stall is over", || {
        host.tick(&mut [&mut guest, &mut latecomer]);
        busy_host.assert_plays_on(&mut []);
        stall.elapsed() > Duration::from_secs(5)
    });
    stalled_host.assert_plays_on(&mut [&mut guest, &mut latecomer]);
    host.assert_plays_on(&mut [&mut stalled_guest]);
    busy_host.assert_plays_on(&mut [&mut stalled_in_a_busy_game]);
}

#[test]
fn a_client_plays_on_when_its_address_changes() {
    let mut host = Host::new(Config::default());
    let relay = Relay::to(&host.listener);
    let mut guest = host.welcome(Guest::new(&relay.ticket));
    for _ in 0..2 {
        relay.path().rebind = true;
        until("the address has changed", || !relay.path().rebind);
        host.assert_plays_on(&mut [&mut guest]);
    }
    assert_eq!(host.events.len(), 1);
}

#[test]
fn a_client_converges_over_a_slow_and_lossy_path() {
    let mut host = Host::new(Config::default());
    let relay = Relay::to(&host.listener);
    let mut guest = host.welcome(Guest::new(&relay.ticket));
    *relay.path() = Path { loss: 0.1, latency: Duration::from_millis(15), ..<_>::default() };
    (1..500).for_each(|id| host.server.units.add(id, unit(0)).unwrap());
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..100 {
        for _ in 0..100 {
            let (id, x) = (random.i64(0..500), f32::from(random.i16(-500..500)));
            host.server.units.update(id, |unit| unit.x(x)).unwrap();
        }
        host.tick(&mut [&mut guest]);
        sleep(super::TICK);
    }
    until("the copy is exact", || {
        host.tick(&mut [&mut guest]).server.units.iter().all(|(id, unit)| guest.client.units.get(id) == Some(unit))
    });
}

#[test]
fn both_sides_time_out_when_the_path_dies() {
    let mut host = Host::new(impatient());
    let relay = Relay::to(&host.listener);
    let mut guest = host.welcome(Guest::new(&relay.ticket));
    relay.path().loss = 1.0;
    assert_eq!((host.departure(&mut [&mut guest]), guest.end(None)), (Reason::TimedOut, Reason::TimedOut));
}

#[test]
fn leaving_a_server_delivers_the_goodbye_without_waiting_for_it() {
    let mut host = Host::new(Config::default());
    let relay = Relay::to(&host.listener);
    let mut guest = host.welcome(Guest::new(&relay.ticket));
    // A `disconnect` that waited for the server here would give up, and its goodbye would be lost for good.
    *relay.path() = Path { loss: 1.0, ..Path::default() };
    guest.client.disconnect();
    until("the first goodbye is lost", || relay.path().packets_to_server > 0);
    relay.path().loss = 0.0;
    assert_eq!(host.departure(&mut []), Reason::Quit);
}
