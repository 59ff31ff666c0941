//! The plumbing that the examples share: flags, the pace of a loop, bots and the terminal.

#![allow(dead_code, reason = "each example uses a part of this")]

pub mod bots;
pub mod flags;
pub mod pace;
pub mod screen;

use std::process::ExitCode;

/// Ends `main`. An error is the user's to read, so it gets one line and no backtrace.
pub fn exit(outcome: anyhow::Result<()>) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
