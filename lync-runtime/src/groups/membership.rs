//! Which groups each client is in, and why. A server has one such table, and each of its sets can read it.

use super::grid::{Lattice, RINGS};
use super::{Area, Cell, Grid, GridShape, Group, GroupId, Point, Region};
use crate::ids::Seat;
use crate::{Error, PlayerId, Priority};
use foldhash::HashMap;
use lync_codec::__private::SetNumber;
use lync_codec::{ClientId, ValueError};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A handle on a server's [`Membership`].
///
/// Entries are fields beside the server's core, so their calls cannot borrow it, and yet `areas.enter` must count at
/// once for `objects.give`. The lock is never contended, and no code of the game's runs while it is held.
#[derive(Clone, Default)]
pub(crate) struct Groups(Arc<Mutex<Membership>>);

impl Groups {
    pub fn lock(&self) -> MutexGuard<'_, Membership> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One of a client's viewpoints.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ViewpointId {
    /// The one that the game moves by hand on the grids of this lattice.
    Free(Lattice),
    /// A record that the client owns.
    Record(SetNumber, i64),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Viewpoint {
    pub grid: GridShape,
    pub cell: Cell,
    pub position: Point,
}

/// Why a client is in a group.
#[derive(Default)]
struct Reasons {
    was_added: bool,
    /// How many of its viewpoints have the cell in each of the [`RINGS`].
    viewpoints: [u32; RINGS.len()],
}

impl Reasons {
    /// The priority of what the client sees through the group; `None` if it has no reason to be in it.
    fn priority(&self) -> Option<Priority> {
        let nearest = self.viewpoints.iter().position(|&count| count > 0).map(|ring| RINGS[ring]);
        nearest.or(self.was_added.then_some(Priority::NORMAL))
    }
}

struct Member {
    seat: Seat,
    has_joined: bool,
    player: Option<PlayerId>,
    groups: BTreeMap<GroupId, Reasons>,
    viewpoints: HashMap<ViewpointId, Viewpoint>,
    /// Its areas and cells, if they have not changed since they were last asked for.
    region: Option<Region>,
}

/// What has happened to clients since the sets last heard. Anything can be listed more than once.
#[derive(Default)]
pub(crate) struct Moves {
    /// The client has entered or left the group, or has another priority there.
    pub groups: Vec<(GroupId, ClientId, Seat)>,
    /// The clients whose viewpoint has moved, even if only within its cell.
    pub viewpoints: Vec<ClientId>,
    /// The players that have connected or left.
    pub players: Vec<PlayerId>,
    pub joined: Vec<ClientId>,
    pub left: Vec<ClientId>,
}

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
            && self.viewpoints.is_empty()
            && self.players.is_empty()
            && self.joined.is_empty()
            && self.left.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Membership {
    members: HashMap<ClientId, Member>,
    players: HashMap<PlayerId, ClientId>,
    /// Every group that was made and not removed, and every area and cell that has a member.
    groups: HashMap<GroupId, BTreeMap<ClientId, Seat>>,
    groups_made: u64,
    pub moves: Moves,
    /// If the schema has an entry that tells clients of their areas, the changes that it has not told.
    pub untold_areas: Option<Vec<(ClientId, Area)>>,
}

impl Membership {
    pub fn arrive(&mut self, client: ClientId, seat: Seat) {
        let (groups, viewpoints) = (BTreeMap::new(), HashMap::default());
        self.members.insert(client, Member { seat, has_joined: false, player: None, groups, viewpoints, region: None });
    }

    pub fn join(&mut self, client: ClientId, player: Option<PlayerId>) {
        let member = self.members.get_mut(&client).expect("a client arrives before it joins");
        (member.has_joined, member.player) = (true, player);
        self.moves.joined.push(client);
        if let Some(player) = player {
            self.players.insert(player, client);
            self.moves.players.push(player);
        }
    }

    pub fn leave(&mut self, client: ClientId) {
        let member = self.members.remove(&client).expect("a client arrives before it leaves");
        for group in member.groups.into_keys() {
            self.unlist(group, client);
            self.moves.groups.push((group, client, member.seat));
        }
        if let Some(player) = member.player {
            self.players.remove(&player);
            self.moves.players.push(player);
        }
        self.moves.left.push(client);
    }

    pub fn new_group(&mut self) -> GroupId {
        self.groups_made += 1;
        let group = GroupId(Group::Made(self.groups_made));
        self.groups.insert(group, BTreeMap::new());
        group
    }

    /// Takes out all who were added to a group. Returns whether it was one that had been made, which is now gone.
    pub fn remove_group(&mut self, group: GroupId) -> bool {
        for client in Vec::from_iter(self.members_of(group).map(|(client, _)| client)) {
            self.set_member(group, client, false);
        }
        !group.is_place() && self.groups.remove(&group).is_some()
    }

    pub fn set_member(&mut self, group: GroupId, client: ClientId, is_member: bool) {
        if self.has_group(group) {
            self.change_reasons(group, client, |reasons| reasons.was_added = is_member);
        }
    }

    /// Moves the viewpoint that the game gives a client by hand, unless the position is not finite.
    pub fn look_from<const AXES: usize>(
        &mut self,
        client: ClientId,
        Grid(grid): Grid<AXES>,
        position: [f32; AXES],
    ) -> Result<(), Error> {
        if !position.iter().all(|number| number.is_finite()) {
            return Err(ValueError::invalid(format_args!("{position:?} is not finite")).in_field("position").into());
        }
        let (id, position) = (ViewpointId::Free(grid.lattice()), Point::from(position));
        let before = self.members.get(&client).and_then(|member| member.viewpoints.get(&id));
        let cell = grid.cell(before.map(|before| before.cell), position);
        self.set_viewpoint(client, id, Some(Viewpoint { grid, cell, position }));
        Ok(())
    }

    pub fn look_away<const AXES: usize>(&mut self, client: ClientId, Grid(grid): Grid<AXES>) {
        self.set_viewpoint(client, ViewpointId::Free(grid.lattice()), None);
    }

    /// Moves a viewpoint, or with `None` takes it away.
    pub fn set_viewpoint(&mut self, client: ClientId, id: ViewpointId, viewpoint: Option<Viewpoint>) {
        let Some(member) = self.members.get_mut(&client) else { return };
        let before = match viewpoint {
            Some(viewpoint) => member.viewpoints.insert(id, viewpoint),
            None => member.viewpoints.remove(&id),
        };
        if before != viewpoint {
            self.moves.viewpoints.push(client);
        }
        let [old_view, new_view] = [before, viewpoint].map(|it| it.map(|Viewpoint { grid, cell, .. }| (grid, cell)));
        if old_view == new_view {
            return;
        }
        // The new view comes first, so that the client never leaves a cell that both have.
        for (cell, ring) in new_view.into_iter().flat_map(|(grid, centre)| grid.view(centre)) {
            self.change_reasons(cell.into(), client, |reasons| reasons.viewpoints[ring] += 1);
        }
        for (cell, ring) in old_view.into_iter().flat_map(|(grid, centre)| grid.view(centre)) {
            self.change_reasons(cell.into(), client, |reasons| reasons.viewpoints[ring] -= 1);
        }
    }

    fn change_reasons(&mut self, group: GroupId, client: ClientId, change: impl FnOnce(&mut Reasons)) {
        let Some(member) = self.members.get_mut(&client) else { return };
        let (seat, reasons) = (member.seat, member.groups.entry(group).or_default());
        let before = reasons.priority();
        change(reasons);
        let after = reasons.priority();
        if after.is_none() {
            member.groups.remove(&group);
        }
        if before == after {
            return;
        }
        self.moves.groups.push((group, client, seat));
        if before.is_some() && after.is_some() {
            return;
        }
        member.region = None;
        match after {
            Some(_) => _ = self.groups.entry(group).or_default().insert(client, seat),
            None => self.unlist(group, client),
        }
        if let (Some(untold), Some(area)) = (&mut self.untold_areas, group.area()) {
            untold.push((client, area));
        }
    }

    fn unlist(&mut self, group: GroupId, client: ClientId) {
        let members = self.groups.get_mut(&group).expect("a group with a member is listed");
        members.remove(&client);
        if members.is_empty() && group.is_place() {
            self.groups.remove(&group);
        }
    }

    /// Whether a client can ever be in this group.
    pub fn has_group(&self, group: GroupId) -> bool {
        group.is_place() || self.groups.contains_key(&group)
    }

    /// The number of connections, joined or not.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Every client, in hash order.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> {
        self.members.keys().copied()
    }

    pub fn has_client(&self, client: ClientId) -> bool {
        self.members.contains_key(&client)
    }

    pub fn has_joined(&self, client: ClientId) -> bool {
        self.members.get(&client).is_some_and(|member| member.has_joined)
    }

    pub fn client_of(&self, player: PlayerId) -> Option<ClientId> {
        self.players.get(&player).copied()
    }

    pub fn player_of(&self, client: ClientId) -> Option<PlayerId> {
        self.members.get(&client)?.player
    }

    /// A client's priority in a group; `None` if it is not in it.
    pub fn priority(&self, group: GroupId, client: ClientId) -> Option<Priority> {
        self.members.get(&client)?.groups.get(&group)?.priority()
    }

    pub fn is_member(&self, group: GroupId, client: ClientId) -> bool {
        self.priority(group, client).is_some()
    }

    /// The clients in a group, sorted.
    pub fn members_of(&self, group: GroupId) -> impl Iterator<Item = (ClientId, Seat)> {
        self.groups.get(&group).into_iter().flatten().map(|(&client, &seat)| (client, seat))
    }

    /// The areas and cells that a client is in.
    pub fn region(&mut self, client: ClientId) -> Region {
        let Some(Member { groups, region, .. }) = self.members.get_mut(&client) else { return Region::NOWHERE };
        region.get_or_insert_with(|| Region::of(groups.keys().copied().filter(|group| group.is_place()))).clone()
    }

    pub fn viewpoint_count(&self, client: ClientId) -> usize {
        self.members.get(&client).map_or(0, |member| member.viewpoints.len())
    }

    /// A client's viewpoints on the grids of one lattice, in no order.
    pub fn viewpoints(&self, client: ClientId, lattice: Lattice) -> impl Iterator<Item = &Viewpoint> + Clone {
        let all = self.members.get(&client).into_iter().flat_map(|member| member.viewpoints.values());
        all.filter(move |viewpoint| viewpoint.cell.lattice == lattice)
    }
}
