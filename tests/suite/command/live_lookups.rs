//! A lookup table whose file changes while a run goes on.

use serde_json::json;

use super::Workdir;
use super::live::Live;
use super::network::{connect, listen};

const LOOKUP: &str = "[input]\nfields = { k = 'string' }\n\
    [[stage]]\nop = 'lookup'\ntable = 't.csv'\nfields = { k = 'string', name = 'string' }\non = 'k'\n";
const RECORDS: &str = "ringmill_run_records_in_total";
const RELOADED: &str = "ringmill_run_lookups_reloaded_total";

/// In one step, so that the run sees no other version.
fn replace(workdir: &Workdir, table: &str) {
    std::fs::rename(workdir.write("new.csv", table).path("new.csv"), workdir.path("t.csv")).unwrap();
}

/// A window of rows is open across the change, so the new kernel has to go on with the old one's count.
fn takes_up_a_new_table(options: &str) {
    let workdir = Workdir::new();
    let window = "[[stage]]\nop = 'window'\nsize = 3\nby = ['name']\nselect = ['count(*) AS n']";
    workdir.write("p.toml", format!("{LOOKUP}{window}")).write("t.csv", "k,name\na,old\nc,gone\n");
    let mut live = Live::start(&workdir, &format!("run p.toml -o out.csv --metrics :0 --stats s.json {options}"));
    live.send("k\na\nb\nc\n");
    live.counts(RECORDS, 3);
    replace(&workdir, "k,name\nb,added\na,new\nz,spare\n");
    live.says("note: reloaded the lookup table t.csv (rows: 3)");
    live.send("c\na\nb\nb\n");
    live.counts("ringmill_records_in_total{stream=\"p\"}", 7);
    drop(live.child.stdin.take());
    live.ends(0, &["7 records in"]);
    assert_eq!(
        workdir.text("out.csv"),
        "window_start,window_end,name,n\n0,3,gone,1\n0,3,new,1\n0,3,old,1\n3,6,added,2\n"
    );
    let stats = workdir.json("s.json");
    assert_eq!((&stats["unmatched"], &stats["lookups"]), (&json!(2), &json!({ "reloaded": 1, "refused": 0 })));
}

#[test]
fn a_changed_table_is_taken_up_on_the_cpu() {
    takes_up_a_new_table("--backend cpu --mode persistent");
    takes_up_a_new_table("--backend cpu --mode per-batch");
}

#[test]
#[ignore = "needs an adapter"]
fn a_changed_table_is_taken_up_on_the_adapter() {
    takes_up_a_new_table("--backend gpu --mode persistent");
    takes_up_a_new_table("--backend gpu --mode per-batch");
}

#[test]
fn a_bad_or_half_written_table_leaves_the_old_one_in_place() {
    let workdir = Workdir::new();
    workdir.write("p.toml", LOOKUP).write("t.csv", "k,name\na,old\n");
    let mut live = Live::start(&workdir, "run --backend cpu p.toml -o out.csv --metrics :0");
    live.send("k\na\n");
    live.counts(RECORDS, 1);
    let versions = [
        (Some(""), "it is empty"),
        (Some("k,name\na,ne"), "its last line has no line end"),
        (Some("k,name\na,new\nb\n"), "line 3"),
        (Some("k,name\na,new\na,newer\n"), "the same key"),
        (None, "it is gone"),
    ];
    for (index, (table, cause)) in versions.into_iter().enumerate() {
        match table {
            Some(table) => replace(&workdir, table),
            None => std::fs::remove_file(workdir.path("t.csv")).unwrap(),
        }
        live.says(cause);
        live.send("a\n");
        live.counts(RECORDS, index + 2);
    }
    replace(&workdir, "k,name\na,new\n");
    live.counts(RELOADED, 1);
    live.send("a\n");
    drop(live.child.stdin.take());
    live.ends(0, &[]);
    assert_eq!(live.errors().matches("warning: t.csv has changed, but the run keeps the old lookup table").count(), 5);
    assert_eq!(workdir.text("out.csv"), format!("k,name\n{}a,new\n", "a,old\n".repeat(6)));
}

#[test]
fn a_live_run_resumes_with_a_table_that_has_changed_meanwhile() {
    let workdir = Workdir::new();
    let window = "[[stage]]\nop = 'window'\nsize = 2\nby = ['name']\nselect = ['count(*) AS n']";
    workdir.write("p.toml", format!("{LOOKUP}{window}"));
    for (index, table) in ["k,name\na,old\n", "k,name\nb,other\na,new\n"].into_iter().enumerate() {
        let (mut live, address) =
            listen(workdir.write("t.csv", table), "tcp", "-o out.csv --metrics :0 --checkpoint state");
        connect(&address, "k\na\n");
        live.counts(RECORDS, index + 1);
        live.signal("TERM");
        live.ends(0, &[]);
    }
    assert_eq!(workdir.text("out.csv"), "window_start,window_end,name,n\n0,2,new,1\n0,2,old,1\n");
}
