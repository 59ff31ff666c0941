//! Measures Lync beside its peers, and holds the ratios against its targets. `README.md` has the method.
//!
//! Each library is a program of its own, which this one builds and runs once for every case.

mod flags;
mod plan;
mod programs;
mod report;
mod results;
mod sweep;
mod targets;

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_driver::{Figures, TICK};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use flags::{Flags, Instead};
use plan::Run;
use programs::Programs;
use results::{Measurement, Results};

fn main() -> Result<()> {
    let flags = Flags::parse();
    if let Some(Instead::Interfaces { arguments }) = &flags.instead {
        return programs::run_interfaces(arguments);
    }
    let earlier = flags.peers_from.as_deref().map(Results::read).transpose()?;
    let runs = plan::runs(&flags);
    ensure!(!runs.is_empty(), "none of these libraries takes part in these cases; try --peers-everywhere");
    let programs = Programs::new(&flags, &runs)?;
    let reused = |run: &Run| earlier.as_ref().and_then(|earlier| earlier.peer_figures(run));
    programs.build(runs.iter().filter(|run| reused(run).is_none()))?;

    let mut results = Results::new(programs.compiler.clone());
    let bar = ProgressBar::new(runs.len() as u64)
        .with_style(ProgressStyle::with_template("{elapsed:>4} {bar:30} {pos}/{len} {msg}")?);
    bar.enable_steady_tick(Duration::from_secs(1));
    for run in bar.wrap_iter(runs.into_iter()) {
        if run.point.is_some() && results.has_taken_longer(&run, TICK) {
            continue;
        }
        bar.set_message(run.to_string());
        let reused = reused(&run);
        let outcome = reused.cloned().map_or_else(|| programs.measure(&run), Ok);
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        let figures: Figures = outcome.unwrap_or_default();
        bar.suspend(|| eprintln!("{run}: {}", error.clone().unwrap_or_else(|| report::summary(&figures))));
        results.measurements.push(Measurement { run, figures, error, reused: reused.is_some() });
    }
    bar.finish_and_clear();

    results.verdicts = targets::judge(&results);
    report::print(&results);
    if let Some(path) = &flags.json {
        fs::write(path, serde_json::to_string_pretty(&results)?).with_context(|| path.display().to_string())?;
    }
    if let Some(path) = &flags.sweep {
        sweep::plot(&results, path).with_context(|| path.display().to_string())?;
    }
    let failed = results.measurements.iter().filter(|measurement| measurement.error.is_some());
    let failed: Vec<_> = failed.map(|measurement| measurement.run.to_string()).collect();
    ensure!(failed.is_empty(), "these runs failed: {}", failed.join("; "));
    Ok(())
}
