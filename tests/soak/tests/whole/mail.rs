//! A call that returns `Ok` loses nothing: on each connection, messages arrive once and in order, and queries are
//! answered.

use crate::plan::Act;
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer, Note};
use crate::stage::{Layer, Stage};
use lync::prelude::*;
use std::collections::BTreeMap;
use std::time::Duration;

const PARCEL_BYTES: usize = 20_000;

/// Numbered messages in one direction of one connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sequence {
    pub sent: u32,
    read: u32,
}

impl Sequence {
    pub fn next(&mut self) -> u32 {
        self.sent += 1;
        self.sent - 1
    }

    pub fn read(&mut self, stage: &mut Stage, what: &str, number: u32) {
        expect!(stage, number == self.read, Messages, "{what} {number} came in place of {}", self.read);
        self.read = number + 1;
    }

    pub fn missing(self, what: &str) -> Option<String> {
        (self.read != self.sent).then(|| format!("{} of {} {what}s were read", self.read, self.sent))
    }
}

/// A query that has not ended.
struct Question {
    number: u32,
    asked_at: Duration,
    reply: Pending<u32>,
}

#[derive(Default)]
struct Mailbox {
    /// Each is for the way from the server, and the way to it.
    has_parcel: [bool; 2],
    questions: [Vec<Question>; 2],
}

pub struct Mail {
    boxes: Vec<Mailbox>,
    /// The notes of each connection, from the server and to it.
    notes: BTreeMap<ClientId, [Sequence; 2]>,
    notes_sent: u32,
    /// Those who have quit in this tick.
    quitters: Vec<ClientId>,
}

impl Mail {
    pub fn new(stage: &Stage) -> Self {
        Self {
            boxes: stage.players.iter().map(|_| Mailbox::default()).collect(),
            notes: BTreeMap::new(),
            notes_sent: 0,
            quitters: Vec::new(),
        }
    }
}

impl Mailbox {
    fn note(&mut self, stage: &mut Stage, way: usize, notes: &mut [Sequence; 2], in_all: u32) -> Option<Note> {
        let has_parcel = std::mem::take(&mut self.has_parcel[way]);
        if !has_parcel && !stage.happens(3.0) {
            return None;
        }
        let parcel = vec![7; if has_parcel { PARCEL_BYTES } else { 0 }];
        let note = Note { number: notes[way].next(), in_all, parcel };
        (!stage.has(Plant::LostNote) || note.number != 1).then_some(note)
    }

    /// A query ends with its reply, unless something has come between the two sides since it was asked.
    fn poll(&mut self, stage: &mut Stage, player: usize, way: usize) {
        self.questions[way].retain_mut(|question| {
            let Some(outcome) = question.reply.try_take() else { return true };
            let is_excused = outcome.is_err() && stage.players[player].interruption.end >= question.asked_at;
            let is_right = outcome == Ok(question.number + 1) || is_excused;
            expect!(
                stage,
                is_right,
                Query,
                "player {player}'s query of {:.3?} ended with {outcome:?}",
                question.asked_at
            );
            false
        });
    }
}

impl Layer for Mail {
    fn act(&mut self, _: &mut Stage, act: Act, _: &mut GameServer) {
        if let Act::Parcel(player) = act {
            self.boxes[player].has_parcel = [true; 2];
        }
    }

    fn left(&mut self, client: ClientId, reason: &Reason) {
        if *reason == Reason::Quit {
            self.quitters.push(client);
        }
    }

    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        for note in server.notes_up.messages() {
            self.notes.entry(note.client).or_default()[1].read(stage, "note", note.message.number);
        }
        // A client leaves after the messages that it has flushed. A real transport gives up on them after its `linger`.
        for client in self.quitters.drain(..).filter(|_| !stage.plan.is_over_quic).collect::<Vec<_>>() {
            let missing = self.notes.get(&client).and_then(|notes| notes[1].missing("note"));
            expect!(
                stage,
                missing.is_none(),
                Messages,
                "client {client} has quit, and {}",
                missing.unwrap_or_default()
            );
        }
        for query in server.ask_server.queries().filter(|_| !stage.has(Plant::DroppedQuery)) {
            query.responder.answer(&(query.request + 1)).unwrap();
        }
        for (player, mailbox) in self.boxes.iter_mut().enumerate() {
            mailbox.poll(stage, player, 0);
            let Some(client) = stage.players[player].client else { continue };
            if let Some(note) = mailbox.note(stage, 0, self.notes.entry(client).or_default(), self.notes_sent + 1) {
                self.notes_sent += 1;
                server.beacon.update(|beacon| beacon.notes_sent(self.notes_sent)).unwrap();
                server.notes_down.send(client, &note).unwrap();
            }
            if stage.happens(1.0) {
                let (number, asked_at) = (stage.millis(), stage.now);
                mailbox.questions[0].push(Question {
                    number,
                    asked_at,
                    reply: server.ask_client.ask(client, &number).unwrap(),
                });
            }
        }
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let mailbox = &mut self.boxes[player];
        let Some(id) = stage.players[player].welcomed_as else { return };
        let notes = self.notes.entry(id).or_default();
        for FromServer { message: note, .. } in client.notes_down.messages() {
            notes[0].read(stage, "note", note.number);
            let state = client.beacon.get().map_or(0, |beacon| beacon.notes_sent);
            expect!(stage, state >= note.in_all, Order, "note {} came with the state of note {state}", note.in_all);
        }
        for query in client.ask_client.queries() {
            query.responder.answer(&(query.request + 1)).unwrap();
        }
        mailbox.poll(stage, player, 1);
        if !client.is_connected() || stage.is_shut_down {
            return;
        }
        if let Some(note) = mailbox.note(stage, 1, notes, 0) {
            client.notes_up.send(&note).unwrap();
        }
        if stage.happens(1.0) {
            let (number, asked_at) = (stage.millis(), stage.now);
            mailbox.questions[1].push(Question { number, asked_at, reply: client.ask_server.ask(&number).unwrap() });
        }
    }

    fn missing(&self, stage: &Stage, player: usize, _: &GameServer, _: &GameClient) -> Option<String> {
        let questions = &self.boxes[player].questions;
        let notes = stage.players[player].welcomed_as.and_then(|id| self.notes.get(&id).copied()).unwrap_or_default();
        // A server that has shut down reads no more.
        let ways = if stage.is_shut_down { 0..1 } else { 0..2 };
        let is_open = !questions[1].is_empty() || (!stage.is_shut_down && !questions[0].is_empty());
        notes[ways].iter().find_map(|notes| notes.missing("note")).or(is_open.then(|| "a query has not ended".into()))
    }
}
