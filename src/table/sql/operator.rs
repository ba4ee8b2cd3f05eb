//! SQL's operators.

use sqlparser::ast::BinaryOperator as Sql;

use super::{Binder, Kind, Term};
use crate::Result;
use crate::table::Type;
use crate::table::program::{Op, TextOp};

impl Binder<'_> {
    #[inline(never)]
    pub(super) fn binary(&mut self, operator: &Sql, a: Term, b: Term) -> Result<Term> {
        let name = operator.to_string();
        match operator {
            Sql::Plus => self.arithmetic(Op::Add, &name, a, b),
            Sql::Minus => self.arithmetic(Op::Subtract, &name, a, b),
            Sql::Multiply => self.arithmetic(Op::Multiply, &name, a, b),
            Sql::Modulo => self.arithmetic(Op::Remainder, &name, a, b),
            Sql::DuckIntegerDivide if [a, b].iter().all(|term| term.kind.is(Type::is_integer)) => {
                self.arithmetic(Op::Divide, &name, a, b)
            }
            Sql::Divide | Sql::DuckIntegerDivide => {
                let (ty, args) = self.floats(&[a, b], &name)?;
                Ok(self.node(Op::Divide, &args, ty))
            }
            Sql::Eq | Sql::NotEq => self.compare(Op::Equal, [a, b], *operator == Sql::NotEq),
            Sql::Lt | Sql::GtEq => self.compare(Op::Less, [a, b], *operator == Sql::GtEq),
            Sql::Gt | Sql::LtEq => self.compare(Op::Less, [b, a], *operator == Sql::LtEq),
            Sql::And | Sql::Or => {
                let args = [self.condition(a)?, self.condition(b)?];
                Ok(self.node(if *operator == Sql::And { Op::And } else { Op::Or }, &args, Type::Bool))
            }
            Sql::BitwiseAnd => self.bitwise(Op::BitAnd, &name, a, b),
            Sql::BitwiseOr => self.bitwise(Op::BitOr, &name, a, b),
            Sql::PGBitwiseShiftLeft | Sql::PGBitwiseShiftRight => {
                let Some(bits @ 0..63) = self.integer_literal(b) else {
                    return Err(self.error(format!("`{name}` takes a literal from 0 to 62 on its right")));
                };
                let op = if *operator == Sql::PGBitwiseShiftLeft { Op::Multiply } else { Op::FloorDivide };
                let factor = self.integer(1 << bits);
                self.bitwise(op, &name, a, factor)
            }
            Sql::StringConcat => {
                let terms = [self.convert(a, Kind::Plain(Type::String))?, self.convert(b, Kind::Plain(Type::String))?];
                self.on_text(TextOp::Concat, &name, &terms, Type::String)
            }
            Sql::PGRegexMatch | Sql::PGRegexNotMatch | Sql::PGRegexIMatch | Sql::PGRegexNotIMatch => {
                self.pattern_operator(&name, a, b)
            }
            Sql::BitwiseXor | Sql::PGExp => {
                Err(self.error("`^` differs between dialects: write pow(a, b) or xor(a, b)"))
            }
            _ => Err(self.error(format!("Ringmill has no operator `{name}`: docs/tables.md lists what it has"))),
        }
    }

    pub(super) fn arithmetic(&mut self, op: Op, name: &str, a: Term, b: Term) -> Result<Term> {
        if let Some(kind) = timed(&op, a.kind, b.kind) {
            let args = [a, b].map(|term| self.cast(term.id, kind.held_as()));
            return Ok(Term { kind, ..self.node(op, &args, kind.held_as()) });
        }
        if [a, b].iter().any(|term| matches!(term.kind, Kind::Interval | Kind::Plain(Type::Timestamp))) {
            let a = a.kind;
            let b = b.kind;
            return Err(self.error(format!(
                "{a} {name} {b} has no meaning: move a time by an interval, as in t + INTERVAL 1 HOUR"
            )));
        }
        self.require(&[a, b], Kind::is_number, name, "numbers")?;
        let (kind, args) = match (self.unify(&[a, b])?, a.kind.exact(), b.kind.exact()) {
            ((Kind::Decimal { digits, scale }, args), Some(a_form), Some(b_form)) => {
                let (kind, args) = match op {
                    Op::Multiply => (
                        Kind::decimal(a_form.0 + b_form.0, a_form.1 + b_form.1),
                        vec![self.cast(a.id, Type::I64), self.cast(b.id, Type::I64)],
                    ),
                    _ => (Kind::decimal(digits + 1, scale), args),
                };
                if kind.is(Type::is_float) { (kind, self.floats(&[a, b], name)?.1) } else { (kind, args) }
            }
            (unified, ..) => unified,
        };
        Ok(Term { kind, ..self.node(op, &args, kind.held_as()) })
    }

    pub(super) fn bitwise(&mut self, op: Op, name: &str, a: Term, b: Term) -> Result<Term> {
        self.require(&[a, b], |kind| kind.is(Type::is_integer), name, "integers")?;
        let (kind, args) = self.unify(&[a, b])?;
        Ok(self.node(op, &args, kind.held_as()))
    }

    pub(super) fn compare(&mut self, op: Op, terms: [Term; 2], negated: bool) -> Result<Term> {
        let args = self.unify(&terms)?.1;
        let holds = self.node(op, &args, Type::Bool);
        self.negated(holds, negated)
    }

    /// A term as a condition, or as its opposite.
    pub(super) fn negated(&mut self, term: Term, negated: bool) -> Result<Term> {
        let id = self.condition(term)?;
        Ok(if negated { self.node(Op::Not, &[id], Type::Bool) } else { Term { id, kind: Kind::Plain(Type::Bool) } })
    }

    pub(super) fn negative(&mut self, term: Term) -> Result<Term> {
        self.require(&[term], |kind| kind.is_number() || kind == Kind::Interval, "-", "a number")?;
        let ty = term.kind.held_as();
        let minus_one = if ty.is_float() { self.program.float(-1.0, ty) } else { self.program.int(-1, ty) };
        Ok(Term { kind: term.kind, ..self.node(Op::Multiply, &[term.id, minus_one], ty) })
    }

    pub(super) fn is_null(&mut self, term: Term) -> Term {
        self.node(Op::IsNull, &[term.id], Type::Bool)
    }

    pub(super) fn choose(&mut self, test: Term, yes: Term, no: Term) -> Result<Term> {
        let test = self.condition(test)?;
        let (kind, ids) = self.unify(&[yes, no])?;
        Ok(Term { kind, ..self.node(Op::If, &[test, ids[0], ids[1]], kind.held_as()) })
    }
}

/// The result of arithmetic on times and intervals, if that is what this is.
fn timed(op: &Op, a: Kind, b: Kind) -> Option<Kind> {
    const TIME: Kind = Kind::Plain(Type::Timestamp);
    match (op, a, b) {
        (Op::Add | Op::Subtract, TIME, Kind::Interval) | (Op::Add, Kind::Interval, TIME) => Some(TIME),
        (Op::Subtract, TIME, TIME) | (Op::Add | Op::Subtract, Kind::Interval, Kind::Interval) => Some(Kind::Interval),
        (Op::Multiply, Kind::Interval, n) | (Op::Multiply, n, Kind::Interval) if n.is(Type::is_integer) => {
            Some(Kind::Interval)
        }
        _ => None,
    }
}
