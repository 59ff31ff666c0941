use crate::game::*;
use crate::rig::Rig;
use lync::codec::{BitWriter, Describer, Sink};
use lync::motion::{Input, Inputs};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Entry, Pipe, Way};

#[test]
fn the_server_gets_one_input_for_each_player_and_tick() {
    let mut sim = Sim::<Game>::new(1, Config::default());
    let clients = [bad(), Link { duplicate: 0.5, ..bad() }, Link::default()].map(|link| sim.connect(link));
    sim.step();
    for _ in 0..200 {
        sim.step_server_with(|server| {
            let inputs: Vec<_> = server.heroes.step().map(|input| (input.client(), input.tick())).collect();
            assert_eq!(inputs, clients.map(|client| (client, server.tick())));
            assert_eq!(server.heroes.step().count(), 0);
        });
        sim.step_clients();
    }
}

#[test]
fn a_loss_costs_no_round_trip_and_a_repeat_is_told() {
    let (mut sim, client, _) = playing(1, Link { loss: 0.2, ..steady(100) });
    let (mut made, mut repeats) = (std::collections::BTreeMap::new(), 0);
    for mark in 1..=1000 {
        let before = sim.client(client).clock().input_time().tick();
        let input = play(&mut sim, &Keys { mark, ..Keys::default() }).remove(0);
        made.extend((before.0 + 1..=sim.client(client).clock().input_time().tick().0).map(|tick| (tick, mark)));
        if let Some(&mark) = made.get(&input.tick().0) {
            assert!(if input.is_repeated() { input.mark <= mark } else { input.mark == mark });
            repeats += u32::from(input.is_repeated());
        }
    }
    assert!((1..20).contains(&repeats), "{repeats} repeats");
    let lead = sim.client(client).clock().input_time().since(sim.server().tick().into());
    assert!(lead < 7.0, "the lead of {lead} ticks leaves room for a resend");
}

#[test]
fn a_silent_players_input_is_repeated_for_half_a_second_and_then_let_go() {
    let (mut sim, client, _) = playing(1, Link::default());
    let mut keys = Keys { fire: true, ..running(1.0) };
    keys.blink.tap();
    (0..3).for_each(|_| drop(play(&mut sim, &keys)));
    sim.set_link(client, down());
    let mut inputs: Vec<_> = (0..30).flat_map(|_| play(&mut sim, &keys)).collect();
    assert!(inputs[1..].iter().all(Input::is_repeated));
    assert_eq!(inputs.iter().filter(|input| input.fire).count(), 16);
    assert_eq!(*inputs[29], Keys::default());
    sim.set_link(client, Link::default());
    inputs.extend((0..30).flat_map(|_| play(&mut sim, &keys)));
    assert_eq!(*inputs[59], keys);
    assert!(!inputs.iter().any(|input| input.pressed(|keys| keys.fire) || input.pressed(|keys| keys.blink)));
}

#[test]
fn a_press_is_told_from_a_hold_and_a_release() {
    let (mut sim, ..) = playing(1, Link::default());
    let downs = [true, true, true, false, true, false, false];
    let inputs: Vec<_> = downs.iter().flat_map(|&fire| play(&mut sim, &Keys { fire, ..Keys::default() })).collect();
    let ticks = |test: fn(&Input<Keys>) -> bool| (0..7).filter(|&tick| test(&inputs[tick])).collect::<Vec<_>>();
    assert_eq!(ticks(|input| input.pressed(|keys| keys.fire)), [1, 5]);
    assert_eq!(ticks(|input| input.held(|keys| keys.fire)), [1, 2, 3, 5]);
    assert_eq!(ticks(|input| input.released(|keys| keys.fire)), [4, 6]);
}

