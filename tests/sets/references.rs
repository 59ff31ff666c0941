//! What a reference reads as when its record is hidden, removed or replaced.

use crate::common::*;
use crate::web::*;

const SOURCE: Name = (0, 1);

/// Record 1 of the first set, which refers to a record with mark 2.
fn pointing(target: Name, team: u8) -> (Sim<Web>, ClientId) {
    let (mut sim, client) = web(1, Config::default(), Link::default());
    sim.server().first.add(1, node(OPEN, 1)).unwrap();
    sim.server().set(target.0).add(target.1, node(team, 2)).unwrap();
    sim.server().point(SOURCE, target);
    sim.run(2);
    (sim, client)
}

#[test]
fn a_reference_resolves_only_in_the_set_of_its_record() {
    let (mut sim, client) = pointing((1, 1), OPEN);
    let (server, client) = sim.both(client);
    let (written, received) = (server.first.get(1).unwrap().to, client.first.get(1).unwrap().to);
    assert_eq!(server.second.resolve(written), Some((1, &node(OPEN, 2))));
    assert_eq!(client.second.resolve(received), Some((1, &node(OPEN, 2))));
    assert_eq!(client.second.reference(1), Ok(received));
    assert_eq!((server.first.resolve(written), client.first.resolve(received)), (None, None));
    assert_eq!(server.first.resolve(Reference::NONE), None);
    assert_eq!(server.first.reference(9), Err(Error::IdAbsent { record: "Node", id: 9 }));
}

#[test]
fn a_reference_resolves_whenever_its_record_is_in_sight() {
    type Switch = fn(&mut WebServer, usize, ClientId, bool);
    let switches: [Switch; 3] = [
        |server, set, _, is_shown| server.set(set).update(2, |f| f.team(if is_shown { 3 } else { SECRET })).unwrap(),
        |server, set, _, is_shown| server.set(set).audience(SECRET, if is_shown { To::All } else { To::Nobody }),
        |server, set, client, is_shown| {
            server.set(set).audience(SECRET, YARD);
            if is_shown { server.add_to_group(YARD, client) } else { server.remove_from_group(YARD, client) }
        },
    ];
    for (set, switch) in switches.into_iter().flat_map(|switch| [(0, switch), (1, switch)]) {
        let (mut sim, client) = pointing((set, 2), SECRET);
        assert_eq!(sim.client(client).first.get(1).unwrap().to, Reference::NONE);
        for is_shown in [true, false, true, false] {
            switch(sim.server(), set, client, is_shown);
            sim.step();
            assert_eq!(sim.client(client).mark_behind(SOURCE), is_shown.then_some(2));
            assert_eq!(sim.client(client).first.get(1).unwrap().to != Reference::NONE, is_shown);
        }
    }
}

#[test]
fn the_referring_record_is_reported_as_changed_when_its_target_comes_or_goes() {
    let (mut sim, client) = pointing((1, 2), SECRET);
    assert_eq!(told(sim.client(client).first.changes()), "+1");
    sim.server().second.show(SECRET, client);
    sim.step();
    assert_eq!(told(sim.client(client).first.changes()), "~1");
    sim.server().second.update(2, |f| f.team(OPEN)).unwrap();
    sim.step();
    assert_eq!(told(sim.client(client).first.changes()), "");
    sim.server().second.remove(2).unwrap();
    sim.step();
    assert_eq!(told(sim.client(client).first.changes()), "~1");
}

#[test]
fn a_reference_never_resolves_to_a_later_holder_of_the_id() {
    for (set, gap, clears) in [(0, 0, false), (1, 0, false), (0, 3, false), (1, 3, false), (1, 0, true)] {
        let (mut sim, client) = pointing((set, 2), OPEN);
        let kept = sim.client(client).first.get(1).unwrap().to;
        if clears {
            sim.server().set(set).clear();
        } else {
            sim.server().set(set).remove(2).unwrap();
        }
        sim.run(gap);
        sim.server().set(set).add(2, node(OPEN, 3)).unwrap();
        let written = sim.server().first.get(1).unwrap().to;
        assert_eq!(sim.server().set(set).resolve(written), None);
        let late = sim.connect(Link::default());
        sim.run(2);
        assert_eq!(sim.client(client).mark_of(kept), None);
        for client in [client, late] {
            assert_eq!(sim.client(client).view(set).get(2).unwrap().mark, 3);
            assert_eq!(sim.client(client).mark_behind(SOURCE), None);
        }
    }
}

