//! What another server can do with a guest that comes to it to claim a seat.

use crate::bad_peers::{RawClient, RawServer};
use crate::game::{NetClient, NetServer};
use crate::table::{seat, setup};
use lync::prelude::*;
use lync::{Client, Server, Way};
use std::time::{Duration, Instant};

/// A match whose guest has gone over to a stranger, who has a connection of its own to the host.
struct Detour {
    host: NetServer,
    guest: NetClient,
    stranger: RawServer,
    upstream: RawClient,
    /// The reliable messages that the stranger has had from the guest, and from the host.
    from_guest: Vec<Vec<u8>>,
    from_host: Vec<Vec<u8>>,
}

fn in_memory(client: &mut Client, server: &mut Server) {
    client.attach(server.local_transport());
}

#[cfg(feature = "net")]
fn over_quic(client: &mut Client, server: &mut Server) {
    client.connect(server.listen("127.0.0.1:0").unwrap().ticket()).unwrap();
}

impl Detour {
    fn unconnected() -> Self {
        let (host, stranger) = (NetServer::new(Config::default()), RawServer::new(Config::default()));
        let (guest, upstream) = (NetClient::new(), RawClient::new());
        Self { host, guest, stranger, upstream, from_guest: Vec::new(), from_host: Vec::new() }
    }

    fn new(connect: fn(&mut Client, &mut Server)) -> Self {
        let mut detour = Self::unconnected();
        connect(&mut detour.guest, &mut detour.host);
        connect(&mut detour.upstream, &mut detour.host);
        detour.guest.game.confirm();
        detour.until(false, |detour| detour.host.game.confirmed().len() == 1 && detour.upstream.is_connected());
        detour.host.game.begin(setup(None)).unwrap();
        detour.until(false, |detour| detour.guest.game.key().is_some());
        connect(&mut detour.guest, &mut detour.stranger);
        detour
    }

