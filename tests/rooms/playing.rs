use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Guest, HOST, Peer, RoomError, RoomEvent};

fn peer(guest: &Guest<Game>) -> Peer {
    Peer { client: guest.id().unwrap(), player: guest.player().unwrap() }
}

#[test]
fn everyone_hears_of_a_guest_who_comes_and_goes_in_mid_game() {
    let mut host = room(3);
    let mut first = join(&mut host).unwrap();
    let mut second = join(&mut host).unwrap();
    let (one, two) = (peer(&first), peer(&second));
    assert_eq!(Vec::from_iter(second.events()), [RoomEvent::Joined(one)]);
    let mut next = |host: &mut _| until(&mut (host, &mut first), |(_, first)| first.events().next());
    assert_eq!(next(&mut host), RoomEvent::Joined(two));

    second.cheers.send(&5).unwrap();
    drop(second);
    assert_eq!(next(&mut host), RoomEvent::Left { peer: two, reason: None });
    let left = RoomEvent::Left { peer: two, reason: Some(Reason::Quit) };
    assert_eq!(Vec::from_iter(host.events()), [RoomEvent::Joined(one), RoomEvent::Joined(two), left]);
    assert_eq!((host.guests(), first.guests(), first.players()), (&[one][..], &[][..], 2));
    assert_eq!(host.cheers.messages().count(), 1, "what it sent last is not lost");
}

#[test]
fn the_room_ends_with_its_host_whose_last_write_arrives() {
    let mut host = room(3);
    let mut guests = vec![join(&mut host).unwrap(), join(&mut host).unwrap()];
    host.score.set(Score { points: 99 }).unwrap();
    drop(host);
    for guest in &mut guests {
        until(guest, |guest| guest.events().find(|event| *event == RoomEvent::Ended { reason: Reason::ShutDown }));
        assert_eq!(guest.score.get(), Some(&Score { points: 99 }));
    }
}

#[test]
fn a_guest_rejoins_a_closed_room_as_the_same_player_unless_it_was_kicked() {
    let mut host = room(3);
    let guest = join(&mut host).unwrap();
    let before = peer(&guest);
    host.set_open(false);
    assert!(matches!(join(&mut host), Err(RoomError::Closed)));

    host.score.set(Score { points: 3 }).unwrap();
    let mut guest = settle(&mut host, guest.rejoin()).unwrap();
    assert_eq!((guest.player(), guest.score.get()), (Some(before.player), Some(&Score { points: 3 })));
    assert_eq!(guest.events().count(), 0);

    host.kick(peer(&guest).client, "rude");
    let ended = until(&mut (&mut host, &mut guest), |(_, guest)| guest.events().next());
    assert_eq!(ended, RoomEvent::Ended { reason: Reason::Kicked("rude".into()) });
    assert!(matches!(settle(&mut host, guest.rejoin()), Err(RoomError::Closed)));
}

#[test]
fn the_hosts_own_client_sees_the_game_and_takes_no_place() {
    let mut host = room(2);
    let mut own = host.own_client();
    host.score.set(Score { points: 4 }).unwrap();
    until(&mut (&mut host, &mut own), |(_, own)| own.is_synced().then_some(()));
    assert_eq!((own.player(), own.score.get()), (Some(HOST), Some(&Score { points: 4 })));

    let guest = join(&mut host).unwrap();
    assert_eq!(until(&mut (&mut host, &mut own), |(_, own)| own.events().next()), RoomEvent::Joined(peer(&guest)));
    assert_eq!((host.players(), host.events().count(), guest.guests()), (2, 1, &[][..]));
}

#[test]
fn every_stage_can_move_to_another_thread() {
    let mut host = room(2);
    let waiting = idle(host.directory()).join(host.code());
    let guest = std::thread::spawn(move || settle(&mut host, waiting)).join().unwrap();
    assert_eq!(guest.unwrap().title(), "a room");
}
