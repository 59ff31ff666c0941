//! When the plugins run, and what they tell.

use crate::*;
use bevy_time::{Fixed, Time, Virtual};
use std::time::Duration;

#[test]
fn both_sides_hear_of_a_connection_and_its_end() {
    let mut pair = Pair { server: app(server_plugin()), client: app(client_plugin()) };
    let transport = pair.sets().local_transport();
    pair.views().attach(transport);
    let (mut on_server, mut on_client) = (Vec::new(), Vec::new());
    for frame in 0..8 {
        if frame == 5 {
            pair.client.world_mut().write_message(AppExit::Success);
        }
        pair.step();
        on_server.extend(messages(&mut pair.server).into_iter().map(|Lync::<ServerEvent>(event)| event));
        on_client.extend(messages(&mut pair.client).into_iter().map(|Lync::<ClientEvent>(event)| event));
    }
    use {ClientEvent::*, ServerEvent::*};
    assert!(matches!(on_server[..], [Joined { .. }, Left { reason: Reason::Quit, .. }]), "{on_server:?}");
    assert!(matches!(on_client[..], [Connected { .. }, Synced, Disconnected { .. }]), "{on_client:?}");
}

#[test]
fn the_server_ticks_at_its_own_rate_and_misses_no_despawn_between_ticks() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    pair.server.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(2)));
    pair.edit(entity).despawn();
    let first = pair.sets().tick();
    (0..501).for_each(|_| pair.step());
    assert_eq!(pair.sets().tick(), first + u64::from(Config::default().tick_hz));
    assert_eq!(pair.remotes(), 0);
}

#[test]
fn the_speed_of_virtual_time_does_not_reach_the_ticks_but_a_pause_does() {
    for (speed, ticks) in [(0.25, 60), (3.0, 60), (0.0, 0)] {
        let mut app = app(server_plugin());
        app.world_mut().resource_mut::<Time<Virtual>>().set_relative_speed(speed);
        let first = app.world().non_send::<SeaServer>().tick();
        (0..60).for_each(|_| app.update());
        assert_eq!(app.world().non_send::<SeaServer>().tick(), first + ticks);
        assert!((app.world().resource::<Time>().elapsed_secs() - 2.0 * speed).abs() < 1e-3, "the game keeps its speed");
    }
}

#[test]
fn a_server_under_minimal_plugins_rests_between_its_ticks() {
    let mut app = App::new();
    app.add_plugins((TimePlugin, bevy_app::ScheduleRunnerPlugin::default(), server_plugin()));
    app.add_systems(Update, |server: NonSend<SeaServer>, mut frames: Local<u8>, mut exit: MessageWriter<AppExit>| {
        *frames += 1;
        if server.tick() >= Config::default().first_tick + 10 {
            exit.write(AppExit::Success);
        } else if *frames > 30 {
            exit.write(AppExit::error());
        }
    });
    assert_eq!(app.run(), AppExit::Success);
}

#[test]
fn an_exit_between_ticks_sends_the_last_changes_and_says_goodbye() {
    let mut pair = Pair::new();
    let entity = pair.spawn(ship(1));
    pair.server.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO));
    pair.edit(entity).insert(ship(2));
    pair.server.world_mut().write_message(AppExit::Success);
    pair.step();
    assert_eq!(pair.seen(entity), Some(&ship(2)));
    assert_eq!(pair.views().ended_by(), Some(&Reason::ShutDown));
}

#[test]
fn a_host_who_plays_does_not_send_its_own_copies() {
    let mut host = app((server_plugin(), client_plugin()));
    let transport = host.world_mut().non_send_mut::<SeaServer>().local_transport();
    host.world_mut().non_send_mut::<SeaClient>().attach(transport);
    let entity = host.world_mut().spawn(ship(1)).id();
    (0..10).for_each(|_| host.update());
    assert_eq!(all::<Ship>(&mut host), [ship(1)]);
    assert_eq!(host.world().non_send::<SeaServer>().ships.len(), 1);
    let id = host.world().get::<NetId>(entity).unwrap().get();
    assert_eq!(host.world().resource::<ServerIds>().entity(id), Some(entity));
}

#[test]
fn an_app_that_paces_itself_needs_no_clock() {
    let mut app = App::new();
    app.world_mut().spawn(ship(1));
    app.add_plugins(server_plugin().in_schedules(PreUpdate, PostUpdate)).update();
    let server = app.world().non_send::<SeaServer>();
    assert_eq!((server.ships.len(), server.tick()), (1, Config::default().first_tick + 1));
}

#[test]
#[should_panic = "needs `TimePlugin`"]
fn a_server_that_would_never_tick_says_so() {
    App::new().add_plugins(server_plugin()).update();
}

#[test]
#[should_panic = "runs at 50.0 Hz, but `Config::tick_hz` is 30"]
fn a_fixed_rate_that_is_not_the_tick_rate_is_refused() {
    App::new().insert_resource(Time::<Fixed>::from_hz(50.0)).add_plugins((TimePlugin, server_plugin())).update();
}

#[test]
#[should_panic = "`Ship` is mirrored twice"]
fn a_component_cannot_be_mirrored_twice() {
    App::new().add_plugins(server_plugin().mirror(|server| &mut server.ships));
}
