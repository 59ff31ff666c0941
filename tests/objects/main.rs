//! Objects, areas, the grid and owner-only fields, on the simulator.

mod areas;
mod bad_clients;
mod breaks;
mod calls;
mod freshness;
mod game;
mod grid;
mod limits;
mod owner_only;
mod ownership;
mod pace;
mod spawning;
mod writing;
