//! The game, all of it in shared state.
//!
//! | Path | Holds | Guests |
//! |---|---|---|
//! | `players.ID` | a name and a position | each writes its own |
//! | `scores.ID`, `it` | the points, and who chases | read |
//! | `coins.N` | a coin | read |
//! | `coins.N.taker` | who picked it up, and the lock that settles a tie | write |
//! | `respawns` | a queue of places to start from | pop |
//! | `deck` | a queue of what the next coins are worth | are never sent it |

use anyhow::Result;
use lync::rooms::{Data, Rule, Rules, State, StateEvent, Watch};
use lync::{PlayerId, Printable};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

pub const HZ: u32 = 30;
pub const WIDTH: i8 = 28;
pub const HEIGHT: i8 = 16;
pub const MAX_PLAYERS: usize = 8;
pub const TAG_POINTS: u32 = 3;
const COINS: usize = 3;
const MAX_NAME: usize = 12;
/// How long a player who has just become it cannot tag.
const TRUCE_TICKS: u32 = 2 * HZ;

pub type Spot = [i8; 2];

#[derive(Serialize, Deserialize, Clone)]
pub struct Runner {
    pub name: String,
    pub at: Spot,
}

#[derive(Serialize, Deserialize)]
pub struct Coin {
    pub at: Spot,
    pub taker: Option<PlayerId>,
}

/// The part of the tree that is drawn.
pub struct Field {
    pub runners: BTreeMap<PlayerId, Runner>,
    pub coins: BTreeMap<usize, Coin>,
    pub scores: BTreeMap<PlayerId, u32>,
    pub it: Option<PlayerId>,
}

impl Field {
    pub fn read(state: &State) -> Result<Self> {
        let mut runners: BTreeMap<_, Runner> = each(state, "players")?;
        for runner in runners.values_mut() {
            runner.name = Printable(&runner.name).to_string().chars().take(MAX_NAME).collect();
        }
        let (coins, scores) = (each(state, "coins")?, each(state, "scores")?);
        let by_id = |id: usize| PlayerId(id as u64);
        let runners = runners.into_iter().map(|(id, runner)| (by_id(id), runner)).collect();
        let scores = scores.into_iter().map(|(id, score)| (by_id(id), score)).collect();
        Ok(Self { runners, coins, scores, it: state.get("it")? })
    }

    fn name(&self, player: PlayerId) -> &str {
        self.runners.get(&player).map_or("someone", |runner| &runner.name)
    }
}

/// Reads a table child by child: a guest can write anything in its own branch, and that must not hide the others.
fn each<T: serde::de::DeserializeOwned>(state: &State, table: &str) -> Result<BTreeMap<usize, T>> {
    let read = |name: String| Some((name.parse().ok()?, state.get(format!("{table}.{name}")).ok()??));
    Ok(state.children(table)?.into_iter().filter_map(read).collect())
}

pub fn distance(a: Spot, b: Spot) -> u32 {
    u32::from(a[0].abs_diff(b[0])) + u32::from(a[1].abs_diff(b[1]))
}

/// What every peer does, the host included.
pub struct Player {
    pub me: PlayerId,
    name: String,
    it: Watch,
    /// The latest news, the oldest first.
    pub news: VecDeque<String>,
    pub coins_taken: u32,
    pub respawns: u32,
}

impl Player {
    pub fn new(state: &mut State, me: PlayerId, name: &str) -> Result<Self> {
        state.pop("respawns")?;
        let name = name.chars().take(MAX_NAME).collect();
        Ok(Self { me, name, it: state.watch("it")?, news: VecDeque::new(), coins_taken: 0, respawns: 0 })
    }

    pub fn walk(&self, state: &mut State, [right, down]: Spot) -> Result<()> {
        let path = format!("players.{}.at", self.me);
        let Some([x, y]) = state.get::<Spot>(&path)? else { return Ok(()) };
        let at = [(x + right).clamp(0, WIDTH - 1), (y + down).clamp(0, HEIGHT - 1)];
        state.set(path, at)?;
        for (number, coin) in each::<Coin>(state, "coins")? {
            let lock = format!("coins.{number}.taker");
            if coin.at == at && coin.taker.is_none() && !state.has_asked(&lock) {
                state.lock(lock)?;
            }
        }
        Ok(())
    }

    pub fn handle(&mut self, state: &mut State, event: &StateEvent) -> Result<()> {
        match event {
            // Whoever held the lock before has said so by now, if it took the coin.
            StateEvent::Granted { path } => {
                let coin = state.get::<Coin>(path.trim_end_matches(".taker")).ok().flatten();
                let at = state.get(format!("players.{}.at", self.me))?;
                // The player may have walked on while the request was on its way.
                if coin.zip(at).is_some_and(|(coin, at)| coin.taker.is_none() && distance(coin.at, at) <= 3) {
                    state.set(path, self.me)?;
                    self.coins_taken += 1;
                }
                state.unlock(path)?;
            }
            StateEvent::Popped { path, item } if path == "respawns" => {
                let at = item.as_ref().and_then(|item| item.read().ok()).map_or([0, 0], inside);
                state.set(format!("players.{}", self.me), Runner { name: self.name.clone(), at })?;
                self.respawns += 1;
            }
            StateEvent::Named { from: State::HOST, name, payload: Data::Text(text) } if name == "news" => {
                self.tell(text)
            }
            StateEvent::Named { from, name, .. } if name == "wave" => {
                self.tell(&format!("{} waves", Field::read(state)?.name(*from)));
            }
            StateEvent::Refused { path, refusal, .. } => self.tell(&format!("`{path}` was refused: {refusal}")),
            _ => {}
        }
        Ok(())
    }

