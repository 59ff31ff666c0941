//! Who judges clients' requests: the flush, until the game first calls `referee`.

use crate::Server;

/// How long the game may leave requests waiting before that is taken for an oversight.
const ABSENT_SECONDS: u64 = 3;

#[derive(Default)]
pub(super) struct Refereeing {
    /// The flushes with clients since the game last refereed; `None` if it never has.
    flushes_without: Option<u64>,
}

impl Refereeing {
    pub fn note_referee(&mut self) {
        self.flushes_without = Some(0);
    }

    /// Counts a flush, and returns whether it must give the usual verdicts. `of` names the entry in the log.
    pub fn falls_to_flush(&mut self, server: &Server, of: &str) -> bool {
        let Some(flushes) = &mut self.flushes_without else { return true };
        if server.client_count() > 0 {
            if *flushes == ABSENT_SECONDS * u64::from(server.config().tick_hz) {
                tracing::warn!(of, "clients' requests wait for `referee`, which keeps no rule: call it in every tick");
            }
            *flushes += 1;
        }
        false
    }
}
