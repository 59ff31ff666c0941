//! The figures. Each count is since [`keep_stats`](super::Inspect::keep_stats), and a sum over all clients unless it
//! is one client's.

use crate::sim::Link;
use crate::{PlayerId, Tick};
use lync_codec::{ClientId, Cost, Line};
use serde::{Serialize, Serializer};
use std::net::SocketAddr;
use std::time::Duration;

/// A server's figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The first flush that is counted.
    pub since: Tick,
    /// The first flush that is not.
    pub until: Tick,
    /// The server's time over which it counted. It is virtual in the simulator.
    pub elapsed: Duration,
    /// [`Config::budget`](crate::Config::budget).
    pub budget: usize,
    /// Exactly the bytes that were handed to the transports, also for clients that have left.
    pub bytes_sent: u64,
    /// Exactly the bytes that the transports handed over.
    pub bytes_received: u64,
    /// The part of `bytes_sent` that is no entry's: headers, acknowledgements, padding, time, welcomes and goodbyes.
    pub framing_bits: u64,
    /// The schema's entries, in order.
    pub entries: Vec<EntryStats>,
    /// The clients that are connected, oldest first.
    pub clients: Vec<ClientStats>,
}

impl Stats {
    /// The entry with this name.
    pub fn entry(&self, name: &str) -> Option<&EntryStats> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// A record's field, by a path such as `ships.position`.
    pub fn field(&self, path: &str) -> Option<&FieldStats> {
        self.entries.iter().flat_map(|entry| &entry.sets).flat_map(|set| &set.fields).find(|field| field.path == path)
    }

    /// A client that is connected.
    pub fn client(&self, client: ClientId) -> Option<&ClientStats> {
        self.clients.iter().find(|stats| stats.client == client)
    }

    /// A count as a mean rate. It is infinite or not a number if no time has passed, and so below no limit.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.elapsed.as_secs_f64()
    }
}

/// One entry of the schema.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EntryStats {
    /// Its name in the schema.
    pub name: &'static str,
    /// Its values and messages, with the ids, slots and lengths that go with them.
    pub bits_sent: u64,
    /// The content of the messages that clients sent to it.
    pub bytes_received: u64,
    /// The sets that it is made of; none for a packet or query.
    pub sets: Vec<SetStats>,
    /// Its part of the schema's description.
    pub lines: Vec<Line>,
}

/// One set of records.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SetStats {
    /// The entry's name; for its further sets, `name#2` and so on.
    pub name: String,
    /// The name of the record's type.
    pub record: &'static str,
    /// The record's fields, in order.
    pub fields: Vec<FieldStats>,
}

/// One field of a record.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldStats {
    /// The set's name, a dot and the field's.
    pub path: String,
    /// How it is sent, as the description says it.
    pub codec: String,
    /// What one whole value can take.
    pub bits: Option<Cost>,
    /// What its values took on the wire. In a datagram that includes the list of the records that they belong to.
    pub bits_sent: u64,
    /// The numbers and lengths within it, of which at least one value has been seen.
    pub values: Vec<ValueStats>,
}

/// The range of a number or length, over every value that a flush has published.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ValueStats {
    /// Where it is, such as `ships.cargo.weight`. The elements of an array or list count as one.
    pub path: String,
    /// Whether it is the length of a string, list, set or map.
    pub is_length: bool,
    /// The least, as clients get it.
    pub least: f64,
    /// The greatest.
    pub greatest: f64,
    /// A codec that holds this range in fewer bits, if there is one.
    pub tighter: Option<Tighter>,
}

/// A codec that would have held all that was seen. Whether it holds all that the game can do is for you to judge.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tighter {
    /// What to write in `#[lync(..)]`.
    pub codec: String,
    /// The mean bits of the number at present.
    pub bits_now: f64,
    /// Its bits with this codec.
    pub bits: u32,
    /// An estimate of how much lower the field's [`bits_sent`](FieldStats::bits_sent) would be.
    pub bits_saved: u64,
}

/// One client.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClientStats {
    /// The client.
    pub client: ClientId,
    /// The id that it was approved with. It is serialised as text, since JavaScript's numbers would round it.
    #[serde(serialize_with = "as_text")]
    pub player: Option<PlayerId>,
    /// Where it is, if its transport knows.
    pub address: Option<SocketAddr>,
    /// Exactly the bytes that were handed to its transport.
    pub bytes_sent: u64,
    /// Exactly the bytes that came from it.
    pub bytes_received: u64,
    /// Its part of each entry's [`bits_sent`](EntryStats::bits_sent), in the order of [`Stats::entries`].
    pub entry_bits: Vec<u64>,
    /// The flushes since it connected.
    pub flushes: u64,
    /// The bytes that counted against its budget in those.
    pub budget_bytes: u64,
    /// The most of them in one flush.
    pub peak_budget_bytes: u64,
    /// The flushes that left it with state still waiting.
    pub flushes_behind: u64,
    /// How long its oldest unsent change will have waited at the next flush; zero if nothing waits. A value that
    /// waits for its `hz` does not count, nor does one that is on its way.
    pub waiting: Duration,
    /// The most that `waiting` has been.
    pub longest_wait: Duration,
    /// The round trip, as its transport measures it.
    pub round_trip: Duration,
    /// The datagrams that it was to acknowledge.
    pub datagrams_sent: u64,
    /// Those that it did not acknowledge in time.
    pub datagrams_lost: u64,
    /// What [`Probe::impair`](super::Probe::impair) adds to its connection.
    pub impairment: Option<Link>,
}

impl ClientStats {
    /// The share of its datagrams that were lost.
    pub fn loss(&self) -> f64 {
        self.datagrams_lost as f64 / self.datagrams_sent.max(1) as f64
    }
}

fn as_text<S: Serializer>(player: &Option<PlayerId>, serializer: S) -> Result<S::Ok, S::Error> {
    player.map(|player| player.to_string()).serialize(serializer)
}
