//! The flags that mean the same in every example.

use std::io::{IsTerminal, stdin, stdout};
use std::path::PathBuf;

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

#[derive(clap::Args)]
pub struct Address {
    /// Where to listen; 0.0.0.0:4433 lets other machines join
    #[arg(long, default_value = "127.0.0.1:4433")]
    pub listen: String,
}

#[derive(clap::Args)]
pub struct Web {
    /// Where the game listens; 0.0.0.0:4433 lets other machines join
    #[arg(long, default_value = "127.0.0.1:0")]
    pub listen: String,
    /// The page's port on this machine; by default, any that is free
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// When checking the page, save a picture of the match in this PNG file
    #[arg(long, requires = "check")]
    pub screenshot: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Pasted {
    /// The ticket that the server printed
    #[arg(required = true)]
    ticket: Vec<String>,
}

impl Pasted {
    /// A ticket that was wrapped on its way reaches us as several words.
    pub fn ticket(&self) -> String {
        self.ticket.join(" ")
    }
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
