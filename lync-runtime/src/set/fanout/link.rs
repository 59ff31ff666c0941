//! What a set keeps for each client: a link to each page that it sees, and what waits to be sent.

use super::Cursors;
use super::ages::Ages;
use super::backlog::Backlog;
use super::chunk::Window;
use super::keys::Keys;
use super::lag::Lag;
use super::page::Page;
use super::queue::{Flow, Kind, Queue};
use super::sight::Scratch;
use super::stage::Stage;
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex, PageNumber, Seat};
use crate::server::Roster;
use crate::set::layout::Layout;
use crate::set::ops::Op;
use crate::slab::Slab;
use foldhash::HashSet;
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// One client's sight of one page.
pub(super) struct Link {
    pub page: PageIndex,
    /// Its index in the page's list of viewers.
    position: u32,
    /// The tick of the first state frame that told the client of the page, or `NEVER`.
    pub opened: Tick,
    pub backlog: Option<Box<Backlog>>,
    pub lag: Option<Box<Lag>>,
    /// Whether it is in the queue, for its backlog and for its lag.
    pub queued: [bool; 2],
    /// Whether the client loses sight of the page in this flush.
    pub closing: bool,
}

impl Link {
    pub fn is_open(&self) -> bool {
        self.opened != Tick::NEVER
    }

    pub fn backlog(&mut self) -> &mut Backlog {
        self.backlog.get_or_insert_default()
    }

    pub fn lag(&mut self, resolved: Tick) -> &mut Lag {
        self.lag.get_or_insert_with(|| Box::new(Lag::new(resolved.max(self.opened))))
    }

    /// What a chunk must hold and may assume, if there is no lag. The adds that opened the page brought all that was older.
    #[inline]
    pub fn timely_window(&self, at: Cursors) -> Window {
        let (confirmed, settled) = (at.resolved.max(self.opened), at.applied.max(self.opened));
        Window { since: at.tick - 1, lost: None, confirmed, settled }
    }

    /// The same with any lag, which is dropped if the client has made up for it.
    #[inline]
    pub fn window(&mut self, at: Cursors) -> Window {
        let mut window = self.timely_window(at);
        self.lag.take_if(|lag| lag.settle(at.resolved, at.applied));
        self.lag.iter().for_each(|lag| lag.narrow(&mut window));
        Window { settled: window.settled.max(self.opened), ..window }
    }

    /// The state frame of `tick` has something for this link.
    #[inline]
    pub fn frame_sent(&mut self, tick: Tick, layout: &Layout) {
        self.opened = self.opened.min(tick);
        self.backlog.take_if(|backlog| backlog.delta.slots.is_empty());
        if let Some(lag) = &mut self.lag {
            let delta = self.backlog.as_ref().map(|backlog| &backlog.delta);
            let owes_jumps = delta.is_some_and(|delta| !(delta.jumped - delta.added - delta.moved).is_empty());
            lag.frame_sent(tick, owes_jumps, delta.is_some_and(|delta| delta.has_any_of(layout.newest)));
        }
    }
}

/// A link that this flush must look at, and its page's entry in the bulletin if there is news.
#[derive(Clone, Copy)]
pub(super) struct Due {
    pub number: PageNumber,
    pub entry: Option<u32>,
}

/// An operation that goes ahead of everything else. Each is about records that the client holds, so they are few.
pub(super) struct Removal {
    pub op: Op,
    pub tick: Tick,
}

/// What exists only while a client's budget binds.
#[derive(Default)]
pub(super) struct Waiting {
    pub queue: Queue,
    pub stage: Stage,
    pub ages: Ages,
}

/// One client, as one set knows it. It exists from the client's first sight of a key until it leaves.
pub(super) struct Viewer {
    pub client: ClientId,
    pub links: Slab<PageNumber, Link>,
    pub due: SmallVec<[Due; 4]>,
    /// How many of `due` have been handled.
    pub handled: usize,
    pub removals: VecDeque<Removal>,
    /// The numbers of closed pages, with the ticks of the closing frames. A datagram could reach the old page under a
    /// number that was used again before the client had that frame.
    pub quarantine: VecDeque<(Tick, PageNumber)>,
    pub waiting: Option<Box<Waiting>>,
    /// The keys that it sees, which must hear when it leaves.
    keys: HashSet<KeyIndex>,
}

