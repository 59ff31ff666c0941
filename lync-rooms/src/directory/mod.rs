//! Where rooms are announced and looked up.
//!
//! There is one kind of directory, the [`lobby::Lobby`], which speaks the schema in [`protocol`]. It runs either inside
//! a host, where guests find it through [`lan`], or on a server. Hosts use an [`Announcer`], and guests an [`inquiry`].

mod announce;
mod browse;
mod inquiry;
mod lan;
pub mod lobby;
mod lookup;
mod pake;
pub(crate) mod protocol;
mod registration;

pub(crate) use announce::Announcer;
pub use browse::{Browsing, Cursor, Listing, Page};
pub(crate) use lookup::Lookup;
pub(crate) use protocol::Invitation;

use crate::RoomError;
use lync_net::{Address, ConnectOptions, ListenOptions, NetError, Ticket};
use lync_runtime::__private::clean_pasted;
use std::net::{IpAddr, Ipv4Addr};
use std::{fmt, str::FromStr, time::Duration};

/// How long a directory has to take a connection, and then to answer.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Where rooms are announced and looked up. As text it is `lan`, `loopback`, or tickets parted by
/// commas, semicolons, spaces or lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directory(DirectoryKind);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum DirectoryKind {
    #[default]
    Lan,
    Loopback,
    At(Vec<Ticket>),
}

impl Directory {
    /// The most tickets in one directory.
    pub const MAX_TICKETS: usize = 16;

    /// The default: each host runs its own, and guests find those on the local network by broadcast.
    pub fn lan() -> Self {
        Self(DirectoryKind::Lan)
    }

    /// For tests: a host runs its own, which only this machine can reach. Its guests use
    /// [`Host::directory`](crate::Host::directory).
    pub fn loopback() -> Self {
        Self(DirectoryKind::Loopback)
    }

    /// One or more lobbies, by the tickets that they print. A host uses the first that answers, and a guest asks all.
    pub fn at(tickets: impl IntoIterator<Item = impl ToString>) -> Result<Self, RoomError> {
        let mut all = Vec::new();
        for text in tickets {
            all.extend(Ticket::parse_all(&text.to_string()).map_err(NetError::Ticket)?);
        }
        if !(1..=Self::MAX_TICKETS).contains(&all.len()) {
            return Err(RoomError::Setting(format!("a directory needs 1 to {} tickets", Self::MAX_TICKETS)));
        }
        Ok(Self(DirectoryKind::At(all)))
    }

    /// The interface to listen on. Those who meet on loopback have no use for another.
    pub(crate) fn interface(&self) -> IpAddr {
        let is_loopback = |address: &Address| address.ip().map_or(address.host() == "localhost", |ip| ip.is_loopback());
        match &self.0 {
            DirectoryKind::Loopback => Ipv4Addr::LOCALHOST.into(),
            DirectoryKind::At(tickets) if tickets.iter().flat_map(Ticket::addresses).all(is_loopback) => {
                Ipv4Addr::LOCALHOST.into()
            }
            _ => Ipv4Addr::UNSPECIFIED.into(),
        }
    }
}

/// A directory keeps nothing that a goodbye must save, so dropping a connection to one does not wait.
fn connect_options() -> ConnectOptions {
    ConnectOptions { timeout: TIMEOUT, linger: Duration::ZERO, ..ConnectOptions::default() }
}

/// Players are native programs, so no web page is let in.
pub(crate) fn listen_options() -> ListenOptions {
    ListenOptions { origins: Some(Vec::new()), ..ListenOptions::default() }
}

impl FromStr for Directory {
    type Err = RoomError;

    fn from_str(text: &str) -> Result<Self, RoomError> {
        let text = clean_pasted(text).to_ascii_lowercase();
        let words = text.split([' ', ',', ';']).map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        match &words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["lan"] => Ok(Self::lan()),
            ["loopback"] => Ok(Self::loopback()),
            words if words.contains(&"lan") || words.contains(&"loopback") => {
                Err(RoomError::Setting("a directory is `lan`, `loopback` or tickets, and cannot mix them".into()))
            }
            // Each place in a list must have a ticket, so that a bare host name is not taken for a label.
            _ => Self::at(text.split([',', ';']).filter(|part| part.contains(char::is_alphanumeric))),
        }
    }
}

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            DirectoryKind::Lan => f.write_str("lan"),
            DirectoryKind::Loopback => f.write_str("loopback"),
            DirectoryKind::At(tickets) => {
                f.write_str(&tickets.iter().map(Ticket::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}
