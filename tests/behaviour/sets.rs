//! Writing and reading records.

use crate::world::*;
use lync::prelude::*;
use lync::{Error, Fields};

#[test]
fn ids_are_exact_up_to_the_limit_and_refused_past_it() {
    let (mut sim, client) = watched(Config::default());
    let limit = 1 << 53;
    for id in [limit - 1, 1 - limit, 0, -1] {
        sim.server().dots.add(id, dot(1)).unwrap();
    }
    for id in [limit, -limit, i64::MIN] {
        assert_eq!(sim.server().dots.add(id, dot(1)), Err(Error::IdTooLarge(id)));
    }
    sim.step();
    let ids: Vec<i64> = sim.client(client).dots.iter().map(|(id, _)| id).collect();
    assert_eq!(ids, [limit - 1, 1 - limit, 0, -1]);
}

#[test]
fn a_refused_call_changes_nothing_and_sends_nothing() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.run(3);
    let bytes = cost(&mut sim, client, |server| {
        let units = &mut server.units;
        assert_eq!(units.add(1, unit(1)), Err(Error::IdTaken { record: "Unit", id: 1 }));
        assert_eq!(units.update(2, |f| f.hp(1)), Err(Error::IdAbsent { record: "Unit", id: 2 }));
        assert!(units.add(2, Unit { hp: 101, ..unit(0) }).is_err());
        assert!(units.update(1, |f| f.team(3).pos([5000.0, 0.0])).unwrap_err().to_string().contains("pos"));
        assert!(units.edit(1, |f| (f.team, f.hp) = (3, 200)).unwrap_err().to_string().contains("hp"));
        assert!(units.jump(1, |f| f.hp(1).pos([f32::INFINITY, 0.0])).is_err());
        assert_eq!(units.iter().collect::<Vec<_>>(), [(1, &unit(0))]);
    });
    assert_eq!(bytes, 0);
}

#[test]
fn an_edit_that_panics_leaves_the_record_as_it_was() {
    let (mut sim, _) = watched(Config::default());
    let units = &mut sim.server().units;
    units.add(1, unit(0)).unwrap();
    let edit = std::panic::AssertUnwindSafe(|| {
        units.edit(1, |f| {
            f.hp = 200;
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(std::panic::catch_unwind(edit).is_err());
    assert_eq!(units.get(1), Some(&unit(0)));
}

#[test]
fn steps_smaller_than_the_codecs_add_up_and_are_sent_only_when_they_show() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.run(3);
    let nudge = |server: &mut WorldServer| server.units.edit(1, |f| f.pos[0] += 0.0625).unwrap();
    let sent: Vec<bool> = (0..5).map(|_| cost(&mut sim, client, nudge) > 0).collect();
    assert_eq!(sent.iter().filter(|&&sent| sent).count(), 1, "{sent:?}");
    assert_eq!(sim.server().units.get(1).unwrap().pos[0], 0.3125);
    assert_eq!(sim.client(client).units.get(1).unwrap().pos[0], 0.5);
}

#[test]
fn writes_that_cancel_within_a_tick_send_nothing() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.run(3);
    let bytes = cost(&mut sim, client, |server| {
        server.units.update(1, |f| f.team(9).hp(5).note("away".into()).pos([9.0, 9.0])).unwrap();
        server.units.edit(1, |f| *f = unit(0)).unwrap();
        server.units.jump(1, |f| f.hp(100)).unwrap();
        server.units.add(2, unit(0)).unwrap();
        server.units.remove(2).unwrap();
        server.units.audience(0, To::Nobody);
        server.units.audience(0, client);
    });
    assert_eq!(bytes, 0);
}

#[test]
fn a_change_costs_its_own_field_and_a_key_move_does_not_resend_the_record() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.audience(1, client);
    sim.server().units.add(1, Unit { note: "x".repeat(4000), ..unit(0) }).unwrap();
    sim.run(3);
    assert!(cost(&mut sim, client, |server| server.units.update(1, |f| f.hp(3)).unwrap()) <= 6);
    assert!(cost(&mut sim, client, |server| server.units.update(1, |f| f.team(1)).unwrap()) <= 16);
    let (server, client) = sim.both(client);
    assert_eq!(client.units.get(1), server.units.get(1));
}

#[test]
fn changes_merge_for_each_record_until_they_are_read() {
    let (mut sim, client) = watched(Config::default());
    (1..=4).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.step();
    assert_eq!(told(&mut sim.client(client).units), ["+1", "+2", "+3", "+4"]);

    let units = &mut sim.server().units;
    (1..=4).for_each(|id| units.update(id, |f| f.hp(50)).unwrap());
    units.add(5, unit(0)).unwrap();
    units.add(6, unit(0)).unwrap();
    sim.step();
    let units = &mut sim.server().units;
    units.update(1, |f| f.pos([2.0, 0.0])).unwrap();
    assert_eq!(units.remove(2).unwrap().hp, 50);
    units.remove(3).unwrap();
    units.add(3, Unit { hp: 3, ..unit(0) }).unwrap();
    units.update(4, |f| f.hp(100)).unwrap();
    units.update(5, |f| f.hp(5)).unwrap();
    units.remove(6).unwrap();
    let last = sim.server().tick();
    sim.step();

    let mut signs = Vec::new();
    for change in sim.client(client).units.changes() {
        signs.push(sign(&change));
        match change {
            Change::Removed { record, tick, .. } => assert_eq!((record.hp, tick), (50, last)),
            Change::Added { id, record, .. } => assert_eq!(i64::from(record.hp), id),
            Change::Changed { record, old, fields, tick, .. } => {
                assert_eq!((old, record.hp, record.pos), (&unit(0), 50, [2.0, 0.0]));
                assert_eq!((fields, tick), (Fields::one(1) | Fields::one(3), last));
            }
        }
    }
    assert_eq!(signs[..2], ["-2", "-3"]);
    signs[2..].sort();
    assert_eq!(signs[2..], ["+3", "+5", "~1"]);
    assert!(told(&mut sim.client(client).units).is_empty());
}

#[test]
fn old_is_the_record_at_the_last_call_whichever_fields_changed_before() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.step();
    told(&mut sim.client(client).units);
    for round in 0..9 {
        let before = sim.client(client).units.get(1).cloned();
        let edit = |f: &mut Unit| match round % 3 {
            0 => f.hp -= 1,
            1 => f.note.push('a'),
            _ => f.pos[1] += 1.0,
        };
        sim.server().units.edit(1, edit).unwrap();
        sim.step();
        let Some(Change::Changed { old, .. }) = sim.client(client).units.changes().next() else { panic!("no change") };
        assert_eq!(Some(old), before.as_ref());
    }
}

