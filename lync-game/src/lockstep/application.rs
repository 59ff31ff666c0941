//! What a guest asks of the host, and how it asks again when a connection has ended before the answer.
//!
//! A guest makes its key when it confirms, so it can prove a seat that it was never told of. It cannot be sure whom a
//! new connection has reached, so from then on the key is only ever proved. If the proof is refused, a guest
//! that still wants to play confirms with a new key.

use super::SeatKey;
use super::key::{Challenge, KeySeed};
use super::message::{Bookmark, Claim, RequestId, ToHost};
use super::snapshot::Lacks;

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Nothing,
    /// A seat in the next match, with its key once the confirmation has been sent.
    Play(Option<SeatKey>),
    /// The seat of this key. A guest that has the match says which epoch its inputs belong to.
    Hold(SeatKey, Option<u32>),
    /// A place among the spectators.
    Watch,
}

/// What belongs to one connection.
#[derive(Default)]
struct Exchange {
    challenge: Option<Challenge>,
    asked_for_challenge: bool,
    /// Whether the intent has been sent, and whether the resignation has.
    applied: bool,
    resigned: bool,
    /// Whether the intent that was sent is a claim, and not a confirmation.
    claimed: bool,
    /// Whether the host may have something under this connection that the guest has given up.
    owes_leave: bool,
}

pub(super) struct Application {
    intent: Intent,
    /// The latest request. Answers to earlier ones are for an intent that the game has taken back.
    request: RequestId,
    /// The key and epoch of a place that has been given up. Each new connection tells the host so, until the host
    /// answers a later request, and so has heard.
    resignation: Option<(SeatKey, Option<u32>)>,
    exchange: Exchange,
}

impl Application {
    pub fn new() -> Self {
        Self {
            intent: Intent::Nothing,
            request: RequestId::default(),
            resignation: None,
            exchange: Exchange::default(),
        }
    }

    pub fn confirm(&mut self) {
        if !matches!(self.intent, Intent::Play(_)) {
            self.give_up();
            self.intent = Intent::Play(None);
        }
    }

    pub fn reclaim(&mut self, key: SeatKey) {
        if self.key() != Some(key) {
            self.give_up();
            self.resignation.take_if(|(resigned, _)| *resigned == key);
            self.intent = Intent::Hold(key, None);
        }
    }

    pub fn spectate(&mut self) {
        if self.intent != Intent::Watch {
            self.give_up();
            self.intent = Intent::Watch;
        }
    }

    /// Gives up whatever has been asked for or held.
    pub fn give_up(&mut self) {
        let place = match self.intent {
            Intent::Play(Some(key)) => Some((key, None)),
            Intent::Hold(key, epoch) if epoch.is_some() || self.exchange.applied => Some((key, epoch)),
            _ => None,
        };
        if place.is_some() {
            self.resignation = place;
            // The connection that has the place needs no proof to leave it.
            (self.exchange.owes_leave, self.exchange.resigned) = (self.exchange.applied, self.exchange.applied);
        }
        self.exchange.owes_leave |= self.intent == Intent::Watch && self.exchange.applied;
        self.close();
    }

    /// Forgets the intent, which the host has ended.
    pub fn close(&mut self) {
        (self.intent, self.exchange.applied) = (Intent::Nothing, false);
    }

    /// The key of the latest request, if `request` is that one and its intent stands.
    pub fn key_of(&self, request: RequestId) -> Option<SeatKey> {
        self.key().filter(|_| self.stands(request))
    }

    /// Whether `request` is the latest, and its intent stands.
    pub fn stands(&self, request: RequestId) -> bool {
        self.exchange.applied && request == self.request
    }

    /// Takes in leave to watch. Returns whether that is what the latest request asked for.
    pub fn admitted(&mut self, request: RequestId) -> bool {
        let is_wanted = self.intent == Intent::Watch && self.stands(request);
        self.resignation.take_if(|_| is_wanted);
        is_wanted
    }

    pub fn granted(&mut self, key: SeatKey, epoch: u32) {
        (self.intent, self.resignation) = (Intent::Hold(key, Some(epoch)), None);
    }

    /// Takes in a refusal of the latest request. Returns whether it is final, and so for the game to hear of.
    pub fn refused(&mut self) -> bool {
        let confirms_anew = matches!(self.intent, Intent::Play(_)) && self.exchange.claimed;
        self.resignation = None;
        self.close();
        if confirms_anew {
            self.intent = Intent::Play(None);
        }
        !confirms_anew
    }

    pub fn claim_again(&mut self, request: RequestId) {
        if self.stands(request) && self.exchange.claimed {
            self.exchange.applied = false;
        }
    }

    pub fn challenged(&mut self, challenge: Challenge) {
        self.exchange.challenge = Some(challenge);
    }

    /// Starts again, on a connection of which the host knows nothing.
    pub fn reconnect(&mut self) {
        self.exchange = Exchange::default();
    }

    /// The next message for the host. `binding` gives the connection's channel binding, and `progress` what the guest
    /// lacks of the match that it is in, and how far it has watched.
    #[inline]
    pub fn poll(
        &mut self,
        binding: impl Fn() -> Option<[u8; 32]>,
        progress: impl Fn() -> (Lacks, Option<Bookmark>),
    ) -> Option<ToHost> {
        if std::mem::take(&mut self.exchange.owes_leave) {
            return Some(ToHost::Leave);
        }
        let resignation = self.resignation.filter(|_| !self.exchange.resigned);
        if resignation.is_none() && (self.exchange.applied || self.intent == Intent::Nothing) {
            return None;
        }
        let (key, epoch) = match (resignation, self.intent) {
            (Some(place), _) => place,
            (None, Intent::Hold(key, epoch)) => (key, epoch),
            (None, Intent::Play(Some(key))) => (key, None),
            (None, Intent::Watch) => return Some(ToHost::Spectate(self.apply(false), progress().1)),
            (None, _) => {
                let binding = binding();
                let seed = KeySeed::generate(binding);
                self.intent = Intent::Play(Some(seed.key(binding)));
                return Some(ToHost::Confirm(self.apply(false), seed));
            }
        };
        let Some(challenge) = self.exchange.challenge else {
            let is_first = !std::mem::replace(&mut self.exchange.asked_for_challenge, true);
            return is_first.then_some(ToHost::AskForChallenge);
        };
        let claim = Claim { proof: key.prove(challenge, binding()), epoch, lacks: progress().0 };
        if resignation.is_some() {
            self.exchange.resigned = true;
            return Some(ToHost::Resign(claim));
        }
        Some(ToHost::Claim(self.apply(true), claim))
    }

    fn apply(&mut self, by_claim: bool) -> RequestId {
        (self.exchange.applied, self.exchange.claimed) = (true, by_claim);
        self.request = RequestId(self.request.0.wrapping_add(1));
        self.request
    }

    fn key(&self) -> Option<SeatKey> {
        match self.intent {
            Intent::Play(key) => key,
            Intent::Hold(key, _) => Some(key),
            Intent::Nothing | Intent::Watch => None,
        }
    }
}
