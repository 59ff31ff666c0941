//! Whichever browser `LYNC_BROWSER` names: `chromium`, the default, or `firefox`.

use crate::firefox::Firefox;
use anyhow::{Result, bail, ensure};
use lync_chromium::{Chromium, PATIENCE, Value, json};
use std::time::{Duration, Instant};

pub enum Browser {
    Chromium(Chromium),
    Firefox(Firefox),
}

impl Browser {
    pub fn launch() -> Result<Self> {
        match std::env::var("LYNC_BROWSER").as_deref() {
            Ok("firefox") => Firefox::launch().map(Self::Firefox),
            Ok("chromium") | Err(_) => Self::chromium(&[]),
            Ok(other) => bail!("LYNC_BROWSER is {other:?}, and must be `chromium` or `firefox`"),
        }
    }

    /// For the tests that need Chromium's flags or protocol. Their names begin with `in_chromium`.
    pub fn chromium(flags: &[&str]) -> Result<Self> {
        Chromium::launch_with(flags).map(Self::Chromium)
    }

    pub fn open(&mut self, url: &str) -> Result<()> {
        match self {
            Self::Chromium(browser) => browser.open(url),
            Self::Firefox(browser) => browser.open(url),
        }
    }

    pub fn eval(&mut self, expression: &str) -> Result<Value> {
        match self {
            Self::Chromium(browser) => browser.eval(expression),
            Self::Firefox(browser) => browser.eval(expression),
        }
    }

    pub fn errors(&mut self) -> Result<Vec<String>> {
        match self {
            Self::Chromium(browser) => Ok(browser.errors.clone()),
            Self::Firefox(browser) => browser.errors(),
        }
    }

    pub fn set_hidden(&mut self, hidden: bool) -> Result<()> {
        match self {
            Self::Chromium(browser) => {
                let window = browser.call("Browser.getWindowForTarget", json!({}))?;
                let bounds = json!({ "windowState": if hidden { "minimized" } else { "normal" } });
                let change = json!({ "windowId": window["windowId"], "bounds": bounds });
                browser.call("Browser.setWindowBounds", change).map(drop)
            }
            Self::Firefox(browser) => browser.set_hidden(hidden),
        }
    }

    pub fn set_frozen(&mut self, frozen: bool) -> Result<()> {
        let Self::Chromium(browser) = self else { bail!("only Chromium freezes tabs") };
        browser
            .call("Page.setWebLifecycleState", json!({ "state": if frozen { "frozen" } else { "active" } }))
            .map(drop)
    }

    pub fn holds(&mut self, condition: &str) -> Result<bool> {
        Ok(self.eval(&format!("Boolean({condition})"))? == true)
    }

    pub fn wait_for(&mut self, condition: &str) -> Result<()> {
        self.wait_until(condition, |browser| browser.holds(condition))
    }

    pub fn wait_until(&mut self, what: &str, mut step: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !step(self)? {
            ensure!(
                started.elapsed() < PATIENCE,
                "gave up waiting until {what}; the page's errors: {:?}",
                self.errors()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}
