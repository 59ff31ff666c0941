//! The one string that a client needs in order to join.
//!
//! It is `lync1` and then, in base 32: a version byte, the length of the fields in two bytes, the fields, and a CRC-32
//! of all that. Every version keeps this envelope. A field is a tag, a length byte and a value, and a reader skips the
//! tags that it does not know.

use crate::{Address, NetError, TicketError, address::Host};
use data_encoding::BASE32_NOPAD;
use lync_runtime::__private::clean_pasted;
use std::{fmt, net::IpAddr, str::FromStr};

pub(crate) const VERSION: u8 = 1;
pub(crate) const MAX_TEXT: usize = 16 * 1024;
pub(crate) const MAX_ADDRESSES: usize = 8;
const MAX_CERTIFICATES: usize = 4;

const PREFIX: &str = "lync1";
const HEADER: usize = 3;
const CHECKSUM: usize = 4;

mod tag {
    pub const KEY: u8 = 1;
    pub const IPV4: u8 = 2;
    pub const IPV6: u8 = 3;
    pub const NAME: u8 = 4;
    pub const CERTIFICATE: u8 = 5;
}

/// A SHA-256 hash.
pub(crate) type Hash = [u8; 32];

/// Where a server is, and how to tell that it is the right one. It holds no secret.
///
/// Print it with `Display` and read it with `parse`, which takes it as people paste it: in either case, wrapped over
/// lines, in quotes or inside a sentence. A plain `host:port` also parses, as the ticket of a server whose certificate
/// comes from an authority.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    addresses: Vec<Address>,
    key: Option<Hash>,
    certificates: Vec<Hash>,
}

impl Ticket {
    pub(crate) fn new(addresses: Vec<Address>, key: Option<Hash>) -> Result<Self, NetError> {
        if !(1..=MAX_ADDRESSES).contains(&addresses.len()) {
            let count = addresses.len();
            return Err(NetError::Options(format!("a ticket holds 1 to {MAX_ADDRESSES} addresses, not {count}")));
        }
        let unreachable = |address: &&Address| address.port == 0 || address.ip().is_some_and(|ip| ip.is_unspecified());
        if let Some(address) = addresses.iter().find(unreachable) {
            return Err(Address::error(&address.to_string(), "a client needs a real host and port to connect to"));
        }
        Ok(Self { addresses, key, certificates: Vec::new() })
    }

    /// The addresses that a client tries, in order.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// The SHA-256 hash of the server's public key, or `None` if a certificate authority vouches for the server.
    pub fn key_hash(&self) -> Option<&[u8; 32]> {
        self.key.as_ref()
    }

    /// SHA-256 hashes of whole certificates, for clients that cannot pin a key. Native clients ignore them.
    pub fn certificate_hashes(&self) -> &[[u8; 32]] {
        &self.certificates
    }

    /// A ticket for the same server at 1 to 8 other addresses, such as that of a forwarded port.
    pub fn with_addresses(&self, addresses: impl IntoIterator<Item = Address>) -> Result<Self, NetError> {
        Ok(Self { certificates: self.certificates.clone(), ..Self::new(addresses.into_iter().collect(), self.key)? })
    }

    /// The same ticket with up to 4 [certificate hashes](Self::certificate_hashes).
    pub fn with_certificate_hashes(&self, hashes: &[[u8; 32]]) -> Result<Self, NetError> {
        if hashes.len() > MAX_CERTIFICATES {
            return Err(NetError::Options(format!("a ticket holds at most {MAX_CERTIFICATES} certificate hashes")));
        }
        Ok(Self { certificates: hashes.to_vec(), ..self.clone() })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut fields = Vec::new();
        let mut put = |tag: u8, head: &[u8], tail: &[u8]| {
            // The longest value is a port and a name of 253 bytes.
            fields.extend([tag, (head.len() + tail.len()) as u8].iter().chain(head).chain(tail));
        };
        self.key.iter().for_each(|hash| put(tag::KEY, hash, &[]));
        for Address { host, port } in &self.addresses {
            let port = port.to_be_bytes();
            match host {
                Host::Ip(IpAddr::V4(ip)) => put(tag::IPV4, &port, &ip.octets()),
                Host::Ip(IpAddr::V6(ip)) => put(tag::IPV6, &port, &ip.octets()),
                Host::Name(name) => put(tag::NAME, &port, name.as_bytes()),
            }
        }
        self.certificates.iter().for_each(|hash| put(tag::CERTIFICATE, hash, &[]));
        seal(VERSION, &fields)
    }

