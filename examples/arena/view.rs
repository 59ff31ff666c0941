//! Draws one client's copy. Nothing here can reach the server.

use crate::common::pace::Meter;
use lync::Printable;
use lync_schemas::arena::*;
use ratatui::{
    Frame,
    layout::{Constraint, Layout},
    style::{Color, Stylize},
    text::{Line, Span},
    widgets::{Block, Paragraph, RenderDirection, Sparkline, Widget, canvas::Canvas},
};

pub fn draw(frame: &mut Frame, client: &ArenaClient, meter: &Meter, keys: &str) {
    let [top, bottom] = Layout::vertical([Constraint::Fill(1), Constraint::Length(5)]).areas(frame.area());
    let [left, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(28)]).areas(top);
    let [upper, lower] = Layout::vertical([Constraint::Length(5), Constraint::Fill(1)]).areas(right);
    frame.render_widget(field(client), left);
    frame.render_widget(inventory(client), upper);
    frame.render_widget(team(client), lower);
    frame.render_widget(traffic(client, meter, keys), bottom);
}

fn is_mine(client: &ArenaClient, fighter: &Fighter) -> bool {
    client.id() == Some(fighter.owner)
}

fn mark(client: &ArenaClient, fighter: &Fighter) -> Span<'static> {
    let colour = if fighter.team == Team::Red { Color::LightRed } else { Color::LightBlue };
    if is_mine(client, fighter) { "@".bold().fg(colour).reversed() } else { "●".fg(colour) }
}

fn icon(kind: Kind) -> Span<'static> {
    match kind {
        Kind::Coin => "$".yellow(),
        Kind::Potion => "!".green(),
        Kind::Sword => "†".cyan(),
    }
}

fn field(client: &ArenaClient) -> impl Widget {
    let title = match client.fighters.iter().find(|(_, fighter)| is_mine(client, fighter)) {
        Some((_, me)) => format!(" What {} of team {:?} is sent ", Printable(&me.name), me.team),
        None => " Connecting ".to_owned(),
    };
    let note = Line::from(" The enemy never reaches this client ".dim());
    Canvas::default()
        .block(Block::bordered().title(title).title_bottom(note))
        .x_bounds([-HALF_WIDTH, HALF_WIDTH].map(f64::from))
        .y_bounds([-HALF_HEIGHT, HALF_HEIGHT].map(f64::from))
        .paint(|canvas| {
            let loot = client.loot.iter().map(|(_, loot)| (loot.pos, icon(loot.kind)));
            // The client's own fighter comes first in the roster, and so is drawn last, on top.
            let fighters = roster(client).into_iter().rev().map(|fighter| (fighter.pos, mark(client, fighter)));
            loot.chain(fighters).for_each(|([x, y], symbol)| canvas.print(x.into(), y.into(), symbol));
        })
}

fn roster(client: &ArenaClient) -> Vec<&Fighter> {
    let mut fighters: Vec<_> = client.fighters.iter().collect();
    fighters.sort_by_key(|&(id, fighter)| (!is_mine(client, fighter), id));
    fighters.into_iter().map(|(_, fighter)| fighter).collect()
}

fn team(client: &ArenaClient) -> impl Widget {
    let line = |fighter: &Fighter| {
        let (name, filled) = (Printable(&fighter.name).to_string(), usize::from(fighter.hp).div_ceil(10));
        let bar = "■".repeat(filled).fg(if fighter.hp > 30 { Color::Green } else { Color::Red });
        let rest = format!("{} {:>3}", "·".repeat(10 - filled), fighter.hp);
        Line::from(vec![mark(client, fighter), format!(" {name:<10.10}").into(), bar, rest.into()])
    };
    let title = format!(" Team of {} ", client.fighters.len());
    Paragraph::new(roster(client).into_iter().map(line).collect::<Vec<_>>()).block(Block::bordered().title(title))
}

fn inventory(client: &ArenaClient) -> impl Widget {
    let mut stacks: Vec<_> = client.inventory.iter().map(|(_, stack)| stack).collect();
    stacks.sort_by_key(|stack| stack.kind as u8);
    let line =
        |stack: &Item| Line::from(vec![icon(stack.kind), format!(" {:>2} {:?}", stack.count, stack.kind).into()]);
    Paragraph::new(stacks.into_iter().map(line).collect::<Vec<_>>()).block(Block::bordered().title(" Own inventory "))
}

fn traffic(client: &ArenaClient, meter: &Meter, keys: &str) -> impl Widget {
    let round_trip = client.round_trip().unwrap_or_default().as_millis();
    let title = format!(" {} bytes a second, round trip {round_trip} ms, tick {} ", meter.per_second(), client.tick());
    Sparkline::default()
        .block(Block::bordered().title(title).title_bottom(Line::from(format!(" {keys} ")).right_aligned()))
        .data(meter.history.iter().copied())
        .max(meter.history.iter().max().map_or(1, |most| most * 3 / 2))
        .direction(RenderDirection::RightToLeft)
        .cyan()
}
