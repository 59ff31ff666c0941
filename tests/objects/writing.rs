use crate::game::*;
use lync::motion::Interpolated;

#[test]
fn an_owner_is_never_pulled_back_and_its_last_values_always_arrive() {
    for (seed, mtu) in (0..20).zip([1200, 1200, 1200, 16].into_iter().cycle()) {
        let (mut sim, [ann, bob]) = yard(seed);
        sim.set_link(ann, Link { mtu, ..rough() });
        let id = sim.client(ann).carts.spawn(cart(0.0)).unwrap();
        let (mut mine, mut at_server) = (cart(0.0), 0.0);
        for step in 1..=250_u8 {
            match step {
                60.. => {}
                _ if step % 3 == 0 => (mine.heat, mine.fuel) = (step, Some(step.into())),
                _ => mine.pos[0] = step.into(),
            }
            sim.client(ann).carts.edit(id, |cart| *cart = mine.clone()).unwrap();
            sim.step();
            assert_eq!(seen(&mut sim, ann, id), mine);
            let now = sim.server().carts.get(id).map_or(0.0, |cart| cart.pos[0]);
            assert!(now >= std::mem::replace(&mut at_server, now), "seed {seed}");
        }
        assert_eq!(sim.server().carts.get(id), Some(&mine), "seed {seed}");
        assert_eq!(seen(&mut sim, bob, id), Cart { ammo: None, fuel: None, ..mine });
    }
}

#[test]
fn only_the_fields_that_changed_travel_and_an_object_at_rest_sends_nothing() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.client(ann).carts.update(id, |f| f.label("x".repeat(2000))).unwrap();
    sim.run(10);
    sim.client(ann).carts.edit(id, |cart| cart.load = 1).unwrap();
    let mut fields = Vec::new();
    let before = sim.client(ann).bytes_sent();
    run_with(&mut sim, 10, |request| {
        let Action::Write { patch, .. } = request.action else { panic!("it is a write") };
        fields.push(format!("{patch:?}"));
        Verdict::Usual
    });
    assert_eq!(fields, ["CartPatch { load: 1 }"]);
    let after = sim.client(ann).bytes_sent();
    assert!(after - before < 30, "{} bytes", after - before);
    sim.client(ann).carts.update(id, |f| f.pos([0.01, 0.0]).load(1)).unwrap();
    sim.run(10);
    assert_eq!(sim.client(ann).bytes_sent(), after);
}

#[test]
fn a_veto_corrects_the_owner_and_no_one_else_sees_the_write() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(ann, lag(4));
    let speed_limit = |request: Request<Cart, Honk>| match request.action {
        Action::Write { patch, .. } => {
            Verdict::allow_if(patch.pos.is_none_or(|pos| pos[0] - request.record.pos[0] < 5.0), "too fast")
        }
        _ => Verdict::Usual,
    };
    for x in [100.0, 101.0, 102.0] {
        sim.client(ann).carts.update(id, |f| f.pos([x, 0.0]).load(3)).unwrap();
        run_with(&mut sim, 1, speed_limit);
    }
    run_with(&mut sim, 20, speed_limit);
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::Write, veto("too fast"))]);
    assert_eq!(seen(&mut sim, ann, id), Cart { load: 3, ..cart(0.0) });
    assert_eq!(seen(&mut sim, bob, id).pos, [0.0, 0.0]);
    sim.client(ann).carts.update(id, |f| f.pos([1.0, 0.0])).unwrap();
    run_with(&mut sim, 10, speed_limit);
    assert_eq!(seen(&mut sim, bob, id).pos, [1.0, 0.0]);
}

