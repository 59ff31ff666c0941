//! A headless Firefox with one page, driven through its Marionette protocol.
//!
//! It runs `firefox-esr` from the `PATH`, or the program that `FIREFOX` names, and can reach nothing but loopback.

use anyhow::{Context, Result, anyhow, ensure};
use lync_chromium::{PATIENCE, Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// No name is looked up, and the services that Firefox reaches by address are off. Port 0 is any free one.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
"#;

const RECORD_ERRORS: &str = "window.errors = [];
    addEventListener('error', event => errors.push(event.message));
    addEventListener('unhandledrejection', event => errors.push(String(event.reason)))";

/// The browser and its page. Dropping it ends the browser.
pub struct Firefox {
    marionette: BufReader<TcpStream>,
    page: Value,
    _process: Process,
    _profile: TempDir,
}

struct Process(Child);

impl Firefox {
    pub fn launch() -> Result<Self> {
        let profile = TempDir::new()?;
        fs::write(profile.path().join("user.js"), PREFERENCES)?;
        let process = Command::new(std::env::var_os("FIREFOX").unwrap_or("firefox-esr".into()))
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(profile.path())
            .env("HOME", profile.path())
            // With this, Firefox ends rather than connect to an address that is not local.
            .env("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut process = Process(process.context("cannot start Firefox; install it, or name it in FIREFOX")?);
        let started = Instant::now();
        let port = loop {
            match fs::read_to_string(profile.path().join("MarionetteActivePort")).map(|text| text.trim().parse()) {
                Ok(Ok(port)) => break port,
                _ => ensure!(started.elapsed() < PATIENCE && process.0.try_wait()?.is_none(), "Firefox did not start"),
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        let marionette = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        marionette.set_read_timeout(Some(PATIENCE))?;
        let marionette = BufReader::new(marionette);
        let mut browser = Self { marionette, page: Value::Null, _process: process, _profile: profile };
        let _greeting = browser.read()?;
        browser.call("WebDriver:NewSession", json!({}))?;
        browser.page = browser.call("WebDriver:GetWindowHandle", json!({}))?;
        Ok(browser)
    }

    pub fn open(&mut self, url: &str) -> Result<()> {
        self.call("WebDriver:Navigate", json!({ "url": url }))?;
        self.eval(RECORD_ERRORS).map(drop)
    }

    pub fn eval(&mut self, expression: &str) -> Result<Value> {
        let script = json!({ "script": "return window.eval(arguments[0])", "args": [expression] });
        self.call("WebDriver:ExecuteScript", script).map_err(|error| anyhow!("`{expression:.200}` failed: {error:#}"))
    }

    /// The page's uncaught exceptions and rejections.
    pub fn errors(&mut self) -> Result<Vec<String>> {
        Ok(serde_json::from_value(self.eval("errors")?)?)
    }

    /// Puts another tab in front of the page, or the page in front again.
    pub fn set_hidden(&mut self, hidden: bool) -> Result<()> {
        if hidden {
            self.call("WebDriver:NewWindow", json!({ "type": "tab", "focus": true }))?;
        }
        self.call("WebDriver:SwitchToWindow", json!({ "handle": self.page, "focus": !hidden })).map(drop)
    }

    fn call(&mut self, command: &str, parameters: Value) -> Result<Value> {
        let call = json!([0, 0, command, parameters]).to_string();
        self.marionette.get_mut().write_all(format!("{}:{call}", call.len()).as_bytes())?;
        let mut reply = self.read().with_context(|| format!("Firefox did not answer {command}"))?;
        ensure!(reply[2].is_null(), "{command}: {}", reply[2]["message"]);
        Ok(reply[3].get_mut("value").map(Value::take).unwrap_or_default())
    }

    /// A message is its length in decimal, a colon, and JSON.
    fn read(&mut self) -> Result<Value> {
        let mut length = Vec::new();
        self.marionette.read_until(b':', &mut length)?;
        let length = str::from_utf8(&length)?.trim_end_matches(':').parse()?;
        Ok(serde_json::from_reader(self.marionette.by_ref().take(length))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
