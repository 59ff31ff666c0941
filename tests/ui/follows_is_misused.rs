use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct ById {
    #[lync(follows)]
    bag: i64,
}

#[replicate]
#[derive(Clone)]
struct Twice {
    #[lync(follows)]
    bag: Reference<ById>,
    #[lync(follows(owner))]
    hand: Reference<ById>,
}

#[replicate]
#[derive(Clone)]
struct Misspelt {
    #[lync(follows(viewers))]
    bag: Reference<ById>,
}

#[derive(Codec)]
struct Message {
    #[lync(follows)]
    bag: Reference<ById>,
}

#[replicate]
#[derive(Clone)]
struct Secret {
    #[lync(follows, owner_only)]
    bag: Reference<ById>,
}

fn main() {}
