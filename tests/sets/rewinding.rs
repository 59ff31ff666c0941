//! A rewound set has what its player was drawing, and nothing else.

use crate::common::*;
use crate::town::*;

/// Plays with `change` in each tick. Returns the birds' hit points that Ann drew, and those that were rewound for her,
/// each without repeats.
fn drawn_and_rewound(
    sim: &mut Sim<Town>,
    ann: ClientId,
    mut change: impl FnMut(&mut TownServer, usize),
) -> [Vec<Vec<i64>>; 2] {
    let (mut drawn, mut rewound) = (Vec::new(), Vec::new());
    sim.set_link(ann, lag(3));
    play(sim, 200, &RUNNING);
    for tick in 0..100 {
        sim.step_server_with(|server| {
            change(server, tick);
            for input in server.heroes.step().filter(|input| input.client() == ann) {
                rewound.push(ids(server.birds.seen_by(&input).iter().map(|(_, bird)| (bird.hp.into(), ()))));
            }
        });
        sim.step_clients_with(|_, client| client.heroes.input(&RUNNING).unwrap());
        drawn.push(ids(sim.client(ann).birds.iter().map(|(_, bird)| (bird.hp.into(), ()))));
    }
    drawn.dedup();
    rewound.dedup();
    [drawn, rewound]
}

fn bird(hp: u8, x: f32) -> Body {
    Body { hp, ..body(x) }
}

#[test]
fn a_record_is_rewound_only_for_the_time_when_its_area_was_in_sight() {
    let (mut sim, [ann, _]) = town();
    sim.server().birds.add_in(1, YARD, bird(1, 0.0)).unwrap();
    sim.server().birds.add_in(2, BARN, bird(2, 0.0)).unwrap();
    let [drawn, rewound] = drawn_and_rewound(&mut sim, ann, |server, tick| match tick {
        20 => server.birds.move_to(2, YARD).unwrap(),
        23 => server.birds.move_to(1, BARN).unwrap(),
        26 => server.areas.leave(ann, YARD),
        29 => server.areas.enter(ann, BARN),
        _ => {}
    });
    assert_eq!(drawn, [vec![1], vec![1, 2], vec![2], vec![], vec![1]]);
    assert_eq!(rewound, drawn);
}

#[test]
fn a_record_is_rewound_only_for_the_time_when_it_was_within_the_radius() {
    let (mut sim, [ann, _]) = town();
    sim.server().birds.on_grid(GRID.exact(), |bird| bird.at);
    sim.server().areas.look_from(ann, GRID.exact(), [0.0, 0.0]).unwrap();
    sim.server().birds.add(1, bird(1, 9.0)).unwrap();
    sim.server().birds.add(2, bird(2, -9.0)).unwrap();
    let [drawn, rewound] = drawn_and_rewound(&mut sim, ann, |server, tick| match tick {
        20 => server.birds.update(1, |f| f.at([6.0, 0.0])).unwrap(),
        23 => server.birds.update(1, |f| f.at([9.0, 0.0])).unwrap(),
        _ => {}
    });
    assert_eq!(drawn, [vec![], vec![1], vec![]]);
    assert_eq!(rewound, drawn);
}

#[test]
fn each_holder_of_an_id_is_rewound_for_its_own_time_and_viewers() {
    let (mut sim, [ann, _]) = town();
    sim.server().birds.add_in(1, YARD, bird(1, 0.0)).unwrap();
    let [drawn, rewound] = drawn_and_rewound(&mut sim, ann, |server, tick| {
        if let 20 | 23 | 26 = tick {
            server.birds.remove(1).unwrap();
            server.birds.add_in(1, if tick == 23 { BARN } else { YARD }, bird(tick as u8, 0.0)).unwrap();
        }
    });
    assert_eq!(drawn, [vec![1], vec![20], vec![], vec![26]]);
    assert_eq!(rewound, drawn);
}
