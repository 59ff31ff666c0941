//! Lync, as its users see it.

mod audiences;
mod budget;
mod connections;
mod newest;
mod sets;
mod time;
mod world;
