//! A predicted world whose records are entities on both sides.

use crate::far::{Far, config, entities};
use crate::*;
use lync::motion::Input;
use lync::rollback::{Bodies, Cloned, EffectEvent, EffectStatus, PredictedWorld, RecordEffect};
use lync::rollback::{Simulate, World, WorldStep};

macro_rules! bodies {
    ($($name:ident)*) => {$(
        #[replicate]
        #[derive(Component, Clone, Debug, Default, PartialEq)]
        struct $name {
            #[lync(quant(0.0..=1000.0, step = 0.01), newest, linear)]
            x: f32,
        }
    )*};
}
bodies!(Tank Shell Crater Paint);

#[derive(Codec, Clone, Copy, Debug, Default, PartialEq, Resource)]
struct Keys {
    drive: bool,
    fire: bool,
}

#[derive(World)]
struct Field {
    tanks: Bodies<Tank>,
    shells: Bodies<Shell>,
    craters: Bodies<Crater>,
}

/// A shell flies for this many ticks.
const RANGE: f32 = 60.0;

impl Simulate for Field {
    type Input = Keys;
    type Effect = ();
    /// Whether the guns are jammed.
    type External = Cloned<bool>;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        self.shells.iter_mut().for_each(|(_, shell)| shell.x += 1.0);
        let landed = self.shells.iter_mut().filter(|(_, shell)| shell.x >= RANGE);
        for id in Vec::from_iter(landed.map(|(id, _)| id)) {
            self.shells.remove(id);
            self.craters.insert(Crater { x: RANGE });
        }
        for input in step.inputs() {
            let Some((id, tank)) = self.tanks.driven_mut(input) else { continue };
            tank.x += f32::from(u8::from(input.drive));
            if input.pressed(|keys| keys.fire) && !step.external.0 {
                step.spawn(&mut self.shells, input, Shell::default());
                step.emit(&self.tanks, id, ());
            }
        }
    }
}

#[schema]
struct War {
    field: PredictedWorld<Field>,
    paint: Set<Paint>,
}

type Bang = Lync<EffectEvent<RecordEffect<()>>>;

/// What ordinary systems have read.
#[derive(Resource, Default)]
struct Log {
    shots: usize,
    bangs: Vec<EffectStatus>,
}

fn welcome(mut events: MessageReader<Lync<ServerEvent>>, mut server: NonSendMut<WarServer>) {
    for Lync(event) in events.read() {
        if let ServerEvent::Joined { client, .. } = *event {
            server.field.tanks.spawn(client, Tank::default()).unwrap();
        }
    }
}

fn server_plugin() -> ServerPlugin<War> {
    ServerPlugin::<War>::new(config())
        .mirror(|server| &mut server.field.tanks)
        .mirror(|server| &mut server.field.shells)
        .mirror(|server| &mut server.field.craters)
        .mirror(|server| &mut server.paint)
}

fn war_with(plugin: ServerPlugin<War>) -> Far<War> {
    let mut server = app(plugin);
    server.init_resource::<Log>().add_systems(FixedUpdate, welcome);
    let mut client = app(ClientPlugin::<War>::new()
        .mirror(|client| &mut client.field.tanks)
        .mirror(|client| &mut client.field.shells)
        .mirror(|client| &mut client.field.craters)
        .mirror(|client| &mut client.paint)
        .poll(|client| client.field.effects()));
    let steer = |mut client: NonSendMut<WarClient>, keys: Res<Keys>| client.field.input(&keys).unwrap();
    let listen = |mut bangs: MessageReader<Bang>, mut log: ResMut<Log>| {
        log.bangs.extend(bangs.read().map(|Lync(bang)| bang.status));
    };
    client.init_resource::<Keys>().init_resource::<Log>().add_systems(Update, steer).add_systems(Last, listen);
    Far::new(server, client, 0.0)
}

fn war() -> Far<War> {
    let mut far = war_with(server_plugin().poll(|server| server.field.step()));
    far.server.add_systems(FixedUpdate, |mut inputs: MessageReader<Lync<Input<Keys>>>, mut log: ResMut<Log>| {
        log.shots += inputs.read().filter(|Lync(input)| input.pressed(|keys| keys.fire)).count();
    });
    far
}

/// Fires, and returns the shell's id and entity, which must be there at the end of the frame that predicts it.
fn fire(far: &mut Far<War>) -> (i64, Entity) {
    far.client.insert_resource(Keys { fire: true, drive: false });
    for _ in 0..2 {
        if far.views().field.shells.is_empty() {
            far.run(1);
        }
    }
    far.client.insert_resource(Keys::default());
    let [(id, entity, _)] = entities::<Shell>(&mut far.client)[..] else { panic!("no shell in the frame of its shot") };
    assert_eq!(far.client.world().resource::<Log>().bangs, [EffectStatus::Fired]);
    (id, entity)
}

