//! A first pipeline for a table, written from a survey of it.

use std::fmt::Write;

use crate::io::duration;
use crate::io::table::{DateOrder, DecimalMark, Finding, Quoting, Survey, Unit, cell_text};
use crate::table::{Type, Value};

const WINDOW_SIZES: [&str; 10] = ["7d", "1d", "1h", "10m", "1m", "10s", "1s", "100ms", "10ms", "1ms"];
/// The window is the longest of which the file fills this many.
const LEAST_WINDOWS: u128 = 10;

fn quoted(text: &str) -> String {
    // Only `toml` knows every character that needs an escape.
    toml::Value::from(text).to_string()
}

fn listed<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", texts.into_iter().map(|text| quoted(text)).collect::<Vec<_>>().join(", "))
}

fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
}

/// A column's name as SQL needs it.
fn identifier(name: &str) -> String {
    let is_keyword = sqlparser::keywords::ALL_KEYWORDS.contains(&&*name.to_uppercase());
    let is_harmless = ["value", "key", "name", "id", "length", "level"].contains(&&*name.to_lowercase());
    if is_word(name) && (is_harmless || !is_keyword) {
        name.into()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// A file's own text must not end a comment.
fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, " "))
}

/// The pipeline's text. `file` is only named in a comment.
pub fn starter(survey: &Survey, file: &str) -> String {
    let mut lines = vec![comment(&format!("A first pipeline for {file}, which has {} rows.", survey.rows))];
    lines.extend(["", "[input]"].map(String::from));
    let times = survey.findings.iter().filter_map(|finding| Some((finding, finding.span?)));
    let time = times.min_by_key(|(finding, _)| (finding.nulls, finding.disorder));
    if let Some((finding, (earliest, latest))) = time.filter(|(finding, _)| finding.nulls == 0) {
        let [from, to] = [earliest, latest].map(|time| cell_text(Value::Timestamp(time)));
        lines.push(format!("time = {}  # from {from} to {to}", quoted(&finding.field.name)));
        lines.push(match finding.disorder {
            0 => "lateness = \"0s\"  # the rows are in order".into(),
            _ if finding.is_unsorted() => "lateness = \"unbounded\"  # the rows are not sorted by time".into(),
            most => format!("lateness = \"{}\"  # no row is further out of order", duration::rounded_up(most)),
        });
    } else if let Some((Finding { field, nulls, .. }, _)) = time {
        lines.push(comment(&format!(
            "time = {} would make bad rows of the {nulls} that have none.",
            quoted(&field.name)
        )));
    }
    lines.extend(notation(survey));
    lines.extend(["", "[input.fields]"].map(String::from));
    for Finding { field, remark, .. } in &survey.findings {
        let key = if is_word(&field.name) {
            field.name.clone()
        } else {
            serde_json::Value::from(&*field.name).to_string().replace('\u{7f}', "\\u007f")
        };
        let mut line = format!("{key} = \"{}\"", field.unit.map_or(field.ty.name(), Unit::type_name));
        remark.iter().for_each(|remark| _ = write!(line, "  {}", comment(remark)));
        lines.push(line);
    }
    lines.extend(window(survey, time.filter(|(finding, _)| finding.nulls == 0).map(|(_, span)| span)));
    lines.join("\n") + "\n"
}

/// What was given or learned of how the file is written, so that the pipeline reads it from a pipe too.
fn notation(survey: &Survey) -> impl Iterator<Item = String> {
    let reading = &survey.reading;
    let notation = &survey.reading.notation;
    let order = DateOrder::NAMED.iter().find(|(_, order)| Some(*order) == notation.dates);
    let mark = notation.decimal.filter(|&mark| mark == DecimalMark::Comma || survey.needs_mark);
    let character = |byte: Option<u8>| quoted(&String::from_iter(byte.map(char::from)));
    let Quoting { quote, escape } = reading.quoting;
    let keys = [
        ("columns", reading.columns.as_ref().map(|columns| listed(columns) + "  # the file has no header")),
        ("separator", reading.separator.is_some().then(|| character(reading.separator))),
        ("quote", (quote != Quoting::default().quote).then(|| character(quote))),
        ("escape", escape.is_some().then(|| character(escape))),
        ("encoding", reading.encoding.map(|encoding| quoted(encoding.name()))),
        ("decimal", mark.map(|mark| quoted(&char::from(mark as u8).to_string()))),
        ("dates", order.map(|(name, _)| quoted(name))),
        ("date_format", notation.date_format.as_deref().map(quoted)),
    ];
    keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}", value?)))
}

/// A stage that counts the rows, and averages a number, by time and by a key if the file has them.
fn window(survey: &Survey, span: Option<(i64, i64)>) -> Vec<String> {
    let mut lines = ["", "[[stage]]", "op = \"window\""].map(String::from).to_vec();
    if let Some((earliest, latest)) = span {
        let length = u128::from(latest.abs_diff(earliest));
        let fits = |size: &&&str| duration::parse(size).is_ok_and(|size| size.as_nanos() * LEAST_WINDOWS <= length);
        lines.push(format!("size = \"{}\"", WINDOW_SIZES.iter().find(fits).unwrap_or(&"1s")));
    }
    let is_free = |name: &str| !["window_start", "window_end", "row_count", "mean"].contains(&&*name.to_lowercase());
    let key = survey.findings.iter().find(|finding| finding.has_few_values() && is_free(&finding.field.name));
    lines.extend(key.map(|key| format!("by = {}", listed([&identifier(&key.field.name)]))));
    let last_of =
        |types: &[Type]| survey.findings.iter().map(|finding| &finding.field).rfind(|field| types.contains(&field.ty));
    let number = last_of(&[Type::F32, Type::F64]).or(last_of(&[Type::I32, Type::U32, Type::I64]));
    let mean = number.map(|field| format!("avg({}) AS mean", identifier(&field.name)));
    lines.push(format!("select = {}", listed([&"count(*) AS row_count".into()].into_iter().chain(&mean))));
    lines
}
