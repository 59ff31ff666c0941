//! Every press and release reaches the server's game once and in order, and nothing else makes one.

use crate::game::{down, ms, steady};
use lync::motion::{Button, Input, Inputs, Predict, Predicted, Step};
use lync::prelude::*;
use lync::sim::{Link, Sim, Turn};
use std::time::Duration;

#[derive(Codec, Clone, Default)]
pub struct Pad {
    /// It comes first, so that the other controls move within the encoding when it comes and goes.
    pub lean: Option<bool>,
    pub fire: Button,
    pub jump: Button,
    pub crouch: bool,
    pub aim: u16,
    #[lync(len(0..=800))]
    pub ballast: Vec<u8>,
}

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Gunner {
    pub shots: u32,
    pub ceasefires: u32,
}

impl Predict for Gunner {
    type Input = Pad;

    fn step(&mut self, step: Step<Pad>) {
        self.shots += u32::from(step.input.pressed(|pad| pad.fire));
        self.ceasefires += u32::from(step.input.released(|pad| pad.fire));
    }
}

#[schema]
pub struct Range {
    pub gunners: Predicted<Gunner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    Press(&'static str),
    Release(&'static str),
}

use Edge::{Press, Release};

fn edges_of(input: &Input<Pad>) -> Vec<Edge> {
    let controls = [
        ("fire", input.pressed(|pad| pad.fire), input.released(|pad| pad.fire)),
        ("jump", input.pressed(|pad| pad.jump), input.released(|pad| pad.jump)),
        ("crouch", input.pressed(|pad| pad.crouch), input.released(|pad| pad.crouch)),
    ];
    let edges = controls.map(|(name, pressed, released)| [(Press(name), pressed), (Release(name), released)]);
    edges.into_iter().flatten().filter(|&(_, happened)| happened).map(|(edge, _)| edge).collect()
}

/// One player, with all that the server's game has been told and all that the player's screen has shown.
struct Session {
    sim: Sim<Range>,
    player: ClientId,
    pad: Pad,
    told: Vec<Input<Pad>>,
    shown_shots: Vec<u32>,
}

impl Session {
    fn new(seed: u64, link: Link, frame_hz: f64) -> Self {
        let mut sim = Sim::<Range>::new(seed, Config::default());
        let player = sim.connect(link);
        sim.set_frame_rate(player, frame_hz);
        sim.server().gunners.spawn(player, Gunner::default()).unwrap();
        let mut session = Self { sim, player, pad: Pad::default(), told: Vec::new(), shown_shots: Vec::new() };
        session.wait(3000);
        session
    }

    fn play(&mut self, time: Duration, mut frame: impl FnMut(&mut Pad)) {
        self.sim.run_for(time, |turn| match turn {
            Turn::Server(server) => self.told.extend(server.gunners.step()),
            Turn::Client(_, client) => {
                frame(&mut self.pad);
                client.gunners.input(&self.pad).unwrap();
                self.shown_shots.extend(client.gunners.own().map(|gunner| gunner.shots));
            }
        });
    }

    fn wait(&mut self, milliseconds: u64) {
        self.play(ms(milliseconds), |_| ());
    }

    fn set_link(&mut self, link: Link) {
        self.sim.set_link(self.player, link);
    }

    fn edges(&self) -> Vec<Edge> {
        self.told.iter().flat_map(edges_of).collect()
    }

    fn assert_nothing_was_undone(&self) {
        assert!(self.shown_shots.is_sorted(), "the screen took a shot back");
        assert_eq!(self.shown_shots.last().copied(), Some(self.count(Press("fire")) as u32));
    }

    fn count(&self, edge: Edge) -> usize {
        self.edges().into_iter().filter(|&other| other == edge).count()
    }
}

/// Flips one control at random, and says which way.
fn flip(pad: &mut Pad, held: &mut [bool; 3], random: &mut fastrand::Rng) -> Edge {
    let which = random.usize(..3);
    held[which] ^= true;
    match which {
        0 => pad.fire.set(held[0]),
        1 => pad.jump.set(held[1]),
        _ => pad.crouch = held[2],
    }
    let name = ["fire", "jump", "crouch"][which];
    if held[which] { Press(name) } else { Release(name) }
}

#[test]
fn every_edge_arrives_once_and_in_order_through_loss_hitches_and_short_outages() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let link = Link { jitter: ms(30), loss: 0.05, burst: 2.0, duplicate: 0.1, ..steady(40) };
        let frame_hz = [20.0, 30.0, 60.0, 240.0][seed as usize % 4];
        let mut session = Session::new(seed, link, frame_hz);
        session.pad.ballast = vec![7; if seed % 3 == 0 { 800 } else { 0 }];
        let (mut made, mut held) = (Vec::new(), [false; 3]);
        for _ in 0..25 {
            match random.u8(..4) {
                0 => session.set_link(down()),
                1 => session.sim.stall_client(session.player, ms(random.u64(..200))),
                2 => session.sim.stall_server(ms(random.u64(..400))),
                _ => {}
            }
            for length in [200, 800] {
                session.play(ms(length), |pad| {
                    (pad.aim, pad.lean) = (random.u16(..), random.bool().then_some(false));
                    if random.f64() < 6.0 / frame_hz {
                        made.push(flip(pad, &mut held, &mut random));
                    }
                });
                session.set_link(link);
            }
        }
        session.wait(1500);
        // The edges of one tick have no order among them.
        let mut rest = &made[..];
        for mut edges in session.told.iter().map(edges_of) {
            let mut expected = rest.split_off(..edges.len()).expect("more edges were told than made").to_vec();
            expected.sort();
            edges.sort();
            assert_eq!(edges, expected, "seed {seed}");
        }
        assert!(rest.is_empty() && made.len() > 80, "seed {seed}");
        session.assert_nothing_was_undone();
    }
}

