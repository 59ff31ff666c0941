//! Smooth, fair action games: the server runs the one true game, and players send only their inputs.
//!
//! | Entry | What it gives |
//! |---|---|
//! | [`Smooth<T>`] | A set that clients draw between ticks, and that the server can see as a player saw it |
//! | [`Predicted<T>`] | The same, where each player also drives one record and sees it answer at once |
//! | [`Interpolated<E>`], [`Rewindable<E>`] | Either half of `Smooth`, for any set `E` |
//! | [`Inputs<I>`] | Only the inputs: one for each player and tick |
//!
//! All the entries of a client share one [`Clock`]. [`FixedStep`] paces a game loop. To build an entry of your own,
//! put an [`Interpolator`] on any view and a [`History`] on any set.

pub(crate) mod attach;
mod clock;
pub(crate) mod drivers;
pub(crate) mod input;
pub(crate) mod numbers;
mod predict;
mod rewind_limits;
mod smooth;

pub use crate::rollback::{Correction, PredictionStats};
pub use attach::{Parents, Pose, Pose2, Pose3, Posed, Rides};
#[doc(hidden)]
pub use attach::{ToParent, riding};
pub use clock::{Clock, Clocked, FixedStep, Moment};
pub use drivers::Driving;
pub use input::{Button, Control, Input, InputSender, Inputs, MAX_INPUT, PlayerInputs};
pub use predict::{ByInput, Predict, Predicted, PredictedSet, PredictedView, Step};
pub use rewind_limits::{RewindLimits, Rewinding};
pub use smooth::{Appearance, History, Interpolated, Interpolator, KeepsHistory, Rewindable, Rewound};
pub use smooth::{Smooth, SmoothSet, SmoothView};
