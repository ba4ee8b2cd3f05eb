//! The functions that exist only with `OVER`.

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, NullTreatment,
};

use super::window::Written;
use crate::Result;
use crate::table::distinct::Distinct;
use crate::table::program::Id;
use crate::table::relation::Relation;
use crate::table::scope::nearest;
use crate::table::sql::Kind;
use crate::table::sql::aggregate::{self, is_aggregate};
use crate::table::sql::statement::Planner;
use crate::table::sql::window_words::{WINDOW_FUNCTIONS, window_usage};
use crate::table::step::over::{Call, Extent, Pick, Ranking, Unit};

/// `None` if the call has anything besides them.
fn plain_arguments(function: &Function) -> Option<Vec<&Expr>> {
    let Function { args: FunctionArguments::List(list), parameters: FunctionArguments::None, filter: None, .. } =
        function
    else {
        return None;
    };
    let FunctionArgumentList { duplicate_treatment: None, args, clauses } = list else { return None };
    let plain = args
        .iter()
        .map(|arg| if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg { Some(expr) } else { None });
    plain.collect::<Option<_>>().filter(|_| clauses.is_empty() && function.within_group.is_empty())
}

impl Planner<'_> {
    /// `None` if it is an aggregate.
    pub(super) fn window_function(
        &self,
        relation: &mut Relation,
        call: &Written,
        extent: Extent,
        operands: &mut Distinct<Id>,
    ) -> Result<Option<Call>> {
        let treatment = call.function.null_treatment;
        let name = call.function.name.to_string().to_lowercase();
        let name = match name.as_str() {
            "first" if treatment.is_some() => "first_value",
            "last" if treatment.is_some() => "last_value",
            name if is_aggregate(name) => return Ok(None),
            name => name,
        };
        let usage = window_usage(name).ok_or_else(|| self.text.error_in(call.name(), unknown(name)))?;
        let misused = || self.text.error_in(call.name(), usage.clone());
        let arguments = plain_arguments(call.function).ok_or_else(misused)?;
        let mut count = |expr, least| self.count(relation, expr, least, &format!("`{name}`"));
        let ranking = |ranking| if treatment.is_none() { Ok(Some(Call::Ranking(ranking))) } else { Err(misused()) };
        let mut skips_nulls = treatment == Some(NullTreatment::IgnoreNulls);
        let (nth, from_end, extent) = match (name, &arguments[..]) {
            ("row_number", []) => return ranking(Ranking::RowNumber),
            ("rank", []) => return ranking(Ranking::Rank),
            ("dense_rank" | "rank_dense", []) => return ranking(Ranking::DenseRank),
            ("percent_rank", []) => return ranking(Ranking::PercentRank),
            ("cume_dist", []) => return ranking(Ranking::CumeDist),
            ("ntile", &[buckets]) => return ranking(Ranking::Ntile(count(buckets, 1)? as usize)),
            ("first_value", [_]) => (1, false, extent),
            ("last_value", [_]) => (1, true, extent),
            ("nth_value", &[_, nth]) => (count(nth, 1)?, false, extent),
            ("lag" | "lead", [_] | [_, _] | [_, _, _]) => {
                let offset = arguments.get(1).map_or(Ok(1), |&offset| count(offset, -i64::MAX))?;
                let is_back = (name == "lag") == (offset > 0);
                skips_nulls &= offset != 0;
                let rows = match offset {
                    0 => [Some(0), Some(0)],
                    _ if is_back => [None, Some(-1)],
                    _ => [Some(1), None],
                };
                (offset.abs().max(1), is_back, Extent::Whole(Unit::Rows, rows))
            }
            _ => return Err(misused()),
        };

        let value = self.binder(relation).value(arguments[0])?;
        let ty = relation.ty(value);
        let default = arguments.get(2).map(|&default| {
            relation.program.source = default.to_string();
            let mut binder = self.binder(relation);
            let term = binder.bind(default)?;
            let term = binder.convert(term, Kind::Plain(ty)).map_err(|error| self.text.narrowed(error, default));
            term.map(|term| operands.place_of(term.id))
        });
        let default = default.transpose()?;
        let column = operands.place_of(value);
        Ok(Some(Call::Pick(Pick { column, ty, default, nth: nth as usize, from_end, skips_nulls, extent })))
    }
}

fn unknown(name: &str) -> String {
    let own: Vec<&str> = WINDOW_FUNCTIONS.iter().map(|(name, _)| *name).collect();
    let all: Vec<&str> = own.iter().copied().chain(aggregate::names()).collect();
    match nearest(name, &all) {
        Some(near) => format!("`{name}` cannot have OVER: did you mean `{near}`?"),
        None => format!("`{name}` cannot have OVER: put that after an aggregate, or after {}", own.join(", ")),
    }
}
