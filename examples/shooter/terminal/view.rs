//! Draws what one client knows.

use crate::controls::{HELP, Keyboard};
use lync::{Printable, prelude::*};
use lync_shooter::{FULL_HEALTH, Fighter, Kind, Seat, Vec2, level};
use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Rect},
    style::{Color, Stylize},
    text::Line,
    widgets::{
        Block, Paragraph, Row, Table, Wrap,
        canvas::{self, Canvas, Circle, Context, Rectangle},
    },
};

const COLOURS: [Color; 5] = [Color::LightRed, Color::LightCyan, Color::LightMagenta, Color::Yellow, Color::LightBlue];

/// Returns where the map is.
pub fn draw(frame: &mut Frame, seat: &mut Seat, keyboard: &Keyboard, ticket: Option<&str>) -> Rect {
    let invitation = ticket.map(|ticket| format!("Others can join with: {ticket}"));
    let rows = invitation.as_ref().map_or(0, |text| text.len().div_ceil(frame.area().width.max(1).into()));
    let [main, prompt, footer] = Layout::vertical([Fill(1), Length(1), Length(rows as u16)]).areas(frame.area());
    let [left, side] = Layout::horizontal([Fill(1), Length(30)]).areas(main);
    let scores = Length(seat.client.fighters.iter().count().min(12) as u16 + 3);
    let [scores, link, news] = Layout::vertical([scores, Length(5), Fill(1)]).areas(side);

    frame.render_widget(score_table(seat), scores);
    frame.render_widget(connection(seat), link);
    let skipped = seat.news.len().saturating_sub(usize::from(news.height.saturating_sub(2)));
    let lines = seat.news.iter().skip(skipped).rev().map(|news| Line::from(news.to_string()));
    let lines = Paragraph::new(Vec::from_iter(lines)).wrap(Wrap { trim: true });
    frame.render_widget(lines.block(Block::bordered().title("News, latest first")), news);
    let typed = keyboard.draft.as_ref().map(|draft| Line::from(format!("Say: {}_", Printable(draft))));
    frame.render_widget(typed.unwrap_or(Line::from(HELP).dim()), prompt);
    frame.render_widget(Paragraph::new(invitation.unwrap_or_default()).wrap(Wrap { trim: true }).dim(), footer);

    let title = match (seat.client.fighters.own(), seat.client.own_weapon()) {
        (None, _) => "Connecting".to_owned(),
        (Some(own), Some(weapon)) => {
            let rounds = "▮".repeat(weapon.ammo.unwrap_or(0).into());
            format!("Health {}  {:?} {rounds}", health_bar(own, 20), weapon.kind)
        }
        (Some(_), None) => "Dead: back in a moment".to_owned(),
    };
    // A cell is about twice as tall as it is wide.
    let aspect = 2.0 * level::SIZE.x / level::SIZE.y;
    let height = left.height.min((f32::from(left.width) / aspect) as u16 + 1);
    let border = Block::bordered().title(title);
    let outer = left.centered(Length((f32::from(height) * aspect) as u16), Length(height));
    let map = border.inner(outer);
    let canvas = Canvas::default().x_bounds([0.0, level::SIZE.x.into()]).y_bounds([0.0, level::SIZE.y.into()]);
    frame.render_widget(canvas.block(border).paint(|context| paint(context, seat)), outer);
    map
}

fn paint(context: &mut Context, seat: &Seat) {
    let line =
        |from: Vec2, to: Vec2, color| canvas::Line::new(from.x.into(), from.y.into(), to.x.into(), to.y.into(), color);
    if let Some([x, y]) = seat.client.fighters.own().map(|own| own.pos.as_dvec2().to_array()) {
        context.draw(&Circle { x, y, radius: level::SIGHT.into(), color: Color::DarkGray });
    }
    for rifle in seat.client.weapons.iter().filter_map(|(_, weapon)| weapon.lies_at) {
        context.print(rifle.x.into(), rifle.y.into(), "╾━".light_yellow());
    }
    for [low, high] in level::WALLS.map(|wall| wall.map(|corner| corner.as_dvec2())) {
        let size = high - low;
        context.draw(&Rectangle { x: low.x, y: low.y, width: size.x, height: size.y, color: Color::Gray });
    }
    for tracer in &seat.tracers {
        let color = if tracer.shot.hit { Color::Red } else { Color::DarkGray };
        context.draw(&line(tracer.shot.path[0], tracer.shot.path[1], color));
    }
    for (id, fighter @ &Fighter { pos, aim, .. }) in seat.client.fighters.iter() {
        let (color, [x, y]) = (colour(seat, id), pos.as_dvec2().to_array());
        if fighter.is_alive() {
            let barrel = Vec2::from_angle(aim) * level::RADIUS;
            context.draw(&Circle { x, y, radius: level::RADIUS.into(), color });
            let has_rifle = seat.client.weapon_of(id).is_some_and(|weapon| weapon.kind == Kind::Rifle);
            context.draw(&line(pos + barrel, pos + barrel * if has_rifle { 4.0 } else { 2.5 }, color));
        } else {
            context.print(x, y, "†".fg(color));
        }
    }
}

fn score_table(seat: &Seat) -> Table<'static> {
    let mut fighters: Vec<_> = seat.client.fighters.iter().collect();
    fighters.sort_by_key(|(id, fighter)| (std::cmp::Reverse(fighter.kills), fighter.deaths, *id));
    let rows = fighters.into_iter().map(|(id, fighter @ Fighter { name, kills, deaths, .. })| {
        let cells = [Printable(name).to_string(), health_bar(fighter, 4), kills.to_string(), deaths.to_string()];
        Row::new(cells).fg(colour(seat, id))
    });
    let table = Table::new(rows, [Fill(1), Length(4), Length(5), Length(6)]);
    table.header(Row::new(["", "", "kills", "deaths"]).dim()).block(Block::bordered().title("In sight"))
}

fn connection(seat: &mut Seat) -> Paragraph<'static> {
    let (stats, clock) = (seat.client.fighters.stats(), seat.client.clock());
    let (round_trip, delay) = (clock.round_trip().as_millis(), clock.delay().as_millis());
    let share = 100.0 * stats.corrected as f64 / stats.checked.max(1) as f64;
    let text = format!("round trip {round_trip} ms\nothers drawn {delay} ms late\n{share:.1}% of ticks corrected");
    Paragraph::new(text).block(Block::bordered().title("Connection"))
}

fn health_bar(fighter: &Fighter, width: usize) -> String {
    let full = usize::from(fighter.health) * width / usize::from(FULL_HEALTH);
    "█".repeat(full) + &"░".repeat(width - full)
}

fn colour(seat: &Seat, id: i64) -> Color {
    if seat.client.fighters.own_id() == Some(id) { Color::LightGreen } else { COLOURS[id as usize % COLOURS.len()] }
}
