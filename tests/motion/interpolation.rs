use crate::game::*;
use crate::rig::Rig;
use glam::Quat;
use lync::motion::{Appearance, SmoothSet};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::collections::{BTreeMap, BTreeSet};
use std::f32::consts::PI;

/// The frames of a ball that `script` moves, each with its render time in ticks since the script began.
fn film(link: Link, first: Ball, ticks: u64, script: impl Fn(u64, &mut SmoothSet<Ball>)) -> Vec<(f64, Ball)> {
    let mut rig = Rig::<Game>::new(30, 120, link);
    rig.server.balls.add(1, first).unwrap();
    rig.idle(240);
    let (start, mut frames) = (rig.server.tick(), Vec::new());
    for _ in 0..4 * ticks {
        rig.frame(|server| script(server.tick().since(start), &mut server.balls), |_| ());
        frames.push((rig.client.clock().render_time().since(start.into()), rig.client.balls.get(1).unwrap().clone()));
    }
    frames
}

#[test]
fn a_linear_field_is_drawn_where_it_was_at_the_render_time() {
    for link in [Link::default(), steady(50), bad()] {
        let frames = film(link, ball(0.0), 300, |tick, balls| balls.update(1, |f| f.x(tick as f32 * 0.5)).unwrap());
        assert!(frames.iter().all(|(at, ball)| *at < 5.0 || (f64::from(ball.x) - at * 0.5).abs() < 0.011));
    }
}

#[test]
fn an_angle_turns_the_short_way_and_a_rotation_along_its_arc() {
    let first = Ball { heading: PI - 0.2, spin: Quat::from_rotation_z(3.0), ..ball(0.0) };
    let turn = |_, balls: &mut SmoothSet<Ball>| {
        balls.update(1, |f| f.heading(0.2 - PI).spin(Quat::from_rotation_z(-1.5))).unwrap()
    };
    let frames = film(steady(20), first, 10, turn);
    let turning: Vec<_> = frames.iter().filter(|(at, _)| (-1.0..0.0).contains(at)).collect();
    assert!(turning.len() >= 3);
    for (at, ball) in turning {
        let share = *at as f32 + 1.0;
        assert!(((ball.heading - (PI - 0.2 + 0.4 * share)).cos() - 1.0).abs() < 1e-5 && ball.heading.abs() <= PI);
        assert!(ball.spin.is_normalized());
        assert!(ball.spin.angle_between(Quat::from_rotation_z(3.0 + (2.0 * PI - 4.5) * share)) < 0.003);
    }
}

#[test]
fn a_stepped_field_changes_at_its_tick_and_a_reliable_one_can_be_interpolated() {
    let frames = film(steady(20), ball(0.0), 20, |_, balls| balls.update(1, |f| f.colour(7).size(200)).unwrap());
    for (at, ball) in frames {
        assert_eq!(ball.colour, if at < 0.0 { 0 } else { 7 });
        assert_eq!(f64::from(ball.size), (200.0 * (at + 1.0).clamp(0.0, 1.0)).round());
    }
}

#[test]
fn an_object_that_stops_comes_to_rest_exactly_on_its_last_value() {
    for link in [steady(50), bad(), Link { loss: 0.3, ..bad() }] {
        for stop in 20..30 {
            let frames =
                film(link, ball(0.0), 120, |tick, balls| balls.update(1, |f| f.x(tick.min(stop) as f32)).unwrap());
            assert!(frames[400..].iter().all(|(_, ball)| ball.x == stop as f32));
            assert!(link.loss > 0.0 || frames.iter().all(|(_, ball)| ball.x <= stop as f32), "it overshot");
        }
    }
}

#[test]
fn an_object_that_starts_after_a_long_rest_neither_jumps_nor_creeps() {
    for (link, slack) in [(steady(50), 0.011), (bad(), 1.0)] {
        for rest in 300..310 {
            let walk = |tick: u64, balls: &mut SmoothSet<Ball>| {
                balls.update(1, |f| f.x(tick.saturating_sub(rest) as f32)).unwrap()
            };
            let frames = film(link, ball(0.0), 340, walk);
            assert!(frames.iter().all(|(at, ball)| (f64::from(ball.x) - (at - rest as f64).max(0.0)).abs() < slack));
            assert!(frames.windows(2).all(|pair| (0.0..0.6).contains(&(pair[1].1.x - pair[0].1.x))));
        }
    }
}

#[test]
fn a_teleport_is_not_swept_through() {
    for link in [steady(50), bad()] {
        let script = |tick: u64, balls: &mut SmoothSet<Ball>| {
            let x = (tick / 20 % 2) as f32 * 1000.0 + (tick % 20) as f32;
            if tick.is_multiple_of(20) { balls.jump(1, |f| f.x(x)) } else { balls.update(1, |f| f.x(x)) }.unwrap();
        };
        let frames = film(link, ball(0.0), 1200, script);
        assert!(frames.iter().all(|(_, ball)| (0.0..40.0).contains(&(ball.x % 1000.0))));
        assert!(frames.iter().any(|(_, ball)| ball.x >= 1000.0));
    }
}

