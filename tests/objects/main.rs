//! Objects, areas, the grid and owner-only fields, on the simulator.

mod areas;
mod bad_clients;
mod calls;
mod game;
mod grid;
mod owner_only;
mod ownership;
mod spawning;
mod writing;
