//! The bounds on a client's work and on what it is told.

use crate::game::*;
use lync::rollback::MAX_FORWARDED;
use lync::sim::Link;
use std::time::Duration;

#[test]
fn replays_that_would_pass_the_limit_are_put_off_and_still_come_right() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    game.client(0).limits().ticks_per_frame = 3;
    let before = game.client(0).stats();
    for tick in 0..300 {
        game.keys[1].run = [(tick % 2) as i8, 0];
        game.tick();
    }
    let stats = game.client(0).stats();
    assert!((600..=3 * 300 + 32).contains(&(stats.replayed_ticks - before.replayed_ticks)), "{stats:?}");
    assert!(stats.deferred > 150);
    game.keys[1].run = [0, 0];
    game.run(60);
    let other = game.cars[1];
    let real = game.server().cars.get(other).unwrap().pos;
    assert!(distance(game.client(0).cars.get(other).unwrap().pos, real) < 0.002);
}

#[test]
fn a_client_never_plays_further_than_its_window() {
    let mut game = Match::new(1, &[far(0.0)]);
    game.client(0).limits().window = Duration::from_millis(50);
    game.keys[0].run = [1, 0];
    game.run(60);
    let client = game.client(0);
    assert_eq!(client.predicted_tick().unwrap().since(client.confirmed_tick().unwrap()), 3);
    assert!(client.cars.own().unwrap().pos[0] > 4.0);
}

#[test]
fn more_players_than_one_report_holds_take_turns_up_to_the_limit() {
    let mut sim = lync::sim::Sim::new(1, config());
    let players = Vec::from_iter((0..MAX_FORWARDED + 9).map(|_| sim.connect(Link::default())));
    let mut game = Match { sim, players: vec![players[0]], cars: Vec::new(), keys: vec![Keys::default()] };
    for &player in &players {
        let car = game.server().cars.spawn(player, Car::default()).unwrap();
        game.server().cars.audience(car, players[0]);
    }
    game.run(40);
    assert_eq!(game.client(0).external.0.secrets.len(), MAX_FORWARDED + 1);
}
