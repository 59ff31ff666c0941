//! Lync's bit-packed codecs.
