//! `bool_and` and `bool_or`, which are the least and the greatest truth value.

use super::{Aggregate, Call, Id, Result, Type};
use crate::table::window::Fold;

pub struct Boolean;

impl Aggregate for Boolean {
    fn names(&self) -> &'static [&'static str] {
        &["bool_and", "bool_or"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let test = call.argument()?;
        call.require(test, |ty| ty == Type::Bool, "true or false")?;
        let test = call.converted(test, Type::Bool)?;
        let operand = call.operand(test)?;
        Ok(call.chosen(if call.name == "bool_and" { Fold::Least } else { Fold::Greatest }, &[operand]))
    }
}
