//! Sockets as other systems and networks have them, which `quirks.c` plays on Linux.

use super::{
    assert_says,
    game::{GameClient, Guest, Host, unit},
    paths::{address_of, assert_round_trip_is_below_a_tick, dual_stack_host},
    transport::pair,
    until,
};
use lync::{net::*, prelude::*};
use std::{env, fs, process::Command, time::Duration};

/// The quirks of this process.
struct Quirks(std::path::PathBuf);

impl Quirks {
    /// Runs the calling test again in a process that has `quirks.c`, and calls `test` there.
    fn run(test: impl FnOnce(Quirks)) {
        if let Some(folder) = env::var_os("LYNC_QUIRKS") {
            return test(Self(folder.into()));
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("quirks.c"), include_str!("quirks.c")).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", "quirks.so", "quirks.c", "-ldl"]).current_dir(&folder);
        assert!(compiler.status().unwrap().success());
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([std::thread::current().name().unwrap(), "--exact"]);
        again.env("LD_PRELOAD", folder.path().join("quirks.so")).env("LYNC_QUIRKS", folder.path());
        let output = again.output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
    }

    fn add(&self, quirk: &str) {
        fs::write(self.0.join(quirk), "").unwrap();
    }

    fn remove(&self, quirk: &str) {
        fs::remove_file(self.0.join(quirk)).unwrap();
    }
}

#[test]
fn without_arrival_times_the_wait_for_a_tick_is_no_part_of_the_round_trip() {
    Quirks::run(|quirks| {
        quirks.add("no-arrival-times");
        assert_round_trip_is_below_a_tick();
    });
}

#[test]
fn a_socket_works_without_the_options_that_its_system_refuses() {
    Quirks::run(|quirks| {
        quirks.add("options-refused");
        let mut host = Host::new(Config::default());
        let (mut guest, address) = (host.join(), host.listener.local_addr());
        assert_keeps_up_with_large_ticks(&mut host, &mut guest);
        drop(host);
        assert_eq!(guest.end(None), Reason::ShutDown);
        Host::at(address, Config::default(), ListenOptions::default()).unwrap();
    });
}

/// Moves several packets' worth of units in every tick, until the client has had 20 such ticks in a row at once.
fn assert_keeps_up_with_large_ticks(host: &mut Host, guest: &mut Guest) {
    let (mut random, mut in_a_row) = (fastrand::Rng::with_seed(1), 0);
    for id in 1..2000 {
        host.server.units.add(id, unit(0)).unwrap();
    }
    until("the client keeps up", || {
        guest.tick();
        assert_eq!(guest.reason, None);
        let has_all = host.server.units.iter().all(|(id, unit)| guest.client.units.get(id) == Some(unit));
        in_a_row = if has_all { in_a_row + 1 } else { 0 };
        for id in 1..2000 {
            let x = f32::from(random.i16(-500..500));
            host.server.units.update(id, |unit| unit.x(x)).unwrap();
        }
        host.tick(&mut []);
        in_a_row == 20
    });
}

#[test]
fn nothing_is_lost_where_segmented_sends_fail() {
    Quirks::run(|quirks| {
        quirks.add("segments-fail");
        let (mut server, mut client) = pair();
        // Datagrams are not sent again, so the very first segmented send must get through.
        (0..8).for_each(|_| server.send_datagram(&[0; 1024]));
        until("all have arrived", || (server.tick(), client.tick()).1.datagrams.len() == 8);
    });
}

#[test]
fn play_goes_on_where_segmented_sends_vanish() {
    Quirks::run(|quirks| {
        quirks.add("segments-vanish");
        let mut host = Host::new(Config::default());
        let mut guest = host.join();
        assert_keeps_up_with_large_ticks(&mut host, &mut guest);
    });
}

#[test]
fn a_client_that_may_not_send_says_so_and_connects_once_it_may() {
    Quirks::run(|quirks| {
        let mut host = Host::new(Config::default());
        quirks.add("sends-refused");
        let (patient, mut hasty) =
            (Guest::new(host.listener.ticket()), Guest { client: GameClient::new(), reason: None });
        let options = ConnectOptions { timeout: Duration::from_secs(1), ..ConnectOptions::default() };
        hasty.client.connect_with(host.listener.ticket(), options).unwrap();
        assert_says(hasty.end(None), "will not send to it: Operation not permitted");
        quirks.remove("sends-refused");
        host.welcome(patient);
    });
}

#[test]
fn a_client_plays_on_when_its_network_changes_from_ipv6_to_ipv4_and_back() {
    Quirks::run(|quirks| {
        let (mut host, ticket) = dual_stack_host(true);
        quirks.add("ipv4-vanishes");
        let mut guest = host.welcome(Guest::new(ticket));
        assert!(address_of(&host, &guest).is_ipv6());

        quirks.add("ipv6-unreachable");
        quirks.remove("ipv4-vanishes");
        host.assert_plays_on(&mut [&mut guest]);
        assert!(address_of(&host, &guest).is_ipv4());

        quirks.add("ipv4-vanishes");
        quirks.remove("ipv6-unreachable");
        host.assert_plays_on(&mut [&mut guest]);
        assert!(address_of(&host, &guest).is_ipv6());
        assert_eq!(host.events.len(), 1);
    });
}
