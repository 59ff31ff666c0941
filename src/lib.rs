//! State replication for multiplayer games.

pub use lync_codec as codec;
pub use lync_derive::{Codec, replicate, schema};
pub use lync_runtime::*;
