//! The model of a pipe, in both directions. Each message starts with its number, and the rest follows from that.

use crate::failure::Outcome;
use crate::game::Game;
use crate::planted::Plant;
use crate::run::{Evidence, Model};
use crate::scenario::{chance, pick};
use crate::world::{Audience, World};
use fastrand::Rng;
use lync::{ClientId, Fate, Receipt, Received, Tick, Way};
use std::collections::{BTreeMap, VecDeque};

/// The most bytes that a message takes besides its content, for each 64 of its own: it may be cut that finely.
const OVERHEAD: usize = 24;

#[derive(Clone)]
struct Sent {
    number: u64,
    way: Way,
    size: usize,
    receipt: Receipt,
    /// The state that its reader must have.
    vouches: Option<Tick>,
}

impl Sent {
    fn bytes(number: u64, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        Rng::with_seed(number).fill(&mut bytes);
        bytes[..8].copy_from_slice(&number.to_le_bytes());
        bytes
    }

    fn cost(&self) -> u64 {
        (self.size + OVERHEAD * self.size.div_ceil(64)) as u64
    }
}

/// What is on its way in one direction of one connection.
#[derive(Default)]
struct Transit {
    ordered: VecDeque<Sent>,
    urgent: VecDeque<Sent>,
    lossy: BTreeMap<u64, Sent>,
    /// The tracked messages whose sender has not been told their fate.
    untold: Vec<(Receipt, u64)>,
}

impl Transit {
    fn send(&mut self, sent: Sent) {
        self.untold.extend((sent.way == Way::Tracked).then_some((sent.receipt, sent.number)));
        match sent.way {
            Way::Reliable => self.ordered.push_back(sent),
            Way::Urgent => self.urgent.push_back(sent),
            Way::Lossy | Way::Tracked => _ = self.lossy.insert(sent.number, sent),
        }
    }

    fn receive(&mut self, message: Received) -> Outcome<Sent> {
        let number = message.bytes.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        let next = |queue: &mut VecDeque<Sent>| queue.pop_front_if(|next| next.number == number);
        let sent = match message.reliable {
            true => next(&mut self.ordered).or_else(|| next(&mut self.urgent)),
            false => self.lossy.remove(&number),
        };
        let Some(sent) = sent else { fail!(Messages, "message {number} is out of order, doubled or for someone else") };
        demand!(message.bytes == Sent::bytes(number, sent.size), Messages, "message {number} is damaged");
        Ok(sent)
    }

    fn tell(&mut self, fate: Fate) -> Outcome {
        let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
        let Some(at) = self.untold.iter().position(|&(untold, _)| untold == receipt) else {
            fail!(Messages, "{fate:?} is of no message that waits for one");
        };
        let arrived = !self.lossy.contains_key(&self.untold.swap_remove(at).1);
        demand!(arrived || fate == Fate::Lost(receipt), Messages, "{fate:?} is of a message that never arrived");
        Ok(())
    }

    fn is_settled(&self) -> bool {
        self.ordered.is_empty() && self.urgent.is_empty() && self.untold.is_empty()
    }
}

pub struct Messages {
    rate: f64,
    sizes: &'static [usize],
    count: u64,
    /// What the server has sent since its last flush.
    posted: Vec<(Audience, Sent)>,
    down: BTreeMap<ClientId, Transit>,
    up: BTreeMap<ClientId, Transit>,
}

impl Messages {
    pub fn new(world: &mut World<Game>) -> Self {
        let sizes = pick::<&[usize]>(&mut world.random, &[&[8], &[8, 8, 30, 200], &[8, 30, 30, 200, 1000, 20_000]]);
        let rate = pick(&mut world.random, &[0.05, 0.3, 0.6]);
        Self { rate, sizes, count: 0, posted: Vec::new(), down: BTreeMap::new(), up: BTreeMap::new() }
    }

