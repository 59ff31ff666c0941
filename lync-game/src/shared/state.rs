//! The calls that a game makes, which are the same on the host and on a guest.

use super::event::Events;
use super::guest::Guest;
use super::host::Host;
use super::shown::VisibleTree;
use super::wire::{Aspect, Operation};
use super::{Data, Quotas, Rules, StateError, StateEvent, Watch, Watched, path};
use lync_runtime::{Client, ClientEntry, ClientParts, Config, PlayerId, Server, ServerEntry, ServerParts};
use serde::{Serialize, de::DeserializeOwned};
use std::fmt;

/// What either side keeps for its own game to read.
#[derive(Default)]
pub(super) struct Local {
    pub shown: VisibleTree,
    pub events: Events,
}

enum Side {
    Host(Box<Host>),
    Guest(Box<Guest>),
}

/// One peer's end of the shared state: the tree, named events, locks and queues.
///
/// A path is names with dots between them, such as `players.3.x`, and the empty path is the root. The host takes each
/// peer's calls in the order in which they were made. A guest's leave in its next flush, or as soon after as its link
/// and its quota allow. If the host turns one down, the guest gets a [`StateEvent::Refused`].
pub struct State {
    local: Local,
    side: Side,
}

impl State {
    /// The host's id.
    pub const HOST: PlayerId = PlayerId(0);
    /// The most names in a path, and the most levels in an event's payload or a queue's item.
    pub const MAX_DEPTH: usize = 32;
    /// The most bytes in a path, or in an event's name.
    pub const MAX_PATH: usize = 1024;
    /// The most bytes in a string.
    pub const MAX_TEXT: usize = 64 << 10;
    /// The largest size of a guest's write, an event or an item. Each value in it, tables included, counts 64 bytes
    /// and those of its path and its text.
    pub const MAX_SIZE: usize = 1 << 20;
    /// The largest size of all a guest's requests that the host has not answered.
    pub const MAX_BACKLOG: usize = 4 << 20;

    pub(super) fn of_host(config: &Config) -> Self {
        Self { local: Local::default(), side: Side::Host(Box::new(Host::new(config))) }
    }

    pub(super) fn of_guest() -> Self {
        Self { local: Local::default(), side: Side::Guest(Box::new(Guest::new())) }
    }

    /// States who may read and write what. The host must do this before anyone can write, lock, push or emit.
    ///
    /// A later call replaces the rules: guests are sent what they may now read, and lose what they may not.
    pub fn open(&mut self, rules: Rules) -> Result<(), StateError> {
        match &mut self.side {
            Side::Host(host) => host.open(&rules, &self.local.shown),
            Side::Guest(_) => Err(StateError::NotHost),
        }
    }

    /// What each guest may cost the host, to read or change.
    pub fn quotas(&mut self) -> Result<&mut Quotas, StateError> {
        let Side::Host(host) = &mut self.side else { return Err(StateError::NotHost) };
        Ok(&mut host.quotas)
    }

    /// Replaces all the [`quotas`](Self::quotas).
    pub fn set_quotas(&mut self, quotas: Quotas) -> Result<(), StateError> {
        self.quotas().map(|old| *old = quotas)
    }

    /// Whether this is the host's end.
    pub fn is_host(&self) -> bool {
        matches!(self.side, Side::Host(_))
    }

    /// This peer's id, which a guest has once it has connected. It is the one that the guest was approved with, as in
    /// a room, or on a server without approval the number of its `ClientId`.
    pub fn me(&self) -> Option<PlayerId> {
        match &self.side {
            Side::Host(_) => Some(Self::HOST),
            Side::Guest(guest) => guest.me,
        }
    }

    /// What is at `path`, as any serde type or as [`Data`], or `None` if nothing is there that this peer may read.
    pub fn get<T: DeserializeOwned>(&self, path: impl AsRef<str>) -> Result<Option<T>, StateError> {
        let path = path.as_ref();
        path::check(path)?;
        self.local.shown.value(path).read().map_err(|error| error.under(path))
    }

    /// The names in the table at `path`: numbers first and in order, then the rest in order.
    pub fn children(&self, path: impl AsRef<str>) -> Result<Vec<String>, StateError> {
        path::check(path.as_ref())?;
        let mut names = self.local.shown.children(path.as_ref());
        names
            .sort_by_cached_key(|name| name.parse::<i128>().map(|number| (number, name.clone())).or(Err(name.clone())));
        Ok(names)
    }

