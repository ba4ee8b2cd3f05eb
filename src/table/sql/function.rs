//! SQL's functions of one row.

use std::f64::consts::PI;

use sqlparser::ast::{DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};

use super::aggregate;
use super::window_words::window_usage;
use super::{Binder, Kind, Term, nearest, text};
use crate::Result;
use crate::table::Type;
use crate::table::program::{Math, Op};

const OF_ONE_FLOAT: [(&str, Math); 14] = [
    ("floor", Math::Floor),
    ("ceil", Math::Ceil),
    ("ceiling", Math::Ceil),
    ("sqrt", Math::Sqrt),
    ("exp", Math::Exp),
    ("ln", Math::Ln),
    ("log", Math::Log10),
    ("log10", Math::Log10),
    ("log2", Math::Log2),
    ("sin", Math::Sin),
    ("cos", Math::Cos),
    ("tan", Math::Tan),
    ("asin", Math::Asin),
    ("acos", Math::Acos),
];

const OTHERS: &str = "abs sign round trunc pow power atan atan2 pi degrees radians mod xor isnan isinf isfinite least \
    greatest coalesce ifnull nullif if try strftime time_bucket \
    date_trunc date_part to_timestamp epoch epoch_ms epoch_us epoch_ns year quarter month day dow dayofweek isodow hour minute second";

const CLOCKS: [&str; 2] = ["now()", "current_timestamp"];

