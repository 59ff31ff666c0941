//! A guest's end: the host's cells, with the guest's own unanswered writes laid over them.
//!
//! An unanswered write is an overlay on its path and all under it. The host's changes to such a path are stored but not
//! shown. Answers come in order, and after the state of their flush. So when a path's last write is answered, the
//! host's cells are up to date for it, whether the write was taken or refused, and no write has to be applied again.

use super::outbox::{Call, Outbox, SentCall};
use super::shown::VisibleTree;
use super::state::Local;
use super::tree::Tree;
use super::wire::{Aspect, Cell, CellKey, HostMessage, Notice, Operation, Outcome, Receipt, ReceiptKey};
use super::{Attempt, Data, Refusal, State, StateError, StateEvent, path};
use foldhash::HashMap;
use lync_codec::{ClientId, DecodeError};
use lync_runtime::{
    Change, Client, ClientEntry, ClientParts, ClientPipe, Entry, Pipe, PlayerId, Reason, Set, View, Way,
};
use std::collections::{BTreeMap, VecDeque};

/// For how many earlier connections a guest says which popped items arrived.
const MAX_FINAL_RECEIPTS: usize = 8;

/// The unanswered writes to one path.
struct Overlay {
    writes: usize,
    latest: Option<Data>,
}

struct LockRequest {
    ticket: u64,
    held: bool,
}

/// The state of one connection, which is dropped when that ends.
#[derive(Default)]
struct Session {
    outbox: Outbox,
    sent: VecDeque<SentCall>,
    sent_size: usize,
    /// How many of the game's calls are in the outbox or sent.
    unanswered: usize,
    /// Whether the host's cells have all arrived. Until then some may be left from an earlier connection.
    is_synced: bool,
    locks: BTreeMap<String, LockRequest>,
    /// The path of each of those by its ticket, which is how many locks had been asked for before it.
    tickets: HashMap<u64, String>,
    locks_asked: u64,
    locks_answered: u64,
    /// What has arrived of the items that were popped, if any were.
    receipt: Option<Receipt>,
    /// The receipts for the next flush.
    unsent_receipts: Vec<Receipt>,
}

impl Session {
    /// Whether a call of this size is within the backlog, if need be after merging.
    fn has_room(&mut self, size: usize) -> bool {
        let room = State::MAX_BACKLOG.saturating_sub(self.sent_size);
        if self.outbox.size + size > room {
            self.outbox.make_room();
        }
        self.outbox.size + size <= room
    }

    /// Whether more calls had better wait here, where they can merge, than behind those that are on their way. When
    /// none is, the queue is other entries' and may never be empty.
    fn is_congested(&self, client: &Client) -> bool {
        self.sent_size > State::MAX_BACKLOG / 2 || !self.sent.is_empty() && client.queued_bytes() > 0
    }

    /// What the host must be told if the connection ends now, while an item may be on its way.
    fn final_receipt(&self) -> Option<Receipt> {
        let awaits_an_item = self.sent.iter().any(|call| call.attempt == Some(Attempt::Pop));
        self.receipt.filter(|_| awaits_an_item).map(|receipt| Receipt { is_final: true, ..receipt })
    }

