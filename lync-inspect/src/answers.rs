//! The page's questions. Each is put to the server at the end of a flush, and becomes JSON away from the game's thread.

use hyper::{Method, StatusCode};
use lync_runtime::ClientId;
use lync_runtime::sim::Link;
use lync_runtime::stats::{Probe, StatsError};
use serde::Serialize;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::mpsc::SyncSender;
use std::time::Duration;
use tokio::{sync::oneshot, time::timeout};

/// How long a question waits for a flush.
const PATIENCE: Duration = Duration::from_secs(5);
/// The most records in one answer.
const MAX_RECORDS: usize = 500;
/// The most that can be added to a round trip, as latency and again as jitter.
const MAX_DELAY_MS: f64 = 5000.0;

pub(crate) type Question = Box<dyn FnOnce(&mut Probe) + Send>;

/// An HTTP status, and the cause for a person to read.
pub(crate) struct Refusal(pub StatusCode, pub String);

pub(crate) async fn answer(
    ask: &SyncSender<Question>,
    method: &Method,
    name: &str,
    query: &str,
) -> Result<String, Refusal> {
    let query = Query(query);
    let client = || query.number("client", 0..=u64::MAX, None).map(ClientId::from_raw);
    let id = |name, default| query.number(name, i64::MIN..=i64::MAX, default);
    match (method, name) {
        (&Method::GET, "stats") => put(ask, |probe| probe.stats()).await,
        (&Method::GET, "holdings") => {
            let (client, set, from) = (client()?, query.text("set")?, id("from", Some(i64::MIN))?);
            let limit = query.number("limit", 0..=MAX_RECORDS, Some(100))?;
            put(ask, move |probe| probe.holdings(client, &set, from, limit)).await
        }
        (&Method::GET, "sight") => {
            let (client, set, id) = (client()?, query.text("set")?, id("id", None)?);
            put(ask, move |probe| {
                let sight = probe.sight(client, &set, id)?;
                Ok(serde_json::json!({ "why": sight.to_string(), "record": sight.record }))
            })
            .await
        }
        (&Method::POST, "impair") => {
            let delay = |name| query.number(name, 0.0..=MAX_DELAY_MS, Some(0.0));
            let (client, latency, jitter) = (client()?, delay("round_trip_ms")? / 2.0, delay("jitter_ms")?);
            let loss = query.number("loss_percent", 0.0..=100.0, Some(0.0))? / 100.0;
            let is_bad = latency + jitter + loss > 0.0;
            let [latency, jitter] = [latency, jitter].map(|millis| Duration::from_secs_f64(millis / 1000.0));
            let link = is_bad.then_some(Link { latency, jitter, loss, mtu: usize::MAX, ..Link::default() });
            put(ask, move |probe| probe.impair(client, link)).await
        }
        (_, "impair") => {
            Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "`impair` changes the server, so it takes POST".into()))
        }
        _ => Err(Refusal(StatusCode::NOT_FOUND, "The inspector has no such page.".into())),
    }
}

async fn put<T: Serialize + Send + 'static>(
    ask: &SyncSender<Question>,
    question: impl FnOnce(&mut Probe) -> Result<T, StatsError> + Send + 'static,
) -> Result<String, Refusal> {
    let (reply, replied) = oneshot::channel();
    // A question that does not fit is dropped, and its `reply` with it.
    _ = ask.try_send(Box::new(move |probe| {
        // A request that was told it had failed must not take effect when a paused server goes on.
        if !reply.is_closed() {
            _ = reply.send(question(probe));
        }
    }));
    let refusal = |status, error: &dyn Display| Refusal(status, error.to_string());
    match timeout(PATIENCE, replied).await {
        Ok(Ok(Ok(answer))) => {
            serde_json::to_string(&answer).map_err(|error| refusal(StatusCode::INTERNAL_SERVER_ERROR, &error))
        }
        Ok(Ok(Err(error @ StatsError::NoClock(_)))) => Err(refusal(StatusCode::CONFLICT, &error)),
        Ok(Ok(Err(error))) => Err(refusal(StatusCode::NOT_FOUND, &error)),
        _ => Err(refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            &"the server is not flushing: it is paused, overloaded or gone",
        )),
    }
}

struct Query<'a>(&'a str);

impl Query<'_> {
    fn text(&self, name: &str) -> Result<String, Refusal> {
        let found = form_urlencoded::parse(self.0.as_bytes()).find(|(key, value)| key == name && !value.is_empty());
        found
            .map(|(_, value)| value.trim().into())
            .ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, format!("`{name}` is missing")))
    }

    fn number<T>(&self, name: &str, allowed: RangeInclusive<T>, default: Option<T>) -> Result<T, Refusal>
    where
        T: FromStr + PartialOrd + Display,
    {
        let text = match self.text(name) {
            Ok(text) => text,
            Err(missing) => return default.ok_or(missing),
        };
        let wrong = || {
            Refusal(
                StatusCode::BAD_REQUEST,
                format!("`{name}` must be a number from {} to {}", allowed.start(), allowed.end()),
            )
        };
        text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(wrong)
    }
}
