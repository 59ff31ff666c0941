//! The server's half of a predicted world: stepping it, and telling each client what it needs beside the records.

use super::picks::Picks;
use super::report::{Forwarded, ReportWriter, write_effect};
use super::set::Added;
use super::step::SpawnIds;
use super::{RecordEffect, SentReports, Simulate, UndoneSteps, WorldStep};
use crate::motion::{Input, PlayerInputs};
use crate::{Config, Entry, Pipe, Server, ServerEntry, ServerParts, ServerPipe, Tick, Way};
use lync_codec::ClientId;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

/// One client.
struct Player {
    spawns: SpawnIds,
    /// How many effects it has been sent.
    effects: u16,
    writer: ReportWriter,
    sent: SentReports,
}

/// An effect of this tick.
struct Emitted {
    set: usize,
    record: i64,
    message: Vec<u8>,
    /// Those who saw its record at the end of the step, in case that is gone by the flush.
    witnesses: Vec<ClientId>,
}

/// The server's half of a [`PredictedWorld`](super::PredictedWorld). It dereferences to the world's sets.
pub struct WorldServer<W: Simulate> {
    /// The server's own state, which each step gets.
    pub external: W::External,
    sets: W::Sets,
    world: W,
    inputs: PlayerInputs<W::Input>,
    pipe: ServerPipe,
    players: BTreeMap<ClientId, Player>,
    /// This tick's inputs, once it has been stepped.
    played: Option<Vec<Input<W::Input>>>,
    emitted: Vec<Emitted>,
    tick: Tick,
    hz: u32,
    undone: UndoneSteps,
}

impl<W: Simulate> WorldServer<W> {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            external: W::External::default(),
            sets: W::new_sets(config),
            world: W::empty(),
            inputs: PlayerInputs::new(config),
            pipe: Pipe::server(config),
            players: BTreeMap::new(),
            played: None,
            emitted: Vec::new(),
            tick: config.first_tick,
            hz: config.tick_hz,
            undone: UndoneSteps::new(config),
        }
    }

    /// Steps the world with this tick's inputs, and yields those: exactly one for each client. The flush does it if the
    /// game has not, and a second call in a tick yields nothing. The iterator does not borrow the server.
    pub fn step(&mut self) -> impl Iterator<Item = Input<W::Input>> + use<W> {
        if self.played.is_some() {
            return Vec::new().into_iter();
        }
        let (inputs, mut effects) = (Vec::from_iter(self.inputs.take()), Vec::new());
        for input in &inputs {
            if let Some(player) = self.players.get_mut(&input.client()) {
                player.spawns.follow(input);
            }
        }
        for (set, table) in W::sets(&mut self.sets).zip(self.world.tables_mut()) {
            set.begin_step(table, self.hz);
        }
        self.world.step(&mut WorldStep {
            tick: self.tick,
            dt: 1.0 / self.hz as f32,
            external: &mut self.external,
            inputs: &inputs,
            next_spawn: &mut |client| Some(self.players.get_mut(&client)?.spawns.next()),
            effects: &mut effects,
        });
        let mut added = Added::default();
        for (set, table) in W::sets(&mut self.sets).zip(self.world.tables_mut()) {
            set.store_added(table, &mut added, &mut self.undone);
        }
        // An effect's record may be one that the step has added, or one that it has removed.
        effects.into_iter().for_each(|effect| self.note_effect(effect));
        for (set, table) in W::sets(&mut self.sets).zip(self.world.tables_mut()) {
            set.store_writes(table, &added, &mut self.undone);
        }
        self.played.insert(inputs).clone().into_iter()
    }

    fn note_effect(&mut self, RecordEffect { set: name, record, effect }: RecordEffect<W::Effect>) {
        let Some(index) = self.world.tables().position(|table| table.name() == name) else { return };
        let set = W::sets(&mut self.sets).nth(index).expect("each table has a set");
        match write_effect(index, record, &effect) {
            Ok(message) => self.emitted.push(Emitted { set: index, record, message, witnesses: set.witnesses(record) }),
            Err(error) => self.undone.log(name, self.tick, &error),
        }
    }

    fn send_effects(&mut self, server: &Server) {
        let sets = Vec::from_iter(W::sets(&mut self.sets));
        for Emitted { set, record, message, witnesses } in self.emitted.drain(..) {
            for client in sets[set].viewers(record, server).unwrap_or(witnesses) {
                if let Some(player) = self.players.get_mut(&client)
                    && server.is_sent_state(client)
                    && self.pipe.send_anyway(client, Way::Urgent, &message).is_ok()
                {
                    player.effects = player.effects.wrapping_add(1);
                }
            }
        }
    }

    /// For each client, the players that it is to be told of.
    ///
    /// An input says how all the records move that its player drives. So it goes only to those who see every one of
    /// them, and to the others the visible ones look like records that nobody drives.
    fn forwarded(&mut self, server: &Server) -> BTreeMap<ClientId, Vec<Forwarded>> {
        let sets = Vec::from_iter(W::sets(&mut self.sets));
        let mut driven = BTreeMap::<ClientId, Vec<(usize, i64)>>::new();
        for (index, set) in sets.iter().enumerate() {
            for (client, id) in set.driven_records() {
                driven.entry(client).or_default().push((index, id));
            }
        }
        let mut told = BTreeMap::<ClientId, Vec<Forwarded>>::new();
        for input in self.played.iter().flatten() {
            let Some(records) = driven.get(&input.client()) else { continue };
            let sees = |client, &(set, id): &(usize, i64)| sets[set].sees(id, client);
            let own = records.iter().copied().filter(|record| sees(input.client(), record));
            told.entry(input.client()).or_default().push(Forwarded::own(input.client(), own.collect()));

            let forwarded = Forwarded::new(input.client(), records, &W::forwarded(input));
            let (set, id) = records[0];
            for viewer in sets[set].viewers(id, server).unwrap_or_default() {
                let sees_all = records[1..].iter().all(|record| sees(viewer, record));
                if sees_all && viewer != input.client() && server.is_sent_state(viewer) {
                    told.entry(viewer).or_default().push(forwarded.clone());
                }
            }
        }
        told
    }

    fn send_reports(&mut self, server: &Server) {
        for (client, fate) in self.pipe.fates() {
            if let Some(player) = self.players.get_mut(&client) {
                player.sent.learn(fate);
            }
        }
        let mut told = self.forwarded(server);
        for (&client, Player { spawns, effects, writer, sent }) in &mut self.players {
            let players = told.remove(&client).unwrap_or_default();
            let report = writer.write(*spawns, *effects, players, self.tick, sent.acked());
            sent.add(self.pipe.send(client, Way::Tracked, &report).expect("a report is cut to fit"), self.tick);
        }
    }
}

