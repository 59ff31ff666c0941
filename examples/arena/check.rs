//! Plays for a while with no terminal, then compares every client's copy with what it should see.

use crate::{
    common::{
        bots,
        pace::{Ticks, settle},
    },
    world::{TICK_HZ, World},
};
use anyhow::{Context, Result, ensure};
use lync::prelude::*;
use lync_schemas::arena::{ArenaClient, Fighter, Item};
use std::{collections::BTreeMap, time::Duration, time::Instant};

pub fn run(count: usize, seconds: Option<u32>) -> Result<()> {
    let mut world = World::new()?;
    let listener = world.server.listen("127.0.0.1:0")?;
    let mut clients: Vec<ArenaClient> = bots::connect(&listener, count)?;
    come_to_rest(&mut world, &mut clients)?;

    let received = |clients: &[ArenaClient]| clients.iter().map(|client| client.bytes_received()).sum::<u64>();
    let (before, mut ticks, mut busy) = (received(&clients), 0, Duration::ZERO);
    for _ in Ticks::new(TICK_HZ, seconds.map(|seconds| seconds.max(1))) {
        let started = Instant::now();
        world.tick()?;
        (ticks, busy) = (ticks + 1, busy + started.elapsed());
        bots::step(&mut clients)?;
        ensure!(clients.iter().all(|client| sees_only_its_own(&world, client)), "a client saw what is hidden from it");
    }
    let bytes_a_second = (received(&clients) - before) * u64::from(TICK_HZ) / (u64::from(ticks) * count as u64);

    // One player leaves, and another joins a game that is well under way.
    clients[0] = bots::connect(&listener, 1)?.remove(0);
    come_to_rest(&mut world, &mut clients)?;

    let (id, _) = clients[0].fighters.iter().next().context("a client sees no fighter")?;
    world.server.fighters.edit(id, |fighter| fighter.hp = if fighter.hp == 1 { 2 } else { 1 })?;
    ensure!(!has_a_true_copy(&world, &clients[0])?, "the comparison missed a change that was never sent");

    drop(world);
    println!(
        "{count} clients match the server after {ticks} ticks: {bytes_a_second} bytes a second each, \
         {} µs a tick for the server's game and sockets",
        (busy / ticks).as_micros()
    );
    Ok(())
}

/// Stops the game, and lets the network run until every copy is right.
fn come_to_rest(world: &mut World, clients: &mut [ArenaClient]) -> Result<()> {
    settle("every client's copy matches the server's", || {
        world.receive()?;
        world.server.flush();
        bots::step(clients)?;
        let present = world.server.client_count() == clients.len();
        clients.iter().try_fold(present, |all, client| Ok(all && has_a_true_copy(world, client)?))
    })
}

fn may_see_fighter(world: &World, client: &ArenaClient, fighter: &Fighter) -> bool {
    client.id().and_then(|id| world.team_of(id)) == Some(fighter.team)
}

fn may_see_item(client: &ArenaClient, item: &Item) -> bool {
    client.id() == Some(item.owner)
}

fn sees_only_its_own(world: &World, client: &ArenaClient) -> bool {
    client.fighters.iter().all(|(_, fighter)| may_see_fighter(world, client, fighter))
        && client.inventory.iter().all(|(_, item)| may_see_item(client, item))
}

fn has_a_true_copy(world: &World, client: &ArenaClient) -> Result<bool> {
    let server = &world.server;
    let fighters = server.fighters.iter().filter(|(_, fighter)| may_see_fighter(world, client, fighter));
    let items = server.inventory.iter().filter(|(_, item)| may_see_item(client, item));
    Ok(client.is_synced()
        && encoded(fighters)? == encoded(client.fighters.iter())?
        && encoded(items)? == encoded(client.inventory.iter())?
        && encoded(server.loot.iter())? == encoded(client.loot.iter())?)
}

/// The server keeps exact values and a client gets rounded ones, so their encodings are what must be equal.
fn encoded<'a, T: Codec + 'a>(records: impl Iterator<Item = (i64, &'a T)>) -> Result<BTreeMap<i64, Vec<u8>>> {
    records.map(|(id, record)| Ok((id, lync::encode(record)?))).collect()
}
