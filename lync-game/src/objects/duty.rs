//! Who judges clients' requests: the flush, until the game first calls `referee`.

use lync_runtime::Server;

/// How long the game may leave requests waiting before that is taken for an oversight.
const ABSENT_SECONDS: u64 = 3;

#[derive(Default)]
pub(super) struct Duty {
    /// The flushes with clients since the game last refereed; `None` if it never has.
    absent: Option<u64>,
}

impl Duty {
    pub fn take(&mut self) {
        self.absent = Some(0);
    }

    /// Counts a flush, and returns whether it must give the usual verdicts. `of` names the entry in the log.
    pub fn falls_to_flush(&mut self, server: &Server, of: &str) -> bool {
        let Some(absent) = &mut self.absent else { return true };
        if server.clients().next().is_some() {
            if *absent == ABSENT_SECONDS * u64::from(server.config().tick_hz) {
                tracing::warn!(of, "clients' requests wait for `referee`, which keeps no rule: call it in every tick");
            }
            *absent += 1;
        }
        false
    }
}
