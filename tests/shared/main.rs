//! Shared state, through the public API.

mod common;
mod contest;
mod cost;
mod events;
mod limits;
mod locks;
mod model;
mod queues;
mod rules;
mod sockets;
mod tree;
mod types;
mod waiting;
mod watches;
