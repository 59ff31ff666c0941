//! One connection, shared between the game and the tasks that read and write its streams.
//!
//! The tasks run whenever the browser has bytes, whether or not the page is painted, so what waits here is bounded.

use super::{
    frames,
    js::{self, Duplex, Reader, Session, Writer},
    side_stream::SideStream,
};
use crate::policy::{BACKLOG_FULL, GOODBYE, LINGER, MARK, MAX_BACKLOG, STREAM_WINDOW};
use js_sys::Uint8Array;
use lync_runtime::{Closure, Incoming, SendCapacity};
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::poll_fn,
    rc::Rc,
    task::{Poll, Waker},
    time::Duration,
};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::{JsFuture, spawn_local};

/// Datagram bytes that wait for the game to read them, each with its share of the queue; then the oldest are lost.
const MAX_DATAGRAMS: usize = 512 << 10;
const DATAGRAM_OVERHEAD: usize = 32;
/// Datagrams that the browser keeps while the page's thread is busy. Its default is one.
const BROWSER_DATAGRAMS: u32 = 512;
/// Bytes that the browser has not taken yet, past which the game is offered no room.
const WINDOW: usize = 128 << 10;
/// What fits in the smallest packet that QUIC allows. A browser can accept more, and then never send it.
const MAX_DATAGRAM: usize = 1150;

#[derive(Clone, Copy, Default, PartialEq)]
enum DialState {
    #[default]
    Dialing,
    /// One of the addresses has answered.
    Chosen,
    /// The game has closed it, or it has ended.
    Over,
}

#[derive(Default)]
struct Inbox {
    opened: bool,
    stream: Vec<u8>,
    datagrams: VecDeque<Vec<u8>>,
    datagram_bytes: usize,
    closure: Option<Closure>,
    /// The stream's task, while it waits for space.
    held: Option<Waker>,
}

struct Writers {
    stream: Writer,
    side: Writer,
    datagrams: Writer,
    max_datagram: usize,
}

#[derive(Default)]
pub(crate) struct WebConnection {
    phase: Cell<DialState>,
    sessions: RefCell<Vec<Session>>,
    inbox: RefCell<Inbox>,
    writers: RefCell<Option<Writers>>,
    backlog: Cell<usize>,
    side: RefCell<SideStream>,
    pub(crate) round_trip: Cell<Duration>,
}

impl WebConnection {
    pub(crate) fn is_dialing(&self) -> bool {
        self.phase.get() == DialState::Dialing
    }

    pub(crate) fn add_attempt(&self, session: Session) {
        self.sessions.borrow_mut().push(session);
    }

    /// Keeps this session and closes the other attempts, unless it is too late.
    pub(crate) fn choose(&self, chosen: &Session) -> bool {
        if !self.is_dialing() {
            return false;
        }
        self.phase.set(DialState::Chosen);
        let others = self.sessions.replace(vec![chosen.clone()]);
        others.iter().filter(|&other| **other != **chosen).for_each(Session::close);
        true
    }

    /// Reads until the stream ends. Without a closure it broke, and the session will tell why.
    pub(crate) async fn carry(self: &Rc<Self>, session: &Session, [stream, side]: [Duplex; 2]) -> Option<Closure> {
        let datagrams = session.datagrams();
        datagrams.set_incoming_queue(BROWSER_DATAGRAMS);
        if self.phase.get() == DialState::Chosen {
            let max_datagram = datagrams.max_datagram().min(MAX_DATAGRAM);
            self.writers.replace(Some(Writers {
                stream: stream.writer(),
                side: side.writer(),
                datagrams: datagrams.writer(),
                max_datagram,
            }));
            self.post(|inbox| inbox.opened = true);
        }
        spawn_local(self.clone().read_datagrams(datagrams.readable().reader()));
        spawn_local(self.clone().read_side(side.readable().reader()));
        let reader = stream.readable().reader();
        loop {
            match reader.next::<Uint8Array>().await {
                Ok(Some(bytes)) => self.post(|inbox| inbox.stream.extend(bytes.to_vec())),
                Ok(None) => return Some(Closure::ByPeer),
                Err(_) => {
                    self.hang_up_soon();
                    return None;
                }
            }
            self.space().await;
        }
    }

    async fn read_datagrams(self: Rc<Self>, reader: Reader) {
        while let Ok(Some(datagram)) = reader.next::<Uint8Array>().await {
            self.post(|inbox| {
                inbox.datagram_bytes += datagram.length() as usize + DATAGRAM_OVERHEAD;
                inbox.datagrams.push_back(datagram.to_vec());
                while let Some(oldest) = inbox.datagrams.pop_front_if(|_| inbox.datagram_bytes > MAX_DATAGRAMS) {
                    inbox.datagram_bytes -= oldest.len() + DATAGRAM_OVERHEAD;
                }
            });
        }
    }

    async fn read_side(self: Rc<Self>, reader: Reader) {
        while let Ok(Some(bytes)) = reader.next::<Uint8Array>().await {
            self.side.borrow_mut().read(js::now(), &bytes.to_vec());
        }
    }

