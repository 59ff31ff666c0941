//! The HTTP server, on a thread of its own, and the limits that hold before anyone has shown the token.

use crate::door::Door;
use hyper::{Request, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::io::{self, Write};
use std::{convert::Infallible, sync::Arc, time::Duration};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

/// A browser opens six.
const MAX_CONNECTIONS: usize = 64;
/// The most bytes in a request's line and headers. A browser sends here the cookies of every site on `localhost`.
const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 100;
/// How long a connection has to send its request, and to be done altogether. Each carries one.
const HEAD_TIME: Duration = Duration::from_secs(5);
const WHOLE_TIME: Duration = Duration::from_secs(60);
/// The pause after a failure to accept, which may be for want of descriptors.
const REST: Duration = Duration::from_millis(100);

const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\nthe inspector has too many connections";

/// Dropping it ends the thread and its connections, and frees the port.
pub(crate) struct Serving {
    _dropped: oneshot::Sender<()>,
}

pub(crate) fn serve(listener: std::net::TcpListener, door: Door) -> io::Result<Serving> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
    listener.set_nonblocking(true)?;
    let _inside = runtime.enter();
    runtime.spawn(accept(TcpListener::from_std(listener)?, Arc::new(door)));
    let (dropped, was_dropped) = oneshot::channel();
    std::thread::Builder::new().name("lync-inspect".into()).spawn(move || runtime.block_on(was_dropped))?;
    Ok(Serving { _dropped: dropped })
}

async fn accept(listener: TcpListener, door: Arc<Door>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        match (listener.accept().await, places.clone().try_acquire_owned()) {
            (Ok((stream, _)), Ok(place)) => {
                let door = door.clone();
                tokio::spawn(async move {
                    _ = timeout(WHOLE_TIME, converse(stream, &door)).await;
                    drop(place);
                });
            }
            (Ok((stream, _)), Err(_)) => _ = stream.into_std().and_then(|mut stream| stream.write(BUSY)),
            (Err(_), _) => sleep(REST).await,
        }
    }
}

/// No request has a body that matters, so none is read.
async fn converse(stream: TcpStream, door: &Door) -> hyper::Result<()> {
    let respond = |request: Request<_>| async { Ok::<_, Infallible>(door.respond(&request.into_parts().0).await) };
    http1::Builder::new()
        .max_buf_size(MAX_HEAD)
        .max_headers(MAX_HEADERS)
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service_fn(respond))
        .await
}
