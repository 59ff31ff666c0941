//! Lync's macros: replicate, schema and Codec.