    fn post(&self, put: impl FnOnce(&mut Inbox)) {
        if self.phase.get() != DialState::Over {
            put(&mut self.inbox.borrow_mut());
            frames::stir();
        }
    }

    fn space(&self) -> impl Future<Output = ()> {
        poll_fn(|context| {
            let mut inbox = self.inbox.borrow_mut();
            if inbox.stream.len() < STREAM_WINDOW as usize {
                return Poll::Ready(());
            }
            inbox.held = Some(context.waker().clone());
            Poll::Pending
        })
    }

    pub(crate) fn receive(&self, handle: &mut dyn FnMut(Incoming<'_>)) {
        let Inbox { opened, stream, datagrams, closure, held, .. } = self.inbox.take();
        held.into_iter().for_each(Waker::wake);
        let stream = (!stream.is_empty()).then_some(Incoming::Stream(&stream));
        let datagrams = datagrams.iter().map(|datagram| Incoming::Datagram(datagram));
        let all = opened.then_some(Incoming::Opened).into_iter().chain(stream).chain(datagrams);
        all.chain(closure.map(Incoming::Closed)).for_each(handle);
    }

    pub(crate) fn send_capacity(&self) -> SendCapacity {
        match &*self.writers.borrow() {
            Some(writers) => {
                let bytes = self.side.borrow().available(js::now()).min(WINDOW.saturating_sub(self.backlog.get()));
                SendCapacity { bytes, datagram: writers.max_datagram }
            }
            None => SendCapacity { bytes: 0, datagram: 0 },
        }
    }

    pub(crate) fn send_stream(self: &Rc<Self>, bytes: &[u8]) {
        if self.backlog.get() + bytes.len() > MAX_BACKLOG {
            self.end(Closure::Failed(BACKLOG_FULL.to_owned()));
        }
        self.side.borrow_mut().on_sent(js::now(), bytes.len());
        self.write(|writers| &writers.stream, bytes);
    }

    pub(crate) fn send_datagram(self: &Rc<Self>, bytes: &[u8]) {
        if self.backlog.get() < 2 * WINDOW {
            self.side.borrow_mut().on_sent(js::now(), bytes.len());
            self.write(|writers| &writers.datagrams, bytes);
        }
    }

    /// Ends a flush with a mark, if one is due.
    pub(crate) fn mark(self: &Rc<Self>) {
        if self.side.borrow_mut().take_mark() {
            self.write(|writers| &writers.side, &[MARK]);
        }
    }

    /// Tells the server that the page is leaving, ahead of what waits on Lync's stream.
    pub(crate) fn say_goodbye(self: &Rc<Self>) {
        self.write(|writers| &writers.side, &[GOODBYE]);
    }

    /// A write fails only with the session, which the reading side reports.
    fn write(self: &Rc<Self>, writer: fn(&Writers) -> &Writer, bytes: &[u8]) {
        let Some(writers) = &*self.writers.borrow() else { return };
        let (written, length, conn) = (JsFuture::from(writer(writers).write(&bytes.into())), bytes.len(), self.clone());
        self.backlog.update(|backlog| backlog + length);
        spawn_local(async move {
            _ = written.await;
            conn.backlog.update(|backlog| backlog - length);
        });
    }

    /// Ends it for the game's sake. The server hangs up when it has read the stream to its end.
    pub(crate) fn close(self: &Rc<Self>) {
        self.phase.set(DialState::Over);
        self.receive(&mut |_| {});
        let Some(writers) = self.writers.take() else { return self.hang_up() };
        let (finished, conn) = (JsFuture::from(writers.stream.close()), self.clone());
        // A backlog can take any time to cross a slow link, so the wait for the server starts once it has.
        spawn_local(async move {
            _ = finished.await;
            conn.hang_up_soon();
        });
    }

    /// Ends it now, and tells the game why.
    pub(crate) fn end(&self, closure: Closure) {
        if self.phase.replace(DialState::Over) != DialState::Over {
            self.inbox.borrow_mut().closure = Some(self.side.borrow().goodbye().map_or(closure, Closure::Goodbye));
        }
        self.writers.take();
        self.hang_up();
    }

    fn hang_up_soon(self: &Rc<Self>) {
        let conn = self.clone();
        spawn_local(async move {
            js::sleep(LINGER).await;
            conn.hang_up();
        });
    }

    fn hang_up(&self) {
        self.sessions.take().iter().for_each(Session::close);
    }
}

/// Why a session ended, from the outcome of its `closed`.
pub(crate) fn explain(closed: Result<JsValue, JsValue>) -> Closure {
    match closed.map(|info| js::get(&info, "reason").as_string().filter(|reason| !reason.is_empty())) {
        Ok(Some(reason)) => Closure::Failed(reason),
        Ok(None) => Closure::ByPeer,
        Err(_) => Closure::Failed("the connection was lost".to_owned()),
    }
}
