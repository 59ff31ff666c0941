//! The classic faults of replicated state: lost, late and reordered packets, reused ids, and clients that come and go.

use crate::faults_rig::{Packet, Rig};
use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};

/// A rig whose client holds record 5 and has been told of it.
fn holding_five() -> Rig {
    let mut rig = Rig::new(Config::default());
    rig.server().units.add(5, unit(0)).unwrap();
    rig.run(3);
    assert_eq!(told(&mut rig.client.units), ["+5"]);
    rig
}

/// Moves record 5, and returns the datagram that says so.
fn moved(rig: &mut Rig, x: f32) -> Vec<Packet> {
    rig.server().units.update(5, |f| f.pos([x, 0.0])).unwrap();
    let packets = rig.intercept();
    assert!(matches!(packets[..], [Packet::Datagram(_)]), "{packets:?}");
    packets
}

fn x(rig: &Rig) -> Option<f32> {
    Some(rig.client.units.get(5)?.pos[0])
}

#[test]
fn the_last_move_arrives_however_many_of_its_datagrams_are_lost() {
    for losses in 1..=4 {
        let mut rig = holding_five();
        moved(&mut rig, 9.0);
        for _ in 1..losses {
            assert!((0..100).any(|_| !rig.intercept().is_empty()), "no repair was sent");
        }
        assert_eq!(x(&rig), Some(0.0));
        rig.run(60);
        assert_eq!(x(&rig), Some(9.0));
    }
}

#[test]
fn a_lost_last_value_is_repaired_with_a_rate_without_lanes_and_in_a_value() {
    let (mut rig, last) = (Rig::new(Config::default()), Dot { x: 3.0, emote: Some("wave".into()), ..dot(0) });
    rig.server().dots.add(1, dot(0)).unwrap();
    rig.run(3);
    rig.server().dots.edit(1, |dot| *dot = last.clone()).unwrap();
    rig.server().round.set(last.clone()).unwrap();
    assert!(rig.intercept().iter().all(Packet::is_datagram));
    rig.run(30);
    assert_eq!([rig.client.dots.get(1), rig.client.round.get()], [Some(&last); 2]);
}

#[test]
fn two_flushes_in_one_poll_are_one_change_with_the_oldest_old() {
    let (mut rig, mut packets) = (holding_five(), Vec::new());
    for (hp, x) in [(90, 1.0), (80, 2.0)] {
        rig.server().units.update(5, |f| f.hp(hp).pos([x, 0.0])).unwrap();
        packets.extend(rig.intercept());
    }
    rig.deliver(packets);
    let changes: Vec<_> = rig.client.units.changes().collect();
    let [Change::Changed { record, old, .. }] = changes[..] else { panic!("{changes:?}") };
    assert_eq!((old, record), (&unit(0), &Unit { hp: 80, pos: [2.0, 0.0], ..unit(0) }));
}

#[test]
fn an_older_datagram_never_replaces_a_newer_one_even_where_the_counters_wrap() {
    for first_tick in [1].into_iter().chain((1 << 16) - 12..1 << 16).chain((1 << 32) - 12..1 << 32) {
        let mut rig = Rig::new(Config { first_tick: Tick(first_tick), ..Config::default() });
        rig.server().units.add(5, unit(0)).unwrap();
        rig.run(3);
        let (older, newer) = (moved(&mut rig, 10.0), moved(&mut rig, 11.0));
        for packets in [newer.clone(), older.clone(), older, newer] {
            rig.deliver(packets);
            assert_eq!(x(&rig), Some(11.0), "from tick {first_tick}");
        }
    }
}

#[test]
fn a_datagram_that_overtakes_its_add_is_applied_with_it() {
    let mut rig = Rig::new(Config::default());
    rig.server().units.add(5, unit(0)).unwrap();
    let (add, datagram) = (rig.intercept(), moved(&mut rig, 4.0));
    rig.deliver(datagram);
    assert_eq!(x(&rig), None);
    rig.deliver(add);
    assert_eq!((x(&rig), told(&mut rig.client.units)), (Some(4.0), vec!["+5".into()]));
}

#[test]
fn a_datagram_that_waits_for_its_add_is_applied_even_if_the_goodbye_comes_with_that() {
    let mut rig = Rig::new(Config::default());
    rig.server().units.add(5, unit(0)).unwrap();
    let add = rig.intercept();
    rig.server().units.update(5, |f| f.pos([4.0, 0.0])).unwrap();
    rig.run(2);
    rig.server().shut_down();
    let goodbye = rig.collect();
    assert!(!goodbye.iter().any(Packet::is_datagram));
    rig.deliver([add, goodbye].concat());
    assert_eq!(rig.disconnected(), Some(Reason::ShutDown));
    assert_eq!(rig.client.units.get(5).unwrap().pos, [4.0, 0.0]);
}

