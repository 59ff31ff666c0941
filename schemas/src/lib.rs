//! The schemas that Lync's tests and examples use. Each has its description pinned in `pinned/`.
//!
//! To add one, write a file that uses nothing else of this crate, and give it a line below.

use lync::{Description, Schema};

/// One schema of this crate.
pub struct Listed {
    /// The name of its module, its source file and its pinned file.
    pub name: &'static str,
    /// Makes its description.
    pub description: fn() -> Description,
}

macro_rules! schemas {
    ($($module:ident::$schema:ident,)*) => {
        $(pub mod $module;)*

        /// Every schema of this crate.
        pub const ALL: &[Listed] =
            &[$(Listed { name: stringify!($module), description: <$module::$schema as Schema>::description }),*];
    };
}

schemas! {
    arena::Arena,
    chat::Chat,
    every_codec::EveryCodec,
    fighters_and_inventory::Skirmish,
    replay::Replay,
}
