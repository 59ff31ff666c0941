//! Drawing the menu and the well.

use crate::menu::{CHOICES, Menu};
use crate::piece::{Kind, Piece};
use crate::table::{Place, Table};
use crate::well::{HALF, HEIGHT, WIDTH, Well};
use lync::lockstep::{Ending, Status};
use ratatui::Frame;
use ratatui::layout::{Constraint, Flex, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Wrap};

const SIDE_WIDTH: u16 = 14;
const WELL_WIDTH: u16 = 2 * WIDTH as u16 + 2;
const SIZE: (u16, u16) = (WELL_WIDTH + 2 * SIDE_WIDTH, HEIGHT as u16 + 4);

pub fn menu(frame: &mut Frame, menu: &Menu) {
    let mut lines = vec!["coop: one well, two players, and every row needs both".bold().into(), Line::default()];
    for (index, (_, label)) in CHOICES.iter().enumerate() {
        let line = Line::from(format!(" {}  {label} ", index + 1));
        lines.push(if index == menu.cursor { line.reversed() } else { line });
    }
    lines.extend([Line::default(), format!("First level: ← {} →", menu.settings.first_level).into(), Line::default()]);
    match &menu.ticket {
        Some(ticket) => lines.extend(["Paste the host's ticket and press Enter:".into(), format!("{ticket}_").into()]),
        None => lines.push("↑ ↓ Enter choose, Esc quits".dim().into()),
    }
    lines.extend([Line::default(), menu.problem.as_str().red().into()]);
    page(frame, lines);
}

pub fn table(frame: &mut Frame, table: &mut Table) {
    if table.session().game().is_none() {
        return lobby(frame, table);
    }
    if frame.area().width < SIZE.0 || frame.area().height < SIZE.1 {
        return page(frame, vec![format!("The well needs a terminal of {} by {}.", SIZE.0, SIZE.1).into()]);
    }
    let [top, status, help] = Layout::vertical([HEIGHT as u16 + 2, 1, 1]).areas(frame.area());
    let [left, middle, right] = Layout::horizontal([SIDE_WIDTH, WELL_WIDTH, SIDE_WIDTH]).flex(Flex::Center).areas(top);
    let (names, keys) = match &table.place {
        Place::Local { people: 2, .. } => {
            (["Left", "Right"], "a d w s move, Space drops, c holds | arrows, Enter drops, / holds")
        }
        Place::Replay(_) => (["Left", "Right"], "→ skips ten seconds, Esc leaves"),
        place => (
            if matches!(place, Place::Guest { .. }) { ["Partner", "You"] } else { ["You", "Partner"] },
            "← → move, ↑ turns, ↓ lowers, Space drops, c holds, Esc leaves",
        ),
    };
    frame.render_widget(Line::from(keys).dim().centered(), help);
    frame.render_widget(Line::from(describe(table)).yellow().centered(), status);
    let Some(game) = table.session().game() else { return };
    well(frame, middle, game);
    side(frame, left, game, 0, names[0]);
    side(frame, right, game, 1, names[1]);
}

/// Text with nothing round it, so that a ticket can be copied.
fn page(frame: &mut Frame, lines: Vec<Line>) {
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }), frame.area());
}

fn lobby(frame: &mut Frame, table: &Table) {
    let mut lines: Vec<Line> = match &table.place {
        Place::Host { ticket, .. } => {
            vec!["Give your partner this ticket:".into(), Line::default(), ticket.to_string().bold().into()]
        }
        Place::Guest { client, .. } if client.is_connecting() => vec!["Connecting.".into()],
        _ if table.notice.is_empty() => vec!["Waiting for the host to begin.".into()],
        _ => Vec::new(),
    };
    lines.extend([Line::default(), table.notice.as_str().yellow().into(), Line::default(), "Esc leaves".dim().into()]);
    page(frame, lines);
}

fn describe(table: &mut Table) -> String {
    let (notice, is_replay) = (table.notice.clone(), matches!(table.place, Place::Replay(_)));
    let session = table.session();
    match (session.status(), session.missing().next()) {
        (Status::Paused, Some((_, left))) => {
            format!("Paused: your partner is reconnecting, for {} s more.", left.as_secs())
        }
        (Status::Playing, _) if let Some(left) = session.countdown() => {
            format!("Starting in {:.0}.", left.as_secs_f32().ceil())
        }
        (Status::CatchingUp { until }, _) => format!("Catching up: tick {} of {until}.", session.tick()),
        (Status::Ended(ending), _) if is_replay => format!("End of the replay: {ending}."),
        (Status::Ended(Ending::Finished), _) if notice.is_empty() => "Game over. Press Enter for another.".into(),
        (Status::Ended(Ending::Finished), _) => format!("Game over. {notice}"),
        (Status::Ended(ending), _) => format!("Ended: {ending}. {notice}"),
        _ => notice,
    }
}

fn well(frame: &mut Frame, area: Rect, game: &Well) {
    let floor = |x| if x < HALF as usize { " .".dark_gray() } else { ". ".dark_gray() };
    let mut rows = game.cells.map(|row| (0..WIDTH).map(|x| row[x].map_or(floor(x), block)).collect::<Vec<_>>());
    for (side, player) in game.players.iter().enumerate() {
        let (piece, shadow) = (player.piece, "::".fg(colour(player.piece.kind)));
        for (piece, span) in [(game.dropped(side, piece), shadow), (piece, block(piece.kind))] {
            piece.cells().into_iter().for_each(|(x, y)| rows[y as usize][x as usize] = span.clone());
        }
    }
    let figures = Line::from(format!(" level {}  rows {} ", game.level(), game.rows)).centered();
    let border =
        Block::bordered().title(Line::from(format!(" {} ", game.score)).bold().centered()).title_bottom(figures);
    frame.render_widget(Paragraph::new(rows.map(Line::from).to_vec()).block(border), area);
}

fn side(frame: &mut Frame, area: Rect, game: &Well, side: usize, name: &'static str) {
    let player = &game.players[side];
    let mut lines = vec![name.bold().into(), Line::default(), "Next".dim().into()];
    lines.extend(player.bag.iter().rev().take(3).flat_map(|&kind| picture(kind)));
    lines.push("Held".dim().into());
    lines.extend(player.held.into_iter().flat_map(picture));
    let [_, area] = Layout::horizontal([Constraint::Length(3), Constraint::Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(lines), area);
}

fn picture(kind: Kind) -> [Line<'static>; 3] {
    let cells = Piece::new(kind, 0).cells();
    [0, 1, 2].map(|y| (0..4).map(|x| if cells.contains(&(x, y)) { block(kind) } else { "  ".into() }).collect())
}

fn block(kind: Kind) -> Span<'static> {
    "██".fg(colour(kind))
}

fn colour(kind: Kind) -> Color {
    [Color::Cyan, Color::Yellow, Color::Magenta, Color::Green, Color::Red, Color::Blue, Color::White][kind as usize]
}
