//! The tree as a peer's game sees it, and the watches on it.
//!
//! A mark is one shallow [`Data`]: a number, text or boolean, an empty table or list that says what its children make
//! up, or nothing, which keeps a place in a list or a key in a map. A node with children and no table or list as its
//! mark is a table too, for as long as it has them.

use super::path::{check_pattern, join, lineage, names, parent_of_item};
use super::patterns::Patterns;
use super::tree::Tree;
use super::{Data, StateError};
use foldhash::HashMap;
use indexmap::map::{Entry, IndexMap};

/// Names a pattern that is being [watched](super::State::watch).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Watch(u64);

/// A path that a watch matches, and whose value differs from that at the last call of
/// [`changes`](super::State::changes).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Watched {
    /// The watch.
    pub watch: Watch,
    /// The path.
    pub path: String,
    /// What it held: [`Data::Nil`] if nothing, and a table or list without its contents.
    pub old: Data,
    /// What it holds: [`Data::Nil`] if it was deleted.
    pub new: Data,
}

/// For each watch and path that differs, the head that it had at the last report, and the one that it has now.
#[derive(Default)]
struct Differences(IndexMap<(Watch, String), [Data; 2], foldhash::fast::RandomState>);

impl Differences {
    fn note(&mut self, watch: Watch, path: &str, old: &Data, new: &Data) {
        if old == new {
            return;
        }
        match self.0.entry((watch, path.to_owned())) {
            Entry::Occupied(entry) if entry.get()[0] == *new => drop(entry.swap_remove()),
            Entry::Occupied(entry) => entry.into_mut()[1] = new.clone(),
            Entry::Vacant(entry) => drop(entry.insert([old.clone(), new.clone()])),
        }
    }
}

/// One mark that a write sets or clears.
pub(super) struct Edit {
    pub path: String,
    pub mark: Option<Data>,
    /// Whether a reader can tell. It cannot when a table that had only its children gets a mark.
    pub shows: bool,
}

#[derive(Default)]
pub(super) struct VisibleTree {
    pub tree: Tree<Data>,
    patterns: Patterns,
    watches: HashMap<Watch, String>,
    differences: Differences,
    watches_made: u64,
}

impl Tree<Data> {
    /// The node's value, without the contents of a table or list. Children prevail over a number or text, with which
    /// they coexist only on a guest that has part of a write.
    fn head(&self) -> Data {
        match &self.mark {
            Some(list @ Data::List(_)) => list.clone(),
            _ if self.has_children() => Data::table(),
            mark => mark.clone().unwrap_or_default(),
        }
    }

    /// The node's whole value. A list with gaps or other names in it is a table.
    pub fn value(&self) -> Data {
        let table = || Data::Table(self.children().map(|(name, child)| (name.to_owned(), child.value())).collect());
        match self.head() {
            Data::List(_) => {
                let items = (0..self.children().len()).map(|index| self.child(&index.to_string()));
                let items = items.collect::<Option<Vec<_>>>();
                items.map_or_else(table, |items| Data::List(items.into_iter().map(Self::value).collect()))
            }
            Data::Table(_) => table(),
            single => single,
        }
    }
}

impl VisibleTree {
    pub fn value(&self, path: &str) -> Data {
        match self.tree.node(path).map(Tree::value).unwrap_or_default() {
            Data::Nil if path.is_empty() => Data::table(),
            value => value,
        }
    }

    /// What must change for `path` to hold `data`, or to be deleted. That is nothing if it is so already.
    pub fn plan(&self, path: &str, data: Option<&Data>) -> Vec<Edit> {
        let mut edits = Vec::new();
        let is_in_a_list = || matches!(parent_of_item(path).and_then(|list| self.tree.get(list)), Some(Data::List(_)));
        let data = data.filter(|data| **data != Data::Nil || is_in_a_list());
        compare(path, self.tree.node(path), data, &mut edits);
        if !edits.iter().any(|edit| edit.shows) {
            edits.clear();
        } else if data.is_some() {
            // A number or text on the way gives place to the table that the path goes through.
            let above = lineage(path).zip(self.tree.descent(path).skip(1)).filter(|(at, _)| at.len() < path.len());
            let in_the_way = above.filter(|(_, node)| node.mark.as_ref().is_some_and(Data::is_single));
            edits.extend(in_the_way.map(|(at, _)| Edit { path: at.to_owned(), mark: None, shows: true }));
        }
        edits
    }

