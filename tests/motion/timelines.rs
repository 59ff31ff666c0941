//! Each set is drawn at its author's pace and up to its last value, whatever the other sets and the server do.

use crate::game::{Keys, down, ms, steady};
use lync::motion::{Inputs, Smooth};
use lync::prelude::*;
use lync::sim::{Link, Sim, Turn};

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Runner {
    #[lync(quant(-9000.0..=9000.0, step = 0.01), newest, linear)]
    pub x: f32,
    pub livery: [u64; 3],
}

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Glacier {
    #[lync(quant(-9000.0..=9000.0, step = 0.01), newest(hz = 2), linear)]
    pub x: f32,
}

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Spark {
    #[lync(newest, linear)]
    pub pos: [f32; 3],
}

#[schema]
pub struct Park {
    pub runners: Smooth<Runner>,
    pub glaciers: Smooth<Glacier>,
    pub sparks: Smooth<Spark>,
    pub keys: Inputs<Keys>,
    pub finishes: ToClients<u32>,
    pub cheers: ToClients<u32, Unreliable>,
}

fn park(seed: u64, link: Link) -> (Sim<Park>, ClientId) {
    let mut sim = Sim::<Park>::new(seed, Config::default());
    let client = sim.connect(link);
    sim.server().runners.add(0, Runner::default()).unwrap();
    sim.server().glaciers.add(0, Glacier::default()).unwrap();
    sim.run(150);
    (sim, client)
}

/// Moves more sparks than the budget has room for.
fn shower(server: &mut ParkServer, random: &mut fastrand::Rng) {
    for id in 0..1500 {
        let pos = [(); 3].map(|()| random.f32());
        if server.sparks.update(id, |spark| spark.pos(pos)).is_err() {
            server.sparks.add(id, Spark { pos }).unwrap();
        }
    }
}

#[test]
fn a_set_with_rare_values_is_drawn_later_and_delays_no_other() {
    let (mut sim, client) = park(1, steady(40));
    let client = sim.client(client);
    assert!(client.clock().delay() < ms(50));
    assert_eq!(client.clock().render_time(), client.runners.render_time());
    assert_eq!(client.runners.render_time().since(client.glaciers.render_time()), 14.0);
}

#[test]
fn a_set_that_outgrows_the_budget_is_drawn_later_and_delays_no_other() {
    let ((mut sim, id), mut random) = (park(1, steady(40)), fastrand::Rng::with_seed(1));
    for _ in 0..120 {
        sim.step_server_with(|server| {
            shower(server, &mut random);
            server.runners.edit(0, |runner| runner.x += 1.0).unwrap();
        });
        sim.step_clients();
    }
    let client = sim.client(id);
    assert!(client.clock().delay() < ms(50));
    assert!(client.runners.render_time().since(client.sparks.render_time()) > 5.0);
    sim.run(300);
    let client = sim.client(id);
    assert_eq!(client.runners.render_time(), client.sparks.render_time());
}

#[test]
fn a_record_that_stops_is_not_drawn_past_its_end_whatever_is_waiting() {
    let loads: [fn(&mut ParkServer, u32, &mut fastrand::Rng); 3] = [
        |server, tick, random| {
            for id in (1..15_000).filter(|_| tick == 1) {
                server.runners.add(id, Runner { x: 0.0, livery: [random.u64(..); 3] }).unwrap();
            }
        },
        |server, _, random| shower(server, random),
        |server, tick, _| {
            if tick == 11 {
                let client = server.clients().next().unwrap();
                server.glaciers.add(1, Glacier::default()).unwrap();
                server.hold(client);
            }
        },
    ];
    for (number, load) in loads.into_iter().enumerate() {
        let ((mut sim, client), mut random) = (park(1, steady(30)), fastrand::Rng::with_seed(1));
        sim.server().sparks.add(-1, Spark::default()).unwrap();
        let (mut runner, mut spark) = (0.0, 0.0);
        for tick in 1..=40 {
            sim.step_server_with(|server| {
                load(server, tick, &mut random);
                server.runners.update(0, |runner| runner.x(tick.min(10) as f32)).unwrap();
                server.sparks.update(-1, |spark| spark.pos([tick.min(10) as f32; 3])).unwrap();
            });
            sim.step_clients();
            let client = sim.client(client);
            (runner, spark) = (client.runners.get(0).unwrap().x, client.sparks.get(-1).map_or(0.0, |it| it.pos[0]));
            assert!(runner <= 10.0 && spark <= 10.0, "load {number}, tick {tick}: {runner} and {spark}");
        }
        assert_eq!((runner, spark), (10.0, 10.0), "load {number}");
    }
}

