//! Carries a lobby's shares to and from a NATS key-value bucket.
//!
//! Nothing is retried here. After any failure the session starts over: it reads the whole bucket again, and the lobby
//! writes each of its rooms again soon in any case.

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::jetstream::{self, context::KeyValueErrorKind, kv, stream};
use async_nats::{ConnectOptions, Event, ServerAddr};
use futures_util::{StreamExt, future::try_join_all};
use lync_rooms::lobby::{Lobby, Share, ShareError};
use percent_encoding::percent_decode_str;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::{Notify, mpsc};

/// The most writes that are under way at once.
const BATCH: usize = 256;
/// The most changes that wait for the lobby's next step; then the watch is held back.
const INBOX: usize = 4096;
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Deleted to learn the time. It has the form of a room's key, so that lobbies see only the end of a room they lack.
const CLOCK_KEY: &str = "0000000000000000.0000-0000";

/// A change, and how long ago it was made.
type Aged = (Share, Duration);

pub struct Bucket {
    outgoing: mpsc::Sender<Vec<Share>>,
    incoming: mpsc::Receiver<Aged>,
    last_error: Option<ShareError>,
}

struct BucketConfig {
    servers: Vec<ServerAddr>,
    bucket: String,
    lifetime: Duration,
}

struct Session {
    store: kv::Store,
    watch: kv::Watch,
    /// When the watch began, by the clock of NATS, which need not agree with this machine's.
    began: SystemTime,
    disconnected: Arc<Notify>,
}

impl Bucket {
    /// Fails unless the bucket can be used now. Later failures are logged, and mended when NATS is back.
    pub async fn open(servers: &str, bucket: &str, lifetime: Duration) -> Result<Self> {
        // The text may hold a password, so no error repeats it.
        let servers = servers.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
        let servers = servers.map_err(|_| anyhow!("--nats needs URLs such as nats://10.0.0.5:4222"))?;
        let config = BucketConfig { servers, bucket: bucket.to_owned(), lifetime };
        let session = config.connect().await?;
        let ((outgoing, batches), (changes, incoming)) = (mpsc::channel(1), mpsc::channel(INBOX));
        tokio::spawn(config.keep_up(session, batches, changes));
        Ok(Self { outgoing, incoming, last_error: None })
    }

    pub fn exchange(&mut self, lobby: &mut Lobby) {
        for (share, age) in std::iter::from_fn(|| self.incoming.try_recv().ok()).take(INBOX) {
            if let Err(error) = lobby.apply_aged_share(&share, age)
                && self.last_error.replace(error.clone()).as_ref() != Some(&error)
            {
                tracing::warn!("{error}");
            }
        }
        if let Ok(permit) = self.outgoing.try_reserve() {
            let batch: Vec<Share> = std::iter::from_fn(|| lobby.next_share()).take(BATCH).collect();
            if !batch.is_empty() {
                permit.send(batch);
            }
        }
    }
}

impl BucketConfig {
    async fn connect(&self) -> Result<Session> {
        let disconnected = Arc::new(Notify::new());
        let notify = disconnected.clone();
        let mut options = ConnectOptions::new().name("lync-lobby").event_callback(move |event| {
            if event == Event::Disconnected {
                notify.notify_one();
            }
            async {}
        });
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match self.servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => options.user_and_password(decoded(user), decoded(password)),
            Some((token, None)) => options.token(decoded(token)),
            None => options,
        };
        let hosts = || Vec::from_iter(self.servers.iter().map(|at| format!("{}:{}", at.host(), at.port()))).join(", ");
        let client = options.connect(&self.servers[..]).await;
        let jetstream = jetstream::new(client.map_err(|cause| anyhow!("cannot reach NATS at {}: {cause}", hosts()))?);

        let Self { bucket, lifetime, .. } = self;
        let store = match jetstream.get_key_value(bucket).await {
            Ok(store) => store,
            Err(error) if error.kind() == KeyValueErrorKind::InvalidStoreName => {
                bail!("{bucket:?} cannot name a bucket: use letters, digits, `-` and `_`")
            }
            Err(_) => {
                let made = jetstream.create_stream(self.stream()).await;
                made.map_err(|cause| anyhow!("cannot make the bucket {bucket:?} (is JetStream on?): {cause}"))?;
                jetstream.get_key_value(bucket).await?
            }
        };
        let kept = store.status().await?.max_age();
        ensure!(
            kept == *lifetime,
            "the bucket {bucket:?} has a time to live of {kept:?}, and this lobby needs {lifetime:?}, three times its \
             --timeout; give every lobby the same --timeout, or use another --bucket"
        );
        store.delete(CLOCK_KEY).await.context("cannot write to the bucket")?;
        let began = store.entry(CLOCK_KEY).await?.context("the bucket has lost a write")?.created.into();
        let watch = store.watch_with_history(">").await.context("cannot watch the bucket")?;
        tracing::info!(bucket, "sharing rooms");
        Ok(Session { store, watch, began, disconnected })
    }

    /// The stream that a bucket is. `create_key_value` would make the same, but first asks about the account, and
    /// cannot read the answer of NATS 2.9.
    fn stream(&self) -> stream::Config {
        stream::Config {
            name: format!("KV_{}", self.bucket),
            subjects: vec![format!("$KV.{}.>", self.bucket)],
            max_messages_per_subject: 1,
            max_age: self.lifetime,
            discard: stream::DiscardPolicy::New,
            num_replicas: 1,
            allow_direct: true,
            allow_rollup: true,
            deny_delete: true,
            ..stream::Config::default()
        }
    }

    async fn keep_up(self, mut session: Session, mut batches: mpsc::Receiver<Vec<Share>>, changes: mpsc::Sender<Aged>) {
        loop {
            let Err(error) = tokio::select! {
                failure = write(&session.store, &mut batches) => failure,
                failure = read(&mut session.watch, session.began, &changes) => failure,
                () = session.disconnected.notified() => Err(anyhow!("the connection to NATS was lost")),
            };
            if changes.is_closed() {
                return;
            }
            tracing::warn!("rooms are not being shared: {error:#}");
            drop(session);
            session = loop {
                tokio::time::sleep(RETRY_DELAY).await;
                match self.connect().await {
                    Ok(session) => break session,
                    Err(error) => tracing::debug!("{error:#}"),
                }
            };
        }
    }
}

async fn write(store: &kv::Store, batches: &mut mpsc::Receiver<Vec<Share>>) -> Result<Infallible> {
    let apply = async |Share { key, value }| match value {
        Some(value) => store.put(key, value.into()).await.map(drop).context("cannot write a room"),
        None => store.delete(key).await.context("cannot delete a room"),
    };
    // No key is in a batch twice, so only the batches need to be in order.
    while let Some(batch) = batches.recv().await {
        try_join_all(batch.into_iter().map(apply)).await?;
    }
    bail!("the lobby has stopped")
}

async fn read(watch: &mut kv::Watch, began: SystemTime, changes: &mpsc::Sender<Aged>) -> Result<Infallible> {
    while let Some(entry) = watch.next().await {
        let kv::Entry { key, value, operation, created, .. } = entry.context("cannot watch the bucket")?;
        // What was written since the watch began arrives at once.
        let age = began.duration_since(created.into()).unwrap_or_default();
        changes.send((Share { key, value: (operation == kv::Operation::Put).then(|| value.into()) }, age)).await?;
    }
    bail!("the watch on the bucket ended")
}
