//! Where something is and which way it is turned, in two dimensions or three.

use lync_codec::__private::RawPose;
use std::fmt::Debug;
use std::ops::Mul;

/// [`Pose2`] or [`Pose3`].
pub trait Pose: Copy + Debug + PartialEq + Send + Sync + 'static {
    /// The arithmetic is written once, in three dimensions.
    #[doc(hidden)]
    fn to_3d(self) -> Pose3;

    #[doc(hidden)]
    fn from_3d(pose: Pose3) -> Self;
}

/// A position in a plane, and an angle. `parent * local` is the pose that `local` has outside the parent's frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose2 {
    /// Where it is.
    pub position: [f32; 2],
    /// The radians by which it is turned, from the first axis towards the second.
    pub angle: f32,
}

/// A position in space, and a rotation. `parent * local` is the pose that `local` has outside the parent's frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose3 {
    /// Where it is.
    pub position: [f32; 3],
    /// A quaternion, in the order x, y, z, w.
    pub rotation: [f32; 4],
}

const UNTURNED: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

impl Pose2 {
    /// A pose from an array or any vector that converts to one.
    pub fn new(position: impl Into<[f32; 2]>, angle: f32) -> Self {
        Self { position: position.into(), angle }
    }

    /// A pose that is not turned.
    pub fn at(position: impl Into<[f32; 2]>) -> Self {
        Self::new(position, 0.0)
    }

    /// The pose that undoes this one, so that `parent.inverse() * world` is in the parent's frame.
    #[must_use]
    pub fn inverse(self) -> Self {
        Self::from_3d(self.to_3d().inverse())
    }

    /// Takes a direction or a velocity out of this pose's frame.
    pub fn rotate(self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [x, y, _] = self.to_3d().rotate([x, y, 0.0]);
        [x, y]
    }

    /// Takes a point out of this pose's frame.
    pub fn transform_point(self, point: [f32; 2]) -> [f32; 2] {
        (self * Self::at(point)).position
    }
}

impl Mul for Pose2 {
    type Output = Self;

    fn mul(self, local: Self) -> Self {
        Self::from_3d(self.to_3d() * local.to_3d())
    }
}

impl Pose for Pose2 {
    fn to_3d(self) -> Pose3 {
        let ([x, y], (sine, cosine)) = (self.position, (self.angle / 2.0).sin_cos());
        Pose3 { position: [x, y, 0.0], rotation: [0.0, 0.0, sine, cosine] }
    }

    fn from_3d(Pose3 { position: [x, y, _], rotation: [_, _, sine, cosine] }: Pose3) -> Self {
        Self { position: [x, y], angle: (2.0 * sine * cosine).atan2(cosine * cosine - sine * sine) }
    }
}

impl Pose3 {
    /// A pose from arrays, or any vector and quaternion that convert to them.
    pub fn new(position: impl Into<[f32; 3]>, rotation: impl Into<[f32; 4]>) -> Self {
        Self { position: position.into(), rotation: rotation.into() }
    }

    /// A pose that is not turned.
    pub fn at(position: impl Into<[f32; 3]>) -> Self {
        Self::new(position, UNTURNED)
    }

    /// The pose that undoes this one, so that `parent.inverse() * world` is in the parent's frame.
    #[must_use]
    pub fn inverse(self) -> Self {
        let back = Self::new([0.0; 3], opposite(self.rotation));
        Self { position: back.rotate(self.position.map(|axis| -axis)), ..back }
    }

    /// Takes a direction or a velocity out of this pose's frame.
    pub fn rotate(self, vector: [f32; 3]) -> [f32; 3] {
        let [x, y, z, w] = unit(self.rotation);
        let twist = cross([x, y, z], vector).map(|axis| 2.0 * axis);
        let swing = cross([x, y, z], twist);
        std::array::from_fn(|axis| vector[axis] + w * twist[axis] + swing[axis])
    }

    /// Takes a point out of this pose's frame.
    pub fn transform_point(self, point: [f32; 3]) -> [f32; 3] {
        let turned = self.rotate(point);
        std::array::from_fn(|axis| self.position[axis] + turned[axis])
    }

    pub(super) fn from_raw((position, rotation): RawPose) -> Self {
        Self { position, rotation }
    }

    pub(super) fn to_raw(self) -> RawPose {
        (self.position, self.rotation)
    }
}

impl Default for Pose3 {
    fn default() -> Self {
        Self::at([0.0; 3])
    }
}

impl Mul for Pose3 {
    type Output = Self;

    fn mul(self, local: Self) -> Self {
        Self { position: self.transform_point(local.position), rotation: product(self.rotation, local.rotation) }
    }
}

impl Pose for Pose3 {
    fn to_3d(self) -> Pose3 {
        self
    }

    fn from_3d(pose: Pose3) -> Self {
        pose
    }
}

/// The rotation that turns by `first`, and then by `then`.
pub(super) fn product(then: [f32; 4], first: [f32; 4]) -> [f32; 4] {
    let ([ax, ay, az, aw], [bx, by, bz, bw]) = (unit(then), unit(first));
    [
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    ]
}

pub(super) fn opposite(rotation: [f32; 4]) -> [f32; 4] {
    let [x, y, z, w] = unit(rotation);
    [-x, -y, -z, w]
}

/// Rounding changes a quaternion's length, and a derived `Default` gives it none.
fn unit(rotation: [f32; 4]) -> [f32; 4] {
    let length = rotation.iter().map(|part| part * part).sum::<f32>().sqrt();
    if length > 0.0 { rotation.map(|part| part / length) } else { UNTURNED }
}

fn cross([ax, ay, az]: [f32; 3], [bx, by, bz]: [f32; 3]) -> [f32; 3] {
    [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx]
}
