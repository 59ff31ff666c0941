//! Inputs, interpolation, prediction and lag compensation, through the public API.

mod clock;
mod conditioner;
mod figures;
mod game;
mod guesses;
mod handovers;
mod inputs;
mod interpolation;
#[path = "../peers/listener.rs"]
mod listener;
mod mixed;
mod prediction;
mod presses;
mod rewinding;
mod rig;
mod timelines;
mod warnings;
