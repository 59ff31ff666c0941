//! Lync's encrypted connections, over QUIC.
