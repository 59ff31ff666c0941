//! What a connection does alike over QUIC, in a browser and through the relay of `lync-rooms`.

use std::time::Duration;

/// The name of Lync's protocol in a handshake.
pub const ALPN: &[u8] = b"lync/1";
/// The label under which TLS exports a connection's channel binding, from RFC 9266.
pub const CHANNEL_BINDING: &[u8] = b"EXPORTER-Channel-Binding";

/// The head start that each address has over the next, as in RFC 8305.
pub const STAGGER: Duration = Duration::from_millis(150);
/// What is assumed until a round trip has been measured.
pub const INITIAL_ROUND_TRIP: Duration = Duration::from_millis(100);
/// QUIC takes the shorter of the two sides' timeouts, so with this a client leaves the choice to the server.
pub const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);
/// Only a packet from the client can tell the server of its new address, so a client is never quiet for longer.
pub const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Stream bytes that wait for the game to read them; then the sender is held back.
pub const STREAM_WINDOW: u32 = 1 << 20;
/// The most bytes of a goodbye's reason. It has a stream of its own, so that it need not wait for the other.
pub const MAX_GOODBYE: usize = 1024;
/// The bytes of all streams that wait for the game to read them.
pub const CONNECTION_WINDOW: u32 = STREAM_WINDOW + STREAM_WINDOW / 4;
/// Stream bytes that can wait for a peer; then its connection ends.
pub const MAX_BACKLOG: usize = 32 << 20;
/// Why it ended.
pub const BACKLOG_FULL: &str = "more than 32 MiB were waiting for the peer to read them";

/// On a page's side stream, the byte that the server echoes, and the byte that begins a goodbye. Neither can occur in
/// the stream's header.
pub const MARK: u8 = 0xff;
/// See [`MARK`].
pub const GOODBYE: u8 = 0xfe;
/// The most marks that a page has under way.
pub const MAX_MARKS: usize = 1024;

/// The longest, by default, that a closed connection waits for its peer to confirm the stream.
pub const LINGER: Duration = Duration::from_secs(2);

/// How long a closed connection waits for a peer that does not answer at all.
pub fn patience(round_trip: Duration) -> Duration {
    Duration::from_millis(500) + 4 * round_trip
}
