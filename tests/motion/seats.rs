//! What the server makes of riders: their lines of parents, and who sees them.

use crate::riders::*;
use glam::{Quat, Vec3};
use lync::motion::{Pose2, Pose3, Posed};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Error, Grid};

fn yard() -> (Sim<Yard>, [ClientId; 2]) {
    let mut sim = Sim::<Yard>::new(1, Config::default());
    let players = [(); 2].map(|()| sim.connect(Link::default()));
    (sim, players)
}

fn is_near(pose: Pose3, position: Vec3, turn: Quat) -> bool {
    Vec3::from(pose.position).distance(position) < 0.02 && Quat::from_array(pose.rotation).dot(turn).abs() > 0.9999
}

#[test]
fn boarding_and_alighting_keep_the_world_pose_of_a_whole_stack() {
    let (mut sim, [player, _]) = yard();
    let mut random = fastrand::Rng::with_seed(7);
    let mut vector = move || Vec3::from([(); 3].map(|()| random.f32() * 6.0 - 3.0));
    let mut truth = [(); 6].map(|()| (vector(), Quat::from_scaled_axis(vector())));
    let crates = &mut sim.server().crates;
    for (id, &(pos, turn)) in (0..).zip(&truth) {
        crates.add(id, Crate { pos, turn, on: Reference::NONE }).unwrap();
    }
    for id in 1..6 {
        crates.board(id, crates.reference(id - 1).unwrap(), ()).unwrap();
    }
    // Whatever moves the lowest moves them all.
    let (shift, swing) = (vector(), Quat::from_scaled_axis(vector()));
    truth = truth.map(|(pos, turn)| (shift + swing * pos, swing * turn));
    crates.update(0, |f| f.pos(truth[0].0).turn(truth[0].1)).unwrap();
    crates.alight(4, ()).unwrap();
    crates.remove(1).unwrap();
    sim.run(2);
    let (server, client) = sim.both(player);
    for id in [0, 2, 3, 4, 5] {
        let (pos, turn) = truth[id as usize];
        assert!(is_near(server.crates.world_pose(id, ()).unwrap(), pos, turn));
        assert!(is_near(client.crates.world_pose(id, ()).unwrap(), pos, turn));
    }
    let parents = [2, 3].map(|id| server.crates.resolve(server.crates.get(id).unwrap().on).map(|(id, _)| id));
    assert_eq!(parents, [None, Some(2)]);
}

#[test]
fn poses_in_a_plane_compose_as_angles_do() {
    let pose = Pose2::new([10.0, 0.0], std::f32::consts::FRAC_PI_2) * Pose2::new([2.0, 0.0], 2.0);
    assert!(distance(pose, Pose2::at([10.0, 2.0])) < 1e-5);
    assert!((pose.angle - (std::f32::consts::FRAC_PI_2 + 2.0 - std::f32::consts::TAU)).abs() < 1e-5);
    let none = pose.inverse() * pose;
    assert!(distance(none, Pose2::default()) < 1e-5 && none.angle.abs() < 1e-5);
}

#[test]
fn a_call_that_cannot_find_the_world_says_why_and_changes_nothing() {
    let (mut sim, _) = yard();
    let server = sim.server();
    let says = |result: Result<(), Error>, words| assert!(result.unwrap_err().to_string().contains(words), "{words}");
    server.lifts.add(1, Lift::at(1500.0, 0.0)).unwrap();
    server.cars.add(1, Car::at(-1500.0, 0.0)).unwrap();
    let lift = server.lifts.reference(1).unwrap();
    says(server.cars.board(1, lift, &server.lifts), "pos");
    says(server.cars.board(1, lift, ()), "not given");
    says(server.cars.board(2, lift, &server.lifts), "2");
    server.lifts.remove(1).unwrap();
    says(server.cars.board(1, lift, &server.lifts), "gone");
    sim.step();
    let server = sim.server();
    says(server.cars.board(1, lift, &server.lifts), "gone");
    assert_eq!(server.cars.get(1), Some(&Car::at(-1500.0, 0.0)));

    for id in 0..2 {
        server.crates.add(id, Crate::default()).unwrap();
    }
    server.crates.board(1, server.crates.reference(0).unwrap(), ()).unwrap();
    for parent in 0..2 {
        says(server.crates.board(0, server.crates.reference(parent).unwrap(), ()), "circle");
    }
}

