//! A coding for each attribute, and the codecs of the types that need none.

pub mod composite;
pub mod custom;
pub mod float;
pub mod integer;
pub mod length;
mod map;
pub mod quant;
mod result;
pub mod rotation;
pub mod serde;
pub mod text;
#[cfg(any(feature = "glam", feature = "glam-033", feature = "mint"))]
mod vectors;
