//! A short match between native players and a real browser, which is played with its keys and mouse.

use crate::{common::pace::Ticks, host::Host, site::Site};
use anyhow::{Context, Result, ensure};
use lync::prelude::*;
use lync_chromium::{Chromium, Value};
use lync_shooter::{Bot, Deed, FULL_HEALTH, Fighter, Intent, Seat, TICK_HZ, Vec2, level};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

const NAME: &str = "ada";
const RIVALS: [&str; 4] = ["kit", "noor", "sam", "vic"];
const MARKUP: &str = "<img src=x>";
const BANTER: [&str; 4] = ["hello from a terminal", "who was that?", "mind the middle, ada", "first to ten?"];
const SECONDS: u32 = 6;

/// The server and the native players, which have a thread of their own so that waiting for the browser stops nobody.
struct Natives {
    host: Host,
    rivals: Vec<(Bot, Seat)>,
    mood: Mood,
}

#[derive(Clone, Copy)]
enum Mood {
    Still,
    Fighting,
    /// They wander until the browser's fighter has a clear shot, so that even a slow machine gets its kill.
    Yielding,
}

impl Natives {
    fn frame(&mut self) -> Result<()> {
        self.host.frame()?;
        let browser = self.browser().map_or(Vec2::ZERO, |fighter| fighter.pos);
        let is_exposed = |own: &Fighter| {
            level::shoot((0, browser), (own.pos - browser).normalize_or(Vec2::X), [(1, own)].into_iter()).0.hit
        };
        for (bot, seat) in &mut self.rivals {
            seat.frame(|client| match self.mood {
                Mood::Fighting => bot.think(client),
                Mood::Yielding if !client.fighters.own().is_some_and(is_exposed) => {
                    Intent { fire: false, ..bot.think(client) }
                }
                _ => Intent::default(),
            })?;
        }
        Ok(())
    }

    /// The browser's fighter, as the server has it.
    fn browser(&self) -> Option<&Fighter> {
        self.host.referee.server.fighters.iter().map(|(_, fighter)| fighter).find(|fighter| fighter.name == NAME)
    }

    /// Where a native player draws the browser's fighter.
    fn browser_as_drawn(&self) -> Option<Vec2> {
        let mut drawn = self.rivals[0].1.client.fighters.iter();
        drawn.find(|(_, fighter)| fighter.name == NAME).map(|(_, fighter)| fighter.pos)
    }

