//! Playing ahead on guesses, and going back when they prove wrong.
//!
//! A [`PredictedWorld`] is for games in which players push things and each other. The game writes one
//! [step](Simulate::step) over several sets of [`Bodies`]. The server runs it with everyone's inputs, and each client
//! runs it ahead of the server for the records that matter to it.
//!
//! [`Timeline`] and [`Effects`] are the engine under it. [`Predicted`](crate::motion::Predicted) records and a lockstep
//! match with rollback run on the same.

mod appearances;
mod bodies;
mod body;
mod client;
mod confirmed;
mod drawn;
mod effects;
mod fade;
mod forecast;
mod judge;
mod member;
mod picks;
mod proof;
mod report;
mod riders;
mod sent_reports;
mod server;
mod set;
mod stats;
mod step;
mod table;
mod timeline;
mod view;
mod world;

pub use bodies::Bodies;
pub use client::{ReplayLimits, WorldClient};
pub use effects::{EffectEvent, EffectId, EffectStatus, Effects};
pub use forecast::Divergence;
pub use lync_codec::__private::World;
pub use member::{BodySet, BodyView, InWorld};
pub use report::MAX_FORWARDED;
pub use server::WorldServer;
pub use stats::{Correction, PredictionStats};
pub use step::{MAX_EFFECTS, RecordEffect, WorldStep};
pub use timeline::Timeline;
pub use world::{Cloned, Constant, External, PredictedWorld, Simulate, World};

pub(crate) use fade::{Fade, frame_within, pose};
pub(crate) use judge::{Agreement, Judge};
pub(crate) use sent_reports::SentReports;
pub(crate) use stats::{Scorecard, UndoneSteps};

use set::WorldSet;
use view::WorldView;

/// What the output of `#[derive(World)]` needs. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use super::bodies::WorldField;
    pub use super::set::WorldSet;
    pub use super::table::AnyTable;
    pub use super::view::WorldView;
}
