#![cfg(feature = "net")]

use lync::prelude::*;
use lync::rooms::{Rule, Rules, Shared, State};
use std::time::{Duration, Instant};

#[schema]
struct Mixed {
    cheers: ToServer<u8>,
    board: Shared,
}

/// Adds one under the lock, until this peer has had ten turns.
fn count(state: &mut State, turns: &mut u32) {
    if state.holds("count") {
        state.set("count", state.get("count").unwrap().unwrap_or(0) + 1).unwrap();
        state.unlock("count").unwrap();
        *turns += 1;
    } else if state.me().is_some() && !state.has_asked("count") && *turns < 10 {
        state.lock("count").unwrap();
    }
}

#[test]
fn peers_on_real_sockets_take_turns_in_a_schema_with_other_entries() {
    let mut guests = [MixedClient::new(), MixedClient::new()];
    let mut host = MixedServer::new(Config::default());
    host.board.open(Rules::new(Rule::OPEN)).unwrap();
    let listener = host.listen("127.0.0.1:0").unwrap();
    guests.iter_mut().for_each(|guest| guest.connect(listener.ticket()).unwrap());
    let (mut turns, started) = ([0; 3], Instant::now());
    while guests.iter().any(|guest| guest.board.get("count") != Ok(Some(30))) {
        assert!(started.elapsed() < Duration::from_secs(30), "the turns were {turns:?}");
        host.receive();
        count(&mut host.board, &mut turns[0]);
        host.flush();
        for (guest, turns) in guests.iter_mut().zip(&mut turns[1..]) {
            guest.receive();
            count(&mut guest.board, turns);
            guest.flush();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!((host.board.get("count"), turns), (Ok(Some(30)), [10; 3]));
}