#[test]
fn clearing_keeps_the_audiences_and_tells_its_cause() {
    let (mut sim, client) = watched(Config::default());
    (1..=2).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.step();
    told(&mut sim.client(client).units);
    let units = &mut sim.server().units;
    units.remove(1).unwrap();
    units.clear();
    units.add(2, unit(0)).unwrap();
    sim.step();
    assert_eq!(told(&mut sim.client(client).units), ["-1", "!2", "+2"]);
}

#[test]
fn the_server_sees_its_own_writes_once_it_watches() {
    let (mut sim, _) = watched(Config::default());
    let units = &mut sim.server().units;
    (1..=2).for_each(|id| units.add(id, unit(5)).unwrap());
    assert_eq!(units.changes().count(), 0);
    units.watch();
    units.edit(1, |f| f.hp = 1).unwrap();
    units.remove(2).unwrap();
    units.add(3, unit(5)).unwrap();
    assert_eq!(units.changes().map(|change| sign(&change)).collect::<Vec<_>>(), ["-2", "~1", "+3"]);
    units.update(1, |f| f.hp(2)).unwrap();
    assert!(
        matches!(units.changes().next(), Some(Change::Changed { old, record, .. }) if (old.hp, record.hp) == (1, 2))
    );
}

#[test]
fn a_value_starts_as_its_default_and_sends_differences() {
    let (mut sim, client) = watched(Config::default());
    assert_eq!(sim.client(client).round.get(), Some(&Dot::default()));
    assert!(cost(&mut sim, client, |server| server.round.set(dot(9)).unwrap()) <= 9);
    assert_eq!(sim.client(client).round.get(), Some(&dot(9)));
    assert!(sim.server().round.edit(|round| round.x = f32::NAN).is_err());
    assert_eq!(sim.server().round.get(), &dot(9));
}

#[test]
fn servers_and_clients_can_move_to_another_thread() {
    let (mut sim, client) = watched(Config::default());
    sim.server().dots.add(1, dot(4)).unwrap();
    let held = std::thread::spawn(move || {
        sim.step();
        sim.client(client).dots.get(1).cloned()
    });
    assert_eq!(held.join().unwrap(), Some(dot(4)));
}
