//! All that a set ever held at a flush, and who could see it when.

use super::{Keys, Subject};
use crate::game::Game;
use crate::world::{Audience, Groups, World};
use foldhash::HashMap;
use lync::codec::{Fields, Record, Sink};
use lync::{Cause, ClientId, Tick};
use std::collections::BTreeMap;

/// A hash of each field's encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prints([u64; 6]);

struct Hasher(u64);

impl Sink for Hasher {
    fn put(&mut self, value: u64, bits: u32) {
        self.0 = (self.0.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(bits);
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.put(u64::from_le_bytes(word), 64));
        rest.iter().for_each(|&byte| self.put(byte.into(), 8));
    }
}

impl Prints {
    pub fn of<T: Record>(record: &T) -> Self {
        let mut prints = Self::default();
        prints.update(record, Fields::all::<T>());
        prints
    }

    pub fn update<T: Record>(&mut self, record: &T, fields: Fields) {
        for field in fields.iter() {
            let mut hasher = Hasher(1);
            record.encode_field(field, &mut hasher).expect("a record that a set holds fits its codecs");
            self.0[field] = hasher.0;
        }
    }

    pub fn differing(&self, other: &Self) -> Fields {
        Fields((0..self.0.len()).map(|field| u64::from(self.0[field] != other.0[field]) << field).sum())
    }

    pub fn agree(&self, other: &Self, fields: Fields) -> bool {
        (self.differing(other) & fields).is_empty()
    }
}

/// A record as the game has written it.
pub struct Written<T> {
    pub record: T,
    pub key: i64,
    /// What has happened to it since the last flush.
    pub touched: bool,
    pub jumped: bool,
}

/// What the set holds now.
pub struct Present<T> {
    pub records: BTreeMap<i64, Written<T>>,
    pub audiences: BTreeMap<i64, Audience>,
    /// The lives that `clear` has ended since the last flush.
    pub cleared: Vec<u32>,
    /// Where the key is the id: the audiences that went with the lives that have ended since the last flush.
    retired: BTreeMap<u32, Audience>,
}

impl<T> Default for Present<T> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), audiences: BTreeMap::new(), cleared: Vec::new(), retired: BTreeMap::new() }
    }
}

impl<T: Subject> Present<T> {
    pub fn audience(&mut self, key: i64) -> &mut Audience {
        let first = || if T::KEYS == Keys::Public { Audience::everyone() } else { Audience::default() };
        self.audiences.entry(key).or_insert_with(first)
    }

    /// Takes a record out, and with it its audience if its key is its id.
    pub fn remove(&mut self, id: i64) -> Option<T> {
        let record = self.records.remove(&id)?.record;
        if T::KEYS == Keys::Id {
            self.retired.insert(record.life(), self.audiences.remove(&id).unwrap_or_default());
        }
        Some(record)
    }

    fn shows(&self, key: i64, client: ClientId, groups: &Groups) -> bool {
        self.audiences.get(&key).map_or(T::KEYS == Keys::Public, |audience| audience.includes(client, groups))
    }
}

/// One record, from its add to its removal.
pub struct Life {
    pub id: i64,
    key: i64,
    /// The last flush at which it had another key than before.
    pub moved: Tick,
    /// Its value at its first flush, and at each one that changed it.
    pub versions: Vec<(Tick, Prints)>,
    jumps: Vec<Tick>,
}

impl Life {
    pub fn version_at(&self, tick: Tick) -> usize {
        self.versions.partition_point(|(from, _)| *from <= tick).saturating_sub(1)
    }

    pub fn at(&self, tick: Tick) -> &Prints {
        &self.versions[self.version_at(tick)].1
    }

    pub fn last_jump(&self, tick: Tick) -> Tick {
        self.jumps[..self.jumps.partition_point(|&jump| jump <= tick)].last().copied().unwrap_or(Tick::ZERO)
    }
}

/// The flushes at which one client could see one life, without a break.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Tick,
    pub until: Tick,
    pub cause: Cause,
}

#[derive(Default)]
pub struct Sight {
    /// The lives in sight at the last flush; sorted.
    pub now: Vec<u32>,
    spans: HashMap<u32, Vec<Span>>,
}

impl Sight {
    pub fn span_at(&self, life: u32, tick: Tick) -> Option<Span> {
        self.spans.get(&life)?.iter().rev().find(|span| span.from <= tick).filter(|span| tick < span.until).copied()
    }
}

#[derive(Default)]
pub struct Ledger {
    pub lives: HashMap<u32, Life>,
    pub sights: BTreeMap<ClientId, Sight>,
    /// Whether the last flush was that of a shutdown.
    pub is_final: bool,
}

impl Ledger {
    pub fn flush<T: Subject>(&mut self, present: &mut Present<T>, world: &World<Game>, tick: Tick) {
        for (&id, written) in present.records.iter_mut().filter(|(_, written)| written.touched) {
            let (key, prints) = (written.key, Prints::of(&written.record));
            let new = || Life { id, key, moved: Tick::ZERO, versions: vec![(tick, prints)], jumps: Vec::new() };
            let life = self.lives.entry(written.record.life()).or_insert_with(new);
            if *life.at(tick) != prints {
                life.versions.push((tick, prints));
                life.jumps.extend(written.jumped.then_some(tick));
            }
            if std::mem::replace(&mut life.key, key) != key {
                life.moved = tick;
            }
            (written.touched, written.jumped) = (false, false);
        }
        self.sights.retain(|client, _| world.players.contains_key(client));
        for &client in world.players.keys() {
            let sight = self.sights.entry(client).or_default();
            let visible = present.records.values().filter(|written| present.shows(written.key, client, &world.groups));
            let mut now: Vec<u32> = visible.map(|written| written.record.life()).collect();
            now.sort_unstable();
            if now == sight.now {
                continue;
            }
            for life in sight.now.iter().filter(|life| now.binary_search(life).is_err()) {
                // A client that loses sight of the key in the same flush must not learn of the clear.
                let sees_key = match present.retired.get(life) {
                    Some(audience) => audience.includes(client, &world.groups),
                    None => present.shows(self.lives[life].key, client, &world.groups),
                };
                let told = present.cleared.contains(life) && sees_key;
                let span = sight.spans.get_mut(life).and_then(|spans| spans.last_mut()).expect("it was in sight");
                (span.until, span.cause) = (tick, if told { Cause::Cleared } else { Cause::Removed });
            }
            for &life in now.iter().filter(|life| sight.now.binary_search(life).is_err()) {
                let span = Span { from: tick, until: Tick::NEVER, cause: Cause::Removed };
                sight.spans.entry(life).or_default().push(span);
            }
            sight.now = now;
        }
        present.cleared.clear();
        present.retired.clear();
        self.is_final = world.shut;
    }
}
