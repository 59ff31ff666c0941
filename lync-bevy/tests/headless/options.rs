//! Sets with owners, places, motion and references, together.

use crate::motion::run_until;
use crate::*;
use lync::Grid;
use lync::motion::{Interpolated, Predict, Predicted, Rewindable, Smooth, Step};
use lync::objects::Objects;

#[replicate]
#[derive(Component, Clone, Debug, Default, PartialEq)]
struct Knight {
    #[lync(newest, linear)]
    x: f32,
    wounds: u8,
}

impl Predict for Knight {
    type Input = bool;

    fn step(&mut self, step: Step<bool>) {
        self.x += f32::from(u8::from(**step.input));
    }
}

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Bow {
    #[lync(follows)]
    holder: Reference<Knight>,
    #[lync(owner_only)]
    arrows: Option<u8>,
}

#[replicate]
#[derive(Component, Clone, Debug, Default, PartialEq)]
struct Cart {
    load: u8,
    paint: u8,
}

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Banner {
    post: Reference<Rock>,
}

#[schema]
struct Keep {
    knights: Predicted<Knight>,
    bows: Rewindable<Set<Bow>>,
    carts: Objects<Cart>,
    buoys: Smooth<Buoy, Routed<Buoy, Bay>>,
    rocks: Interpolated<Objects<Rock>>,
    banners: Set<Banner>,
}

struct Game {
    server: App,
    client: App,
    player: ClientId,
}

impl Game {
    fn new() -> Self {
        let mut server = app(ServerPlugin::<Keep>::default()
            .mirror(|keep| &mut keep.knights)
            .mirror(|keep| &mut keep.bows)
            .mirror(|keep| &mut keep.carts)
            .mirror_routed(|keep| &mut keep.buoys));
        let mut client = app(ClientPlugin::<Keep>::new()
            .mirror(|keep| &mut keep.knights)
            .mirror(|keep| &mut keep.bows)
            .mirror(|keep| &mut keep.carts)
            .mirror(|keep| &mut keep.buoys)
            .spawn(|keep| &mut keep.rocks));
        let transport = server.world_mut().non_send_mut::<KeepServer>().local_transport();
        client.world_mut().non_send_mut::<KeepClient>().attach(transport);
        run_until(&mut server, &mut client, |client| client.world().non_send::<KeepClient>().is_synced());
        let player = client.world().non_send::<KeepClient>().id().unwrap();
        Self { server, client, player }
    }

    fn sets(&mut self) -> &mut KeepServer {
        self.server.world_mut().non_send_mut::<KeepServer>().into_inner()
    }

    fn views(&mut self) -> &mut KeepClient {
        self.client.world_mut().non_send_mut::<KeepClient>().into_inner()
    }

    /// Spawns on the server, and gives the entity and its id once it has its record.
    fn spawn(&mut self, bundle: impl Bundle) -> (Entity, i64) {
        let entity = self.server.world_mut().spawn(bundle).id();
        self.server.update();
        (entity, self.server.world().get::<NetId>(entity).unwrap().get())
    }

    fn until(&mut self, done: impl FnMut(&mut App) -> bool) {
        run_until(&mut self.server, &mut self.client, done);
    }

    fn steps(&mut self, mut count: u32) {
        self.until(|_| {
            count -= 1;
            count == 0
        });
    }
}

#[test]
fn a_driven_component_follows_its_steps_and_keeps_what_the_game_writes() {
    let mut game = Game::new();
    let ((knight, id), player) = (game.spawn(Knight::default()), game.player);
    game.sets().knights.control(player, id).unwrap();
    game.client.add_systems(Update, |mut client: NonSendMut<KeepClient>| client.knights.input(&true).unwrap());
    // The step comes first, so in each tick both it and the system have something for the record.
    game.server.add_systems(FixedUpdate, |mut server: NonSendMut<KeepServer>, mut knight: Single<&mut Knight>| {
        server.knights.step().for_each(drop);
        knight.wounds = knight.wounds.wrapping_add(1);
    });
    game.until(|client| all::<Knight>(client).iter().any(|knight| knight.x > 10.0 && knight.wounds > 10));
    let component = game.server.world().get::<Knight>(knight).unwrap().clone();
    assert!(component.x > 0.0);
    assert_eq!(game.sets().knights.get(id), Some(&component));

    game.server.world_mut().entity_mut(knight).insert(Jump).get_mut::<Knight>().unwrap().x = -500.0;
    game.until(|client| all::<Knight>(client)[0].x < -400.0);
}

