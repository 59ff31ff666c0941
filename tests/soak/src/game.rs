//! The soaked schema: one set of each kind, and between them each kind of field.

use crate::failure::Outcome;
use crate::messages::Messages;
use crate::run::{Model, Report, run};
use crate::scenario::{Scenario, pick};
use crate::sets::{Keys, SetModel, Stride, Subject};
use crate::value::ValueModel;
use crate::world::World;
use fastrand::Rng;
use lync::codec::Describer;
use lync::options::{RecordKeys, RouteKeys};
use lync::{ClientEntry, ClientParts, Config, Entry, Error, Pipe, Routed, ServerEntry, ServerParts, ServerSet};
use lync::{Set, Value, View, replicate, schema};

#[schema]
pub struct Game {
    pub units: Set<Unit>,
    pub sparks: Set<Spark>,
    pub scouts: Set<Scout>,
    pub tokens: Set<Token>,
    pub parcels: Routed<Parcel, u8>,
    pub round: Value<Round>,
    pub mail: Pipe,
    pub clock: Clock,
}

type Maker = fn(&mut World<Game>) -> Box<dyn Model<Game>>;

pub fn play(scenario: Scenario) -> Outcome<Report> {
    let mut world = World::<Game>::new(scenario);
    world.sim.server().clock.0 = world.scenario.timed;
    let mut models: Vec<Box<dyn Model<Game>>> = Vec::new();
    let all = world.scenario.plant.is_some() || world.random.u8(..8) == 0;
    let chosen = if all { u8::MAX } else { world.random.u8(..) & world.random.u8(..) | 1 << world.random.u8(..5) };
    let makers: [Maker; 7] = [
        |world| Box::new(SetModel::<Unit>::new(world)),
        |world| Box::new(SetModel::<Spark>::new(world)),
        |world| Box::new(SetModel::<Scout>::new(world)),
        |world| Box::new(SetModel::<Token>::new(world)),
        |world| Box::new(SetModel::<Parcel>::new(world)),
        |world| Box::new(ValueModel::new(world)),
        |world| Box::new(Messages::new(world)),
    ];
    models.extend(makers.iter().zip(0..).filter(|(_, bit)| chosen >> bit & 1 == 1).map(|(make, _)| make(&mut world)));
    run(world, models)
}

/// An entry that opts in to time in some runs.
#[derive(Default)]
pub struct Clock(bool);

impl Entry for Clock {
    type Server = Self;
    type Client = Self;

    fn describe(_: &mut Describer) {}

    fn server(_: &Config) -> Self {
        Self::default()
    }

    fn client() -> Self {
        Self::default()
    }
}

impl ServerEntry for Clock {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        if self.0 {
            parts.keep_time();
        }
    }
}

impl ClientEntry for Clock {
    fn parts<'a>(&'a mut self, _: &mut ClientParts<'a>) {}
}

/// Keyed by a field, with two columns of lanes.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    life: u32,
    #[lync(key)]
    team: u8,
    #[lync(int(0..=100))]
    hp: u8,
    #[lync(len(0..=24))]
    title: Option<String>,
    #[lync(quant(-512.0..=512.0, step = 0.1), newest)]
    pos: [f32; 3],
    #[lync(angle(step = 0.01), newest(hz = 10))]
    yaw: f32,
}

/// Public, with one column, whose rate divides no tick rate.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spark {
    life: u32,
    #[lync(int(0..=100))]
    hp: u8,
    #[lync(quant(-512.0..=512.0, step = 0.1), newest(hz = 7))]
    pos: [f32; 2],
}

/// Its own key, with a rotation, a number of two lanes and a field of none.
#[replicate(key = id)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scout {
    life: u32,
    #[lync(int(0..=100))]
    hp: u8,
    #[lync(quat(bits = 9), newest)]
    aim: [f32; 4],
    #[lync(newest(hz = 20))]
    clock: u64,
    #[lync(newest)]
    target: Option<u16>,
}

/// Keyed, with no newest field.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Token {
    life: u32,
    #[lync(key)]
    owner: u8,
    #[lync(int(0..=100))]
    hp: u8,
    #[lync(varint)]
    worth: i64,
}

/// Routed, and often larger than the budget.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parcel {
    life: u32,
    #[lync(int(0..=100))]
    hp: u8,
    #[lync(len(0..=5000))]
    cargo: Vec<u8>,
    #[lync(len(0..=700))]
    manifest: Vec<u8>,
    #[lync(quant(-512.0..=512.0, step = 0.1), newest)]
    pos: [f32; 2],
    #[lync(len(0..=120), newest(hz = 5))]
    label: String,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub number: u32,
    pub twice: u64,
    #[lync(newest(hz = 4))]
    pub clock: u32,
}

fn walk(position: &mut [f32], stride: Stride, random: &mut Rng) {
    for axis in position {
        *axis = (*axis + stride.step(random) as f32 * 0.1).clamp(-512.0, 512.0);
    }
}

