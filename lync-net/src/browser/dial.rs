//! Trying a ticket's addresses, and saying what to do when none works.

use super::{
    connection::{WebConnection, explain},
    js::{self, Duplex, Readable, Reader, Session},
};
use crate::{Ticket, policy::STAGGER};
use js_sys::Uint8Array;
use lync_runtime::Closure;
use std::{cell::Cell, rc::Rc, time::Duration};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};

/// The Fetch standard's bad ports from 1,024 up, which a browser keeps every page from.
const BAD_PORTS: [u16; 19] =
    [1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6665, 6666, 6667, 6668, 6669, 6679, 6697, 10080];

/// Opens the `conn` or ends it, sooner or later.
pub(crate) fn dial(conn: &Rc<WebConnection>, ticket: Ticket, timeout: Duration) {
    if let Some(obstacle) = obstacle(&ticket) {
        return conn.end(Closure::Failed(format!("cannot connect: {obstacle}")));
    }
    let (untried, ticket) = (Rc::new(Cell::new(ticket.addresses().len())), Rc::new(ticket));
    for index in 0..untried.get() {
        let (conn, ticket, untried) = (conn.clone(), ticket.clone(), untried.clone());
        spawn_local(async move {
            if index > 0 {
                js::sleep(STAGGER * index as u32).await;
            }
            let Err(error) = attempt(&conn, &ticket, index).await else { return };
            untried.update(|count| count - 1);
            if untried.get() == 0 {
                give_up(&conn, &ticket, js::message(&error).trim_end_matches('.'));
            }
        });
    }
    let conn = Rc::downgrade(conn);
    spawn_local(async move {
        js::sleep(timeout).await;
        conn.upgrade().inspect(|conn| give_up(conn, &ticket, "no answer in time"));
    });
}

fn obstacle(ticket: &Ticket) -> Option<&'static str> {
    if js::global("isSecureContext") == false {
        Some("browsers keep WebTransport from insecure pages; open this one over https, or from localhost")
    } else if !js::global("WebTransport").is_function() {
        Some("this browser has no WebTransport; update it, or use a recent Chrome, Edge or Firefox")
    } else if ticket.key_hash().is_some() && ticket.certificate_hashes().is_empty() {
        Some("the ticket is for native clients only, since the server takes no browsers")
    } else {
        None
    }
}

/// Carries the connection to its end, if this address is the first to answer. It fails if the address never does.
async fn attempt(conn: &Rc<WebConnection>, ticket: &Ticket, index: usize) -> Result<(), JsValue> {
    if !conn.is_dialing() {
        return Ok(());
    }
    let url = format!("https://{}/lync", ticket.addresses()[index]);
    let session = Session::new(&url, &js::options(ticket.certificate_hashes()))?;
    // Listening from the start keeps a failure out of the console, as an unhandled rejection.
    let closed = JsFuture::from(session.closed());
    conn.add_attempt(session.clone());
    JsFuture::from(session.ready()).await?;
    if conn.choose(&session) {
        let closure = match streams(conn, &session).await {
            Ok(stream) => conn.carry(&session, stream).await,
            Err(_) => None,
        };
        conn.end(match closure {
            Some(closure) => closure,
            None => explain(closed.await),
        });
    }
    Ok(())
}

/// The server's first word on the round trip says that the page is welcome. Lync's stream and the side stream
/// are then opened.
async fn streams(conn: &Rc<WebConnection>, session: &Session) -> Result<[Duplex; 2], JsValue> {
    let rtt_stream = session.incoming_streams().reader().next::<Readable>().await?.ok_or(JsValue::NULL)?;
    let mut rtt_stream = RttStream { reader: rtt_stream.reader(), unread: Vec::new() };
    conn.round_trip.set(rtt_stream.next().await.ok_or(JsValue::NULL)?);
    let conn = conn.clone();
    spawn_local(async move {
        while let Some(round_trip) = rtt_stream.next().await {
            conn.round_trip.set(round_trip);
        }
    });
    let stream = JsFuture::from(session.create_stream()).await?.unchecked_into();
    Ok([stream, JsFuture::from(session.create_stream()).await?.unchecked_into()])
}

/// The stream on which the server tells the round trip: milliseconds, in two bytes each.
struct RttStream {
    reader: Reader,
    unread: Vec<u8>,
}

impl RttStream {
    async fn next(&mut self) -> Option<Duration> {
        loop {
            if let (&[.., latest], rest) = self.unread.as_chunks() {
                self.unread = rest.to_vec();
                return Some(Duration::from_millis(u16::from_be_bytes(latest).into()));
            }
            self.unread.extend(self.reader.next::<Uint8Array>().await.ok()??.to_vec());
        }
    }
}

/// A browser hides from a page whether the server was out of reach or its certificate was refused, so this names both.
fn give_up(conn: &WebConnection, ticket: &Ticket, cause: &str) {
    if !conn.is_dialing() {
        return;
    }
    let addresses: Vec<_> = ticket.addresses().iter().map(ToString::to_string).collect();
    if ticket.addresses().iter().all(|address| BAD_PORTS.contains(&address.port())) {
        let remedy = "browsers refuse that port; have the server listen on another";
        return conn.end(Closure::Failed(format!("cannot connect to {}: {remedy}", addresses.join(", "))));
    }
    let remedy = match ticket.certificate_hashes() {
        [] => {
            "It must be valid for that name, and come from an authority that the browser trusts; if the server \
               prints a ticket, connect with that"
        }
        _ => {
            "Get the server's present ticket, since an old one stops working in a browser, and check this device's \
              date"
        }
    };
    conn.end(Closure::Failed(format!(
        "cannot connect to {} ({cause}). Is the server running, and its UDP port open? If so, the browser has refused \
         its certificate. {remedy}",
        addresses.join(", ")
    )));
}