#[test]
fn a_write_of_the_server_wins_over_those_in_flight_and_leaves_other_fields_to_the_owner() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(ann, lag(4));
    for tick in 0..60 {
        sim.client(ann).carts.edit(id, |cart| cart.pos[0] += 1.0).unwrap();
        sim.server().carts.update(id, |f| f.load(tick)).unwrap();
        if tick == 20 {
            sim.server().carts.jump(id, |f| f.pos([-300.0, 0.0])).unwrap();
        }
        sim.step();
        assert!(tick < 20 || sim.server().carts.get(id).unwrap().pos[0] < -200.0);
    }
    assert!(sim.server().carts.get(id).unwrap().pos[0] > -280.0, "the owner has been shut out");
    sim.run(20);
    let (server, client) = sim.both(ann);
    assert_eq!(server.carts.get(id), client.carts.get(id));
}

#[test]
fn a_jump_reaches_viewers_as_one_marked_change() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.client(ann).carts.jump(id, |f| f.pos([90.0, 0.0]).load(7)).unwrap();
    sim.run(2);
    let change = sim.client(bob).carts.changes().next();
    assert!(matches!(change, Some(Change::Changed { jump: true, record: Cart { load: 7, pos: [90.0, _], .. }, .. })));
}

#[test]
fn an_empty_jump_makes_a_teleport_of_the_edits_of_its_frame() {
    for jumps_first in [false, true] {
        let (mut sim, [ann, bob]) = yard(1);
        let id = spawned(&mut sim, ann, Place::Usual);
        for is_jump in [jumps_first, !jumps_first] {
            let carts = &mut sim.client(ann).carts;
            if is_jump { carts.jump(id, |f| f) } else { carts.edit(id, |cart| cart.pos = [90.0, 0.0]) }.unwrap();
        }
        sim.run(2);
        let change = sim.client(bob).carts.changes().next();
        assert!(matches!(change, Some(Change::Changed { jump: true, record: Cart { pos: [90.0, _], .. }, .. })));

        sim.client(ann).carts.jump(id, |f| f).unwrap();
        sim.run(2);
        sim.client(ann).carts.update(id, |f| f.pos([91.0, 0.0])).unwrap();
        sim.run(2);
        assert!(matches!(sim.client(bob).carts.changes().next(), Some(Change::Changed { jump: false, .. })));
    }
}

#[test]
fn a_vetoed_destroy_brings_the_object_back_as_it_was() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.client(ann).carts.update(id, |f| f.heat(8)).unwrap();
    sim.client(ann).carts.destroy(id).unwrap();
    assert_eq!(changes(&mut sim, ann), [("removed", id)]);
    run_with(&mut sim, 3, |request| Verdict::allow_if(!matches!(request.action, Action::Destroy), "keep it"));
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::Destroy, veto("keep it"))]);
    assert_eq!((seen(&mut sim, ann, id).heat, seen(&mut sim, bob, id).heat), (8, 8));

    sim.client(ann).carts.destroy(id).unwrap();
    run_with(&mut sim, 3, |_| Verdict::Usual);
    assert!(events(&mut sim, ann).is_empty() && sim.client(bob).carts.is_empty() && sim.client(ann).carts.is_empty());
}

#[test]
fn once_there_is_a_referee_nothing_gets_past_it() {
    let (mut sim, [ann]) = yard(1);
    run_with(&mut sim, 1, |_| Verdict::Usual);
    let id = sim.client(ann).carts.spawn(cart(0.0)).unwrap();
    sim.run(5);
    assert!(sim.server().carts.is_empty());
    run_with(&mut sim, 1, |_| Verdict::Usual);
    assert!(sim.server().carts.contains(id));
}

#[test]
fn a_server_that_watches_is_told_of_the_owners_writes() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.server().carts.watch();
    sim.client(ann).carts.update(id, |f| f.ammo(Some(1))).unwrap();
    sim.run(2);
    let changes = Vec::from_iter(sim.server().carts.changes());
    assert!(
        matches!(changes[..], [Change::Changed { record, old, .. }] if (old.ammo, record.ammo) == (Some(9), Some(1)))
    );
}

