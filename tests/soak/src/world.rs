//! The clients, links and groups of a run, and what happens to them.

use crate::failure::Outcome;
use crate::planted::Plant;
use crate::scenario::{Mix, Scenario, bad_link, chance, pick};
use fastrand::Rng;
use lync::sim::{Link, Sim};
use lync::{ClientEvent, ClientId, GroupId, PlayerId, Reason, Schema, SchemaClient, ServerEvent, Tick, To};
use std::collections::{BTreeMap, BTreeSet};

/// A connected client.
#[derive(Default)]
pub struct Player {
    /// The connection whose copy of the state this one took over.
    pub heir_of: Option<ClientId>,
    pub approved_as: Option<PlayerId>,
    /// The share of ticks at which it reads `changes()`.
    pub attention: f64,
    pub held: bool,
    /// The ticks for which it will not run, and for which its link will stay down.
    pub frozen: u64,
    outage: u64,
    /// The first flush of a catch-up that it has not finished.
    pub catching_up: Option<Tick>,
    /// The bytes of messages that may be on their way to it, which the budget does not cover.
    pub message_bytes: u64,
    pub bytes_sent: u64,
    pub sent_through: Tick,
}

/// Who may see a key, or gets a message.
#[derive(Clone, Debug, Default)]
pub struct Audience {
    inverted: bool,
    clients: Vec<ClientId>,
    groups: Vec<GroupId>,
    /// Those who were shown or hidden since, which overrides the rest.
    pub named: BTreeMap<ClientId, bool>,
}

impl Audience {
    pub fn everyone() -> Self {
        Self { inverted: true, ..Self::default() }
    }

    pub fn only(client: ClientId) -> Self {
        Self { clients: vec![client], ..Self::default() }
    }

    pub fn of(group: GroupId) -> Self {
        Self { groups: vec![group], ..Self::default() }
    }

    pub fn includes(&self, client: ClientId, groups: &Groups) -> bool {
        let in_group = |group| groups.get(group).is_some_and(|members| members.contains(&client));
        let listed = || self.clients.contains(&client) || self.groups.iter().any(in_group);
        self.named.get(&client).copied().unwrap_or_else(|| listed() != self.inverted)
    }

    pub fn to(&self) -> To {
        let listed = self.groups.iter().fold(To::from(&self.clients[..]), |to, &group| to.and(group));
        if self.inverted { To::except(listed) } else { listed }
    }
}

pub type Groups = BTreeMap<GroupId, BTreeSet<ClientId>>;

#[derive(Clone, Copy)]
enum Action {
    Relink,
    Outage,
    Freeze,
    Join,
    Leave,
    Reconnect,
    NewGroup,
    RemoveGroup,
    Enrol,
    Expel,
    Hold,
    Release,
    CatchUp,
}

pub struct World<S: Schema> {
    pub sim: Sim<S>,
    pub scenario: Scenario,
    pub random: Rng,
    pub players: BTreeMap<ClientId, Player>,
    pub groups: Groups,
    /// In a twin run, a client that nothing random happens to and that nothing random depends on.
    pub spy: Option<ClientId>,
    /// Whether the server has shut down.
    pub shut: bool,
    /// The clients that wait for approval, which audiences and groups can already name.
    pub waiting: Vec<ClientId>,
    /// Every client and group that an audience may name, some of them gone.
    known_clients: Vec<ClientId>,
    known_groups: Vec<GroupId>,
    mix: Mix<Action>,
    rate: f64,
}

impl<S: Schema> World<S> {
    pub fn new(scenario: Scenario) -> Self {
        use Action::*;
        let mut random = Rng::with_seed(!scenario.seed);
        let links = [(Relink, 4), (Outage, 1), (Freeze, 1), (Join, 2), (Leave, 1), (Reconnect, 1)];
        let groups = [(NewGroup, 1), (RemoveGroup, 1), (Enrol, 8), (Expel, 4), (Hold, 1), (Release, 3), (CatchUp, 1)];
        let mut config = scenario.config.clone();
        if scenario.plant == Some(Plant::DoubleBudget) {
            config.budget = (2 * config.budget).min(1 << 20);
        }
        let mut world = Self {
            sim: Sim::new(scenario.seed, config),
            mix: Mix::new(&mut random, &[&links[..], &groups[..]].concat()),
            rate: pick(&mut random, &[0.01, 0.05, 0.3]),
            scenario,
            random,
            players: BTreeMap::new(),
            groups: Groups::new(),
            spy: None,
            shut: false,
            waiting: Vec::new(),
            known_clients: Vec::new(),
            known_groups: Vec::new(),
        };
        if world.scenario.secrets.is_some() {
            world.join(S::Client::new(), None);
            world.spy = world.known_clients.pop();
        }
        for _ in 0..world.random.usize(1..=world.scenario.max_clients) {
            world.join(S::Client::new(), None);
        }
        (0..2).for_each(|_| world.apply(NewGroup));
        (0..3).for_each(|_| world.apply(Enrol));
        world
    }

