//! The set that carries the state to those who may read it.

use crate::rooms::Data;
use crate::rooms::rules::{Charter, Guests};
use crate::rooms::wire::{Aspect, Cell, Place};
use foldhash::HashMap;
use lync_runtime::{Config, Entry, Routed, RoutedSet, To};

const CHECKED: &str = "the cell exists, and its path and data were checked";

/// What no guest may read has no cell at all.
pub(super) struct Cells {
    pub set: RoutedSet<Cell, Guests>,
    pub charter: Option<Charter>,
    /// The id of the cell at each path, for each [`Aspect`].
    ids: [HashMap<String, i64>; 4],
    /// Public cells count up and private ones down, so that the gaps between public ids tell of nothing hidden.
    last_public: i64,
    last_private: i64,
}

impl Cells {
    pub fn new(config: &Config) -> Self {
        let mut set = Routed::<Cell, Guests>::server(config);
        set.audience(Guests::All, To::All);
        Self { set, charter: None, ids: Default::default(), last_public: 0, last_private: 0 }
    }

    /// Takes new rules, and removes each cell whose readers they change. The caller publishes everything again.
    pub fn adopt(&mut self, charter: Charter) {
        let moves = |(id, cell): &(i64, &Cell)| self.set.key(*id) != Some(&charter.readers(&cell.place.path));
        let mut moved: Vec<_> = self.set.iter().filter(moves).map(|(id, cell)| (id, cell.place.clone())).collect();
        moved.sort_unstable_by_key(|(id, _)| *id);
        moved.iter().for_each(|(_, place)| self.publish(place.aspect, &place.path, None));
        self.charter = Some(charter);
    }

    pub fn publish(&mut self, aspect: Aspect, path: &str, data: Option<Data>) {
        let ids = &mut self.ids[aspect as usize];
        match (ids.get(path), data) {
            (Some(&id), Some(data)) => self.set.update(id, |cell| cell.data(data)).expect(CHECKED),
            (Some(&id), None) => {
                ids.remove(path);
                self.set.remove(id).expect(CHECKED);
            }
            (None, Some(data)) => {
                let readers = self.charter.as_ref().map_or(Guests::None, |charter| charter.readers(path));
                let (last, step) = match readers {
                    Guests::All => (&mut self.last_public, 1),
                    Guests::One(_) => (&mut self.last_private, -1),
                    Guests::None => return,
                };
                *last += step;
                ids.insert(path.to_owned(), *last);
                let cell = Cell { place: Place { aspect, path: path.to_owned() }, data };
                self.set.add(*last, readers, cell).expect(CHECKED);
            }
            (None, None) => {}
        }
    }
}
