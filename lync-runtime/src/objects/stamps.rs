//! When each field of one object was last touched.

use lync_codec::Fields;
use smallvec::SmallVec;

/// A rising number, of one connection's batches or of its notices.
pub(super) type Stamp = u64;

/// The latest stamp of each field. A field is in one entry at most, and fields that are written together share theirs.
#[derive(Default)]
pub(super) struct Stamps(SmallVec<[(Stamp, Fields); 1]>);

impl Stamps {
    #[inline]
    pub fn mark(&mut self, fields: Fields, stamp: Stamp) {
        match self.0.iter_mut().find(|entry| entry.1 == fields) {
            Some(entry) => entry.0 = stamp,
            None if fields.is_empty() => {}
            None => {
                self.forget(fields);
                self.0.push((stamp, fields));
            }
        }
    }

    pub fn forget(&mut self, fields: Fields) {
        self.0.retain(|entry| {
            entry.1 = entry.1.without(fields);
            !entry.1.is_empty()
        });
    }

    /// The fields whose stamp is one that `matches`.
    #[inline]
    pub fn fields(&self, matches: impl Fn(Stamp) -> bool) -> Fields {
        self.0.iter().filter(|entry| matches(entry.0)).fold(Fields::NONE, |all, entry| all | entry.1)
    }
}
