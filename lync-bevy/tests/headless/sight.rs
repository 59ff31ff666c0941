//! Audiences, through components.

use crate::*;

#[test]
fn a_private_component_comes_and_goes_on_a_public_entity() {
    let mut pair = Pair::new();
    let entity = pair.spawn((ship(1), Cargo { tons: 5 }));
    let (id, client) = (pair.id(entity), pair.views().id().unwrap());
    assert_eq!(pair.seen::<Cargo>(entity), None);
    pair.sets().cargo.show(id, client);
    pair.step();
    assert_eq!((pair.seen(entity), pair.seen(entity)), (Some(&ship(1)), Some(&Cargo { tons: 5 })));
    pair.sets().cargo.hide(id, client);
    pair.step();
    assert_eq!((pair.seen(entity), pair.seen::<Cargo>(entity)), (Some(&ship(1)), None));
}

#[test]
fn a_routed_record_follows_its_key_and_needs_one() {
    let mut pair = Pair::new();
    pair.sets().buoys.audience(Bay(1), To::All);
    let entity = pair.spawn(Buoy { code: 1 });
    assert!(pair.sets().buoys.is_empty());
    for (bay, remotes) in [(1, 1), (2, 0), (1, 1)] {
        pair.edit(entity).insert(Bay(bay));
        pair.step();
        assert_eq!(pair.remotes(), remotes);
    }
    pair.edit(entity).remove::<Bay>();
    pair.step();
    assert_eq!(pair.remotes(), 0);
}

#[test]
fn a_refused_write_does_not_show_the_old_value_under_the_new_key() {
    let mut pair = Pair::new();
    pair.sets().buoys.audience(Bay(1), To::All);
    let entity = pair.spawn((Buoy { code: 42 }, Bay(0)));
    pair.edit(entity).insert((Buoy { code: 255 }, Bay(1)));
    pair.step();
    assert_eq!(pair.remotes(), 0);
    pair.edit(entity).insert(Buoy { code: 0 });
    pair.step();
    assert_eq!(pair.seen(entity), Some(&Buoy { code: 0 }));
}

#[test]
fn the_audience_of_an_id_goes_with_its_record() {
    let mut pair = Pair::new();
    let entity = pair.spawn((ship(1), Cargo { tons: 5 }));
    let id = pair.id(entity);
    pair.sets().cargo.audience(id, To::All);
    pair.edit(entity).remove::<Cargo>().insert(Cargo { tons: 6 });
    pair.step();
    assert_eq!(pair.seen(entity), Some(&Cargo { tons: 6 }));

    pair.edit(entity).remove::<Cargo>();
    pair.step();
    pair.edit(entity).insert(Cargo { tons: 7 });
    pair.step();
    assert_eq!(pair.seen::<Cargo>(entity), None);
}

#[test]
fn the_audience_of_an_id_that_has_no_record_goes_with_its_entity() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    let id = pair.id(entity);
    pair.sets().cargo.audience(id, To::All);
    pair.edit(entity).despawn();
    for keys in [1, 0] {
        pair.step();
        assert_eq!(pair.sets().cargo.key_count(), keys);
    }
}
