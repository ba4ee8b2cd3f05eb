//! A fold's summary of part of a slot, as words. Mirrors folds.wgsl.
//!
//! The first word counts the values. All zeros is the summary of none.

use std::borrow::Cow;

use super::numbering::Numbered;
use super::packing::{read_wide, write_wide};
use crate::table::program::{Data, Selection, State, VALID, Vector};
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

    /// The definition: folds each row's value into the summary of its group. `summaries` has the words of each group's,
    /// which are zero. `kept` has the rows' places in their slot.
    pub fn apply<'a>(
        self,
        operands: &[&Vector],
        kept: &Selection,
        numbered: &Numbered,
        summaries: impl Iterator<Item = &'a mut [u32]>,
    ) {
        let values = operands[0];
        let folding = Folding { numbered, states: &values.states };
        let counts = folding.counts();
        let summaries = summaries.zip(counts.iter()).map(|(words, &count)| {
            words[0] = count;
            (count > 0).then(|| &mut words[1..])
        });
        let ints = || values.ints().iter().copied();
        let write_int = |words: &mut [u32], value: i64| write_wide(words, value as u64);
        let write_pick = |words: &mut [u32], picked: Option<(usize, i64)>| {
            let (row, rank) = picked.expect("the group has a value");
            write_int(words, rank);
            words[2] = kept.row(row) as u32 | if operands[1].state(row) == VALID { 0 } else { NULL_VALUE };
            write_int(&mut words[3..], operands[1].ints()[row]);
        };
        let pick = |wins: fn(i64, i64) -> bool| {
            folding.fold(ints().enumerate(), None, |held: Option<(usize, i64)>, (row, rank)| {
                held.filter(|&(_, held)| !wins(rank, held)).or(Some((row, rank)))
            })
        };
        match self {
            Self::Count => summaries.for_each(drop),
            Self::WholeSum => {
                let sums = folding.fold(ints(), 0, |sum, value| sum + i128::from(value));
                write(summaries, sums, |words, sum| {
                    write_wide(words, sum as u64);
                    words[2] = (sum >> 64) as u32;
                });
            }
            Self::RealSum => {
                let sums = folding.fold(values.floats().iter(), [0.0; 2], |[sum, lost], &value| {
                    let (sum, error) = two_sum(sum, value);
                    [sum, lost + error]
                });
                write(summaries, sums, write_reals);
            }
            Self::Spread => {
                let add = |spread: Option<[f64; 3]>, value: f64| {
                    let [first, distances, squares] = spread.unwrap_or([value, 0.0, 0.0]);
                    let distance = value - first;
                    Some([first, distances + distance, squares + distance * distance])
                };
                let spreads = match &values.data {
                    Data::Int(_) => folding.fold(ints().map(|value| value as f64), None, add),
                    _ => folding.fold(values.floats().iter().copied(), None, add),
                };
                write(summaries, spreads, |words, spread| write_reals(words, spread.unwrap_or_default()));
            }
            Self::Least => write(summaries, folding.fold(ints(), i64::MAX, i64::min), write_int),
            Self::Greatest => write(summaries, folding.fold(ints(), i64::MIN, i64::max), write_int),
            Self::LeastRow => write(summaries, pick(|rank, held| rank < held), write_pick),
            Self::GreatestRow => write(summaries, pick(|rank, held| rank > held), write_pick),
            Self::LastRow => write(summaries, pick(|_, _| true), write_pick),
            Self::Values | Self::Sketch(_) => unreachable!("its operand is a key"),
        }
    }
}

/// Folds into a plain list with an item for each group, which is far quicker than folding into the records.
struct Folding<'a> {
    numbered: &'a Numbered,
    states: &'a [State],
}

impl Folding<'_> {
    /// Passes over the values that are not valid.
    #[inline(always)]
    fn fold<T, S: Copy>(&self, values: impl Iterator<Item = T>, empty: S, add: impl Fn(S, T) -> S) -> Vec<S> {
        let mut all = vec![empty; self.numbered.sizes.len()];
        let rows = self.numbered.groups.iter().zip(values);
        let add_row = |(&group, value): (&u32, T)| {
            let own = &mut all[group as usize];
            *own = add(*own, value);
        };
        if self.states.is_empty() {
            rows.for_each(add_row);
        } else {
            let is_valid = |row: usize| self.states.get(row).is_none_or(|&state| state == VALID);
            rows.enumerate().filter_map(|(row, item)| is_valid(row).then_some(item)).for_each(add_row);
        }
        all
    }

    /// How many valid values each group has.
    fn counts(&self) -> Cow<'_, [u32]> {
        if self.states.is_empty() {
            return Cow::Borrowed(&self.numbered.sizes);
        }
        self.fold(std::iter::repeat(1), 0, |count, one| count + one).into()
    }
}

/// A group with no value has no words to write.
fn write<'a, S>(summaries: impl Iterator<Item = Option<&'a mut [u32]>>, folded: Vec<S>, put: impl Fn(&mut [u32], S)) {
    summaries.zip(folded).filter_map(|(words, own)| Some((words?, own))).for_each(|(words, own)| put(words, own));
}

fn write_reals<const COUNT: usize>(words: &mut [u32], reals: [f64; COUNT]) {
    words.chunks_exact_mut(2).zip(reals).for_each(|(words, real)| write_wide(words, real.to_bits()));
}
