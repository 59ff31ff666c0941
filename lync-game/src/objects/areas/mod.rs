//! Areas: where clients and records are, and so who sees what.

mod atlas;
mod client;
mod grid;
mod region;
mod regions;
mod server;

pub(super) use atlas::{Eye, Handle};
pub use client::{AreaEvent, ClientAreas};
pub(super) use grid::Cell;
pub use grid::Grid;
pub use region::Region;
pub(super) use regions::Regions;
pub use server::{AreaRequest, ServerAreas};

use super::{Refusal, lync};
use lync_codec::Describer;
use lync_derive::Codec;
use lync_runtime::{Config, Entry};

/// A room, a zone or a layer, under any number that the game likes.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[lync(crate = lync)]
pub struct Area(#[lync(varint)] pub u64);

/// An area of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Zone {
    Area(Area),
    Cell(Cell),
}

/// The entry that says which areas each client is in, for all the [`Objects`](super::Objects) and
/// [`Located`](super::Located) entries of its schema. A client starts in none, and so sees nothing.
///
/// A schema without it is one big room, in which everyone sees everything, until any entry is put on a [`Grid`].
pub enum Areas {}

impl Entry for Areas {
    type Server = ServerAreas;
    type Client = ClientAreas;

    fn describe(describer: &mut Describer) {
        describer.note("areas");
    }

    fn server(config: &Config) -> ServerAreas {
        ServerAreas::new(config)
    }

    fn client() -> ClientAreas {
        ClientAreas::new()
    }
}

/// A client's wish to be in an area, or out of it.
#[derive(Codec)]
#[lync(crate = lync)]
struct Wish {
    area: Area,
    inside: bool,
}

/// What the server tells a client about one area.
#[derive(Codec)]
#[lync(crate = lync)]
enum News {
    Is(Wish),
    Refused(Area, Refusal),
}
