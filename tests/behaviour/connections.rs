//! The handshake, approval and leaving, on the simulator.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Error, Way};

fn with_token(token: &str) -> WorldClient {
    let mut client = WorldClient::new();
    client.set_token(token);
    client
}

fn last_reason(client: &mut lync::Client) -> Option<Reason> {
    client
        .events()
        .filter_map(|event| if let ClientEvent::Disconnected { reason } = event { Some(reason) } else { None })
        .last()
}

mod other {
    use lync::prelude::*;

    #[replicate]
    #[derive(Clone)]
    pub struct Unit {
        #[lync(key)]
        pub team: u8,
        #[lync(int(0..=120))]
        pub hp: u8,
    }

    #[schema]
    pub struct World {
        pub units: Set<Unit>,
    }
}

#[test]
fn another_schema_is_refused_and_both_sides_learn_the_first_difference() {
    let mut sim = Sim::<World>::new(1, Config::default());
    let mut stranger = other::WorldClient::new();
    stranger.attach(sim.transport(bad_link()));
    for _ in 0..60 {
        stranger.receive();
        stranger.flush();
        sim.step();
    }
    let reason = last_reason(&mut stranger).unwrap();
    assert!(["units.hp", "0..=100", "0..=120"].iter().all(|part| reason.to_string().contains(part)), "{reason}");
    assert!(
        matches!(sim.server().events().next(), Some(ServerEvent::TurnedAway { reason: told, .. }) if told == reason)
    );
}

#[test]
fn a_client_knows_its_id_which_is_never_handed_out_again() {
    let mut sim = Sim::<World>::new(1, Config { max_clients: 1, ..Config::default() });
    let first = sim.connect(Link::default());
    assert_eq!(sim.client(first).id(), Some(first));
    assert_eq!(sim.try_connect(WorldClient::new(), Link::default()), Err(Reason::Full));
    sim.disconnect(first);
    sim.step();
    assert_ne!(sim.connect(Link::default()), first);
}

#[test]
fn a_client_can_join_a_server_that_has_run_past_the_highest_first_tick() {
    let (mut sim, _) = watched(Config { first_tick: Tick(1 << 52), ..Config::default() });
    let client = sim.connect(Link::default());
    sim.step();
    assert!(sim.client(client).is_synced());
}

#[test]
fn a_client_gets_nothing_until_it_is_approved_and_then_has_its_player_id() {
    let mut sim = Sim::<World>::new(1, Config { approval: true, ..Config::default() });
    let client = sim.try_connect(with_token("open sesame"), Link::default()).unwrap();
    let events: Vec<_> = sim.server().events().collect();
    assert_eq!(events, [ServerEvent::Requested { client, token: b"open sesame".to_vec() }]);
    sim.server().units.add(1, unit(0)).unwrap();
    sim.server().units.audience(0, client);
    sim.server().pipe.send(client, Way::Urgent, b"early").unwrap();
    sim.run(30);
    assert_eq!(sim.bytes_sent(client), 0);

    sim.server().approve(client, PlayerId(77)).unwrap();
    assert_eq!(sim.server().approve(client, PlayerId(78)), Err(Error::NotWaiting(client)));
    sim.step();
    assert_eq!(sim.client(client).player(), Some(PlayerId(77)));
    assert!(sim.client(client).units.contains(1) && sim.client(client).is_synced());
}

#[test]
fn a_player_who_connects_again_replaces_the_old_connection_even_on_a_full_server() {
    let mut sim = Sim::<World>::new(1, Config { approval: true, max_clients: 1, ..Config::default() });
    let [old, new, stranger] = [(); 3].map(|()| sim.connect(Link::default()));
    sim.server().approve(old, PlayerId(1)).unwrap();
    sim.step();
    assert_eq!(sim.server().approve(stranger, PlayerId(2)), Err(Error::Full));
    sim.server().approve(new, PlayerId(1)).unwrap();
    sim.step();
    assert_eq!(sim.server().client_of(PlayerId(1)), Some(new));
    assert_eq!([old, stranger].map(|id| last_reason(sim.client(id))), [Some(Reason::Replaced), Some(Reason::Full)]);
}

