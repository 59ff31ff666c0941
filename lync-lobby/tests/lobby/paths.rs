//! How players on different networks reach each other.

use crate::network::{Machine, Nat, Network};
use crate::process::{Process, eventually};

/// Far more than a lobby's directory and keep-alives come to.
const BULK: u64 = 400_000;

struct World {
    _lobby: Process,
    ticket: String,
    server: Machine,
    homes: [(Network, Machine); 2],
    internet: Network,
}

impl World {
    fn new([one, two]: [Nat; 2], flags: &str) -> Self {
        let internet = Network::public();
        let server = internet.machine(2);
        let (lobby, ticket) = server.lobby(flags);
        Self { _lobby: lobby, ticket, server, homes: [internet.home(10, one), internet.home(20, two)], internet }
    }

    fn meet(&self) -> (Process, Process) {
        let (host, code) = self.homes[0].1.host(&self.ticket, "a");
        (host, self.homes[1].1.guest(&self.ticket, &code))
    }

    /// The path that the guest reports, and whether a large echo went through the lobby's machine.
    fn echo(&self, guest: &mut Process) -> (String, bool) {
        let before = self.server.received();
        (guest.ask(&format!("echo {BULK}")), self.server.received() - before > BULK)
    }
}

pub fn players_behind_ordinary_nats_connect_directly_and_contact_nothing_else() {
    let world = World::new([Nat::Ordinary, Nat::Ordinary], "");
    let (mut host, mut guest) = world.meet();
    eventually("the path is direct", || guest.ask("echo 10") == "direct");
    eventually("the relay is out of use", || world.echo(&mut guest) == ("direct".into(), false));
    guest.ask("quit");
    let mut events = String::new();
    eventually("the host is told", || {
        events += &host.ask("events");
        events.contains("Some")
    });
    assert!(events.ends_with("Some(Quit)"), "{events}");

    assert_eq!(world.internet.packets_sent_beyond(), 0);
    world.homes[0].1.command("bash").args(["-c", "echo > /dev/udp/203.0.113.1/9"]).status().unwrap();
    eventually("a stray packet is counted", || world.internet.packets_sent_beyond() == 1);
}

pub fn players_behind_strict_nats_play_through_the_relay() {
    let world = World::new([Nat::Strict, Nat::Strict], "");
    let (mut host, mut guest) = world.meet();
    assert_eq!(world.echo(&mut guest), ("relayed".into(), true));
    host.ask("quit");
    assert_eq!(guest.ask("end"), "the server shut down");
    assert_eq!(world.internet.packets_sent_beyond(), 0);
}

pub fn a_full_relay_turns_a_guest_away_until_another_leaves() {
    let world = World::new([Nat::Strict, Nat::Strict], "--relay-connections 2");
    let ((_host, code), home) = (world.homes[0].1.host(&world.ticket, "a"), &world.homes[1].1);
    let first = home.guest(&world.ticket, &code);
    let answer = home.player(&world.ticket).ask(&format!("join {code}"));
    assert!(answer.starts_with("cannot reach the host: through the relay"), "{answer}");
    drop(first);
    assert_eq!(world.echo(&mut home.guest(&world.ticket, &code)), ("relayed".into(), true));
}

pub fn a_relay_cannot_read_what_it_passes_on() {
    let mut world = World::new([Nat::Strict, Nat::Strict], "--no-relay");
    let mut tap = world.server.play("--tap", &world.server.ip);
    world.ticket = tap.line();
    let (_host, mut guest) = world.meet();
    assert_eq!(world.echo(&mut guest), ("relayed".into(), true));
    let seen = tap.ask("");
    let (bytes, verdict) = seen.split_once(' ').unwrap();
    assert!(bytes.parse::<u64>().unwrap() > 2 * BULK && verdict == "unreadable", "{seen}");
    assert!(tap.ask("leak").ends_with(" readable"), "the check can fail");
}

pub fn a_relayed_hosts_last_words_reach_a_guest_who_is_still_talking() {
    let world = World::new([Nat::Strict, Nat::Strict], "");
    let (mut host, mut guest) = world.meet();
    guest.ask("chatter");
    host.ask(&format!("quit {BULK}"));
    assert_eq!(guest.line(), format!("{BULK} bytes, then the server shut down"));
}

