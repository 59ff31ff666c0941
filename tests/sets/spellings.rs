//! Every combination of spellings replicates, hides, keeps its owner's fields and follows.

use crate::common::*;
use lync::options::{Draw, Keys, OwnerRole, RecordKeys, Rewind, RouteKeys};
use lync::{ServerSet, View};

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Banner {
    #[lync(key)]
    side: u8,
}

/// What the two records have in common, which is all but the key.
trait Piece: Record {
    fn new(x: f32, banner: Reference<Banner>) -> Self;
    fn x_and_secret(&self) -> (f32, Option<u8>);
}

macro_rules! piece {
    ($name:ident $(, $($key:tt)+)?) => {
        #[replicate$(($($key)+))?]
        #[derive(Clone, Debug, PartialEq)]
        struct $name {
            #[lync(newest, linear)]
            x: f32,
            #[lync(owner_only)]
            secret: Option<u8>,
            #[lync(follows)]
            banner: Reference<Banner>,
        }

        impl Piece for $name {
            fn new(x: f32, banner: Reference<Banner>) -> Self {
                Self { x, secret: Some(7), banner }
            }

            fn x_and_secret(&self) -> (f32, Option<u8>) {
                (self.x, self.secret)
            }
        }

        impl Predict for $name {
            type Input = bool;

            fn step(&mut self, _: Step<bool>) {}
        }
    };
}

piece!(Pawn);
piece!(Card, key = id);

/// Each way to choose viewers, as a way to store record 1 and to show it to one area.
trait Placing<T: Piece>: Keys<T> + Sized {
    fn add<C: OwnerRole<T>, H: Rewind<T>>(set: &mut ServerSet<T, Self, C, H>, record: T);
    fn show<C: OwnerRole<T>, H: Rewind<T>>(set: &mut ServerSet<T, Self, C, H>, area: Area);
}

impl Placing<Pawn> for RecordKeys {
    fn add<C: OwnerRole<Pawn>, H: Rewind<Pawn>>(set: &mut ServerSet<Pawn, Self, C, H>, record: Pawn) {
        set.add(1, record).unwrap();
    }

    fn show<C: OwnerRole<Pawn>, H: Rewind<Pawn>>(set: &mut ServerSet<Pawn, Self, C, H>, area: Area) {
        set.move_to(1, area).unwrap();
    }
}

impl Placing<Card> for RecordKeys {
    fn add<C: OwnerRole<Card>, H: Rewind<Card>>(set: &mut ServerSet<Card, Self, C, H>, record: Card) {
        set.add(1, record).unwrap();
    }

    fn show<C: OwnerRole<Card>, H: Rewind<Card>>(set: &mut ServerSet<Card, Self, C, H>, area: Area) {
        set.audience(1, area);
    }
}

impl Placing<Pawn> for RouteKeys<Area> {
    fn add<C: OwnerRole<Pawn>, H: Rewind<Pawn>>(set: &mut ServerSet<Pawn, Self, C, H>, record: Pawn) {
        set.add(1, Area(0), record).unwrap();
    }

    fn show<C: OwnerRole<Pawn>, H: Rewind<Pawn>>(set: &mut ServerSet<Pawn, Self, C, H>, area: Area) {
        set.audience(area, area);
        set.route(1, area).unwrap();
    }
}

type SetOf<T, K, C, H> = fn(&mut AllServer) -> &mut ServerSet<T, K, C, H>;
type ViewOf<T, C, D> = fn(&AllClient) -> &View<T, C, D>;