#[test]
fn a_predicted_spawn_is_an_entity_at_once_and_keeps_it_when_the_servers_arrives() {
    let mut far = war();
    let (id, entity) = fire(&mut far);
    assert!(entities::<Shell>(&mut far.server).is_empty());
    for _ in 0..40 {
        far.run(1);
        let drawn = far.views().field.shells.get(id).unwrap().clone();
        assert_eq!(entities::<Shell>(&mut far.client), [(id, entity, drawn)]);
    }
    let stepped = far.sets().field.shells.get(id).unwrap().clone();
    let [(on_server, original, ref shell)] = entities::<Shell>(&mut far.server)[..] else { panic!("no one shell") };
    assert_eq!((on_server, shell), (id, &stepped));
    assert_eq!(far.server.world().resource::<Log>().shots, 1);

    far.run(90);
    assert!(far.client.world().get_entity(entity).is_err() && far.server.world().get_entity(original).is_err());
    assert_eq!(far.client.world().resource::<Log>().bangs, [EffectStatus::Fired, EffectStatus::Confirmed]);
}

#[test]
fn a_spawn_that_the_server_refuses_is_despawned() {
    let mut far = war();
    far.sets().field.external.0 = true;
    let (_, entity) = fire(&mut far);
    far.run(40);
    assert!(far.client.world().get_entity(entity).is_err());
    assert_eq!(all::<Remote>(&mut far.client).len(), 1);
    assert_eq!(far.client.world().resource::<Log>().bangs, [EffectStatus::Fired, EffectStatus::Cancelled]);
}

#[test]
fn records_that_sets_number_themselves_are_separate_entities_and_can_have_other_components() {
    // Here the flush steps the world.
    let mut far = war_with(server_plugin());
    fire(&mut far);
    far.run(120);
    let [(_, crater, _)] = entities::<Crater>(&mut far.server)[..] else { panic!("no one crater") };
    far.server.world_mut().entity_mut(crater).insert(Paint { x: 3.0 });
    far.run(30);
    for app in [&mut far.server, &mut far.client] {
        let (tanks, craters, paint) = (entities::<Tank>(app), entities::<Crater>(app), entities::<Paint>(app));
        assert_eq!((tanks.len(), craters.len()), (1, 1));
        assert!(tanks[0].1 != craters[0].1 && paint[0].1 == craters[0].1);
    }

    // One is added in the very tick in which a system clears the other away.
    far.server.world_mut().despawn(crater);
    far.sets().field.craters.insert(Crater { x: 5.0 }).unwrap();
    far.run(60);
    for app in [&mut far.server, &mut far.client] {
        assert_eq!(Vec::from_iter(entities::<Crater>(app).iter().map(|(.., crater)| crater.x)), [5.0]);
        assert!(entities::<Paint>(app).is_empty());
    }
}

#[test]
fn the_step_moves_an_entity_that_a_system_spawned_and_a_systems_write_corrects_the_prediction() {
    let mut far = war();
    let shell = far.server.world_mut().spawn(Shell { x: 0.0 }).id();
    far.client.insert_resource(Keys { drive: true, fire: false });
    far.run(30);
    assert_eq!(far.server.world().get::<Shell>(shell), Some(&Shell { x: 29.0 }));
    assert_eq!(entities::<Shell>(&mut far.client).len(), 1);
    let [(_, tank, Tank { x })] = entities::<Tank>(&mut far.server)[..] else { panic!("no one tank") };
    assert!(x > 10.0 && entities::<Tank>(&mut far.client)[0].2.x > x, "the player is ahead of the server");

    far.client.insert_resource(Keys::default());
    far.run(30);
    far.server.world_mut().entity_mut(tank).insert((Tank { x: 500.0 }, Jump));
    far.run(30);
    assert!((entities::<Tank>(&mut far.client)[0].2.x - 500.0).abs() < 0.01);
    assert!(far.server.world().get::<Shell>(shell).is_none() && far.server.world().get_entity(shell).is_ok());
}

#[test]
fn a_host_who_plays_has_an_original_and_a_copy_of_each_record() {
    let client = ClientPlugin::<War>::new().mirror(|client| &mut client.field.tanks);
    let mut host = app((server_plugin(), client));
    host.add_systems(FixedUpdate, welcome);
    let transport = host.world_mut().non_send_mut::<WarServer>().local_transport();
    host.world_mut().non_send_mut::<WarClient>().attach(transport);
    crate::motion::run_until(&mut App::new(), &mut host, |host| all::<Tank>(host).len() == 1);
    let tanks = entities::<Tank>(&mut host);
    assert!(tanks.len() == 2 && tanks[0].0 == tanks[1].0);
}