    fn compose(&mut self, random: &mut Rng) -> (Sent, Vec<u8>) {
        self.count += 1;
        let way = pick(random, &[Way::Reliable, Way::Reliable, Way::Urgent, Way::Lossy, Way::Tracked]);
        let size = pick(random, self.sizes).min(if way.is_reliable() { usize::MAX } else { lync::MAX_LOSSY });
        (
            Sent { number: self.count, way, size, receipt: Receipt::default(), vouches: None },
            Sent::bytes(self.count, size),
        )
    }

    fn post(&mut self, world: &mut World<Game>) {
        let (mut sent, bytes) = self.compose(&mut world.random);
        let (mut audience, mut way) = (world.any_audience(), sent.way);
        if way == Way::Reliable {
            sent.vouches = Some(world.tick());
        } else if way == Way::Urgent {
            // Whatever has been sent is ahead of this on the stream, which puts `sent_through` to the test.
            let client = world.any_player();
            (audience, sent.vouches) = (Audience::only(client), world.sim.server().sent_through(client));
        }
        match world.scenario.plant {
            Some(Plant::HastyMessage) if way == Way::Reliable => way = Way::Urgent,
            Some(Plant::DoubledMessage) => _ = world.sim.server().mail.send(audience.to(), way, &bytes),
            _ => {}
        }
        sent.receipt = world.sim.server().mail.send(audience.to(), way, &bytes).expect("it is within the limits");
        for (&id, player) in &mut world.players {
            player.message_bytes += if audience.includes(id, &world.groups) { sent.cost() } else { 0 };
        }
        self.posted.push((audience, sent));
    }
}

impl Model<Game> for Messages {
    fn act(&mut self, world: &mut World<Game>) -> Outcome {
        while chance(&mut world.random, self.rate) {
            self.post(world);
        }
        if chance(&mut world.random, self.rate) {
            let ((sent, bytes), client) = (self.compose(&mut world.random), world.any_player());
            let receipt = world.sim.client(client).mail.send(sent.way, &bytes).expect("it is within the limits");
            self.up.entry(client).or_default().send(Sent { receipt, ..sent });
        }
        Ok(())
    }

    fn flushed(&mut self, world: &mut World<Game>, _: Tick) -> Outcome {
        for (audience, sent) in self.posted.drain(..) {
            for (&id, player) in world.players.iter_mut().filter(|(id, _)| audience.includes(**id, &world.groups)) {
                player.message_bytes -= if sent.way.is_reliable() { 0 } else { sent.cost() };
                self.down.entry(id).or_default().send(sent.clone());
            }
        }
        let mail = &mut world.sim.server().mail;
        for (from, message) in mail.messages() {
            self.up.entry(from).or_default().receive(message)?;
        }
        mail.fates().try_for_each(|(to, fate)| self.down.entry(to).or_default().tell(fate))
    }

    fn observe(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome<Evidence> {
        let (mail, player) = (&mut world.sim.client(client).mail, world.players.get_mut(&client).expect("it is in"));
        let mut evidence = Evidence::default();
        for message in mail.messages() {
            let sent = self.down.entry(client).or_default().receive(message)?;
            player.message_bytes -= if sent.way.is_reliable() { sent.cost() } else { 0 };
            evidence.state_through = evidence.state_through.max(sent.vouches);
        }
        for fate in mail.fates() {
            // The fates of an earlier connection's messages are told on this one.
            let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
            let owes = |transit: &&mut Transit| transit.untold.iter().any(|&(untold, _)| untold == receipt);
            match self.up.get_mut(&client).filter(owes) {
                Some(transit) => transit.tell(fate)?,
                None if player.heir_of.is_some() => {}
                None => fail!(Messages, "{fate:?} is of no message that waits for one"),
            }
        }
        Ok(evidence)
    }

    fn converged(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome {
        let down = self.down.entry(client).or_default();
        demand!(down.ordered.is_empty() && down.urgent.is_empty(), Convergence, "a reliable message has not arrived");
        let settled = down.is_settled() && self.up.entry(client).or_default().is_settled();
        demand!(settled || world.shut, Convergence, "a client's message or a fate has not arrived");
        Ok(())
    }
}
