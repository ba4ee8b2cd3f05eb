//! SQL's functions of regular expressions.

use std::sync::Arc;

use super::text::TEXT;
use super::{Binder, Kind, Term};
use crate::Result;
use crate::table::Type;
use crate::table::program::{Constant, Op, Pattern, PatternOptions, TextOp};

impl Binder<'_> {
    /// `~` and `~*`, which ignores case, and their opposites `!~` and `!~*`.
    pub(super) fn pattern_operator(&mut self, name: &str, text: Term, pattern: Term) -> Result<Term> {
        let options = PatternOptions { ignores_case: name.ends_with('*'), ..PatternOptions::default() };
        let op = self.pattern(name, pattern, options)?.map(TextOp::Matches);
        let matches = self.on_pattern(op, name, &[text], Type::Bool)?;
        self.negated(matches, name.starts_with('!'))
    }

    /// `None` if there is no such function of so many arguments.
    pub(super) fn pattern_function(&mut self, name: &str, terms: &[Term]) -> Result<Option<Term>> {
        let term = match (name, terms) {
            ("regexp_matches" | "regexp_full_match", &[text, pattern, ref letters @ ..]) if letters.len() <= 1 => {
                let options = self.options(name, letters.first())?;
                let op = self.pattern(name, pattern, options)?.map(TextOp::Matches);
                self.on_pattern(op, name, &[text], Type::Bool)?
            }
            ("regexp_extract", &[text, pattern, ref rest @ ..]) if rest.len() <= 2 => {
                let (group, letters) = match rest {
                    [letters] if letters.kind == TEXT => (None, Some(letters)),
                    _ => (rest.first(), rest.get(1)),
                };
                let Some(group @ 0..=9) = group.map_or(Some(0), |&group| self.integer_literal(group)) else {
                    return Err(self.error_at_word(name, format!("`{name}` takes a literal from 0 to 9 as its group")));
                };
                let options = self.options(name, letters)?;
                let op = self.pattern(name, pattern, options)?.map(|pattern| TextOp::Extract(pattern, group as usize));
                self.on_pattern(op, name, &[text], Type::String)?
            }
            ("regexp_replace", &[text, pattern, replacement, ref letters @ ..]) if letters.len() <= 1 => {
                let options = self.options(name, letters.first())?;
                let pattern = self.pattern(name, pattern, options)?;
                if let Some(pattern) = &pattern {
                    self.check_replacement(pattern, replacement)?;
                }
                self.on_pattern(pattern.map(TextOp::Rewrite), name, &[text, replacement], Type::String)?
            }
            _ => return Ok(None),
        };
        Ok(Some(term))
    }

    /// There is no operation if the pattern is null.
    fn on_pattern(&mut self, op: Option<TextOp>, name: &str, terms: &[Term], result: Type) -> Result<Term> {
        let args = self.strings(name, terms)?;
        Ok(match op {
            Some(op) => self.node(Op::Text(op), &args, result),
            None => self.constant(Constant::Null, Kind::Plain(result)),
        })
    }

    fn pattern(&self, name: &str, term: Term, options: PatternOptions) -> Result<Option<Arc<Pattern>>> {
        let Some(written) = self.fixed_text(term, name, "pattern")? else { return Ok(None) };
        let pattern = Pattern::new(&written, options).map_err(|message| self.error_at_literal(&written, message))?;
        Ok(Some(pattern.into()))
    }

    fn options(&self, name: &str, letters: Option<&Term>) -> Result<PatternOptions> {
        let mut options = PatternOptions { is_whole: name == "regexp_full_match", ..PatternOptions::default() };
        let letters = letters.map_or(Ok(None), |&letters| self.fixed_text(letters, name, "options"))?;
        let letters = letters.unwrap_or_default();
        for letter in letters.chars().filter(|letter| !letter.is_ascii_whitespace()) {
            match letter {
                'c' | 'i' => options.ignores_case = letter == 'i',
                'l' => options.is_literal = true,
                'm' | 'n' | 'p' | 's' => options.dot_takes_line_ends = letter == 's',
                'g' if name == "regexp_replace" => options.is_global = true,
                'k' if name == "regexp_extract" => options.keeps_unmatched = true,
                _ => {
                    let message = format!(
                        "`{name}` has no option `{letter}`: i ignores case, s lets `.` match a line end, l takes the \
                         pattern as plain text, g makes regexp_replace replace all matches, and k makes regexp_extract \
                         keep a text that has none"
                    );
                    return Err(self.error_at_literal(&letters, message));
                }
            }
        }
        Ok(options)
    }

    /// One that differs from row to row can only be checked in each row.
    fn check_replacement(&self, pattern: &Pattern, term: Term) -> Result<()> {
        let Some(Constant::Text(text)) = self.program.constant_at(term.id) else { return Ok(()) };
        let text = String::from_utf8_lossy(text);
        if pattern.accepts(&text) {
            return Ok(());
        }
        let message =
            r"in a replacement, `\` comes before the number of a group that the pattern has: write \\ for a plain one";
        Err(self.error_at_literal(&text, message))
    }
}
