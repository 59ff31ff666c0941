//! A client's inputs: making one for each tick, and sending those that the server lacks.

use super::packet::{self, Encoded};
use super::{Input, MAX_INPUT};
use crate::motion::clock::{LastDrawn, MAX_LEAD};
use crate::motion::{Clock, Moment};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Tick, Way};
use lync_codec::{BitReader, BitWriter, ClientId, Codec};
use std::collections::VecDeque;

/// A frame of more seconds than this is a stall.
const STALL: f64 = 0.25;

struct SentInput<I> {
    value: I,
    encoded: Encoded,
    seen: Moment,
    /// The clock's reading when it was made.
    heard: Moment,
}

/// What the clock said at the last `receive`.
#[derive(Clone, Copy)]
struct ClockReading {
    client: ClientId,
    hz: u32,
    /// In ticks.
    length: f64,
    newest: Tick,
    heard: Moment,
    render_time: Moment,
    input_time: Moment,
}

/// The client's half of [`Inputs`](super::Inputs).
pub struct InputSender<I> {
    pipe: ClientPipe,
    /// The controls as the server will decode them.
    controls: (I, Encoded),
    /// `None` while there is no connection.
    frame: Option<ClockReading>,
    epoch: u64,
    last_drawn: LastDrawn,
    /// The recent inputs, one for each tick through `latest`.
    made: VecDeque<SentInput<I>>,
    latest: Tick,
    sent: Tick,
    acked: Tick,
}

impl<I: Codec + Clone + Default> InputSender<I> {
    /// # Panics
    /// If the default input does not fit its codec.
    pub(in crate::motion) fn new() -> Self {
        let controls = Self::check(&I::default()).unwrap_or_else(|error| {
            panic!(
                "`{}::default()` stands for no input, so it must fit its codecs: {error}",
                std::any::type_name::<I>()
            )
        });
        let (pipe, made, [latest, sent, acked]) = (Pipe::client(), VecDeque::new(), [Tick::ZERO; 3]);
        Self { pipe, controls, frame: None, epoch: 0, last_drawn: LastDrawn::default(), made, latest, sent, acked }
    }

    /// Gives the state of the player's controls. Call it each frame, between `receive` and `flush`, at any frame
    /// rate: it becomes the input of each tick that falls due until the next call.
    ///
    /// It fails, and the controls stay as they were, if a field does not fit or the whole is over [`MAX_INPUT`].
    pub fn input(&mut self, controls: &I) -> Result<(), Error> {
        self.controls = Self::check(controls)?;
        self.make_due();
        Ok(())
    }

    /// The tick of the latest input.
    pub fn tick(&self) -> Tick {
        self.latest
    }

    fn check(controls: &I) -> Result<(I, Encoded), Error> {
        let mut out = BitWriter::default();
        controls.encode(&mut out)?;
        let encoded = Encoded { bits: out.len(), bytes: out.into_bytes() };
        Error::check_size("an input", encoded.bytes.len(), MAX_INPUT)?;
        Ok((I::decode(&mut BitReader::new(&encoded.bytes))?, encoded))
    }

    fn make_due(&mut self) {
        self.frame.inspect(|frame| self.make_through(frame.input_time.tick(), *frame));
    }

    fn make_through(&mut self, tick: Tick, frame: ClockReading) {
        let kept = (2.0 * MAX_LEAD) as u64 * u64::from(frame.hz);
        if tick.since(self.latest) > kept {
            self.made.clear();
            self.latest = frame.newest;
        }
        let last_drawn = self.last_drawn.get();
        let is_recent = (0.0..=STALL * f64::from(frame.hz)).contains(&frame.render_time.since(last_drawn));
        let seen = if is_recent { last_drawn } else { frame.render_time };
        while self.latest < tick {
            let (value, encoded) = self.controls.clone();
            self.made.push_back(SentInput { value, encoded, seen, heard: frame.heard });
            self.latest = self.latest + 1;
        }
        self.made.drain(..self.made.len().saturating_sub(kept as usize));
    }

    fn made_at(&self, tick: Tick) -> Option<&SentInput<I>> {
        let back = self.latest.0.checked_sub(tick.0)?;
        self.made.iter().rev().nth(usize::try_from(back).ok()?)
    }

    /// The input of a recent tick, as the server will see it if it is in time.
    pub(in crate::motion) fn at(&self, tick: Tick) -> Option<Input<I>> {
        let (made, client) = (self.made_at(tick)?, self.frame?.client);
        let previous = self.made_at(tick - 1).unwrap_or(made).value.clone();
        Some(Input { value: made.value.clone(), previous, client, tick, repeated: false, seen: made.seen })
    }

    /// Samples the lead that inputs need. At `tick` the server had the inputs through `acked`, so an input for `tick`
    /// would have been in time if it had left together with that one.
    fn lead_needed(&self, tick: Tick, acked: Tick, frame: ClockReading) -> Option<f64> {
        let left = self.made_at(acked)?.heard;
        let next_left = self.made_at(acked + 1).map_or(frame.heard, |made| made.heard);
        // A pause between two sends makes the link look slower than it is. The sample is kept only if the pause was an
        // ordinary frame, or if it made an input late.
        let usual = if acked >= tick { 1.5 * frame.length.max(1.0) } else { f64::MAX };
        let longest_pause = usual.min((STALL * f64::from(frame.hz)).max(2.0));
        (next_left.since(left) <= longest_pause).then(|| Moment::from(tick).since(left))
    }
}

impl<I: Codec + Clone + Default + Send + 'static> ClientEntry for InputSender<I> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        let acks: Vec<_> = self.pipe.messages().map(|ack| (ack.tick, packet::read_ack(ack.bytes, ack.tick))).collect();
        let (id, hz, newest) = (client.id(), client.tick_hz(), client.tick());
        let clock = Clock::advance(client);
        let (heard, render_time, input_time) = (clock.heard(), clock.render_time(), clock.input_time());
        self.frame =
            id.map(|client| ClockReading { client, hz, length: clock.frame(), newest, heard, render_time, input_time });
        let Some(frame) = self.frame else { return };
        if std::mem::replace(&mut self.epoch, clock.epoch()) != self.epoch {
            self.made.clear();
            (self.latest, self.sent, self.acked, self.last_drawn) =
                (newest, newest, newest, clock.last_drawn().clone());
        }
        for (tick, acked) in acks {
            match acked {
                Ok(acked) => {
                    self.acked = self.acked.max(acked.min(self.latest));
                    self.lead_needed(tick, acked, frame).inspect(|&ticks| clock.lead_needed(ticks));
                }
                Err(error) => return client.disconnect_with(error.into()),
            }
        }
        // The server has already run these ticks, on the controls that it last had.
        self.make_through(newest, frame);
    }

    fn flushing(&mut self, client: &mut Client) {
        self.make_due();
        if self.frame.is_some() && std::mem::replace(&mut self.sent, self.latest) != self.latest {
            let lacking = self.latest.since(self.acked.max(client.tick())).max(1) as usize;
            let inputs = self.made.iter().rev().take(lacking).map(|made| (&made.encoded, made.seen));
            self.pipe.send(Way::Lossy, &packet::write(self.latest, inputs)).expect("a packet is cut to fit");
        }
    }
}
