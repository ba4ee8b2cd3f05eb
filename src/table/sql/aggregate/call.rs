//! Calls of aggregate functions. Their arguments belong to the rows before a window, and their results to the rows
//! after it.

use std::sync::Arc;

use hashbrown::HashMap;
use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList,
    FunctionArguments, Ident, OrderByExpr, OrderBySort,
};

use crate::table::Type;
use crate::table::distinct::Distinct;
use crate::table::program::{Constant, Data, Id, Op, Program, Vector};
use crate::table::sql::{Binder, Kind, Scope, Term};
use crate::table::window::{Aggregation, Counting, Finalizer, Fold, Reader, Reading, SortedValues};
use crate::{Error, Result};

/// What a window's `select` asks of the rows before it.
pub struct Aggregates {
    pub program: Program,
    pub scope: Scope,
    asked: Asked,
}

#[derive(Default)]
struct Asked {
    /// What to keep for each group, and of which nodes.
    folds: Distinct<(Fold, Vec<Id>)>,
    /// Each is an input of the program after the window, from `first_input` on.
    readings: Vec<Reading>,
    /// The places of the readings that can be compared, so that none of them is read twice.
    known: HashMap<(Finalizer, usize, Type), usize>,
    first_input: usize,
}

impl Aggregates {
    /// The results will be inputs of the program after the window, from `first_input` on.
    pub fn new(program: Program, scope: Scope, first_input: usize) -> Self {
        Self { program, scope, asked: Asked { first_input, ..Asked::default() } }
    }

    /// The program before the window, the nodes in it that are the aggregation's operands, and the aggregation.
    pub fn finish(self) -> (Program, Vec<Id>, Aggregation) {
        let Asked { folds, readings, .. } = self.asked;
        let operands = folds.iter().flat_map(|fold| &fold.1).copied().collect();
        (self.program, operands, Aggregation::new(folds.iter().map(|fold| fold.0).collect(), readings))
    }
}

impl Binder<'_> {
    /// Binds a call whose name is an aggregate's. Any `OVER` is the caller's business.
    pub(in crate::table::sql) fn aggregate(&mut self, function: &Function) -> Result<Term> {
        let written = function.name.0[0].as_ident().expect("an aggregate has a plain name");
        let name = written.value.to_lowercase();
        let definition = super::find(&name).expect("the name is an aggregate's");
        let (FunctionArguments::List(list), FunctionArguments::None, 1) =
            (&function.args, &function.parameters, function.name.0.len())
        else {
            return Err(self.error_about(written, format!("`{name}` takes one list of arguments, in brackets")));
        };
        if function.null_treatment.is_some() {
            return Err(self.error_about(written, NULL_TREATMENT));
        }
        let Some(Aggregates { program, scope, asked }) = self.aggregates.as_deref_mut() else {
            let place = if self.text.is_statement() { "the select list or HAVING" } else { "a window's `select`" };
            let message = format!("`{name}` aggregates rows: put it in {place}, and not inside another aggregate");
            return Err(self.error_about(written, message));
        };
        program.source.clone_from(&self.program.source);
        let mut call = Call {
            name: &name,
            is_distinct: list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            order: Vec::new(),
            within_group: Vec::new(),
            after: &mut *self.program,
            before: Binder::within(&self.text, program, scope),
            written,
            args: Vec::new(),
            filter: None,
            asked,
        };
        call.bind_parts(function, list)?;
        let id = definition.bind(&mut call)?;
        if !call.within_group.is_empty() {
            return Err(call.error(format!("`{name}` takes no WITHIN GROUP: put the values among its arguments")));
        }
        Ok(Term { id, kind: Kind::Plain(self.program.ty(id)) })
    }
}

const NULL_TREATMENT: &str = "an aggregate takes no IGNORE NULLS or RESPECT NULLS: write FILTER (WHERE x IS NOT NULL)";

/// One key of an `ORDER BY` inside a call.
#[derive(Clone, Copy)]
pub struct Order {
    pub key: Term,
    pub is_descending: bool,
    pub has_nulls_first: bool,
}

