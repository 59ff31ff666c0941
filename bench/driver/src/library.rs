//! What a library implements in order to be measured.

use anyhow::Result;

use crate::{Op, Port, Record, Scenario, Seat};

/// A server whose packets the driver carries.
pub trait Server: Sized {
    /// The same library's client.
    type Client: Client;

    /// A server with no records or clients. A client introduces itself with its first packet.
    fn new(scenario: &Scenario) -> Result<Self>;

    /// How many clients are past the handshake.
    fn joined(&mut self) -> usize;

    /// The timed part: takes in the port's inbox, makes the writes, and flushes into its outbox.
    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()>;
}

/// A client whose packets the driver carries.
pub trait Client: Replica + Sized {
    /// A client that starts its handshake in its first tick.
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self>;

    /// The timed part: takes in the inbox, reads every change, and flushes. Returns how many it read.
    fn tick(&mut self, port: &mut Port) -> Result<u64>;
}

/// A server on a real socket.
pub trait Host: Sized {
    /// The same library's client.
    type Guest: Guest;

    /// Listens on loopback. The text is whatever a guest needs in order to join.
    fn listen(scenario: &Scenario) -> Result<(Self, String)>;

    /// How many clients are past the handshake.
    fn joined(&mut self) -> usize;

    /// Receives, makes the writes, and sends.
    fn tick(&mut self, ops: &[Op]) -> Result<()>;
}

/// A client on a real socket.
pub trait Guest: Replica + Sized {
    /// Starts to connect, without waiting for the host.
    fn connect(scenario: &Scenario, seat: Seat, invitation: &str) -> Result<Self>;

    /// Receives, reads every change, and sends. Returns how many it read.
    fn tick(&mut self) -> Result<u64>;
}

/// A client's copy of the records. These calls are never timed.
pub trait Replica {
    /// How many records it holds.
    fn held(&mut self) -> usize;

    /// Every record, in any order.
    fn copy(&mut self) -> Result<Vec<Record>>;
}
