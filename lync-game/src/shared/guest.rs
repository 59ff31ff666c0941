//! A guest's end: the host's cells, with the guest's own unanswered writes laid over them.
//!
//! An unanswered write is an overlay on its path and all under it. The host's changes to such a path are stored but not
//! shown. Answers come in order, and after the state of their flush. So when a path's last write is answered, the
//! host's cells are up to date for it, whether the write was taken or refused, and no write has to be applied again.

use super::shown::VisibleTree;
use super::state::Local;
use super::tree::Tree;
use super::wire::{ALIASES, Aspect, Cell, CellKey, HostMessage, Operation, Outcome, Request};
use super::{Attempt, Data, Refusal, State, StateError, StateEvent, path};
use foldhash::HashMap;
use lync_codec::{BitWriter, ClientId, Codec, DecodeError};
use lync_runtime::{
    Change, Client, ClientEntry, ClientParts, ClientPipe, Entry, Pipe, PlayerId, Reason, Set, View, Way,
};
use std::collections::{BTreeMap, VecDeque};

/// The unanswered writes to one path.
struct Overlay {
    writes: usize,
    latest: Data,
}

struct PendingRequest {
    path: String,
    attempt: Option<Attempt>,
    size: usize,
}

struct LockRequest {
    request: u64,
    held: bool,
}

/// The state of one connection, which is dropped when that ends.
#[derive(Default)]
struct Session {
    aliases: HashMap<String, u16>,
    /// The path of each alias. Once all are taken, they are given out again in turn.
    aliased: Vec<String>,
    aliases_given: usize,
    unsent: Vec<Request>,
    unanswered: VecDeque<PendingRequest>,
    backlog: usize,
    answered: u64,
    locks: BTreeMap<String, LockRequest>,
    /// The path of each request for a lock that is neither granted nor given up.
    awaited: HashMap<u64, String>,
}

impl Session {
    fn request(&mut self, path: &str, op: Operation) -> Request {
        if let Some(&alias) = self.aliases.get(path) {
            return Request { alias, path: None, deed: op };
        }
        let index = self.aliases_given % ALIASES;
        self.aliases_given += 1;
        match self.aliased.get_mut(index) {
            Some(old) => drop(self.aliases.remove(&std::mem::replace(old, path.to_owned()))),
            None => self.aliased.push(path.to_owned()),
        }
        self.aliases.insert(path.to_owned(), index as u16);
        Request { alias: index as u16, path: Some(path.to_owned()), deed: op }
    }
}

pub(super) struct Guest {
    pub me: Option<PlayerId>,
    cells: View<Cell>,
    pipe: ClientPipe,
    /// The id of the cell at each path, for each [`Aspect`].
    ids: [Tree<i64>; 4],
    overlays: Tree<Overlay>,
    connection: Option<ClientId>,
    session: Session,
}

