//! `TUMBLE`, `HOP` and `SESSION`.

use std::sync::Arc;
use std::time::Duration;

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Spanned, TableAlias, TableFactor};
use sqlparser::tokenizer::Span;

use super::Planner;
use super::select_list::plain;
use crate::Result;
use crate::table::Type;
use crate::table::program::{Constant, Id, Op, Program};
use crate::table::relation::{Delay, Relation, Side};
use crate::table::scope::Scope;
use crate::table::sql::Kind;
use crate::table::stage::Extent;
use crate::table::step::Lag;
use crate::table::step::hop::Hop;
use crate::table::step::windows::grid;
use crate::table::window::Grid;

const BOUNDS: [&str; 2] = ["window_start", "window_end"];

#[derive(Clone, Copy, PartialEq)]
pub enum Windowing {
    Tumble,
    Hop,
    Session,
}

/// Each with its name, how many lengths it needs, and an example.
const FUNCTIONS: [(Windowing, &str, usize, &str); 3] = [
    (Windowing::Tumble, "TUMBLE", 1, "TUMBLE(table, time, size), as in TUMBLE(input, ts, INTERVAL 1 MINUTE)"),
    (
        Windowing::Hop,
        "HOP",
        2,
        "HOP(table, time, slide, size), as in HOP(input, ts, INTERVAL 1 MINUTE, INTERVAL 1 HOUR)",
    ),
    (Windowing::Session, "SESSION", 1, "SESSION(table, time, gap), as in SESSION(input, ts, INTERVAL 30 MINUTE)"),
];

/// A call of one, with its table planned.
#[derive(Clone)]
pub struct WindowCall<'a> {
    pub windowing: Windowing,
    pub relation: Relation,
    pub time: Id,
    pub grid: Grid,
    pub place: Span,
    table_name: &'a str,
    alias: Option<&'a TableAlias>,
}

impl<'a> Planner<'a> {
    pub(super) fn window_call(&mut self, factor: &'a TableFactor) -> Result<Option<WindowCall<'a>>> {
        let TableFactor::Table { name, alias, args: Some(args), sample: None, .. } = factor else { return Ok(None) };
        let known = FUNCTIONS.iter().find(|(_, own, ..)| own.eq_ignore_ascii_case(plain(name)));
        let Some(&(windowing, _, needed, usage)) = known else { return Ok(None) };
        let place = name.span();
        let misused = |span: Span| self.text.error_in(span, format!("write {usage}"));
        let plain_arg = |arg: &'a FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            _ => Err(misused(arg.span())),
        };
        let args = args.args.iter().map(plain_arg).collect::<Result<Vec<_>>>()?;
        // An offset may follow.
        let most = needed + usize::from(windowing != Windowing::Session);
        let [table, time, lengths @ ..] = &args[..] else { return Err(misused(place)) };
        if !(needed..=most).contains(&lengths.len()) {
            return Err(misused(place));
        }
        let (mut relation, table_name) = match table {
            Expr::Identifier(name) => (self.named_table(name)?, name.value.as_str()),
            Expr::Subquery(query) => (self.query(query)?, ""),
            _ => return Err(misused(table.span())),
        };
        relation.scope = relation.scope.named(table_name);
        let time = self.window_time(&mut relation, time)?;
        let lengths = lengths.iter().map(|length| self.length(length)).collect::<Result<Vec<_>>>()?;
        let slide = lengths[0];
        let extent = |length: i64| Some(Extent::Time(Duration::from_nanos(length.max(0) as u64)));
        let offset = lengths.get(needed).map_or(0, |offset| offset.rem_euclid(slide.max(1)));
        let grid = grid(extent(lengths[needed - 1]), extent(slide), Duration::from_nanos(offset as u64));
        let grid = grid.map_err(|error| self.text.narrowed(error, factor))?;
        Ok(Some(WindowCall { windowing, relation, time, grid, place, table_name, alias: alias.as_ref() }))
    }

    /// A row with no time is in no window.
    fn window_time(&self, relation: &mut Relation, expr: &Expr) -> Result<Id> {
        let time = self.binder(relation).value(expr)?;
        let ty = relation.ty(time);
        if ty != Type::Timestamp {
            let message =
                format!("windows go by a timestamp, and this is {ty}: read it as one, or use to_timestamp(…)");
            return Err(self.text.error_in(expr.span(), message));
        }
        if relation.lag(time).is_none() {
            let is_null = relation.program.add(Op::IsNull, &[time], Type::Bool);
            let has_time = relation.program.add(Op::Not, &[is_null], Type::Bool);
            relation.keep(has_time);
        }
        Ok(time)
    }

    /// A constant interval, in nanoseconds.
    pub(super) fn length(&self, expr: &Expr) -> Result<i64> {
        let mut program = Program::default();
        let term = crate::table::sql::Binder::within(&self.text, &mut program, &Scope::default()).bind(expr)?;
        match program.constant_at(term.id) {
            Some(&Constant::Int(length)) if term.kind == Kind::Interval => Ok(length),
            _ => Err(self.text.error_in(expr.span(), "write a length of time here, such as INTERVAL 90 MINUTE")),
        }
    }

    /// The rows, once for each window that holds them.
    pub(super) fn windowed_rows(&self, mut call: WindowCall) -> Result<Relation> {
        let grid = call.grid;
        let start = match call.windowing {
            Windowing::Session => {
                let message = "a session is known only once its rows are grouped: read it alone in FROM, and GROUP BY \
                               window_start in the same SELECT";
                return Err(self.text.error_in(call.place, message));
            }
            _ if grid.size == grid.slide => tumbling_start(&mut call.relation.program, call.time, grid),
            _ => {
                let lag =
                    call.relation.lag(call.time).map(|lag| Lag { most: lag.most + i128::from(grid.size) - 1, ..lag });
                let side = Side { relation: call.relation, operands: vec![call.time], delay: Delay::None };
                let stepped = Relation::through(Arc::new(Hop(grid)), vec![side], &[(Type::Timestamp, lag)]);
                call.relation = stepped.relation;
                stepped.results[0]
            }
        };
        let program = &mut call.relation.program;
        program.source = BOUNDS[1].into();
        let args = [start, program.int(grid.size, Type::Timestamp)];
        let end = program.add(Op::Add, &args, Type::Timestamp);
        self.with_bounds(call, [start, end])
    }

    /// Adds `window_start` and `window_end`, in place of any that the table had.
    pub(super) fn with_bounds(&self, call: WindowCall, bounds: [Id; 2]) -> Result<Relation> {
        let mut relation = call.relation;
        let own = relation.scope.columns().iter().filter(|(name, _)| !BOUNDS.contains(&name.to_lowercase().as_str()));
        relation.scope = Scope::of(own.cloned().chain(BOUNDS.map(String::from).into_iter().zip(bounds)));
        self.aliased(relation, call.alias, call.table_name)
    }
}

fn tumbling_start(program: &mut Program, time: Id, grid: Grid) -> Id {
    program.source = BOUNDS[0].into();
    let steps =
        [(Op::Subtract, grid.offset), (Op::FloorDivide, grid.size), (Op::Multiply, grid.size), (Op::Add, grid.offset)];
    steps.into_iter().filter(|(_, constant)| *constant != 0).fold(time, |id, (op, constant)| {
        let args = [id, program.int(constant, Type::Timestamp)];
        program.add(op, &args, Type::Timestamp)
    })
}
