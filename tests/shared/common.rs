use lync::prelude::*;
use lync::rooms::{Attempt, Data, Refusal, Rule, Rules, Simple, State, StateEvent};
use lync::sim::{Link, Sim};
use serde_json::{Value, json};
use std::time::Duration;

/// A host and its guests. A peer's number is its id, so the host is 0.
pub struct Party {
    pub sim: Sim<Simple>,
}

pub fn bad_link() -> Link {
    Link { latency: Duration::from_millis(40), jitter: Duration::from_millis(20), loss: 0.25, ..Link::default() }
}

pub fn client(guest: u64) -> ClientId {
    ClientId::from_raw(guest)
}

impl Party {
    pub fn open(guests: u64) -> Self {
        Self::ruled(Rules::new(Rule::OPEN), guests)
    }

    pub fn ruled(rules: Rules, guests: u64) -> Self {
        Self::new(1, Config::default(), rules, guests, Link::default())
    }

    pub fn new(seed: u64, config: Config, rules: Rules, guests: u64, link: Link) -> Self {
        let mut party = Self { sim: Sim::new(seed, config) };
        party.peer(0).open(rules).unwrap();
        (0..guests).for_each(|_| _ = party.sim.connect(link));
        party
    }

    pub fn join(&mut self) -> u64 {
        self.sim.connect(Link::default()).raw()
    }

    pub fn peer(&mut self, peer: u64) -> &mut State {
        if peer == 0 { &mut self.sim.server().state } else { &mut self.sim.client(client(peer)).state }
    }

    /// Long enough for a request and its answer on a perfect link.
    pub fn settle(&mut self) {
        self.sim.run(3);
    }

    pub fn at(&mut self, peer: u64, path: &str) -> Value {
        self.peer(peer).get(path).unwrap().unwrap_or(json!(null))
    }

    pub fn events(&mut self, peer: u64) -> Vec<StateEvent> {
        self.peer(peer).events().collect()
    }

    /// What the host says to some calls of a guest's.
    pub fn refusals(&mut self, guest: u64, calls: impl FnOnce(&mut State)) -> Vec<Refusal> {
        calls(self.peer(guest));
        self.settle();
        let refusal = |event| if let StateEvent::Refused { refusal, .. } = event { Some(refusal) } else { None };
        self.peer(guest).events().filter_map(refusal).collect()
    }

    pub fn write(&mut self, guest: u64, path: &str, value: Value) -> Option<Refusal> {
        self.refusals(guest, |state| state.set(path, value).unwrap()).pop()
    }
}

pub fn refused(path: &str, attempt: Attempt, refusal: Refusal) -> StateEvent {
    StateEvent::Refused { path: path.into(), attempt, refusal }
}

pub fn granted(path: &str) -> StateEvent {
    StateEvent::Granted { path: path.into() }
}

pub fn popped(path: &str, item: Option<i128>) -> StateEvent {
    StateEvent::Popped { path: path.into(), item: item.map(Data::Int) }
}
