//! How an entry shows the core its sets and pipes.

use crate::message::{ClientMailbox, ServerMailbox};
use crate::set::{Fanout, Mirror, RecordStore, Replica};
use crate::{ClientEntry, ClientPipe, ServerEntry, ServerPipe};
use smallvec::SmallVec;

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
}

impl<'a> ServerParts<'a> {
    pub(crate) fn of(entries: &'a mut [&mut dyn ServerEntry]) -> Self {
        let mut parts = Self::default();
        for entry in entries {
            entry.parts(&mut parts);
            parts.entry += 1;
        }
        parts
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

    pub(crate) fn sections(&self) -> Sections {
        Sections { sets: self.sets.len(), pipes: self.pipes.len() }
    }
}

/// The list that a [`ClientEntry`] adds its parts to, by calling `parts` on each view, pipe or entry that it holds.
#[derive(Default)]
pub struct ClientParts<'a> {
    pub(crate) sets: SmallVec<[(&'a mut Mirror, &'a mut dyn Replica); 8]>,
    pub(crate) pipes: SmallVec<[&'a mut ClientPipe; 8]>,
    /// Each with the index of its pipe.
    pub(crate) mailboxes: SmallVec<[(usize, &'a mut dyn ClientMailbox); 8]>,
}

impl<'a> ClientParts<'a> {
    pub(crate) fn of(entries: &'a mut [&mut dyn ClientEntry]) -> Self {
        let mut parts = Self::default();
        entries.iter_mut().for_each(|entry| entry.parts(&mut parts));
        parts
    }

    pub(crate) fn add_mailbox(&mut self, pipe: &'a mut ClientPipe, mailbox: &'a mut dyn ClientMailbox) {
        self.mailboxes.push((self.pipes.len(), mailbox));
        self.pipes.push(pipe);
    }

    pub(crate) fn sections(&self) -> Sections {
        Sections { sets: self.sets.len(), pipes: self.pipes.len() }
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
}

impl Sections {
    #[inline]
    pub fn bits(self) -> u32 {
        usize::BITS - (self.sets + self.pipes).leading_zeros()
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
