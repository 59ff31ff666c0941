//! All that the fanout may ask about a set's records.

use crate::ids::{KeyIndex, Row};
use crate::set::layout::Lanes;
use lync_codec::__private::Target;
use lync_codec::{BitWriter, Describer, FieldInfo, Fields, Keying, Numbers};
use std::any::Any;

/// The typed half of a server's set, from which the fanout reads values when it sends them.
pub(crate) trait RecordStore {
    fn len(&self) -> usize;
    fn id(&self, row: Row) -> i64;
    fn find_row(&self, id: i64) -> Option<Row>;
    fn find_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    /// The same, or else the key that had this name earlier in the tick.
    fn find_last_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    /// The row of the record that a reference into this set names, unless that is gone.
    fn locate(&self, target: Target) -> Option<Row>;
    /// The same, or the row that it was the last to have.
    fn last_row(&self, target: Target) -> Option<Row>;
    /// The record that one of a record's references names.
    fn target(&self, row: Row, field: usize) -> Option<Target>;
    /// Encodes a record, with its per-viewer fields absent unless they are among the `revealed`.
    fn encode(&self, row: Row, revealed: Fields, out: &mut BitWriter);
    fn encode_fields(&self, row: Row, fields: Fields, revealed: Fields, out: &mut BitWriter);
    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes);
    /// Frees the row of a removed record, once the fanout no longer refers to it.
    fn release(&mut self, row: Row);
    /// Frees a key that the fanout has dropped.
    fn forget(&mut self, key: KeyIndex);
    /// The record type's name, description and fields. This and the methods below serve only statistics.
    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]);
    /// Where the set's keys come from. A routed set counts as public, since its keys cannot be shown.
    fn keying(&self) -> Keying;
    fn field_bits(&self, row: Row, field: usize, revealed: Fields) -> usize;
    fn numbers(&self, row: Row, field: usize) -> Option<&dyn Numbers>;
}
