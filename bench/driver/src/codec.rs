//! Times the encoding and decoding of whole records.

use std::hint::black_box;

use anyhow::Result;
use cpu_time::ThreadTime;

use crate::script::Script;
use crate::{Figures, Metric, Op, Record, Scenario, Seat};

/// A format, and the library's own type for a fighter.
pub trait Format: Sized {
    /// Converts, outside the timed part.
    fn from_record(record: &Record) -> Result<Self>;
    /// Converts back, outside the timed part.
    fn to_record(&self) -> Record;
    /// Encodes into a new buffer.
    fn encode(&self) -> Result<Vec<u8>>;
    /// Decodes into a value that owns its strings.
    fn decode(bytes: &[u8]) -> Result<Self>;
}

/// Goes over the scenario's records once for each of its ticks. Fails unless they come back as they were.
pub fn run<F: Format>(scenario: &Scenario) -> Result<Figures> {
    let mut script = Script::new(scenario)?;
    let mut records = Vec::new();
    for op in script.next().unwrap_or_default().ops {
        if let Op::Add(_, record, ..) = op {
            records.push(F::from_record(&record)?);
        }
    }
    let encoded = records.iter().map(F::encode).collect::<Result<Vec<_>>>()?;
    let decoded = encoded.iter().map(|bytes| Ok(F::decode(bytes)?.to_record()));
    script.truth.check(Seat(0), &decoded.collect::<Result<Vec<_>>>()?)?;

    Ok(Figures::from([
        (Metric::Encode, time_each(&records, scenario.ticks, F::encode)?),
        (Metric::Decode, time_each(&encoded, scenario.ticks, |bytes| F::decode(bytes))?),
        (Metric::RecordBytes, encoded.iter().map(Vec::len).sum::<usize>() as f64 / records.len() as f64),
    ]))
}

/// Seconds for one item, in the median round.
fn time_each<I, O>(items: &[I], rounds: u32, work: impl Fn(&I) -> Result<O>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let clock = ThreadTime::now();
        for item in items {
            black_box(work(black_box(item))?);
        }
        times.push(clock.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() / items.len() as f64)
}
