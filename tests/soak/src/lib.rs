//! The soak test: Lync and plain models of it play the same random game on bad links, and are compared at every tick.
//!
//! A seed decides a whole run. `run` alternates storms with calms, in which the links heal and every client must
//! come to hold exactly what the models say. Each entry of the schema has a `run::Model`; to soak another
//! kind of entry, write one for it and pass it to `run::run` with any schema.
//!
//! ```text
//! cargo test -p lync-soak                                                        # the seeded share
//! SOAK_TICKS=10000000 cargo test -p lync-soak --profile soak seeds -- --nocapture  # as long as you like
//! SOAK_SEED=17 SOAK_TICKS=1 cargo test -p lync-soak seeds -- --nocapture           # one seed again
//! ```
//!
//! The test `whole` plays a whole game instead, with every layer at once. It shares the public modules of this crate.
//!
//! With `SOAK_TRACE=1` as well, a run prints its ticks and bytes, and the `combined` model its calls and what arrives.

#![allow(missing_docs, reason = "only this package's own tests use it")]

#[macro_use]
pub mod failure;
pub mod machine;
pub mod network;
pub mod random;
pub mod repeat;

#[cfg(test)]
mod combined;
#[cfg(test)]
mod game;
#[cfg(test)]
mod messages;
#[cfg(test)]
mod objects;
#[cfg(test)]
mod planted;
#[cfg(test)]
mod riding;
#[cfg(test)]
mod run;
#[cfg(test)]
mod scenario;
#[cfg(test)]
mod seeds;
#[cfg(test)]
mod sets;
#[cfg(test)]
mod value;
#[cfg(test)]
mod world;
