//! Each combination of areas that has records is one key of their set, seen by all who are in any of those areas.

use super::atlas::{Atlas, Moves};
use super::{Region, Zone};
use foldhash::{HashMap, HashSet};
use lync_codec::Record;
use lync_runtime::{RoutedSet, To};

#[derive(Default)]
pub struct Regions {
    /// How many records each has.
    counts: HashMap<Region, usize>,
    /// The regions that have been given their audience, under each of their zones.
    by_zone: HashMap<Zone, HashSet<Region>>,
    /// The regions that are new since the last flush, and those that became empty.
    fresh: Vec<Region>,
    emptied: Vec<Region>,
    /// Whether the audiences were chosen for a world with no areas.
    open: bool,
}

impl Regions {
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn count_in(&mut self, region: &Region) {
        if let Some(count) = self.counts.get_mut(region) {
            *count += 1;
        } else {
            self.counts.insert(region.clone(), 1);
            self.fresh.push(region.clone());
        }
    }

    pub fn count_out(&mut self, region: &Region) {
        let count = self.counts.get_mut(region).expect("each record was counted in");
        *count -= 1;
        if *count == 0 {
            self.emptied.push(region.clone());
        }
    }

    /// Follows clients in and out of the regions that have their audience.
    pub fn follow<T: Record>(&self, set: &mut RoutedSet<T, Region>, atlas: &Atlas, moves: &Moves) {
        let mut done = HashSet::default();
        for &(client, zone) in moves {
            let regions = self.by_zone.get(&zone).into_iter().flatten();
            for region in regions.filter(|&region| region.zones().len() == 1 || done.insert((client, region))) {
                let Some(priority) = atlas.sight(client, region) else {
                    set.hide(region.clone(), client);
                    continue;
                };
                set.show(region.clone(), client);
                set.key_priority_for(region.clone(), client, priority);
            }
        }
    }

    /// Gives the new regions their audience, and lets the set forget the empty ones.
    pub fn settle<T: Record>(&mut self, set: &mut RoutedSet<T, Region>, atlas: &Atlas, open: bool) {
        if std::mem::replace(&mut self.open, open) != open {
            self.by_zone.clear();
            self.fresh = self.counts.keys().cloned().collect();
        }
        for region in self.fresh.drain(..) {
            if open {
                set.audience(region, To::All);
                continue;
            }
            let viewers = atlas.viewers(&region);
            set.audience(region.clone(), viewers.iter().copied().collect::<To>());
            for client in viewers {
                set.key_priority_for(region.clone(), client, atlas.sight(client, &region).unwrap_or_default());
            }
            region.zones().iter().for_each(|&zone| _ = self.by_zone.entry(zone).or_default().insert(region.clone()));
        }
        for region in self.emptied.drain(..) {
            if self.counts.get(&region) != Some(&0) {
                continue;
            }
            self.counts.remove(&region);
            for zone in region.zones() {
                if self.by_zone.get_mut(zone).is_some_and(|regions| regions.remove(&region) && regions.is_empty()) {
                    self.by_zone.remove(zone);
                }
            }
            set.audience(region, To::Nobody);
        }
    }
}
