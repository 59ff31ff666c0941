//! A guest's end: the host's cells, with the guest's own unanswered writes laid over them.
//!
//! An unanswered write *covers* its path and all under it, and the host's news of a covered path is kept but not
//! shown. Answers come in order and after the state of their flush, so when the last cover of a path is lifted, the
//! host's cells are right for it whether the write was taken or refused. Nothing is ever replayed.

use super::shown::Shown;
use super::state::Local;
use super::tree::Tree;
use super::wire::{ALIASES, Aspect, Cell, Deed, Notice, Outcome, Place, Request};
use super::{Attempt, Data, Refusal, State, StateError, StateEvent, path};
use foldhash::HashMap;
use lync_codec::{BitWriter, ClientId, Codec, DecodeError};
use lync_runtime::{
    Change, Client, ClientEntry, ClientParts, ClientPipe, Entry, Pipe, PlayerId, Reason, Set, View, Way,
};
use std::collections::{BTreeMap, VecDeque};

struct Cover {
    writes: usize,
    latest: Data,
}

struct Unanswered {
    path: String,
    attempt: Option<Attempt>,
    size: usize,
}

struct Claim {
    request: u64,
    held: bool,
}

/// All that ends with a connection.
#[derive(Default)]
struct Stay {
    aliases: HashMap<String, u16>,
    /// The path of each alias. Once all are taken, they are given out again in turn.
    aliased: Vec<String>,
    aliases_given: usize,
    unsent: Vec<Request>,
    unanswered: VecDeque<Unanswered>,
    backlog: usize,
    answered: u64,
    locks: BTreeMap<String, Claim>,
    /// The path of each request for a lock that is neither granted nor given up.
    awaited: HashMap<u64, String>,
}

impl Stay {
    fn request(&mut self, path: &str, deed: Deed) -> Request {
        if let Some(&alias) = self.aliases.get(path) {
            return Request { alias, path: None, deed };
        }
        let index = self.aliases_given % ALIASES;
        self.aliases_given += 1;
        match self.aliased.get_mut(index) {
            Some(old) => drop(self.aliases.remove(&std::mem::replace(old, path.to_owned()))),
            None => self.aliased.push(path.to_owned()),
        }
        self.aliases.insert(path.to_owned(), index as u16);
        Request { alias: index as u16, path: Some(path.to_owned()), deed }
    }
}

pub(super) struct Guest {
    pub me: Option<PlayerId>,
    cells: View<Cell>,
    pipe: ClientPipe,
    /// The id of the cell at each path, for each [`Aspect`].
    ids: [Tree<i64>; 4],
    covers: Tree<Cover>,
    connection: Option<ClientId>,
    stay: Stay,
}

