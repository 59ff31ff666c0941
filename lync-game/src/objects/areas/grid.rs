//! Areas from positions.

use lync_codec::ValueError;
use lync_runtime::{Error, Priority};

/// The most cells that a view can reach in one direction.
const MAX_REACH: f32 = 16.0;

/// Square cells over a plane, each of them an area. A record is in one cell, and a viewer in all those around its own.
///
/// Everything within the view radius is seen. Both stay in their cell until they are a margin past its border, so
/// that walking along one sends no adds and removes. Grids with different sizes of cell share no area.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    size: f32,
    radius: f32,
    margin: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cell {
    /// The bits of the grid's size of cell.
    pub(super) layer: u32,
    at: [i32; 2],
}

/// The priorities of a viewer's own cell, of those that touch it, and of the rest.
pub(super) const RINGS: [Priority; 3] = [Priority::HIGH, Priority::NORMAL, Priority::LOW];

impl Grid {
    /// A grid with a margin of an eighth of a cell. A radius of up to three quarters of a cell makes a view of 3 by 3.
    ///
    /// # Panics
    /// Unless the size is positive and finite, and the radius is from 0 to 16 times the size.
    pub const fn new(cell_size: f32, view_radius: f32) -> Self {
        assert!(cell_size > 0.0 && cell_size.is_finite(), "a grid's `cell_size` must be positive and finite");
        assert!(
            view_radius >= 0.0 && view_radius / cell_size <= MAX_REACH,
            "a grid's `view_radius` must be from 0 to 16 times its `cell_size`: use larger cells"
        );
        Self { size: cell_size, radius: view_radius, margin: cell_size / 8.0 }
    }

    /// The same grid with another margin.
    ///
    /// # Panics
    /// Unless it is from 0 to the size of a cell.
    #[must_use]
    pub const fn margin(self, margin: f32) -> Self {
        assert!(margin >= 0.0 && margin <= self.size, "a grid's `margin` must be from 0 to its `cell_size`");
        Self { margin, ..self }
    }

    /// The cell of something that was in `before`, and is now at `position`. What is not a number counts as zero.
    #[inline]
    pub(in crate::objects) fn cell(&self, before: Option<Cell>, position: [f32; 2]) -> Cell {
        let (size, layer) = (f64::from(self.size), self.layer());
        let stays = |at: i32, position: f32| {
            (f64::from(position) - (f64::from(at) + 0.5) * size).abs() <= size / 2.0 + f64::from(self.margin)
        };
        let before = before.filter(|cell| cell.layer == layer);
        let axis = |axis: usize| match before {
            Some(cell) if stays(cell.at[axis], position[axis]) => cell.at[axis],
            _ => (f64::from(position[axis]) / size).floor() as i32,
        };
        Cell { layer, at: [axis(0), axis(1)] }
    }

    #[inline]
    pub(super) fn layer(&self) -> u32 {
        self.size.to_bits()
    }

    /// The cells that are seen from anywhere in `centre`, each with its index in [`RINGS`].
    pub(super) fn view(self, centre: Cell) -> impl Iterator<Item = (Cell, usize)> {
        // The viewer and what it sees may each be a margin outside their cells.
        let slack = 2.0 * self.margin / self.size;
        let gap = move |offset: i32| ((offset.abs() - 1) as f32 - slack).max(0.0);
        let radius = self.radius / self.size;
        let reach = ((radius + slack).ceil() as i32).max(1);
        let offsets = (-reach..=reach).flat_map(move |x| (-reach..=reach).map(move |y| (x, y)));
        offsets.filter(move |&(x, y)| gap(x).hypot(gap(y)) <= radius).filter_map(move |(x, y)| {
            let at = [centre.at[0].checked_add(x)?, centre.at[1].checked_add(y)?];
            Some((Cell { at, ..centre }, x.abs().max(y.abs()).min(2) as usize))
        })
    }
}

pub(super) fn check_position(position: [f32; 2]) -> Result<(), Error> {
    if position.iter().all(|axis| axis.is_finite()) {
        return Ok(());
    }
    Err(ValueError::invalid(format_args!("{position:?} is not finite")).in_field("position").into())
}
