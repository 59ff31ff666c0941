//! What happens when there is more to send than fits.

use crate::world::*;
use lync::Way;
use lync::prelude::*;
use lync::sim::{Link, Sim};

/// Changes every unit of these teams by about 100 bytes.
fn churn(server: &mut WorldServer, teams: &[u8]) {
    let note = format!("{:100}", server.tick().0);
    let ids: Vec<i64> = server.units.iter().filter(|(_, unit)| teams.contains(&unit.team)).map(|(id, _)| id).collect();
    ids.into_iter().for_each(|id| server.units.update(id, |f| f.note(note.clone())).unwrap());
}

/// How many changes of teams 0 and 1 a client gets while both are overloaded.
fn shares(sim: &mut Sim<World>, client: ClientId) -> [f64; 2] {
    let mut counts = [0.0; 2];
    for _ in 0..200 {
        churn(sim.server(), &[0, 1]);
        sim.step();
        for change in sim.client(client).units.changes() {
            if let Change::Added { record, .. } | Change::Changed { record, .. } = change {
                counts[usize::from(record.team)] += 1.0;
            }
        }
    }
    counts
}

#[test]
fn keys_share_equally_whatever_their_size_until_a_priority_shifts_it() {
    let (mut sim, client) = watched(tight());
    let other = sim.connect(Link::default());
    for (team, flushes) in [(0, 3), (1, 60)] {
        sim.server().units.audience(team, To::All);
        crowd(sim.server(), team, flushes);
    }
    let [small, large] = shares(&mut sim, client);
    assert!((0.8..1.25).contains(&(small / large)), "{small} to {large}");

    sim.server().units.key_priority(1, Priority::HIGH);
    sim.server().units.key_priority_for(1, other, Priority::LOW);
    let [small, large] = shares(&mut sim, client);
    assert!((3.0..5.0).contains(&(large / small)), "{small} to {large}");
    told(&mut sim.client(other).units);
    let [small, large] = shares(&mut sim, other);
    assert!((3.0..5.0).contains(&(small / large)), "{small} to {large}");
}

#[test]
fn sets_share_the_bytes_by_priority() {
    let bytes_ratio = |priority| {
        let (mut sim, client) = watched(tight());
        (0..20_000).for_each(|id| sim.server().dots.add(id, dot(1)).unwrap());
        (0..20_000).for_each(|id| sim.server().cells.add(id, (0, 0), dot(1)).unwrap());
        sim.server().cells.audience((0, 0), client);
        sim.server().cells.priority_for(client, priority);
        sim.run(60);
        sim.client(client).cells.len() as f64 / sim.client(client).dots.len() as f64
    };
    assert!((0.9..1.1).contains(&bytes_ratio(Priority::NORMAL)));
    assert!((3.5..4.5).contains(&bytes_ratio(Priority::HIGH)));
}

#[test]
fn a_quiet_key_and_a_quiet_set_get_through_beside_a_flood() {
    let (mut sim, client) = watched(tight());
    sim.server().units.audience(1, client);
    sim.server().units.key_priority(1, Priority::HIGH);
    crowd(sim.server(), 1, 500);
    sim.run(5);
    sim.server().units.add(1, unit(0)).unwrap();
    sim.server().dots.add(1, dot(1)).unwrap();
    until(&mut sim, 3, |sim| sim.client(client).units.contains(1) && sim.client(client).dots.contains(1));
}

#[test]
fn under_endless_overload_every_record_is_served_and_the_sent_tick_advances() {
    let (mut sim, client) = watched(tight());
    crowd(sim.server(), 0, 30);
    for _ in 0..400 {
        churn(sim.server(), &[0]);
        assert!(cost(&mut sim, client, |_| ()) <= 1024);
    }
    let (server, held) = sim.both(client);
    let through = server.sent_through(client).unwrap();
    assert!((30..90).contains(&server.tick().since(through)), "sent through {through} at {}", server.tick());
    assert_eq!(held.units.len(), 270);
    assert!(held.units.iter().all(|(_, unit)| unit.note.trim().parse::<u64>().unwrap() >= through.0));
}

