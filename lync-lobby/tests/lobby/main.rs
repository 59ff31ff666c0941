//! `lync-lobby` and real players, each a process in a network namespace that the test makes. It needs root, `ip`,
//! `nft` and `nats-server`; `.ci/rooms` installs those and runs it.

mod lan;
mod nats;
mod network;
mod paths;
mod player;
mod process;
mod program;
mod tap;

use libtest_mimic::{Arguments, Trial};

macro_rules! trials {
    ($($module:ident::$name:ident,)*) => {
        vec![$(Trial::test(concat!(stringify!($module), "::", stringify!($name)), || { $module::$name(); Ok(()) })),*]
    };
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words[..] {
        [role, directory] if role == "--player" => return player::main(directory),
        [role, ip] if role == "--tap" => return tap::main(ip),
        _ => {}
    }
    let trials = trials![
        lan::a_code_alone_finds_its_room_among_those_on_the_network,
        lan::a_host_does_not_answer_from_beyond_its_network,
        lan::a_player_whose_firewall_stops_its_packets_is_told_so,
        nats::killing_a_lobby_loses_no_room_and_a_new_lobby_learns_them_all,
        nats::a_room_goes_from_every_lobby_when_its_host_leaves_or_is_lost_with_its_lobby,
        nats::a_lobby_that_starts_late_does_not_give_a_dead_room_a_new_life,
        nats::sharing_resumes_when_nats_comes_back_empty,
        nats::a_bucket_that_cannot_be_used_stops_the_lobby_with_the_cause,
        paths::players_behind_ordinary_nats_connect_directly_and_contact_nothing_else,
        paths::players_behind_strict_nats_play_through_the_relay,
        paths::a_full_relay_turns_a_guest_away_until_another_leaves,
        paths::a_relay_cannot_read_what_it_passes_on,
        paths::a_relayed_hosts_last_words_reach_a_guest_who_is_still_talking,
        paths::a_relayed_guest_who_is_far_behind_hears_that_its_host_has_left,
        paths::a_relayed_host_soon_gives_up_on_a_frozen_guest_when_it_leaves,
        paths::play_goes_on_through_the_relay_when_the_direct_path_dies,
        paths::a_direct_path_that_loses_a_tenth_of_its_packets_delivers_everything,
        paths::the_relay_works_where_players_cannot_send_udp_to_it,
        paths::a_guest_who_cannot_reach_the_relay_tries_the_hosts_own_address,
        paths::with_no_relay_a_host_behind_a_nat_is_reported_unreachable,
        paths::a_relayed_guest_rejoins_through_another_lobby_when_its_own_is_lost,
        program::a_silent_hosts_room_expires_and_returns_with_the_host,
        program::one_address_guessing_codes_does_not_hold_up_another,
        program::a_restart_keeps_the_ticket_and_the_rooms_come_back,
        program::replicas_of_one_identity_cannot_reset_each_others_connections,
        program::a_mistake_at_the_start_is_named,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
