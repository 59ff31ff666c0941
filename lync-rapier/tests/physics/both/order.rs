//! Machines that came by the same records in different ways get the same results.

use super::*;

/// A wall of twelve boxes, which touch at their sides too.
fn wall() -> Vec<(i64, Thing)> {
    (0..).zip([0.0, 1.01, 2.02, 3.03].into_iter().flat_map(|x| stack(x, 3))).collect()
}

/// Throws a ball at the wall, and returns the things as they are a long round trip later.
fn hit(mut scene: Scene, height: f32) -> Vec<Thing> {
    scene.things.insert(5000, Thing::new(Kind::Ball, -1.5, height).thrown(12.0, 0.0));
    scene.run(14);
    scene.things.into_values().collect()
}

fn distance(these: &[Thing], those: &[Thing]) -> f32 {
    these.iter().zip(those).map(|(this, that)| this.position.distance(that.position)).fold(0.0, f32::max)
}

#[test]
fn records_that_arrive_in_any_order_give_the_very_same_results() {
    let results = [1, 5, 7, 11].map(|stride| {
        let mut scene = Scene::default();
        for arrival in 0..12 {
            // They come one at a time, and wait apart until all are there.
            let (id, thing) = wall().swap_remove(arrival * stride % 12);
            scene.things.insert(id, Thing { position: at(3.0 * id as f32, 50.0), ..thing });
            scene.step();
        }
        scene.things = wall().into_iter().collect();
        hit(scene, 1.0)
    });
    assert!(results[0][0].position.x > 0.1);
    assert!(results.iter().all(|result| *result == results[0]));
}

/// A wall whose boxes were put in place by these steps. It has had no weight, so the past has left no mark on its records.
fn wall_from(batches: Vec<Vec<(i64, Thing)>>, ticks_at_rest: usize) -> Scene {
    let mut scene = Scene::default();
    let gravity = std::mem::take(&mut scene.physics.world_mut().gravity);
    for batch in batches {
        scene.things.extend(batch);
        scene.step();
    }
    scene.things.retain(|id, _| (0..12).contains(id));
    scene.run(ticks_at_rest);
    scene.things = wall().into_iter().collect();
    scene.physics.world_mut().gravity = gravity;
    scene
}

#[test]
fn once_a_pile_has_slept_it_does_not_matter_how_it_was_built() {
    let distances = [1, 60].map(|ticks_at_rest| {
        let rows_apart =
            wall().into_iter().map(|(id, it)| (id, Thing { position: it.position + at(0.0, it.position.y), ..it }));
        let batches = [vec![rows_apart.collect(), wall()], vec![wall()]];
        let [by_rows, whole] = batches.map(|batches| hit(wall_from(batches, ticks_at_rest), 1.3));
        distance(&by_rows, &whole)
    });
    assert!(distances[0] > 0.005 && distances[1] < 0.0001, "{distances:?}");
}

#[test]
fn a_body_that_was_removed_from_a_pile_leaves_no_trace_in_it() {
    let visited = [vec![(-1, Thing::new(Kind::Box, -1.015, 0.5))], wall()].concat();
    let [visited, alone] = [visited, wall()].map(|things| hit(wall_from(vec![things], 60), 0.7));
    assert!(distance(&visited, &alone) < 0.0001, "{}", distance(&visited, &alone));
}

#[test]
fn a_body_that_makes_way_for_a_new_one_flies_on_exactly_as_it_would_have() {
    let mut alone =
        Scene::of([Thing::new(Kind::Hammer, 0.0, 50.0).thrown(3.0, 0.0), Thing::new(Kind::Ball, 2.0, 50.0)]);
    alone.run(50);
    let mut crowded = alone.clone();
    for id in 1..30 {
        crowded.things.insert(-id, Thing::new(Kind::Ball, -2.0 * id as f32, 70.0));
        crowded.step();
        alone.step();
    }
    assert_ne!(alone.things[&0].angvel, Motion::default().angvel);
    assert_eq!(crowded.things.split_off(&0), alone.things);
}

#[test]
fn bodies_that_come_and_go_for_long_take_no_more_slots_and_wake_nothing() {
    let mut scene = Scene::of(stack(0.0, 2));
    scene.run(60);
    let mut shots = BTreeMap::new();
    for id in 0..300 {
        shots.insert(id, Thing::new(Kind::Ball, 10.0 + 2.0 * (id % 5) as f32, 50.0));
        shots.remove(&(id - 3));
        scene.physics.step(DT, [&mut scene.things, &mut shots]);
        assert_eq!(scene.awake(), shots.len());
    }
    assert!(scene.physics.world().rigid_bodies().all(|(handle, _)| handle.into_raw_parts().0 < 100));
}

#[test]
fn a_row_of_boxes_is_hit_alike_whether_it_slept_or_not() {
    let mut asleep = Scene::of([0.0, 1.005].into_iter().flat_map(|x| stack(x, 1)));
    asleep.run(60);
    let mut awake = asleep.clone();
    awake.physics.world_mut().wake_up_all(true);
    assert_eq!((asleep.awake(), awake.awake()), (0, 2));
    let distance = distance(&hit(asleep, 0.5), &hit(awake, 0.5));
    assert!(distance < 0.005, "{distance}");
}
