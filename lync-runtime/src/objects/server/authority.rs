//! What the server keeps of objects beside their set: who writes each, where each came from, and what clients are owed.

use super::jitter::{Jitter, TickClock};
use super::playout::Playout;
use super::queued::Queued;
use super::track::Track;
use super::{ObjectEvent, Quotas};
use crate::backlog::Backlog;
use crate::objects::refereeing::Refereeing;
use crate::objects::stamps::{Stamp, Stamps};
use crate::objects::wire::{BLOCK, Calls, Header};
use crate::objects::{Attempt, Call, Callee, Events, Orphan, Refusal};
use crate::relayed::Relayed;
use crate::{Config, Limits, Reason, ServerPipe, Tick};
use foldhash::{HashMap, HashSet};
use lync_codec::__private::Target;
use lync_codec::{ClientId, Fields, Record};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The stamp of a correction that has not been sent, because its owner is behind. No client has heard that far.
pub(super) const HELD: Stamp = Stamp::MAX;

/// One client's time as the writer of one object.
pub(super) struct Tenure<T: Record> {
    pub owner: ClientId,
    /// The notice that began it. What the client sent before it heard that belongs to an earlier tenure.
    pub since: Stamp,
    /// The notices that gave fields the server's values.
    pub corrected: Stamps,
    /// Whether a correction that is [`HELD`] is a jump.
    pub holds_jump: bool,
    /// The batches that the fields' values came in.
    pub written: Stamps,
    pub track: Option<Box<Track<T>>>,
}

impl<T: Record> Tenure<T> {
    /// The fields that a batch may write: neither the server nor a later batch has written them since it was made.
    #[inline]
    pub fn open_to(&self, header: Header) -> Fields {
        let corrected = self.corrected.fields(|stamp| stamp > header.heard);
        Fields::ANY.without(corrected | self.written.fields(|stamp| stamp > header.batch) | T::REFERENCES)
    }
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
    /// Its calls to clients that have far too much waiting.
    pub crowded_calls: Relayed,
    pub backlog: Backlog,
    pub jitter: Jitter,
}

/// A notice that waits for the flush. Values and recipients are looked up only then, so that nothing reaches a client
/// that loses sight of the object in that very flush.
pub(super) enum Pending {
    Ids(ClientId),
    Own(ClientId, Stamp, i64, TenureChange),
    Refused(ClientId, i64, Attempt, Refusal),
    Landed(ClientId, Stamp),
}

impl Pending {
    pub fn client(&self) -> ClientId {
        let (Self::Ids(client) | Self::Own(client, ..) | Self::Refused(client, ..) | Self::Landed(client, _)) = self;
        *client
    }
}

/// A call for clients, which waits for the flush in the same way.
pub(super) struct PendingCall<C> {
    pub to: Callee,
    pub call: Call<C>,
    pub on: Target,
    pub size: usize,
    /// The client that wrote the object when the call was made.
    pub writer: Option<ClientId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TenureChange {
    Spawned,
    Gained,
    Corrected { fields: Fields, jump: bool },
}

/// The server's state for the objects of one kind.
pub struct Authority<T: Record, C> {
    pub(in crate::objects) pipe: ServerPipe,
    /// The time of the last `receive`.
    pub(in crate::objects) now: Duration,
    /// The level's ids that have been placed, even if since destroyed.
    pub(in crate::objects) placed: HashSet<i64>,
    pub(super) refereeing: Refereeing,
    pub(super) tenures: HashMap<i64, Tenure<T>>,
    pub(super) clock: TickClock,
    /// Only a client for which something waits has one.
    pub(super) playouts: BTreeMap<ClientId, Playout<T, C>>,
    pub(super) origins: HashMap<i64, Origin>,
    /// How many times each object has been an orphan in this flush.
    pub(super) passes: HashMap<i64, u8>,
    pub(super) accounts: HashMap<ClientId, Account>,
    /// The server's turnover when `accounts` last had none of a client that has left.
    pub(super) pruned_at: Option<u64>,
    /// How many of the objects that clients spawned exist.
    pub(super) spawned: usize,
    pub(in crate::objects) quotas: Quotas,
    pub(super) pending: Vec<Pending>,
    pub(super) relayed: Vec<PendingCall<C>>,
    /// What those will count for in a recipient's queue.
    pub(super) relayed_bytes: usize,
    pub(super) queued: Queued,
    /// The objects that may have corrections which are [`HELD`].
    pub(super) held: BTreeMap<ClientId, BTreeSet<i64>>,
    /// The clients that have broken the protocol, and are disconnected at the flush.
    pub(super) offenders: BTreeMap<ClientId, Reason>,
    pub(super) events: Events<ObjectEvent<T>>,
    /// Whether the game has read them since the last flush.
    pub(super) has_read_events: bool,
    pub(super) calls: Calls<C, Target>,
    pub(super) limits: Limits,
    /// The longest outage that a connection survives.
    pub(super) timeout: Duration,
    pub(super) has_warned_of_viewpoints: bool,
}

impl<T: Record, C> Authority<T, C> {
    pub(in crate::objects) fn new(config: &Config) -> Self {
        Self {
            pipe: ServerPipe::new(config.limits),
            now: Duration::ZERO,
            placed: HashSet::default(),
            refereeing: Refereeing::default(),
            tenures: HashMap::default(),
            clock: TickClock::new(config.tick_hz),
            playouts: BTreeMap::new(),
            origins: HashMap::default(),
            passes: HashMap::default(),
            accounts: HashMap::default(),
            pruned_at: None,
            spawned: 0,
            quotas: Quotas::default(),
            pending: Vec::new(),
            relayed: Vec::new(),
            relayed_bytes: 0,
            queued: Queued::default(),
            held: BTreeMap::new(),
            offenders: BTreeMap::new(),
            events: Events::default(),
            has_read_events: false,
            calls: Calls::default(),
            limits: config.limits,
            timeout: config.timeout,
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
        self.queued.removed(id);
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
        let (corrected, written) = (Stamps::default(), Stamps::default());
        self.tenures.insert(id, Tenure { owner, since, corrected, holds_jump: false, written, track: None });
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

    pub(super) fn raise(&mut self, event: ObjectEvent<T>) {
        self.events.append(event, 1);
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
            self.relayed_bytes += size + crate::pipe::OVERHEAD;
            self.relayed.push(PendingCall { writer: self.writer(call.id), to, call, on, size });
        }
    }
}
