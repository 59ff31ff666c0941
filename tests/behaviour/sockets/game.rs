//! A game's server and clients: how they meet, and how they part.

use super::{assert_says, crowd_runtime, until};
use lync::{Pipe, Way, net::*, prelude::*};
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub hp: u32,
    #[lync(quant(-512.0..=512.0, step = 1.0), newest)]
    pub x: f32,
}

#[schema]
pub struct Game {
    pub units: Set<Unit>,
    pub mail: Pipe,
}

pub fn unit(hp: u32) -> Unit {
    Unit { hp, x: 0.0 }
}

/// A server that has one unit, and the events that it has reported.
pub struct Host {
    pub server: GameServer,
    pub listener: Listener,
    pub events: Vec<ServerEvent>,
}

/// A client, and why it was last disconnected.
pub struct Guest {
    pub client: GameClient,
    pub reason: Option<Reason>,
}

impl Host {
    pub fn new(config: Config) -> Self {
        Self::at("127.0.0.1:0", config, ListenOptions::default()).unwrap()
    }

    pub fn at(address: impl ToString, config: Config, options: ListenOptions) -> Result<Self, NetError> {
        let mut server = GameServer::new(config);
        let listener = server.listen_with(address, options)?;
        server.units.add(0, unit(0)).unwrap();
        Ok(Self { server, listener, events: Vec::new() })
    }

    pub fn tick(&mut self, guests: &mut [&mut Guest]) -> &mut Self {
        self.server.receive();
        self.events.extend(self.server.events());
        self.server.flush();
        guests.iter_mut().for_each(|guest| _ = guest.tick());
        self
    }

    pub fn join(&mut self) -> Guest {
        self.welcome(Guest::new(self.listener.ticket()))
    }

    pub fn welcome(&mut self, mut guest: Guest) -> Guest {
        until("the client is synced", || {
            self.tick(&mut [&mut guest]);
            assert_eq!(guest.reason, None);
            guest.client.is_synced()
        });
        guest
    }

    /// Changes a reliable field and a newest one, and waits until every guest has both.
    pub fn assert_plays_on(&mut self, guests: &mut [&mut Guest]) {
        self.server.units.edit(0, |unit| (unit.hp, unit.x) = (unit.hp + 1, (unit.x + 1.0) % 500.0)).unwrap();
        until("every client has the change", || {
            self.tick(guests);
            guests.iter().for_each(|guest| assert_eq!(guest.reason, None));
            guests.iter().all(|guest| guest.client.units.get(0) == self.server.units.get(0))
        });
    }

    /// Waits for a client to leave.
    pub fn departure(&mut self, guests: &mut [&mut Guest]) -> Reason {
        let left = |event: &ServerEvent| match event {
            ServerEvent::Left { reason, .. } => Some(reason.clone()),
            _ => None,
        };
        until("a client has left", || self.tick(guests).events.iter().any(|event| left(event).is_some()));
        self.events.drain(..).find_map(|event| left(&event)).unwrap()
    }

    fn request(&mut self, guest: &mut Guest) -> (ClientId, Vec<u8>) {
        self.events.clear();
        until("the client asks", || !self.tick(&mut [guest]).events.is_empty());
        let ServerEvent::Requested { client, token } = self.events.remove(0) else { panic!("expected a request") };
        (client, token)
    }
}

impl Guest {
    pub fn new(ticket: impl ToString) -> Self {
        let mut client = GameClient::new();
        client.connect(ticket).unwrap();
        Self { client, reason: None }
    }

    pub fn tick(&mut self) -> &mut Self {
        self.client.receive();
        for event in self.client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                self.reason = Some(reason);
            }
        }
        self.client.flush();
        self
    }

    /// Waits to be disconnected.
    pub fn end(&mut self, mut host: Option<&mut Host>) -> Reason {
        until("the client is disconnected", || {
            host.as_mut().map(|host| host.tick(&mut []));
            self.tick().reason.is_some()
        });
        self.reason.take().unwrap()
    }
}

