//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bench_driver::Scenario;
use clap::{Args, Parser, Subcommand, value_parser};

use crate::plan::{Case, Library};

/// Measures Lync beside its peers. Fails if a run does, but not if a target is missed.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Flags {
    #[command(subcommand)]
    pub instead: Option<Instead>,
    /// What to measure [default: all but build, and matches only with --traces]
    #[arg(requires_if("matches", "traces"))]
    pub cases: Vec<Case>,
    /// Which libraries to run [default: all]
    #[arg(long, value_delimiter = ',')]
    pub libs: Vec<Library>,
    /// Also run the peers where no target needs them, which can take minutes and gigabytes
    #[arg(long)]
    pub peers_everywhere: bool,
    /// The rustup toolchain for every library [default: nightly with a peer, else the present one]
    #[arg(long)]
    pub toolchain: Option<String>,
    /// Write the figures and verdicts to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Take the peers' figures from an earlier --json, where it has the same run
    #[arg(long, value_name = "FILE")]
    pub peers_from: Option<PathBuf>,
    /// Plot server time against clients, up to 5,000 or --clients, to this file [default cases: arena, world]
    #[arg(long, value_name = "SVG")]
    pub sweep: Option<PathBuf>,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Subcommand)]
pub enum Instead {
    /// Time each of Lync's features through each interface, with no peers
    #[command(disable_help_flag = true)]
    Interfaces {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

/// Departures from a case's usual scenario.
#[derive(Args)]
#[command(next_help_heading = "Changes to every case")]
pub struct Changes {
    /// How many records
    #[arg(long, value_parser = value_parser!(u32).range(1..=10_000_000))]
    records: Option<u32>,
    /// How many clients
    #[arg(long, value_parser = value_parser!(u32).range(1..=100_000))]
    pub clients: Option<u32>,
    /// How many ticks to time
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    ticks: Option<u32>,
    /// Seconds after which a slow library is let off its remaining ticks
    #[arg(long, default_value_t = 4)]
    patience: u32,
    /// Seeds the scripts and the link
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Milliseconds: one number, or a range such as 30-200 from which each client draws
    #[arg(long, value_parser = round_trip)]
    rtt: Option<(u32, u32)>,
    /// The share of packets lost each way, below 1
    #[arg(long, value_parser = loss)]
    loss: Option<f64>,
    /// The share of the records that move
    #[arg(long, value_parser = share)]
    movers: Option<f64>,
    /// Move in all three axes
    #[arg(long)]
    three_axes: bool,
    /// Draw the movers anew for every tick
    #[arg(long)]
    shifting: bool,
    /// The share of the moves that land anywhere
    #[arg(long, value_parser = share)]
    teleports: Option<f64>,
    /// Give each record 16 more fields
    #[arg(long)]
    wide: bool,
    /// Have Lync write with `edit` instead of `update`
    #[arg(long)]
    edit: bool,
    /// Lync's bytes per client and flush
    #[arg(long)]
    budget: Option<usize>,
    /// The folder of recorded matches
    #[arg(long, value_name = "FOLDER")]
    pub traces: Option<PathBuf>,
}

impl Changes {
    pub fn apply(&self, usual: Scenario) -> Scenario {
        let mut link = usual.link;
        link.round_trip = self.rtt.unwrap_or(link.round_trip);
        link.loss = self.loss.unwrap_or(link.loss);
        // A case that has no generated records has no use for changes to them.
        let records = if usual.records == 0 { 0 } else { self.records.unwrap_or(usual.records) };
        Scenario {
            workload: usual.workload,
            records,
            clients: self.clients.unwrap_or(usual.clients),
            ticks: self.ticks.unwrap_or(usual.ticks),
            patience: self.patience,
            seed: self.seed,
            link,
            movers: self.movers.unwrap_or(usual.movers),
            three_axes: self.three_axes || usual.three_axes,
            shifting: self.shifting || usual.shifting,
            teleports: self.teleports.unwrap_or(usual.teleports),
            wide: self.wide || usual.wide,
            edit: self.edit || usual.edit,
            owned: usual.owned,
            guesses: usual.guesses,
            history: usual.history,
            smooth: usual.smooth,
            inspected: usual.inspected,
            budget: self.budget.or(usual.budget),
            traces: self.traces.clone().filter(|_| usual.workload == bench_driver::Workload::Matches),
        }
    }
}

fn share(text: &str) -> Result<f64> {
    let share = text.parse()?;
    ensure!((0.0..=1.0).contains(&share), "a share is from 0 to 1");
    Ok(share)
}

fn loss(text: &str) -> Result<f64> {
    let loss = share(text)?;
    ensure!(loss < 1.0, "nothing would ever arrive");
    Ok(loss)
}

fn round_trip(text: &str) -> Result<(u32, u32)> {
    let (least, greatest) = text.split_once('-').unwrap_or((text, text));
    let (least, greatest) = (least.parse()?, greatest.parse()?);
    ensure!(least <= greatest && greatest <= 5_000, "write the smaller number first, and none above 5000");
    Ok((least, greatest))
}
