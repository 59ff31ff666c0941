use crate::game::*;

const GRID: Grid = Grid::new(32.0, 24.0);

#[test]
fn all_within_the_radius_is_seen_and_nothing_far_beyond_it() {
    for (size, radius, margin) in [(32.0, 24.0, 4.0), (10.0, 55.0, 1.0), (50.0, 0.0, 0.0), (20.0, 30.0, 20.0)] {
        let (grid, random) = (Grid::new(size, radius).margin(margin), &mut fastrand::Rng::with_seed(1));
        let (mut sim, [ann]) = yard(1);
        let mut near = |[x, y]: [f32; 2], reach: f32| {
            [x, y].map(|axis| (axis + (random.f32() - 0.5) * reach).clamp(-150.0, 150.0))
        };
        sim.server().signs.on_grid(grid, |sign| sign.pos);
        (0..200).for_each(|id| sim.server().signs.add(id, Cart { pos: near([0.0; 2], 300.0), ..cart(0.0) }).unwrap());
        let mut eye = [0.0; 2];
        for _ in 0..100 {
            eye = near(eye, 30.0);
            sim.server().areas.look_from(ann, grid, eye).unwrap();
            (0..200).for_each(|id| sim.server().signs.edit(id, |sign| sign.pos = near(sign.pos, 9.0)).unwrap());
            sim.step();
            let (server, client) = sim.both(ann);
            for (id, Cart { pos: [x, y], .. }) in server.signs.iter() {
                let (distance, is_seen) = ((x - eye[0]).hypot(y - eye[1]), client.signs.contains(id));
                assert!(if is_seen { distance < radius + 3.0 * size + 6.0 * margin } else { distance > radius });
            }
        }
    }
}

#[test]
fn pacing_along_a_border_adds_and_removes_nothing() {
    let news = |grid: Grid| {
        let (mut sim, [ann]) = yard(1);
        sim.server().signs.on_grid(grid, |sign| sign.pos);
        sim.server().signs.add(1, cart(63.0)).unwrap();
        sim.server().signs.add(2, cart(-20.0)).unwrap();
        let mut count = 0;
        for (eye, sign) in [(31.0, 63.0), (31.0, 66.0), (34.0, 63.0)].repeat(10) {
            sim.server().areas.look_from(ann, grid, [eye, 0.0]).unwrap();
            sim.server().signs.update(1, |f| f.pos([sign, 0.0])).unwrap();
            sim.step();
            count += sim.client(ann).signs.changes().filter(|change| !matches!(change, Change::Changed { .. })).count();
        }
        count
    };
    assert_eq!(news(GRID), 2);
    assert!(news(GRID.margin(0.0)) > 30);
}

#[test]
fn near_cells_get_more_of_a_budget_that_binds() {
    let grid = Grid::new(32.0, 100.0);
    let (mut sim, [ann]) = yard_with(1, Config { budget: 1024, ..Config::default() });
    sim.server().signs.on_grid(grid, |sign| sign.pos);
    for (id, x) in (0..900).zip([100.0, 40.0, 10.0].into_iter().cycle()) {
        sim.server().signs.add(id, Cart { label: "x".repeat(100), ..cart(x) }).unwrap();
    }
    sim.server().areas.look_from(ann, grid, [10.0, 0.0]).unwrap();
    sim.run(32);
    let counts = [10.0, 40.0, 100.0].map(|x| sim.client(ann).signs.iter().filter(|sign| sign.1.pos[0] == x).count());
    assert!(counts[0] > 2 * counts[1] && counts[1] > 2 * counts[2] && counts[2] > 0, "{counts:?}");
}

#[test]
fn an_avatar_is_its_owners_viewpoint_for_every_entry() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.server().carts.on_grid_as_viewers(GRID, |cart| cart.pos);
    sim.server().signs.on_grid(GRID, |sign| sign.pos);
    sim.server().signs.add(1, cart(300.0)).unwrap();
    let [hers, his] = [ann, bob].map(|client| sim.server().carts.spawn_for(client, cart(0.0), Place::Usual).unwrap());
    sim.run(2);
    assert!(sim.client(ann).carts.contains(his) && sim.client(ann).signs.is_empty());
    sim.client(ann).carts.update(hers, |f| f.pos([290.0, 0.0])).unwrap();
    sim.run(2);
    assert_eq!(Vec::from_iter(sim.client(ann).carts.iter().map(|(id, _)| id)), [hers]);
    assert!(sim.client(ann).signs.contains(1) && !sim.client(bob).carts.contains(hers));
    sim.client(ann).carts.destroy(hers).unwrap();
    sim.run(2);
    assert!(sim.client(ann).signs.is_empty());
}

