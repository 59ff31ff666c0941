use crate::game::*;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Soldier {
    #[lync(key)]
    team: u8,
    #[lync(owner_only, len(0..=40))]
    orders: Option<String>,
    hp: u8,
}

#[schema]
struct Plain {
    soldiers: Owned<Soldier>,
    carts: Owned<Cart>,
}

fn orders(sim: &mut Sim<Plain>, client: ClientId) -> Option<String> {
    sim.client(client).soldiers.get(1).unwrap().orders.clone()
}

#[test]
fn a_field_of_a_plain_set_reaches_only_the_owner_and_follows_a_change_of_owner() {
    let mut sim = Sim::<Plain>::new(1, Config::default());
    let [ann, bob, foe] = [(); 3].map(|()| sim.connect(Link::default()));
    let soldiers = &mut sim.server().soldiers;
    soldiers.audience(0, [ann, bob]);
    soldiers.audience(1, foe);
    soldiers.add(1, Soldier { team: 0, orders: Some("hold".into()), hp: 9 }).unwrap();
    soldiers.give(1, ann).unwrap();
    sim.server().carts.add(1, cart(0.0)).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| orders(&mut sim, client)), [Some("hold".into()), None]);
    assert_eq!((sim.client(foe).soldiers.len(), sim.client(foe).carts.get(1).unwrap().ammo), (0, None));
    assert_eq!(Vec::from_iter(sim.client(ann).soldiers.changes().map(name)), [("added", 1)]);

    sim.server().soldiers.update(1, |f| f.orders(Some("charge".into()))).unwrap();
    sim.server().soldiers.give(1, bob).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| orders(&mut sim, client)), [None, Some("charge".into())]);
    assert_eq!(Vec::from_iter(sim.client(ann).soldiers.changes().map(name)), [("changed", 1)]);

    sim.server().soldiers.edit(1, |soldier| soldier.team = 1).unwrap();
    sim.step();
    assert_eq!((orders(&mut sim, foe), sim.client(bob).soldiers.len()), (None, 0));
}

#[test]
fn a_value_that_does_not_fit_is_refused_even_while_nobody_would_get_it() {
    let carts = &mut PlainServer::new(Config::default()).carts;
    assert!(carts.add(1, Cart { ammo: Some(201), ..cart(0.0) }).unwrap_err().to_string().contains("ammo"));
    carts.add(1, cart(0.0)).unwrap();
    assert!(carts.update(1, |f| f.load(1).ammo(Some(201))).is_err());
    assert_eq!(carts.get(1), Some(&cart(0.0)));
}

/// The digests of an owner and an onlooker, after a game in which `secret` decides only owner-only values.
fn digests(secret: u8) -> [u64; 2] {
    let (mut sim, clients @ [ann, bob]) = yard_with(1, Config { budget: 1024, ..Config::default() });
    sim.set_link(bob, rough());
    let hidden = |tick: u8| (secret > 0 && tick.is_multiple_of(secret)).then_some(tick);
    let id = sim.client(ann).carts.spawn(Cart { ammo: hidden(6), ..cart(0.0) }).unwrap();
    for tick in 0..120 {
        let (ammo, fuel, sign) = (hidden(tick), hidden(tick + 1).map(u16::from), i64::from(tick / 4));
        sim.client(ann).carts.update(id, |f| f.ammo(ammo).fuel(fuel).pos([(tick / 5).into(), 0.0])).unwrap();
        let signs = &mut sim.server().signs;
        if tick % 4 == 0 {
            signs.add_in(sign, YARD, Cart { ammo, fuel, label: "x".repeat(900), ..cart(0.0) }).unwrap();
        }
        signs.give(sign, ammo.map(|_| ann)).unwrap();
        signs.update(sign, |f| f.load(tick / 2)).unwrap();
        ammo.inspect(|_| signs.jump(sign / 2, |f| f.ammo(ammo).fuel(fuel)).unwrap());
        signs.update(sign / 2, |f| f.heat(tick)).unwrap();
        sim.step();
    }
    clients.map(|client| sim.digest(client))
}

#[test]
fn owner_only_fields_make_no_difference_to_the_bytes_of_others() {
    let [owner, onlooker] = digests(0);
    for secret in 1..4 {
        assert!(matches!(digests(secret), [other, same] if other != owner && same == onlooker), "{secret}");
    }
}

#[test]
fn a_record_still_encodes_whole_for_saving() {
    assert_eq!(lync::decode(&lync::encode(&cart(1.0)).unwrap()), Ok(cart(1.0)));
}

#[test]
#[should_panic(expected = "`news.ammo` is `owner_only`, but its entry would send it to others")]
fn no_server_starts_with_such_a_field_in_a_message() {
    #[schema]
    struct Leaky {
        carts: Objects<Cart>,
        news: ToClients<Option<CartPatch>>,
    }
    LeakyServer::new(Config::default());
}

#[test]
#[should_panic(expected = "`carts.(calls).ammo` is `owner_only`")]
fn no_server_starts_with_such_a_field_in_a_call() {
    #[schema]
    struct Leaky {
        carts: Objects<Cart, Cart>,
    }
    LeakyServer::new(Config::default());
}
