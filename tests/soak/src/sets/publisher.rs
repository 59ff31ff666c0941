//! Checks that `published()` tells all that changed, nothing that did not, and each field with `hz` at its rate.

use super::Subject;
use super::ledger::{Ledger, Present, Prints};
use crate::failure::Outcome;
use foldhash::HashMap;
use lync::codec::{Delivery, Fields};
use lync::{Published, ServerSet, Tick};

struct Told {
    life: u32,
    prints: Prints,
    /// The tick at which each field last had a turn, and the last at which it went out in any way.
    turns: [Option<Tick>; 6],
    sent: [Tick; 6],
}

pub struct Publisher {
    tick_hz: u32,
    told: HashMap<i64, Told>,
}

impl Publisher {
    pub fn new(tick_hz: u32) -> Self {
        Self { tick_hz, told: HashMap::default() }
    }

    pub fn follow<T: Subject>(
        &mut self,
        set: &ServerSet<T, T::Keying>,
        present: &Present<T>,
        ledger: &Ledger,
        tick: Tick,
    ) -> Outcome {
        let hz = |field: usize| match T::FIELDS[field].delivery {
            Delivery::Newest { hz: Some(hz) } if hz < self.tick_hz => hz,
            _ => self.tick_hz,
        };
        // The last flush of a server that shuts down keeps no value waiting for its turn.
        let last_flush = ledger.is_final;
        for event in set.published() {
            match event {
                Published::Added { id, record } => {
                    let told =
                        Told { life: record.life(), prints: Prints::of(record), turns: [None; 6], sent: [tick; 6] };
                    demand!(self.told.insert(id, told).is_none(), Published, "record {id} is added twice");
                }
                Published::Removed { id, .. } => {
                    demand!(self.told.remove(&id).is_some(), Published, "record {id} is removed, but was never added");
                }
                Published::Changed { id, record, fields, jump } => {
                    let Some(told) = self.told.get_mut(&id) else { fail!(Published, "record {id} was never added") };
                    let before = told.prints;
                    told.prints.update(record, fields);
                    fields.iter().for_each(|field| told.sent[field] = tick);
                    if jump || ledger.lives[&told.life].moved == tick {
                        told.turns = [None; 6];
                        continue;
                    }
                    for field in fields.iter().filter(|_| !last_flush) {
                        let (name, period) = (T::FIELDS[field].name, u64::from(self.tick_hz / hz(field)));
                        let early = told.turns[field].replace(tick).is_some_and(|last| tick.since(last) < period);
                        demand!(!early, Published, "`{name}` of record {id} is published above its rate");
                        let idle = hz(field) == self.tick_hz && before.agree(&told.prints, Fields::one(field));
                        demand!(!idle, Published, "`{name}` of record {id} is published unchanged");
                    }
                }
            }
        }
        demand!(self.told.len() == present.records.len(), Published, "{} records are published", self.told.len());
        for (id, written) in &present.records {
            demand!(set.get(*id) == Some(&written.record), Call, "the server does not hold record {id} as written");
            let Some(told) = self.told.get(id) else { fail!(Published, "record {id} was never published") };
            for field in told.prints.differing(ledger.lives[&written.record.life()].at(tick)).iter() {
                let waits = tick.since(told.sent[field]) < self.tick_hz.div_ceil(hz(field)).into();
                demand!(waits, Published, "`{}` of record {id} is overdue", T::FIELDS[field].name);
            }
        }
        Ok(())
    }
}
