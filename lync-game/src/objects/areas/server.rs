//! The server's half of [`Areas`](super::Areas).

use super::grid::check_position;
use super::{Area, Eye, Grid, Handle, News, Wish, Zone};
use crate::objects::duty::Duty;
use crate::objects::wire::tell;
use crate::objects::{Refusal, Verdict};
use lync_codec::ClientId;
use lync_runtime::{Config, Entry, Error, Pipe, Reason, Server, ServerEntry, ServerParts, ServerPipe};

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
pub struct ServerAreas {
    atlas: Handle,
    pipe: ServerPipe,
    duty: Duty,
    refusals: Vec<(ClientId, Area, Refusal)>,
    offenders: Vec<(ClientId, Reason)>,
}

impl ServerAreas {
    /// The most areas that a client can be in by its own asking.
    pub const MAX_ASKED: usize = 256;

    pub(super) fn new(config: &Config) -> Self {
        let (atlas, refusals, offenders): (Handle, _, _) = Default::default();
        atlas.lock().divided = true;
        Self { atlas, pipe: Pipe::server(config), duty: Duty::default(), refusals, offenders }
    }

    /// Puts a client in an area, beside any others.
    pub fn enter(&mut self, client: ClientId, area: Area) {
        self.atlas.lock().set_area(client, area, true);
    }

    /// Takes a client out of an area.
    pub fn leave(&mut self, client: ClientId, area: Area) {
        self.atlas.lock().set_area(client, area, false);
    }

    /// Whether a client is in an area.
    pub fn contains(&self, client: ClientId, area: Area) -> bool {
        self.atlas.lock().is_in(client, Zone::Area(area))
    }

    /// The areas that a client is in, sorted. The cells of grids are not among them.
    pub fn of(&self, client: ClientId) -> Vec<Area> {
        let numbered = |zone| if let Zone::Area(area) = zone { Some(area) } else { None };
        self.atlas.lock().zones(client).map_while(numbered).collect()
    }

    /// The clients in an area, sorted. They can be the recipients of a message.
    pub fn members(&self, area: Area) -> Vec<ClientId> {
        self.atlas.lock().members(Zone::Area(area)).collect()
    }

    /// Moves a client's viewpoint on a grid. It is cheap to call in every tick, and fails if the position is not
    /// finite.
    pub fn look_from(&mut self, client: ClientId, grid: Grid, position: [f32; 2]) -> Result<(), Error> {
        check_position(position)?;
        let (mut atlas, eye) = (self.atlas.lock(), Eye::Game(grid.layer()));
        let cell = grid.cell(atlas.eye(client, eye).map(|(_, cell)| cell), position);
        atlas.set_eye(client, eye, Some((grid, cell)));
        Ok(())
    }

    /// Takes away the viewpoint that [`look_from`](Self::look_from) gave.
    pub fn look_away(&mut self, client: ClientId, grid: Grid) {
        self.atlas.lock().set_eye(client, Eye::Game(grid.layer()), None);
    }

    /// Asks `rule` about each request that has arrived, and carries out those that it allows. The usual verdict is to
    /// refuse.
    ///
    /// Once a game has called this, requests wait for its next call.
    pub fn referee(&mut self, rule: impl FnMut(AreaRequest) -> Verdict) {
        self.duty.take();
        self.judge(rule);
    }

    fn judge(&mut self, mut rule: impl FnMut(AreaRequest) -> Verdict) {
        let wishes: Vec<_> = self.pipe.messages().map(|(from, wish)| (from, lync_codec::decode(wish.bytes))).collect();
        for (client, wish) in wishes {
            let Ok(Wish { area, inside }) = wish.map_err(|error| self.offenders.push((client, error.into()))) else {
                continue;
            };
            let outcome = match inside {
                _ if self.contains(client, area) == inside => Ok(()),
                true if self.of(client).len() >= Self::MAX_ASKED => Err(Refusal::Quota),
                enter => rule(AreaRequest { client, area, enter }).decide(false),
            };
            match outcome {
                Ok(()) => self.atlas.lock().set_area(client, area, inside),
                Err(refusal) => self.refusals.push((client, area, refusal)),
            }
        }
    }
}

impl ServerEntry for ServerAreas {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.atlas.join(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        self.atlas.join(server);
        if self.duty.falls_to_flush(server, "Areas") {
            self.judge(|_| Verdict::Usual);
        }
        self.offenders.drain(..).for_each(|(client, reason)| server.disconnect(client, reason));
        self.atlas.lock().sweep(server);
        for (client, zone) in self.atlas.moves() {
            if let Zone::Area(area) = zone {
                let news = News::Is(Wish { area, inside: self.contains(client, area) });
                tell(&mut self.pipe, server, client, &news);
            }
        }
        for (client, area, refusal) in self.refusals.drain(..) {
            tell(&mut self.pipe, server, client, &News::Refused(area, refusal));
        }
    }
}