    /// Makes `path` hold `value`, with any parents that are missing. A table replaces all that was there, and
    /// the value that it has already changes nothing. `None` deletes it, but leaves a list's item as an empty place.
    /// This peer sees the write at once.
    pub fn set(&mut self, path: impl AsRef<str>, value: impl Serialize) -> Result<(), StateError> {
        self.ask_with(path.as_ref(), |data| Operation::Write(Some(data)), Data::of(value))
    }

    /// Deletes the value at `path` and all under it. Locks and queues stay.
    pub fn remove(&mut self, path: impl AsRef<str>) -> Result<(), StateError> {
        self.ask(path.as_ref(), Operation::Write(None))
    }

    /// Has [`changes`](Self::changes) report the paths that match `pattern`, starting with those that exist now. In a
    /// pattern, `*` is any one name, and `**` any number of names, none included.
    ///
    /// A table changes only by coming and going, so `players.*` tells of players and `players.**` of all about them.
    pub fn watch(&mut self, pattern: impl AsRef<str>) -> Result<Watch, StateError> {
        match pattern.as_ref() {
            "" => Err(path::invalid("", "the root never comes or goes; `**` watches all that is in it")),
            pattern => self.local.shown.watch(pattern),
        }
    }

    /// Ends a watch, and drops what it has not reported.
    pub fn unwatch(&mut self, watch: Watch) {
        self.local.shown.unwatch(watch);
    }

    /// Takes the watched paths whose values differ from those at the last call, whoever wrote them. They come watch by
    /// watch, and parents before their children. The iterator does not borrow the state.
    pub fn changes(&mut self) -> impl Iterator<Item = Watched> + use<> {
        self.local.shown.changes().into_iter()
    }

    /// Takes the events since the last call. The iterator does not borrow the state.
    pub fn events(&mut self) -> impl Iterator<Item = StateEvent> + use<> {
        self.local.events.take()
    }

    /// Sends every other peer a [`StateEvent::Named`]. It is not stored, so those who join later never get it.
    pub fn emit(&mut self, name: impl AsRef<str>, payload: impl Serialize) -> Result<(), StateError> {
        self.ask_with(name.as_ref(), Operation::Emit, Data::of(payload))
    }

    /// Joins the line for the lock at `path`. [`StateEvent::Granted`] comes with all the writes of the holder before.
    ///
    /// A lock stops nobody from writing: it only makes those who ask for it take turns.
    pub fn lock(&mut self, path: impl AsRef<str>) -> Result<(), StateError> {
        match path.as_ref() {
            path if self.has_asked(path) => Err(StateError::AlreadyAsked(path.to_owned())),
            path => self.ask(path, Operation::Lock),
        }
    }

    /// Frees a lock that this peer holds, or leaves the line for it.
    pub fn unlock(&mut self, path: impl AsRef<str>) -> Result<(), StateError> {
        let path = path.as_ref();
        if !self.has_asked(path) {
            return Err(StateError::NotAsked(path.to_owned()));
        }
        self.local.events.withdraw_grant(path);
        self.ask(path, Operation::Unlock)
    }

    /// On the host: takes the lock at `path` from its holder, and returns who that was. The holder gets
    /// [`StateEvent::LockBroken`], and the next in line [`StateEvent::Granted`].
    pub fn break_lock(&mut self, path: impl AsRef<str>) -> Result<Option<PlayerId>, StateError> {
        let Side::Host(host) = &mut self.side else { return Err(StateError::NotHost) };
        Operation::Lock.check(path.as_ref())?;
        Ok(host.break_lock(path.as_ref(), &mut self.local))
    }

    /// Whether this peer holds the lock at `path`.
    pub fn holds(&self, path: impl AsRef<str>) -> bool {
        self.lock_state(path.as_ref()) == Some(true)
    }

    /// Whether this peer holds the lock at `path` or is waiting for it.
    pub fn has_asked(&self, path: impl AsRef<str>) -> bool {
        self.lock_state(path.as_ref()).is_some()
    }

