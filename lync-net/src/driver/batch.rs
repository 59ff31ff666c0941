//! What the game asked of one shard's connections since it last held that shard.

use super::schedule::Slot;

/// A burst of large messages should not set the batch's size for good.
const KEPT_CAPACITY: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(super) enum Command {
    Stream,
    Datagram,
    Close,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Each with the length of its part of `bytes`.
    commands: Vec<(Slot, Command, usize)>,
    bytes: Vec<u8>,
}

impl Batch {
    pub(super) fn push(&mut self, slot: Slot, command: Command, bytes: &[u8]) {
        self.commands.push((slot, command, bytes.len()));
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn drain(&mut self, mut carry_out: impl FnMut(Slot, Command, &[u8])) {
        let mut rest = &self.bytes[..];
        for (slot, command, length) in self.commands.drain(..) {
            let (bytes, later) = rest.split_at(length);
            carry_out(slot, command, bytes);
            rest = later;
        }
        let used = self.bytes.len();
        self.bytes.clear();
        if used > 0 {
            self.bytes.shrink_to(KEPT_CAPACITY.max(2 * used));
        }
    }
}
