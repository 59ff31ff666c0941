//! Entities that ride on others.

use crate::far::{Far, config, entities};
use crate::*;
use lync::motion::{Pose3, Posed, Smooth};

macro_rules! posed {
    ($($name:ident { $($more:tt)* })*) => {$(
        #[replicate]
        #[derive(Component, Clone, Debug, Default, PartialEq)]
        struct $name {
            #[lync(quant(-1000.0..=1000.0, step = 0.001), newest, linear)]
            pos: bevy_math::Vec3,
            $($more)*
        }

        impl Posed for $name {
            type Pose = Pose3;

            fn pose(&self) -> Pose3 {
                Pose3::at(self.pos)
            }

            fn set_pose(&mut self, pose: Pose3) {
                self.pos = pose.position.into();
            }
        }
    )*};
}
posed!(Raft {} Sailor { #[lync(rides)] raft: Reference<Raft>, });

#[schema]
struct River {
    rafts: Smooth<Raft>,
    sailors: Smooth<Sailor>,
}

/// A river with a raft at 100 and a sailor beside it, and their entities on the server.
fn river() -> (Far<River>, Entity, Entity) {
    let mut server = app(ServerPlugin::<River>::new(config())
        .mirror(|server| &mut server.rafts)
        .mirror(|server| &mut server.sailors)
        .poses::<Sailor>(|server, id| server.sailors.world_pose(id, &server.rafts)));
    let client = app(ClientPlugin::<River>::new()
        .mirror(|client| &mut client.rafts)
        .mirror(|client| &mut client.sailors)
        .poses::<Sailor>(|client, id| client.sailors.world_pose(id, &client.rafts)));
    let raft = server.world_mut().spawn(Raft { pos: [100.0, 0.0, 0.0].into() }).id();
    let sailor = server.world_mut().spawn(Sailor { pos: [101.0, 0.0, 0.0].into(), ..Sailor::default() }).id();
    (Far::new(server, client, 0.02), raft, sailor)
}

fn board(far: &mut Far<River>) {
    let (raft, sailor) = (entities::<Raft>(&mut far.server)[0].0, entities::<Sailor>(&mut far.server)[0].0);
    let server = far.sets();
    server.sailors.board(sailor, server.rafts.reference(raft).unwrap(), &server.rafts).unwrap();
}

fn sailor_at(app: &mut App) -> f32 {
    entities::<WorldPose<Sailor>>(app)[0].2.0.position[0]
}

#[test]
fn a_rider_has_a_world_pose_on_both_sides_and_is_dropped_by_a_despawned_parent() {
    let (mut far, raft, sailor) = river();
    board(&mut far);
    far.run(60);
    assert_eq!(far.server.world().get::<Sailor>(sailor).unwrap().pos.x, 1.0);
    far.server
        .add_systems(FixedUpdate, |rafts: Query<&mut Raft>| rafts.into_iter().for_each(|mut raft| raft.pos.x += 0.25));
    for _ in 0..120 {
        far.run(1);
        for app in [&mut far.server, &mut far.client] {
            assert!((sailor_at(app) - entities::<Raft>(app)[0].2.pos.x - 1.0).abs() < 0.01);
        }
    }
    far.server.world_mut().despawn(raft);
    far.run(60);
    assert_eq!(far.server.world().get::<Sailor>(sailor).unwrap().pos.x, 131.0);
    assert!((sailor_at(&mut far.client) - 131.0).abs() < 0.01);

    far.server.world_mut().entity_mut(sailor).remove::<Sailor>();
    far.run(1);
    assert!(far.server.world().get::<WorldPose<Sailor>>(sailor).is_none());
}

#[test]
fn a_move_in_the_frame_that_a_rider_has_just_left_is_not_written_in_the_new_one() {
    let (mut far, _, sailor) = river();
    board(&mut far);
    far.server.world_mut().get_mut::<Sailor>(sailor).unwrap().pos.x += 0.5;
    far.run(2);
    assert_eq!(sailor_at(&mut far.server), 101.0);
}
