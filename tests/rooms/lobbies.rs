use crate::common::*;
use lync::rooms::lobby::LobbyOptions;
use lync::rooms::{Directory, Idle, Page, RoomError, Setup};
use std::collections::BTreeSet;
use std::net::UdpSocket;

#[test]
fn a_lobby_lists_the_public_rooms_of_one_game_and_keeps_up_with_them() {
    let (mut lobby, idle) = lobby(LobbyOptions::default());
    let public = open(&mut lobby, &idle, Setup::public("come in").capacity(4)).unwrap();
    let of = |game, version| Idle::<Game>::new(game, version).unwrap().directory(public.directory());
    let _private = open(&mut lobby, &idle, Setup::private("keep out")).unwrap();
    let _chess = open(&mut lobby, &of("chess", "1.0"), Setup::public("chess")).unwrap();
    assert!(!browse(&mut lobby, &of("tests", "2.0")).rooms[0].same_version);

    let Page { rooms, next, .. } = browse(&mut lobby, &idle);
    let [room] = &rooms[..] else { panic!("{rooms:?}") };
    assert_eq!((&*room.title, room.players, room.capacity, room.same_version, next), ("come in", 1, 4, true, None));

    let mut world = (lobby, public);
    let _guest = settle(&mut world, idle.join(room.code)).unwrap();
    until(&mut world, |world| (browse(world, &idle).rooms[0].players == 2).then_some(()));
    world.1.set_open(false);
    until(&mut world, |world| browse(world, &idle).rooms.is_empty().then_some(()));
}

#[test]
fn a_room_that_stays_is_on_exactly_one_page_while_others_go() {
    let (mut lobby, idle) = lobby(LobbyOptions::default());
    let mut hosts = Vec::from_iter((0..Page::SIZE + 5).map(|_| open(&mut lobby, &idle, Setup::public("a")).unwrap()));
    let codes: BTreeSet<_> = hosts.iter().map(|host| host.code()).collect();
    let first = browse(&mut lobby, &idle);
    hosts.retain(|host| ![first.rooms[0].code, first.rooms[Page::SIZE - 1].code].contains(&host.code()));
    until(&mut lobby, |lobby| (lobby.rooms() == hosts.len()).then_some(()));

    let mut browsing = idle.browse_from(first.next.unwrap()).unwrap();
    let second = until(&mut lobby, |_| browsing.poll()).unwrap();
    assert_eq!((second.rooms.len(), second.next), (5, None));
    assert!(first.rooms.iter().chain(&second.rooms).map(|room| room.code).eq(codes));
}

#[test]
fn a_code_dies_with_its_room() {
    let (mut lobby, idle) = lobby(LobbyOptions::default());
    let host = open(&mut lobby, &idle, Setup::private("a room")).unwrap();
    let code = host.code();
    host.leave();
    assert!(matches!(settle(&mut lobby, idle.join(code)), Err(RoomError::WrongCode(_))));
}

#[test]
fn a_lobby_at_a_limit_says_so_until_a_room_ends() {
    let limits = LobbyOptions::default;
    for options in [LobbyOptions { max_rooms: 1, ..limits() }, LobbyOptions { rooms_per_address: 1, ..limits() }] {
        let (mut lobby, idle) = lobby(options);
        let first = open(&mut lobby, &idle, Setup::private("one")).unwrap();
        let error = open(&mut lobby, &idle, Setup::private("two")).unwrap_err();
        assert!(error.to_string().contains("as many rooms as it allows"), "{error}");
        first.leave();
        open(&mut lobby, &idle, Setup::private("two")).unwrap();
    }
}

#[test]
fn a_hosts_own_directory_takes_no_other_room() {
    let mut host = room(2);
    let idle = idle(host.directory());
    let error = open(&mut host, &idle, Setup::public("a cuckoo")).unwrap_err();
    assert!(error.to_string().contains("a player's room"), "{error}");
}

#[test]
fn a_lobby_that_is_down_is_an_error_alone_and_is_passed_over_beside_another() {
    let (mut lobby, ticket) = listen(LobbyOptions::default());
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let down = ticket.with_addresses([silent.local_addr().unwrap().into()]).unwrap();
    let (alone, both) = (idle(Directory::at([&down]).unwrap()), idle(format!("{down}, {ticket}").parse().unwrap()));
    let (hosting, joining) = (alone.host(Setup::private("a room")), alone.join(no_rooms_code()));
    assert_eq!(hosting.as_ref().unwrap().code(), None);
    let (mut hosting, mut joining, mut errors) = (hosting.ok(), joining.ok(), Vec::new());
    let (mut second, mut host) = (both.host(Setup::private("a room").start_with(1)).ok(), None);
    until(&mut lobby, |_| {
        errors.extend(poll(&mut hosting).map(Result::unwrap_err));
        errors.extend(poll(&mut joining).map(Result::unwrap_err));
        host = host.take().or_else(|| poll(&mut second));
        (errors.len() == 2 && host.is_some()).then_some(())
    });
    for error in errors {
        assert!(matches!(error, RoomError::Directory(_)) && error.to_string().contains("no answer"), "{error}");
    }
    let mut world = (lobby, host.unwrap().unwrap());
    let code = world.1.code();
    settle(&mut world, both.join(code)).unwrap();
    assert!(matches!(settle(&mut world, both.join(no_rooms_code())), Err(RoomError::WrongCode(_))));
}

#[test]
fn a_host_moves_to_the_next_lobby_with_its_code_and_its_guests() {
    let [(mut first, one), (second, two)] = [(); 2].map(|()| listen(LobbyOptions::default()));
    let host = open(&mut first, &idle(Directory::at([&one, &two]).unwrap()), Setup::private("a").capacity(3)).unwrap();
    let (code, mut world) = (host.code(), (first, host));
    let _early = settle(&mut world, idle(Directory::at([one]).unwrap()).join(code)).unwrap();
    let (first, mut host) = world;
    drop(first);
    until(&mut host, |host| host.directory_error().map(drop));

    let mut world = (second, host);
    until(&mut world, |(_, host)| host.directory_error().is_none().then_some(()));
    assert_eq!(settle(&mut world, idle(Directory::at([two]).unwrap()).join(code)).unwrap().players(), 3);
}
