//! Records that a step adds and removes.

use crate::game::*;
use lync::motion::Appearance;
use lync::sim::Link;
use std::collections::BTreeSet;

/// The ids that have come and gone in one player's view of the rockets, which must agree with what it draws.
#[derive(Default)]
struct Sightings {
    drawn: BTreeSet<i64>,
    added: Vec<i64>,
    withdrawn: Vec<i64>,
}

impl Sightings {
    fn look(&mut self, game: &mut Match, place: usize) {
        let rockets = &mut game.client(place).rockets;
        for appearance in rockets.appearances() {
            match appearance {
                Appearance::Added { id, .. } => {
                    assert!(self.drawn.insert(id));
                    self.added.push(id);
                }
                Appearance::Removed { id, .. } => assert!(self.drawn.remove(&id)),
            }
        }
        let mut ids = Vec::from_iter(rockets.iter().map(|(id, _)| id));
        ids.sort_unstable();
        assert!(self.drawn.iter().eq(&ids));
        self.withdrawn.extend(rockets.withdrawn());
    }
}

#[test]
fn a_rocket_is_there_in_the_frame_that_fires_it_and_becomes_the_servers_with_no_jump() {
    let (mut game, mut seen) = (Match::new(1, &[far(0.0)]), Sightings::default());
    game.keys[0].fire.tap();
    game.tick();
    let (id, mut last) = game.client(0).rockets.iter().map(|(id, rocket)| (id, rocket.pos[0])).next().unwrap();
    assert!(game.server().rockets.is_empty());
    let client = game.client(0);
    assert_eq!(client.rockets.resolve(client.cars.own().unwrap().last_rocket).map(|(id, _)| id), Some(id));

    let (mut frames, mut was_the_servers) = (1, false);
    for _ in 0..150 {
        seen.look(&mut game, 0);
        game.tick();
        if game.server().rockets.contains(id) {
            let (player, car, server) = (game.players[0], game.cars[0], game.server());
            assert_eq!(server.rockets.owner(id), Some(player));
            assert_eq!(server.rockets.resolve(server.cars.get(car).unwrap().last_rocket).map(|(id, _)| id), Some(id));
            was_the_servers = true;
        }
        if let Some(rocket) = game.client(0).rockets.get(id) {
            assert!((0.0..1.1 * ROCKET_SPEED / 60.0).contains(&(rocket.pos[0] - last)));
            (last, frames) = (rocket.pos[0], frames + 1);
        }
    }
    assert!(was_the_servers);
    assert_eq!(frames, ROCKET_TICKS, "it goes when its owner predicts that, and the past does not draw it again");
    assert_eq!((seen.added, seen.withdrawn), (vec![id], vec![]));
}

#[test]
fn a_rocket_that_the_server_refuses_is_withdrawn_and_the_next_keeps_its_id() {
    let (mut game, mut seen) = (Match::new(1, &[far(0.0)]), Sightings::default());
    game.server().external.0.is_jammed = true;
    let mut real = BTreeSet::new();
    for tick in 0..120 {
        if tick == 0 || tick == 6 {
            game.keys[0].fire.tap();
        }
        let player = game.players[0];
        game.sim.step_server_with(|server| {
            let has_fired = server.pitch.step().any(|input| input.pressed(|keys| keys.fire));
            server.pitch.external.0.is_jammed &= !has_fired;
        });
        game.sim.step_client_with(player, |client| client.pitch.input(&game.keys[0]).unwrap());
        seen.look(&mut game, 0);
        real.extend(game.server().rockets.iter().map(|(id, _)| id));
    }
    assert_eq!(seen.added.len(), 2);
    assert_eq!(seen.withdrawn, seen.added[..1]);
    assert!(real.iter().eq(&seen.added[1..]));
}

#[test]
fn a_press_that_arrives_late_still_makes_the_same_rocket() {
    let (mut game, mut seen) = (Match::new(1, &[far(0.0)]), Sightings::default());
    let mut real = BTreeSet::new();
    game.keys[0].fire.tap();
    for tick in 0..120 {
        game.sim.set_link(game.players[0], if tick < 5 { Link { loss: 1.0, ..far(0.0) } } else { far(0.0) });
        game.tick();
        seen.look(&mut game, 0);
        real.extend(game.server().rockets.iter().map(|(id, _)| id));
    }
    assert!(game.client(0).corrections().any(|correction| correction.set == "rockets"), "the press was late");
    assert_eq!((seen.added.len(), seen.withdrawn.len()), (1, 0));
    assert!(real.iter().eq(&seen.added));
}

