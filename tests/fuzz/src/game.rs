//! A game with every kind of traffic, in both directions.

use fastrand::Rng;
use lync::prelude::*;
use lync::{Pipe, Record, View, Way};
use lync_schemas::every_codec::Order;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    #[lync(key)]
    pub team: u8,
    #[lync(int(0..=100))]
    pub hp: u8,
    #[lync(len(0..=3000))]
    pub cargo: Vec<u8>,
    #[lync(int(-5000..=5000), newest)]
    pub cell: [i16; 2],
    #[lync(len(0..=8), newest(hz = 10))]
    pub emote: Option<String>,
    #[lync(owner_only, varint)]
    pub orders: Option<u32>,
    pub rival: Reference<Unit>,
}

/// It has the viewers and the owner of a unit, and can be part of a circle of references.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    #[lync(follows)]
    pub holder: Reference<Unit>,
    pub next: Reference<Item>,
    #[lync(owner_only)]
    pub aimed_at: Reference<Probe>,
    #[lync(owner_only, int(0..=100))]
    pub charges: Option<u8>,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probe {
    #[lync(quant(-100.0..=100.0, step = 0.3), newest)]
    depth: f32,
    #[lync(angle(step = 0.1), newest)]
    heading: f32,
    #[lync(quat(bits = 7), newest)]
    turn: [f32; 4],
    #[lync(unit(bits = 11), newest)]
    normal: [f32; 3],
    #[lync(half, newest)]
    heat: f32,
    #[lync(newest)]
    clock: f64,
}

#[schema]
pub struct Game {
    pub units: Set<Unit>,
    pub probes: Set<Probe>,
    pub items: Set<Item>,
    pub pipe: Pipe,
    pub orders: ToServer<Order>,
    pub aims: ToServer<u16, Newest>,
    pub news: ToClients<Order>,
    pub scores: ToClients<u16, Newest>,
    pub buy: AskServer<u8, Order>,
    pub vote: AskClient<u8, Order>,
}

const WAYS: [Way; 4] = [Way::Reliable, Way::Urgent, Way::Lossy, Way::Tracked];

pub fn config(approval: bool) -> Config {
    Config { budget: 1024, first_tick: Tick((1 << 16) - 8), approval, ..Config::default() }
}

fn order(random: &mut Rng) -> Order {
    let step = Order::Move { to: [random.i32(0..256); 2], run: true };
    if random.bool() { step } else { Order::Sequence(vec![Order::Hold, step]) }
}

/// One tick of a server whose game is `busy`, or only reads what has arrived.
pub fn step_server(server: &mut GameServer, random: &mut Rng, busy: bool) {
    server.receive();
    for event in server.events() {
        match event {
            ServerEvent::Requested { client, .. } => _ = server.approve(client, PlayerId(1)),
            ServerEvent::Left { reason, .. } | ServerEvent::TurnedAway { reason, .. } => assert_printable(&reason),
            ServerEvent::Rejected(rejection) => assert_printable(&rejection),
            _ => {}
        }
    }
    server.pipe.messages().for_each(drop);
    server.pipe.fates().for_each(drop);
    server.orders.messages().for_each(drop);
    server.aims.messages().for_each(drop);
    server.buy.queries().for_each(|query| _ = query.responder.answer(&Order::Hold));
    if busy {
        (0..5).for_each(|_| write(server, random));
    }
    server.flush();
}

/// Makes one call, which may well name a record that is not there.
fn write(server: &mut GameServer, random: &mut Rng) {
    let (id, team, small) = (random.i64(0..4), random.u8(..2), random.u8(..100));
    let (units, client) = (&mut server.units, ClientId::from_raw(1));
    units.show(0, client);
    let other = random.i64(0..4);
    let (unit, item) = (units.reference(other).unwrap_or_default(), server.items.reference(other).unwrap_or_default());
    let probe = server.probes.reference(other).unwrap_or_default();
    _ = match random.u8(..32) {
        0..4 => units.add(id, Unit { team, ..Unit::default() }),
        4..9 => units.edit(id, |unit| unit.cell[0] += 3),
        9 => units.update(id, |f| f.hp(small).emote(Some("hi".into()))),
        10 => units.update(id, |f| f.team(team)),
        11 => units.jump(id, |f| f.cell([-4000, 4000]).cargo(vec![small; if small < 30 { 1100 } else { 2 }])),
        12 => units.remove(id).map(drop),
        13 => {
            units.audience(team, if small < 80 { To::All } else { To::Nobody });
            Ok(())
        }
        14 if small < 20 => {
            units.clear();
            Ok(())
        }
        15 => server.probes.add(id, Probe { turn: [0.0, 0.0, 0.0, 1.0], normal: [0.0, 0.0, 1.0], ..Probe::default() }),
        16 | 17 => server.probes.edit(id, |probe| {
            (probe.depth, probe.heading, probe.heat, probe.clock) = (small.into(), random.f32(), 1.5, random.f64());
            (probe.turn, probe.normal) = ([0.6, 0.0, 0.0, 0.8], [0.6, 0.8, 0.0]);
        }),
        18 => server.pipe.send(To::All, WAYS[id as usize], &[small; 5]).map(drop),
        19 => server.news.send(To::All, &order(random)),
        20 => server.scores.send(To::All, &small.into()),
        21 => server.vote.ask(client, &small).map(drop),
        22 => units.give(id, (small < 70).then_some(client)),
        23 => units.update(id, |f| f.orders(Some(small.into())).rival(unit)),
        24 | 25 => server.items.add(id, Item { holder: unit, next: item, aimed_at: probe, charges: Some(small) }),
        26 => server.items.update(id, |f| f.holder(unit).charges(Some(small))),
        27 => server.items.update(id, |f| f.next(item).aimed_at(probe)),
        28 => server.items.remove(id).map(drop),
        29 => server.probes.remove(id).map(drop),
        _ => Ok(()),
    };
}

/// One tick of a client that reads all that has arrived, and sends a little.
pub fn step_client(client: &mut GameClient, random: &mut Rng) {
    client.receive();
    for event in client.events() {
        if let ClientEvent::Disconnected { reason } = event {
            assert_printable(&reason);
        }
    }
    client.units.changes().for_each(drop);
    client.units.samples().for_each(drop);
    client.probes.changes().for_each(drop);
    client.items.changes().for_each(drop);
    for (_, item) in client.items.iter() {
        assert_resolves_to_shown(&client.units, item.holder);
        assert_resolves_to_shown(&client.items, item.next);
        assert_resolves_to_shown(&client.probes, item.aimed_at);
    }
    client.pipe.messages().for_each(drop);
    client.pipe.fates().for_each(drop);
    client.news.messages().for_each(drop);
    client.scores.messages().for_each(drop);
    client.vote.queries().for_each(|query| _ = query.responder.answer(&Order::Hold));
    _ = match random.usize(..8) {
        way @ 0..4 => client.pipe.send(WAYS[way], b"hello").map(drop),
        4 => client.orders.send(&order(random)),
        5 => client.aims.send(&random.u16(..)),
        6 => client.buy.ask(&7).map(drop),
        _ => Ok(()),
    };
    client.flush();
}

/// Whatever a server has sent, a reference is absent or is the very one that names a record in the view.
fn assert_resolves_to_shown<T: Record>(view: &View<T>, reference: Reference<T>) {
    if let Some((id, _)) = view.resolve(reference) {
        assert_eq!(view.reference(id), Ok(reference));
    }
}

/// A peer's text must not be able to steer a terminal.
pub fn assert_printable(text: &impl ToString) {
    let text = text.to_string();
    assert!(!text.contains(char::is_control), "{text:?}");
}
