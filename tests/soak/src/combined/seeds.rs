//! The runs of the combined model, and the proof that its checks can fail.

use super::{CombinedModel, Game, Plant};
use crate::failure::{Check, Outcome};
use crate::run::{Report, run};
use crate::scenario::Scenario;
use crate::seeds::{soak, twins};
use crate::world::World;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 20_000;

fn scenario(seed: u64) -> Scenario {
    let usual = Scenario::new(seed);
    let config = lync::Config { approval: seed % 2 == 1, ..usual.config };
    // Smooth sets keep time, and objects end with their connection, so a shutdown leaves nothing to compare.
    let usual = Scenario { config, gap: 0, shuts_down: false, timed: true, ..usual };
    // A predicted record's report is not cut to fit datagrams that are smaller than any real link's.
    Scenario { calm_mtu: 600, max_clients: usual.max_clients.min(4), ..usual }
}

fn play(scenario: Scenario, plant: Option<Plant>) -> Outcome<Report> {
    let mut world = World::<Game>::new(scenario);
    let model = CombinedModel::new(&mut world, plant);
    run(world, vec![Box::new(model)])
}

#[test]
fn references_owners_and_places_hold_in_every_kind_of_set_under_many_seeds() {
    soak(DEFAULT_TICKS, |seed| match seed % 3 {
        2 => twins(scenario(seed), |scenario| play(scenario, None)),
        _ => play(scenario(seed), None).map(|report| report.ticks),
    });
}

/// Tries the seeds from `first` on, which is one that was seen to catch the fault.
fn is_caught(plant: Plant, check: Check, first: u64) {
    let is_caught = |&seed: &u64| {
        let (usual, play) = (scenario(seed), |scenario| play(scenario, Some(plant)));
        let scenario = Scenario { storms: vec![150], overload: false, ..usual };
        let failure = if check == Check::Visible || plant == Plant::BareDisguise {
            twins(scenario, play).err()
        } else {
            play(scenario).err()
        };
        failure.is_some_and(|failure| failure.check == check)
    };
    let Some(seed) = (first..first + 100).find(is_caught) else { panic!("{plant:?} passed the check {check:?}") };
    eprintln!("{plant:?} fails the check {check:?} under seed {seed}");
}

macro_rules! planted {
    ($($name:ident: $plant:ident => $check:ident from $seed:literal,)*) => {
        $(#[test]
        fn $name() {
            is_caught(Plant::$plant, Check::$check, $seed);
        })*
    };
}

planted! {
    a_record_that_is_shown_without_its_target_is_caught: LostReference => Dangling from 1,
    a_reference_to_a_later_holder_of_the_id_is_caught: ReferenceById => Reference from 2,
    a_follower_with_its_own_viewers_is_caught: Unseated => Leak from 1,
    a_follower_with_its_own_owner_is_caught: Masterless => Owner from 2,
    a_secret_for_another_than_the_owner_is_caught: OtherOwner => Secret from 1,
    a_write_by_another_than_the_owner_is_caught: Forgery => Author from 0,
    a_player_that_is_taken_for_its_connection_is_caught: OwnerByConnection => Owner from 1,
    sight_beyond_the_radius_is_caught: FarSight => Leak from 3,
    a_grid_with_no_hysteresis_is_caught: NoMargin => Removal from 5,
    a_message_to_one_who_is_no_viewer_is_caught: Broadcast => Messages from 1,
    a_message_ahead_of_its_records_is_caught: HastyMessage => Order from 5,
    a_secret_write_that_shows_in_the_bytes_is_caught: StampedSecret => Visible from 0,
    a_reference_that_shows_in_the_bytes_is_caught: OpenFriend => Visible from 1,
    a_hidden_follower_that_is_sent_is_caught: BareDisguise => Leak from 0,
}
