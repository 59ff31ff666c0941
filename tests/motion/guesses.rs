//! A record whose next value is late goes on no faster than its author moved it.

use crate::game::{Cloud, Sky, down, steady};
use crate::timelines::{Glacier, Park, Runner};
use lync::prelude::*;
use lync::sim::{Link, Sim};

/// Moves a glacier at 3 m/s for so many ticks. Returns the furthest that it was drawn ahead of the server.
fn slide(sim: &mut Sim<Park>, ticks: usize) -> f32 {
    let mut furthest = f32::MIN;
    for _ in 0..ticks {
        sim.server().glaciers.edit(0, |glacier| glacier.x += 0.1).unwrap();
        sim.step();
        for id in sim.clients() {
            let (server, client) = sim.both(id);
            let ahead = client.glaciers.get(0).map(|drawn| drawn.x - server.glaciers.get(0).unwrap().x);
            furthest = furthest.max(ahead.unwrap_or(f32::MIN));
        }
    }
    furthest
}

fn park() -> Sim<Park> {
    let mut sim = Sim::<Park>::new(1, Config::default());
    sim.server().glaciers.add(0, Glacier::default()).unwrap();
    sim
}

#[test]
fn the_way_from_a_records_arrival_to_its_next_value_is_not_taken_for_its_speed() {
    for ticks in 30..45 {
        let mut sim = park();
        slide(&mut sim, ticks);
        let client = sim.connect(steady(20));
        slide(&mut sim, 6);
        sim.set_link(client, down());
        let ahead = slide(&mut sim, 60);
        assert!(ahead < 0.5, "after a join at tick {ticks}, it was drawn {ahead} m ahead");
    }
}

#[test]
fn the_way_across_an_outage_is_not_taken_for_a_records_speed() {
    for ticks in 90..105 {
        let mut sim = park();
        let client = sim.connect(steady(20));
        let mut ahead = slide(&mut sim, 60);
        for (link, ticks) in [(down(), ticks), (steady(20), 12), (down(), 30), (steady(20), 60)] {
            sim.set_link(client, link);
            ahead = ahead.max(slide(&mut sim, ticks));
        }
        assert!(ahead < 0.5, "after an outage of {ticks} ticks, it was drawn {ahead} m ahead");
    }
}

#[test]
fn an_old_value_that_comes_in_one_frame_with_a_new_one_is_not_continued() {
    for lead in 1..30 {
        let mut sim = Sim::<Sky>::new(1, Config::default());
        let client = sim.connect(steady(40));
        sim.server().clouds.audience(0, To::All);
        sim.server().clouds.audience(1, To::All);
        sim.server().clouds.add(0, 0, Cloud { x: 0.0, rain: 0 }).unwrap();
        let mut ahead = f32::MIN;
        for tick in 0..240 {
            sim.set_link(
                client,
                if (60..180).contains(&tick) { Link { loss: 1.0, ..steady(200) } } else { steady(40) },
            );
            let server = sim.server();
            let x = 0.1 * server.tick().0 as f32;
            server.clouds.update(0, |cloud| cloud.x(x)).unwrap();
            // Its later values must wait for this move, which the stream sends again when the outage is over.
            if tick + lead == 180 {
                server.clouds.route(0, 1).unwrap();
            }
            sim.step();
            let clouds = &sim.client(client).clouds;
            let truth = 0.1 * clouds.render_time().since(Tick::ZERO.into()) as f32;
            ahead = ahead.max(clouds.get(0).map_or(f32::MIN, |drawn| drawn.x - truth));
        }
        assert!(ahead < 0.05, "with a move {lead} ticks before the outage's end, it was drawn {ahead} m ahead");
    }
}

#[test]
fn a_record_is_not_drawn_past_its_stop_because_another_set_fills_the_link() {
    for before in 250..262 {
        let mut sim = Sim::<Park>::new(1, Config { tick_hz: 128, ..Config::default() });
        sim.server().glaciers.add(0, Glacier::default()).unwrap();
        let client = sim.connect(Link { bandwidth: Some(32_000), ..steady(40) });
        slide(&mut sim, before);
        for id in 0..5000 {
            sim.server().runners.add(id, Runner { x: 0.0, livery: [u64::MAX; 3] }).unwrap();
        }
        slide(&mut sim, 380 - before);
        let stop = sim.server().glaciers.get(0).unwrap().x;
        let mut ahead = f32::MIN;
        for _ in 0..256 {
            sim.step();
            ahead = ahead.max(sim.client(client).glaciers.get(0).unwrap().x - stop);
        }
        assert!(sim.client(client).runners.latest().len() < 5000, "the link is no longer full");
        assert!(ahead.abs() < 0.01, "with a load from tick {before}, it was drawn {ahead} m ahead");
    }
}
