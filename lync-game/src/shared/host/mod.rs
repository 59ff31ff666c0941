//! The host's end, where every peer's requests are put in one order and carried out.

mod cells;
mod handouts;
mod operations;
mod quotas;

pub use quotas::Quotas;

use super::path::names;
use super::rules::{AccessList, Guests};
use super::shown::VisibleTree;
use super::state::Local;
use super::tree::Tree;
use super::wire::{ALIASES, Aspect, HostMessage, Notice, Operation, Outcome, Receipt, Request};
use super::{Data, Refusal, Rules, State, StateError, StateEvent};
use cells::Cells;
use foldhash::HashMap;
use handouts::{EndedHandouts, Handouts};
use lync_codec::{BitReader, ClientId, Source};
use lync_runtime::entry::Bucket;
use lync_runtime::entry::Relayed;
use lync_runtime::{Config, Entry, Pipe, PlayerId, Reason, Server, ServerEntry, ServerParts, ServerPipe, To, Way};
use operations::{Item, Requester};
use quotas::StorageUsage;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// What the host keeps for one connection.
struct GuestSession {
    player: PlayerId,
    aliases: Vec<Arc<str>>,
    locks_asked: u64,
    rate_limit: Bucket,
    events: Relayed,
    /// The locks that it holds or waits for.
    locks: BTreeSet<String>,
    handouts: Option<Handouts>,
    /// Whether the guest has said that nothing more can reach it here, though the connection may seem to be up.
    is_abandoned: bool,
}

pub(super) struct Host {
    pub quotas: Quotas,
    cells: Cells,
    pipe: ServerPipe,
    message_bytes: usize,
    sessions: BTreeMap<ClientId, GuestSession>,
    turnover: Option<u64>,
    /// Those who have asked for each lock, in order. The first holds it. None is empty.
    locks: HashMap<String, VecDeque<Requester>>,
    /// None is empty.
    queues: Tree<VecDeque<Item>>,
    ended_handouts: EndedHandouts,
    usage: StorageUsage,
    /// The rate that the guests have been told.
    announced_rate: usize,
    /// Players who can never come back, because their ids were those of their connections. What they owned is deleted
    /// once the game has had a `receive` after which to read it: the first `seen_leaving` of them have had that.
    departed: Vec<PlayerId>,
    seen_leaving: usize,
    now: Duration,
}