#[test]
fn a_record_larger_than_the_budget_appears_whole_and_holds_up_nothing() {
    let (mut sim, client) = watched(tight());
    sim.server().units.audience(1, client);
    sim.server().units.add(1, Unit { note: "big".repeat(10_000), ..unit(0) }).unwrap();
    sim.server().units.add(2, unit(0)).unwrap();
    let mut step = 0_u8;
    while !sim.client(client).units.contains(1) {
        step += 1;
        let bytes = cost(&mut sim, client, |server| {
            server.units.update(1, |f| f.team(step % 2).pos([step.into(), 0.0])).unwrap();
            server.units.update(2, |f| f.hp(step)).unwrap();
        });
        assert!(bytes <= 1024 && step < 40);
        assert_eq!(sim.client(client).units.get(2).map(|unit| unit.hp), Some(step));
    }
    sim.step();
    let (server, client) = sim.both(client);
    assert_eq!(client.units.get(1), server.units.get(1));
}

#[test]
fn a_narrow_link_gets_no_more_than_it_carries_and_slows_nobody_else() {
    let (mut sim, fast) = watched(Config::default());
    let slow = sim.connect(Link { bandwidth: Some(6000), ..Link::default() });
    sim.server().units.audience(0, To::All);
    crowd(sim.server(), 0, 5);
    for _ in 0..300 {
        churn(sim.server(), &[0]);
        sim.step();
        let (server, fast) = sim.both(fast);
        assert!(server.units.iter().eq(fast.units.iter()));
    }
    assert!((50_000..=63_000).contains(&sim.bytes_sent(slow)), "{}", sim.bytes_sent(slow));
    sim.run(60);
    let (server, slow) = sim.both(slow);
    assert!(server.units.iter().all(|(id, unit)| slow.units.get(id) == Some(unit)));
}

#[test]
fn a_catch_up_shows_its_progress_and_can_be_held_and_repeated() {
    let mut sim = Sim::<World>::new(1, tight());
    sim.server().units.audience(0, To::All);
    crowd(sim.server(), 0, 20);
    let client = sim.connect(Link::default());
    sim.server().hold(client);
    sim.run(30);
    assert!(sim.client(client).units.is_empty() && !sim.client(client).is_synced());

    sim.server().release(client);
    let mut fractions = vec![sim.client(client).progress().fraction()];
    until(&mut sim, 30, |sim| {
        churn(sim.server(), &[0]);
        fractions.push(sim.client(client).progress().fraction());
        sim.client(client).units.len() > 90
    });
    assert!(fractions.is_sorted() && (0.45..0.6).contains(fractions.last().unwrap()), "{fractions:?}");
    until(&mut sim, 30, |sim| sim.client(client).is_synced());
    assert_eq!(sim.client(client).units.len(), 180);

    sim.server().units.audience(1, client);
    crowd(sim.server(), 1, 10);
    sim.step();
    assert!(sim.client(client).is_synced(), "it stays so until the server says otherwise");
    sim.server().catch_up(client);
    sim.step();
    assert!(!sim.client(client).is_synced());
    until(&mut sim, 60, |sim| sim.client(client).is_synced());
    assert_eq!(sim.client(client).units.len(), 270);
}

#[test]
fn a_reliable_frame_waits_for_the_state_of_its_flush_and_an_urgent_one_does_not() {
    let (mut sim, client) = watched(tight());
    crowd(sim.server(), 0, 10);
    sim.server().pipe.send(client, Way::Reliable, b"after").unwrap();
    sim.server().pipe.send(client, Way::Urgent, b"now").unwrap();
    let mut heard = Vec::new();
    for _ in 0..15 {
        sim.step();
        let held = sim.client(client).units.len();
        heard.extend(sim.client(client).pipe.messages().map(|message| (message.bytes.to_vec(), held == 90)));
    }
    assert_eq!(heard, [(b"now".to_vec(), false), (b"after".to_vec(), true)]);
}
