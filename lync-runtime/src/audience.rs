//! Who gets something.

use crate::groups::{Area, Membership};
use crate::ids::Seat;
use crate::server::Roster;
use crate::stats::Rule;
use crate::{GroupId, Priority};
use lync_codec::ClientId;
use smallvec::SmallVec;

/// The viewers of a key, or the recipients of a message.
///
/// Wherever one is asked for, a [`ClientId`], a [`GroupId`], an area, or an array, slice or `Vec` of one of those will
/// do. `To::from(client).and(group)` is a union, and `To::except(client)` is everyone else.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct To {
    /// Clients that are in or out by name, whatever the groups say; sorted.
    named: SmallVec<[(ClientId, bool); 1]>,
    /// Groups whose members are in or out. For a client that is in several, the last decides.
    groups: SmallVec<[(GroupId, bool); 1]>,
    /// Whether the clients that neither list has are in.
    is_open: bool,
}

/// A client or a group: one member of a union.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// One client.
    Client(ClientId),
    /// Whoever is in the group at each flush.
    Group(GroupId),
}

#[allow(non_upper_case_globals)]
impl To {
    /// Every client, now and later.
    pub const All: Self = Self { named: SmallVec::new_const(), groups: SmallVec::new_const(), is_open: true };
    /// No client.
    pub const Nobody: Self = Self { named: SmallVec::new_const(), groups: SmallVec::new_const(), is_open: false };

    /// Everyone but these. To leave out several, list them all here: `To::except([ann, bob])`.
    pub fn except(others: impl Into<To>) -> Self {
        let mut to = others.into();
        to.is_open = !to.is_open;
        for (_, is_in) in &mut to.named {
            *is_in = !*is_in;
        }
        for (_, is_in) in &mut to.groups {
            *is_in = !*is_in;
        }
        to
    }

    /// These, and one more party as well. A client that was left out by name stays out of any group that is added.
    #[must_use]
    pub fn and(mut self, party: impl Into<Party>) -> Self {
        match party.into() {
            Party::Client(client) => self.name(client, true),
            Party::Group(group) => self.groups.push((group, true)),
        }
        self
    }

    /// The same, and this client for certain.
    #[must_use]
    pub fn with(self, client: ClientId) -> Self {
        self.and(client)
    }

    /// The same, but never this client, whichever groups it is in.
    #[must_use]
    pub fn without(mut self, client: ClientId) -> Self {
        self.name(client, false);
        self
    }

    pub(crate) fn name(&mut self, client: ClientId, is_in: bool) {
        match self.find(client) {
            Ok(at) => self.named[at].1 = is_in,
            Err(at) => self.named.insert(at, (client, is_in)),
        }
    }

    /// Puts a client in or out of an audience that gets no more groups, and so need not name one that is so anyway.
    pub(crate) fn amend(&mut self, client: ClientId, is_in: bool) {
        if !self.groups.is_empty() || is_in != self.is_open {
            self.name(client, is_in);
        } else if let Ok(at) = self.find(client) {
            self.named.remove(at);
        }
    }

    /// Puts in or out each client that `other` names.
    pub(crate) fn amend_as(&mut self, other: &Self) {
        for &(client, is_in) in &other.named {
            self.amend(client, is_in);
        }
    }

    fn find(&self, client: ClientId) -> Result<usize, usize> {
        self.named.binary_search_by_key(&client, |&(named, _)| named)
    }

