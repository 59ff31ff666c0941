//! How the options of a set combine: references, owners, places and motion.

mod common;
mod entries;
mod follows;
mod grids;
mod groups;
mod ids;
#[path = "../peers/listener.rs"]
mod listener;
mod owners;
mod reference_fields;
mod reference_order;
mod references;
mod rewinding;
mod riding;
mod sockets;
mod spellings;
mod town;
mod warnings;
mod web;
