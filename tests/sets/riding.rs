//! Predicted records that follow each other, and steps that write references.

use crate::common::*;
use crate::town::{GRID, STRIDE};

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Rider {
    #[lync(newest, linear)]
    at: [f32; 2],
    #[lync(follows(audience))]
    mount: Reference<Rider>,
    #[lync(follows(owner))]
    master: Reference<Rider>,
    last_mount: Reference<Rider>,
}

#[derive(Codec, Clone, Copy, Debug, Default, PartialEq)]
enum Order {
    #[default]
    Rest,
    Run,
    Dismount,
}

impl Predict for Rider {
    type Input = Order;

    fn step(&mut self, step: Step<Order>) {
        match **step.input {
            Order::Run => self.at[0] += STRIDE,
            Order::Dismount if self.mount != Reference::NONE => self.last_mount = std::mem::take(&mut self.mount),
            Order::Rest | Order::Dismount => {}
        }
    }
}

#[schema]
struct Ranch {
    riders: Predicted<Rider>,
}

fn play(sim: &mut Sim<Ranch>, ticks: usize, player: ClientId, order: Order) {
    for _ in 0..ticks {
        sim.step_server();
        sim.step_clients_with(|id, client| {
            client.riders.input(&if id == player { order } else { Order::Rest }).unwrap()
        });
    }
}

/// Ann drives a horse, and Bob a rider on it. Cat stands beside them.
fn ranch() -> (Sim<Ranch>, [ClientId; 3], [i64; 3]) {
    let (mut sim, clients) = start::<Ranch, 3>(Config::default());
    let riders = &mut sim.server().riders;
    riders.on_grid_as_viewers(GRID.exact(), |rider| rider.at);
    let ids @ [horse, rider, _] = clients.map(|client| riders.spawn(client, Rider::default()).unwrap());
    let mount = riders.reference(horse).unwrap();
    riders.update(rider, |f| f.mount(mount)).unwrap();
    sim.run(100);
    (sim, clients, ids)
}

#[test]
fn a_passenger_is_seen_where_its_mount_is_driven() {
    let (mut sim, [ann, _, cat], [horse, rider, bystander]) = ranch();
    play(&mut sim, 100, ann, Order::Run);
    assert_eq!(ids(sim.client(ann).riders.iter()), [horse, rider]);
    assert_eq!(ids(sim.client(cat).riders.iter()), [bystander]);
}

#[test]
fn a_passenger_sees_from_its_mount_until_it_gets_off() {
    let (mut sim, [ann, bob, _], [horse, rider, bystander]) = ranch();
    play(&mut sim, 100, ann, Order::Run);
    assert_eq!(sim.client(bob).riders.own_id(), Some(rider));
    assert_eq!(ids(sim.client(bob).riders.iter()), [horse, rider]);
    sim.server().riders.update(rider, |f| f.mount(Reference::NONE)).unwrap();
    play(&mut sim, SETTLE, ann, Order::Rest);
    assert_eq!(ids(sim.client(bob).riders.iter()), [rider, bystander]);
}

#[test]
fn a_step_can_move_a_reference_to_another_field() {
    let (mut sim, clients @ [_, bob, _], [horse, rider, _]) = ranch();
    sim.set_link(bob, lag(3));
    play(&mut sim, 150, bob, Order::Rest);
    let mut is_mounted = Vec::new();
    for _ in 0..SETTLE {
        play(&mut sim, 1, bob, Order::Dismount);
        is_mounted.push(sim.client(bob).riders.own().unwrap().mount != Reference::NONE);
    }
    assert!(is_mounted.is_sorted_by(|before, after| before >= after), "it mounted again: {is_mounted:?}");
    for client in clients {
        let riders = &sim.client(client).riders;
        let rider = riders.get(rider).unwrap();
        assert_eq!((rider.mount, riders.resolve(rider.last_mount).map(|(id, _)| id)), (Reference::NONE, Some(horse)));
    }
}

#[test]
fn an_owner_can_take_control_of_its_follower_and_nobody_else_can() {
    let (mut sim, [ann, bob, _], [horse, rider, _]) = ranch();
    let riders = &mut sim.server().riders;
    let dog = riders.insert(Rider { master: riders.reference(horse).unwrap(), ..Rider::default() }).unwrap();
    sim.step();
    let riders = &mut sim.server().riders;
    assert_eq!((riders.owner(dog), riders.controlled_by(ann)), (Some(ann), Some(horse)));
    assert_eq!(riders.control(bob, dog), Err(Error::FollowsOwner { record: "Rider", id: dog }));
    assert_eq!(riders.controlled_by(bob), Some(rider));
    riders.control(ann, dog).unwrap();
    sim.run(SETTLE);
    assert_eq!(sim.client(ann).riders.own_id(), Some(dog));
    sim.disconnect(ann);
    sim.step();
    let riders = &sim.server().riders;
    assert_eq!((riders.contains(horse), riders.given_to(dog), riders.controller(dog)), (false, Owner::Server, None));
}

#[test]
fn a_hidden_follower_that_stands_in_an_empty_area_changes_nobodys_bytes() {
    let digest = |has_follower: bool| {
        let (mut sim, [ann]) = start::<Ranch, 1>(Config::default());
        let server = sim.server();
        server.add_to_group(YARD, ann);
        server.add_to_group(BARN, ann);
        server.riders.add_in(10, Area(99), Rider::default()).unwrap();
        if has_follower {
            let mount = server.riders.reference(10).unwrap();
            server.riders.add_in(11, YARD, Rider { mount, ..Rider::default() }).unwrap();
        }
        sim.run(2);
        sim.server().riders.add_in(1, BARN, Rider::default()).unwrap();
        sim.server().riders.add_in(2, YARD, Rider::default()).unwrap();
        sim.run(2);
        assert_eq!(ids(sim.client(ann).riders.latest().iter()), [1, 2]);
        sim.digest(ann)
    };
    assert_eq!(digest(true), digest(false));
}

#[schema]
struct Fair {
    leaders: Set<Rider>,
    carts: Objects<Cart>,
}

#[replicate]
#[derive(Clone)]
struct Cart {
    #[lync(follows(audience))]
    leader: Reference<Rider>,
}

#[test]
fn an_orphan_that_each_new_owner_loses_sight_of_returns_to_the_server() {
    let (mut sim, [ann, _]) = start::<Fair, 2>(Config::default());
    let server = sim.server();
    server.leaders.add(1, Rider::default()).unwrap();
    server.leaders.audience((), To::except(GRID.cell([0.0, 0.0])));
    server.carts.on_grid_as_viewers(GRID, |_| [0.0, 0.0]);
    let id = server.carts.spawn_with(Cart { leader: server.leaders.reference(1).unwrap() }, Orphan::Pass).unwrap();
    server.carts.give(id, ann).unwrap();
    sim.step();
    assert_eq!(sim.server().carts.owner(id), None);
    assert!(sim.server().carts.events().count() > 2, "it never went back and forth");
}
