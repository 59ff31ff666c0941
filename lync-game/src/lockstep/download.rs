//! Taking in the snapshot that a guest starts from, and the history before it.

use super::message::{Piece, violation};
use super::replay::{Block, BlockError, Track};
use super::simulation::Simulation;
use super::snapshot::Lacks;
use super::{MAX_INPUT_BYTES, MAX_PLAYERS, MAX_SNAPSHOT_BYTES, Rules};
use lync_runtime::{Error, Reason};

/// A block has at most 1,000 ticks, in each of which every seat's input can change. A change has a few bytes beside it.
const MAX_BLOCK_BYTES: usize = 1000 * MAX_PLAYERS * (MAX_INPUT_BYTES + 32);

/// Bytes of a replay's blocks, which arrive cut anywhere.
#[derive(Default)]
pub(super) struct BlockStream {
    unread: Vec<u8>,
}

impl BlockStream {
    /// Takes more bytes, and hands on each block that is now whole.
    pub fn read(&mut self, bytes: &[u8], mut take: impl FnMut(Block) -> Result<(), Reason>) -> Result<(), Reason> {
        self.unread.extend(bytes);
        let mut rest = self.unread.as_slice();
        loop {
            match Block::read(&mut rest) {
                Ok(block) => take(block)?,
                Err(BlockError::Cut) => break,
                Err(BlockError::Damaged) => return Err(violation("a block of ticks is damaged")),
            }
        }
        self.unread.drain(..self.unread.len() - rest.len());
        if self.unread.len() > MAX_BLOCK_BYTES {
            return Err(violation("a block of ticks is larger than any can be"));
        }
        Ok(())
    }
}

/// What has come so far on one connection. The host begins again on the next.
pub(super) struct Download<G: Rules> {
    snapshot: Vec<u8>,
    blocks: BlockStream,
    history: Track<G::Input>,
}

impl<G: Rules> Download<G> {
    /// Takes the host's word on whether a snapshot follows. Returns a download if anything is to come.
    pub fn begin(has_snapshot: bool, sim: &mut Simulation<G>) -> Result<Option<Self>, Reason> {
        match (sim.lacks, has_snapshot) {
            (Lacks::Snapshot, false) => sim.lacks = Lacks::Nothing,
            (Lacks::Snapshot, true) if G::SNAPSHOTS => {}
            (_, true) => return Err(violation("this guest takes no snapshot")),
            (_, false) => {}
        }
        let download =
            Self { snapshot: Vec::new(), blocks: BlockStream::default(), history: Track::new(sim.logs.len()) };
        Ok((sim.lacks != Lacks::Nothing).then_some(download))
    }

    pub fn read_snapshot(&mut self, piece: Piece, sim: &mut Simulation<G>) -> Result<(), Reason> {
        if sim.lacks != Lacks::Snapshot {
            return Err(violation("a snapshot has come out of turn"));
        }
        Error::check_size("a snapshot", self.snapshot.len() + piece.bytes.len(), MAX_SNAPSHOT_BYTES)
            .map_err(violation)?;
        self.snapshot.extend(piece.bytes);
        if piece.is_last { sim.load_snapshot(&std::mem::take(&mut self.snapshot)) } else { Ok(()) }
    }

    pub fn read_history(&mut self, piece: Piece, sim: &mut Simulation<G>) -> Result<(), Reason> {
        let Lacks::History(until) = sim.lacks else { return Err(violation("a history has come out of turn")) };
        self.blocks.read(&piece.bytes, |block| match block {
            Block::Ticks { count, inputs, checks } if count <= until - self.history.ticks() => {
                self.history.extend(count, inputs, checks).map_err(violation)
            }
            _ => Err(violation("the history does not lead to the snapshot")),
        })?;
        if piece.is_last {
            sim.backfill(std::mem::replace(&mut self.history, Track::new(sim.logs.len())))
        } else {
            Ok(())
        }
    }
}
