//! What outlives the program: replays, and the key to a guest's seat.

use anyhow::{Context, Result};
use lync::lockstep::SeatKey;
use lync::net::Ticket;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

#[derive(Clone)]
pub struct Saves(PathBuf);

impl Saves {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub fn new_replay(&self) -> Result<(File, PathBuf)> {
        let prefix = format!("{}-", UNIX_EPOCH.elapsed()?.as_millis());
        Ok(tempfile::Builder::new().prefix(&prefix).suffix(".replay").tempfile_in(&self.0)?.keep()?)
    }

    pub fn last_replay(&self) -> Result<PathBuf> {
        let paths = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|end| end == "replay"))
            .max()
            .context("no match has been played")
    }

    /// The file is whole or absent, and only its owner can read it.
    pub fn keep_seat(&self, ticket: &Ticket, key: SeatKey) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{key} {ticket}")?;
        file.persist(self.0.join("seat"))?;
        Ok(())
    }

    /// The key that this host gave, which no other host is shown.
    pub fn seat(&self, ticket: &Ticket) -> Option<SeatKey> {
        let text = fs::read_to_string(self.0.join("seat")).ok()?;
        let (key, host) = text.split_once(' ')?;
        key.parse().ok().filter(|_| host.trim() == ticket.to_string())
    }
}