    /// Puts every native player's fighter well within the browser's sight.
    fn gather(&mut self) -> Result<()> {
        let centre = self.browser().context("the browser has no fighter")?.pos;
        let (fighters, mut random) = (&mut self.host.referee.server.fighters, fastrand::Rng::new());
        for id in Vec::from_iter(fighters.iter().filter(|(_, fighter)| fighter.name != NAME).map(|(id, _)| id)) {
            let mut places = std::iter::repeat_with(|| level::free_place(&mut random));
            let near = places.find(|pos| pos.distance(centre) < level::SIGHT / 3.0).context("there is no room")?;
            fighters.jump(id, |fighter| fighter.pos(near))?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Natives>>);

impl Shared {
    fn get(&self) -> MutexGuard<'_, Natives> {
        self.0.lock().expect("the game's thread does not panic")
    }
}

pub fn run(folder: PathBuf, kilobytes: u64, seconds: Option<u32>, screenshot: Option<PathBuf>) -> Result<()> {
    let mut page = Chromium::launch()?;
    let host = Host::open("127.0.0.1:0", 0)?;
    let site = Site::serve(folder, 0, Some(host.listener.clone()))?;
    let rival = |(seed, name)| {
        let mut seat = Seat::new(name)?;
        seat.client.connect(host.listener.ticket())?;
        Ok((Bot::new(seed), seat))
    };
    let rivals = (0..).zip(RIVALS).map(rival).collect::<Result<_>>()?;
    let natives = Shared(Arc::new(Mutex::new(Natives { host, rivals, mood: Mood::Still })));
    let game = natives.clone();
    let game = std::thread::spawn(move || Ticks::new(2 * TICK_HZ, None).try_for_each(|_| game.get().frame()));

    page.resize(1280, 800)?;
    page.open(&site.origin)?;
    page.wait_for("document.activeElement.id == 'name'")?;
    page.type_text(NAME)?;
    page.eval("document.forms.join.requestSubmit()")?;
    page.wait_for("window.scene?.fighters.some(fighter => fighter.own && fighter.ammo)")?;
    page.wait_until("all have entered", |_| Ok(natives.get().host.referee.server.fighters.len() > RIVALS.len()))?;
    natives.get().gather()?;
    page.wait_for(&format!("scene.fighters.length == {}", RIVALS.len() + 1))?;
    ensure!(!page.holds("scene.fighters.some(it => !it.own && it.ammo != null)")?, "the page has another's ammunition");
    see_each_other_move(&mut page, &natives)?;
    chat(&mut page, &natives)?;
    let clicks = fight(&mut page, &natives, seconds.unwrap_or(SECONDS), screenshot)?;
    page.wait_until("the browser draws what the server has", |page| is_copy(page, &natives))?;

    let scene = page.eval("scene")?;
    let kills = natives.get().browser().context("the browser's fighter is gone")?.kills;
    ensure!(page.errors.is_empty(), "the page had errors: {:?}", page.errors);
    let is_own = |url: &String| url.starts_with(&site.origin) || url.starts_with("data:");
    ensure!(page.requests.iter().all(is_own), "the page asked another host: {:?}", page.requests);
    page.open("about:blank")?;
    page.wait_until("the server sees the browser leave", |_| Ok(natives.get().browser().is_none()))?;
    ensure!(!game.is_finished(), "the server stopped: {:?}", game.join());
    println!(
        "Chromium played {} native clients: {clicks} clicks, {kills} kills, {} bytes received, a {} ms round trip; \
         {kilobytes} kB of compressed WebAssembly",
        RIVALS.len(),
        scene["received"],
        scene["ping"],
    );
    ensure!(kilobytes < 265, "the WebAssembly has grown too large");
    Ok(())
}

fn see_each_other_move(page: &mut Chromium, natives: &Shared) -> Result<()> {
    let seen = || natives.get().browser_as_drawn();
    page.wait_until("a native player sees the browser's fighter", |_| Ok(seen().is_some()))?;
    let start = seen().unwrap_or_default();
    let keys = [("KeyW", Vec2::Y), ("KeyA", Vec2::NEG_X), ("KeyS", Vec2::NEG_Y), ("KeyD", Vec2::X)];
    let is_open = |way| (1..=6).all(|step| level::is_free(start + way * step as f32));
    let (key, way) = keys.into_iter().find(|&(_, way)| is_open(way)).context("the fighter is walled in")?;
    page.key(key, true)?;
    page.wait_until("a native player sees it run", |_| Ok(seen().is_some_and(|pos| (pos - start).dot(way) > 3.0)))?;
    page.key(key, false)?;

    // One that has run out of sight has moved too.
    let rival = format!("scene.fighters.find(fighter => fighter.name == '{}')?.pos ?? [-9, -9]", RIVALS[0]);
    let start = point(&page.eval(&rival)?);
    natives.get().mood = Mood::Fighting;
    page.wait_until("the browser sees a native player run", |page| Ok(point(&page.eval(&rival)?).distance(start) > 3.0))
}

fn chat(page: &mut Chromium, natives: &Shared) -> Result<()> {
    let has_read = |text: &str| format!("document.querySelector('#news').textContent.includes({text:?})");
    let mut joker = Seat::new(MARKUP)?;
    joker.client.connect(natives.get().host.listener.ticket())?;
    natives.get().rivals.push((Bot::new(0), joker));
    page.wait_until("the joker has entered", |_| {
        Ok(natives.get().rivals[RIVALS.len()].1.client.own_weapon().is_some())
    })?;
    natives.get().rivals[RIVALS.len()].1.say(MARKUP)?;
    page.wait_for(&has_read(&format!("<{MARKUP}> {MARKUP}")))?;
    ensure!(!page.holds("document.querySelector('img')")?, "a player's text became markup");
    let joker = natives.get().rivals.pop();
    drop(joker);

    page.key("Enter", true)?;
    page.type_text("hello from a browser")?;
    page.eval("document.forms.chat.requestSubmit()")?;
    let greeting = Deed::Said("hello from a browser".to_owned());
    page.wait_until("a native player has read the browser's chat", |_| {
        Ok(natives.get().rivals[0].1.news.iter().any(|news| news.who == NAME && news.deed == greeting))
    })?;
    natives.get().rivals.iter_mut().zip(BANTER).try_for_each(|((_, seat), line)| seat.say(line))?;
    BANTER.iter().try_for_each(|line| page.wait_for(&has_read(line)))
}

/// Circles and clicks on the nearest fighter, for so many seconds and until it has killed one. Counts the clicks.
fn fight(page: &mut Chromium, natives: &Shared, seconds: u32, screenshot: Option<PathBuf>) -> Result<u32> {
    const NEAREST: &str = "{
        const own = scene.fighters.find(fighter => fighter.own).pos;
        const away = ({ pos }) => Math.hypot(pos[0] - own[0], pos[1] - own[1]);
        const [{ pos } = { pos: own }] = scene.fighters.filter(it => !it.own && it.health).sort((a, b) => away(a) - away(b));
        const box = document.querySelector('canvas').getBoundingClientRect();
        [box.left + pos[0] / arena.size[0] * box.width, box.bottom - pos[1] / arena.size[1] * box.height]
    }";
    let mut clicks = 0;
    let mut fire = |page: &mut Chromium| {
        let target = point(&page.eval(NEAREST)?);
        clicks += 1;
        page.click(target.x.into(), target.y.into())
    };
    for key in ["KeyW", "KeyD", "KeyS", "KeyA"] {
        let end = Instant::now() + Duration::from_secs(seconds.into()) / 4;
        page.key(key, true)?;
        page.wait_until("it is time to turn", |page| fire(page).map(|()| Instant::now() > end))?;
        page.key(key, false)?;
    }
    natives.get().mood = Mood::Yielding;
    natives.get().gather()?;
    page.wait_until("the browser has killed someone", |page| {
        fire(page).map(|()| natives.get().browser().is_some_and(|fighter| fighter.kills > 0))
    })?;
    if let Some(path) = screenshot {
        natives.get().mood = Mood::Fighting;
        // A shot fades before a picture is taken, so the painting is held at a frame that has one.
        page.eval(
            "window.paint = requestAnimationFrame;
            requestAnimationFrame = next =>
                scene.tracers.length && scene.fighters.some(it => it.own && it.health) ? window.next = next : paint(next)",
        )?;
        page.wait_for("window.next")?;
        page.screenshot(path)?;
        page.eval("requestAnimationFrame = paint; paint(next)")?;
    }
    natives.get().mood = Mood::Still;
    Ok(clicks)
}

