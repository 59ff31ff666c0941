use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Directory, Idle, RoomError, RoomEvent, Setup};
use std::net::UdpSocket;

#[test]
fn both_sides_wait_until_the_guest_is_in_and_has_the_state() {
    let mut waiting = idle(Directory::loopback()).host(Setup::private("a room")).unwrap();
    waiting.server().score.set(Score { points: 7 }).unwrap();
    let typed = waiting.code().unwrap().to_string().to_lowercase().replace('-', " ");
    let guests_idle = idle(waiting.directory().to_string().parse().unwrap());
    let mut host_waiting = Some(waiting);
    assert!((0..5).all(|_| poll(&mut host_waiting).is_none()));

    let mut guest_waiting = Some(guests_idle.join(typed).unwrap());
    let mut host = until(&mut (), |_| {
        assert!(poll(&mut guest_waiting).is_none());
        poll(&mut host_waiting)
    })
    .unwrap();
    let guest = settle(&mut host, Ok(guest_waiting.unwrap())).unwrap();
    assert_eq!(guest.score.get(), Some(&Score { points: 7 }));
    assert_eq!((guest.title(), guest.players(), guest.capacity()), ("a room", 2, 2));
    assert_eq!(Vec::from_iter(host.events()), [RoomEvent::Joined(host.guests()[0])]);
    assert_eq!((Some(host.guests()[0].client), guest.player()), (guest.id(), Some(PlayerId(1))));
}

#[test]
fn a_guest_waits_for_the_host_to_start() {
    let waiting = idle(Directory::loopback()).host(Setup::private("a room").capacity(4).start_with(4)).unwrap();
    let mut guest = idle(waiting.directory()).join(waiting.code().unwrap()).ok();
    let mut host = Some(waiting);
    until(&mut (), |_| {
        assert!(poll(&mut host).is_none() && poll(&mut guest).is_none());
        guest.as_ref()?.players()
    });
    host.as_mut().unwrap().start();
    let mut host = poll(&mut host).unwrap().unwrap();
    assert_eq!(settle(&mut host, Ok(guest.unwrap())).unwrap().players(), 2);
}

#[test]
fn a_cancel_on_either_side_reaches_the_other() {
    let waiting = idle(Directory::loopback()).host(Setup::private("a room").capacity(4).start_with(4)).unwrap();
    let mut guests = [(); 2].map(|()| idle(waiting.directory()).join(waiting.code().unwrap()).ok());
    let mut host = Some(waiting);
    for players in [3, 2] {
        until(&mut (), |_| {
            assert!(poll(&mut host).is_none() && guests.iter_mut().all(|guest| poll(guest).is_none()));
            (guests[1].as_ref()?.players() == Some(players)).then_some(())
        });
        guests[0].take().into_iter().for_each(|guest| guest.cancel());
    }
    host.unwrap().cancel();
    let outcome = until(&mut (), |_| poll(&mut guests[1]));
    assert!(matches!(outcome, Err(RoomError::Ended(Reason::ShutDown))), "{outcome:?}");
}

#[test]
fn a_full_room_says_so_until_a_place_is_free() {
    let mut host = room(2);
    let first = join(&mut host).unwrap();
    assert!(matches!(join(&mut host), Err(RoomError::Full)));
    first.leave();
    assert_eq!(join(&mut host).unwrap().player(), Some(PlayerId(2)));
}

#[test]
fn of_many_who_race_for_the_last_places_just_enough_get_in() {
    let mut host = room(4);
    let mut waiting = [(); 12].map(|()| idle(host.directory()).join(host.code()).ok());
    let mut outcomes = Vec::new();
    until(&mut host, |_| {
        outcomes.extend(waiting.iter_mut().filter_map(poll));
        (outcomes.len() == 12).then_some(())
    });
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 3);
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Err(RoomError::Full))).count(), 9);
}

