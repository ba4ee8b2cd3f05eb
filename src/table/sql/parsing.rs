//! SQL as its user wrote it: parses it within limits, and makes errors that point into it.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::ast::Spanned;
use sqlparser::dialect::DuckDbDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::as_of::mark_as_of;
use super::window_words::adapt_windows;
use crate::error::{Excerpt, ensure, error, look_alike};
use crate::limits::{MAX_SQL_BYTES, MAX_SQL_NESTING, MAX_SQL_TERMS, MAX_STATEMENT_TERMS};
use crate::{Error, Result};

/// For the ways in which other engines write windows.
pub const WINDOW_ADVICE: &str = "windows stand in FROM, and give the columns window_start and window_end: write \
                                 FROM TUMBLE(input, ts, INTERVAL 1 MINUTE) GROUP BY window_start, or the same with HOP or SESSION";

/// One expression of a stage, or a whole statement. Cheap to clone.
#[derive(Clone)]
pub struct Text {
    text: Arc<str>,
    is_statement: bool,
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Text {
    pub fn expression(text: &str) -> Self {
        Self { text: text.into(), is_statement: false }
    }

    pub fn statement(text: &str) -> Self {
        Self { text: text.into(), is_statement: true }
    }

    pub fn is_statement(&self) -> bool {
        self.is_statement
    }

    fn tokens(&self) -> Result<Vec<TokenWithSpan>> {
        let (what, most, remedy) = if self.is_statement {
            ("a statement", MAX_STATEMENT_TERMS, "JOIN a source in place of a long list")
        } else {
            ("an expression", MAX_SQL_TERMS, "use a lookup")
        };
        ensure!(
            self.len() <= MAX_SQL_BYTES,
            Pipeline,
            "{what} has at most {} MiB of text: {remedy}",
            MAX_SQL_BYTES >> 20
        );
        let tokens = Tokenizer::new(&DuckDbDialect {}, self)
            .tokenize_with_location()
            .map_err(|cause| self.error_at(self.offset(cause.location)..self.len(), cause.message))?;
        let is_term = |token: &Token| {
            !matches!(token, Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
        };
        if tokens.iter().filter(|token| is_term(&token.token)).count() > most {
            return Err(self.error(format!("{what} has at most {most} names and operators: {remedy}")));
        }
        Ok(tokens)
    }

    /// The parser's own message would not name the cause of these.
    fn foreign(&self, pair: &[TokenWithSpan]) -> Option<Error> {
        let message = match (&pair[0].token, &pair[1].token) {
            (Token::Char(found), _) => {
                format!(
                    "this character is U+{:04X}, which SQL does not take here: {}",
                    u32::from(*found),
                    look_alike(*found)?
                )
            }
            (Token::Word(word), Token::LParen) if word.keyword == Keyword::TABLE => WINDOW_ADVICE.into(),
            _ => return None,
        };
        Some(self.error_in(pair[0].span, message))
    }

    /// The words with one space between them, and no comments.
    pub fn words(&self) -> Result<String> {
        let is_word = |token: &TokenWithSpan| !matches!(token.token, Token::Whitespace(_) | Token::SemiColon);
        let words: Vec<_> = self.tokens()?.into_iter().filter(is_word).map(|token| spelling(token.token)).collect();
        Ok(words.join(" "))
    }

    pub fn parse<T>(&self, rule: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>) -> Result<T> {
        let parser = Parser::new(&DuckDbDialect {}).with_recursion_limit(MAX_SQL_NESTING);
        let mut tokens = self.tokens()?;
        if self.is_statement {
            mark_as_of(&mut tokens).map_err(|(span, message)| self.error_in(span, message))?;
            adapt_windows(&mut tokens).map_err(|(span, message)| self.error_in(span, message))?;
        }
        let mut parser = parser.with_tokens_with_locations(with_tests_as_arguments(tokens));
        let parsed = rule(&mut parser).map_err(|cause| self.syntax_error(cause))?;
        while self.is_statement && parser.consume_token(&Token::SemiColon) {}
        let rest = parser.peek_token();
        let message = match rest.token {
            Token::EOF => return Ok(parsed),
            _ if self.is_statement => format!("the statement should end before `{rest}`: a query is one SELECT"),
            _ => format!("the expression should end before `{rest}`: give each expression a string of its own"),
        };
        Err(self.error_in(rest.span, message))
    }

    fn syntax_error(&self, cause: ParserError) -> Error {
        if let Some(error) = self.tokens().unwrap_or_default().windows(2).find_map(|pair| self.foreign(pair)) {
            return error;
        }
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = cause else {
            return self.too_deep();
        };
        let located = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some((message, self.offset(Location::new(line.parse().ok()?, column.parse().ok()?))))
        });
        let (message, at) = located.unwrap_or((&message, self.len()));
        let message =
            message.replace("Expected:", "expected").replace("found: EOF", "found the end").replace("found:", "found");
        self.error_at(at..self.ceil_char_boundary(at + 1), format!("this is not SQL: {message}"))
    }

