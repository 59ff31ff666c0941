//! How guests find the directories of the hosts on their network: a broadcast probe, which each host answers with its
//! directory's ticket.

use crate::{RoomError, secret::Fingerprint};
use if_addrs::{IfAddr, IfOperStatus, Ifv4Addr};
use lync_net::{NetError, SEND_ADVICE, Ticket};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// Each host on a machine takes the first of these that is free, and a probe goes to all.
const PORTS: RangeInclusive<u16> = 29_460..=29_467;
const GREETING: &[u8] = b"lync rooms 1\n";
/// No answer is longer than its probe, so a forged one cannot make a host amplify it.
const PROBE_BYTES: usize = 512;
/// Wi-Fi does not resend broadcasts, so a search does.
const PROBES: u32 = 4;
const PROBE_GAP: Duration = Duration::from_millis(150);
const MAX_PACKETS_A_POLL: usize = 256;

/// What probes and answers about this game begin with.
fn heading(game: &str) -> Vec<u8> {
    [GREETING, &lync_runtime::encode(&Fingerprint::of(game.as_bytes())).expect("any bytes fit")].concat()
}

fn bind(port: u16) -> Result<UdpSocket, NetError> {
    let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
    let socket = UdpSocket::bind(address).and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.set_broadcast(true)?;
        Ok(socket)
    });
    socket.map_err(|cause| NetError::Socket { address, cause })
}

/// Hands over each packet that has arrived and begins with `heading`, less that.
fn read(socket: &UdpSocket, heading: &[u8], mut handle: impl FnMut(&[u8], SocketAddr)) {
    let mut packet = [0; PROBE_BYTES];
    for _ in 0..MAX_PACKETS_A_POLL {
        match socket.recv_from(&mut packet) {
            Ok((length, from)) => {
                packet[..length].strip_prefix(heading).into_iter().for_each(|rest| handle(rest, from))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            // Windows reports here that an earlier packet found no listener.
            Err(_) => {}
        }
    }
}

fn networks() -> Vec<Ifv4Addr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    interfaces
        .filter(|interface| interface.oper_status != IfOperStatus::Down)
        .filter_map(|interface| if let IfAddr::V4(network) = interface.addr { Some(network) } else { None })
        .collect()
}

/// A host's side.
pub(super) struct Beacon {
    socket: UdpSocket,
    heading: Vec<u8>,
    answer: Vec<u8>,
    /// Why the latest answer could not be sent.
    pub error: Option<RoomError>,
}

impl Beacon {
    pub fn open(game: &str, directory: &Ticket) -> Result<Self, RoomError> {
        let socket = PORTS.into_iter().find_map(|port| bind(port).ok()).ok_or_else(|| {
            let (first, last) = PORTS.into_inner();
            RoomError::Directory(format!(
                "a room on a LAN needs one of the UDP ports {first} to {last}, and none is free"
            ))
        })?;
        // Only its port matters: a guest takes the address that the answer came from.
        let ticket = directory.with_addresses([SocketAddr::from((Ipv4Addr::LOCALHOST, port_of(directory))).into()])?;
        let heading = heading(game);
        let answer = [&heading, ticket.to_string().as_bytes()].concat();
        assert!(answer.len() <= PROBE_BYTES, "a ticket of one key and one address is short");
        Ok(Self { socket, heading, answer, error: None })
    }

    pub fn answer_probes(&mut self) {
        let mut neighbourhood = None;
        read(&self.socket, &self.heading, |padding, from| {
            let SocketAddr::V4(from) = from else { return };
            let holds = |network: &Ifv4Addr| network.ip & network.netmask == from.ip() & network.netmask;
            let is_probe = self.heading.len() + padding.len() == PROBE_BYTES;
            // A machine with a public address must not show its room to the whole internet.
            if is_probe && neighbourhood.get_or_insert_with(networks).iter().any(holds) {
                self.error = match self.socket.send_to(&self.answer, from) {
                    Err(cause) if cause.kind() != ErrorKind::WouldBlock => {
                        Some(RoomError::Directory(refusal(*from.ip(), &cause)))
                    }
                    _ => None,
                };
            }
        });
    }
}

fn refusal(target: Ipv4Addr, cause: &io::Error) -> String {
    format!("the system will not send to {target}: {cause}; {SEND_ADVICE}")
}

fn port_of(ticket: &Ticket) -> u16 {
    ticket.addresses()[0].port()
}

/// A guest's side.
pub(super) struct Search {
    socket: UdpSocket,
    heading: Vec<u8>,
    targets: Vec<Ipv4Addr>,
    probes_left: u32,
    next_probe: Instant,
    /// Whether a probe has left for any network but loopback.
    has_broadcast: bool,
    refusal: Option<String>,
}

impl Search {
    pub fn start(game: &str) -> Result<Self, RoomError> {
        // Loopback finds the hosts on this machine when it has no network.
        let targets = networks().into_iter().filter_map(|network| network.broadcast).chain([Ipv4Addr::LOCALHOST]);
        Ok(Self {
            socket: bind(0)?,
            heading: heading(game),
            targets: targets.collect(),
            probes_left: PROBES,
            next_probe: Instant::now(),
            has_broadcast: false,
            refusal: None,
        })
    }

    /// Why no other machine can have heard this search, if that is the system's doing.
    pub fn refusal(self) -> Option<String> {
        self.refusal.filter(|_| !self.has_broadcast)
    }

    /// Hands over the directories that have answered, perhaps not for the first time, and says whether more may.
    pub fn poll(&mut self, mut found: impl FnMut(Ticket)) -> bool {
        read(&self.socket, &self.heading, |text, from| {
            let Some(ticket) = str::from_utf8(text).ok().and_then(|text| text.parse::<Ticket>().ok()) else { return };
            let address = SocketAddr::new(from.ip(), port_of(&ticket));
            ticket.with_addresses([address.into()]).into_iter().for_each(&mut found);
        });
        let now = Instant::now();
        if now < self.next_probe {
            return true;
        }
        let Some(left) = self.probes_left.checked_sub(1) else { return false };
        // A host answers in its next tick, which may be slow in coming.
        (self.probes_left, self.next_probe) = (left, now + if left == 0 { 4 * PROBE_GAP } else { PROBE_GAP });
        let mut probe = self.heading.clone();
        probe.resize(PROBE_BYTES, 0);
        for &target in &self.targets {
            for port in PORTS {
                // One interface that fails must not stop the others.
                match self.socket.send_to(&probe, (target, port)) {
                    Ok(_) => self.has_broadcast |= !target.is_loopback(),
                    Err(cause) => _ = self.refusal.get_or_insert_with(|| refusal(target, &cause)),
                }
            }
        }
        true
    }
}
