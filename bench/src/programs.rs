//! Builds and runs each library's program.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bench_driver::{Figures, Job, Metric, Scenario};

use crate::flags::Flags;
use crate::plan::{Case, Library, PEERS, Run};

/// Enough ticks for a server's buffers to reach their working size.
const WEIGHED_TICKS: u32 = 30;
/// One join is too short to time well, so the median of this many is taken.
const JOINS: usize = 7;

pub struct Programs {
    toolchain: Option<String>,
    /// The version of the one compiler that builds them all.
    pub compiler: String,
}

impl Programs {
    pub fn new(flags: &Flags, runs: &[Run]) -> Result<Self> {
        // Bevy needs a newer compiler than Lync does, and a comparison needs the same one on both sides.
        let with_peers = runs.iter().any(|run| PEERS.contains(&run.library) || run.library == Library::Lightyear);
        let toolchain = flags.toolchain.clone().or(with_peers.then(|| "nightly".to_owned()));
        let mut programs = Self { toolchain, compiler: String::new() };
        programs.compiler = output(programs.tool("rustc").arg("--version"))?.trim().to_owned();
        Ok(programs)
    }

    pub fn build<'a>(&self, runs: impl Iterator<Item = &'a Run>) -> Result<()> {
        let mut libraries: Vec<_> = runs.filter(|run| run.job.is_some()).map(|run| run.library).collect();
        libraries.sort();
        libraries.dedup_by_key(|library| package(*library));
        for library in libraries {
            // Naming both peers' packages keeps their shared dependencies on one set of features.
            let siblings = if PEERS.contains(&library) { PEERS } else { &[library] };
            let packages = siblings.iter().flat_map(|&library| ["--package", package(library)]);
            output(self.cargo_build(library, &self.target(library)).args(packages))?;
        }
        Ok(())
    }

    pub fn measure(&self, run: &Run) -> Result<Figures> {
        let Some(job) = &run.job else { return self.time_clean_build(run.library) };
        let repeats = if run.case == Case::Join { JOINS } else { 1 };
        let mut all = (0..repeats).map(|_| self.run(run.library, "", job)).collect::<Result<Vec<_>>>()?;
        all.sort_by(|a, b| a[&Metric::ServerTime].total_cmp(&b[&Metric::ServerTime]));
        let mut figures = all.swap_remove(repeats / 2);
        if let Job::InMemory(scenario) = job
            && run.is_weighed()
        {
            let job = Job::InMemory(Scenario { ticks: WEIGHED_TICKS, ..scenario.clone() });
            figures.extend(self.run(run.library, "-heap", &job)?.remove_entry(&Metric::Heap));
        }
        Ok(figures)
    }

    fn run(&self, library: Library, suffix: &str, job: &Job) -> Result<Figures> {
        let program = self.target(library).join(format!("release/{}{suffix}{EXE_SUFFIX}", program(library)));
        let output = Command::new(program).arg(serde_json::to_string(job)?).output()?;
        ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn time_clean_build(&self, library: Library) -> Result<Figures> {
        let target = root().join("target/clean");
        if target.exists() {
            fs::remove_dir_all(&target)?;
        }
        output(self.tool("cargo").current_dir(workspace(library)).args(["fetch", "--quiet"]))?;
        let clock = Instant::now();
        output(self.cargo_build(library, &target).args(["--quiet", "--package", "small-game"]))?;
        let figures = Figures::from([(Metric::BuildTime, clock.elapsed().as_secs_f64())]);
        fs::remove_dir_all(&target)?;
        Ok(figures)
    }

    fn cargo_build(&self, library: Library, target: &Path) -> Command {
        let mut cargo = self.tool("cargo");
        cargo.current_dir(workspace(library)).args(["build", "--release", "--ignore-rust-version", "--target-dir"]);
        cargo.arg(target);
        cargo
    }

    fn tool(&self, name: &str) -> Command {
        let mut tool = Command::new(name);
        tool.args(self.toolchain.as_ref().map(|toolchain| format!("+{toolchain}")));
        tool
    }

    fn target(&self, library: Library) -> PathBuf {
        let on_bevy = PEERS.contains(&library) || library == Library::Lightyear;
        let folder = if on_bevy { "peers" } else { self.toolchain.as_deref().unwrap_or("") };
        root().join("target").join(folder)
    }
}

/// That program has flags and tables of its own.
pub fn run_interfaces(arguments: &[String]) -> Result<()> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(root().join("interfaces")).args(["run", "--release", "--target-dir", "../target", "--"]);
    output(cargo.args(arguments).stdout(Stdio::inherit())).map(drop)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn workspace(library: Library) -> PathBuf {
    let apart = PEERS.contains(&library) || matches!(library, Library::Ggrs | Library::Lightyear | Library::LyncBevy);
    root().join(if apart { "peers" } else { "" })
}

fn package(library: Library) -> &'static str {
    match library {
        Library::BareUdp | Library::Postcard => program(Library::Lync),
        _ => program(library),
    }
}

fn program(library: Library) -> &'static str {
    match library {
        Library::Lync => "bench-lync",
        Library::LyncBevy => "bench-lync-bevy",
        Library::Replicon => "bench-replicon",
        Library::Naia => "bench-naia",
        Library::Ggrs => "bench-ggrs",
        Library::Lightyear => "bench-lightyear",
        Library::BareUdp | Library::Postcard => "bench-baselines",
    }
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
