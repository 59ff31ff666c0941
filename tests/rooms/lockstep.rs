use crate::common::{settle, until};
use lync::lockstep::{self, Lockstep, Rollback, Rules, Saving, Session, Start};
use lync::prelude::*;
use lync::rooms::{Directory, Idle, Setup};
use std::time::Duration;

#[derive(Codec, Clone, Debug, PartialEq)]
struct Race {
    ticks: u32,
    distances: [u32; 2],
}

impl Rules for Race {
    const NAME: &'static str = "race";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = u8;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self { ticks: 0, distances: [0; 2] }
    }

    fn step(&mut self, inputs: &[u8]) {
        self.ticks += 1;
        self.distances.iter_mut().zip(inputs).for_each(|(distance, &stride)| *distance += u32::from(stride));
    }

    fn is_over(&self) -> bool {
        self.ticks == 90
    }
}

#[schema]
struct Track {
    race: Lockstep<Race>,
}

fn stride(session: &mut Session<Race>, length: u8) -> Option<Race> {
    session.advance(Duration::from_millis(16), |_, _| length).unwrap();
    session.confirmed_game().cloned()
}

#[test]
fn a_lockstep_match_is_played_in_a_room_and_survives_a_rejoin() {
    play_and_rejoin(None);
}

#[test]
fn a_match_with_rollback_is_played_in_a_room_and_survives_a_rejoin() {
    play_and_rejoin(Some(Rollback { delay: 0, ..Rollback::default() }));
}

fn play_and_rejoin(rollback: Option<Rollback>) {
    let idle = Idle::<Track>::new("race", "1").unwrap().directory(Directory::loopback());
    let mut host = settle(&mut (), idle.host(Setup::private("a race").start_with(1))).unwrap();
    let joining = idle.directory(host.directory()).join(host.code());
    let mut guest = settle(&mut host, joining).unwrap();
    guest.race.confirm();
    let mut both = (host, guest);
    until(&mut both, |(host, _)| host.race.confirmed().next());
    both.0.race.begin(lockstep::Setup { rollback, ..lockstep::Setup::new(()) }).unwrap();
    until(&mut both, |(host, guest)| {
        stride(&mut host.race, 1).and(stride(&mut guest.race, 2)).filter(|race| race.ticks > 30)
    });

    let (mut host, guest) = both;
    assert_eq!(host.race.rollbacks().count + guest.race.rollbacks().count > 0, rollback.is_some());
    let guest = settle(&mut host, guest.rejoin()).unwrap();
    let (ours, theirs) = until(&mut (host, guest), |(host, guest)| {
        stride(&mut host.race, 1).zip(stride(&mut guest.race, 2)).filter(|(one, two)| one.is_over() && two.is_over())
    });
    assert_eq!(ours, theirs);
    assert!(ours.distances[1] > ours.distances[0], "the guest's inputs counted to the end: {ours:?}");
}
