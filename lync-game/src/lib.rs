//! Lync's game layers. Each is a schema entry built on the runtime's public API, and none needs another.
//!
//! Depend on `lync`, which re-exports all of this.

pub mod lockstep;
pub mod shared;

/// What the macros' output needs of the `lync` crate, which depends on this one.
mod lync {
    pub use lync_codec as codec;
    pub use lync_runtime::*;
}