#[test]
fn a_reference_can_move_to_the_next_holder_of_the_id_in_the_same_tick() {
    for set in [0, 1] {
        let (mut sim, client) = pointing((set, 2), OPEN);
        sim.server().set(set).remove(2).unwrap();
        sim.server().set(set).add(2, node(OPEN, 3)).unwrap();
        sim.server().point(SOURCE, (set, 2));
        sim.step();
        assert_eq!(sim.client(client).mark_behind(SOURCE), Some(3));
    }
}

#[test]
fn an_id_that_was_used_again_while_the_client_was_away_or_held_is_not_the_old_target() {
    for (set, is_held) in [(0, false), (1, false), (0, true), (1, true)] {
        let (mut sim, mut client) = pointing((set, 2), OPEN);
        for id in 10..200 {
            sim.server().first.add(id, heavy(OPEN, 9)).unwrap();
        }
        if is_held {
            sim.server().hold(client)
        } else {
            sim.disconnect(client)
        }
        sim.server().set(set).remove(2).unwrap();
        sim.run(2);
        sim.server().set(set).add(2, node(1, 3)).unwrap();
        sim.run(2);
        if is_held {
            sim.server().release(client);
        } else {
            client = reconnect(&mut sim, client, Link::default());
        }
        for _ in 0..20 {
            sim.step();
            assert_ne!(sim.client(client).mark_behind(SOURCE), Some(3));
        }
        assert_eq!((sim.client(client).total(), sim.client(client).mark_behind(SOURCE)), (192, None));
    }
}

#[test]
fn a_record_that_is_kept_through_a_reconnection_never_names_a_later_holder_of_the_id() {
    let (mut sim, client) = pointing((1, 2), OPEN);
    sim.disconnect(client);
    sim.server().first.update(1, |f| f.ballast(vec![0; 20_000])).unwrap();
    sim.server().second.remove(2).unwrap();
    sim.server().second.add(2, node(OPEN, 3)).unwrap();
    let client = reconnect(&mut sim, client, Link::default());
    until(&mut sim, |sim| {
        assert_ne!(sim.client(client).mark_behind(SOURCE), Some(3));
        sim.client(client).is_synced()
    });
}

#[test]
fn references_name_the_right_record_through_churn_of_ids_sight_and_connections() {
    for seed in 0..30 {
        let (mut sim, mut client) = web(seed, tight(), rough());
        let mut random = fastrand::Rng::with_seed(seed);
        let mut meant = std::collections::HashSet::new();
        for mark in 1..=1500 {
            let [name, other] = [(); 2].map(|()| (random.usize(..2), random.i64(..).rem_euclid(25)));
            let (server, team) = (sim.server(), random.u8(..4));
            match (random.u8(..8), server.set(name.0).get(name.1).map(|node| node.mark)) {
                (_, None) => {
                    let ballast = vec![0; random.usize(..1500)];
                    server.set(name.0).add(name.1, Node { ballast, ..node(team, mark) }).unwrap();
                }
                (0, _) => drop(server.set(name.0).remove(name.1).unwrap()),
                (1, _) => server.set(name.0).update(name.1, |f| f.team(team)).unwrap(),
                (2, _) => server.set(name.0).audience(team, if random.u8(..3) > 0 { To::All } else { To::Nobody }),
                (_, Some(from)) => {
                    if let Some(to) = server.set(other.0).get(other.1).map(|node| node.mark) {
                        server.point(name, other);
                        meant.insert((from, to));
                    }
                }
            }
            if random.u8(..6) == 0 {
                sim.step();
                let client = sim.client(client);
                for (_, node) in client.first.iter().chain(client.second.iter()) {
                    if let Some(to) = client.mark_of(node.to) {
                        assert!(meant.contains(&(node.mark, to)), "seed {seed}: {} names {to}", node.mark);
                    }
                }
            }
            if mark % 350 == 0 {
                client = reconnect(&mut sim, client, rough());
            }
        }
        sim.server().notes.send(client, &0).unwrap();
        until(&mut sim, |sim| sim.client(client).notes.next_message().is_some());
        let (server, copy) = sim.both(client);
        let sets = [&server.first, &server.second];
        let visible = |to| sets.iter().find_map(|set| set.resolve(to).filter(|(id, _)| set.is_seen_by(*id, client)));
        for (index, set) in sets.iter().enumerate() {
            let seen = || set.iter().filter(|(id, _)| set.is_seen_by(*id, client));
            assert_eq!(ids(copy.view(index).iter()), ids(seen()), "seed {seed}");
            for (id, node) in seen() {
                assert_eq!(copy.mark_behind((index, id)), visible(node.to).map(|(_, to)| to.mark), "seed {seed}");
            }
        }
    }
}

