//! The host's end, where every peer's requests are put in one order and carried out.

mod cells;
mod operations;
mod quotas;

pub use quotas::Quotas;

use super::rules::{AccessList, Guests};
use super::shown::VisibleTree;
use super::state::Local;
use super::wire::{ALIASES, Aspect, HostMessage, Operation, Outcome, Request};
use super::{Data, Refusal, Rules, State, StateError, StateEvent};
use cells::Cells;
use foldhash::HashMap;
use lync_codec::{BitReader, ClientId, Codec, Source};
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
    requests: u64,
    rate_limit: Bucket,
    events: Relayed,
    /// The locks that it holds or waits for.
    locks: BTreeSet<String>,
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
    queues: HashMap<String, VecDeque<Item>>,
    usage: StorageUsage,
    now: Duration,
}

impl Host {
    pub fn new(config: &Config) -> Self {
        let (quotas, sessions, turnover, locks, queues, usage, now) = Default::default();
        let (cells, pipe, message_bytes) = (Cells::new(config), Pipe::server(config), config.limits.message_bytes);
        Self { quotas, cells, pipe, message_bytes, sessions, turnover, locks, queues, usage, now }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.cells.set.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn open(&mut self, rules: &Rules, shown: &VisibleTree) -> Result<(), StateError> {
        self.cells.adopt(AccessList::new(rules)?);
        shown.tree.marks("").for_each(|(path, mark)| self.cells.publish(Aspect::Value, &path, Some(mark.clone())));
        for path in self.locks.keys().chain(self.queues.keys()).cloned().collect::<BTreeSet<_>>() {
            self.publish(&[Aspect::Holder, Aspect::Length, Aspect::Front], &path);
        }
        Ok(())
    }

    /// Carries out a call of the host's own game.
    pub fn ask(&mut self, path: &str, op: Operation, local: &mut Local) -> Result<(), StateError> {
        self.cells.access_list.as_ref().ok_or(StateError::NotOpen)?;
        if matches!(op, Operation::Push(_) | Operation::Emit(_)) {
            op.check_size(path, self.message_bytes)?;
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

    /// Handles joins, then requests, then leaves. In that order, the last writes of a guest who has left still count.
    pub fn update(&mut self, server: &mut Server, local: &mut Local) {
        self.now = server.now();
        let turned = |host: &Self, server: &Server| host.turnover != Some(server.turnover());
        if turned(self, server) {
            server.clients().for_each(|client| self.admit(client, server));
        }
        let batches: Vec<_> = self.pipe.messages().map(|(client, message)| (client, message.bytes.to_vec())).collect();
        for (client, batch) in batches {
            if let Err(reason) = self.read_batch(client, &batch, server, local) {
                server.disconnect(client, reason);
                self.dismiss(client, local);
            }
        }
        if turned(self, server) {
            self.turnover = Some(server.turnover());
            let gone: Vec<_> = self.sessions.keys().copied().filter(|&client| !server.is_connected(client)).collect();
            gone.into_iter().for_each(|client| self.dismiss(client, local));
        }
    }

    fn admit(&mut self, client: ClientId, server: &Server) {
        self.sessions.entry(client).or_insert_with(|| {
            let player = server.player(client).unwrap_or(PlayerId(client.raw()));
            self.cells.set.audience(Guests::One(player), client);
            let (aliases, requests, rate_limit, events, locks) = Default::default();
            GuestSession { player, aliases, requests, rate_limit, events, locks }
        });
    }

    fn dismiss(&mut self, client: ClientId, local: &mut Local) {
        let locks = self.sessions.remove(&client).map(|session| session.locks);
        locks.iter().flatten().for_each(|path| self.unlock(Some(client), path, local));
    }

    fn read_batch(&mut self, client: ClientId, batch: &[u8], server: &Server, local: &mut Local) -> Result<(), Reason> {
        let (mut input, mut count) = (BitReader::new(batch), 0);
        // A request is longer than any padding.
        while input.remaining() >= 8 {
            let Some(session) = self.sessions.get_mut(&client) else { return Ok(()) };
            let before = input.remaining();
            let Request { alias, path, deed: op } = Request::decode(&mut input)?;
            let path = session.resolve(alias.into(), path)?;
            let requester = Requester { client: Some(client), player: session.player, request: session.requests };
            (session.requests, count) = (session.requests + 1, count + 1);

            // An alias of a few bytes can stand for a long path, so the rate limit comes before the costlier checks.
            let outcome = match op {
                Operation::Unlock => self.perform(requester, &path, op, local),
                // The item would go nowhere.
                Operation::Pop if !server.is_connected(client) => Err(Refusal::Disconnected),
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
                outcome => self.send(client, &HostMessage::Answer(std::mem::take(&mut count), outcome)),
            }
        }
        if count > 0 {
            self.send(client, &HostMessage::Answer(count, Outcome::Done));
        }
        Ok(input.finish()?)
    }

    fn send(&mut self, to: impl Into<To>, message: &HostMessage) {
        let bytes = lync_codec::encode(message).expect("its data was checked");
        self.pipe.send_anyway(to.into(), Way::Reliable, &bytes).expect("its request was checked against the limit");
    }
}

impl GuestSession {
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
    const HOST: Self = Self { client: None, player: State::HOST, request: 0 };
}
