//! Records that pass between being predicted and being interpolated.

use crate::game::*;

#[test]
fn only_what_is_near_is_predicted_and_the_rest_is_drawn_in_the_past() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let [near, distant] = [[3.0, 0.0], [3.0, 20.0]].map(|pos| game.add_ball(pos));
    game.run(60);
    assert!(game.client(0).balls.is_predicted(near) && !game.client(0).balls.is_predicted(distant));
    assert!(game.client(1).balls.is_predicted(distant) && !game.client(1).balls.is_predicted(near));
    assert_eq!(game.client(0).balls.len(), 2);
}

#[test]
fn a_moving_record_changes_timelines_both_ways_with_no_pop_and_never_goes_back() {
    let mut game = Match::new(1, &[far(0.0)]);
    let ball = game.add_ball([-12.0, 2.0]);
    game.run(60);
    game.server().balls.update(ball, |ball| ball.vel([24.0, 0.0])).unwrap();
    let (mut last, mut timelines) = (-12.0, vec![false]);
    for _ in 0..240 {
        game.tick();
        let balls = &game.client(0).balls;
        let x = balls.get(ball).unwrap().pos[0];
        assert!((-0.002..1.7 * 24.0 / 60.0).contains(&(x - last)), "from {last} to {x}");
        last = x;
        timelines.push(balls.is_predicted(ball));
    }
    timelines.dedup();
    assert_eq!(timelines, [false, true, false]);
    assert!((last - game.server().balls.get(ball).unwrap().pos[0]).abs() < 0.001);
}

#[test]
fn a_record_that_is_touched_is_predicted_for_a_second() {
    let mut game = Match::new(1, &[far(0.0)]);
    let ball = game.add_ball([20.0, 2.0]);
    game.run(60);
    game.keys[0].fire.tap();
    let (mut predicted, mut is_ahead, mut last) = (0, false, 20.0);
    for _ in 0..240 {
        game.tick();
        predicted += usize::from(game.client(0).balls.is_predicted(ball));
        let x = game.client(0).balls.get(ball).unwrap().pos[0];
        is_ahead |= x > game.server().balls.get(ball).unwrap().pos[0] + 0.3;
        assert!((-0.002..0.35).contains(&(x - last)), "from {last} to {x}");
        last = x;
    }
    assert!((58..70).contains(&predicted), "{predicted}");
    assert!(is_ahead && last > 23.0);
}

#[test]
fn an_id_that_is_used_again_is_a_new_record_and_never_glides() {
    use lync::motion::Appearance;
    let mut game = Match::new(1, &[far(0.0)]);
    game.server().balls.add(7, Ball { pos: [2.0, 0.0], vel: [0.0; 2] }).unwrap();
    game.run(60);
    game.client(0).balls.appearances().for_each(drop);
    game.server().balls.remove(7).unwrap();
    game.server().balls.add(7, Ball { pos: [-2.0, 0.0], vel: [0.0; 2] }).unwrap();
    let mut heard = Vec::new();
    for _ in 0..60 {
        game.tick();
        let balls = &mut game.client(0).balls;
        assert!(balls.get(7).is_none_or(|ball| (ball.pos[0].abs() - 2.0).abs() < 0.001));
        heard.extend(balls.appearances().map(|appearance| match appearance {
            Appearance::Added { record, .. } => (true, record.pos[0].round()),
            Appearance::Removed { record, .. } => (false, record.pos[0].round()),
        }));
    }
    assert_eq!(heard, [(false, 2.0), (true, -2.0)]);
}

#[test]
fn the_server_rewinds_what_a_player_interpolates_and_not_what_it_predicts() {
    let mut game = Match::new(1, &[far(0.0)]);
    let balls = [[-2.0, 3.0], [-2.0, 30.0]].map(|pos| game.add_ball(pos));
    game.run(60);
    let player = game.players[0];
    let (mut drawn, mut judged) = (None, None);
    for tick in 0..70 {
        game.sim.step_server_with(|server| {
            for ball in balls.into_iter().filter(|_| tick == 30) {
                server.pitch.balls.update(ball, |ball| ball.vel([8.0, 0.0])).unwrap();
            }
            if let Some(input) = server.pitch.step().find(|input| input.pressed(|keys| keys.fire)) {
                let seen = server.pitch.balls.seen_by(&input);
                judged = Some(balls.map(|ball| seen.get(ball).unwrap().pos[0]));
            }
        });
        game.sim.step_client_with(player, |client| {
            if tick == 50 {
                game.keys[0].fire.tap();
                drawn = Some(balls.map(|ball| client.pitch.balls.get(ball).unwrap().pos[0]));
            }
            client.pitch.input(&game.keys[0]).unwrap();
        });
    }
    let (drawn, judged) = (drawn.unwrap(), judged.unwrap());
    assert!(drawn[0] - drawn[1] > 0.25, "the two are on different timelines: {drawn:?}");
    assert!((judged[0] - drawn[0]).abs() < 0.15, "within a tick or two: {judged:?} {drawn:?}");
    assert!((judged[1] - drawn[1]).abs() < 0.002, "{judged:?} {drawn:?}");
}

#[test]
fn a_record_that_leaves_a_pick_as_soon_as_it_is_predicted_does_not_flicker() {
    let mut game = Match::new(1, &[far(0.0), far(0.0)]);
    let ball = game.add_ball([-20.0, 2.0]);
    game.run(60);
    game.server().balls.jump(ball, |ball| ball.pos([2.0, 2.0]).vel([20.0, 0.0])).unwrap();
    let mut timelines = vec![false];
    for tick in 0..120 {
        // The other player's input keeps changing, so every frame replays.
        game.keys[1].run = [(tick % 2) as i8, 0];
        game.tick();
        timelines.push(game.client(0).balls.is_predicted(ball));
    }
    timelines.dedup();
    assert_eq!(timelines, [false, true, false]);
}