    /// A player who is tagged starts again somewhere else.
    pub fn watch(&self, state: &mut State) -> Result<()> {
        for change in state.changes().filter(|change| change.watch == self.it && change.old != Data::Nil) {
            if change.new.read() == Ok(self.me) {
                state.pop("respawns")?;
            }
        }
        Ok(())
    }

    pub fn tell(&mut self, text: &str) {
        self.news.push_back(Printable(text).to_string());
        self.news.drain(..self.news.len().saturating_sub(4));
    }
}

fn inside([x, y]: Spot) -> Spot {
    [x.clamp(0, WIDTH - 1), y.clamp(0, HEIGHT - 1)]
}

/// What only the host does.
pub struct Referee {
    random: fastrand::Rng,
    truce: u32,
    /// The takers whose cards have been asked for.
    drawing: VecDeque<PlayerId>,
    pub coins_paid: u32,
    pub coin_points: u32,
    pub tags: u32,
}

impl Referee {
    pub fn open(state: &mut State, seed: u64) -> Result<Self> {
        let rules = Rules::new(Rule::READ_ONLY)
            .at("players.{player}", Rule::OWNED)
            .at("coins.*.taker", Rule::OPEN)
            .at("respawns", Rule::OPEN)
            .at("deck", Rule::HIDDEN);
        state.open(rules)?;
        let (random, drawing) = (fastrand::Rng::with_seed(seed), VecDeque::new());
        let mut referee = Self { random, truce: TRUCE_TICKS, drawing, coins_paid: 0, coin_points: 0, tags: 0 };
        state.set("it", State::HOST)?;
        (0..COINS).try_for_each(|number| referee.place_coin(state, number))?;
        referee.restock(state)?;
        Ok(referee)
    }

    fn spot(&mut self) -> Spot {
        [self.random.i8(0..WIDTH), self.random.i8(0..HEIGHT)]
    }

    fn place_coin(&mut self, state: &mut State, number: usize) -> Result<()> {
        Ok(state.set(format!("coins.{number}"), Coin { at: self.spot(), taker: None })?)
    }

    fn restock(&mut self, state: &mut State) -> Result<()> {
        while state.queue_len("respawns") < MAX_PLAYERS {
            state.push("respawns", self.spot())?;
        }
        if state.queue_len("deck") < COINS {
            let mut cards = [1, 1, 1, 1, 1, 2, 2, 2, 3, 5];
            self.random.shuffle(&mut cards);
            cards.iter().try_for_each(|card| state.push("deck", card))?;
        }
        Ok(())
    }

    /// Pays for coins and looks for a tag. Returns the news.
    pub fn tick(&mut self, state: &mut State) -> Result<Option<String>> {
        self.restock(state)?;
        for number in 0..COINS {
            if let Some(taker) = state.get::<Data>(format!("coins.{number}.taker"))? {
                self.place_coin(state, number)?;
                if let Ok(taker) = taker.read() {
                    self.drawing.push_back(taker);
                    state.pop("deck")?;
                }
            }
        }

        self.truce = self.truce.saturating_sub(1);
        let field = Field::read(state)?;
        let Some((&it, chaser)) = field.it.and_then(|it| field.runners.get_key_value(&it)) else { return Ok(None) };
        let caught = field.runners.iter().find(|(id, runner)| **id != it && distance(runner.at, chaser.at) <= 1);
        let Some((&victim, runner)) = caught.filter(|_| self.truce == 0) else { return Ok(None) };
        (self.truce, self.tags) = (TRUCE_TICKS, self.tags + 1);
        state.set("it", victim)?;
        award(state, it, TAG_POINTS)?;
        Ok(Some(format!("{} tagged {}", chaser.name, runner.name)))
    }

    /// Returns the news.
    pub fn handle(&mut self, state: &mut State, event: &StateEvent) -> Result<Option<String>> {
        let StateEvent::Popped { path, item: Some(card) } = event else { return Ok(None) };
        let Some(taker) = self.drawing.pop_front_if(|_| path == "deck") else { return Ok(None) };
        let points = card.read()?;
        (self.coins_paid, self.coin_points) = (self.coins_paid + 1, self.coin_points + points);
        award(state, taker, points)?;
        Ok(Some(format!("{} found a coin worth {points}", Field::read(state)?.name(taker))))
    }

    /// From now on nobody is tagged.
    pub fn end_chase(&mut self) {
        self.truce = u32::MAX;
    }

    /// Clears away a player who has left. Returns the news.
    pub fn dismiss(&mut self, state: &mut State, player: PlayerId) -> Result<String> {
        let field = Field::read(state)?;
        state.remove(format!("players.{player}"))?;
        state.remove(format!("scores.{player}"))?;
        if field.it == Some(player) {
            state.set("it", State::HOST)?;
        }
        Ok(format!("{} left", field.name(player)))
    }
}

fn award(state: &mut State, player: PlayerId, points: u32) -> Result<()> {
    let path = format!("scores.{player}");
    Ok(state.set(&path, state.get(&path)?.unwrap_or(0) + points)?)
}

/// A bot's next step: after the others if it is it, and otherwise to the nearest coin.
pub fn bot_step(field: &Field, me: PlayerId) -> Spot {
    let Some(here) = field.runners.get(&me).map(|runner| runner.at) else { return [0, 0] };
    let others = field.runners.iter().filter(|(id, _)| **id != me).map(|(_, runner)| runner.at);
    let coins = field.coins.values().filter(|coin| coin.taker.is_none()).map(|coin| coin.at);
    let goals: Vec<_> = if field.it == Some(me) { others.collect() } else { coins.collect() };
    let [x, y] = goals.into_iter().min_by_key(|&goal| distance(goal, here)).unwrap_or(here);
    if x == here[0] { [0, y.cmp(&here[1]) as i8] } else { [x.cmp(&here[0]) as i8, 0] }
}
