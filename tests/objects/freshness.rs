//! What waits for a narrow link merges, in both directions, and a client sends no more than the server's ticks need.

use crate::game::*;
use lync::sim::Turn;
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probe {
    #[lync(newest)]
    pub fast: u32,
    pub slow: u32,
    #[lync(newest)]
    pub ballast: u64,
}

#[schema]
pub struct Lab {
    pub first: Objects<Probe, u32>,
    pub second: Objects<Probe, u32>,
    pub uploads: ToServer<Upload>,
}

#[derive(Codec)]
pub struct Upload(#[lync(len(0..=100_000))] Vec<u8>);

pub fn narrow() -> Link {
    Link { latency: Duration::from_millis(50), bandwidth: Some(32_000), ..Link::default() }
}

/// A client that owns the objects 0 to `count` of both kinds.
pub fn lab(count: u32, link: Link) -> (Sim<Lab>, ClientId) {
    let mut sim = Sim::<Lab>::new(1, Config::default());
    let ann = sim.connect(Link::default());
    for id in 0..count {
        sim.client(ann).first.place(id, Probe::default(), Orphan::Return).unwrap();
        sim.client(ann).second.place(id, Probe::default(), Orphan::Return).unwrap();
    }
    while sim.client(ann).second.owned().count() < count as usize {
        sim.step();
    }
    sim.set_link(ann, link);
    sim.run(30);
    (sim, ann)
}

/// Writes every field of every object in every frame, with the server's tick. Returns the greatest age in ticks that a
/// newest and an ordinary field had on the server, after the first two seconds.
fn flood(sim: &mut Sim<Lab>, seconds: u64, mut also: impl FnMut(&mut LabClient)) -> [u32; 2] {
    let (mut tick, mut oldest) = (0, [0, 0]);
    sim.run_for(Duration::from_secs(seconds), |turn| match turn {
        Turn::Server(server) => {
            tick += 1;
            for (_, probe) in server.first.iter().chain(server.second.iter()).filter(|_| tick > 60) {
                oldest = [oldest[0].max(tick - probe.fast), oldest[1].max(tick - probe.slow)];
            }
        }
        Turn::Client(_, client) => {
            for probes in [&mut client.first, &mut client.second] {
                for id in Vec::from_iter(probes.owned()) {
                    probes.update(id, |probe| probe.fast(tick).slow(tick).ballast(tick.into())).unwrap();
                }
            }
            also(client);
        }
    });
    oldest
}

#[test]
fn on_a_narrow_uplink_writes_merge_and_every_object_of_every_kind_has_its_turn() {
    for hz in [30.0, 144.0] {
        let (mut sim, ann) = lab(100, narrow());
        sim.set_frame_rate(ann, hz);
        // A round of the newest fields is 3 kB, which takes ten ticks beside the ordinary ones. The link and its queue
        // take four more, and its limit now and then holds back for a round trip.
        let oldest = flood(&mut sim, 8, |_| ());
        println!("at {hz} Hz: {oldest:?} ticks old");
        assert!(oldest.iter().all(|&age| age <= 20), "at {hz} Hz, values were {oldest:?} ticks old");
        assert!(sim.cable(ann).queues()[1] <= Duration::from_millis(100));

        let written = sim.client(ann).first.get(99).unwrap().clone();
        sim.client(ann).first.call(99, Callee::Server, 1).unwrap();
        let wait = (1..300).find(|_| (sim.step(), sim.server().first.calls().count()).1 > 0).unwrap();
        assert!(wait <= 9, "a call took {wait} ticks");
        assert_eq!(sim.server().first.get(99), Some(&written));
        sim.run(30);
        let (server, client) = sim.both(ann);
        assert!(server.second.iter().all(|(id, probe)| client.second.get(id) == Some(probe)));
    }
}

#[test]
fn writes_go_on_beside_an_upload_that_never_ends() {
    let (mut sim, ann) = lab(5, narrow());
    sim.set_frame_rate(ann, 30.0);
    let oldest = flood(&mut sim, 10, |client| {
        if client.queued_bytes() < 8000 {
            client.uploads.send(&Upload(vec![0; 4000])).unwrap();
        }
    });
    assert!(oldest[0] <= 8 && oldest[1] <= 45, "values were {oldest:?} ticks old");
    assert!(sim.server().uploads.messages().count() > 30);
}

#[test]
fn a_high_frame_rate_sends_no_more_than_the_tick_rate() {
    let bytes = |hz| {
        let (mut sim, ann) = lab(10, lag(1));
        sim.set_frame_rate(ann, hz);
        let (before, mut frame) = (sim.client(ann).bytes_sent(), 0);
        sim.run_for(Duration::from_secs(3), |turn| {
            let Turn::Client(_, client) = turn else { return };
            frame += 1;
            (0..10).for_each(|id| client.first.update(id, |probe| probe.fast(frame).slow(frame)).unwrap());
        });
        sim.client(ann).bytes_sent() - before
    };
    let at_tick_rate = bytes(30.0);
    for hz in [240.0, 1000.0] {
        assert!(bytes(hz) < at_tick_rate * 11 / 10, "{} bytes at {hz} Hz, for {at_tick_rate}", bytes(hz));
    }
}

#[test]
fn play_is_fresh_again_within_a_second_of_an_outage() {
    let (mut sim, ann) = lab(100, narrow());
    sim.set_frame_rate(ann, 30.0);
    let mut tick = 0;
    for (link, ticks) in [(Link { loss: 1.0, ..narrow() }, 300), (narrow(), 30)] {
        sim.set_link(ann, link);
        for _ in 0..ticks {
            tick += 1;
            (0..100).for_each(|id| sim.client(ann).first.update(id, |probe| probe.fast(tick).slow(tick)).unwrap());
            sim.step();
        }
    }
    let oldest = sim.server().first.iter().map(|(_, probe)| tick - probe.fast.min(probe.slow)).max().unwrap();
    assert!(oldest <= 12, "{oldest} ticks old");
}

#[test]
fn the_servers_writes_to_an_owners_objects_merge_too() {
    let (mut sim, ann) = lab(300, narrow());
    let mut tick = 0;
    for (link, ticks) in [(narrow(), 200), (Link { loss: 1.0, ..narrow() }, 200), (narrow(), 90)] {
        sim.set_link(ann, link);
        for _ in 0..ticks {
            tick += 1;
            (0..300).for_each(|id| sim.server().first.update(id, |probe| probe.slow(tick)).unwrap());
            sim.step();
            assert!(sim.server().queued_bytes(ann).unwrap() < 40_000);
        }
    }
    let oldest = sim.client(ann).first.iter().map(|(_, probe)| tick - probe.slow).max().unwrap();
    assert!(oldest <= 45, "{oldest} ticks old");
    sim.run(60);
    sim.client(ann).first.edit(7, |probe| probe.slow += 1).unwrap();
    sim.run(10);
    assert_eq!(sim.server().first.get(7).unwrap().slow, tick + 1);
}

#[test]
fn writes_that_still_wait_leave_ahead_of_the_goodbye() {
    let ways: [fn(&mut Sim<Lab>, ClientId); 4] = [
        |sim, id| sim.client(id).disconnect(),
        |sim, id| drop(sim.remove(id)),
        |sim, id| sim.remove(id).attach(LabServer::new(Config::default()).local_transport()),
        |sim, id| {
            let mut next = LabServer::new(Config::default());
            let listener = next.listen("127.0.0.1:0").unwrap();
            sim.remove(id).connect(listener.ticket()).unwrap();
        },
    ];
    for leave in ways {
        let (mut sim, ann) = lab(300, narrow());
        let last = Probe { fast: 1, slow: 2, ballast: 3 };
        (0..300).for_each(|id| sim.client(ann).first.edit(id, |probe| *probe = last.clone()).unwrap());
        sim.client(ann).flush();
        leave(&mut sim, ann);
        sim.run(30);
        assert!(!sim.server().is_connected(ann) && sim.server().first.iter().all(|(_, probe)| *probe == last));
    }
}

#[test]
fn over_quic_an_owners_writes_stay_fresh_behind_a_deep_buffer_and_fill_a_wide_link() {
    // A round of 200 objects is 4 kB, which takes the narrow link some five ticks.
    for (bandwidth, frames_in_tick, most) in [(32_000, 1, 18), (32_000, 4, 18), (1_000_000, 2, 5)] {
        let (mut network, config) = (lync::net::sim::QuicNetwork::new(1), Config::default());
        let (mut server, mut client) = (LabServer::new(config.clone()), LabClient::new());
        let link = Link { bandwidth: Some(bandwidth), buffer: Duration::from_secs(5), mtu: 1472, ..narrow() };
        server.attach(network.listen(&config));
        client.attach(network.dial(link, link).0);
        (0..200).for_each(|id| client.first.place(id, Probe::default(), Orphan::Return).unwrap());
        let mut oldest = 0;
        for tick in 0..300 {
            server.receive();
            for (_, probe) in server.first.iter().filter(|_| tick > 150) {
                oldest = oldest.max(tick - probe.fast.min(probe.slow));
            }
            server.flush();
            for _ in 0..frames_in_tick {
                network.advance(config.tick_period() / frames_in_tick);
                client.receive();
                for id in Vec::from_iter(client.first.owned()) {
                    client.first.update(id, |probe| probe.fast(tick).slow(tick).ballast(tick.into())).unwrap();
                }
                client.flush();
            }
        }
        println!("{bandwidth} B/s, {frames_in_tick} frames in a tick: {oldest} ticks old");
        assert!(server.first.len() == 200 && oldest <= most, "{oldest} ticks old at {bandwidth} B/s");
    }
}
