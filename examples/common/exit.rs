//! How an example ends.

use std::process::ExitCode;

/// Ends `main`. An error is the user's to read, so it gets one line and no backtrace.
pub fn exit(outcome: anyhow::Result<()>) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