#[test]
fn on_a_bad_link_each_player_sees_every_rocket_of_both_once() {
    for seed in 0..4 {
        let link = Link { jitter: std::time::Duration::from_millis(20), ..far(0.05) };
        let (mut game, mut real) = (Match::new(seed, &[link, link]), BTreeSet::new());
        let mut seen = [Sightings::default(), Sightings::default()];
        for tick in 0..500 {
            if tick < 300 && tick % 11 == 0 {
                game.keys[0].fire.tap();
            }
            game.keys[1].auto = (50..200).contains(&tick);
            game.tick();
            seen.iter_mut().enumerate().for_each(|(place, seen)| seen.look(&mut game, place));
            real.extend(game.server().rockets.iter().map(|(id, _)| id));
        }
        assert!(real.len() > 60);
        for Sightings { mut added, withdrawn, drawn } in seen {
            assert!(withdrawn.len() <= 1 && drawn.is_empty(), "seed {seed}");
            added.retain(|id| !withdrawn.contains(id));
            added.sort_unstable();
            assert!(real.iter().eq(&added), "seed {seed}");
        }
    }
}

#[test]
fn a_record_that_the_step_inserts_is_drawn_once_and_under_the_servers_id() {
    let mut game = Match::new(1, &[far(0.0)]);
    game.sim.client(game.players[0]).pitch.external.0.leaves_balls = true;
    game.server().external.0.leaves_balls = true;
    game.run(30);
    game.keys[0].fire.tap();
    let mut drawn = BTreeSet::new();
    for _ in 0..150 {
        game.tick();
        drawn.extend(game.client(0).balls.iter().map(|(id, _)| id));
    }
    assert_eq!(drawn.len(), 1);
    assert!(game.server().balls.iter().map(|(id, _)| id).eq(drawn));
}

#[test]
fn a_removal_that_the_server_does_not_make_is_undone() {
    let (mut game, mut seen) = (Match::new(1, &[far(0.0)]), Sightings::default());
    let id = game.server().rockets.insert(Rocket::default()).unwrap();
    while game.server().rockets.get(id).unwrap().age < ROCKET_TICKS - 2 {
        game.tick();
        seen.look(&mut game, 0);
    }
    assert!(seen.drawn.is_empty());
    game.server().rockets.update(id, |rocket| rocket.age(0)).unwrap();
    for _ in 0..20 {
        game.tick();
        seen.look(&mut game, 0);
    }
    assert_eq!((seen.added, seen.drawn.len(), seen.withdrawn.len()), (vec![id, id], 1, 0));
}

#[test]
fn while_no_tick_is_whole_a_predicted_spawn_and_its_removal_stand() {
    let (mut game, mut seen) = (Match::new(1, &[far(0.0)]), Sightings::default());
    let player = game.players[0];
    let hold = |game: &mut Match| {
        game.sim.server().hold(player);
        game.add_ball([-50.0, 0.0]);
    };
    hold(&mut game);
    game.run(60);
    assert!(!game.client(0).is_whole());
    game.keys[0].fire.tap();
    for tick in 0..200 {
        // The add is held back for half a second, and so is the removal.
        match tick {
            30 | 95 => game.sim.server().release(player),
            35 => hold(&mut game),
            _ => {}
        }
        game.tick();
        seen.look(&mut game, 0);
    }
    assert_eq!((seen.added.len(), seen.withdrawn.len()), (1, 0));
}

#[test]
fn a_players_spawn_is_still_its_own_after_a_reconnection() {
    use lync::prelude::*;
    let mut sim = lync::sim::Sim::<Game>::new(1, Config { approval: true, ..config() });
    let (transport, mut client, mut keys) = (sim.transport(far(0.0)), GameClient::new(), Keys::default());
    client.attach(transport);
    for tick in 0..100 {
        sim.step_server_with(|server| {
            for event in server.events() {
                if let ServerEvent::Requested { client, .. } = event {
                    server.approve(client, PlayerId(7)).unwrap();
                    let car = server.pitch.cars.spawn(PlayerId(7), Car::default()).unwrap();
                    server.pitch.cars.audience(car, To::All);
                }
            }
        });
        client.receive();
        if tick == 80 {
            keys.fire.tap();
        }
        client.pitch.input(&keys).unwrap();
        client.flush();
    }
    assert_eq!(sim.server().pitch.rockets.owned_by(PlayerId(7)).count(), 1);
    let (id, _) = sim.server().pitch.rockets.iter().next().unwrap();
    assert_eq!(sim.server().pitch.rockets.given_to(id), Owner::Player(PlayerId(7)));
}
