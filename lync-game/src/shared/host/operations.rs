//! Checks one request against the rules and quotas, and carries it out.

use super::Host;
use super::quotas::{Charge, stored_size};
use crate::shared::shown::{Edit, VisibleTree};
use crate::shared::state::Local;
use crate::shared::wire::{Aspect, HostMessage, Notice, Operation, Outcome};
use crate::shared::{Data, Refusal, StateEvent};
use lync_codec::ClientId;
use lync_runtime::{PlayerId, To};

/// Whose request it is.
#[derive(Clone, Copy)]
pub(super) struct Requester {
    /// `None` for the host. A guest's player id gives it no more than the rules do, even if it is the host's.
    pub client: Option<ClientId>,
    pub player: PlayerId,
    /// How many locks its connection had asked for before.
    pub ticket: u64,
}

impl Requester {
    fn guest(self) -> Option<PlayerId> {
        self.client.map(|_| self.player)
    }
}

#[derive(Clone)]
pub(super) struct Item {
    pub data: Data,
    charge: Option<Charge>,
    /// Whether its queue has been cleared since it was popped.
    pub is_void: bool,
}

impl Host {
    /// A refusal changes nothing, and the host's own operations are never refused.
    pub(super) fn perform(
        &mut self,
        by: Requester,
        path: &str,
        op: Operation,
        local: &mut Local,
    ) -> Result<Outcome, Refusal> {
        if let Some(player) = by.guest() {
            self.permit(player, path, &op)?;
        }
        match op {
            Operation::Write(data) => self.write(by, path, data.as_ref(), &mut local.shown)?,
            Operation::Lock => self.lock(by, path, local)?,
            Operation::Unlock => self.unlock(by.client, path, local),
            Operation::Push(data) => self.push(by.guest(), path, data)?,
            Operation::Pop => return Ok(Outcome::Popped(self.pop(by, path))),
            Operation::Emit(payload) => self.emit(by, path, payload, local),
        }
        Ok(Outcome::Done)
    }

    fn permit(&self, player: PlayerId, path: &str, op: &Operation) -> Result<(), Refusal> {
        let access_list = self.cells.access_list.as_ref().ok_or(Refusal::NotOpen);
        match op {
            Operation::Unlock => Ok(()),
            Operation::Emit(_) => access_list.map(drop),
            _ if !access_list?.writers(path).include(player) => Err(Refusal::Forbidden),
            Operation::Pop if !access_list?.readers(path).include(player) => Err(Refusal::Forbidden),
            Operation::Write(_) if access_list?.hides_under(path, player) => Err(Refusal::Protected),
            _ => Ok(()),
        }
    }

    pub(super) fn write(
        &mut self,
        by: Requester,
        path: &str,
        data: Option<&Data>,
        shown: &mut VisibleTree,
    ) -> Result<(), Refusal> {
        let (mut edits, guest) = (shown.plan(path, data), by.guest());
        let size = |edit: &Edit| edit.mark.as_ref().map(|mark| stored_size(mark, &edit.path));
        if let (Some(payer), Some(access_list)) = (guest, &self.cells.access_list) {
            let cleared = edits.iter().filter(|edit| edit.mark.is_none());
            let work: usize = cleared.map(|edit| Data::Nil.size(edit.path.len())).sum();
            let verdict =
                if edits.extract_if(.., |edit| !access_list.writers(&edit.path).include(payer)).any(|e| e.shows) {
                    Err(Refusal::Protected)
                } else {
                    let charge = Charge { payer, size: edits.iter().filter_map(size).sum() };
                    self.usage.check(charge, edits.iter().map(|edit| &*edit.path), &self.quotas)
                };
            // Planning to delete a large table is costly and takes few bytes to ask for, so a refusal is charged too.
            if let (Err(_), Some(session)) = (verdict, by.client.and_then(|client| self.sessions.get_mut(&client))) {
                session.rate_limit.spend(work as u64, self.now, self.quotas.rate());
            }
            verdict?;
        }
        for edit in edits {
            let charge = guest.zip(size(&edit)).map(|(payer, size)| Charge { payer, size });
            self.cells.publish(Aspect::Value, &edit.path, edit.mark.clone());
            shown.put(&edit.path, edit.mark);
            self.usage.assign(edit.path, charge);
        }
        Ok(())
    }

