//! Deterministic games, through the public API: on the simulator, and on real sockets.

mod bad_peers;
mod desync;
mod drops;
mod game;
mod keys;
mod lobby;
mod play;
mod portable;
mod replays;
#[cfg(feature = "net")]
mod sockets;
mod table;
