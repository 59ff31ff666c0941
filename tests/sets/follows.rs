//! Records that take their viewers or their owner from another.

use crate::common::*;
use lync::MAX_FOLLOW_DEPTH;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Item {
    #[lync(key)]
    shelf: u8,
    #[lync(follows)]
    within: Reference<Item>,
    #[lync(owner_only)]
    charges: Option<u8>,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Truck {
    #[lync(newest)]
    at: [f32; 2],
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Gunner {
    #[lync(follows(audience))]
    truck: Reference<Truck>,
    #[lync(follows(owner))]
    badge: Reference<Item>,
    #[lync(newest)]
    at: [f32; 2],
}

#[schema]
struct Depot {
    gunners: Located<Gunner>,
    items: Set<Item>,
    trucks: Located<Truck>,
    trains: Routed<Truck, u8>,
    tools: Objects<Gunner>,
    carts: Objects<Truck>,
    trophy: Value<Item>,
    areas: Areas,
    pings: ToClients<u8>,
}

const ANNS: u8 = 1;
const BOBS: u8 = 2;
const FLOOR: u8 = 3;
const GRID: Grid = Grid::new(10.0, 7.0);

/// Ann in the yard and Bob in the barn, each with a shelf that the other does not see.
fn depot() -> (Sim<Depot>, [ClientId; 2]) {
    let (mut sim, [ann, bob]) = start::<Depot, 2>(Config::default());
    let server = sim.server();
    server.items.audience(ANNS, ann);
    server.items.audience(BOBS, bob);
    server.items.audience(FLOOR, To::All);
    server.areas.enter(ann, YARD);
    server.areas.enter(bob, BARN);
    (sim, [ann, bob])
}

fn item(shelf: u8) -> Item {
    Item { shelf, within: Reference::NONE, charges: Some(5) }
}

fn put(server: &mut DepotServer, id: i64, within: i64) {
    let within = server.items.reference(within).unwrap();
    server.items.update(id, |f| f.within(within)).unwrap();
}

/// Item 0 is Ann's, on her shelf, and each of the next `depth` is within the one before, with the floor as its own key.
fn nest(server: &mut DepotServer, ann: ClientId, depth: i64) {
    server.items.add(0, item(ANNS)).unwrap();
    server.items.give(0, ann).unwrap();
    for id in 1..=depth {
        server.items.add(id, item(FLOOR)).unwrap();
        put(server, id, id - 1);
    }
}

/// How many items a client sees, and of how many it has the owner's field.
fn holds(sim: &mut Sim<Depot>, client: ClientId) -> (usize, usize) {
    assert_eq!(sim.server().check_invariants(), Ok(()));
    let items = &sim.client(client).items;
    (items.len(), items.iter().filter(|(_, item)| item.charges.is_some()).count())
}

#[test]
fn giving_a_bag_away_gives_all_that_is_in_it() {
    let (mut sim, [ann, bob]) = depot();
    let server = sim.server();
    server.items.add(0, item(FLOOR)).unwrap();
    server.items.give(0, ann).unwrap();
    for id in 1..500 {
        server.items.add(id, item(0)).unwrap();
        put(server, id, id / 10);
    }
    sim.run(5);
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(500, 500), (500, 0)]);
    sim.server().items.give(0, bob).unwrap();
    sim.run(5);
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(500, 0), (500, 500)]);
    assert_eq!(sim.server().items.owned_by(bob).count(), 500);
    sim.server().items.update(0, |f| f.shelf(BOBS)).unwrap();
    sim.run(5);
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(0, 0), (500, 500)]);
}

#[test]
fn one_write_puts_a_bag_in_another_players_hands_within_one_flush() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 20);
    sim.server().items.add(100, item(BOBS)).unwrap();
    sim.server().items.give(100, bob).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(21, 21), (1, 1)]);
    put(sim.server(), 1, 100);
    sim.step();
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(1, 1), (21, 21)]);
}

#[test]
fn a_follower_costs_nothing_to_those_who_see_only_its_own_key() {
    let bytes = |depth| {
        let (mut sim, [ann, bob]) = depot();
        nest(sim.server(), ann, depth);
        sim.run(3);
        [ann, bob].map(|client| sim.digest(client))
    };
    assert_ne!(bytes(0)[0], bytes(5)[0]);
    assert_eq!(bytes(0)[1], bytes(5)[1]);
}

