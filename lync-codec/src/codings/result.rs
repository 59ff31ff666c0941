//! `Result`, which is what the reply to a query often is.

use crate::facts::{Facts, Marks};
use crate::{ClientId, Codec, DecodeError, Describer, Sink, Source, ValueError};

#[diagnostic::do_not_recommend]
impl<T: Codec, E: Codec> Codec for Result<T, E> {
    const MAX_BITS: usize = Self::FACTS.max_bits;
    const FACTS: Facts = Facts::choice(&[T::FACTS, E::FACTS]);
    const MARKS: Marks = T::MARKS.and(E::MARKS);

    #[inline]
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put_bool(self.is_err());
        match self {
            Ok(value) => value.encode(sink).map_err(|error| error.in_field("Ok")),
            Err(value) => value.encode(sink).map_err(|error| error.in_field("Err")),
        }
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        if source.take_bool()? {
            E::decode(source).map(Err).map_err(|error| error.in_field("Err"))
        } else {
            T::decode(source).map(Ok).map_err(|error| error.in_field("Ok"))
        }
    }

    fn describe(describer: &mut Describer) {
        describer.facts("result", Self::FACTS);
        describer.field("Ok", T::describe);
        describer.field("Err", E::describe);
    }

    #[inline]
    fn validate(&self, sender: ClientId) -> Result<(), ValueError> {
        match self {
            Ok(value) => value.validate(sender).map_err(|error| error.in_field("Ok")),
            Err(value) => value.validate(sender).map_err(|error| error.in_field("Err")),
        }
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Ok(a), Ok(b)) => a.same(b),
            (Err(a), Err(b)) => a.same(b),
            _ => false,
        }
    }
}
