//! Every test is in `both`, and runs in two dimensions and in three.

#![allow(clippy::duplicate_mod, reason = "the same source is built once for each dimension")]

mod dim2;
mod dim3;