#[test]
fn moving_between_bags_with_the_same_viewers_is_a_change_and_not_a_new_record() {
    let (mut sim, [ann, _]) = depot();
    nest(sim.server(), ann, 3);
    sim.step();
    sim.client(ann).items.changes().for_each(drop);
    put(sim.server(), 2, 0);
    sim.step();
    assert_eq!(told(sim.client(ann).items.changes()), "~2");
}

#[test]
fn an_item_that_is_put_down_has_its_own_key_again_and_no_owner() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 3);
    sim.step();
    sim.server().items.update(1, |f| f.shelf(BOBS)).unwrap();
    sim.step();
    assert_eq!(holds(&mut sim, bob), (0, 0));
    sim.server().items.update(1, |f| f.within(Reference::NONE)).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(1, 1), (3, 0)]);
    assert_eq!(sim.server().items.given_to(3), Owner::Server);
}

#[test]
fn a_follower_cannot_be_given_until_it_is_put_down() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 2);
    assert_eq!(sim.server().items.give(1, bob), Err(Error::FollowsOwner { record: "Item", id: 1 }));
    sim.step();
    sim.server().items.update(1, |f| f.within(Reference::NONE)).unwrap();
    sim.server().items.give(1, bob).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(3, 1), (2, 2)]);
}

#[test]
fn nobody_has_a_follower_whose_target_is_gone_even_if_the_id_is_used_again() {
    for gap in [0, 2] {
        let (mut sim, [ann, bob]) = depot();
        nest(sim.server(), ann, 3);
        sim.step();
        sim.server().items.remove(0).unwrap();
        sim.run(gap);
        sim.server().items.add(0, item(FLOOR)).unwrap();
        sim.server().items.give(0, bob).unwrap();
        sim.step();
        assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(1, 0), (1, 1)]);
        assert_eq!([1, 2, 3].map(|id| sim.server().items.given_to(id)), [Owner::Server; 3]);
        put(sim.server(), 1, 0);
        sim.step();
        assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(4, 0), (4, 4)]);
    }
}

#[test]
fn nobody_has_a_circle_until_it_is_broken() {
    for last in [1, 2, 5] {
        let (mut sim, [ann, _]) = depot();
        nest(sim.server(), ann, 6);
        sim.step();
        put(sim.server(), 1, last);
        sim.step();
        assert_eq!((holds(&mut sim, ann), sim.server().items.owned_by(ann).count()), ((1, 1), 1));
        put(sim.server(), 1, 0);
        sim.step();
        assert_eq!(holds(&mut sim, ann), (7, 7));
    }
}

#[test]
fn following_ends_at_the_limit_of_depth() {
    let (mut sim, [ann, bob]) = depot();
    let within_limit = MAX_FOLLOW_DEPTH + 1;
    nest(sim.server(), ann, MAX_FOLLOW_DEPTH as i64 + 10);
    sim.step();
    assert_eq!(holds(&mut sim, ann), (within_limit, within_limit));
    sim.server().items.update(0, |f| f.shelf(BOBS)).unwrap();
    sim.server().items.give(0, bob).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| holds(&mut sim, client)), [(0, 0), (within_limit, within_limit)]);
    // Shortening the line near its head brings its tail within the limit, though no viewer or owner between changes.
    put(sim.server(), 11, 0);
    sim.step();
    assert_eq!(holds(&mut sim, bob), (within_limit + 10, within_limit + 10));
    put(sim.server(), 11, 10);
    sim.step();
    assert_eq!(holds(&mut sim, bob), (within_limit, within_limit));
}

/// Seats a gunner on a truck, and checks after each move that just the client whom `drive` returns has both.
fn ride(sim: &mut Sim<Depot>, truck: Reference<Truck>, mut drive: impl FnMut(&mut DepotServer, usize) -> ClientId) {
    sim.server().gunners.add(1, Gunner { truck, ..Gunner::default() }).unwrap();
    for turn in 0..4 {
        let viewer = drive(sim.server(), turn % 2);
        sim.step();
        for client in sim.clients() {
            let copy = sim.client(client);
            let expected = usize::from(client == viewer);
            assert_eq!(
                (copy.gunners.len(), copy.trucks.len() + copy.trains.len()),
                (expected, expected),
                "turn {turn}"
            );
            assert_eq!(sim.server().gunners.is_seen_by(1, client), client == viewer);
        }
    }
}

