//! Whose turn it is to send, and how much: among the objects of a kind, and among the kinds of a client.

use crate::Client;
use std::collections::BTreeSet;

/// The objects that have writes to send in one way, taken round robin. Going by id keeps the steps between ids small.
#[derive(Default)]
pub(super) struct Round {
    waiting: BTreeSet<i64>,
    /// The id from which the round goes on.
    next: i64,
    /// Its place among the client's [`Demands`].
    place: Option<usize>,
}

impl Round {
    pub fn add(&mut self, id: i64) {
        self.waiting.insert(id);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
    }

    /// Calls `send` with each object in turn, until that returns `false` for one, which is then first in the next
    /// round. Returns whether every object had its turn.
    pub fn serve(&mut self, mut send: impl FnMut(i64) -> bool) -> bool {
        let mut served = 0;
        let stop = self.waiting.range(self.next..).chain(self.waiting.range(..self.next)).find(|&&id| {
            served += 1;
            !send(id)
        });
        let Some(&stop) = stop else {
            self.waiting.clear();
            self.next = i64::MIN;
            return true;
        };
        for _ in 1..served {
            let id = self.waiting.range(self.next..).next().or(self.waiting.first()).copied();
            self.waiting.remove(&id.expect("it has been served"));
        }
        self.next = stop;
        false
    }

    /// Its max-min fair share of `capacity` bytes, beside the client's other rounds and `queued` bytes of messages.
    pub fn share(&mut self, client: &mut Client, capacity: usize, queued: usize) -> usize {
        let place = self.place(client);
        let mut others = client.shared::<Demands>().0.clone();
        others[place] = queued;
        others.sort_unstable();
        let (mut left, mut claimants) = (capacity, others.len() + 1);
        for demand in others {
            left -= demand.min(left / claimants);
            claimants -= 1;
        }
        left
    }

    /// Tells the other rounds how many bytes this one is likely to want in its next turn.
    pub fn declare(&mut self, client: &mut Client, bytes: usize) {
        let place = self.place(client);
        client.shared::<Demands>().0[place] = bytes;
    }

    fn place(&mut self, client: &mut Client) -> usize {
        *self.place.get_or_insert_with(|| {
            let demands = &mut client.shared::<Demands>().0;
            demands.push(0);
            demands.len() - 1
        })
    }
}

/// What each round of each kind of object wanted in its last turn.
#[derive(Default)]
struct Demands(smallvec::SmallVec<[usize; 16]>);
