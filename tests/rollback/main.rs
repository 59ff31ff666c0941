//! Predicted worlds, through the public API.

mod bad_peers;
mod effects;
mod game;
mod hiding;
mod limits;
mod picking;
mod pushing;
mod replays;
mod sockets;
mod spawning;
mod whole_ticks;
