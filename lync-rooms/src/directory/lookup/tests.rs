//! The exchange that a guest has with each host that answers on its LAN, here over connections in memory.

use super::*;
use crate::directory::lobby::Lobby;
use crate::directory::protocol::{Advert, ProtocolServer, Publish};
use crate::secret::Secret;
use lync_net::{Listen, Ticket};
use lync_runtime::{Config, SchemaClient, SchemaServer, Server};

const GAME: &str = "chess";

fn ticket(server: &mut Server) -> Ticket {
    server.listen("127.0.0.1:0").unwrap().ticket()
}

fn advert() -> Advert {
    let (game, pass) = (Game { name: GAME.into(), version: "1".into() }, Secret::new());
    Advert { game, title: "a".into(), public: false, open: true, players: 1, capacity: 2, pass, ticket: "a".into() }
}

/// The directory inside a host, its ticket and its room's code.
fn host() -> (Lobby, Ticket, Code) {
    let (mut lobby, secret) = (Lobby::embedded(), Secret::new());
    let ticket = ticket(lobby.server());
    lobby.set_own_room(Publish { secret, revision: 1, advert: advert(), endpoint: None }, &ticket);
    (lobby, ticket, secret.fingerprint().code())
}

fn client_of(server: &mut Server) -> ProtocolClient {
    let mut client = ProtocolClient::new();
    client.attach(server.local_transport());
    client
}

fn run<R>(client: &mut ProtocolClient, mut request: Request<R>, mut serve: impl FnMut()) -> R {
    let step = |_| {
        client.receive();
        let outcome = request(client);
        client.flush();
        serve();
        outcome
    };
    (0..100).find_map(step).expect("it never ended").unwrap()
}

fn ask(lobby: &mut Lobby, credentials: &Credentials) -> Found {
    let mut client = client_of(lobby.server());
    let request = find_secretly(&mut client, credentials);
    run(&mut client, request, || lobby.step())
}

#[test]
fn only_the_right_code_of_the_right_game_finds_the_room_and_wrong_ones_are_limited() {
    let (mut lobby, ticket, code) = host();
    let right = Credentials::new(code, GAME, &ticket);
    assert!(ask(&mut lobby, &right).room.is_some());
    assert!(ask(&mut lobby, &Credentials::new(code, "go", &ticket)).room.is_none());

    let wrong = Credentials::new(Code::FIRST, GAME, &ticket);
    let guesses = (0..100).map(|_| ask(&mut lobby, &wrong)).take_while(|found| found.wait.is_none());
    assert!((9..20).contains(&guesses.inspect(|found| assert!(found.room.is_none())).count()));
    assert!(matches!(ask(&mut lobby, &right), Found { room: None, wait: Some(_) }));
}

#[test]
fn another_host_is_not_told_the_code_and_is_not_believed() {
    let mut stranger = ProtocolServer::new(Config::default());
    let (ticket, code) = (ticket(&mut stranger), Code::LAST);
    let mut shares = Vec::new();
    for _ in 0..2 {
        let mut client = client_of(&mut stranger);
        let request = find_secretly(&mut client, &Credentials::new(code, GAME, &ticket));
        let found = run(&mut client, request, || {
            stranger.receive();
            assert_eq!(stranger.find.queries().count(), 0);
            for query in stranger.exchange.queries() {
                shares.push(lync_runtime::encode(&query.request).unwrap());
                let (_, guess) = Credentials::new(Code::FIRST, GAME, &ticket).start(Role::Host);
                query.responder.answer(&Some(guess)).unwrap();
            }
            for query in stranger.confirm.queries() {
                let room = Some(Invitation { advert: advert(), relayed: None });
                query.responder.answer(&(Found { room, wait: None }, Some(query.request))).unwrap();
            }
            stranger.flush();
        });
        assert!(found.room.is_none());
    }
    assert_ne!(shares[0], shares[1], "what the guest sends is not a function of the code");
}

#[test]
fn an_exchange_that_another_host_passes_on_to_the_real_one_fails() {
    let (mut lobby, _, code) = host();
    let (_, strangers_ticket, _) = host();
    assert!(ask(&mut lobby, &Credentials::new(code, GAME, &strangers_ticket)).room.is_none());
}

#[test]
fn a_connection_gets_one_exchange() {
    let (mut lobby, ticket, code) = host();
    let mut client = client_of(lobby.server());
    let found = [(); 2].map(|()| {
        let request = find_secretly(&mut client, &Credentials::new(code, GAME, &ticket));
        run(&mut client, request, || lobby.step()).room.is_some()
    });
    assert_eq!(found, [true, false]);
}