impl Host {
    pub fn new(config: &Config) -> Self {
        Self {
            quotas: Quotas::default(),
            cells: Cells::new(config),
            pipe: Pipe::server(config),
            message_bytes: config.limits.message_bytes,
            sessions: BTreeMap::new(),
            turnover: None,
            locks: HashMap::default(),
            queues: Tree::default(),
            ended_handouts: EndedHandouts::default(),
            usage: StorageUsage::default(),
            announced_rate: Quotas::default().bytes_per_second,
            departed: Vec::new(),
            seen_leaving: 0,
            now: Duration::ZERO,
        }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.cells.set.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn open(&mut self, rules: &Rules, shown: &VisibleTree) -> Result<(), StateError> {
        self.cells.adopt(AccessList::new(rules)?);
        shown.tree.marks("").for_each(|(path, mark)| self.cells.publish(Aspect::Value, &path, Some(mark.clone())));
        for path in
            self.locks.keys().cloned().chain(self.queues.marks("").map(|(path, _)| path)).collect::<BTreeSet<_>>()
        {
            self.publish(&[Aspect::Holder, Aspect::Length, Aspect::Front], &path);
        }
        Ok(())
    }

    /// Carries out a call of the host's own game.
    pub fn ask(&mut self, path: &str, op: Operation, local: &mut Local) -> Result<(), StateError> {
        self.cells.access_list.as_ref().ok_or(StateError::NotOpen)?;
        if matches!(op, Operation::Push(_) | Operation::Emit(_)) {
            let bytes = op.check_size(path, self.message_bytes)?;
            if matches!(op, Operation::Emit(_)) {
                self.pipe.check_room(&To::All.into(), bytes).map_err(|_| StateError::Backlog)?;
            }
        }
        if let Ok(Outcome::Popped(item)) = self.perform(Requester::HOST, path, op, local) {
            local.events.push(StateEvent::Popped { path: path.to_owned(), item });
        }
        Ok(())
    }

    pub fn lock_state(&self, path: &str) -> Option<bool> {
        self.locks.get(path)?.iter().position(|requester| requester.client.is_none()).map(|place| place == 0)
    }

    /// What a lock or a queue shows of itself.
    pub fn aspect(&self, aspect: Aspect, path: &str) -> Option<Data> {
        Some(match aspect {
            Aspect::Value => return None,
            Aspect::Holder => Data::Int(self.locks.get(path)?.front()?.player.0.into()),
            Aspect::Length => Data::Int(self.queues.get(path)?.len() as i128),
            Aspect::Front => self.queues.get(path)?.front()?.data.clone(),
        })
    }

    fn publish(&mut self, aspects: &[Aspect], path: &str) {
        aspects.iter().for_each(|&aspect| self.cells.publish(aspect, path, self.aspect(aspect, path)));
    }

    pub fn received(&mut self, server: &mut Server, local: &mut Local) {
        self.update(server, local);
        self.seen_leaving = self.departed.len();
    }

    /// The game may have let guests in or put them out since `receive`, or have changed the quotas.
    pub fn flushing(&mut self, server: &mut Server, local: &mut Local) {
        self.update(server, local);
        let seen_leaving = std::mem::take(&mut self.seen_leaving);
        for player in self.departed.drain(..seen_leaving).collect::<Vec<_>>() {
            self.delete_owned(player, &mut local.shown);
        }
        if self.announced_rate != self.quotas.bytes_per_second {
            self.announced_rate = self.quotas.bytes_per_second;
            self.notify(To::All, &Notice::Rate(self.announced_rate as u64));
        }
    }

    /// Deletes the values and queues at and under each path that this player alone may write.
    fn delete_owned(&mut self, player: PlayerId, shown: &mut VisibleTree) {
        let Some(access_list) = &self.cells.access_list else { return };
        let mut paths = Vec::new();
        for pattern in access_list.owned_patterns(player) {
            paths.extend(shown.tree.matching(names(&pattern)));
            paths.extend(self.queues.matching(names(&pattern)));
        }
        paths.retain(|path| access_list.writers(path) == Guests::One(player));
        for handouts in &mut self.ended_handouts.0 {
            handouts.void(|queue| access_list.writers(queue) == Guests::One(player));
        }
        for path in paths {
            self.write(Requester::HOST, &path, None, shown).expect("the host is never refused");
            for queue in self.queues.marks(&path).map(|(queue, _)| queue).collect::<Vec<_>>() {
                self.clear_queue(&queue);
            }
        }
    }

    /// Handles joins, then requests, then leaves. In that order, the last writes of a guest who has left still count.
    fn update(&mut self, server: &mut Server, local: &mut Local) {
        self.now = server.now();
        let turned = |host: &Self, server: &Server| host.turnover != Some(server.turnover());
        if turned(self, server) {
            server.clients().for_each(|client| self.admit(client, server));
        }
        let batches: Vec<_> = self.pipe.messages().map(|(client, message)| (client, message.bytes.to_vec())).collect();
        for (client, batch) in batches {
            if let Err(reason) = self.read_batch(client, &batch, server, local) {
                server.disconnect(client, reason);
                self.dismiss(client, server, local);
            }
        }
        if turned(self, server) {
            self.turnover = Some(server.turnover());
            let gone: Vec<_> = self.sessions.keys().copied().filter(|&client| !server.is_connected(client)).collect();
            gone.into_iter().for_each(|client| self.dismiss(client, server, local));
        }
    }

    fn admit(&mut self, client: ClientId, server: &Server) {
        if self.sessions.contains_key(&client) {
            return;
        }
        let player = server.player(client).unwrap_or(PlayerId(client.raw()));
        self.cells.set.audience(Guests::One(player), client);
        self.sessions.insert(client, GuestSession::new(player));
        if self.announced_rate != Quotas::default().bytes_per_second {
            self.notify(client, &Notice::Rate(self.announced_rate as u64));
        }
    }

    fn dismiss(&mut self, client: ClientId, server: &Server, local: &mut Local) {
        let Some(session) = self.sessions.remove(&client) else { return };
        for path in &session.locks {
            self.unlock(Some(client), path, local);
        }
        if let Some(handouts) = session.handouts {
            self.ended_handouts.add(handouts);
        }
        if !server.config().approval {
            self.departed.push(session.player);
        }
    }

    fn read_receipt(&mut self, client: ClientId, receipt: &Receipt, server: &Server) {
        let Some(session) = self.sessions.get_mut(&client) else { return };
        if !receipt.is_final {
            let handouts = session.handouts.get_or_insert_with(|| Handouts::new(receipt.key, session.player));
            return handouts.confirm(receipt.arrived);
        }
        let player = server.config().approval.then_some(session.player);
        let is_it = |handouts: &Handouts| handouts.is_settled_by(receipt, player);
        let handouts = match self.sessions.values_mut().find(|session| session.handouts.as_ref().is_some_and(is_it)) {
            Some(session) => {
                session.is_abandoned = true;
                session.handouts.take()
            }
            None => self.ended_handouts.take(is_it),
        };
        for (path, item) in handouts.into_iter().flat_map(|handouts| handouts.undelivered(receipt)) {
            self.put_back(&path, item);
        }
    }

    fn read_batch(&mut self, client: ClientId, batch: &[u8], server: &Server, local: &mut Local) -> Result<(), Reason> {
        if let Some(receipt) = Receipt::from_message(batch)? {
            self.read_receipt(client, &receipt, server);
            return Ok(());
        }
        let (mut input, mut count) = (BitReader::new(batch), 0);
        // A request is longer than any padding.
        while input.remaining() >= 8 {
            let Some(session) = self.sessions.get_mut(&client) else { return Ok(()) };
            let before = input.remaining();
            let (alias, path, op) = Request::read(&mut input)?;
            let path = session.resolve(alias.into(), path)?;
            let requester = Requester { client: Some(client), player: session.player, ticket: session.locks_asked };
            session.locks_asked += u64::from(matches!(op, Operation::Lock));
            count += 1;

            // An alias of a few bytes can stand for a long path, so the rate limit comes before the costlier checks.
            let outcome = match op {
                Operation::Unlock => self.perform(requester, &path, op, local),
                // The item would go nowhere.
                Operation::Pop if session.is_abandoned || !server.is_connected(client) => Err(Refusal::Disconnected),
                _ if !session.try_spend(&op, &path, (before - input.remaining()) / 8, self.now, &self.quotas) => {
                    Err(Refusal::TooFast)
                }
                _ => {
                    let checked = op.check(&path).and_then(|()| op.check_size(&path, self.message_bytes));
                    checked.map_err(|error| Reason::Protocol(error.to_string()))?;
                    self.perform(requester, &path, op, local)
                }
            };
            match outcome.unwrap_or_else(Outcome::Refused) {
                Outcome::Done => {}
                outcome => self.send(client, HostMessage::Answer(std::mem::take(&mut count), outcome)),
            }
        }
        if count > 0 {
            self.send(client, HostMessage::Answer(count, Outcome::Done));
        }
        Ok(input.finish()?)
    }

    fn send(&mut self, to: impl Into<To>, message: HostMessage) {
        self.notify(to, &Notice::Message(message));
    }

    fn notify(&mut self, to: impl Into<To>, notice: &Notice) {
        let bytes = lync_codec::encode(notice).expect("its data was checked");
        // A guest needs its rate before the state, which can take long to arrive.
        let way = if matches!(notice, Notice::Rate(_)) { Way::Urgent } else { Way::Reliable };
        self.pipe.send_anyway(to.into(), way, &bytes).expect("its request was checked against the limit");
    }
}

impl GuestSession {
    fn new(player: PlayerId) -> Self {
        Self {
            player,
            aliases: Vec::new(),
            locks_asked: 0,
            rate_limit: Bucket::default(),
            events: Relayed::default(),
            locks: BTreeSet::new(),
            handouts: None,
            is_abandoned: false,
        }
    }

    /// Counts a request that took `bytes` on the wire against the guest's rates, if they have room for it.
    fn try_spend(&mut self, op: &Operation, path: &str, bytes: usize, now: Duration, quotas: &Quotas) -> bool {
        let (size, rate) = (op.size(path) as u64, quotas.rate());
        self.rate_limit.has_room(size, now, rate)
            && (!matches!(op, Operation::Emit(_)) || self.events.admits(bytes + path.len(), now, rate.amount))
            && self.rate_limit.try_spend(size, now, rate)
    }

    fn resolve(&mut self, alias: usize, path: Option<String>) -> Result<Arc<str>, Reason> {
        if let Some(path) = path {
            match self.aliases.get_mut(alias) {
                Some(old) => *old = path.into(),
                None if alias < ALIASES => self.aliases.push(path.into()),
                None => {}
            }
        }
        self.aliases.get(alias).cloned().ok_or_else(|| Reason::Protocol("a request names no known path".into()))
    }
}

impl Requester {
    const HOST: Self = Self { client: None, player: State::HOST, ticket: 0 };
}
