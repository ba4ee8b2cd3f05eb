//! What a statement cannot say, and what its user is told.

use ringmill::ErrorKind;
use ringmill::table::Query;

use super::statements::source;

/// The text that the error's carets lie under.
fn marked(error: &str) -> String {
    let lines: Vec<&str> = error.lines().collect();
    let place = lines.iter().position(|line| line.contains(" ^")).unwrap_or_else(|| panic!("no carets in {error}"));
    lines[place - 1].chars().zip(lines[place].chars()).filter(|(_, mark)| *mark == '^').map(|(own, _)| own).collect()
}

#[test]
fn an_error_points_at_the_word_and_says_what_to_write() {
    let cases = [
        ("SELECT y FROM t", "y", "there is no column `y`"),
        ("SELECT u.xx FROM t u", "u.xx", "did you mean `x`?"),
        ("SELECT x FROM trades", "trades", "the tables here are t"),
        ("SELECT 1", "SELECT", "add FROM t"),
        ("SELECT k, x FROM t GROUP BY k", "x", "add it to GROUP BY"),
        ("SELECT t.x FROM t GROUP BY k", "t.x", "as in max(t.x)"),
        ("SELECT * FROM t GROUP BY k", "*", "list the keys"),
        ("SELECT k FROM t GROUP BY 2", "2", "count from 1 to 1"),
        ("SELECT x FROM t WHERE sum(x) > 1", "sum", "aggregates rows"),
        ("SELECT x FROM t WHERE x > 1 AND ts + 1 > ts", "ts + 1", "move a time by an interval"),
        ("SELECT x FROM t WHERE rank() OVER () = 1", "rank", "QUALIFY"),
        ("SELECT x FROM t QUALIFY x > 1", "x > 1", "write WHERE or HAVING"),
        ("SELECT (SELECT max(x) FROM t) FROM t", "SELECT max(x) FROM t", "JOIN it"),
        ("SELECT x FROM t UNION SELECT x FROM t", "UNION", "write UNION ALL"),
        ("SELECT x FROM t EXCEPT SELECT x FROM t", "EXCEPT", "LEFT JOIN"),
        ("SELECT x FROM t UNION ALL SELECT x, k FROM t", "SELECT x, k FROM t", "the same columns"),
        ("SELECT x FROM t UNION ALL SELECT ts FROM t", "SELECT ts FROM t", "CAST one"),
        ("SELECT DISTINCT ON (k) x FROM t", "ON", "QUALIFY row_number()"),
        ("WITH RECURSIVE u AS (SELECT x FROM t) SELECT x FROM u", "RECURSIVE", "its own results"),
        ("SELECT x FROM TUMBLE(t, ts)", "TUMBLE", "TUMBLE(table, time, size)"),
        ("SELECT x FROM TUMBLE(t, ts, 60)", "60", "INTERVAL 90 MINUTE"),
        ("SELECT x FROM TUMBLE(t, x, INTERVAL 1 HOUR)", "x", "this is i32"),
        ("SELECT x FROM SESSION(t, ts, INTERVAL 1 HOUR)", "SESSION", "GROUP BY window_start"),
        ("SELECT x FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR))", "TABLE", "FROM TUMBLE(input, ts,"),
        ("SELECT count(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)", "TUMBLE", "FROM TUMBLE(input, ts,"),
        ("SELECT x FROM t WHERE k = \u{2018}a\u{2019}", "\u{2018}", "type a straight quote"),
        ("SELECT x FROM t; SELECT k FROM t", "SELECT", "a query is one SELECT"),
    ];
    for (statement, word, advice) in cases {
        let error = Query::sql(statement).source(source("t")).build().expect_err(statement);
        let shown = error.to_string();
        assert!(error.kind() == ErrorKind::Pipeline && shown.contains(advice), "{statement}: {shown}");
        assert_eq!(marked(&shown), word, "{shown}");
    }
}

#[test]
fn a_statement_that_would_grow_without_bound_is_refused() {
    let refusal = |statement: String| Query::sql(statement).source(source("t")).build().unwrap_err().to_string();
    let named = |each: fn(usize) -> String| {
        let queries: Vec<String> = (1..100).map(|number| format!("q{number} AS ({})", each(number - 1))).collect();
        format!("WITH q0 AS (SELECT x FROM t), {}", queries.join(", "))
    };
    let doubling = named(|earlier| format!("SELECT x FROM q{earlier} UNION ALL SELECT x FROM q{earlier}"));
    assert!(refusal(format!("{doubling} SELECT x FROM q40")).contains("at most 16 times"));
    let chained = named(|earlier| format!("SELECT x FROM q{earlier}"));
    assert!(refusal(format!("{chained} SELECT x FROM q99")).contains("over 64 deep"));
    assert!(refusal(format!("SELECT x{} FROM t", " + x".repeat(3000))).contains("at most 4000 names"));
    Query::sql(format!("SELECT x{} FROM t GROUP BY x", " + x".repeat(1900))).source(source("t")).build().unwrap();
}
