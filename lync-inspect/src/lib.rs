//! A live page that shows what a server's bytes are spent on, what each client holds, and why.
//!
//! Depend on `lync` with the feature `inspect`, and call [`serve`]. The page shows hidden state, so it is served on
//! loopback only, and only to those who have the token in its address.

mod answers;
mod door;
mod http;

use answers::Question;
use door::Door;
use lync_runtime::SchemaServer;
use lync_runtime::stats::Inspect;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::mpsc;

/// The most questions that wait for the server's next flush. Past it a request is refused at once.
const MAX_QUESTIONS: usize = 16;

/// A page that is being served. It is for as long as its server lives, whether or not this is kept.
#[derive(Clone)]
pub struct Inspector {
    address: SocketAddr,
    url: String,
}

impl Inspector {
    /// The page's address, with the token. Whoever has it, on this machine, sees all of the server's state.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The loopback address and port.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

/// Serves the page on a free port of 127.0.0.1, and prints its address to standard error.
pub fn serve(server: &mut impl SchemaServer) -> io::Result<Inspector> {
    serve_on(server, 0)
}

/// As [`serve`], on a port of your choice, say for an SSH tunnel.
pub fn serve_on(server: &mut impl SchemaServer, port: u16) -> io::Result<Inspector> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        io::Error::new(error.kind(), format!("the inspector cannot listen on port {port}: {error}"))
    })?;
    let address = listener.local_addr()?;
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    let token = format!("{:032x}", u128::from_le_bytes(secret));
    let url = format!("http://{address}/{token}/");

    let (ask, questions) = mpsc::sync_channel::<Question>(MAX_QUESTIONS);
    let serving = http::serve(listener, Door { token, ask })?;
    server.after_each_flush(move |probe| {
        let _lives_as_long_as_the_server = &serving;
        questions.try_iter().take(MAX_QUESTIONS).for_each(|question| question(probe));
        true
    });
    eprintln!("Lync inspector: {url}");
    Ok(Inspector { address, url })
}
