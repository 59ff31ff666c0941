//! The checks of the sessions' invariants.

use super::Server;
use super::session::JoinState;
use crate::ids::Seat;
use crate::{Client, Config};
use lync_codec::Describer;

const SEAT: Seat = Seat(0);

/// What the check says after `corrupt` has had a server with one idle client.
fn broken_by(corrupt: impl FnOnce(&mut Server)) -> String {
    let mut server = Server::new(Config::default(), Describer::run(|_| ()), &[]);
    let mut client = Client::new(Describer::run(|_| ()));
    client.attach(server.local_transport());
    for _ in 0..4 {
        client.receive_into(&mut []);
        client.flush_from(&mut []);
        server.receive_into(&mut []);
        server.flush_from(&mut []);
        assert_eq!(server.check_with(&mut []), Ok(()));
    }
    assert!(client.is_synced());
    corrupt(&mut server);
    server.check_with(&mut []).unwrap_err()
}

#[test]
fn a_session_that_the_next_flush_would_miss_fails_the_check() {
    assert_eq!(broken_by(|server| server.sessions[SEAT].peer.owes_ack = true), "a session with work to do is active");
    assert_eq!(broken_by(|server| server.sessions[SEAT].scheduler.wake(0)), "a session with work to do is active");
    assert_eq!(broken_by(|server| server.sessions[SEAT].active = true), "the active sessions are listed");
}

#[test]
fn a_session_that_disagrees_with_the_roster_fails_the_check() {
    let unjoin = |server: &mut Server| server.sessions[SEAT].join_state = JoinState::AwaitingApproval;
    assert_eq!(broken_by(unjoin), "a session and the roster agree on who has joined");
    assert_eq!(broken_by(|server| drop(server.sessions.take(SEAT))), "every client has a session");
}