    pub fn put(&mut self, path: &str, mark: Option<Data>) {
        if self.patterns.is_empty() {
            return self.tree.put(path, mark);
        }
        // Nothing above a mark that is only replaced comes or goes.
        if let Some(node) = self.tree.node_mut(path).filter(|node| node.mark.is_some() && mark.is_some()) {
            let old = node.head();
            node.mark = mark;
            let new = node.head();
            return self.patterns.find(path, path.len(), |watch, _| self.differences.note(watch, path, &old, &new));
        }
        let mut heads = Vec::new();
        self.patterns.find(path, 0, |watch, at| heads.push((watch, at, head(&self.tree, at))));
        self.tree.put(path, mark);
        for (watch, at, old) in heads {
            self.differences.note(watch, at, &old, &head(&self.tree, at));
        }
    }

    pub fn watch(&mut self, pattern: &str) -> Result<Watch, StateError> {
        check_pattern(pattern)?;
        self.watches_made += 1;
        let watch = Watch(self.watches_made);
        self.patterns.insert(pattern, watch);
        self.watches.insert(watch, pattern.to_owned());

        // Only under a `**` must every node be tried.
        let stems = self.tree.matching(names(pattern).take_while(|&name| name != "**"));
        let mut alone = Patterns::default();
        alone.insert(pattern, watch);
        for stem in stems {
            if !pattern.contains("**") {
                self.differences.note(watch, &stem, &Data::Nil, &head(&self.tree, &stem));
                continue;
            }
            for (at, node) in self.tree.nodes(&stem) {
                alone.find(&at, at.len(), |_, _| self.differences.note(watch, &at, &Data::Nil, &node.head()));
            }
        }
        Ok(watch)
    }

    /// What the watch has not reported is dropped by the next call of `changes`.
    pub fn unwatch(&mut self, watch: Watch) {
        if let Some(pattern) = self.watches.remove(&watch) {
            self.patterns.remove(&pattern, watch);
        }
    }

    pub fn changes(&mut self) -> Vec<Watched> {
        if self.differences.0.is_empty() {
            return Vec::new();
        }
        let mut changes = Vec::with_capacity(self.differences.0.len());
        for ((watch, path), [old, head]) in self.differences.0.drain(..) {
            if self.watches.contains_key(&watch) {
                let new = if head.is_container() { self.tree.node(&path).map_or(head, Tree::value) } else { head };
                changes.push(Watched { watch, path, old, new });
            }
        }
        // A large map would cost every later call the time to clear it.
        if self.differences.0.capacity() > 16 {
            self.differences = Differences::default();
        }
        changes.sort_unstable_by(|a, b| (a.watch, &a.path).cmp(&(b.watch, &b.path)));
        changes
    }

    /// The names in the table or list at `path`, in no order. A map's key that holds nothing is left out.
    pub fn children(&self, path: &str) -> Vec<String> {
        let Some(node) = self.tree.node(path) else { return Vec::new() };
        let is_list = matches!(node.mark, Some(Data::List(_)));
        let present =
            node.children().filter(|(_, child)| is_list || child.has_children() || child.mark != Some(Data::Nil));
        present.map(|(name, _)| name.to_owned()).collect()
    }
}

fn head(tree: &Tree<Data>, path: &str) -> Data {
    tree.node(path).map(Tree::head).unwrap_or_default()
}

/// Lists the edits that turn `node` into `data`. The root has no mark.
fn compare(path: &str, node: Option<&Tree<Data>>, data: Option<&Data>, edits: &mut Vec<Edit>) {
    let mark = data.map(Data::shallow);
    if !path.is_empty() && mark.as_ref() != node.and_then(|node| node.mark.as_ref()) {
        let shows = node.is_none_or(|node| node.mark.is_some() || mark != Some(Data::table()));
        edits.push(Edit { path: path.to_owned(), mark, shows });
    }
    let children = node.into_iter().flat_map(Tree::children);
    let mut gone: Vec<_> = children.filter(|(name, _)| data.and_then(|data| data.child(name)).is_none()).collect();
    gone.sort_unstable_by_key(|(name, _)| *name);
    for (name, child) in gone {
        compare(&join(path, name), Some(child), None, edits);
    }
    for (name, item) in data.into_iter().flat_map(Data::children) {
        compare(&join(path, &name), node.and_then(|node| node.child(&name)), Some(item), edits);
    }
}
