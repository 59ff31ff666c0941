//! The state that a client is corrected from.

use crate::game::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::collections::BTreeMap;
use std::time::Duration;

/// What one client confirmed while the server nudged balls at random.
#[derive(Debug, Default)]
struct Tally {
    whole: usize,
    partial: usize,
    /// The frames in which the latest values, unlike the confirmed ones, were not those of any one tick.
    mixed: usize,
}

fn nudge(mut game: Match, link: Link, balls: usize, each_tick: usize) -> Tally {
    let ids = Vec::from_iter((0..balls).map(|place| game.add_ball([50.0, place as f32 * 0.25])));
    game.run(240);
    game.sim.set_link(game.players[0], link);
    let (mut rng, mut history) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    let (mut tally, mut last) = (Tally::default(), Tick::ZERO);
    let round = |ball: &Ball| (ball.pos[0] * 10.0).round() as i32;
    for _ in 0..400 {
        for _ in 0..each_tick {
            let x = rng.i32(500..4000) as f32 / 10.0;
            game.server().balls.edit(ids[rng.usize(..balls)], |ball| ball.pos[0] = x).unwrap();
        }
        let tick = game.sim.server().tick();
        history.insert(tick, Vec::from_iter(ids.iter().map(|&id| round(game.server().balls.get(id).unwrap()))));
        game.tick();
        let client = game.client(0);
        let confirmed = client.confirmed_tick().unwrap();
        let latest = Vec::from_iter(ids.iter().map(|&id| round(client.balls.latest().get(id).unwrap())));
        let Some(truth) = history.get(&confirmed) else { continue };
        tally.mixed += usize::from(!history.values().any(|truth| *truth == latest));
        if std::mem::replace(&mut last, confirmed) == confirmed {
            continue;
        }
        if client.is_whole() {
            assert_eq!(&Vec::from_iter(client.balls.all_confirmed().map(|(_, ball)| round(ball))), truth);
            tally.whole += 1;
        } else {
            tally.partial += 1;
        }
    }
    tally
}

#[test]
fn the_confirmed_state_is_that_of_one_tick_though_datagrams_are_lost_and_overtaken() {
    for seed in 0..3 {
        let link = Link { jitter: Duration::from_millis(12), ..far(0.1) };
        let tally = nudge(Match::new(seed, &[far(0.0)]), link, 400, 70);
        assert!(tally.whole > 200 && tally.partial == 0 && tally.mixed > 0, "seed {seed}: {tally:?}");
    }
}

#[test]
fn a_client_makes_do_with_parts_while_the_budget_binds() {
    let sim = Sim::new(1, Config { budget: 1200, ..config() });
    let tally = nudge(Match::with(sim, &[far(0.0)]), far(0.0), 800, 200);
    assert!(tally.partial > 300, "{tally:?}");
}

#[test]
fn whole_ticks_return_within_a_second_of_an_outage() {
    let mut game = Match::new(1, &[far(0.0)]);
    let ball = game.add_ball([3.0, 0.0]);
    game.keys[0].run = [1, 0];
    game.run(60);
    game.sim.set_link(game.players[0], far(1.0));
    game.run(180);
    let client = game.client(0);
    assert!((30..=60).contains(&client.predicted_tick().unwrap().since(client.confirmed_tick().unwrap())));
    game.sim.set_link(game.players[0], far(0.0));
    game.run(60);
    assert!(game.client(0).is_whole());
    assert!(game.sim.server().tick().since(game.client(0).confirmed_tick().unwrap()) < 8);
    game.keys[0].run = [0, 0];
    game.run(120);
    let real = game.server().balls.get(ball).unwrap().pos;
    assert!(distance(game.client(0).balls.get(ball).unwrap().pos, real) <= 0.01);
}

#[test]
fn a_world_at_rest_costs_a_few_bytes_a_tick_whatever_its_size() {
    let costs = [1, 2000].map(|balls| {
        let mut game = Match::new(1, &[far(0.0), far(0.0)]);
        for place in 0..balls {
            let ball = game.add_ball([50.0, place as f32 * 0.1]);
            game.server().balls.update(ball, |ball| ball.vel([1.0, 0.0])).unwrap();
        }
        game.run(120);
        let before = game.sim.bytes_sent(game.players[0]);
        game.run(60);
        (game.sim.bytes_sent(game.players[0]) - before) / 60
    });
    assert!(costs[0] < 32 && costs[1] <= costs[0] + 1, "{costs:?}");
}

/// The stream and the datagrams overtake each other, while rockets come and go and a reference follows them.
#[test]
fn a_whole_tick_has_its_own_references_and_the_last_values_of_what_the_next_removes() {
    let link = Link { jitter: Duration::from_millis(60), ..far(0.0) };
    let (mut game, mut history, mut whole) = (Match::new(1, &[far(0.0), link]), BTreeMap::new(), 0);
    (game.keys[0].auto, game.keys[0].run) = (true, [1, 0]);
    let car = game.cars[0];
    for _ in 0..600 {
        let tick = game.sim.server().tick();
        game.tick();
        let server = game.server();
        let ages = BTreeMap::from_iter(server.rockets.iter().map(|(id, rocket)| (id, rocket.age)));
        history.insert(tick, (server.cars.get(car).unwrap().shots, ages));
        let client = game.client(1);
        let Some(truth) = client.confirmed_tick().and_then(|tick| history.get(&tick)) else { continue };
        if client.is_whole() {
            let ages = BTreeMap::from_iter(client.rockets.all_confirmed().map(|(id, rocket)| (id, rocket.age)));
            assert_eq!(&(client.cars.confirmed(car).unwrap().shots, ages), truth);
            whole += 1;
        }
    }
    assert!(whole > 400, "{whole}");
}
