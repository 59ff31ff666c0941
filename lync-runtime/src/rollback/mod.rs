//! Playing ahead on guesses, and going back when they prove wrong.
//!
//! [`Timeline`] and [`Effects`] are the engine that every kind of prediction runs on.

mod effects;
mod timeline;

pub use effects::{EffectEvent, EffectId, EffectStatus, Effects};
pub use timeline::Timeline;
