//! SQL's functions of text.

use sqlparser::ast::{Expr, Ident, TrimWhereField};

use super::{Binder, Kind, Term};
use crate::table::Type;
use crate::table::program::{Constant, Id, Op, TextOp};
use crate::{Error, Result};

pub const NAMES: &str = "lower upper trim ltrim rtrim length substring substr left right concat starts_with ends_with \
    contains strpos instr position split_part replace regexp_matches regexp_full_match regexp_extract regexp_replace";

pub const TEXT: Kind = Kind::Plain(Type::String);

impl Binder<'_> {
    /// For an operation that takes bytes as well.
    pub(super) fn on_text(&mut self, op: TextOp, name: &str, terms: &[Term], result: Type) -> Result<Term> {
        self.require(terms, |kind| kind.is(Type::is_text), name, "text")?;
        let has_bytes = terms.iter().any(|term| term.kind == Kind::Plain(Type::Bytes));
        let kind = Kind::Plain(if has_bytes && result != Type::String { Type::Bytes } else { Type::String });
        let args = terms.iter().map(|&term| Ok(self.convert(term, kind)?.id)).collect::<Result<Vec<_>>>()?;
        Ok(self.node(Op::Text(op), &args, result))
    }

    pub(super) fn strings(&mut self, name: &str, terms: &[Term]) -> Result<Vec<Id>> {
        self.require(terms, |kind| kind == TEXT, name, "text")?;
        terms.iter().map(|&term| Ok(self.convert(term, TEXT)?.id)).collect()
    }

    /// For an operation that takes texts and then integers, and gives a text.
    fn on_counted(&mut self, op: TextOp, name: &str, texts: &[Term], counts: &[Term]) -> Result<Term> {
        let mut args = self.strings(name, texts)?;
        self.require(counts, |kind| kind.is(Type::is_integer), name, "integers after its text")?;
        args.extend(counts.iter().map(|count| count.id));
        Ok(self.node(Op::Text(op), &args, Type::String))
    }

    /// The text of an argument that has to be the same for all rows, or `None` if it is null.
    pub(super) fn fixed_text(&self, term: Term, name: &str, what: &str) -> Result<Option<String>> {
        match self.program.constant_at(term.id) {
            Some(Constant::Null) => Ok(None),
            Some(Constant::Text(text)) => Ok(Some(String::from_utf8_lossy(text).into())),
            _ => Err(self.error_at_word(name, format!("`{name}` takes its {what} as a text in single quotes"))),
        }
    }

    /// Terms do not know their places, so this points at the first place where the word is written.
    pub(super) fn error_at_word(&self, word: &str, message: impl Into<String>) -> Error {
        let start = self.text.find(word).or_else(|| self.text.to_ascii_lowercase().find(word));
        match start {
            Some(start) => self.text.error_at(start..start + word.len(), message),
            None => self.error(message),
        }
    }

    pub(super) fn error_at_literal(&self, text: &str, message: impl Into<String>) -> Error {
        self.error_at_word(&format!("'{}'", text.replace('\'', "''")), message)
    }

    /// The functions that have a syntax of their own.
    pub(super) fn text_form(&mut self, form: &Expr) -> Result<Term> {
        match form {
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                let terms = self.bind_all([&**expr].into_iter().chain(characters))?;
                self.call(&Ident::new(name), &terms)
            }
            Expr::Substring { expr, substring_from: from, substring_for: count, .. } => {
                let mut terms =
                    self.bind_all([Some(&**expr), from.as_deref(), count.as_deref()].into_iter().flatten())?;
                if from.is_none() && count.is_some() {
                    terms.insert(1, self.integer(1));
                }
                self.call(&Ident::new("substring"), &terms)
            }
            Expr::Position { expr: part, r#in: text } => {
                let terms = self.bind_all([&**text, part])?;
                self.call(&Ident::new("position"), &terms)
            }
            Expr::SimilarTo { negated, expr: text, pattern, escape_char: None } => {
                let terms = self.bind_all([&**text, pattern])?;
                let matches = self.call(&Ident::new("regexp_full_match"), &terms)?;
                self.negated(matches, *negated)
            }
            _ => Err(self.error_at_word("escape", "SIMILAR TO takes no ESCAPE: put `\\` before a plain sign")),
        }
    }

    /// `None` if there is no such function of so many arguments.
    pub(super) fn text_function(&mut self, name: &str, terms: &[Term]) -> Result<Option<Term>> {
        let term = match (name, terms) {
            ("lower", [_]) => self.on_text(TextOp::Lower, name, terms, Type::String)?,
            ("upper", [_]) => self.on_text(TextOp::Upper, name, terms, Type::String)?,
            ("trim" | "ltrim" | "rtrim", [_] | [_, _]) => {
                self.on_text(TextOp::Trim { start: name != "rtrim", end: name != "ltrim" }, name, terms, Type::String)?
            }
            ("length", [_]) => self.on_text(TextOp::Length, name, terms, Type::I64)?,
            ("starts_with", [_, _]) => self.on_text(TextOp::StartsWith, name, terms, Type::Bool)?,
            ("ends_with", [_, _]) => self.on_text(TextOp::EndsWith, name, terms, Type::Bool)?,
            ("contains", [_, _]) => self.on_text(TextOp::Contains, name, terms, Type::Bool)?,
            ("strpos" | "instr" | "position", [_, _]) => {
                let args = self.strings(name, terms)?;
                self.node(Op::Text(TextOp::Position), &args, Type::I64)
            }
            ("substring" | "substr", &[text, from]) => {
                let all = self.integer(i64::MAX);
                self.on_counted(TextOp::Substring, name, &[text], &[from, all])?
            }
            ("substring" | "substr", &[text, from, count]) => {
                self.on_counted(TextOp::Substring, name, &[text], &[from, count])?
            }
            ("left", &[text, count]) => self.on_counted(TextOp::Left, name, &[text], &[count])?,
            ("right", &[text, count]) => self.on_counted(TextOp::Right, name, &[text], &[count])?,
            ("split_part", &[text, separator, number]) => {
                self.on_counted(TextOp::SplitPart, name, &[text, separator], &[number])?
            }
            ("replace", [_, _, _]) => self.on_counted(TextOp::Replace, name, terms, &[])?,
            ("concat", [_, ..]) => {
                let nothing = self.constant(Constant::Text(Vec::new()), TEXT);
                terms.iter().try_fold(nothing, |whole, &part| {
                    let part = self.convert(part, TEXT)?;
                    let part = self.call(&Ident::new("coalesce"), &[part, nothing])?;
                    self.on_text(TextOp::Concat, name, &[whole, part], Type::String)
                })?
            }
            _ => return self.pattern_function(name, terms),
        };
        Ok(Some(term))
    }
}
