//! The server's half of [`Areas`](super::Areas).

use super::{Area, AreaNotice, Presence};
use crate::groups::{Grid, Groups};
use crate::objects::refereeing::Refereeing;
use crate::objects::wire::tell;
use crate::objects::{Refusal, Verdict};
use crate::{Config, Entry, Error, Pipe, Reason, Server, ServerEntry, ServerParts, ServerPipe};
use lync_codec::ClientId;

/// A client asks to enter or leave an area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AreaRequest {
    /// Who asks.
    pub client: ClientId,
    /// The area.
    pub area: Area,
    /// Whether it wants to enter, or else to leave.
    pub enter: bool,
}

/// Puts clients in areas. What they see follows at the next flush, and a client that leaves drops out of each.
///
/// An area is a group, so [`enter`](Self::enter) does the same as [`Server::add_to_group`].
pub struct ServerAreas {
    groups: Groups,
    pipe: ServerPipe,
    refereeing: Refereeing,
    refusals: Vec<(ClientId, Area, Refusal)>,
    offenders: Vec<(ClientId, Reason)>,
}

impl ServerAreas {
    /// The most areas that a client can be in by its own asking.
    pub const MAX_ASKED: usize = 256;

    pub(super) fn new(config: &Config) -> Self {
        let (groups, pipe) = (Groups::default(), Pipe::server(config));
        Self { groups, pipe, refereeing: Refereeing::default(), refusals: Vec::new(), offenders: Vec::new() }
    }

    /// Puts a client in an area, beside any others.
    pub fn enter(&mut self, client: ClientId, area: Area) {
        self.groups.lock().set_member(area.into(), client, true);
    }

    /// Takes a client out of an area.
    pub fn leave(&mut self, client: ClientId, area: Area) {
        self.groups.lock().set_member(area.into(), client, false);
    }

    /// Whether a client is in an area.
    pub fn contains(&self, client: ClientId, area: Area) -> bool {
        self.groups.lock().is_member(area.into(), client)
    }

    /// The areas that a client is in, sorted. The cells of grids are not among them.
    pub fn of(&self, client: ClientId) -> Vec<Area> {
        self.groups.lock().region(client).groups().iter().map_while(|group| group.area()).collect()
    }

    /// The clients in an area at present, sorted. To send them a message, name the area itself.
    pub fn members(&self, area: Area) -> Vec<ClientId> {
        self.groups.lock().members_of(area.into()).map(|(client, _)| client).collect()
    }

    /// As [`Server::look_from`].
    pub fn look_from<const AXES: usize>(
        &mut self,
        client: ClientId,
        grid: Grid<AXES>,
        position: [f32; AXES],
    ) -> Result<(), Error> {
        self.groups.lock().look_from(client, grid, position)
    }

    /// As [`Server::look_away`].
    pub fn look_away<const AXES: usize>(&mut self, client: ClientId, grid: Grid<AXES>) {
        self.groups.lock().look_away(client, grid);
    }

    /// Asks `rule` about each request that has arrived, and carries out those that it allows. The usual verdict is to
    /// refuse.
    ///
    /// Once a game has called this, requests wait for its next call.
    pub fn referee(&mut self, rule: impl FnMut(AreaRequest) -> Verdict) {
        self.refereeing.note_referee();
        self.judge(rule);
    }

    fn judge(&mut self, mut rule: impl FnMut(AreaRequest) -> Verdict) {
        let requests: Vec<_> =
            self.pipe.messages().map(|(from, presence)| (from, lync_codec::decode(presence.bytes))).collect();
        for (client, presence) in requests {
            let Ok(Presence { area, inside }) = presence.map_err(|error| self.offenders.push((client, error.into())))
            else {
                continue;
            };
            let outcome = match inside {
                _ if self.contains(client, area) == inside => Ok(()),
                true if self.of(client).len() >= Self::MAX_ASKED => Err(Refusal::Quota),
                enter => rule(AreaRequest { client, area, enter }).decide(false),
            };
            match outcome {
                Ok(()) => self.groups.lock().set_member(area.into(), client, inside),
                Err(refusal) => self.refusals.push((client, area, refusal)),
            }
        }
    }
}

impl ServerEntry for ServerAreas {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        if let Some(groups) = &parts.attaching {
            self.groups = groups.clone();
            groups.lock().untold_areas = Some(Vec::new());
        }
        parts.needs_settling = true;
        self.pipe.parts(parts);
    }

    fn flushing(&mut self, server: &mut Server) {
        if self.refereeing.falls_to_flush(server, "Areas") {
            self.judge(|_| Verdict::Usual);
        }
        for (client, reason) in self.offenders.drain(..) {
            server.disconnect(client, reason);
        }
        let mut untold = self.groups.lock().untold_areas.replace(Vec::new()).unwrap_or_default();
        untold.sort_unstable();
        untold.dedup();
        for (client, area) in untold {
            let notice = AreaNotice::Is(Presence { area, inside: self.contains(client, area) });
            tell(&mut self.pipe, server, client, &notice.to_bytes());
        }
        for (client, area, refusal) in self.refusals.drain(..) {
            tell(&mut self.pipe, server, client, &AreaNotice::Refused(area, refusal).to_bytes());
        }
    }
}
