//! The figures, as Markdown.

use bench_workloads::{Feature, Plan};
use comfy_table::{Table, presets::ASCII_MARKDOWN};

use crate::SIZES;
use crate::cell::{Cell, Figures, Interface};

/// What a feature's figure is for, and how many seconds it is in a run; nothing if the feature has no such figure.
type Measure = fn(Plan, Figures) -> Option<(&'static str, f64)>;

const MEASURES: [(&str, Measure); 4] = [
    ("The server's process", |plan, run| per_unit(plan, run.processes[0].as_secs_f64())),
    ("The clients' calls", |plan, run| per_unit(plan, run.clients.calls.as_secs_f64())),
    ("The clients' process, or the browser", |plan, run| per_unit(plan, run.processes[1].as_secs_f64())),
    ("Wall time", |plan, run| {
        plan.feature.shape().waits.map(|(count, unit)| (unit, run.clients.wall.as_secs_f64() / count as f64))
    }),
];

fn per_unit(plan: Plan, seconds: f64) -> Option<(&'static str, f64)> {
    Some((plan.feature.shape().unit, seconds / plan.units() as f64))
}

pub fn print_features(cells: &[Cell], interfaces: &[Interface]) {
    if cells.is_empty() {
        return;
    }
    println!(
        "\nA cell has the time at the usual size, and its ratio to the simulator's. In brackets are the times at a"
    );
    println!("tenth of that size and at ten times it, as ratios to the cell's own.");
    for (title, measure) in MEASURES {
        let rows = Feature::ALL.iter().filter_map(|&feature| {
            let figure = |interface, tenths| {
                let size = Plan::new(feature, tenths, 0).size;
                let wanted = |c: &&Cell| (c.plan.feature, c.plan.size, c.interface) == (feature, size, interface);
                cells.iter().find(wanted).and_then(|cell| measure(cell.plan, cell.figures?))
            };
            let ((unit, _), (usual, what)) = (interfaces.iter().find_map(|&i| figure(i, 10))?, feature.shape().usual);
            let texts = interfaces.iter().map(|&interface| {
                let [small, usual, large] = SIZES.map(|tenths| figure(interface, tenths).map(|figure| figure.1));
                let simulated = figure(Interface::Simulator, 10).filter(|_| interface != Interface::Simulator);
                let over = simulated.map_or(String::new(), |base| format!(", {}×", ratio(usual, Some(base.1))));
                format!("{}{over} [{}, {}]", usual.map_or("–".into(), time), ratio(small, usual), ratio(large, usual))
            });
            Some([format!("{feature:?}"), format!("{usual} {what}"), unit.into()].into_iter().chain(texts).collect())
        });
        let names = interfaces.iter().map(|interface| format!("{interface:?}"));
        print(title, ["Feature", "Usual size", "For each"].map(String::from).into_iter().chain(names), rows);
    }
}

pub fn print_workers(cells: &[Cell]) {
    let per_tick = |cell: &Cell| {
        let Figures { server, processes, .. } = cell.figures?;
        Some([server.calls, processes[0]].map(|time| time.as_secs_f64() / server.ticks as f64))
    };
    let rows = cells.iter().filter_map(|cell| {
        let pairs = per_tick(cell)?.into_iter().zip(per_tick(&cells[0])?);
        let texts = pairs.map(|(own, one)| format!("{}, {}×", time(own), ratio(Some(own), Some(one))));
        Some([cell.workers.to_string()].into_iter().chain(texts).collect())
    });
    let title = format!("Workers, for a tick with {} clients", cells[0].plan.clients);
    print(&title, ["Workers", "The game's thread", "The process"].map(String::from), rows);
}

pub fn print(title: &str, header: impl IntoIterator<Item = String>, rows: impl Iterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(header).add_rows(rows);
    if !table.is_empty() {
        println!("\n### {title}\n\n{table}");
    }
}

pub fn time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", number(seconds / scale))
}

pub fn ratio(figure: Option<f64>, base: Option<f64>) -> String {
    figure.zip(base).map_or("–".into(), |(figure, base)| number(figure / base))
}

fn number(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 9.95) + usize::from(value < 0.995))
}