    /// The tick of the next flush.
    pub fn tick(&mut self) -> Tick {
        self.sim.server().tick()
    }

    /// A client that is connected, and is not the spy.
    pub fn any_player(&mut self) -> ClientId {
        let first = usize::from(self.spy.is_some());
        *self.players.keys().nth(self.random.usize(first..self.players.len())).expect("one client always stays")
    }

    /// A client that may have left, or not be in yet.
    pub fn any_client(&mut self) -> ClientId {
        if !self.waiting.is_empty() && self.random.bool() {
            return pick(&mut self.random, &self.waiting);
        }
        if chance(&mut self.random, 0.9) { self.any_player() } else { pick(&mut self.random, &self.known_clients) }
    }

    pub fn any_audience(&mut self) -> Audience {
        let (clients, groups) = (pick(&mut self.random, &[0, 0, 1, 2]), pick(&mut self.random, &[0, 0, 1, 2]));
        Audience {
            inverted: chance(&mut self.random, 0.55),
            clients: (0..clients).map(|_| self.any_client()).collect(),
            groups: (0..groups).map(|_| self.any_group()).collect(),
            named: BTreeMap::new(),
        }
    }

    fn any_group(&mut self) -> GroupId {
        *self.known_groups.iter().rev().take(4).cycle().nth(self.random.usize(..4)).expect("there is a group")
    }

    /// One tick's worth of trouble.
    pub fn storm(&mut self) {
        for (&id, player) in &mut self.players {
            player.frozen = player.frozen.saturating_sub(1);
            if player.outage == 1 {
                self.sim.set_link(id, bad_link(&mut self.random));
            }
            player.outage = player.outage.saturating_sub(1);
        }
        if let Some(id) = self.waiting.pop_if(|_| chance(&mut self.random, 0.1)) {
            self.admit(id, None);
        }
        while chance(&mut self.random, self.rate) {
            let action = self.mix.pick(&mut self.random);
            self.apply(action);
        }
    }