/// Something that is kept of each group.
#[derive(Clone, Copy)]
pub struct Kept(usize);

/// One call, as an [`super::Aggregate`] sees it.
pub struct Call<'a> {
    /// In lower case.
    pub name: &'a str,
    pub is_distinct: bool,
    pub order: Vec<Order>,
    /// An aggregate that has a use for it takes it out.
    pub within_group: Vec<Order>,
    /// The program of the rows after the window.
    pub after: &'a mut Program,
    before: Binder<'a>,
    written: &'a Ident,
    args: Vec<Term>,
    filter: Option<Term>,
    asked: &'a mut Asked,
}

/// The rows before the window.
impl Call<'_> {
    fn bind_parts(&mut self, function: &Function, list: &FunctionArgumentList) -> Result<()> {
        let is_star = matches!(list.args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        for arg in list.args.iter().filter(|_| !is_star) {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg else {
                return Err(self.error(format!("`{}` takes plain arguments, with no names", self.name)));
            };
            self.args.push(self.before.bind(expr)?);
        }
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => self.order = self.bind_order(keys)?,
                FunctionArgumentClause::IgnoreOrRespectNulls(_) => return Err(self.error(NULL_TREATMENT)),
                _ => return Err(self.error(format!("an aggregate takes no `{clause}`: leave it out"))),
            }
        }
        self.within_group = self.bind_order(&function.within_group)?;
        self.filter = function.filter.as_deref().map(|test: &Expr| self.before.bind(test)).transpose()?;
        Ok(())
    }

    fn bind_order(&mut self, keys: &[OrderByExpr]) -> Result<Vec<Order>> {
        let bind = |OrderByExpr { expr, options, with_fill }: &OrderByExpr| {
            if with_fill.is_some() || matches!(options.sort, Some(OrderBySort::Using(_))) {
                return Err(self.error("a key of ORDER BY takes only ASC or DESC, and NULLS FIRST or NULLS LAST"));
            }
            Ok(Order {
                key: self.before.bind(expr)?,
                is_descending: options.sort == Some(OrderBySort::Desc),
                has_nulls_first: options.nulls_first == Some(true),
            })
        };
        keys.iter().map(bind).collect()
    }

    /// An error that points at the function's name.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.before.error_about(self.written, message)
    }

    /// There are none in `count(*)`.
    pub fn has_arguments(&self) -> bool {
        !self.args.is_empty()
    }

    /// `wanted` describes them, for the error if there are more or fewer.
    pub fn arguments<const N: usize>(&self, wanted: &str) -> Result<[Term; N]> {
        self.args[..].try_into().map_err(|_| self.error(format!("`{}` takes {wanted}", self.name)))
    }

    pub fn argument(&self) -> Result<Term> {
        self.arguments("one column or expression").map(|[only]| only)
    }

    /// A decimal counts as an `f64`, and the literal null as any type.
    pub fn require(&self, term: Term, test: fn(Type) -> bool, wanted: &str) -> Result<()> {
        let is_allowed = match term.kind {
            Kind::Plain(ty) => test(ty),
            Kind::Decimal { .. } => test(Type::F64),
            Kind::Null => true,
            Kind::Interval => false,
        };
        if is_allowed { Ok(()) } else { self.before.require(&[term], |_| false, self.name, wanted) }
    }

    /// The value of a term, if it is a constant number.
    pub fn number(&mut self, term: Term) -> Option<f64> {
        let term = term.kind.is_number().then(|| self.before.convert(term, Kind::Plain(Type::F64)).ok())??;
        match self.before.program.constant_at(term.id) {
            Some(&Constant::Float(bits)) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn converted(&mut self, term: Term, ty: Type) -> Result<Term> {
        self.before.convert(term, Kind::Plain(ty))
    }

    /// The constant `true`.
    pub fn every_row(&mut self) -> Term {
        self.before.boolean(true)
    }

    /// The term where the test is true, and null elsewhere.
    pub fn where_true(&mut self, test: Term, term: Term) -> Result<Term> {
        let null = self.before.null();
        self.before.choose(test, term, null)
    }

    pub fn where_null(&mut self, tested: Term, term: Term) -> Result<Term> {
        let is_null = self.before.is_null(tested);
        self.where_true(is_null, term)
    }

    pub fn where_not_null(&mut self, tested: Term, term: Term) -> Result<Term> {
        let is_null = self.before.is_null(tested);
        let null = self.before.null();
        self.before.choose(is_null, null, term)
    }

    /// The node for a fold to take. It is null for the rows that `FILTER` leaves out, which cannot make it fail.
    pub fn operand(&mut self, term: Term) -> Result<Id> {
        let term = self.filter.map_or(Ok(term), |test| self.where_true(test, term))?;
        self.before.stored(term)
    }

    /// The program that operands are nodes of.
    pub fn before(&mut self) -> &mut Program {
        self.before.program
    }

    pub fn ty(&self, operand: Id) -> Type {
        self.before.program.ty(operand)
    }
}

/// What is kept of each group, and the nodes after the window that read it.
impl Call<'_> {
    /// Calls that ask for the same fold of the same operands share it.
    pub fn keep(&mut self, fold: Fold, operands: &[Id]) -> Kept {
        let adds_floats = matches!(fold, Fold::RealSum | Fold::Spread);
        let operands = operands.iter().map(|&id| if adds_floats { id } else { self.before.program.as_key(id) });
        let operands = operands.collect();
        Kept(self.asked.folds.place_of((fold, operands)))
    }

    pub fn read(&mut self, Kept(fold): Kept, finalizer: Finalizer, ty: Type) -> Id {
        let Asked { readings, known, first_input, .. } = &mut *self.asked;
        let place = *known.entry((finalizer, fold, ty)).or_insert_with(|| {
            readings.push(Reading { reader: Reader::Summary(finalizer), fold, ty });
            readings.len() - 1
        });
        self.after.add(Op::Input(*first_input + place), &[], ty)
    }

    /// Keeps an operand's values, with floats as their ranks. `read` appends one result of this type for each group.
    pub fn read_values(
        &mut self,
        operand: Id,
        ty: Type,
        read: impl Fn(&dyn SortedValues, &mut Vector) -> Option<()> + Send + Sync + 'static,
    ) -> Id {
        let Kept(fold) = self.keep(Fold::Values, &[operand]);
        let input = self.asked.first_input + self.asked.readings.len();
        self.asked.readings.push(Reading { reader: Reader::Values(Arc::new(read)), fold, ty });
        self.after.add(Op::Input(input), &[], ty)
    }

    /// One of the operand's own values, which `read` gets in the type that it is kept as.
    pub fn unranked(&mut self, operand: Id, read: impl FnOnce(&mut Self, Type) -> Id) -> Id {
        let ty = self.ty(operand);
        if !ty.is_float() {
            return read(self, ty);
        }
        let rank = read(self, Type::I64);
        self.after.add(Op::Unrank, &[rank], ty)
    }

    /// The value of the last operand that a fold chooses: an extreme, or that of a picked row.
    pub fn chosen(&mut self, fold: Fold, operands: &[Id]) -> Id {
        let kept = self.keep(fold, operands);
        self.unranked(operands[operands.len() - 1], |call, ty| call.read(kept, Finalizer::Value, ty))
    }

    /// A count, a sum or a spread: of the distinct values if the call says so, and else of all.
    pub fn total(&mut self, fold: Fold, operand: Id, finalizer: Finalizer, ty: Type) -> Id {
        if !self.is_distinct {
            let kept = self.keep(fold, &[operand]);
            return self.read(kept, finalizer, ty);
        }
        let from = self.ty(operand);
        self.read_values(operand, ty, move |values, results| match (fold, &mut results.data) {
            (Fold::Count, Data::Int(counts)) => {
                counts.push(values.count(Counting::Distinct) as i64);
                Some(())
            }
            (Fold::Spread, _) => values.moments(from).spread.read(finalizer, results),
            _ => values.moments(from).sum.read(finalizer, results),
        })
    }
}
