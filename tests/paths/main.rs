//! The real QUIC driver on bad paths, in virtual time: freshness, throughput, outages and endings.

mod endings;
mod freshness;
mod outages;
mod rig;
mod throughput;
