//! What the host sends in bulk: snapshots, the history before them, and the confirmed ticks that spectators play.
//!
//! Each goes in pieces, within a window of bytes that the client has not acknowledged. So a slow or stuck client holds
//! little but its place in what is being sent, and the messages of the match do not queue behind it for long. The size
//! of the connection's queue would not do in place of that window, since the game's own messages can keep it high.

use super::Rules;
use super::message::{Piece, ToGuest};
use super::replay::{Block, Recorder};
use super::simulation::{MAX_CATCH_UP, Simulation};
use super::snapshot::Lacks;
use super::table::Outbox;
use lync_codec::ClientId;
use lync_runtime::Server;
use std::collections::VecDeque;
use std::sync::Arc;

const PIECE_BYTES: usize = 8 << 10;
/// A client acknowledges once it has this much more, which is less than any window.
pub(super) const ACK_BYTES: usize = 1 << 10;
/// The window for a snapshot, for which a match may be waiting, and for live ticks.
const WINDOW: usize = 256 << 10;
/// A history is in no hurry, and must leave room for inputs.
const HISTORY_WINDOW: usize = 16 << 10;
const HISTORY_PIECE_BYTES: usize = 2 << 10;
/// How many times a second a spectator is sent the new ticks.
const LIVE_HZ: u32 = 20;

/// How many ticks a spectator is sent at a time.
pub(super) const fn live_ticks(hz: u32) -> u32 {
    hz.div_ceil(LIVE_HZ)
}

/// A snapshot, with how many ticks and checks lie before it.
struct Saved {
    tick: u32,
    checks: usize,
    bytes: Vec<u8>,
}

/// A stretch of the replay, which is encoded as it is needed.
struct Feed {
    /// `None` once all of it is encoded.
    recorder: Option<Recorder>,
    /// Where it stops. Otherwise it follows the match to its ending.
    until: Option<u32>,
    encoded: VecDeque<u8>,
}

impl Feed {
    fn new(tick: u32, checks: usize, until: Option<u32>) -> Self {
        Self { recorder: Some(Recorder::after(tick, checks)), until, encoded: VecDeque::new() }
    }

    /// Encodes until so many bytes are ready, or all that there is.
    fn encode<G: Rules>(&mut self, sim: &Simulation<G>, bytes: usize) {
        let Some(recorder) = &mut self.recorder else { return };
        if self.until.is_none() && !recorder.is_due(sim, live_ticks(G::HZ)) {
            return;
        }
        let (mut out, mut has_more) = (Vec::new(), true);
        while has_more && self.encoded.len() + out.len() < bytes {
            has_more = recorder.write_block(sim, self.until.unwrap_or(sim.tick), &mut out);
        }
        match (self.until, &sim.ending) {
            _ if has_more => {}
            (Some(_), _) => self.recorder = None,
            (None, Some(ending)) => {
                Block::End(ending.clone()).write(&mut out);
                self.recorder = None;
            }
            (None, None) => {}
        }
        self.encoded.extend(out);
    }

    fn next<G: Rules>(&mut self, sim: &Simulation<G>, bytes: usize) -> Piece {
        self.encode(sim, bytes);
        let bytes = self.encoded.drain(..bytes.min(self.encoded.len())).collect();
        Piece { bytes, is_last: self.recorder.is_none() && self.encoded.is_empty() }
    }
}

struct Upload {
    client: ClientId,
    /// With how many of its bytes have been sent. The rest waits for it.
    snapshot: Option<(Arc<Saved>, usize)>,
    history: Option<Feed>,
    live: Option<Feed>,
    /// The bytes that have been sent and not acknowledged, and those of the snapshot that are not acknowledged yet.
    in_flight: usize,
    snapshot_owed: usize,
}

impl Upload {
    fn send<G: Rules>(&mut self, sim: &Simulation<G>, window: usize, outbox: &mut Outbox) {
        while let Some((saved, sent)) = &mut self.snapshot {
            if self.in_flight >= window {
                return;
            }
            let bytes = saved.bytes[*sent..saved.bytes.len().min(*sent + PIECE_BYTES)].to_vec();
            (*sent, self.in_flight) = (*sent + bytes.len(), self.in_flight + bytes.len());
            let is_last = *sent == saved.bytes.len();
            outbox.push((self.client, ToGuest::Snapshot(Piece { bytes, is_last })));
            self.snapshot.take_if(|_| is_last);
        }
        if let Some(feed) = self.history.as_mut().filter(|_| self.in_flight < HISTORY_WINDOW.min(window)) {
            let piece = feed.next(sim, HISTORY_PIECE_BYTES);
            self.in_flight += piece.bytes.len();
            self.history.take_if(|_| piece.is_last);
            outbox.push((self.client, ToGuest::History(piece)));
        }
        while let Some(feed) = self.live.as_mut().filter(|_| self.in_flight < window) {
            let Piece { bytes, is_last } = feed.next(sim, PIECE_BYTES);
            self.live.take_if(|_| is_last);
            if bytes.is_empty() {
                break;
            }
            self.in_flight += bytes.len();
            outbox.push((self.client, ToGuest::Live(bytes)));
        }
    }
}

