//! A page with the probe in it, and a server that passes on chat.

use crate::browser::Browser;
use crate::fair::{FairClient, FairServer, Stall, listing};
use crate::site::{self, Site};
use anyhow::Result;
use lync::{
    net::{ListenOptions, Listener},
    prelude::*,
};
use lync_chromium::{PATIENCE, json};
use std::{path::PathBuf, sync::LazyLock, time::Duration};

static PROBE: LazyLock<PathBuf> = LazyLock::new(|| site::build("lync-probe", "tests/browser/probe/page").unwrap());

pub struct Page {
    pub browser: Browser,
    pub site: Site,
}

impl Page {
    pub fn open() -> Result<Self> {
        Self::open_in(Browser::launch()?)
    }

    pub fn open_in(mut browser: Browser) -> Result<Self> {
        let site = Site::serve(PROBE.clone(), 0, None)?;
        browser.open(&site.origin)?;
        browser.wait_for("window.probe")?;
        Ok(Self { browser, site })
    }

    pub fn connect(&mut self, ticket: impl ToString) -> Result<()> {
        self.browser.eval(&format!("probe.connect({}, {})", json!(ticket.to_string()), PATIENCE.as_secs())).map(drop)
    }

    pub fn join(&mut self, host: &mut Host, ticket: impl ToString) -> Result<()> {
        self.connect(ticket)?;
        self.wait_for(host, "probe.synced() || probe.ended()")?;
        assert_eq!(self.browser.eval("probe.ended()")?, json!(null));
        Ok(())
    }

    /// Waits for the connection to end, and gives the reason's text.
    pub fn ending(&mut self, host: &mut Host) -> Result<String> {
        self.wait_for(host, "probe.ended()")?;
        self.text("probe.ended()")
    }

    pub fn text(&mut self, expression: &str) -> Result<String> {
        Ok(self.browser.eval(expression)?.as_str().unwrap_or_default().to_owned())
    }

    pub fn wait_for(&mut self, host: &mut Host, condition: &str) -> Result<()> {
        self.browser.wait_until(condition, |browser| host.tick().and_then(|()| browser.holds(condition)))
    }

    /// Waits for something on the native side, and does not disturb the page.
    pub fn wait_until(&mut self, host: &mut Host, what: &str, mut holds: impl FnMut(&mut Host) -> bool) -> Result<()> {
        self.browser.wait_until(what, |_| host.tick().map(|()| holds(host)))
    }

    pub fn wait_for_copy(&mut self, host: &mut Host) -> Result<()> {
        self.browser.wait_until("the browser's copy equals the server's", |browser| {
            host.tick()?;
            Ok(browser.eval("probe.stalls()")? == host.stalls())
        })
    }
}

pub struct Host {
    pub server: FairServer,
    pub listener: Listener,
    pub native: FairClient,
    /// What the native client has read.
    pub chat: Vec<String>,
    pub joined: Vec<ClientId>,
    pub left: Vec<Reason>,
    random: fastrand::Rng,
}

impl Host {
    pub fn open() -> Result<Self> {
        Self::open_with("127.0.0.1:0", PATIENCE, ListenOptions::default())
    }

    pub fn open_with(address: impl ToString, timeout: Duration, options: ListenOptions) -> Result<Self> {
        let mut server = FairServer::new(Config { timeout, budget: 64 << 10, ..Config::default() });
        let listener = server.listen_with(address, options)?;
        let (native, chat, joined, left) = Default::default();
        Ok(Self { server, listener, native, chat, joined, left, random: fastrand::Rng::with_seed(1) })
    }

    pub fn tick(&mut self) -> Result<()> {
        self.server.receive();
        for event in self.server.events() {
            match event {
                ServerEvent::Joined { client, .. } => self.joined.push(client),
                ServerEvent::Left { reason, .. } => self.left.push(reason),
                _ => {}
            }
        }
        for said in self.server.say.messages() {
            self.server.chat.send(To::All, &said.message)?;
        }
        let period = self.server.config().tick_period();
        self.server.race.advance(period, |_, _| 3)?;
        self.server.flush();
        self.native.receive();
        self.chat.extend(self.native.chat.messages().map(|line| line.message.0));
        self.native.flush();
        Ok(())
    }

    /// The server's stalls, rounded as their codec does.
    pub fn stalls(&self) -> String {
        let sent = |stall: &Stall| lync::decode::<Stall>(&lync::encode(stall).unwrap()).unwrap();
        listing(self.server.stalls.iter().map(|(id, stall)| (id, sent(stall))))
    }

    /// Adds, rewrites and removes so many stalls among the first 200, with signs of this length.
    pub fn churn(&mut self, stalls: usize, sign: usize) {
        let (set, random) = (&mut self.server.stalls, &mut self.random);
        for _ in 0..stalls {
            let (id, takings) = (random.i64(0..200), random.u64(..));
            let pos = [(); 2].map(|()| random.f32() * 1000.0);
            let sign: String = (0..sign).map(|_| random.alphanumeric()).collect();
            match (set.contains(id), random.u8(..10)) {
                (false, _) => set.add(id, Stall { sign, takings, pos }).unwrap(),
                (true, 0) => _ = set.remove(id).unwrap(),
                (true, _) => set.update(id, |stall| stall.sign(sign).takings(takings).pos(pos)).unwrap(),
            }
        }
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    assert!(text.to_string().contains(words), "{:?} does not say {words:?}", text.to_string());
}
