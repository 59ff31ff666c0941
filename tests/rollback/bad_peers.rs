//! Bytes that no honest peer sends.

use crate::game::*;
use lync::codec::Describer;
use lync::entry::{ClientEntry, ClientPipe, Entry, Pipe, ServerEntry, ServerPipe, Way};
use lync::motion::{InputSender, Inputs, PlayerInputs};
use lync::prelude::*;
use lync::rollback::{PredictedWorld, World};

/// Has the description and the parts of the game's world, and lets a test write its reports.
struct Forger;
struct ForgerServer {
    inputs: PlayerInputs<Keys>,
    pipe: ServerPipe,
    sets: PitchSets,
}
struct ForgerClient {
    inputs: InputSender<Keys>,
    pipe: ClientPipe,
    views: PitchViews,
}

impl Entry for Forger {
    type Server = ForgerServer;
    type Client = ForgerClient;

    fn describe(describer: &mut Describer) {
        PredictedWorld::<Pitch>::describe(describer);
    }

    fn server(config: &Config) -> ForgerServer {
        ForgerServer { inputs: Inputs::server(config), pipe: Pipe::server(config), sets: Pitch::new_sets(config) }
    }

    fn client() -> ForgerClient {
        ForgerClient { inputs: Inputs::client(), pipe: Pipe::client(), views: Pitch::new_views() }
    }
}

impl ServerEntry for ForgerServer {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ServerEntry)) {
        visit(&mut self.inputs);
        visit(&mut self.pipe);
        Pitch::sets(&mut self.sets).for_each(|set| visit(set));
    }
}

impl ClientEntry for ForgerClient {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {
        visit(&mut self.inputs);
        visit(&mut self.pipe);
        Pitch::views(&mut self.views).for_each(|view| visit(view));
    }
}

#[schema]
struct Forged {
    pitch: Forger,
}

#[test]
fn a_client_whose_picks_make_no_sense_is_dropped() {
    let (mut server, mut client) = (GameServer::new(config()), ForgedClient::new());
    client.attach(server.local_transport());
    for _ in 0..10 {
        client.receive();
        if client.is_synced() {
            client.pitch.pipe.send(Way::Reliable, &[0]).unwrap();
        }
        client.flush();
        server.receive();
        server.events().for_each(drop);
        server.flush();
    }
    assert!(matches!(client.ended_by(), Some(Reason::Protocol(_))), "{:?}", client.ended_by());
}

#[test]
fn random_reports_and_effects_never_cause_a_panic() {
    let (mut rng, mut refused, mut predicted) = (fastrand::Rng::with_seed(1), 0, 0);
    for _ in 0..300 {
        let (mut server, mut client) = (ForgedServer::new(config()), GameClient::new());
        client.attach(server.local_transport());
        let car = server.pitch.sets.cars.insert(Car::default()).unwrap();
        server.pitch.sets.cars.audience(car, To::All);
        let mut keys = Keys::default();
        for _ in 0..20 {
            server.receive();
            let bytes = Vec::from_iter((0..rng.usize(1..40)).map(|_| rng.u8(..)));
            let way = if rng.u8(..8) == 0 { Way::Urgent } else { Way::Lossy };
            server.pitch.pipe.send(To::All, way, &bytes).unwrap();
            server.flush();
            client.receive();
            keys.fire.tap();
            client.pitch.input(&keys).unwrap();
            predicted += usize::from(client.pitch.predicted_tick().is_some());
            client.flush();
        }
        refused += usize::from(matches!(client.ended_by(), Some(Reason::Protocol(_))));
    }
    assert!(refused > 100 && predicted > 20, "{refused} refused, {predicted} predicted");
}