    /// With `relays`, the stranger passes each side's reliable messages on to the other.
    #[track_caller]
    fn until(&mut self, relays: bool, mut done: impl FnMut(&mut Self) -> bool) {
        let began = Instant::now();
        while !done(self) {
            assert!(began.elapsed() < Duration::from_secs(30), "it never happened");
            self.host.receive();
            self.host.flush();
            self.guest.receive();
            self.guest.flush();
            self.stranger.receive();
            self.upstream.receive();
            let (up, down) = (self.from_guest.len(), self.from_host.len());
            let heard = self.stranger.game.messages().map(|(_, message)| message);
            self.from_guest.extend(heard.filter(|message| message.reliable).map(|message| message.bytes.to_vec()));
            let heard = self.upstream.game.messages();
            self.from_host.extend(heard.filter(|message| message.reliable).map(|message| message.bytes.to_vec()));
            if relays {
                for bytes in &self.from_guest[up..] {
                    self.upstream.game.send(Way::Urgent, bytes).unwrap();
                }
                for bytes in &self.from_host[down..] {
                    self.stranger.game.send(To::All, Way::Urgent, bytes).unwrap();
                }
            }
            self.stranger.flush();
            self.upstream.flush();
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn stranger_is_seated(&self) -> bool {
        self.upstream.id().is_some() && self.host.game.client(seat(1)) == self.upstream.id()
    }
}

#[test]
fn the_key_reaches_no_other_server_even_one_that_passes_the_whole_claim_on() {
    let mut detour = Detour::new(in_memory);
    let key = detour.guest.game.key().unwrap();
    // Connections in memory have no channel binding, so the stranger sees a claim through to its end.
    detour.until(true, |detour| detour.stranger_is_seated() && detour.from_host.len() >= 2);
    let secret = postcard::to_allocvec(&key).unwrap();
    for message in detour.from_guest.iter().chain(&detour.from_host) {
        assert!(!message.windows(secret.len()).any(|part| part == secret), "{message:?}");
    }

    in_memory(&mut detour.guest, &mut detour.host);
    detour.until(false, |detour| detour.guest.is_connected() && detour.host.game.client(seat(1)) == detour.guest.id());
    assert_eq!(detour.guest.game.key(), Some(key));
}

#[test]
fn a_claim_that_was_overheard_is_refused_on_another_connection() {
    let mut detour = Detour::new(in_memory);
    detour.until(true, |detour| detour.stranger_is_seated() && detour.from_host.len() >= 2);
    in_memory(&mut detour.upstream, &mut detour.host);
    detour.until(false, |detour| detour.upstream.is_connected());
    detour.from_host.clear();
    for bytes in &detour.from_guest[..2] {
        detour.upstream.game.send(Way::Urgent, bytes).unwrap();
    }
    detour.until(false, |detour| detour.from_host.len() >= 2);
    assert_eq!(detour.host.game.client(seat(1)), None);
}

#[cfg(feature = "net")]
#[test]
fn over_quic_a_claim_that_is_passed_on_is_refused() {
    use lync::lockstep::{Event, Refusal};

    let mut detour = Detour::new(over_quic);
    detour.until(true, |detour| detour.guest.game.events().any(|event| event == Event::Refused(Refusal::UnknownKey)));
    assert_eq!((detour.from_guest.len(), detour.stranger_is_seated()), (2, false), "it did answer the challenge");
}

#[cfg(feature = "net")]
#[test]
fn over_quic_a_claim_that_is_passed_on_just_before_hanging_up_is_refused() {
    const LEAVE: [u8; 1] = [1];

    let mut detour = Detour::new(over_quic);
    detour.until(true, |detour| detour.from_host.len() == 1);
    detour.until(false, |detour| detour.from_guest.len() == 2);
    let stranger = detour.upstream.id().unwrap();
    detour.upstream.game.send(Way::Urgent, &detour.from_guest[1]).unwrap();
    detour.upstream.game.send(Way::Urgent, &LEAVE).unwrap();
    detour.upstream.flush();
    detour.upstream.disconnect();
    // The host is to read the claim together with the end of the connection. The claim must fail either way.
    std::thread::sleep(Duration::from_millis(100));
    detour.until(false, |detour| !detour.host.is_connected(stranger));

    over_quic(&mut detour.guest, &mut detour.host);
    detour.until(false, |detour| {
        assert_eq!(detour.guest.game.ending(), None);
        detour.guest.is_connected() && detour.host.game.client(seat(1)) == detour.guest.id()
    });
}

#[cfg(feature = "net")]
#[test]
fn over_quic_a_server_where_a_guest_confirmed_first_cannot_choose_its_key_at_the_host() {
    let mut detour = Detour::unconnected();
    over_quic(&mut detour.upstream, &mut detour.host);
    detour.until(false, |detour| detour.upstream.is_connected());
    over_quic(&mut detour.guest, &mut detour.stranger);
    detour.guest.game.confirm();
    detour.until(true, |detour| detour.host.game.confirmed().len() == 1);

    over_quic(&mut detour.guest, &mut detour.host);
    detour.until(false, |detour| detour.host.game.confirmed().any(|client| Some(client) == detour.guest.id()));
    assert_eq!(detour.host.game.confirmed().len(), 2, "the guest took the place whose key the stranger has");
}

#[test]
fn a_key_survives_the_ways_that_people_paste_it() {
    let text = "seat1-00ab23456789abcdef0123456789abcd";
    for pasted in [
        format!("\u{201c}{text}\u{201d}"),
        format!("SEAT_KEY=\"{text}\"\\n"),
        format!("Your seat key is **{text}**. Add it to your notes."),
        format!("{}\r\n> {}", &text[..20], &text[20..]),
        text.replace('-', "\u{2013}\u{200b}"),
    ] {
        assert_eq!(pasted.parse::<lync::lockstep::SeatKey>().unwrap().to_string(), text, "{pasted:?}");
    }
    assert!(format!("{text}0").parse::<lync::lockstep::SeatKey>().is_err());
}
