//! The host's end, where every peer's requests are put in one order and carried out.

mod cells;
mod deeds;
mod quotas;

pub use quotas::Quotas;

use super::rules::{Charter, Guests};
use super::shown::Shown;
use super::state::Local;
use super::wire::{ALIASES, Aspect, Deed, Notice, Outcome, Request};
use super::{Data, Refusal, Rules, State, StateError, StateEvent};
use crate::relayed::Relayed;
use cells::Cells;
use deeds::{Asker, Item};
use foldhash::HashMap;
use lync_codec::{BitReader, ClientId, Codec, Source};
use lync_runtime::__private::Bucket;
use lync_runtime::{Config, Entry, Pipe, PlayerId, Reason, Server, ServerEntry, ServerParts, ServerPipe, To, Way};
use quotas::Ledger;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// What the host keeps for one connection.
struct Visit {
    player: PlayerId,
    aliases: Vec<Arc<str>>,
    requests: u64,
    pace: Bucket,
    events: Relayed,
    /// The locks that it holds or waits for.
    locks: BTreeSet<String>,
}

pub(super) struct Host {
    pub quotas: Quotas,
    cells: Cells,
    pipe: ServerPipe,
    message_bytes: usize,
    visits: BTreeMap<ClientId, Visit>,
    turnover: Option<u64>,
    /// The line for each lock, with its holder first. None is empty.
    locks: HashMap<String, VecDeque<Asker>>,
    /// None is empty.
    queues: HashMap<String, VecDeque<Item>>,
    ledger: Ledger,
    now: Duration,
}

impl Host {
    pub fn new(config: &Config) -> Self {
        let (quotas, visits, turnover, locks, queues, ledger, now) = Default::default();
        let (cells, pipe, message_bytes) = (Cells::new(config), Pipe::server(config), config.limits.message_bytes);
        Self { quotas, cells, pipe, message_bytes, visits, turnover, locks, queues, ledger, now }
    }

    pub fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.cells.set.parts(parts);
        self.pipe.parts(parts);
    }

    pub fn open(&mut self, rules: &Rules, shown: &Shown) -> Result<(), StateError> {
        self.cells.adopt(Charter::new(rules)?);
        shown.tree.marks("").for_each(|(path, mark)| self.cells.publish(Aspect::Value, &path, Some(mark.clone())));
        for path in self.locks.keys().chain(self.queues.keys()).cloned().collect::<BTreeSet<_>>() {
            self.publish(&[Aspect::Holder, Aspect::Length, Aspect::Front], &path);
        }
        Ok(())
    }

    /// Carries out a call of the host's own game.
    pub fn ask(&mut self, path: &str, deed: Deed, local: &mut Local) -> Result<(), StateError> {
        self.cells.charter.as_ref().ok_or(StateError::NotOpen)?;
        if matches!(deed, Deed::Push(_) | Deed::Emit(_)) {
            deed.check_size(path, self.message_bytes)?;
        }
        if let Ok(Outcome::Popped(item)) = self.perform(Asker::HOST, path, deed, local) {
            local.events.push(StateEvent::Popped { path: path.to_owned(), item });
        }
        Ok(())
    }

    pub fn standing(&self, path: &str) -> Option<bool> {
        self.locks.get(path)?.iter().position(|asker| asker.client.is_none()).map(|place| place == 0)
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

    /// Takes in new guests, then the requests, then lets go of those who left: their last writes count.
    pub fn attend(&mut self, server: &mut Server, local: &mut Local) {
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
            let gone: Vec<_> = self.visits.keys().copied().filter(|&client| !server.is_connected(client)).collect();
            gone.into_iter().for_each(|client| self.dismiss(client, local));
        }
    }

    fn admit(&mut self, client: ClientId, server: &Server) {
        self.visits.entry(client).or_insert_with(|| {
            let player = server.player(client).unwrap_or(PlayerId(client.raw()));
            self.cells.set.audience(Guests::One(player), client);
            let (aliases, requests, pace, events, locks) = Default::default();
            Visit { player, aliases, requests, pace, events, locks }
        });
    }

    fn dismiss(&mut self, client: ClientId, local: &mut Local) {
        let locks = self.visits.remove(&client).map(|visit| visit.locks);
        locks.iter().flatten().for_each(|path| self.unlock(Some(client), path, local));
    }

    fn read_batch(&mut self, client: ClientId, batch: &[u8], server: &Server, local: &mut Local) -> Result<(), Reason> {
        let (mut input, mut count) = (BitReader::new(batch), 0);
        // A request is longer than any padding.
        while input.remaining() >= 8 {
            let Some(visit) = self.visits.get_mut(&client) else { return Ok(()) };
            let before = input.remaining();
            let Request { alias, path, deed } = Request::decode(&mut input)?;
            let path = visit.resolve(alias.into(), path)?;
            let asker = Asker { client: Some(client), player: visit.player, request: visit.requests };
            (visit.requests, count) = (visit.requests + 1, count + 1);

            // A few bytes can name a long path many times over, so only what the rate has paid for is looked into.
            let outcome = match deed {
                Deed::Unlock => self.perform(asker, &path, deed, local),
                // The item would go nowhere.
                Deed::Pop if !server.is_connected(client) => Err(Refusal::Disconnected),
                _ if !visit.pays_for(&deed, &path, (before - input.remaining()) / 8, self.now, &self.quotas) => {
                    Err(Refusal::TooFast)
                }
                _ => {
                    let checked = deed.check(&path).and_then(|()| deed.check_size(&path, self.message_bytes));
                    checked.map_err(|error| Reason::Protocol(error.to_string()))?;
                    self.perform(asker, &path, deed, local)
                }
            };
            match outcome.unwrap_or_else(Outcome::Refused) {
                Outcome::Done => {}
                outcome => self.tell(client, &Notice::Answer(std::mem::take(&mut count), outcome)),
            }
        }
        if count > 0 {
            self.tell(client, &Notice::Answer(count, Outcome::Done));
        }
        Ok(input.finish()?)
    }

    fn tell(&mut self, to: impl Into<To>, notice: &Notice) {
        let bytes = lync_codec::encode(notice).expect("its data was checked");
        self.pipe.send(to.into(), Way::Reliable, &bytes).expect("its request was checked against the limit");
    }
}

impl Visit {
    /// Counts a request that took `bytes` on the wire against the guest's rates, if they have room for it.
    fn pays_for(&mut self, deed: &Deed, path: &str, bytes: usize, now: Duration, quotas: &Quotas) -> bool {
        let (size, rate) = (deed.size(path) as u64, quotas.rate());
        self.pace.has_room(size, now, rate)
            && (!matches!(deed, Deed::Emit(_)) || self.events.admits(bytes + path.len(), now, rate.amount))
            && self.pace.try_spend(size, now, rate)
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

impl Asker {
    const HOST: Self = Self { client: None, player: State::HOST, request: 0 };
}