#[test]
fn a_datagram_that_comes_after_the_remove_leaves_no_ghost() {
    let mut rig = holding_five();
    let late = moved(&mut rig, 4.0);
    rig.server().units.remove(5).unwrap();
    rig.run(1);
    rig.deliver(late);
    rig.run(30);
    assert_eq!(told(&mut rig.client.units), ["-5"]);
    assert!(rig.client.units.is_empty() && rig.client.is_connected());
}

#[test]
fn a_late_datagram_never_reaches_the_record_that_has_taken_its_id_or_its_place() {
    for (flushes_between, heir) in [(0, 5), (1, 5), (0, 6), (1, 6)] {
        let mut rig = holding_five();
        rig.server().units.add(7, unit(0)).unwrap();
        rig.run(2);
        let late = moved(&mut rig, 4.0);
        rig.server().units.remove(5).unwrap();
        rig.run(flushes_between);
        let new = Unit { hp: 1, pos: [-8.0, -8.0], ..unit(0) };
        rig.server().units.add(heir, new.clone()).unwrap();
        rig.run(1);
        rig.deliver(late);
        assert_eq!(rig.client.units.get(heir), Some(&new));
    }
}

#[test]
fn an_early_datagram_never_reaches_the_record_that_is_about_to_lose_its_id() {
    let mut rig = holding_five();
    rig.server().units.remove(5).unwrap();
    rig.server().units.add(5, Unit { hp: 1, ..unit(0) }).unwrap();
    let (replacement, early) = (rig.intercept(), moved(&mut rig, 4.0));
    rig.deliver(early);
    assert_eq!(rig.client.units.get(5), Some(&unit(0)));
    rig.deliver(replacement);
    assert_eq!(rig.client.units.get(5), Some(&Unit { hp: 1, pos: [4.0, 0.0], ..unit(0) }));
}

#[test]
fn an_early_datagram_never_reaches_a_record_whose_removal_had_to_wait() {
    let mut rig = Rig::new(tight());
    for id in 0..400 {
        rig.server().scouts.add(id, Scout { level: 0 }).unwrap();
        rig.server().scouts.audience(id, To::All);
    }
    rig.server().cells.audience((0, 0), To::All);
    (4..=5).for_each(|id| rig.server().cells.add(id, (0, 0), dot(0)).unwrap());
    rig.run(10);
    (0..400).for_each(|id| _ = rig.server().scouts.remove(id).unwrap());
    rig.server().cells.remove(5).unwrap();
    rig.server().cells.add(6, (0, 0), dot(1)).unwrap();
    rig.run(1);
    let rest = [rig.intercept(), rig.intercept(), rig.intercept()].concat();
    rig.server().cells.update(6, |f| f.x(9.0)).unwrap();
    let early = rig.intercept();
    rig.deliver(early);
    assert_eq!(rig.client.cells.get(5), Some(&dot(0)));
    rig.deliver(rest);
    assert_eq!((rig.client.cells.get(5), rig.client.cells.get(6)), (None, Some(&Dot { x: 9.0, ..dot(1) })));
}

#[test]
fn hiding_and_showing_is_nothing_in_one_flush_and_a_remove_and_an_add_in_two() {
    let mut rig = holding_five();
    rig.server().units.audience(0, To::Nobody);
    rig.server().units.audience(0, To::All);
    assert!(rig.intercept().is_empty());

    rig.server().units.audience(0, To::Nobody);
    let hidden = rig.intercept();
    rig.server().units.audience(0, To::All);
    let shown = rig.intercept();
    rig.deliver([hidden, shown].concat());
    assert_eq!(told(&mut rig.client.units), ["-5", "+5"]);
    assert_eq!(rig.client.units.get(5), Some(&unit(0)));
}

#[test]
fn a_move_between_two_visible_keys_is_one_change_even_behind_a_backlog() {
    for backlog in [0, 10] {
        let (mut sim, client) = watched(tight());
        sim.server().units.audience(1, client);
        sim.server().units.add(5, unit(0)).unwrap();
        sim.step();
        told(&mut sim.client(client).units);
        crowd(sim.server(), 1, backlog);
        sim.server().units.update(5, |f| f.team(1)).unwrap();
        let mut news = Vec::new();
        for _ in 0..30 {
            sim.step();
            news.extend(told(&mut sim.client(client).units).into_iter().filter(|sign| sign[1..] == *"5"));
        }
        assert_eq!(news, ["~5"]);
    }
}

#[test]
fn a_client_that_connects_again_is_told_exactly_what_changed_meanwhile() {
    for link in [Link::default(), bad_link()] {
        let mut sim = Sim::<World>::new(3, tight());
        let first = sim.connect(link);
        sim.server().units.audience(0, To::All);
        sim.server().units.audience(1, first);
        let group = sim.server().new_group();
        sim.server().add_to_group(group, first);
        sim.server().units.audience(2, group);
        for (id, team) in [(1, 0), (2, 0), (3, 0), (4, 0), (5, 1), (6, 2)] {
            sim.server().units.add(id, unit(team)).unwrap();
        }
        crowd(sim.server(), 0, 5);
        until(&mut sim, 300, |sim| sim.client(first).is_synced());
        told(&mut sim.client(first).units);
        sim.disconnect(first);

        let units = &mut sim.server().units;
        units.remove(2).unwrap();
        units.update(3, |f| f.hp(1)).unwrap();
        units.update(4, |f| f.pos([1.0, 1.0])).unwrap();
        units.add(7, unit(0)).unwrap();
        sim.run(5);
        let copy = sim.remove(first);
        let second = sim.try_connect(copy, link).unwrap();
        let mut news = Vec::new();
        until(&mut sim, 300, |sim| {
            news.extend(told(&mut sim.client(second).units));
            sim.client(second).is_synced()
        });
        news.sort();
        assert_eq!(news, ["+7", "-2", "-5", "-6", "~3", "~4"]);
    }
}

