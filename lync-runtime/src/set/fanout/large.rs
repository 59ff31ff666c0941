//! Large records and changes, which reach a client one at a time, in pieces between its other traffic.
//!
//! A transfer takes a snapshot of the record and sends its bytes as `Op::Piece`s, over as many flushes as that takes.
//! An `Op::Assemble` then has the client apply them, together with whatever has changed since the snapshot.

use super::backlog::UnsentChange;
use super::encoder::{Encoder, LARGE_BITS};
use super::queue::Turn;
use super::send::PageSender;
use super::tally::BitTally;
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::invariant::{Checked, ensure};
use crate::set::layout::Layout;
use crate::set::ops::{Action, Head, Heads, Op};
use crate::set::slots::{Slot, Slots};
use crate::wire::Packer;
use foldhash::HashMap;
use lync_codec::{BitWriter, Fields, Sink};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The most bytes that a piece takes besides its content.
const PIECE_OVERHEAD: usize = 6;
const LISTED: &str = "a parked record has a transfer";

/// A record whose slot is parked in its subscription's backlog until it has been sent in pieces.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub row: Row,
    pub number: PageNumber,
    pub slot: Slot,
    /// The oldest tick of which it has unsent changes.
    pub since: Tick,
}

/// The large records that wait for one client.
#[derive(Default)]
pub(super) struct LargeTransfers {
    /// By ticket, which rises in the order of arrival. Only the first is being sent.
    transfers: BTreeMap<u64, Transfer>,
    tickets: HashMap<Row, u64>,
    /// Each one's `since` and ticket.
    ages: BTreeSet<(Tick, u64)>,
    /// The first transfer's record, as it was at that transfer's first turn.
    snapshot: Option<Snapshot>,
}

impl LargeTransfers {
    pub fn push(&mut self, transfer: Transfer) {
        let ticket = self.transfers.last_key_value().map_or(0, |(last, _)| last + 1);
        self.transfers.insert(ticket, transfer);
        self.tickets.insert(transfer.row, ticket);
        self.ages.insert((transfer.since, ticket));
    }

    pub fn oldest(&self) -> Tick {
        self.ages.first().map_or(Tick::NEVER, |&(since, _)| since)
    }

    /// The page of the transfer that is being sent.
    pub fn first_page(&self) -> Option<PageNumber> {
        self.transfers.values().next().map(|transfer| transfer.number)
    }

    /// Drops a record's transfer, with any snapshot of it.
    pub fn remove(&mut self, row: Row) {
        let ticket = self.tickets.remove(&row).expect(LISTED);
        if self.transfers.keys().next() == Some(&ticket) {
            self.snapshot = None;
        }
        let transfer = self.transfers.remove(&ticket).expect(LISTED);
        self.ages.remove(&(transfer.since, ticket));
    }

    /// Notes that a record has moved. It keeps its ticket, and the pieces that have left still count.
    pub fn follow(&mut self, row: Row, number: PageNumber, slot: Slot) {
        let transfer = self.transfers.get_mut(&self.tickets[&row]).expect(LISTED);
        (transfer.number, transfer.slot) = (number, slot);
    }

    /// Sends the next piece of the first transfer, or ends it. `sender` is that of [`first_page`](Self::first_page).
    /// If the transfer ends and leaves changes in the backlog, the second result is the oldest tick of those.
    pub fn send(&mut self, sender: &mut PageSender, out: &mut Packer, enough: usize) -> (Turn, Option<Tick>) {
        let &Transfer { row, slot, .. } = self.transfers.values().next().expect("there is a first page");
        let snapshot = self.snapshot.get_or_insert_with(|| Snapshot::take(slot, sender));
        if snapshot.sent < snapshot.bytes.len() {
            return (snapshot.send_piece(sender, out, enough), None);
        }
        let Some(rest) = snapshot.send_ending(slot, sender, out) else { return (Turn::Blocked, None) };
        let has_rest = !rest.fields.is_empty();
        if has_rest {
            sender.subscription.backlog_mut().put(slot, rest);
        } else {
            sender.subscription.backlog_mut().clear(Slots::one(slot));
        }
        sender.subscription.frame_sent(sender.acks.tick, &sender.settings.layout);
        self.remove(row);
        (if self.transfers.is_empty() { Turn::Done } else { Turn::Partly }, has_rest.then_some(rest.since))
    }

    /// `parked` lists the slots that the client's backlogs have parked.
    pub fn check(&self, parked: &[(Row, PageNumber, Slot)]) -> Checked {
        for &(row, number, slot) in parked {
            let ticket = *self.tickets.get(&row).ok_or(LISTED)?;
            let transfer = self.transfers.get(&ticket).ok_or(LISTED)?;
            ensure(
                (transfer.row, transfer.number, transfer.slot) == (row, number, slot),
                "a transfer follows its record",
            )?;
            ensure(self.ages.contains(&(transfer.since, ticket)), "a transfer is listed by its age")?;
        }
        let counts = [self.transfers.len(), self.tickets.len(), self.ages.len()];
        ensure(counts == [parked.len(); 3], "every transfer is of a parked record")?;
        ensure(self.snapshot.is_none() || !parked.is_empty(), "a snapshot belongs to a transfer")
    }
}

/// The fields that go with a transfer's ending, and not in its pieces, since they must be up to date when they arrive.
fn in_ending(layout: &Layout) -> Fields {
    layout.newest | layout.references
}

/// The encoding of a large record or change, and how much of it one client has been sent.
struct Snapshot {
    bytes: Arc<[u8]>,
    sent: usize,
    tick: Tick,
    /// Whether a jump was owed when it was taken, in which case it has the newest fields too, as an add has.
    jump: bool,
    /// Each field in it with its bits, if there is a tally.
    sizes: Vec<(usize, usize)>,
}