#[test]
fn a_wrong_code_another_game_version_and_build_each_have_their_error() {
    #[schema]
    struct Other {
        cheers: ToServer<u8>,
    }

    let mut host = room(2);
    let (directory, code) = (host.directory(), host.code());
    let of = |game, version| Idle::<Game>::new(game, version).unwrap().directory(directory.clone());

    assert!(matches!(of("tests", "1.0").join("K7"), Err(RoomError::NotACode(_))));
    assert!(matches!(settle(&mut host, of("tests", "1.0").join(no_rooms_code())), Err(RoomError::WrongCode(_))));
    assert!(matches!(settle(&mut host, of("chess", "1.0").join(code)), Err(RoomError::WrongCode(_))));
    let error = settle(&mut host, of("tests", "1.1").join(code)).unwrap_err();
    assert_eq!(error.to_string(), "the host has version 1.0 of the game, and you have version 1.1");
    let other = Idle::<Other>::new("tests", "1.0").unwrap().directory(directory.clone());
    let error = settle(&mut host, other.join(code)).unwrap_err();
    assert!(matches!(error, RoomError::Build(_)) && error.to_string().contains("score"), "{error}");
    assert_eq!(host.events().count(), 0);
}

#[test]
fn after_ten_wrong_codes_even_the_right_one_must_wait() {
    let mut host = room(2);
    let idle = idle(host.directory());
    let mut guesses = [(); 14].map(|()| idle.join(no_rooms_code()).ok());
    let mut errors = Vec::new();
    until(&mut host, |_| {
        errors.extend(guesses.iter_mut().filter_map(poll).map(Result::unwrap_err));
        (errors.len() == 14).then_some(())
    });
    assert_eq!(errors.iter().filter(|error| matches!(error, RoomError::WrongCode(_))).count(), 10);
    let Err(RoomError::TooManyAttempts { wait }) = join(&mut host) else { panic!("it was not made to wait") };
    std::thread::sleep(wait);
    join(&mut host).unwrap();
}

#[test]
fn knowing_the_hosts_address_is_not_enough() {
    let mut host = room(2);
    let ticket = host.listen("127.0.0.1:0").unwrap().ticket();
    let mut guest = join(&mut host).unwrap();
    guest.set_token([0; 32]);
    guest.connect(ticket).unwrap();
    let reason = until(&mut (&mut host, &mut guest), |(_, guest)| {
        guest.events().find_map(|event| match event {
            RoomEvent::Ended { reason: Reason::Refused(text) } => Some(text),
            _ => None,
        })
    });
    assert_eq!(reason, "this room is joined by its code");
}

#[test]
fn a_host_that_cannot_be_reached_is_named_as_the_cause() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let setup = Setup::private("a room").advertise(silent.local_addr().unwrap().into());
    let mut host = open(&mut (), &idle(Directory::loopback()), setup).unwrap();
    let error = join(&mut host).unwrap_err();
    assert!(matches!(error, RoomError::Unreachable(_)) && error.to_string().contains("no answer"), "{error}");
}

#[test]
fn a_setting_outside_its_limits_is_named() {
    let refusal = |setup| idle(Directory::loopback()).host(setup).unwrap_err().to_string();
    assert_eq!(refusal(Setup::private("a").capacity(1)), "`capacity` is 1, but must be from 2 to 256");
    assert_eq!(refusal(Setup::private("a").start_with(3)), "`start_with` is 3, but must be from 1 to 2");
    assert_eq!(refusal(Setup::private(" \n")), "the room's title is empty");
    assert_eq!(refusal(Setup::private("é".repeat(65))), "the room's title has 65 characters, and can have 64");
    assert!(refusal(Setup::private("a").config(Config { tick_hz: 0, ..Config::default() })).contains("tick_hz"));
    assert_eq!(Idle::<Game>::new("", "1").unwrap_err().to_string(), "the game's name is empty");
    assert!("lobby".parse::<Directory>().unwrap_err().to_string().starts_with("this is not a ticket"));
}

#[test]
fn a_title_stays_one_line_of_text() {
    let titles =
        [(" Zoë's\r\n\x1b[2J\u{202e}room ", r"Zoë's \u{1b}[2J\u{202e}room"), (&"🎲".repeat(64), &"🎲".repeat(64))];
    for (typed, shown) in titles {
        let mut host = open(&mut (), &idle(Directory::loopback()), Setup::public(typed)).unwrap();
        let idle = idle(host.directory());
        assert_eq!(browse(&mut host, &idle).rooms[0].title, shown);
        assert_eq!(join(&mut host).unwrap().title(), shown);
    }
}
