//! A deterministic match with rollback, played from systems.

use crate::far::{Far, config};
use crate::*;
use bevy_time::{Real, Time};
use lync::lockstep::{
    EffectEvent, EffectStatus, Ending, Event, Lockstep, MakesEffects, Rollback, Rules, Saving, Session, Setup, Start,
};
use std::time::Duration;

#[derive(Codec, Clone, Debug, PartialEq)]
struct Race {
    places: [u32; 2],
}

impl Rules for Race {
    const NAME: &'static str = "race";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::with_effects());
    type Input = bool;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self { places: [0; 2] }
    }

    fn step(&mut self, inputs: &[bool]) {
        for (place, &runs) in self.places.iter_mut().zip(inputs) {
            *place += u32::from(runs);
        }
    }

    fn is_over(&self) -> bool {
        self.places.iter().any(|&place| place >= 100)
    }
}

/// The first runner cheers at every tenth step.
impl MakesEffects for Race {
    type Effect = u32;

    fn step_with_effects(&mut self, inputs: &[bool], effects: &mut Vec<u32>) {
        self.step(inputs);
        if inputs[0] && self.places[0].is_multiple_of(10) {
            effects.push(self.places[0]);
        }
    }
}

#[schema]
struct Net {
    race: Lockstep<Race>,
}

#[derive(Resource, Default)]
struct Log {
    cheers: Vec<u32>,
    ending: Option<Ending>,
}

/// Runs in bursts, which the other machine guesses wrongly.
fn play(session: &mut Session<Race>, elapsed: Duration) {
    let runs = session.tick().0 % 20 < 12;
    session.advance(elapsed, |_, seat| runs && seat.index() == 0).unwrap();
}

fn host(mut server: NonSendMut<NetServer>, mut events: MessageReader<Lync<Event>>, time: Res<Time>) {
    if events.read().any(|Lync(event)| matches!(event, Event::Confirmed(_))) {
        server.race.begin(Setup { rollback: Some(Rollback::default()), ..Setup::new(()) }).unwrap();
    }
    play(&mut server.race, time.delta());
}

fn listen(
    mut events: MessageReader<Lync<Event>>,
    mut effects: MessageReader<Lync<EffectEvent<u32>>>,
    mut log: ResMut<Log>,
) {
    for Lync(event) in events.read() {
        if let Event::Ended { ending, .. } = event {
            log.ending = Some(ending.clone());
        }
    }
    let confirmed = effects.read().filter(|Lync(effect)| effect.status == EffectStatus::Confirmed);
    log.cheers.extend(confirmed.map(|Lync(effect)| effect.effect));
}

#[test]
fn a_match_with_rollback_is_played_from_systems() {
    // The host plays too, so it takes its turn in every frame.
    let mut server = app(ServerPlugin::<Net>::new(config())
        .in_schedules(PreUpdate, PostUpdate)
        .poll(|server| server.race.events())
        .poll(|server| server.race.effects()));
    let mut client =
        app(ClientPlugin::<Net>::new().poll(|client| client.race.events()).poll(|client| client.race.effects()));
    server.add_systems(Update, host);
    client.add_systems(Update, |mut client: NonSendMut<NetClient>, time: Res<Time<Real>>| {
        play(&mut client.race, time.delta());
    });
    for app in [&mut server, &mut client] {
        app.insert_resource(TimeUpdateStrategy::ManualDuration(config().tick_period()));
        app.init_resource::<Log>().add_systems(Last, listen);
    }
    let mut far = Far::<Net>::new(server, client, 0.02);
    far.views().race.confirm();
    far.run(400);

    for app in [&far.server, &far.client] {
        let log = app.world().resource::<Log>();
        assert_eq!(log.ending, Some(Ending::Finished));
        assert_eq!(log.cheers, Vec::from_iter((1..=10).map(|cheer| cheer * 10)));
    }
    assert!(far.views().race.rollbacks().count > 5);
    assert_eq!(far.views().race.game().cloned().as_ref(), far.sets().race.game());
}
