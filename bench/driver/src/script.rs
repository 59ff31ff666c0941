//! The operations that a scenario asks of a server, tick by tick.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::crowd::Crowd;
use crate::truth::Truth;
use crate::{Record, Scenario, Workload, trace};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The number as a place in a table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

numbers! {
    /// Names a record. Ids count from zero in the order of their adds, and are not used again.
    Id;
    /// Names a client. Seats count from zero.
    Seat;
    /// Names a cell or an owner.
    Key;
}

/// One write to the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// Adds a record under a key. The flag tells that it will keep moving, which a game would know.
    Add(Id, Box<Record>, Key, bool),
    /// Removes a record.
    Remove(Id),
    /// Sets a fighter's position.
    Move(Id, [f32; 3]),
    /// Sets a fighter's hp.
    Hp(Id, u8),
    /// Sets the field with this index, of those that a wide record adds.
    Stat(Id, u8, u16),
    /// Sets a body's position and rotation.
    Pose(Id, [f32; 3], [f32; 4]),
    /// Puts a record under another key.
    Rekey(Id, Key),
    /// Shows a record to a client, or hides it.
    Sight(Id, Seat, bool),
    /// Sends a reliable message to every client.
    Announce([u8; 20]),
}

/// The writes of one tick.
#[derive(Default)]
pub(crate) struct Turn {
    pub ops: Vec<Op>,
    /// The changes that they make, counted once for each client that may see one.
    pub deliveries: u64,
}

/// A source of turns, and the state to which those taken so far lead.
pub(crate) struct Script {
    ticks: Box<dyn Iterator<Item = Vec<Op>>>,
    pub truth: Truth,
}

impl Script {
    /// The first turn fills the world.
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let ticks: Box<dyn Iterator<Item = Vec<Op>>> = if scenario.workload == Workload::Matches {
            let folder = scenario.traces.as_ref().context("the matches workload needs a folder of traces")?;
            Box::new(trace::read(folder)?.into_iter())
        } else {
            let (crowd, opening) = Crowd::new(scenario);
            Box::new(std::iter::once(opening).chain(crowd))
        };
        Ok(Self { ticks, truth: Truth::new(scenario) })
    }
}

impl Iterator for Script {
    type Item = Turn;

    fn next(&mut self) -> Option<Turn> {
        let ops = self.ticks.next()?;
        let deliveries = ops.iter().map(|op| self.truth.apply(op)).sum();
        Some(Turn { ops, deliveries })
    }
}
