//! A partner that looks for the tidiest place for each piece, and keeps to the other player's pace.

use crate::piece::Piece;
use crate::well::{Action, HALF, HEIGHT, Well, columns};

/// The ticks from one key to the next. Over a network the last has then been played before the next is chosen.
const REACTION_TICKS: u32 = 10;
const FULL_ROW: u16 = (1 << HALF) - 1;

pub fn act(well: &Well, side: usize) -> Action {
    if !well.ticks.is_multiple_of(REACTION_TICKS) {
        return Action::Nothing;
    }
    let piece = well.players[side].piece;
    let turns = std::iter::successors(Some(piece), |piece| Some(piece.turned())).take(4);
    let places = turns.flat_map(|turned| (-HALF..HALF).map(move |right| turned.moved(right, 0)));
    let stack = half(well, side);
    let best =
        places.filter(|&place| well.fits(side, place)).min_by_key(|&place| mess(stack, well.dropped(side, place)));
    let blocks = |side| half(well, side).iter().map(|row| row.count_ones()).sum::<u32>();
    match best.unwrap_or(piece) {
        best if best.turns != piece.turns => Action::Rotate,
        best if best.x < piece.x => Action::Left,
        best if best.x > piece.x => Action::Right,
        // Rows that the partner has not filled only pile up.
        _ if blocks(side) > blocks(1 - side) + HALF as u32 => Action::Nothing,
        _ => Action::HardDrop,
    }
}

/// A bit for each block of one half.
fn half(well: &Well, side: usize) -> [u16; HEIGHT] {
    well.cells.map(|row| columns(side).map(|x| u16::from(row[x as usize].is_some()) << (x % HALF)).sum())
}

/// How bad the half would be with this piece in it.
fn mess(mut stack: [u16; HEIGHT], piece: Piece) -> i32 {
    piece.cells().into_iter().for_each(|(x, y)| stack[y as usize] |= 1 << (x % HALF));
    let (mut covered, mut holes, mut edges, mut shafts) = (0, 0, 0, 0);
    for row in stack {
        let walled = row << 1 | 1 | 1 << (HALF + 1);
        holes += (covered & !row).count_ones();
        edges += ((walled ^ walled >> 1) & (FULL_ROW << 1 | 1)).count_ones();
        shafts += (walled >> 2 & walled & !row & FULL_ROW).count_ones();
        covered |= row;
    }
    let depth: i32 = piece.cells().into_iter().map(|(_, y)| i32::from(y)).sum();
    (40 * holes + 3 * edges + 4 * shafts) as i32 - depth
}
