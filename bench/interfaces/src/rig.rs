//! What the runs share: a network of their own, a lobby and a browser.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lync_chromium::Chromium;
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

use crate::cell::Interface;
use crate::root;
use crate::site::{self, Site};

/// No UDP passes between two ports that the system picked, so a room's players find no direct path.
const NETWORK: &str = r#"PATH="$PATH:/usr/sbin"
ip link set lo up
nft 'table inet bench { chain input { type filter hook input priority 0; udp sport >= 32768 udp dport >= 32768 drop; }; }'
exec "$@" --inside"#;

/// Without the first, a page waits twice as long for each of its handshakes that is under way. With the second its code
/// is optimised from the start, as it would be some seconds into a game.
const BROWSER_FLAGS: [&str; 2] =
    ["--webtransport-developer-mode", "--js-flags=--no-liftoff --no-wasm-lazy-compilation"];

/// Runs this program again, in a network namespace that has only loopback.
pub fn run_inside() -> Result<()> {
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--map-root-user", "sh", "-ec", NETWORK, "sh"]);
    run(unshare.arg(env::current_exe()?).args(env::args_os().skip(1)))
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let status = command.status().with_context(|| format!("cannot start {}", program.display()))?;
    ensure!(status.success(), "{} ended with {status}", program.display());
    Ok(())
}

pub struct Rig {
    /// With its ticket.
    pub lobby: Option<(Process, String)>,
    pub browser: Option<(Chromium, Site)>,
    /// The last that a server listened on. It is above all that browsers refuse, and below all that the system picks.
    pub port: u16,
}

impl Rig {
    pub fn build(interfaces: &[Interface]) -> Result<()> {
        if interfaces.contains(&Interface::Relay) {
            let arguments = ["build", "--release", "--package", "lync-lobby", "--target-dir", "bench/target"];
            run(Command::new("cargo").current_dir(root("")).args(arguments))?;
        }
        if interfaces.contains(&Interface::Page) {
            site::build("bench-workloads", "bench/workloads/page")?;
        }
        Ok(())
    }

    pub fn start(interfaces: &[Interface]) -> Result<Self> {
        let mut rig = Self { lobby: None, browser: None, port: 20_000 };
        if interfaces.contains(&Interface::Relay) {
            let mut lobby = Command::new(root("bench/target/release/lync-lobby"));
            lobby.current_dir(root("bench/target")).env("RUST_LOG", "off").args(["--listen", "127.0.0.1:4460"]);
            let (lobby, mut lines) = Process::start(&mut lobby)?;
            rig.lobby = Some((lobby, lines.next().context("the lobby did not start")??));
        }
        if interfaces.contains(&Interface::Page) {
            let site = Site::serve(site::folder("bench-workloads")?, 0, None)?;
            let mut browser = Chromium::launch_with(&BROWSER_FLAGS)?;
            browser.open(&site.origin)?;
            browser.wait_for("window.play")?;
            rig.browser = Some((browser, site));
        }
        Ok(rig)
    }
}

/// A child that ends when this is dropped.
pub struct Process(Child);

impl Process {
    /// Also gives the lines that it prints.
    pub fn start(command: &mut Command) -> Result<(Self, impl Iterator<Item = Result<String>> + Send + use<>)> {
        let mut child = command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot start {command:?}"))?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok((Self(child), output.lines().map(|line| Ok(line?))))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock").into()
}

/// The CPU time of a process, kernel included. One that has ended has none.
pub fn process_time(process: u32) -> Duration {
    clock_getcpuclockid(Pid::from_raw(process as i32)).and_then(ClockId::now).map_or(Duration::ZERO, Duration::from)
}

/// A process's children, theirs, and so on.
pub fn descendants(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    children
        .split_whitespace()
        .flat_map(str::parse)
        .flat_map(|child| [vec![child], descendants(child)])
        .flatten()
        .collect()
}