    /// Who holds the lock at `path`, as the host last said. To act on a lock, go by [`holds`](Self::holds).
    pub fn holder(&self, path: impl AsRef<str>) -> Option<PlayerId> {
        self.aspect(Aspect::Holder, path.as_ref())?.read().ok()
    }

    /// Adds an item to the end of the queue at `path`.
    pub fn push(&mut self, path: impl AsRef<str>, item: impl Serialize) -> Result<(), StateError> {
        self.ask_with(path.as_ref(), Operation::Push, Data::of(item))
    }

    /// Asks for the first item of the queue at `path`, which comes as a [`StateEvent::Popped`].
    pub fn pop(&mut self, path: impl AsRef<str>) -> Result<(), StateError> {
        self.ask(path.as_ref(), Operation::Pop)
    }

    /// On the host: drops every item of the queue at `path`, and returns how many there were. A `pop` that is on its
    /// way gets what is there when it arrives, which may be `None`.
    pub fn clear_queue(&mut self, path: impl AsRef<str>) -> Result<usize, StateError> {
        let Side::Host(host) = &mut self.side else { return Err(StateError::NotHost) };
        Operation::Pop.check(path.as_ref())?;
        Ok(host.clear_queue(path.as_ref()))
    }

    /// The first item of the queue at `path`, as the host last said. Another peer may pop it first.
    pub fn peek<T: DeserializeOwned>(&self, path: impl AsRef<str>) -> Result<Option<T>, StateError> {
        let path = path.as_ref();
        path::check(path)?;
        self.aspect(Aspect::Front, path).map(|item| item.read().map_err(|error| error.under(path))).transpose()
    }

    /// How many items the queue at `path` has, as the host last said.
    pub fn queue_len(&self, path: impl AsRef<str>) -> usize {
        self.aspect(Aspect::Length, path.as_ref()).and_then(|length| length.read().ok()).unwrap_or(0)
    }

    /// How many of this peer's calls the host has not answered yet. At zero, it sees only what the host has accepted.
    pub fn unanswered(&self) -> usize {
        match &self.side {
            Side::Host(_) => 0,
            Side::Guest(guest) => guest.unanswered(),
        }
    }

    fn ask_with(
        &mut self,
        at: &str,
        op: fn(Data) -> Operation,
        data: Result<Data, StateError>,
    ) -> Result<(), StateError> {
        self.ask(at, op(data.map_err(|error| error.under(at))?))
    }

    fn ask(&mut self, path: &str, op: Operation) -> Result<(), StateError> {
        op.check(path)?;
        match &mut self.side {
            Side::Host(host) => host.ask(path, op, &mut self.local),
            Side::Guest(guest) => guest.ask(path, op, &mut self.local.shown),
        }
    }

    /// Whether this peer holds a lock, if it has asked for it.
    fn lock_state(&self, path: &str) -> Option<bool> {
        match &self.side {
            Side::Host(host) => host.lock_state(path),
            Side::Guest(guest) => guest.lock_state(path),
        }
    }

    fn aspect(&self, aspect: Aspect, path: &str) -> Option<Data> {
        match &self.side {
            Side::Host(host) => host.aspect(aspect, path),
            Side::Guest(guest) => guest.aspect(aspect, path),
        }
    }
}

impl ServerEntry for State {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        if let Side::Host(host) = &mut self.side {
            host.parts(parts);
        }
    }

    fn received(&mut self, server: &mut Server) {
        if let Side::Host(host) = &mut self.side {
            host.received(server, &mut self.local);
        }
    }

    fn flushing(&mut self, server: &mut Server) {
        if let Side::Host(host) = &mut self.side {
            host.flushing(server, &mut self.local);
        }
    }
}

impl ClientEntry for State {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        if let Side::Guest(guest) = &mut self.side {
            guest.parts(parts);
        }
    }

    fn received(&mut self, client: &mut Client) {
        if let Side::Guest(guest) = &mut self.side {
            guest.received(client, &mut self.local);
        }
    }

    fn flushing(&mut self, client: &mut Client) {
        if let Side::Guest(guest) = &mut self.side {
            guest.flushing(client, &mut self.local);
        }
    }

    fn leaving(&mut self, client: &mut Client) {
        if let Side::Guest(guest) = &mut self.side {
            guest.leaving(client, &mut self.local);
        }
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("me", &self.me()).field("tree", &self.local.shown.value("")).finish()
    }
}
