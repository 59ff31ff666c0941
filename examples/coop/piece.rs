//! The seven pieces.

use lync::Codec;

#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    I,
    O,
    T,
    S,
    Z,
    J,
    L,
}

pub const KINDS: [Kind; 7] = [Kind::I, Kind::O, Kind::T, Kind::S, Kind::Z, Kind::J, Kind::L];

/// A piece and the top left corner of the square that it turns in. Rows count downwards.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub kind: Kind,
    pub turns: u8,
    pub x: i8,
    pub y: i8,
}

impl Piece {
    pub fn new(kind: Kind, x: i8) -> Self {
        Self { kind, turns: 0, x, y: 0 }
    }

    pub fn moved(self, right: i8, down: i8) -> Self {
        Self { x: self.x + right, y: self.y + down, ..self }
    }

    pub fn turned(self) -> Self {
        Self { turns: (self.turns + 1) % 4, ..self }
    }

    pub fn cells(self) -> [(i8, i8); 4] {
        let (side, cells) = match self.kind {
            Kind::I => (4, [(0, 1), (1, 1), (2, 1), (3, 1)]),
            Kind::O => (2, [(0, 0), (1, 0), (0, 1), (1, 1)]),
            Kind::T => (3, [(1, 0), (0, 1), (1, 1), (2, 1)]),
            Kind::S => (3, [(1, 0), (2, 0), (0, 1), (1, 1)]),
            Kind::Z => (3, [(0, 0), (1, 0), (1, 1), (2, 1)]),
            Kind::J => (3, [(0, 0), (0, 1), (1, 1), (2, 1)]),
            Kind::L => (3, [(2, 0), (0, 1), (1, 1), (2, 1)]),
        };
        let turn = |cell| (0..self.turns).fold(cell, |(x, y), _| (side - 1 - y, x));
        cells.map(turn).map(|(x, y)| (self.x + x, self.y + y))
    }
}
