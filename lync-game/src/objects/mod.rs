//! Open worlds: objects that players own, areas, and fields that only an owner gets.
//!
//! | Entry | Who writes | Who sees |
//! |---|---|---|
//! | [`Objects`] | each object's owner, and the server | those who share an area with it |
//! | [`Located`] | the server | the same |
//! | [`Owned`] | the server | the audience of its key, as in a `Set` |
//!
//! All three keep `#[lync(owner_only)]` fields to the owner. [`Areas`] says where each client is, for every entry of
//! its schema, and a [`Grid`] makes areas of positions.

mod areas;
mod client;
mod duty;
mod located;
mod owned;
mod refusal;
mod server;
mod split;
mod stamps;
mod terms;
mod wire;

pub use areas::{Area, AreaEvent, AreaRequest, Areas, ClientAreas, Grid, Region, ServerAreas};
pub use client::{ClientObjects, OwnerEvent};
pub use located::{Located, LocatedSet};
pub use owned::{Owned, OwnedSet};
pub use refusal::{Attempt, Refusal, Verdict};
pub use server::{Action, ObjectEvent, Quotas, Request, ServerObjects};
pub use split::{OwnedView, Records};
pub use terms::{Orphan, Place, Terms};
pub use wire::{Call, Callee};

use crate::lync;
use lync_codec::{Codec, Describer, Record};
use lync_runtime::{Config, Entry};
use std::marker::PhantomData;

/// The most events of one entry that are kept for a game that does not read them, past which the oldest are dropped.
/// It is also the most unread calls.
pub const MAX_UNREAD: usize = 1 << 16;

type Events<E> = crate::events::Events<E, MAX_UNREAD>;

/// An entry for one kind of object, which clients can spawn and own while the server referees. `C` is the type of the
/// calls on such an object.
///
/// The server gets a [`ServerObjects`], and each client a [`ClientObjects`].
pub struct Objects<T, C = ()>(PhantomData<(T, C)>);

impl<T: Record, C: Codec + Send + 'static> Entry for Objects<T, C> {
    type Server = ServerObjects<T, C>;
    type Client = ClientObjects<T, C>;

    fn describe(describer: &mut Describer) {
        describer.note("objects");
        split::describe::<T>(describer);
        describer.field("(calls)", C::describe);
    }

    fn server(config: &Config) -> Self::Server {
        ServerObjects::new(config)
    }

    fn client() -> Self::Client {
        ClientObjects::new()
    }
}
