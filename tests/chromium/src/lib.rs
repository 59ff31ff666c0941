//! A headless Chromium with one page, driven through its DevTools protocol.
//!
//! It runs `chromium` from the `PATH`, or the program that `CHROMIUM` names, and can reach nothing but loopback.

use anyhow::{Context, Result, bail, ensure};
pub use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

/// The longest wait for anything. It is meant to be reached only by a failure, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

const FLAGS: [&str; 13] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
    "--window-size=1280,900",
];

/// The protocol runs on descriptors 3 and 4, so no port is open, and the browser ends when this process does.
const LAUNCHER: &str = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox
exec "$@" 3<&0 4>&1 </dev/null >&2"#;

/// The browser and its page. Dropping it ends the browser.
pub struct Chromium {
    process: Child,
    replies: Receiver<Value>,
    profile: tempfile::TempDir,
    calls: u64,
    /// The page's session, once there is one.
    session: Option<Value>,
    /// The page's uncaught exceptions and `console.error`s, as of the last call.
    pub errors: Vec<String>,
    /// The addresses that the page has requested, as of the last call.
    pub requests: Vec<String>,
}

impl Chromium {
    /// Starts the browser on a blank page.
    pub fn launch() -> Result<Self> {
        Self::launch_with(&[])
    }

    /// [`launch`](Self::launch), with more command-line flags.
    pub fn launch_with(flags: &[&str]) -> Result<Self> {
        let profile = tempfile::tempdir()?;
        let mut process = Command::new("sh")
            .args(["-c", LAUNCHER, "sh"])
            .arg(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(FLAGS.iter().chain(flags))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(profile.path().join("log"))?)
            .spawn()
            .context("cannot run `sh`")?;
        let (output, (sender, replies)) = (process.stdout.take().context("no pipe")?, mpsc::channel());
        std::thread::spawn(move || {
            let messages = BufReader::new(output).split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            messages.into_iter().try_for_each(|message| sender.send(message))
        });
        let (errors, requests) = Default::default();
        let mut browser = Self { process, replies, profile, calls: 0, session: None, errors, requests };
        let page = browser.call("Target.createTarget", json!({ "url": "about:blank" })).with_context(|| {
            let log = std::fs::read_to_string(browser.profile.path().join("log")).unwrap_or_default();
            format!("cannot start Chromium; install it, or name it in the variable CHROMIUM ({})", log.trim())
        })?;
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": page["targetId"], "flatten": true }))?;
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        Ok(browser)
    }

    /// Calls any [method of the protocol](https://chromedevtools.github.io/devtools-protocol/) on the page.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().context("no pipe")?.write_all(format!("{call}\0").as_bytes())?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let message = self.replies.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let mut message = message.with_context(|| format!("Chromium did not answer {method}"))?;
            if message["id"] == self.calls {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]);
                return Ok(message["result"].take());
            }
            let event = &message["params"];
            match message["method"].as_str() {
                Some("Runtime.exceptionThrown") => self.errors.push(describe(&event["exceptionDetails"])),
                Some("Runtime.consoleAPICalled") if event["type"] == "error" => {
                    self.errors.push(event["args"].to_string());
                }
                Some("Network.requestWillBeSent") => {
                    self.requests.extend(event["request"]["url"].as_str().map(str::to_owned));
                }
                _ => {}
            }
        }
    }

    /// Goes to `url`, and waits for it to load.
    pub fn open(&mut self, url: &str) -> Result<()> {
        let outcome = self.call("Page.navigate", json!({ "url": url }))?;
        ensure!(outcome["errorText"].is_null(), "cannot open {url}: {}", outcome["errorText"]);
        self.wait_for("document.readyState == 'complete'")
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub fn eval(&mut self, expression: &str) -> Result<Value> {
        let params = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut outcome = self.call("Runtime.evaluate", params)?;
        if let Some(exception) = outcome.get("exceptionDetails") {
            bail!("`{expression:.200}` threw {}", describe(exception));
        }
        Ok(outcome["result"]["value"].take())
    }

    /// Whether a JavaScript expression is truthy.
    pub fn holds(&mut self, condition: &str) -> Result<bool> {
        Ok(self.eval(&format!("Boolean({condition})"))? == true)
    }

    /// Waits until a JavaScript expression is truthy.
    pub fn wait_for(&mut self, condition: &str) -> Result<()> {
        self.wait_until(condition, |page| page.holds(condition))
    }

    /// Calls `step`, which may run a server's tick, until it says that it is done.
    pub fn wait_until(&mut self, what: &str, mut step: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !step(self)? {
            ensure!(started.elapsed() < PATIENCE, "gave up waiting until {what}; the page's errors: {:?}", self.errors);
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Presses or releases a key, named by its `KeyboardEvent.code`, such as `KeyW` or `Enter`.
    pub fn key(&mut self, code: &str, down: bool) -> Result<()> {
        let key = code.strip_prefix("Key").map_or(code.to_owned(), str::to_lowercase);
        let event = json!({ "type": if down { "keyDown" } else { "keyUp" }, "code": code, "key": key });
        self.call("Input.dispatchKeyEvent", event).map(drop)
    }

    /// Types into the element that has the focus.
    pub fn type_text(&mut self, text: &str) -> Result<()> {
        self.call("Input.insertText", json!({ "text": text })).map(drop)
    }

    /// Moves the mouse to a point of the viewport, and clicks.
    pub fn click(&mut self, x: f64, y: f64) -> Result<()> {
        for (kind, button) in [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event)?;
        }
        Ok(())
    }

    /// Sets the size of the viewport.
    pub fn resize(&mut self, width: u32, height: u32) -> Result<()> {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics).map(drop)
    }

    /// Saves the viewport as a PNG file.
    pub fn screenshot(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let shot = self.call("Page.captureScreenshot", json!({}))?;
        let png = data_encoding::BASE64.decode(shot["data"].as_str().context("no picture")?.as_bytes())?;
        std::fs::write(&path, png).with_context(|| format!("cannot write {}", path.as_ref().display()))
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Its pipe's end tells it to quit, which it does only after it has let go of the profile.
        drop(self.process.stdin.take());
        let deadline = Instant::now() + Duration::from_secs(10);
        while matches!(self.process.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn describe(exception: &Value) -> String {
    exception["exception"]["description"].as_str().map_or_else(|| exception.to_string(), str::to_owned)
}
