//! Times each of Lync's features through each of its interfaces. `../README.md` has the method.

mod cell;
mod ends;
mod macros;
mod rig;
#[path = "../../../examples/common/site.rs"]
mod site;
mod tables;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bench_workloads::{Feature, Plan};
use clap::{Parser, ValueEnum};

use cell::{Cell, Interface};
use rig::Rig;

/// The sizes, in tenths of the usual.
const SIZES: [usize; 3] = [1, 10, 100];
/// The clients that the workers share.
const WORKERS_CLIENTS: usize = 250;

/// Times every feature through every interface, and prints Markdown. Fails if a run does.
#[derive(Parser)]
#[command(bin_name = "cargo run -- interfaces")]
struct Flags {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// Only these rows of the tables
    #[arg(long, value_delimiter = ',', value_parser = feature)]
    features: Vec<Feature>,
    /// Only these interfaces
    #[arg(long, value_delimiter = ',')]
    through: Vec<Interface>,
    /// Only these sizes, in tenths of the usual
    #[arg(long, value_delimiter = ',', default_values_t = SIZES, value_parser = tenths)]
    sizes: Vec<usize>,
    /// Seeds the scripts
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Everything is built, and this process has a network of its own.
    #[arg(long, hide = true)]
    inside: bool,
    /// Be the clients of another process's server.
    #[arg(long, hide = true)]
    clients: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Features,
    Workers,
    Macros,
}

fn feature(text: &str) -> Result<Feature, String> {
    let found = Feature::ALL.iter().find(|feature| format!("{feature:?}").eq_ignore_ascii_case(text));
    found.copied().ok_or_else(|| format!("the features are {:?}", Feature::ALL))
}

fn tenths(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|tenths| SIZES.contains(tenths)).ok_or_else(|| format!("the sizes are {SIZES:?}"))
}

fn or_all<T: Clone>(chosen: &[T], all: &[T]) -> Vec<T> {
    if chosen.is_empty() { all } else { chosen }.to_vec()
}

/// A path from the root of the repository.
fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is bench/interfaces").join(path)
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    if let Some(job) = &flags.clients {
        return cell::be_clients(&serde_json::from_str(job)?);
    }
    let parts = or_all(&flags.parts, Part::value_variants());
    let mut interfaces = or_all(&flags.through, Interface::value_variants());
    interfaces.retain(|_| parts.contains(&Part::Features));
    if !flags.inside {
        Rig::build(&interfaces)?;
        if parts.contains(&Part::Macros) {
            macros::measure()?;
        }
        return if parts == [Part::Macros] { Ok(()) } else { rig::run_inside() };
    }

    let mut rig = Rig::start(&interfaces)?;
    let mut cells = Vec::new();
    for feature in or_all(&flags.features, Feature::ALL) {
        for &tenths in &flags.sizes {
            let plan = Plan::new(feature, tenths, flags.seed);
            cells.extend(interfaces.iter().map(|&interface| Cell::measure(&mut rig, plan, interface, 1)));
        }
    }
    tables::print_features(&cells, &interfaces);

    if parts.contains(&Part::Workers) {
        let plan = Plan { clients: WORKERS_CLIENTS, ..Plan::new(Feature::Value, 10, flags.seed) };
        let shared = [1, 2, 4].map(|workers| Cell::measure(&mut rig, plan, Interface::Quic, workers));
        tables::print_workers(&shared);
        cells.extend(shared);
    }
    let failed = cells.iter().filter(|cell| cell.figures.is_none()).count();
    ensure!(failed == 0, "{failed} runs failed");
    Ok(())
}
