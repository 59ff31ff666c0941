//! Lobbies that share their rooms, with the test as their store.

use crate::common::*;
use lync::rooms::lobby::{Lobby, LobbyOptions, Share, ShareError};
use lync::rooms::{Directory, Setup};
use std::time::Duration;

fn sharing() -> LobbyOptions {
    LobbyOptions { sharing: true, ..LobbyOptions::default() }
}

fn shares(lobby: &mut Lobby) -> Vec<Share> {
    std::iter::from_fn(|| lobby.next_share()).collect()
}

fn apply(lobby: &mut Lobby, shares: &[Share]) {
    shares.iter().for_each(|share| lobby.apply_share(share).unwrap());
}

#[test]
fn a_room_at_one_lobby_is_joined_through_another_until_it_ends() {
    let ((mut first, at_first), (mut second, at_second)) = (lobby(sharing()), lobby(sharing()));
    let mut host = open(&mut first, &at_first, Setup::public("shared")).unwrap();
    apply(&mut second, &shares(&mut first));
    let code = browse(&mut second, &at_second).rooms[0].code;
    settle(&mut (&mut second, &mut host), at_second.join(code)).unwrap();
    assert_eq!(shares(&mut second), [], "a lobby shares only its own hosts' rooms");

    host.leave();
    until(&mut first, |first| (first.rooms() == 0).then_some(()));
    apply(&mut second, &shares(&mut first));
    assert_eq!(second.rooms(), 0);
}

#[test]
fn late_news_from_the_lobby_that_a_host_has_left_changes_nothing() {
    let [(mut old, one), (mut new, two)] = [(); 2].map(|()| listen(sharing()));
    let mut host = open(&mut old, &idle(Directory::at([one, two]).unwrap()), Setup::public("moving")).unwrap();
    let before = shares(&mut old);
    drop(old);
    until(&mut (&mut new, &mut host), |(new, _)| (new.rooms() == 1).then_some(()));
    let mut third = Lobby::new(sharing());
    apply(&mut third, &shares(&mut new));

    let deleted = Share { value: None, ..before[0].clone() };
    for lobby in [&mut new, &mut third] {
        apply(lobby, &[before[0].clone(), deleted.clone()]);
        assert_eq!(lobby.rooms(), 1);
    }
}

#[test]
fn a_shared_room_is_renewed_and_expires_when_it_is_not() {
    let brief = || LobbyOptions { timeout: Duration::from_secs(2), ..sharing() };
    let (mut first, idle) = lobby(brief());
    let _host = open(&mut first, &idle, Setup::private("a room")).unwrap();
    let (mut told, mut forgotten) = (listen(brief()).0, listen(brief()).0);
    let news = shares(&mut first);
    apply(&mut told, &news);
    apply(&mut forgotten, &news);
    until(&mut (first, vec![told, forgotten]), |(first, others)| {
        apply(&mut others[0], &shares(first));
        assert_eq!(others[0].rooms(), 1);
        (others[1].rooms() == 0).then_some(())
    });
}

#[test]
fn a_room_that_was_shared_long_ago_lasts_only_for_the_rest_of_its_lifetime() {
    let options = || LobbyOptions { timeout: Duration::from_secs(600), ..sharing() };
    let (mut first, idle) = lobby(options());
    let _host = open(&mut first, &idle, Setup::private("a room")).unwrap();
    let (mut late, share) = (listen(options()).0, shares(&mut first).remove(0));
    late.apply_aged_share(&share, options().share_lifetime() - Duration::from_millis(200)).unwrap();
    assert_eq!(late.rooms(), 1);
    until(&mut late, |late| (late.rooms() == 0).then_some(()));
}

#[test]
fn a_value_that_is_newer_foreign_or_under_another_code_is_refused() {
    let (mut first, idle) = lobby(sharing());
    let host = open(&mut first, &idle, Setup::private("a room")).unwrap();
    let good = shares(&mut first).remove(0);
    let mut second = Lobby::new(sharing());
    let with = |value: &[u8]| Share { value: Some(value.to_vec()), ..good.clone() };
    assert_eq!(second.apply_share(&with(&[2, 0])), Err(ShareError::Newer(2)));
    assert_eq!(second.apply_share(&with(&[1, 0])), Err(ShareError::Foreign));
    for key in ["weather".into(), good.key.replace(&host.code().to_string(), "0000-0000")] {
        assert_eq!(second.apply_share(&Share { key, ..good.clone() }), Err(ShareError::Foreign));
    }
    assert_eq!(second.rooms(), 0);
}
