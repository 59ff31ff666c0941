//! Players who push things and each other.

use crate::game::*;
use lync::prelude::*;
use lync::sim::Link;
use std::collections::BTreeMap;

/// Chases a ball for ten seconds. Returns the greatest distance between a prediction of it and the server's of that tick.
fn chase(game: &mut Match) -> f32 {
    let ball = game.add_ball([3.0, 0.0]);
    game.run(60);
    game.keys[0].run = [1, 0];
    let (mut predicted, mut worst) = (BTreeMap::new(), 0.0_f32);
    for _ in 0..600 {
        game.tick();
        let client = game.client(0);
        predicted.entry(client.predicted_tick().unwrap()).or_insert(client.balls.predicted(ball).unwrap().pos);
        if let Some(&guess) = predicted.get(&(game.sim.server().tick() - 1)) {
            worst = worst.max(distance(guess, game.server().balls.get(ball).unwrap().pos));
        }
    }
    assert!(game.server().balls.get(ball).unwrap().pos[0] > 50.0);
    worst
}

#[test]
fn a_player_who_pushes_a_ball_is_never_corrected_and_replays_nothing() {
    let mut game = Match::new(1, &[far(0.0)]);
    let before = game.client(0).stats();
    assert_eq!(chase(&mut game), 0.0);
    let stats = game.client(0).stats();
    assert!(stats.checked - before.checked > 600);
    assert_eq!(stats.corrected, before.corrected);
    assert_eq!(stats.replays - before.replays, 1, "only when the ball is picked");
}

#[test]
fn loss_changes_nothing_for_a_player_who_pushes_a_ball() {
    for seed in 0..4 {
        let mut game = Match::new(seed, &[far(0.02)]);
        assert!(chase(&mut game) < 0.02, "seed {seed}");
        assert!(game.client(0).stats().corrected < 6, "seed {seed}");
    }
}

#[test]
fn the_hosts_own_player_predicts_too() {
    let mut game = Match::new(1, &[Link::default()]);
    assert_eq!(chase(&mut game), 0.0);
}

#[test]
fn another_player_is_predicted_from_its_last_input_and_so_is_drawn_in_the_present() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    game.keys[1].run = [1, 0];
    game.run(60);
    let (other, corrected) = (game.cars[1], game.client(0).stats().corrected);
    game.run(120);
    assert_eq!(game.client(0).stats().corrected, corrected, "a steady input is guessed rightly");
    let drawn = game.client(0).cars.get(other).unwrap().pos[0];
    assert!(drawn > game.server().cars.get(other).unwrap().pos[0]);
    assert!((drawn - game.client(1).cars.own().unwrap().pos[0]).abs() < 0.3);
}

#[test]
fn a_wrong_guess_fades_and_the_statistics_name_its_field_and_size() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    game.client(0).corrections().for_each(drop);
    game.keys[1].run = [1, 0];
    let (other, mut last) = (game.cars[1], 0.0);
    for _ in 0..60 {
        game.tick();
        let drawn = game.client(0).cars.get(other).unwrap().pos[0];
        assert!((0.0..2.5 * CAR_SPEED / 60.0).contains(&(drawn - last)), "from {last} to {drawn}");
        last = drawn;
    }
    let corrections = Vec::from_iter(game.client(0).corrections());
    assert_eq!(corrections.len(), 1);
    assert_eq!((corrections[0].set, corrections[0].id, corrections[0].field), ("cars", other, "pos"));
    assert!((corrections[0].size - 0.1).abs() < 0.001);
}

#[test]
fn an_error_within_a_fields_tolerance_causes_no_replay() {
    let mut game = Match::new(1, &[far(0.0)]);
    let ball = game.add_ball([3.0, 0.0]);
    game.run(60);
    for (x, replays) in [(3.008, 0), (3.02, 1)] {
        let before = game.client(0).stats();
        game.server().balls.update(ball, |ball| ball.pos([x, 0.0])).unwrap();
        game.run(40);
        assert_eq!(game.client(0).stats().replays - before.replays, replays);
    }
    assert!((game.client(0).balls.get(ball).unwrap().pos[0] - 3.02).abs() < 0.001);
}

#[test]
fn a_jump_of_the_servers_shows_at_once() {
    let mut game = Match::new(1, &[far(0.0)]);
    let car = game.cars[0];
    game.server().cars.jump(car, |car| car.pos([100.0, 0.0])).unwrap();
    for _ in 0..30 {
        game.tick();
        let x = game.client(0).cars.own().unwrap().pos[0];
        assert!(x == 0.0 || (x - 100.0).abs() < 0.001, "{x}");
    }
    assert!(game.client(0).cars.own().unwrap().pos[0] > 99.0);
}

#[test]
fn a_step_that_leaves_a_codec_is_undone_for_that_record_alone() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let [edge, other] = [game.cars[0], game.cars[1]];
    game.server().cars.jump(edge, |car| car.pos([499.0, 0.0])).unwrap();
    (game.keys[0].run, game.keys[1].run) = ([1, 0], [1, 0]);
    game.run(120);
    assert!((499.8..=500.0).contains(&game.server().cars.get(edge).unwrap().pos[0]));
    assert!(game.server().cars.get(other).unwrap().pos[0] > 10.0);
    game.keys[0].run = [-1, 0];
    game.run(60);
    assert!(game.server().cars.get(edge).unwrap().pos[0] < 496.0);
}

#[test]
fn a_player_can_be_given_another_record_to_drive_and_its_own_goes_when_it_leaves() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let (player, first) = (game.players[0], game.cars[0]);
    let second = game.server().cars.insert(Car { pos: [0.0, -30.0], ..Car::default() }).unwrap();
    game.server().cars.audience(second, To::All);
    game.server().cars.control(player, second).unwrap();
    game.run(30);
    game.keys[0].run = [1, 0];
    game.run(60);
    assert_eq!(game.client(0).cars.own_id(), Some(second));
    assert!(game.client(0).cars.own().unwrap().pos[0] > 5.0);
    assert_eq!(game.client(0).cars.get(first).unwrap().pos[0], 0.0);

    game.sim.disconnect(game.players.remove(0));
    game.run(60);
    assert!(!game.client(0).cars.contains(first) && game.client(0).cars.contains(second));
}

#[test]
fn a_client_that_connects_again_predicts_again() {
    let mut game = Match::new(1, &[far(0.0)]);
    game.add_ball([3.0, 0.0]);
    game.keys[0].run = [1, 0];
    game.run(60);
    game.sim.disconnect(game.players[0]);
    game.run(30);
    assert_eq!(game.client(0).predicted_tick(), None);
    assert_eq!(game.client(0).cars.own_id(), None);

    let client = game.sim.remove(game.players[0]);
    game.players[0] = game.sim.try_connect(client, far(0.0)).unwrap();
    let player = game.players[0];
    let car = game.server().cars.spawn(player, Car::default()).unwrap();
    game.server().cars.audience(car, To::All);
    game.run(120);
    assert_eq!(Vec::from_iter(game.client(0).cars.iter().map(|(id, _)| id)), [car]);
    assert!(game.client(0).is_whole());
    assert!(game.client(0).cars.own().unwrap().pos[0] > game.server().cars.get(car).unwrap().pos[0]);
}
