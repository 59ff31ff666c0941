//! A record that changes hands is drawn with no leap and no step back.

use crate::game::*;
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
