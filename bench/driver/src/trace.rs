//! Recorded matches, read from CSV files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::{Body, Id, Key, Op, Record};

#[derive(Deserialize)]
struct Row {
    tick: u16,
    op: String,
    id: u32,
    kind: String,
    x: Option<f32>,
    y: Option<f32>,
    z: Option<f32>,
    qx: Option<f32>,
    qy: Option<f32>,
    qz: Option<f32>,
    qw: Option<f32>,
}

impl Row {
    fn body(&self) -> Option<Body> {
        let (pos, rot) = ([self.x?, self.y?, self.z?], [self.qx?, self.qy?, self.qz?, self.qw?]);
        Some(Body { car: self.kind == "car", pos, rot })
    }
}

/// Every match in the folder, one after another in the order of their names, as the operations of each tick.
pub(crate) fn read(folder: &Path) -> Result<Vec<Vec<Op>>> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "csv"));
    files.sort();
    ensure!(!files.is_empty(), "{} holds no .csv file", folder.display());

    let mut season = Season::default();
    for file in files {
        season.append(&file).with_context(|| format!("in {}", file.display()))?;
    }
    Ok(season.ticks)
}

#[derive(Default)]
struct Season {
    ticks: Vec<Vec<Op>>,
    /// The bodies in play, by their number in the file.
    live: BTreeMap<u32, Id>,
    next_id: u32,
}

impl Season {
    fn append(&mut self, file: &Path) -> Result<()> {
        let start = self.ticks.len();
        self.ticks.push(std::mem::take(&mut self.live).into_values().map(Op::Remove).collect());
        for row in csv::Reader::from_path(file)?.deserialize() {
            let row: Row = row?;
            let op = self.op(&row).with_context(|| format!("at tick {}, body {}", row.tick, row.id))?;
            let tick = start + usize::from(row.tick);
            ensure!(tick + 1 >= self.ticks.len(), "tick {} comes after a later one", row.tick);
            self.ticks.resize_with(tick + 1, Vec::new);
            self.ticks[tick].push(op);
        }
        Ok(())
    }

    fn op(&mut self, row: &Row) -> Result<Op> {
        let body = || row.body().context("a coordinate is missing");
        Ok(match (row.op.as_str(), self.live.get(&row.id).copied()) {
            ("add", None) => {
                let id = Id(self.next_id);
                self.next_id += 1;
                self.live.insert(row.id, id);
                Op::Add(id, Box::new(Record::Body(body()?)), Key(0), true)
            }
            ("update", Some(id)) => body().map(|body| Op::Pose(id, body.pos, body.rot))?,
            ("remove", Some(id)) => {
                self.live.remove(&row.id);
                Op::Remove(id)
            }
            (op, Some(_)) => bail!("cannot {op:?} a body that is in play"),
            (op, None) => bail!("cannot {op:?} a body that is not in play"),
        })
    }
}
