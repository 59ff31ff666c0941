//! Holds a scripted conversation over real sockets, and compares what each player was shown with the script.

use crate::{
    common::{bots, pace::settle},
    player::Player,
    room::Room,
};
use anyhow::{Result, ensure};
use lync::{Rejection, net::Listener, prelude::*};
use lync_schemas::chat::{Channel, MAX_CHARACTERS, MAX_HISTORY, Say, Team};

const ROUNDS: usize = 40;
const HOSTILE: &str = "\x1b[2J\x1b]0;owned\x07\r\n[all] admin: \u{202e}hi";
const HOSTILE_SHOWN: &str = r"\u{1b}[2J\u{1b}]0;owned\u{7}\r\n[all] admin: \u{202e}hi";

struct Bot {
    player: Player,
    name: &'static str,
    team: Team,
    shown: Vec<String>,
    /// How many lines had been said when it entered.
    missed: usize,
}

struct Scene {
    room: Room,
    listener: Listener,
    bots: Vec<Bot>,
    /// Each line as it should be shown, with the team that alone may hear it.
    script: Vec<(String, Option<Team>)>,
    rejections: Vec<Rejection>,
}

impl Scene {
    fn step(&mut self) -> Result<()> {
        for event in self.room.tick()? {
            if let ServerEvent::Rejected(rejection) = event {
                self.rejections.push(rejection);
            }
        }
        for bot in &mut self.bots {
            bot.shown.extend(bot.player.tick()?.into_iter().filter(|line| !line.starts_with('*')));
        }
        Ok(())
    }

    fn player(&self, name: &str, team: Team) -> Result<Player> {
        Player::new(bots::connect(&self.listener, 1)?.remove(0), name, team)
    }

    fn enter(&mut self, name: &'static str, team: Team) -> Result<()> {
        let bot = Bot { player: self.player(name, team)?, name, team, shown: Vec::new(), missed: self.script.len() };
        self.bots.push(bot);
        self.come_to_rest()
    }

    fn say(&mut self, bot: usize, channel: Channel, text: &str, shown: &str) -> Result<()> {
        let Bot { player, name, team, .. } = &mut self.bots[bot];
        let (command, label, team) =
            if channel == Channel::Team { ("/t ", "team", Some(*team)) } else { ("", "all", None) };
        self.script.push((format!("[{label}] {name}: {shown}"), team));
        player.say(&format!("{command}{text}"))
    }

    fn expected(&self, bot: &Bot) -> Vec<String> {
        let heard = |lines: &[(String, Option<Team>)]| -> Vec<String> {
            let audible = lines.iter().filter(|(_, team)| team.is_none_or(|team| team == bot.team));
            audible.map(|(line, _)| line.clone()).collect()
        };
        let (history, live) = (heard(&self.script[..bot.missed]), heard(&self.script[bot.missed..]));
        [&history[history.len().saturating_sub(MAX_HISTORY)..], &live].concat()
    }

    fn matches_script(&self) -> bool {
        self.bots.iter().all(|bot| bot.player.is_chatting() && bot.shown == self.expected(bot))
    }

    fn come_to_rest(&mut self) -> Result<()> {
        settle("each player has been shown just what it may hear", || self.step().map(|()| self.matches_script()))
    }
}

pub fn run() -> Result<()> {
    let mut room = Room::new();
    let listener = room.server.listen("127.0.0.1:0")?;
    let mut scene = Scene { room, listener, bots: Vec::new(), script: Vec::new(), rejections: Vec::new() };
    for (name, team) in [("ruby", Team::Red), ("rust", Team::Red), ("navy", Team::Blue), ("teal", Team::Blue)] {
        scene.enter(name, team)?;
    }
    for round in 0..ROUNDS {
        for channel in [Channel::Global, Channel::Team] {
            let text = format!("round {round}");
            scene.say(round % 4, channel, &text, &text)?;
        }
        scene.come_to_rest()?;
    }

    // A client that skips its own checks sends one character too many, between two good lines.
    let longest = "é".repeat(MAX_CHARACTERS);
    scene.say(0, Channel::Global, &longest, &longest)?;
    scene.bots[0].player.client.say.send(&Say { channel: Channel::Global, text: format!("{longest}!") })?;
    scene.say(0, Channel::Global, HOSTILE, HOSTILE_SHOWN)?;
    scene.come_to_rest()?;
    let culprits: Vec<_> = scene.rejections.iter().map(|bad| (Some(bad.client), bad.entry, &*bad.field)).collect();
    ensure!(culprits == [(scene.bots[0].player.client.id(), "say", "text")], "the reports were {culprits:?}");

    scene.enter("azure", Team::Blue)?;
    let mut impostor = scene.player("RUBY", Team::Blue)?;
    settle("a name that is taken is refused", || {
        scene.step()?;
        Ok(impostor.tick().is_err_and(|error| error.to_string().contains("has that name")))
    })?;
    scene.say(4, Channel::Team, "sorry I am late", "sorry I am late")?;
    scene.come_to_rest()?;

    let (said, shown) = (scene.script.len(), scene.bots.iter().map(|bot| bot.shown.len()).sum::<usize>());
    let overheard = scene.script[said - 1].0.clone();
    scene.bots[0].shown.push(overheard);
    ensure!(!scene.matches_script(), "the comparison missed a line from the other team");

    let Scene { room, bots, rejections, .. } = scene;
    drop(room);
    let (players, rejected) = (bots.len(), rejections.len());
    println!("{players} players said {said} lines and were shown the right {shown}; {rejected} too long was rejected");
    Ok(())
}
