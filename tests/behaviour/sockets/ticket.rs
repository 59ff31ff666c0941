//! Tickets, as people pass them on.

use super::assert_says;
use lync::{
    Config,
    net::{ListenOptions, QuicTransport, Ticket, TicketError},
};

/// Format 1: a key, `127.0.0.1:4433`, `[::1]:4433` and `game.invalid:4433`.
const PINNED: &str = "lync1aeae4ajaaaaqeayeaudaocajbifqydiob4ibceqtcqkrmfyydenbwha5dypqebqrkf7qaaabamj\
                      bcuiaaaaaaaaaaaaaaaaaaaaaaaabaqhbculhmfwwkltjnz3gc3djmtzjunqd";

fn ticket() -> Ticket {
    PINNED.parse().unwrap()
}

#[test]
fn a_ticket_of_format_one_keeps_its_text_and_meaning() {
    let addresses: Vec<_> = ticket().addresses().iter().map(ToString::to_string).collect();
    assert_eq!(addresses, ["127.0.0.1:4433", "[::1]:4433", "game.invalid:4433"]);
    assert_eq!(ticket().key_hash(), Some(&std::array::from_fn(|index| index as u8)));
    assert_eq!(ticket().to_string(), PINNED);
}

#[test]
fn a_ticket_survives_the_ways_that_people_paste_it() {
    let wrapped = |joint: &str| {
        let lines: Vec<_> = PINNED.as_bytes().chunks(33).map(String::from_utf8_lossy).collect();
        lines.join(joint)
    };
    let typed = format!("lync1{}", PINNED[5..].replace('o', "0").replace('l', "1"));
    for pasted in [
        format!("  {PINNED}\r\n"),
        format!("\u{feff}\"{PINNED}\""),
        format!("\u{201c}{PINNED}\u{201d}"),
        format!("```\n{PINNED}\n```"),
        format!("Join my lync1 game with <{PINNED}>, see you at 8"),
        format!("ticket: {PINNED}."),
        PINNED.to_uppercase(),
        typed,
        wrapped("\r\n"),
        wrapped("\n> "),
        wrapped("-\n"),
        wrapped(" \\\n  "),
        wrapped("\u{200b}"),
    ] {
        assert_eq!(pasted.parse(), Ok(ticket()), "{pasted:?}");
    }
}

#[test]
fn every_cut_and_every_wrong_letter_is_noticed() {
    for at in "lync1".len()..PINNED.len() {
        assert_eq!(PINNED[..at].parse::<Ticket>(), Err(TicketError::CutShort));
        let wrong = if PINNED[at..].starts_with('x') { 'y' } else { 'x' };
        let outcome = format!("{}{wrong}{}", &PINNED[..at], &PINNED[at + 1..]).parse::<Ticket>();
        assert!(matches!(outcome, Err(TicketError::Damaged | TicketError::CutShort)), "at {at}: {outcome:?}");
    }
}

#[test]
fn other_text_is_refused_with_its_cause() {
    assert_eq!(" \n".parse::<Ticket>(), Err(TicketError::Empty));
    assert_eq!("a".repeat(20_000).parse::<Ticket>(), Err(TicketError::TooLong));
    for text in ["hello", "example.com", "0.0.0.0:4433", "example.com:0", "é", &PINNED[3..]] {
        assert_eq!(text.parse::<Ticket>(), Err(TicketError::NotATicket), "{text}");
    }
}

#[test]
fn a_host_and_port_is_a_ticket_that_pins_no_key() {
    for (text, address) in [("'Game.invalid:4433'\n", "game.invalid:4433"), ("[::1]:4433", "[::1]:4433")] {
        let ticket: Ticket = text.parse().unwrap();
        assert_eq!((ticket.addresses()[0].to_string().as_str(), ticket.key_hash()), (address, None));
    }
}

#[test]
fn the_fullest_ticket_reads_back_and_a_fuller_one_is_refused() {
    let longest = format!("{0}.{0}.{0}.{1}:1", "a".repeat(63), "b".repeat(61));
    let addresses = |count| vec![longest.parse().unwrap(); count];
    let full = ticket().with_addresses(addresses(8)).unwrap().with_certificate_hashes(&[[7; 32]; 4]).unwrap();
    assert_eq!(full.to_string().parse(), Ok(full));
    assert_says(ticket().with_addresses(addresses(9)).unwrap_err(), "1 to 8 addresses");
    assert_says(ticket().with_certificate_hashes(&[[7; 32]; 5]).unwrap_err(), "at most 4");
}

#[test]
fn an_advertised_address_with_port_zero_gets_the_real_port() {
    let advertise = vec!["game.invalid:0".parse().unwrap(), "game.invalid:9000".parse().unwrap()];
    let options = ListenOptions { advertise, ..ListenOptions::default() };
    let (_server, listener) = QuicTransport::listen("127.0.0.1:0", &Config::default(), options).unwrap();
    let ports: Vec<_> = listener.ticket().addresses().iter().map(|address| address.port()).collect();
    assert_eq!(ports, [listener.local_addr().port(), 9000]);
}
