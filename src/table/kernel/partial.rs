//! A fold's summary of part of a slot, as words. Mirrors folds.wgsl.
//!
//! The first word counts the values. All zeros is the summary of none.

use super::packing::{read_wide, write_wide};
use crate::table::program::{Data, Selection, VALID, Vector};
use crate::table::window::{Fold, Summary, two_sum};

/// Set beside a picked row's place if its value is null.
const NULL_VALUE: u32 = 1 << 31;

/// The rank of the row that was picked, its place in the slot, and its value.
#[inline]
pub fn picked_row(words: &[u32]) -> Option<(i64, u32, Option<i64>)> {
    let value = (words[3] & NULL_VALUE == 0).then(|| read_wide(&words[4..]) as i64);
    (words[0] > 0).then(|| (read_wide(&words[1..]) as i64, words[3] & !NULL_VALUE, value))
}

impl Fold {
    pub fn words(self) -> usize {
        match self {
            Self::Count => 1,
            Self::Least | Self::Greatest => 3,
            // A sum of 96 bits.
            Self::WholeSum => 4,
            // A sum, and what rounding has taken from it.
            Self::RealSum => 5,
            // One of the values, and the sums of the distances from it and of their squares.
            Self::Spread => 7,
            // A rank, a place and a value.
            Self::LeastRow | Self::GreatestRow | Self::LastRow => 6,
            Self::Values | Self::Sketch(_) => unreachable!("its operand is a key"),
        }
    }

    /// `doubles` says whether a real number is an `f64`, or else the sum of two `f32`.
    #[inline]
    pub fn read(self, words: &[u32], doubles: bool) -> Summary {
        let single = |at: usize| f64::from(f32::from_bits(words[at]));
        let real =
            |at: usize| if doubles { f64::from_bits(read_wide(&words[at..])) } else { single(at) + single(at + 1) };
        let count = u64::from(words[0]);
        match self {
            _ if count == 0 => Summary::Empty,
            Self::Count => Summary::Count(count),
            Self::WholeSum => {
                Summary::WholeSum { count, sum: i128::from(words[3] as i32) << 64 | i128::from(read_wide(&words[1..])) }
            }
            Self::RealSum if doubles => Summary::RealSum { count, sum: real(1), lost: real(3) },
            // The two may lie too far apart for one `f64`.
            Self::RealSum => Summary::RealSum { count, sum: single(1), lost: single(2) },
            Self::Spread => {
                let shift = real(3) / count as f64;
                let squares = real(5) - real(3) * shift;
                Summary::Spread { count, mean: real(1) + shift, squares: if squares < 0.0 { 0.0 } else { squares } }
            }
            Self::Least | Self::Greatest => Summary::Number(read_wide(&words[1..]) as i64),
            _ => unreachable!("its summary is not one of numbers"),
        }
    }

    /// The definition: folds each row's value into the summary that starts at the word that goes with it.
    /// `kept` has the rows' places in their slot.
    pub fn apply(
        self,
        operands: &[&Vector],
        kept: &Selection,
        starts: impl Iterator<Item = usize>,
        records: &mut [u32],
    ) {
        let values = operands[0];
        let add =
            |words: &mut [u32], value: f64| write_wide(words, (f64::from_bits(read_wide(words)) + value).to_bits());
        let (ints, floats) = match &values.data {
            Data::Int(ints) => (&ints[..], &[][..]),
            _ => (&[][..], values.floats()),
        };
        let states = &values.states[..];
        let rows = starts.enumerate().filter(move |&(row, _)| states.get(row).is_none_or(|&state| state == VALID));
        match self {
            Self::Count => each(rows, records, |_, _| ()),
            Self::WholeSum => each(rows, records, |row, words| {
                let value = ints[row];
                let (low, carried) = read_wide(&words[1..]).overflowing_add(value as u64);
                write_wide(&mut words[1..], low);
                words[3] = words[3].wrapping_add((value >> 63) as u32).wrapping_add(carried.into());
            }),
            Self::RealSum => each(rows, records, |row, words| {
                let words = &mut words[..5];
                let (sum, error) = two_sum(f64::from_bits(read_wide(&words[1..])), floats[row]);
                write_wide(&mut words[1..], sum.to_bits());
                add(&mut words[3..], error);
            }),
            Self::Spread => each(rows, records, |row, words| {
                let value = ints.get(row).map_or_else(|| floats[row], |&value| value as f64);
                if words[0] == 0 {
                    write_wide(&mut words[1..], value.to_bits());
                }
                let distance = value - f64::from_bits(read_wide(&words[1..]));
                add(&mut words[3..], distance);
                add(&mut words[5..], distance * distance);
            }),
            Self::Least | Self::Greatest => each(rows, records, |row, words| {
                let value = ints[row];
                if words[0] == 0 || (value < read_wide(&words[1..]) as i64) == matches!(self, Self::Least) {
                    write_wide(&mut words[1..], value as u64);
                }
            }),
            Self::LeastRow | Self::GreatestRow | Self::LastRow => each(rows, records, |row, words| {
                let held = read_wide(&words[1..]) as i64;
                let wins = match self {
                    Self::LeastRow => ints[row] < held,
                    Self::GreatestRow => ints[row] > held,
                    _ => true,
                };
                if words[0] == 0 || wins {
                    write_wide(&mut words[1..], ints[row] as u64);
                    words[3] = kept.row(row) as u32 | if operands[1].state(row) == VALID { 0 } else { NULL_VALUE };
                    write_wide(&mut words[4..], operands[1].ints()[row] as u64);
                }
            }),
            Self::Values | Self::Sketch(_) => unreachable!("its operand is a key"),
        }
    }
}

#[inline(always)]
fn each(rows: impl Iterator<Item = (usize, usize)>, records: &mut [u32], fold: impl Fn(usize, &mut [u32])) {
    for (row, at) in rows {
        let words = &mut records[at..];
        fold(row, words);
        words[0] += 1;
    }
}
