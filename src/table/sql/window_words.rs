//! The words of window functions, as far as the parser and the binder of plain expressions need to know them.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

/// The functions that exist only with `OVER`, each with its arguments.
pub const WINDOW_FUNCTIONS: [(&str, &str); 12] = [
    ("row_number", ""),
    ("rank", ""),
    ("dense_rank", ""),
    ("rank_dense", ""),
    ("percent_rank", ""),
    ("cume_dist", ""),
    ("ntile", "buckets"),
    ("lag", "value [, offset [, default]]"),
    ("lead", "value [, offset [, default]]"),
    ("first_value", "value"),
    ("last_value", "value"),
    ("nth_value", "value, n"),
];

/// How to write the one with this name, which is in lower case.
pub fn window_usage(name: &str) -> Option<String> {
    let (_, arguments) = WINDOW_FUNCTIONS.iter().find(|(own, _)| *own == name)?;
    Some(format!("write {name}({arguments}) OVER (PARTITION BY … ORDER BY …)"))
}

/// The parser knows `IGNORE NULLS` only after a call's brackets, and DuckDB has it inside them, so this moves it out.
/// It also refuses a frame's `EXCLUDE`, which the parser does not know at all.
pub fn adapt_windows(tokens: &mut [TokenWithSpan]) -> Result<(), (Span, &'static str)> {
    let words: Vec<usize> = (0..tokens.len()).filter(|&at| !matches!(tokens[at].token, Token::Whitespace(_))).collect();
    for places in words.windows(3) {
        let keyword = |at: usize| {
            if let Token::Word(word) = &tokens[places[at]].token { word.keyword } else { Keyword::NoKeyword }
        };
        match [keyword(0), keyword(1), keyword(2)] {
            [Keyword::IGNORE | Keyword::RESPECT, Keyword::NULLS, _] if tokens[places[2]].token == Token::RParen => {
                tokens[places[0]..=places[2]].rotate_right(1);
            }
            [_, Keyword::PRECEDING | Keyword::FOLLOWING, Keyword::EXCLUDE]
            | [Keyword::CURRENT, Keyword::ROW, Keyword::EXCLUDE] => {
                let message = "a frame has no EXCLUDE here: to leave out the current row, end the frame at 1 PRECEDING";
                return Err((tokens[places[2]].span, message));
            }
            _ => {}
        }
    }
    Ok(())
}