#[test]
fn a_tap_in_every_frame_of_an_outage_counts_and_none_is_undone() {
    for (down_link, up_link) in [(down(), down()), (steady(50), down()), (down(), steady(50))] {
        let mut session = Session::new(1, steady(50), 30.0);
        session.sim.cable(session.player).set_links(down_link, up_link);
        session.play(ms(1200), |pad| pad.fire.tap());
        session.set_link(steady(50));
        session.wait(3000);
        assert_eq!(session.edges(), [Press("fire"), Release("fire")].repeat(36));
        session.assert_nothing_was_undone();
    }
}

#[test]
fn many_taps_in_one_frame_are_told_one_in_each_tick() {
    for taps in [2, 7, 8, 14, 30] {
        let mut session = Session::new(1, steady(20), 60.0);
        session.sim.stall_client(session.player, ms(3000));
        (0..taps).for_each(|_| session.pad.fire.tap());
        session.wait(5000);
        assert_eq!(session.count(Press("fire")), taps);
        session.assert_nothing_was_undone();
    }
}

#[test]
fn a_bool_that_is_down_for_one_frame_between_two_ticks_is_told() {
    let (mut session, mut frame) = (Session::new(1, steady(20), 240.0), 0);
    session.play(ms(2000), |pad| (frame, pad.crouch) = (frame + 1, frame % 49 == 3));
    session.wait(500);
    assert_eq!(session.edges(), [Press("crouch"), Release("crouch")].repeat(10));
}

#[test]
fn a_bool_that_flickers_for_good_delays_nothing_else_for_long() {
    let (mut session, mut frame) = (Session::new(1, Link { loss: 0.05, ..steady(20) }, 500.0), 0);
    session.play(ms(10_000), |pad| (frame, pad.crouch, pad.aim) = (frame + 1, frame % 3 == 0, frame));
    let frames_behind = frame - session.told.last().unwrap().aim;
    assert!(frames_behind < 100, "{frames_behind}");
}

