//! Each player is a moon that circles a planet, with fuel that only it can see. There is no window: clients print.
//!
//! ```sh
//! cargo run --example orbits                # a server for this machine, which prints its ticket
//! cargo run --example orbits -- TICKET      # a player
//! cargo run --example orbits -- --check     # a server and two players, for a few seconds
//! ```

use bevy_app::{ScheduleRunnerPlugin, prelude::*};
use bevy_ecs::prelude::*;
use bevy_time::{Time, TimePlugin, common_conditions::on_timer};
use lync::motion::Smooth;
use lync::prelude::*;
use lync_bevy::prelude::*;
use std::time::{Duration, Instant};

#[replicate]
#[derive(Component, Clone, Debug)]
struct Moon {
    #[lync(quant(-16.0..=16.0, step = 0.01), newest, linear)]
    pos: [f32; 2],
}

#[replicate]
#[derive(Component, Clone, Debug)]
struct Tank {
    #[lync(key)]
    pilot: ClientId,
    fuel: u16,
}

#[schema]
struct Orbits {
    moons: Smooth<Moon>,
    tanks: Set<Tank>,
}

const RADIUS: f32 = 10.0;
const FRAME: Duration = Duration::from_millis(8);

fn server() -> Result<(App, String)> {
    let mut app = App::new();
    app.add_plugins((TimePlugin, ScheduleRunnerPlugin::default()))
        .add_plugins(ServerPlugin::<Orbits>::default().mirror(|game| &mut game.moons).mirror(|game| &mut game.tanks))
        .add_systems(FixedUpdate, (seat, fly));
    let ticket = app.world_mut().non_send_mut::<OrbitsServer>().listen("127.0.0.1:0")?.ticket().to_string();
    Ok((app, ticket))
}

fn seat(
    mut events: MessageReader<Lync<ServerEvent>>,
    mut server: NonSendMut<OrbitsServer>,
    mut commands: Commands,
    tanks: Query<(Entity, &Tank)>,
) {
    for Lync(event) in events.read() {
        if let ServerEvent::Joined { client, .. } = *event {
            server.tanks.audience(client, client);
            commands.spawn((Moon { pos: [RADIUS, 0.0] }, Tank { pilot: client, fuel: u16::MAX }));
        }
    }
    for (moon, _) in tanks.iter().filter(|(_, tank)| !server.is_connected(tank.pilot)) {
        commands.entity(moon).despawn();
    }
}

fn fly(time: Res<Time>, moons: Query<(&mut Moon, &mut Tank)>) {
    for (mut moon, mut tank) in moons {
        let angle = moon.pos[1].atan2(moon.pos[0]) + time.delta_secs();
        moon.pos = [RADIUS * angle.cos(), RADIUS * angle.sin()];
        tank.fuel = tank.fuel.saturating_sub(1);
    }
}

fn player(ticket: &str) -> Result<App> {
    let mut app = App::new();
    app.add_plugins((TimePlugin, ScheduleRunnerPlugin::run_loop(FRAME)))
        .add_plugins(ClientPlugin::<Orbits>::new().mirror(|game| &mut game.moons).mirror(|game| &mut game.tanks))
        .add_systems(Update, (print.run_if(on_timer(Duration::from_secs(1))), quit));
    app.world_mut().non_send_mut::<OrbitsClient>().connect(ticket)?;
    Ok(app)
}

fn print(moons: Query<(&NetId, &Moon, Option<&Tank>)>) {
    for (id, Moon { pos: [x, y] }, tank) in moons {
        let fuel = tank.map(|tank| format!(": yours, with {} fuel", tank.fuel)).unwrap_or_default();
        println!("moon {} at {x:.1}, {y:.1}{fuel}", id.get());
    }
}

fn quit(mut events: MessageReader<Lync<ClientEvent>>, mut exit: MessageWriter<AppExit>) {
    for Lync(event) in events.read() {
        if let ClientEvent::Disconnected { reason } = event {
            eprintln!("{reason}");
            exit.write(AppExit::error());
        }
    }
}

/// What a player's entities show: how many moons, how many of them have flown a good way, and whose tanks.
fn sky(player: &mut App) -> (usize, usize, Vec<ClientId>) {
    let world = player.world_mut();
    let moons: Vec<_> = world.query::<&Moon>().iter(world).map(|moon| moon.pos).collect();
    let flown = moons.iter().filter(|[x, y]| *x < 0.0 && (x.hypot(*y) - RADIUS).abs() < 0.5).count();
    let pilots = world.query_filtered::<&Tank, With<Moon>>().iter(world).map(|tank| tank.pilot).collect();
    (moons.len(), flown, pilots)
}

/// Runs the apps until each player sees so many moons, all under way, and no tank but its own.
fn expect(server: &mut App, players: &mut [App], moons: usize) -> Result {
    let deadline = Instant::now() + Duration::from_secs(20);
    loop {
        server.update();
        players.iter_mut().for_each(App::update);
        let mut wrong = players.iter_mut().filter_map(|player| {
            let own = Vec::from_iter(player.world().non_send::<OrbitsClient>().id());
            Some(sky(player)).filter(|sky| *sky != (moons, moons, own))
        });
        match wrong.next() {
            None => return Ok(()),
            Some(sky) if Instant::now() > deadline => return Err(format!("expected {moons} moons: {sky:?}").into()),
            Some(_) => std::thread::sleep(FRAME),
        }
    }
}

fn check() -> Result {
    let (mut server, ticket) = server()?;
    let (mut players, start) = ([player(&ticket)?, player(&ticket)?], Instant::now());
    expect(&mut server, &mut players, 2)?;
    players[1].world_mut().write_message(AppExit::Success);
    players[1].update();
    expect(&mut server, &mut players[..1], 1)?;
    let bytes = players[0].world().non_send::<OrbitsClient>().bytes_received();
    println!("2 moons flew, each tank stayed private, and 1 left: {bytes} bytes in {:.1?}", start.elapsed());
    Ok(())
}

fn run(argument: Option<&str>) -> Result<AppExit> {
    match argument {
        Some("--check") => check().map(|()| AppExit::Success),
        Some(ticket) => Ok(player(ticket)?.run()),
        None => {
            let (mut app, ticket) = server()?;
            println!("{ticket}");
            Ok(app.run())
        }
    }
}

fn main() -> AppExit {
    run(std::env::args().nth(1).as_deref()).unwrap_or_else(|error| {
        eprintln!("{error}");
        AppExit::error()
    })
}
