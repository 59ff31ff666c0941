//! Lync, as its users see it.

mod audiences;
mod budget;
mod codecs;
mod codecs_bits;
mod codecs_collections;
mod codecs_descriptions;
mod codecs_limits;
mod codecs_numbers;
mod codecs_records;
mod codecs_rotations;
mod codecs_wire;
mod connections;
mod cost;
mod counters;
mod debug;
mod extremes;
mod fairness;
mod faults;
mod faults_input;
mod faults_rig;
mod joining;
mod large_records;
mod layers;
mod newest;
mod sets;
#[cfg(feature = "net")]
mod sockets;
mod tap;
mod time;
mod versions;
mod wire;
mod world;