#[test]
fn a_gunner_is_seen_wherever_its_truck_is_on_a_grid() {
    for grid in [GRID, GRID.exact()] {
        let (mut sim, clients) = depot();
        let (server, spots) = (sim.server(), [[0.0, 0.0], [100.0, 0.0]]);
        server.trucks.on_grid(grid, |truck| truck.at);
        server.gunners.on_grid(grid, |gunner| gunner.at);
        server.areas.look_from(clients[0], grid, spots[0]).unwrap();
        server.areas.look_from(clients[1], grid, spots[1]).unwrap();
        server.trucks.add(1, Truck::default()).unwrap();
        let truck = server.trucks.reference(1).unwrap();
        ride(&mut sim, truck, |server, side| {
            server.trucks.update(1, |f| f.at(spots[side])).unwrap();
            server.gunners.update(1, |f| f.at(spots[1 - side])).unwrap();
            clients[side]
        });
        sim.server().gunners.update(1, |f| f.truck(Reference::NONE)).unwrap();
        sim.step();
        assert_eq!(clients.map(|client| sim.client(client).gunners.len()), [1, 0], "it is at its own position again");
    }
}

#[test]
fn a_gunner_is_seen_in_its_trucks_area_whether_the_truck_or_the_viewer_moves() {
    for truck_moves in [true, false] {
        let (mut sim, clients) = depot();
        sim.server().trucks.add_in(1, YARD, Truck::default()).unwrap();
        let truck = sim.server().trucks.reference(1).unwrap();
        ride(&mut sim, truck, |server, side| {
            if truck_moves {
                server.trucks.move_to(1, [YARD, BARN][side]).unwrap();
            } else {
                server.areas.enter(clients[side], YARD);
                server.areas.leave(clients[1 - side], YARD);
            }
            clients[side]
        });
    }
}

#[test]
fn a_gunner_is_seen_under_its_trains_key_whether_the_key_or_its_audience_changes() {
    for key_changes in [true, false] {
        let (mut sim, clients) = depot();
        sim.server().trains.add(1, 0, Truck::default()).unwrap();
        let train = sim.server().trains.reference(1).unwrap();
        ride(&mut sim, train, |server, side| {
            let key = if key_changes { side as u8 } else { 0 };
            server.trains.route(1, key).unwrap();
            server.trains.audience(key, clients[side]);
            clients[side]
        });
    }
}

#[test]
fn following_an_audience_leaves_the_owner_alone_and_the_reverse() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 0);
    let server = sim.server();
    server.trucks.add_in(1, YARD, Truck::default()).unwrap();
    server.trucks.give(1, ann).unwrap();
    let (truck, badge) = (server.trucks.reference(1).unwrap(), server.items.reference(0).unwrap());
    server.gunners.add_in(1, BARN, Gunner { truck, ..Gunner::default() }).unwrap();
    server.gunners.give(1, bob).unwrap();
    server.gunners.add_in(2, BARN, Gunner { badge, ..Gunner::default() }).unwrap();
    sim.step();
    assert_eq!([1, 2].map(|id| sim.server().gunners.owner(id)), [Some(bob), Some(ann)]);
    assert_eq!([ann, bob].map(|client| ids(sim.client(client).gunners.iter())), [[1], [2]]);
}

#[test]
fn an_object_that_follows_an_owner_is_written_by_that_owner_and_is_never_an_orphan() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 0);
    let tool = Gunner { badge: sim.server().items.reference(0).unwrap(), ..Gunner::default() };
    let id = sim.server().tools.spawn_with(tool, (YARD, Orphan::Destroy)).unwrap();
    sim.run(2);
    sim.client(ann).tools.update(id, |f| f.at([1.0, 0.0])).unwrap();
    sim.run(2);
    sim.server().items.give(0, bob).unwrap();
    sim.run(2);
    assert_eq!(Vec::from_iter(sim.client(ann).tools.events()), [OwnerEvent::Gained { id }, OwnerEvent::Lost { id }]);
    assert!(!sim.client(bob).tools.owns(id));
    sim.server().areas.enter(bob, YARD);
    sim.run(2);
    assert_eq!(sim.client(bob).tools.edit(id, |tool| tool.at), Ok([1.0, 0.0]));
    sim.client(bob).tools.hand_over(id, ann).unwrap();
    sim.client(ann).tools.claim(id).unwrap();
    sim.run(3);
    assert_eq!(sim.server().tools.owner(id), Some(bob));
    sim.disconnect(bob);
    sim.run(2);
    assert!(sim.server().tools.contains(id));
}

