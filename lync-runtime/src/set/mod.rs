//! Sets of records: the server's original, the clients' copies, and all that lies between.
//!
//! One `update` travels through [`server`] (the call), `fanout::writes` (noted), `fanout::publish` (compared and
//! handed to the viewers), `fanout::serve` (packed), [`mirror`] (unpacked), [`view`] (applied) and [`journal`]
//! (reported). Only the first and the last two know the record's type.

mod entry;
mod fanout;
mod interest;
mod journal;
mod key_table;
pub(crate) mod layout;
mod mirror;
mod ops;
pub mod options;
mod owners;
mod published;
pub(crate) mod record_ids;
mod records;
mod rows_by_id;
mod server;
mod slots;
mod store;
mod table;
mod value;
mod view;

pub use entry::{Located, Owned, Routed, RoutedSet, Set, SetEntry};
pub(crate) use fanout::{Access, AckState, Fanout, FieldBits, RecordStore, Review, Served};
pub use interest::Place;
pub use journal::{Cause, Change};
pub(crate) use mirror::{Mirror, RecordSink};
pub use owners::Owner;
pub use published::{Publication, Published};
pub use records::Records;
pub(crate) use server::AnySet;
pub use server::ServerSet;
pub use value::{ServerValue, Value, ValueView};
pub use view::{LocalView, Replica, Sample, SampleKind, View};
#[cfg(feature = "game")]
pub(crate) use {entry::entry_of_spelling, entry::one_control, fanout::KeySerial};
