//! Spells a pattern of RE2 so that it means the same to the regex crate.
//!
//! In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII. A `{` that begins no count is plain, and so are `\<`, `\>`, all
//! between `\Q` and `\E`, and within a class `[`, `&&`, `~~` and `--`. Mistakes are passed on for the crate to name.

enum Item {
    Character(char),
    /// In the crate's syntax.
    Other(String),
}

impl Item {
    fn spelled(self) -> String {
        match self {
            Self::Character(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => format!(r"\x{:02x}", c as u8),
            Self::Character(c) => c.into(),
            Self::Other(text) => text,
        }
    }
}

pub fn translate(pattern: &str) -> String {
    let mut rest = Rest(pattern);
    let mut translated = String::new();
    while let Some(first) = rest.next() {
        match first {
            '\\' if rest.skip("Q") => {
                let (plain, after) = rest.0.split_once(r"\E").unwrap_or((rest.0, ""));
                translated.extend(plain.chars().map(|c| Item::Character(c).spelled()));
                rest.0 = after;
            }
            '\\' if rest.skip("b") => translated += r"(?-u:\b)",
            '\\' if rest.skip("B") => translated += r"(?-u:\B)",
            '\\' => translated += &rest.escape().spelled(),
            '[' => translated += &rest.class(),
            '{' if !rest.is_count() => translated += r"\{",
            _ => translated.push(first),
        }
    }
    translated
}

/// The part of a pattern that has not been read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn next(&mut self) -> Option<char> {
        self.0.chars().next().inspect(|first| self.0 = &self.0[first.len_utf8()..])
    }

    fn skip(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text).inspect(|rest| self.0 = rest).is_some()
    }

    /// Takes so many characters, or all that are left.
    fn take(&mut self, characters: usize) -> &'a str {
        let length = self.0.char_indices().nth(characters).map_or(self.0.len(), |(at, _)| at);
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        taken
    }

    /// After a `{`, whether it begins `{2}`, `{2,}` or `{2,5}`.
    fn is_count(&self) -> bool {
        let is_number = |text: &str| text == "0" || text.starts_with(|c| matches!(c, '1'..='9')) && !text.contains(',');
        let after = self.0.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let inside = &self.0[..self.0.len() - after.len()];
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        after.starts_with('}') && is_number(least) && (most.is_empty() || is_number(most))
    }

    /// What follows `\p` or `\x`: all up to a closing brace, or else so many characters.
    fn argument(&mut self, characters: usize) -> &'a str {
        let braced = self.0.starts_with('{').then(|| self.0.chars().take_while(|&c| c != '}').count() + 1);
        self.take(braced.unwrap_or(characters))
    }

    /// After a backslash.
    fn escape(&mut self) -> Item {
        let digits = self.0.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // One digit other than 0 would refer to a group.
        if digits > 1 || self.0.starts_with('0') {
            let code = u32::from_str_radix(self.take(digits), 8).ok().and_then(char::from_u32);
            return Item::Character(code.expect("three octal digits make a character"));
        }
        Item::Other(match self.next() {
            Some('d') => "[0-9]".into(),
            Some('D') => "[^0-9]".into(),
            Some('s') => r"[\t\n\f\r\x20]".into(),
            Some('S') => r"[^\t\n\f\r\x20]".into(),
            Some('w') => "[0-9A-Za-z_]".into(),
            Some('W') => "[^0-9A-Za-z_]".into(),
            Some('x') => format!(r"\x{}", self.argument(2)),
            Some(letter @ ('p' | 'P')) => {
                let name = self.argument(1);
                let is_negated = (letter == 'P') != name.starts_with("{^");
                format!(r"[{}\p{}]", if is_negated { "^" } else { "" }, name.replacen("{^", "{", 1))
            }
            Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => return Item::Character(c),
            other => ['\\'].into_iter().chain(other).collect(),
        })
    }

    /// A character or a set of them, within a class.
    fn member(&mut self) -> Option<String> {
        let name = self.0.strip_prefix("[:").map(|rest| rest.trim_start_matches(|c| matches!(c, '^' | 'a'..='z')));
        if let Some(after) = name.and_then(|rest| rest.strip_prefix(":]")) {
            return Some(self.take(self.0.len() - after.len()).into());
        }
        let first = self.next()?;
        Some(if first == '\\' { self.escape() } else { Item::Character(first) }.spelled())
    }

    /// After a `[`.
    fn class(&mut self) -> String {
        let mut class = String::from(if self.skip("^") { "[^" } else { "[" });
        // The first member may be a `]`.
        while let Some(member) = self.member() {
            class += &member;
            let is_set = member.starts_with('[');
            if !is_set && !self.0.starts_with("-]") && self.skip("-") {
                class.push('-');
                // A set cannot end a range, and the crate says so of its own.
                class.extend(self.member().map(|last| if last.starts_with('[') { r"\d".into() } else { last }));
            }
            if self.skip("]") {
                return class + "]";
            }
        }
        class
    }
}
