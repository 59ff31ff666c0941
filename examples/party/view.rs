//! Drawing the menu and the field.

use crate::game::{Field, HEIGHT, WIDTH};
use crate::menu::{CHOICES, Menu, Place};
use crate::room::Room;
use lync::PlayerId;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Wrap};

const FIELD: (u16, u16) = (2 * WIDTH as u16 + 2, HEIGHT as u16 + 2);
const COLOURS: [Color; 5] = [Color::Cyan, Color::Green, Color::Magenta, Color::Blue, Color::White];

pub fn draw(frame: &mut Frame, menu: &mut Menu) {
    let chosen = |text: String, is_chosen: bool| if is_chosen { Line::from(text).reversed() } else { text.into() };
    let (lines, help): (Vec<Line>, _) = match &mut menu.place {
        Place::Playing(room) => return field(frame, room),
        Place::Start { cursor } => {
            let choice = |(index, label)| chosen(format!(" {}  {label} ", index + 1), index == *cursor);
            (CHOICES.iter().enumerate().map(choice).collect(), "↑ ↓ Enter choose, Esc quits")
        }
        Place::Typing(code) => (vec![format!("The room's code: {code}_").into()], "Enter joins, Esc goes back"),
        Place::Fetching(_) => (vec!["Looking for rooms…".into()], "Esc gives up"),
        Place::Entering(_) => (vec!["Getting into the room…".into()], "Esc gives up"),
        Place::Listing { page, .. } if page.rooms.is_empty() => {
            (vec!["There are no public rooms.".into()], "r looks again, Esc goes back")
        }
        Place::Listing { page, cursor } => {
            let rows = usize::from(frame.area().height).saturating_sub(6).max(1);
            let rooms = page.rooms.iter().enumerate().skip(*cursor / rows * rows).take(rows).map(|(index, room)| {
                chosen(format!(" {}  {}/{}  {} ", room.code, room.players, room.capacity, room.title), index == *cursor)
            });
            let help =
                ["↑ ↓ Enter joins, r looks again, Esc goes back", "↑ ↓ Enter joins, → shows more, Esc goes back"];
            (rooms.collect(), help[usize::from(page.next.is_some())])
        }
    };
    let title = ["party: tag with coins".bold().into(), Line::default()];
    let foot = [Line::default(), help.dim().into(), Line::default(), menu.problem.as_str().red().into()];
    page(frame, title.into_iter().chain(lines).chain(foot).collect());
}

fn page(frame: &mut Frame, lines: Vec<Line>) {
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }), frame.area());
}

fn field(frame: &mut Frame, room: &mut Room) {
    let field = match Field::read(room.side.state()) {
        Ok(field) => field,
        Err(error) => return page(frame, vec![error.to_string().red().into()]),
    };
    if frame.area().width < FIELD.0 || frame.area().height < FIELD.1 {
        return page(frame, vec![format!("The field needs a terminal of {} by {}.", FIELD.0, FIELD.1).into()]);
    }
    let [top, help, news] =
        Layout::vertical([Constraint::Length(FIELD.1), 1.into(), Constraint::Fill(1)]).areas(frame.area());
    let [left, right] = Layout::horizontal([Constraint::Length(FIELD.0), Constraint::Fill(1)]).areas(top);

    let token = |player: PlayerId| {
        let text = if player == room.player.me { "@@".into() } else { format!("{:02}", player.0 % 100) };
        if field.it == Some(player) {
            text.white().on_red()
        } else {
            text.fg(COLOURS[player.0 as usize % COLOURS.len()])
        }
    };
    let cell = |at| -> Span {
        let runner = field.runners.iter().find(|(_, runner)| runner.at == at);
        let has_coin = field.coins.values().any(|coin| coin.at == at && coin.taker.is_none());
        runner.map_or(if has_coin { "()".yellow() } else { "  ".into() }, |(&player, _)| token(player).bold())
    };
    let rows: Vec<Line> = (0..HEIGHT).map(|y| (0..WIDTH).map(|x| cell([x, y])).collect()).collect();
    frame.render_widget(Paragraph::new(rows).block(Block::bordered().title(format!(" Code {} ", room.code()))), left);

    let scores = field.runners.iter().map(|(&player, runner)| {
        let (score, it) = (field.scores.get(&player).unwrap_or(&0), if field.it == Some(player) { " it" } else { "" });
        Line::from(vec![" ".into(), token(player), format!("{score:>3} {}{it}", runner.name).into()])
    });
    frame.render_widget(Paragraph::new(Vec::from_iter(scores)), right);
    let aim = if field.it == Some(room.player.me) {
        "You are it: catch someone!"
    } else {
        "Get coins, and keep from the red one."
    };
    frame.render_widget(Line::from(vec![aim.bold(), "  Arrows move, Space waves, Esc leaves".dim()]), help);
    frame.render_widget(Paragraph::new(Vec::from_iter(room.player.news.iter().map(|text| Line::from(&**text)))), news);
}
