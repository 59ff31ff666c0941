//! Inputs, interpolation, prediction and lag compensation, through the public API.

mod attachment;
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
mod ridden_worlds;
mod riders;
mod rig;
mod seats;
mod timelines;
mod warnings;