fn known_names() -> impl Iterator<Item = &'static str> {
    OF_ONE_FLOAT
        .iter()
        .map(|known| known.0)
        .chain(OTHERS.split(' '))
        .chain(text::NAMES.split(' '))
        .chain(aggregate::names())
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &Function) -> Result<Term> {
        if let (Some(_), Some(name)) = (&function.over, function.name.0[0].as_ident()) {
            let message = if self.text.is_statement() {
                "OVER can stand only in the select list, QUALIFY or ORDER BY: filter on it with QUALIFY, or compute it in a subquery"
            } else {
                "a stage cannot have OVER: write the query as one SELECT, or use a `window` stage"
            };
            return Err(self.error_about(name, message));
        }
        let has_no_arguments = !matches!(&function.args, FunctionArguments::List(list) if !list.args.is_empty());
        if has_no_arguments && CLOCKS.contains(&function.to_string().to_lowercase().as_str()) {
            let now = self.now.map(|id| Term { id, kind: Kind::Plain(Type::Timestamp) });
            return now.ok_or_else(|| {
                self.error(format!(
                    "a result depends on the rows alone, so only the input's `valid` can use `{function}`"
                ))
            });
        }
        let (Some(name), FunctionArguments::List(list)) = (function.name.0[0].as_ident(), &function.args) else {
            return Err(self.error(format!("Ringmill has no `{}`: a result depends on the rows alone", function.name)));
        };
        // Before its arguments, which mean something else if it is meant as an aggregate.
        let lowercase = name.value.to_lowercase();
        if function.name.0.len() == 1 && !known_names().any(|known| known == lowercase) {
            let usage = window_usage(&lowercase).filter(|_| self.text.is_statement());
            return Err(usage.map_or_else(|| self.unknown(name), |usage| self.error_about(name, usage)));
        }
        if aggregate::is_aggregate(&lowercase) {
            return self.aggregate(function);
        }
        let is_plain = function.name.0.len() == 1
            && list.clauses.is_empty()
            && function.within_group.is_empty()
            && matches!(
                (&function.over, &function.null_treatment, &function.parameters),
                (None, None, FunctionArguments::None)
            )
            && list.duplicate_treatment != Some(DuplicateTreatment::Distinct)
            && function.filter.is_none();
        let args: Option<Vec<&Expr>> = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => Some(Vec::new()),
            args => (args.iter())
                .map(|arg| if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg { Some(expr) } else { None })
                .collect(),
        };
        let Some(args) = args.filter(|_| is_plain) else {
            return Err(
                self.error_about(name, "a function takes plain arguments here: docs/tables.md says what each takes")
            );
        };
        let terms = self.bind_all(args)?;
        self.call(name, &terms)
    }

    pub(super) fn call(&mut self, written: &Ident, terms: &[Term]) -> Result<Term> {
        let name = written.value.to_lowercase();
        let name = name.as_str();
        if let ([_], Some((_, math))) = (terms, OF_ONE_FLOAT.iter().find(|(known, _)| *known == name)) {
            return self.math(*math, name, terms);
        }
        let zero = self.integer(0);
        let one = self.integer(1);
        let null = self.null();
        match (name, terms) {
            ("abs", &[x]) if x.kind.is(Type::is_float) => self.math(Math::Abs, name, terms),
            ("abs", &[x]) => {
                let is_negative = self.compare(Op::Less, [x, zero], false)?;
                let negative = self.negative(x)?;
                self.choose(is_negative, negative, x)
            }
            ("sign", &[x]) => {
                let is_nan = self.is_nan(x)?;
                let below = self.compare(Op::Less, [x, zero], false)?;
                let above = self.compare(Op::Less, [zero, x], false)?;
                let sides = [above, below].map(|side| self.cast(side.id, Type::I32));
                let sign = self.node(Op::Subtract, &sides, Type::I32);
                self.choose(is_nan, zero, sign)
            }
            ("trunc", &[x]) if x.kind.is(Type::is_integer) => Ok(x),
            ("trunc", [_]) => self.math(Math::Trunc, name, terms),
            ("round", &[x]) => self.round(x, zero),
            ("round", &[x, places]) => self.round(x, places),
            ("pow" | "power", [_, _]) => self.math(Math::Pow, name, terms),
            ("atan", &[x]) => self.math(Math::Atan2, name, &[x, one]),
            ("atan2", [_, _]) => self.math(Math::Atan2, name, terms),
            ("log", [_, _]) => {
                let (ty, ids) = self.floats(terms, name)?;
                let logs = [ids[1], ids[0]].map(|id| self.program.add(Op::Math(Math::Log10), &[id], ty));
                Ok(self.node(Op::Divide, &logs, ty))
            }
            ("pi", []) => Ok(self.double(PI)),
            ("degrees" | "radians", [_]) => {
                let (ty, ids) = self.floats(terms, name)?;
                let factor = self.program.float(if name == "degrees" { 180.0 / PI } else { PI / 180.0 }, ty);
                Ok(self.node(Op::Multiply, &[ids[0], factor], ty))
            }
            ("mod", &[a, b]) => self.arithmetic(Op::Remainder, name, a, b),
            ("xor", &[a, b]) => self.bitwise(Op::BitXor, name, a, b),
            ("isnan", &[x]) => self.is_nan(x),
            ("isinf" | "isfinite", [_]) => {
                let size = self.math(Math::Abs, name, terms)?;
                let infinity = self.program.float(f64::INFINITY, size.kind.held_as());
                Ok(self.node(if name == "isinf" { Op::Equal } else { Op::Less }, &[size.id, infinity], Type::Bool))
            }
            ("least" | "greatest", [_, ..]) => self.fold(terms, |binder, best, next| {
                let beats =
                    binder.compare(Op::Less, if name == "least" { [next, best] } else { [best, next] }, false)?;
                let is_first = binder.is_null(best);
                Ok(binder.node(Op::Or, &[beats.id, is_first.id], Type::Bool))
            }),
            ("coalesce", [_, ..]) | ("ifnull", [_, _]) => {
                self.fold(terms, |binder, first, _| Ok(binder.is_null(first)))
            }
            ("nullif", &[a, b]) => {
                let equal = self.compare(Op::Equal, [a, b], false)?;
                self.choose(equal, null, a)
            }
            ("if", &[test, yes, no]) => self.choose(test, yes, no),
            ("try", &[x]) => Ok(Term { kind: x.kind, ..self.node(Op::Try, &[x.id], x.kind.held_as()) }),
            _ => match self.text_function(name, terms)? {
                Some(term) => Ok(term),
                None => self.time_function(name, terms)?.ok_or_else(|| {
                    let count = terms.len();
                    self.error_about(
                        written,
                        format!("`{name}` does not take {count} arguments: docs/tables.md says what it takes"),
                    )
                }),
            },
        }
    }

    fn unknown(&self, written: &Ident) -> crate::Error {
        let name = written.value.to_lowercase();
        let message = match nearest(&name, &known_names().collect::<Vec<_>>()) {
            _ if self.text.is_statement() && matches!(name.split('_').next(), Some("tumble" | "hop" | "session")) => {
                super::parsing::WINDOW_ADVICE.into()
            }
            // The nearest name may be another statistic, as `mod` is to `mode`.
            _ if self.aggregates.is_some() => format!(
                "there is no function `{name}`: the aggregates are {}, and docs/tables.md lists the other functions",
                aggregate::names().collect::<Vec<_>>().join(", ")
            ),
            Some(near) => format!("there is no function `{name}`: did you mean `{near}`?"),
            None => format!("there is no function `{name}`: docs/tables.md lists them"),
        };
        self.error_about(written, message)
    }

    /// Goes through the terms, and takes each one for which `replaces` makes a true condition.
    fn fold(&mut self, terms: &[Term], replaces: impl Fn(&mut Self, Term, Term) -> Result<Term>) -> Result<Term> {
        let (kind, ids) = self.unify(terms)?;
        ids[1..].iter().try_fold(Term { id: ids[0], kind }, |held, &id| {
            let test = replaces(self, held, Term { id, kind })?;
            self.choose(test, Term { id, kind }, held)
        })
    }

    fn math(&mut self, math: Math, name: &str, terms: &[Term]) -> Result<Term> {
        let (ty, args) = self.floats(terms, name)?;
        Ok(self.node(Op::Math(math), &args, ty))
    }

    fn is_nan(&mut self, x: Term) -> Result<Term> {
        // No exact number is NaN, and every device has f32 to find that out with.
        let x = if x.kind.exact().is_some() { self.convert(x, Kind::Plain(Type::F32))? } else { x };
        let (ty, ids) = self.floats(&[x], "isnan")?;
        let nan = self.program.float(f64::NAN, ty);
        Ok(self.node(Op::Equal, &[ids[0], nan], Type::Bool))
    }

    fn round(&mut self, x: Term, places: Term) -> Result<Term> {
        let Some(places @ -9..=15) = self.integer_literal(places) else {
            return Err(self.error("`round` takes a literal from -9 to 15 as its number of places"));
        };
        let Some((_, scale)) = x.kind.exact() else {
            let step = self.integer(10i64.pow(places.unsigned_abs() as u32) * if places < 0 { -1 } else { 1 });
            return self.math(Math::Round, "round", &[x, step]);
        };
        let step = 10i64.pow((i64::from(scale) - places).clamp(0, 18) as u32);
        let wide = self.cast(x.id, Type::I64);
        let args = [self.rounding_division(wide, step), self.program.int(step, Type::I64)];
        let rounded = self.program.add(Op::Multiply, &args, Type::I64);
        Ok(Term { id: self.cast(rounded, x.kind.held_as()), kind: x.kind })
    }
}
