//! A picture of a pipeline, in Graphviz's language.

use crate::cli::printable;

const LINE_CHARACTERS: usize = 60;
/// A table can have thousands of columns, and Graphviz refuses a string of over 16 KiB.
const MAX_LINES: usize = 16;

#[derive(Clone, Copy)]
pub enum Role {
    /// A source or an output.
    End,
    Stage,
    /// A stage on which no output depends.
    LeftOut,
}

#[derive(Default)]
pub struct Drawing {
    nodes: Vec<String>,
    edges: Vec<String>,
}

impl Drawing {
    /// Gives the node's index, for edges. No text of a user's is ever an identifier.
    pub fn node(&mut self, role: Role, label: &str) -> usize {
        let index = self.nodes.len();
        let style = match role {
            Role::End => ", style=rounded",
            Role::Stage => "",
            Role::LeftOut => ", style=dashed",
        };
        self.nodes.push(format!("    n{index} [label={}{style}];\n", quoted(label)));
        index
    }

    pub fn edge(&mut self, from: usize, to: usize, label: &str) {
        let label = if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        self.edges.push(format!("    n{from} -> n{to}{label};\n"));
    }

    pub fn to_dot(&self) -> String {
        format!("digraph pipeline {{\n    node [shape=box];\n{}{}}}\n", self.nodes.concat(), self.edges.concat())
    }
}

/// Inside a string, Graphviz gives a meaning to backslashes and to HTML's entities.
fn quoted(text: &str) -> String {
    let mut lines: Vec<_> = printable(text).lines().flat_map(wrapped).take(MAX_LINES + 1).collect();
    if let Some(excess) = lines.get_mut(MAX_LINES) {
        *excess = "…".into();
    }
    let escaped = |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

/// Breaks after a comma where there is one, and else between words.
fn wrapped(mut text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(LINE_CHARACTERS) {
        let end = text[..limit].rfind(", ").map(|comma| comma + 1).or(text[..limit].rfind(' ').filter(|&at| at > 0));
        let (line, rest) = text.split_at(end.unwrap_or(limit));
        lines.push(line.into());
        text = rest.trim_start();
    }
    lines.push(text.into());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(quoted("a\"];x[\\N\\\n&lt;\u{1b}"), "\"a\\\"];x[\\\\N\\\\\\n&amp;lt;\u{fffd}\"");
    }

    #[test]
    fn long_text_is_wrapped_and_then_cut() {
        let columns = quoted(&"column f32, ".repeat(5000));
        assert!(columns.starts_with(&format!("\"{}column f32,\\ncolumn", "column f32, ".repeat(4))));
        assert!(columns.ends_with("\\n…\"") && columns.len() < 1100, "{columns}");
        assert_eq!(quoted(&"é".repeat(61)), format!("\"{}\\né\"", "é".repeat(60)));
    }
}
