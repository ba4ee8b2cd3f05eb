//! `median` and the other exact quantiles.

use super::{Aggregate, Call, Id, Result, Type, is_number};
use crate::table::program::{Data, Vector, unrank};
use crate::table::sql::Term;
use crate::table::window::{Counting, Scalar, SortedValues};

pub struct Quantile;

impl Aggregate for Quantile {
    fn names(&self) -> &'static [&'static str] {
        &["median", "quantile_cont", "quantile_disc", "quantile", "percentile_cont", "percentile_disc"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let (value, position) = arguments(call)?;
        let is_continuous = call.name.ends_with("_cont");
        if is_continuous {
            call.require(value, has_values_between, "numbers or timestamps")?;
        }
        let operand = call.operand(value)?;
        if is_continuous || (call.name == "median" && has_values_between(call.ty(operand))) {
            Ok(continuous(call, operand, position))
        } else {
            Ok(discrete(call, operand, position))
        }
    }
}

fn has_values_between(ty: Type) -> bool {
    is_number(ty) || ty == Type::Timestamp
}

fn arguments(call: &mut Call) -> Result<(Term, Position)> {
    if call.name == "median" {
        return Ok((call.argument()?, Position::new(call, 0.5)));
    }
    if !call.name.starts_with("percentile") {
        let [value, fraction] = call.arguments("a value and a fraction, such as 0.99")?;
        return Ok((value, Position::of(call, fraction)?));
    }
    let usage = "a fraction, and then WITHIN GROUP (ORDER BY x)";
    let [fraction] = call.arguments(usage)?;
    let [order] = std::mem::take(&mut call.within_group)[..] else {
        return Err(call.error(format!("`{}` takes {usage}", call.name)));
    };
    let mut position = Position::of(call, fraction)?;
    position.is_descending ^= order.is_descending;
    Ok((order.key, position))
}

/// Where a quantile lies among the values.
#[derive(Clone, Copy)]
pub(super) struct Position {
    fraction: f64,
    is_descending: bool,
    counting: Counting,
}

impl Position {
    /// A negative fraction counts from the greatest value.
    fn new(call: &Call, fraction: f64) -> Self {
        let counting = if call.is_distinct { Counting::Distinct } else { Counting::Rows };
        Self { fraction: fraction.abs(), is_descending: fraction < 0.0, counting }
    }

    pub fn of(call: &mut Call, fraction: Term) -> Result<Self> {
        match call.number(fraction) {
            Some(fraction) if fraction.abs() <= 1.0 => Ok(Self::new(call, fraction)),
            _ => Err(call.error(format!("`{}` takes a constant from 0 to 1 as its fraction, such as 0.99", call.name))),
        }
    }

    fn nth(self, values: &dyn SortedValues, before: u64, count: u64) -> Option<&Scalar> {
        let last = count.checked_sub(1)?;
        let before = before.min(last);
        values.nth(if self.is_descending { last - before } else { before }, self.counting)
    }

    /// The first value that has this fraction of all at or before it.
    pub fn value(self, values: &dyn SortedValues) -> Option<&Scalar> {
        let count = values.count(self.counting);
        // 0.07 of 100 is 7, though the floats give a little more.
        let reached = (self.fraction * count as f64 * (1.0 - 2.0 * f64::EPSILON)).ceil() as u64;
        self.nth(values, reached.saturating_sub(1), count)
    }

    /// The values on either side, and how far it is from the first to the second.
    fn neighbours(self, values: &dyn SortedValues) -> Option<([i64; 2], f64)> {
        let count = values.count(self.counting);
        let place = count.checked_sub(1)? as f64 * self.fraction;
        let at = |place: f64| self.nth(values, place as u64, count)?.int();
        Some(([at(place.floor())?, at(place.ceil())?], place.fract()))
    }
}

pub(super) fn discrete(call: &mut Call, operand: Id, position: Position) -> Id {
    let read = move |values: &dyn SortedValues, results: &mut Vector| {
        Scalar::push(position.value(values), results);
        Some(())
    };
    call.unranked(operand, |call, ty| call.read_values(operand, ty, read))
}

fn continuous(call: &mut Call, operand: Id, position: Position) -> Id {
    let from = call.ty(operand);
    let ty = if from.is_integer() { Type::F64 } else { from };
    call.read_values(operand, ty, move |values, results| {
        match (position.neighbours(values), &mut results.data) {
            (Some((times, share)), Data::Int(list)) => list.push(time_between(times, share)),
            (Some((held, share)), Data::Float(list)) => {
                let [near, far] = held.map(|held| if from.is_float() { unrank(held, from) } else { held as f64 });
                let value = if share == 0.0 { near } else { near * (1.0 - share) + far * share };
                list.push(if ty == Type::F32 { (value as f32).into() } else { value });
            }
            _ => results.push_null(),
        }
        Some(())
    })
}

fn time_between([near, far]: [i64; 2], share: f64) -> i64 {
    let step = ((i128::from(far) - i128::from(near)) as f64 * share).round() as i128;
    (i128::from(near) + step).clamp(near.min(far).into(), near.max(far).into()) as i64
}
