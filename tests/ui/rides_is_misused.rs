use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Lift {
    height: f32,
}

#[replicate]
#[derive(Clone)]
struct ById {
    #[lync(rides)]
    lift: i64,
}

#[replicate]
#[derive(Clone)]
struct Secretly {
    #[lync(rides, owner_only)]
    lift: Reference<Lift>,
}

#[replicate]
#[derive(Clone)]
struct Torn {
    #[lync(follows(audience))]
    guide: Reference<Lift>,
    #[lync(rides)]
    lift: Reference<Lift>,
}

fn main() {}