#[test]
fn a_remote_object_is_interpolated_and_comes_to_rest_exactly() {
    #[schema]
    struct Drawn {
        carts: Interpolated<Objects<Cart>>,
    }
    let mut sim = Sim::<Drawn>::new(1, Config::default());
    let [ann, bob] = [Link::default(), Link { jitter: lag(2).latency, ..lag(2) }].map(|link| sim.connect(link));
    sim.step();
    let (id, mut path) = (sim.client(ann).carts.spawn(cart(0.0)).unwrap(), Vec::new());
    for tick in 0..200_u8 {
        sim.client(ann).carts.update(id, |f| f.pos([f32::from(tick.clamp(60, 120)) - 60.0, 0.0])).unwrap();
        sim.step();
        path.extend(sim.client(bob).carts.drawn().get(id).map(|cart| cart.pos[0]));
    }
    assert!(path.windows(2).all(|pair| (pair[1] - pair[0]).abs() < 1.9), "{path:?}");
    assert!(path.iter().any(|x| x.fract() != 0.0) && path.last() == Some(&60.0), "{path:?}");
}

#[test]
fn a_write_after_a_jump_never_overtakes_it() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(ann, rough());
    let mut jumps = 0;
    for tick in 0..1000_u16 {
        let pos = [f32::from(tick / 20 % 2) * 400.0, f32::from(tick % 20)];
        let carts = &mut sim.client(ann).carts;
        if tick % 20 == 0 { carts.jump(id, |f| f.pos(pos)) } else { carts.update(id, |f| f.pos(pos)) }.unwrap();
        run_with(&mut sim, 1, |request| {
            let Action::Write { patch, jump, .. } = request.action else { unreachable!() };
            assert!(jump || patch.pos.is_none_or(|pos| pos[0] == request.record.pos[0]), "a teleport came as a move");
            jumps += u32::from(jump);
            Verdict::Usual
        });
    }
    assert!(jumps >= 45, "{jumps} jumps");
}

#[test]
fn once_a_jump_has_arrived_newest_fields_go_in_datagrams_again() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.client(ann).carts.jump(id, |f| f.pos([100.0, 0.0])).unwrap();
    sim.run(3);
    // The stream would take each frame's write, and datagrams keep to the server's rate.
    for heat in 1..=10 {
        sim.client(ann).carts.update(id, |f| f.heat(heat)).unwrap();
        sim.client(ann).flush();
    }
    let mut writes = 0;
    run_with(&mut sim, 3, |_| {
        writes += 1;
        Verdict::Usual
    });
    assert!(writes <= 3 && sim.server().carts.get(id).unwrap().heat == 10, "{writes} writes");
}

#[test]
fn an_owners_values_are_known_through_no_tick_until_the_server_has_them() {
    #[schema]
    struct Timed {
        carts: Interpolated<Objects<Cart>>,
    }
    let mut sim = Sim::<Timed>::new(1, Config::default());
    let ann = sim.connect(lag(4));
    sim.run(10);
    let (id, mut history) = (sim.client(ann).carts.spawn(cart(0.0)).unwrap(), std::collections::BTreeMap::new());
    for step in 1..=150 {
        match step {
            30 => sim.client(ann).carts.update(id, |f| f.pos([5.0, 0.0])).unwrap(),
            60 => sim.client(ann).carts.update(id, |f| f.ammo(Some(1))).unwrap(),
            90 => sim.server().carts.update(id, |f| f.load(9)).unwrap(),
            120 => sim.server().carts.give(id, None).unwrap(),
            _ => {}
        }
        sim.step_server_with(|server| server.carts.referee(|_| Verdict::Usual));
        history.insert(sim.server().tick() - 1, sim.server().carts.get(id).cloned());
        sim.step_clients();
        let carts = &sim.client(ann).carts;
        let known = carts.known_through(id);
        assert!(known.is_some() || step % 30 != 29, "there is no proof at rest, in step {step}");
        if let Some(tick) = known.filter(|_| carts.owns(id)) {
            assert_eq!(history.get(&tick).and_then(Option::as_ref), carts.get(id), "step {step}");
        }
    }
}
