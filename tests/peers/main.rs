//! Peers that do not play along, over real QUIC on loopback.

mod dropping;
mod http3;
mod listener;
mod logs;
mod raw;
