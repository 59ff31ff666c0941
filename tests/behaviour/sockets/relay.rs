//! A UDP relay between one client and its server, which can spoil the path.

use lync::net::{Listener, Ticket};
use std::{
    collections::VecDeque,
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::{Duration, Instant},
};

#[derive(Default)]
pub struct Path {
    /// The share of packets that are lost, each way.
    pub loss: f32,
    pub latency: Duration,
    /// Larger packets are lost.
    pub mtu: Option<usize>,
    /// Nothing reaches the client, so it never finishes a handshake.
    pub deaf: bool,
    /// Set it to make the client's packets come from a new port, as after a router's restart.
    pub rebind: bool,
    pub packets_to_client: usize,
    pub packets_to_server: usize,
}

/// It stops when it is dropped.
pub struct Relay {
    pub ticket: Ticket,
    path: Arc<Mutex<Path>>,
}

impl Relay {
    pub fn to(listener: &Listener) -> Self {
        Self::between(&listener.ticket(), listener.local_addr())
    }

    pub fn between(ticket: &Ticket, server: SocketAddr) -> Self {
        let (front, path) = (bind(), Arc::<Mutex<Path>>::default());
        let ticket = ticket.with_addresses([front.local_addr().unwrap().into()]).unwrap();
        let weak = Arc::downgrade(&path);
        std::thread::spawn(move || forward(&front, server, &weak));
        Self { ticket, path }
    }

    pub fn path(&self) -> MutexGuard<'_, Path> {
        self.path.lock().unwrap()
    }
}

pub fn bind() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

fn forward(front: &UdpSocket, server: SocketAddr, path: &Weak<Mutex<Path>>) {
    let (mut back, mut buffer, mut random) = (bind(), [0; 2048], fastrand::Rng::with_seed(1));
    let (mut client, mut on_the_way) = (None, VecDeque::new());
    while let Some(shared) = path.upgrade() {
        let mut path = shared.lock().unwrap();
        if std::mem::take(&mut path.rebind) {
            back = bind();
        }
        for (socket, to_server) in [(front, true), (&back, false)] {
            while let Ok((length, from)) = socket.recv_from(&mut buffer) {
                if to_server {
                    client = Some(from);
                    path.packets_to_server += 1;
                } else {
                    path.packets_to_client += 1;
                }
                if random.f32() >= path.loss && path.mtu.is_none_or(|mtu| length <= mtu) && (to_server || !path.deaf) {
                    on_the_way.push_back((Instant::now() + path.latency, to_server, buffer[..length].to_vec()));
                }
            }
        }
        drop(path);
        while let Some((_, to_server, bytes)) = on_the_way.pop_front_if(|(due, ..)| *due <= Instant::now()) {
            let _lost = match client {
                Some(client) if !to_server => front.send_to(&bytes, client),
                _ => back.send_to(&bytes, server),
            };
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
