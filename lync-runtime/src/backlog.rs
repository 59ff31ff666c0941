//! Keeping what can merge out of a connection's queue of reliable messages.

/// Lets a sender add to a long queue only once its last addition has left. It thus neither makes the queue longer and
/// longer with values that are out of date, nor starves behind a sender that keeps the queue full.
#[derive(Default)]
pub struct Backlog {
    /// About how many bytes the connection will have sent by then.
    leaves_at: u64,
}

impl Backlog {
    /// Whether the last addition has left, by the connection's count of all the bytes that it has sent.
    pub fn has_left(&self, bytes_sent: u64) -> bool {
        bytes_sent >= self.leaves_at
    }

    /// Notes an addition, at whose end the queue has `queued` bytes.
    pub fn added(&mut self, bytes_sent: u64, queued: usize) {
        self.leaves_at = bytes_sent + queued as u64;
    }
}
