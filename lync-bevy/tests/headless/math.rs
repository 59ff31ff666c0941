//! Bevy's own vectors and quaternions, as fields.

use crate::*;
use bevy_math::{IVec2, Quat, Vec3};

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Pose {
    #[lync(quant(-100.0..=100.0, step = 0.5), newest, linear)]
    position: Vec3,
    #[lync(quat(bits = 10), newest, spherical)]
    rotation: Quat,
    cell: IVec2,
}

#[test]
fn a_record_can_hold_bevys_vectors_and_quaternions() {
    let pose = Pose { position: Vec3::new(1.5, -2.0, 99.0), rotation: Quat::IDENTITY, cell: IVec2::new(-3, 4) };
    assert_eq!(lync::decode::<Pose>(&lync::encode(&pose).unwrap()).unwrap(), pose);
}
