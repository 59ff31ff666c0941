//! What the game has told the server, and the rules for who then sees and owns each record. They are worked out from
//! nothing at each flush.

use super::game::{GameServer, Kind, MASTER, SEAT, Shape, Values};
use super::grid::Layout;
use crate::world::{Audience, Groups, World};
use lync::{Area, ClientId, MAX_FOLLOW_DEPTH, Owner, Place, PlayerId};
use std::collections::{BTreeMap, BTreeSet};

pub type Life = u32;
/// A set, and an id or a key in it.
pub type Name = (Kind, i64);
pub type Clients = BTreeSet<ClientId>;

#[derive(Clone, Debug)]
pub enum Viewers {
    Listed(Audience),
    /// Those of a record or of a key, perhaps without one client.
    OfRecord(Life, Option<ClientId>),
    OfKey(Name, Option<ClientId>),
}

#[derive(Clone, Debug, Default)]
pub struct Item {
    pub values: Values,
    /// What each reference was written to name, which may be gone.
    pub targets: [Option<Life>; 4],
    /// Its owner while it follows no other's.
    pub given: Owner,
    pub is_on_grid: bool,
    /// `None` if it has no place, so that its key decides.
    pub areas: Option<BTreeSet<Area>>,
    /// The clients that had it in sight on the grid at the last flush.
    pub near: Clients,
}

impl Item {
    pub fn set_place(&mut self, place: &Place, has_grid: bool) {
        self.near.clear();
        (self.is_on_grid, self.areas) = match place {
            Place::Within(areas) => (false, Some(areas.iter().copied().collect())),
            _ => (has_grid, has_grid.then(BTreeSet::new)),
        };
    }

    pub fn set_area(&mut self, area: Area, is_in: bool) {
        if is_in {
            self.areas.get_or_insert_default().insert(area);
        } else if let Some(areas) = &mut self.areas {
            areas.remove(&area);
        }
    }
}

pub struct Truth {
    pub grid: Layout,
    pub items: BTreeMap<Life, Item>,
    /// The name of every record that there has been, and the last record to have each name.
    pub names: BTreeMap<Life, Name>,
    pub holders: BTreeMap<Name, Life>,
    pub audiences: BTreeMap<Name, Viewers>,
    /// The keys that have gone with their records since the last flush.
    pub retired: Vec<Name>,
    /// The viewpoints that are not records.
    pub cameras: BTreeMap<ClientId, [f32; 3]>,
    /// The connected clients and their groups at the last flush.
    clients: BTreeMap<ClientId, Option<PlayerId>>,
    groups: Groups,
    /// Those, and the clients that wait for approval.
    seated: Clients,
    /// The heroes that were viewpoints at the last flush, and whose.
    viewing_heroes: BTreeSet<(ClientId, Life)>,
    /// The records that followed an audience at the last flush, so that the server could not be asked who was near
    /// them.
    followers: BTreeSet<Life>,
}

impl Truth {
    pub fn new(grid: Layout) -> Self {
        Self {
            grid,
            items: BTreeMap::new(),
            names: BTreeMap::new(),
            holders: BTreeMap::new(),
            audiences: BTreeMap::new(),
            retired: Vec::new(),
            cameras: BTreeMap::new(),
            clients: BTreeMap::new(),
            groups: Groups::new(),
            seated: Clients::new(),
            viewing_heroes: BTreeSet::new(),
            followers: BTreeSet::new(),
        }
    }

    pub fn living(&self, name: Name) -> Option<Life> {
        self.holders.get(&name).copied().filter(|life| self.items.contains_key(life))
    }

    pub fn insert(&mut self, name: Name, item: Item) {
        let life = item.values.life;
        self.names.insert(life, name);
        self.holders.insert(name, life);
        self.items.insert(life, item);
    }

    pub fn remove(&mut self, life: Life) {
        self.items.remove(&life);
        if self.names[&life].0 == Kind::ById {
            self.audiences.remove(&self.names[&life]);
            self.retired.push(self.names[&life]);
        }
    }

    /// Does what a flush does by itself.
    pub fn settle(&mut self, world: &mut World<super::Game>) {
        self.clients = world.players.iter().map(|(&client, player)| (client, player.approved_as)).collect();
        self.seated = world.players.keys().chain(&world.waiting).copied().collect();
        self.groups.clone_from(&world.groups);
        let server = world.sim.server();
        for (life, item) in &mut self.items {
            let (kind, id) = self.names[life];
            let has_left = matches!(item.given, Owner::Client(client) if !self.seated.contains(&client));
            if has_left && kind == Kind::Heroes {
                item.given = Owner::Server;
            }
            // Which inputs arrive in time is the link's to decide, so the steps are taken from the server.
            if let (Kind::Heroes, Some(hero)) = (kind, server.heroes.get(id)) {
                item.values.position[0] = hero.values().position[0];
            }
        }
        self.measure(server);
        // A hero that follows an orphan stops being a viewpoint, which can make more orphans.
        while self.return_orphans() {
            self.measure(server);
        }
    }

    /// Returns whether there were any.
    fn return_orphans(&mut self) -> bool {
        let is_orphan = |life: &Life| matches!(self.items[life].given, Owner::Client(client) if !self.viewers(*life).contains(&client));
        let objects = self.items.keys().copied().filter(|life| self.names[life].0.holds_objects());
        let orphans = Vec::from_iter(objects.filter(is_orphan));
        for life in &orphans {
            self.items.get_mut(life).expect("it was just listed").given = Owner::Server;
        }
        !orphans.is_empty()
    }

