//! Groups from positions.

use super::GroupId;
use crate::Priority;

/// The most cells that a view can reach in one direction, on two axes and on three.
const MAX_REACH: f32 = 16.0;
const MAX_REACH_ON_THREE_AXES: f32 = 8.0;

/// Square cells over a plane, or cubes in space, each of them a group. A record is in one cell, and a viewer in all
/// those that its view radius could touch.
///
/// Both stay in their cell until they are a margin past its border, so that walking along one sends no adds and
/// removes. Grids share their cells only if these have the same size and the same number of axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid<const AXES: usize = 2>(pub(crate) GridShape);

impl Grid {
    /// A grid on two axes, with a margin of an eighth of a cell. A radius of up to three quarters of a cell makes a
    /// view of 3 by 3.
    ///
    /// # Panics
    /// Unless the size is positive and finite, and the radius is from 0 to 16 times the size.
    pub const fn new(cell_size: f32, view_radius: f32) -> Self {
        assert!(cell_size > 0.0 && cell_size.is_finite(), "a grid's `cell_size` must be positive and finite");
        assert!(
            view_radius >= 0.0 && view_radius / cell_size <= MAX_REACH,
            "a grid's `view_radius` must be from 0 to 16 times its `cell_size`: use larger cells"
        );
        Self(GridShape { size: cell_size, radius: view_radius, margin: cell_size / 8.0, axes: 2, is_exact: false })
    }

    /// The same grid in space, where a position has three numbers.
    ///
    /// # Panics
    /// If the radius is over 8 times the size of a cell.
    #[must_use]
    pub const fn three_axes(self) -> Grid<3> {
        assert!(
            self.0.radius / self.0.size <= MAX_REACH_ON_THREE_AXES,
            "on three axes a grid's `view_radius` can be at most 8 times its `cell_size`: use larger cells"
        );
        Grid(GridShape { axes: 3, ..self.0 })
    }
}

impl<const AXES: usize> Grid<AXES> {
    /// The same grid with another margin.
    ///
    /// # Panics
    /// Unless it is from 0 to the size of a cell.
    #[must_use]
    pub const fn margin(self, margin: f32) -> Self {
        assert!(margin >= 0.0 && margin <= self.0.size, "a grid's `margin` must be from 0 to its `cell_size`");
        Self(GridShape { margin, ..self.0 })
    }

    /// The same grid, exact to its radius: a record comes into sight within the radius, and goes out of sight a margin
    /// beyond it. Each record then has viewers of its own, which costs more than sharing those of its cell.
    #[must_use]
    pub const fn exact(self) -> Self {
        Self(GridShape { is_exact: true, ..self.0 })
    }

    /// The group of the clients whose view takes in the cell of this position, as an audience or for a message. It goes
    /// by whole cells even on an exact grid.
    pub fn cell(self, position: [f32; AXES]) -> GroupId {
        self.0.cell(None, Point::from(position)).into()
    }
}

/// A position, with zero on any axis that its grid lacks or that was not a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point([f32; 3]);

impl<const AXES: usize> From<[f32; AXES]> for Point {
    #[inline]
    fn from(position: [f32; AXES]) -> Self {
        Self(std::array::from_fn(|axis| position.get(axis).copied().filter(|at| !at.is_nan()).unwrap_or(0.0)))
    }
}

impl Point {
    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        let square = |axis: usize| (f64::from(self.0[axis]) - f64::from(other.0[axis])).powi(2);
        (square(0) + square(1) + square(2)).sqrt()
    }
}

/// What all the grids that share their cells have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Lattice {
    size_bits: u32,
    axes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub lattice: Lattice,
    at: [i32; 3],
}

impl Cell {
    pub fn coordinates(&self) -> &[i32] {
        &self.at[..self.lattice.axes.into()]
    }

