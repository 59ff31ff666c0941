//! Reliable messages to the viewers of a record or a key, to an area, and to a cell.

use super::game::GameClient;
use super::truth::{Clients, Truth, Viewers};
use crate::failure::Outcome;
use lync::{ClientId, Tick};
use std::collections::{BTreeMap, VecDeque};

#[derive(Debug)]
pub enum Address {
    Viewers(Viewers),
    Cell([f32; 3]),
}

struct Letter {
    number: u32,
    tick: Tick,
    /// Whether the rules leave it open if this client gets it.
    is_optional: bool,
}

#[derive(Default)]
pub struct Post {
    /// What has been sent since the last flush, by number.
    pub sent: Vec<(u32, Address)>,
    on_the_way: BTreeMap<ClientId, VecDeque<Letter>>,
}

impl Post {
    pub fn flush(&mut self, truth: &Truth, everyone: &Clients, tick: Tick) {
        for (number, address) in self.sent.drain(..) {
            let (certain, possible) = match address {
                // The model keeps no audience for a record that is gone.
                Address::Viewers(Viewers::OfRecord(life, _)) if !truth.items.contains_key(&life) => {
                    (Clients::new(), everyone.clone())
                }
                Address::Viewers(Viewers::OfKey(key, _)) if truth.retired.contains(&key) => {
                    (Clients::new(), everyone.clone())
                }
                Address::Viewers(viewers) => (truth.evaluate(&viewers), truth.evaluate(&viewers)),
                Address::Cell(position) => {
                    let viewpoints = truth.viewpoints();
                    let verdicts = viewpoints.iter().map(|&(it, from)| (it, truth.grid.is_in_view(from, position)));
                    let certain = verdicts.clone().filter(|(_, verdict)| *verdict == Some(true));
                    let possible = verdicts.filter(|(_, verdict)| *verdict != Some(false));
                    (certain.map(|(client, _)| client).collect(), possible.map(|(client, _)| client).collect())
                }
            };
            for &client in possible.intersection(everyone) {
                let letter = Letter { number, tick, is_optional: !certain.contains(&client) };
                self.on_the_way.entry(client).or_default().push_back(letter);
            }
        }
    }

    /// Returns the tick of the last message that has arrived.
    pub fn receive(&mut self, id: ClientId, client: &mut GameClient) -> Outcome<Option<Tick>> {
        let (letters, mut last) = (self.on_the_way.entry(id).or_default(), None);
        for message in client.mail.messages() {
            let number = u32::from_le_bytes(message.bytes.try_into().expect("a message is its number"));
            while letters.pop_front_if(|next| next.is_optional && next.number != number).is_some() {}
            let Some(letter) = letters.pop_front_if(|next| next.number == number) else {
                fail!(Messages, "message {number} is for someone else, or overtakes one that is due");
            };
            last = Some(letter.tick);
        }
        Ok(last)
    }

    pub fn check_rest(&self, client: ClientId) -> Outcome {
        if let Some(letter) = self.on_the_way.get(&client).into_iter().flatten().find(|letter| !letter.is_optional) {
            fail!(Convergence, "message {} of tick {} has not arrived", letter.number, letter.tick);
        }
        Ok(())
    }
}
