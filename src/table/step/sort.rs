//! The order that `ORDER BY` gives rows.

use std::cmp::Ordering;

use crate::table::program::{Data, VALID, Vector};

/// Comparing this many rows takes less time than copying out their keys.
const FEW_ROWS: usize = 20;

/// A column of integers or text. Floats are sorted by their ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(column: usize) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    /// The order of two rows, given which are null, and the order of their values if neither is.
    #[inline(always)]
    pub fn arrange(self, are_null: [bool; 2], values: impl FnOnce() -> Ordering) -> Ordering {
        match are_null {
            [false, false] if self.descending => values().reverse(),
            [false, false] => values(),
            [left, right] if self.nulls_first => right.cmp(&left),
            [left, right] => left.cmp(&right),
        }
    }

    #[inline(always)]
    fn compare(self, left: &[Vector], left_row: usize, right: &[Vector], right_row: usize) -> Ordering {
        let left = &left[self.column];
        let right = &right[self.column];
        self.arrange([left.state(left_row) != VALID, right.state(right_row) != VALID], || match &left.data {
            Data::Text(texts) => texts.get(left_row).cmp(right.texts().get(right_row)),
            _ => left.ints()[left_row].cmp(&right.ints()[right_row]),
        })
    }

    /// A row with a smaller prefix comes first. Rows with the same prefix may still differ.
    #[inline]
    fn prefix(self, column: &Vector, row: usize) -> u64 {
        if column.state(row) != VALID {
            return if self.nulls_first { 0 } else { u64::MAX };
        }
        let prefix = if let Data::Text(texts) = &column.data {
            let text = texts.get(row);
            u64::from_be_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
        } else {
            (column.ints()[row] ^ i64::MIN) as u64
        };
        if self.descending { !prefix } else { prefix }
    }
}

#[inline]
pub fn compare(keys: &[SortKey], left: &[Vector], left_row: usize, right: &[Vector], right_row: usize) -> Ordering {
    let mut orders = keys.iter().map(|key| key.compare(left, left_row, right, right_row));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// The numbers of all the rows, sorted. Equal rows stay in their order.
pub fn sorted(keys: &[SortKey], columns: &[Vector]) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..columns[0].len() as u32).collect();
    sort(keys, columns, &mut rows);
    rows
}

/// Sorts rows, whose numbers ascend, by one key, and then each run of ties by the next.
fn sort(keys: &[SortKey], columns: &[Vector], rows: &mut [u32]) {
    let Some((&key, later_keys)) = keys.split_first() else { return };
    let by_comparing =
        |rows: &mut [u32]| rows.sort_by(|&a, &b| compare(keys, columns, a as usize, columns, b as usize));
    if rows.len() <= FEW_ROWS {
        return by_comparing(rows);
    }
    let column = &columns[key.column];
    let mut pairs: Vec<(u64, u32)> = rows.iter().map(|&row| (key.prefix(column, row as usize), row)).collect();
    pairs.sort_unstable();
    rows.iter_mut().zip(&pairs).for_each(|(row, pair)| *row = pair.1);

    let mut start = 0;
    for ties in pairs.chunk_by(|a, b| a.0 == b.0) {
        let run = &mut rows[start..start + ties.len()];
        start += ties.len();
        if let [first, others @ ..] = &*run
            && !others.is_empty()
        {
            let is_exact = matches!(column.data, Data::Int(_)) && ![0, u64::MAX].contains(&ties[0].0);
            let is_equal = |&row: &u32| key.compare(columns, *first as usize, columns, row as usize).is_eq();
            if is_exact || others.iter().all(is_equal) {
                sort(later_keys, columns, run);
            } else {
                by_comparing(run);
            }
        }
    }
}

/// For each row, whether it is the first, or differs from the one before it in any of these keys.
pub fn changes(keys: &[SortKey], columns: &[Vector], rows: usize) -> Vec<bool> {
    let mut changes = vec![false; rows];
    let Some((first, later)) = changes.split_first_mut() else { return changes };
    *first = true;
    for key in keys {
        match &columns[key.column] {
            Vector { data: Data::Int(values), states } if states.is_empty() => {
                later.iter_mut().zip(values.windows(2)).for_each(|(change, pair)| *change |= pair[0] != pair[1]);
            }
            _ => {
                for (row, change) in later.iter_mut().enumerate() {
                    *change = *change || key.compare(columns, row, columns, row + 1).is_ne();
                }
            }
        }
    }
    changes
}

/// The spans that begin at each change.
pub fn runs(changes: &[bool]) -> impl Iterator<Item = std::ops::Range<usize>> {
    changes.chunk_by(|_, &change| !change).scan(0, |start, run| {
        let end = *start + run.len();
        Some(std::mem::replace(start, end)..end)
    })
}
