//! The game: two players, each with half of one well. It uses integers only, and knows nothing of the network.

use crate::piece::{KINDS, Kind, Piece};
use lync::Codec;
use lync::lockstep::{Rng, Rules, Saving, Seat, Start};
use std::ops::{Range, RangeInclusive};

pub const HALF: i8 = 8;
pub const WIDTH: usize = 2 * HALF as usize;
pub const HEIGHT: usize = 20;
pub const MAX_FIRST_LEVEL: u8 = 9;

/// The ticks that a piece takes to fall one row, at each level.
const FALL_TICKS: [u8; 15] = [48, 42, 36, 30, 25, 20, 16, 13, 10, 8, 6, 5, 4, 3, 2];
const ROWS_PER_LEVEL: u32 = 10;
const ROW_POINTS: [u32; 5] = [0, 100, 300, 500, 800];
/// A piece that has landed locks after so many ticks, and moving it starts them again so many times.
const LOCK_TICKS: u8 = 30;
const LOCK_RESETS: u8 = 15;
/// The shifts that are tried when a piece has no room to turn.
const KICKS: [(i8, i8); 6] = [(0, 0), (-1, 0), (1, 0), (0, -1), (-2, 0), (2, 0)];

#[derive(Codec, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Nothing,
    Left,
    Right,
    Rotate,
    SoftDrop,
    HardDrop,
    Hold,
}

#[derive(Codec, Clone, Copy, Debug)]
pub struct Settings {
    #[lync(int(1..=MAX_FIRST_LEVEL))]
    pub first_level: u8,
}

#[derive(Codec, Clone, Debug)]
pub struct Player {
    pub piece: Piece,
    pub held: Option<Kind>,
    may_hold: bool,
    /// The pieces to come, the next one last. Each seven are all different.
    #[lync(len(0..=14))]
    pub bag: Vec<Kind>,
    rng: Rng,
    fall_ticks: u8,
    lock_ticks: u8,
    lock_resets: u8,
}

#[derive(Codec, Clone, Debug)]
pub struct Well {
    pub cells: [[Option<Kind>; WIDTH]; HEIGHT],
    pub players: [Player; 2],
    pub score: u32,
    pub rows: u32,
    pub ticks: u32,
    first_level: u8,
    topped_out: bool,
}

impl Rules for Well {
    const NAME: &'static str = "coop";
    const PLAYERS: RangeInclusive<usize> = 2..=2;
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = Action;
    type Settings = Settings;

    fn new(start: &Start<Settings>) -> Self {
        let mut rng = start.rng();
        let (cells, players) = ([[None; _]; _], [0, 1].map(|side| Player::new(side, Rng::new(rng.u64()))));
        Self { cells, players, score: 0, rows: 0, ticks: 0, first_level: start.settings.first_level, topped_out: false }
    }

    fn step(&mut self, actions: &[Action]) {
        for (side, &action) in actions.iter().enumerate() {
            self.act(side, action);
            self.fall(side);
        }
        self.ticks += 1;
    }

    fn is_over(&self) -> bool {
        self.topped_out
    }

    fn bot(&self, seat: Seat) -> Action {
        crate::bot::act(self, seat.index())
    }

    /// An action is one press of a key, so the last says nothing about the next.
    fn guess_input(_: &Action) -> Action {
        Action::Nothing
    }
}

pub fn columns(side: usize) -> Range<i8> {
    side as i8 * HALF..(side as i8 + 1) * HALF
}

impl Player {
    fn new(side: usize, rng: Rng) -> Self {
        let (piece, bag) = (Piece::new(Kind::O, 0), Vec::new());
        let mut player =
            Self { piece, held: None, may_hold: true, bag, rng, fall_ticks: 0, lock_ticks: 0, lock_resets: 0 };
        player.spawn(side, None);
        player
    }

    fn spawn(&mut self, side: usize, kind: Option<Kind>) {
        if self.bag.len() < KINDS.len() {
            let mut more = KINDS;
            self.rng.shuffle(&mut more);
            self.bag.splice(..0, more);
        }
        let kind = kind.or_else(|| self.bag.pop()).expect("the bag has just been filled");
        self.piece = Piece::new(kind, columns(side).start + if kind == Kind::O { 3 } else { 2 });
        (self.fall_ticks, self.lock_ticks, self.lock_resets) = (0, 0, 0);
    }
}

impl Well {
    pub fn level(&self) -> u32 {
        u32::from(self.first_level) + self.rows / ROWS_PER_LEVEL
    }

    pub fn fits(&self, side: usize, piece: Piece) -> bool {
        let is_free = |x: i8, y: i8| self.cells.get(y as usize).is_some_and(|row| row[x as usize].is_none());
        piece.cells().into_iter().all(|(x, y)| columns(side).contains(&x) && y >= 0 && is_free(x, y))
    }

    /// Where a piece would land.
    pub fn dropped(&self, side: usize, mut piece: Piece) -> Piece {
        while self.fits(side, piece.moved(0, 1)) {
            piece = piece.moved(0, 1);
        }
        piece
    }

    fn act(&mut self, side: usize, action: Action) {
        let piece = self.players[side].piece;
        match action {
            Action::Nothing => {}
            Action::Left => self.shift(side, [piece.moved(-1, 0)]),
            Action::Right => self.shift(side, [piece.moved(1, 0)]),
            Action::Rotate => self.shift(side, KICKS.map(|(right, down)| piece.turned().moved(right, down))),
            Action::SoftDrop if self.fits(side, piece.moved(0, 1)) => {
                (self.players[side].piece, self.players[side].fall_ticks) = (piece.moved(0, 1), 0);
                self.earn(1);
            }
            Action::HardDrop => {
                self.players[side].piece = self.dropped(side, piece);
                self.earn(2 * (self.players[side].piece.y - piece.y) as u32);
                self.lock(side);
            }
            Action::Hold if self.players[side].may_hold => {
                let swapped = self.players[side].held.replace(piece.kind);
                self.spawn(side, swapped, false);
            }
            Action::SoftDrop | Action::Hold => {}
        }
    }