    fn from_fields(mut fields: &[u8]) -> Option<Self> {
        let (mut addresses, mut key, mut certificates) = (Vec::new(), None, Vec::new());
        while !fields.is_empty() {
            let (&[tag, length], rest) = fields.split_first_chunk()?;
            let (value, rest) = rest.split_at_checked(length.into())?;
            fields = rest;
            match tag {
                tag::KEY => key = Some(value.try_into().ok()?),
                tag::CERTIFICATE => certificates.push(value.try_into().ok()?),
                tag::IPV4 | tag::IPV6 | tag::NAME => {
                    let (port, host) = value.split_first_chunk()?;
                    let host = match tag {
                        tag::IPV4 => Host::Ip(<[u8; 4]>::try_from(host).ok()?.into()),
                        tag::IPV6 => Host::Ip(<[u8; 16]>::try_from(host).ok()?.into()),
                        _ => Host::named(str::from_utf8(host).ok()?)?,
                    };
                    addresses.push(Address { host, port: u16::from_be_bytes(*port) });
                }
                _ => {}
            }
        }
        Self::new(addresses, key).ok()?.with_certificate_hashes(&certificates).ok()
    }

    /// Reads the ticket at the start of `symbols`, which may go on with other words. Also gives its length in symbols.
    fn from_symbols(symbols: &[u8]) -> Result<(Self, usize), TicketError> {
        let decode = |bytes: usize| {
            let symbols = symbols.get(..BASE32_NOPAD.encode_len(bytes)).ok_or(TicketError::CutShort)?;
            BASE32_NOPAD.decode(symbols).map_err(|_| TicketError::Damaged)
        };
        // Five bytes are the fewest that end on a whole symbol.
        let start = decode(5)?;
        let length = usize::from(u16::from_be_bytes([start[1], start[2]]));
        let bytes = decode(HEADER + length + CHECKSUM)?;
        let (sealed, checksum) = bytes.split_at(HEADER + length);
        if crc32fast::hash(sealed).to_be_bytes() != checksum {
            return Err(TicketError::Damaged);
        }
        if sealed[0] > VERSION {
            return Err(TicketError::Newer(sealed[0]));
        }
        let ticket = Self::from_fields(&sealed[HEADER..]).ok_or(TicketError::Damaged)?;
        Ok((ticket, BASE32_NOPAD.encode_len(bytes.len())))
    }