#[test]
fn an_object_can_be_spawned_for_or_given_to_a_client_that_sees_it_only_by_following() {
    let (mut sim, [ann, bob]) = depot();
    sim.server().trucks.add_in(1, YARD, Truck::default()).unwrap();
    sim.step();
    let server = sim.server();
    let tool = Gunner { truck: server.trucks.reference(1).unwrap(), ..Gunner::default() };
    let spawned = server.tools.spawn_for(ann, tool.clone(), BARN).unwrap();
    let given = server.tools.spawn(tool).unwrap();
    assert_eq!(server.tools.give(given, ann), Ok(()));
    sim.run(2);
    assert_eq!(Vec::from_iter(sim.client(ann).tools.owned()), [spawned, given]);
    assert!(sim.client(bob).tools.is_empty());
}

#[test]
fn an_object_can_be_given_in_the_tick_when_it_begins_to_follow() {
    let (mut sim, [ann, _]) = depot();
    sim.server().trucks.add_in(1, YARD, Truck::default()).unwrap();
    let id = sim.server().tools.spawn_with(Gunner::default(), YARD).unwrap();
    sim.step();
    let truck = sim.server().trucks.reference(1).unwrap();
    sim.server().tools.update(id, |f| f.truck(truck)).unwrap();
    assert_eq!(sim.server().tools.give(id, ann), Ok(()));
    sim.run(2);
    assert!(sim.client(ann).tools.owns(id));
}

#[test]
fn a_message_to_a_followers_viewers_goes_where_its_leader_has_just_gone() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 5);
    sim.step();
    let server = sim.server();
    server.pings.send(server.items.viewers_of_record(5).unwrap(), &5).unwrap();
    server.items.update(0, |f| f.shelf(BOBS)).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).pings.messages().count()), [0, 1]);
}

#[test]
fn a_last_message_about_a_follower_that_is_removed_with_its_leader_reaches_their_viewers() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 2);
    sim.step();
    let server = sim.server();
    server.pings.send(server.items.viewers_of_record(2).unwrap(), &2).unwrap();
    server.items.clear();
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).pings.messages().count()), [1, 0]);
}

#[test]
fn a_last_message_about_a_follower_does_not_reach_those_whom_its_leader_has_just_left() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 2);
    sim.step();
    let server = sim.server();
    server.items.update(0, |f| f.shelf(BOBS)).unwrap();
    server.pings.send(server.items.viewers_of_record(2).unwrap(), &2).unwrap();
    server.items.remove(2).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).pings.messages().count()), [0, 1]);
}

