//! Rooms on loopback. What needs a network, a relay or NATS is tested in `lync-lobby`.

mod codes;
pub(crate) mod common;
mod directories;
mod joining;
mod lobbies;
#[cfg(feature = "game")]
mod lockstep;
mod playing;
mod same_code;
mod sharing;
