//! `count(*)`, `count(x)` and `count_if(test)`.

use super::{Aggregate, Call, Id, Result, Type};
use crate::table::window::{Finalizer, Fold};

pub struct Count;

impl Aggregate for Count {
    fn names(&self) -> &'static [&'static str] {
        &["count", "count_if"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let every_row = call.every_row();
        let counted = if call.name == "count_if" {
            call.where_true(call.argument()?, every_row)?
        } else if call.is_distinct {
            call.argument()?
        } else if call.has_arguments() {
            call.where_not_null(call.argument()?, every_row)?
        } else {
            every_row
        };
        let operand = call.operand(counted)?;
        Ok(call.total(Fold::Count, operand, Finalizer::Count, Type::I64))
    }
}
