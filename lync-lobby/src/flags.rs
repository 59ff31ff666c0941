//! The command line.

use lync_net::Address;
use lync_rooms::lobby::LobbyOptions;
use std::num::{NonZeroU32, NonZeroUsize};
use std::{net::SocketAddr, path::PathBuf, time::Duration};

/// A directory of Lync's player-hosted rooms, with a relay beside it.
///
/// It prints its ticket, which games pass to `Directory::at`, and logs to standard error as RUST_LOG says.
#[derive(clap::Parser)]
#[command(version)]
pub struct Flags {
    /// The directory's UDP address; [::]:4460 takes IPv6 as well
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:4460")]
    pub listen: SocketAddr,
    /// An address that players can reach, for the ticket; the first is also the relay's [default: this machine's]
    #[arg(long, value_name = "HOST:PORT")]
    pub advertise: Vec<Address>,
    /// The lobby's key, made if it is missing; keep it, and the ticket stays valid
    #[arg(long, value_name = "FILE", default_value = "lobby.key")]
    pub identity: PathBuf,
    /// How long a host may be silent before its room is dropped
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(2..=3600))]
    pub timeout: u64,
    /// The most rooms that this process takes from hosts
    #[arg(long, value_name = "N", default_value = "10000")]
    pub max_rooms: NonZeroUsize,
    /// The most rooms from one address
    #[arg(long, value_name = "N", default_value = "256")]
    pub rooms_per_address: NonZeroUsize,

    /// The relay's port, both TCP and UDP
    #[arg(long, value_name = "PORT", default_value_t = 4461)]
    pub relay_port: u16,
    /// The most that one player can send through the relay
    #[arg(long, value_name = "BYTES_PER_SECOND", default_value = "2000000")]
    pub relay_rate: NonZeroU32,
    /// The most players that the relay holds connections to; all who are in a room have one
    #[arg(long, value_name = "N", default_value = "100000")]
    pub relay_connections: NonZeroU32,
    /// Run no relay: guests must then be able to reach their hosts directly
    #[arg(long, conflicts_with_all = ["relay_port", "relay_rate", "relay_connections"])]
    pub no_relay: bool,

    /// Share rooms with other lobbies through these NATS servers: nats://[USER:PASSWORD@]HOST:PORT,...
    #[arg(long, value_name = "URLS", env = "LYNC_LOBBY_NATS", hide_env_values = true)]
    pub nats: Option<String>,
    /// The key-value bucket that the lobbies share, made if it is missing
    #[arg(long, value_name = "NAME", default_value = "lync-rooms", requires = "nats")]
    pub bucket: String,
}

impl Flags {
    pub fn lobby(&self) -> LobbyOptions {
        LobbyOptions {
            timeout: Duration::from_secs(self.timeout),
            max_rooms: self.max_rooms.get(),
            rooms_per_address: self.rooms_per_address.get(),
            sharing: self.nats.is_some(),
        }
    }
}