#[test]
fn a_forest_that_is_rearranged_at_random_agrees_with_walking_each_line() {
    for seed in 0..20 {
        let (mut sim, clients) = depot();
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..150 {
            let items = &mut sim.server().items;
            for _ in 0..random.u8(..6) {
                let (id, shelf) = (random.i64(0..20), random.u8(0..=FLOOR));
                let within = items.reference(random.i64(0..30)).unwrap_or_default();
                match (random.u8(..7), items.get(id).map(|item| item.within)) {
                    (_, None) => items.add(id, Item { within, ..item(shelf) }).unwrap(),
                    (0, _) => drop(items.remove(id).unwrap()),
                    (1, _) => items.update(id, |f| f.shelf(shelf)).unwrap(),
                    (2, _) => items.audience(shelf, Vec::from_iter(clients.into_iter().filter(|_| random.bool()))),
                    (3 | 4, Some(now)) if now == Reference::NONE => items.give(id, clients[random.usize(..2)]).unwrap(),
                    _ => items.update(id, |f| f.within(within)).unwrap(),
                }
            }
            sim.step();
            for client in clients {
                let (server, copy) = sim.both(client);
                let items = &server.items;
                let mut expected = Vec::new();
                for (id, item) in items.iter() {
                    let line = std::iter::successors(Some((id, item)), |(_, item)| items.resolve(item.within));
                    let head = line.take(21).find(|(_, item)| item.within == Reference::NONE);
                    if let Some((head, _)) =
                        head.filter(|(_, head)| server.reaches(items.audience_of(&head.shelf), client))
                    {
                        expected.push((id, items.owner(head) == Some(client)));
                    }
                }
                let mut held = Vec::from_iter(copy.items.iter().map(|(id, item)| (id, item.charges.is_some())));
                expected.sort_unstable();
                held.sort_unstable();
                assert_eq!(held, expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn followers_go_out_of_sight_in_the_flush_where_their_leader_is_destroyed_as_an_orphan() {
    let (mut sim, [ann, bob]) = depot();
    sim.server().areas.enter(bob, YARD);
    let server = sim.server();
    let cart = server.carts.spawn_for(ann, Truck::default(), YARD).unwrap();
    server.gunners.add(1, Gunner { truck: server.carts.reference(cart).unwrap(), ..Gunner::default() }).unwrap();
    sim.run(2);
    assert_eq!(sim.client(bob).gunners.len(), 1);
    sim.disconnect(ann);
    sim.step();
    assert_eq!((sim.client(bob).carts.len(), sim.client(bob).gunners.len()), (0, 0));
}

#[test]
fn an_object_that_its_owner_moves_takes_its_followers_along_and_passes_on_those_that_it_loses() {
    let (mut sim, [ann, bob]) = depot();
    let server = sim.server();
    server.carts.on_grid_as_viewers(GRID.exact(), |cart| cart.at);
    let cart = server.carts.spawn_for(ann, Truck::default(), Place::Usual).unwrap();
    server.carts.spawn_for(bob, Truck::default(), Place::Usual).unwrap();
    let tool = Gunner { truck: server.carts.reference(cart).unwrap(), ..Gunner::default() };
    let tool = server.tools.spawn_with(tool, Orphan::Pass).unwrap();
    sim.step();
    sim.server().tools.give(tool, bob).unwrap();
    sim.run(2);
    assert!(sim.client(bob).tools.owns(tool));
    sim.client(ann).carts.update(cart, |f| f.at([50.0, 0.0])).unwrap();
    sim.run(2);
    assert!(sim.client(ann).tools.owns(tool) && sim.client(bob).tools.is_empty());
}

#[test]
fn under_the_smallest_budget_no_follower_is_shown_without_its_leader() {
    let mut sim = Sim::<Depot>::new(1, tight());
    let ann = sim.connect(rough());
    sim.server().items.audience(ANNS, ann);
    nest(sim.server(), ann, 0);
    for id in 1..3000 {
        sim.server().items.add(id * 1000, item(FLOOR)).unwrap();
        put(sim.server(), id * 1000, 0);
    }
    for (shelf, count) in [(ANNS, 3000), (BOBS, 0), (ANNS, 3000)] {
        sim.server().items.update(0, |f| f.shelf(shelf)).unwrap();
        until(&mut sim, |sim| {
            let items = &sim.client(ann).items;
            assert_eq!(items.iter().filter(|(id, item)| *id != 0 && items.resolve(item.within).is_none()).count(), 0);
            items.len() == count
        });
    }
}

#[test]
fn a_value_can_follow() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 0);
    let server = sim.server();
    server.trophy.set(Item { within: server.items.reference(0).unwrap(), ..item(FLOOR) }).unwrap();
    sim.step();
    let charges = [ann, bob].map(|client| sim.client(client).trophy.get().map(|trophy| trophy.charges));
    assert_eq!(charges, [Some(Some(5)), None]);
}

#[test]
fn a_last_message_about_a_follower_that_nobody_saw_reaches_nobody() {
    let (mut sim, [ann, bob]) = depot();
    nest(sim.server(), ann, 2);
    sim.step();
    sim.server().items.remove(0).unwrap();
    sim.step();
    let server = sim.server();
    for id in [1, 2] {
        server.pings.send(server.items.viewers_of_record(id).unwrap(), &1).unwrap();
        server.items.remove(id).unwrap();
    }
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).pings.messages().count()), [0, 0]);
}
