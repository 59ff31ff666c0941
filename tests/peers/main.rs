//! Peers that do not play along, over real QUIC on loopback.

mod dropping;
mod http3;
mod logs;
mod raw;
