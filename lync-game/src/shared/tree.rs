//! A map from paths to marks, in which the time of a lookup depends only on the path.

use super::path::{join, names, split_first};
use foldhash::HashMap;

/// A node, which exists for as long as it or something under it has a mark.
pub(super) struct Tree<M> {
    pub mark: Option<M>,
    children: HashMap<Box<str>, Tree<M>>,
}

impl<M> Default for Tree<M> {
    fn default() -> Self {
        Self { mark: None, children: HashMap::default() }
    }
}

impl<M> Tree<M> {
    pub fn node(&self, path: &str) -> Option<&Self> {
        names(path).try_fold(self, |node, name| node.children.get(name))
    }

    pub fn get(&self, path: &str) -> Option<&M> {
        self.node(path)?.mark.as_ref()
    }

    /// Its mark must not be cleared, or it could be left with nothing under it.
    pub fn node_mut(&mut self, path: &str) -> Option<&mut Self> {
        names(path).try_fold(self, |node, name| node.children.get_mut(name))
    }

    pub fn get_mut(&mut self, path: &str) -> Option<&mut M> {
        self.node_mut(path)?.mark.as_mut()
    }

    /// The root, then each node on the way to `path` for as far as they exist.
    pub fn descent<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Self> {
        let mut names = names(path);
        std::iter::successors(Some(self), move |node| node.children.get(names.next()?))
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    /// In no particular order.
    pub fn children(&self) -> impl ExactSizeIterator<Item = (&str, &Self)> {
        self.children.iter().map(|(name, child)| (&**name, child))
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.get(name)
    }

    /// Sets or clears one mark, and leaves what is under it.
    pub fn put(&mut self, path: &str, mark: Option<M>) {
        let Some((name, rest)) = split_first(path) else {
            self.mark = mark;
            return;
        };
        if let Some(child) = self.children.get_mut(name) {
            child.put(rest, mark);
            if child.mark.is_none() && !child.has_children() {
                self.children.remove(name);
            }
        } else if mark.is_some() {
            self.children.entry(name.into()).or_default().put(rest, mark);
        }
    }

    /// The paths of the nodes that match a pattern which has no `**`, sorted.
    pub fn matching<'a>(&self, pattern: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut level = vec![(String::new(), self)];
        for part in pattern {
            let mut next = Vec::new();
            for (path, node) in level {
                if part == "*" {
                    next.extend(node.children().map(|(name, child)| (join(&path, name), child)));
                } else if let Some(child) = node.child(part) {
                    next.push((join(&path, part), child));
                }
            }
            level = next;
        }
        let mut paths: Vec<_> = level.into_iter().map(|(path, _)| path).collect();
        paths.sort_unstable();
        paths
    }

    /// Every node at or under `path`, sorted, so that no hash seed decides what is sent or reported first.
    pub fn nodes(&self, path: &str) -> Vec<(String, &Self)> {
        let mut nodes: Vec<_> = self.node(path).map(|node| (path.to_owned(), node)).into_iter().collect();
        let mut next = 0;
        while let Some((path, node)) = nodes.get(next) {
            let children: Vec<_> = node.children().map(|(name, child)| (join(path, name), child)).collect();
            nodes.extend(children);
            next += 1;
        }
        nodes.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        nodes
    }

    /// Every mark at or under `path`, sorted.
    pub fn marks(&self, path: &str) -> impl Iterator<Item = (String, &M)> + use<'_, M> {
        self.nodes(path).into_iter().filter_map(|(path, node)| Some((path, node.mark.as_ref()?)))
    }
}