impl Snapshot {
    /// Encodes what a slot is owed. Its ordinary fields leave the backlog, which from now on collects later changes.
    fn take(slot: Slot, sender: &mut PageSender) -> Self {
        let (layout, store) = (&sender.settings.layout, sender.store);
        let (page, revealed) = (&sender.pages[sender.subscription.page], sender.subscription.revealed());
        let (encoder, tick) = (Encoder { page, layout, store, revealed }, sender.acks.tick);
        let unsent = sender.subscription.backlog().expect("the slot is parked in it").changes();
        let (is_add, jump) = (unsent.added.contains(slot), unsent.jumped.contains(slot));
        let (in_ending, newest) = (in_ending(layout), if jump { layout.shared_newest } else { Fields::NONE });
        let fields = (!is_add).then(|| unsent.fields_of(slot).without(in_ending) | newest);
        let measure =
            |tally: &BitTally| tally.measure(store, page.row(slot), fields, encoder.revealed_in_snapshot(slot));
        let sizes = sender.cache.arena.tally.as_deref().map(measure);
        let bytes = sender.cache.snapshot(&encoder, slot, fields);

        let owed_again = if is_add { encoder.revealed_of(slot) & in_ending } else { Fields::NONE };
        let backlog = sender.subscription.backlog_mut();
        backlog.clear_parked_fields(slot, Fields::ANY.without(in_ending));
        for field in owed_again.iter() {
            backlog.change_field(field, Slots::one(slot), tick);
        }
        Self { bytes, sent: 0, tick, jump, sizes: sizes.unwrap_or_default() }
    }

    fn send_piece(&mut self, sender: &mut PageSender, out: &mut Packer, enough: usize) -> Turn {
        let rest = &self.bytes[self.sent..];
        let bytes = rest.len().min(enough).min((out.state_room() / 8).saturating_sub(PIECE_OVERHEAD));
        if bytes == 0 {
            return Turn::Blocked;
        }
        let writer = out.state(sender.set);
        Op::Piece { first: self.sent == 0, bytes }.write(writer);
        writer.put_bytes(&rest[..bytes]);
        if let Some(tally) = &mut sender.cache.arena.tally {
            tally.sent(&self.sizes, 8 * self.sent..8 * (self.sent + bytes));
        }
        self.sent += bytes;
        Turn::Partly
    }

    /// Has the client apply the pieces. Returns what the slot is still owed, or `None` if there was no room.
    ///
    /// The ending carries the fields that have changed since the snapshot. For an add, a move or a jump it also carries
    /// the newest values, since the client could not apply the datagrams that arrived in between.
    fn send_ending(&self, slot: Slot, sender: &mut PageSender, out: &mut Packer) -> Option<UnsentChange> {
        let (layout, page) = (&sender.settings.layout, sender.number);
        let revealed = sender.subscription.revealed();
        let encoder = Encoder { page: &sender.pages[sender.subscription.page], layout, store: sender.store, revealed };
        let unsent = sender.subscription.backlog().expect("the slot is parked in it").changes();
        let (head, changed) = (encoder.head(unsent, slot), unsent.fields_of(slot));
        let write_ending = |fields, out: &mut BitWriter| {
            Op::Assemble { page, age: None }.write(out);
            Heads::default().write(head, layout, out);
            encoder.fields(slot, fields, head.action.implied(layout), out);
        };
        let (mut rest, mut bits) = (UnsentChange::nothing(self.tick + 1), 0);
        let fitted = out.try_state(sender.set, |out| {
            let start = out.len();
            write_ending(changed, out);
            bits = out.len() - start;
        });
        if !fitted {
            rest.fields = changed.without(in_ending(layout));
            if rest.fields.is_empty() || bits <= LARGE_BITS {
                return None;
            }
            // The later changes are large too, so the snapshot is applied without them and they return to the backlog.
            // If a jump is among them, the newest values stay behind as well, since a jump must arrive as one change.
            rest.jumped = unsent.jumped.contains(slot) && encoder.page.was_reset_after(slot, self.tick);
            // An add must have its references all the same, or the client would show it as if they named nothing.
            let references =
                if matches!(head.action, Action::Add(_)) { changed & layout.references } else { Fields::NONE };
            if rest.jumped {
                rest.fields |= (changed & layout.per_viewer).without(references);
            }
            let action = match head.action {
                Action::Change { .. } => Action::Change { jump: self.jump },
                Action::Move { id, .. } => Action::Move { id, jump: self.jump },
                add => add,
            };
            let fitted = out.try_state(sender.set, |out| {
                if rest.jumped {
                    Op::Assemble { page, age: Some(sender.acks.tick.since(self.tick)) }.write(out);
                    Heads::default().write(Head { slot, action }, layout, out);
                    if !layout.references.is_empty() {
                        encoder.fields(slot, references, Fields::NONE, out);
                    }
                } else {
                    write_ending(changed & in_ending(layout), out);
                }
            });
            if !fitted {
                return None;
            }
        }
        sender.cache.named.extend(encoder.targets(slot, changed.without(rest.fields)));
        if !rest.jumped
            && let Some(tally) = &mut sender.cache.arena.tally
        {
            let ended = changed.without(rest.fields) | head.action.implied(layout);
            tally.sent(
                &tally.measure(sender.store, encoder.page.row(slot), Some(ended), encoder.revealed_of(slot)),
                0..usize::MAX,
            );
        }
        Some(rest)
    }
}