#[test]
fn a_newcomer_inherits_nothing_from_the_client_whose_place_it_takes() {
    for flushes_between in 0..3 {
        let (mut sim, first) = watched(Config::default());
        sim.server().units.add(5, unit(0)).unwrap();
        sim.server().hold(first);
        sim.step();
        sim.disconnect(first);
        sim.run(flushes_between);
        let second = sim.connect(Link::default());
        sim.run(3);
        assert!(sim.client(second).is_synced() && sim.client(second).units.is_empty());
    }
}

#[test]
fn a_client_that_stops_acknowledging_is_dropped_at_the_timeout_whatever_keeps_changing() {
    let writes: [fn(UnitPatch, u16) -> UnitPatch; 2] = [|f, n| f.pos([n.into(), 0.0]), |f, n| f.hp((n % 100) as u8)];
    for write in writes {
        let mut rig = holding_five();
        let dropped = (1..2000).find_map(|tick| {
            rig.server().units.update(5, |f| write(f, tick)).unwrap();
            rig.intercept();
            Some((rig.left()?, tick / 30))
        });
        assert_eq!(dropped, Some((Reason::TimedOut, 20)));
    }
}

#[test]
fn five_hundred_clients_join_ten_thousand_records_at_once_and_those_already_there_play_on() {
    #[schema]
    struct Crowd {
        scouts: Routed<Scout, ()>,
    }
    let mut sim = Sim::<Crowd>::new(1, Config::default());
    sim.server().scouts.audience((), To::All);
    (0..10_000).for_each(|id| sim.server().scouts.add(id, (), Scout { level: 0 }).unwrap());
    let veteran = sim.connect(Link::default());
    sim.run(10);
    let newcomers: Vec<_> = (0..500).map(|_| sim.connect(Link::default())).collect();
    for level in 1..=6 {
        sim.server().scouts.update(77, |f| f.level(level)).unwrap();
        sim.step();
        assert_eq!(sim.client(veteran).scouts.get(77), Some(&Scout { level }));
    }
    for id in newcomers {
        let client = sim.client(id);
        assert!(client.is_synced());
        assert_eq!((client.scouts.len(), client.scouts.get(77)), (10_000, Some(&Scout { level: 6 })));
    }
}

#[test]
fn a_large_record_and_a_full_page_arrive_while_the_path_shrinks() {
    let (mut sim, client) = watched(tight());
    (0..128).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.server().units.add(200, Unit { note: "x".repeat(50_000), ..unit(0) }).unwrap();
    for (step, mtu) in [1200, 600, 300, 100, 16].into_iter().enumerate() {
        sim.set_link(client, Link { mtu, ..bad_link() });
        for tick in 0..10 {
            let pos = |id: i64| [(id * 31 * (tick + 1) % 4000) as f32, step as f32];
            (0..128).for_each(|id| sim.server().units.update(id, |f| f.pos(pos(id))).unwrap());
            sim.step();
        }
    }
    until(&mut sim, 300, |sim| {
        let (server, client) = sim.both(client);
        server.units.iter().all(|(id, unit)| client.units.get(id) == Some(unit))
    });
}

#[test]
fn the_largest_newest_fields_fit_the_smallest_budget() {
    #[replicate]
    #[derive(Clone, Debug, PartialEq)]
    struct Frame {
        #[lync(len(0..=4000))]
        caption: String,
        #[lync(len(998..=998), newest)]
        pixels: Vec<u8>,
    }
    #[schema]
    struct Screen {
        frames: Set<Frame>,
    }
    for mtu in [1200, 500] {
        let mut sim = Sim::<Screen>::new(1, Config { first_tick: Tick(1 << 52), ..tight() });
        let (client, id) = (sim.connect(Link { mtu, ..bad_link() }), (1 << 53) - 1);
        sim.server().frames.add(id, Frame { caption: "x".repeat(4000), pixels: vec![0; 998] }).unwrap();
        for shade in 1..=3 {
            sim.run(60);
            let (server, client) = sim.both(client);
            assert_eq!(client.frames.get(id), server.frames.get(id));
            let write = if shade == 1 { FrameSet::update } else { FrameSet::jump };
            let fields: Box<dyn FnOnce(FramePatch) -> FramePatch> = Box::new(move |f| f.pixels(vec![shade; 998]));
            write(&mut server.frames, id, fields).unwrap();
        }
    }
}