    pub fn too_deep(&self) -> Error {
        let remedy = if self.is_statement { "WITH" } else { "an earlier `map`" };
        self.error(format!("it is nested over {MAX_SQL_NESTING} deep: compute a part in {remedy}"))
    }

    fn offset(&self, location: Location) -> usize {
        let line: usize = self.split_inclusive('\n').take(location.line.saturating_sub(1) as usize).map(str::len).sum();
        let column = self[line..].char_indices().nth(location.column.saturating_sub(1) as usize);
        column.map_or(self.len(), |(at, _)| line + at)
    }

    pub fn error_at(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        error!(Pipeline, "{}", message.into()).at(self.excerpt(span))
    }

    fn excerpt(&self, span: Range<usize>) -> Excerpt {
        Excerpt { origin: "SQL".into(), text: self.text.clone(), span, label: String::new() }
    }

    fn range(&self, span: Span) -> Range<usize> {
        if span == Span::empty() { 0..self.len() } else { self.offset(span.start)..self.offset(span.end) }
    }

    /// About all of the text.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(0..self.len(), message)
    }

    pub fn error_in(&self, span: Span, message: impl Into<String>) -> Error {
        self.error_at(self.range(span), message)
    }

    /// The parser keeps no place for most keywords. This finds the first such word from a place on.
    pub fn error_at_word(&self, word: &str, from: Location, message: impl Into<String>) -> Error {
        let is_it =
            |token: &TokenWithSpan| token.span.start >= from && token.token.to_string().eq_ignore_ascii_case(word);
        let found = self.tokens().unwrap_or_default().into_iter().find(is_it);
        self.error_in(found.map_or(Span::empty(), |token| token.span), message)
    }

    /// Makes an error about a whole statement, or about no text, point at this part.
    #[cold]
    pub fn narrowed(&self, error: Error, part: &impl Spanned) -> Error {
        if self.is_statement && error.excerpt().is_none_or(|excerpt| excerpt.span == (0..self.len())) {
            error.at(self.excerpt(self.range(part.span())))
        } else {
            error
        }
    }
}

/// The parser would take `f(a = 1)` for an argument whose name is `a`. It reads `==` as a test anywhere.
fn with_tests_as_arguments(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut began_argument = [false; 2];
    for TokenWithSpan { token, .. } in tokens.iter_mut().filter(|own| !matches!(own.token, Token::Whitespace(_))) {
        if *token == Token::Eq && began_argument[0] {
            *token = Token::DoubleEq;
        }
        let begins = match token {
            Token::Word(word) => matches!(word.keyword, Keyword::DISTINCT | Keyword::ALL),
            token => matches!(token, Token::LParen | Token::Comma),
        };
        began_argument = [began_argument[1], begins];
    }
    tokens
}

/// Snapshots keep this, so that of quoted text does not go by the parser's own way to show it.
fn spelling(token: Token) -> String {
    match token {
        Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
        Token::Word(word) if word.quote_style.is_some() => format!("\"{}\"", word.value.replace('"', "\"\"")),
        token => token.to_string(),
    }
}