/// Where a machine that joins takes up the match.
#[derive(Clone, Copy, Default)]
pub(super) struct Onset {
    /// Whether it is sent a snapshot.
    pub has_snapshot: bool,
    /// The tick of that snapshot or of an earlier one, up to which it has played nothing itself.
    pub tick: Option<u32>,
}

#[derive(Default)]
pub(super) struct Uploads {
    uploads: Vec<Upload>,
    /// The tick at which a snapshot was last tried. It serves all who come soon after, so no guest can make the host
    /// encode its state again and again.
    tried: Option<(u32, Option<Arc<Saved>>)>,
    has_warned: bool,
}

impl Uploads {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.uploads.is_empty()
    }

    /// Starts to send a client what it lacks. A spectator, which has got so many ticks and checks, gets the rest too.
    pub fn begin<G: Rules>(
        &mut self,
        client: ClientId,
        lacks: Lacks,
        mut watches_from: Option<(u32, usize)>,
        sim: &Simulation<G>,
    ) -> Onset {
        self.cancel(client);
        let snapshot = if lacks == Lacks::Snapshot { self.snapshot(sim) } else { None };
        if let (Some(from), Some(saved)) = (&mut watches_from, &snapshot) {
            *from = (saved.tick, saved.checks);
        }
        let tick = match lacks {
            Lacks::History(tick) => Some(tick.min(sim.tick)),
            _ => snapshot.as_ref().map(|saved| saved.tick),
        };
        let onset = Onset { has_snapshot: snapshot.is_some(), tick };
        self.uploads.push(Upload {
            client,
            in_flight: 0,
            snapshot_owed: snapshot.as_ref().map_or(0, |saved| saved.bytes.len()),
            snapshot: snapshot.map(|saved| (saved, 0)),
            history: tick.map(|tick| Feed::new(0, 0, Some(tick))),
            live: watches_from.map(|(tick, checks)| Feed::new(tick, checks, None)),
        });
        onset
    }

    pub fn cancel(&mut self, client: ClientId) {
        self.uploads.retain(|upload| upload.client != client);
    }

    /// Encodes all that is still owed of a match that has ended, before the next takes its place.
    pub fn outlive<G: Rules>(&mut self, sim: &Simulation<G>) {
        for Upload { history, live, .. } in &mut self.uploads {
            history.iter_mut().chain(live).for_each(|feed| feed.encode(sim, usize::MAX));
        }
        (self.tried, self.has_warned) = (None, false);
    }

    /// Takes in an acknowledgement. Returns whether the client has got further with its snapshot.
    pub fn acknowledge(&mut self, client: ClientId, bytes: usize) -> bool {
        let Some(upload) = self.uploads.iter_mut().find(|upload| upload.client == client) else { return false };
        let (bytes, owed) = (bytes.min(upload.in_flight), upload.snapshot_owed);
        (upload.in_flight, upload.snapshot_owed) = (upload.in_flight - bytes, owed.saturating_sub(bytes));
        owed > 0 && bytes >= ACK_BYTES
    }

    /// Queues the next pieces for the clients that are still connected.
    pub fn send<G: Rules>(&mut self, sim: &Simulation<G>, server: &Server, outbox: &mut Outbox) {
        let window = WINDOW.min(server.config().limits.queued_bytes / 4);
        self.uploads.retain(|upload| server.is_connected(upload.client));
        for upload in &mut self.uploads {
            upload.send(sim, window, outbox);
        }
        self.uploads.retain(|upload| upload.history.is_some() || upload.live.is_some());
    }

    /// A recent snapshot, unless playing every tick takes only a frame, or is the only way to get the same state.
    /// The ticks of the delay are always played, since every log starts with their inputs.
    fn snapshot<G: Rules>(&mut self, sim: &Simulation<G>) -> Option<Arc<Saved>> {
        if !G::SNAPSHOTS || sim.tick <= MAX_CATCH_UP.max(sim.config.delay) {
            return None;
        }
        if self.tried.as_ref().is_none_or(|(tick, _)| sim.tick - tick > MAX_CATCH_UP) {
            let bytes = sim.snapshot();
            if let Err(cause) = &bytes
                && !std::mem::replace(&mut self.has_warned, true)
            {
                tracing::warn!(game = G::NAME, %cause, "with no snapshot, a late guest plays from tick 0");
            }
            let saved = bytes.ok().map(|bytes| Arc::new(Saved { tick: sim.tick, checks: sim.checks.len(), bytes }));
            self.tried = Some((sim.tick, saved));
        }
        self.tried.as_ref()?.1.clone()
    }
}
