//! A record whose next value is late goes on no faster than its author moved it.

use crate::game::{down, steady};
use crate::timelines::{Glacier, Park};
use lync::prelude::*;
use lync::sim::Sim;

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
