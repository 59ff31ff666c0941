//! Who gets something.

use crate::GroupId;
use crate::ids::Seat;
use crate::server::Roster;
use crate::stats::Rule;
use lync_codec::ClientId;
use smallvec::SmallVec;

/// The viewers of a key, or the recipients of a message.
///
/// Wherever one is asked for, a [`ClientId`], a [`GroupId`], or an array, slice or `Vec` of either will do.
/// `To::from(client).and(group)` is a union, and `To::except(client)` is everyone else.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct To {
    /// Clients that are in or out by name, whatever the groups say; sorted.
    named: SmallVec<[(ClientId, bool); 1]>,
    groups: SmallVec<[GroupId; 1]>,
    /// Whether it is those outside the groups who are in.
    inverted: bool,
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
    pub const All: Self = Self { named: SmallVec::new_const(), groups: SmallVec::new_const(), inverted: true };
    /// No client.
    pub const Nobody: Self = Self { named: SmallVec::new_const(), groups: SmallVec::new_const(), inverted: false };

    /// Everyone but these.
    pub fn except(others: impl Into<To>) -> Self {
        let mut to = others.into();
        to.inverted = !to.inverted;
        to.named.iter_mut().for_each(|(_, included)| *included = !*included);
        to
    }

    /// Lists one more party: in a union it is one more who is in, and after [`except`](Self::except) one more who
    /// is out.
    #[must_use]
    pub fn and(mut self, party: impl Into<Party>) -> Self {
        match party.into() {
            Party::Client(client) => self.name(client, !self.inverted),
            Party::Group(group) => self.groups.push(group),
        }
        self
    }

    /// The same, and this client for certain.
    #[must_use]
    pub fn with(mut self, client: ClientId) -> Self {
        self.name(client, true);
        self
    }

    /// The same, but never this client, whichever groups it is in.
    #[must_use]
    pub fn without(mut self, client: ClientId) -> Self {
        self.name(client, false);
        self
    }

    fn name(&mut self, client: ClientId, included: bool) {
        match self.find(client) {
            Ok(at) => self.named[at].1 = included,
            Err(at) => self.named.insert(at, (client, included)),
        }
    }

    /// Puts a client in or out of an audience that gets no more groups, and so need not name one that is so anyway.
    pub(crate) fn amend(&mut self, client: ClientId, included: bool) {
        if !self.groups.is_empty() || included != self.inverted {
            self.name(client, included);
        } else if let Ok(at) = self.find(client) {
            self.named.remove(at);
        }
    }

    fn find(&self, client: ClientId) -> Result<usize, usize> {
        self.named.binary_search_by_key(&client, |&(named, _)| named)
    }

    pub(crate) fn groups(&self) -> &[GroupId] {
        &self.groups
    }

    /// Whether a client can be in it merely by joining.
    pub(crate) fn is_open(&self) -> bool {
        self.inverted
    }

    pub(crate) fn includes(&self, seat: Seat, roster: &Roster) -> bool {
        match self.find(roster.client(seat)) {
            Ok(at) => self.named[at].1,
            Err(_) => {
                let member = self.groups.iter().any(|&group| roster.is_member(group, seat));
                member != self.inverted && (member || roster.has_joined(seat))
            }
        }
    }

    /// What makes [`includes`](Self::includes) true or false of a client that has joined.
    pub(crate) fn rule(&self, seat: Seat, roster: &Roster) -> Rule {
        let named = self.find(roster.client(seat)).ok().map(|at| self.named[at].1);
        match (named, self.groups.iter().find(|&&group| roster.is_member(group, seat)), self.inverted) {
            (Some(true), ..) => Rule::Named,
            (Some(false), ..) => Rule::LeftOut,
            (None, Some(&group), false) => Rule::InGroup(group),
            (None, Some(&group), true) => Rule::GroupLeftOut(group),
            (None, None, true) => Rule::Everyone,
            (None, None, false) if *self == Self::Nobody => Rule::Nobody,
            (None, None, false) => Rule::NotListed(self.groups.to_vec()),
        }
    }

    /// Replaces `seats` with the clients that are in it, sorted.
    pub(crate) fn resolve(&self, roster: &Roster, seats: &mut Vec<Seat>) {
        seats.clear();
        if self.inverted {
            seats.extend(roster.joined());
        } else {
            self.groups.iter().for_each(|&group| seats.extend(roster.members(group)));
        }
        if !seats.is_empty() && (!self.named.is_empty() || self.inverted && !self.groups.is_empty()) {
            seats.retain(|&seat| self.includes(seat, roster));
        }
        seats.extend(self.named.iter().filter(|named| named.1).filter_map(|named| roster.seat(named.0)));
        seats.sort_unstable();
        seats.dedup();
    }

    /// Whether nobody is in it, nor ever can be.
    pub(crate) fn is_dead(&self, roster: &Roster) -> bool {
        !self.inverted
            && !self.groups.iter().any(|&group| roster.has_group(group))
            && !self.named.iter().any(|&(client, included)| included && roster.seat(client).is_some())
    }

    /// Drops the names of clients that have left, once they are the majority.
    pub(crate) fn prune(&mut self, roster: &Roster) {
        if self.named.len() > 2 * roster.len() {
            self.named.retain(|named| roster.seat(named.0).is_some());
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

impl<P: Into<Party>> FromIterator<P> for To {
    fn from_iter<I: IntoIterator<Item = P>>(parties: I) -> Self {
        let mut to = Self::Nobody;
        for party in parties {
            match party.into() {
                Party::Client(client) => to.named.push((client, true)),
                Party::Group(group) => to.groups.push(group),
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