impl<W: Simulate> Deref for WorldServer<W> {
    type Target = W::Sets;

    fn deref(&self) -> &W::Sets {
        &self.sets
    }
}

impl<W: Simulate> DerefMut for WorldServer<W> {
    fn deref_mut(&mut self) -> &mut W::Sets {
        &mut self.sets
    }
}

impl<W: Simulate> ServerEntry for WorldServer<W> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ServerEntry)) {
        visit(&mut self.inputs);
        visit(&mut self.pipe);
        W::sets(&mut self.sets).for_each(|set| visit(set));
    }

    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        (parts.needs_settling, parts.awaits_settling) = (true, true);
        self.visit_children(&mut |child| child.parts(parts));
    }

    fn received(&mut self, server: &mut Server) {
        for (client, message) in self.pipe.messages() {
            match Picks::read(message.bytes, self.world.tables().count()) {
                Ok(all) => W::sets(&mut self.sets).zip(all).for_each(|(set, picks)| set.note_picks(client, picks)),
                Err(error) => server.disconnect(client, error.into()),
            }
        }
        self.players.retain(|&client, _| server.is_connected(client));
        for client in server.clients() {
            self.players.entry(client).or_insert_with(|| Player {
                spawns: SpawnIds::new(client, server.now()),
                effects: 0,
                writer: ReportWriter::default(),
                sent: SentReports::default(),
            });
        }
    }

    fn flushing(&mut self, _: &mut Server) {
        drop(self.step());
    }

    fn audiences_settled(&mut self, server: &mut Server) {
        self.send_effects(server);
        self.send_reports(server);
    }

    fn flushed(&mut self, server: &mut Server) {
        (self.tick, self.played) = (server.tick() + 1, None);
    }
}
