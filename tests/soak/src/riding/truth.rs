//! Where each rider is and who sees it, worked out plainly and with arithmetic of its own.

use super::game::Life;
use crate::world::{Audience, Groups};
use lync::ClientId;
use lync::motion::Pose2;
use std::collections::BTreeMap;

pub struct Item {
    pub id: i64,
    pub parent: Option<Life>,
    pub pose: Pose2,
    pub audience: Audience,
    /// It is kept until the flush, which drops its riders.
    pub is_removed: bool,
}

#[derive(Default)]
pub struct Truth {
    pub items: BTreeMap<Life, Item>,
}

fn turned([x, y]: [f32; 2], angle: f32) -> [f32; 2] {
    [x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()]
}

pub fn distance(a: Pose2, b: Pose2) -> f32 {
    (a.position[0] - b.position[0]).hypot(a.position[1] - b.position[1])
}

impl Truth {
    pub fn find(&self, id: i64) -> Option<Life> {
        self.items.iter().find(|(_, item)| item.id == id && !item.is_removed).map(|(&life, _)| life)
    }

    /// A record and all that it rides on, unless one of those is long gone or they go round in a circle.
    pub fn line(&self, life: Life) -> Option<Vec<Life>> {
        let mut line = vec![life];
        while let Some(parent) = self.items.get(line.last()?)?.parent {
            if line.contains(&parent) {
                return None;
            }
            line.push(parent);
        }
        Some(line)
    }

    pub fn world_pose(&self, life: Life) -> Option<Pose2> {
        let mut pose = Pose2::default();
        for Pose2 { position, angle } in self.line(life)?.iter().map(|life| self.items[life].pose) {
            let [x, y] = turned(pose.position, angle);
            pose = Pose2::new([position[0] + x, position[1] + y], pose.angle + angle);
        }
        Some(pose)
    }

    /// Gives a record another parent, and leaves it where it is. It is `None` if the call must be refused.
    pub fn reseat(&mut self, life: Life, parent: Option<Life>) -> Option<()> {
        if self.items[&life].parent == parent {
            return Some(());
        }
        let frame = match parent {
            Some(parent) if self.line(parent)?.contains(&life) => return None,
            Some(parent) => self.world_pose(parent)?,
            None => Pose2::default(),
        };
        let Pose2 { position: [x, y], angle } = self.world_pose(life)?;
        let position = turned([x - frame.position[0], y - frame.position[1]], -frame.angle);
        let item = self.items.get_mut(&life)?;
        (item.parent, item.pose) = (parent, Pose2::new(position, angle - frame.angle));
        Some(())
    }

    pub fn flush(&mut self) {
        let is_removed = |life: Life| self.items.get(&life).is_some_and(|item| item.is_removed);
        let orphans = self.items.iter().filter(|(_, item)| item.parent.is_some_and(is_removed));
        for life in Vec::from_iter(orphans.map(|(&life, _)| life)) {
            self.reseat(life, None);
        }
        self.items.retain(|_, item| !item.is_removed);
    }

    pub fn is_seen_by(&self, life: Life, client: ClientId, groups: &Groups) -> bool {
        self.line(life).is_some_and(|line| line.iter().all(|life| self.items[life].audience.includes(client, groups)))
    }
}
