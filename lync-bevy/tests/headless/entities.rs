//! Components on the server, and the entities that they become.

use crate::*;
use bevy_ecs::entity_disabling::Disabled;
use lync::Error;

#[test]
fn a_spawn_a_change_and_a_despawn_each_arrive_in_one_step() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(100));
    let (id, copy) = (pair.id(entity), pair.copy(entity).unwrap());
    assert_eq!(pair.seen(entity), Some(&ship(100)));
    assert_eq!(pair.server.world().resource::<ServerIds>().entity(id), Some(entity));
    assert_eq!(pair.client.world().get::<NetId>(copy).unwrap().get(), id);

    pair.edit(entity).get_mut::<Ship>().unwrap().x = 7;
    pair.step();
    assert_eq!(pair.client.world().get(copy), Some(&Ship { hull: 100, x: 7 }));

    pair.edit(entity).despawn();
    pair.step();
    assert_eq!(pair.remotes(), 0);
    assert_eq!(pair.server.world().resource::<ServerIds>().entity(id), None);
    assert_eq!(pair.client.world().resource::<ClientIds>().entity(id), None);
}

#[test]
fn only_the_copies_that_differ_count_as_changed() {
    let mut pair = Pair::new();
    let [hit, touched] = [100, 50].map(|hull| pair.spawn(ship(hull)));
    let tick = |pair: &Pair, entity| {
        pair.client.world().entity(pair.copy(entity).unwrap()).get_ref::<Ship>().unwrap().last_changed()
    };
    let before = [hit, touched].map(|entity| tick(&pair, entity));
    pair.edit(hit).insert(ship(99));
    pair.edit(touched).insert(ship(50));
    pair.step();
    assert_ne!(tick(&pair, hit), before[0]);
    assert_eq!(tick(&pair, touched), before[1]);
}

#[test]
fn a_copy_outlives_a_swap_of_its_components() {
    let mut pair = Pair::new();
    pair.sets().buoys.audience(Bay(0), To::All);
    let entity = pair.spawn(ship(1));
    let copy = pair.copy(entity);
    pair.edit(entity).remove::<Ship>().insert((Buoy { code: 2 }, Bay(0)));
    pair.step();
    assert_eq!((pair.copy(entity), pair.seen::<Ship>(entity)), (copy, None));
    assert_eq!(pair.seen(entity), Some(&Buoy { code: 2 }));
}

#[test]
fn a_record_that_is_back_before_the_next_frame_is_a_new_entity_unless_another_keeps_the_old_one() {
    let mut pair = Pair::new();
    pair.sets().buoys.audience(Bay(0), To::All);
    let (alone, shared) = (pair.spawn(ship(1)), pair.spawn((ship(1), Buoy { code: 2 }, Bay(0))));
    for (entity, is_kept) in [(alone, false), (shared, true)] {
        let copy = pair.copy(entity);
        pair.edit(entity).remove::<Ship>();
        pair.server.update();
        pair.edit(entity).insert(ship(2));
        pair.step();
        assert_eq!((pair.copy(entity) == copy, pair.seen(entity)), (is_kept, Some(&ship(2))));
        assert_eq!(pair.remotes(), 2);
    }
}

#[test]
fn a_refused_write_is_reported_and_a_later_one_mends_it() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(101));
    let [refused] = &messages::<Refused>(&mut pair.server)[..] else { panic!("one refusal") };
    assert_eq!(refused.entity, entity);
    assert!(refused.error.to_string().contains("hull"), "{}", refused.error);
    assert_eq!(pair.remotes(), 0);

    for (hull, seen, refusals) in [(90, 90, 0), (200, 90, 1), (80, 80, 0)] {
        pair.edit(entity).insert(ship(hull));
        pair.step();
        assert_eq!(pair.seen(entity), Some(&ship(seen)));
        assert_eq!(messages::<Refused>(&mut pair.server).len(), refusals);
    }
}