impl Viewer {
    pub fn waiting(&mut self) -> &mut Waiting {
        self.waiting.get_or_insert_default()
    }

    /// Takes a link that is closing out of the queue.
    pub fn dequeue(&mut self, number: PageNumber, link: &Link, page: &Page, key: u64) {
        let Some(waiting) = &mut self.waiting else { return };
        for kind in [Kind::Reliable, Kind::Newest].into_iter().filter(|&kind| link.queued[kind as usize]) {
            waiting.queue.remove(Flow { key, kind }, number);
        }
        for slot in link.backlog.iter().flat_map(|backlog| backlog.parked().iter()) {
            waiting.stage.remove(page.row(slot));
        }
    }
}

#[derive(Default)]
pub(super) struct Viewers {
    viewers: Slab<Seat, Viewer>,
    /// Those whom this flush has left something for.
    pub woken: Vec<Seat>,
    pub scratch: Scratch,
}

impl Viewers {
    #[inline]
    pub fn get_mut(&mut self, seat: Seat) -> Option<&mut Viewer> {
        self.viewers.get_mut(seat)
    }

    pub fn get(&self, seat: Seat) -> Option<&Viewer> {
        self.viewers.get(seat)
    }

    pub fn note_sight(&mut self, seat: Seat, roster: &Roster, key: KeyIndex, gained: bool) {
        if self.viewers.get(seat).is_none() {
            let (links, due, removals, quarantine, keys) = Default::default();
            let client = roster.client(seat);
            self.viewers
                .put(seat, Viewer { client, links, due, handled: 0, removals, quarantine, waiting: None, keys });
        }
        let keys = &mut self.viewers[seat].keys;
        _ = if gained { keys.insert(key) } else { keys.remove(&key) };
    }

    /// Gives a client sight of a page, and owes it all that the page holds.
    pub fn link(&mut self, seat: Seat, index: PageIndex, page: &mut Page, tick: Tick) -> PageNumber {
        let (position, opened) = (page.viewers.len() as u32, Tick::NEVER);
        let mut link =
            Link { page: index, position, opened, backlog: None, lag: None, queued: [false; 2], closing: false };
        if !page.occupied.is_empty() {
            link.backlog().delta.add(page.occupied);
            link.backlog().age(page.occupied, tick);
        }
        let number = self.viewers[seat].links.insert(link);
        page.viewers.push((seat, number));
        number
    }

    /// Ends a client's sight of a page. The link's number stays in use until it is released.
    pub fn unlink(&mut self, seat: Seat, number: PageNumber, pages: &mut Slab<PageIndex, Page>) -> Link {
        let link = self.viewers[seat].links.take(number);
        let viewers = &mut pages[link.page].viewers;
        viewers.swap_remove(link.position as usize);
        if let Some(&(seat, number)) = viewers.get(link.position as usize) {
            self.viewers[seat].links[number].position = link.position;
        }
        link
    }

    /// Forgets a client that has left.
    pub fn remove(&mut self, seat: Seat, pages: &mut Slab<PageIndex, Page>, keys: &mut Keys) {
        let Some(viewer) = self.viewers.get(seat) else { return };
        let numbers: Vec<PageNumber> = viewer.links.iter().map(|(number, _)| number).collect();
        numbers.into_iter().for_each(|number| _ = self.unlink(seat, number, pages));
        self.viewers.take(seat).keys.into_iter().for_each(|key| keys.drop_viewer(key, seat));
    }

    /// A viewer that this flush must look at.
    #[inline]
    pub fn wake(&mut self, seat: Seat) -> &mut Viewer {
        let viewer = &mut self.viewers[seat];
        if viewer.due.is_empty() && viewer.removals.is_empty() {
            self.woken.push(seat);
        }
        viewer
    }

    #[inline]
    pub fn remind(&mut self, seat: Seat, due: Due) {
        self.wake(seat).due.push(due);
    }
}

impl std::ops::Index<Seat> for Viewers {
    type Output = Viewer;

    fn index(&self, seat: Seat) -> &Viewer {
        &self.viewers[seat]
    }
}

impl std::ops::IndexMut<Seat> for Viewers {
    fn index_mut(&mut self, seat: Seat) -> &mut Viewer {
        &mut self.viewers[seat]
    }
}
