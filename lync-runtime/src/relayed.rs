//! How much one client may have the server pass on to the others.
//!
//! What is passed on is reliable and outside the budget, and a recipient that cannot take it all in is put out. At the
//! full rate at which it may send, one client could do that to everyone on a slower link.

use crate::rate::{Bucket, Rate};
use std::time::Duration;

/// One part in so many of the bytes that a client may send can be for others.
const SHARE: u64 = 8;
const BURST: Duration = Duration::from_secs(4);
const LONGEST_DELAY: Duration = Duration::from_secs(20);
/// What a message takes in a recipient's queue besides its bytes.
const OVERHEAD: usize = 64;

/// One client's use of that share.
#[derive(Clone, Copy, Default)]
pub struct Relayed(Bucket);

impl Relayed {
    /// Counts a message of `size` bytes, unless the share of `bytes_per_second` is used up. One that is larger than
    /// the burst can pass too, and is paid off afterwards.
    pub fn admits(&mut self, size: usize, now: Duration, bytes_per_second: u64) -> bool {
        self.admits_delayed(size, now, bytes_per_second, Duration::ZERO)
    }

    /// As [`admits`](Self::admits), for messages whose sender has kept to the share, and which the link may then have
    /// held up for as long as `delay` and delivered together.
    pub fn admits_delayed(&mut self, size: usize, now: Duration, bytes_per_second: u64, delay: Duration) -> bool {
        let rate = Rate::per_second(bytes_per_second.div_ceil(SHARE), BURST + delay.min(LONGEST_DELAY));
        let has_room = self.0.has_room(1, now, rate);
        if has_room {
            self.0.spend((size + OVERHEAD) as u64, now, rate);
        }
        has_room
    }
}