#[test]
fn a_client_joins_by_ticket_and_follows_the_server_over_ipv4_and_ipv6() {
    for address in ["127.0.0.1:0", "[::1]:0", "localhost:0"] {
        let mut host = Host::at(address, Config::default(), ListenOptions::default()).unwrap();
        let mut guest = host.join();
        assert_eq!(host.events, [ServerEvent::Joined { client: guest.client.id().unwrap(), player: None }]);
        host.assert_plays_on(&mut [&mut guest]);
        drop(guest);
        assert_eq!(host.departure(&mut []), Reason::Quit);
    }
}

#[test]
fn a_client_refuses_a_server_that_does_not_match_its_ticket() {
    let (mut host, other) = (Host::new(Config::default()), Host::new(Config::default()));
    let mut player = host.join();
    let mut misled = Guest::new(other.listener.ticket().with_addresses([host.listener.local_addr().into()]).unwrap());
    misled.client.set_token("a secret");
    assert_says(misled.end(Some(&mut host)), "key does not match the ticket");
    host.assert_plays_on(&mut [&mut player]);
    assert_eq!(host.events.len(), 1);
}

#[test]
fn a_bad_ticket_a_taken_port_and_an_unknown_name_each_say_so() {
    let mut host = Host::new(Config::default());
    let mut player = host.join();
    assert_says(player.client.connect(&host.listener.ticket().to_string()[..40]).unwrap_err(), "cut short");
    assert_says(host.server.listen(host.listener.local_addr()).unwrap_err(), "the port is in use");
    assert_says(Guest::new("nowhere.invalid:4433").end(None), "nowhere.invalid does not resolve");
    host.assert_plays_on(&mut [&mut player]);
}

#[test]
fn another_schema_is_refused_by_the_name_of_what_differs() {
    #[schema]
    pub struct Older {
        pub units: Set<Unit>,
    }
    let (mut host, mut client) = (Host::new(Config::default()), OlderClient::new());
    client.connect(host.listener.ticket()).unwrap();
    until("the client is turned away", || {
        host.tick(&mut []);
        client.receive();
        client.flush();
        !client.is_connecting()
    });
    let events: Vec<_> = client.events().collect();
    assert!(
        matches!(&events[..], [ClientEvent::Disconnected { reason: Reason::Schema(text) }] if text.contains("mail"))
    );
}

#[test]
fn a_full_server_says_so_until_a_kick_makes_room() {
    let mut host = Host::new(Config { max_clients: 1, ..Config::default() });
    let mut first = host.join();
    assert_eq!(Guest::new(host.listener.ticket()).end(Some(&mut host)), Reason::Full);
    host.server.kick(first.client.id().unwrap(), "idle");
    assert_eq!(first.end(Some(&mut host)), Reason::Kicked("idle".into()));
    host.join();
}

#[test]
fn a_client_gets_nothing_until_it_is_approved_and_is_the_same_player_when_it_returns() {
    let mut host = Host::new(Config { approval: true, ..Config::default() });
    let ticket = host.listener.ticket();
    let [mut first, mut second, mut stranger] = ["ada", "ada", "who"].map(|token| {
        let mut client = GameClient::new();
        client.set_token(token);
        Guest { client, reason: None }
    });

    first.client.connect(&ticket).unwrap();
    let (client, token) = host.request(&mut first);
    assert_eq!(token, b"ada");
    for _ in 0..10 {
        host.tick(&mut [&mut first]);
        std::thread::sleep(super::TICK);
    }
    assert_eq!(first.client.bytes_received(), 0);
    host.server.approve(client, PlayerId(7)).unwrap();
    let mut first = host.welcome(first);

    stranger.client.connect(&ticket).unwrap();
    let (client, _) = host.request(&mut stranger);
    host.server.refuse(client, "unknown token");
    assert_eq!(stranger.end(Some(&mut host)), Reason::Refused("unknown token".into()));
    assert!(stranger.client.units.is_empty());

    second.client.connect(&ticket).unwrap();
    let (client, _) = host.request(&mut second);
    host.server.approve(client, PlayerId(7)).unwrap();
    assert_eq!(host.welcome(second).client.player(), Some(PlayerId(7)));
    assert_eq!(first.end(Some(&mut host)), Reason::Replaced);
}