#[test]
fn refusals_kicks_and_endless_waits_end_with_their_reasons() {
    let mut sim = Sim::<World>::new(1, Config { approval: true, ..Config::default() });
    let [refused, kicked, ignored] = [(); 3].map(|()| sim.connect(Link::default()));
    sim.server().refuse(refused, "no \u{1b}[2Jentry");
    sim.server().approve(kicked, PlayerId(1)).unwrap();
    sim.step();
    sim.server().kick(kicked, "é".repeat(5000));
    sim.run(30 * 21);
    assert_eq!(last_reason(sim.client(refused)).unwrap().to_string(), r"refused: no \u{1b}[2Jentry");
    assert_eq!(last_reason(sim.client(kicked)), Some(Reason::Kicked("é".repeat(500))));
    assert_eq!(last_reason(sim.client(ignored)), Some(Reason::TimedOut));
}

#[test]
fn a_catch_up_covers_the_audiences_that_the_game_gives_when_it_hears_of_the_join() {
    let mut sim = Sim::<World>::new(1, tight());
    crowd(sim.server(), 0, 5);
    let mut client = WorldClient::new();
    client.attach(sim.transport(Link::default()));
    for _ in 0..20 {
        // This game reads its events after the flush, a tick later than it could.
        for event in sim.server().events() {
            let ServerEvent::Joined { client, .. } = event else { panic!("{event:?}") };
            sim.server().units.audience(0, client);
        }
        sim.step();
        client.receive();
        client.flush();
        assert_eq!(client.is_synced(), client.units.len() == 45);
    }
    assert!(client.is_synced());
}

#[test]
fn a_host_plays_through_a_client_in_its_own_process() {
    let (mut server, mut host) = (WorldServer::new(Config::default()), WorldClient::new());
    host.attach(server.local_transport());
    server.dots.add(1, dot(5)).unwrap();
    host.pipe.send(Way::Reliable, b"mine").unwrap();
    for _ in 0..3 {
        host.receive();
        host.flush();
        server.receive();
        server.flush();
    }
    assert_eq!(host.dots.get(1), Some(&dot(5)));
    assert_eq!(
        server.pipe.messages().map(|(from, message)| (Some(from), message.bytes)).next(),
        Some((host.id(), &b"mine"[..]))
    );
    drop(server);
    host.receive();
    assert_eq!(last_reason(&mut host), Some(Reason::ShutDown));
}

#[test]
fn shutting_down_delivers_all_that_was_written_whatever_the_budget_and_the_link() {
    let (mut sim, client) = watched(tight());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.step();
    sim.set_link(client, Link { loss: 0.5, ..bad_link() });
    crowd(sim.server(), 0, 50);
    for step in 0..5 {
        sim.server().units.update(1, |f| f.pos([step as f32; 2])).unwrap();
        sim.step();
    }
    sim.server().shut_down();
    until(&mut sim, 300, |sim| !sim.client(client).is_connected());
    let (server, held) = sim.both(client);
    assert!(server.units.iter().all(|(id, unit)| held.units.get(id) == Some(unit)));
    assert_eq!(last_reason(held), Some(Reason::ShutDown));
    assert_eq!(sim.try_connect(WorldClient::new(), Link::default()), Err(Reason::ShutDown));
}

#[test]
fn shutting_down_sends_a_value_that_was_waiting_for_its_rate() {
    let (mut sim, client) = watched(Config { tick_hz: 120, ..Config::default() });
    for x in [1.0, 2.0] {
        sim.server().round.update(|f| f.x(x)).unwrap();
        sim.step();
    }
    assert_eq!(sim.client(client).round.get().unwrap().x, 1.0);
    sim.server().shut_down();
    sim.step();
    assert_eq!(sim.client(client).round.get().unwrap().x, 2.0);
}

#[test]
fn a_setting_outside_its_limits_is_named() {
    let error = Config { budget: 1023, ..Config::default() }.check().unwrap_err();
    assert_eq!(error.to_string(), "the setting `budget` is 1023, but must be in 1024..=1048576");
}
