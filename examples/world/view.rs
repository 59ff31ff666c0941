//! Draws all that one client holds, so that the edge of its view shows.

use crate::{game::*, player::Player};
use ratatui::{prelude::*, widgets::Block};

const KEYS: &str = " arrows: walk   c: drop a crate   space: pick up, put down   h: hand over   q: quit ";

pub fn draw(frame: &mut Frame, player: &Player, bytes_a_second: u64) {
    let Some((own, Walker { at: centre, stock })) = player.walker() else {
        return frame.render_widget("Waiting for a walker...", frame.area());
    };
    let WorldClient { walkers, crates, trees, .. } = &player.client;
    let status = format!(
        " at {centre:?} of ±{EDGE}, {} crates in stock; sees {} players, {} crates; {bytes_a_second} B/s ",
        stock.unwrap_or(0),
        walkers.len(),
        crates.len()
    );
    let [top, bottom] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let block = Block::bordered().title(status).title_bottom(KEYS);
    let map = block.inner(top);
    frame.render_widget(block, top);
    frame.render_widget(player.news.as_str(), bottom);

    // A spot is two columns wide, which is about square: a walker on the left, and a crate on the right.
    let mut put = |at: Spot, side: i32, symbol: char, colour: Color| {
        let x = i32::from(map.x + map.width / 2) + 2 * i32::from(at[0] - centre[0]) + side;
        let y = i32::from(map.y + map.height / 2) + i32::from(at[1] - centre[1]);
        if let (Ok(x), Ok(y)) = (u16::try_from(x), u16::try_from(y))
            && map.contains(Position { x, y })
        {
            frame.buffer_mut()[(x, y)].set_char(symbol).set_fg(colour);
        }
    };
    trees.iter().for_each(|(_, tree)| put(tree.at, 0, '^', Color::Green));
    for (id, it) in crates.iter() {
        put(it.at, 1, '#', if crates.owns(id) { Color::Cyan } else { Color::Yellow });
    }
    walkers.iter().filter(|&(id, _)| id != own).for_each(|(_, walker)| put(walker.at, 0, '&', Color::Magenta));
    put(*centre, 0, '@', Color::Cyan);
}
