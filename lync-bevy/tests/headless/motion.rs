//! Entries whose values are drawn between ticks, or ahead of them.

use crate::*;
use lync::motion::{Predict, Predicted, Smooth, Step};

#[replicate]
#[derive(Component, Clone, Debug, Default)]
struct Ball {
    #[lync(quant(0.0..=1000.0, step = 0.01), newest, linear)]
    x: f32,
}

#[replicate]
#[derive(Component, Clone, Debug, Default)]
struct Runner {
    #[lync(quant(0.0..=1000.0, step = 0.01), newest, linear)]
    x: f32,
}

impl Predict for Runner {
    type Input = bool;

    fn step(&mut self, step: Step<bool>) {
        self.x += f32::from(u8::from(**step.input));
    }
}

#[schema]
struct Pitch {
    balls: Smooth<Ball>,
    runners: Predicted<Runner>,
}

fn referee(mut server: NonSendMut<PitchServer>, mut events: MessageReader<Lync<ServerEvent>>, balls: Query<&mut Ball>) {
    for Lync(event) in events.read() {
        if let ServerEvent::Joined { client, .. } = *event {
            server.runners.spawn(client, Runner::default()).unwrap();
        }
    }
    server.runners.step().for_each(drop);
    balls.into_iter().for_each(|mut ball| ball.x += 1.0);
}

#[test]
fn entities_hold_what_is_to_be_drawn() {
    let mut server = app(ServerPlugin::<Pitch>::default().mirror(|server| &mut server.balls));
    let mut client = app(ClientPlugin::<Pitch>::new().mirror(|game| &mut game.balls).spawn(|game| &mut game.runners));
    server.add_systems(FixedUpdate, referee);
    client.add_systems(Update, |mut client: NonSendMut<PitchClient>| client.runners.input(&true).unwrap());
    let transport = server.world_mut().non_send_mut::<PitchServer>().local_transport();
    client.world_mut().non_send_mut::<PitchClient>().attach(transport);
    let ball = server.world_mut().spawn(Ball::default()).id();

    run_until(&mut server, &mut client, |client| {
        all::<Ball>(client).iter().any(|ball| ball.x > 10.0) && all::<Runner>(client).iter().any(|me| me.x > 10.0)
    });
    let drawn = all::<Ball>(&mut client)[0].x;
    let balls = &client.world().non_send::<PitchClient>().balls;
    assert_eq!(balls.iter().map(|(_, ball)| ball.x).collect::<Vec<_>>(), [drawn]);
    assert_eq!(all::<Remote>(&mut client).len(), 2);

    server.world_mut().despawn(ball);
    run_until(&mut server, &mut client, |client| all::<Remote>(client).len() == 1);
    assert_eq!(all::<Runner>(&mut client).len(), 1);
}

#[test]
fn a_resting_entity_comes_back_if_despawned_and_catches_up_on_frames_that_were_missed() {
    let mut server = app(ServerPlugin::<Pitch>::default());
    let mut client = app(ClientPlugin::<Pitch>::new().spawn(|game| &mut game.balls));
    let mut game = server.world_mut().non_send_mut::<PitchServer>();
    client.world_mut().non_send_mut::<PitchClient>().attach(game.local_transport());
    (1..=2).for_each(|id| game.balls.add(id, Ball::default()).unwrap());
    let is_still = |client: &App| client.world().non_send::<PitchClient>().balls.redrawn().count() == 0;
    run_until(&mut server, &mut client, |client| all::<Ball>(client).len() == 2 && is_still(client));

    let copy = client.world().resource::<ClientIds>().entity_with::<Ball>(1).unwrap();
    client.world_mut().despawn(copy);
    client.update();
    assert_eq!(all::<Ball>(&mut client).len(), 2);

    let mut game = server.world_mut().non_send_mut::<PitchServer>();
    game.balls.remove(1).and_then(|_| game.balls.update(2, |ball| ball.x(5.0))).unwrap();
    run_until(&mut server, &mut App::new(), |_| {
        let mut game = client.world_mut().non_send_mut::<PitchClient>();
        game.receive();
        game.flush();
        game.balls.get(2).unwrap().x == 5.0 && is_still(&client)
    });
    client.update();
    assert_eq!(all::<Ball>(&mut client).iter().map(|ball| ball.x).collect::<Vec<_>>(), [5.0]);
}

/// In real time, which is what a client inside the process draws by.
pub fn run_until(server: &mut App, client: &mut App, mut done: impl FnMut(&mut App) -> bool) {
    let finished = (0..600).any(|_| {
        std::thread::sleep(Config::default().tick_period());
        server.update();
        client.update();
        done(client)
    });
    assert!(finished);
}