    fn lock(&mut self, requester: Requester, path: &str, local: &mut Local) -> Result<(), Refusal> {
        if let Some(session) = requester.client.and_then(|client| self.sessions.get_mut(&client)) {
            if session.locks.len() >= self.quotas.locks {
                return Err(Refusal::TooManyLocks);
            }
            if !session.locks.insert(path.to_owned()) {
                return Ok(());
            }
        }
        let waiters = self.locks.entry(path.to_owned()).or_default();
        waiters.push_back(requester);
        if waiters.len() == 1 {
            self.grant(path, local);
        }
        Ok(())
    }

    pub(super) fn unlock(&mut self, client: Option<ClientId>, path: &str, local: &mut Local) {
        if let Some(session) = client.and_then(|client| self.sessions.get_mut(&client)) {
            session.locks.remove(path);
        }
        let Some(waiters) = self.locks.get_mut(path) else { return };
        let Some(place) = waiters.iter().position(|requester| requester.client == client) else { return };
        waiters.remove(place);
        if place == 0 {
            self.grant(path, local);
        }
    }

    pub fn break_lock(&mut self, path: &str, local: &mut Local) -> Option<PlayerId> {
        let holder = *self.locks.get(path)?.front()?;
        match holder.client {
            Some(client) => self.notify(client, &Notice::Broken(holder.ticket)),
            None => local.events.lock_broken(path.to_owned()),
        }
        self.unlock(holder.client, path, local);
        Some(holder.player)
    }

    /// Gives a lock to the first who waits for it.
    fn grant(&mut self, path: &str, local: &mut Local) {
        match self.locks.get(path).and_then(|waiters| waiters.front().copied()) {
            Some(Requester { client: Some(client), ticket, .. }) => self.send(client, HostMessage::Granted(ticket)),
            Some(_) => local.events.push(StateEvent::Granted { path: path.to_owned() }),
            None => drop(self.locks.remove(path)),
        }
        self.publish(&[Aspect::Holder], path);
    }

    fn push(&mut self, guest: Option<PlayerId>, path: &str, data: Data) -> Result<(), Refusal> {
        let charge = guest.map(|payer| Charge { payer, size: stored_size(&data, path) });
        if let Some(charge) = charge {
            self.usage.check(charge, std::iter::empty(), &self.quotas)?;
            self.usage.charge(charge);
        }
        let item = Item { data, charge, is_void: false };
        if let Some(queue) = self.queues.get_mut(path) {
            queue.push_back(item);
            self.publish(&[Aspect::Length], path);
        } else {
            self.queues.put(path, Some([item].into()));
            self.publish(&[Aspect::Length, Aspect::Front], path);
        }
        Ok(())
    }

    fn pop(&mut self, by: Requester, path: &str) -> Option<Data> {
        let queue = self.queues.get_mut(path)?;
        let item = queue.pop_front()?;
        if queue.is_empty() {
            self.queues.put(path, None);
        }
        if let Some(charge) = item.charge {
            self.usage.refund(charge);
        }
        self.publish(&[Aspect::Length, Aspect::Front], path);
        if let Some(handouts) = by.client.and_then(|client| self.sessions.get_mut(&client)?.handouts.as_mut()) {
            handouts.add(path, item.clone());
        }
        Some(item.data)
    }

    /// Puts an item that never reached its guest back at the front of its queue.
    pub(super) fn put_back(&mut self, path: &str, item: Item) {
        if let Some(charge) = item.charge {
            self.usage.charge(charge);
        }
        match self.queues.get_mut(path) {
            Some(queue) => queue.push_front(item),
            None => self.queues.put(path, Some([item].into())),
        }
        self.publish(&[Aspect::Length, Aspect::Front], path);
    }

    pub fn clear_queue(&mut self, path: &str) -> usize {
        let items = self.queues.get_mut(path).map(std::mem::take).unwrap_or_default();
        self.queues.put(path, None);
        for charge in items.iter().filter_map(|item| item.charge) {
            self.usage.refund(charge);
        }
        let current = self.sessions.values_mut().filter_map(|session| session.handouts.as_mut());
        for handouts in current.chain(&mut self.ended_handouts.0) {
            handouts.void(|queue| queue == path);
        }
        self.publish(&[Aspect::Length, Aspect::Front], path);
        items.len()
    }

    fn emit(&mut self, requester: Requester, name: &str, payload: Data, local: &mut Local) {
        if requester.client.is_some() {
            local.events.push(StateEvent::Named {
                from: requester.player,
                name: name.into(),
                payload: payload.clone(),
            });
        }
        let message = HostMessage::Named { from: requester.player.0, name: name.into(), payload };
        self.send(requester.client.map_or(To::All, To::except), message);
    }
}
