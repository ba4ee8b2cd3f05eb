//! Turns SQL text into nodes of a [`Program`], with DuckDB's rules for types.

mod aggregate;
mod as_of;
mod coerce;
mod column;
mod expression;
mod function;
mod grouper;
mod literal;
mod operator;
mod parsing;
mod pattern;
mod statement;
mod text;
mod time;
mod window_words;

pub use aggregate::Aggregates;
pub use coerce::Term;
pub use grouper::Grouper;
pub use statement::{parse, plan};

use sqlparser::ast::{Expr, Ident, SelectItem, WildcardAdditionalOptions};
use sqlparser::parser::Parser;

use super::Type;
use super::program::{Id, Op, Program};
use super::scope::{Scope, nearest};
use crate::{Error, Result};
use coerce::Kind;
use parsing::Text;

/// Binds one piece of SQL.
pub struct Binder<'a> {
    program: &'a mut Program,
    scope: &'a Scope,
    text: Text,
    depth: usize,
    /// Present in a window's `select`.
    aggregates: Option<&'a mut Aggregates>,
    /// The wall clock, where the text may read it.
    now: Option<Id>,
    /// What each alias that was met stands for; `None` while that is being worked out.
    aliases: Vec<(&'a str, Option<Term>)>,
}

impl<'a> Binder<'a> {
    pub fn new(text: &str, program: &'a mut Program, scope: &'a Scope) -> Self {
        program.source = text.trim().into();
        Self::within(&Text::expression(text), program, scope)
    }

    /// For parts of a text that has been parsed already.
    fn within(text: &Text, program: &'a mut Program, scope: &'a Scope) -> Self {
        Self { program, scope, text: text.clone(), depth: 0, aggregates: None, now: None, aliases: Vec::new() }
    }

    pub fn aggregating(self, aggregates: &'a mut Aggregates) -> Self {
        Self { aggregates: Some(aggregates), ..self }
    }

    pub fn with_clock(self, now: Id) -> Self {
        Self { now: Some(now), ..self }
    }

    /// The text as a condition.
    pub fn predicate(mut self) -> Result<Id> {
        let expr = self.text.parse(Parser::parse_expr)?;
        let term = self.bind(&expr)?;
        self.condition(term)
    }

    /// The text as `expr`, `expr AS name` or `*`.
    pub fn columns(mut self) -> Result<Vec<(String, Id)>> {
        let (name, expr) = match self.text.parse(Parser::parse_select_item)? {
            SelectItem::Wildcard(options) if options == WildcardAdditionalOptions::default() => {
                return Ok(self.scope.columns().to_vec());
            }
            SelectItem::ExprWithAlias { expr, alias } => (alias.value, expr),
            SelectItem::UnnamedExpr(Expr::Identifier(column)) => (column.value.clone(), Expr::Identifier(column)),
            SelectItem::UnnamedExpr(expr) => (self.text.trim().into(), expr),
            _ => return Err(self.error("write `expression AS name`, a column's name, or a plain `*`")),
        };
        let term = self.bind(&expr)?;
        Ok(vec![(name, self.stored(term)?)])
    }

    /// Part of a statement, as a column.
    fn value(&mut self, expr: &Expr) -> Result<Id> {
        self.program.source = expr.to_string();
        let term = self.bind(expr)?;
        self.stored(term).map_err(|error| self.text.narrowed(error, expr))
    }

    /// Part of a statement, as a condition.
    fn test(&mut self, expr: &Expr) -> Result<Id> {
        self.program.source = expr.to_string();
        let term = self.bind(expr)?;
        self.condition(term).map_err(|error| self.text.narrowed(error, expr))
    }

    fn too_deep(&self) -> Error {
        self.text.too_deep()
    }

    fn error(&self, message: impl Into<String>) -> Error {
        self.text.error(message)
    }

    fn error_about(&self, name: &Ident, message: impl Into<String>) -> Error {
        self.text.error_in(name.span, message)
    }

    fn node(&mut self, op: Op, args: &[Id], ty: Type) -> Term {
        Term { id: self.program.add(op, args, ty), kind: Kind::Plain(ty) }
    }
}
