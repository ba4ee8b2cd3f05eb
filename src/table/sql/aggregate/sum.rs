//! `sum` and `avg`, which share what they keep.

use super::{Aggregate, Call, Id, Result, Type, addend};
use crate::table::window::{Finalizer, Fold};

pub struct Sum;

impl Aggregate for Sum {
    fn names(&self) -> &'static [&'static str] {
        &["sum", "avg", "mean"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let operand = addend(call)?;
        let (fold, ty) =
            if call.ty(operand).is_float() { (Fold::RealSum, Type::F64) } else { (Fold::WholeSum, Type::I64) };
        if call.name == "sum" {
            Ok(call.total(fold, operand, Finalizer::Value, ty))
        } else {
            Ok(call.total(fold, operand, Finalizer::Mean, Type::F64))
        }
    }
}
