//! A client is never shown a record before one that it refers to.

use crate::common::*;
use crate::web::*;

/// Adds heavy records 1 to `count`, spread over the teams, in the set that `set_of` picks. Each needs the next.
fn chain(server: &mut WebServer, count: i64, set_of: impl Fn(i64) -> usize) {
    for id in 1..=count {
        server.set(set_of(id)).add(id, heavy((id % 16) as u8, id as u32)).unwrap();
    }
    for id in 1..count {
        server.tie((set_of(id), id), (set_of(id + 1), id + 1));
    }
}

/// Adds 100 light records to `set`, each of which needs a heavy one in the other set, which goes last.
fn pairs(server: &mut WebServer, set: usize) {
    server.set(set).priority(Priority::HIGH);
    server.set(1 - set).priority(Priority::LOW);
    for id in 1..=100 {
        server.set(set).add(id, node(OPEN, id as u32)).unwrap();
        server.set(1 - set).add(id, heavy(OPEN, 1000 + id as u32)).unwrap();
    }
    for id in 1..=100 {
        server.tie((set, id), (1 - set, 101 - id));
    }
}

#[test]
fn the_check_of_order_notices_a_record_without_its_target() {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.add(1, Node { needs: 2, ..node(OPEN, 1) }).unwrap();
    sim.step();
    assert_eq!(sim.client(client).premature(), [1, 1]);
}

#[test]
fn a_record_waits_for_its_target_in_either_schema_order_under_the_smallest_budget_and_loss() {
    for (seed, set) in (0..6).zip([0, 1].into_iter().cycle()) {
        let (mut sim, client) = web(seed, tight(), rough());
        pairs(sim.server(), set);
        assert!(in_order_until(&mut sim, client, |client| client.total() == 200) > 10, "the budget did not bind");
    }
}

#[test]
fn a_chain_of_thousands_arrives_in_order() {
    for set_of in [|_| 0, |id| id as usize % 2] {
        let (mut sim, client) = web(1, Config::default(), rough());
        chain(sim.server(), 3000, set_of);
        in_order_until(&mut sim, client, |client| client.total() == 3000);
    }
}

#[test]
fn a_cycle_that_is_larger_than_the_budget_appears_all_at_once() {
    let (mut sim, client) = web(1, tight(), rough());
    chain(sim.server(), 200, |id| id as usize % 2);
    sim.server().tie((0, 200), (1, 1));
    in_order_until(&mut sim, client, |client| client.total() > 0);
    assert_eq!(sim.client(client).total(), 200);
}

#[test]
fn a_record_can_refer_to_itself() {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.add(1, node(OPEN, 1)).unwrap();
    sim.server().tie((0, 1), (0, 1));
    sim.step();
    assert_eq!(sim.client(client).mark_behind((0, 1)), Some(1));
}

#[test]
fn a_write_that_names_a_large_new_record_shows_when_that_has_arrived() {
    let (mut sim, client) = web(1, tight(), rough());
    chain(sim.server(), 2, |_| 0);
    in_order_until(&mut sim, client, |client| client.total() == 2);
    sim.server().second.add(3, Node { ballast: vec![1; 20_000], ..node(OPEN, 3) }).unwrap();
    sim.server().tie((0, 1), (1, 3));
    assert!(in_order_until(&mut sim, client, |client| client.mark_behind((0, 1)) != Some(2)) > 10);
    assert_eq!(sim.client(client).mark_behind((0, 1)), Some(3));
}

#[test]
fn a_withheld_record_is_shown_once_its_target_is_removed_hidden_or_given_up() {
    let endings: [fn(&mut WebServer); 5] = [
        |server| drop(server.second.remove(2).unwrap()),
        |server| server.second.clear(),
        |server| server.second.update(2, |f| f.team(SECRET)).unwrap(),
        |server| server.second.audience(OPEN, To::Nobody),
        |server| server.first.update(1, |f| f.to(Reference::NONE)).unwrap(),
    ];
    for (index, end) in endings.into_iter().enumerate() {
        let (mut sim, client) = web(1, tight(), Link::default());
        sim.server().first.add(1, node(OPEN, 1)).unwrap();
        sim.server().second.add(2, Node { ballast: vec![1; 20_000], ..node(OPEN, 2) }).unwrap();
        sim.server().point((0, 1), (1, 2));
        sim.run(3);
        assert!(sim.client(client).first.is_empty());
        end(sim.server());
        sim.run(3);
        assert!(sim.client(client).first.contains(1), "ending {index}");
        assert_eq!(sim.client(client).mark_behind((0, 1)), None);
    }
}

