//! `min` and `max`.

use super::{Aggregate, Call, Id, Result};
use crate::table::window::Fold;

pub struct Extreme;

impl Aggregate for Extreme {
    fn names(&self) -> &'static [&'static str] {
        &["min", "max"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let operand = call.operand(call.argument()?)?;
        Ok(call.chosen(if call.name == "min" { Fold::Least } else { Fold::Greatest }, &[operand]))
    }
}
