//! The game, as lightyear's examples write one: a predicted component, and the step in `FixedUpdate`.

use std::hint::black_box;

use bench_driver::rollback::{Kick, Motion, TOLERANCE};
use bevy::ecs::entity::MapEntities;
use bevy::prelude::*;
use lightyear::prelude::client::input::InputSystems;
use lightyear::prelude::input::native::{ActionState, InputMarker, InputPlugin};
use lightyear::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Index(u32);

/// lightyear keeps a history for each component, so one for both properties is faster than one for each.
#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    pub pos: Vec3,
    pub vel: Vec3,
}

#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
struct Buttons(u8);

/// The buttons that the player holds in this frame.
#[derive(Resource, Default)]
pub struct Held(pub u8);

/// How many times the step has moved a body.
#[derive(Resource, Default)]
pub struct Moves(pub u64);

#[derive(Resource, Default)]
pub struct Kicks(pub Vec<Kick>);

/// The server's bodies, by index.
#[derive(Resource, Default)]
struct Bodies(Vec<Entity>);

impl MapEntities for Buttons {
    fn map_entities<M: EntityMapper>(&mut self, _: &mut M) {}
}

impl Diffable for Body {
    fn base_value() -> Self {
        Self::default()
    }

    fn diff(&self, new: &Self) -> Self {
        Self { pos: new.pos - self.pos, vel: Vec3::ZERO }
    }

    fn apply_diff(&mut self, difference: &Self) {
        self.pos += difference.pos;
    }
}

fn between(start: Body, end: Body, share: f32) -> Body {
    Body { pos: start.pos.lerp(end.pos, share), ..end }
}

/// If it `is_smooth`, positions are drawn between ticks and their errors fade, as Lync's always do.
pub fn protocol(app: &mut App, is_smooth: bool) {
    app.add_plugins(InputPlugin::<Buttons>::default()).init_resource::<Moves>();
    app.component::<Index>().replicate();
    let body = app.component::<Body>().replicate().predict().with_rollback_condition(|one, other| {
        !one.pos.abs_diff_eq(other.pos, TOLERANCE) || !one.vel.abs_diff_eq(other.vel, TOLERANCE)
    });
    if is_smooth {
        body.add_correction_fn::<Body>(between);
        app.interpolate_with::<Body>(InterpolationFns::interpolate(between));
    }
}

pub fn server(app: &mut App) {
    app.init_resource::<Kicks>().init_resource::<Bodies>().add_systems(FixedUpdate, (step, kick).chain());
}

pub fn client(app: &mut App) {
    app.init_resource::<Held>().add_observer(drive);
    app.add_systems(FixedPreUpdate, give_input.in_set(InputSystems::WriteClientInputs));
    app.add_systems(FixedUpdate, step).add_systems(Last, draw);
}

/// The client at the end of `link` drives the first body.
pub fn spawn(world: &mut World, bodies: &[Motion], link: Entity) {
    let body = |(index, body): (u32, &Motion)| {
        let targets = (Replicate::to_clients(NetworkTarget::All), PredictionTarget::to_clients(NetworkTarget::All));
        world.spawn((Index(index), Body { pos: body.pos.into(), vel: body.vel.into() }, targets)).id()
    };
    let bodies: Vec<_> = (0..).zip(bodies).map(body).collect();
    world.entity_mut(bodies[0]).insert(ControlledBy { owner: link, lifetime: Lifetime::default() });
    world.insert_resource(Bodies(bodies));
}

fn drive(added: On<Add<Controlled>>, mut commands: Commands) {
    commands.entity(added.entity).insert(InputMarker::<Buttons>::default());
}

fn give_input(held: Res<Held>, mut action: Single<&mut ActionState<Buttons>, With<InputMarker<Buttons>>>) {
    action.0 = Buttons(held.0);
}

fn step(mut bodies: Query<&mut Body>, mut moves: ResMut<Moves>) {
    for mut body in &mut bodies {
        let next = Motion { pos: body.pos.into(), vel: body.vel.into() }.stepped();
        *body = Body { pos: next.pos.into(), vel: next.vel.into() };
        moves.0 += 1;
    }
}

fn kick(kicks: Res<Kicks>, entities: Res<Bodies>, mut bodies: Query<&mut Body>) -> Result {
    for &(index, vel) in &kicks.0 {
        bodies.get_mut(entities.0[index])?.vel = vel.into();
    }
    Ok(())
}

fn draw(bodies: Query<&Body>) {
    black_box(bodies.iter().map(|body| body.pos.x).sum::<f32>());
}
