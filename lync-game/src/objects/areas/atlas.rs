//! Which areas each client is in. All the entries of one server share this.

use super::grid::RINGS;
use super::{Area, Cell, Grid, Region, Zone};
use foldhash::HashMap;
use lync_codec::ClientId;
use lync_runtime::{Priority, Server};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Why a client is in a zone: how many of its viewpoints have it in each of the [`RINGS`].
type Standing = [u32; RINGS.len()];

/// The ring that a numbered area counts as.
const NUMBERED: usize = 1;

/// One of a client's viewpoints.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Eye {
    /// The one that the game moves, on the grid of this layer.
    Game(u32),
    /// A record that the client owns: the number of its entry, and its id.
    Record(usize, i64),
}

#[derive(Default)]
struct Visitor {
    zones: BTreeMap<Zone, Standing>,
    /// Those zones, if they have not changed since they were last asked for.
    region: Option<Region>,
    eyes: HashMap<Eye, (Grid, Cell)>,
}

/// The zones in which each client's standing has changed.
pub type Moves = BTreeSet<(ClientId, Zone)>;

#[derive(Default)]
pub struct Atlas {
    /// Whether the schema has an [`Areas`](super::Areas) entry or a grid.
    pub divided: bool,
    visitors: HashMap<ClientId, Visitor>,
    members: HashMap<Zone, BTreeSet<ClientId>>,
    /// What each entry has yet to hear of.
    moves: Vec<Moves>,
    /// The server's turnover when every visitor was last known to be connected.
    checked: Option<u64>,
}

impl Atlas {
    pub fn set_area(&mut self, client: ClientId, area: Area, inside: bool) {
        if self.is_in(client, Zone::Area(area)) != inside {
            self.count(client, Zone::Area(area), NUMBERED, inside);
        }
    }

    /// Moves a viewpoint to a cell, or with `None` takes it away.
    pub fn set_eye(&mut self, client: ClientId, eye: Eye, now: Option<(Grid, Cell)>) {
        if self.eye(client, eye) == now {
            return;
        }
        let eyes = &mut self.visitor(client).eyes;
        let before = eyes.remove(&eye);
        eyes.extend(now.map(|now| (eye, now)));
        for (view, inside) in [(now, true), (before, false)] {
            for (cell, ring) in view.into_iter().flat_map(|(grid, centre)| grid.view(centre)) {
                self.count(client, Zone::Cell(cell), ring, inside);
            }
        }
    }

    pub fn eye(&self, client: ClientId, eye: Eye) -> Option<(Grid, Cell)> {
        self.visitors.get(&client)?.eyes.get(&eye).copied()
    }

    fn visitor(&mut self, client: ClientId) -> &mut Visitor {
        self.visitors.entry(client).or_insert_with(|| {
            self.checked = None;
            Visitor::default()
        })
    }

    fn count(&mut self, client: ClientId, zone: Zone, ring: usize, inside: bool) {
        let Visitor { zones, region, .. } = self.visitor(client);
        let standing = zones.entry(zone).or_default();
        let before = priority(standing);
        standing[ring] = if inside { standing[ring] + 1 } else { standing[ring] - 1 };
        let after = priority(standing);
        region.take_if(|_| before.is_some() != after.is_some());
        if after.is_none() {
            zones.remove(&zone);
            self.unlist(client, zone);
        } else if before.is_none() {
            self.members.entry(zone).or_default().insert(client);
        }
        if before != after {
            self.moves.iter_mut().for_each(|moves| _ = moves.insert((client, zone)));
        }
    }

    fn unlist(&mut self, client: ClientId, zone: Zone) {
        if self.members.get_mut(&zone).is_some_and(|members| members.remove(&client) && members.is_empty()) {
            self.members.remove(&zone);
        }
    }

    pub fn is_in(&self, client: ClientId, zone: Zone) -> bool {
        self.visitors.get(&client).is_some_and(|visitor| visitor.zones.contains_key(&zone))
    }

