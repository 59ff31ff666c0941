//! What a client must not learn from a world.

use crate::game::*;
use lync::prelude::*;

/// The digest of all that the first player is sent, while `act` says what the second does in each tick.
fn digest(is_hidden: bool, act: impl Fn(usize, &mut Keys)) -> u64 {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let (spy, car) = (game.players[1], game.cars[1]);
    if is_hidden {
        game.server().cars.audience(car, spy);
    }
    // A rocket of the hidden player's is in plain sight, which must not make its inputs so.
    let rocket = game.server().rockets.insert(Rocket::default()).unwrap();
    game.server().rockets.give(rocket, spy).unwrap();
    for tick in 0..100 {
        act(tick, &mut game.keys[1]);
        game.tick();
    }
    game.sim.digest(game.players[0])
}

#[test]
fn a_hidden_players_inputs_make_no_difference_to_what_a_client_is_sent() {
    let wander = |tick: usize, keys: &mut Keys| keys.run = [(tick / 7 % 3) as i8 - 1, 0];
    assert_eq!(digest(true, wander), digest(true, |_, _| ()));
    assert_ne!(digest(false, wander), digest(false, |_, _| ()));
}

#[test]
fn what_the_game_blanks_in_an_input_is_not_forwarded() {
    assert_eq!(digest(false, |tick, keys| keys.secret = tick as u32), digest(false, |_, _| ()));
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    (game.keys[0].secret, game.keys[1].secret) = (1, 2);
    game.run(30);
    let [ada, bob] = [game.players[0], game.players[1]];
    assert_eq!(game.server().external.0.secrets, [(ada, 1), (bob, 2)]);
    assert_eq!(game.client(0).external.0.secrets, [(ada, 1), (bob, 0)]);
}

#[test]
fn a_player_who_drives_a_hidden_record_too_is_not_forwarded() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let (ada, bob, car) = (game.players[0], game.players[1], game.cars[1]);
    let ball = game.add_ball([0.0, 40.0]);
    game.server().balls.control(bob, ball).unwrap();
    game.run(30);
    assert_eq!(game.client(0).external.0.secrets.len(), 2);
    game.server().cars.audience(car, bob);
    game.run(30);
    assert_eq!(game.client(0).external.0.secrets, [(ada, 0)]);
}

#[test]
fn a_hidden_records_effects_are_not_heard_and_its_private_fields_not_seen() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let (bob, car) = (game.players[1], game.cars[1]);
    assert_eq!(game.client(0).cars.predicted(car).unwrap().ammo, None);
    assert_eq!(game.client(1).cars.own().unwrap().ammo, Some(9));
    game.server().cars.audience(car, bob);
    game.keys[1].fire.tap();
    game.run(40);
    assert_eq!(game.client(0).effects().count(), 0);
    assert_eq!(game.client(1).effects().count(), 2);
}

#[test]
fn a_held_client_is_told_of_no_input_or_effect() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let ada = game.players[0];
    game.sim.server().hold(ada);
    game.keys[1].fire.tap();
    game.run(90);
    assert_eq!(game.client(0).effects().count(), 0);
    assert_eq!(game.client(0).external.0.secrets, [(ada, 0)]);
    game.sim.server().release(ada);
    game.run(60);
    assert_eq!(game.client(0).external.0.secrets.len(), 2);
}

#[test]
fn a_grid_decides_whose_inputs_are_forwarded() {
    use lync::rollback::{Bodies, PredictedWorld, Simulate, World, WorldStep};

    #[replicate]
    #[derive(Clone)]
    struct Walker {
        #[lync(quant(-500.0..=500.0, step = 0.01), newest, linear)]
        pos: [f32; 2],
    }
    #[derive(World)]
    struct Town {
        walkers: Bodies<Walker>,
    }
    impl Simulate for Town {
        type Input = bool;
        type Effect = ();
        type External = lync::rollback::Cloned<usize>;

        fn step(&mut self, step: &mut WorldStep<Self>) {
            step.external.0 = step.inputs().len();
            for input in step.inputs() {
                if let Some((_, walker)) = self.walkers.driven_mut(input).filter(|_| **input) {
                    walker.pos[0] += 1.0;
                }
            }
        }
    }
    #[schema]
    struct Streets {
        town: PredictedWorld<Town>,
    }

    let mut sim = lync::sim::Sim::<Streets>::new(1, config());
    let [ada, bob] = [(); 2].map(|()| sim.connect(far(0.0)));
    let walkers = &mut sim.server().town.walkers;
    walkers.on_grid_as_viewers(lync::Grid::new(10.0, 15.0), |walker| walker.pos);
    walkers.spawn(ada, Walker { pos: [0.0, 0.0] }).unwrap();
    walkers.spawn(bob, Walker { pos: [-100.0, 0.0] }).unwrap();
    let mut known = Vec::new();
    for _ in 0..250 {
        sim.step_server();
        sim.step_clients_with(|id, client| client.town.input(&(id == bob)).unwrap());
        known.push(sim.client(ada).town.external.0.max(1));
    }
    known.dedup();
    assert_eq!(known, [1, 2, 1]);
}

#[test]
fn a_record_that_a_step_adds_in_an_area_is_seen_and_heard_only_there() {
    use lync::Area;
    use lync::rollback::{Bodies, PredictedWorld, Simulate, World, WorldStep};

    #[derive(World)]
    struct House {
        balls: Bodies<Ball>,
    }
    impl Simulate for House {
        type Input = bool;
        type Effect = ();
        type External = ();

        fn step(&mut self, step: &mut WorldStep<Self>) {
            for input in step.inputs().iter().filter(|input| input.pressed(|&throw| throw)) {
                let ball = step.spawn(&mut self.balls, input, Ball::default());
                self.balls.move_to(ball, Area(1));
                step.emit(&self.balls, ball, ());
            }
        }
    }
    #[schema]
    struct Rooms {
        house: PredictedWorld<House>,
    }

    let mut sim = lync::sim::Sim::<Rooms>::new(1, config());
    let players = [(); 3].map(|()| sim.connect(far(0.0)));
    for (player, area) in players.into_iter().zip([1, 1, 2]) {
        sim.server().add_to_group(Area(area), player);
    }
    for tick in 0..100 {
        sim.step_server();
        sim.step_clients_with(|id, client| client.house.input(&(id == players[0] && tick == 50)).unwrap());
    }
    let known =
        players.map(|player| (sim.client(player).house.balls.len(), sim.client(player).house.effects().count()));
    assert_eq!(known, [(1, 2), (1, 2), (0, 0)]);
}