    /// Moves the piece to the first of these places that is free.
    fn shift(&mut self, side: usize, places: impl IntoIterator<Item = Piece>) {
        let Some(place) = places.into_iter().find(|&place| self.fits(side, place)) else { return };
        let player = &mut self.players[side];
        player.piece = place;
        if player.lock_ticks > 0 && player.lock_resets < LOCK_RESETS {
            (player.lock_ticks, player.lock_resets) = (0, player.lock_resets + 1);
        }
    }

    fn fall(&mut self, side: usize) {
        let lower = self.players[side].piece.moved(0, 1);
        let (has_landed, level) = (!self.fits(side, lower), self.level().min(FALL_TICKS.len() as u32));
        let player = &mut self.players[side];
        if has_landed {
            player.lock_ticks += 1;
            if player.lock_ticks == LOCK_TICKS {
                self.lock(side);
            }
        } else {
            player.fall_ticks += 1;
            if player.fall_ticks >= FALL_TICKS[level as usize - 1] {
                (player.piece, player.fall_ticks) = (lower, 0);
            }
        }
    }

    fn lock(&mut self, side: usize) {
        let piece = self.players[side].piece;
        piece.cells().into_iter().for_each(|(x, y)| self.cells[y as usize][x as usize] = Some(piece.kind));
        let mut cleared = 0;
        for y in 0..HEIGHT {
            if self.cells[y].iter().all(Option::is_some) {
                self.cells[y] = [None; _];
                self.cells[..=y].rotate_right(1);
                cleared += 1;
                // The partner's piece sinks with the rows round it, so that nothing falls into it.
                let partner = &mut self.players[1 - side].piece;
                partner.y += i8::from(partner.cells()[0].1 < y as i8);
            }
        }
        self.earn(ROW_POINTS[cleared] * self.level());
        self.rows += cleared as u32;
        self.spawn(side, None, true);
    }

    fn spawn(&mut self, side: usize, kind: Option<Kind>, may_hold: bool) {
        self.players[side].spawn(side, kind);
        self.players[side].may_hold = may_hold;
        self.topped_out |= !self.fits(side, self.players[side].piece);
    }

    fn earn(&mut self, points: u32) {
        self.score = self.score.saturating_add(points);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lync::lockstep::{Session, Setup, check_determinism};
    use std::time::Duration;

    const SETTINGS: Settings = Settings { first_level: 1 };

    fn well() -> Well {
        let session = Session::<Well>::local(2, Setup { seed: Some(1), ..Setup::new(SETTINGS) }).unwrap();
        Well::new(session.start().unwrap())
    }

    #[test]
    fn a_row_needs_both_halves() {
        for (filled, rows) in [(HALF as usize, 0), (WIDTH, 1)] {
            let mut well = well();
            well.cells[HEIGHT - 1][4..filled].fill(Some(Kind::O));
            well.players[0].piece = Piece::new(Kind::I, 0);
            well.step(&[Action::HardDrop, Action::Nothing]);
            assert_eq!((well.rows, well.score), (rows, 2 * 18 + 100 * rows));
        }
    }

    #[test]
    fn a_piece_stays_in_its_half_and_locks_half_a_second_after_it_lands() {
        let mut well = well();
        (0..HALF).for_each(|_| well.step(&[Action::Right, Action::Left]));
        let edges = [0, 1].map(|side| well.players[side].piece.cells().map(|(x, _)| x));
        assert_eq!((edges[0].iter().max(), edges[1].iter().min()), (Some(&(HALF - 1)), Some(&HALF)));
        well.players[0].piece = well.dropped(0, well.players[0].piece);
        for _ in 0..LOCK_TICKS {
            assert_eq!(well.cells[HEIGHT - 1], [None; WIDTH]);
            well.step(&[Action::Nothing; 2]);
        }
        assert_ne!(well.cells[HEIGHT - 1], [None; WIDTH]);
    }

    #[test]
    fn a_piece_can_be_held_once() {
        let mut well = well();
        let (first, second) = (well.players[0].piece.kind, *well.players[0].bag.last().unwrap());
        (0..2).for_each(|_| well.step(&[Action::Hold, Action::Nothing]));
        assert_eq!((well.players[0].held, well.players[0].piece.kind), (Some(first), second));
    }

    #[test]
    fn two_bots_reach_the_second_level() {
        let mut session = Session::<Well>::local(0, Setup { bots: 2, seed: Some(1), ..Setup::new(SETTINGS) }).unwrap();
        (0..240).for_each(|_| _ = session.advance(Duration::from_millis(250), |_, _| Action::Nothing).unwrap());
        assert!(session.game().unwrap().level() >= 2 && session.ending().is_none());
    }

    #[test]
    fn the_game_is_deterministic_whatever_is_pressed() {
        use Action::*;
        for seed in 0..30 {
            let mut rng = Rng::new(seed);
            let press =
                |_: &Well, _| *rng.choose(&[Left, Left, Right, Right, Rotate, SoftDrop, HardDrop, Hold]).unwrap();
            check_determinism(1, Setup { bots: 1, seed: Some(seed), ..Setup::new(SETTINGS) }, 2000, press).unwrap();
        }
    }
}
