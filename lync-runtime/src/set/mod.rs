//! Sets of records: the server's original, the clients' copies, and all that lies between.
//!
//! One `update` travels through [`server`] (the call), `fanout::writes` (noted), `fanout::publish` (compared and
//! handed to the viewers), `fanout::serve` (packed), [`mirror`] (unpacked), [`view`] (applied) and [`journal`]
//! (reported). Only the first and the last two know the record's type.

mod fanout;
mod journal;
mod layout;
mod local;
mod mirror;
mod ops;
mod published;
mod routed;
mod rows_by_id;
mod server;
mod slots;
mod store;
mod table;
mod value;
mod view;

pub(crate) use fanout::{AckState, AudienceRef, Fanout, FieldBits, RecordStore, Served};
pub use journal::{Cause, Change};
pub use local::LocalView;
pub(crate) use mirror::{Mirror, Replica};
pub use published::Published;
pub use routed::{Routed, RoutedSet};
pub use server::ServerSet;
pub use value::{ServerValue, Value, ValueView};
pub use view::{Sample, SampleKind, View};

use crate::{Config, Entry};
use lync_codec::{Describer, Record};
use std::marker::PhantomData;

/// An entry that maps ids to records. The server gets a [`ServerSet`], and each client a [`View`] of what it may see.
pub struct Set<T>(PhantomData<T>);

impl<T: Record> Entry for Set<T> {
    type Server = ServerSet<T>;
    type Client = View<T>;

    const MISTAKE: Option<&'static str> = match T::OWNER_ONLY.is_empty() {
        true => None,
        false => Some("this entry would send `owner_only` fields to every viewer: use `Owned`, `Located` or `Objects`"),
    };

    fn describe(describer: &mut Describer) {
        describer.note("set");
        T::describe(describer);
    }

    fn server(config: &Config) -> ServerSet<T> {
        ServerSet::keyed_by_record(config)
    }

    fn client() -> View<T> {
        View::new()
    }
}
