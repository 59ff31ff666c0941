//! Lets bots play, then has one cheat and one leave, and compares every copy with the server's.

use crate::common::pace::{Ticks, settle};
use crate::{game::*, host::Host, host::Tally, join_bots, player::Player};
use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use lync::prelude::*;

pub fn run(count: usize, seconds: Option<u32>) -> Result<()> {
    let (mut host, random) = (Host::new()?, &mut Rng::new());
    let listener = host.server.listen("127.0.0.1:0")?;
    let mut bots = join_bots(&listener, count)?;
    come_to_rest(&mut host, &mut bots)?;

    let received = |bots: &[Player]| bots.iter().map(|bot| bot.client.bytes_received()).sum::<u64>();
    let mut play = |host: &mut Host, bots: &mut [Player]| {
        host.tick()?;
        bots.iter_mut().try_for_each(|bot| bot.tick_as_bot(random))?;
        let knows_more = |bot: &Player| bot.client.walkers.iter().filter(|(_, it)| it.stock.is_some()).count() > 1;
        ensure!(!bots.iter().any(knows_more), "a client saw another's stock");
        Ok(())
    };
    let (before, mut ticks) = (received(&bots), 0);
    for _ in Ticks::new(TICK_HZ, seconds.map(|seconds| seconds.max(1))) {
        play(&mut host, &mut bots)?;
        ticks += 1;
    }
    let bytes_a_second = (received(&bots) - before) * u64::from(TICK_HZ) / (ticks * count as u64);
    settle("crates have been dropped, picked up and handed over, and one is being carried", || {
        play(&mut host, &mut bots)?;
        let Tally { dropped, picked_up, handed_over } = host.tally;
        if dropped.min(picked_up).min(handed_over) == 0 {
            return Ok(false);
        }
        come_to_rest(&mut host, &mut bots)?;
        Ok(bots.iter().any(|bot| bot.carrying.is_some()))
    })?;

    let mut leaver = bots.swap_remove(bots.iter().position(|bot| bot.carrying.is_some()).context("no carrier")?);
    let fallen = leaver.carrying.context("no crate")?;
    leaver.client.disconnect();
    let (id, honest) = bots[0].walker().map(|(id, walker)| (id, walker.at)).context("a bot has no walker")?;
    bots[0].client.walkers.update(id, |walker| walker.at(honest.map(|axis| if axis < 0 { EDGE } else { -EDGE })))?;
    ensure!(!has_a_true_copy(&host, &bots[0]), "the comparison missed a write that was never sent");
    bots[0].carrying = None;
    come_to_rest(&mut host, &mut bots)?;
    let WorldServer { walkers, crates, trees, .. } = &host.server;
    ensure!(walkers.get(id).is_some_and(|walker| walker.at == honest), "a teleport got past the referee");
    ensure!(crates.get(fallen).is_some_and(|it| !it.carried), "a leaver's crate did not fall");

    let (most, all) = (bots.iter().map(|bot| bot.client.trees.len()).max().unwrap_or(0), trees.len());
    ensure!(0 < most && most < all / 10, "a client holds {most} of {all} trees");
    let Tally { dropped, picked_up, handed_over } = host.tally;
    drop(host);
    println!(
        "{count} bots dropped {dropped} crates, picked up {picked_up} and handed over {handed_over}; each matches the \
         server, with at most {most} of {all} trees, at {bytes_a_second} bytes a second"
    );
    Ok(())
}

/// The bots stand still until every copy is right, and has stayed so for a while.
fn come_to_rest(host: &mut Host, bots: &mut [Player]) -> Result<()> {
    let mut calm = 0;
    settle("every client's copy matches the server's", || {
        host.tick()?;
        bots.iter_mut().try_for_each(|bot| bot.tick(&[]))?;
        let matches = host.server.walkers.len() == bots.len() && bots.iter().all(|bot| has_a_true_copy(host, bot));
        calm = if matches { calm + 1 } else { 0 };
        Ok(calm == 25)
    })
}

fn has_a_true_copy(Host { server, .. }: &Host, bot: &Player) -> bool {
    let (client, Some(me), Some((_, own))) = (&bot.client, bot.client.id(), bot.walker()) else { return false };
    let is_close = |at: Spot| f32::from(at[0] - own.at[0]).hypot((at[1] - own.at[1]).into()) <= VIEW_RADIUS.into();
    let walkers = server.walkers.iter().filter(|&(id, _)| server.walkers.is_seen_by(id, me));
    let crates = server.crates.iter().filter(|&(id, _)| server.crates.is_seen_by(id, me));
    let (walkers, crates) = (Vec::from_iter(walkers), Vec::from_iter(crates));
    let as_seen = |id, it: &Walker| Walker { stock: it.stock.filter(|_| server.walkers.owner(id) == Some(me)), ..*it };
    (walkers.len(), crates.len()) == (client.walkers.len(), client.crates.len())
        && walkers.iter().all(|&(id, it)| client.walkers.get(id) == Some(&as_seen(id, it)))
        && crates.iter().all(|&(id, it)| client.crates.get(id) == Some(it))
        && crates.iter().all(|&(id, _)| client.crates.owner(id) == server.crates.owner(id))
        && server.trees.iter().all(|(id, tree)| !is_close(tree.at) || client.trees.get(id) == Some(tree))
}
