//! Records that refer to each other within and across two sets.

use crate::common::*;
use lync::{ServerSet, View};

pub const OPEN: u8 = 0;
pub const SECRET: u8 = 255;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    #[lync(key)]
    pub team: u8,
    /// Tells this record from every other, whatever their ids.
    pub mark: u32,
    pub to: Reference<Node>,
    /// The mark that `to` must resolve to wherever this record is shown, or 0 if it may be absent.
    pub needs: u32,
    #[lync(owner_only)]
    pub plan: Reference<Node>,
    #[lync(newest)]
    pub step: u16,
    #[lync(len(0..=20_000))]
    pub ballast: Vec<u8>,
}

pub fn node(team: u8, mark: u32) -> Node {
    Node { team, mark, ..Node::default() }
}

/// A record of which the smallest budget has room for about ten.
pub fn heavy(team: u8, mark: u32) -> Node {
    Node { ballast: vec![7; 90], ..node(team, mark) }
}

#[schema]
pub struct Web {
    pub first: Set<Node>,
    pub second: Set<Node>,
    pub notes: ToClients<i64>,
}

/// A record's set, as 0 or 1, and its id.
pub type Name = (usize, i64);

impl WebServer {
    pub fn set(&mut self, index: usize) -> &mut ServerSet<Node> {
        if index == 0 { &mut self.first } else { &mut self.second }
    }

    /// Shows teams 0 to 15 to everyone.
    pub fn open(&mut self) {
        for team in 0..16 {
            self.first.audience(team, To::All);
            self.second.audience(team, To::All);
        }
    }

    /// Writes a reference that may read as absent.
    pub fn point(&mut self, from: Name, to: Name) {
        let reference = self.set(to.0).reference(to.1).unwrap();
        self.set(from.0).update(from.1, |f| f.to(reference).needs(0)).unwrap();
    }

    /// Writes a reference that must always resolve.
    pub fn tie(&mut self, from: Name, to: Name) {
        self.point(from, to);
        let mark = self.set(to.0).get(to.1).unwrap().mark;
        self.set(from.0).update(from.1, |f| f.needs(mark)).unwrap();
    }
}

impl WebClient {
    pub fn view(&self, index: usize) -> &View<Node> {
        if index == 0 { &self.first } else { &self.second }
    }

    pub fn total(&self) -> usize {
        self.first.len() + self.second.len()
    }

    pub fn mark_of(&self, reference: Reference<Node>) -> Option<u32> {
        self.first.resolve(reference).or(self.second.resolve(reference)).map(|(_, node)| node.mark)
    }

    /// The mark of the record that this one refers to.
    #[track_caller]
    pub fn mark_behind(&self, (set, id): Name) -> Option<u32> {
        self.mark_of(self.view(set).get(id).expect("the client has the record").to)
    }

    /// The marks of the records that are shown, or are among the changes, without the record that they need.
    pub fn premature(&mut self) -> Vec<u32> {
        let mut shown = Vec::from_iter(self.first.iter().chain(self.second.iter()).map(|(_, node)| node.clone()));
        for change in self.first.changes().chain(self.second.changes()) {
            if let Change::Added { record, .. } | Change::Changed { record, .. } = change {
                shown.push(record.clone());
            }
        }
        shown.retain(|node| node.needs != 0 && self.mark_of(node.to) != Some(node.needs));
        Vec::from_iter(shown.iter().map(|node| node.mark))
    }
}

pub fn web(seed: u64, config: Config, link: Link) -> (Sim<Web>, ClientId) {
    let mut sim = Sim::<Web>::new(seed, config);
    sim.server().open();
    let client = sim.connect(link);
    until(&mut sim, |sim| sim.client(client).is_synced());
    (sim, client)
}

/// Steps until `done`, and checks in every frame that no record is shown too early.
#[track_caller]
pub fn in_order_until(sim: &mut Sim<Web>, client: ClientId, mut done: impl FnMut(&mut WebClient) -> bool) -> usize {
    until(sim, |sim| {
        assert_eq!(sim.client(client).premature(), [0_u32; 0]);
        done(sim.client(client))
    })
}
