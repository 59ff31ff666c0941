//! A fanout with a roster and a store, and no server around it.

use crate::ids::{KeyIndex, PageNumber, Row, Seat};
use crate::invariant::Checked;
use crate::server::Roster;
use crate::set::Cause;
use crate::set::fanout::subscription::Subscription;
use crate::set::fanout::{AckState, Fanout, RecordStore};
use crate::set::layout::{ColumnLayout, Lanes, Layout, Widths};
use crate::sim::{Link, Network};
use crate::slab::{Index, Slab};
use crate::wire::{Buffers, Packer, Peer};
use crate::{Config, ConnectionId, Incoming, SendCapacity, To, Transport};
use lync_codec::__private::Target;
use lync_codec::{BitWriter, Describer, FieldInfo, Fields, Keying, Numbers, Sink};
use std::any::Any;
use std::time::Duration;

/// An ordinary field of any number of bytes.
pub const NOTE: usize = 0;
/// A newest field with one lane of 16 bits.
pub const X: usize = 1;

pub fn column_layout(hz: Option<u32>) -> ColumnLayout {
    ColumnLayout { field: X, widths: Widths::from_slice(&[16]), hz, is_owner_only: false, echoes: false }
}

/// Pages have four slots, so that a few records fill several.
pub fn layout() -> Layout {
    let newest = Fields::one(X);
    Layout {
        fields: 2,
        newest,
        shared_newest: newest,
        owner_only: Fields::NONE,
        references: Fields::NONE,
        per_viewer: Fields::NONE,
        follows_owner: None,
        is_in_world: false,
        laned: newest,
        columns: vec![column_layout(None)],
        page_slots: 4,
        max_bytes: 1 << 16,
    }
}

/// Each record's note and x. Its id is its row.
#[derive(Default)]
pub struct Store(Slab<Row, (Vec<u8>, u16)>);

impl RecordStore for Store {
    fn len(&self) -> usize {
        self.0.iter().count()
    }

    fn id(&self, row: Row) -> i64 {
        row.0.into()
    }

    fn encode(&self, row: Row, revealed: Fields, out: &mut BitWriter) {
        self.encode_fields(row, Fields::one(NOTE) | Fields::one(X), revealed, out);
    }

    fn encode_fields(&self, row: Row, fields: Fields, _: Fields, out: &mut BitWriter) {
        let (note, x) = &self.0[row];
        if fields.contains(NOTE) {
            out.put_bytes(note);
        }
        if fields.contains(X) {
            out.put((*x).into(), 16);
        }
    }

    fn lanes(&self, row: Row, _: usize, lanes: &mut Lanes) {
        lanes.values[0] = self.0[row].1.into();
    }

    fn release(&mut self, row: Row) {
        self.0.remove(row);
    }

    fn forget(&mut self, _: KeyIndex) {}

    fn find_row(&self, _: i64) -> Option<Row> {
        unimplemented!("only messages and statistics ask")
    }

    fn locate(&self, _: Target) -> Option<Row> {
        unimplemented!("only references ask")
    }

    fn target(&self, _: Row, _: usize) -> Option<Target> {
        unimplemented!("only references ask")
    }

    fn last_row(&self, _: Target) -> Option<Row> {
        unimplemented!("only messages ask")
    }

    fn find_last_key(&self, _: &dyn Any) -> Option<KeyIndex> {
        unimplemented!("only messages ask")
    }

    fn find_key(&self, _: &dyn Any) -> Option<KeyIndex> {
        unimplemented!("only messages ask")
    }

    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]) {
        unimplemented!("only statistics ask")
    }

    fn keying(&self) -> Keying {
        unimplemented!("only statistics ask")
    }

    fn field_bits(&self, _: Row, _: usize, _: Fields) -> usize {
        unimplemented!("only statistics ask")
    }

    fn numbers(&self, _: Row, _: usize) -> Option<&dyn Numbers> {
        unimplemented!("only statistics ask")
    }
}

