//! Reads a match from CSV, with a row for each change to a body.
//!
//! | Column | Meaning |
//! |---|---|
//! | `tick` | the frame; rows are in its order |
//! | `op` | `add`, `update` or `remove` |
//! | `id`, `kind` | the body, and `ball` or `car` |
//! | `x`, `y`, `z` | its position in centimetres, within ±8,000 |
//! | `qx`, `qy`, `qz`, `qw` | its rotation, a unit quaternion |
//!
//! A `remove` needs only the first three. Columns can be in any order, and others are ignored.

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use lync_schemas::replay::{Body, Kind};

const COLUMNS: [&str; 11] = ["tick", "op", "id", "kind", "x", "y", "z", "qx", "qy", "qz", "qw"];
const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, below titles and comments.
const MAX_PREAMBLE: usize = 50;

pub struct Row {
    pub line: u64,
    pub tick: u64,
    pub id: i64,
    pub op: Op,
}

pub enum Op {
    Add(Body),
    Update(Body),
    Remove,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Row>> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let header = Header::find(&text)?;
    let mut rows: Vec<Row> = Vec::new();
    for (line, record) in records(&text, header.delimiter).skip_while(|&(line, _)| line <= header.line) {
        let row = header.row(line, &record).with_context(|| format!("line {line}"))?;
        if let Some(last) = rows.last() {
            ensure!(last.tick <= row.tick, "line {line}: tick {} comes after tick {}", row.tick, last.tick);
        }
        rows.push(row);
    }
    ensure!(!rows.is_empty(), "there are no rows below the header");
    Ok(rows)
}

/// The records that are neither blank nor comments, each with its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut options = ReaderBuilder::new();
    options.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Valid text in memory, with rows of any length, leaves the reader nothing to fail on.
    let all = options.from_reader(text.as_bytes()).into_records().flatten();
    all.filter(|record| record.iter().any(|cell| !cell.is_empty()) && !record[0].starts_with("# ")).map(|record| {
        let (byte, line) = record.position().map_or((0, 1), |start| (start.byte() as usize, start.line()));
        // The reader counts the empty lines before a record as part of it.
        (line + text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count() as u64, record)
    })
}

struct Header {
    line: u64,
    delimiter: u8,
    names: Vec<String>,
}

impl Header {
    /// The early line, and the delimiter, that give the most of the columns.
    fn find(text: &str) -> Result<Self> {
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            records(text, delimiter).take(MAX_PREAMBLE).map(move |(line, record)| Self {
                line,
                delimiter,
                names: record.iter().map(str::to_lowercase).collect(),
            })
        });
        let count = |header: &Self, column: &str| header.names.iter().filter(|name| *name == column).count();
        let missing =
            |header: &Self| COLUMNS.into_iter().filter(|column| count(header, column) == 0).collect::<Vec<_>>();
        let header = candidates.min_by_key(|header| missing(header).len()).context("the file is empty")?;
        let (line, missing) = (header.line, missing(&header).join(", "));
        ensure!(missing.is_empty(), "line {line}: the header has no column for {missing}");
        if let Some(column) = COLUMNS.into_iter().find(|column| count(&header, column) > 1) {
            bail!("line {line}: the header has two columns named {column}");
        }
        Ok(header)
    }

    fn row(&self, line: u64, record: &StringRecord) -> Result<Row> {
        let width = self.names.len();
        ensure!(record.iter().skip(width).all(str::is_empty), "it has {} cells, and the header {width}", record.len());
        let cell = |column: &str| {
            let index = self.names.iter().position(|name| name == column);
            index
                .and_then(|index| record.get(index))
                .filter(|cell| !cell.is_empty())
                .ok_or(anyhow!("{column} is empty"))
        };
        let refuse = |column: &str, cell: &str, wanted: &str| anyhow!("{column} is {cell:?}, but must be {wanted}");
        // Spreadsheets write a whole number as 12.0, too.
        let whole = |column| {
            let cell = cell(column)?;
            cell.strip_suffix(".0").unwrap_or(cell).parse::<i64>().map_err(|_| refuse(column, cell, "a whole number"))
        };
        let real = |column| {
            let cell = cell(column)?;
            decimal(cell).ok_or_else(|| refuse(column, cell, "a number such as -1234.5"))
        };
        let body = || -> Result<Body> {
            let kind = match &*cell("kind")?.to_lowercase() {
                "ball" => Kind::Ball,
                "car" => Kind::Car,
                other => return Err(refuse("kind", other, "ball or car")),
            };
            let pos = [real("x")?, real("y")?, real("z")?];
            Ok(Body { kind, pos, rot: [real("qx")?, real("qy")?, real("qz")?, real("qw")?] })
        };
        let tick = whole("tick")?.try_into().map_err(|_| anyhow!("tick is negative"))?;
        let op = match &*cell("op")?.to_lowercase() {
            "add" => Op::Add(body()?),
            "update" => Op::Update(body()?),
            "remove" => Op::Remove,
            other => return Err(refuse("op", other, "add, update or remove")),
        };
        Ok(Row { line, tick, id: whole("id")?, op })
    }
}

/// A number with a decimal point or a decimal comma. `1,234` could be either a fraction or a thousand, and is refused.
fn decimal(cell: &str) -> Option<f32> {
    let ambiguous = cell.split_once(',').is_some_and(|(whole, rest)| rest.len() == 3 && !matches!(whole, "0" | "-0"));
    cell.replace(',', ".").replace('\u{2212}', "-").parse().ok().filter(|_| !ambiguous)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "tick,op,id,kind,x,y,z,qx,qy,qz,qw";
    const ROW: &str = "5,add,1,ball,1.5,2,3,0,0,0,1";

    #[test]
    fn a_spreadsheets_file_reads_like_a_clean_one() {
        let text =
            "\u{feff}Final\r\n\r\nOp;Tick;ID;kind;x;y;z;qx;qy;qz;qw;note\r\n;;\r\nADD;5;1;Ball; 1,5;2;3;0;0;0;1;hi\r\n";
        let rows = parse(text.as_bytes()).unwrap();
        let ball = Body { kind: Kind::Ball, pos: [1.5, 2.0, 3.0], rot: [0.0, 0.0, 0.0, 1.0] };
        assert!(matches!(&rows[..], [Row { line: 5, tick: 5, id: 1, op: Op::Add(body) }] if *body == ball));
    }

    #[test]
    fn a_bad_row_is_named_by_its_line() {
        for (row, message) in [
            ("6,jump,1", "line 4: op is \"jump\", but must be add, update or remove"),
            ("6,update,1,ball,1,2", "line 4: z is empty"),
            ("6,update,1,ball,\"1,234\",2,3,0,0,0,1", "line 4: x is \"1,234\", but must be a number such as -1234.5"),
            ("6,update,1,ball,1,5,2,3,0,0,0,1", "line 4: it has 12 cells, and the header 11"),
            ("#N/A,remove,1", "line 4: tick is \"#N/A\", but must be a whole number"),
            ("4,remove,1", "line 4: tick 4 comes after tick 5"),
        ] {
            let error = parse(format!("{HEADER}\r\n{ROW}\r\n\r\n{row}\r\n").as_bytes()).err().unwrap();
            assert_eq!(format!("{error:#}"), message);
        }
    }
}