#[test]
fn a_button_loses_no_press_between_ticks_or_in_a_late_input() {
    let mut rig = Rig::<Sky>::new(30, 240, Link { loss: 0.3, burst: 3.0, ..bad() });
    rig.idle(480);
    let (mut keys, mut presses) = (Keys::default(), 0);
    for frame in 0..241 * 41 {
        keys.blink.set(frame % 241 == 0 && frame < 241 * 40);
        let tick =
            |server: &mut SkyServer| presses += server.keys.take().filter(|i| i.pressed(|keys| keys.blink)).count();
        rig.frame(tick, |client| client.keys.input(&keys).unwrap());
    }
    assert_eq!(presses, 40);
}

#[test]
fn a_client_whose_frames_are_slower_than_ticks_runs_far_enough_ahead() {
    for (frame_hz, link) in [(12, steady(40)), (20, bad()), (12, Link::default())] {
        let (mut rig, mut late) = (Rig::<Sky>::new(60, frame_hz, link), 0);
        rig.idle(100);
        (0..600)
            .for_each(|_| rig.frame(|server| late += server.keys.take().filter(Input::is_repeated).count(), |_| ()));
        assert!(late < 18, "{late} inputs were late at {frame_hz} frames a second");
    }
}

#[test]
fn the_hosts_own_input_goes_into_the_very_next_tick() {
    for frame_hz in [30, 60, 144] {
        let mut rig = Rig::<Sky>::new(30, frame_hz, Link::default());
        rig.idle(100);
        for _ in 0..300 {
            let tick = |server: &mut SkyServer| {
                let input = server.keys.take().next().unwrap();
                assert!(!input.is_repeated() && (input.mark == 0 || input.mark + 1 == input.tick().0));
            };
            rig.frame(tick, |client| client.keys.input(&Keys { mark: client.tick().0, ..Keys::default() }).unwrap());
        }
    }
}

#[test]
fn an_input_that_does_not_fit_is_refused_by_name_and_one_that_fails_validation_is_skipped() {
    let (mut sim, client, _) = playing(1, Link::default());
    let error = sim.client(client).heroes.input(&running(f32::NAN)).unwrap_err();
    assert!(error.to_string().contains("run"), "{error}");
    play(&mut sim, &Keys { mark: 1, ..Keys::default() });
    play(&mut sim, &Keys { mark: FORBIDDEN, ..Keys::default() });
    let input = play(&mut sim, &Keys::default()).remove(0);
    assert!(input.is_repeated() && input.mark == 1);
}

/// Passes for `Inputs<u8>` in the handshake, and sends whatever it is given.
pub enum Forged {}

impl Entry for Forged {
    type Server = <Pipe as Entry>::Server;
    type Client = <Pipe as Entry>::Client;

    fn describe(describer: &mut Describer) {
        Inputs::<u8>::describe(describer);
    }
    fn server(config: &Config) -> Self::Server {
        Pipe::server(config)
    }
    fn client() -> Self::Client {
        Pipe::client()
    }
}

#[schema]
struct Honest {
    keys: Inputs<u8>,
}

#[schema]
struct Cheating {
    keys: Forged,
}

fn with_cheat(link: Link) -> (Sim<Honest>, CheatingClient) {
    let (mut sim, mut cheat) = (Sim::<Honest>::new(1, Config::default()), CheatingClient::new());
    cheat.attach(sim.transport(link));
    (0..40).for_each(|_| drop(exchange(&mut sim, &mut cheat, &[])));
    assert!(cheat.is_connected());
    (sim, cheat)
}

fn exchange(sim: &mut Sim<Honest>, cheat: &mut CheatingClient, packets: &[Vec<u8>]) -> Vec<Input<u8>> {
    cheat.receive();
    packets.iter().for_each(|packet| _ = cheat.keys.send(Way::Lossy, packet).unwrap());
    cheat.flush();
    let mut inputs = Vec::new();
    sim.step_server_with(|server| inputs.extend(server.keys.take()));
    inputs
}

/// One input, which claims to have seen the world `age` ticks before its own.
fn packet(tick: Tick, value: u8, age: u64) -> Vec<u8> {
    let mut out = BitWriter::default();
    [(tick.0 & 0xffff, 16), (0b0011, 4), (value.into(), 8), (0, 1), (age * 256, 22), (0, 2)]
        .into_iter()
        .for_each(|(value, bits)| out.put(value, bits));
    out.into_bytes()
}

