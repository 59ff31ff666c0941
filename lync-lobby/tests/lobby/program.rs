//! One lobby, as its operator sees it.

use crate::network::{Machine, Network};
use crate::process::{complaint, eventually};

pub fn a_silent_hosts_room_expires_and_returns_with_the_host() {
    let machine = Machine::alone();
    let (_lobby, ticket) = machine.lobby("--timeout 3");
    let ((host, code), _other) = (machine.host(&ticket, "silent"), machine.host(&ticket, "alive"));
    let mut player = machine.player(&ticket);
    assert_eq!(player.ask("browse"), "alive silent");
    host.signal("STOP");
    eventually("the room expires", || player.ask("browse") == "alive");
    host.signal("CONT");
    eventually("the room returns", || player.ask("browse") == "alive silent");
    machine.guest(&ticket, &code);
}

pub fn one_address_guessing_codes_does_not_hold_up_another() {
    let network = Network::public();
    let [server, careless, friend] = [2, 3, 4].map(|number| network.machine(number));
    let (_lobby, ticket) = server.lobby("");
    let (_host, code) = server.host(&ticket, "a");
    // Each attempt is a new connection from a new port.
    let mut player = careless.player(&ticket);
    eventually("it must wait", || player.ask("join 0000-0000").starts_with("too many attempts; try again in"));
    friend.guest(&ticket, &code);
}

pub fn a_restart_keeps_the_ticket_and_the_rooms_come_back() {
    let machine = Machine::alone();
    let flags = "--advertise localhost:0";
    let (lobby, ticket) = machine.lobby(flags);
    let (_host, code) = machine.host(&ticket, "a");
    lobby.signal("TERM");
    assert!(lobby.wait().success());

    let (_lobby, again) = machine.lobby(flags);
    assert_eq!(again, ticket);
    eventually("the room is back", || machine.player(&ticket).ask("browse") == "a");
    machine.guest(&ticket, &code);
}

pub fn a_mistake_at_the_start_is_named() {
    let machine = Machine::alone();
    let _lobby = machine.lobby("");
    let mistakes = [
        ("", "the port is in use"),
        ("--listen 0.0.0.0:5000", "cannot start the relay on 0.0.0.0:4461"),
        ("--listen 198.51.100.7:5000", "it is not this machine's"),
        ("--advertise example.com", "write it as `host:port`"),
        ("--listen 0.0.0.0:5000 --identity /", "cannot use the identity file"),
        ("--timeout 0", "--timeout"),
        ("--bucket rooms", "--nats"),
    ];
    for (flags, cause) in mistakes {
        let complaint = complaint(&mut machine.lobby_command(flags));
        assert!(complaint.contains(cause), "{flags}: {complaint}");
    }
}

pub fn replicas_of_one_identity_cannot_reset_each_others_connections() {
    let (network, folder) = (Network::public(), tempfile::tempdir().unwrap());
    let flags = format!("--no-relay --identity {}", folder.path().join("shared.key").display());
    // A packet of an unknown connection is answered with a stateless reset, which ends in that connection's token.
    let token = |machine: &Machine| {
        let _lobby = machine.lobby(&flags);
        let ask = "exec 3<>/dev/udp/127.0.0.1/4460; printf '@%0199d' 0 >&3; timeout 20 dd bs=2000 count=1 <&3";
        let token = machine.shell(&format!("bash -c \"{ask}\" | tail -c 16 | od -An -tx1"));
        assert_eq!(token.split_whitespace().count(), 16);
        token
    };
    let [one, two] = [2, 3].map(|number| network.machine(number));
    assert_eq!(token(&one), token(&one), "a restart keeps the key");
    assert_ne!(token(&one), token(&two));
}