#[test]
fn a_record_that_is_removed_while_withheld_is_never_heard_of() {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.add(1, node(OPEN, 1)).unwrap();
    sim.server().second.add(2, Node { ballast: vec![1; 20_000], ..node(OPEN, 2) }).unwrap();
    sim.server().tie((0, 1), (1, 2));
    sim.run(3);
    sim.server().first.remove(1).unwrap();
    until(&mut sim, |sim| {
        assert_eq!(told(sim.client(client).first.changes()), "");
        sim.client(client).second.contains(2)
    });
}

#[test]
fn newest_values_that_arrive_while_a_record_is_withheld_are_kept() {
    let (mut sim, client) = web(1, tight(), Link::default());
    pairs(sim.server(), 0);
    sim.run(3);
    for id in 1..=100 {
        sim.server().first.update(id, |f| f.step(9)).unwrap();
    }
    in_order_until(&mut sim, client, |client| client.first.iter().filter(|(_, node)| node.step == 9).count() == 100);
}

#[test]
fn a_client_is_synced_only_when_withheld_records_are_shown() {
    for set in [0, 1] {
        let mut sim = Sim::<Web>::new(1, tight());
        sim.server().open();
        pairs(sim.server(), set);
        let client = sim.connect(rough());
        in_order_until(&mut sim, client, |client| client.is_synced());
        assert_eq!(sim.client(client).total(), 200);
    }
}

#[test]
fn a_reliable_message_comes_after_the_withheld_record_that_it_is_about() {
    for set in [0, 1] {
        let (mut sim, client) = web(1, tight(), rough());
        pairs(sim.server(), set);
        for id in 1..=100 {
            let viewers = sim.server().set(set).viewers_of_record(id).unwrap();
            sim.server().notes.send(viewers, &id).unwrap();
        }
        let mut notes = 0;
        in_order_until(&mut sim, client, |client| {
            for note in client.notes.messages() {
                assert!(client.view(set).contains(note.message));
                notes += 1;
            }
            notes == 100
        });
    }
}

#[test]
fn what_was_written_during_a_hold_arrives_in_order() {
    let (mut sim, client) = web(1, tight(), rough());
    pairs(sim.server(), 0);
    sim.run(5);
    sim.server().hold(client);
    for id in 1..=100 {
        sim.server().second.add(200 + id, heavy(1, 2000 + id as u32)).unwrap();
        sim.server().tie((0, id), (1, 200 + id));
        sim.step();
        assert_eq!(sim.client(client).premature(), [0_u32; 0]);
    }
    sim.server().release(client);
    in_order_until(&mut sim, client, |client| client.first.iter().filter(|(_, node)| node.needs > 2000).count() == 100);
}

#[test]
fn a_reconnection_keeps_references_whole_and_reports_no_change() {
    for set in [0, 1] {
        let (mut sim, client) = web(1, tight(), Link::default());
        pairs(sim.server(), set);
        in_order_until(&mut sim, client, |client| client.total() == 200);
        let client = reconnect(&mut sim, client, rough());
        until(&mut sim, |sim| {
            let client = sim.client(client);
            assert_eq!(told(client.first.changes().chain(client.second.changes())), "");
            assert_eq!(client.premature(), [0_u32; 0]);
            client.is_synced()
        });
        assert_eq!(sim.client(client).total(), 200);
    }
}

#[test]
fn a_reconnection_while_records_are_withheld_ends_with_all_of_them() {
    for (set, ticks) in [(0, 2), (0, 6), (1, 2), (1, 6)] {
        let (mut sim, client) = web(1, tight(), Link::default());
        pairs(sim.server(), set);
        sim.run(ticks);
        let client = reconnect(&mut sim, client, rough());
        in_order_until(&mut sim, client, |client| client.is_synced());
        assert_eq!(sim.client(client).total(), 200);
    }
}