#[test]
fn an_object_that_its_owner_sends_out_of_sight_passes_to_whoever_is_there() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.server().carts.on_grid(GRID, |cart| cart.pos);
    sim.server().areas.look_from(ann, GRID, [0.0, 0.0]).unwrap();
    sim.server().areas.look_from(bob, GRID, [200.0, 0.0]).unwrap();
    let id = spawned(&mut sim, ann, Orphan::Pass);
    sim.client(ann).carts.update(id, |f| f.pos([200.0, 0.0])).unwrap();
    let far = sim.client(ann).carts.spawn(cart(200.0)).unwrap();
    sim.run(2);
    assert_eq!(events(&mut sim, ann), [OwnerEvent::Lost { id }, refused(far, Attempt::Spawn, Refusal::OutOfSight)]);
    assert_eq!(events(&mut sim, bob), [OwnerEvent::Gained { id }]);
}

#[test]
fn a_viewpoint_that_is_no_number_is_an_error_and_a_huge_one_is_not() {
    let (mut sim, [ann]) = yard(1);
    let error = sim.server().areas.look_from(ann, GRID, [f32::NAN, 0.0]).unwrap_err();
    assert_eq!(error.to_string(), "`position`: [NaN, 0.0] is not finite");
    assert_eq!(sim.server().areas.look_from(ann, GRID, [f32::MAX, f32::MIN]), Ok(()));
}

#[test]
fn one_entry_on_a_grid_divides_the_world_for_all_the_others() {
    #[schema]
    struct Plain {
        pets: Objects<Cart>,
        players: Objects<Cart>,
    }
    let mut sim = Sim::<Plain>::new(1, Config::default());
    sim.server().players.on_grid_as_viewers(GRID, |player| player.pos);
    let clients = [0.0, 10.0, 300.0].map(|x| {
        let client = sim.connect(Link::default());
        sim.server().players.spawn_for(client, cart(x), Place::Usual).unwrap();
        client
    });
    sim.server().pets.spawn_for(clients[0], cart(0.0), Place::WithOwner).unwrap();
    sim.step();
    assert_eq!(clients.map(|client| sim.client(client).pets.len()), [1, 1, 0]);
}

#[test]
fn looking_away_ends_only_the_viewpoint_that_the_game_gave_on_that_grid() {
    let (mut sim, [ann]) = yard(1);
    sim.server().carts.on_grid_as_viewers(GRID, |cart| cart.pos);
    sim.server().signs.on_grid(GRID, |sign| sign.pos);
    sim.server().carts.spawn_for(ann, cart(0.0), Place::Usual).unwrap();
    [(1, 0.0), (2, 300.0)].into_iter().for_each(|(id, x)| sim.server().signs.add(id, cart(x)).unwrap());
    sim.server().areas.look_from(ann, GRID, [300.0, 0.0]).unwrap();
    for (grid, expected) in [(Grid::new(8.0, 8.0), [true, true]), (GRID, [true, false]), (GRID, [true, false])] {
        sim.server().areas.look_away(ann, grid);
        sim.step();
        assert_eq!([1, 2].map(|id| sim.client(ann).signs.contains(id)), expected);
    }
}

#[test]
fn what_follows_an_owner_with_hundreds_of_viewpoints_is_seen_from_each_and_moves_with_them() {
    let (mut sim, [ann, bob]) = yard(1);
    let grid = Grid::new(8.0, 4.0);
    sim.server().areas.leave(bob, YARD);
    sim.server().carts.on_grid_as_viewers(grid, |cart| cart.pos);
    let at = |n: u16| Cart { pos: [f32::from(n % 20) * 24.0, f32::from(n / 20) * 24.0], ..cart(0.0) };
    let carts = &mut sim.client(ann).carts;
    let eyes = Vec::from_iter((0..200).map(|n| carts.spawn(at(n)).unwrap()));
    let pets = Vec::from_iter((0..200).map(|_| carts.spawn_with(cart(0.0), Place::WithOwner).unwrap()));
    sim.server().areas.look_from(bob, grid, [-200.0, 0.0]).unwrap();
    for (x, seen) in [(-100.0, 0), (-200.0, 200), (-300.0, 0), (-200.0, 200)] {
        sim.client(ann).carts.update(eyes[0], |f| f.pos([x, 0.0])).unwrap();
        run_with(&mut sim, 5, |_| Verdict::Allow);
        assert_eq!(pets.iter().filter(|&&pet| sim.client(bob).carts.contains(pet)).count(), seen);
        assert_eq!(sim.client(ann).carts.owned().count(), 400);
    }
}
