use lync::prelude::*;

use lync::codec::{Custom, DecodeError, Sink, Source, ValueError};

struct Nothing;

impl Custom for Nothing {
    type Value = u8;
    const NAME: &'static str = "nothing";
    const MAX_BITS: usize = 0;

    fn encode(_: &u8, _: &mut impl Sink) -> Result<(), ValueError> {
        Ok(())
    }

    fn decode(_: &mut impl Source) -> Result<u8, DecodeError> {
        Ok(0)
    }
}

#[replicate]
#[derive(Clone)]
struct Fighter {
    #[lync(key, with = Nothing)]
    team: u8,
}

fn main() {}
