//! Holding one request against the rules, and carrying it out.

use super::Host;
use super::quotas::{Charge, stored_size};
use crate::rooms::shown::{Edit, Shown};
use crate::rooms::state::Local;
use crate::rooms::wire::{Aspect, Deed, Notice, Outcome};
use crate::rooms::{Data, Refusal, StateEvent};
use lync_codec::ClientId;
use lync_runtime::{PlayerId, To};

/// Whose request it is.
#[derive(Clone, Copy)]
pub(super) struct Asker {
    /// `None` for the host. A guest's player id gives it no more than the rules do, even if it is the host's.
    pub client: Option<ClientId>,
    pub player: PlayerId,
    /// The request's number on its connection.
    pub request: u64,
}

impl Asker {
    fn guest(self) -> Option<PlayerId> {
        self.client.map(|_| self.player)
    }
}

pub(super) struct Item {
    pub data: Data,
    charge: Option<Charge>,
}

impl Host {
    /// A refusal changes nothing, and the host's own deeds are never refused.
    pub(super) fn perform(&mut self, by: Asker, path: &str, deed: Deed, local: &mut Local) -> Result<Outcome, Refusal> {
        if let Some(player) = by.guest() {
            self.permit(player, path, &deed)?;
        }
        match deed {
            Deed::Write(data) => self.write(by, path, &data, &mut local.shown)?,
            Deed::Lock => self.lock(by, path, local)?,
            Deed::Unlock => self.unlock(by.client, path, local),
            Deed::Push(data) => self.push(by.guest(), path, data)?,
            Deed::Pop => return Ok(Outcome::Popped(self.pop(path))),
            Deed::Emit(payload) => self.emit(by, path, payload, local),
        }
        Ok(Outcome::Done)
    }

    fn permit(&self, player: PlayerId, path: &str, deed: &Deed) -> Result<(), Refusal> {
        let charter = self.cells.charter.as_ref().ok_or(Refusal::NotOpen);
        match deed {
            Deed::Unlock => Ok(()),
            Deed::Emit(_) => charter.map(drop),
            _ if !charter?.writers(path).include(player) => Err(Refusal::Forbidden),
            Deed::Pop if !charter?.readers(path).include(player) => Err(Refusal::Forbidden),
            Deed::Write(_) if charter?.hides_under(path, player) => Err(Refusal::Protected),
            _ => Ok(()),
        }
    }

    fn write(&mut self, by: Asker, path: &str, data: &Data, shown: &mut Shown) -> Result<(), Refusal> {
        let (mut edits, guest) = (shown.plan(path, data), by.guest());
        let size = |edit: &Edit| edit.mark.as_ref().map(|mark| stored_size(mark, &edit.path));
        if let (Some(payer), Some(charter)) = (guest, &self.cells.charter) {
            let cleared = edits.iter().filter(|edit| edit.mark.is_none());
            let work: usize = cleared.map(|edit| Data::Nil.size(edit.path.len())).sum();
            let verdict = if edits.extract_if(.., |edit| !charter.writers(&edit.path).include(payer)).any(|e| e.shows) {
                Err(Refusal::Protected)
            } else {
                let charge = Charge { payer, size: edits.iter().filter_map(size).sum() };
                self.ledger.check(charge, edits.iter().map(|edit| &*edit.path), &self.quotas)
            };
            // A large table that is not deleted after all could be tried again and again, for a few bytes each time.
            if let (Err(_), Some(visit)) = (verdict, by.client.and_then(|client| self.visits.get_mut(&client))) {
                visit.pace.spend(work as u64, self.now, self.quotas.rate());
            }
            verdict?;
        }
        for edit in edits {
            let charge = guest.zip(size(&edit)).map(|(payer, size)| Charge { payer, size });
            self.cells.publish(Aspect::Value, &edit.path, edit.mark.clone());
            shown.put(&edit.path, edit.mark);
            self.ledger.assign(edit.path, charge);
        }
        Ok(())
    }

    fn lock(&mut self, asker: Asker, path: &str, local: &mut Local) -> Result<(), Refusal> {
        if let Some(visit) = asker.client.and_then(|client| self.visits.get_mut(&client)) {
            if visit.locks.len() >= self.quotas.locks {
                return Err(Refusal::TooManyLocks);
            }
            if !visit.locks.insert(path.to_owned()) {
                return Ok(());
            }
        }
        let line = self.locks.entry(path.to_owned()).or_default();
        line.push_back(asker);
        if line.len() == 1 {
            self.grant(path, local);
        }
        Ok(())
    }

    pub(super) fn unlock(&mut self, client: Option<ClientId>, path: &str, local: &mut Local) {
        if let Some(visit) = client.and_then(|client| self.visits.get_mut(&client)) {
            visit.locks.remove(path);
        }
        let Some(line) = self.locks.get_mut(path) else { return };
        let Some(place) = line.iter().position(|asker| asker.client == client) else { return };
        line.remove(place);
        if place == 0 {
            self.grant(path, local);
        }
    }

    /// Gives a lock to the first in its line.
    fn grant(&mut self, path: &str, local: &mut Local) {
        match self.locks.get(path).and_then(|line| line.front().copied()) {
            Some(Asker { client: Some(client), request, .. }) => self.tell(client, &Notice::Granted(request)),
            Some(_) => local.events.push(StateEvent::Granted { path: path.to_owned() }),
            None => drop(self.locks.remove(path)),
        }
        self.publish(&[Aspect::Holder], path);
    }

    fn push(&mut self, guest: Option<PlayerId>, path: &str, data: Data) -> Result<(), Refusal> {
        let charge = guest.map(|payer| Charge { payer, size: stored_size(&data, path) });
        if let Some(charge) = charge {
            self.ledger.check(charge, std::iter::empty(), &self.quotas)?;
            self.ledger.charge(charge);
        }
        let queue = self.queues.entry(path.to_owned()).or_default();
        queue.push_back(Item { data, charge });
        let changed: &[_] = if queue.len() == 1 { &[Aspect::Length, Aspect::Front] } else { &[Aspect::Length] };
        self.publish(changed, path);
        Ok(())
    }

    fn pop(&mut self, path: &str) -> Option<Data> {
        let queue = self.queues.get_mut(path)?;
        let Item { data, charge } = queue.pop_front()?;
        if queue.is_empty() {
            self.queues.remove(path);
        }
        charge.into_iter().for_each(|charge| self.ledger.refund(charge));
        self.publish(&[Aspect::Length, Aspect::Front], path);
        Some(data)
    }

    fn emit(&mut self, asker: Asker, name: &str, payload: Data, local: &mut Local) {
        if asker.client.is_some() {
            local.events.push(StateEvent::Named { from: asker.player, name: name.into(), payload: payload.clone() });
        }
        let notice = Notice::Named { from: asker.player.0, name: name.into(), payload };
        self.tell(asker.client.map_or(To::All, To::except), &notice);
    }
}
