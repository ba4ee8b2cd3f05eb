//! SQL's aggregate functions. A new one is a file here, and a line in [`ALL`].

mod approx_count_distinct;
mod approx_quantile;
mod arg_extreme;
mod boolean;
mod call;
mod count;
mod extreme;
mod first_last;
mod quantile;
mod sum;
mod variance;

pub use call::Aggregates;

use crate::Result;
use crate::table::Type;
use crate::table::program::Id;
use call::Call;

const ALL: &[&dyn Aggregate] = &[
    &count::Count,
    &sum::Sum,
    &extreme::Extreme,
    &variance::Variance,
    &boolean::Boolean,
    &first_last::FirstLast,
    &arg_extreme::ArgExtreme,
    &quantile::Quantile,
    &approx_count_distinct::ApproxCountDistinct,
    &approx_quantile::ApproxQuantile,
];

/// An aggregate function, or a few that are much alike.
///
/// It runs only while a query is planned, and says three things: what to compute of each row, what to *keep* of each
/// group, and how to *read* a result from that. The kernel, both back ends, windows, sessions, frames, snapshots and
/// the guards on memory all work on what is kept, so they need not know the aggregate.
///
/// ```text
///  a row            a group in a slot        a group in a window       a result
///  call.operand ──> call.keep(fold) ───────> merged in any order ────> call.read ──> nodes in call.after
///  └────────── in the kernel ──────────┘     └──────────────────── on the host ────────────────────────┘
/// ```
///
/// There are three kinds of thing to keep, from the cheapest on:
///
/// - **A fold that the kernel has**: a count, a sum, a spread, an extreme, or a picked row. An aggregate may keep
///   several, and combine what it reads from them. See `variance.rs` and `first_last.rs`.
/// - **A sketch of its own**, which is any summary of bounded size that can be merged. The kernel counts the rows of
///   each distinct value, and the sketch is given those counts. See `approx_count_distinct.rs`.
/// - **All the values**, which a function of its own reads in order. See `quantile.rs`.
///
/// Folds skip rows whose first operand is null. `FILTER` works through that, so every operand has to come from
/// [`Call::operand`]. An aggregate whose result `DISTINCT` or `ORDER BY` would change must follow them or refuse them.
/// Snapshots list what a query keeps, so a released aggregate goes on keeping the same things in the same order.
pub trait Aggregate: Sync {
    /// In lower case.
    fn names(&self) -> &'static [&'static str];

    /// Checks a call, and returns the node of its result in [`Call::after`].
    fn bind(&self, call: &mut Call) -> Result<Id>;
}

pub fn find(lowercase: &str) -> Option<&'static dyn Aggregate> {
    ALL.iter().copied().find(|aggregate| aggregate.names().contains(&lowercase))
}

pub fn is_aggregate(lowercase: &str) -> bool {
    find(lowercase).is_some()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|aggregate| aggregate.names()).copied()
}

fn is_number(ty: Type) -> bool {
    ty.is_integer() || ty.is_float()
}

/// The operand of an aggregate that adds up its one argument.
fn addend(call: &mut Call) -> Result<Id> {
    let term = call.argument()?;
    call.require(term, |ty| is_number(ty) || ty == Type::Bool, "numbers")?;
    call.operand(term)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_name_has_one_meaning_and_is_in_the_manual() {
        let manual = include_str!("../../../../docs/aggregates.md");
        for name in super::names() {
            assert_eq!(super::names().filter(|&other| other == name).count(), 1, "{name}");
            assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}(")), "{name}");
        }
    }
}
