//! `ringmill bench` on SQL statements, and `--save`, which writes them out for `ringmill run`.

use super::Workdir;

#[test]
fn a_saved_workload_runs_on_its_saved_events() {
    let workdir = Workdir::new();
    workdir.succeeds("bench --workload q13,q8 --save events --events 500");
    workdir.succeeds("run events/q13.toml -i bid=events/bid.parquet -i side=events/side.parquet -o out.csv");
    let results = workdir.text("out.csv");
    let rows: Vec<Vec<&str>> = results.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(rows.len(), 460, "46 of every 50 events are bids");
    assert_eq!(rows[0][3], "2026-03-14T23:59:00Z");
    assert!(rows.iter().all(|row| row[0] == row[4]), "an auction's label is its number: {results}");
    assert!(workdir.path("events/person.parquet").is_file());
}

#[test]
fn what_cannot_be_saved_is_refused() {
    let workdir = Workdir::new();
    workdir.fails("bench --workload q1,scale --save events", 2, &["\"scale\" is not one", "q0 to q22"]);
    workdir.fails("bench --save events", 2, &["--workload"]);
    workdir.fails("bench --workload q1 --events 10", 2, &["--save"]);
    workdir.fails("bench --workload q1 --save events --json r.json", 2, &["--json"]);
    assert!(!workdir.path("events").exists());
}

#[test]
fn a_query_with_several_kernels_is_measured_and_verified() {
    let workdir = Workdir::new();
    workdir.succeeds("bench --backend cpu --workload q8 --batch-bytes 4K --seconds 0.01 --repeats 1 --json r.json");
    let report = workdir.json("r.json");
    let runs = report["runs"].as_array().unwrap();
    assert!(runs.len() == 3 && runs.iter().all(|run| run["verified"] == true), "{runs:?}");
}
