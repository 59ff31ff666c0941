//! The engine follows the records, and leaves alone what has not changed.

use super::glue::rapier::prelude::{FixedJointBuilder, SpringJointBuilder};
use super::*;

fn sleeping_stack() -> Scene {
    let mut scene = Scene::of(stack(0.0, 3));
    scene.run(120);
    assert_eq!(scene.awake(), 0);
    scene
}

#[test]
fn a_record_falls_to_the_floor_and_comes_to_a_full_stop() {
    let mut scene = Scene::of([Thing::new(Kind::Box, 0.0, 3.0)]);
    scene.run(120);
    assert!((scene.thing(0).position.y - 0.5).abs() < 0.01);
    assert_eq!(scene.thing(0).linvel, at(0.0, 0.0));
}

#[test]
fn adding_moving_and_removing_other_records_leaves_a_sleeping_stack_as_it_is() {
    let mut scene = sleeping_stack();
    let before = scene.things.clone();
    for id in [-1, 7] {
        scene.things.insert(id, Thing::new(Kind::Ball, 10.0, 5.0));
        scene.step();
        assert_eq!(scene.awake(), 1);
        scene.thing(id).position = at(-10.0, 5.0);
        scene.step();
        assert_eq!(scene.awake(), 1);
        scene.things.remove(&id);
        scene.step();
        assert_eq!((scene.awake(), &scene.things), (0, &before));
        assert_eq!(scene.physics.world().bodies.len(), 3);
    }
}

#[test]
fn a_write_wakes_a_body_and_takes_effect_in_the_same_step() {
    let mut scene = sleeping_stack();
    scene.thing(2).linvel = at(0.0, 6.0);
    scene.step();
    assert!((scene.thing(2).position.y - 2.6).abs() < 0.01);
}

#[test]
fn what_lay_on_a_record_falls_when_that_is_removed_or_moved_away() {
    let changes: [fn(&mut Scene); 2] = [|it| _ = it.things.remove(&0), |it| it.thing(0).position = at(9.0, 0.5)];
    for change in changes {
        let mut scene = sleeping_stack();
        change(&mut scene);
        scene.run(60);
        assert!((scene.thing(1).position.y - 0.5).abs() < 0.02);
    }
}

#[test]
fn a_record_of_another_variant_gets_another_body() {
    let mut scene = Scene::of(stack(0.0, 1));
    scene.run(60);
    scene.thing(0).kind = Kind::LargeBox;
    scene.run(60);
    assert!((scene.thing(0).position.y - 1.0).abs() < 0.02);
    assert_eq!(scene.physics.world().bodies.len(), 1);
}

#[test]
fn only_the_records_that_moved_are_written() {
    struct Counted(Thing, usize);
    impl Physical for Counted {
        fn motion(&self) -> Motion {
            self.0.motion()
        }

        fn set_motion(&mut self, motion: Motion) {
            self.0.set_motion(motion);
            self.1 += 1;
        }

        fn body(&self) -> (RigidBodyBuilder, ColliderBuilder) {
            self.0.body()
        }
    }

    let mut physics = glue::Physics::<Floor>::default();
    let mut things = vec![Counted(Thing::new(Kind::Box, 0.0, 0.5), 0), Counted(Thing::new(Kind::Ball, 5.0, 90.0), 0)];
    for _ in 0..200 {
        physics.step(DT, [&mut things]);
    }
    assert!(things[0].1 < 40 && things[1].1 == 200, "{} and {}", things[0].1, things[1].1);
}

#[test]
fn a_lift_that_the_game_moves_carries_what_is_on_it() {
    let mut scene = Scene::of([Thing::new(Kind::Lift, 0.0, 2.0), Thing::new(Kind::Box, 0.0, 2.6)]);
    scene.run(60);
    for _ in 0..120 {
        scene.thing(0).position += at(0.5, 1.0) * DT;
        scene.step();
    }
    assert!(scene.thing(1).position.distance(at(1.0, 4.6)) < 0.05, "{:?}", scene.thing(1));
}

#[test]
fn a_record_with_absurd_numbers_harms_no_other_and_moves_again_once_it_is_mended() {
    for absurd in [f32::NAN, f32::INFINITY, f32::MAX, -1e30] {
        for spoilt in [Thing::new(Kind::Box, absurd, 3.0), Thing::new(Kind::Box, 9.0, 3.0).thrown(absurd, 0.0)] {
            let mut scene = Scene::of([Thing::new(Kind::Box, 0.0, 3.0), Thing::new(Kind::Box, 9.0, 3.0)]);
            scene.step();
            *scene.thing(1) = spoilt;
            scene.run(5);
            *scene.thing(1) = Thing::new(Kind::Box, 9.0, 3.0);
            scene.run(60);
            assert!(scene.things.values().all(|thing| (thing.position.y - 0.5).abs() < 0.02), "{absurd}");
        }
    }
}

#[test]
fn a_query_names_the_record_that_it_finds() {
    let scene = sleeping_stack();
    let found = |y| {
        let (collider, _) = scene.physics.world().intersect_point(at(0.0, y), Default::default()).next().unwrap();
        scene.physics.record(collider).and_then(|body| body.of::<Thing>())
    };
    assert_eq!([found(-0.5), found(1.5)], [None, Some(1)]);
}

#[test]
fn a_clone_goes_on_exactly_as_its_original_does_whatever_joints_either_gets() {
    let mut scene = Scene::of(stack(0.0, 4).chain([Thing::new(Kind::Ball, -4.0, 2.0).thrown(9.0, 1.0)]));
    scene.physics.step_with(DT, [&mut scene.things], |physics| {
        let [first, second] = [2, 3].map(|id| physics.handle::<Thing>(id).unwrap());
        physics.world_mut().insert_impulse_joint(first, second, FixedJointBuilder::new().local_anchor1(at(0.0, 1.0)));
    });
    for _ in 0..6 {
        let (mut same, mut other) = (scene.clone(), scene.clone());
        let [first, second] = [0, 4].map(|id| other.physics.handle::<Thing>(id).unwrap());
        other.physics.world_mut().insert_impulse_joint(first, second, SpringJointBuilder::new(1.0, 50.0, 1.0));
        other.run(15);
        assert_eq!(same.run(15), scene.run(15));
        assert_eq!(same.things, scene.things);
        assert_ne!(other.things, scene.things);
    }
    assert!((scene.things[&2].position.distance(scene.things[&3].position) - 1.0).abs() < 0.01);
}
