//! Sounds that a step makes.

use crate::game::*;
use lync::prelude::*;
use lync::rollback::{EffectId, EffectStatus, EffectStatus::*};
use lync::sim::Link;
use std::collections::BTreeMap;

/// What has become of each shot that a player has heard.
type Shots = BTreeMap<EffectId, Vec<EffectStatus>>;

fn listen(game: &mut Match, place: usize, shots: &mut Shots) {
    for event in game.client(place).effects().filter(|event| event.effect.effect == Sound::Shot) {
        assert_eq!(event.effect.set, "cars");
        shots.entry(event.id).or_default().push(event.status);
    }
}

#[test]
fn an_effect_is_fired_at_once_and_once_however_often_its_tick_is_replayed() {
    let (mut game, mut shots) = (Match::new(1, &[far(0.0)]), Shots::new());
    game.client(0).check_replays(true);
    game.keys[0].fire.tap();
    game.tick();
    listen(&mut game, 0, &mut shots);
    assert!(shots.values().eq([&[Fired]]));
    game.run(60);
    listen(&mut game, 0, &mut shots);
    assert!(shots.values().eq([&[Fired, Confirmed]]));
    assert!(game.client(0).stats().replays > 60);
}

#[test]
fn an_effect_that_the_server_does_not_make_is_cancelled() {
    let (mut game, mut shots) = (Match::new(1, &[far(0.0)]), Shots::new());
    game.server().external.0.is_jammed = true;
    game.keys[0].fire.tap();
    game.run(60);
    listen(&mut game, 0, &mut shots);
    assert!(shots.values().eq([&[Fired, Cancelled]]));
}

#[test]
fn on_a_bad_link_everyone_hears_each_real_shot_once() {
    for seed in 0..4 {
        let link = Link { jitter: std::time::Duration::from_millis(20), ..far(0.1) };
        let (mut game, mut heard) = (Match::new(seed, &[link, link]), [Shots::new(), Shots::new()]);
        for tick in 0..500 {
            if tick < 300 && tick % 5 == 0 {
                game.keys[0].fire.tap();
            }
            game.tick();
            heard.iter_mut().enumerate().for_each(|(place, shots)| listen(&mut game, place, shots));
        }
        for shots in heard {
            assert_eq!(shots.len(), 60, "seed {seed}");
            assert!(shots.values().all(|shot| shot == &[Fired, Confirmed]), "seed {seed}");
        }
    }
}

#[test]
fn the_effect_of_a_record_that_its_step_removes_is_heard() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    game.keys[0].fire.tap();
    game.run(120);
    for place in 0..2 {
        let bangs = game.client(place).effects().filter(|event| event.effect.effect == Sound::Bang);
        assert!(bangs.map(|event| event.status).eq([Fired, Confirmed]));
    }
}

#[test]
fn the_effect_of_a_press_is_fired_once_however_late_the_press_arrives() {
    for seed in 0..4 {
        let (mut game, mut shots) = (Match::new(seed, &[far(0.0)]), Shots::new());
        // The way down has runs of losses, so that the confirmed tick moves on in leaps.
        game.sim.cable(game.players[0]).set_links(Link { burst: 8.0, ..far(0.3) }, far(1.0));
        game.keys[0].fire.tap();
        game.run(25);
        game.sim.cable(game.players[0]).set_links(Link { burst: 8.0, ..far(0.3) }, far(0.0));
        game.run(240);
        listen(&mut game, 0, &mut shots);
        assert!(shots.values().eq([&[Fired, Confirmed]]), "seed {seed}: {shots:?}");
    }
}

#[test]
fn an_effect_of_the_last_tick_before_a_shutdown_is_heard() {
    let (mut game, mut shots) = (Match::new(1, &[far(0.0), far(0.0)]), [Shots::new(), Shots::new()]);
    let (car, mut is_over) = (game.cars[0], false);
    game.keys[0].fire.tap();
    for _ in 0..60 {
        let server = game.sim.server();
        server.receive();
        server.pitch.step().for_each(drop);
        if !is_over && server.pitch.cars.get(car).is_some_and(|car| car.shots == 1) {
            server.shut_down();
            is_over = true;
        }
        game.tick();
        shots.iter_mut().enumerate().for_each(|(place, shots)| listen(&mut game, place, shots));
    }
    assert!(!game.sim.client(game.players[1]).is_connected());
    assert!(shots.iter().all(|shots| shots.values().eq([&[Fired, Confirmed]])), "{shots:?}");
}
