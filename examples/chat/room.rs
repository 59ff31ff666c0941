//! The server: it lets players in, relays their lines, and remembers the last few.

use anyhow::Result;
use lync::prelude::*;
use lync_schemas::chat::*;
use std::collections::{HashMap, VecDeque};

/// The lines that are kept, of all channels together.
const MAX_LOG: usize = 1000;

struct Logged {
    line: Line,
    /// The speaker's team.
    team: Team,
    tick: Tick,
}

pub struct Room {
    pub server: ChatServer,
    red: GroupId,
    blue: GroupId,
    entered_at: HashMap<ClientId, Tick>,
    log: VecDeque<Logged>,
}

fn id_of(client: ClientId) -> i64 {
    client.raw() as i64
}

impl Room {
    pub fn new() -> Self {
        let mut server = ChatServer::new(Config::default());
        let (red, blue) = (server.new_group(), server.new_group());
        Self { server, red, blue, entered_at: HashMap::new(), log: VecDeque::new() }
    }

    /// Runs one tick, and returns its events.
    pub fn tick(&mut self) -> Result<Vec<ServerEvent>> {
        self.server.receive();
        for query in self.server.enter.queries() {
            let admission = self.admit(query.client, query.request)?;
            query.responder.answer(&admission)?;
        }
        for query in self.server.history.queries() {
            query.responder.answer(&self.history_for(query.client))?;
        }
        for FromClient { client, message, .. } in self.server.say.messages() {
            self.relay(client, message)?;
        }
        // Departures come last, so that a player's parting words still have a speaker.
        let events: Vec<_> = self.server.events().collect();
        for event in &events {
            if let ServerEvent::Left { client, .. } = event
                && self.entered_at.remove(client).is_some()
            {
                self.server.members.remove(id_of(*client))?;
            }
        }
        self.server.flush();
        Ok(events)
    }

    fn group(&self, team: Team) -> GroupId {
        match team {
            Team::Red => self.red,
            Team::Blue => self.blue,
        }
    }

    fn admit(&mut self, client: ClientId, Introduction { name, team }: Introduction) -> Result<Admission> {
        if self.entered_at.contains_key(&client) {
            return Ok(Admission::AlreadyIn);
        }
        if self.server.members.iter().any(|(_, member)| member.name.to_lowercase() == name.to_lowercase()) {
            return Ok(Admission::NameTaken);
        }
        self.server.members.add(id_of(client), Member { name, team })?;
        let group = self.group(team);
        self.server.add_to_group(group, client);
        self.entered_at.insert(client, self.server.tick());
        Ok(Admission::Welcome)
    }

    fn relay(&mut self, client: ClientId, Say { channel, text }: Say) -> Result<()> {
        let Some(Member { name, team }) = self.server.members.get(id_of(client)).cloned() else { return Ok(()) };
        let to = match channel {
            Channel::Global => To::from([self.red, self.blue]),
            Channel::Team => To::from(self.group(team)),
        };
        let line = Line { speaker: name, channel, text };
        self.server.lines.send(to, &line)?;
        self.log.push_back(Logged { line, team, tick: self.server.tick() });
        self.log.drain(..self.log.len().saturating_sub(MAX_LOG));
        Ok(())
    }

    /// A player gets packets from the tick of entering, so the history ends just before, with no gap or overlap.
    fn history_for(&self, client: ClientId) -> History {
        let (Some(member), Some(&entered_at)) = (self.server.members.get(id_of(client)), self.entered_at.get(&client))
        else {
            return History { lines: Vec::new() };
        };
        let may_hear = |logged: &&Logged| logged.line.channel == Channel::Global || logged.team == member.team;
        let earlier = self.log.iter().rev().filter(|logged| logged.tick < entered_at).filter(may_hear);
        let mut lines: Vec<_> = earlier.take(MAX_HISTORY).map(|logged| logged.line.clone()).collect();
        lines.reverse();
        History { lines }
    }
}