#[test]
fn extrapolation_stops_at_a_quarter_of_a_second() {
    let (mut sim, client, _) = playing(1, steady(50));
    sim.server().balls.add(1, ball(0.0)).unwrap();
    for tick in 1..=100 {
        sim.server().balls.update(1, |f| f.x(tick as f32)).unwrap();
        sim.step();
        if tick == 30 {
            assert_eq!(sim.client(client).balls.extrapolated(), 0);
            sim.set_link(client, down());
        }
    }
    let balls = &sim.client(client).balls;
    assert_eq!((balls.get(1).unwrap().x, balls.extrapolated()), (balls.latest().get(1).unwrap().x + 7.5, 1));
    sim.set_link(client, steady(50));
    sim.run(60);
    assert_eq!(sim.client(client).balls.get(1).unwrap().x, 100.0);
}

#[test]
fn a_wrong_guess_is_mended_without_flinging_the_object() {
    let mut rig = Rig::<Game>::new(30, 173, Link { loss: 0.3, ..bad() });
    rig.client.clock().set_delay(Some(ms(20)));
    rig.server.balls.add(1, ball(0.0)).unwrap();
    rig.idle(400);
    let mut guesses = 0;
    for _ in 0..20_000 {
        let x = (rig.server.tick().0 % 8).abs_diff(4) as f32;
        rig.frame(|server| server.balls.update(1, |f| f.x(x)).unwrap(), |_| ());
        // It is never above 4 or faster than 1 a tick, and a guess lasts for seven and a half ticks at most.
        assert!((-7.6..11.6).contains(&rig.client.balls.get(1).unwrap().x));
        guesses += rig.client.balls.extrapolated();
    }
    assert!(guesses > 2000);
}

#[test]
fn a_field_with_hz_moves_evenly_and_rests_exactly_whatever_else_is_written() {
    for (link, allowed) in [(steady(50), 0), (bad(), 72)] {
        let mut rig = Rig::<Sky>::new(30, 120, link);
        rig.server.clouds.audience(0, To::All);
        rig.server.clouds.add(1, 0, Cloud { x: 0.0, rain: 0 }).unwrap();
        rig.idle(1200);
        let (start, mut uneven) = (rig.server.tick(), 0);
        for _ in 0..7600 {
            let tick = |server: &mut SkyServer| {
                let tick = server.tick().since(start).min(1800);
                server.clouds.update(1, |f| f.x(tick as f32).rain(tick as u16)).unwrap();
            };
            rig.frame(tick, |_| ());
            let (at, x) = (rig.client.clock().render_time().since(start.into()), rig.client.clouds.get(1).unwrap().x);
            let is_off = (f64::from(x) - at.max(0.0)).abs() > 0.011 || rig.client.clouds.extrapolated() > 0;
            uneven += u32::from(at < 1790.0 && is_off);
        }
        assert!(uneven <= allowed, "{uneven} frames");
        assert_eq!(rig.client.clouds.get(1), Some(&Cloud { x: 1800.0, rain: 1800 }));
    }
}

#[test]
fn adds_and_removes_come_on_the_delayed_timeline_even_under_one_id() {
    let (mut sim, client, _) = playing(1, steady(50));
    sim.client(client).clock().set_delay(Some(ms(400)));
    sim.run(60);
    let (start, mut told) = (sim.server().tick(), Vec::new());
    for tick in 0..40 {
        let balls = &mut sim.server().balls;
        match tick {
            0 => balls.add(1, ball(1.0)).unwrap(),
            3 => balls.remove(1).and_then(|_| balls.add(1, ball(2.0))).unwrap(),
            6 => balls.clear(),
            _ => {}
        }
        sim.step();
        let client = sim.client(client);
        let at = client.clock().render_time().since(start.into()).floor() as i32;
        assert_eq!(client.balls.get(1).map(|ball| ball.x), (0..6).contains(&at).then(|| (1 + at / 3) as f32));
        assert_eq!(client.balls.len(), client.balls.iter().count());
        told.extend(client.balls.appearances().map(|appearance| (at, appearance)));
    }
    let added = |x| Appearance::Added { id: 1, record: ball(x) };
    let removed = |x, cause| Appearance::Removed { id: 1, record: ball(x), cause };
    let expected =
        [(0, added(1.0)), (3, removed(1.0, Cause::Removed)), (3, added(2.0)), (6, removed(2.0, Cause::Cleared))];
    assert_eq!(told, expected);
}

#[test]
fn appearances_that_nobody_reads_do_not_pile_up() {
    let (mut sim, client, _) = playing(1, steady(20));
    for id in 0..500 {
        sim.server().balls.add(id, ball(0.0)).unwrap();
        _ = sim.server().balls.remove(id - 5);
        sim.step();
    }
    sim.run(10);
    assert_eq!(sim.client(client).balls.appearances().count(), 5);
}