    /// The zones that a client is in, sorted.
    pub fn zones(&self, client: ClientId) -> impl Iterator<Item = Zone> {
        self.visitors.get(&client).into_iter().flat_map(|visitor| visitor.zones.keys().copied())
    }

    /// The same as one region.
    pub fn region(&mut self, client: ClientId) -> Region {
        let Some(Visitor { zones, region, .. }) = self.visitors.get_mut(&client) else { return Region::default() };
        region.get_or_insert_with(|| Region::of(zones.keys().copied())).clone()
    }

    /// The clients in a zone, sorted.
    pub fn members(&self, zone: Zone) -> impl Iterator<Item = ClientId> {
        self.members.get(&zone).into_iter().flatten().copied()
    }

    /// The clients that share a zone with a region, sorted.
    pub fn viewers(&self, region: &Region) -> Vec<ClientId> {
        let mut viewers: Vec<_> = region.zones().iter().flat_map(|&zone| self.members(zone)).collect();
        viewers.sort_unstable();
        viewers.dedup();
        viewers
    }

    pub fn sees(&self, client: ClientId, region: &Region) -> bool {
        self.shared(client, region).next().is_some()
    }

    /// The best priority among the zones that a client shares with a region; `None` if it shares none.
    pub fn sight(&self, client: ClientId, region: &Region) -> Option<Priority> {
        self.shared(client, region).filter_map(priority).max()
    }

    /// A client's standing in each zone that it shares with a region. Only the shorter of the two lists is walked.
    fn shared<'a>(&'a self, client: ClientId, region: &'a Region) -> impl Iterator<Item = &'a Standing> {
        let (own, theirs) = (self.visitors.get(&client).map(|visitor| &visitor.zones), region.zones());
        let (shorter, longer) =
            (own.filter(|own| own.len() < theirs.len()), own.filter(|own| own.len() >= theirs.len()));
        let among_own = shorter.into_iter().flatten().filter(|(zone, _)| theirs.binary_search(zone).is_ok());
        let among_theirs = longer.into_iter().flat_map(|own| theirs.iter().filter_map(|zone| own.get(zone)));
        among_own.map(|(_, standing)| standing).chain(among_theirs)
    }

    /// Forgets the clients that have left.
    pub fn sweep(&mut self, server: &Server) {
        if self.checked.replace(server.turnover()) == Some(server.turnover()) {
            return;
        }
        let gone: Vec<_> = self.visitors.extract_if(|&client, _| !server.is_connected(client)).collect();
        for (client, visitor) in gone {
            for zone in visitor.zones.into_keys() {
                self.unlist(client, zone);
                self.moves.iter_mut().for_each(|moves| _ = moves.insert((client, zone)));
            }
        }
    }
}

fn priority(standing: &Standing) -> Option<Priority> {
    standing.iter().position(|&count| count > 0).map(|ring| RINGS[ring])
}

/// One entry's hold on the atlas. Until its first hook it has one of its own, but until then there are no clients.
#[derive(Default)]
pub struct Handle {
    atlas: Arc<Mutex<Atlas>>,
    number: Option<usize>,
}

impl Handle {
    pub fn join(&mut self, server: &mut Server) {
        if self.number.is_none() {
            let divided = self.lock().divided;
            self.atlas = server.shared::<Arc<Mutex<Atlas>>>().clone();
            let mut atlas = self.lock();
            atlas.divided |= divided;
            atlas.moves.push(Moves::new());
            let number = atlas.moves.len() - 1;
            drop(atlas);
            self.number = Some(number);
        }
    }

    /// No code of the game's runs while this is held.
    pub fn lock(&self) -> MutexGuard<'_, Atlas> {
        self.atlas.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The viewpoint that one of this entry's records is.
    pub fn eye_of(&self, id: i64) -> Eye {
        Eye::Record(self.number.unwrap_or_default(), id)
    }

    /// Takes the moves that this entry has not heard of.
    pub fn moves(&self) -> Moves {
        self.number.map(|number| std::mem::take(&mut self.lock().moves[number])).unwrap_or_default()
    }
}
