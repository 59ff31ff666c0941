//! The arithmetic of one frame: how a curve takes a new value, and what it shows.

use super::curve::{Curve, CurveEnd, KeyKind, Period, Span};
use super::support::{numbers_of, write_between};
use crate::Tick;
use crate::client::Currency;
use crate::motion::clock::MAX_EXTRAPOLATION;
use crate::motion::{Moment, numbers};
use lync_codec::{Delivery, Record};

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// The render time.
    pub at: Moment,
    hz: u32,
    currency: Currency,
    /// How far a curve may be continued past its last key.
    reach: Moment,
}

/// What drawing a field has found out about it.
pub(super) struct DrawnField {
    /// Whether a later frame can change it without another value.
    pub is_changing: bool,
    pub is_guess: bool,
}

impl Frame {
    /// In a set that `is_behind`, a value may be missing because the budget has kept it back, which can last. Nothing
    /// is continued then, or a record that had stopped would be drawn past its end for as long.
    pub fn new(at: Moment, hz: u32, currency: Currency, is_behind: bool) -> Self {
        let reach = if is_behind { 0.0 } else { MAX_EXTRAPOLATION * f64::from(hz) };
        Self { at, hz, currency, reach: Moment(0).plus(reach) }
    }

    /// The same frame, with what has been learnt since it was drawn.
    pub fn knowing(self, hz: u32, currency: Currency) -> Self {
        Self { hz, currency, ..self }
    }

    /// A frame past `newest` in which nothing is continued, so that it shows the last values of an ended connection.
    pub fn last(self, newest: Tick) -> Self {
        Self { at: self.at.max((newest + 1).into()), reach: Moment(0), ..self }
    }

    /// Gives a curve the value that its field has in `record` at `tick`. This frame is the last that was drawn.
    #[inline(always)]
    pub fn extend<T: Record>(&self, curve: &mut Curve, record: &T, field: usize, tick: Tick, jump: bool) {
        let value = numbers_of(record, field);
        let (width, at) = (value.count(), Moment::from(tick));
        let end = curve.end(width);
        let start = Moment::from(self.start::<T>(field, end, tick));
        if end.at < self.at && !curve.is_fresh && (start..at).contains(&self.at) {
            // Frames have been drawn past the last key, so the way to the new one starts where they left off.
            let Span { from, to, share } = curve.span(width, self.at, self.limit::<T>(field, curve, width));
            let drawn = numbers::between(T::BLENDS[field], from, to, share);
            curve.push(width, self.at, KeyKind::Guess, |index| drawn[index]);
        } else if start > end.at {
            curve.hold(width, start);
        }
        curve.push(width, at, KeyKind::of(jump), |index| value.number(index));
    }

    /// Sets a field to this frame. One that `ends` will get no more values.
    #[inline(always)]
    pub fn pose<T: Record>(&self, curve: &mut Curve, record: &mut T, field: usize, ends: bool) -> DrawnField {
        let width = numbers_of(record, field).count();
        curve.forget_before(width, self.at);
        curve.is_fresh = false;
        let at = curve.end(width).at;
        if at < self.at && !curve.resting {
            curve.resting = ends || self.has_stopped(Period::of::<T>(field, self.hz), at.tick());
        }
        let span = curve.span(width, self.at, self.limit::<T>(field, curve, width));
        write_between(record, field, &span);
        let is_guess = span.share > 1.0 && span.from != span.to;
        DrawnField { is_changing: at >= self.at || is_guess, is_guess }
    }

    /// Whether a field has stopped, whose latest value is that of `last`.
    fn has_stopped(&self, period: Period, last: Tick) -> bool {
        let arrived = self.currency.arrived;
        // A lossy link may spoil every proof. But a field that went on would have had several turns by then, and even
        // its lost values would have been sent again.
        let long_enough = 3 * period.longest + (2.0 * MAX_EXTRAPOLATION * f64::from(self.hz)) as u64;
        period.shows_rest(last, Tick::NEVER, arrived) || arrived.last().since(last) > long_enough
    }

    /// The moment up to which a curve goes on as it was going.
    #[inline]
    fn limit<T: Record>(&self, field: usize, curve: &Curve, width: usize) -> Moment {
        let end = curve.end(width);
        let stays = end.resting
            || match T::FIELDS[field].delivery {
                Delivery::Reliable => true,
                // A record arrives with the value that was last published, which can be up to a period old. So a step
                // that is shorter than a period says nothing of its speed.
                Delivery::Newest { hz: Some(_) } => {
                    curve.last_step(width) < Some(Period::of::<T>(field, self.hz).shortest as f64)
                }
                Delivery::Newest { hz: None } => false,
            };
        if stays { end.at } else { Moment(end.at.0.saturating_add(self.reach.0)) }
    }

    /// When a field left its last value for the one of `tick`.
    #[inline]
    fn start<T: Record>(&self, field: usize, end: CurveEnd, tick: Tick) -> Tick {
        let (period, last, whole) = (Period::of::<T>(field, self.hz), end.at.tick(), self.currency.whole);
        if tick.since(last) <= period.longest {
            return last;
        }
        if T::FIELDS[field].delivery == Delivery::Reliable {
            return tick - 1;
        }
        let rested = end.resting || period.shows_rest(last, tick, whole);
        let longest = (3 * period.longest).max((2.0 * MAX_EXTRAPOLATION * f64::from(self.hz)) as u64);
        let earliest = last.max(tick - longest);
        (earliest.0..tick.0).rev().map(Tick).find(|&tick| rested && whole.contains(tick)).unwrap_or(earliest)
    }
}
