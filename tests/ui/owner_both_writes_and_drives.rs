use lync::motion::{Predict, Predicted, Smooth, Step};
use lync::objects::Objects;
use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Car {
    x: f32,
}

impl Predict for Car {
    type Input = bool;

    fn step(&mut self, _: Step<bool>) {}
}

#[schema]
struct Game {
    driven_objects: Predicted<Car, (), Objects<Car>>,
    written_heroes: Objects<Car, (), Predicted<Car>>,
    nested: Smooth<Car, Objects<Car, (), Smooth<Car, Objects<Car>>>>,
}

fn main() {}
