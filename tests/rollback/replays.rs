//! State that Lync does not own, and the test mode that finds what is not saved.

use crate::game::*;
use lync::prelude::*;
use lync::rollback::{Bodies, Divergence, External, PredictedWorld, Simulate, World, WorldStep};
use lync::sim::Sim;

#[test]
fn external_state_goes_back_with_each_replay() {
    let mut game = Match::new(1, &[far(0.05), far(0.05)]);
    let offset = |game: &mut Match| game.client(0).predicted_tick().unwrap().0 - game.client(0).external.0.steps;
    let before = offset(&mut game);
    for tick in 0..200 {
        game.keys[1].run = [(tick % 3) as i8 - 1, 0];
        game.tick();
        assert_eq!(offset(&mut game), before);
    }
    assert!(game.client(0).stats().replayed_ticks > 1000);
}

#[test]
fn the_test_mode_finds_nothing_in_a_game_that_saves_all() {
    let mut game = Match::new(1, &[far(0.05), far(0.05)]);
    for pos in [[3.0, 0.0], [20.0, 2.0], [3.0, 20.0]] {
        game.add_ball(pos);
    }
    game.client(0).check_replays(true);
    for keys in &mut game.keys {
        (keys.run, keys.auto) = ([1, 0], true);
    }
    game.run(200);
    assert_eq!(game.client(0).divergence(), None);
}

/// An engine that forgets to save its wind.
#[derive(Default)]
struct Weather {
    wind: f32,
}

impl External for Weather {
    type Saved = ();

    fn save(&self, (): &mut ()) {}

    fn load(&mut self, (): &()) {}
}

#[derive(World)]
struct Sky {
    balls: Bodies<Ball>,
}

impl Simulate for Sky {
    type Input = ();
    type Effect = ();
    type External = Weather;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        // This is far too little for the codec to tell.
        step.external.wind += 1e-9;
        for (_, ball) in self.balls.iter_mut() {
            ball.vel[1] = step.external.wind;
        }
    }
}

#[schema]
struct Windy {
    sky: PredictedWorld<Sky>,
}

#[test]
fn the_test_mode_names_the_first_field_that_depends_on_unsaved_state() {
    let mut sim = Sim::<Windy>::new(1, config());
    let player = sim.connect(far(0.0));
    sim.server().sky.balls.add(7, Ball::default()).unwrap();
    sim.run(60);
    assert_eq!(sim.client(player).sky.divergence(), None);
    sim.client(player).sky.check_replays(true);
    sim.run(1);
    let divergence @ Divergence { set, id, field, .. } = sim.client(player).sky.divergence().unwrap();
    assert_eq!((set, id, field), ("balls", 7, "vel"));
    assert!(divergence.to_string().starts_with("`balls[7].vel` differs when tick"));
}
