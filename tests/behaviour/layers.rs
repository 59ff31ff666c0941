//! What all the game layers have in common, as the manual's page on entries states it.

use lync::lockstep::{self, Lockstep, Rules, Start};
use lync::motion::{self, Inputs, Interpolated};
use lync::objects::{self, Areas, Located, Objects, Owned};
use lync::prelude::*;
use lync::rooms::{self, Shared};
use lync_schemas::Listed;
use std::fmt::Debug;

/// The schemas with layers whose descriptions are pinned, beside those of `lync_schemas`, which has no layers.
pub const PINNED: &[Listed] = &[
    Listed { name: "every_layer", description: EveryLayer::description },
    Listed { name: "shooter", description: shooter::Shooter::description },
];

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Cart {
    #[lync(newest, linear)]
    x: f32,
    #[lync(owner_only)]
    coins: Option<u8>,
}

#[derive(Codec)]
struct Race(u32);

impl Rules for Race {
    const NAME: &'static str = "race";
    type Input = bool;
    type Settings = u32;

    fn new(start: &Start<u32>) -> Self {
        Self(start.settings)
    }

    fn step(&mut self, _: &[bool]) {}
}

#[schema]
struct EveryLayer {
    areas: Areas,
    carts: Interpolated<Objects<Cart, u8>>,
    located: Located<Cart>,
    owned: Owned<Cart>,
    keys: Inputs<u8>,
    race: Lockstep<Race>,
    state: Shared,
}

/// The shooter example's schema as it was when it was pinned. The example moves on, and this must not.
mod shooter {
    use glam::Vec2;
    use lync::motion::{Button, Predict, Predicted, Step};
    use lync::prelude::*;

    #[replicate]
    #[derive(Clone)]
    pub struct Fighter {
        #[lync(len(1..=16))]
        name: String,
        #[lync(quant(0.0..=128.0, step = 0.02), newest, linear)]
        pos: Vec2,
        #[lync(angle(step = 0.025), newest, angular)]
        aim: f32,
        #[lync(int(0..=100))]
        health: u8,
        #[lync(varint)]
        kills: u32,
        #[lync(varint)]
        deaths: u32,
    }

    #[derive(Codec, Clone, Default)]
    pub struct Controls {
        #[lync(quant(-1.0..=1.0, step = 0.125), clamp)]
        run: Vec2,
        #[lync(quant(-128.0..=256.0, step = 0.1), clamp)]
        target: Option<Vec2>,
        fire: Button,
    }

    impl Predict for Fighter {
        type Input = Controls;

        fn step(&mut self, _: Step<Controls>) {}
    }

    #[derive(Codec)]
    pub enum Request {
        Enter(#[lync(len(1..=16))] String),
        Say(#[lync(len(1..=120))] String),
    }

    #[derive(Codec)]
    pub struct News {
        #[lync(len(1..=16))]
        who: String,
        deed: Deed,
    }

    #[derive(Codec)]
    pub enum Deed {
        Entered,
        Left,
        Killed(#[lync(len(1..=16))] String),
        Said(#[lync(len(1..=120))] String),
    }

    #[derive(Codec)]
    pub struct Shot {
        #[lync(quant(0.0..=128.0, step = 0.1), clamp)]
        path: [Vec2; 2],
        hit: bool,
    }

    #[schema]
    pub struct Shooter {
        fighters: Predicted<Fighter>,
        requests: ToServer<Request>,
        news: ToClients<News>,
        shots: ToClients<Shot, Unreliable>,
    }
}

#[test]
fn every_error_and_refusal_can_be_compared_kept_and_passed_on_with_a_question_mark() {
    fn text<E: std::error::Error + Clone + PartialEq + Send + Sync + 'static>(error: E) -> String {
        Box::<dyn std::error::Error + Send + Sync>::from(error).to_string()
    }
    let texts = [
        text(lync::Error::OutOfIds),
        text(QueryError::TimedOut),
        text(objects::Refusal::Quota),
        text(lockstep::Refusal::Full),
        text(lockstep::KeyError::Malformed),
        text(lockstep::ReplayError::Header),
        text(rooms::Refusal::Full),
        text(rooms::StateError::NotOpen),
    ];
    assert!(texts.iter().all(|text| text.starts_with(char::is_lowercase) && !text.ends_with('.')), "{texts:?}");
}

#[test]
fn every_layers_events_can_be_read_while_the_game_writes() {
    fn owned<E: Clone + Debug + PartialEq>(events: impl Iterator<Item = E> + Send + 'static) -> usize {
        events.count()
    }
    let (mut server, mut client) = (EveryLayerServer::new(Config::default()), EveryLayerClient::new());
    server.state.open(rooms::Rules::new(rooms::Rule::OPEN)).unwrap();
    server.state.lock("door").unwrap();
    assert_eq!([owned(server.carts.events()), owned(server.race.events()), owned(server.state.events())], [0, 0, 1]);
    assert_eq!(owned(server.state.events()), 0);
    let events = [owned(client.areas.events()), owned(client.carts.events()), owned(client.race.events())];
    assert_eq!((events, owned(client.state.events())), ([0; 3], 0));
}

#[test]
fn every_layers_limits_start_as_their_default_and_are_changed_in_place() {
    fn change<L: Copy + Debug + Default + Eq>(limits: &mut L, change: fn(&mut L)) -> L {
        assert_eq!(*limits, L::default());
        change(limits);
        *limits
    }
    let mut server = EveryLayerServer::new(Config::default());
    let objects = change(server.carts.quotas(), |quotas: &mut objects::Quotas| quotas.level = 1);
    let state = change(server.state.quotas().unwrap(), |quotas: &mut rooms::Quotas| quotas.locks = 1);
    let rewind = change(server.rewind_limits(), |limits: &mut motion::RewindLimits| limits.cap /= 2);
    assert_eq!((*server.carts.quotas(), *server.state.quotas().unwrap()), (objects, state));
    assert_eq!(*server.rewind_limits(), rewind);
    assert_eq!(EveryLayerClient::new().state.quotas(), Err(rooms::StateError::NotHost));
}
