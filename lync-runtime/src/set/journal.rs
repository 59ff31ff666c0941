//! What has happened to a set since somebody last asked, merged per record.

use super::table::Table;
use crate::Tick;
use crate::ids::Row;
use crate::slab::Index;
use lync_codec::{Fields, Record};

/// One record's news. Its `tick` is the server tick of the last thing that happened to it.
#[derive(Debug, PartialEq)]
pub enum Change<'a, T> {
    /// The record is new, or newly in sight.
    #[non_exhaustive]
    Added {
        /// Its id.
        id: i64,
        /// Its present value.
        record: &'a T,
        /// When.
        tick: Tick,
    },
    /// Some of the record's fields have changed.
    #[non_exhaustive]
    Changed {
        /// Its id.
        id: i64,
        /// Its present value.
        record: &'a T,
        /// Its value at the last call of `changes()`.
        old: &'a T,
        /// The fields that differ.
        fields: Fields,
        /// Whether one of the writes was a jump, which should not be drawn as a movement.
        jump: bool,
        /// When.
        tick: Tick,
    },
    /// The record is gone, or out of sight.
    #[non_exhaustive]
    Removed {
        /// Its id.
        id: i64,
        /// The last value that was held.
        record: &'a T,
        /// Why.
        cause: Cause,
        /// When.
        tick: Tick,
    },
}

impl<T> Change<'_, T> {
    /// The id of the record.
    pub fn id(&self) -> i64 {
        let (Self::Added { id, .. } | Self::Changed { id, .. } | Self::Removed { id, .. }) = self;
        *id
    }
}

/// Why a record is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It was removed, or the client lost sight of it. A client cannot tell which.
    Removed,
    /// The whole set was cleared.
    Cleared,
}

/// What is unreported about one record.
#[derive(Clone, Copy, Default)]
struct News {
    added: bool,
    jump: bool,
    fields: Fields,
    tick: Tick,
}

struct Mark<T> {
    news: News,
    /// Whether the row is in the journal's list.
    listed: bool,
    /// The record as it was last reported, but for the fields in `outdated`. It is cloned at the record's first
    /// change and from then on mended field by field, so that a move allocates nothing.
    old: Option<T>,
    outdated: Fields,
}

type Gone<T> = (i64, T, Cause, Tick);

pub(super) struct Journal<T> {
    marks: Vec<Mark<T>>,
    listed: Vec<Row>,
    gone: Vec<Gone<T>>,
    /// What the last call reported, which its iterator borrows.
    reported: (Vec<Gone<T>>, Vec<(Row, News)>),
}

impl<T: Record> Journal<T> {
    pub fn new() -> Self {
        Self { marks: Vec::new(), listed: Vec::new(), gone: Vec::new(), reported: Default::default() }
    }

    #[inline]
    fn mark(&mut self, row: Row) -> &mut Mark<T> {
        if self.marks.len() <= row.get() {
            let blank = || Mark { news: News::default(), listed: false, old: None, outdated: Fields::NONE };
            self.marks.resize_with(row.get() + 1, blank);
        }
        let mark = &mut self.marks[row.get()];
        if !std::mem::replace(&mut mark.listed, true) {
            self.listed.push(row);
        }
        mark
    }

    pub fn added(&mut self, row: Row, tick: Tick) {
        self.mark(row).news = News { added: true, tick, ..News::default() };
    }

    /// Notes that `fields` of `record` are about to change.
    #[inline]
    pub fn changing(&mut self, row: Row, record: &T, fields: Fields, jump: bool, tick: Tick) {
        let Mark { news, old, outdated, .. } = self.mark(row);
        if !news.added && news.fields.is_empty() {
            match old {
                Some(old) => outdated.iter().for_each(|field| old.copy_field(record, field)),
                None => *old = Some(record.clone()),
            }
        }
        *news = News { fields: news.fields | fields, jump: news.jump | jump, tick: news.tick.max(tick), ..*news };
    }

    pub fn removed(&mut self, row: Row, id: i64, record: T, cause: Cause, tick: Tick) {
        let mark = self.mark(row);
        mark.old = None;
        if !std::mem::take(&mut mark.news).added {
            self.gone.push((id, record, cause, tick));
        }
    }

    /// The tick of the last thing that happened to a record.
    pub fn tick(&self, row: Row) -> Tick {
        self.marks[row.get()].news.tick
    }

    /// Overrides that tick, since a new connection's can be earlier.
    pub fn set_tick(&mut self, row: Row, tick: Tick) {
        self.marks[row.get()].news.tick = tick;
    }

    /// Reports the removals, then the rest in the order in which each record first had news.
    pub fn changes<'a>(&'a mut self, table: &'a Table<T>) -> impl Iterator<Item = Change<'a, T>> {
        self.reported.0.clear();
        self.reported.1.clear();
        std::mem::swap(&mut self.gone, &mut self.reported.0);
        for row in self.listed.drain(..) {
            let mark = &mut self.marks[row.get()];
            self.reported.1.push((row, mark.news));
            (mark.listed, mark.outdated) = (false, mark.news.fields);
            mark.news = News { tick: mark.news.tick, ..News::default() };
        }
        let (marks, (gone, present)) = (&self.marks, &self.reported);
        let gone = gone.iter().map(|&(id, ref record, cause, tick)| Change::Removed { id, record, cause, tick });
        gone.chain(present.iter().filter_map(move |&(row, News { added, jump, fields, tick })| {
            let &(id, ref record) = table.rows.get(row)?;
            if added {
                return Some(Change::Added { id, record, tick });
            }
            let old = marks[row.get()].old.as_ref()?;
            let differing = fields.iter().filter(|&field| !record.same_field(old, field));
            let fields = differing.fold(Fields::NONE, |fields, field| fields | Fields::one(field));
            (!fields.is_empty()).then_some(Change::Changed { id, record, old, fields, jump, tick })
        }))
    }
}
