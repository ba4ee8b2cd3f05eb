//! `ringmill sql`, and what it finds out for itself.

use std::io::Write;
use std::process::{Command, Stdio};

use super::super::expect;
use super::Workdir;

/// `born` is in order and `seen` is not, so a guess would take the former.
const VISITS: &str = "born,seen,page,bytes\n\
    2001-01-01,1700000040,a,2000000000\n2002-01-01,1700000105,b,2\n2003-01-01,1700000050,a,3\n2004-01-01,1700000170,a,4\n\
    2005-01-01,1700000220,b,5\n";
const PER_MINUTE: &str = "SELECT minute(window_start) AS m, sum(bytes * 2) AS n FROM TUMBLE(visits, seen, INTERVAL 1 MINUTE) \
                          GROUP BY window_start";
const MINUTES: &str = "m,n\n14,4000000006\n15,4\n16,8\n17,10\n";

fn sql(workdir: &Workdir, statement: &str, options: &str) -> Command {
    let mut command = workdir.command(format!("sql --backend cpu {options}").trim());
    command.arg(statement);
    command
}

/// Returns standard output.
#[track_caller]
fn ends(workdir: &Workdir, statement: &str, options: &str, status: i32, phrases: &[&str]) -> String {
    expect(sql(workdir, statement, options).output().unwrap(), status, phrases)
}

fn visits() -> Workdir {
    let workdir = Workdir::new();
    workdir.write("v.csv", VISITS);
    workdir
}

#[test]
fn the_windows_column_is_the_time_and_all_that_was_found_is_said() {
    let workdir = visits();
    let found = ["visits has born timestamp, seen i64", "--time seen, with --lateness 55s"];
    let fields = found[0].replace("i64", "timestamp[s], page string, bytes i64");
    assert_eq!(ends(&workdir, PER_MINUTE, "-i v.csv", 0, &[&fields, found[1]]), MINUTES);
    ends(&workdir, "FROM input", "-i v.csv -o v.parquet", 0, &[found[0].trim_start_matches("visits")]);
    assert_eq!(ends(&workdir, PER_MINUTE, "-i visits=v.parquet", 0, &[found[1]]), MINUTES);
    let late = ends(&workdir, PER_MINUTE, "-i v.csv --lateness visits=1s", 0, &["no window: 1 (raise --lateness"]);
    assert_eq!(late, MINUTES.replace("06", "00"));
}

#[test]
fn a_time_is_guessed_only_where_it_helps() {
    let workdir = visits();
    let by_month =
        "SELECT year(date_trunc('day', born)) AS y, count(*) AS n FROM input GROUP BY date_trunc('day', born)";
    ends(&workdir, by_month, "-i v.csv", 0, &["--time born, with --lateness 0s", "5 out"]);
    let output = sql(&workdir, "SELECT page, year(max(born)) AS y FROM 'v.csv' GROUP BY page", "").output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stderr).contains("--time"));
    assert_eq!(expect(output, 0, &[]), "page,y\na,2004\nb,2005\n");
}

#[test]
fn inputs_find_their_tables_by_name_or_by_file() {
    let workdir = Workdir::new();
    workdir.write("old.csv", "n\n1\n").write("more.jsonl", "{\"n\": 2}\n");
    let both = "WITH numbers AS (SELECT n FROM old UNION ALL SELECT n FROM new) SELECT sum(n) AS total FROM numbers";
    for options in ["-i NEW=more.jsonl -i old=old.csv", "-i more.jsonl -i old.csv"] {
        assert_eq!(ends(&workdir, both, options, 0, &[]), "total\n3\n");
    }
    ends(&workdir, both, "-i more.jsonl", 2, &["NAME=", "old, new"]);
    ends(&workdir, both, "-i odl=old.csv -i new=more.jsonl", 2, &["no table \"odl\"", "old, new"]);
}

