//! A server's calls on groups, areas and viewpoints.

use super::Server;
use crate::{Error, Grid, GroupId};
use lync_codec::ClientId;

impl Server {
    /// Makes an empty group.
    pub fn new_group(&mut self) -> GroupId {
        self.roster.groups().lock().new_group()
    }

    /// Empties a group, and frees what it costs. One from [`new_group`](Self::new_group) stays empty for good.
    pub fn remove_group(&mut self, group: impl Into<GroupId>) {
        self.roster.remove_group(group.into());
    }

    /// Puts a client in a group or an area. Audiences follow at the next flush.
    pub fn add_to_group(&mut self, group: impl Into<GroupId>, client: ClientId) {
        self.roster.change_groups().set_member(group.into(), client, true);
    }

    /// Takes a client out of a group. Audiences follow at the next flush.
    pub fn remove_from_group(&mut self, group: impl Into<GroupId>, client: ClientId) {
        self.roster.change_groups().set_member(group.into(), client, false);
    }

    /// The clients in a group, sorted.
    pub fn group_members<G: Into<GroupId>>(&self, group: G) -> impl Iterator<Item = ClientId> + use<G> {
        Vec::from_iter(self.roster.groups().lock().members_of(group.into()).map(|(client, _)| client)).into_iter()
    }

    /// Gives a client a viewpoint on a grid, or moves it, for a spectator or a camera that is no record. It is cheap to
    /// call in every tick, and fails if the position is not finite.
    pub fn look_from<const AXES: usize>(
        &mut self,
        client: ClientId,
        grid: Grid<AXES>,
        position: [f32; AXES],
    ) -> Result<(), Error> {
        self.roster.change_groups().look_from(client, grid, position)
    }

    /// Takes away the viewpoint that [`look_from`](Self::look_from) gave.
    pub fn look_away<const AXES: usize>(&mut self, client: ClientId, grid: Grid<AXES>) {
        self.roster.change_groups().look_away(client, grid);
    }

    /// The clients that have joined and are in `to` at present.
    #[cfg(feature = "game")]
    pub(crate) fn clients_in(&self, to: &crate::To) -> impl Iterator<Item = ClientId> + use<'_> {
        let mut seats = Vec::new();
        to.resolve(&self.roster, &mut seats);
        seats.into_iter().filter(|&seat| self.roster.has_joined(seat)).map(|seat| self.roster.client(seat))
    }
}
