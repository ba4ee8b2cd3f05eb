//! Functions of text, regular expressions and formats of time, with the answers that DuckDB gives.

use fastrand::Rng;
use ringmill::Backend;
use ringmill::table::{Batch, Column, Query, Schema, Type};

use super::{Cell, SECOND, options, run};

/// 2005-01-02 00:04:05.012345678, a Sunday in the last ISO week of 2004.
const TIME: i64 = 1_104_624_245 * SECOND + 12_345_678;

#[rustfmt::skip]
const CASES: &[(&str, &str, &str)] = &[
    ("a,b,c", "split_part(s, ',', 2) || split_part(s, ',', -1) || split_part(s, ',', 0) || split_part(s, ',', 4)", "bc"),
    ("a,b,c", "split_part(s, ',', -4)", ""),
    ("aéc", "split_part(s, '', 2) || split_part(s, '', -1) || split_part(s, 'é', 1)", "éca"),
    ("aaa", "split_part(s, 'aa', -1)", "a"),
    ("a", "split_part(s, NULL, 1)", "null"),
    ("aaa", "replace(s, 'aa', 'b') || replace(s, '', 'x')", "baaaa"),
    ("héllo", "concat(left(s, 2), '|', left(s, -2), '|', left(s, -9), '|', left(s, 9))", "hé|hél||héllo"),
    ("héllo", "concat(right(s, 4), '|', right(s, -2), '|', right(s, 0), '|', right(s, 9))", "éllo|llo||héllo"),
    ("héllo", "concat(strpos(s, 'l'), instr(s, 'x'), position('' IN s))", "301"),
    ("héllo", "concat(substr(s, -9, 6), '|', substr(s, -2, -9), '|', substr(s, 0, 2), '|', substring(s FOR 2))", "hé|hél|h|hé"),
    (" \u{a0}a\t ", "ltrim(s) || '|' || rtrim(s) || '|' || trim(s)", "a\t | \u{a0}a\t|a\t"),
    ("xyaxy", "concat(ltrim(s, 'yx'), '|', trim(s, 'xy'), '|', trim(TRAILING 'y' FROM s))", "axy|a|xyax"),
    ("abc", "s ~ 'b' AND s !~ 'B' AND s ~* 'B' AND s SIMILAR TO 'a.c' AND s NOT SIMILAR TO 'b'", "true"),
    ("ab", "regexp_full_match(s, 'a|ab') AND NOT regexp_full_match(s, 'a')", "true"),
    ("a\nb", "regexp_matches(s, 'a.b', 's') AND NOT regexp_matches(s, 'a.b') AND NOT regexp_matches(s, '^b', 'm')", "true"),
    ("É.", "regexp_matches(s, 'é.', 'li') AND NOT regexp_matches(s, '..', 'l')", "true"),
    ("a", "regexp_matches(s, NULL)", "null"),
    ("id=42&x", r"regexp_extract(s, '(\w+)=(\d+)', 2) || regexp_extract(s, 'ID.', 'i')", "42id="),
    ("abc", "regexp_extract(s, 'x') || regexp_extract(s, '(x)?b', 1) || regexp_extract(s, 'b', 2)", ""),
    ("abc", "regexp_extract(s, 'x', 0, 'k')", "abc"),
    ("abcb", r"regexp_replace(s, '(b)', '[\1\0\\$1]')", r"a[bb\$1]cb"),
    ("abc", "regexp_replace(s, 'b*', '-', 'g')", "-a-c-"),
    ("héé", "regexp_replace(s, '', '-', 'g')", "-h-é-é-"),
    ("aaa", r"regexp_replace(s, '^(a)', '<\1>', 'g')", "<a>aa"),
    ("a1 b2", r"regexp_replace(s, '(\w)(\d)', '\2' || left(s, 1) || '\1', 'g')", "1aa 2ab"),
    ("é٣\u{b}_7 ", r"regexp_replace(s, '[\w\s]', '-', 'g') || regexp_replace(s, '\D', '', 'g')", "é٣\u{b}---7"),
    ("éa", r"regexp_extract(s, '\b.') || regexp_extract(s, '[^\W]') || regexp_extract(s, '\p{^Greek}')", "aaé"),
    ("{\"a\":<1>}", r#"regexp_extract(s, '{"a":\<(\d{1,2})\>}', 1)"#, "1"),
    ("x[&~,-]y", r"regexp_extract(s, '[][a&&b~~+--]+')", "[&~,-]"),
    ("a-b.c+", r"regexp_extract(s, '[\w-.]+') || regexp_extract(s, '\Q.c+\E$')", "a-b.c.c+"),
    ("A{,2}B1", r"regexp_extract(s, '\101{,2}\x42[[:digit:]]')", "A{,2}B1"),
    ("", "strftime(t, '%a|%A|%w|%u|%d|%-d|%b|%h|%B|%m|%-m|%y|%-y|%Y|%G')", "Sun|Sunday|0|7|02|2|Jan|Jan|January|01|1|05|5|2005|2004"),
    ("", "strftime(t, '%H|%-H|%I|%-I|%p|%M|%-M|%S|%-S|%f|%g|%n|%z|%Z')", "00|0|12|12|AM|04|4|05|5|012345|012|012345678|+00|"),
    ("", "strftime('%j|%-j|%U|%W|%V|%c|%x|%X|%T|%%é', t)", "002|2|01|00|53|2005-01-02 00:04:05|2005-01-02|00:04:05|00:04:05|%é"),
    ("1969-12-31 12:04:05.012345", "strftime(s::TIMESTAMP, '%f %I%p %U %W %V %G %y')", "012345 12PM 52 52 01 1970 69"),
    ("1985-03-04 05:06:07", "time_bucket(INTERVAL 7 MINUTE, s::TIMESTAMP)", "1985-03-04T05:01:00Z"),
    ("1985-03-04 05:06:07", "time_bucket('5 days', s::TIMESTAMP)", "1985-03-02T00:00:00Z"),
    ("1985-03-04 05:06:07", "time_bucket(INTERVAL 1 HOUR, s::TIMESTAMP, INTERVAL 10 MINUTE)", "1985-03-04T04:10:00Z"),
    ("1985-03-04 05:06:07", "time_bucket(INTERVAL 5 DAY, s::TIMESTAMP, TIMESTAMP '1990-01-01 03:00:00')", "1985-03-03T03:00:00Z"),
    ("", "time_bucket(INTERVAL 1 WEEK, t)", "2004-12-27T00:00:00Z"),
];

fn schema() -> Schema {
    Schema::new([("s", Type::String), ("t", Type::Timestamp)])
}

#[test]
fn each_gives_duckdbs_answer() {
    for &(text, sql, expected) in CASES {
        let row = Batch::new(&schema(), [Column::from(vec![text]), Column::timestamps(vec![TIME])]).unwrap();
        let query = Query::builder(&schema()).map([sql]).build().unwrap();
        let results = query.open(&options(Backend::Cpu)).unwrap().collect([row]).unwrap();
        assert_eq!(results.row(0)[0].to_string(), expected, "{sql}");
    }
}

fn nulls_and_failures_stay_in_their_rows(backend: Backend) {
    let text = |text: &str| Cell::Text(text.into());
    let rows = [text("a/1"), Cell::Null, text(r"b/\x"), text("skip/2"), text("c/3")].map(|s| vec![s, Cell::Int(TIME)]);
    let query = Query::builder(&schema())
        .filter("s IS NULL OR s !~ '^skip' AND regexp_replace(s, 'x', split_part(s, '/', 2)) <> ''")
        .map(["split_part(s, '/', -1)", "strpos(s, '/') + 1", "strftime(time_bucket(INTERVAL 1 WEEK, t), '%d')"]);
    let outcome = run(&query.build().unwrap(), &options(backend), &rows, &mut Rng::with_seed(0));
    let expected = [[text("1"), Cell::Int(3)], [Cell::Null, Cell::Null], [text("3"), Cell::Int(3)]];
    super::assert_rows(&outcome.rows, &expected.map(|[part, at]| vec![part, at, text("27")]), 0.0, "");
    assert_eq!(outcome.bad, [(2, 2)]);
}

on_every_backend!(nulls_and_failures_stay_in_their_rows);

#[test]
fn a_replacement_that_would_grow_too_long_is_a_bad_row() {
    let rows = ["a".repeat(1 << 20), "a".into()].map(|text| vec![Cell::Text(text), Cell::Int(0)]);
    let query = Query::builder(&schema()).map(["length(replace(s, 'a', s))"]).build().unwrap();
    let outcome = run(&query, &options(Backend::Cpu), &rows, &mut Rng::with_seed(0));
    super::assert_rows(&outcome.rows, &[vec![Cell::Int(1)]], 0.0, "");
    assert_eq!(outcome.bad, [(0, 0)]);
}

#[test]
fn mistakes_are_pointed_at() {
    let cases = [
        ("regexp_matches(s, 'a''(')", "'a''('", "unclosed group"),
        ("s ~ '(?=a)'", "'(?=a)'", "look-around"),
        (r"s ~ '(a)\1'", r"'(a)\1'", "backreferences"),
        ("s ~ '[a'", "'[a'", "unclosed character class"),
        (r"s ~ '[a-\d]'", r"'[a-\d]'", "range"),
        ("regexp_full_match(s, 'a)(b')", "'a)(b'", "unopened group"),
        ("s ~ '((a{1000}){1000}){1000}'", "'((a{1000}){1000}){1000}'", "over 8 MiB"),
        ("regexp_matches(s, 'a', 'g')", "'g'", "no option `g`"),
        ("REGEXP_MATCHES('a', s)", "REGEXP_MATCHES", "its pattern as a text in single quotes"),
        ("regexp_extract(s, 'a', 10)", "regexp_extract", "from 0 to 9"),
        (r"regexp_replace(s, '(a)', '\2')", r"'\2'", "a group that the pattern has"),
        ("strftime(t, '%Y%e')", "'%Y%e'", "no `%e`"),
        ("strftime(t, '5%')", "'5%'", "%% for a plain %"),
        ("time_bucket(INTERVAL 0 DAY, t)", "time_bucket", "over zero"),
    ];
    for (sql, word, phrase) in cases {
        let error = Query::builder(&schema()).map([sql]).build().unwrap_err().to_string();
        let marks = format!("| {}{}\n", " ".repeat(sql.find(word).unwrap()), "^".repeat(word.len()));
        assert!(error.contains(phrase) && format!("{error}\n").contains(&marks), "{error}");
    }
}
