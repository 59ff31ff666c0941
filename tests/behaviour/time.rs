//! What an entry can opt in to: samples, rest, what was published, and the fate of datagrams.

use crate::world::*;
use lync::codec::Describer;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{
    ClientPipe, Entry, Fate, Fields, Patch, Pipe, Published, SampleKind, ServerEntry, ServerParts, ServerPipe, Way,
};
use std::collections::BTreeSet;

/// An entry that does nothing but opt in to time.
pub struct Metronome(ServerPipe);

impl Entry for Metronome {
    type Server = Self;
    type Client = ClientPipe;

    fn describe(describer: &mut Describer) {
        describer.note("metronome");
    }

    fn server(config: &Config) -> Self {
        Self(Pipe::server(config))
    }

    fn client() -> ClientPipe {
        Pipe::client()
    }
}

impl ServerEntry for Metronome {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.keep_time();
        self.0.parts(parts);
    }
}

#[schema]
pub struct Timed {
    pub dots: Set<Dot>,
    pub metronome: Metronome,
}

#[test]
fn a_client_tells_rest_from_loss() {
    let mut sim = Sim::<Timed>::new(5, Config::default());
    let client = sim.connect(bad_link());
    sim.server().dots.add(1, dot(0)).unwrap();
    let (mut history, mut proven) = (vec![0.0], 0);
    for tick in 1..=900 {
        if tick % 30 < 4 {
            sim.server().dots.update(1, |f| f.x(tick as f32)).unwrap();
        }
        history.push(sim.server().dots.get(1).unwrap().x);
        sim.step();
        let dots = &sim.client(client).dots;
        if let (Some(through), Some(dot)) = (dots.known_through(1), dots.get(1)) {
            assert_eq!(history[through.0 as usize], dot.x, "at {tick}, known through {through}");
            proven += usize::from(through.0 > dot.x as u64 + 5);
        }
    }
    assert!(proven > 400, "{proven}");
    assert!(sim.server().tick().since(sim.client(client).tick()) < 10);
}

#[test]
fn samples_are_unmerged_and_carry_their_ticks() {
    let (mut sim, client) = watched(Config::default());
    sim.client(client).units.keep_samples();
    let start = sim.server().tick();
    sim.server().units.add(1, unit(0)).unwrap();
    for x in [1.0, 2.0] {
        sim.step_server();
        sim.server().units.update(1, |f| f.pos([x, 0.0])).unwrap();
    }
    sim.step_server();
    sim.server().units.remove(1).unwrap();
    sim.step();
    let mut record = unit(9);
    let samples = sim.client(client).units.samples().map(|sample| {
        match sample.kind {
            SampleKind::Added(added) => record = added,
            SampleKind::Changed { patch, .. } => patch.apply(&mut record),
            SampleKind::Removed(_) => record.pos[0] = -1.0,
        }
        (sample.tick.since(start), record.pos[0])
    });
    assert_eq!(samples.collect::<Vec<_>>(), [(0, 0.0), (1, 1.0), (2, 2.0), (3, -1.0)]);
}

#[test]
fn the_server_can_read_what_each_flush_published() {
    let mut sim = Sim::<World>::new(1, Config { tick_hz: 60, ..Config::default() });
    let mut published = |write: &dyn Fn(&mut DotSet)| {
        write(&mut sim.server().dots);
        sim.step();
        let told = sim.server().dots.published().map(|published| match published {
            Published::Added { record, .. } => ('+', record.x),
            Published::Changed { record, fields, .. } if fields == Fields::one(1) => ('~', record.x),
            Published::Changed { record, .. } => ('?', record.x),
            Published::Removed { .. } => ('-', 0.0),
        });
        told.collect::<Vec<_>>()
    };
    assert_eq!(published(&|dots| dots.add(1, dot(0)).unwrap()), [('+', 0.0)]);
    assert_eq!(published(&|dots| dots.update(1, |f| f.x(1.0)).unwrap()), [('~', 1.0)]);
    assert_eq!(published(&|dots| dots.update(1, |f| f.x(2.0)).unwrap()), []);
    assert_eq!(published(&|_| ()), []);
    assert_eq!(published(&|_| ()), [('~', 2.0)]);
    assert_eq!(published(&|dots| drop(dots.remove(1))), [('-', 0.0)]);
    assert_eq!(published(&|_| ()), []);
}

#[test]
fn each_tracked_datagram_gets_one_fate_and_none_is_delivered_twice() {
    let (mut sim, client) = watched(Config::default());
    sim.set_link(client, bad_link());
    let (mut receipts, mut arrived, mut fates) = (Vec::new(), BTreeSet::new(), Vec::new());
    for number in 0..=255 {
        if number < 200 {
            receipts.push(sim.client(client).pipe.send(Way::Tracked, &[number]).unwrap());
        } else {
            sim.set_link(client, Link::default());
        }
        sim.step();
        sim.server().pipe.messages().for_each(|(_, message)| assert!(arrived.insert(message.bytes[0])));
        fates.extend(sim.client(client).pipe.fates());
    }
    assert_eq!(fates.len(), 200);
    let delivered: Vec<u8> =
        (0..200).filter(|&number| fates.contains(&Fate::Delivered(receipts[usize::from(number)]))).collect();
    assert!(delivered.iter().all(|number| arrived.contains(number)));
    assert!((120..190).contains(&delivered.len()), "{} of {}", delivered.len(), arrived.len());
}

#[test]
fn one_seed_gives_one_run() {
    let run = |seed| {
        let mut sim = Sim::<World>::new(seed, tight());
        let client = sim.connect(bad_link());
        for id in 0..200 {
            sim.server().dots.add(id, dot(0)).unwrap();
            sim.server().dots.update(id / 2, |f| f.x(id as f32)).unwrap();
            sim.step();
        }
        sim.digest(client)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}