    pub fn viewpoints(&self) -> Vec<(ClientId, [f32; 3])> {
        let owned = self.viewing_heroes.iter().map(|(client, life)| (*client, self.sees_from(*life)));
        let cameras = self.cameras.iter().map(|(&client, &position)| (client, position));
        owned.chain(cameras).filter(|(client, _)| self.seated.contains(client)).collect()
    }

    /// A hero that follows another record sees from the last of its line, if that is on the grid.
    fn sees_from(&self, hero: Life) -> [f32; 3] {
        let mut life = hero;
        for _ in 0..=MAX_FOLLOW_DEPTH {
            let Some(item) = self.items.get(&life) else { break };
            match item.targets[SEAT] {
                Some(leader) => life = leader,
                None if item.is_on_grid => return item.values.position,
                None => break,
            }
        }
        self.items[&hero].values.position
    }

    /// Works out who is near each record on the grid. Where the rules allow either answer, it takes the server's.
    fn measure(&mut self, server: &mut GameServer) {
        let heroes = self.items.iter().filter(|(life, item)| self.names[life].0 == Kind::Heroes && item.is_on_grid);
        let heroes = heroes.filter_map(|(&life, _)| Some((self.owning_client(life)?, life))).collect();
        let before = std::mem::replace(&mut self.viewing_heroes, heroes);
        // A hero that follows an owner changes hands within the flush, which can measure from both sides of that.
        let unsettled = Clients::from_iter(before.symmetric_difference(&self.viewing_heroes).map(|it| it.0));
        let followers =
            self.items.iter().filter(|(_, item)| item.targets[SEAT].is_some()).map(|(&life, _)| life).collect();
        let followed = std::mem::replace(&mut self.followers, followers);
        let (viewpoints, grid) = (self.viewpoints(), &self.grid);
        for (life, item) in self.items.iter_mut().filter(|(_, item)| item.is_on_grid) {
            let ((kind, id), before) = (self.names[life], std::mem::take(&mut item.near));
            for &(client, from) in &viewpoints {
                let was_near =
                    Some(before.contains(&client)).filter(|_| !unsettled.contains(&client) && !followed.contains(life));
                let is_near = grid.is_in_sight(from, item.values.position, was_near);
                if is_near.unwrap_or_else(|| on_set!(server, kind, |set| set.is_seen_by(id, client))) {
                    item.near.insert(client);
                }
            }
        }
    }

    pub fn owner(&self, mut life: Life) -> Owner {
        for _ in 0..=MAX_FOLLOW_DEPTH {
            let Some(item) = self.items.get(&life) else { break };
            match item.targets[MASTER] {
                Some(master) => life = master,
                None => return item.given,
            }
        }
        Owner::Server
    }

    pub fn owning_client(&self, life: Life) -> Option<ClientId> {
        match self.owner(life) {
            Owner::Server => None,
            Owner::Client(client) => Some(client),
            Owner::Player(player) => {
                self.clients.iter().find(|(_, it)| **it == Some(player)).map(|(&client, _)| client)
            }
        }
    }

    pub fn viewers(&self, life: Life) -> Clients {
        self.viewers_of_record(life, 0)
    }

    /// The connected clients that an audience takes in.
    pub fn evaluate(&self, viewers: &Viewers) -> Clients {
        self.follow(viewers, 0)
    }

    fn viewers_of_record(&self, life: Life, depth: usize) -> Clients {
        let Some(item) = self.items.get(&life) else { return Clients::new() };
        let (kind, id) = self.names[&life];
        match (item.targets[SEAT], &item.areas) {
            (Some(_), _) if depth == MAX_FOLLOW_DEPTH => Clients::new(),
            (Some(leader), _) => self.viewers_of_record(leader, depth + 1),
            (None, Some(areas)) => {
                let members = areas.iter().filter_map(|&area| self.groups.get(&area.into())).flatten();
                members.chain(&item.near).copied().filter(|client| self.clients.contains_key(client)).collect()
            }
            (None, None) if kind == Kind::ById => self.viewers_of_key((kind, id), depth),
            (None, None) if kind.has_keys() => self.viewers_of_key((kind, item.values.team.into()), depth),
            (None, None) => self.clients.keys().copied().collect(),
        }
    }

    fn viewers_of_key(&self, key: Name, depth: usize) -> Clients {
        match self.audiences.get(&key) {
            Some(viewers @ Viewers::Listed(_)) => self.follow(viewers, depth),
            Some(viewers) if depth < MAX_FOLLOW_DEPTH => self.follow(viewers, depth + 1),
            _ => Clients::new(),
        }
    }

    fn follow(&self, viewers: &Viewers, depth: usize) -> Clients {
        let (mut clients, without) = match *viewers {
            Viewers::Listed(ref audience) => {
                return self
                    .clients
                    .keys()
                    .copied()
                    .filter(|&client| audience.includes(client, &self.groups))
                    .collect();
            }
            Viewers::OfRecord(life, without) => (self.viewers_of_record(life, depth), without),
            Viewers::OfKey(key, without) => (self.viewers_of_key(key, depth), without),
        };
        clients.retain(|&client| Some(client) != without);
        clients
    }
}