#[test]
fn a_record_that_was_added_by_hand_is_never_touched() {
    let mut pair = Pair::new();
    let id = pair.server.world_mut().resource_mut::<ServerIds>().allocate();
    let taken = id.get();
    pair.sets().ships.add(taken, ship(1)).unwrap();
    let entity = pair.spawn((id, ship(2)));
    let error = Error::IdTaken { record: "Ship", id: taken };
    assert_eq!(messages::<Refused>(&mut pair.server), [Refused { entity, error }]);
    pair.edit(entity).despawn();
    pair.step();
    assert_eq!(all::<Ship>(&mut pair.client), [ship(1)]);
}

#[test]
fn a_set_that_is_written_by_hand_has_entities_of_its_own() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    let id = pair.id(entity);
    let rock = |pair: &Pair| pair.client.world().resource::<ClientIds>().entity_with::<Rock>(id).unwrap();
    pair.sets().rocks.add(id, Rock { size: 1 }).unwrap();
    pair.step();
    let first = rock(&pair);
    assert_ne!(Some(first), pair.copy(entity));

    pair.sets().rocks.remove(id).unwrap();
    pair.sets().rocks.add(id, Rock { size: 2 }).unwrap();
    pair.step();
    assert_ne!(rock(&pair), first);
    assert_eq!((all::<Rock>(&mut pair.client), pair.remotes()), (vec![Rock { size: 2 }], 2));
}

#[test]
fn a_jump_is_told_once() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    pair.edit(entity).insert((Ship { hull: 100, x: 500 }, Jump));
    pair.step();
    assert_eq!(messages::<Jumped>(&mut pair.client), [Jumped(pair.copy(entity).unwrap())]);
    pair.edit(entity).insert(Ship { hull: 100, x: 501 });
    pair.step();
    assert_eq!(messages::<Jumped>(&mut pair.client), []);
}

#[test]
fn a_disabled_entity_keeps_up_on_both_sides() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    let copy = pair.copy(entity).unwrap();
    pair.client.world_mut().entity_mut(copy).insert(Disabled);
    pair.edit(entity).insert((Disabled, ship(2)));
    pair.step();
    assert_eq!(pair.seen(entity), Some(&ship(2)));
}

#[test]
fn a_clone_of_an_entity_gets_an_id_of_its_own() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    let clone = pair.edit(entity).clone_and_spawn();
    pair.step();
    assert_ne!(pair.id(clone), pair.id(entity));
    assert_eq!(pair.remotes(), 2);
}

#[test]
fn a_reconnection_keeps_the_entities_that_stayed_and_a_new_client_keeps_none() {
    let mut pair = Pair::new();
    let [stays, goes] = [1, 2].map(|hull| pair.spawn(ship(hull)));
    let copy = pair.copy(stays);
    pair.views().disconnect();
    pair.edit(goes).despawn();
    pair.edit(stays).insert(ship(3));
    pair.step();
    assert_eq!(pair.remotes(), 2);
    pair.connect();
    assert_eq!((pair.copy(stays), pair.remotes()), (copy, 1));
    assert_eq!(pair.seen(stays), Some(&ship(3)));

    *pair.views() = SeaClient::new();
    pair.step();
    assert_eq!(pair.remotes(), 0);
}

#[test]
fn a_new_server_gets_the_entities_of_the_old_one() {
    let mut pair = Pair::new();
    pair.spawn(ship(1));
    *pair.sets() = SeaServer::new(Config::default());
    pair.connect();
    assert_eq!(all::<Ship>(&mut pair.client), [ship(1)]);
}

#[test]
fn a_component_that_a_clients_system_removes_comes_back_on_the_same_entity() {
    let mut pair = Pair::new();
    let original = pair.spawn(ship(5));
    let copy = pair.copy(original).unwrap();
    pair.client.add_systems(
        Update,
        (move |mut commands: Commands| _ = commands.entity(copy).remove::<Ship>()).run_if(run_once),
    );
    pair.step();
    pair.step();
    assert_eq!(pair.client.world().get::<Ship>(copy), Some(&ship(5)));
}