fn is_copy(page: &mut Chromium, natives: &Shared) -> Result<bool> {
    let (drawn, natives) = (page.eval("scene.fighters")?, natives.get());
    let (drawn, real) = (drawn.as_array().context("no fighters")?, &natives.host.referee.server.fighters);
    let is_drawn = |(id, real): (i64, &Fighter)| {
        drawn.iter().find(|drawn| drawn["id"].as_f64() == Some(id as f64)).is_some_and(|drawn| {
            let health = (drawn["health"].as_f64().unwrap_or(-1.0) * f64::from(FULL_HEALTH)).round();
            (drawn["name"] == real.name && drawn["kills"] == real.kills && drawn["deaths"] == real.deaths)
                && (health == f64::from(real.health) && point(&drawn["pos"]).distance(real.pos) < 0.02)
        })
    };
    let own = real.iter().find(|(_, fighter)| fighter.name == NAME);
    let browser = own.and_then(|(id, _)| real.owner(id)).context("the browser's fighter is gone")?;
    let in_sight = Vec::from_iter(real.iter().filter(|&(id, _)| real.is_seen_by(id, browser)));
    Ok(drawn.len() == in_sight.len() && in_sight.into_iter().all(is_drawn))
}

fn point(pair: &Value) -> Vec2 {
    Vec2::from([0, 1].map(|axis| pair[axis].as_f64().unwrap_or(f64::NAN) as f32))
}
