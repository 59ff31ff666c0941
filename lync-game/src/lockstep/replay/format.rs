//! The bytes of a replay: a signature, a format version, and blocks that each carry their own checksum.

use crate::lockstep::rules::Hashing;
use crate::lockstep::simulation::{Simulation, StateHash};
use crate::lockstep::snapshot::Lacks;
use crate::lockstep::{Ending, Rules};
use lync_codec::BitWriter;
use serde::{Deserialize, Serialize};

pub(super) const SIGNATURE: &[u8; 8] = b"LYNCPLAY";
pub(super) const VERSION: u16 = 2;
/// The most ticks in a block, so that the work of playing a file is bounded by its size.
pub(super) const MAX_BLOCK_TICKS: u32 = 1000;

/// The versions differ only in how their hashes were taken.
impl Hashing {
    pub(super) fn of_format(version: u16) -> Option<Self> {
        [Self::Rounded, Self::Exact].into_iter().find(|hashing| hashing.format() == version)
    }

    fn format(self) -> u16 {
        match self {
            Self::Rounded => 1,
            Self::Exact => VERSION,
        }
    }
}

/// The order of the variants and of their fields is the format.
#[derive(Serialize, Deserialize)]
pub(in crate::lockstep) enum Block<'a> {
    Header { game: &'a str, version: u32, hz: u32, seed: u64, players: u8, settings: &'a [u8] },
    Ticks { count: u32, inputs: &'a [u8], checks: Vec<StateHash> },
    End(Ending),
}

/// Why there is no next block.
pub(in crate::lockstep) enum BlockError {
    Cut,
    Damaged,
}

impl<'a> Block<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let content = crate::lockstep::message::to_bytes(self);
        out.extend((content.len() as u32).to_le_bytes());
        out.extend(&content);
        out.extend(checksum(&content));
    }

    pub fn read(input: &mut &'a [u8]) -> Result<Self, BlockError> {
        let (size, rest) = input.split_first_chunk().ok_or(BlockError::Cut)?;
        let (content, rest) = rest.split_at_checked(u32::from_le_bytes(*size) as usize).ok_or(BlockError::Cut)?;
        let (sum, rest) = rest.split_first_chunk().ok_or(BlockError::Cut)?;
        if *sum != checksum(content) {
            return Err(BlockError::Damaged);
        }
        *input = rest;
        postcard::from_bytes(content).map_err(|_| BlockError::Damaged)
    }
}

fn checksum(content: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh64::xxh64(content, 0) as u32).to_le_bytes()
}

/// How much of a match has been written.
#[derive(Default)]
pub(in crate::lockstep) struct Recorder {
    begun: bool,
    tick: u32,
    checks: usize,
}

impl Recorder {
    /// Goes on after so many ticks and checks, with no header.
    pub fn after(tick: u32, checks: usize) -> Self {
        Self { begun: true, tick, checks }
    }

    pub fn has_begun(&self) -> bool {
        self.begun
    }

    /// Whether there are so many ticks to write, or the match has ended.
    pub fn is_due<G: Rules>(&self, sim: &Simulation<G>, ticks: u32) -> bool {
        !self.begun || sim.ending.is_some() || (sim.lacks == Lacks::Nothing && sim.tick - self.tick >= ticks)
    }

    /// The bytes for all that has been played since the last call. Without its history, a match has only a header.
    pub fn take<G: Rules>(&mut self, sim: &Simulation<G>) -> Vec<u8> {
        let mut out = Vec::new();
        if !std::mem::replace(&mut self.begun, true) {
            out.extend(SIGNATURE);
            out.extend(sim.hashing.format().to_le_bytes());
            let (seed, players, settings) = (sim.config.seed, sim.config.players, &sim.config.settings);
            Block::Header { game: G::NAME, version: G::VERSION, hz: G::HZ, seed, players, settings }.write(&mut out);
        }
        if sim.lacks == Lacks::Nothing {
            while self.write_block(sim, sim.tick, &mut out) {}
            sim.ending.iter().for_each(|ending| Block::End(ending.clone()).write(&mut out));
        }
        out
    }

    /// Appends the next second or less of the ticks before `until`, with its checks. Returns whether there was any.
    pub fn write_block<G: Rules>(&mut self, sim: &Simulation<G>, until: u32, out: &mut Vec<u8>) -> bool {
        let ticks = self.tick..until.min(self.tick + G::HZ);
        let checks = sim.checks[self.checks..].iter().take_while(|check| check.tick <= ticks.end);
        let checks: Vec<_> = checks.copied().collect();
        if ticks.is_empty() && checks.is_empty() {
            return false;
        }
        let mut inputs = BitWriter::default();
        sim.logs.iter().for_each(|log| log.write(ticks.clone(), &mut inputs));
        (self.tick, self.checks) = (ticks.end, self.checks + checks.len());
        Block::Ticks { count: ticks.end - ticks.start, inputs: inputs.finish(), checks }.write(out);
        true
    }
}
