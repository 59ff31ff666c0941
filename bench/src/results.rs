//! Everything that one invocation found, which is also its JSON output.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_driver::{Figures, Metric};
use serde::{Deserialize, Serialize};

use crate::plan::{Case, Library, Run};
use crate::targets::Verdict;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Results {
    format: u32,
    pub compiler: String,
    pub measurements: Vec<Measurement>,
    #[serde(skip_deserializing)]
    pub verdicts: Vec<Verdict>,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub run: Run,
    /// Empty if the run failed.
    pub figures: Figures,
    pub error: Option<String>,
    /// The figures are from an earlier invocation.
    pub reused: bool,
}

impl Results {
    pub fn new(compiler: String) -> Self {
        Self { format: FORMAT, compiler, measurements: Vec::new(), verdicts: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
            ensure!(json["format"] == FORMAT, "its format is {}, and this program reads {FORMAT}", json["format"]);
            Ok(serde_json::from_value(json)?)
        };
        read().with_context(|| format!("cannot read the results in {}", path.display()))
    }

    /// A figure that is not part of a sweep.
    pub fn figure(&self, case: Case, library: Library, metric: Metric) -> Option<f64> {
        let wanted = |run: &Run| (run.case, run.library, run.point) == (case, library, None);
        self.measurements.iter().find(|measurement| wanted(&measurement.run))?.figures.get(&metric).copied()
    }

    /// The figures of just this run, unless it is Lync's.
    pub fn peer_figures(&self, run: &Run) -> Option<&Figures> {
        let same = self.measurements.iter().find(|measurement| measurement.run == *run)?;
        (!matches!(run.library, Library::Lync | Library::LyncBevy) && same.error.is_none()).then_some(&same.figures)
    }

    /// Whether the run's library has already spent more than `limit` on a tick of its case.
    pub fn has_taken_longer(&self, run: &Run, limit: Duration) -> bool {
        let earlier = self.measurements.iter().filter(|m| (m.run.case, m.run.library) == (run.case, run.library));
        earlier.filter_map(|m| m.figures.get(&Metric::ServerTime)).any(|&time| time > limit.as_secs_f64())
    }
}