pub fn a_relayed_guest_who_is_far_behind_hears_that_its_host_has_left() {
    let world = World::new([Nat::Strict, Nat::Strict], "--relay-rate 50000");
    let (mut host, mut guest) = world.meet();
    guest.ask("chatter");
    // At that rate the last words would take eight seconds, and the host lingers for two.
    host.ask(&format!("quit {BULK}"));
    assert_eq!(guest.line(), "0 bytes, then the server shut down");
}

pub fn a_relayed_host_soon_gives_up_on_a_frozen_guest_when_it_leaves() {
    let world = World::new([Nat::Strict, Nat::Strict], "");
    let (mut host, mut guest) = world.meet();
    // This brings the measure of the round trip down from that of the handshake.
    (0..10).for_each(|_| assert_eq!(guest.ask("echo 10"), "relayed"));
    guest.signal("STOP");
    let waited: u32 = host.ask("quit").parse().unwrap();
    assert!((500..2000).contains(&waited), "it waited {waited} ms");
}

pub fn play_goes_on_through_the_relay_when_the_direct_path_dies() {
    let world = World::new([Nat::Ordinary, Nat::Ordinary], "");
    let (mut host, mut guest) = world.meet();
    eventually("the path is direct", || guest.ask("echo 10") == "direct");
    let other = &world.homes[1].0.router.ip;
    world.homes[0].0.router.filter("forward", &format!("ip saddr {other} drop\nip daddr {other} drop"));
    assert_eq!(world.echo(&mut guest), ("relayed".into(), true));
    assert_eq!(host.ask("events"), "joined");
}

pub fn a_direct_path_that_loses_a_tenth_of_its_packets_delivers_everything() {
    let world = World::new([Nat::Ordinary, Nat::Ordinary], "");
    let (mut host, mut guest) = world.meet();
    eventually("the path is direct", || guest.ask("echo 10") == "direct");
    let router = &world.homes[0].0.router;
    router.filter("forward", "meta l4proto udp numgen random mod 10 == 0 counter drop");
    assert!(matches!(&*guest.ask(&format!("echo {BULK}")), "direct" | "relayed"));
    assert!(!router.shell("nft list chain inet filter forward").contains("packets 0 "));
    assert_eq!(host.ask("events"), "joined");
}

pub fn the_relay_works_where_players_cannot_send_udp_to_it() {
    let world = World::new([Nat::Ordinary, Nat::Ordinary], "");
    world.server.filter("input", "udp dport 4461 drop");
    let (_host, mut guest) = world.meet();
    assert_eq!(world.echo(&mut guest), ("relayed".into(), true));
}

pub fn a_guest_who_cannot_reach_the_relay_tries_the_hosts_own_address() {
    let world = World::new([Nat::Strict, Nat::Strict], "");
    world.server.filter("input", "tcp dport 4461 drop");
    let public = world.internet.machine(3);
    let (_host, code) = public.host(&world.ticket, "a");
    let mut guest = world.homes[1].1.guest(&world.ticket, &code);
    assert_eq!(world.echo(&mut guest), ("direct".into(), false));
}

pub fn with_no_relay_a_host_behind_a_nat_is_reported_unreachable() {
    let world = World::new([Nat::Ordinary, Nat::Ordinary], "--no-relay");
    let (_host, code) = world.homes[0].1.host(&world.ticket, "a");
    world.homes[0].0.machine(3).guest(&world.ticket, &code);
    let error = world.homes[1].1.player(&world.ticket).ask(&format!("join {code}"));
    assert!(error.starts_with("cannot reach the host"), "{error}");
}

pub fn a_relayed_guest_rejoins_through_another_lobby_when_its_own_is_lost() {
    let mut world = World::new([Nat::Strict, Nat::Strict], "--timeout 3");
    let spare = world.internet.machine(3);
    let (second, ticket) = spare.lobby("");
    world.ticket = format!("{},{ticket}", world.ticket);
    let (_host, mut guest) = world.meet();
    drop(std::mem::replace(&mut world._lobby, second));
    assert_eq!(guest.ask("end"), "timed out");
    assert_eq!(guest.ask("rejoin"), "player 1");
    assert_eq!(guest.ask("echo 1000"), "relayed");
}
