//! Directories, as people write them in flags and settings files.

use lync::net::Ticket;
use lync::rooms::Directory;

/// Two tickets in full, and one that is a host and port.
fn tickets() -> [String; 3] {
    let full = |address: &str| address.parse::<Ticket>().unwrap().with_certificate_hashes(&[[7; 32]]).unwrap();
    [full("eu.invalid:4460").to_string(), full("[::1]:4460").to_string(), "us.invalid:4460".into()]
}

#[test]
fn every_ticket_of_a_list_is_read_however_they_are_parted() {
    let [a, b, c] = tickets();
    let expected = Directory::at([&a, &b, &c]).unwrap();
    let mut forms =
        [",", ", ", " ", ";", "\n", "\r\n\r\n", "\t", " | ", "\\n", "，"].map(|joint| tickets().join(joint)).to_vec();
    forms.extend([
        format!("[\"{a}\", \"{b}\", \"{c}\"]"),
        format!("\u{feff}LOBBIES='{a} {b} {c}'\n"),
        format!("# Our lobbies\n- Europe: {a}\n- at home: {b}\n- {c}\n"),
        format!("{}\n{}\n{b}\n{c}", &a[..40], &a[40..]),
        format!("{a}{b} {c}"),
    ]);
    for form in forms {
        assert_eq!(form.parse::<Directory>().unwrap(), expected, "{form:?}");
    }
    assert_eq!(Directory::at([tickets().join(" ")]).unwrap(), expected);
    assert_eq!(expected.to_string().split(',').count(), 3);
}

#[test]
fn a_list_with_one_spoiled_entry_is_refused() {
    let [a, b, _] = tickets();
    for spoiled in [&b[..30], &b[2..], &b.replace('a', "c"), "us.invalid", "us.invalid:99999", "lan"] {
        for list in [format!("{a}\n{spoiled}"), format!("{spoiled} {a}"), format!("{a};{spoiled}")] {
            assert!(list.parse::<Directory>().is_err(), "{list:?}");
        }
    }
}
