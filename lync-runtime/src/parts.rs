//! How an entry shows the core its sets and pipes.

use crate::groups::Groups;
use crate::message::{ClientMailbox, ServerMailbox};
use crate::set::{AnySet, Fanout, Mirror, RecordSink, RecordStore};
use crate::{ClientEntry, ClientPipe, ServerEntry, ServerPipe};
use lync_codec::__private::SetNumber;
use smallvec::SmallVec;

pub(crate) type WholeSets<'a> = SmallVec<[&'a mut dyn AnySet; 8]>;

/// The list that a [`ServerEntry`] adds its parts to, by calling `parts` on each set, pipe or entry that it holds.
#[derive(Default)]
pub struct ServerParts<'a> {
    pub(crate) sets: SmallVec<[(&'a mut Fanout, &'a mut dyn RecordStore); 8]>,
    pub(crate) pipes: SmallVec<[&'a mut ServerPipe; 8]>,
    /// Each with the index of its schema's entry, and of its pipe.
    pub(crate) mailboxes: SmallVec<[(usize, usize, &'a mut dyn ServerMailbox); 8]>,
    /// The index of the schema's entry that is adding its parts.
    pub(crate) entry: usize,
    pub(crate) timed: bool,
    /// Whether any entry has owners, places or references, and so can depend on another in a flush.
    pub(crate) needs_settling: bool,
    /// Whether any entry has a `settled` hook.
    pub(crate) awaits_settling: bool,
    /// If there is such a list, each set adds itself to it as a whole, and nothing to `sets`.
    pub(crate) whole_sets: Option<WholeSets<'a>>,
    /// While a server is being made, its groups.
    #[cfg_attr(not(feature = "game"), expect(dead_code, reason = "only `Areas` reads it"))]
    pub(crate) attaching: Option<Groups>,
}

impl<'a> ServerParts<'a> {
    #[inline(always)]
    pub(crate) fn of(entries: &'a mut [&mut dyn ServerEntry]) -> Self {
        let mut parts = Self::default();
        parts.add_all(entries);
        parts
    }

    pub(crate) fn whole_sets(entries: &'a mut [&mut dyn ServerEntry], attaching: Option<Groups>) -> WholeSets<'a> {
        let mut parts = Self { whole_sets: Some(WholeSets::new()), attaching, ..Self::default() };
        parts.add_all(entries);
        parts.whole_sets.unwrap_or_default()
    }

    #[inline]
    fn add_all(&mut self, entries: &'a mut [&mut dyn ServerEntry]) {
        for entry in entries {
            entry.parts(self);
            self.entry += 1;
        }
    }

    pub(crate) fn add_mailbox(&mut self, pipe: &'a mut ServerPipe, mailbox: &'a mut dyn ServerMailbox) {
        self.mailboxes.push((self.entry, self.pipes.len(), mailbox));
        self.pipes.push(pipe);
    }

    /// Opts in to time: every flush then sends each client a few bytes, even with nothing else to say, so that its
    /// `tick()` keeps up and [`View::known_through`](crate::View::known_through) can tell rest from loss.
    pub fn keep_time(&mut self) {
        self.timed = true;
    }

    #[inline]
    pub(crate) fn sections(&self) -> Sections {
        Sections::new(self.sets.len(), self.pipes.len())
    }
}

/// The list that a [`ClientEntry`] adds its parts to, by calling `parts` on each view, pipe or entry that it holds.
#[derive(Default)]
pub struct ClientParts<'a> {
    pub(crate) sets: SmallVec<[(&'a mut Mirror, &'a mut dyn RecordSink); 8]>,
    pub(crate) pipes: SmallVec<[&'a mut ClientPipe; 8]>,
    /// Each with the index of its pipe.
    pub(crate) mailboxes: SmallVec<[(usize, &'a mut dyn ClientMailbox); 8]>,
    /// Whether any set can show something other than what has arrived.
    pub(crate) has_staging: bool,
}

impl<'a> ClientParts<'a> {
    #[inline(always)]
    pub(crate) fn of(entries: &'a mut [&mut dyn ClientEntry]) -> Self {
        let mut parts = Self::default();
        entries.iter_mut().for_each(|entry| entry.parts(&mut parts));
        parts
    }

    /// Numbers the sets of a new client. If any has references, all must tell what arrives in them.
    pub(crate) fn number_sets(&mut self) {
        let has_references = self.sets.iter().any(|(mirror, _)| !mirror.references().is_empty());
        for (number, (mirror, sink)) in (0..).zip(&mut self.sets) {
            mirror.number = SetNumber(number);
            *sink.arrivals() = has_references.then(Default::default);
        }
    }

    pub(crate) fn add_mailbox(&mut self, pipe: &'a mut ClientPipe, mailbox: &'a mut dyn ClientMailbox) {
        self.mailboxes.push((self.pipes.len(), mailbox));
        self.pipes.push(pipe);
    }

    #[inline]
    pub(crate) fn sections(&self) -> Sections {
        Sections::new(self.sets.len(), self.pipes.len())
    }
}

/// What a stretch of a datagram or state frame belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Set(u16),
    Pipe(u16),
    Time,
}

/// Numbers a schema's sections: the sets, the pipes, then time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sections {
    sets: usize,
    pipes: usize,
    bits: u32,
}

impl Sections {
    #[inline]
    fn new(sets: usize, pipes: usize) -> Self {
        Self { sets, pipes, bits: usize::BITS - (sets + pipes).leading_zeros() }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bits
    }

    #[inline]
    pub fn number(self, section: Section) -> u64 {
        match section {
            Section::Set(set) => set.into(),
            Section::Pipe(pipe) => self.sets as u64 + u64::from(pipe),
            Section::Time => (self.sets + self.pipes) as u64,
        }
    }

    #[inline]
    pub fn section(self, number: usize) -> Option<Section> {
        match number.checked_sub(self.sets) {
            None => Some(Section::Set(number as u16)),
            Some(pipe) if pipe < self.pipes => Some(Section::Pipe(pipe as u16)),
            Some(pipe) => (pipe == self.pipes).then_some(Section::Time),
        }
    }
}