/// What one flush sent one client.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sent {
    pub stream: Vec<u8>,
    pub datagrams: Vec<u8>,
}

pub struct Rig {
    pub fanout: Fanout,
    pub roster: Roster,
    store: Store,
}

impl Rig {
    /// A rig whose clients have the seats from 0 up.
    pub fn new(clients: usize) -> Self {
        let mut roster = Roster::default();
        for _ in 0..clients {
            let (seat, _) = roster.arrive();
            roster.join(seat, None);
        }
        Self { fanout: Fanout::new(layout(), false, &Config::default()), roster, store: Store::default() }
    }

    pub fn key(&mut self, audience: To) -> KeyIndex {
        let key = self.fanout.new_key();
        self.fanout.keys().set_audience(key, audience);
        key
    }

    pub fn show(&mut self, key: KeyIndex, seat: u32, shown: bool) {
        self.fanout.keys().name(key, self.roster.client(Seat(seat)), shown);
    }

    pub fn add(&mut self, key: KeyIndex, note_bytes: usize) -> Row {
        let row = self.store.0.insert((vec![7; note_bytes], 0));
        self.fanout.add(row, key);
        row
    }

    pub fn remove(&mut self, row: Row) {
        self.fanout.remove(row, row.0.into(), Cause::Removed);
    }

    pub fn set_x(&mut self, row: Row, x: u16) {
        self.fanout.write(row, Fields::one(X), false, &self.store);
        self.store.0[row].1 = x;
    }

    pub fn set_note(&mut self, row: Row, note: &[u8]) {
        self.fanout.write(row, Fields::one(NOTE), false, &self.store);
        self.store.0[row].0 = note.to_vec();
    }

    pub fn subscription(&mut self, seat: u32, number: u32) -> &mut Subscription {
        &mut self.fanout.viewers[Seat(seat)].subscriptions[PageNumber(number)]
    }

    pub fn check(&self) -> Checked {
        self.fanout.check(&self.roster)
    }

    /// Publishes, and serves nobody.
    pub fn publish(&mut self) {
        self.roster.take_moves();
        self.fanout.publish(&mut self.store, &self.roster, self.fanout.tick());
        self.roster.settle();
        self.fanout.woken().count();
    }

    /// A whole flush, for clients that have acknowledged all before it. Returns what each was sent.
    pub fn flush(&mut self, budget: usize) -> Vec<Sent> {
        self.publish();
        let seats: Vec<Seat> = self.roster.joined().collect();
        let sent = seats.into_iter().map(|seat| self.serve(seat, budget)).collect();
        assert_eq!(self.check(), Ok(()));
        sent
    }

    fn serve(&mut self, seat: Seat, budget: usize) -> Sent {
        let tick = self.fanout.tick() - 1;
        let acks = AckState { seat, tick, resolved: tick - 1, applied: tick - 1 };
        let network = Network::in_process();
        let (mut server, mut client) = (network.server_end(), network.dial(Link::default()));
        let (mut peer, mut buffers) = (Peer::new(ConnectionId::new(0)), Buffers::default());
        let capacity = SendCapacity { bytes: budget, datagram: 1200 };
        let mut out = Packer::new(&mut peer, &mut server, &mut buffers, capacity, tick, Duration::ZERO);
        if self.fanout.send_priority_ops(0, acks, &mut out) {
            self.fanout.serve(0, acks, &self.store, &mut out, usize::MAX);
        }
        self.fanout.postpone(acks);
        out.end_state();
        out.finish();

        let mut sent = Sent::default();
        client.receive(&mut |_, incoming| match incoming {
            Incoming::Stream(bytes) => sent.stream.extend(bytes),
            Incoming::Datagram(bytes) => sent.datagrams.extend(bytes),
            Incoming::Opened | Incoming::Closed(_) => {}
        });
        sent
    }
}
