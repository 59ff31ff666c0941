//! What an owner moves is played out at the owner's pace, in a set that is drawn smoothly.

use crate::game::*;
use lync::motion::Interpolated;
use lync::sim::Turn;
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Boat {
    #[lync(quant(-4000.0..=4000.0, step = 0.01), newest, linear)]
    x: f32,
    #[lync(quant(0.0..=6.3, step = 0.001), newest, angular)]
    heading: f32,
    #[lync(quant(0.0..=4000.0, step = 0.01), linear)]
    depth: f32,
    shots: u16,
}

#[schema]
struct Lake {
    boats: Interpolated<Objects<Boat, f32>>,
    plain: Objects<Boat>,
}

/// One unit in a tick.
const SPEED: f32 = 30.0;

fn link(jitter: u64, loss: f64) -> Link {
    Link { latency: Duration::from_millis(30), jitter: Duration::from_millis(jitter), loss, ..Link::default() }
}

fn lake(seed: u64, uplink: Link) -> (Sim<Lake>, [ClientId; 2], i64) {
    let mut sim = Sim::<Lake>::new(seed, Config::default());
    let [ann, bob] = [uplink, link(0, 0.0)].map(|link| sim.connect(link));
    let id = sim.server().boats.spawn_for(ann, Boat::default(), Orphan::Return).unwrap();
    sim.run(100);
    (sim, [ann, bob], id)
}

/// Ann sails for ten seconds at her frame rates, which take turns, and then rests for two. `also` runs in each of her
/// frames. Returns where the server had the boat in each tick, and where Bob drew it in each frame.
fn sail(
    sim: &mut Sim<Lake>,
    ([ann, _], id): ([ClientId; 2], i64),
    frame_rates: &[f64],
    mut also: impl FnMut(&mut LakeClient, f32),
) -> (Vec<f32>, Vec<f32>) {
    let (start, mut held, mut drawn) = (sim.client(ann).now(), Vec::new(), Vec::new());
    for &hz in frame_rates.iter().cycle().take(120) {
        sim.set_frame_rate(ann, hz);
        sim.run_for(Duration::from_millis(100), |turn| match turn {
            Turn::Server(server) => {
                server.boats.referee(|_| Verdict::Usual);
                held.push(server.boats.get(id).unwrap().x);
            }
            Turn::Client(who, client) if who == ann => {
                let x = SPEED * (client.now() - start).as_secs_f32().min(10.0);
                client.boats.update(id, |boat| boat.x(x)).unwrap();
                also(client, x);
            }
            Turn::Client(_, client) => drawn.push(client.boats.get(id).unwrap().x),
        });
    }
    (held, drawn)
}

/// How many steps are over 30% off, once the first second has shown what the link is like.
fn uneven(path: &[f32], step: f32) -> usize {
    let middle = path.windows(2).filter(|pair| (30.0..290.0).contains(&pair[0]));
    middle.filter(|pair| ((pair[1] - pair[0]) / step - 1.0).abs() > 0.3).count()
}

