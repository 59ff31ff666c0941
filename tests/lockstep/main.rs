//! Deterministic games, through the public API: on the simulator, and on real sockets.

mod bad_peers;
mod breaks;
mod countdown;
mod desync;
mod drops;
mod game;
mod keys;
#[path = "../peers/listener.rs"]
mod listener;
mod lobby;
mod play;
mod portable;
mod replays;
mod rollback;
mod rollback_check;
mod snapshots;
#[cfg(feature = "net")]
mod sockets;
mod spectators;
mod table;
