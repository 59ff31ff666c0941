//! Keeping one of the server's sets and its table in step with each other.
//!
//! The step works on a table, so that it is the same code as on a client. Before it the table takes what the game has
//! written to the set, and after it the set takes what the step has written to the table.

use super::UndoneSteps;
use super::body::Body;
use super::member::BodySet;
use super::picks::Picks;
use super::table::{AnyTable, Table};
use crate::options::Keys;
use crate::{Error, Place, Server, ServerEntry};
use foldhash::HashMap;
use lync_codec::__private::{Life, Target};
use lync_codec::{ClientId, Record};

/// The records that a step has added, in any set, by what the step's references call them.
pub type Added = HashMap<Target, Target>;

/// The server's half of a set of any record, for the code that works on a whole world.
pub trait WorldSet: ServerEntry {
    /// Brings the table up to date, and readies it for this tick's step.
    fn begin_step(&mut self, table: &mut dyn AnyTable, hz: u32);
    /// Stores the records that the step has added. They refer to none of the others yet.
    fn store_added(&mut self, table: &mut dyn AnyTable, added: &mut Added, undone: &mut UndoneSteps);
    /// Stores all else that the step has done.
    fn store_writes(&mut self, table: &mut dyn AnyTable, added: &Added, undone: &mut UndoneSteps);
    /// Notes what a client predicts.
    fn note_picks(&mut self, client: ClientId, picks: Picks);
    /// Each client that drives a record, and that record's id.
    fn driven_records(&self) -> Vec<(ClientId, i64)>;
    /// Those who are known to see a record before the flush. For a new one that is only its owner.
    fn witnesses(&self, id: i64) -> Vec<ClientId>;
    /// Whether a client sees a record.
    fn sees(&self, id: i64, client: ClientId) -> bool;
    /// Once the audiences are settled, the clients that see a record, or `None` if there is none.
    fn viewers(&self, id: i64, server: &Server) -> Option<Vec<ClientId>>;
}

impl<T: Record, K: Keys<T>> WorldSet for BodySet<T, K> {
    fn begin_step(&mut self, table: &mut dyn AnyTable, hz: u32) {
        table.begin(self.tick(), hz, &mut self.driven());
        let (table, mut new) = (Table::<T>::of_mut(table), Vec::new());
        (table.set, table.ids) = (self.number(), self.ids);
        for id in std::mem::take(&mut self.control.written) {
            let body = self.get(id).zip(self.target(id).ok());
            match (body.map(|(record, target)| Body::new(id, record.clone(), target.life)), table.stepped.place(id)) {
                (Some(body), Ok(index)) => table.stepped[index] = body,
                (Some(body), Err(_)) => new.push(body),
                (None, Ok(index)) => table.stepped[index].is_removed = true,
                (None, Err(_)) => {}
            }
        }
        if std::mem::take(&mut self.control.has_removals) {
            table.stepped.retain(|body| !body.is_removed);
            crate::shrink::Shrink::shrink(&mut *table.stepped, 0);
        }
        table.stepped.merge(new);
    }

    fn store_added(&mut self, table: &mut dyn AnyTable, added: &mut Added, undone: &mut UndoneSteps) {
        let table = Table::<T>::of_mut(table);
        self.ids = table.ids;
        for (id, spawner) in std::mem::take(&mut table.writes.added) {
            let index = table.stepped.place(id).expect("a record that a step removes stays in its table");
            let mut record = table.stepped[index].record.clone();
            bind_references(&mut record, &Added::default());
            match self.store_spawn(id, record, spawner) {
                Ok(target) => {
                    added.insert(Target { life: Life::SPAWNING, ..target }, target);
                    table.writes.ids.push(id);
                }
                Err(error) => {
                    undone.log(T::NAME, table.tick, &error);
                    table.stepped.remove(index);
                }
            }
        }
    }

    fn store_writes(&mut self, table: &mut dyn AnyTable, added: &Added, undone: &mut UndoneSteps) {
        let table = Table::<T>::of_mut(table);
        for (id, place) in &table.writes.moved {
            // It fails only if there is no such record, and then nobody sees one.
            _ = self.relocate(*id, place, self.owner(*id));
        }
        self.control.is_stepping = true;
        for index in table.written_places() {
            let body = &mut table.stepped[index];
            bind_references(&mut body.record, added);
            if let Err(error) = self.store_body(body, body.jumped_at == table.tick) {
                undone.log(T::NAME, table.tick, &error);
                self.control.written.insert(body.id);
            }
        }
        self.control.is_stepping = false;
    }

    fn note_picks(&mut self, client: ClientId, picks: Picks) {
        self.control.picks.insert(client, picks);
    }

    fn driven_records(&self) -> Vec<(ClientId, i64)> {
        self.driven().collect()
    }

    fn witnesses(&self, id: i64) -> Vec<ClientId> {
        if self.is_unpublished(id) { Vec::from_iter(self.owner(id)) } else { self.lasting_viewers(id).collect() }
    }

    fn sees(&self, id: i64, client: ClientId) -> bool {
        self.is_seen_by(id, client)
    }

    fn viewers(&self, id: i64, server: &Server) -> Option<Vec<ClientId>> {
        Some(server.clients_in(self.audience_of_record(id).ok()?).collect())
    }
}

impl<T: Record, K: Keys<T>> BodySet<T, K> {
    fn store_spawn(&mut self, id: i64, record: T, spawner: Option<ClientId>) -> Result<Target, Error> {
        self.add_at(id, &Place::Usual, spawner, record)?;
        if let Some(client) = spawner.filter(|_| !self.follows_an_owner(id)) {
            // A player's record is still its own after a reconnection.
            self.transfer(id, self.records().owners.player_or(client));
        }
        self.target(id)
    }

    #[inline]
    fn store_body(&mut self, body: &Body<T>, has_jumped: bool) -> Result<(), Error> {
        if body.is_removed {
            return self.remove(body.id).map(drop);
        }
        let stored = self.record(body.id)?;
        if (0..T::FIELDS.len()).any(|field| !stored.same_field(&body.record, field)) {
            self.edit(body.id, |record| record.clone_from(&body.record))?;
        }
        if has_jumped { self.jump(body.id, |fields| fields) } else { Ok(()) }
    }
}

/// Has each reference to a record of this step name the stored one, or none if it is not stored.
#[inline]
fn bind_references<T: Record>(record: &mut T, added: &Added) {
    for field in T::REFERENCES.iter() {
        if let Some(target) = record.target(field).filter(|target| target.life == Life::SPAWNING) {
            record.set_target(field, added.get(&target).copied());
        }
    }
}
