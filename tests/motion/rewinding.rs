use crate::game::*;
use crate::rig::Rig;
use lync::prelude::*;
use lync::sim::{Link, Sim, Turn};
use std::cell::Cell;

fn aimed_at(x: Option<f32>) -> Keys {
    Keys { mark: x.map_or(0, |x| x.to_bits().into()), ..Keys::default() }
}

#[test]
fn the_rewound_target_is_exactly_where_it_was_drawn_at_any_latency() {
    for (latency, draws_first) in [0, 5, 33, 75, 200, 400].into_iter().flat_map(|ms| [(ms, true), (ms, false)]) {
        let mut rig = Rig::<Game>::new(30, 100, steady(latency));
        rig.server.balls.add(1, ball(1000.0)).unwrap();
        rig.idle(1000);
        let (mut drawn, mut shots) = (None, 0);
        for _ in 0..400 {
            let tick = |server: &mut GameServer| {
                let x = 1000.0 + 200.0 * (server.tick().0 as f32 * 0.3).sin();
                server.balls.update(1, |f| f.x(x)).unwrap();
                for input in server.heroes.step().filter(|input| input.mark != 0) {
                    let rewound = server.balls.seen_by(&input).get(1).unwrap();
                    assert_eq!(rewound.x, f32::from_bits(input.mark as u32), "at {latency} ms");
                    assert_eq!(server.balls.get(1).unwrap().x, x, "the live state was moved");
                    shots += 1;
                }
            };
            rig.frame(tick, |client| {
                // A person answers the frame before; a bot reads this one.
                if draws_first {
                    drawn = client.balls.get(1).map(|ball| ball.x);
                }
                client.heroes.input(&aimed_at(drawn)).unwrap();
                drawn = client.balls.get(1).map(|ball| ball.x);
            });
        }
        assert!(shots > 80);
    }
}

#[test]
fn a_field_with_hz_is_rewound_as_it_was_published() {
    let mut rig = Rig::<Sky>::new(30, 100, steady(60));
    rig.server.clouds.audience(0, To::All);
    rig.server.clouds.add(1, 0, Cloud { x: 1000.0, rain: 0 }).unwrap();
    rig.idle(1000);
    let mut shots = 0;
    for _ in 0..2000 {
        let tick = |server: &mut SkyServer| {
            let x = 1000.0 + 50.0 * (server.tick().0 as f32 * 0.1).sin().max(-0.2);
            server.clouds.update(1, |f| f.x(x)).unwrap();
            for input in server.keys.take().filter(|input| input.mark != 0) {
                assert_eq!(server.clouds.seen_by(&input).get(1).unwrap().x, f32::from_bits(input.mark as u32));
                shots += 1;
            }
        };
        rig.frame(tick, |client| client.keys.input(&aimed_at(client.clouds.get(1).map(|cloud| cloud.x))).unwrap());
    }
    assert!(shots > 500);
}

#[test]
fn a_field_with_hz_is_rewound_as_a_client_with_long_frames_drew_it() {
    let mut sim = Sim::<Sky>::new(1, Config { tick_hz: 128, ..Config::default() });
    let player = sim.connect(steady(20));
    sim.set_frame_rate(player, 9.0);
    sim.server().clouds.audience(0, To::All);
    sim.server().clouds.add(1, 0, Cloud { x: 1000.0, rain: 0 }).unwrap();
    let mut shots = 0;
    sim.run_for(ms(15_000), |turn| match turn {
        Turn::Server(server) => {
            let tick = server.tick().0;
            server.clouds.update(1, |f| f.x(1000.0 + 50.0 * (tick as f32 * 0.1).sin())).unwrap();
            for input in server.keys.take().filter(|input| tick > 640 && !input.is_repeated()) {
                assert_eq!(server.clouds.seen_by(&input).get(1).unwrap().x, f32::from_bits(input.mark as u32));
                shots += 1;
            }
        }
        Turn::Client(_, client) => client.keys.input(&aimed_at(client.clouds.get(1).map(|cloud| cloud.x))).unwrap(),
    });
    assert!(shots > 500);
}

#[test]
fn the_rewound_set_has_the_records_and_stepped_fields_of_its_moment() {
    let checksum = |(id, ball): (i64, &Ball)| (id as u64 + 1) * (u64::from(ball.colour) + ball.x as u64 + 1);
    let mut rig = Rig::<Game>::new(30, 70, steady(90));
    rig.idle(700);
    let (mut random, compared) = (fastrand::Rng::with_seed(1), Cell::new(0));
    for _ in 0..1400 {
        let tick = |server: &mut GameServer| {
            for input in server.heroes.step().filter(|input| input.mark != 0) {
                let seen = server.balls.seen_by(&input);
                assert_eq!(seen.iter().map(|(id, ball)| checksum((id, &ball))).sum::<u64>(), input.mark);
                compared.set(compared.get() + 1);
            }
            for _ in 0..6 {
                let (id, value) = (random.i64(0..8), random.u8(..));
                _ = match random.u8(0..5) {
                    0 => server.balls.remove(id).map(drop),
                    1 => server.balls.add(id, ball(value.into())),
                    2 => server.balls.jump(id, |f| f.x(value.into())),
                    3 => server.balls.update(id, |f| f.x(value.into())),
                    _ => server.balls.update(id, |f| f.colour(value)),
                };
            }
        };
        rig.frame(tick, |client| {
            client.heroes.input(&Keys { mark: client.balls.iter().map(checksum).sum(), ..Keys::default() }).unwrap();
        });
    }
    assert!(compared.get() > 500);
}

