//! A record that changes hands is drawn with no leap and no step back.

use crate::game::*;
use lync::motion::Smooth;
use lync::objects::{Callee, Objects, Orphan};
use lync::prelude::*;
use lync::sim::{Sim, Turn};

const CAR: i64 = 7;

/// The least and the greatest step of a path, in units of `pace`.
fn steps(path: &[f32], pace: f32) -> (f32, f32) {
    let steps = path.windows(2).map(|pair| (pair[1] - pair[0]) / pace);
    steps.fold((f32::MAX, f32::MIN), |(least, most), step| (least.min(step), most.max(step)))
}

/// What a player sees of a car that rolls at full speed, which it drives from the second second to the fourth.
/// `on_change` runs in the two ticks in which the car changes hands.
fn drive(latency: u64, frame_hz: f64, on_change: fn(&mut GameServer)) -> Vec<f32> {
    let mut sim = Sim::<Game>::new(1, Config::default());
    let (player, mut path, mut ticks) = (sim.connect(steady(latency)), Vec::new(), 0);
    sim.set_frame_rate(player, frame_hz);
    sim.run_for(ms(5000), |_| ());
    sim.server().heroes.add(CAR, Hero { velocity: [SPEED, 0.0], ..Hero::default() }).unwrap();
    sim.run_for(ms(8000), |turn| match turn {
        Turn::Server(server) => {
            ticks += 1;
            match ticks {
                60 => server.heroes.control(player, CAR).unwrap(),
                120 => server.heroes.release(player),
                _ => {}
            }
            if ticks == 60 || ticks == 120 {
                on_change(server);
            }
            if server.heroes.controller(CAR).is_none() {
                server.heroes.edit(CAR, |car| car.pos[0] += SPEED / 30.0).unwrap();
            }
        }
        Turn::Client(_, client) => {
            client.heroes.input(&running(1.0)).unwrap();
            let Some(car) = client.heroes.get(CAR).filter(|_| ticks > 45) else { return };
            assert!(client.heroes.own().is_none_or(|own| own == car));
            assert!(client.heroes.iter().eq([(CAR, car)]) && client.heroes.redrawn().all(|it| it == (CAR, Some(car))));
            path.push(car.pos[0]);
        }
    });
    let (server, client) = sim.both(player);
    assert_eq!(client.heroes.get(CAR), client.heroes.drawn().get(CAR), "the blend has ended");
    assert!(client.heroes.get(CAR).unwrap().pos[0] < server.heroes.get(CAR).unwrap().pos[0]);
    path
}

#[test]
fn taking_and_leaving_control_of_a_moving_record_is_blended() {
    for (latency, frame_hz) in [(10, 60.0), (75, 30.0), (75, 144.0), (200, 60.0)] {
        // Positions are rounded to over half of a tick's movement.
        let (least, most) = steps(&drive(latency, frame_hz, |_| ()), SPEED / frame_hz as f32);
        assert!(least >= -1e-3 && most < 1.9, "{latency} ms at {frame_hz} Hz: steps from {least} to {most}");
    }
}

#[test]
fn a_teleport_in_the_tick_of_a_handover_is_not_swept_through() {
    let teleport = |server: &mut GameServer| {
        let x = server.heroes.get(CAR).unwrap().pos[0];
        server.heroes.jump(CAR, |car| car.pos([x + 200.0, 0.0])).unwrap();
    };
    let path = drive(75, 60.0, teleport);
    assert!(path.iter().all(|x| x % 200.0 < 50.0) && path[path.len() - 1] > 400.0);
}

#[schema]
pub struct Yard {
    pub balls: Smooth<Ball, Objects<Ball, u32>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Afterwards {
    RollsOn,
    Stops,
    Teleports,
}

/// What a player sees of a ball that rolls a unit a tick, and that is its own from the second second to the fourth.
fn roll(afterwards: Afterwards, reads_what_is_drawn: bool) -> Vec<f32> {
    let mut sim = Sim::<Yard>::new(1, Config::default());
    let (player, mut path) = (sim.connect(steady(50)), Vec::new());
    sim.server().balls.place(0, ball(0.0), Orphan::Return).unwrap();
    for tick in 0..240 {
        sim.step_server_with(|server| {
            if tick == 60 {
                server.balls.give(0, player).unwrap();
            }
            if tick == 120 && afterwards != Afterwards::Stops {
                server.balls.give(0, Owner::Server).unwrap();
            }
            if tick == 120 && afterwards == Afterwards::Teleports {
                server.balls.jump(0, |ball| ball.x(1000.0)).unwrap();
            }
            if tick < 60 || tick >= 120 && afterwards == Afterwards::RollsOn {
                server.balls.edit(0, |ball| ball.x += 1.0).unwrap();
            }
        });
        sim.step_clients_with(|_, client| {
            if afterwards == Afterwards::Stops && tick == 120 {
                client.balls.hand_over(0, None).unwrap();
            }
            if client.balls.owns(0) && (tick < 120 || afterwards != Afterwards::Stops) {
                let from = if reads_what_is_drawn { client.balls.get(0) } else { client.balls.latest().get(0) };
                let x = from.unwrap().x + 1.0;
                client.balls.update(0, |ball| ball.x(x)).unwrap();
            }
            path.extend(client.balls.get(0).filter(|_| tick > 45).map(|ball| ball.x));
        });
    }
    path
}

#[test]
fn an_object_is_blended_for_the_player_who_gains_it_and_loses_it() {
    for afterwards in [Afterwards::RollsOn, Afterwards::Stops] {
        for reads_what_is_drawn in [false, true] {
            let (least, most) = steps(&roll(afterwards, reads_what_is_drawn), 1.0);
            assert!(least >= -1e-3 && most < 2.1, "steps from {least} to {most}");
        }
    }
}

#[test]
fn an_object_that_is_taken_and_teleported_is_not_swept_across_the_map() {
    let path = roll(Afterwards::Teleports, false);
    assert!(path.iter().all(|&x| x < 150.0 || x == 1000.0) && path[path.len() - 1] == 1000.0);
}

#[test]
fn a_call_can_be_read_when_the_drawing_reaches_its_tick() {
    let mut sim = Sim::<Yard>::new(1, Config::default());
    let (player, mut x, mut read) = (sim.connect(steady(50)), 0, Vec::new());
    sim.client(player).clock().set_delay(Some(ms(200)));
    sim.server().balls.place(0, ball(0.0), Orphan::Return).unwrap();
    sim.run(150);
    sim.run_for(ms(2000), |turn| match turn {
        Turn::Server(server) if x < 30 => {
            x += 1;
            server.balls.update(0, |ball| ball.x(x as f32)).unwrap();
            server.balls.call(0, Callee::Everyone, x).unwrap();
        }
        Turn::Server(_) => {}
        Turn::Client(_, client) => {
            let (drawn, tick) = (client.balls.get(0).unwrap().x, client.balls.render_time().tick());
            read.extend(client.balls.calls_through(tick).map(|call| (call.call, drawn as u32)));
        }
    });
    assert_eq!(read, Vec::from_iter((1..=30).map(|x| (x, x))));
}
