//! The mistakes with sets that only the log can tell of.

use crate::common::*;
use crate::listener::Listener;
use std::cell::RefCell;
use std::fmt::Debug;
use tracing::{Level, field::Field};

thread_local!(static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

const WARNINGS: Listener = Listener {
    wants: |metadata| *metadata.level() <= Level::WARN,
    hear: |event| {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| line += &format!("{value:?} "));
        LINES.with_borrow_mut(|lines| lines.push(line));
    },
};

#[replicate]
#[derive(Clone, Debug, Default)]
struct Orders {
    #[lync(key)]
    team: u8,
}

#[replicate]
#[derive(Clone, Debug, Default)]
struct Ring {
    #[lync(follows)]
    next: Reference<Ring>,
}

#[schema]
struct Camp {
    orders: Value<Orders>,
    rings: Set<Ring>,
}

fn warnings_after(set_up: impl FnOnce(&mut CampServer)) -> Vec<String> {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| tracing::subscriber::set_global_default(WARNINGS).unwrap());
    LINES.take();
    let (mut sim, [_]) = start::<Camp, 1>(Config::default());
    set_up(sim.server());
    sim.run(400);
    LINES.take()
}

#[test]
fn a_keyed_value_that_is_never_given_an_audience_is_told_of_once() {
    let lines = warnings_after(|_| ());
    assert!(matches!(&lines[..], [line] if line.contains("audience") && line.contains("Orders")), "{lines:?}");
    assert_eq!(warnings_after(|server| server.orders.audience(0, To::All)), [""; 0]);
}

#[test]
fn a_circle_of_followers_is_told_of_once() {
    let lines = warnings_after(|server| {
        server.orders.audience(0, To::All);
        let id = server.rings.insert(Ring::default()).unwrap();
        let next = server.rings.reference(id).unwrap();
        server.rings.update(id, |f| f.next(next)).unwrap();
    });
    assert!(matches!(&lines[..], [line] if line.contains("circle")), "{lines:?}");
}
