//! What the server keeps of objects beside their set: who writes each, where each came from, and what clients are owed.

use super::{ObjectEvent, Quotas};
use crate::objects::refereeing::Refereeing;
use crate::objects::stamps::{Stamp, Stamps};
use crate::objects::wire::{BLOCK, Calls};
use crate::objects::{Attempt, Call, Callee, Events, Orphan, Refusal};
use crate::relayed::Relayed;
use crate::{Config, Limits, Reason, ServerPipe, Tick};
use foldhash::{HashMap, HashSet};
use lync_codec::__private::Target;
use lync_codec::{ClientId, Fields};
use std::collections::BTreeMap;
use std::time::Duration;

/// One client's time as the writer of one object.
pub(super) struct Tenure {
    pub owner: ClientId,
    /// The notice that began it. What the client sent before it heard that belongs to an earlier tenure.
    pub since: Stamp,
    /// The notices that gave fields the server's values.
    pub corrected: Stamps,
    /// The batches that the fields' values came in.
    pub written: Stamps,
}

pub(super) struct Origin {
    pub orphan: Orphan,
    /// The client whose quota the object counts against.
    pub spawner: Option<ClientId>,
    /// The tick of the flush that first had it.
    pub added_at: Tick,
}

/// What is kept for each client.
#[derive(Default)]
pub(super) struct Account {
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

/// A notice that waits for the flush. Values and recipients are looked up only then, so that nothing reaches a client
/// that loses sight of the object in that very flush.
pub(super) enum Pending<C> {
    Ids(ClientId),
    Own(ClientId, Stamp, i64, TenureChange),
    Refused(ClientId, i64, Attempt, Refusal),
    Landed(ClientId, Stamp),
    Call { to: Callee, call: Call<C>, on: Target, size: usize },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TenureChange {
    Spawned,
    Gained,
    Corrected { fields: Fields, jump: bool },
}

/// The server's state for the objects of one kind.
pub struct Authority<T, C> {
    pub(in crate::objects) pipe: ServerPipe,
    /// The time of the last `receive`.
    pub(in crate::objects) now: Duration,
    /// The level's ids that have been placed, even if since destroyed.
    pub(in crate::objects) placed: HashSet<i64>,
    pub(super) refereeing: Refereeing,
    pub(super) tenures: HashMap<i64, Tenure>,
    pub(super) origins: HashMap<i64, Origin>,
    /// How many times each object has been an orphan in this flush.
    pub(super) passes: HashMap<i64, u8>,
    pub(super) accounts: HashMap<ClientId, Account>,
    /// The server's turnover when `accounts` last had none of a client that has left.
    pub(super) pruned_at: Option<u64>,
    /// How many of the objects that clients spawned exist.
    pub(super) spawned: usize,
    pub(in crate::objects) quotas: Quotas,
    pub(super) pending: Vec<Pending<C>>,
    /// The clients that have broken the protocol, and are disconnected at the flush.
    pub(super) offenders: BTreeMap<ClientId, Reason>,
    pub(super) events: Events<ObjectEvent<T>>,
    pub(super) calls: Calls<C, Target>,
    pub(super) limits: Limits,
    pub(super) has_warned_of_viewpoints: bool,
}

impl<T, C> Authority<T, C> {
    pub(in crate::objects) fn new(config: &Config) -> Self {
        Self {
            pipe: ServerPipe::new(config.limits),
            now: Duration::ZERO,
            placed: HashSet::default(),
            refereeing: Refereeing::default(),
            tenures: HashMap::default(),
            origins: HashMap::default(),
            passes: HashMap::default(),
            accounts: HashMap::default(),
            pruned_at: None,
            spawned: 0,
            quotas: Quotas::default(),
            pending: Vec::new(),
            offenders: BTreeMap::new(),
            events: Events::default(),
            calls: Calls::default(),
            limits: config.limits,
            has_warned_of_viewpoints: false,
        }
    }

    pub(super) fn account(&mut self, client: ClientId) -> &mut Account {
        self.accounts.entry(client).or_insert_with(|| {
            self.pruned_at = None;
            Account { granted: BLOCK, ..Account::default() }
        })
    }

    pub(super) fn origin(&mut self, id: i64) -> &mut Origin {
        self.origins.get_mut(&id).expect("every object has an origin")
    }

    pub(in crate::objects) fn added(&mut self, id: i64, tick: Tick) {
        self.origins.insert(id, Origin { orphan: Orphan::Return, spawner: None, added_at: tick });
    }

    pub(in crate::objects) fn removed(&mut self, id: i64) {
        self.tenures.remove(&id);
        if let Some(Origin { spawner: Some(spawner), .. }) = self.origins.remove(&id) {
            // A late request of a client that has left gives it a new, empty account until the flush.
            self.accounts.entry(spawner).and_modify(|account| account.spawned = account.spawned.saturating_sub(1));
            self.spawned -= 1;
        }
    }

    pub(super) fn begin_tenure(&mut self, id: i64, owner: ClientId, change: TenureChange) {
        let stamp = self.notify(owner, id, change);
        // A spawner writes before it hears anything, and no tenure came before its own.
        let since = if change == TenureChange::Spawned { 0 } else { stamp };
        self.tenures.insert(id, Tenure { owner, since, corrected: Stamps::default(), written: Stamps::default() });
    }

    fn notify(&mut self, client: ClientId, id: i64, change: TenureChange) -> Stamp {
        let account = self.account(client);
        account.queued += 1;
        let stamp = account.queued;
        self.pending.push(Pending::Own(client, stamp, id, change));
        stamp
    }

    /// Has the client that writes an object, if one does, take the server's values of some fields.
    pub(in crate::objects) fn correct(&mut self, id: i64, fields: Fields, jump: bool) {
        let Some(Tenure { owner, corrected, .. }) = self.tenures.get(&id) else { return };
        let (owner, flushed) = (*owner, self.accounts.get(owner).map_or(0, |account| account.flushed));
        let already_queued = corrected.fields(|stamp| stamp > flushed);
        if jump || !fields.without(already_queued).is_empty() {
            let stamp = self.notify(owner, id, TenureChange::Corrected { fields, jump });
            self.tenures.entry(id).and_modify(|tenure| tenure.corrected.mark(fields, stamp));
        }
    }

    /// The client that writes an object.
    pub(super) fn writer(&self, id: i64) -> Option<ClientId> {
        self.tenures.get(&id).map(|tenure| tenure.owner)
    }

    pub(super) fn is_for_server(&self, id: i64, to: Callee) -> bool {
        to == Callee::Server || to == Callee::Owner && self.writer(id).is_none()
    }

    pub(super) fn dispatch(&mut self, to: Callee, call: Call<C>, on: Target, size: usize) {
        if self.is_for_server(call.id, to) {
            self.calls.append((call, on), crate::objects::wire::weight(size));
        } else {
            self.pending.push(Pending::Call { to, call, on, size });
        }
    }
}
