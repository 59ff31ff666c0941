//! Code that is written for a dedicated server and its clients runs unchanged in a room.

use crate::common::{poll, settle, until};
use lync::prelude::*;
use lync::rooms::{Directory, HOST, Idle, RoomEvent, Setup};
use lync::stats::Inspect;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Avatar {
    steps: u32,
}

#[schema]
struct Walk {
    avatars: Set<Avatar>,
    steps: ToServer<u32>,
}

fn id(client: ClientId) -> i64 {
    client.raw() as i64
}

fn tick(server: &mut WalkServer) {
    server.receive();
    for event in server.events() {
        match event {
            ServerEvent::Joined { client, .. } => server.avatars.add(id(client), Avatar { steps: 0 }).unwrap(),
            ServerEvent::Left { client, .. } => drop(server.avatars.remove(id(client)).unwrap()),
            other => panic!("{other:?}"),
        }
    }
    for step in server.steps.messages() {
        server.avatars.edit(id(step.client), |avatar| avatar.steps += step.message).unwrap();
    }
    server.flush();
}

/// Takes three steps once it is in. Gives the reason when the connection ends.
fn frame(client: &mut WalkClient) -> Option<Reason> {
    client.receive();
    for event in client.events() {
        match event {
            ClientEvent::Connected { .. } => client.steps.send(&3).unwrap(),
            ClientEvent::Disconnected { reason } => return Some(reason),
            _ => {}
        }
    }
    client.flush();
    None
}

fn steps(client: &WalkClient) -> Vec<u32> {
    client.avatars.iter().map(|(_, avatar)| avatar.steps).collect()
}

/// Both clients walk, then the remote one leaves, and then the server shuts down.
fn play(server: &mut WalkServer, local: &mut WalkClient, remote: &mut WalkClient) {
    until(&mut (), |_| {
        tick(server);
        assert_eq!((frame(local), frame(remote)), (None, None));
        (steps(local) == [3, 3] && steps(remote) == [3, 3]).then_some(())
    });
    remote.disconnect();
    assert_eq!(frame(remote), Some(Reason::Quit));
    until(&mut (), |_| {
        tick(server);
        assert_eq!(frame(local), None);
        (steps(local) == [3]).then_some(())
    });
    server.shut_down();
    assert_eq!(until(&mut (), |_| frame(local)), Reason::ShutDown);
}

fn idle() -> Idle<Walk> {
    Idle::new("walk", "1").unwrap().directory(Directory::loopback())
}

#[test]
fn the_game_runs_on_a_dedicated_server() {
    let (mut server, mut local, mut remote) =
        (WalkServer::new(Config::default()), WalkClient::new(), WalkClient::new());
    local.attach(server.local_transport());
    remote.connect(server.listen("127.0.0.1:0").unwrap().ticket()).unwrap();
    play(&mut server, &mut local, &mut remote);
}

#[test]
fn the_same_game_runs_in_a_room_which_keeps_its_own_events() {
    let mut host = settle(&mut (), idle().host(Setup::private("a walk").start_with(1))).unwrap();
    host.keep_stats();
    let mut own = host.own_client();
    let mut joining = idle().directory(host.directory()).join(host.code()).ok();
    let joined = until(&mut (), |_| {
        tick(&mut host);
        poll(&mut joining)
    });
    let (mut guest, peer) = (joined.unwrap(), host.guests()[0]);
    play(&mut host, &mut own, &mut guest);

    let ended = |reason| RoomEvent::Ended { reason };
    let left = |reason| RoomEvent::Left { peer, reason };
    assert_eq!(Vec::from_iter(host.events()), [RoomEvent::Joined(peer), left(Some(Reason::Quit))]);
    assert_eq!(Vec::from_iter(own.events()), [RoomEvent::Joined(peer), left(None), ended(Reason::ShutDown)]);
    assert_eq!(Vec::from_iter(guest.events()), [ended(Reason::Quit)]);
    assert_eq!(host.stats().unwrap().entries[0].name, "avatars");
}

#[test]
fn the_hosts_own_client_joins_and_leaves_as_the_player_host() {
    let mut host = settle(&mut (), idle().host(Setup::private("a walk").start_with(1))).unwrap();
    let mut own = host.own_client();
    let client = until(&mut (&mut host, &mut own), |(_, own)| own.id());
    own.leave();
    host.receive();
    let (server, player): (&mut WalkServer, _) = (&mut host, Some(HOST));
    let events = [ServerEvent::Joined { client, player }, ServerEvent::Left { client, player, reason: Reason::Quit }];
    assert_eq!(Vec::from_iter(server.events()), events);
}

#[test]
fn a_guest_who_waited_begins_with_all_that_the_first_tick_gave_it() {
    let setup = Setup::private("a walk").capacity(3).start_with(3).config(Config { budget: 1024, ..Config::default() });
    let waiting = idle().host(setup).unwrap();
    let mut guest = idle().directory(waiting.directory()).join(waiting.code().unwrap()).ok();
    let mut host = Some(waiting);
    until(&mut (), |_| {
        assert!(poll(&mut host).is_none() && poll(&mut guest).is_none());
        guest.as_mut()?.client().is_synced().then_some(())
    });
    host.as_mut().unwrap().start();
    let mut host = poll(&mut host).unwrap().unwrap();
    for scenery in 100..5100 {
        host.avatars.add(scenery, Avatar { steps: u32::MAX }).unwrap();
    }
    let guest = until(&mut (), |_| {
        tick(&mut host);
        poll(&mut guest)
    });
    assert_eq!(guest.unwrap().avatars.len(), 5001);
}
