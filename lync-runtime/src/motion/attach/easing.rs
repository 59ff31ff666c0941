//! Hiding the step that a change of parent makes on a client's screen.
//!
//! The server converts a pose with the parent of one tick, but a client may draw the rider and the parent at different
//! times, as when it predicts only one of them, or may hear of the change late. The same pose then comes out in another
//! place. So the rider is drawn where its old parent would have had it, and that error fades in the new parent's frame.

use super::line::{Break, Line};
use super::pose::{opposite, product};
use super::{Pose, Pose3, Posed};
use crate::motion::numbers;
use crate::shrink::Shrink;
use foldhash::HashMap;
use lync_codec::__private::Target;
use lync_codec::{Blend, Record};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long an error takes to fade, and how long a rider that nobody asks for is remembered.
const FADE: Duration = Duration::from_millis(300);

/// How a rider was last drawn.
#[derive(Clone, Copy)]
struct DrawnPose {
    parent: Option<Target>,
    local: Pose3,
    world: Pose3,
    at: Duration,
    error: Option<PoseError>,
}

/// What is added to a pose in its parent's frame, and since when.
#[derive(Clone, Copy)]
struct PoseError {
    shift: [f32; 3],
    turn: [f32; 4],
    since: Duration,
}

impl PoseError {
    /// The error that has `right` drawn at `drawn`, unless they are further apart than `limit`.
    fn between(right: Pose3, drawn: Pose3, limit: f32, since: Duration) -> Option<Self> {
        let shift: [f32; 3] = std::array::from_fn(|axis| drawn.position[axis] - right.position[axis]);
        let turn = product(drawn.rotation, opposite(right.rotation));
        (shift[0].hypot(shift[1]).hypot(shift[2]) <= limit).then_some(Self { shift, turn, since })
    }

    fn add_to(self, pose: Pose3, now: Duration) -> Pose3 {
        let left = 1.0 - now.saturating_sub(self.since).div_duration_f32(FADE);
        let [none, whole] = [Pose3::default().rotation, self.turn].map(|rotation| rotation.map(f64::from));
        let turn = numbers::between(Blend::Spherical, &none, &whole, left.into());
        Pose3 {
            position: std::array::from_fn(|axis| pose.position[axis] + self.shift[axis] * left),
            rotation: product(std::array::from_fn(|part| turn[part] as f32), pose.rotation),
        }
    }
}

/// A view's memory of the riders that the game has asked for lately.
#[derive(Default)]
pub(in crate::motion) struct Easing {
    /// Only the call that asks has the parents' views at hand, and it borrows this one immutably. The lock is never
    /// held while a parent is looked up, since that can be in the same view.
    drawn: Mutex<HashMap<i64, DrawnPose>>,
    now: Duration,
}

impl Easing {
    fn drawn(&self) -> MutexGuard<'_, HashMap<i64, DrawnPose>> {
        self.drawn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_frame(&mut self, now: Duration) {
        let last_frame = std::mem::replace(&mut self.now, now);
        let mut drawn = self.drawn();
        drawn.retain(|_, drawn| drawn.at <= now && last_frame.saturating_sub(drawn.at) < FADE);
        drawn.shrink(0);
    }

    /// Keeps the next record with this id from easing out of the last one's place.
    pub fn forget(&mut self, id: i64) {
        self.drawn().remove(&id);
    }

    pub(super) fn world_pose<T: Record + Posed>(&self, id: i64, record: &T, line: Line) -> Result<Pose3, Break> {
        let (parent, right) = (record.ridden(), record.pose().to_3d());
        if T::RIDES.is_none() {
            return Ok(right);
        }
        let frame = line.frame(parent);
        let last = self.drawn().get(&id).copied();
        let frame = match (frame, last) {
            // A parent that is drawn ahead of its rider also goes first. The rider waits for its own turn to alight.
            (Err(Break::Gone), Some(last)) => {
                self.drawn().insert(id, DrawnPose { at: self.now, ..last });
                return Ok(last.world);
            }
            _ => frame?,
        };
        let error = match last {
            Some(last) if last.parent != parent => {
                // The old parent may ride on this record by now, and so ask for it in turn.
                let local = frame.inverse() * last.world;
                self.drawn().insert(id, DrawnPose { parent, local, error: None, ..last });
                let carried_on = line.frame(last.parent).map_or(last.world, |old| old * last.local);
                PoseError::between(right, frame.inverse() * carried_on, T::EASES_WITHIN, self.now)
            }
            Some(last) => last.error.filter(|error| self.now.saturating_sub(error.since) < FADE),
            None => None,
        };
        let local = error.map_or(right, |error| error.add_to(right, self.now));
        let world = if parent.is_some() { frame * local } else { local };
        self.drawn().insert(id, DrawnPose { parent, local, world, at: self.now, error });
        Ok(world)
    }
}
