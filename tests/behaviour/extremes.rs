//! Settings at their limits, unusual shapes of data, and a game loop that stalls.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Limits, Pipe, Way};
use std::time::Duration;

/// Its newest field is as large as one can be, so a page has one slot.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Sketch {
    #[lync(len(0..=998), newest)]
    strokes: Vec<u8>,
}

#[schema]
struct Studio {
    sketches: Set<Sketch>,
    input: Pipe,
}

/// A client that sends two datagrams in every tick, of which one is lost, so that its acknowledgements are long.
fn play(sim: &mut Sim<Studio>, client: ClientId, ticks: usize) {
    for _ in 0..ticks {
        sim.step_server();
        sim.set_link(client, Link { loss: 1.0, ..Link::default() });
        sim.step_clients_with(|_, client| _ = client.input.send(Way::Lossy, b"go").unwrap());
        sim.set_link(client, Link::default());
        sim.step_clients_with(|_, client| _ = client.input.send(Way::Lossy, b"go").unwrap());
    }
}

#[test]
fn acknowledgements_never_keep_the_largest_newest_value_out_of_the_smallest_budget() {
    let mut sim = Sim::<Studio>::new(1, tight());
    let client = sim.connect(Link::default());
    sim.server().sketches.add(1, Sketch { strokes: Vec::new() }).unwrap();
    play(&mut sim, client, 60);
    sim.server().sketches.update(1, |f| f.strokes(vec![1; 998])).unwrap();
    play(&mut sim, client, 6);
    assert_eq!(sim.client(client).sketches.get(1).unwrap().strokes.len(), 998);
    sim.server().sketches.add(2, Sketch { strokes: vec![2; 998] }).unwrap();
    play(&mut sim, client, 9);
    assert!(sim.client(client).sketches.contains(2));
}

#[test]
fn pages_that_close_while_they_wait_leave_the_others_their_turns() {
    let mut sim = Sim::<Studio>::new(1, tight());
    let (client, mut random) = (sim.connect(Link::default()), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        for _ in 0..60 {
            let (sketches, id) = (&mut sim.server().sketches, random.i64(0..300));
            if sketches.remove(id).is_err() {
                sketches.add(id, Sketch { strokes: vec![random.u8(..); random.usize(..700)] }).unwrap();
            }
        }
        sim.step();
    }
    sim.run(150);
    let (server, client) = sim.both(client);
    assert_eq!(client.sketches.len(), server.sketches.len());
    assert!(server.sketches.iter().all(|(id, sketch)| client.sketches.get(id) == Some(sketch)));
}

#[test]
fn what_a_client_is_sent_on_losing_sight_does_not_depend_on_how_many_others_look_on() {
    let digest = |others: usize| {
        let mut sim = Sim::<Studio>::new(1, Config::default());
        let client = sim.connect(Link::default());
        (0..others).for_each(|_| _ = sim.connect(Link::default()));
        let blank = || Sketch { strokes: Vec::new() };
        (0..20).for_each(|id| sim.server().sketches.add(id, blank()).unwrap());
        sim.run(2);
        (0..5).for_each(|id| _ = sim.server().sketches.remove(3 * id).unwrap());
        sim.run(3);
        (20..23).for_each(|id| sim.server().sketches.add(id, blank()).unwrap());
        sim.run(2);
        sim.server().sketches.hide((), client);
        sim.run(2);
        assert!(sim.client(client).sketches.is_empty());
        sim.digest(client)
    };
    assert_eq!(digest(0), digest(50));
}

#[test]
fn limits_are_told_in_numbers_that_a_32_bit_client_can_hold() {
    let limits = Limits { message_bytes: usize::MAX, queued_bytes: usize::MAX, ..Limits::default() };
    let (mut sim, client) = watched(Config { limits, ..Config::default() });
    assert_eq!(sim.client(client).pipe.max_reliable(), u32::MAX as usize);
}

/// A server whose loop has stood still for longer than the timeout, after its `receive`.
fn stalled() -> (Sim<World>, ClientId) {
    let (mut sim, client) = watched(Config::default());
    sim.set_link(client, Link { latency: Duration::from_millis(10), ..Link::default() });
    sim.server().units.add(5, unit(0)).unwrap();
    sim.run(5);
    sim.server().units.update(5, |f| f.hp(1)).unwrap();
    sim.run(5);
    sim.server().receive();
    sim.wait(30 * 30);
    (sim, client)
}

#[test]
fn a_stall_of_the_server_is_not_counted_as_the_silence_of_its_clients() {
    let (mut sim, client) = stalled();
    sim.server().units.update(5, |f| f.pos([1.0, 0.0])).unwrap();
    sim.server().flush();
    sim.run(5);
    assert!(sim.server().is_connected(client));
}

#[test]
fn a_server_can_make_up_all_the_ticks_of_a_stall_at_once() {
    let (mut sim, client) = stalled();
    for tick in 0..900 {
        sim.server().units.update(5, |f| f.hp(2 + (tick % 2) as u8)).unwrap();
        sim.server().flush();
        sim.server().receive();
    }
    assert!(sim.server().is_connected(client));
}

#[test]
fn a_stall_of_the_server_does_not_slow_the_repair_of_later_losses() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(5, unit(0)).unwrap();
    sim.run(3);
    sim.server().units.update(5, |f| f.pos([1.0, 0.0])).unwrap();
    sim.step();
    sim.wait(30 * 30);
    sim.set_link(client, Link { loss: 1.0, ..Link::default() });
    sim.server().units.update(5, |f| f.pos([2.0, 0.0])).unwrap();
    sim.step();
    sim.set_link(client, Link::default());
    until(&mut sim, 10, |sim| sim.client(client).units.get(5).unwrap().pos == [2.0, 0.0]);
}
