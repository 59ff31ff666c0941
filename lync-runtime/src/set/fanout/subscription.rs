//! What a set keeps for one client and one page that it sees.

use super::backlog::{Backlog, SlotChanges, UnsentChange};
use super::chunk::ChunkWindow;
use super::field_slots::FieldSlots;
use super::loss::LossState;
use super::queue::Traffic;
use crate::Tick;
use crate::ids::{PageIndex, PageNumber, Seat};
use crate::invariant::{Checked, ensure};
use crate::set::layout::Layout;
use crate::set::slots::{Slot, Slots};
use crate::slab::Slab;
use lync_codec::Fields;

/// One client's subscriptions, by the number that the wire has for each page.
pub(super) type Subscriptions = Slab<PageNumber, Subscription>;

/// What one client's connection has acknowledged, as of the flush of `tick`.
#[derive(Clone, Copy)]
pub(crate) struct AckState {
    pub seat: Seat,
    pub tick: Tick,
    /// The tick through which every datagram is acknowledged or has been reported lost.
    pub resolved: Tick,
    /// The tick of the last state frame that the client is known to have applied.
    pub applied: Tick,
}

/// What a change of audience does to a subscription. It is `Kept` except while a flush distributes its deltas.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Kept,
    Gained,
    Lost,
}

/// The [per-viewer fields](super::reveal) that a client gets of one page's records.
#[derive(Default)]
struct Revealed {
    fields: FieldSlots,
    /// Whether one of them is a newest field that has been published and not sent.
    is_chunk_due: bool,
}

pub(super) struct Subscription {
    pub page: PageIndex,
    /// Its index among the page's subscribers, which `Viewers` keeps.
    pub position: u32,
    /// The tick of the first state frame that told the client of the page, or `NEVER`.
    opened: Tick,
    backlog: Option<Box<Backlog>>,
    loss: Option<Box<LossState>>,
    /// `None` while no field is revealed, so that the client can share every encoding.
    revealed: Option<Box<Revealed>>,
    /// Whether it is in the client's queue for each kind of traffic.
    queued: [bool; Traffic::OF_PAGES.len()],
    pub visibility: Visibility,
}

impl Subscription {
    /// A subscription that is owed an add for each `occupied` slot.
    pub fn new(page: PageIndex, position: u32, occupied: Slots, tick: Tick) -> Self {
        let mut new = Self {
            page,
            position,
            opened: Tick::NEVER,
            backlog: None,
            loss: None,
            revealed: None,
            queued: Default::default(),
            visibility: Visibility::Kept,
        };
        if !occupied.is_empty() {
            new.backlog_mut().add(occupied, tick);
        }
        new
    }

    #[inline]
    pub fn opened(&self) -> Tick {
        self.opened
    }

    pub fn is_closing(&self) -> bool {
        self.visibility == Visibility::Lost
    }

    #[inline]
    pub fn backlog(&self) -> Option<&Backlog> {
        self.backlog.as_deref()
    }

    /// The backlog, which is made if there is none.
    pub fn backlog_mut(&mut self) -> &mut Backlog {
        self.backlog.get_or_insert_default()
    }

    #[inline]
    pub fn drop_empty_backlog(&mut self) {
        self.backlog.take_if(|backlog| backlog.changes().slots.is_empty());
    }

    /// Takes what the client has not been sent about a record that is leaving its slot.
    pub fn take_unsent(&mut self, slot: Slot, tick: Tick) -> UnsentChange {
        self.backlog.as_mut().and_then(|backlog| backlog.take(slot)).unwrap_or(UnsentChange::nothing(tick))
    }

    /// Adds this flush's reliable changes to the backlog.
    pub fn merge(&mut self, changes: &SlotChanges, acks: AckState) {
        let backlog = self.backlog_mut();
        backlog.merge(changes, acks.tick);
        if !(changes.jumped & backlog.changes().jumps_in_place()).is_empty() {
            self.loss_mut(acks.resolved).delay_reset(acks.tick);
        }
    }

    pub fn loss(&self) -> Option<&LossState> {
        self.loss.as_deref()
    }

    /// The loss state. If there is none, the subscription has kept up through `resolved`.
    pub fn loss_mut(&mut self, resolved: Tick) -> &mut LossState {
        self.loss.get_or_insert_with(|| Box::new(LossState::new(resolved.max(self.opened))))
    }

    /// The fields that are revealed, by slot.
    #[inline]
    pub fn revealed(&self) -> Option<&FieldSlots> {
        self.revealed.as_ref().map(|revealed| &revealed.fields)
    }

    pub fn revealed_of(&self, slot: Slot) -> Fields {
        self.revealed().map_or(Fields::NONE, |revealed| revealed.fields_of(slot))
    }

