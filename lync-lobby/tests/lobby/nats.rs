//! Several lobbies and a real `nats-server`.

use crate::network::Machine;
use crate::process::{Process, complaint, eventually, run};
use std::{thread::sleep, time::Duration};

const URL: &str = "nats://lobby:p%40ss@127.0.0.1:4222";

fn nats(machine: &Machine, flags: &str) -> Process {
    run(machine.command("nats-server").arg("--version"));
    let flags = format!("--addr 127.0.0.1 --user lobby --pass p@ss --log nats.log {flags}");
    let server = Process::start(machine.command("nats-server").args(flags.split_whitespace()));
    eventually("NATS listens", || !machine.shell("ss -Hltn sport = 4222").is_empty());
    server
}

fn flags(number: u16) -> String {
    format!("--listen 127.0.0.1:500{number} --relay-port 0 --identity {number}.key --timeout 4 --nats {URL}")
}

pub fn killing_a_lobby_loses_no_room_and_a_new_lobby_learns_them_all() {
    let machine = Machine::alone();
    let _nats = nats(&machine, "--jetstream --store_dir store");
    let ((first, one), (_second, two)) = (machine.lobby(&flags(1)), machine.lobby(&flags(2)));
    let (_moving, code) = machine.host(&format!("{one},{two}"), "moving");
    let _staying = machine.host(&two, "staying");
    let _stranded = machine.host(&one, "stranded");
    let mut player = machine.player(&two);
    eventually("the second lobby has them all", || player.ask("browse") == "moving staying stranded");
    let _early = machine.guest(&two, &code);

    drop(first);
    // The room whose host knows no other lobby shows when the first one's entries have expired.
    eventually("the first lobby's entries expire", || {
        let rooms = player.ask("browse");
        assert!(rooms.starts_with("moving staying"), "{rooms}");
        rooms == "moving staying"
    });
    let (_third, three) = machine.lobby(&flags(3));
    eventually("a new lobby has them", || machine.player(&three).ask("browse") == "moving staying");
    machine.guest(&three, &code);
}

pub fn a_room_goes_from_every_lobby_when_its_host_leaves_or_is_lost_with_its_lobby() {
    let machine = Machine::alone();
    let _nats = nats(&machine, "--jetstream --store_dir store");
    let ((first, one), (_second, two)) = (machine.lobby(&flags(1)), machine.lobby(&flags(2)));
    let ((mut leaving, _), lost) = (machine.host(&one, "leaving"), machine.host(&one, "lost"));
    let mut player = machine.player(&two);
    eventually("both are shared", || player.ask("browse") == "leaving lost");
    leaving.ask("quit");
    eventually("one is withdrawn", || player.ask("browse") == "lost");
    drop((first, lost));
    eventually("the other expires", || player.ask("browse").is_empty());
}

pub fn a_lobby_that_starts_late_does_not_give_a_dead_room_a_new_life() {
    let machine = Machine::alone();
    let _nats = nats(&machine, "--jetstream --store_dir store");
    let ((first, one), (_second, two)) = (machine.lobby(&flags(1)), machine.lobby(&flags(2)));
    let (lost, mut early_player) = (machine.host(&one, "lost"), machine.player(&two));
    eventually("it is shared", || early_player.ask("browse") == "lost");
    drop((first, lost));

    // The room has 8 to 12 seconds left, and would get 12 more from a lobby that took it for fresh.
    sleep(Duration::from_secs(6));
    let (_third, three) = machine.lobby(&flags(3));
    eventually("it expires where it was known", || early_player.ask("browse").is_empty());
    sleep(Duration::from_secs(1));
    assert_eq!(machine.player(&three).ask("browse"), "");
}

pub fn sharing_resumes_when_nats_comes_back_empty() {
    let machine = Machine::alone();
    let server = nats(&machine, "--jetstream --store_dir store");
    let ((_first, one), (_second, two)) = (machine.lobby(&flags(1)), machine.lobby(&flags(2)));
    let _before = machine.host(&one, "before");
    drop(server);
    let (_during, code) = machine.host(&one, "during");
    machine.guest(&one, &code);

    let _nats = nats(&machine, "--jetstream --store_dir another");
    let (_third, three) = machine.lobby(&flags(3));
    for ticket in [two, three] {
        eventually("both are shared", || machine.player(&ticket).ask("browse") == "before during");
    }
}

pub fn a_bucket_that_cannot_be_used_stops_the_lobby_with_the_cause() {
    let machine = Machine::alone();
    let refuses = |flags: String, cause: &str| {
        let complaint = complaint(&mut machine.lobby_command(&flags));
        assert!(complaint.contains(cause) && !complaint.contains("%40ss"), "{flags}: {complaint}");
    };
    refuses(flags(1), "cannot reach NATS at 127.0.0.1:4222");
    refuses(flags(1).replace("nats://", "ftp://"), "--nats needs URLs");
    let plain = nats(&machine, "");
    refuses(flags(1), "is JetStream on?");
    drop(plain);

    let _nats = nats(&machine, "--jetstream --store_dir store");
    refuses(flags(1).replace("lobby:", "other:"), "authorization");
    refuses(flags(1) + " --bucket a.b", "cannot name a bucket");
    let _first = machine.lobby(&flags(1));
    refuses(flags(2).replace("--timeout 4", "--timeout 5"), "give every lobby the same --timeout");
}