#[test]
fn an_owners_write_reaches_the_component_which_goes_when_the_record_does() {
    let mut game = Game::new();
    let ((cart, id), player) = (game.spawn(Cart::default()), game.player);
    game.sets().carts.give(id, player).unwrap();
    game.until(|client| client.world().non_send::<KeepClient>().carts.owns(id));

    game.views().carts.update(id, |cart| cart.load(3)).unwrap();
    game.server.world_mut().get_mut::<Cart>(cart).unwrap().paint = 4;
    game.steps(4);
    assert_eq!(game.server.world().get(cart), Some(&Cart { load: 3, paint: 4 }));
    assert_eq!(all::<Cart>(&mut game.client), [Cart { load: 3, paint: 4 }]);

    game.sets().carts.remove(id).unwrap();
    game.steps(4);
    assert_eq!(game.server.world().get::<Cart>(cart), None);
    assert!(game.sets().carts.is_empty() && all::<Remote>(&mut game.client).is_empty());
}

#[test]
fn a_follower_is_seen_with_its_holder_on_a_grid_and_leads_to_its_entity() {
    let mut game = Game::new();
    game.sets().knights.on_grid_as_viewers(Grid::new(10.0, 10.0), |knight| [knight.x, 0.0]);
    let [(own, id), (_, near), (_, far)] = [0.0, 5.0, 500.0].map(|x| game.spawn(Knight { x, wounds: 0 }));
    let player = game.player;
    game.sets().knights.control(player, id).unwrap();
    let holders = [id, near, far].map(|id| game.sets().knights.reference(id).unwrap());
    let bows = holders.map(|holder| game.spawn(Bow { holder, arrows: Some(9) }).1);
    game.until(|client| all::<Knight>(client).len() == 2 && all::<Bow>(client).len() == 2);

    let world = game.client.world();
    let (ids, views) = (world.resource::<ClientIds>(), world.non_send::<KeepClient>());
    for (bow, holder, arrows) in [(bows[0], id, Some(9)), (bows[1], near, None)] {
        let bow = world.get::<Bow>(ids.entity(bow).unwrap()).unwrap();
        assert_eq!((ids.resolve(&views.knights, bow.holder), bow.arrows), (Some(ids.entity(holder).unwrap()), arrows));
    }
    let world = game.server.world();
    assert_eq!(world.resource::<ServerIds>().resolve(&world.non_send::<KeepServer>().knights, holders[0]), Some(own));
}

#[test]
fn a_smooth_record_follows_its_routing_key() {
    let mut game = Game::new();
    game.sets().buoys.audience(Bay(1), To::All);
    let (buoy, _) = game.spawn((Buoy { code: 1 }, Bay(1)));
    game.until(|client| all::<Buoy>(client) == [Buoy { code: 1 }]);
    game.server.world_mut().entity_mut(buoy).insert(Bay(2));
    game.until(|client| all::<Remote>(client).is_empty());
}

#[test]
fn an_interpolated_record_that_takes_an_id_again_is_a_new_entity_and_a_reference_never_leads_to_the_old_one() {
    let mut game = Game::new();
    let rock = |client: &App| client.world().resource::<ClientIds>().entity_with::<Rock>(1);
    game.sets().rocks.add(1, Rock { size: 1 }).unwrap();
    game.until(|client| rock(client).is_some());
    let first = rock(&game.client);

    let sets = game.sets();
    sets.rocks.remove(1).unwrap();
    sets.rocks.add(1, Rock { size: 2 }).unwrap();
    sets.banners.add(1, Banner { post: sets.rocks.reference(1).unwrap() }).unwrap();
    game.until(|client| {
        let (ids, views) = (client.world().resource::<ClientIds>(), client.world().non_send::<KeepClient>());
        let post = views.banners.get(1).and_then(|banner| ids.resolve(&views.rocks, banner.post));
        assert_ne!(post, first);
        post.is_some()
    });
    assert_eq!((all::<Rock>(&mut game.client), all::<Remote>(&mut game.client).len()), (vec![Rock { size: 2 }], 1));
}

#[test]
fn an_object_that_a_client_spawns_is_one_entity_from_then_on() {
    let mut game = Game::new();
    let id = game.views().rocks.spawn(Rock { size: 1 }).unwrap();
    game.client.update();
    let entity = game.client.world().resource::<ClientIds>().entity_with::<Rock>(id).unwrap();
    game.views().rocks.update(id, |rock| rock.size(2)).unwrap();
    game.until(|client| client.world().non_send::<KeepClient>().rocks.drawn().get(id) == Some(&Rock { size: 2 }));
    assert_eq!(game.client.world().get(entity), Some(&Rock { size: 2 }));
}