#[test]
fn a_press_carries_the_aim_of_its_own_frame() {
    let (mut session, mut frame) = (Session::new(1, Link { loss: 0.1, ..steady(30) }, 240.0), 0);
    session.play(ms(5000), |pad| {
        frame += 1;
        pad.aim = frame;
        pad.fire.set((1..4).contains(&(frame % 61)));
        pad.crouch = (2..30).contains(&(frame % 61));
    });
    let aims = session.told.iter().filter(|input| input.pressed(|pad| pad.fire)).map(|input| input.aim % 61);
    assert_eq!(Vec::from_iter(aims), [1; 20]);
}

#[test]
fn giving_the_default_for_a_while_presses_nothing() {
    for is_held in [false, true] {
        let mut session = Session::new(1, steady(20), 60.0);
        session.pad.fire.set(true);
        session.pad.fire.set(is_held);
        session.wait(300);
        let own = std::mem::take(&mut session.pad);
        session.wait(300);
        session.pad = own;
        session.wait(300);
        assert_eq!(session.edges(), [Press("fire"), Release("fire")]);
        session.pad.fire.tap();
        session.wait(300);
        assert_eq!(session.count(Press("fire")), 2);
    }
}

#[test]
fn buttons_that_are_played_back_from_their_encoding_press_as_they_did() {
    let (mut session, mut recorded, mut frame) = (Session::new(1, steady(20), 60.0), Button::default(), 0);
    session.play(ms(2000), |pad| {
        recorded.set(frame % 6 < 2);
        (pad.fire, frame) = (lync::decode(&lync::encode(&recorded).unwrap()).unwrap(), frame + 1);
    });
    session.wait(300);
    assert_eq!(session.edges(), [Press("fire"), Release("fire")].repeat(20));
}

#[test]
fn a_hold_is_released_once_when_the_player_goes_silent_and_counts_as_held_when_it_is_back() {
    let mut session = Session::new(1, steady(20), 60.0);
    session.pad.fire.set(true);
    session.pad.crouch = true;
    session.wait(300);
    session.set_link(down());
    session.wait(1000);
    let once = [Press("fire"), Press("crouch"), Release("fire"), Release("crouch")];
    assert_eq!(session.edges(), once);
    session.set_link(steady(20));
    session.wait(500);
    let last = session.told.last().unwrap();
    assert!(last.held(|pad| pad.fire) && last.held(|pad| pad.crouch));
    session.pad.fire.set(false);
    session.pad.crouch = false;
    session.wait(500);
    assert_eq!(session.edges(), once);
    session.pad.fire.tap();
    session.wait(500);
    assert_eq!(session.edges()[4..], [Press("fire"), Release("fire")]);
}

#[test]
fn after_a_long_outage_only_the_presses_of_its_last_two_seconds_are_told() {
    for (down_link, up_link) in [(down(), down()), (steady(20), down())] {
        for old_taps in [1, 6, 7] {
            let mut session = Session::new(1, steady(20), 60.0);
            session.sim.cable(session.player).set_links(down_link, up_link);
            for _ in 0..old_taps {
                session.wait(200);
                session.pad.fire.tap();
                session.pad.jump.tap();
            }
            session.wait(7000);
            session.pad.fire.tap();
            session.wait(1000);
            session.set_link(steady(20));
            session.wait(1000);
            assert_eq!(session.edges(), [Press("fire"), Release("fire")]);
            assert!(!session.told.last().unwrap().is_repeated());
        }
    }
}