#[test]
fn steady_motion_is_drawn_steadily_at_any_frame_rate_over_jitter_and_loss() {
    let mut faults = Vec::new();
    for rates in [&[20.0][..], &[30.0], &[60.0], &[144.0], &[24.0, 90.0, 41.0]] {
        for (seed, (jitter, loss)) in (1..).zip([(0, 0.0), (10, 0.0), (30, 0.0), (10, 0.05)]) {
            let (mut sim, clients, id) = lake(seed, link(jitter, loss));
            let (held, drawn) = sail(&mut sim, (clients, id), rates, |_, _| ());
            let counts = (uneven(&held, 1.0), uneven(&drawn, 0.5));
            let allowed = if loss > 0.0 { 6 } else { 1 };
            if counts.0 > allowed || counts.1 > 3 * allowed {
                faults.push(format!("{rates:?} Hz, {jitter} ms, loss {loss}: {counts:?} ticks and frames are uneven"));
            }
            assert!(held.is_sorted() && drawn.last() == Some(&300.0), "{rates:?} Hz, {jitter} ms, loss {loss}");
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_pace_holds_when_the_server_is_slow_or_the_owners_clock_drifts() {
    for (tick_rate, clock_rate) in [(25.5, 1.0), (30.0, 1.002), (30.0, 0.998)] {
        let (mut sim, clients, id) = lake(1, link(10, 0.0));
        sim.set_tick_rate(tick_rate);
        sim.cable(clients[0]).set_clock_rate(clock_rate);
        let (held, _) = sail(&mut sim, (clients, id), &[60.0], |_, _| ());
        // Drift brings the first write that ever misses its tick, which no delay could have been ready for.
        assert!(uneven(&held, SPEED / tick_rate as f32) <= 1, "{tick_rate} Hz, clock {clock_rate}");
    }
}

#[test]
fn the_pace_holds_after_a_rest_in_which_the_owners_clock_has_fallen_behind() {
    let (mut sim, clients, id) = lake(1, link(10, 0.0));
    sim.cable(clients[0]).set_clock_rate(0.99);
    for _ in 0..5 {
        sim.client(clients[0]).boats.edit(id, |boat| boat.x += 1.0).unwrap();
        sim.step();
    }
    sim.run(150);
    let (held, _) = sail(&mut sim, (clients, id), &[24.0], |_, _| ());
    assert!(uneven(&held, 1.0) <= 1, "{held:?}");
}

#[test]
fn calls_and_ordinary_writes_keep_their_place_in_the_motion_and_do_not_jolt_it() {
    let (mut sim, [ann, _], id) = lake(1, link(30, 0.0));
    let (mut held, mut calls, mut frame) = (Vec::new(), Vec::new(), 0_u16);
    sim.run_for(Duration::from_secs(10), |turn| match turn {
        Turn::Server(server) => {
            server.boats.referee(|request| {
                if let Action::Call(_, &x) = request.action {
                    assert!((request.record.x - x).abs() < 0.01, "a call made at {x} came at {}", request.record.x);
                    assert_eq!(f32::from(request.record.shots), 2.0 * x);
                    calls.push(x);
                }
                Verdict::Usual
            });
            held.push(server.boats.get(id).unwrap().x);
        }
        Turn::Client(who, client) if who == ann => {
            frame += 1;
            client.boats.update(id, |boat| boat.x(f32::from(frame) / 2.0).shots(frame)).unwrap();
            if frame % 7 == 0 {
                client.boats.call(id, Callee::Server, f32::from(frame) / 2.0).unwrap();
            }
        }
        Turn::Client(..) => {}
    });
    assert!(calls.len() > 80 && calls.is_sorted());
    assert!(uneven(&held, 1.0) <= 1, "{held:?}");
}

#[test]
fn ordinary_fields_and_angles_are_played_evenly_too() {
    let (mut sim, [ann, _], id) = lake(1, link(20, 0.0));
    sim.set_frame_rate(ann, 20.0);
    let (mut frame, mut held) = (0.0, Vec::new());
    sim.run_for(Duration::from_secs(10), |turn| match turn {
        Turn::Server(server) => held.push(server.boats.get(id).unwrap().clone()),
        Turn::Client(who, client) if who == ann => {
            frame += 1.5;
            client.boats.update(id, |boat| boat.depth(frame).heading(frame / 10.0 % std::f32::consts::TAU)).unwrap();
        }
        Turn::Client(..) => {}
    });
    assert_eq!(uneven(&Vec::from_iter(held.iter().map(|boat| boat.depth)), 1.0), 0);
    let turns = held[30..].windows(2).map(|pair| (pair[1].heading - pair[0].heading).rem_euclid(std::f32::consts::TAU));
    assert_eq!(turns.filter(|turn| (turn - 0.1).abs() > 0.03).count(), 0);
}

/// In each tick, how far the server's smooth boat is behind a plain one that its owner writes alike.
fn waits(sim: &mut Sim<Lake>, (ann, id): (ClientId, i64), plain: i64, ticks: usize) -> Vec<f32> {
    let tick = |_| {
        sim.step_server();
        sim.step_clients_with(|who, client| {
            if who == ann {
                client.boats.edit(id, |boat| boat.x += 1.0).unwrap();
                client.plain.edit(plain, |boat| boat.x += 1.0).unwrap();
            }
        });
        sim.server().plain.get(plain).unwrap().x - sim.server().boats.get(id).unwrap().x
    };
    (0..ticks).map(tick).collect()
}

#[test]
fn no_move_waits_on_a_steady_link_and_none_for_over_a_tenth_of_a_second_on_any() {
    let (mut sim, [ann, _], id) = lake(1, link(0, 0.0));
    let plain = sim.server().plain.spawn_for(ann, Boat::default(), Orphan::Return).unwrap();
    sim.run(5);
    assert!(waits(&mut sim, (ann, id), plain, 100).iter().all(|wait| wait.abs() < 0.001));
    for bad in [link(300, 0.2), link(0, 1.0), link(30, 0.0)] {
        sim.set_link(ann, bad);
        let worst = waits(&mut sim, (ann, id), plain, 90).into_iter().fold(0.0, f32::max);
        assert!(worst <= 3.01 || bad.loss > 0.0, "{worst} ticks");
    }
    sim.set_link(ann, link(0, 0.0));
    assert!(waits(&mut sim, (ann, id), plain, 600)[570..].iter().all(|wait| wait.abs() < 0.001));
}

#[test]
fn a_jump_in_mid_motion_is_never_played_as_a_sweep() {
    for seed in 0..5 {
        let (mut sim, [ann, bob], id) = lake(seed, link(30, 0.05));
        let mut frame = 0_u16;
        sim.run_for(Duration::from_secs(10), |turn| {
            let x = match turn {
                Turn::Server(server) => server.boats.get(id).unwrap().x,
                Turn::Client(who, client) if who == bob => client.boats.get(id).unwrap().x,
                Turn::Client(who, client) => {
                    frame += u16::from(who == ann);
                    let x = f32::from(frame / 45 % 2) * 1000.0 + f32::from(frame % 45);
                    client.boats.edit(id, |boat| boat.x = x).unwrap();
                    if frame.is_multiple_of(45) {
                        client.boats.jump(id, |nothing| nothing).unwrap();
                    }
                    x
                }
            };
            assert!(!(100.0..999.0).contains(&x), "seed {seed}: it was at {x}");
        });
        assert!(frame > 590);
    }
}

#[test]
fn the_referee_sees_every_value_that_is_played_and_a_veto_stops_those_that_wait() {
    let (mut sim, [ann, bob], id) = lake(1, link(30, 0.0));
    sim.set_frame_rate(ann, 20.0);
    let mut allowed = 0.0;
    sim.run_for(Duration::from_secs(4), |turn| match turn {
        Turn::Server(server) => {
            server.boats.referee(|request| {
                let Action::Write { patch, .. } = request.action else { unreachable!() };
                allowed = patch.x.filter(|&x| x <= 50.0).unwrap_or(allowed);
                Verdict::allow_if(patch.x == Some(allowed), "the shore")
            });
            assert_eq!(server.boats.get(id).unwrap().x, allowed);
        }
        Turn::Client(who, client) if who == ann => client.boats.edit(id, |boat| boat.x += 1.5).unwrap(),
        Turn::Client(..) => {}
    });
    for _ in 0..30 {
        sim.step_server_with(|server| server.boats.referee(|_| Verdict::refuse("the shore")));
        sim.step_clients();
    }
    assert!(allowed > 48.0);
    assert_eq!([ann, bob].map(|client| sim.client(client).boats.get(id).unwrap().x), [allowed; 2]);
}

#[test]
fn for_a_third_party_an_object_never_goes_back_when_it_changes_hands() {
    for seed in 0..6 {
        let (mut sim, [ann, bob], id) = lake(seed, link(30, 0.05));
        let cy = sim.connect(link(20, 0.05));
        let (mut ticks, mut drawn, mut owners) = (0, Vec::new(), Vec::new());
        sim.run_for(Duration::from_secs(12), |turn| match turn {
            Turn::Server(server) => {
                ticks += 1;
                server.boats.referee(|_| Verdict::Allow);
                match ticks % 90 {
                    0 => server.boats.give(id, ann).unwrap(),
                    70 => server.boats.give(id, None).unwrap(),
                    _ => {}
                }
                if server.boats.owner(id).is_none() {
                    server.boats.edit(id, |boat| boat.x += 1.0).unwrap();
                }
                owners.push(server.boats.owner(id));
            }
            Turn::Client(who, client) if who == bob => drawn.push(client.boats.get(id).unwrap().x),
            Turn::Client(who, client) if client.boats.owns(id) => {
                client.boats.edit(id, |boat| boat.x += 0.5).unwrap();
                if who == ann && ticks % 90 == 25 {
                    client.boats.hand_over(id, cy).unwrap();
                }
            }
            Turn::Client(who, client) if who == ann && ticks % 90 == 50 => client.boats.claim(id).unwrap(),
            Turn::Client(..) => {}
        });
        owners.dedup();
        assert!(owners.len() >= 16 && drawn.is_sorted(), "seed {seed}: {owners:?}");
    }
}

#[test]
fn the_moves_that_wait_are_played_when_their_owner_leaves() {
    let (mut sim, [ann, _], id) = lake(1, link(60, 0.0));
    for _ in 0..100 {
        sim.client(ann).boats.edit(id, |boat| boat.x += 1.0).unwrap();
        sim.step();
    }
    sim.client(ann).disconnect();
    sim.run(10);
    assert_eq!((sim.server().boats.owner(id), sim.server().boats.get(id).unwrap().x.round()), (None, 100.0));
}

#[test]
fn an_object_does_not_pop_on_the_screen_of_its_old_or_new_owner() {
    let (mut sim, clients @ [ann, bob], id) = lake(1, link(10, 0.0));
    let (mut ticks, mut drawn) = (0, [Vec::new(), Vec::new()]);
    sim.run_for(Duration::from_secs(8), |turn| match turn {
        Turn::Server(server) => {
            ticks += 1;
            if ticks % 60 == 0 {
                server.boats.give(id, if ticks % 120 == 0 { ann } else { bob }).unwrap();
            }
        }
        Turn::Client(who, client) => {
            if client.boats.owns(id) {
                client.boats.edit(id, |boat| boat.x += 0.5).unwrap();
            }
            drawn[usize::from(who == bob)].push(client.boats.get(id).unwrap().x);
        }
    });
    for (client, path) in clients.into_iter().zip(drawn) {
        let worst = path.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f32::max);
        assert!(worst < 1.5, "{client} saw a step of {worst}");
    }
}

#[test]
fn own_objects_at_rest_are_not_redrawn() {
    let (mut sim, [ann, _], id) = lake(1, link(0, 0.0));
    (0..1000).for_each(|id| sim.client(ann).boats.place(id, Boat::default(), Orphan::Pass).unwrap());
    sim.run(90);
    let redrawn = |sim: &mut Sim<Lake>| Vec::from_iter(sim.client(ann).boats.redrawn().map(|(id, _)| id));
    assert_eq!((sim.client(ann).boats.owned().count(), redrawn(&mut sim)), (1001, vec![]));
    sim.client(ann).boats.update(id, |boat| boat.shots(1)).unwrap();
    for expected in [vec![id], vec![id], vec![]] {
        assert_eq!(redrawn(&mut sim), expected);
        sim.step();
    }
}

#[test]
fn the_ticks_that_make_up_for_a_hitch_of_the_server_each_get_their_own_step() {
    let (mut sim, [ann, _], id) = lake(1, link(10, 0.0));
    let mut held = Vec::new();
    for _ in 0..4 {
        sim.run_for(Duration::from_secs(2), |turn| match turn {
            Turn::Server(server) => held.push(server.boats.get(id).unwrap().x),
            Turn::Client(who, client) if who == ann => client.boats.edit(id, |boat| boat.x += 0.5).unwrap(),
            Turn::Client(..) => {}
        });
        sim.stall_server(Duration::from_millis(200));
    }
    assert!(held[30..].windows(2).all(|pair| (0.5..2.0).contains(&(pair[1] - pair[0]))), "{held:?}");
}
