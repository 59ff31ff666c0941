//! Keeping a loop to its rate, and measuring rates.

use anyhow::{Result, ensure};
use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

/// Yields the numbers of the ticks, each when it is due.
pub struct Ticks {
    period: Duration,
    due: Instant,
    numbers: std::ops::Range<u64>,
    interrupted: Arc<AtomicBool>,
}

impl Ticks {
    /// `hz` ticks a second, for so many seconds or for ever.
    pub fn new(hz: u32, seconds: Option<u32>) -> Self {
        let numbers = 0..seconds.map_or(u64::MAX, |seconds| u64::from(seconds) * u64::from(hz));
        Self { period: Duration::from_secs(1) / hz, due: Instant::now(), numbers, interrupted: Arc::default() }
    }

    /// Makes Ctrl-C end the loop instead of the process, so that the peers get their goodbye. Once in a program.
    pub fn until_interrupted(self) -> Result<Self> {
        let interrupted = self.interrupted.clone();
        ctrlc::set_handler(move || interrupted.store(true, Ordering::Relaxed))?;
        Ok(self)
    }
}

impl Iterator for Ticks {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        sleep(self.due.saturating_duration_since(Instant::now()));
        // After a stall it goes on from now, instead of racing through the ticks that it missed.
        self.due = (self.due + self.period).max(Instant::now());
        self.numbers.next().filter(|_| !self.interrupted.load(Ordering::Relaxed))
    }
}

/// Calls `step` until it says that it is done, and fails if that takes unreasonably long.
pub fn settle(what: &str, mut step: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !step()? {
        ensure!(started.elapsed() < Duration::from_secs(20), "gave up waiting until {what}");
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Turns a running total into a rate over the last second.
#[derive(Default)]
pub struct Meter {
    totals: VecDeque<(Instant, u64)>,
    /// The rate at each of the latest readings, the newest first.
    pub history: VecDeque<u64>,
}

impl Meter {
    pub fn record(&mut self, total: u64) {
        let now = Instant::now();
        self.totals.retain(|&(at, _)| now - at <= Duration::from_secs(1));
        self.totals.push_back((now, total));
        let (since, before) = self.totals[0];
        self.history.push_front((total.saturating_sub(before) as f64 / (now - since).as_secs_f64().max(0.1)) as u64);
        self.history.truncate(300);
    }

    pub fn per_second(&self) -> u64 {
        self.history.front().copied().unwrap_or(0)
    }
}
