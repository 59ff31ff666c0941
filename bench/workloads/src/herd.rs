//! The records that the workloads replicate, and how they wander.

use lync::prelude::*;

use crate::{Plan, ROUNDS, digest, mix};

const NAMES: [&str; 6] = ["", "Rén", "ヘラジカ", "Лось", "🦌", "Grey-eared wanderer"];

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Grazing,
    Fleeing(#[lync(varint)] u32),
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Beast {
    #[lync(len(0..=24))]
    pub name: String,
    pub mood: Mood,
    #[lync(int(1..=900))]
    pub weight: Option<u16>,
    #[lync(quant(-4096.0..=4096.0, step = 0.25), newest, linear)]
    pub at: [f32; 2],
}

impl Beast {
    /// A hash of all its fields.
    pub fn mark(&self) -> u64 {
        let name = digest(self.name.bytes().map(u64::from));
        let mood = if let Mood::Fleeing(from) = self.mood { u64::from(from) + 1 } else { 0 };
        let [x, y] = self.at.map(|axis| (axis * 4.0) as i32 as u64);
        mix(mix(name << 48 | u64::from(self.weight.unwrap_or(0)) << 33 | mood) ^ x << 32 ^ y)
    }
}

/// Ids that are far apart, and of both signs.
pub fn id(index: usize) -> i64 {
    (index as i64 * 7919 + 1) * if index.is_multiple_of(3) { -1 } else { 1 }
}

impl Plan {
    pub(crate) fn beast(self, index: usize) -> Beast {
        let bits = self.draw(index, 0);
        let weight = (!bits.is_multiple_of(5)).then_some((bits >> 8) as u16 % 900 + 1);
        Beast { name: NAMES[(bits >> 32) as usize % 6].into(), mood: Mood::Grazing, weight, at: self.at(index, 0) }
    }

    /// Each walks a straight line, with a stagger.
    pub(crate) fn at(self, index: usize, time: usize) -> [f32; 2] {
        let (bits, stagger) = (self.draw(index, 1), self.draw(index, 2 + time));
        [0, 32].map(|shift| {
            let (start, speed) = ((bits >> shift) as i16 / 8, (bits >> (shift + 16)) as i8 / 32);
            f32::from(start + i16::from(speed) * time as i16 + (stagger >> shift & 1) as i16) / 4.0
        })
    }

    /// The moves of one round, in which it is the turn of one beast in `every`.
    pub(crate) fn moves(self, round: usize, every: usize) -> impl Iterator<Item = (usize, [f32; 2])> {
        let herd = if round < ROUNDS { self.size } else { 0 };
        (round % every..herd).step_by(every).map(move |index| (index, self.at(index, round + 1)))
    }

    /// The herd after all rounds of [`moves`](Self::moves).
    pub(crate) fn rested(self, every: usize) -> Vec<Beast> {
        let mut herd: Vec<Beast> = (0..self.size).map(|index| self.beast(index)).collect();
        (0..ROUNDS).flat_map(|round| self.moves(round, every)).for_each(|(index, at)| herd[index].at = at);
        herd
    }
}

/// What a client has yet to read from `changes()`, as the difference of two digests.
pub struct Owed(u64);

impl Owed {
    pub fn new(beasts: impl IntoIterator<Item = Beast>) -> Self {
        Self(digest(beasts.into_iter().map(|beast| beast.mark())))
    }

    /// Says whether nothing is owed any more.
    pub fn read<'a>(&mut self, changes: impl Iterator<Item = Change<'a, Beast>>) -> bool {
        self.0 = self.0.wrapping_sub(digest(changes.map(|change| match change {
            Change::Added { record, .. } => record.mark(),
            Change::Changed { record, old, .. } => record.mark().wrapping_sub(old.mark()),
            Change::Removed { record, .. } => record.mark().wrapping_neg(),
        })));
        self.0 == 0
    }
}
