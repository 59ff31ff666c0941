//! What a client holds, and why.

use crate::counted;
use crate::game::ship;
use lync::prelude::*;
use lync::sim::Link;
use lync::stats::{Inspect, Possession, Rule, StatsError};

#[test]
fn holdings_are_the_clients_copy_at_every_tick_of_a_slow_join() {
    let (mut sim, [client]) = counted(Config { budget: 1024, ..Config::default() }, [Link::default()]);
    (0..600).for_each(|id| sim.server().ships.add(300 - id, ship((id % 2) as u8, "Albatross")).unwrap());
    for _ in 0..12 {
        sim.step();
        let (mut listed, mut from) = (Vec::new(), Some(i64::MIN));
        while let Some(id) = from {
            let page = sim.server().holdings(client, "ships", id, 70).unwrap();
            assert_eq!((page.in_set, page.held + page.coming), (600, 300));
            listed.extend(page.records.iter().map(|record| record.id));
            from = page.next;
        }
        let mut copy: Vec<_> = sim.client(client).ships.iter().map(|(id, _)| id).collect();
        copy.sort_unstable();
        assert_eq!(listed, copy);
    }
    assert_eq!(sim.client(client).ships.len(), 300);
}

#[test]
fn each_kind_of_audience_is_explained_and_agrees_with_the_client() {
    let (mut sim, [client, other]) = counted(Config::default(), [Link::default(); 2]);
    let (crew, foes) = (sim.server().new_group(), sim.server().new_group());
    sim.server().add_to_group(crew, client);
    let cases = [
        (To::All, Rule::Everyone),
        (To::except(foes), Rule::Everyone),
        (client.into(), Rule::Named),
        ([foes, crew].into(), Rule::InGroup(crew)),
        (To::from(crew).without(client), Rule::LeftOut),
        (To::except(crew), Rule::GroupLeftOut(crew)),
        (foes.into(), Rule::NotListed(vec![foes])),
        (other.into(), Rule::NotListed(vec![])),
        (To::Nobody, Rule::Nobody),
    ];
    for (sector, (audience, rule)) in (1..).zip(cases) {
        sim.server().ships.audience(sector, audience);
        sim.server().ships.add(sector.into(), ship(sector, "Tern")).unwrap();
        sim.step();
        let sight = sim.server().sight(client, "ships", sector.into()).unwrap();
        let has = sim.client(client).ships.get(sector.into()).is_some();
        assert_eq!((sight.rule.admits(), sight.record.possession == Possession::Current), (has, has));
        assert_eq!((sight.rule, sight.key), (rule, Some(sector.to_string())));
    }
    let words = sim.server().sight(client, "ships", 5).unwrap().to_string();
    assert_eq!(
        words,
        "The client does not see this record. The audience of its key, 5, leaves the client out by name."
    );
}

#[test]
fn a_record_that_waits_says_what_for() {
    let (mut sim, [client]) = counted(Config::default(), [Link::default()]);
    (1..=3).for_each(|id| sim.server().ships.add(id, ship(0, "Tern")).unwrap());
    sim.run(3);
    sim.server().hold(client);
    sim.server().ships.update(1, |ship| ship.hull(1)).unwrap();
    sim.server().ships.update(2, |ship| ship.heat(1.0)).unwrap();
    sim.server().ships.add(4, ship(0, "Tern")).unwrap();
    sim.step();
    let sights = [1, 2, 3, 4].map(|id| sim.server().sight(client, "ships", id).unwrap());
    assert!(sights[3].to_string().contains("waits for it: it is on hold"));
    let expected = [Possession::Behind, Possession::Behind, Possession::Current, Possession::Coming];
    assert_eq!(sights.map(|sight| sight.record.possession), expected);
}

#[test]
fn questions_between_a_write_and_its_flush_or_about_nothing_get_answers() {
    let (mut sim, [client]) = counted(Config::default(), [Link::default()]);
    sim.server().ships.add(1, ship(0, "Tern")).unwrap();
    sim.step();
    let server = sim.server();
    server.ships.remove(1).unwrap();
    server.ships.add(2, ship(0, "Skua")).unwrap();
    assert_eq!(server.holdings(client, "ships", 0, 10).unwrap().held, 0);
    assert!(server.sight(client, "ships", 2).unwrap().to_string().contains("from the next flush on"));
    assert_eq!(server.sight(client, "ships", 1), Err(StatsError::NoSuchRecord(1)));
    assert_eq!(server.sight(client, "chat", 1), Err(StatsError::NoSuchSet("chat".into())));
    server.kick(client, "bye");
    assert_eq!(server.sight(client, "ships", 2), Err(StatsError::NoSuchClient(client)));
}
