//! The server's game. It writes to its sets and says who may see each key; Lync does the rest.

use anyhow::{Context, Result};
use lync::prelude::*;
use lync_schemas::arena::*;

pub const TICK_HZ: u32 = 30;

const KINDS: [Kind; 3] = [Kind::Coin, Kind::Potion, Kind::Sword];
const NAMES: [&str; 8] = ["Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Oak", "Yew"];
const LOOT: usize = 20;
/// The distance walked in a tick.
const STRIDE: f32 = 0.4;
/// How near an enemy must be to do harm.
const REACH: f32 = 8.0;

/// What only the server knows about a player.
struct Player {
    client: ClientId,
    team: Team,
    /// The id of its fighter, from which those of its stacks follow.
    id: i64,
    /// The loot that it is heading for.
    goal: i64,
}

impl Player {
    fn stack(&self, kind: Kind) -> i64 {
        self.id * KINDS.len() as i64 + kind as i64
    }
}

pub struct World {
    pub server: ArenaServer,
    /// Each team's clients.
    groups: [GroupId; 2],
    players: Vec<Player>,
    next_id: i64,
    random: fastrand::Rng,
}

impl World {
    pub fn new() -> Result<Self> {
        let mut server = ArenaServer::new(Config { tick_hz: TICK_HZ, max_clients: 1000, ..Config::default() });
        let groups = [Team::Red, Team::Blue].map(|team| {
            let group = server.new_group();
            server.fighters.audience(team, group);
            group
        });
        let mut world = Self { server, groups, players: Vec::new(), next_id: 0, random: fastrand::Rng::with_seed(7) };
        (0..LOOT).try_for_each(|_| world.drop_loot())?;
        Ok(world)
    }

    pub fn team_of(&self, client: ClientId) -> Option<Team> {
        self.players.iter().find(|player| player.client == client).map(|player| player.team)
    }

    /// Plays one tick. Returns a line about each client that came or went.
    pub fn tick(&mut self) -> Result<Vec<(ClientId, String)>> {
        let news = self.receive()?;
        for index in 0..self.players.len() {
            self.walk(index)?;
            self.fight(index)?;
        }
        self.server.flush();
        Ok(news)
    }

    pub fn receive(&mut self) -> Result<Vec<(ClientId, String)>> {
        self.server.receive();
        let mut news = Vec::new();
        for event in self.server.events() {
            match event {
                ServerEvent::Joined { client, .. } => news.push((client, format!("{} joined", self.enter(client)?))),
                ServerEvent::Left { client, reason, .. } => {
                    news.push((client, format!("{} is gone: {reason}", self.leave(client)?)));
                }
                _ => {}
            }
        }
        Ok(news)
    }

    fn enter(&mut self, client: ClientId) -> Result<String> {
        let reds = self.players.iter().filter(|player| player.team == Team::Red).count();
        let team = if 2 * reds <= self.players.len() { Team::Red } else { Team::Blue };
        let player = Player { client, team, id: self.new_id(), goal: -1 };
        let name = format!("{} {}", NAMES[self.random.usize(..NAMES.len())], player.id);
        let fighter = Fighter { owner: client, name: name.clone(), team, hp: MAX_HP, pos: self.base(team) };

        self.server.add_to_group(self.groups[team as usize], client);
        self.server.fighters.add(player.id, fighter)?;
        self.server.inventory.audience(client, client);
        for kind in KINDS {
            self.server.inventory.add(player.stack(kind), Item { owner: client, kind, count: 0 })?;
        }
        self.players.push(player);
        Ok(name)
    }

    fn leave(&mut self, client: ClientId) -> Result<String> {
        let index = self.players.iter().position(|player| player.client == client).context("a stranger left")?;
        let player = self.players.remove(index);
        for kind in KINDS {
            self.server.inventory.remove(player.stack(kind))?;
        }
        Ok(self.server.fighters.remove(player.id)?.name)
    }

    fn walk(&mut self, index: usize) -> Result<()> {
        let (player, server) = (&mut self.players[index], &mut self.server);
        let Some(Loot { kind, pos: goal }) = server.loot.get(player.goal).cloned() else {
            player.goal = server.loot.iter().nth(self.random.usize(..LOOT)).map_or(-1, |(id, _)| id);
            return Ok(());
        };
        let pos = server.fighters.get(player.id).context("a player has no fighter")?.pos;
        let left = distance(pos, goal);
        if left > STRIDE {
            let next = [0, 1].map(|axis| pos[axis] + (goal[axis] - pos[axis]) * STRIDE / left);
            return Ok(server.fighters.update(player.id, |fighter| fighter.pos(next))?);
        }
        server.loot.remove(player.goal)?;
        server.inventory.edit(player.stack(kind), |stack| stack.count = MAX_STACK.min(stack.count + 1))?;
        self.drop_loot()
    }

    /// Takes a blow from a nearby enemy, a few times a second.
    fn fight(&mut self, index: usize) -> Result<()> {
        if self.random.u32(..TICK_HZ) >= 4 {
            return Ok(());
        }
        let base = self.base(self.players[index].team);
        let (player, server) = (&self.players[index], &mut self.server);
        let has = |player: &Player, kind| server.inventory.get(player.stack(kind)).is_some_and(|stack| stack.count > 0);
        let Fighter { pos, hp, .. } = *server.fighters.get(player.id).context("a player has no fighter")?;
        let is_near = |enemy: &Player| server.fighters.get(enemy.id).is_some_and(|it| distance(pos, it.pos) < REACH);
        let Some(enemy) = self.players.iter().find(|other| other.team != player.team && is_near(other)) else {
            return Ok(());
        };
        match hp.saturating_sub(if has(enemy, Kind::Sword) { 10 } else { 5 }) {
            0 if has(player, Kind::Potion) => {
                server.inventory.edit(player.stack(Kind::Potion), |stack| stack.count -= 1)?;
                server.fighters.update(player.id, |fighter| fighter.hp(MAX_HP))?;
            }
            0 => server.fighters.update(player.id, |fighter| fighter.hp(MAX_HP).pos(base))?,
            hp => server.fighters.update(player.id, |fighter| fighter.hp(hp))?,
        }
        Ok(())
    }

    fn drop_loot(&mut self) -> Result<()> {
        let pos = [HALF_WIDTH, HALF_HEIGHT].map(|half| self.spread(half).round());
        let (id, kind) = (self.new_id(), KINDS[self.random.usize(..KINDS.len())]);
        Ok(self.server.loot.add(id, Loot { kind, pos })?)
    }

    fn base(&mut self, team: Team) -> [f32; 2] {
        let side = if team == Team::Red { -0.9 } else { 0.9 };
        [side * HALF_WIDTH, self.spread(HALF_HEIGHT)]
    }

    fn spread(&mut self, half: f32) -> f32 {
        (self.random.f32() * 2.0 - 1.0) * 0.95 * half
    }

    fn new_id(&mut self) -> i64 {
        self.next_id += 1;
        self.next_id
    }
}

fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}
