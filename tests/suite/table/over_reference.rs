//! Window functions by their definitions, one row at a time.

use std::cmp::Ordering;

use super::Row;
use super::naive::Cell;

pub const NAMES: [&str; 7] = ["ts", "id", "word", "small", "x", "text", "slot"];
pub const TS: usize = 0;
pub const ID: usize = 1;
pub const WORD: usize = 2;
pub const SMALL: usize = 3;
pub const X: usize = 4;
pub const TEXT: usize = 5;
/// The time, rounded down to a minute.
pub const SLOT: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Key {
    pub fn ascending(column: usize) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    pub fn sql(&self) -> String {
        let direction = if self.descending { " DESC" } else { "" };
        format!("{}{direction}{}", NAMES[self.column], if self.nulls_first { " NULLS FIRST" } else { "" })
    }

    fn order(&self, a: &Cell, b: &Cell) -> Ordering {
        let is_reversed = if *a == Cell::Null || *b == Cell::Null { self.nulls_first } else { self.descending };
        if is_reversed { b.order(a) } else { a.order(b) }
    }
}

pub fn order(keys: &[Key], a: &Row, b: &Row) -> Ordering {
    keys.iter().fold(Ordering::Equal, |order, key| order.then_with(|| key.order(&a[key.column], &b[key.column])))
}

/// The offsets are negative for `PRECEDING`, and `None` for `UNBOUNDED`. Along a time they are seconds.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub unit: &'static str,
    pub start: Option<i64>,
    pub end: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub column: usize,
    /// The offset, the `n` or the number of buckets.
    pub number: usize,
    pub ignores_nulls: bool,
    pub partition: Vec<usize>,
    pub order: Vec<Key>,
    pub frame: Option<Frame>,
}

impl Call {
    pub fn sql(&self) -> String {
        let Self { name, number, .. } = self;
        let column = NAMES[self.column];
        let nulls = if self.ignores_nulls { " IGNORE NULLS" } else { "" };
        let function = match *name {
            "row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist" => format!("{name}()"),
            "ntile" => format!("ntile({number})"),
            "lag" if *number == 2 => format!("lag({column}, 2, {column}{nulls})"),
            "lag" | "lead" | "nth_value" => format!("{name}({column}, {number}{nulls})"),
            "first_value" | "last_value" => format!("{name}({column}{nulls})"),
            "distinct" => format!("count(DISTINCT {column})"),
            _ => format!("{name}({column})"),
        };
        let clause = |words: &str, keys: Vec<String>| {
            if keys.is_empty() { String::new() } else { format!("{words} {} ", keys.join(", ")) }
        };
        let partition = clause("PARTITION BY", self.partition.iter().map(|&column| NAMES[column].into()).collect());
        let order = clause("ORDER BY", self.order.iter().map(Key::sql).collect());
        let frame = self.frame.map_or(String::new(), |Frame { unit, start, end }| {
            let edge = |offset: Option<i64>, side: &str| match offset {
                None => format!("UNBOUNDED {side}"),
                Some(0) => "CURRENT ROW".into(),
                Some(offset) => {
                    let side = if offset < 0 { "PRECEDING" } else { "FOLLOWING" };
                    let is_time = unit == "RANGE" && self.is_by_time();
                    if is_time {
                        format!("INTERVAL {} SECOND {side}", offset.abs())
                    } else {
                        format!("{} {side}", offset.abs())
                    }
                }
            };
            format!("{unit} BETWEEN {} AND {}", edge(start, "PRECEDING"), edge(end, "FOLLOWING"))
        });
        format!("{function} OVER ({partition}{order}{frame})")
    }

    fn is_by_time(&self) -> bool {
        [TS, SLOT].contains(&self.order[0].column)
    }