#[test]
fn sending_faster_or_further_ahead_gains_nothing() {
    let (mut sim, mut cheat) = with_cheat(Link::default());
    let start = sim.server().tick();
    let flood = |value: fn(u64) -> u8| Vec::from_iter((0..200).map(|ahead| packet(start + ahead, value(ahead), 1)));
    let mut inputs = exchange(&mut sim, &mut cheat, &flood(|ahead| ahead as u8 + 1));
    inputs.extend(exchange(&mut sim, &mut cheat, &flood(|_| 255)));
    inputs.extend((2..100).flat_map(|_| exchange(&mut sim, &mut cheat, &[])));
    assert_eq!(inputs.len(), 100);
    assert!((0..=60).all(|ahead| *inputs[ahead] == ahead as u8 + 1 && inputs[ahead].tick() == start + ahead as u64));
    assert!(inputs[62..].iter().all(Input::is_repeated));
}

#[test]
fn a_claim_to_have_seen_the_past_is_cut_to_the_measured_latency_and_the_cap() {
    let granted = |latency, cap, age| {
        let (mut sim, mut cheat) = with_cheat(steady(latency));
        let limits = sim.server().rewind_limits();
        (limits.cap, limits.allowance) = (ms(cap), ms(200));
        let mut inputs = Vec::new();
        for _ in 0..60 {
            let tick = sim.server().tick() + 10;
            inputs = exchange(&mut sim, &mut cheat, &[packet(tick, 1, age)]);
        }
        -inputs[0].seen().since(inputs[0].tick().into())
    };
    assert_eq!(granted(10, 1000, 5), 5.0);
    assert_eq!(granted(10, 1000, 0), 1.0);
    assert!((8.0..12.0).contains(&granted(10, 1000, 5000)));
    assert!((17.0..22.0).contains(&granted(150, 1000, 5000)));
    assert_eq!(granted(150, 200, 5000), 6.0);
}

#[test]
fn random_packets_end_at_most_the_senders_connection() {
    let (mut random, mut ended) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..100 {
        let (mut sim, mut cheat) = with_cheat(Link::default());
        let honest = sim.connect(Link::default());
        for _ in 0..20 {
            let mut bytes = packet(sim.server().tick() + random.u64(0..70), 1, 1);
            bytes.truncate(random.usize(0..8));
            bytes.extend((0..random.usize(0..60)).map(|_| random.u8(..)));
            exchange(&mut sim, &mut cheat, &[bytes]);
        }
        ended += u32::from(!cheat.is_connected());
        assert!(sim.server().is_connected(honest));
    }
    assert!(ended > 0);
}

#[test]
fn inputs_on_the_stream_end_the_connection_since_nothing_there_limits_their_size() {
    let (mut sim, mut cheat) = with_cheat(Link::default());
    cheat.keys.send(Way::Reliable, &packet(sim.server().tick() + 1, 9, 1)).unwrap();
    assert!((0..3).all(|_| exchange(&mut sim, &mut cheat, &[]).iter().all(|input| **input == 0)));
    assert!(matches!(cheat.ended_by(), Some(Reason::Protocol(_))));
}

#[test]
fn an_input_that_fails_validation_is_reported_once_as_a_message_is() {
    let (mut sim, client, _) = playing(1, steady(100));
    play(&mut sim, &Keys { mark: FORBIDDEN, ..Keys::default() });
    (0..60).for_each(|_| drop(play(&mut sim, &Keys::default())));
    let report = |event| if let ServerEvent::Rejected(rejection) = event { Some(rejection.to_string()) } else { None };
    let reports = Vec::from_iter(sim.server().events().filter_map(report));
    assert_eq!(reports, [format!("client {client} sent a bad `heroes.mark`: not that one")]);
}