    /// The clients that are in it, if it does nothing but name them.
    pub(crate) fn list(&self) -> Option<impl Iterator<Item = ClientId> + Clone> {
        let named = self.named.iter().filter(|(_, is_in)| *is_in).map(|&(client, _)| client);
        (!self.is_open && self.groups.is_empty()).then_some(named)
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = GroupId> {
        self.groups.iter().map(|&(group, _)| group)
    }

    /// Whether a client can be in it merely by joining.
    pub(crate) fn is_open(&self) -> bool {
        self.is_open
    }

    fn by_name(&self, client: ClientId) -> Option<bool> {
        self.find(client).ok().map(|at| self.named[at].1)
    }

    fn by_group(&self, client: ClientId, membership: &Membership) -> Option<(GroupId, bool)> {
        self.groups.iter().rev().copied().find(|&(group, _)| membership.is_member(group, client))
    }

    /// Whether a client is in it, for a caller that has no roster.
    pub(crate) fn admits(&self, client: ClientId, membership: &Membership) -> bool {
        let listed = self.by_name(client).or_else(|| Some(self.by_group(client, membership)?.1));
        listed.unwrap_or_else(|| self.is_open && membership.has_joined(client))
    }

    #[inline]
    pub(crate) fn includes(&self, seat: Seat, roster: &Roster) -> bool {
        let client = roster.client(seat);
        if self.groups.is_empty() {
            self.by_name(client).unwrap_or_else(|| self.is_open && roster.has_joined(seat))
        } else {
            self.admits(client, &roster.groups().lock())
        }
    }

    /// The best priority that a client has in any of its groups.
    pub(crate) fn priority(&self, client: ClientId, membership: &Membership) -> Option<Priority> {
        self.groups().filter_map(|group| membership.priority(group, client)).max()
    }

    /// What makes [`includes`](Self::includes) true or false of a client that has joined.
    pub(crate) fn rule(&self, seat: Seat, roster: &Roster) -> Rule {
        let client = roster.client(seat);
        match (self.by_name(client), self.by_group(client, &roster.groups().lock())) {
            (Some(true), _) => Rule::Named,
            (Some(false), _) => Rule::LeftOut,
            (None, Some((group, true))) => Rule::InGroup(group),
            (None, Some((group, false))) => Rule::GroupLeftOut(group),
            (None, None) if self.is_open => Rule::Everyone,
            (None, None) if *self == Self::Nobody => Rule::Nobody,
            (None, None) => Rule::NotListed(self.groups().collect()),
        }
    }

    /// Replaces `seats` with the clients that are in it, sorted.
    pub(crate) fn resolve(&self, roster: &Roster, seats: &mut Vec<Seat>) {
        seats.clear();
        if self.is_open {
            seats.extend(roster.joined());
        }
        if !self.groups.is_empty() {
            let membership = roster.groups().lock();
            for &(group, _) in self.groups.iter().filter(|(_, is_in)| *is_in) {
                seats.extend(membership.members_of(group).map(|(_, seat)| seat));
            }
        }
        if self.named.iter().any(|(_, is_in)| !is_in) || self.groups.iter().any(|(_, is_in)| !is_in) {
            seats.retain(|&seat| self.includes(seat, roster));
        }
        seats.extend(self.named.iter().filter(|(_, is_in)| *is_in).filter_map(|&(client, _)| roster.seat(client)));
        seats.sort_unstable();
        seats.dedup();
    }

    /// Whether nobody is in it, nor ever can be.
    pub(crate) fn is_dead(&self, roster: &Roster) -> bool {
        !self.is_open
            && !self.groups.iter().any(|&(group, is_in)| is_in && roster.groups().lock().has_group(group))
            && !self.named.iter().any(|&(client, is_in)| is_in && roster.seat(client).is_some())
    }

    /// Drops the names of clients that have left, once they are the majority.
    pub(crate) fn prune(&mut self, clients: usize, is_here: impl Fn(ClientId) -> bool) {
        if self.named.len() > 2 * clients {
            self.named.retain(|named| is_here(named.0));
        }
    }
}

impl From<ClientId> for Party {
    fn from(client: ClientId) -> Self {
        Self::Client(client)
    }
}

impl From<GroupId> for Party {
    fn from(group: GroupId) -> Self {
        Self::Group(group)
    }
}

impl From<Area> for Party {
    fn from(area: Area) -> Self {
        Self::Group(area.into())
    }
}

impl From<ClientId> for To {
    fn from(client: ClientId) -> Self {
        Self::Nobody.and(client)
    }
}

impl From<GroupId> for To {
    fn from(group: GroupId) -> Self {
        Self::Nobody.and(group)
    }
}

impl From<Area> for To {
    fn from(area: Area) -> Self {
        Self::Nobody.and(area)
    }
}

impl<P: Into<Party>> FromIterator<P> for To {
    fn from_iter<I: IntoIterator<Item = P>>(parties: I) -> Self {
        let mut to = Self::Nobody;
        for party in parties {
            match party.into() {
                Party::Client(client) => to.named.push((client, true)),
                Party::Group(group) => to.groups.push((group, true)),
            }
        }
        to.named.sort_unstable();
        to.named.dedup();
        to
    }
}

impl<P: Into<Party>, const N: usize> From<[P; N]> for To {
    fn from(parties: [P; N]) -> Self {
        parties.into_iter().collect()
    }
}

impl<P: Into<Party>> From<Vec<P>> for To {
    fn from(parties: Vec<P>) -> Self {
        parties.into_iter().collect()
    }
}

impl<P: Into<Party> + Copy> From<&[P]> for To {
    fn from(parties: &[P]) -> Self {
        parties.iter().copied().collect()
    }
}
