//! The entry that tells clients which areas they are in, and lets them ask for others.

mod client;
mod server;

pub use client::{AreaEvent, ClientAreas};
pub use server::{AreaRequest, ServerAreas};

use super::{Area, Refusal};
use crate::{Config, Entry};
use lync_codec::Describer;
use lync_derive::Codec;

/// The entry that tells each client which [`Area`]s it is in, and lets it ask to enter or leave one.
///
/// With it in the schema, an [`Objects`](super::Objects) or [`Located`](super::Located) record that is in no area and
/// on no grid is seen by nobody. Without it, everyone sees such a record.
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

/// To be in an area or out of it, as a client asks or as the server tells it.
#[derive(Codec)]
#[lync(crate = crate::api)]
struct Presence {
    area: Area,
    inside: bool,
}

/// What the server tells a client about one area.
#[derive(Codec)]
#[lync(crate = crate::api)]
enum AreaNotice {
    Is(Presence),
    Refused(Area, Refusal),
}

impl AreaNotice {
    fn to_bytes(&self) -> Vec<u8> {
        lync_codec::encode(self).expect("a refusal's text is cut to fit")
    }
}