impl Guest {
    pub fn new() -> Self {
        let (me, ids, covers, connection, stay) = Default::default();
        Self { me, cells: Set::<Cell>::client(), pipe: Pipe::client(), ids, covers, connection, stay }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.cells.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn unanswered(&self) -> usize {
        self.stay.unanswered.len()
    }

    pub fn standing(&self, path: &str) -> Option<bool> {
        self.stay.locks.get(path).map(|claim| claim.held)
    }

    pub fn aspect(&self, aspect: Aspect, path: &str) -> Option<Data> {
        Some(self.cells.get(*self.ids[aspect as usize].get(path)?)?.data.clone())
    }

    pub fn ask(&mut self, path: &str, deed: Deed, shown: &mut Shown) -> Result<(), StateError> {
        self.connection.ok_or(StateError::NotConnected)?;
        deed.check_size(path, self.pipe.max_reliable())?;
        let (attempt, size) = (deed.attempt(), deed.size(path));
        if attempt.is_some() && self.stay.backlog + size > State::MAX_BACKLOG {
            return Err(StateError::Backlog);
        }
        match &deed {
            Deed::Write(data) => {
                let edits = shown.plan(path, data);
                if edits.is_empty() && self.is_needless(path, data) {
                    return Ok(());
                }
                edits.into_iter().for_each(|edit| shown.put(&edit.path, edit.mark));
                let writes = self.covers.get(path).map_or(0, |cover| cover.writes) + 1;
                self.covers.put(path, Some(Cover { writes, latest: data.clone() }));
            }
            Deed::Lock => {
                let request = self.stay.answered + self.unanswered() as u64;
                self.stay.locks.insert(path.to_owned(), Claim { request, held: false });
                self.stay.awaited.insert(request, path.to_owned());
            }
            Deed::Unlock => drop(self.stay.locks.remove(path).map(|claim| self.stay.awaited.remove(&claim.request))),
            Deed::Push(_) | Deed::Pop | Deed::Emit(_) => {}
        }
        let request = self.stay.request(path, deed);
        self.stay.unsent.push(request);
        self.stay.unanswered.push_back(Unanswered { path: path.to_owned(), attempt, size });
        self.stay.backlog += size;
        Ok(())
    }

    /// Whether a write of what is shown already can stay unsent. It cannot if that rests on some other write, which
    /// may yet be refused, or if it deletes, since there may be something that this guest cannot read.
    fn is_needless(&self, path: &str, data: &Data) -> bool {
        match self.covers.node(path) {
            Some(node) => node.mark.as_ref().is_some_and(|cover| cover.latest == *data),
            None => *data != Data::Nil && !self.is_covered(path),
        }
    }

    fn is_covered(&self, path: &str) -> bool {
        self.covers.descent(path).any(|node| node.mark.is_some())
    }

    /// Shows what the host has at `path`, unless it is covered.
    fn reveal(&self, path: &str, shown: &mut Shown) {
        if !self.is_covered(path) {
            shown.put(path, self.aspect(Aspect::Value, path).map(|data| data.shallow()));
        }
    }

    pub fn received(&mut self, client: &mut Client, local: &mut Local) {
        // What came with a goodbye still belongs to the connection that it ended.
        if client.is_connected() {
            self.follow(client, local);
        }
        if let Err(reason) = self.read_cells(&mut local.shown).and_then(|()| self.read_notices(local)) {
            client.disconnect_with(reason);
        }
        self.follow(client, local);
    }

    fn read_cells(&mut self, shown: &mut Shown) -> Result<(), Reason> {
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
                if let Some(Place { aspect, path }) = new {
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

    fn read_notices(&mut self, local: &mut Local) -> Result<(), Reason> {
        let notices = self.pipe.messages().map(|message| lync_codec::decode(message.bytes));
        for notice in notices.collect::<Vec<Result<Notice, DecodeError>>>() {
            match notice? {
                Notice::Answer(count, outcome) if (1..=self.unanswered()).contains(&(count as usize)) => {
                    (1..count).for_each(|_| self.settle(Outcome::Done, local));
                    self.settle(outcome, local);
                }
                Notice::Answer(..) => return Err(Reason::Protocol("an answer has no request".into())),
                Notice::Granted(request) => {
                    let Some(path) = self.stay.awaited.remove(&request) else { continue };
                    self.stay.locks.insert(path.clone(), Claim { request, held: true });
                    local.events.push(StateEvent::Granted { path });
                }
                Notice::Named { from, name, payload } => {
                    local.events.push(StateEvent::Named { from: PlayerId(from), name, payload });
                }
            }
        }
        Ok(())
    }

    /// Ends the oldest unanswered request.
    fn settle(&mut self, outcome: Outcome, local: &mut Local) {
        let Some(Unanswered { path, attempt, size }) = self.stay.unanswered.pop_front() else { return };
        let request = self.stay.answered;
        (self.stay.answered, self.stay.backlog) = (request + 1, self.stay.backlog - size);
        if attempt == Some(Attempt::Write) {
            self.uncover(&path, &mut local.shown);
        }
        match (outcome, attempt) {
            (Outcome::Refused(refusal), Some(attempt)) => {
                if self.stay.awaited.remove(&request).is_some() {
                    self.stay.locks.remove(&path);
                }
                local.events.push(StateEvent::Refused { path, attempt, refusal });
            }
            (Outcome::Popped(item), Some(Attempt::Pop)) => local.events.push(StateEvent::Popped { path, item }),
            _ => {}
        }
    }

    fn uncover(&mut self, path: &str, shown: &mut Shown) {
        if let Some(cover) = self.covers.get_mut(path).filter(|cover| cover.writes > 1) {
            cover.writes -= 1;
            return;
        }
        self.covers.put(path, None);
        let own: Vec<_> = shown.tree.marks(path).map(|(at, _)| at).collect();
        let ids = &self.ids[Aspect::Value as usize];
        ids.marks(path).for_each(|(at, _)| self.reveal(&at, shown));
        own.iter().filter(|at| ids.get(at).is_none()).for_each(|at| self.reveal(at, shown));
        // The write may have put aside a number or text on its way.
        let put_aside = |at: &&str| ids.get(at).is_some() && shown.tree.get(at).is_none();
        let put_aside: Vec<_> = path::lineage(path).filter(put_aside).collect();
        put_aside.into_iter().for_each(|at| self.reveal(at, shown));
    }

    /// Notices that a connection has begun or ended.
    fn follow(&mut self, client: &Client, local: &mut Local) {
        if std::mem::replace(&mut self.connection, client.id()) == client.id() {
            return;
        }
        let refusal = Refusal::Disconnected;
        while self.unanswered() > 0 {
            self.settle(Outcome::Refused(refusal), local);
        }
        for path in std::mem::take(&mut self.stay).locks.into_keys() {
            local.events.withdraw_grant(&path);
            local.events.push(StateEvent::Refused { path, attempt: Attempt::Lock, refusal });
        }
        self.me = client.player().or(client.id().map(|id| PlayerId(id.raw()))).or(self.me);
    }

    pub fn flushing(&mut self, client: &Client, local: &mut Local) {
        self.follow(client, local);
        let (mut batch, most) = (BitWriter::default(), self.pipe.max_reliable());
        let mut send = |batch: &mut BitWriter| {
            self.pipe.send(Way::Reliable, batch.finish()).expect("each request was checked against the limit");
            batch.clear();
        };
        for request in self.stay.unsent.drain(..) {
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
