//! Contacts are told by record.

use super::*;

fn ids(contact: &Contact) -> (i64, Option<i64>) {
    (contact.body.id, contact.other.map(|other| other.id))
}

#[test]
fn a_landing_is_new_once_and_tells_where_and_how_hard() {
    let mut scene = Scene::of([Thing::new(Kind::Ball, 2.0, 3.0)]);
    let contacts = scene.run(200);
    let [landing] = Vec::from_iter(contacts.iter().filter(|contact| contact.is_new))[..] else {
        panic!("{contacts:?}")
    };
    assert_eq!((landing.body.of::<Thing>(), landing.other), (Some(0), None));
    assert!(landing.point.distance(at(2.0, 0.0)) < 0.1 && landing.normal.distance(at(0.0, -1.0)) < 0.001);
    // Five kilograms that have fallen 2.5 m come to a stop.
    assert!((landing.impulse - 35.0).abs() < 4.0, "{landing:?}");
    assert_eq!((scene.awake(), scene.step().len()), (0, 1));
}

#[test]
fn two_records_that_meet_each_hear_of_it_with_opposite_normals() {
    let mut scene = Scene::of([Thing::new(Kind::Ball, 2.0, 50.0), Thing::new(Kind::Ball, 0.0, 50.0).thrown(5.0, 0.0)]);
    let contacts = scene.run(30);
    assert_eq!([ids(&contacts[0]), ids(&contacts[1])], [(0, Some(1)), (1, Some(0))]);
    assert!(contacts[0].normal.x < -0.99 && contacts[1].normal == -contacts[0].normal);
}

#[test]
fn a_sensor_tells_what_it_flies_through_and_moves_nothing() {
    let mut scene = Scene::of([Thing::new(Kind::Box, 0.0, 0.5)]);
    scene.run(60);
    let mut sensors = vec![Thing::new(Kind::Sensor, -2.0, 0.5).thrown(10.0, 0.0)];
    let contacts = (0..30).flat_map(|_| scene.physics.step(DT, [&mut scene.things, &mut sensors]));
    let sensed = Vec::from_iter(contacts.filter(|contact| contact.body.set == 1));
    assert!(sensed.len() > 5 && sensed.iter().all(|contact| contact.other.is_some_and(|other| other.set == 0)));
    assert_eq!(Vec::from_iter(sensed.iter().map(|contact| contact.is_new))[..2], [true, false]);
    assert!(sensors[0].position.x > 2.9 && scene.physics.world().active_bodies().count() == 1);
}