#[test]
fn the_host_plays_beside_its_guests() {
    let mut host = Host::new(Config::default());
    let mut own = Guest { client: GameClient::new(), reason: None };
    own.client.attach(host.server.local_transport());
    let (mut own, mut guest) = (host.welcome(own), host.join());
    host.assert_plays_on(&mut [&mut own, &mut guest]);
}

#[test]
fn a_client_that_reconnects_is_told_exactly_what_changed_meanwhile() {
    let mut host = Host::new(Config::default());
    (1..4).for_each(|id| host.server.units.add(id, unit(10)).unwrap());
    let mut guest = host.join();
    assert_eq!(guest.client.units.changes().count(), 4);
    guest.client.disconnect();
    assert_eq!((guest.end(None), host.departure(&mut [])), (Reason::Quit, Reason::Quit));

    host.server.units.remove(1).unwrap();
    host.server.units.update(2, |unit| unit.hp(5)).unwrap();
    host.server.units.add(4, unit(10)).unwrap();
    guest.client.connect(host.listener.ticket()).unwrap();
    assert_eq!(changes(&mut host.welcome(guest)), ["added 4", "changed 2 from 10 to 5", "removed 1"]);
}

pub fn changes(guest: &mut Guest) -> Vec<String> {
    let describe = guest.client.units.changes().map(|change| match change {
        Change::Added { id, .. } => format!("added {id}"),
        Change::Changed { id, old, record, .. } => format!("changed {id} from {} to {}", old.hp, record.hp),
        Change::Removed { id, .. } => format!("removed {id}"),
    });
    let mut changes: Vec<_> = describe.collect();
    changes.sort();
    changes
}

#[test]
fn the_largest_message_crosses_each_way() {
    let mut host = Host::new(Config::default());
    let (mut guest, letter) = (host.join(), vec![7; 1 << 20]);
    host.server.mail.send(To::All, Way::Reliable, &letter).unwrap();
    guest.client.mail.send(Way::Reliable, &letter).unwrap();
    let (mut at_server, mut at_client) = (false, false);
    until("both have arrived", || {
        host.tick(&mut [&mut guest]);
        at_server |= host.server.mail.messages().any(|(_, message)| message.bytes == letter);
        at_client |= guest.client.mail.messages().any(|message| message.bytes == letter);
        at_server && at_client
    });
}

#[test]
fn a_thousand_clients_join_at_once_and_all_follow() {
    let (runtime, patience) = (crowd_runtime(), Duration::from_secs(240));
    let crowd = ConnectOptions { timeout: patience, runtime: Some(runtime.handle().clone()), ..<_>::default() };
    let options = ListenOptions { workers: 2, ..ListenOptions::default() };
    let mut host = Host::at("127.0.0.1:0", Config { timeout: patience, ..Config::default() }, options).unwrap();
    let connect = |_| {
        let mut client = GameClient::new();
        client.connect_with(host.listener.ticket(), crowd.clone()).unwrap();
        Guest { client, reason: None }
    };
    let mut guests: Vec<_> = (0..1000).map(connect).collect();
    let mut guests: Vec<_> = guests.iter_mut().collect();
    (0..3).for_each(|_| host.assert_plays_on(&mut guests));
    assert_eq!(host.server.client_count(), 1000);
    drop(host);
    guests.iter_mut().for_each(|guest| assert_eq!(guest.end(None), Reason::ShutDown));
}
