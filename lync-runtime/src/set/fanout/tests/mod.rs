//! Each structure of the fanout by itself, and the checks of their invariants.

mod backlog;
mod checks;
mod column;
mod flush;
mod large;
mod loss;
mod queue;
mod rig;

use crate::set::slots::{Slot, Slots};

fn slots(list: &[Slot]) -> Slots {
    list.iter().fold(Slots::NONE, |all, &slot| all | Slots::one(slot))
}
