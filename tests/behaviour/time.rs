//! What an entry can opt in to: samples, rest, what was published, and the fate of datagrams.

use crate::world::*;
use lync::codec::Describer;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{
    ClientPipe, Entry, Fate, Fields, Patch, Pipe, Published, SampleKind, ServerEntry, ServerParts, ServerPipe, Way,
};
use std::collections::BTreeSet;
use std::time::Duration;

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
fn news_of_one_field_proves_no_rest_of_another() {
    let mut sim = Sim::<Timed>::new(5, Config::default());
    let client = sim.connect(bad_link());
    sim.client(client).dots.keep_samples();
    sim.server().dots.add(1, dot(0)).unwrap();
    let (mut history, mut held, mut torn, mut rests) = (vec![dot(0)], dot(0), 0, 0);
    for tick in 1..=1800u16 {
        // `x` goes in a datagram, which may be lost, and `level` on the stream just after it.
        match tick % 30 {
            10 => sim.server().dots.update(1, |f| f.x(tick.into())).unwrap(),
            11 => sim.server().dots.update(1, |f| f.level(tick.into())).unwrap(),
            _ => {}
        }
        history.push(sim.server().dots.get(1).unwrap().clone());
        sim.step();
        let dots = &mut sim.client(client).dots;
        for sample in dots.samples() {
            match sample.kind {
                SampleKind::Added(added) => held = added,
                SampleKind::Changed { patch, rested_through, .. } => {
                    rested_through.inspect(|through| assert_eq!(history[through.0 as usize], held, "at {tick}"));
                    rests += usize::from(rested_through.is_some());
                    patch.apply(&mut held);
                }
                SampleKind::Removed(_) => unreachable!(),
            }
        }
        if held.level > held.x as u32 + 1 {
            torn += 1;
            assert_eq!(dots.known_through(1), None, "at {tick}");
        }
    }
    assert!(torn > 10 && rests > 30, "{torn} ticks with `level` ahead of `x`, and {rests} rests");
}

#[cfg(feature = "game")]
#[test]
fn a_rest_of_an_owned_record_covers_its_owner_only_fields() {
    #[replicate]
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Cart {
        #[lync(newest)]
        x: u16,
        #[lync(owner_only, newest(hz = 3))]
        fuel: Option<u16>,
    }
    #[schema]
    struct Yard {
        carts: lync::objects::Owned<Cart>,
        metronome: Metronome,
    }

    let mut sim = Sim::<Yard>::new(5, Config::default());
    let client = sim.connect(bad_link());
    sim.run(60);
    sim.client(client).carts.keep_samples();
    sim.server().carts.add(1, Cart::default()).unwrap();
    sim.server().carts.give(1, client).unwrap();
    let (mut history, mut held, mut rests) =
        (vec![Cart::default(); sim.server().tick().0 as usize], Cart::default(), 0);
    for tick in 1..=1800u16 {
        match tick % 60 {
            20 | 21 => sim.server().carts.update(1, |f| f.fuel(Some(tick))).unwrap(),
            24 => sim.server().carts.update(1, |f| f.x(tick)).unwrap(),
            _ => {}
        }
        history.push(sim.server().carts.get(1).unwrap().clone());
        sim.step();
        let carts = &mut sim.client(client).carts;
        for sample in carts.samples() {
            if let SampleKind::Changed { patch, rested_through, .. } = sample.kind {
                rested_through.inspect(|through| assert_eq!(history[through.0 as usize], held, "sample at {tick}"));
                patch.apply(&mut held);
            }
        }
        if let Some(through) = carts.known_through(1) {
            assert_eq!(history[through.0 as usize], held, "at {tick}");
            rests += 1;
        }
    }
    assert!(rests > 300, "{rests}");
}

#[schema]
struct TimedUnits {
    units: Set<Unit>,
    metronome: Metronome,
}

#[test]
fn a_record_that_is_between_two_keys_is_not_known_through_a_datagram_that_missed_it() {
    for seed in 0..40 {
        let mut sim = Sim::<TimedUnits>::new(seed, tight());
        let client = sim.connect(Link { jitter: Duration::from_millis(200), ..Link::default() });
        (0..2).for_each(|team| sim.server().units.audience(team, client));
        sim.server().units.add(5, unit(0)).unwrap();
        for tick in 1..60u8 {
            // Its position is the tick, so the view may vouch for no later one than it has heard of.
            sim.server().units.update(5, |f| f.pos([tick.into(), 0.0])).unwrap();
            if tick == 30 {
                sim.server().units.update(5, |f| f.team(1).note("a".repeat(5000))).unwrap();
            }
            sim.step();
            let units = &sim.client(client).units;
            if let Some((held, known)) = units.get(5).zip(units.known_through(5)) {
                assert_eq!(held.pos[0], known.0 as f32, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_record_of_an_earlier_connection_is_not_known_through_a_tick_of_the_next() {
    let mut sim = Sim::<TimedUnits>::new(1, Config::default());
    let first = sim.connect(Link::default());
    sim.server().units.audience(0, To::All);
    sim.server().units.add(5, unit(0)).unwrap();
    sim.run(3);
    sim.disconnect(first);
    sim.server().units.remove(5).unwrap();
    let copy = sim.remove(first);
    let second = sim.try_connect(copy, Link::default()).unwrap();
    sim.server().hold(second);
    sim.run(3);
    let units = &sim.client(second).units;
    assert_eq!((units.contains(5), units.known_through(5)), (true, None));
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