#[test]
fn references_that_are_rewritten_in_every_tick_stay_in_order_and_converge() {
    for seed in 0..8 {
        let (mut sim, client) = web(seed, tight(), rough());
        let (mut random, mut names) = (fastrand::Rng::with_seed(seed), Vec::new());
        for mark in 1..=400 {
            let name = (random.usize(..2), i64::from(mark));
            sim.server().set(name.0).add(name.1, heavy(random.u8(..16), mark)).unwrap();
            names.push(name);
            sim.server().tie(name, *random.choice(&names).unwrap());
            sim.server().tie(*random.choice(&names).unwrap(), name);
            let (set, id) = *random.choice(&names).unwrap();
            sim.server().set(set).update(id, |f| f.team(random.u8(..16))).unwrap();
            if mark % 12 == 0 {
                sim.step();
                assert_eq!(sim.client(client).premature(), [0_u32; 0], "seed {seed}");
            }
        }
        sim.server().catch_up(client);
        sim.server().notes.send(client, &0).unwrap();
        in_order_until(&mut sim, client, |client| client.notes.next_message().is_some());
        let (server, client) = sim.both(client);
        for (set, id) in names {
            assert_eq!(client.mark_behind((set, id)), Some(server.set(set).get(id).unwrap().needs), "seed {seed}");
        }
    }
}

#[test]
fn a_record_goes_on_moving_while_a_write_of_its_reference_waits() {
    let (mut sim, client) = web(1, tight(), Link::default());
    chain(sim.server(), 2, |_| 0);
    sim.step();
    sim.server().second.add(3, Node { ballast: vec![1; 20_000], ..node(OPEN, 3) }).unwrap();
    sim.server().tie((0, 1), (1, 3));
    for step in 1..=10 {
        sim.server().first.update(1, |f| f.step(step)).unwrap();
        sim.step();
    }
    assert_eq!(sim.client(client).mark_behind((0, 1)), Some(2));
    assert!(sim.client(client).first.get(1).unwrap().step >= 8);
}

#[test]
fn a_record_whose_reference_is_always_ahead_of_the_budget_still_gets_its_writes() {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.add(1, node(OPEN, 1)).unwrap();
    sim.step();
    for tick in 0..100 {
        for id in tick * 12..(tick + 1) * 12 {
            sim.server().second.add(id, heavy(OPEN, 10 + id as u32)).unwrap();
            sim.server().tie((0, 1), (1, id));
        }
        sim.server().first.update(1, |f| f.mark(tick as u32)).unwrap();
        sim.step();
        assert_eq!(sim.client(client).premature(), [0_u32; 0]);
    }
    let mark = sim.client(client).first.get(1).unwrap().mark;
    assert!(mark > 50, "the client has the write of tick {mark}");
}

#[test]
fn an_urgent_record_does_not_wait_for_the_whole_backlog_that_its_target_is_in() {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.priority(Priority::HIGH);
    for id in 1..=2000 {
        sim.server().second.add(id, heavy(OPEN, id as u32)).unwrap();
    }
    sim.server().first.add(1, node(OPEN, 9000)).unwrap();
    sim.server().tie((0, 1), (1, 2000));
    let ticks = in_order_until(&mut sim, client, |client| client.first.contains(1));
    assert!(ticks < 30, "it took {ticks} ticks");
}

#[test]
fn shutting_down_shows_what_was_withheld() {
    let (mut sim, client) = web(1, tight(), lag(2));
    pairs(sim.server(), 0);
    sim.run(4);
    sim.server().shut_down();
    in_order_until(&mut sim, client, |client| !client.is_connected());
    assert_eq!(sim.client(client).total(), 200);
}

#[test]
fn targets_that_changed_while_the_client_was_away_resolve_when_it_is_synced() {
    for set in [0, 1] {
        let (mut sim, client) = web(1, tight(), Link::default());
        pairs(sim.server(), set);
        in_order_until(&mut sim, client, |client| client.total() == 200);
        sim.disconnect(client);
        for id in (1..=100).step_by(2) {
            sim.server().set(1 - set).update(id, |f| f.step(1)).unwrap();
        }
        let client = reconnect(&mut sim, client, rough());
        until(&mut sim, |sim| sim.client(client).is_synced());
        assert_eq!((sim.client(client).premature(), sim.client(client).total()), (vec![], 200));
    }
}
