//! The simulator itself: its links, its clocks and its loops.

use lync::prelude::*;
use lync::sim::{Lane, Link, Sim, Turn};
use lync::{Pipe, Way};
use std::time::Duration;

#[schema]
struct Wire {
    pipe: Pipe,
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn late(millis: u64) -> Link {
    Link { latency: ms(millis), ..Link::default() }
}

/// The times of the server's ticks and of the clients' frames in the next `time`, in milliseconds from now.
fn turns(sim: &mut Sim<Wire>, time: u64) -> [Vec<u64>; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for now in 1..=time {
        sim.run_for(ms(1), |turn| times[usize::from(matches!(turn, Turn::Client(..)))].push(now));
    }
    times
}

#[test]
fn a_bottleneck_queues_as_much_as_its_buffer_holds_and_drops_the_rest() {
    for (buffer, kept) in [(ms(500), 6), (ms(5000), 51)] {
        let mut lane = Lane::new(Link { bandwidth: Some(10_000), buffer, ..Link::default() }, 1);
        for _ in 0..100 {
            lane.send_datagram(Duration::ZERO, &[0; 1000]);
        }
        let mut arrivals = Vec::new();
        while let Some(at) = lane.next_arrival() {
            lane.receive(at, |_| arrivals.push(at));
        }
        assert!(arrivals.into_iter().eq((1..=kept).map(|number| ms(100 * number))));
    }
}

#[test]
fn each_direction_has_its_own_link() {
    let mut sim = Sim::<Wire>::new(1, Config { tick_hz: 100, ..Config::default() });
    let id = sim.connect(Link::default());
    sim.cable(id).set_links(late(200), late(30));
    sim.server().pipe.send(To::All, Way::Reliable, &[1]).unwrap();
    sim.client(id).pipe.send(Way::Reliable, &[1]).unwrap();
    let (mut down, mut up) = (None, None);
    for tick in 0..30 {
        sim.step();
        down = down.or(sim.client(id).pipe.messages().next().map(|_| tick));
        up = up.or(sim.server().pipe.messages().next().map(|_| tick));
    }
    assert_eq!((down, up), (Some(20), Some(3)));
}

#[test]
fn a_clients_clock_runs_at_its_own_rate_and_does_not_jump_when_that_changes() {
    let mut sim = Sim::<Wire>::new(1, Config::default());
    let id = sim.connect(Link::default());
    sim.run(30);
    let before = sim.client(id).now();
    sim.cable(id).set_clock_rate(1.25);
    sim.run(60);
    assert_eq!(sim.client(id).now() - before, ms(2500));
}

#[test]
fn after_a_stall_the_server_catches_up_a_quarter_of_a_second_and_a_client_nothing() {
    let mut sim = Sim::<Wire>::new(1, Config { tick_hz: 10, ..Config::default() });
    let id = sim.connect(Link::default());
    sim.set_frame_rate(id, 8.0);
    assert_eq!(turns(&mut sim, 300), [vec![100, 200, 300], vec![125, 250]]);
    sim.stall_server(ms(1000));
    sim.stall_client(id, ms(900));
    assert_eq!(turns(&mut sim, 1200), [vec![1000, 1000, 1000, 1050, 1150], vec![900, 1025, 1150]]);
}

#[test]
fn a_cut_loses_what_is_on_its_way_and_both_sides_learn_of_it() {
    let mut sim = Sim::<Wire>::new(1, Config::default());
    let id = sim.connect(late(50));
    sim.server().pipe.send(To::All, Way::Reliable, &[1]).unwrap();
    sim.step();
    sim.cable(id).cut();
    sim.run(10);
    assert_eq!(sim.client(id).pipe.messages().count(), 0);
    assert!(matches!(sim.client(id).events().last(), Some(ClientEvent::Disconnected { reason: Reason::Transport(_) })));
    assert!(matches!(sim.server().events().last(), Some(ServerEvent::Left { reason: Reason::Transport(_), .. })));
}

#[test]
fn a_connection_that_timed_out_on_one_side_has_on_the_other_though_the_link_is_back() {
    let mut sim = Sim::<Wire>::new(1, Config { timeout: ms(1000), ..Config::default() });
    let id = sim.connect(late(50));
    sim.set_link(id, Link { loss: 1.0, ..late(50) });
    sim.stall_client(id, ms(2000));
    sim.run_for(ms(1500), |_| ());
    sim.set_link(id, late(50));
    sim.run_for(ms(1500), |_| ());
    assert!(matches!(sim.server().events().last(), Some(ServerEvent::Left { reason: Reason::TimedOut, .. })));
    assert!(matches!(sim.client(id).events().last(), Some(ClientEvent::Disconnected { reason: Reason::TimedOut })));
}

#[test]
fn the_transport_learns_of_a_change_in_its_link_only_from_acknowledgements() {
    let mut sim = Sim::<Wire>::new(1, Config::default());
    let id = sim.connect(Link { bandwidth: Some(1_000_000), ..late(50) });
    // The server sends 300 kB a second for four seconds. This gives the longest queue, and the last.
    let flood = |sim: &mut Sim<Wire>| {
        let queues = Vec::from_iter((0..120).map(|_| {
            sim.server().pipe.send(To::All, Way::Reliable, &[0; 10_000]).unwrap();
            sim.step();
            sim.client(id).pipe.messages().for_each(drop);
            sim.cable(id).queues()[0]
        }));
        (*queues.iter().max().unwrap(), queues[119])
    };
    assert!(flood(&mut sim).0 < ms(100));
    let round_trip = sim.server().round_trip(id);
    sim.set_link(id, Link { bandwidth: Some(40_000), buffer: ms(5000), ..late(100) });
    assert_eq!(sim.server().round_trip(id), round_trip);
    let (longest, last) = flood(&mut sim);
    assert!(longest > ms(500) && last < ms(150), "the queue grew to {longest:?}, and ended at {last:?}");
    assert!(sim.server().round_trip(id) > Some(ms(200)));
}
