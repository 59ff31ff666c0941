//! The flags that mean the same in every example.

use std::io::{IsTerminal, stdin, stdout};

/// How long a run with no one watching lasts, unless `--seconds` says.
const UNATTENDED_SECONDS: u32 = 3;

#[derive(clap::Args)]
pub struct Run {
    /// Run for a few seconds with no terminal, print figures, and fail unless what the example shows really held
    #[arg(long)]
    pub check: bool,
    /// Stop after this many seconds
    #[arg(long, global = true)]
    pub seconds: Option<u32>,
}

impl Run {
    /// Whether there is a person to draw for.
    pub fn is_attended(&self) -> bool {
        !self.check && stdin().is_terminal() && stdout().is_terminal()
    }

    /// How long to run: for a person, until they quit.
    pub fn duration(&self) -> Option<u32> {
        self.seconds.or((!self.is_attended()).then_some(UNATTENDED_SECONDS))
    }
}