#[test]
fn a_button_that_is_held_across_a_reconnection_is_pressed_for_the_new_connection() {
    #[schema]
    struct Bare {
        pads: Inputs<Pad>,
    }
    let (mut sim, mut pad) = (Sim::<Bare>::new(1, Config::default()), Pad::default());
    let mut client = BareClient::new();
    for _ in 0..2 {
        pad.jump.tap();
        pad.fire.set(true);
        client.pads.input(&pad).unwrap();
        let (id, mut edges) = (sim.try_connect(client, steady(20)).unwrap(), Vec::new());
        sim.run_for(ms(1000), |turn| match turn {
            Turn::Server(server) => edges.extend(server.pads.take().flat_map(|input| edges_of(&input))),
            Turn::Client(_, client) => client.pads.input(&pad).unwrap(),
        });
        assert_eq!(edges, [Press("fire")], "a tap that was made with no connection is not told");
        sim.disconnect(id);
        client = sim.remove(id);
        client.receive();
    }
}

#[test]
fn a_button_that_was_let_go_between_two_connections_presses_nothing() {
    let mut session = Session::new(1, steady(20), 60.0);
    session.pad.fire.set(true);
    session.wait(300);
    session.sim.disconnect(session.player);
    let client = session.sim.remove(session.player);
    session.pad.fire.set(false);
    session.player = session.sim.try_connect(client, steady(20)).unwrap();
    session.sim.run(5);
    session.wait(1000);
    assert_eq!(session.edges(), [Press("fire")]);
}

#[test]
fn a_press_just_after_a_welcome_that_was_held_up_is_told() {
    let (mut sim, mut client, mut pad) = (Sim::<Range>::new(1, Config::default()), RangeClient::new(), Pad::default());
    let (transport, cable) = sim.dial(steady(20));
    client.attach(transport);
    cable.set_links(down(), steady(20));
    let (mut made, mut told) = (0, 0);
    for tick in 0..200 {
        if tick == 100 {
            cable.set_links(steady(20), steady(20));
        }
        sim.step_server_with(|server| told += server.gunners.step().filter(|it| it.pressed(|pad| pad.fire)).count());
        client.receive();
        if client.is_connected() && made < 10 {
            pad.fire.tap();
            made += 1;
        }
        client.gunners.input(&pad).unwrap();
        client.flush();
    }
    assert_eq!((made, told), (10, 10));
}

#[test]
fn a_control_that_comes_and_goes_within_an_option_loses_no_press() {
    let (mut session, mut frame) = (Session::new(1, steady(20), 240.0), 0);
    session.set_link(down());
    session.play(ms(400), |pad| (frame, pad.lean) = (frame + 1, (frame % 20 != 9 && frame < 90).then_some(true)));
    session.set_link(steady(20));
    session.wait(1000);
    let leans = |test: fn(&Input<Pad>) -> bool| session.told.iter().filter(|input| test(input)).count();
    assert_eq!(leans(|input| input.pressed(|pad| pad.lean == Some(true))), 5);
    assert_eq!(leans(|input| input.released(|pad| pad.lean == Some(true))), 5);
}

#[test]
fn a_bool_that_flickers_costs_another_no_press() {
    let (mut session, mut frame) = (Session::new(1, steady(20), 240.0), 0);
    session.play(ms(5000), |pad| (frame, pad.lean, pad.crouch) = (frame + 1, Some(frame % 2 == 0), frame % 120 == 60));
    session.wait(1000);
    assert_eq!(session.edges(), [Press("crouch"), Release("crouch")].repeat(10));
}

#[test]
fn clicks_that_come_almost_as_fast_as_ticks_build_no_queue() {
    let (mut session, mut frame) = (Session::new(1, steady(20), 240.0), 0);
    session.play(ms(5000), |pad| {
        frame += 1;
        pad.aim = frame;
        pad.fire.set((1..5).contains(&(frame % 10)));
    });
    assert!(frame - session.told.last().unwrap().aim < 60);
    session.wait(500);
    assert_eq!(session.edges(), [Press("fire"), Release("fire")].repeat(120));
}

