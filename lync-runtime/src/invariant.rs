//! What the `check` method of each structure returns. Only tests call those methods.

/// An error states the invariant that does not hold.
pub(crate) type Checked = Result<(), &'static str>;

pub(crate) fn ensure(holds: bool, invariant: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(invariant) }
}
