//! Random play, after which the client's entities must be those that the server's call for.

use crate::*;
use std::collections::BTreeMap;

type Picture = BTreeMap<i64, (Option<Ship>, Option<Buoy>)>;

/// Bay 0 is hidden.
fn expected(world: &mut World) -> Picture {
    let mut entities = world.query::<(&NetId, Option<&Ship>, Option<&Buoy>, Option<&Bay>)>();
    let visible = entities.iter(world).map(|(id, ship, buoy, bay)| {
        (id.get(), (ship.cloned(), buoy.filter(|_| bay.is_some_and(|bay| bay.0 != 0)).cloned()))
    });
    visible.filter(|(_, parts)| *parts != (None, None)).collect()
}

fn shown(world: &mut World) -> Picture {
    let mut picture = Picture::new();
    for (entity, id, ship, buoy) in world.query::<(Entity, &NetId, Option<&Ship>, Option<&Buoy>)>().iter(world) {
        assert_eq!(world.resource::<ClientIds>().entity(id.get()), Some(entity));
        picture.insert(id.get(), (ship.cloned(), buoy.cloned()));
    }
    picture
}

fn pick<F: bevy_ecs::query::QueryFilter>(world: &mut World, rng: &mut fastrand::Rng) -> Option<Entity> {
    let entities: Vec<_> = world.query_filtered::<Entity, F>().iter(world).collect();
    rng.choice(entities)
}

#[derive(Component)]
struct Piece;

fn play(pair: &mut Pair, rng: &mut fastrand::Rng) {
    let world = pair.server.world_mut();
    let entity = pick::<With<Piece>>(world, rng).filter(|_| rng.u8(..8) != 0);
    let entity = entity.unwrap_or_else(|| world.spawn(Piece).id());
    let id = world.resource_mut::<ServerIds>().allocate();
    let mut entity = world.entity_mut(entity);
    match rng.u8(..14) {
        0..3 => _ = entity.insert(Ship { hull: rng.u8(..=100), x: rng.i16(..) }),
        3..5 => _ = entity.insert(Buoy { code: rng.u8(..=100) }),
        5..7 => _ = entity.insert(Bay(rng.u8(..3))),
        7 => _ = entity.remove::<Ship>(),
        8 => _ = entity.remove::<Buoy>(),
        9 => _ = entity.remove::<Bay>(),
        10 => _ = entity.remove::<NetId>(),
        11 => _ = entity.insert(id),
        12 => entity.despawn(),
        _ => pair.sets().ships.clear(),
    }
}

/// What a game might do to its copies by mistake, or on leaving a state.
fn meddle(world: &mut World, rng: &mut fastrand::Rng) {
    match pick::<With<Remote>>(world, rng) {
        Some(copy) if rng.bool() => world.entity_mut(copy).despawn(),
        Some(copy) => _ = world.entity_mut(copy).remove::<Ship>(),
        None => {}
    }
}

#[test]
fn the_client_has_exactly_the_entities_that_it_may_see() {
    for seed in 0..8 {
        let (mut pair, mut rng) = (Pair::new(), fastrand::Rng::with_seed(seed));
        (1..3).for_each(|bay| pair.sets().buoys.audience(Bay(bay), To::All));
        for round in 0..100 {
            for _ in 0..rng.u8(1..4) {
                (0..rng.u8(..8)).for_each(|_| play(&mut pair, &mut rng));
                pair.server.update();
            }
            if rng.u8(..4) == 0 {
                meddle(pair.client.world_mut(), &mut rng);
            }
            pair.client.update();
            assert_eq!(shown(pair.client.world_mut()), expected(pair.server.world_mut()), "seed {seed}, round {round}");
        }
        assert_eq!(messages::<Refused>(&mut pair.server), []);
    }
}