    /// For each of these rows, which are in the order of arrival.
    pub fn values(&self, rows: &[Row]) -> Vec<Cell> {
        let keys: Vec<Key> = self.partition.iter().copied().map(Key::ascending).collect();
        let mut sorted: Vec<(usize, &Row)> = rows.iter().enumerate().collect();
        sorted.sort_by(|a, b| order(&keys, a.1, b.1).then_with(|| order(&self.order, a.1, b.1)));
        let mut values = vec![Cell::Fault; rows.len()];
        for numbered in sorted.chunk_by(|a, b| order(&keys, a.1, b.1).is_eq()) {
            let partition: Vec<&Row> = numbered.iter().map(|(_, row)| *row).collect();
            let peers = partition.chunk_by(|a, b| order(&self.order, a, b).is_eq());
            let groups: Vec<i64> = peers.zip(1..).flat_map(|(peers, group)| vec![group; peers.len()]).collect();
            for (at, (number, _)) in numbered.iter().enumerate() {
                values[*number] = self.value(&partition, &groups, at);
            }
        }
        values
    }

    fn is_in_frame(&self, rows: &[&Row], groups: &[i64], at: usize, other: usize) -> bool {
        let Frame { unit, start, end } = self.frame.unwrap_or(Frame { unit: "RANGE", start: None, end: Some(0) });
        let against = |offset: i64| match unit {
            "ROWS" => (other as i64).cmp(&(at as i64 + offset)),
            "RANGE" if offset != 0 => {
                let key = self.order[0];
                let step =
                    offset * if key.descending { -1 } else { 1 } * if self.is_by_time() { super::SECOND } else { 1 };
                let edge = match &rows[at][key.column] {
                    Cell::Int(value) => Cell::Int(value + step),
                    Cell::Float(value) => Cell::Float(value + step as f64),
                    null => null.clone(),
                };
                key.order(&rows[other][key.column], &edge)
            }
            _ => groups[other].cmp(&(groups[at] + offset)),
        };
        start.is_none_or(|offset| against(offset).is_ge()) && end.is_none_or(|offset| against(offset).is_le())
    }

    fn value(&self, rows: &[&Row], groups: &[i64], at: usize) -> Cell {
        let whole = |count: usize| Cell::Int(count as i64);
        let before = groups.partition_point(|&group| group < groups[at]);
        let cell = |row: usize| &rows[row][self.column];
        let counts = |cell: &&Cell| !self.ignores_nulls || **cell != Cell::Null;
        let frame = || (0..rows.len()).filter(|&other| self.is_in_frame(rows, groups, at, other)).map(cell);
        let present = || frame().filter(|cell| **cell != Cell::Null);
        let sorted = || {
            let mut cells: Vec<&Cell> = present().collect();
            cells.sort_by(|a, b| a.order(b));
            cells
        };
        let picked = match self.name {
            "row_number" => return whole(at + 1),
            "rank" => return whole(before + 1),
            "dense_rank" => return Cell::Int(groups[at]),
            "percent_rank" => return Cell::Float(before as f64 / (rows.len() - 1).max(1) as f64),
            "cume_dist" => {
                return Cell::Float(
                    groups.iter().filter(|&&group| group <= groups[at]).count() as f64 / rows.len() as f64,
                );
            }
            "ntile" => {
                let mut dealt: Vec<usize> = (0..rows.len()).map(|row| row % self.number + 1).collect();
                dealt.sort_unstable();
                return whole(dealt[at]);
            }
            "count" => return whole(present().count()),
            "distinct" => return whole(sorted().chunk_by(|a, b| a.order(b).is_eq()).count()),
            "sum" | "avg" | "median" if present().next().is_none() => None,
            "sum" => return Cell::Int(present().map(Cell::number).sum::<f64>() as i64),
            "avg" => return Cell::Float(present().map(Cell::number).sum::<f64>() / present().count() as f64),
            "median" => {
                let cells = sorted();
                return Cell::Float((cells[cells.len() / 2].number() + cells[(cells.len() - 1) / 2].number()) / 2.0);
            }
            "min" => present().min_by(|a, b| a.order(b)),
            "max" => present().max_by(|a, b| a.order(b)),
            "lag" => {
                (0..at).rev().map(cell).filter(counts).nth(self.number - 1).or((self.number == 2).then(|| cell(at)))
            }
            "lead" => (at + 1..rows.len()).map(cell).filter(counts).nth(self.number - 1),
            "first_value" => frame().find(counts),
            "last_value" => frame().rfind(counts),
            "nth_value" => frame().filter(counts).nth(self.number - 1),
            "first" => frame().next(),
            "last" => frame().next_back(),
            other => panic!("{other} has no definition"),
        };
        picked.cloned().unwrap_or(Cell::Null)
    }
}