#[test]
fn large_inputs_lose_no_press_on_a_long_path() {
    let (mut session, mut frame) = (Session::new(1, Link { loss: 0.03, ..steady(150) }, 12.0), 0);
    session.pad.ballast = vec![7; 800];
    session.play(ms(10_000), |pad| {
        frame += 1;
        pad.aim = frame;
        pad.fire.set(frame % 2 == 1);
    });
    session.wait(2000);
    assert_eq!(session.edges(), [Press("fire"), Release("fire")].repeat(60));
}

#[test]
fn a_press_is_told_though_the_first_ticks_to_be_read_are_seconds_old() {
    let (mut sim, mut pad, mut told) = (Sim::<Range>::new(1, Config::default()), Pad::default(), 0);
    let player = sim.connect(steady(20));
    for tick in 0..150 {
        sim.cable(player).set_links(if (3..100).contains(&tick) { down() } else { steady(20) }, steady(20));
        sim.step_server_with(|server| told += server.gunners.step().filter(|it| it.pressed(|pad| pad.fire)).count());
        if tick == 95 {
            pad.fire.tap();
        }
        if tick >= 95 {
            sim.step_clients_with(|_, client| client.gunners.input(&pad).unwrap());
        }
    }
    assert_eq!(told, 1);
}

#[test]
fn old_state_that_is_sent_again_after_an_outage_makes_no_press_expire_early() {
    let link = Link { bandwidth: Some(32_000), ..steady(150) };
    for outage in (2500..3500).step_by(100) {
        let mut sim = Sim::<Range>::new(1, Config { tick_hz: 60, ..Config::default() });
        let player = sim.connect(link);
        (0..20).for_each(|id| sim.server().gunners.add(id, Gunner::default()).unwrap());
        let (mut pad, mut latest, mut made, mut told) = (Pad::default(), Tick::ZERO, Vec::new(), Vec::new());
        for (down_link, time, taps) in
            [(link, 3000, false), (Link { loss: 1.0, ..link }, outage, true), (link, 3000, false)]
        {
            sim.cable(player).set_links(down_link, link);
            sim.run_for(ms(time), |turn| match turn {
                Turn::Server(server) => {
                    latest = server.tick();
                    (0..20).for_each(|id| server.gunners.edit(id, |gunner| gunner.shots += 1).unwrap());
                    told.extend(
                        server.gunners.step().filter(|it| it.pressed(|pad| pad.fire)).map(|it| (it.aim, latest)),
                    );
                }
                Turn::Client(_, client) => {
                    if taps && made.last().is_none_or(|&last| latest >= last + 10) {
                        pad.aim = made.len() as u16;
                        pad.fire.tap();
                        made.push(latest);
                    }
                    client.gunners.input(&pad).unwrap();
                }
            });
        }
        // Each press is told at the latest when the last one is, so it must be told if it was not too old then.
        let (_, end) = *told.last().unwrap();
        for (number, &tick) in (0..).zip(&made).filter(|(_, tick)| end.since(**tick) <= 120) {
            assert!(
                told.iter().any(|&(aim, _)| aim == number),
                "{outage} ms: the press of {tick} had expired by {end}"
            );
        }
        assert!(end.since(made[made.len() - 1]) <= 120);
    }
}

#[test]
fn a_press_is_told_though_the_welcome_is_read_late_and_with_old_answers() {
    let (mut sim, mut pad, mut told) = (Sim::<Range>::new(1, Config::default()), Pad::default(), 0);
    let (mut client, (transport, cable)) = (RangeClient::new(), sim.dial(steady(20)));
    client.attach(transport);
    for tick in 0..150 {
        cable.set_links(if (15..100).contains(&tick) { down() } else { steady(20) }, steady(20));
        sim.step_server_with(|server| told += server.gunners.step().filter(|it| it.pressed(|pad| pad.fire)).count());
        if tick == 0 || tick >= 95 {
            client.receive();
            assert_eq!(client.is_connected(), tick > 0);
            if tick == 95 {
                pad.fire.tap();
            }
            client.gunners.input(&pad).unwrap();
            client.flush();
        }
    }
    assert_eq!(told, 1);
}
