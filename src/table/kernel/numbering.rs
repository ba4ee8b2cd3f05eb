//! Gives rows with the same key the same number, a column at a time.
//!
//! Each column adds to a row's code only the bits in which its values differ. That mostly leaves a code short enough
//! to index a list, with no hashing and no comparing.

use hashbrown::HashMap;

use crate::table::program::{Selection, VALID, Vector};

/// Clearing a list with this many places for each row still costs less than hashing does.
const PLACES_PER_ROW: usize = 16;
/// With this many rows for each place in the list, new groups are so rare that a branch on them is predicted well.
const ROWS_PER_PLACE: usize = 8;

pub struct Numbering {
    codes: Vec<u64>,
    bits: u32,
}

/// Groups count from 0, in the order of their first rows.
pub struct Numbered {
    pub groups: Vec<u32>,
    pub firsts: Selection,
    /// How many rows each group has.
    pub sizes: Vec<u32>,
}

impl Numbering {
    pub fn new(rows: usize) -> Self {
        Self { codes: vec![0; rows], bits: 0 }
    }

    /// A column of integers, whose nulls are all equal.
    pub fn add_vector(&mut self, key: &Vector) {
        if key.states.is_empty() {
            return self.add(key.ints());
        }
        let rows = 0..key.len();
        let is_valid = |row: usize| key.state(row) == VALID;
        let filler = rows.clone().find(|&row| is_valid(row)).unwrap_or(0);
        self.add(&rows.clone().map(|row| is_valid(row).into()).collect::<Vec<_>>());
        self.add(&rows.map(|row| key.ints()[if is_valid(row) { row } else { filler }]).collect::<Vec<_>>());
    }

    pub fn add(&mut self, values: &[i64]) {
        let bits = telling_bits(values);
        if self.bits + bits > u64::BITS {
            let own = Self { codes: values.iter().map(|&value| value as u64).collect(), bits: u64::BITS };
            let numbers = |wide: &Self| wide.finish().groups.into_iter().map(i64::from).collect::<Vec<_>>();
            let narrowed = [numbers(self), numbers(&own)];
            *self = Self::new(values.len());
            narrowed.iter().for_each(|numbers| self.add(numbers));
        } else if bits > 0 {
            let mask = u64::MAX >> (u64::BITS - bits);
            let shift = self.bits;
            self.codes.iter_mut().zip(values).for_each(|(code, &value)| *code |= (value as u64 & mask) << shift);
            self.bits += bits;
        }
    }

    pub fn finish(&self) -> Numbered {
        let places = 1usize.checked_shl(self.bits);
        let (groups, firsts) = match places.filter(|&places| places <= self.codes.len() / ROWS_PER_PLACE) {
            Some(places) => self.number_few(places),
            None => self.number_many(places),
        };
        let mut sizes = vec![0; firsts.len()];
        groups.iter().for_each(|&group| sizes[group as usize] += 1);
        Numbered { groups, firsts: Selection::Listed(firsts), sizes }
    }

    /// Each row's group, and each group's first row.
    fn number_few(&self, places: usize) -> (Vec<u32>, Vec<u32>) {
        const UNKNOWN: u32 = u32::MAX;
        let mut known = vec![UNKNOWN; places];
        let mut firsts = Vec::with_capacity(places);
        let groups = self.codes.iter().enumerate().map(|(row, &code)| {
            let group = &mut known[code as usize];
            if *group == UNKNOWN {
                *group = firsts.len() as u32;
                firsts.push(row as u32);
            }
            *group
        });
        (groups.collect(), firsts)
    }

    fn number_many(&self, places: Option<usize>) -> (Vec<u32>, Vec<u32>) {
        let rows = self.codes.len();
        let mut groups = vec![0; rows];
        let mut firsts = vec![0; rows];
        let mut count = 0;
        // `known` is a group's number plus one, or zero. Which it is cannot be predicted, so nothing branches on it.
        let mut number = |row: usize, known: &mut u32| {
            firsts[count as usize] = row as u32;
            let is_new = *known == 0;
            count += u32::from(is_new);
            *known = std::hint::select_unpredictable(is_new, count, *known);
            groups[row] = *known - 1;
        };
        let codes = self.codes.iter().enumerate();
        match places.filter(|&places| places <= PLACES_PER_ROW * rows) {
            Some(places) => {
                let mut known = vec![0; places];
                codes.for_each(|(row, &code)| number(row, &mut known[code as usize]));
            }
            None => {
                let mut known = HashMap::with_capacity(rows);
                codes.for_each(|(row, &code)| number(row, known.entry(code).or_default()));
            }
        }
        firsts.truncate(count as usize);
        (groups, firsts)
    }
}

/// A number of low bits that tells these values apart: either the others are all alike, or the values lie that close.
fn telling_bits(values: &[i64]) -> u32 {
    let first = values.first().copied().unwrap_or(0);
    let (differing, distances) = values.iter().fold((0, 0), |(differing, distances), &value| {
        let distance = value.wrapping_sub(first);
        (differing | (value ^ first), distances | (distance << 1 ^ distance >> 63))
    });
    u64::BITS - (differing as u64).min(distances as u64).leading_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_share_a_number_exactly_when_their_keys_are_equal() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let rows = rng.usize(..80);
            let mut column = |_| {
                let centre = rng.choice([0, 1024, i64::MAX, rng.clone().i64(..)]).unwrap();
                let step = 1i64 << rng.choice([0, 0, 1, 20, 31, 62, 63]).unwrap();
                (0..rows).map(|_| centre.wrapping_add(rng.i64(-2..2).wrapping_mul(step))).collect::<Vec<_>>()
            };
            let (columns, mut numbering): (Vec<_>, _) =
                ((0..seed % 5).map(&mut column).collect(), Numbering::new(rows));
            columns.iter().for_each(|values| numbering.add(values));
            let Numbered { groups, firsts, sizes } = numbering.finish();
            for (row, &group) in groups.iter().enumerate() {
                let first = (0..rows).find(|&other| columns.iter().all(|values| values[other] == values[row]));
                assert_eq!(Some(firsts.row(group as usize)), first, "seed {seed}");
                assert_eq!(sizes[group as usize] as usize, groups.iter().filter(|&&other| other == group).count());
            }
        }
    }
}
