//! Random choices.

use fastrand::Rng;

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn chance(random: &mut Rng, probability: f64) -> bool {
    random.f64() < probability
}

/// How often each of some actions happens in one run.
pub struct Mix<A>(Vec<A>);

impl<A: Copy> Mix<A> {
    /// The first action is always possible.
    pub fn new(random: &mut Rng, usual: &[(A, usize)]) -> Self {
        let mut actions = vec![usual[0].0];
        for &(action, weight) in usual {
            actions.extend(std::iter::repeat_n(action, weight * pick(random, &[0, 1, 1, 4])));
        }
        Self(actions)
    }

    pub fn pick(&self, random: &mut Rng) -> A {
        pick(random, &self.0)
    }
}
