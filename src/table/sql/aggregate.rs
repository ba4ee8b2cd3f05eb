//! Aggregate functions. Their arguments belong to the rows before a window, and their results to the rows after it.

use sqlparser::ast::{Expr, Ident};

use super::{Binder, Kind, Scope, Term};
use crate::Result;
use crate::table::Type;
use crate::table::distinct::Distinct;
use crate::table::program::{Id, Math, Op, Program};
use crate::table::window::{Finalizer, Fold};

pub const AGGREGATES: [&str; 13] = [
    "count",
    "count_if",
    "sum",
    "avg",
    "mean",
    "min",
    "max",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "variance",
    "var_samp",
    "var_pop",
];

pub fn is_aggregate(lowercase: &str) -> bool {
    AGGREGATES.contains(&lowercase)
}

/// What a window's `select` asks of the rows before it.
pub struct Aggregates {
    pub program: Program,
    pub scope: Scope,
    /// What to keep for each key and pane, and of which node.
    pub folds: Distinct<(Fold, Id)>,
    /// What to read from which fold. Each is an input of the program after the window, from `first_input` on.
    pub finalizers: Distinct<(Finalizer, usize, Type)>,
    pub first_input: usize,
}

impl Binder<'_> {
    pub(super) fn aggregate(&mut self, written: &Ident, args: &[&Expr], filter: Option<&Expr>) -> Result<Term> {
        let name = written.value.to_lowercase();
        if args.len() > 1 || (args.is_empty() && name != "count") {
            return Err(self.error_about(written, format!("`{name}` takes one column or expression")));
        }
        let Some(aggregates) = self.aggregates.as_deref_mut() else {
            let message =
                format!("`{name}` aggregates rows: put it in a window's `select`, and not inside another aggregate");
            return Err(self.error_about(written, message));
        };
        let mut before = Binder::within(&self.text, &mut aggregates.program, &aggregates.scope);
        before.program.source.clone_from(&self.program.source);
        let (fold, id, ty) = before.folded(&name, args.first().copied(), filter)?;
        let held_as = aggregates.program.ty(id);
        let (finalizer, read_as) = match name.as_str() {
            "count" | "count_if" => (Finalizer::Count, Type::I64),
            "sum" => (Finalizer::Value, if fold == Fold::WholeSum { Type::I64 } else { Type::F64 }),
            "avg" | "mean" => (Finalizer::Mean, Type::F64),
            "min" | "max" => (Finalizer::Value, held_as),
            "stddev_pop" | "var_pop" => (Finalizer::Variance { sample: false }, Type::F64),
            _ => (Finalizer::Variance { sample: true }, Type::F64),
        };
        let fold = aggregates.folds.place_of((fold, id));
        let input = aggregates.first_input + aggregates.finalizers.place_of((finalizer, fold, read_as));
        let read = self.node(Op::Input(input), &[], read_as);
        Ok(match name.as_str() {
            "min" | "max" if ty.is_float() => self.node(Op::Unrank, &[read.id], ty),
            _ if name.starts_with("stddev") => self.node(Op::Math(Math::Sqrt), &[read.id], Type::F64),
            _ => read,
        })
    }

    /// The fold that an aggregate needs, the node that it folds, and the type of its argument.
    fn folded(&mut self, name: &str, arg: Option<&Expr>, filter: Option<&Expr>) -> Result<(Fold, Id, Type)> {
        let yes = self.boolean(true);
        let null = self.null();
        let mut term = arg.map_or(Ok(yes), |arg| self.bind(arg))?;
        match name {
            "count_if" => term = self.choose(term, yes, null)?,
            "count" => {
                let is_null = self.is_null(term);
                term = self.choose(is_null, null, yes)?;
            }
            "min" | "max" => {}
            _ => self.require(&[term], |kind| kind.is_number() || kind == Kind::Plain(Type::Bool), name, "numbers")?,
        }
        if let Some(filter) = filter {
            let test = self.bind(filter)?;
            term = self.choose(test, term, null)?;
        }
        let id = self.stored(term)?;
        let ty = self.program.ty(id);
        let fold = match name {
            "count" | "count_if" => Fold::Count,
            "sum" | "avg" | "mean" if ty.is_float() => Fold::RealSum,
            "sum" | "avg" | "mean" => Fold::WholeSum,
            "min" => Fold::Least,
            "max" => Fold::Greatest,
            _ => Fold::Spread,
        };
        let is_ranked = matches!(fold, Fold::Least | Fold::Greatest) && ty.is_float();
        Ok((fold, if is_ranked { self.program.add(Op::Rank, &[id], Type::I64) } else { id }, ty))
    }
}