    /// Makes these the fields of a slot that are revealed.
    pub fn reveal(&mut self, slot: Slot, fields: Fields) {
        if fields.is_empty() {
            return self.conceal(Slots::one(slot));
        }
        let revealed = &mut self.revealed.get_or_insert_default().fields;
        revealed.remove(Fields::ANY, Slots::one(slot));
        revealed.insert_fields(fields, slot);
    }

    #[inline]
    pub fn conceal(&mut self, slots: Slots) {
        self.revealed.take_if(|revealed| {
            revealed.fields.remove(Fields::ANY, slots);
            revealed.fields.slots_of(Fields::ANY).is_empty()
        });
    }

    pub fn note_revealed_publication(&mut self) {
        if let Some(revealed) = &mut self.revealed {
            revealed.is_chunk_due = true;
        }
    }

    /// Whether it has no backlog, no loss state and nothing revealed, and so needs just what others do.
    #[inline]
    pub fn keeps_up(&self) -> bool {
        self.backlog.is_none() && self.loss.is_none() && self.revealed.is_none()
    }

    /// Whether the flush of `tick` must send a chunk. `published` says whether it published newest values in the page.
    /// A page that opens in this flush or later needs none, since its adds carry the present values.
    #[inline]
    pub fn needs_chunk(&self, tick: Tick, published: bool) -> bool {
        let is_owed = || self.loss.as_ref().is_some_and(|loss| loss.owes());
        self.opened < tick && (published || is_owed() || self.revealed.as_ref().is_some_and(|it| it.is_chunk_due))
    }

    /// What this flush's chunk must hold and may assume. It drops the loss state if the client has caught up.
    #[inline(always)]
    pub fn window(&mut self, acks: AckState) -> ChunkWindow {
        // The adds that opened the page brought everything older than `opened`.
        let (confirmed, resets_known) = (acks.resolved.max(self.opened), acks.applied);
        let mut window = ChunkWindow { since: acks.tick - 1, lost: None, confirmed, resets_known };
        if let Some(loss) = &mut self.loss {
            if loss.acknowledge(acks.resolved, acks.applied) {
                self.loss = None;
            } else {
                loss.adjust(&mut window);
            }
        }
        ChunkWindow { resets_known: window.resets_known.max(self.opened), ..window }
    }

    /// Notes that all the newest values that were owed have left in the flush of `tick`.
    #[inline]
    pub fn chunk_sent(&mut self, tick: Tick) {
        if let Some(loss) = &mut self.loss {
            loss.sent(tick);
        }
        if let Some(revealed) = &mut self.revealed {
            revealed.is_chunk_due = false;
        }
    }

    /// Notes that the state frame of `tick` has something for this page.
    #[inline]
    pub fn frame_sent(&mut self, tick: Tick, layout: &Layout) {
        self.opened = self.opened.min(tick);
        self.drop_empty_backlog();
        if let Some(loss) = &mut self.loss {
            let unsent = self.backlog.as_ref().map(|backlog| backlog.changes());
            let owes_jumps = unsent.is_some_and(|unsent| !unsent.jumps_in_place().is_empty());
            loss.frame_sent(tick, owes_jumps, unsent.is_some_and(|unsent| unsent.has_any_of(layout.newest)));
        }
    }

    pub fn is_queued(&self, traffic: Traffic) -> bool {
        self.queued[traffic as usize]
    }

    pub fn set_queued(&mut self, traffic: Traffic, queued: bool) {
        self.queued[traffic as usize] = queued;
    }

    pub fn check(&self, occupied: Slots) -> Checked {
        ensure(self.visibility == Visibility::Kept, "no change of visibility outlasts its flush")?;
        let adds = self.backlog().map_or(Slots::NONE, |backlog| backlog.changes().added | backlog.changes().moved);
        ensure(self.opened != Tick::NEVER || adds == occupied, "an unopened subscription is owed every record")?;
        let revealed = self.revealed().map(|revealed| revealed.slots_of(Fields::ANY));
        ensure(revealed.is_none_or(|slots| !slots.is_empty()), "a subscription with nothing revealed keeps no mask")?;
        ensure((revealed.unwrap_or_default() - occupied).is_empty(), "only an occupied slot has revealed fields")?;
        if let Some(backlog) = &self.backlog {
            backlog.check(occupied)?;
            let queued = [Traffic::Reliable, Traffic::Load].map(|traffic| self.is_queued(traffic));
            ensure(backlog.round().is_empty() || queued != [false; 2], "a backlog is queued")?;
            ensure(queued != [true; 2], "a backlog is queued once")?;
        }
        if let Some(loss) = &self.loss {
            loss.check()?;
            ensure(!loss.owes() || self.is_queued(Traffic::Newest), "a chunk that is owed is queued")?;
        }
        Ok(())
    }
}
