//! Items that guests have popped, kept until each guest says whether they arrived.
//!
//! Only the guest knows that, so an item goes back to its queue on the guest's word alone, and is never given out
//! twice. The word is a [`Receipt`], which the guest sends as it leaves or on its next connection.

use super::operations::Item;
use crate::shared::wire::{Receipt, ReceiptKey};
use lync_runtime::PlayerId;
use std::collections::VecDeque;

/// The largest size of the items that are kept for one connection, and for all those that have ended.
const MAX_SIZE: usize = 4 << 20;
const MAX_ENDED_SIZE: usize = 16 << 20;
/// The most connections that have ended whose items are kept.
const MAX_ENDED: usize = 256;

/// What one connection has been given.
pub(super) struct Handouts {
    pub key: ReceiptKey,
    player: PlayerId,
    /// The latest items, each with its queue's path, and how many came before them.
    items: VecDeque<(String, Item)>,
    forgotten: u64,
    size: usize,
}

impl Handouts {
    pub fn new(key: ReceiptKey, player: PlayerId) -> Self {
        Self { key, player, items: VecDeque::new(), forgotten: 0, size: 0 }
    }

    pub fn add(&mut self, path: &str, item: Item) {
        self.size += item.data.size(path.len());
        self.items.push_back((path.to_owned(), item));
        while self.size > MAX_SIZE {
            self.forget_oldest();
        }
    }

    /// Forgets the items that have arrived.
    pub fn confirm(&mut self, arrived: u64) {
        while self.forgotten < arrived && !self.items.is_empty() {
            self.forget_oldest();
        }
    }

    /// Marks the items of queues that have been cleared, so that they do not come back.
    pub fn void(&mut self, is_cleared: impl Fn(&str) -> bool) {
        for (_, item) in self.items.iter_mut().filter(|(path, _)| is_cleared(path)) {
            item.is_void = true;
        }
    }

    /// Whether a receipt is for these items. `player` is its sender, if ids outlast connections.
    pub fn is_settled_by(&self, receipt: &Receipt, player: Option<PlayerId>) -> bool {
        self.key == receipt.key && player.is_none_or(|player| player == self.player)
    }

    /// The items that a final receipt leaves, the latest first.
    pub fn undelivered(mut self, receipt: &Receipt) -> impl Iterator<Item = (String, Item)> + use<> {
        self.confirm(receipt.arrived);
        self.items.into_iter().rev().filter(|(_, item)| !item.is_void)
    }

    fn forget_oldest(&mut self) {
        if let Some((path, item)) = self.items.pop_front() {
            self.size -= item.data.size(path.len());
            self.forgotten += 1;
        }
    }
}

/// The handouts of connections that have ended, the oldest first.
#[derive(Default)]
pub(super) struct EndedHandouts(pub VecDeque<Handouts>);

impl EndedHandouts {
    pub fn add(&mut self, handouts: Handouts) {
        if handouts.items.is_empty() {
            return;
        }
        self.0.push_back(handouts);
        while self.0.len() > MAX_ENDED || self.0.iter().map(|handouts| handouts.size).sum::<usize>() > MAX_ENDED_SIZE {
            self.0.pop_front();
        }
    }

    pub fn take(&mut self, is_it: impl Fn(&Handouts) -> bool) -> Option<Handouts> {
        self.0.remove(self.0.iter().position(is_it)?)
    }
}
