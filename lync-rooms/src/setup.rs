//! What a host decides before it opens a room.

use crate::RoomError;
use lync_net::Address;
use lync_runtime::{Config, Printable};
use std::net::SocketAddr;

/// The kind of room to host.
#[derive(Clone, Debug)]
pub struct Setup {
    pub(crate) title: String,
    pub(crate) public: bool,
    pub(crate) capacity: usize,
    pub(crate) start_with: usize,
    pub(crate) config: Config,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) advertise: Vec<Address>,
}

impl Setup {
    /// The most players in a room, the host included.
    pub const MAX_CAPACITY: usize = 256;
    /// The most characters in a title, and in a game's name or version.
    pub const MAX_TITLE: usize = 64;

    /// A room that only those with its code can find.
    pub fn private(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            public: false,
            capacity: 2,
            start_with: 2,
            config: Config::default(),
            listen: None,
            advertise: Vec::new(),
        }
    }

    /// A room that is listed, with its code, for all who [browse](crate::Idle::browse) the game.
    pub fn public(title: impl Into<String>) -> Self {
        Self { public: true, ..Self::private(title) }
    }

    /// The most players, the host included: 2 by default.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// How many players, the host included, end the waiting: 2 by default. With 1, play begins once the room has a code.
    pub fn start_with(self, start_with: usize) -> Self {
        Self { start_with, ..self }
    }

    /// The server's settings. The room sets `approval` and `max_clients` itself.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// The UDP address to listen on. By default it is any free port, on every IPv4 interface, or on loopback alone if
    /// that is where the directory is.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { listen: Some(address), ..self }
    }

    /// Adds an address for guests to try in place of the machine's own, such as that of a forwarded port.
    pub fn advertise(mut self, address: Address) -> Self {
        self.advertise.push(address);
        self
    }

    pub(crate) fn checked(mut self) -> Result<Self, RoomError> {
        let within = |name, value, least, most| match (least..=most).contains(&value) {
            true => Ok(()),
            false => Err(RoomError::Setting(format!("`{name}` is {value}, but must be from {least} to {most}"))),
        };
        within("capacity", self.capacity, 2, Self::MAX_CAPACITY)?;
        within("start_with", self.start_with, 1, self.capacity)?;
        self.config.check().map_err(|error| RoomError::Setting(error.to_string()))?;
        self.config.approval = true;
        self.config.max_clients = self.capacity;
        self.title = label("the room's title", &self.title)?;
        Ok(self)
    }
}

/// The most bytes that a [`label`] takes.
pub(crate) const MAX_LABEL: usize = 4 * Setup::MAX_TITLE;

/// Makes one line of a short text that others will see, with its control characters as escapes.
pub(crate) fn label(what: &str, text: &str) -> Result<String, RoomError> {
    let words: Vec<&str> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    let line = Printable(&words.join(" ")).to_string();
    match line.chars().count() {
        0 => Err(RoomError::Setting(format!("{what} is empty"))),
        1..=Setup::MAX_TITLE => Ok(line),
        count => Err(RoomError::Setting(format!("{what} has {count} characters, and can have {}", Setup::MAX_TITLE))),
    }
}
