//! The figures that a server exports through `metrics`.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// Each series, by its name and the values of its labels.
#[derive(Default)]
struct Figures(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Figures {
    fn series(&self, key: &Key) -> Arc<AtomicU64> {
        let name = key.labels().fold(key.name().to_owned(), |name, label| format!("{name} {}", label.value()));
        self.0.lock().unwrap().entry(name).or_default().clone()
    }

    fn get(&self, name: &str) -> u64 {
        self.0.lock().unwrap()[name].load(Ordering::Relaxed)
    }
}

impl Recorder for Figures {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn the_counters_add_up_to_what_happened() {
    let figures = Figures::default();
    let _recording = metrics::set_default_local_recorder(&figures);
    let mut sim = Sim::<World>::new(1, Config { max_clients: 2, ..tight() });
    let (good, bad) = (sim.connect(Link::default()), sim.connect(Link::default()));
    assert_eq!(sim.try_connect(WorldClient::new(), Link::default()), Err(Reason::Full));
    sim.server().units.audience(0, good);
    sim.server().dots.add(1, dot(0)).unwrap();
    crowd(sim.server(), 0, 5);
    sim.run(30);
    assert_eq!(figures.get("lync_bytes_sent"), sim.bytes_sent(good) + sim.bytes_sent(bad));
    assert!(figures.get("lync_bytes_received") >= sim.client(good).bytes_sent() + sim.client(bad).bytes_sent());
    assert!((4..=6).contains(&figures.get("lync_deferrals")));

    sim.set_link(bad, Link { loss: 1.0, ..Link::default() });
    sim.server().dots.update(1, |f| f.x(1.0)).unwrap();
    sim.step();
    sim.set_link(bad, Link::default());
    sim.run(39);
    sim.server().kick(bad, "any text");
    assert_eq!(f64::from_bits(figures.get("lync_clients")), 1.0);
    drop(sim);
    let expected = [
        ("lync_flushes", 70),
        ("lync_datagrams_lost", 1),
        ("lync_clients_joined", 2),
        ("lync_clients_left kicked", 1),
        ("lync_clients_left shut_down", 1),
        ("lync_clients_turned_away full", 1),
        ("lync_clients", 0),
    ];
    assert_eq!(expected.map(|(name, _)| (name, figures.get(name))), expected);
}
