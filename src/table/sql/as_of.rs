//! The forms of `ASOF` that the parser does not know.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Whitespace};

pub const AS_OF_FORM: &str = "a ASOF JOIN b MATCH_CONDITION (a.ts >= b.ts) ON a.key = b.key";

/// Rewrites `ASOF LEFT [OUTER] JOIN` as `GLOBAL ASOF JOIN`, which the parser takes and marks, and refuses an `ASOF JOIN`
/// that has no `MATCH_CONDITION`.
pub fn mark_as_of(tokens: &mut [TokenWithSpan]) -> Result<(), (Span, String)> {
    let keyword = |token: &TokenWithSpan| match &token.token {
        Token::Word(word) if word.quote_style.is_none() => word.keyword,
        _ => Keyword::NoKeyword,
    };
    let words: Vec<usize> = (0..tokens.len()).filter(|&at| !matches!(tokens[at].token, Token::Whitespace(_))).collect();
    let keywords: Vec<Keyword> = words.iter().map(|&at| keyword(&tokens[at])).collect();
    let mut unmatched = Vec::new();
    for place in 0..words.len() {
        let span = tokens[words[place]].span;
        let rewritten: &[&str] = match keywords[place..] {
            [Keyword::GLOBAL, Keyword::ASOF, ..] => return Err((span, "a join cannot be GLOBAL: leave it out".into())),
            [Keyword::MATCH_CONDITION, ..] => {
                unmatched.pop();
                continue;
            }
            [Keyword::ASOF, Keyword::JOIN, ..] => &[],
            [Keyword::ASOF, Keyword::INNER, Keyword::JOIN, ..] => &["ASOF", ""],
            [Keyword::ASOF, Keyword::LEFT, Keyword::JOIN, ..] => &["GLOBAL", "ASOF"],
            [Keyword::ASOF, Keyword::LEFT, Keyword::OUTER, Keyword::JOIN, ..] => &["GLOBAL", "ASOF", ""],
            [Keyword::ASOF, Keyword::RIGHT | Keyword::FULL | Keyword::SEMI | Keyword::ANTI, ..] => {
                return Err((span, "an as-of join is inner or left: write ASOF JOIN or ASOF LEFT JOIN".into()));
            }
            _ => continue,
        };
        unmatched.push(span);
        for (&at, word) in words[place..].iter().zip(rewritten) {
            tokens[at].token =
                if word.is_empty() { Token::Whitespace(Whitespace::Space) } else { Token::make_keyword(word) };
        }
    }
    unmatched.first().map_or(Ok(()), |&span| {
        Err((span, format!("ASOF JOIN takes its comparison of times apart from ON: write `{AS_OF_FORM}`")))
    })
}
