//! What is kept of a group's values. Sums are only ever merged, never subtracted, so nothing drifts.

mod fold;
mod large;
mod list;
mod row;
mod saved;
mod scalar;
mod sketch;
mod tree;

pub use fold::{Finalizer, Fold};
pub use large::{Large, heap_bytes};
pub use list::{Counting, Moments, SortedValues, ValueList};
pub use row::PickedRow;
pub use scalar::{Scalar, ScalarRef};
pub use sketch::{Sketch, SketchKind};
pub use tree::ValueTree;

use crate::table::program::{Data, VALID, Vector};

#[derive(Clone, Default)]
pub enum Summary {
    /// Of no values, or of nulls only.
    #[default]
    Empty,
    Count(u64),
    WholeSum {
        count: u64,
        sum: i128,
    },
    /// `lost` is what rounding has taken from `sum`.
    RealSum {
        count: u64,
        sum: f64,
        lost: f64,
    },
    /// `squares` sums the squared distances from the mean.
    Spread {
        count: u64,
        mean: f64,
        squares: f64,
    },
    Number(i64),
    Text(Box<[u8]>),
    Large(Box<Large>),
}

/// The rounded sum, and what the rounding took from it (Knuth's TwoSum). That is NaN if the sum is not finite.
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// Merges the totals of a sliding window. Lists of values are left out, since a [`ValueTree`] has their total.
#[inline(always)]
pub fn merge_totals(into: &mut [Summary], from: &[Summary], folds: &[Fold]) {
    for ((into, from), &fold) in into.iter_mut().zip(from).zip(folds) {
        if !matches!(fold, Fold::Values) {
            into.merge(from, fold);
        }
    }
}

impl Summary {
    /// Adds a row of the fold's operands. `arrival` is its number in the input.
    #[inline]
    pub fn add_row(&mut self, fold: Fold, operands: &[&Vector], row: usize, arrival: u64) {
        if !fold.picks_row() && !fold.needs_values() {
            return self.merge(&Self::of(fold, operands[0], row), fold);
        }
        let Some(first) = ScalarRef::at(operands[0], row) else { return };
        if fold.picks_row() {
            self.offer(fold, PickedRow { rank: first, arrival, value: ScalarRef::at(operands[1], row) });
        } else {
            self.add_value(fold, first, 1);
        }
    }

    /// Of one value.
    #[inline]
    fn of(fold: Fold, values: &Vector, row: usize) -> Self {
        match (fold, &values.data) {
            _ if values.state(row) != VALID => Self::Empty,
            (Fold::Count, _) => Self::Count(1),
            (Fold::WholeSum, _) => Self::WholeSum { count: 1, sum: values.ints()[row].into() },
            (Fold::RealSum, _) => Self::RealSum { count: 1, sum: values.floats()[row], lost: 0.0 },
            (Fold::Spread, Data::Int(ints)) => Self::Spread { count: 1, mean: ints[row] as f64, squares: 0.0 },
            (Fold::Spread, _) => Self::Spread { count: 1, mean: values.floats()[row], squares: 0.0 },
            (_, Data::Text(texts)) => Self::Text(texts.get(row).into()),
            _ => Self::Number(values.ints()[row]),
        }
    }

    #[inline(always)]
    pub fn merge(&mut self, other: &Self, fold: Fold) {
        match (&mut *self, other) {
            (_, Self::Empty) => {}
            (Self::Empty, _) => *self = other.clone(),
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::WholeSum { count, sum }, Self::WholeSum { count: more, sum: added }) => {
                (*count, *sum) = (*count + more, *sum + added);
            }
            (Self::RealSum { count, sum, lost }, &Self::RealSum { count: more, sum: added, lost: also_lost }) => {
                let (total, error) = two_sum(*sum, added);
                (*count, *sum, *lost) = (*count + more, total, *lost + also_lost + error);
            }
            (
                Self::Spread { count, mean, squares },
                &Self::Spread { count: more, mean: other_mean, squares: added },
            ) => {
                let gap = other_mean - *mean;
                let share = more as f64 / (*count + more) as f64;
                *squares += added + gap * gap * share * *count as f64;
                (*count, *mean) = (*count + more, *mean + gap * share);
            }
            (Self::Number(own), Self::Number(rival)) if (*rival < *own) == matches!(fold, Fold::Least) => *own = *rival,
            (Self::Text(own), Self::Text(rival)) if (*rival < *own) == (fold == Fold::Least) => own.clone_from(rival),
            (Self::Large(own), Self::Large(other)) => own.merge(other, fold),
            _ => {}
        }
    }

    /// Appends the final value to `results`, unless it is a sum that 64 bits cannot hold.
    #[inline(always)]
    pub fn read(&self, finalizer: Finalizer, results: &mut Vector) -> Option<()> {
        let total = |sum: f64, lost: f64| if lost.is_finite() { sum + lost } else { sum };
        match (self, finalizer, &mut results.data) {
            (&Self::Count(count), _, Data::Int(list)) => list.push(count as i64),
            (Self::Empty, Finalizer::Count, Data::Int(list)) => list.push(0),
            (&Self::WholeSum { sum, .. }, _, Data::Int(list)) => list.push(sum.try_into().ok()?),
            (&Self::WholeSum { count, sum }, _, Data::Float(list)) => list.push(sum as f64 / count as f64),
            (&Self::RealSum { sum, lost, .. }, Finalizer::Value, Data::Float(list)) => list.push(total(sum, lost)),
            (&Self::RealSum { count, sum, lost }, _, Data::Float(list)) => list.push(total(sum, lost) / count as f64),
            (&Self::Spread { count, mean, squares }, Finalizer::Variance { sample }, Data::Float(list))
                if count > sample.into() =>
            {
                list.push(if mean.is_finite() { squares / (count - u64::from(sample)) as f64 } else { f64::NAN });
            }
            (&Self::Number(value), _, Data::Int(list)) => list.push(value),
            (Self::Text(text), _, Data::Text(texts)) => texts.push(text),
            (Self::Large(large), _, _) => large.read(results),
            _ => results.push_null(),
        }
        Some(())
    }
}