impl Guest {
    pub fn new() -> Self {
        let (me, ids, overlays, connection, session) = Default::default();
        Self { me, cells: Set::<Cell>::client(), pipe: Pipe::client(), ids, overlays, connection, session }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.cells.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn unanswered(&self) -> usize {
        self.session.unanswered.len()
    }

    pub fn lock_state(&self, path: &str) -> Option<bool> {
        self.session.locks.get(path).map(|lock| lock.held)
    }

    pub fn aspect(&self, aspect: Aspect, path: &str) -> Option<Data> {
        Some(self.cells.get(*self.ids[aspect as usize].get(path)?)?.data.clone())
    }

    pub fn ask(&mut self, path: &str, op: Operation, shown: &mut VisibleTree) -> Result<(), StateError> {
        self.connection.ok_or(StateError::NotConnected)?;
        op.check_size(path, self.pipe.max_reliable())?;
        let (attempt, size) = (op.attempt(), op.size(path));
        if attempt.is_some() && self.session.backlog + size > State::MAX_BACKLOG {
            return Err(StateError::Backlog);
        }
        match &op {
            Operation::Write(data) => {
                let edits = shown.plan(path, data);
                if edits.is_empty() && self.is_needless(path, data) {
                    return Ok(());
                }
                edits.into_iter().for_each(|edit| shown.put(&edit.path, edit.mark));
                let writes = self.overlays.get(path).map_or(0, |overlay| overlay.writes) + 1;
                self.overlays.put(path, Some(Overlay { writes, latest: data.clone() }));
            }
            Operation::Lock => {
                let request = self.session.answered + self.unanswered() as u64;
                self.session.locks.insert(path.to_owned(), LockRequest { request, held: false });
                self.session.awaited.insert(request, path.to_owned());
            }
            Operation::Unlock => {
                drop(self.session.locks.remove(path).map(|lock| self.session.awaited.remove(&lock.request)))
            }
            Operation::Push(_) | Operation::Pop | Operation::Emit(_) => {}
        }
        let request = self.session.request(path, op);
        self.session.unsent.push(request);
        self.session.unanswered.push_back(PendingRequest { path: path.to_owned(), attempt, size });
        self.session.backlog += size;
        Ok(())
    }

    /// Whether a write of what is shown already can stay unsent. It cannot if that rests on some other write, which
    /// may yet be refused, or if it deletes, since there may be something that this guest cannot read.
    fn is_needless(&self, path: &str, data: &Data) -> bool {
        match self.overlays.node(path) {
            Some(node) => node.mark.as_ref().is_some_and(|overlay| overlay.latest == *data),
            None => *data != Data::Nil && !self.is_covered(path),
        }
    }

    fn is_covered(&self, path: &str) -> bool {
        self.overlays.descent(path).any(|node| node.mark.is_some())
    }

    /// Shows what the host has at `path`, unless it is covered.
    fn reveal(&self, path: &str, shown: &mut VisibleTree) {
        if !self.is_covered(path) {
            shown.put(path, self.aspect(Aspect::Value, path).map(|data| data.shallow()));
        }
    }

    pub fn received(&mut self, client: &mut Client, local: &mut Local) {
        // What came with a goodbye still belongs to the connection that it ended.
        if client.is_connected() {
            self.track_connection(client, local);
        }
        if let Err(reason) = self.read_cells(&mut local.shown).and_then(|()| self.read_messages(local)) {
            client.disconnect_with(reason);
        }
        self.track_connection(client, local);
    }

    fn read_cells(&mut self, shown: &mut VisibleTree) -> Result<(), Reason> {
        let (mut touched, mut outcome) = (Vec::new(), Ok(()));
        for change in self.cells.changes() {
            let (id, old, new) = match change {
                Change::Added { id, record, .. } => (id, None, Some(&record.place)),
                Change::Changed { id, record, old, .. } => (id, Some(&old.place), Some(&record.place)),
                Change::Removed { id, record, .. } => (id, Some(&record.place), None),
            };
            if old != new {
                // A newer cell can have taken the place before the old one's removal arrives.
                if let Some(old) = old.filter(|old| self.ids[old.aspect as usize].get(&old.path) == Some(&id)) {
                    self.ids[old.aspect as usize].put(&old.path, None);
                }
                if let Some(CellKey { aspect, path }) = new {
                    match path::check(path) {
                        Ok(()) => self.ids[*aspect as usize].put(path, Some(id)),
                        Err(error) => outcome = Err(Reason::Protocol(error.to_string())),
                    }
                }
            }
            let places = old.filter(|_| old != new).into_iter().chain(new);
            touched.extend(places.filter(|place| place.aspect == Aspect::Value).map(|place| place.path.clone()));
        }
        touched.iter().for_each(|path| self.reveal(path, shown));
        outcome
    }

    fn read_messages(&mut self, local: &mut Local) -> Result<(), Reason> {
        let messages = self.pipe.messages().map(|message| lync_codec::decode(message.bytes));
        for message in messages.collect::<Vec<Result<HostMessage, DecodeError>>>() {
            match message? {
                HostMessage::Answer(count, outcome) if (1..=self.unanswered()).contains(&(count as usize)) => {
                    (1..count).for_each(|_| self.settle(Outcome::Done, local));
                    self.settle(outcome, local);
                }
                HostMessage::Answer(..) => return Err(Reason::Protocol("an answer has no request".into())),
                HostMessage::Granted(request) => {
                    let Some(path) = self.session.awaited.remove(&request) else { continue };
                    self.session.locks.insert(path.clone(), LockRequest { request, held: true });
                    local.events.push(StateEvent::Granted { path });
                }
                HostMessage::Named { from, name, payload } => {
                    local.events.push(StateEvent::Named { from: PlayerId(from), name, payload });
                }
            }
        }
        Ok(())
    }

    /// Ends the oldest unanswered request.
    fn settle(&mut self, outcome: Outcome, local: &mut Local) {
        let Some(PendingRequest { path, attempt, size }) = self.session.unanswered.pop_front() else { return };
        let request = self.session.answered;
        (self.session.answered, self.session.backlog) = (request + 1, self.session.backlog - size);
        if attempt == Some(Attempt::Write) {
            self.uncover(&path, &mut local.shown);
        }
        match (outcome, attempt) {
            (Outcome::Refused(refusal), Some(attempt)) => {
                if self.session.awaited.remove(&request).is_some() {
                    self.session.locks.remove(&path);
                }
                local.events.push(StateEvent::Refused { path, attempt, refusal });
            }
            (Outcome::Popped(item), Some(Attempt::Pop)) => local.events.push(StateEvent::Popped { path, item }),
            _ => {}
        }
    }

    fn uncover(&mut self, path: &str, shown: &mut VisibleTree) {
        if let Some(overlay) = self.overlays.get_mut(path).filter(|overlay| overlay.writes > 1) {
            overlay.writes -= 1;
            return;
        }
        self.overlays.put(path, None);
        let own: Vec<_> = shown.tree.marks(path).map(|(at, _)| at).collect();
        let ids = &self.ids[Aspect::Value as usize];
        ids.marks(path).for_each(|(at, _)| self.reveal(&at, shown));
        own.iter().filter(|at| ids.get(at).is_none()).for_each(|at| self.reveal(at, shown));
        // A write to `a.b` hides a number or text at `a`, which shows again if the host still has it.
        let put_aside = |at: &&str| ids.get(at).is_some() && shown.tree.get(at).is_none();
        let put_aside: Vec<_> = path::lineage(path).filter(put_aside).collect();
        put_aside.into_iter().for_each(|at| self.reveal(at, shown));
    }

    /// Notices that a connection has begun or ended.
    fn track_connection(&mut self, client: &Client, local: &mut Local) {
        if std::mem::replace(&mut self.connection, client.id()) == client.id() {
            return;
        }
        let refusal = Refusal::Disconnected;
        while self.unanswered() > 0 {
            self.settle(Outcome::Refused(refusal), local);
        }
        for path in std::mem::take(&mut self.session).locks.into_keys() {
            local.events.withdraw_grant(&path);
            local.events.push(StateEvent::Refused { path, attempt: Attempt::Lock, refusal });
        }
        self.me = client.player().or(client.id().map(|id| PlayerId(id.raw()))).or(self.me);
    }

    pub fn flushing(&mut self, client: &Client, local: &mut Local) {
        self.track_connection(client, local);
        let (mut batch, most) = (BitWriter::default(), self.pipe.max_reliable());
        let mut send = |batch: &mut BitWriter| {
            self.pipe.send_anyway(Way::Reliable, batch.finish()).expect("each request was checked against the limit");
            batch.clear();
        };
        for request in self.session.unsent.drain(..) {
            let before = batch.len();
            let encode = |batch: &mut BitWriter| request.encode(batch).expect("it was checked");
            encode(&mut batch);
            if batch.len().div_ceil(8) > most {
                batch.truncate(before);
                send(&mut batch);
                encode(&mut batch);
            }
        }
        if !batch.is_empty() {
            send(&mut batch);
        }
    }
}
