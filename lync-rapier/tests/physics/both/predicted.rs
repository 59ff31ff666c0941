//! The physics in a predicted world, on the simulator.

use super::*;
use lync::rollback::{Bodies, External, PredictedWorld, Simulate, World, WorldStep};
use lync::sim::{Link, Sim};
use std::time::Duration;

/// Players roll balls to the right, where boxes stand. A client picks none of the boxes.
#[derive(World)]
struct Yard {
    balls: Bodies<Thing>,
    boxes: Bodies<Thing>,
}

impl Simulate for Yard {
    type Input = bool;
    type Effect = ();
    type External = Engine;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        for input in step.inputs().iter().filter(|input| ***input) {
            if let Some((_, ball)) = self.balls.driven_mut(input) {
                ball.linvel += at(0.3, 0.0);
            }
        }
        step.external.physics.step(step.dt, [&mut self.balls, &mut self.boxes]);
    }

    fn pick(&mut self, _: ClientId) {
        self.balls.predict_all();
    }
}

/// The physics, with a fault that a test can turn on.
#[derive(Default)]
struct Engine {
    physics: glue::Physics<Floor>,
    fails_to_load: bool,
}

impl External for Engine {
    type Saved = glue::Saved;

    fn save(&self, into: &mut Self::Saved) {
        self.physics.save(into);
    }

    fn load(&mut self, from: &Self::Saved) {
        if !self.fails_to_load {
            self.physics.load(from);
        }
    }
}

#[schema]
struct Game {
    yard: PredictedWorld<Yard>,
}

struct Rig {
    sim: Sim<Game>,
    player: ClientId,
    /// The server's boxes and then its ball after each tick, and what the player first made of them.
    truths: BTreeMap<Tick, Vec<Thing>>,
    guesses: BTreeMap<Tick, Vec<Option<Thing>>>,
    ball: i64,
    boxes: Vec<i64>,
}

impl Rig {
    /// A player who joins when these boxes have come to rest, and has then been in the game for two seconds.
    fn new(boxes: impl IntoIterator<Item = Thing>) -> Self {
        let mut sim = Sim::<Game>::new(7, Config { tick_hz: 60, ..Config::default() });
        let boxes = Vec::from_iter(boxes.into_iter().map(|thing| sim.server().yard.boxes.insert(thing).unwrap()));
        sim.run(60);
        let player = sim.connect(Link { latency: Duration::from_millis(75), loss: 0.02, ..Link::default() });
        let ball = sim.server().yard.balls.spawn(player, Thing::new(Kind::Ball, -4.0, 0.5)).unwrap();
        let mut rig = Self { sim, player, truths: BTreeMap::new(), guesses: BTreeMap::new(), ball, boxes };
        rig.run(120, false);
        rig.guesses.clear();
        rig
    }

    fn run(&mut self, ticks: usize, pushes: bool) {
        for _ in 0..ticks {
            self.sim.step_server();
            self.sim.step_clients_with(|_, client| client.yard.input(&pushes).unwrap());
            let (server, client) = self.sim.both(self.player);
            let truths =
                self.boxes.iter().map(|&id| server.yard.boxes.get(id)).chain([server.yard.balls.get(self.ball)]);
            self.truths.insert(server.tick() - 1, truths.flatten().cloned().collect());
            let guesses = self.boxes.iter().map(|&id| client.yard.boxes.predicted(id));
            let guesses = guesses.chain([client.yard.balls.predicted(self.ball)]).map(Option::<&Thing>::cloned);
            if let Some(tick) = client.yard.predicted_tick() {
                self.guesses.entry(tick).or_insert_with(|| guesses.collect());
            }
        }
    }

    fn client(&mut self) -> &mut GameClient {
        self.sim.client(self.player)
    }

    fn predicted_boxes(&mut self) -> Vec<bool> {
        let client = self.sim.client(self.player);
        self.boxes.iter().map(|&id| client.yard.boxes.is_predicted(id)).collect()
    }

    /// The worst of the player's first guesses of a position.
    fn worst_error(&self) -> f32 {
        let ticks = self.guesses.iter().filter_map(|(tick, guesses)| Some(guesses.iter().zip(self.truths.get(tick)?)));
        let errors =
            ticks.flatten().filter_map(|(guess, truth)| Some(guess.as_ref()?.position.distance(truth.position)));
        errors.max_by(f32::total_cmp).unwrap()
    }
}

#[test]
fn what_a_ball_runs_into_is_predicted_from_that_very_tick_until_nothing_pushes_it() {
    let mut rig =
        Rig::new([(Kind::Box, 0.0), (Kind::Ball, 1.005), (Kind::Box, 70.0)].map(|(kind, x)| Thing::new(kind, x, 0.5)));
    assert_eq!(rig.predicted_boxes(), [false; 3]);
    rig.run(50, true);
    assert_eq!(rig.predicted_boxes(), [true, true, false]);
    rig.run(30, false);
    assert!(rig.truths.last_key_value().unwrap().1[1].position.x > 2.0);
    assert!(rig.worst_error() < 0.02, "{}", rig.worst_error());

    let (server, ball) = (rig.sim.server(), rig.ball);
    server.yard.balls.remove(ball).unwrap();
    rig.run(200, false);
    assert_eq!(rig.predicted_boxes(), [false; 3]);
}

#[test]
fn a_ball_rests_on_an_unpredicted_box_and_both_fall_asleep() {
    let mut rig = Rig::new(stack(0.0, 2));
    let (ball, top) = (rig.ball, rig.truths.last_key_value().unwrap().1[1].position);
    rig.sim.server().yard.balls.jump(ball, |ball| ball.position(top + at(0.0, 1.0))).unwrap();
    rig.run(150, false);
    assert_eq!(rig.predicted_boxes(), [false; 2]);
    assert!((rig.client().yard.balls.own().unwrap().position.y - 2.5).abs() < 0.02);
    assert_eq!(rig.client().yard.external.physics.world().active_bodies().count(), 0);
}

#[test]
fn a_write_of_the_servers_is_corrected_once_and_the_prediction_is_right_again() {
    let mut rig = Rig::new(stack(30.0, 1));
    let ball = rig.ball;
    rig.sim.server().yard.balls.update(ball, |ball| ball.linvel(at(3.0, 8.0))).unwrap();
    rig.run(20, false);
    assert!(rig.worst_error() > 0.5);
    assert!(rig.client().yard.corrections().any(|correction| correction.field == "linvel" && correction.size > 7.0));
    rig.guesses.clear();
    rig.run(120, false);
    assert!(rig.worst_error() < 0.01, "{}", rig.worst_error());
}

#[test]
fn the_test_mode_finds_no_divergence_while_a_stack_falls_unless_the_engine_is_not_loaded() {
    for fails_to_load in [false, true] {
        let mut rig = Rig::new(stack(-2.0, 3));
        rig.client().yard.external.fails_to_load = fails_to_load;
        rig.client().yard.check_replays(true);
        rig.run(40, true);
        assert_eq!(rig.predicted_boxes(), [true; 3]);
        assert_eq!(rig.client().yard.divergence().is_some(), fails_to_load, "{:?}", rig.client().yard.divergence());
    }
}
