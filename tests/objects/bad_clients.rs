//! A client that does not keep to the protocol. It is in no area, so that it is sent no records.

use crate::game::*;
use lync::codec::{BitWriter, Describer, Sink};
use lync::{ClientEntry, ClientPipe, Entry, Pipe, View, Way};

#[replicate]
#[derive(Clone)]
struct Unused {
    nothing: bool,
}

struct Rogue {
    set: View<Unused>,
    pipe: ClientPipe,
}

impl Entry for Rogue {
    type Server = ServerObjects<Cart, Honk>;
    type Client = Self;

    fn describe(describer: &mut Describer) {
        Objects::<Cart, Honk>::describe(describer);
    }

    fn server(config: &Config) -> Self::Server {
        Objects::<Cart, Honk>::server(config)
    }

    fn client() -> Self {
        Self { set: Set::<Unused>::client(), pipe: Pipe::client() }
    }
}

impl ClientEntry for Rogue {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {
        visit(&mut self.set);
        visit(&mut self.pipe);
    }
}

#[schema]
struct Forged {
    carts: Rogue,
    signs: Located<Cart>,
    areas: Areas,
}

/// The tick at which a client claims to have heard of an object.
#[derive(Codec)]
struct HeardAt(#[lync(varint)] u64);

const LATE: HeardAt = HeardAt(1 << 40);

/// A batch of one item, from a client that claims to have heard every notice.
fn batch(id: i64, command: u64, body: &impl Codec) -> Vec<u8> {
    #[derive(Codec)]
    struct Head(#[lync(varint)] u64, #[lync(varint)] u64, bool, #[lync(varint)] i64);
    let mut out = BitWriter::default();
    Head(1 << 40, 1 << 40, true, id).encode(&mut out).unwrap();
    out.put(command, 3);
    body.encode(&mut out).unwrap();
    out.put_bool(false);
    out.into_bytes()
}

/// Sends what `forge` makes of the id of another's cart. Returns why the sender was put out, if it was.
fn send(forge: impl FnOnce(i64) -> Vec<u8>) -> Option<Reason> {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    let mut rogue = ForgedClient::new();
    rogue.attach(sim.transport(Link::default()));
    let mut bytes = Some(forge(id));
    for _ in 0..8 {
        rogue.receive();
        if let Some(bytes) = bytes.take_if(|_| rogue.is_synced()) {
            rogue.carts.pipe.send(Way::Reliable, &bytes).unwrap();
        }
        rogue.flush();
        run_with(&mut sim, 1, |_| Verdict::Allow);
    }
    assert!(bytes.is_none(), "it never got to send");
    assert_eq!(Vec::from_iter(sim.server().carts.iter()), [(id, &cart(0.0))]);
    assert!(sim.client(ann).carts.owns(id) && sim.client(ann).carts.calls().next().is_none());
    rogue.events().find_map(|event| if let ClientEvent::Disconnected { reason } = event { Some(reason) } else { None })
}

#[test]
fn well_formed_requests_about_the_hidden_object_of_another_change_nothing() {
    assert_eq!(send(|id| batch(id, 0, &(CartPatch::default().load(9), false, false))), None);
    assert_eq!(send(|id| batch(id, 3, &())), None);
    assert_eq!(send(|id| batch(id, 4, &LATE)), None);
    assert_eq!(send(|id| batch(id, 5, &None::<ClientId>)), None);
    assert_eq!(send(|id| batch(id, 6, &(LATE, Callee::Everyone, Honk(1)))), None);
    assert_eq!(send(|id| batch(id, 7, &(Area(1), false))), None);
}

#[test]
fn a_spawn_under_an_id_that_was_not_granted_ends_the_connection() {
    for command in [1, 2] {
        let reason = send(|id| batch(id, command, &(cart(1.0), Terms::default())));
        assert!(matches!(&reason, Some(Reason::Protocol(text)) if text.starts_with("an id is not")), "{reason:?}");
    }
}

#[test]
fn random_bytes_harm_nobody_else() {
    let random = &mut fastrand::Rng::with_seed(1);
    let ended = (0..300).filter_map(|length| send(|_| (0..length % 30).map(|_| random.u8(..)).collect()));
    assert!(ended.filter(|reason| matches!(reason, Reason::Protocol(_))).count() > 250);
}