    fn forget_lock(&mut self, ticket: u64) -> Option<String> {
        let path = self.tickets.remove(&ticket)?;
        self.locks.remove(&path);
        Some(path)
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
    /// The receipts of earlier connections that ended before a pop was answered. Each new connection sends them, since
    /// any one may break first or be to another host.
    final_receipts: VecDeque<Receipt>,
}

impl Guest {
    pub fn new() -> Self {
        let (me, ids, overlays, connection, session, final_receipts) = Default::default();
        Self {
            me,
            cells: Set::<Cell>::client(),
            pipe: Pipe::client(),
            ids,
            overlays,
            connection,
            session,
            final_receipts,
        }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.cells.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn unanswered(&self) -> usize {
        self.session.unanswered
    }

    pub fn lock_state(&self, path: &str) -> Option<bool> {
        self.session.locks.get(path).map(|lock| lock.held)
    }

    pub fn aspect(&self, aspect: Aspect, path: &str) -> Option<Data> {
        Some(self.cells.get(*self.ids[aspect as usize].get(path)?)?.data.clone())
    }

    pub fn ask(&mut self, path: &str, op: Operation, shown: &mut VisibleTree) -> Result<(), StateError> {
        self.connection.ok_or(StateError::NotConnected)?;
        let (bytes, size) = (op.check_size(path, self.pipe.max_reliable())?, op.size(path));
        if op.attempt().is_some() && !self.session.has_room(size) {
            return Err(StateError::Backlog);
        }
        match &op {
            Operation::Write(data) => {
                let edits = shown.plan(path, data.as_ref());
                if edits.is_empty() && self.is_needless(path, data) {
                    return Ok(());
                }
                edits.into_iter().for_each(|edit| shown.put(&edit.path, edit.mark));
                let writes = self.overlays.get(path).map_or(0, |overlay| overlay.writes) + 1;
                self.overlays.put(path, Some(Overlay { writes, latest: data.clone() }));
            }
            Operation::Lock => {
                let ticket = self.session.locks_asked;
                self.session.locks_asked += 1;
                self.session.locks.insert(path.to_owned(), LockRequest { ticket, held: false });
                self.session.tickets.insert(ticket, path.to_owned());
            }
            Operation::Unlock => {
                if let Some(lock) = self.session.locks.remove(path) {
                    self.session.tickets.remove(&lock.ticket);
                }
            }
            Operation::Pop if self.session.receipt.is_none() => {
                let receipt = Receipt { key: ReceiptKey::generate(), arrived: 0, is_final: false };
                self.session.receipt = Some(receipt);
                self.session.unsent_receipts.push(receipt);
            }
            Operation::Push(_) | Operation::Pop | Operation::Emit(_) => {}
        }
        self.session.outbox.push(Call { path: path.to_owned(), op, size, bytes, count: 1 }, self.pipe.max_reliable());
        self.session.unanswered += 1;
        Ok(())
    }

    /// Whether a write of what is shown already can stay unsent. It cannot if that rests on some other write, which
    /// may yet be refused, or on an earlier connection. Nor can it if it deletes, since there may be something that
    /// this guest cannot read.
    fn is_needless(&self, path: &str, data: &Option<Data>) -> bool {
        match self.overlays.node(path) {
            Some(node) => node.mark.as_ref().is_some_and(|overlay| overlay.latest == *data),
            None => self.session.is_synced && !matches!(data, None | Some(Data::Nil)) && !self.is_covered(path),
        }
    }

    fn is_covered(&self, path: &str) -> bool {
        self.overlays.mark.is_some()
            || self.overlays.has_children() && self.overlays.descent(path).any(|node| node.mark.is_some())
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
        self.session.is_synced |= client.is_connected() && client.is_synced();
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
        for notice in messages.collect::<Vec<Result<Notice, DecodeError>>>() {
            match notice? {
                Notice::Message(message) => self.read_message(message, local)?,
                Notice::Broken(ticket) => {
                    if let Some(path) = self.session.forget_lock(ticket) {
                        local.events.lock_broken(path);
                    }
                }
                Notice::Rate(bytes_per_second) => self.session.outbox.bytes_per_second = bytes_per_second,
            }
        }
        Ok(())
    }

    fn read_message(&mut self, message: HostMessage, local: &mut Local) -> Result<(), Reason> {
        match message {
            HostMessage::Answer(count, outcome) if (1..=self.session.sent.len()).contains(&(count as usize)) => {
                (1..count).for_each(|_| self.settle(Outcome::Done, local));
                self.settle(outcome, local);
            }
            HostMessage::Answer(..) => return Err(Reason::Protocol("an answer has no request".into())),
            HostMessage::Granted(ticket) => {
                if let Some(path) = self.session.tickets.get(&ticket) {
                    self.session.locks.insert(path.clone(), LockRequest { ticket, held: true });
                    local.events.push(StateEvent::Granted { path: path.clone() });
                }
            }
            HostMessage::Named { from, name, payload } => {
                local.events.push(StateEvent::Named { from: PlayerId(from), name, payload });
            }
        }
        Ok(())
    }

    /// Ends the oldest call that was sent.
    fn settle(&mut self, outcome: Outcome, local: &mut Local) {
        if let Some(call) = self.session.sent.pop_front() {
            self.session.sent_size -= call.size;
            self.conclude(call, outcome, local);
        }
    }

    fn conclude(&mut self, SentCall { path, attempt, count, .. }: SentCall, outcome: Outcome, local: &mut Local) {
        self.session.unanswered -= count;
        if attempt == Some(Attempt::Lock) {
            if matches!(outcome, Outcome::Refused(_)) {
                self.session.forget_lock(self.session.locks_answered);
            }
            self.session.locks_answered += 1;
        }
        if attempt == Some(Attempt::Write) {
            self.uncover(&path, count, &mut local.shown);
        }
        match (outcome, attempt) {
            (Outcome::Refused(refusal), Some(attempt)) => {
                local.events.push(StateEvent::Refused { path, attempt, refusal });
            }
            (Outcome::Popped(item), Some(Attempt::Pop)) => {
                if let Some(receipt) = self.session.receipt.as_mut().filter(|_| item.is_some()) {
                    receipt.arrived += 1;
                    self.session.unsent_receipts.retain(|unsent| unsent.is_final);
                    self.session.unsent_receipts.push(*receipt);
                }
                local.events.push(StateEvent::Popped { path, item });
            }
            _ => {}
        }
    }

    fn uncover(&mut self, path: &str, writes: usize, shown: &mut VisibleTree) {
        if let Some(overlay) = self.overlays.get_mut(path).filter(|overlay| overlay.writes > writes) {
            overlay.writes -= writes;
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
    #[inline]
    fn track_connection(&mut self, client: &Client, local: &mut Local) {
        if std::mem::replace(&mut self.connection, client.id()) != client.id() {
            self.change_connection(client, local);
        }
    }

    #[cold]
    fn change_connection(&mut self, client: &Client, local: &mut Local) {
        if let Some(receipt) = self.session.final_receipt() {
            self.final_receipts.truncate(MAX_FINAL_RECEIPTS - 1);
            self.final_receipts.push_front(receipt);
        }
        let refusal = Refusal::Disconnected;
        let (sent, outbox) = (std::mem::take(&mut self.session.sent), std::mem::take(&mut self.session.outbox));
        for call in sent.into_iter().chain(outbox.into_calls()) {
            self.conclude(call, Outcome::Refused(refusal), local);
        }
        for path in std::mem::take(&mut self.session).locks.into_keys() {
            local.events.withdraw_grant(&path);
            local.events.push(StateEvent::Refused { path, attempt: Attempt::Lock, refusal });
        }
        if client.is_connected() {
            self.session.unsent_receipts.extend(&self.final_receipts);
        }
        self.me = client.player().or(client.id().map(|id| PlayerId(id.raw()))).or(self.me);
    }

    pub fn flushing(&mut self, client: &Client, local: &mut Local) {
        self.track_connection(client, local);
        self.send_receipts();
        if !self.session.is_congested(client) {
            while self.session.outbox.is_ready(client.now()) {
                self.send_batch(client);
            }
        }
        self.session.outbox.hold();
    }

    /// Calls that have had to wait go ahead of the goodbye.
    pub fn leaving(&mut self, client: &Client, local: &mut Local) {
        self.track_connection(client, local);
        self.send_receipts();
        while self.send_batch(client) {}
        self.session.unsent_receipts.extend(self.session.final_receipt());
        self.send_receipts();
    }

    fn send_receipts(&mut self) {
        for receipt in self.session.unsent_receipts.drain(..) {
            // Under a limit on messages that is too small even for this, the host keeps no items.
            self.pipe.send_anyway(Way::Reliable, &receipt.to_message()).ok();
        }
    }

    /// Returns whether there was one.
    fn send_batch(&mut self, client: &Client) -> bool {
        let Session { outbox, sent, sent_size, .. } = &mut self.session;
        let note = |call: SentCall| {
            *sent_size += call.size;
            sent.push_back(call);
        };
        let Some(message) = outbox.take(client.now(), note) else { return false };
        self.pipe.send_anyway(Way::Reliable, &message).expect("each batch was kept within the limit");
        true
    }
}
