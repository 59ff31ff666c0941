//! Large records and changes, which reach a client one at a time, as pieces of a snapshot between other traffic.

use super::Source;
use super::backlog::Owed;
use super::queue::{Kind, Turn};
use super::records::{Encoder, LARGE_BITS};
use super::serve::Service;
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::set::ops::{Action, Head, Heads, Op};
use crate::set::slots::{Slot, Slots};
use crate::wire::Packer;
use foldhash::HashMap;
use lync_codec::{BitWriter, Fields, Sink};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The most bytes that a piece takes besides its content.
const PIECE_OVERHEAD: usize = 6;
const IN_LINE: &str = "a parked record is in line";

/// A slot that is parked in its link's backlog.
#[derive(Clone, Copy)]
pub(super) struct Large {
    pub row: Row,
    pub number: PageNumber,
    pub slot: Slot,
    pub since: Tick,
}

/// The encoding of a large record or change, and how much of it one client has been sent.
struct Snapshot {
    bytes: Arc<[u8]>,
    sent: usize,
    tick: Tick,
    /// Whether a jump was owed then, in which case it has the newest fields too, as an add has.
    jump: bool,
    /// Each field in it with its bits, if there is a tally.
    sizes: Vec<(usize, usize)>,
}

/// The large records that wait for one client.
#[derive(Default)]
pub(super) struct Stage {
    /// By ticket, which rises in the order of arrival.
    line: BTreeMap<u64, Large>,
    tickets: HashMap<Row, u64>,
    /// Each one's `since` and ticket.
    ages: BTreeSet<(Tick, u64)>,
    /// The ordinary fields of the first in line, as they were when its first piece left.
    snapshot: Option<Snapshot>,
}

impl Stage {
    pub fn push(&mut self, large: Large) {
        let ticket = self.line.last_key_value().map_or(0, |(last, _)| last + 1);
        self.line.insert(ticket, large);
        self.tickets.insert(large.row, ticket);
        self.ages.insert((large.since, ticket));
    }

    pub fn oldest(&self) -> Tick {
        self.ages.first().map_or(Tick::NEVER, |&(since, _)| since)
    }

    /// Takes a record out of the line, with any snapshot of it.
    pub fn remove(&mut self, row: Row) {
        let ticket = self.tickets.remove(&row).expect(IN_LINE);
        self.snapshot.take_if(|_| self.line.keys().next() == Some(&ticket));
        let large = self.line.remove(&ticket).expect(IN_LINE);
        self.ages.remove(&(large.since, ticket));
    }

    /// A record has moved, and keeps its place in line and the pieces that have left.
    pub fn follow(&mut self, row: Row, number: PageNumber, slot: Slot) {
        let large = self.line.get_mut(&self.tickets[&row]).expect(IN_LINE);
        (large.number, large.slot) = (number, slot);
    }
}

impl Service<'_> {
    /// Sends up to about `enough` bytes of the first record in line.
    pub(super) fn send_large(&mut self, set: u16, source: &dyn Source, out: &mut Packer, enough: usize) -> Turn {
        let (layout, tick) = (self.layout, self.at.tick);
        let stage = &mut self.viewer.waiting.as_mut().expect("the stage has a turn").stage;
        let Some(&Large { row, number, slot, .. }) = stage.line.values().next() else { return Turn::Done };
        let link = &mut self.viewer.links[number];
        let encoder = Encoder { page: &self.pages[link.page], layout, source };
        let backlog = link.backlog();

        let snapshot = stage.snapshot.get_or_insert_with(|| {
            let jump = backlog.delta.jumped.contains(slot);
            let newest = if jump { layout.newest } else { Fields::NONE };
            let changed = (!backlog.delta.added.contains(slot))
                .then(|| backlog.delta.fields_of(slot).without(layout.newest) | newest);
            backlog.delta.clear_fields(Slots::one(slot), Fields(!layout.newest.0));
            let bytes = self.bulletin.snapshots.entry((row, changed)).or_insert_with(|| {
                let mut bytes = BitWriter::default();
                match changed {
                    Some(fields) => encoder.fields(slot, fields, Fields::NONE, &mut bytes),
                    None => source.encode(row, &mut bytes),
                }
                // A piece is what starts a snapshot on the client, so even one of no bits must have a byte.
                bytes.put_bool(false);
                bytes.into_bytes().into()
            });
            let sizes = self.bulletin.arena.tally.as_ref().map(|tally| tally.measure(source, row, changed));
            Snapshot { bytes: bytes.clone(), sent: 0, tick, jump, sizes: sizes.unwrap_or_default() }
        });
        let rest = &snapshot.bytes[snapshot.sent..];
        if !rest.is_empty() {
            let bytes = rest.len().min(enough).min((out.state_room() / 8).saturating_sub(PIECE_OVERHEAD));
            if bytes == 0 {
                return Turn::Blocked;
            }
            let writer = out.state(set);
            Op::Piece { first: snapshot.sent == 0, bytes }.write(writer);
            writer.put_bytes(&rest[..bytes]);
            if let Some(tally) = &mut self.bulletin.arena.tally {
                tally.sent(&snapshot.sizes, 8 * snapshot.sent..8 * (snapshot.sent + bytes));
            }
            snapshot.sent += bytes;
            return Turn::Partly;
        }

        // What has changed meanwhile comes last, with the newest values, since the datagrams in between found no record.
        let (head, changed) = (encoder.head(&backlog.delta, slot), backlog.delta.fields_of(slot));
        let ending = |fields, out: &mut BitWriter| {
            Op::Staged { page: number, age: None }.write(out);
            Heads::default().write(head, layout, out);
            encoder.fields(slot, fields, head.action.implied(layout), out);
        };
        let mut left = Owed::nothing(snapshot.tick + 1);
        let mut bits = 0;
        if !out.try_state(set, |out| {
            let start = out.len();
            ending(changed, out);
            bits = out.len() - start;
        }) {
            left.fields = changed.without(layout.newest);
            if left.fields.is_empty() || bits <= LARGE_BITS {
                return Turn::Blocked;
            }
            // The rest is large too, and must follow. If it holds part of a jump, the newest values must wait for it.
            left.jumped = backlog.delta.jumped.contains(slot) && encoder.page.was_born_after(slot, snapshot.tick);
            let action = match head.action {
                Action::Change { .. } => Action::Change { jump: snapshot.jump },
                Action::Move { id, .. } => Action::Move { id, jump: snapshot.jump },
                add => add,
            };
            if !out.try_state(set, |out| {
                if left.jumped {
                    Op::Staged { page: number, age: Some(tick.since(snapshot.tick)) }.write(out);
                    Heads::default().write(Head { slot, action }, layout, out);
                } else {
                    ending(changed & layout.newest, out);
                }
            }) {
                return Turn::Blocked;
            }
        }
        if let Some(tally) = self.bulletin.arena.tally.as_mut().filter(|_| !left.jumped) {
            let ended = changed.without(left.fields) | head.action.implied(layout);
            tally.sent(&tally.measure(source, row, Some(ended)), 0..usize::MAX);
        }
        if left.fields.is_empty() {
            backlog.clear(Slots::one(slot));
        } else {
            backlog.put(slot, left);
        }
        link.frame_sent(tick, layout);
        stage.remove(row);
        let turn = if stage.line.is_empty() { Turn::Done } else { Turn::Partly };
        if !left.fields.is_empty() {
            self.viewer.waiting().ages.note(number, left.since);
            self.enqueue(number, Kind::Reliable);
        }
        turn
    }
}