#[test]
fn a_circle_that_is_written_by_hand_is_seen_by_nobody_until_it_is_broken() {
    let (mut sim, [player, _]) = yard();
    let crates = &mut sim.server().crates;
    for id in 0..4 {
        crates.add(id, Crate::default()).unwrap();
    }
    for (id, parent) in [(0, 1), (1, 0), (2, 1)] {
        let parent = crates.reference(parent).unwrap();
        crates.update(id, |f| f.on(parent)).unwrap();
    }
    assert!(crates.world_pose(2, ()).unwrap_err().to_string().contains("circle"));
    sim.run(2);
    assert_eq!(Vec::from_iter(sim.client(player).crates.iter().map(|(id, _)| id)), [3]);
    sim.server().crates.update(0, |f| f.on(Reference::NONE)).unwrap();
    sim.step();
    assert_eq!(sim.client(player).crates.len(), 4);
}

#[test]
fn a_rider_is_seen_by_those_who_may_see_both_it_and_its_parent() {
    let (mut sim, [ann, bob]) = yard();
    let cat = sim.connect(Link::default());
    let server = sim.server();
    server.lifts.add(1, Lift::at(100.0, 0.0)).unwrap();
    server.cars.add(1, Car { deck: server.lifts.reference(1).unwrap(), ..Car::default() }).unwrap();
    server.gunners.add(1, Gunner { seat: server.cars.reference(1).unwrap(), ..Gunner::default() }).unwrap();
    let viewers = |sim: &mut Sim<Yard>| {
        sim.step();
        [ann, bob, cat].map(|player| sim.client(player).gunners.latest().contains(1))
    };
    assert_eq!(viewers(&mut sim), [true; 3]);
    sim.server().gunners.audience((), To::except(ann));
    assert_eq!(viewers(&mut sim), [false, true, true]);
    sim.server().lifts.audience((), [ann, bob]);
    assert_eq!(viewers(&mut sim), [false, true, false]);
    let server = sim.server();
    server.cars.alight(1, &server.lifts).unwrap();
    assert_eq!(viewers(&mut sim), [false, true, true]);
}

#[test]
fn a_rider_on_a_grid_sees_and_is_seen_where_it_really_is() {
    for grid in [Grid::new(10.0, 20.0), Grid::new(10.0, 20.0).exact()] {
        let (mut sim, [rider, walker]) = yard();
        let server = sim.server();
        server.cars.on_grid_as_viewers(grid, |car| car.pos);
        server.lifts.add(1, Lift::at(400.0, 0.0)).unwrap();
        let deck = server.lifts.reference(1).unwrap();
        let carried = server.cars.spawn(rider, Car { deck, ..Car::at(100.0, 0.0) }).unwrap();
        let parked = server.cars.spawn(walker, Car::at(100.0, 0.0)).unwrap();
        let meet = |sim: &mut Sim<Yard>| {
            sim.step();
            assert!(sim.client(rider).cars.latest().contains(carried));
            [(rider, parked), (walker, carried)].map(|(player, id)| sim.client(player).cars.latest().contains(id))
        };
        assert_eq!(meet(&mut sim), [false; 2], "their fields are the same, but they are far apart");
        sim.server().lifts.update(1, |f| f.pos([200.0, 0.0]).angle(std::f32::consts::PI)).unwrap();
        assert_eq!(meet(&mut sim), [true; 2]);
        sim.server().lifts.update(1, |f| f.angle(0.0)).unwrap();
        assert_eq!(meet(&mut sim), [false; 2]);
        sim.server().lifts.remove(1).unwrap();
        sim.server().cars.jump(parked, |f| f.pos([305.0, 0.0])).unwrap();
        assert_eq!(meet(&mut sim), [true; 2]);
        assert!(distance(sim.server().cars.get(carried).unwrap().pose(), Pose2::at([300.0, 0.0])) < 1e-3);
    }
}

#[test]
fn a_car_that_goes_with_its_driver_drops_its_gunner() {
    let (mut sim, [driver, watcher]) = yard();
    let server = sim.server();
    let car = server.cars.spawn(driver, Car::at(50.0, 0.0)).unwrap();
    server.gunners.add(1, Gunner { seat: server.cars.reference(car).unwrap(), ..Gunner::at(1.0, 0.0) }).unwrap();
    sim.run(5);
    sim.disconnect(driver);
    for _ in 0..10 {
        sim.step();
        assert!(sim.client(watcher).gunners.latest().contains(1));
    }
    assert_eq!(sim.server().gunners.get(1), Some(&Gunner::at(51.0, 0.0)));
}

