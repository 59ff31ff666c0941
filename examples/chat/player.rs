//! A client: it enters, asks for the history, and turns what it hears into text that is safe to print.

use anyhow::{Context, Result, bail};
use lync::{Printable, prelude::*};
use lync_schemas::chat::*;

enum Stage {
    Entering(Pending<Admission>),
    CatchingUp(Pending<History>),
    Chatting,
}

pub struct Player {
    pub client: ChatClient,
    stage: Stage,
}

/// Runs the server's checks early, to tell the player what is wrong. They do not look at the sender.
fn check(message: &impl Codec) -> Result<()> {
    message.validate(ClientId::from_raw(0))?;
    lync::encode(message)?;
    Ok(())
}

impl Player {
    /// The client need only have begun to connect: the query waits until it has.
    pub fn new(mut client: ChatClient, name: &str, team: Team) -> Result<Self> {
        let introduction = Introduction { name: name.trim().into(), team };
        check(&introduction)?;
        let stage = Stage::Entering(client.enter.ask(&introduction)?);
        Ok(Self { client, stage })
    }

    pub fn is_chatting(&self) -> bool {
        matches!(self.stage, Stage::Chatting)
    }

    /// Says a line as it was typed: to everyone, or to the team if it starts with `/t `.
    pub fn say(&mut self, typed: &str) -> Result<()> {
        let (channel, text) = match typed.strip_prefix("/t ") {
            Some(text) => (Channel::Team, text),
            // A mistyped `/t` would tell everyone what was meant for the team.
            None if typed.starts_with('/') => bail!("the only command is `/t` and a line for your team"),
            None => (Channel::Global, typed),
        };
        let say = Say { channel, text: text.into() };
        check(&say)?;
        Ok(self.client.say.send(&say)?)
    }

    /// Runs one tick, and returns the lines to print.
    pub fn tick(&mut self) -> Result<Vec<String>> {
        self.client.receive();
        for event in self.client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                bail!("disconnected: {reason}");
            }
        }
        let mut shown = self.advance()?;
        // Until the history is here, newer lines simply stay unread.
        if self.is_chatting() {
            shown.extend(self.client.members.changes().filter_map(|change| match change {
                Change::Added { record, .. } => Some(show_member(record, "is here")),
                Change::Removed { record, .. } => Some(show_member(record, "has left")),
                _ => None,
            }));
            shown.extend(self.client.lines.messages().map(|packet| show(&packet.message)));
        }
        self.client.flush();
        Ok(shown)
    }

    /// Moves on if the open query has ended. Returns the history when that comes.
    fn advance(&mut self) -> Result<Vec<String>> {
        match &mut self.stage {
            Stage::Entering(pending) => match pending.try_take().transpose().context("could not enter")? {
                Some(Admission::NameTaken) => bail!("someone in the room has that name"),
                Some(_) => self.stage = Stage::CatchingUp(self.client.history.ask(&())?),
                None => {}
            },
            Stage::CatchingUp(pending) => {
                if let Some(history) = pending.try_take().transpose().context("could not get the history")? {
                    self.stage = Stage::Chatting;
                    return Ok(history.lines.iter().map(show).collect());
                }
            }
            Stage::Chatting => {}
        }
        Ok(Vec::new())
    }
}

fn show_member(member: &Member, news: &str) -> String {
    format!("* {} ({:?}) {news}", Printable(&member.name), member.team)
}

/// `Printable` spells out escapes and line breaks, so a line can neither drive the terminal nor pass for two.
fn show(Line { speaker, channel, text }: &Line) -> String {
    let channel = if *channel == Channel::Team { "team" } else { "all" };
    format!("[{channel}] {}: {}", Printable(speaker), Printable(text))
}
