//! State that the entries of one server or client have in common.

use std::any::Any;

/// At most one value of each type. There are few, so a list is the quickest map.
#[derive(Default)]
pub(crate) struct Shared(Vec<Box<dyn Any + Send>>);

impl Shared {
    pub fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        let index = self.0.iter().position(|value| value.is::<T>()).unwrap_or_else(|| {
            self.0.push(Box::new(T::default()));
            self.0.len() - 1
        });
        self.0[index].downcast_mut().expect("it was found by its type")
    }
}
