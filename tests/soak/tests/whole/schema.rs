//! The game that is played: every layer of Lync, in one schema.

use lync::lockstep::{Lockstep, Rules, Start};
use lync::motion::{Button, Predict, Predicted, Smooth, Step};
use lync::objects::Objects;
use lync::prelude::*;
use lync::rooms::Shared;

/// How fast everything moves that moves, in metres a second.
pub const SPEED: f32 = 5.0;
/// The step of a position's codec.
pub const STEP: f32 = 0.01;

/// A record that is drawn. It moves only towards higher `x`, so a position tells when it was written. Its `y` is a
/// whole number, its lane, which rises by one at each jump and at each new life of its id.
pub trait Body {
    fn pos(&self) -> [f32; 2];
}

macro_rules! body {
    ($(#[$doc:meta])* $name:ident, $newest:meta, { $($fields:tt)* }) => {
        $(#[$doc])*
        #[replicate]
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            #[lync(quant(0.0..=2000.0, step = 0.01), $newest, linear)]
            pub pos: [f32; 2],
            $($fields)*
        }

        impl Body for $name {
            fn pos(&self) -> [f32; 2] {
                self.pos
            }
        }
    };
}

body!(
    /// A player's own, or the car that they take turns to drive.
    Hero, newest, { pub presses: u32, }
);
body!(
    /// The server moves it in every tick. `born` is the lane in which this life of its id began.
    Drone, newest, { pub born: u32, }
);
body!(
    /// The same, but published seldom.
    Blimp, newest(hz = 4), {}
);
body!(
    /// Its owner moves it in every frame.
    Cart, newest, {}
);

#[derive(Codec, Clone, Debug, Default)]
pub struct Keys {
    pub run: bool,
    pub buttons: [Button; 2],
    /// Where the player last drew its target in each smooth set.
    pub aims: [Option<[f32; 2]>; 4],
}

impl Predict for Hero {
    type Input = Keys;

    fn step(&mut self, step: Step<Keys>) {
        self.pos[0] += if step.input.run { SPEED * step.dt } else { 0.0 };
        self.presses += u32::from(step.input.pressed(|keys| keys.buttons[0]));
    }
}

/// It is seen wherever its bearer is, and names one life of a drone.
#[replicate]
#[derive(Clone, Debug)]
pub struct Banner {
    #[lync(follows(audience))]
    pub bearer: Reference<Hero>,
    pub quarry: Reference<Drone>,
    pub quarry_born: u32,
}

/// One of a player's own records, which are shown to each of its connections at `Joined`.
#[replicate]
#[derive(Clone, Debug)]
pub struct Item {
    #[lync(key)]
    pub owner: PlayerId,
}

/// One of many records that arrive at once, under many keys.
#[replicate]
#[derive(Clone, Debug)]
pub struct Rock {
    #[lync(key)]
    pub heap: u16,
    pub mass: u64,
}

/// One of many objects, which an owner can write faster than its link can carry.
#[replicate]
#[derive(Clone, Debug)]
pub struct Pebble {
    #[lync(newest)]
    pub written_at: u32,
    pub weight: crate::cost::Counted,
}

/// When the server last wrote, in milliseconds and in ticks.
#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Beacon {
    #[lync(newest)]
    pub written_at: u32,
    pub notes_sent: u32,
}

#[derive(Codec, Debug)]
pub struct Note {
    /// How many came before it on this connection.
    pub number: u32,
    /// The beacon's `notes_sent` when the server sent it.
    pub in_all: u32,
    #[lync(len(0..=30_000))]
    pub parcel: Vec<u8>,
}

/// A match in which each player counts, so the game itself can tell an input that is lost or doubled.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Counting {
    #[lync(len(1..=8))]
    pub counts: Vec<u8>,
    pub skips: u32,
    pub ticks_left: u32,
}

impl Counting {
    pub fn after(count: u8) -> u8 {
        count % 200 + 1
    }
}

impl Rules for Counting {
    const NAME: &'static str = "counting";
    const HZ: u32 = 20;
    type Input = u8;
    type Settings = u32;

    fn new(start: &Start<u32>) -> Self {
        Self { counts: vec![0; start.players], skips: 0, ticks_left: start.settings }
    }

    fn step(&mut self, inputs: &[u8]) {
        for (count, &input) in self.counts.iter_mut().zip(inputs) {
            // The ticks before a seat's first input have the default.
            self.skips += u32::from(input != Self::after(*count) && (input, *count) != (0, 0));
            *count = input;
        }
        self.ticks_left -= 1;
    }

    fn is_over(&self) -> bool {
        self.ticks_left == 0
    }
}

#[schema]
pub struct Game {
    pub heroes: Predicted<Hero>,
    pub drones: Smooth<Drone>,
    pub blimps: Smooth<Blimp>,
    pub carts: Smooth<Cart, Objects<Cart, u32>>,
    pub pebbles: Objects<Pebble>,
    pub banners: Set<Banner>,
    pub items: Set<Item>,
    pub rocks: Set<Rock>,
    pub beacon: Value<Beacon>,
    pub cursor: ToServer<u32, Newest>,
    /// The recipient, how many came before, and where the drone is.
    pub cues: ToClients<(ClientId, u32, f32)>,
    pub notes_down: ToClients<Note>,
    pub notes_up: ToServer<Note>,
    pub ask_server: AskServer<u32, u32>,
    pub ask_client: AskClient<u32, u32>,
    pub state: Shared,
    pub counting: Lockstep<Counting>,
}
