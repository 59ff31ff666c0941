//! A real browser plays the page with its keys and mouse: it drives, fires, and rides as a gunner.

use crate::common::{pace::Ticks, site::Site};
use crate::host::Host;
use anyhow::{Context, Result, ensure};
use lync_chromium::Chromium;
use lync_rumble::{RumbleServer, TICK_HZ, Vector, arena};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// The bots take the first numbers, and the browser's is the next.
const BOTS: u8 = 3;
const MAX_KILOBYTES: u64 = 900;

/// The server and the bots, which have a thread of their own so that waiting for the browser stops nobody.
#[derive(Clone)]
struct Shared(Arc<Mutex<Host>>);

impl Shared {
    fn with<T>(&self, work: impl FnOnce(&mut Host) -> T) -> T {
        work(&mut self.0.lock().expect("the game's thread does not panic"))
    }

    fn wait_until(&self, page: &mut Chromium, what: &str, holds: impl Fn(&RumbleServer) -> bool) -> Result<()> {
        page.wait_until(what, |_| Ok(self.with(|host| holds(&host.server))))
    }
}

pub fn run(folder: PathBuf, kilobytes: u64, screenshot: Option<PathBuf>) -> Result<()> {
    let mut page = Chromium::launch()?;
    let host = Host::open("127.0.0.1:0", BOTS)?;
    let site = Site::serve(folder, 0, Some(host.listener.clone()))?;
    let host = Shared(Arc::new(Mutex::new(host)));
    let game = host.clone();
    let game = std::thread::spawn(move || Ticks::new(TICK_HZ, None).try_for_each(|_| game.with(Host::tick)));
    host.wait_until(&mut page, "the bots have cars", |server| server.pitch.cars.len() == usize::from(BOTS))?;

    page.resize(1280, 760)?;
    page.open(&site.origin)?;
    page.wait_for("document.activeElement.tagName == 'BUTTON'")?;
    page.eval("document.forms.join.requestSubmit()")?;
    page.wait_for(&format!("window.scene?.cars.some(car => car.own) && scene.crates.length == {}", arena::CRATES))?;
    // A scene lasts for one frame, so the page keeps count of what it has been given to draw.
    page.eval(
        "{ let latest = scene; window.seen = { shots: 0, blasts: 0, predictedCrates: 0 };
        Object.defineProperty(window, 'scene', { get: () => latest, set(next) {
            latest = next;
            const own = [...next.cars, ...next.gunners].find(it => it.own)?.pos ?? [99, 99];
            const isOwn = ({ pos }) => Math.hypot(pos[0] - own[0], pos[1] - own[1]) < 0.01;
            seen.shots += next.fired.filter(effect => effect.kind == 'shot' && isOwn(effect)).length;
            seen.blasts += next.fired.filter(effect => effect.kind == 'blast').length;
            seen.predictedCrates += next.crates.some(it => it.predicted) && !next.crates.every(it => it.predicted);
        } }); 0 }",
    )?;
    drive(&mut page, &host)?;
    ride(&mut page, &host)?;
    if let Some(path) = screenshot {
        page.key("Space", true)?;
        page.wait_for("scene.rockets.length")?;
        page.screenshot(path)?;
        page.key("Space", false)?;
    }
    press(&mut page, "KeyE")?;
    page.wait_for("scene.cars.some(car => car.own) && !scene.gunners.length")?;

    let (scene, seen) = (page.eval("scene")?, page.eval("seen")?);
    ensure!(page.errors.is_empty(), "the page had errors: {:?}", page.errors);
    let is_own = |url: &String| url.starts_with(&site.origin) || url.starts_with("data:");
    ensure!(page.requests.iter().all(is_own), "the page asked another host: {:?}", page.requests);
    page.open("about:blank")?;
    host.wait_until(&mut page, "the browser's car has gone", |server| car(server).is_none())?;
    ensure!(!game.is_finished(), "the server stopped: {:?}", game.join());
    println!(
        "Chromium drove and rode with {BOTS} bots: {} shots of its own, {} blasts, {} replays, {} bytes received; \
         {kilobytes} kB of compressed WebAssembly",
        seen["shots"], seen["blasts"], scene["replays"], scene["received"],
    );
    ensure!(kilobytes < MAX_KILOBYTES, "the WebAssembly has grown too large");
    Ok(())
}

/// The browser's car, as the server has it.
fn car(server: &RumbleServer) -> Option<(i64, &lync_rumble::Car)> {
    server.pitch.cars.iter().find(|(_, car)| car.number == BOTS)
}

fn press(page: &mut Chromium, key: &str) -> Result<()> {
    page.key(key, true)?;
    page.key(key, false)
}

/// Holds fire until the server has a rocket of the browser's that flies as `is_meant`, and the page has shown a shot.
fn fire(page: &mut Chromium, host: &Shared, is_meant: impl Fn(Vector) -> bool) -> Result<()> {
    let shots = page.eval("seen.shots")?;
    page.key("Space", true)?;
    host.wait_until(page, "the server has the browser's rocket", |server| {
        let pitch = &server.pitch;
        let gunner = pitch.gunners.iter().find_map(|(id, _)| pitch.gunners.owner(id));
        let browser = car(server).and_then(|(id, _)| pitch.cars.owner(id)).or(gunner);
        pitch.rockets.iter().any(|(id, rocket)| pitch.rockets.owner(id) == browser && is_meant(rocket.vel))
    })?;
    page.wait_for(&format!("seen.shots > {shots} && seen.blasts"))?;
    page.key("Space", false)
}

fn drive(page: &mut Chromium, host: &Shared) -> Result<()> {
    page.key("KeyW", true)?;
    let is_driving =
        |server: &RumbleServer| car(server).is_some_and(|(_, car)| car.vel.dot(Vector::from_angle(car.angle)) > 8.0);
    host.wait_until(page, "the server sees the browser drive", is_driving)?;
    page.key("KeyA", true)?;
    host.wait_until(page, "it turns left", |server| car(server).is_some_and(|(_, car)| car.spin > 2.5))?;
    page.wait_for("seen.predictedCrates")?;
    page.key("KeyA", false)?;
    page.key("KeyW", false)?;
    fire(page, host, |_| true)?;
    page.wait_until("the page draws its car where the server has it", |page| {
        let drawn = page.eval("scene.cars.find(car => car.own).pos")?;
        let drawn = Vector::from([0, 1].map(|axis| drawn[axis].as_f64().unwrap_or(f64::NAN) as f32));
        let real = host.with(|host| car(&host.server).map(|(_, car)| car.pos)).context("the browser's car is gone")?;
        Ok(drawn.distance(real) < 0.05)
    })
}

fn ride(page: &mut Chromium, host: &Shared) -> Result<()> {
    press(page, "KeyE")?;
    page.wait_for("scene.gunners.some(gunner => gunner.own) && !scene.cars.some(car => car.own)")?;
    let is_on_a_car = "scene.cars.some(({ pos: [x, y] }) => Math.hypot(x - scene.gunners[0].pos[0], y - scene.gunners[0].pos[1]) < 0.4)";
    page.wait_for(is_on_a_car)?;
    // A pointer far above the pitch has the turret aim up, wherever its car goes.
    page.eval("dispatchEvent(new PointerEvent('pointermove', { clientX: 640, clientY: -99999 }))")?;
    fire(page, host, |vel| vel.normalize().y > 0.999)
}
