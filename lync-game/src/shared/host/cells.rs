//! The set that carries the state to those who may read it.

use crate::shared::Data;
use crate::shared::rules::{AccessList, Guests};
use crate::shared::wire::{Aspect, Cell, CellKey};
use foldhash::HashMap;
use lync_runtime::{Config, Entry, PlayerId, Routed, RoutedSet, To};

const CHECKED: &str = "the cell exists, and its path and data were checked";

/// What no guest may read has no cell at all.
pub(super) struct Cells {
    pub set: RoutedSet<Cell, Guests>,
    pub access_list: Option<AccessList>,
    /// The id of the cell at each path, for each [`Aspect`].
    ids: [HashMap<String, i64>; 4],
    /// Public cells count up, and each player's private ones down from a place of their own, so that no id and no gap
    /// between two tells a guest of cells that it cannot read.
    last_public: i64,
    private: HashMap<PlayerId, PrivateIds>,
}

/// The cells that one player alone may read, for as long as there are any.
#[derive(Default)]
struct PrivateIds {
    count: usize,
    last_id: i64,
}

impl Cells {
    pub fn new(config: &Config) -> Self {
        let mut set = Routed::<Cell, Guests>::server(config);
        set.audience(Guests::All, To::All);
        Self { set, access_list: None, ids: Default::default(), last_public: 0, private: HashMap::default() }
    }

    /// Takes new rules, and removes each cell whose readers they change. The caller publishes everything again.
    pub fn adopt(&mut self, access_list: AccessList) {
        let moves = |(id, cell): &(i64, &Cell)| self.set.key(*id) != Some(&access_list.readers(&cell.place.path));
        let mut moved: Vec<_> = self.set.iter().filter(moves).map(|(id, cell)| (id, cell.place.clone())).collect();
        moved.sort_unstable_by_key(|(id, _)| *id);
        moved.iter().for_each(|(_, place)| self.publish(place.aspect, &place.path, None));
        self.access_list = Some(access_list);
    }

    pub fn publish(&mut self, aspect: Aspect, path: &str, data: Option<Data>) {
        let ids = &mut self.ids[aspect as usize];
        match (ids.get(path), data) {
            (Some(&id), Some(data)) => self.set.update(id, |cell| cell.data(data)).expect(CHECKED),
            (Some(&id), None) => {
                ids.remove(path);
                if let Some(Guests::One(player)) = self.set.key(id) {
                    match self.private.get_mut(player) {
                        Some(private) if private.count > 1 => private.count -= 1,
                        _ => drop(self.private.remove(player)),
                    }
                }
                self.set.remove(id).expect(CHECKED);
            }
            (None, Some(data)) => {
                let readers = self.access_list.as_ref().map_or(Guests::None, |access_list| access_list.readers(path));
                let Some(id) = self.new_id(readers) else { return };
                self.ids[aspect as usize].insert(path.to_owned(), id);
                let cell = Cell { place: CellKey { aspect, path: path.to_owned() }, data };
                self.set.add(id, readers, cell).expect(CHECKED);
            }
            (None, None) => {}
        }
    }

    fn new_id(&mut self, readers: Guests) -> Option<i64> {
        let player = match readers {
            Guests::None => return None,
            Guests::One(player) => player,
            Guests::All => {
                self.last_public += 1;
                return Some(self.last_public);
            }
        };
        let PrivateIds { count, last_id } = self.private.entry(player).or_default();
        *last_id -= 1;
        // Among 2^52 places, one player's ids hardly ever run into another's.
        while *last_id == -1 || self.set.contains(*last_id) {
            *last_id = -2 - (xxhash_rust::xxh64::xxh64(&player.0.to_le_bytes(), *last_id as u64) >> 12) as i64;
        }
        *count += 1;
        Some(*last_id)
    }
}