    /// Reads the first whole ticket whose prefix begins in `text[..within]`, and gives the text that follows it.
    fn find(text: &str, within: usize) -> Result<(Self, &str), TicketError> {
        // Base 32 has no 0, 1 or 8, so these can only be look-alikes of its letters.
        let symbol = |byte: u8| match byte {
            b'0' => b'O',
            b'1' => b'L',
            b'8' => b'B',
            _ => byte.to_ascii_uppercase(),
        };
        let (places, letters): (Vec<usize>, Vec<u8>) =
            text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric()).unzip();
        let symbols: Vec<u8> = letters.iter().copied().map(symbol).collect();
        let mut error = TicketError::NotATicket;
        for (at, window) in letters.windows(PREFIX.len()).enumerate() {
            if places[at] < within && window.eq_ignore_ascii_case(PREFIX.as_bytes()) {
                match Self::from_symbols(&symbols[at + PREFIX.len()..]) {
                    Ok((ticket, length)) => return Ok((ticket, &text[places[at + PREFIX.len() + length - 1] + 1..])),
                    Err(found) => error = found,
                }
            }
        }
        Err(error)
    }

    /// The ticket of a `host:port`, with any punctuation around it.
    fn of_host(text: &str) -> Option<Self> {
        let bare = text.trim_matches(|c: char| !c.is_ascii_alphanumeric() && c != '[');
        // The first bracket may be a list's, and not that of an IPv6 address.
        let address = bare.parse().or_else(|_| bare.strip_prefix('[').unwrap_or(bare).parse());
        Self::new(vec![address.ok()?], None).ok()
    }

    /// Reads all the tickets in a text, where white space, commas or semicolons part them. Plain words between them
    /// are passed over, but whatever may be a spoiled ticket is an error, and so is a text with none.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, TicketError> {
        if text.len() > MAX_TEXT {
            return Err(TicketError::TooLong);
        }
        let text = clean_pasted(text).replace([',', ';', '|', '='], " ");
        let (mut tickets, mut rest) = (Vec::new(), text.trim_start());
        while !rest.is_empty() {
            let (word, mut after) = rest.split_once(' ').unwrap_or((rest, ""));
            let has_prefix = word.to_ascii_lowercase().contains(PREFIX);
            let found = if has_prefix { Self::find(rest, word.len()) } else { Err(TicketError::NotATicket) };
            if let Some(ticket) = Self::of_host(word) {
                tickets.push(ticket);
            } else if let Ok((ticket, following)) = found {
                tickets.push(ticket);
                after = following;
            } else if !is_plain_word(word) {
                return Err(found.err().unwrap_or(TicketError::NotATicket));
            }
            rest = after.trim_start();
        }
        if tickets.is_empty() {
            tickets.push(text.parse()?);
        }
        Ok(tickets)
    }
}

/// Whether a word can only be prose or a label, and not an address or a piece of a ticket.
fn is_plain_word(word: &str) -> bool {
    const LONGEST_WORD: usize = 20;
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let is_piece = |part: &str| {
        part.chars().count() > LONGEST_WORD
            || part.len() > PREFIX.len() && part.to_ascii_lowercase().starts_with(PREFIX)
    };
    !word.contains(['.', ':']) && !word.split(['_', '-']).any(is_piece)
}

fn seal(version: u8, fields: &[u8]) -> Vec<u8> {
    let mut bytes = [&[version][..], &(fields.len() as u16).to_be_bytes(), fields].concat();
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE32_NOPAD.encode(&self.to_bytes()).to_ascii_lowercase())
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    fn from_str(text: &str) -> Result<Self, TicketError> {
        if text.len() > MAX_TEXT {
            return Err(TicketError::TooLong);
        }
        let text = clean_pasted(text);
        if text.trim().is_empty() {
            return Err(TicketError::Empty);
        }
        match Self::of_host(&text) {
            Some(ticket) => Ok(ticket),
            None => Self::find(&text, text.len()).map(|(ticket, _)| ticket),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(version: u8, fields: &[u8]) -> Result<Ticket, TicketError> {
        format!("{PREFIX}{}", BASE32_NOPAD.encode(&seal(version, fields))).parse()
    }

    const LOOPBACK: [u8; 8] = [tag::IPV4, 6, 0x11, 0x51, 127, 0, 0, 1];

    #[test]
    fn a_newer_version_is_refused_by_its_number() {
        assert_eq!(parse(2, &LOOPBACK), Err(TicketError::Newer(2)));
    }

    #[test]
    fn a_field_from_a_later_release_is_skipped() {
        let ticket = parse(VERSION, &[&[200, 3, 1, 2, 3][..], &LOOPBACK].concat()).unwrap();
        assert_eq!(ticket.addresses(), ["127.0.0.1:4433".parse().unwrap()]);
    }

    #[test]
    fn malformed_fields_under_a_good_checksum_are_damage() {
        let escape = [tag::NAME, 5, 0, 1, 0x1b, b'[', b'm'];
        for fields in [&[][..], &LOOPBACK[..7], &[tag::KEY, 1, 0], &escape, &LOOPBACK.repeat(MAX_ADDRESSES + 1)] {
            assert_eq!(parse(VERSION, fields), Err(TicketError::Damaged), "{fields:?}");
        }
    }
}