#[test]
fn a_field_with_hz_comes_to_rest_on_its_last_value_though_no_run_of_ticks_arrives_whole() {
    for seed in 0..8 {
        let loss = if seed < 4 { 0.0 } else { 0.3 };
        let (mut sim, client) = park(seed, Link { jitter: ms(150), loss, ..steady(20) });
        for tick in 1..=200 {
            sim.server().glaciers.update(0, |glacier| glacier.x(tick.min(50) as f32)).unwrap();
            sim.step();
            assert!(loss > 0.0 || sim.client(client).glaciers.get(0).unwrap().x <= 50.0, "seed {seed}");
        }
        let glaciers = &sim.client(client).glaciers;
        assert_eq!((glaciers.get(0).unwrap().x, glaciers.extrapolated()), (50.0, 0), "seed {seed}");
    }
}

#[test]
fn a_record_keeps_its_pace_when_its_change_of_key_overtakes_its_values() {
    #[schema]
    struct Lanes {
        runners: Smooth<Runner, Routed<Runner, bool>>,
    }
    let mut sim = Sim::<Lanes>::new(1, Config::default());
    let client = sim.connect(Link { jitter: ms(100), ..steady(20) });
    sim.client(client).clock().set_delay(Some(ms(400)));
    let runners = &mut sim.server().runners;
    [false, true].into_iter().for_each(|lane| runners.audience(lane, To::All));
    runners.add(0, false, Runner::default()).unwrap();
    for step in 0..900 {
        let server = sim.server();
        let tick = server.tick().0;
        server.runners.update(0, |runner| runner.x(tick as f32)).unwrap();
        server.runners.route(0, (tick / 10).is_multiple_of(2)).unwrap();
        sim.step();
        let runners = &sim.client(client).runners;
        let off_by = |runner: &Runner| f64::from(runner.x) - runners.render_time().since(Tick::ZERO.into());
        assert!(step < 90 || off_by(runners.get(0).unwrap()).abs() < 0.02, "step {step}");
    }
}

#[test]
fn a_guess_just_after_an_outage_goes_at_the_authors_pace() {
    let (mut sim, client) = park(1, steady(20));
    for tick in 1..=340 {
        // One tick gets through between two outages.
        sim.set_link(client, if tick < 30 || tick == 330 { steady(20) } else { Link { loss: 1.0, ..steady(20) } });
        sim.server().runners.update(0, |runner| runner.x(tick as f32)).unwrap();
        sim.step();
        assert!(sim.client(client).runners.get(0).unwrap().x <= tick as f32);
    }
    assert!(sim.client(client).runners.get(0).unwrap().x > 330.0);
}

#[test]
fn a_message_can_be_read_when_the_drawing_reaches_its_tick() {
    let (mut sim, id) = park(1, Link { jitter: ms(60), ..steady(40) });
    let (mut x, mut read) = (0, [0; 2]);
    sim.run_for(ms(5000), |turn| match turn {
        Turn::Server(server) if x < 120 => {
            x += 1;
            server.runners.update(0, |runner| runner.x(x as f32)).unwrap();
            server.finishes.send(To::All, &x).unwrap();
            server.cheers.send(To::All, &x).unwrap();
        }
        Turn::Server(_) => {}
        Turn::Client(_, client) => {
            let (drawn, tick) = (client.runners.get(0).unwrap().x, client.runners.render_time().tick());
            let due = [
                Vec::from_iter(client.finishes.messages_through(tick)),
                client.cheers.messages_through(tick).collect(),
            ];
            for (count, packets) in read.iter_mut().zip(due) {
                assert!(packets.iter().all(|packet| (0.0..1.5).contains(&(drawn - packet.message as f32))));
                *count += packets.len();
            }
        }
    });
    assert_eq!(read, [120; 2]);

    // What is left of one server's messages does not wait for a tick that the next server has not reached.
    sim.server().finishes.send(To::All, &0).unwrap();
    sim.run(10);
    sim.set_link(id, down());
    let mut next = Sim::<Park>::new(1, Config::default());
    let id = next.try_connect(sim.remove(id), steady(40)).unwrap();
    assert_eq!(next.client(id).finishes.messages_through(Tick::ZERO).count(), 1);
}

#[test]
fn the_drawing_does_not_skip_when_a_bad_spell_is_forgotten() {
    let (mut sim, client) = park(1, steady(40));
    let mut before = sim.client(client).clock().render_time();
    for tick in 0..600 {
        let is_down = tick < 60 && tick % 12 < 10;
        sim.set_link(client, Link { loss: f64::from(u8::from(is_down)), ..steady(40) });
        sim.step();
        let clock = sim.client(client).clock();
        let step = clock.render_time().since(std::mem::replace(&mut before, clock.render_time()));
        assert!(tick < 100 || step < 1.2, "{step} ticks at {tick}");
        assert!(tick != 100 || clock.delay() > ms(300));
    }
    assert!(sim.client(client).clock().delay() < ms(50));
}

