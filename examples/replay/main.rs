//! Replicates a recorded match over QUIC, and reports what it cost and how far off the clients ever were.
//!
//! ```text
//! cargo run --release --example replay match.csv
//! ```
//!
//! `trace.rs` describes the file.

#[path = "../common/mod.rs"]
mod common;
mod sample;
mod trace;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{bots, pace::settle};
use lync::prelude::*;
use lync_schemas::replay::{Body, ReplayClient, ReplayServer, STEP};
use std::{fmt, path::PathBuf, process::ExitCode};
use trace::{Op, Row};

/// What three components of nine bits can be off by, with a little to spare.
const MAX_DEGREES: f64 = 0.7;

/// Replicates a recorded match over QUIC, as fast as it will go, and reports bytes per update and the largest error
#[derive(Parser)]
#[command(name = "replay")]
struct Flags {
    /// A CSV file with the columns tick, op, id, kind, x, y, z, qx, qy, qz and qw
    #[arg(required_unless_present = "check")]
    file: Option<PathBuf>,
    /// How many clients watch
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=500))]
    clients: u16,
    /// With no file, play a short made-up match
    #[arg(long)]
    check: bool,
}

fn main() -> ExitCode {
    common::exit(start(&Flags::parse()))
}

fn start(flags: &Flags) -> Result<()> {
    let (name, bytes) = match &flags.file {
        Some(path) => (format!("{path:?}"), std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?),
        None => ("the made-up match".to_owned(), sample::csv().into_bytes()),
    };
    let report = trace::parse(&bytes).and_then(|rows| play(&rows, flags.clients.into())).context(name)?;
    println!("{report}");
    ensure!(report.centimetres <= f64::from(STEP) / 2.0, "a position was off by more than half a step");
    ensure!(report.degrees <= MAX_DEGREES, "a rotation was off by more than {MAX_DEGREES} degrees");
    Ok(())
}

fn play(rows: &[Row], count: usize) -> Result<Report> {
    let mut server = ReplayServer::new(Config::default());
    let listener = server.listen("127.0.0.1:0")?;
    let mut clients: Vec<ReplayClient> = bots::connect(&listener, count)?;
    let outcome = watch(rows, &mut server, &mut clients);
    drop(server);
    outcome
}

fn watch(rows: &[Row], server: &mut ReplayServer, clients: &mut [ReplayClient]) -> Result<Report> {
    let received = |clients: &[ReplayClient]| clients.iter().map(|client| client.bytes_received()).sum::<u64>();
    deliver(server, clients, &[])?;
    let (before, mut report) = (received(clients), Report::default());
    for frame in rows.chunk_by(|a, b| a.tick == b.tick) {
        for row in frame {
            apply(server, row).with_context(|| format!("line {}", row.line))?;
        }
        deliver(server, clients, frame)?;
        for (id, exact) in frame.iter().filter_map(|row| Some((row.id, server.bodies.get(row.id)?))) {
            clients.iter().filter_map(|client| client.bodies.get(id)).for_each(|copy| report.compare(exact, copy));
        }
        report.frames += 1;
    }
    let bytes = (received(clients) - before) / clients.len() as u64;
    Ok(Report { bytes, updates: rows.len(), ..report })
}

fn apply(server: &mut ReplayServer, row: &Row) -> Result<(), lync::Error> {
    match &row.op {
        Op::Add(body) => server.bodies.add(row.id, body.clone()),
        Op::Update(body) => server.bodies.edit(row.id, |old| old.clone_from(body)),
        Op::Remove => server.bodies.remove(row.id).map(drop),
    }
}

/// Ticks until every client holds what `frame` wrote, which on loopback takes one tick.
fn deliver(server: &mut ReplayServer, clients: &mut [ReplayClient], frame: &[Row]) -> Result<()> {
    let encoded = |body: Option<&Body>| body.map(lync::encode).and_then(Result::ok);
    settle("the clients have caught up", || {
        server.receive();
        server.flush();
        bots::step(clients)?;
        Ok(clients.iter().all(|client| {
            client.is_synced()
                && client.bodies.len() == server.bodies.len()
                && frame.iter().all(|row| encoded(client.bodies.get(row.id)) == encoded(server.bodies.get(row.id)))
        }))
    })
}

#[derive(Default)]
struct Report {
    frames: usize,
    updates: usize,
    /// For one client, with Lync's headers and without QUIC's.
    bytes: u64,
    /// The largest error along any axis.
    centimetres: f64,
    /// The largest angle between a rotation and its copy.
    degrees: f64,
}

impl Report {
    fn compare(&mut self, exact: &Body, copy: &Body) {
        let errors = exact.pos.iter().zip(copy.pos).map(|(&a, b)| (f64::from(a) - f64::from(b)).abs());
        self.centimetres = errors.fold(self.centimetres, f64::max);
        let dot =
            |a: [f32; 4], b: [f32; 4]| a.into_iter().zip(b).map(|(a, b)| f64::from(a) * f64::from(b)).sum::<f64>();
        let cosine = dot(exact.rot, copy.rot).abs() / (dot(exact.rot, exact.rot) * dot(copy.rot, copy.rot)).sqrt();
        self.degrees = self.degrees.max(2.0 * cosine.min(1.0).acos().to_degrees());
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frames, updates, bytes, centimetres, degrees } = *self;
        write!(f, "{updates} updates in {frames} frames: {:.1} bytes per update, ", bytes as f64 / updates as f64)?;
        write!(f, "largest error {centimetres:.2} cm (step {STEP} cm) and {degrees:.2} degrees")
    }
}
