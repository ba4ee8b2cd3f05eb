//! `first`, `last` and `any_value`, in the order of the input or of one key. Only `any_value` skips nulls.

use super::call::Order;
use super::{Aggregate, Call, Id, Result, Type};
use crate::table::program::Op;
use crate::table::sql::Term;
use crate::table::window::{Finalizer, Fold};

pub struct FirstLast;

impl Aggregate for FirstLast {
    fn names(&self) -> &'static [&'static str] {
        &["first", "last", "any_value", "arbitrary"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let value = call.argument()?;
        let is_last = call.name == "last";
        let every_row = call.every_row();
        let Order { key, is_descending, has_nulls_first } = match call.order[..] {
            [] => {
                let operands = operands(call, every_row, value)?;
                return Ok(call.chosen(if is_last { Fold::LastRow } else { Fold::LeastRow }, &operands));
            }
            [order] => order,
            _ => return Err(call.error(format!("`{}` takes one key in its ORDER BY: combine the keys", call.name))),
        };

        // A rank is never null, so one row is picked among those that have a key, and one among those that do not.
        let by_key = if is_descending == is_last { Fold::LeastRow } else { Fold::GreatestRow };
        let keyed = operands(call, key, value)?;
        let has_no_key = call.where_null(key, every_row)?;
        let unkeyed = operands(call, has_no_key, value)?;
        let picked = [call.chosen(by_key, &keyed), call.chosen(Fold::LeastRow, &unkeyed)];

        let prefers_key = has_nulls_first == is_last;
        let preferred = if prefers_key { call.where_not_null(key, every_row)? } else { has_no_key };
        let [preferred, _] = operands(call, preferred, value)?;
        let kept = call.keep(Fold::Count, &[preferred]);
        let count = call.read(kept, Finalizer::Count, Type::I64);
        let has_preferred = call.after.add(Op::Cast, &[count], Type::Bool);
        let args = [has_preferred, picked[usize::from(!prefers_key)], picked[usize::from(prefers_key)]];
        Ok(call.after.add(Op::If, &args, call.after.ty(picked[0])))
    }
}

fn operands(call: &mut Call, rank: Term, value: Term) -> Result<[Id; 2]> {
    let rank = if call.name == "any_value" { call.where_not_null(value, rank)? } else { rank };
    Ok([call.operand(rank)?, call.operand(value)?])
}
