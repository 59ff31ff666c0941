//! The inputs and checks of a match, as they are read from blocks.

use super::format::MAX_BLOCK_TICKS;
use crate::lockstep::MAX_TICKS;
use crate::lockstep::input_log::InputLog;
use crate::lockstep::simulation::StateHash;
use lync_codec::{BitReader, Codec, DecodeError};

/// A match from its first tick on. All the logs have one length.
pub(in crate::lockstep) struct Track<I> {
    pub logs: Vec<InputLog<I>>,
    pub checks: Vec<StateHash>,
}

impl<I: Codec + Clone + Default> Track<I> {
    pub fn new(players: usize) -> Self {
        Self { logs: vec![InputLog::new(0); players], checks: Vec::new() }
    }

    pub fn ticks(&self) -> u32 {
        self.logs[0].len()
    }

    /// Appends what a block of ticks holds.
    pub fn extend(&mut self, count: u32, inputs: &[u8], checks: Vec<StateHash>) -> Result<(), DecodeError> {
        read_ticks(&mut self.logs, self.checks.last(), count, inputs, &checks)?;
        self.checks.extend(checks);
        Ok(())
    }
}

/// Appends a block's inputs to logs of one length, and makes sure that its checks follow the check `before`.
pub(in crate::lockstep) fn read_ticks<I: Codec + Clone + Default>(
    logs: &mut [InputLog<I>],
    before: Option<&StateHash>,
    count: u32,
    inputs: &[u8],
    checks: &[StateHash],
) -> Result<(), DecodeError> {
    let start = logs[0].len();
    if count > MAX_BLOCK_TICKS.min(MAX_TICKS - start) {
        return Err(DecodeError::invalid("a block has too many ticks"));
    }
    let (ticks, mut inputs) = (start..start + count, BitReader::new(inputs));
    for log in logs {
        log.read(ticks.clone(), &mut inputs, |_| Ok(())).map_err(|error| error.in_field("input"))?;
    }
    let is_in_order = before.into_iter().chain(checks).is_sorted_by(|earlier, later| earlier.tick < later.tick);
    if !is_in_order || checks.last().is_some_and(|last| last.tick > ticks.end) {
        return Err(DecodeError::invalid("a hash is out of order"));
    }
    inputs.finish()
}
