//! What a server offers browsers, as far as it shows without one.

use super::assert_says;
use lync::{
    Config,
    net::{Identity, ListenOptions, NetError, QuicTransport, Ticket},
};
use std::time::Duration;

fn ticket(options: ListenOptions) -> Result<Ticket, NetError> {
    Ok(QuicTransport::listen("127.0.0.1:0", &Config::default(), options)?.1.ticket())
}

#[test]
fn an_identity_always_has_the_same_certificates_and_no_other_has_them() {
    let options = ListenOptions { identity: Identity::generate().ok(), ..ListenOptions::default() };
    let [first, again, other] = [options.clone(), options, ListenOptions::default()].map(|it| ticket(it).unwrap());
    let &[present, next] = first.certificate_hashes() else { panic!("{first:?}") };
    assert_ne!(present, next);
    assert!(again.certificate_hashes().contains(&next) && !other.certificate_hashes().contains(&next));
}

#[test]
fn what_is_not_an_origin_or_a_usable_renewal_is_refused() {
    for text in ["game.invalid", "localhost:80", "https://game.invalid/play", "https://*.game.invalid", "null", ""] {
        let options = ListenOptions { origins: Some(vec![text.into()]), ..ListenOptions::default() };
        assert_says(ticket(options).unwrap_err(), "is not an origin");
    }
    for renewal in [Duration::ZERO, Duration::from_hours(13 * 24)] {
        let options = ListenOptions { renewal, ..ListenOptions::default() };
        assert_says(ticket(options).unwrap_err(), "from 1 second to 12 days");
    }
}
