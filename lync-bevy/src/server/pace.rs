//! Keeps the fixed step at the server's rate in real time, without spinning between steps.

use bevy_app::{App, Last, RunFixedMainLoop, RunFixedMainLoopSystems, RunMode, ScheduleRunnerPlugin};
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Real, Time, TimeUpdateStrategy, Virtual};

/// The game's own virtual time, while the fixed steps run on another.
#[derive(Resource, Default)]
struct SetAside(Option<Time<Virtual>>);

pub(super) fn plugin(app: &mut App) {
    let systems = (
        step_in_real_time
            .after(RunFixedMainLoopSystems::BeforeFixedMainLoop)
            .before(RunFixedMainLoopSystems::FixedMainLoop),
        restore_speed.after(RunFixedMainLoopSystems::FixedMainLoop).before(RunFixedMainLoopSystems::AfterFixedMainLoop),
    );
    app.init_resource::<SetAside>().add_systems(RunFixedMainLoop, systems);
}

/// Bevy runs as many fixed steps as virtual time has advanced by. Clients keep time by the tick, so slow motion must
/// not reach it. Only a pause does.
fn step_in_real_time(real: Res<Time<Real>>, mut game: ResMut<Time<Virtual>>, mut set_aside: ResMut<SetAside>) {
    let delta = real.delta().min(game.max_delta());
    if game.delta() != delta && !game.was_paused() {
        let mut unscaled = Time::new_with(*game.context());
        unscaled.advance_to(game.elapsed().saturating_sub(delta));
        unscaled.advance_by(delta);
        set_aside.0 = Some(std::mem::replace(&mut game, unscaled));
    }
}

fn restore_speed(mut time: ResMut<Time>, mut game: ResMut<Time<Virtual>>, mut set_aside: ResMut<SetAside>) {
    if let Some(mut original) = set_aside.0.take() {
        // A fixed step may have paused the game, or changed its speed.
        *original.context_mut() = *game.context();
        *game = original;
        *time = game.as_generic();
    }
}

/// `MinimalPlugins` begins each frame as soon as the last has ended. Any other runner has a pace of its own.
pub(super) fn rest_if_spinning(app: &mut App) {
    let is_spinning = |runner: &&ScheduleRunnerPlugin| matches!(runner.run_mode, RunMode::Loop { wait: None });
    if app.get_added_plugins().iter().any(is_spinning) {
        app.add_systems(Last, rest);
    }
}

/// Sleeps until the next fixed step is due.
fn rest(real: Res<Time<Real>>, game: Res<Time<Virtual>>, fixed: Res<Time<Fixed>>, strategy: Res<TimeUpdateStrategy>) {
    let (TimeUpdateStrategy::Automatic, Some(frame_began)) = (&*strategy, real.last_update()) else { return };
    let until_step =
        if game.was_paused() { fixed.timestep() } else { fixed.timestep().saturating_sub(fixed.overstep()) };
    bevy_platform::thread::sleep(until_step.saturating_sub(frame_began.elapsed()));
}
