//! What the server keeps of objects, their owners and its clients, and the changes that any request comes down to.

use super::{ObjectEvent, Quotas};
use crate::objects::stamps::{Stamp, Stamps};
use crate::objects::wire::{self, BLOCK, Calls, FIRST_SPAWNED};
use crate::objects::{Attempt, Call, Callee, Events, Located, LocatedSet, Orphan, Refusal, Terms};
use crate::relayed::Relayed;
use foldhash::{HashMap, HashSet};
use lync_codec::{ClientId, Fields, Patch, Record};
use lync_runtime::{Config, Entry, Error, Limits, Reason};
use std::time::Duration;

/// One client's time as the owner of one object.
pub(super) struct Tenure {
    pub owner: ClientId,
    /// The notice that began it. What the client sent before it heard that belongs to an earlier tenure.
    pub since: Stamp,
    /// The notices that gave fields the server's values.
    pub corrected: Stamps,
    /// The batches that the fields' values came in.
    pub written: Stamps,
}

/// What is kept for each client.
#[derive(Default)]
pub(super) struct Peer {
    /// The serials from `used` up to `granted` are its to spawn with.
    pub used: u32,
    pub granted: u32,
    /// How many of the objects that it spawned exist.
    pub spawned: usize,
    /// The last notice that was queued for it, and the last that was flushed.
    pub queued: Stamp,
    pub flushed: Stamp,
    pub calls: Relayed,
}

/// What waits for the flush. Values and recipients are looked up only then, so that nothing reaches a client that
/// loses sight of the object in that very flush.
pub(super) enum Pending<C> {
    Ids(ClientId),
    Own(ClientId, Stamp, i64, Topic),
    Refused(ClientId, i64, Attempt, Refusal),
    Landed(ClientId, Stamp),
    /// With its size.
    Call(Callee, Call<C>, usize),
}

pub(super) enum Topic {
    Spawned,
    Gained,
    Corrected(Fields, bool),
}

/// All but the pipe, whose messages are read while this changes.
pub(super) struct World<T: Record, C> {
    pub set: LocatedSet<T>,
    pub tenures: HashMap<i64, Tenure>,
    /// Each object's policy, and the client whose quota it counts against.
    pub origins: HashMap<i64, (Orphan, Option<ClientId>)>,
    pub peers: HashMap<ClientId, Peer>,
    /// The server's turnover when `peers` last matched its clients.
    pub checked: Option<u64>,
    /// The level's ids that have been placed, even if since destroyed.
    pub placed: HashSet<i64>,
    pub next_id: i64,
    pub spawned: usize,
    pub quotas: Quotas,
    pub pending: Vec<Pending<C>>,
    pub offenders: HashMap<ClientId, Reason>,
    pub events: Events<ObjectEvent<T>>,
    pub calls: Calls<C>,
    pub limits: Limits,
    /// The time of the last `receive`.
    pub now: Duration,
}

impl<T: Record, C> World<T, C> {
    pub fn new(config: &Config) -> Self {
        let mut set = Located::<T>::server(config);
        set.moved = Some(Default::default());
        let (tenures, origins, peers, placed, quotas, pending, offenders, events, calls) = Default::default();
        Self {
            set,
            tenures,
            origins,
            peers,
            checked: None,
            placed,
            next_id: FIRST_SPAWNED,
            spawned: 0,
            quotas,
            pending,
            offenders,
            events,
            calls,
            limits: config.limits,
            now: Duration::ZERO,
        }
    }

    pub fn peer(&mut self, client: ClientId) -> &mut Peer {
        self.peers.entry(client).or_insert_with(|| {
            self.checked = None;
            Peer { granted: BLOCK, ..Peer::default() }
        })
    }

    /// Stores an object that has no owner yet. `origin` is the client whose areas are the usual place.
    pub fn create(
        &mut self,
        id: i64,
        record: T,
        terms: &Terms,
        origin: Option<ClientId>,
        usual: Orphan,
    ) -> Result<(), Error> {
        self.set.insert(id, &terms.place, origin, record)?;
        self.origins.insert(id, (terms.orphan.unwrap_or(usual), None));
        self.placed.extend(wire::is_level(id).then_some(id));
        Ok(())
    }

    pub fn destroy(&mut self, id: i64) -> Result<T, Error> {
        let record = self.set.remove(id)?;
        self.tenures.remove(&id);
        if let Some((_, Some(spawner))) = self.origins.remove(&id) {
            // A late request of a client that has left gives it a new, empty peer until the flush.
            self.peers.entry(spawner).and_modify(|peer| peer.spawned = peer.spawned.saturating_sub(1));
            self.spawned -= 1;
        }
        Ok(record)
    }

    pub fn transfer(&mut self, id: i64, owner: Option<ClientId>, topic: Topic) -> Result<(), Error> {
        if self.set.owner(id) == owner {
            return Ok(());
        }
        self.set.give(id, owner)?;
        self.tenures.remove(&id);
        if let Some(owner) = owner {
            // A spawner writes before it hears anything, and no tenure came before its own.
            let is_spawn = matches!(topic, Topic::Spawned);
            let stamp = self.notify(owner, id, topic);
            let (since, (corrected, written)) = (if is_spawn { 0 } else { stamp }, Default::default());
            self.tenures.insert(id, Tenure { owner, since, corrected, written });
        }
        self.set.announce_owner(id)
    }

    fn notify(&mut self, client: ClientId, id: i64, topic: Topic) -> Stamp {
        let peer = self.peer(client);
        peer.queued += 1;
        let stamp = peer.queued;
        self.pending.push(Pending::Own(client, stamp, id, topic));
        stamp
    }

    pub fn overrule(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        let fields = patch.fields();
        self.set.write(id, patch, jump)?;
        self.correct(id, fields, jump);
        Ok(())
    }

    /// Has the owner, if it is a client, take the server's values of some fields.
    pub fn correct(&mut self, id: i64, fields: Fields, jump: bool) {
        let Some(Tenure { owner, corrected, .. }) = self.tenures.get(&id) else { return };
        let (owner, flushed) = (*owner, self.peers.get(owner).map_or(0, |peer| peer.flushed));
        if jump || !fields.without(corrected.fields(|stamp| stamp > flushed)).is_empty() {
            let stamp = self.notify(owner, id, Topic::Corrected(fields, jump));
            self.tenures.entry(id).and_modify(|tenure| tenure.corrected.mark(fields, stamp));
        }
    }

    pub fn is_for_server(&self, id: i64, to: Callee) -> bool {
        to == Callee::Server || to == Callee::Owner && self.set.owner(id).is_none()
    }

    pub fn dispatch(&mut self, to: Callee, call: Call<C>, size: usize) {
        if self.is_for_server(call.id, to) {
            self.calls.append(call, wire::weight(size));
        } else {
            self.pending.push(Pending::Call(to, call, size));
        }
    }
}
