//! Holding a predicted field against the server's value.

use crate::motion::numbers;
use lync_codec::{BitWriter, ExactWriter, Record, Tolerance};

/// How a predicted field stands to the server's, with the size of its error.
pub(crate) enum Agreement {
    /// The server's value may be just this one, rounded. The prediction is then the better of the two.
    Same,
    /// It differs, but within its tolerance.
    Near(f64),
    Wrong(f64),
}

/// Keeps the memory for two encodings.
#[derive(Default)]
pub(crate) struct Judge([BitWriter; 2]);

impl Judge {
    #[inline(always)]
    pub fn compare<T: Record>(&mut self, predicted: &T, truth: &T, field: usize) -> Agreement {
        /// An `f32` cannot hold the very value that a codec rounds to.
        const MARGIN: f64 = 1.05;
        if predicted.same_field(truth, field) {
            return Agreement::Same;
        }
        if T::REFERENCES.contains(field) {
            // A record that was spawned here has another life once the server's has come.
            let name = |record: &T| record.target(field).map(|target| (target.set, target.id));
            return if name(predicted) == name(truth) { Agreement::Near(0.0) } else { Agreement::Wrong(1.0) };
        }
        let tolerance = T::TOLERANCES.get(field).unwrap_or(&Tolerance::EXACT);
        let error = predicted.numbers(field).map(|_| {
            let mut most = 0.0;
            numbers::each_difference(tolerance.measure, predicted, truth, field, |error| {
                most = std::cmp::max_by(most, error.abs(), f64::total_cmp);
            });
            most
        });
        match error {
            Some(error) if error <= MARGIN * tolerance.rounding => Agreement::Same,
            Some(error) if error <= tolerance.allowed => Agreement::Near(error),
            _ if self.encode_alike([predicted, truth], |record, out| record.encode_field(field, out).is_ok()) => {
                Agreement::Same
            }
            _ => Agreement::Wrong(error.unwrap_or(1.0)),
        }
    }

    /// Whether a field is the same in two records to the last bit.
    pub fn is_identical<T: Record>(&mut self, one: &T, other: &T, field: usize) -> bool {
        one.same_field(other, field)
            || self.encode_alike([one, other], |record, out| record.encode_field(field, &mut ExactWriter(out)).is_ok())
    }

    fn encode_alike<T>(&mut self, records: [&T; 2], encode: impl Fn(&T, &mut BitWriter) -> bool) -> bool {
        let [one, other] = &mut self.0;
        one.clear();
        other.clear();
        encode(records[0], one) && encode(records[1], other) && one.finish() == other.finish()
    }
}
