//! Shared state for small games that want no schema: a tree of values, named events, locks and queues.
//!
//! Use the schema [`Simple`], or put a [`Shared`] in your own. The host and each guest get a [`State`], and the host
//! orders everything.
//!
//! Each value is one record of a set, filed under those who may read it, so a change costs a field and an unreadable
//! path costs nothing. Guests send requests through a pipe. The answers follow the state of their flush, which is why
//! a lock's holder has the writes of the holder before.

mod data;
mod error;
mod event;
mod guest;
mod host;
mod outbox;
mod path;
mod patterns;
mod rules;
mod shown;
mod state;
mod tree;
mod wire;

pub use data::Data;
pub use error::{Refusal, StateError};
pub use event::{Attempt, StateEvent};
pub use host::Quotas;
pub use rules::{Access, Rule, Rules};
pub use shown::{Watch, Watched};
pub use state::State;

use crate::lync;
use lync_codec::{Codec, Describer};
use lync_derive::schema;
use lync_runtime::{Config, Entry, Set};

/// The entry that holds shared state. Both of its halves are a [`State`].
pub enum Shared {}

impl Entry for Shared {
    type Server = State;
    type Client = State;

    fn describe(describer: &mut Describer) {
        describer.note("shared state");
        describer.field("(cells)", Set::<wire::Cell>::describe);
        describer.field("(requests)", wire::Request::describe);
        describer.field("(notices)", wire::HostMessage::describe);
    }

    fn server(config: &Config) -> State {
        State::of_host(config)
    }

    fn client() -> State {
        State::of_guest()
    }
}

/// The schema of a game that has shared state and nothing else.
#[schema]
#[lync(crate = lync)]
pub struct Simple {
    /// The tree, with its events, locks and queues.
    pub state: Shared,
}
