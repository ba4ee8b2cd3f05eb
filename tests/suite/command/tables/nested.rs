//! Paths into nested JSON.

use std::fs::File;

use super::super::{Workdir, expect};
use super::{RUN, reading};

/// Checks a file that is long enough to be read in blocks, and the same lines from a pipe.
#[track_caller]
fn reads(fields: &str, cases: &[(&str, &str)]) {
    let lines: String = cases.iter().map(|(line, _)| format!("{line}\n")).collect();
    let rows: String = cases.iter().map(|(_, row)| format!("{row}\n")).collect();
    let workdir = reading(fields, "");
    let repeats = 600_000 / lines.len();
    assert_eq!(workdir.rows("in.jsonl", &lines), rows);
    assert!(workdir.rows("long.jsonl", lines.repeat(repeats)) == rows.repeat(repeats));
    let piped = workdir.command(RUN).stdin(File::open(workdir.path("in.jsonl")).unwrap()).output().unwrap();
    assert_eq!(expect(piped, 0, &[]).split_once('\n').unwrap().1, rows);
}

#[test]
fn a_path_finds_its_leaf_and_a_flat_key_comes_first() {
    let cases = [
        (r#"{"http": {"path": "/a", "status": 200, "tls": {"version": 1.5}}}"#, "/a,200,1.5"),
        (r#"{"http": {"tls.version": 2, "other": {"path": "no"}, "path": "\u00e9"}, "path": "no"}"#, "é,,2.0"),
        (r#"{"http.tls": {"version": 3}, "http.status": 404}"#, ",404,3.0"),
        (r#"{"http.path": "flat", "http": {"path": "nested", "status": 1}}"#, "flat,1,"),
        (r#"{"http": {"path": "nested", "status": 1}, "http.path": "flat", "http.status": null}"#, "flat,,"),
        (r#"{"http_path": "similar", "http": {"p\u0061th": "nested"}}"#, "nested,,"),
        (r#"{"http": null}"#, ",,"),
        (r#"{"http": { }}"#, ",,"),
        (r#"{"http": [{"path": "no"}]}"#, ",,"),
        (r#"{"http": {"tls": "off", "path": [1]}}"#, "[1],,"),
        ("{}", ",,"),
    ];
    reads("'http.path' = 'string', 'http.status' = 'i32', 'http.tls.version' = 'f64'", &cases);
}

#[test]
fn an_object_can_be_read_whole_beside_its_leaves() {
    reads(
        "user = 'string', 'user.id' = 'i64', user_name = 'string'",
        &[(r#"{"user":{"id":7,"name":0}}"#, r#""{""id"":7,""name"":0}",7,"#)],
    );
}

#[test]
fn a_similar_flat_key_counts_only_where_the_file_has_no_such_path() {
    let workdir = reading("'user.id' = 'i32'", "");
    let similar = "{\"user_id\": 1}\n";
    assert_eq!(workdir.rows("in.jsonl", similar), "1\n");
    assert_eq!(workdir.rows("in.jsonl", format!("{similar}{{\"user\": {{\"id\": 2}}}}")), "\"\"\n2\n");
}

#[test]
fn mistakes_within_an_object_name_their_line_and_their_field() {
    let workdir = reading("'user.id' = 'i32'", "");
    workdir.refuses("in.jsonl", "{}\n{\"user\": {\"id\": \"x\"}}", &["line 2", "`user.id`", "not a number"]);
    workdir.refuses("in.jsonl", "{}\n{\"user\": {\"id\": 1, \"id\": 2}}", &["line 2", "two keys stand for `user.id`"]);
    workdir.write("in.jsonl", "{\"user\": {\"ID\": 1}}").fails(
        &format!("{RUN} -i in.jsonl"),
        0,
        &["had the key `user.id`"],
    );
}

/// The lines of `[input.fields]` that `init` writes, once it is known that the pipeline runs.
fn found_fields(workdir: &Workdir, input: &str) -> Vec<String> {
    let pipeline = workdir.succeeds(&format!("init {input}"));
    workdir.write("p.toml", &pipeline).succeeds(&format!("{RUN} -i {input}"));
    let lines = pipeline.lines().skip_while(|line| *line != "[input.fields]").skip(1);
    lines.take_while(|line| !line.is_empty()).map(String::from).collect()
}

#[test]
fn init_lists_the_leaves() {
    let line = |row: usize| {
        let user = if row == 0 { "null".into() } else { format!(r#"{{"id": {row}}}"#) };
        let error = if row == 1 { r#""lost""# } else { r#"{"code": 0.5}"# };
        let meta = format!(
            r#"{{"ts": {}, "geo": {{"city": "c{}"}}, "tags": [], "none": {{}}}}"#,
            1_767_000_000 + row,
            row % 2
        );
        format!("{{\"meta\": {meta}, \"user\": {user}, \"error\": {error}, \"seen\": {{\"k{row}\": {{\"n\": 1}}}}}}\n")
    };
    let workdir = Workdir::new();
    workdir.write("in.jsonl", String::from_iter((0..300).map(line)));
    let expected = [
        r#""meta.ts" = "timestamp[s]""#,
        r#""meta.geo.city" = "string""#,
        r#""meta.tags" = "string""#,
        r#""meta.none" = "string""#,
        r#"error = "string""#,
        r#""error.code" = "f32""#,
        r#"seen = "string"  # it has too many keys to list: declare those that you need, as in "seen.key""#,
        r#""user.id" = "i32""#,
    ];
    assert_eq!(found_fields(&workdir, "in.jsonl"), expected);
    assert!(workdir.text("p.toml").contains("time = \"meta.ts\""));
}

#[test]
fn init_keeps_a_path_apart_from_a_similar_key_of_another_file() {
    let workdir = Workdir::new();
    workdir.write("1.jsonl", "{\"user_id\": 1}").write("2.jsonl", "{\"user\": {\"id\": 2}}");
    assert_eq!(found_fields(&workdir, "*.jsonl"), [r#"user_id = "i32""#, r#""user.id" = "i32""#]);
}

#[test]
fn what_is_nested_too_deeply_stays_json() {
    let workdir = Workdir::new();
    workdir.write("in.jsonl", format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000)));
    let name = ["a"; 33].join(".");
    assert_eq!(found_fields(&workdir, "in.jsonl"), [format!("\"{name}\" = \"string\"")]);
    assert!(
        reading(&format!("'{name}' = 'string'"), "").rows("in.jsonl", workdir.text("in.jsonl")).starts_with("\"{\"\"a")
    );
}
