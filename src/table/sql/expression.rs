//! SQL's forms of expression.

use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DataType, DateTimeField, Expr, Ident, InTarget, UnaryOperator,
    Value,
};

use super::{Binder, Kind, Term};
use crate::Result;
use crate::limits::MAX_SQL_NESTING;
use crate::table::Type;
use crate::table::program::{Constant, Id, Op, TextOp};

/// An `IN` with more constants than this looks them up in a hash table.
const COMPARED_CONSTANTS: usize = 8;

pub const SUBQUERY_ADVICE: &str = "a subquery can stand only in FROM or WITH: put it there, and JOIN it";

pub fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { target: InTarget::Subquery(_), .. })
}

impl Binder<'_> {
    pub(super) fn bind_all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Term>> {
        exprs.into_iter().map(|expr| self.bind(expr)).collect()
    }

    fn call_on(&mut self, name: &str, args: &[&Expr]) -> Result<Term> {
        let terms = self.bind_all(args.iter().copied())?;
        self.call(&Ident::new(name), &terms)
    }

    /// Long chains of operators are usual, so this frame is kept small and they do not count as nesting.
    pub(super) fn bind(&mut self, expr: &Expr) -> Result<Term> {
        if let Some(id) = self.scope.computed(expr) {
            return Ok(self.term_of(id));
        }
        let term = match expr {
            Expr::BinaryOp { left, op, right } => {
                let left = self.bind(left)?;
                let right = self.bind(right)?;
                self.binary(op, left, right)
            }
            _ if self.depth == MAX_SQL_NESTING => Err(self.too_deep()),
            _ => {
                self.depth += 1;
                let term = self.form(expr);
                self.depth -= 1;
                term
            }
        };
        term.map_err(|error| self.text.narrowed(error, expr))
    }

    #[inline(never)]
    fn form(&mut self, expr: &Expr) -> Result<Term> {
        const PLAIN: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match expr {
            Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => self.bind(inner),
            Expr::Identifier(name) => self.column(std::slice::from_ref(name)),
            Expr::Value(value) => self.literal(&value.value),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                if let Expr::Value(value) = &**expr
                    && let Value::Number(digits, _) = &value.value
                {
                    return self.number(&format!("-{digits}"));
                }
                let term = self.bind(expr)?;
                self.negative(term)
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                let term = self.bind(expr)?;
                self.negated(term, true)
            }
            Expr::IsNull(inner) | Expr::IsUnknown(inner) | Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => {
                let term = self.bind(inner)?;
                let is_null = self.is_null(term);
                self.negated(is_null, matches!(expr, Expr::IsNotNull(_) | Expr::IsNotUnknown(_)))
            }
            Expr::IsTrue(inner) | Expr::IsNotTrue(inner) | Expr::IsFalse(inner) | Expr::IsNotFalse(inner) => {
                let term = self.bind(inner)?;
                let tested = self.negated(term, matches!(expr, Expr::IsFalse(_) | Expr::IsNotFalse(_)))?;
                let holds = matches!(expr, Expr::IsTrue(_) | Expr::IsFalse(_));
                let yes = self.boolean(holds);
                let no = self.boolean(!holds);
                self.choose(tested, yes, no)
            }
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => {
                let a = self.bind(a)?;
                let b = self.bind(b)?;
                let equal = self.binary(&BinaryOperator::Eq, a, b)?;
                let nulls = [self.is_null(a).id, self.is_null(b).id];
                let both_null = self.node(Op::And, &nulls, Type::Bool);
                let same = self.call(&Ident::new("coalesce"), &[equal, both_null])?;
                self.negated(same, matches!(expr, Expr::IsDistinctFrom(..)))
            }
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                let terms = self.bind_all([&**expr].into_iter().chain(list))?;
                let ids = self.unify(&terms)?.1;
                let any = self.is_among(ids[0], &ids[1..])?;
                self.negated(any, *negated)
            }
            Expr::Between { expr, negated, low, high } => {
                let terms = self.bind_all([&**expr, low, high])?;
                let ids = self.unify(&terms)?.1;
                let beyond =
                    [[ids[0], ids[1]], [ids[2], ids[0]]].map(|args| self.program.add(Op::Less, &args, Type::Bool));
                let outside = self.node(Op::Or, &beyond, Type::Bool);
                self.negated(outside, !negated)
            }
            Expr::Like { negated, any: false, expr: text, pattern, escape_char: None }
            | Expr::ILike { negated, any: false, expr: text, pattern, escape_char: None } => {
                let mut terms = self.bind_all([&**text, pattern])?;
                for term in terms.iter_mut().filter(|_| matches!(expr, Expr::ILike { .. })) {
                    *term = self.call(&Ident::new("lower"), &[*term])?;
                }
                let like = self.on_text(TextOp::Like, "LIKE", &terms, Type::Bool)?;
                self.negated(like, *negated)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Cast { kind, expr, data_type, format: None } => {
                let term = self.bind(expr)?;
                self.explicit_cast(term, data_type, matches!(kind, CastKind::TryCast | CastKind::SafeCast))
            }
            Expr::TypedString(typed) => {
                let term = self.literal(&typed.value.value)?;
                self.explicit_cast(term, &typed.data_type, false)
            }
            Expr::Interval(interval) => self.interval(interval),
            Expr::Extract { field, expr, .. } => {
                let time = self.bind(expr)?;
                self.time_part(field.to_string().trim_matches('\''), time)
            }
            Expr::Floor { expr, field: PLAIN } => self.call_on("floor", &[expr]),
            Expr::Ceil { expr, field: PLAIN } => self.call_on("ceil", &[expr]),
            Expr::Trim { .. } | Expr::Substring { .. } | Expr::Position { .. } | Expr::SimilarTo { .. } => {
                self.text_form(expr)
            }
            Expr::Function(function) => self.function(function),
            Expr::CompoundIdentifier(names) => self.column(names),
            _ if is_subquery(expr) && self.text.is_statement() => Err(self.error(SUBQUERY_ADVICE)),
            _ => Err(self.error("part of this is SQL that Ringmill does not have: docs/tables.md lists what it has")),
        }
    }

    fn is_among(&mut self, id: Id, items: &[Id]) -> Result<Term> {
        let is_listed = |&item: &Id| self.program.constant_at(item).is_some_and(|value| *value != Constant::Null);
        let (mut listed, mut compared): (Vec<Id>, Vec<Id>) = items.iter().copied().partition(is_listed);
        let mut any = self.boolean(false);
        if listed.len() > COMPARED_CONSTANTS {
            let found = self.program.find_among(id, &listed);
            let is_null = self.node(Op::IsNull, &[id], Type::Bool);
            let null = self.null();
            let is_missing = self.node(Op::IsNull, &[found], Type::Bool);
            let is_found = self.negated(is_missing, true)?;
            any = self.choose(is_null, null, is_found)?;
        } else {
            compared.append(&mut listed);
        }
        Ok(compared.into_iter().fold(any, |any, item| {
            let equal = self.program.add(Op::Equal, &[id, item], Type::Bool);
            self.node(Op::Or, &[any.id, equal], Type::Bool)
        }))
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> Result<Term> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let mut results = self.bind_all(branches.iter().map(|branch| &branch.result).chain(otherwise))?;
        results.extend(otherwise.is_none().then(|| self.null()));
        let (kind, results) = self.unify(&results)?;
        let mut chosen = Term { id: results[branches.len()], kind };
        for (branch, &id) in branches.iter().zip(&results).rev() {
            let mut test = self.bind(&branch.condition)?;
            if let Some(operand) = operand {
                test = self.binary(&BinaryOperator::Eq, operand, test)?;
            }
            chosen = self.choose(test, Term { id, kind }, chosen)?;
        }
        Ok(chosen)
    }

    fn explicit_cast(&mut self, term: Term, name: &DataType, or_null: bool) -> Result<Term> {
        if *name == DataType::Date {
            let time = self.convert(term, Kind::Plain(Type::Timestamp))?;
            return self.truncated("day", time);
        }
        let ty = self.named_type(name)?;
        let id = if or_null && term.kind == Kind::Plain(Type::String) {
            self.cast(term.id, ty)
        } else {
            self.convert(term, Kind::Plain(ty))?.id
        };
        if !or_null {
            return Ok(Term { id, kind: Kind::Plain(ty) });
        }
        // Only the cast's own failure becomes a null: asking whether the operand is one lets its faults through.
        let is_null = self.is_null(term);
        let null = self.null();
        let tried = self.node(Op::Try, &[id], ty);
        self.choose(is_null, null, tried)
    }
}