/// Ann is in the yard, Bob in the barn and Cat in both. Each sees its own side's banner, and Cat sees both.
fn check<T: Piece, K: Placing<T>, C: OwnerRole<T>, H: Rewind<T>, D: Draw<T>>(
    set: SetOf<T, K, C, H>,
    view: ViewOf<T, C, D>,
) {
    let (mut sim, clients @ [ann, bob, cat]) = start::<All, 3>(Config::default());
    let server = sim.server();
    for (side, area, client) in [(1, YARD, ann), (2, BARN, bob)] {
        server.areas.enter(client, area);
        server.areas.enter(cat, area);
        server.banners.audience(side, area);
    }
    let seen_after = |sim: &mut Sim<All>| {
        sim.run(SETTLE);
        assert_eq!(sim.server().check_invariants(), Ok(()));
        clients.map(|client| view(sim.client(client)).get(1).map(T::x_and_secret))
    };
    let write = |server: &mut AllServer, x, banner| set(server).edit(1, |piece| *piece = T::new(x, banner)).unwrap();

    K::add(set(server), T::new(1.0, Reference::NONE));
    K::show(set(server), YARD);
    set(server).give(1, ann).unwrap();
    assert_eq!(seen_after(&mut sim), [Some((1.0, Some(7))), None, Some((1.0, None))], "added");

    write(sim.server(), 2.0, Reference::NONE);
    assert_eq!(seen_after(&mut sim), [Some((2.0, Some(7))), None, Some((2.0, None))], "written");

    set(sim.server()).give(1, cat).unwrap();
    assert_eq!(seen_after(&mut sim), [Some((2.0, None)), None, Some((2.0, Some(7)))], "given");

    K::show(set(sim.server()), BARN);
    assert_eq!(seen_after(&mut sim), [None, Some((2.0, None)), Some((2.0, Some(7)))], "moved");

    let server = sim.server();
    server.banners.add(1, Banner { side: 1 }).unwrap();
    server.banners.give(1, ann).unwrap();
    let banner = server.banners.reference(1).unwrap();
    write(server, 3.0, banner);
    assert_eq!(seen_after(&mut sim), [Some((3.0, Some(7))), None, Some((3.0, None))], "picked up");

    sim.server().banners.update(1, |f| f.side(2)).unwrap();
    sim.server().banners.give(1, bob).unwrap();
    assert_eq!(seen_after(&mut sim), [None, Some((3.0, Some(7))), Some((3.0, None))], "carried");

    sim.server().banners.remove(1).unwrap();
    assert_eq!(seen_after(&mut sim), [None; 3], "left dangling");

    write(sim.server(), 4.0, Reference::NONE);
    assert_eq!(seen_after(&mut sim), [None, Some((4.0, None)), Some((4.0, None))], "put down");

    set(sim.server()).remove(1).unwrap();
    assert_eq!(seen_after(&mut sim), [None; 3], "removed");
}

macro_rules! spellings {
    ($($name:ident: $entry:ty,)+) => {
        #[schema]
        struct All {
            $($name: $entry,)+
            banners: Set<Banner>,
            areas: Areas,
        }

        $(#[test]
        fn $name() {
            check(|server| &mut server.$name, |client| &client.$name);
        })+
    };
}

spellings! {
    set: Set<Pawn>,
    keyed: Set<Card>,
    routed: Routed<Pawn, Area>,
    owned: Owned<Pawn>,
    owned_keyed: Owned<Card>,
    located: Located<Pawn>,
    smooth: Smooth<Pawn>,
    smooth_keyed: Smooth<Card>,
    smooth_routed: Smooth<Pawn, Routed<Pawn, Area>>,
    smooth_located: Smooth<Pawn, Located<Pawn>>,
    interpolated: Interpolated<Set<Pawn>>,
    interpolated_routed: Interpolated<Routed<Pawn, Area>>,
    rewindable_keyed: Rewindable<Owned<Card>>,
    rewindable_located: Rewindable<Located<Pawn>>,
    rewindable_interpolated: Rewindable<Interpolated<Located<Pawn>>>,
    predicted: Predicted<Pawn>,
    predicted_keyed: Predicted<Card>,
    predicted_routed: Predicted<Pawn, (), Routed<Pawn, Area>>,
    predicted_located: Predicted<Pawn, (), Located<Pawn>>,
    objects: Objects<Pawn>,
    objects_keyed: Objects<Card, (), Set<Card>>,
    objects_routed: Objects<Pawn, (), Routed<Pawn, Area>>,
    objects_around_smooth: Objects<Pawn, (), Smooth<Pawn, Located<Pawn>>>,
    smooth_objects: Smooth<Pawn, Objects<Pawn>>,
    smooth_objects_keyed: Smooth<Card, Objects<Card, (), Set<Card>>>,
    interpolated_objects: Interpolated<Objects<Pawn>>,
    rewindable_objects: Rewindable<Objects<Pawn>>,
}
