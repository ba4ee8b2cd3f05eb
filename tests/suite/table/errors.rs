//! Mistakes in a query, each of which must name its cause and its remedy.

use std::time::Duration;

use ringmill::table::{Batch, Column, Lookup, Query, QueryBuilder, Schema, Type, Value, Window};
use ringmill::{Backend, ErrorKind};

use super::options;

fn query() -> QueryBuilder {
    Query::builder(&Schema::new([("ts", Type::Timestamp), ("name", Type::String), ("value", Type::F32)]))
}

#[track_caller]
fn refused(query: QueryBuilder, expected: &str) {
    let error = query.build().unwrap_err();
    assert!(error.kind() == ErrorKind::Pipeline && error.to_string().contains(expected), "{error}");
}

#[test]
fn mistakes_in_sql() {
    let cases = [
        ("valeu > 1", "no column `valeu`: did you mean `value`?"),
        ("1 < 2 AND valeu > 1", "|           ^^^^^\n"),
        ("name = \"zebra\"", "text takes single quotes"),
        ("value >", "this is not SQL"),
        ("", "this is not SQL"),
        ("name = 'open", "Unterminated"),
        ("value > 1; DROP TABLE t", "should end before `;`"),
        ("name > 1", "do not go together"),
        ("name", "must be true or false, not string"),
        ("ts > 5", "do not go together"),
        ("ts + 5 > ts", "INTERVAL"),
        ("ts > 'yesterday'", "not a valid timestamp"),
        ("ts + INTERVAL 1 MONTH > ts", "months differ"),
        ("sqr(value) > 1", "did you mean `sqrt`?"),
        ("sqrt(value, 2) > 1", "does not take 2 arguments"),
        ("sqrt(name) > 1", "takes numbers, not string"),
        ("sum(value) > 1", "window's `select`"),
        ("value ^ 2 > 1", "pow(a, b)"),
        ("CAST(value AS DECIMAL(4, 1)) > 1", "no type DECIMAL"),
        ("value IN (SELECT 1)", "does not have"),
        ("current_timestamp > ts", "depends on the rows alone"),
        ("value > 99999999999999999999", "does not fit 64 bits"),
    ];
    for (sql, expected) in cases {
        let error = query().filter("true").filter(sql).build().unwrap_err();
        assert!(error.stage() == Some(1) && format!("{error}\n").contains(expected), "{sql}: {error}");
    }
}

#[test]
fn the_longest_and_deepest_expressions_fit_a_threads_stack() {
    query().filter(vec!["value"; 499].join(" + ") + " > 0").build().unwrap();
    query().filter(vec!["1"; 990].join(" + ") + " > 0").build().unwrap();
    query().filter(format!("value{}", "::FLOAT".repeat(30))).build().unwrap();
    query().filter(format!("{}value{} > 0", "abs(".repeat(28), ")".repeat(28))).build().unwrap();
    query()
        .filter(format!("value IN ({})", (0..5000).map(|n| n.to_string()).collect::<Vec<_>>().join(",")))
        .build()
        .unwrap();
    refused(query().filter(vec!["value"; 50_000].join(" + ")), "at most 1000 names");
    refused(query().filter(format!("{}true{}", "(".repeat(400), ")".repeat(400))), "nested over");
    refused(query().filter(format!("value{}", "::FLOAT".repeat(490))), "nested over");
}

#[test]
fn mistakes_in_stages() {
    let minute = || Window::time(Duration::from_secs(60));
    refused(query().window(minute()), "name a timestamp field as the input's `time`");
    refused(query().time("value"), "which is f32");
    refused(query().lateness(Duration::ZERO), "`lateness` needs `time`");
    refused(query().time("ts").map(["ts + INTERVAL 1 HOUR AS ts"]).window(minute()), "a map redefined `ts`");
    refused(query().window(Window::rows(5)).window(minute()), "have no event time");
    refused(query().window(Window::rows(0)), "`size` must be above zero");
    refused(query().window(Window::rows(5).slide(Duration::from_secs(1))), "both be durations");
    refused(query().window(Window::whole().slide_rows(1)), "`slide` needs a `size`");
    refused(query().window(Window::whole().select(["value"])), "add it to `by`, or aggregate it");
    refused(query().window(Window::whole().select(["sum(max(value))"])), "not inside another aggregate");
    refused(query().window(Window::whole().select(["mode(value)"])), "no function `mode`: the aggregates are");
    refused(query().window(Window::rows(5).offset(Duration::from_secs(1))), "`offset` is for windows of time");
    refused(query().valid("name"), "must be true or false");
    refused(query().filter("ts < now()"), "only the input's `valid` can use `now()`");
    refused(query().map(["value", "1 AS value"]), "two columns are called `value`");
    refused(query().map(["ts - ts"]), "epoch(…)");

    let table = |fields: [(&str, Type); 2], second: Column| {
        Batch::new(&Schema::new(fields), [vec!["a", "b", "a"].into(), second]).unwrap()
    };
    let numbers = table([("name", Type::String), ("value", Type::I32)], vec![1, 2, 3].into());
    refused(query().lookup(Lookup::new(numbers.clone(), ["name"])), "rows 1 and 3 of the table have the same key (a)");
    refused(query().lookup(Lookup::new(numbers, ["value"])), "f32 in the stream and i32 in the table");
    let floats = table([("name", Type::String), ("value", Type::F32)], vec![1f32, 2.0, 3.0].into());
    refused(query().lookup(Lookup::new(floats, ["value"])), "both the stream and the table have a column `name`");
}

#[test]
fn a_batch_of_another_shape_is_refused_and_the_stream_goes_on() {
    let schema = Schema::new([("n", Type::I32)]);
    let other = Schema::new([("n", Type::I64), ("m", Type::I64)]);
    assert!(Batch::new(&schema, [vec![1i64].into()]).unwrap_err().to_string().contains("`n` is i32"));
    assert!(
        Batch::new(&other, [vec![1i64].into(), vec![1i64, 2].into()]).unwrap_err().to_string().contains("`m` has 2")
    );
    assert!(Column::new(Type::I32).push(Value::F32(1.0)).is_err());

    let mut stream = Query::builder(&schema).build().unwrap().open(&options(Backend::Cpu)).unwrap();
    let wrong = Batch::new(&other, [vec![1i64].into(), vec![1i64].into()]).unwrap();
    assert_eq!(stream.feed(&wrong, |_| Ok(())).unwrap_err().kind(), ErrorKind::Batch);
    let right = Batch::new(&schema, [vec![1].into()]).unwrap();
    assert_eq!(stream.collect([right.clone()]).unwrap(), right);
}
