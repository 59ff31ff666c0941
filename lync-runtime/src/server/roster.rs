//! Who is connected and in which groups, with what has changed since the last flush.

use crate::GroupId;
use crate::ids::Seat;
use crate::slab::Slab;
use foldhash::HashMap;
use lync_codec::ClientId;
use std::collections::BTreeSet;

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
    groups: BTreeSet<GroupId>,
}

#[derive(Default)]
pub(crate) struct Roster {
    members: Slab<Seat, Member>,
    seats: HashMap<ClientId, Seat>,
    groups: HashMap<GroupId, BTreeSet<Seat>>,
    last_client: u64,
    last_group: u64,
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
        let seat = self.members.insert(Member { client, joined: false, groups: BTreeSet::new() });
        self.seats.insert(client, seat);
        (seat, client)
    }

    pub fn join(&mut self, seat: Seat) {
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
        for group in member.groups {
            self.groups.entry(group).and_modify(|members| _ = members.remove(&seat));
        }
        self.changes.push(RosterChange::Left(seat));
    }

    pub fn new_group(&mut self) -> GroupId {
        self.last_group += 1;
        self.groups.insert(GroupId(self.last_group), BTreeSet::new());
        GroupId(self.last_group)
    }

    pub fn remove_group(&mut self, group: GroupId) {
        if let Some(members) = self.groups.remove(&group) {
            members.into_iter().for_each(|seat| _ = self.members[seat].groups.remove(&group));
            self.changes.push(RosterChange::GroupRemoved(group));
        }
    }

    pub fn set_member(&mut self, group: GroupId, client: ClientId, member: bool) {
        let (Some(seats), Some(&seat)) = (self.groups.get_mut(&group), self.seats.get(&client)) else { return };
        let groups = &mut self.members[seat].groups;
        let changed = match member {
            true => seats.insert(seat) && groups.insert(group),
            false => seats.remove(&seat) && groups.remove(&group),
        };
        if changed {
            self.changes.push(RosterChange::Member(group, seat));
        }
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

    pub fn has_group(&self, group: GroupId) -> bool {
        self.groups.contains_key(&group)
    }

    pub fn is_member(&self, group: GroupId, seat: Seat) -> bool {
        self.members[seat].groups.contains(&group)
    }

    pub fn members(&self, group: GroupId) -> impl Iterator<Item = Seat> {
        self.groups.get(&group).into_iter().flatten().copied()
    }
}
