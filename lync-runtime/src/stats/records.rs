//! What a client has of a set, and why.

use crate::GroupId;
use serde::Serialize;
use std::fmt;

/// Some of the records that a client has been sent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Holdings {
    /// How many records the set has.
    pub in_set: usize,
    /// How many of them the client has been sent.
    pub held: usize,
    /// How many more it may see, and is still to be sent.
    pub coming: usize,
    /// Those that were asked for, by id.
    pub records: Vec<ShownRecord>,
    /// The id to go on from, if there are more.
    pub next: Option<i64>,
}

/// A record, for a person to read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ShownRecord {
    /// Its id.
    pub id: i64,
    /// How much of it the client has been sent.
    pub possession: Possession,
    /// The server's present value of each field, with strings quoted and escaped, cut off at about 200 bytes.
    pub fields: Vec<String>,
}

/// How much of a record a client has been sent, as of the last flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Possession {
    /// Nothing, and nothing is owed.
    Hidden,
    /// Nothing yet: the record waits for its turn.
    Coming,
    /// The record, but changes to it wait for their turn.
    Behind,
    /// All of it.
    Current,
}

/// The part of a key's audience that decides about a client.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// Everyone is in it, except any who are listed.
    Everyone,
    /// It names the client.
    Named,
    /// It has this group, which the client is in.
    InGroup(GroupId),
    /// It leaves the client out by name.
    LeftOut,
    /// It leaves out this group, which the client is in.
    GroupLeftOut(GroupId),
    /// It does not name the client, who is in none of its groups: these.
    NotListed(Vec<GroupId>),
    /// It is empty, as every key's is at first.
    Nobody,
}

impl Rule {
    /// Whether it lets the client see the key.
    pub fn admits(&self) -> bool {
        matches!(self, Self::Everyone | Self::Named | Self::InGroup(_))
    }
}

/// Whether a client sees a record, and why. Its [`Display`](fmt::Display) says so in words.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sight {
    /// The record, and how much of it the client has been sent.
    pub record: ShownRecord,
    /// What the audience of the record's key says at present.
    pub rule: Rule,
    /// The key, unless the set has none or routes its records.
    pub key: Option<String>,
    /// Whether the client is [on hold](crate::Server::hold).
    pub on_hold: bool,
}

impl fmt::Display for Sight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = if self.on_hold { "it is on hold" } else { "its budget or its link is full" };
        match (self.record.possession, self.rule.admits()) {
            (Possession::Hidden, false) => write!(f, "The client does not see this record."),
            (Possession::Hidden, true) => write!(f, "The client will see this record from the next flush on."),
            (_, false) => write!(f, "The client will lose sight of this record at the next flush."),
            (Possession::Coming, true) => write!(f, "The client may see this record, but waits for it: {cause}."),
            (Possession::Behind, true) => write!(f, "The client sees this record, but changes wait: {cause}."),
            (Possession::Current, true) => write!(f, "The client sees this record."),
        }?;
        match &self.key {
            Some(key) => write!(f, " The audience of its key, {key}, "),
            None => write!(f, " Its audience "),
        }?;
        match &self.rule {
            Rule::Everyone => write!(f, "takes in everyone who is not left out."),
            Rule::Named => write!(f, "names the client."),
            Rule::InGroup(group) => write!(f, "has {group}, which the client is in."),
            Rule::LeftOut => write!(f, "leaves the client out by name."),
            Rule::GroupLeftOut(group) => write!(f, "leaves out {group}, which the client is in."),
            Rule::NotListed(groups) if groups.is_empty() => write!(f, "names only other clients."),
            Rule::NotListed(groups) => {
                let groups: Vec<_> = groups.iter().map(GroupId::to_string).collect();
                write!(f, "does not name the client, who is not in {}.", groups.join(" or "))
            }
            Rule::Nobody => write!(f, "is empty: give it one with `audience` or `show`."),
        }
    }
}
