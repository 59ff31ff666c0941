//! The plumbing that the examples share: flags, the pace of a loop, bots and the terminal.
//!
//! `site.rs`, `page.rs` and `page` are for the examples that run in a browser, which include them by name.

#![allow(dead_code, reason = "each example uses a part of this")]

pub mod bots;
mod exit;
pub mod flags;
pub mod pace;
pub mod screen;

pub use exit::exit;
