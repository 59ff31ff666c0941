//! What one guest may cost the host.

use crate::shared::path::names;
use crate::shared::{Data, Refusal};
use foldhash::HashMap;
use lync_runtime::PlayerId;
use lync_runtime::entry::Rate;
use std::time::Duration;

/// How many names of a stored value's path count only for their bytes.
const FREE_LEVELS: usize = 4;

/// Limits on guests, past which the host refuses their requests. Sizes are counted as for
/// [`State::MAX_SIZE`](crate::shared::State::MAX_SIZE). The host's own calls have no quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    /// The size of one guest's requests in a second: 1 MiB by default, which is some 13,000 writes of a number. A guest
    /// keeps within it by itself, and merges the writes that wait. Eight seconds' worth may come at once.
    /// An eighth as many bytes of events are passed on to the other peers.
    pub bytes_per_second: usize,
    /// The size of the values that one player was the last to write, and of its items in queues: 8 MiB by default.
    /// Each counts 64 bytes more for every name of its path after the fourth.
    pub guest_bytes: usize,
    /// The same for all guests together, those who have left included: 64 MiB by default.
    pub all_guests_bytes: usize,
    /// The locks that one guest holds or waits for: 1,024 by default.
    pub locks: usize,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { bytes_per_second: 1 << 20, guest_bytes: 8 << 20, all_guests_bytes: 64 << 20, locks: 1024 }
    }
}

impl Quotas {
    /// How much of its rate a guest may use at once.
    pub(in crate::shared) const BURST: Duration = Duration::from_secs(8);

    pub(super) fn rate(&self) -> Rate {
        Rate::per_second(self.bytes_per_second as u64, Self::BURST)
    }
}

/// What data counts for while it is stored at `path`.
///
/// Every peer keeps a table for each name on the way to a value. Most paths share theirs with many others, but a guest
/// could give each value thirty of its own.
pub(super) fn stored_size(data: &Data, path: &str) -> usize {
    data.size(path.len()) + names(path).skip(FREE_LEVELS).count() * Data::table().size(0)
}

/// Some stored bytes, and the guest that they count against.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub payer: PlayerId,
    pub size: usize,
}

/// What guests have stored.
#[derive(Default)]
pub(super) struct StorageUsage {
    by_player: HashMap<PlayerId, usize>,
    total: usize,
    /// The marks of the tree that a guest wrote last.
    marks: HashMap<String, Charge>,
}

impl StorageUsage {
    /// Refuses a charge that passes a quota, even after the marks at `replaced` are refunded. One that frees as much as
    /// it takes always passes.
    pub fn check<'a>(
        &self,
        charge: Charge,
        replaced: impl Iterator<Item = &'a str>,
        quotas: &Quotas,
    ) -> Result<(), Refusal> {
        let (own, all) = replaced.filter_map(|path| self.marks.get(path)).fold((0, 0), |(own, all), old| {
            (own + if old.payer == charge.payer { old.size } else { 0 }, all + old.size)
        });
        let fits = |used: usize, freed, quota| charge.size <= freed || used - freed + charge.size <= quota;
        let used = self.by_player.get(&charge.payer).copied().unwrap_or(0);
        let allowed = fits(used, own, quotas.guest_bytes) && fits(self.total, all, quotas.all_guests_bytes);
        if allowed { Ok(()) } else { Err(Refusal::Full) }
    }

    pub fn charge(&mut self, charge: Charge) {
        *self.by_player.entry(charge.payer).or_default() += charge.size;
        self.total += charge.size;
    }

    pub fn refund(&mut self, charge: Charge) {
        self.total -= charge.size;
        match self.by_player.get_mut(&charge.payer) {
            Some(used) if *used > charge.size => *used -= charge.size,
            _ => drop(self.by_player.remove(&charge.payer)),
        }
    }

    /// Says who pays for the mark at `path` from now on.
    pub fn assign(&mut self, path: String, charge: Option<Charge>) {
        let old = match charge {
            Some(charge) => self.marks.insert(path, charge),
            None => self.marks.remove(&path),
        };
        charge.into_iter().for_each(|charge| self.charge(charge));
        old.into_iter().for_each(|old| self.refund(old));
    }
}