#[test]
fn a_hold_leaves_the_delay_as_it_was() {
    let (mut sim, client) = park(1, steady(50));
    let before = sim.client(client).clock().delay();
    sim.server().hold(client);
    for tick in 0..120 {
        if tick == 90 {
            sim.server().release(client);
        }
        sim.server().runners.edit(0, |runner| runner.x += 1.0).unwrap();
        sim.step();
        assert!(sim.client(client).clock().delay().abs_diff(before) < ms(5));
    }
}

#[test]
fn a_server_that_runs_slow_or_fast_is_drawn_evenly_and_never_ahead_of_itself() {
    for tick_hz in [15.0, 25.5, 29.0, 36.0] {
        let (mut sim, _) = park(1, Link { jitter: ms(10), ..steady(40) });
        sim.set_tick_rate(tick_hz);
        let (mut written, mut path, mut late) = (0.0, Vec::new(), 0);
        sim.run_for(ms(20_000), |turn| match turn {
            Turn::Server(server) => {
                written += 1.0;
                server.runners.update(0, |runner| runner.x(written)).unwrap();
                late += server.keys.take().filter(|input| input.is_repeated() && written > 150.0).count();
            }
            Turn::Client(_, client) => {
                path.push(client.runners.get(0).unwrap().x);
                // A server that suddenly slows down is taken for a late one at first.
                let is_settling = path.len() < 180;
                assert!(is_settling || path[path.len() - 1] <= written, "{tick_hz} Hz");
            }
        });
        assert!(path.is_sorted() && late == 0, "{tick_hz} Hz, {late} late inputs");
        let pace = tick_hz as f32 / 60.0;
        assert!(path[300..].windows(2).all(|pair| ((pair[1] - pair[0]) / pace - 1.0).abs() < 0.12), "{tick_hz} Hz");
    }
}

/// Shoots for a minute at a runner and a glacier, and gives how many rewinds of the two there were, how many of them
/// were over a tenth of a tick's movement off, and how many were cut.
fn shoot(sim: &mut Sim<Park>) -> [u64; 3] {
    let (mut shots, mut misses, mut keys) = (0, 0, Keys::default());
    sim.run_for(ms(60_000), |turn| match turn {
        Turn::Server(server) => {
            let x = server.tick().0 as f32;
            server.runners.update(0, |runner| runner.x(x)).unwrap();
            server.glaciers.update(0, |glacier| glacier.x(x)).unwrap();
            for input in server.keys.take().filter(|input| input.pressed(|keys| keys.blink) && x > 300.0) {
                let drawn = [input.mark >> 20, input.mark & 0xf_ffff].map(|hundredths| hundredths as f32 / 100.0);
                let runner = server.runners.seen_by(&input).get(0).unwrap().x;
                let glacier = server.glaciers.seen_by(&input).get(0).unwrap().x;
                misses += u64::from((runner - drawn[0]).abs() > 0.1) + u64::from((glacier - drawn[1]).abs() > 0.1);
                shots += 2;
            }
        }
        Turn::Client(_, client) => {
            let drawn = [client.runners.get(0).unwrap().x, client.glaciers.get(0).unwrap().x];
            keys.mark = ((drawn[0] * 100.0) as u64) << 20 | (drawn[1] * 100.0) as u64;
            keys.blink.set(client.runners.frames().is_multiple_of(10));
            client.keys.input(&keys).unwrap();
        }
    });
    let server = sim.server();
    [shots, misses, server.runners.history().cut_rewinds() + server.glaciers.history().cut_rewinds()]
}

#[test]
fn each_set_is_rewound_as_it_was_drawn_under_bursts_of_loss() {
    let mut sums = [0; 3];
    for seed in 0..4 {
        let link = Link { jitter: ms(30), loss: 0.05, burst: 4.0, ..steady(60) };
        let figures = shoot(&mut park(seed, link).0);
        sums = [0, 1, 2].map(|which| sums[which] + figures[which]);
    }
    let [shots, misses, cut] = sums;
    println!("{misses} of {shots} rewinds were off, and {cut} were cut");
    assert!(shots > 2000 && misses * 100 < shots && cut * 200 < shots);
}

#[test]
fn a_rewind_that_the_limits_cut_is_counted() {
    let (mut sim, client) = park(1, steady(20));
    sim.client(client).clock().set_delay(Some(ms(900)));
    let [shots, misses, cut] = shoot(&mut sim);
    // The glacier's own slack covers that delay.
    assert_eq!((2 * misses, 2 * cut), (shots, shots));
}
