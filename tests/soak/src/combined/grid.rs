//! The grid of a run.

use super::Plant;
use super::game::{GameServer, Kind, Node, Shape};
use crate::scenario::pick;
use fastrand::Rng;
use lync::{ClientId, Grid, GroupId};

/// Each set in `kinds` is on the grid, and the heroes are its viewpoints.
#[derive(Clone, Debug)]
pub struct Layout {
    size: f32,
    pub radius: f32,
    margin: f32,
    axes: usize,
    is_exact: bool,
    pub kinds: Vec<Kind>,
    plant: Option<Plant>,
}

/// Evaluates `$body` with the layout's `Grid`, whose type depends on its axes.
macro_rules! with_grid {
    ($layout:expr, |$grid:ident| $body:expr) => {
        match $layout.flat_grid() {
            $grid if $layout.axes == 2 => $body,
            flat => {
                let $grid = flat.three_axes();
                $body
            }
        }
    };
}

fn first_axes<const AXES: usize>(position: [f32; 3]) -> [f32; AXES] {
    std::array::from_fn(|axis| position[axis])
}

impl Layout {
    pub fn new(random: &mut Rng, plant: Option<Plant>) -> Self {
        let (size, radius) = pick(random, &[(16.0, 12.0), (16.0, 12.0), (8.0, 14.0), (32.0, 6.0)]);
        let share = pick(random, &[0.0, 0.6, 1.0]);
        let mut kinds = vec![Kind::Plain, Kind::Located, Kind::Heroes, Kind::Crates];
        kinds.retain(|_| random.f64() < share);
        let (margin, axes) = (pick(random, &[0.0, 1.0, 2.0, 4.0]), pick(random, &[2, 2, 3]));
        Self { size, radius, margin, axes, is_exact: random.bool(), kinds, plant }
    }

    fn flat_grid(&self) -> Grid {
        let radius = if self.plant == Some(Plant::FarSight) { 2.0 * self.radius } else { self.radius };
        let margin = if self.plant == Some(Plant::NoMargin) { 0.0 } else { self.margin };
        let grid = Grid::new(self.size, radius).margin(margin);
        if self.is_exact { grid.exact() } else { grid }
    }

    pub fn install(&self, server: &mut GameServer) {
        for &kind in &self.kinds {
            with_grid!(self, |grid| match kind {
                Kind::Heroes => server.heroes.on_grid_as_viewers(grid, |hero| first_axes(hero.values().position)),
                _ =>
                    on_unkeyed_set!(server, kind, |set| set.on_grid(grid, |it: &Node| first_axes(it.values().position))),
            });
        }
    }

    pub fn look(&self, server: &mut GameServer, client: ClientId, position: Option<[f32; 3]>) {
        with_grid!(self, |grid| match position {
            Some(position) => server.areas.look_from(client, grid, first_axes(position)).expect("it is finite"),
            None => server.areas.look_away(client, grid),
        });
    }

    pub fn cell(&self, position: [f32; 3]) -> GroupId {
        with_grid!(self, |grid| grid.cell(first_axes(position)))
    }

    /// Whether one position is in sight of another; `None` if either is right.
    pub fn is_in_sight(&self, from: [f32; 3], to: [f32; 3], was_in_sight: Option<bool>) -> Option<bool> {
        match self.distance(from, to) {
            _ if !self.is_exact => self.is_in_view(from, to),
            distance if distance <= self.radius.into() => Some(true),
            distance if distance <= (self.radius + self.margin).into() => was_in_sight,
            _ => Some(false),
        }
    }

    fn distance(&self, from: [f32; 3], to: [f32; 3]) -> f64 {
        (0..self.axes).map(|axis| f64::from(from[axis] - to[axis]).powi(2)).sum::<f64>().sqrt()
    }

    /// Whether whole cells put one position in sight of another; `None` where that depends on their borders.
    pub fn is_in_view(&self, from: [f32; 3], to: [f32; 3]) -> Option<bool> {
        let slack = 2.0 * self.size + 5.0 * self.margin;
        if self.distance(from, to) < self.radius.into() {
            Some(true)
        } else if (0..self.axes).any(|axis| (from[axis] - to[axis]).abs() > self.radius + slack) {
            Some(false)
        } else {
            None
        }
    }
}