/// A hash of what a client is sent while a public record is pointed at others of `team`, or at none.
fn bytes_with_targets_in(team: Option<u8>) -> u64 {
    let (mut sim, client) = web(1, tight(), Link::default());
    sim.server().first.add(1, node(OPEN, 1)).unwrap();
    for round in 0..12 {
        if let Some(team) = team {
            let (server, target) = (sim.server(), (round / 4 % 2, 1000 << (round / 4)));
            match round % 4 {
                0 => {
                    server.set(target.0).add(target.1, node(team, 2)).unwrap();
                    server.point(SOURCE, target);
                }
                1 => server.set(target.0).update(target.1, |f| f.team(team - 1)).unwrap(),
                2 => server.first.update(1, |f| f.to(Reference::NONE)).unwrap(),
                _ => {
                    server.point(SOURCE, target);
                    server.set(target.0).remove(target.1).unwrap();
                }
            }
        }
        sim.server().first.update(1, |f| f.step(round as u16).needs(0)).unwrap();
        sim.run(2);
    }
    sim.digest(client)
}

#[test]
fn a_hidden_target_costs_the_very_bytes_of_none() {
    assert_eq!(bytes_with_targets_in(Some(SECRET)), bytes_with_targets_in(None));
    assert_ne!(bytes_with_targets_in(Some(3)), bytes_with_targets_in(None));
}

#[test]
fn a_client_cannot_tell_a_removed_target_from_one_that_went_out_of_sight() {
    let bytes = |end: fn(&mut WebServer)| {
        let (mut sim, client) = pointing((1, 2), OPEN);
        end(sim.server());
        sim.run(3);
        sim.digest(client)
    };
    let removed = bytes(|server| drop(server.second.remove(2).unwrap()));
    assert_eq!(bytes(|server| server.second.update(2, |f| f.team(SECRET)).unwrap()), removed);
    assert_ne!(bytes(|_| ()), removed);
}

#[test]
fn an_owner_only_reference_goes_to_the_owner_alone() {
    let (mut sim, ann) = pointing((1, 2), OPEN);
    let bob = sim.connect(Link::default());
    let target = sim.server().second.reference(2).unwrap();
    sim.server().first.update(1, |f| f.plan(target)).unwrap();
    for owner in [ann, bob, ann] {
        sim.server().first.give(1, owner).unwrap();
        sim.run(2);
        for client in [ann, bob] {
            let copy = sim.client(client);
            let plan = copy.first.get(1).unwrap().plan;
            assert_eq!(copy.mark_of(plan), (client == owner).then_some(2));
        }
    }
}

#[test]
fn a_record_with_references_survives_encode_and_decode() {
    let (mut sim, _) = pointing((1, 2), OPEN);
    let server = sim.server();
    let bytes = lync::encode(server.first.get(1).unwrap()).unwrap();
    let saved: Node = lync::decode(&bytes).unwrap();
    assert_eq!(Some(&saved), server.first.get(1));
    assert_eq!(server.second.resolve(saved.to).map(|(id, _)| id), Some(2));
    server.second.remove(2).unwrap();
    server.second.add(2, node(OPEN, 3)).unwrap();
    assert_eq!(server.second.resolve(saved.to), None);
}

#[schema]
struct Gossip {
    nodes: Set<Node>,
    pointed_at: ToClients<Reference<Node>>,
}

#[test]
#[should_panic = "send the record's id"]
fn no_server_starts_with_a_reference_in_a_message() {
    GossipServer::new(Config::default());
}

#[test]
fn an_owner_only_reference_holds_the_record_back_for_its_owner_alone() {
    let (mut sim, ann) = web(1, tight(), Link::default());
    let bob = sim.connect(Link::default());
    sim.run(2);
    let server = sim.server();
    server.second.add(2, Node { ballast: vec![0; 20_000], ..node(OPEN, 2) }).unwrap();
    server.first.add(1, Node { plan: server.second.reference(2).unwrap(), ..node(OPEN, 1) }).unwrap();
    server.first.give(1, ann).unwrap();
    sim.run(4);
    assert_eq!([ann, bob].map(|client| sim.client(client).first.len()), [0, 1]);
    sim.server().first.give(1, bob).unwrap();
    sim.run(4);
    assert_eq!([ann, bob].map(|client| sim.client(client).first.get(1).unwrap().plan), [Reference::NONE; 2]);
    until(&mut sim, |sim| sim.client(bob).second.contains(2));
    let bob = sim.client(bob);
    assert_eq!(bob.mark_of(bob.first.get(1).unwrap().plan), Some(2));
}
