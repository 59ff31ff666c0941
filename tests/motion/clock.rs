use crate::game::*;
use crate::rig::Rig;
use lync::motion::{FixedStep, Input, Moment};
use lync::prelude::*;
use lync::sim::Sim;
use std::time::Duration;

#[test]
fn a_fixed_step_keeps_its_exact_rate_at_any_frame_rate() {
    for frame in [ms(1), ms(7), ms(50)] {
        let mut step = FixedStep::new(60);
        let ticks = (0..=70_000 / frame.as_millis() as u32).flat_map(|number| step.due(ms(123) + frame * number));
        assert!(ticks.eq(0..=4200));
    }
}

#[test]
fn a_fixed_step_tells_when_to_wake_and_lets_a_stall_go() {
    let mut step = FixedStep::new(30);
    assert_eq!(step.due(Duration::ZERO), 0..1);
    let wait = step.until_next(ms(10));
    assert!((step.fraction(ms(10)) - 0.3).abs() < 1e-3);
    assert_eq!(step.due(ms(10) + wait - Duration::from_nanos(1)).count(), 0);
    assert_eq!(step.due(ms(10) + wait), 1..2);
    assert_eq!(step.due(ms(60_000)), 2..9);
    assert_eq!(step.due(ms(60_001)).count(), 0);
}

#[test]
fn a_client_knows_the_servers_tick_and_runs_just_ahead_of_it() {
    for latency in [10, 75, 200] {
        let (mut sim, client, _) = playing(1, steady(latency));
        let flushed = Moment::from(sim.server().tick() - 1);
        let clock = sim.client(client).clock();
        assert_eq!(clock.round_trip(), ms(2 * latency));
        assert!(clock.server_time().since(flushed).abs() < 1.0);
        let spare = clock.input_time().since(flushed) - latency as f64 * 0.03;
        assert!((0.0..2.0).contains(&spare), "{spare} ticks to spare at {latency} ms");
    }
}

#[test]
fn drift_is_followed_without_jumps() {
    for pace in [0.99, 1.01] {
        let mut rig = Rig::<Game>::new(30, 60, bad());
        rig.pace = pace;
        rig.idle(120);
        let times = |client: &mut GameClient| {
            let clock = client.clock();
            [clock.server_time(), clock.render_time(), clock.input_time()]
        };
        let (mut before, mut late) = (times(&mut rig.client), 0);
        for _ in 0..7200 {
            rig.frame(|server| late += server.heroes.step().filter(Input::is_repeated).count(), |_| ());
            let after = times(&mut rig.client);
            assert!((0..3).all(|which| (0.44..=0.56).contains(&after[which].since(before[which]))));
            before = after;
        }
        assert!(before[0].since(rig.server.tick().into()).abs() < 2.0);
        assert!(late < 36, "{late} inputs were late");
    }
}

#[test]
fn the_clock_recovers_from_a_stalled_server_an_outage_and_a_slower_route() {
    let upsets: [fn(&mut Sim<Game>, ClientId); 4] = [
        |sim, _| (0..90).for_each(|_| (sim.wait(1), sim.step_clients()).1),
        |sim, _| (0..300).for_each(|_| sim.step_server()),
        |sim, client| (sim.set_link(client, down()), sim.run(90), sim.set_link(client, steady(40))).2,
        |sim, client| sim.set_link(client, steady(350)),
    ];
    for (number, upset) in upsets.into_iter().enumerate() {
        let (mut sim, client, _) = playing(1, steady(40));
        upset(&mut sim, client);
        let mut drawn = sim.client(client).clock().render_time();
        for tick in 0..150 {
            let inputs = play(&mut sim, &Keys::default());
            let (newest, clock) = (sim.client(client).tick(), sim.client(client).clock());
            assert!(clock.render_time() >= std::mem::replace(&mut drawn, clock.render_time()));
            if tick >= 90 {
                assert!(!inputs[0].is_repeated(), "upset {number}, tick {tick}");
                assert!((-6.0..=0.0).contains(&drawn.since(newest.into())), "upset {number}, tick {tick}");
            }
        }
    }
}

#[test]
fn the_delay_follows_jitter_and_hz_or_stays_where_it_is_fixed() {
    let delay = |link, fixed| {
        let mut rig = Rig::<Game>::new(30, 120, link);
        rig.client.clock().set_delay(fixed);
        rig.idle(2400);
        rig.client.clock().delay()
    };
    let jittery = lync::sim::Link { jitter: ms(120), ..steady(40) };
    assert!(delay(steady(40), None) < ms(50));
    assert!((ms(80)..ms(200)).contains(&delay(jittery, None)));
    assert!(delay(jittery, Some(ms(300))).abs_diff(ms(300)) < ms(5));

    let mut rig = Rig::<Sky>::new(30, 120, steady(40));
    rig.idle(2400);
    assert!((ms(160)..ms(200)).contains(&rig.client.clock().delay()));
}

#[test]
fn motion_works_at_any_tick_number() {
    for first in [(1 << 16) - 100, 1 << 50] {
        let mut sim = Sim::<Game>::new(1, Config { first_tick: Tick(first), ..Config::default() });
        let client = sim.connect(steady(50));
        let id = sim.server().heroes.spawn(client, Hero::default()).unwrap();
        sim.run(60);
        assert!((0..100).all(|_| !play(&mut sim, &running(1.0))[0].is_repeated()));
        assert!(sim.server().heroes.get(id).unwrap().pos[0] > 14.0);
        assert_eq!(sim.client(client).heroes.stats().corrected, 0);
    }
}

#[test]
fn a_schema_without_motion_sends_nothing_for_it() {
    #[schema]
    struct Plain {
        balls: Set<Ball>,
    }
    let mut sim = Sim::<Plain>::new(1, Config::default());
    let client = sim.connect(steady(20));
    sim.server().balls.add(1, ball(0.0)).unwrap();
    sim.run(30);
    let before = sim.bytes_sent(client);
    sim.run(30);
    assert_eq!(sim.bytes_sent(client), before);
}
