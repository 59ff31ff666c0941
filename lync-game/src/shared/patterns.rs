//! The patterns of all watches, in one trie, so that a write meets only those that can match its path.

use super::Watch;
use super::path::{names, split_first};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// A node of the trie. In a pattern, `*` stands for one name, and `**` for any number, none included.
#[derive(Default)]
pub(super) struct Patterns {
    /// The watches whose patterns end here.
    watches: BTreeSet<Watch>,
    named: HashMap<Box<str>, Patterns>,
    one: Option<Box<Patterns>>,
    any: Option<Box<Patterns>>,
    /// Whether this node follows a `**`, and so stays reached whatever name comes next.
    repeats: bool,
}

/// The nodes whose patterns can stand for the names that have been read.
type Reached<'a> = SmallVec<[&'a Patterns; 8]>;

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.watches.is_empty() && self.named.is_empty() && self.one.is_none() && self.any.is_none()
    }

    pub fn insert(&mut self, pattern: &str, watch: Watch) {
        let mut node = self;
        for name in names(pattern) {
            node = match name {
                "*" => node.one.get_or_insert_default(),
                "**" => node.any.get_or_insert_default(),
                _ => node.named.entry(name.into()).or_default(),
            };
            node.repeats = name == "**";
        }
        node.watches.insert(watch);
    }

    pub fn remove(&mut self, pattern: &str, watch: Watch) {
        let Some((name, rest)) = split_first(pattern) else {
            self.watches.remove(&watch);
            return;
        };
        let empties = |child: &mut Self| {
            child.remove(rest, watch);
            child.is_empty()
        };
        match name {
            "*" => drop(self.one.take_if(|child| empties(child))),
            "**" => drop(self.any.take_if(|child| empties(child))),
            _ if self.named.get_mut(name).is_some_and(empties) => drop(self.named.remove(name)),
            _ => {}
        }
    }

    /// Calls `found` with each watch that matches `path` or one of its ancestors, and with the path that it matches.
    /// Paths of fewer than `shortest` bytes are passed over.
    pub fn find<'a>(&self, path: &'a str, shortest: usize, mut found: impl FnMut(Watch, &'a str)) {
        let (mut reached, mut next, mut start) = (&mut Reached::new(), &mut Reached::new(), 0);
        self.reach(reached);
        for name in names(path) {
            next.clear();
            for node in reached.iter() {
                if node.repeats {
                    node.reach(next);
                }
                if let Some(child) = &node.one {
                    child.reach(next);
                }
                if let Some(child) = node.named.get(name) {
                    child.reach(next);
                }
            }
            // There can be several ways to a node that follows a `**`.
            if next.len() > 1 && next.iter().filter(|node| node.repeats).count() > 1 {
                next.sort_unstable_by_key(|node| std::ptr::from_ref(*node));
                next.dedup_by_key(|node| std::ptr::from_ref(*node));
            }
            (reached, next) = (next, reached);
            let matched = &path[..start + name.len()];
            if matched.len() >= shortest {
                for node in reached.iter().filter(|node| !node.watches.is_empty()) {
                    node.watches.iter().for_each(|&watch| found(watch, matched));
                }
            }
            start = matched.len() + 1;
        }
    }

    /// Adds this node, and those that a `**` leads to without a name.
    #[inline]
    fn reach<'a>(&'a self, reached: &mut Reached<'a>) {
        let mut next = Some(self);
        while let Some(node) = next {
            reached.push(node);
            next = node.any.as_deref();
        }
    }
}