    /// The cells that are at most `reach` from this one along each axis, each with its offset.
    pub fn around(self, reach: u32) -> impl Iterator<Item = (Self, [i32; 3])> {
        let reach = reach as i32;
        let depth = if self.lattice.axes == 3 { reach } else { 0 };
        let plane = (-reach..=reach).flat_map(move |x| (-reach..=reach).map(move |y| (x, y)));
        plane.flat_map(move |(x, y)| (-depth..=depth).map(move |z| [x, y, z])).filter_map(move |offset @ [x, y, z]| {
            let at = [self.at[0].checked_add(x)?, self.at[1].checked_add(y)?, self.at[2].checked_add(z)?];
            Some((Self { at, ..self }, offset))
        })
    }
}

/// The priorities of a viewer's own cell, of those that touch it, and of the rest.
pub(super) const RINGS: [Priority; 3] = [Priority::HIGH, Priority::NORMAL, Priority::LOW];

/// A [`Grid`] of any number of axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GridShape {
    size: f32,
    radius: f32,
    margin: f32,
    pub axes: u8,
    pub is_exact: bool,
}

impl GridShape {
    #[inline]
    pub fn lattice(&self) -> Lattice {
        Lattice { size_bits: self.size.to_bits(), axes: self.axes }
    }

    /// The cell of something that was in `before`, and is now at `position`.
    #[inline]
    pub fn cell(&self, before: Option<Cell>, position: Point) -> Cell {
        let (size, lattice) = (f64::from(self.size), self.lattice());
        let before = before.filter(|cell| cell.lattice == lattice);
        let coordinate = |axis: usize| {
            let position = f64::from(position.0[axis]);
            let stays =
                |at: i32| (position - (f64::from(at) + 0.5) * size).abs() <= size / 2.0 + f64::from(self.margin);
            match before {
                Some(cell) if stays(cell.at[axis]) => cell.at[axis],
                _ => (position / size).floor() as i32,
            }
        };
        Cell { lattice, at: std::array::from_fn(coordinate) }
    }

    /// On an exact grid, the priority of a record at this distance from a viewpoint, or `None` if it is out of sight.
    #[inline]
    pub fn priority_at(&self, distance: f64, was_seen: bool) -> Option<Priority> {
        let reach = if was_seen { self.radius + self.margin } else { self.radius };
        let ring = (distance / f64::from(self.size) + 0.5) as usize;
        (distance <= reach.into()).then(|| RINGS[ring.min(RINGS.len() - 1)])
    }

    /// The view radius in cells, and how far a viewer and what it sees may together be outside their cells.
    #[inline]
    fn radius_and_slack(&self) -> (f32, f32) {
        let radius = self.radius + if self.is_exact { self.margin } else { 0.0 };
        (radius / self.size, 2.0 * self.margin / self.size)
    }

    /// The most cells that a view reaches along one axis.
    #[inline]
    pub fn reach(&self) -> u32 {
        let (radius, slack) = self.radius_and_slack();
        ((radius + slack).ceil() as u32).max(1)
    }

    /// Whether `cell` is near enough to `centre` on every axis to be in its view.
    #[inline]
    pub fn can_reach(&self, centre: Cell, cell: Cell) -> bool {
        let reach = self.reach();
        centre.at.iter().zip(cell.at).all(|(from, to)| from.abs_diff(to) <= reach)
    }

    /// The cells that can hold something that is seen from anywhere in `centre`, each with its index in [`RINGS`].
    pub(super) fn view(self, centre: Cell) -> impl Iterator<Item = (Cell, usize)> {
        let (radius, slack) = self.radius_and_slack();
        let gap = move |offset: i32| ((offset.abs() - 1) as f32 - slack).max(0.0);
        let cells =
            centre.around(self.reach()).filter(move |&(_, [x, y, z])| gap(x).hypot(gap(y)).hypot(gap(z)) <= radius);
        cells.map(|(cell, [x, y, z])| (cell, (x.abs().max(y.abs()).max(z.abs()) as usize).min(RINGS.len() - 1)))
    }
}