#[test]
fn sides_that_would_interpolate_differently_do_not_connect() {
    mod other {
        use lync::motion::{Inputs, Smooth};
        use lync::prelude::*;

        #[replicate]
        #[derive(Clone)]
        pub struct Cloud {
            #[lync(quant(-2000.0..=2000.0, step = 0.01), newest(hz = 7))]
            pub x: f32,
            pub rain: u16,
        }

        #[schema]
        pub struct Sky {
            pub clouds: Smooth<Cloud>,
            pub keys: Inputs<crate::game::Keys>,
        }
    }
    let (mut sim, mut client) = (lync::sim::Sim::<Sky>::new(1, Config::default()), other::SkyClient::new());
    client.attach(sim.transport(Link::default()));
    for _ in 0..5 {
        client.flush();
        sim.step();
        client.receive();
    }
    let Some(ClientEvent::Disconnected { reason }) = client.events().last() else { panic!("it connected") };
    assert!(reason.to_string().contains("clouds.x") && reason.to_string().contains("linear"), "{reason}");
}

#[test]
fn a_player_sees_its_own_record_as_it_is_now() {
    let (mut sim, _, id) = playing(1, steady(100));
    (0..30).for_each(|_| drop(play(&mut sim, &running(1.0))));
    sim.step_server_with(|server| {
        let input = server.heroes.step().next().unwrap();
        let live = server.heroes.get(id).unwrap();
        assert!(server.heroes.seen_by(&input).iter().eq([(id, live.clone())]));
        assert!(server.heroes.history().seen_by(&input).get(id).unwrap().pos[0] < live.pos[0] - 1.0);
    });
}

#[test]
fn history_reaches_back_to_the_cap_and_no_further() {
    let (mut sim, ..) = playing(1, Link::default());
    sim.server().rewind_limits().cap = ms(500);
    for id in 0..100 {
        sim.server().balls.add(id, ball(0.0)).unwrap();
        _ = sim.server().balls.remove(id - 1);
        sim.step();
    }
    let (last, history) = (sim.server().tick() - 1, sim.server().balls.history());
    let oldest = history.at(Tick::ZERO.into());
    assert_eq!(oldest.moment(), (last - 15).into());
    assert!(oldest.iter().map(|(id, _)| id).eq([84]));
}

#[test]
fn a_stepped_number_is_rewound_as_clients_have_it_rounded() {
    let (mut sim, client, _) = playing(1, steady(20));
    sim.server().heroes.add(900, Hero { velocity: [0.3, 1.1], ..Hero::default() }).unwrap();
    sim.run(30);
    let input = play(&mut sim, &Keys::default()).remove(0);
    assert_eq!(sim.client(client).heroes.get(900).unwrap().velocity, [0.5, 1.0]);
    assert_eq!(sim.server().heroes.seen_by(&input).get(900).unwrap().velocity, [0.5, 1.0]);
}

#[test]
fn the_default_limits_cut_no_honest_rewind_at_a_low_tick_rate() {
    for tick_hz in [2, 5] {
        let mut rig = Rig::<Game>::new(tick_hz, 30, steady(100));
        for _ in 0..900 {
            let tick = |server: &mut GameServer| {
                assert!(server.heroes.step().all(|input| !server.balls.seen_by(&input).is_cut()), "{tick_hz} Hz");
            };
            rig.frame(tick, |client| client.heroes.input(&Keys::default()).unwrap());
        }
    }
}

#[test]
fn the_survivors_of_a_mass_removal_keep_their_history() {
    let (mut sim, ..) = playing(1, Link::default());
    (0..2000).for_each(|id| sim.server().balls.add(id, ball(0.0)).unwrap());
    sim.step();
    (0..2000).filter(|id| id % 200 != 199).for_each(|id| drop(sim.server().balls.remove(id)));
    let x = |id: i64, tick: Tick| (id / 2) as f32 + tick.0 as f32;
    for step in 0..100 {
        let server = sim.server();
        let tick = server.tick();
        (199..2000).step_by(200).for_each(|id| server.balls.update(id, |ball| ball.x(x(id, tick))).unwrap());
        let past = server.balls.history().at((tick - 5).into());
        assert!(step < 5 || past.iter().filter(|(id, ball)| ball.x == x(*id, tick - 5)).count() == 10);
        sim.step();
    }
}
