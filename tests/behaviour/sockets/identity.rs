//! Who a server is: saved keys, and certificates from an authority.

use super::{assert_says, transport::End};
use lync::{
    Config,
    net::{ConnectOptions, Identity, ListenOptions, NetError, QuicTransport},
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use std::fs;

fn key_of(identity: Identity) -> [u8; 32] {
    let options = ListenOptions { identity: Some(identity), ..ListenOptions::default() };
    *End::listen(options).1.ticket().key_hash().unwrap()
}

#[test]
fn a_saved_identity_keeps_its_key_and_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys/server.key");
    let key = key_of(Identity::load_or_create(&path).unwrap());
    assert_ne!(key, key_of(Identity::generate().unwrap()));
    assert_says(Identity::generate().unwrap().save(&path).unwrap_err(), "exists");
    assert_eq!(key, key_of(Identity::load_or_create(&path).unwrap()));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn an_identity_survives_the_ways_that_people_store_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.key");
    let key = key_of(Identity::load_or_create(&path).unwrap());
    let text = fs::read_to_string(&path).unwrap().replace('\r', "");
    for stored in [
        format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")),
        format!("\"{text}\""),
        format!("export IDENTITY='{text}'\n"),
        format!("IDENTITY={text:?}"),
        format!("{{\"identity\": {}}}", format!("{text:?}").replace('/', "\\/")),
        format!("identity: |\n  {}", text.replace('\n', "\n  ")),
        format!("\u{201c}{}\u{201d}", text.replace("--", "\u{2014}").replace(' ', "\u{a0}")),
        text.replace('\n', " "),
        text.replace('\n', ""),
    ] {
        assert_eq!(key, key_of(stored.parse().unwrap()), "{stored:?}");
    }
}

#[test]
#[cfg(unix)]
fn an_identity_file_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.key");
    Identity::load_or_create(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    assert_says(Identity::load(&path).unwrap_err(), "chmod 600");
}

#[test]
fn a_bad_identity_file_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.key");
    Identity::load_or_create(&path).unwrap();
    let good = fs::read_to_string(&path).unwrap();
    for (text, words) in [
        (&good.replace("format 1", "format 2")[..], "format version 2"),
        (&good[..good.len() / 2], "damaged or cut short"),
        ("", "not a Lync identity"),
        (&(good.clone() + &" ".repeat(64 << 10)), "larger than 64 KiB"),
    ] {
        fs::write(&path, text).unwrap();
        let error = Identity::load_or_create(&path).unwrap_err();
        assert_says(&error, words);
        assert_says(&error, "server.key");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

/// An authority's certificate, and the chain and key that it issues for `name`.
fn issue(name: &str) -> (String, String, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    (authority.pem(), certificate.pem(), key.serialize_pem())
}

#[test]
fn a_certificate_is_trusted_only_for_its_name_and_from_a_known_authority() {
    let (authority, chain, key) = issue("localhost");
    let (mut server, listener) = End::listen(ListenOptions {
        identity: Some(Identity::from_certificate(chain, key).unwrap()),
        advertise: vec!["localhost:0".parse().unwrap()],
        ..ListenOptions::default()
    });
    let trusting = ConnectOptions { authorities: Some(authority), ..ConnectOptions::default() };
    for ticket in [listener.ticket().to_string(), format!("localhost:{}", listener.local_addr().port())] {
        End::connect_with(ticket, trusting.clone()).join(&mut server);
    }
    assert_says(End::connect_with(listener.local_addr(), trusting).failure(), "not valid for name");
    assert_says(End::connect(listener.local_addr()).failure(), "no trusted authority");
}

#[test]
fn unusable_certificates_are_refused_with_their_cause() {
    let ((_, chain, key), (_, _, other_key)) = (issue("localhost"), issue("localhost"));
    assert_says(Identity::from_certificate(&chain, other_key).unwrap_err(), "does not belong");
    assert_says(Identity::from_certificate(&key, &chain).unwrap_err(), "no `BEGIN CERTIFICATE`");
    let identity = Some(Identity::from_certificate(chain, key).unwrap());
    let unnamed =
        QuicTransport::listen("127.0.0.1:0", &Config::default(), ListenOptions { identity, ..<_>::default() });
    assert!(matches!(unnamed, Err(NetError::Options(text)) if text.contains("advertise")));
}