fn text(most: usize, random: &mut Rng) -> String {
    (0..pick(random, &[0, 1, 5, most])).map(|_| random.alphabetic()).collect()
}

fn bytes(most: usize, random: &mut Rng) -> Vec<u8> {
    let size = pick(random, &[3, 40, 600, 1100, most]).min(most);
    let mut bytes = vec![0; random.usize(size / 2..=size)];
    random.fill(&mut bytes);
    bytes
}

/// The part of [`Subject`] that only names things.
macro_rules! entry {
    ($entry:ident) => {
        fn set(server: &mut GameServer) -> &mut ServerSet<Self, Self::Keying> {
            &mut server.$entry
        }

        fn view(client: &mut GameClient) -> &mut View<Self> {
            &mut client.$entry
        }

        fn life(&self) -> u32 {
            self.life
        }

        fn blank(life: u32) -> Self {
            Self { life, ..Self::default() }
        }

        fn spoil(&mut self) {
            self.hp = 101;
        }
    };
}

impl Subject for Unit {
    type Keying = RecordKeys;
    const KEYS: Keys = Keys::Field;
    entry!(units);

    fn route(key: i64) -> u8 {
        key as u8
    }

    fn add(server: &mut GameServer, id: i64, _: i64, record: Self) -> Result<(), Error> {
        server.units.add(id, record)
    }

    fn set_key(&mut self, key: i64) {
        self.team = key as u8;
    }

    fn mutate(&mut self, field: usize, stride: Stride, random: &mut Rng) {
        match field {
            2 => self.hp = random.u8(..=100),
            3 => self.title = random.bool().then(|| text(24, random)),
            4 => walk(&mut self.pos, stride, random),
            5 => self.yaw = (self.yaw + stride.step(random) as f32 * 0.01) % 7.0,
            _ => {}
        }
    }
}

impl Subject for Spark {
    type Keying = RecordKeys;
    const KEYS: Keys = Keys::Public;
    entry!(sparks);

    fn route(_: i64) {}

    fn add(server: &mut GameServer, id: i64, _: i64, record: Self) -> Result<(), Error> {
        server.sparks.add(id, record)
    }

    fn mutate(&mut self, field: usize, stride: Stride, random: &mut Rng) {
        match field {
            1 => self.hp = random.u8(..=2),
            2 => walk(&mut self.pos, stride, random),
            _ => {}
        }
    }
}

impl Subject for Scout {
    type Keying = RecordKeys;
    const KEYS: Keys = Keys::Id;
    entry!(scouts);

    fn route(key: i64) -> i64 {
        key
    }

    fn add(server: &mut GameServer, id: i64, _: i64, record: Self) -> Result<(), Error> {
        server.scouts.add(id, record)
    }

    fn mutate(&mut self, field: usize, stride: Stride, random: &mut Rng) {
        match field {
            1 => self.hp = random.u8(..=100),
            2 => {
                let turned = self.aim.map(|part| f64::from(part) + 0.003 * stride.step(random) + 1e-9);
                let length = turned.iter().map(|part| part * part).sum::<f64>().sqrt();
                self.aim = turned.map(|part| (part / length) as f32);
            }
            3 if stride == Stride::Teleport => self.clock = random.u64(..) | pick(random, &[0, 0xffff_fff0]),
            3 => self.clock = self.clock.wrapping_add_signed(stride.step(random) as i64),
            4 => self.target = random.bool().then(|| random.u16(..3)),
            _ => {}
        }
    }
}

impl Subject for Token {
    type Keying = RecordKeys;
    const KEYS: Keys = Keys::Field;
    entry!(tokens);

    fn route(key: i64) -> u8 {
        key as u8
    }

    fn add(server: &mut GameServer, id: i64, _: i64, record: Self) -> Result<(), Error> {
        server.tokens.add(id, record)
    }

    fn set_key(&mut self, key: i64) {
        self.owner = key as u8;
    }

    fn mutate(&mut self, field: usize, _: Stride, random: &mut Rng) {
        match field {
            2 => self.hp = random.u8(..=100),
            3 => self.worth = random.i64(..) >> random.u8(..64),
            _ => {}
        }
    }
}

impl Subject for Parcel {
    type Keying = RouteKeys<u8>;
    const KEYS: Keys = Keys::Routed;
    const LARGE: bool = true;
    entry!(parcels);

    fn route(key: i64) -> u8 {
        key as u8
    }

    fn add(server: &mut GameServer, id: i64, key: i64, record: Self) -> Result<(), Error> {
        server.parcels.add(id, key as u8, record)
    }

    fn reroute(server: &mut GameServer, id: i64, key: i64) -> Result<(), Error> {
        server.parcels.route(id, key as u8)
    }

    fn mutate(&mut self, field: usize, stride: Stride, random: &mut Rng) {
        match field {
            1 => self.hp = random.u8(..=100),
            2 => self.cargo = bytes(5000, random),
            3 => self.manifest = bytes(700, random),
            4 => walk(&mut self.pos, stride, random),
            5 => self.label = text(120, random),
            _ => {}
        }
    }
}