#[test]
fn a_client_that_moves_to_another_server_draws_that_ones_records() {
    let (mut old, client, _) = playing(1, steady(20));
    [1, 2].into_iter().for_each(|id| old.server().balls.add(id, ball(50.0)).unwrap());
    old.run(20);
    let mut moved = old.remove(client);
    assert_eq!(moved.balls.appearances().count(), 2);

    let mut new = Sim::<Game>::new(2, Config { tick_hz: 60, ..Config::default() });
    [2, 3].into_iter().for_each(|id| new.server().balls.add(id, ball(7.0)).unwrap());
    let client = new.try_connect(moved, steady(20)).unwrap();
    new.server().heroes.spawn(client, Hero { hp: 9, ..Hero::default() }).unwrap();
    new.run(60);
    let client = new.client(client);
    let removed = Appearance::Removed { id: 1, record: ball(50.0), cause: Cause::Removed };
    assert!(client.balls.appearances().eq([removed, Appearance::Added { id: 3, record: ball(7.0) }]));
    assert_eq!((client.balls.get(2), client.heroes.own().unwrap().hp), (Some(&ball(7.0)), 9));
}

fn follow<'a, T: Clone + 'a>(copy: &mut BTreeMap<i64, T>, redrawn: impl Iterator<Item = (i64, Option<&'a T>)>) {
    for (id, record) in redrawn {
        match record {
            Some(record) => copy.insert(id, record.clone()),
            None => copy.remove(&id),
        };
    }
}

#[test]
fn only_the_records_that_move_are_redrawn() {
    let (mut sim, client, _) = playing(1, steady(20));
    (0..500).for_each(|id| sim.server().balls.add(id, ball(0.0)).unwrap());
    for tick in 0..30 {
        sim.server().balls.update(7, |f| f.x(tick as f32)).unwrap();
        sim.step();
    }
    let (frames, balls) = (sim.client(client).balls.frames(), &sim.client(client).balls);
    assert!(balls.redrawn().eq([(7, balls.get(7))]));
    sim.run(30);
    let balls = &sim.client(client).balls;
    assert_eq!((balls.redrawn().count(), balls.frames(), balls.len()), (0, frames + 30, 500));
}

#[test]
fn what_is_redrawn_follows_a_player_from_one_record_to_another() {
    let mut sim = Sim::<Game>::new(1, Config::default());
    let (client, mut copy, mut random) = (sim.connect(steady(50)), BTreeMap::new(), fastrand::Rng::with_seed(1));
    copy.extend(sim.client(client).heroes.iter().map(|(id, hero)| (id, hero.clone())));
    for _ in 0..2000 {
        let (heroes, id) = (&mut sim.server().heroes, random.i64(10..13));
        match random.u8(..40) {
            0 => _ = heroes.remove(id),
            1..4 => _ = heroes.add(id, Hero::default()),
            4 | 5 => _ = heroes.control(client, id),
            6 => heroes.release(client),
            _ => {}
        }
        play(&mut sim, &running(random.f32()));
        let heroes = &sim.client(client).heroes;
        follow(&mut copy, heroes.redrawn());
        assert_eq!(copy, heroes.iter().map(|(id, hero)| (id, hero.clone())).collect());
    }
}

#[test]
fn whatever_happens_on_the_way_what_is_drawn_ends_as_what_arrived() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sim = Sim::<Game>::new(seed, Config { budget: 1024, ..Config::default() });
        let client = sim.connect(Link { loss: 0.25, duplicate: 0.1, jitter: ms(150), ..bad() });
        let (mut present, mut copy) = (BTreeSet::new(), BTreeMap::new());
        for tick in 0..400 {
            for _ in 0..if tick < 200 { random.usize(0..300) } else { 0 } {
                let (balls, id, x) = (&mut sim.server().balls, random.i64(0..200), random.f32() * 100.0);
                _ = match random.u8(0..20) {
                    0 => balls.remove(id).map(drop),
                    1..4 => balls.add(id, ball(x)),
                    4 => balls.jump(id, |f| f.x(x).size(x as u8)),
                    5 => balls.update(id, |f| f.colour(x as u8).size(x as u8)),
                    _ => balls.update(id, |f| f.x(x).heading(x).spin(Quat::from_rotation_x(x))),
                };
            }
            sim.step();
            let balls = &mut sim.client(client).balls;
            assert!(balls.iter().all(|(_, ball)| ball.x.is_finite() && ball.spin.is_normalized()));
            follow(&mut copy, balls.redrawn());
            assert_eq!(copy, balls.iter().map(|(id, ball)| (id, ball.clone())).collect(), "seed {seed}");
            for appearance in balls.appearances() {
                assert!(match appearance {
                    Appearance::Added { id, .. } => present.insert(id),
                    Appearance::Removed { id, .. } => present.remove(&id),
                });
            }
        }
        let balls = &sim.client(client).balls;
        assert_eq!((balls.len(), present.len(), balls.extrapolated()), (balls.latest().len(), balls.len(), 0));
        balls.latest().iter().for_each(|(id, ball)| assert_eq!(balls.get(id), Some(ball), "seed {seed}"));
    }
}
