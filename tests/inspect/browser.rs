//! The inspector's page, in Chromium. With `LYNC_SCREENSHOT=docs/inspector.png` it also takes the manual's picture.

#[path = "../stats/game.rs"]
mod game;
mod rig;

use anyhow::Result;
use game::{Space, play, ship};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::stats::Inspect;
use lync_chromium::{Chromium, json};
use rig::{HOSTILE, Rig};
use std::time::Duration;

const TOTALS: &str =
    "['total-sent', 'total-received'].map(id => +document.getElementById(id).textContent.replaceAll(',', ''))";

fn shows(selector: &str, text: &str) -> String {
    format!("document.querySelector({})?.textContent.includes({})", json!(selector), json!(text))
}

/// Types into a form's field as a person would, and presses the form's first button.
fn submit(page: &mut Chromium, field: &str, text: &str) -> Result<()> {
    page.eval(&format!("document.querySelector({}).focus()", json!(field)))?;
    page.type_text(text)?;
    page.eval("document.activeElement.form.querySelector('button').click()").map(drop)
}

#[test]
fn the_page_agrees_with_the_transport_and_its_controls_work() -> Result<()> {
    let (mut page, mut rig) = (Chromium::launch()?, Rig::new());
    let url = rig.inspector.url().to_owned();
    rig.during(|| page.open(&url).and_then(|()| page.wait_for(&shows("#client-count", "2"))))?;
    let before = rig.carried();
    rig.play();
    assert!(rig.carried()[0] > before[0] + 300);
    rig.until(|rig| page.eval(TOTALS).unwrap() == json!(rig.carried()));
    let column = |rows| {
        format!(
            "[...document.querySelectorAll('{rows}')].reduce((sum, c) => sum + +c.textContent.replaceAll(',', ''), 0)"
        )
    };
    rig.until(|rig| page.eval(&column("#clients td:nth-child(3)")).unwrap() == rig.carried()[0]);
    // Each of the six rows is rounded to a whole byte.
    let by_entry = column("#schema .entry td:nth-child(5)");
    rig.until(|rig| page.eval(&by_entry).unwrap().as_u64().unwrap().abs_diff(rig.carried()[0]) <= 3);

    rig.during(|| {
        page.wait_for(&shows("#schema", "int(1..=100)"))?;
        page.eval("document.querySelector('#clients tr').click()")?;
        page.wait_for(&shows("#records", HOSTILE))?;
        assert!(page.holds("!window.hacked && !document.querySelector('img') && document.scripts.length == 1")?);
        assert!(!page.holds(&shows("#records", "Secret"))?);
        submit(&mut page, "#record", "2")?;
        page.wait_for(&shows("#why", "does not see this record"))?;
        submit(&mut page, "[name=round_trip_ms]", "300")?;
        page.wait_for(&shows("#clients", "impaired"))
    })?;
    assert_eq!(rig.server.stats()?.clients[0].impairment.unwrap().latency, Duration::from_millis(150));
    page.eval("document.getElementById('restore').click()")?;
    rig.until(|rig| rig.server.stats().unwrap().clients[0].impairment.is_none());

    assert!(page.errors.is_empty(), "{:?}", page.errors);
    assert!(page.requests.len() > 7);
    assert_eq!(page.requests.iter().find(|asked| !asked.starts_with(&url) && !asked.starts_with("data:")), None);
    drop(rig);
    page.wait_for(&shows("#trouble", "No figures"))
}

#[test]
fn a_busy_match_is_plotted_by_entry_field_and_client() -> Result<()> {
    let (mut page, mut sim) = (Chromium::launch()?, Sim::<Space>::new(4, Config { budget: 1024, ..Config::default() }));
    let inspector = lync::inspect::serve(sim.server())?;
    let names = ["Kestrel", "Albatross", "Tern", "Shearwater", "Skua", "Petrel", "Fulmar"];
    (0..360).try_for_each(|id| sim.server().ships.add(id, ship((id / 45) as u8, names[id as usize % 7])))?;
    let sectors: Vec<GroupId> = (0..8).map(|_| sim.server().new_group()).collect();
    (0..).zip(&sectors).for_each(|(sector, &group)| sim.server().ships.audience(sector, group));
    for index in 0..10 {
        let (latency, loss) = (Duration::from_millis(10 + 7 * index as u64), (index % 3) as f64 * 0.02);
        let client = sim.connect(Link { latency, loss, ..Link::default() });
        sectors.iter().take(2 + index % 7).for_each(|&group| sim.server().add_to_group(group, client));
    }
    page.resize(1440, 1500)?;
    page.open(inspector.url().trim_end_matches('/'))?;

    let picture = std::env::var_os("LYNC_SCREENSHOT");
    let play_until = |page: &mut Chromium, sim: &mut Sim<Space>, condition: &str| {
        page.wait_until(condition, |page| {
            play(sim);
            // The address lacks its last slash, so at first the page may be between two documents.
            Ok(page.holds(condition).unwrap_or(false))
        })
    };
    play_until(&mut page, &mut sim, &shows("#by-field .legend", "ships.position"))?;
    page.eval("document.querySelectorAll('#clients tr')[5].click()")?;
    submit(&mut page, "#record", "340")?;
    play_until(&mut page, &mut sim, &shows("#why", "who is not in group"))?;
    for (plot, name) in
        [("#by-entry", "chat"), ("#by-entry", "framing"), ("#by-client", "client 7"), ("#loss", "client 6")]
    {
        play_until(&mut page, &mut sim, &shows(&format!("{plot} .legend"), name))?;
    }
    let coloured = "[...document.querySelectorAll('canvas')].filter(canvas => canvas.getContext('2d')
        .getImageData(0, 0, canvas.width, canvas.height).data.some((blue, at) => at % 4 == 2 && blue > 250)).length == 7";
    play_until(&mut page, &mut sim, coloured)?;

    if let Some(path) = picture {
        let after = |sim: &mut Sim<Space>, ticks: u64| {
            format!("document.getElementById('tick').textContent.replace(',', '') > {}", sim.server().tick() + ticks)
        };
        let later = after(&mut sim, 200);
        play_until(&mut page, &mut sim, &later)?;
        sim.server().charts.add(1, game::Chart { tiles: (0..30_000).map(|at| (at % 13) as u8).collect() })?;
        page.eval("document.querySelector('[name=loss_percent]').value = 8")?;
        submit(&mut page, "[name=round_trip_ms]", "120")?;
        let later = after(&mut sim, 350);
        play_until(&mut page, &mut sim, &later)?;
        page.eval("document.activeElement.blur()")?;
        page.screenshot(path)?;
    }
    assert!(page.errors.is_empty(), "{:?}", page.errors);
    Ok(())
}