#[test]
fn a_rider_that_follows_its_parents_audience_is_still_dropped_and_is_told_apart_from_a_plain_follower() {
    macro_rules! deck {
        ($module:ident: $($mark:tt)*) => {
            #[allow(dead_code)]
            mod $module {
                use crate::riders::Lift;
                use lync::motion::{Pose2, Posed};
                use lync::prelude::*;

                #[replicate(key = id)]
                #[derive(Clone)]
                pub struct Cat {
                    #[lync($($mark)*)]
                    pub on: Reference<Lift>,
                    pub pos: [f32; 2],
                }

                impl Posed for Cat {
                    type Pose = Pose2;

                    fn pose(&self) -> Pose2 {
                        Pose2::at(self.pos)
                    }

                    fn set_pose(&mut self, pose: Pose2) {
                        self.pos = pose.position;
                    }
                }

                #[schema]
                pub struct Deck {
                    pub lifts: Set<Lift>,
                    pub cats: Set<Cat>,
                }
            }
        };
    }
    deck!(riding: rides, follows(audience));
    deck!(following: follows(audience));
    assert_ne!(riding::Deck::description(), following::Deck::description());

    let mut sim = Sim::<riding::Deck>::new(1, Config::default());
    let [ann, bob] = [(); 2].map(|()| sim.connect(Link::default()));
    let server = sim.server();
    server.lifts.add(1, Lift::at(100.0, 0.0)).unwrap();
    server.cats.add(1, riding::Cat { on: server.lifts.reference(1).unwrap(), pos: [1.0, 0.0] }).unwrap();
    server.cats.audience(1, ann);
    sim.step();
    assert!(sim.client(bob).cats.contains(1));
    sim.server().lifts.remove(1).unwrap();
    sim.step();
    assert!(!sim.client(bob).cats.contains(1));
    assert_eq!(sim.client(ann).cats.get(1).unwrap().pos, [101.0, 0.0]);
}

#[replicate(key = id)]
#[derive(Clone)]
struct Cart {
    pos: [f32; 2],
    #[lync(follows(audience))]
    owner: Reference<Walker>,
}

#[replicate(key = id)]
#[derive(Clone)]
struct Walker {
    pos: [f32; 2],
    #[lync(rides)]
    on: Reference<Cart>,
}

macro_rules! posed {
    ($($record:ty),*) => {$(
        impl Posed for $record {
            type Pose = Pose2;

            fn pose(&self) -> Pose2 {
                Pose2::at(self.pos)
            }

            fn set_pose(&mut self, pose: Pose2) {
                self.pos = pose.position;
            }
        }
    )*};
}
posed!(Cart, Walker);

#[schema]
struct Fair {
    carts: Set<Cart>,
    walkers: Set<Walker>,
    bangs: ToClients<u8>,
}

/// A fair with a cart that nobody sees.
fn fair() -> (Sim<Fair>, ClientId, Reference<Cart>) {
    let mut sim = Sim::<Fair>::new(1, Config::default());
    let player = sim.connect(Link::default());
    let carts = &mut sim.server().carts;
    carts.add(0, Cart { pos: [0.0; 2], owner: Reference::NONE }).unwrap();
    let hidden = carts.reference(0).unwrap();
    (sim, player, hidden)
}

#[test]
fn a_flush_ends_though_riders_and_followers_take_their_viewers_from_each_other() {
    let (mut sim, player, hidden) = fair();
    let server = sim.server();
    for (id, on) in [(1, hidden), (2, Reference::NONE)] {
        server.walkers.add(id, Walker { pos: [0.0; 2], on }).unwrap();
        server.walkers.audience(id, To::All);
        server.carts.add(id, Cart { pos: [0.0; 2], owner: server.walkers.reference(id).unwrap() }).unwrap();
    }
    sim.run(2);
    assert_eq!(sim.client(player).walkers.len(), 1);
    let server = sim.server();
    for (walker, cart) in [(1, 2), (2, 1)] {
        server.walkers.board(walker, server.carts.reference(cart).unwrap(), &server.carts).unwrap();
    }
    sim.run(2);
    assert!(sim.client(player).walkers.is_empty());
}

#[test]
fn a_rider_that_comes_and_goes_on_a_hidden_parent_has_no_viewers() {
    let (mut sim, player, hidden) = fair();
    let server = sim.server();
    server.walkers.audience(1, To::All);
    server.walkers.add(1, Walker { pos: [0.0; 2], on: hidden }).unwrap();
    assert!(!server.walkers.is_seen_by(1, player));
    server.bangs.send(server.walkers.viewers_of_record(1).unwrap(), &7).unwrap();
    server.walkers.remove(1).unwrap();
    sim.run(2);
    assert_eq!(sim.client(player).bangs.messages().count(), 0);
}
