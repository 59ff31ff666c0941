//! The tables, in Markdown.

use bench_driver::{Figures, Metric};
use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use crate::plan::name;
use crate::results::Results;
use crate::targets::{Goal, Verdict};

const TICK_COLUMNS: &[Metric] = &[
    Metric::ServerTime,
    Metric::WorstTick,
    Metric::TimePerChange,
    Metric::ClientTime,
    Metric::Bytes,
    Metric::BytesUp,
    Metric::Heap,
    Metric::ReadShare,
    Metric::Ticks,
];

const LOCKSTEP_COLUMNS: &[Metric] =
    &[Metric::PlayerTime, Metric::PlayerBytes, Metric::HostTime, Metric::HostBytes, Metric::Ticks, Metric::Stalls];

const ROLLBACK_COLUMNS: &[Metric] =
    &[Metric::FrameTime, Metric::RollbackShare, Metric::Replayed, Metric::Bytes, Metric::Ticks];

pub fn print(results: &Results) {
    println!("\nBuilt with {}. Figures are for one tick, or for the whole of a join.", results.compiler);
    if results.measurements.iter().any(|measurement| measurement.reused) {
        println!("Those marked * are from an earlier run.");
    }
    print_figures(results, TICK_COLUMNS);
    print_figures(results, LOCKSTEP_COLUMNS);
    print_figures(results, ROLLBACK_COLUMNS);
    print_figures(results, &[Metric::Encode, Metric::Decode, Metric::RecordBytes]);
    print_figures(results, &[Metric::BuildTime]);
    print_table(["case", "figure", "lync", "against", "ratio", "target", ""], results.verdicts.iter().map(verdict_row));
}

/// One line of progress.
pub fn summary(figures: &Figures) -> String {
    let main = figures.iter().filter(|(metric, _)| {
        matches!(metric, Metric::ServerTime | Metric::Bytes | Metric::Encode | Metric::Decode | Metric::BuildTime)
            || matches!(metric, Metric::PlayerTime | Metric::PlayerBytes | Metric::FrameTime)
    });
    main.map(|(&metric, &value)| format!("{} {}", heading(metric), show(metric, value))).collect::<Vec<_>>().join(", ")
}

fn print_figures(results: &Results, columns: &[Metric]) {
    let rows = results.measurements.iter().filter(|measurement| measurement.figures.contains_key(&columns[0]));
    let rows = rows.map(|measurement| {
        let cell = |&metric| measurement.figures.get(&metric).map(|&value| show(metric, value)).unwrap_or_default();
        let run = format!("{}{}", measurement.run, if measurement.reused { " *" } else { "" });
        [run].into_iter().chain(columns.iter().map(cell)).collect()
    });
    print_table([""].into_iter().chain(columns.iter().map(|&metric| heading(metric))), rows);
}

fn print_table(header: impl IntoIterator<Item = &'static str>, rows: impl Iterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(header).add_rows(rows);
    if !table.is_empty() {
        println!("\n{table}");
    }
}

fn verdict_row(verdict: &Verdict) -> Vec<String> {
    let &Verdict { case, metric, lync, rival, rival_case, rival_figure, ratio, goal, holds, ref absent } = verdict;
    let elsewhere = if rival_case == case { String::new() } else { format!(" on {}", name(rival_case)) };
    let (ratio, goal) = match goal {
        Goal::TimesLess(times) => (format!("{}× less", digits(ratio)), format!("{times}× less")),
        Goal::Ceiling(most) => (format!("{}×", digits(ratio)), format!("at most {}", show(metric, most))),
        Goal::AtMost(times) => (format!("{}×", digits(ratio)), format!("at most {}×", (times * 1e3).round() / 1e3)),
    };
    let mut outcome = String::from(if holds { "hold" } else { "MISS" });
    outcome.extend(absent.iter().map(|&library| format!(", without {}", name(library))));
    let against = format!("{}{elsewhere}: {}", name(rival), show(metric, rival_figure));
    vec![name(case), heading(metric).to_owned(), show(metric, lync), against, ratio, goal, outcome]
}

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::Ticks => "ticks",
        Metric::ServerTime => "server",
        Metric::WorstTick => "worst tick",
        Metric::TimePerChange => "per change",
        Metric::ClientTime => "client",
        Metric::Bytes => "to a client",
        Metric::BytesUp => "from it",
        Metric::ReadShare => "changes read",
        Metric::Heap => "server heap",
        Metric::Encode => "encode",
        Metric::Decode => "decode",
        Metric::RecordBytes => "size",
        Metric::PlayerTime => "a player",
        Metric::PlayerBytes => "a player sends",
        Metric::Stalls => "stalls",
        Metric::HostTime => "the host",
        Metric::HostBytes => "the host sends",
        Metric::FrameTime => "a client's frame",
        Metric::RollbackShare => "frames rolled back",
        Metric::Replayed => "ticks replayed",
        Metric::BuildTime => "clean build",
    }
}

pub fn show(metric: Metric, value: f64) -> String {
    let units: &[(f64, &str)] = match metric {
        Metric::Stalls => return digits(value),
        Metric::Ticks => return value.to_string(),
        Metric::Replayed => return format!("{value:.1}"),
        Metric::ReadShare | Metric::RollbackShare => return format!("{:.0}%", value * 100.0),
        Metric::Bytes | Metric::BytesUp | Metric::Heap | Metric::RecordBytes => &[(1e6, "MB"), (1e3, "kB"), (1.0, "B")],
        Metric::PlayerBytes | Metric::HostBytes => &[(1.0, "B")],
        _ => &[(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    };
    let (size, unit) = units.iter().find(|(size, _)| value >= *size).unwrap_or(&units[units.len() - 1]);
    format!("{} {unit}", digits(value / size))
}

/// About three significant digits.
fn digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0) + usize::from(value < 1.0);
    format!("{value:.decimals$}")
}
