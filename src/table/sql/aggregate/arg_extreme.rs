//! `arg_min(x, by)` and `arg_max(x, by)`: `x` in the earliest row whose `by` is least or greatest.

use super::{Aggregate, Call, Id, Result};
use crate::table::window::Fold;

pub struct ArgExtreme;

impl Aggregate for ArgExtreme {
    fn names(&self) -> &'static [&'static str] {
        &["arg_min", "arg_max", "min_by", "max_by", "argmin", "argmax", "arg_min_null", "arg_max_null"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let [value, mut rank] = call.arguments("the value to give, and the value to compare rows by")?;
        if !call.order.is_empty() {
            return Err(call.error(format!("`{}` gives the earliest of equal rows: leave out ORDER BY", call.name)));
        }
        if !call.name.ends_with("_null") {
            rank = call.where_not_null(value, rank)?;
        }
        let operands = [call.operand(rank)?, call.operand(value)?];
        Ok(call.chosen(if call.name.contains("min") { Fold::LeastRow } else { Fold::GreatestRow }, &operands))
    }
}