#[test]
fn mistakes_name_the_word_or_the_option() {
    let workdir = visits();
    workdir.write("small.csv", "seen,bytes\n1,2\n");
    ends(&workdir, "SELECT byts FROM input", "-i v.csv", 2, &["`byts`", "^^^^", "bytes i64"]);
    ends(&workdir, "SELECT time FROM input", "-i v.csv", 2, &["no column `time`"]);
    workdir.write("torn.csv", "seen,bytes\n1700000040,1\nsoon,2\n");
    ends(&workdir, PER_MINUTE, "-i torn.csv", 1, &["torn.csv, line 3, column `seen`", "--bad-rows"]);
    ends(&workdir, "SELECT page, FROM WHERE", "-i v.csv", 2, &["^"]);
    ends(&workdir, PER_MINUTE, "-i v.csv --time sen", 2, &["--time names the column `sen`", "seen"]);
    ends(&workdir, PER_MINUTE, "-i v.csv --lateness soon", 2, &["--lateness soon"]);
    ends(&workdir, PER_MINUTE, "-i v.csv --field seen=stamp", 2, &["nearest is `timestamp"]);
    ends(&workdir, PER_MINUTE, "-i v.csv --lateness unbounded --max-groups 2", 1, &["--max-groups"]);
    ends(&workdir, PER_MINUTE, "-i tcp://:0", 2, &["--field COLUMN=TYPE"]);
    ends(&workdir, PER_MINUTE, "-i small.csv", 2, &["--field 'seen=timestamp[s]'"]);
    assert_eq!(ends(&workdir, PER_MINUTE, "-i small.csv --field seen=timestamp[s]", 0, &[]), "m,n\n0,4\n");
}

#[test]
fn a_pipe_loses_none_of_the_rows_that_were_looked_at() {
    let workdir = Workdir::new();
    let piped = |statement: &str, bytes: Vec<u8>| {
        let mut command = sql(&workdir, statement, "");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        std::thread::spawn(move || input.write_all(&bytes));
        expect(child.wait_with_output().unwrap(), 0, &[])
    };
    assert_eq!(piped(PER_MINUTE, VISITS.into()), MINUTES);
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(VISITS.as_bytes()).unwrap();
    assert_eq!(piped(PER_MINUTE, zipped.finish().unwrap()), MINUTES);
    let long = format!("n,text\n{}", format!("1,{}\n", "x".repeat(9999)).repeat(1000));
    assert_eq!(piped("SELECT sum(n) AS n, min(length(text)) AS least FROM input", long.into()), "n,least\n1000,9999\n");
}

#[test]
#[cfg(unix)]
fn a_pipe_that_stays_open_gives_its_windows_as_they_close() {
    use std::io::{BufRead, BufReader};

    let workdir = Workdir::new();
    let mut live = super::super::live::Live::of(sql(&workdir, PER_MINUTE, ""));
    live.send("{\"seen\": 1700000040, \"bytes\": 1}\n");
    live.says("by its first rows");
    live.send("{\"seen\": 1700000105, \"bytes\": 5000000000}\n");
    let mut lines = BufReader::new(live.output()).lines().map(Result::unwrap);
    assert_eq!(lines.nth(1).unwrap(), "14,2");
    drop(live.child.stdin.take());
    assert_eq!(lines.next().unwrap(), "15,10000000000");
    live.ends(0, &[]);
}

#[test]
#[cfg(unix)]
fn a_limit_ends_a_run_on_a_pipe_that_stays_open() {
    let workdir = Workdir::new();
    let mut live = super::super::live::Live::of(sql(&workdir, "SELECT n FROM input WHERE n > 1 LIMIT 2", "-o out.csv"));
    live.send("n\n1\n2\n3\n4\n");
    live.ends(0, &["2 out"]);
    assert_eq!(workdir.text("out.csv"), "n\n2\n3\n");
}

#[test]
fn a_limit_ends_the_reading_of_a_file_unless_its_bad_rows_are_wanted() {
    let workdir = Workdir::new();
    workdir.write("in.csv", "n\n1\n2\n3\n4\n5\n6\n7\n8\n");
    for (options, read) in [("", "4 records in"), ("--bad-rows bad.csv", "8 records in")] {
        let options = format!("-i in.csv -o out.csv --batch 2 {options}");
        let output = sql(&workdir, "SELECT n FROM input WHERE n > 1 LIMIT 2", &options).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(read), "{output:?}");
        assert_eq!(workdir.text("out.csv"), "n\n2\n3\n");
    }
}
