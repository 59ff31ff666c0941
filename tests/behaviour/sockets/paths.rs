//! The addresses and round trips of a connection, which must be alike on every platform.

use super::{
    game::{Guest, Host},
    relay::Relay,
    until,
};
use lync::{net::*, prelude::*};
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    thread::sleep,
};

/// A server of both families, and its ticket with those two loopback addresses in the given order.
pub fn dual_stack_host(ipv6_first: bool) -> (Host, Ticket) {
    let host = Host::at("[::]:0", Config::default(), ListenOptions::default()).unwrap();
    let port = host.listener.local_addr().port();
    let mut addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), SocketAddr::from((Ipv6Addr::LOCALHOST, port))];
    addresses.rotate_left(ipv6_first.into());
    let ticket = host.listener.ticket().with_addresses(addresses.map(Into::into)).unwrap();
    (host, ticket)
}

pub fn address_of(host: &Host, guest: &Guest) -> SocketAddr {
    host.server.address(guest.client.id().unwrap()).unwrap()
}

#[test]
fn the_wait_for_a_tick_is_no_part_of_the_round_trip() {
    assert_round_trip_is_below_a_tick();
}

pub fn assert_round_trip_is_below_a_tick() {
    let mut host = Host::new(Config { tick_hz: 10, ..Config::default() });
    let mut guest = host.join();
    // The client answers at once, and its answer then waits for a whole tick of the server's.
    let (tick, mut ticks, mut short_in_a_row) = (host.server.config().tick_period(), 0, 0);
    while short_in_a_row < 20 {
        host.server.units.edit(0, |unit| unit.hp += 1).unwrap();
        host.tick(&mut [&mut guest]);
        sleep(tick);
        let round_trip = host.server.round_trip(guest.client.id().unwrap()).unwrap();
        short_in_a_row = if round_trip < tick * 2 / 3 { short_in_a_row + 1 } else { 0 };
        ticks += 1;
        assert!(ticks < 600, "the round trip stays at {round_trip:?}");
    }
}

#[test]
fn an_ipv4_client_of_a_dual_stack_server_is_seen_as_ipv4_and_can_change_its_port() {
    let (mut host, ticket) = dual_stack_host(false);
    let relay = Relay::between(&ticket, SocketAddr::from((Ipv4Addr::LOCALHOST, host.listener.local_addr().port())));
    let mut guest = host.welcome(Guest::new(&relay.ticket));
    let before = address_of(&host, &guest);
    relay.path().rebind = true;
    until("the server sees the new port", || {
        host.assert_plays_on(&mut [&mut guest]);
        address_of(&host, &guest) != before
    });
    assert!(before.is_ipv4() && address_of(&host, &guest).is_ipv4(), "{before}");
}

#[test]
fn a_client_whose_path_dies_moves_to_another_address_of_its_server_and_to_no_other_server() {
    let options = ListenOptions { identity: Identity::generate().ok(), ..ListenOptions::default() };
    let [mut host, mut replica] =
        [(); 2].map(|()| Host::at("127.0.0.1:0", Config::default(), options.clone()).unwrap());
    let (first, to_replica, second) =
        (Relay::to(&host.listener), Relay::to(&replica.listener), Relay::to(&host.listener));
    let addresses = [&first, &to_replica, &second].map(|relay| relay.ticket.addresses()[0].clone());
    to_replica.path().loss = 1.0;
    second.path().loss = 1.0;
    let mut guest = host.welcome(Guest::new(first.ticket.with_addresses(addresses).unwrap()));

    first.path().loss = 1.0;
    to_replica.path().loss = 0.0;
    until("the replica has answered", || {
        host.tick(&mut [&mut guest]);
        replica.tick(&mut []);
        to_replica.path().packets_to_client > 1
    });
    second.path().loss = 0.0;
    host.assert_plays_on(&mut [&mut guest]);
    assert_eq!(host.events.len(), 1);
}
