//! Variances and standard deviations, of a sample or of a population.

use super::{Aggregate, Call, Id, Result, Type, addend};
use crate::table::program::{Math, Op};
use crate::table::window::{Finalizer, Fold};

pub struct Variance;

impl Aggregate for Variance {
    fn names(&self) -> &'static [&'static str] {
        &["stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let operand = addend(call)?;
        let finalizer = Finalizer::Variance { sample: !call.name.ends_with("_pop") };
        let variance = call.total(Fold::Spread, operand, finalizer, Type::F64);
        if call.name.starts_with("stddev") {
            return Ok(call.after.add(Op::Math(Math::Sqrt), &[variance], Type::F64));
        }
        Ok(variance)
    }
}
