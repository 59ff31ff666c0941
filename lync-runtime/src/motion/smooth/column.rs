//! The server's memory of one interpolated field, for all the records of a set.
//!
//! Each record's latest value is in a dense table, and links back to the one that it replaced, which has moved to a
//! log that all records share. A write thus touches one small cell and the end of the log, and forgetting touches no
//! record at all. That matters because a server's caches are cold at each tick.

use super::curve::Period;
use crate::motion::Moment;
use crate::motion::numbers::Values;
use crate::shrink::Shrink;
use lync_codec::Numbers;
use std::collections::VecDeque;

/// A record's row in the columns.
#[derive(Clone, Copy)]
pub(super) struct ColumnRow(pub u32);

/// When a value was published, and the number in the log of the one before it.
#[derive(Clone, Copy, Default)]
struct Version {
    at: Moment,
    earlier: u32,
    jump: bool,
}

#[derive(Default)]
pub(super) struct Column {
    /// The count of numbers in a value.
    width: usize,
    stamps: Vec<Version>,
    values: Vec<f64>,
    old_stamps: VecDeque<Version>,
    old_values: VecDeque<f64>,
    /// The number of the log's first entry. It wraps.
    first: u32,
    /// For each flush, the number after the last entry that it added.
    flushes: VecDeque<(Moment, u32)>,
}

impl Column {
    /// Gives a row to a new record.
    pub fn start(&mut self, ColumnRow(row): ColumnRow, at: Moment, value: &dyn Numbers) {
        let row = row as usize;
        self.width = value.count();
        if self.stamps.len() <= row {
            self.stamps.resize(row + 1, Version::default());
            self.values.resize((row + 1) * self.width, 0.0);
        }
        self.stamps[row] = Version { at, earlier: 0, jump: true };
        (0..self.width).for_each(|index| self.values[row * self.width + index] = value.number(index));
    }

    /// A word from each part of a row's cell, to fetch them ahead of a [`write`](Self::write).
    #[inline]
    pub fn peek(&self, ColumnRow(row): ColumnRow) -> u64 {
        let value = self.values.get(row as usize * self.width).map_or(0, |value| value.to_bits());
        value ^ u64::from(self.stamps[row as usize].earlier)
    }

    #[inline]
    pub fn write(&mut self, ColumnRow(row): ColumnRow, at: Moment, value: &dyn Numbers, jump: bool) {
        let (row, earlier) = (row as usize, self.end());
        self.old_stamps.push_back(std::mem::replace(&mut self.stamps[row], Version { at, earlier, jump }));
        for (index, number) in self.values[row * self.width..][..self.width].iter_mut().enumerate() {
            self.old_values.push_back(std::mem::replace(number, value.number(index)));
        }
    }

    /// Ends the flush of `at`, and forgets the values that had been replaced by `horizon`.
    pub fn end_flush(&mut self, at: Moment, horizon: Moment) {
        self.flushes.push_back((at, self.end()));
        while let Some((_, end)) = self.flushes.pop_front_if(|(flush, _)| *flush <= horizon) {
            let count = end.wrapping_sub(std::mem::replace(&mut self.first, end)) as usize;
            self.old_stamps.drain(..count);
            self.old_values.drain(..count * self.width);
        }
    }

    /// Keeps only these rows, which are numbered from zero in this order from now on.
    pub fn keep(&mut self, rows: &[ColumnRow]) {
        let values = |&ColumnRow(row): &ColumnRow| &self.values[row as usize * self.width..][..self.width];
        self.values = rows.iter().flat_map(values).copied().collect();
        self.stamps = rows.iter().map(|&ColumnRow(row)| self.stamps[row as usize]).collect();
    }

    pub fn shrink_log(&mut self) {
        self.old_stamps.shrink(self.stamps.len());
        self.old_values.shrink(self.values.len());
    }

    /// The values on either side of `at`, and how far it is from the first to the second, as a client's
    /// [`Curve`](super::curve::Curve) has them. `at` is no earlier than the record or the horizon.
    pub fn span(&self, ColumnRow(row): ColumnRow, at: Moment, period: Period) -> (Values, Values, f64) {
        let (mut stamp, mut entry, mut next) = (self.stamps[row as usize], None, None);
        while stamp.at > at {
            let earlier = stamp.earlier.wrapping_sub(self.first) as usize;
            next = Some((std::mem::replace(&mut stamp, self.old_stamps[earlier]), entry.replace(earlier)));
        }
        let values = |entry: Option<usize>| match entry {
            Some(entry) => self.old_values.range(entry * self.width..(entry + 1) * self.width).copied().collect(),
            None => Values::from(&self.values[row as usize * self.width..][..self.width]),
        };
        let Some((to, next)) = next.filter(|(to, _)| !to.jump) else { return (values(entry), values(entry), 0.0) };
        // A field that has rested moves off in the tick of its next value.
        let start = if to.at.since(stamp.at) > period.longest as f64 { to.at.plus(-1.0) } else { stamp.at };
        (values(entry), values(next), at.since(start).max(0.0) / to.at.since(start))
    }

    #[inline]
    fn end(&self) -> u32 {
        self.first.wrapping_add(self.old_stamps.len() as u32)
    }
}