    /// Ends all trouble, but for latency.
    pub fn heal(&mut self) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|id| self.admit(id, None));
        for (&id, player) in &mut self.players {
            (player.frozen, player.outage, player.held) = (0, 0, false);
            self.sim.server().release(id);
            let Link { latency, mtu, .. } = bad_link(&mut self.random);
            let mtu = mtu.max(self.scenario.calm_mtu);
            self.sim.set_link(id, Link { latency: latency / 4, mtu, ..Link::default() });
        }
    }

    fn connect(&mut self, client: S::Client) -> ClientId {
        let id = self.sim.try_connect(client, bad_link(&mut self.random)).expect("the server has room");
        self.known_clients.push(id);
        id
    }

    fn join(&mut self, client: S::Client, heir_of: Option<ClientId>) {
        let id = self.connect(client);
        self.admit(id, heir_of);
    }

    fn admit(&mut self, id: ClientId, heir_of: Option<ClientId>) {
        // The lowest number that is free is often that of a player who has just left.
        let is_free = |&player: &PlayerId| self.players.values().all(|other| other.approved_as != Some(player));
        let first = u64::from(self.spy.is_some() || self.scenario.secrets.is_none());
        let approved_as = (first..).map(PlayerId).find(is_free).filter(|_| self.scenario.config.approval);
        if let Some(player) = approved_as {
            self.sim.server().approve(id, player).expect("the client is waiting");
        }
        let (attention, catching_up) = (pick(&mut self.random, &[1.0, 1.0, 0.1]), Some(self.tick()));
        let bytes_sent = self.sim.bytes_sent(id);
        self.players
            .insert(id, Player { heir_of, approved_as, attention, catching_up, bytes_sent, ..Player::default() });
    }

    fn leave(&mut self, id: ClientId) -> S::Client {
        self.sim.disconnect(id);
        self.players.remove(&id);
        let mut client = self.sim.remove(id);
        // This gives up what it had not flushed, which would otherwise go to its next connection.
        client.flush();
        client.events().for_each(drop);
        client
    }

    fn apply(&mut self, action: Action) {
        let (id, count) = (self.any_player(), self.players.len() - usize::from(self.spy.is_some()));
        let (ticks, tick) = (pick(&mut self.random, &[2, 5, 20, 70]), self.tick());
        let player = self.players.get_mut(&id).expect("it was just picked");
        match action {
            Action::Relink => self.sim.set_link(id, bad_link(&mut self.random)),
            Action::Outage if player.outage == 0 => {
                player.outage = ticks;
                self.sim.set_link(id, Link { loss: 1.0, ..bad_link(&mut self.random) });
            }
            Action::Freeze if player.frozen == 0 => player.frozen = ticks,
            Action::Join if count + self.waiting.len() >= self.scenario.max_clients => {}
            Action::Join if self.scenario.config.approval => {
                let id = self.connect(S::Client::new());
                self.waiting.push(id);
            }
            Action::Join => self.join(S::Client::new(), None),
            Action::Leave if count > 1 => drop(self.leave(id)),
            // A client that the models have not met yet has nothing of its own to hand on.
            Action::Reconnect if player.catching_up != Some(tick) => {
                let client = self.leave(id);
                self.join(client, Some(id));
            }
            Action::NewGroup => {
                let group = self.sim.server().new_group();
                self.groups.insert(group, BTreeSet::new());
                self.known_groups.push(group);
            }
            Action::RemoveGroup => {
                let group = self.any_group();
                self.sim.server().remove_group(group);
                self.groups.remove(&group);
            }
            Action::Enrol => {
                let (group, id) = (self.any_group(), self.any_client());
                self.sim.server().add_to_group(group, id);
                self.groups.entry(group).and_modify(|members| _ = members.insert(id));
            }
            Action::Expel => {
                let group = self.any_group();
                self.sim.server().remove_from_group(group, id);
                self.groups.entry(group).and_modify(|members| _ = members.remove(&id));
            }
            Action::Hold => {
                player.held = true;
                self.sim.server().hold(id);
            }
            Action::Release => {
                player.held = false;
                self.sim.server().release(id);
            }
            Action::CatchUp if player.catching_up.is_none() => {
                player.catching_up = Some(tick);
                self.sim.server().catch_up(id);
            }
            _ => {}
        }
    }

    /// Checks what the flush that just ended did to each connection.
    pub fn check_flush(&mut self) -> Outcome {
        for event in self.sim.server().events() {
            use ServerEvent::*;
            let expected = matches!(
                event,
                Requested { .. } | Joined { .. } | Left { reason: Reason::Quit | Reason::Replaced, .. }
            );
            demand!(expected, Dropped, "the server reports {event:?}");
        }
        for (&id, player) in &mut self.players {
            let total = self.sim.bytes_sent(id);
            let sent = total - std::mem::replace(&mut player.bytes_sent, total);
            trace!("client {id} ({:?}) is sent {sent} bytes, digest {:x}", player.approved_as, self.sim.digest(id));
            let allowed = self.scenario.config.budget as u64 + player.message_bytes;
            demand!(sent <= allowed, Budget, "client {id} was sent {sent} bytes where {allowed} are allowed");
            let Some(through) = self.sim.server().sent_through(id) else { fail!(Dropped, "client {id} is gone") };
            let before = std::mem::replace(&mut player.sent_through, through);
            demand!(before <= through, Order, "client {id}'s sent_through went from {before} to {through}");
        }
        Ok(())
    }

    /// Reads a client's events. Returns the tick that it must have everything through, if it has just caught up.
    pub fn check_events(&mut self, id: ClientId) -> Outcome<Option<Tick>> {
        let mut synced = None;
        for event in self.sim.client(id).events() {
            match event {
                ClientEvent::Synced => synced = self.players.get_mut(&id).and_then(|player| player.catching_up.take()),
                ClientEvent::Connected { .. } | ClientEvent::Disconnected { reason: Reason::ShutDown } => {}
                event => fail!(Dropped, "it reports {event:?}"),
            }
        }
        Ok(synced)
    }
}
