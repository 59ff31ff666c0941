//! Who is connected and in which seat, with what has changed since the last flush.

use crate::groups::{Groups, Membership, Moves};
use crate::ids::Seat;
use crate::slab::Slab;
use crate::{GroupId, PlayerId};
use foldhash::HashMap;
use lync_codec::ClientId;
use std::sync::MutexGuard;

/// Something that audiences must follow at the next flush.
#[derive(Clone, Copy)]
pub(crate) enum RosterChange {
    Joined(Seat),
    Left(Seat),
    /// The client entered or left the group.
    Member(GroupId, Seat),
    GroupRemoved(GroupId),
}

struct Member {
    client: ClientId,
    joined: bool,
}

#[derive(Default)]
pub(crate) struct Roster {
    members: Slab<Seat, Member>,
    seats: HashMap<ClientId, Seat>,
    groups: Groups,
    /// Whether a call here has changed the groups since [`take_moves`](Self::take_moves).
    has_moves: bool,
    last_client: u64,
    joined: usize,
    /// The joins and departures so far.
    pub turnover: u64,
    changes: Vec<RosterChange>,
}

impl Roster {
    /// Seats a new connection, which has not joined yet.
    pub fn arrive(&mut self) -> (Seat, ClientId) {
        self.last_client += 1;
        let client = ClientId::from_raw(self.last_client);
        let seat = self.members.insert(Member { client, joined: false });
        self.seats.insert(client, seat);
        self.groups.lock().arrive(client, seat);
        (seat, client)
    }

    pub fn join(&mut self, seat: Seat, player: Option<PlayerId>) {
        let client = self.client(seat);
        self.change_groups().join(client, player);
        self.members[seat].joined = true;
        self.joined += 1;
        self.turnover += 1;
        self.changes.push(RosterChange::Joined(seat));
    }

    pub fn leave(&mut self, seat: Seat) {
        let member = self.members.take(seat);
        self.seats.remove(&member.client);
        self.joined -= usize::from(member.joined);
        self.turnover += 1;
        self.change_groups().leave(member.client);
        self.changes.push(RosterChange::Left(seat));
    }

    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// The groups, for a change that audiences will follow at the next flush.
    pub fn change_groups(&mut self) -> MutexGuard<'_, Membership> {
        self.has_moves = true;
        self.groups.lock()
    }

    pub fn remove_group(&mut self, group: GroupId) {
        if self.change_groups().remove_group(group) {
            self.changes.push(RosterChange::GroupRemoved(group));
        }
    }

    /// Whether there can be moves in a server where no entry changes the groups by itself.
    #[inline]
    pub fn has_moves(&self) -> bool {
        self.has_moves
    }

    /// Takes what has happened in the groups, and lists it among the changes that audiences must follow.
    pub fn take_moves(&mut self) -> Moves {
        self.has_moves = false;
        let moves = std::mem::take(&mut self.groups.lock().moves);
        self.changes.extend(moves.groups.iter().map(|&(group, _, seat)| RosterChange::Member(group, seat)));
        moves
    }

    /// Whether every set has seen all that has happened to clients.
    pub fn is_settled(&self) -> bool {
        self.changes.is_empty() && self.groups.lock().moves.is_empty()
    }

    pub fn changes(&self) -> &[RosterChange] {
        &self.changes
    }

    /// Forgets the changes, which every set has seen, and frees the seats of those who left.
    pub fn settle(&mut self) {
        for change in self.changes.drain(..) {
            if let RosterChange::Left(seat) = change {
                self.members.release(seat);
            }
        }
    }

    /// The number of connections, joined or not.
    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn joined_count(&self) -> usize {
        self.joined
    }

    #[inline]
    pub fn seat(&self, client: ClientId) -> Option<Seat> {
        self.seats.get(&client).copied()
    }

    pub fn is_taken(&self, seat: Seat) -> bool {
        self.members.get(seat).is_some()
    }

    pub fn client(&self, seat: Seat) -> ClientId {
        self.members[seat].client
    }

    pub fn has_joined(&self, seat: Seat) -> bool {
        self.members[seat].joined
    }

    pub fn joined(&self) -> impl Iterator<Item = Seat> {
        self.members.iter().filter(|(_, member)| member.joined).map(|(seat, _)| seat)
    }
}
