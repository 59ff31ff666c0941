use crate::Priority;
use crate::ids::PageNumber;
use crate::set::fanout::queue::{Flow, SendQueue, Traffic, Turn};

fn flow(key: u64) -> Flow {
    Flow { key, traffic: Traffic::Reliable }
}

fn queue_of(numbers: &[u32]) -> SendQueue {
    let mut queue = SendQueue::default();
    for &number in numbers {
        queue.push(flow(1), PageNumber(number), Priority::NORMAL);
    }
    queue
}

/// The pages that get these turns.
fn serve(queue: &mut SendQueue, turns: &[Turn]) -> Vec<u32> {
    let take = |&turn| {
        let (flow, number) = queue.next().unwrap();
        queue.advance(flow, turn, 1);
        number.0
    };
    turns.iter().map(take).collect()
}

#[test]
fn flows_get_turns_in_proportion_to_their_priorities() {
    let (mut queue, priorities, mut turns) = (SendQueue::default(), [Priority::NORMAL, Priority::HIGH], [0; 2]);
    for (key, priority) in (0..).zip(priorities) {
        queue.push(flow(key), PageNumber(0), priority);
    }
    for _ in 0..100 {
        let (flow, _) = queue.next().unwrap();
        turns[flow.key as usize] += 1;
        queue.advance(flow, Turn::Again, 1);
    }
    assert_eq!(turns, [20, 80]);
}

#[test]
fn a_page_that_stops_in_the_middle_keeps_its_place_and_one_with_more_goes_to_the_back() {
    let mut queue = queue_of(&[0, 1]);
    assert_eq!(serve(&mut queue, &[Turn::Partly, Turn::Again, Turn::Done, Turn::Done]), [0, 0, 1, 0]);
    assert!(queue.next().is_none());
}

#[test]
fn a_new_page_with_the_number_of_a_closed_one_waits_at_the_back() {
    let mut queue = queue_of(&[0, 1, 2]);
    queue.remove(flow(1), PageNumber(1));
    queue.push(flow(1), PageNumber(1), Priority::NORMAL);
    assert_eq!(queue.check([0, 1, 2].map(|number| (flow(1), PageNumber(number))).into_iter().collect()), Ok(()));
    assert_eq!(serve(&mut queue, &[Turn::Done; 3]), [0, 2, 1]);
}

#[test]
fn a_queue_that_disagrees_with_the_subscriptions_fails_the_check() {
    let check =
        |queue: SendQueue, queued: &[u32]| queue.check(queued.iter().map(|&n| (flow(1), PageNumber(n))).collect());
    assert_eq!(check(queue_of(&[0, 0]), &[0]), Err("a page in the queue knows it"));
    assert_eq!(check(queue_of(&[0]), &[0, 1]), Err("a page that says it is queued is in the queue"));
    let mut queue = queue_of(&[0, 1]);
    queue.remove(flow(1), PageNumber(5));
    assert_eq!(check(queue, &[0, 1]), Err("a flow counts its closed pages"));
}
