//! The back end that each command takes when none is named, and what it says of it.

use serde_json::Value;

use super::Workdir;
use crate::setups::is_software;

const SIGNAL: &str = "scan.toml -i in.u32";
const TABLE: &str = "rows.toml -i in.csv";
const NO_TWIN: &str = "wgsl.toml -i in.u32";

fn workdir() -> Workdir {
    let workdir = Workdir::new();
    workdir.write("in.u32", [1, 0, 0, 0]).write("in.csv", "n\n1\n2\n");
    workdir.write("scan.toml", "[[stage]]\nop = 'scan'");
    workdir.write("rows.toml", "[input]\nfields = { n = 'i32' }\n[[stage]]\nop = 'filter'\nwhere = 'n > 1'");
    workdir.write(
        "wgsl.toml",
        "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = 'fn keep(x: u32) -> bool { return true; }'",
    );
    workdir
}

/// The statistics of a run, with which `check` has to agree.
fn stats(workdir: &Workdir, arguments: &str) -> Value {
    workdir.succeeds(&format!("run {arguments} --stats s.json"));
    let stats = workdir.json("s.json");
    let explained = workdir.succeeds(&format!("check {arguments}"));
    let backend = format!("Runs on the {} back end", stats["backend"].as_str().unwrap());
    let reason = format!("because {}.", stats["backend_reason"].as_str().unwrap());
    assert!(explained.contains(&backend) && explained.contains(&reason), "{stats}\n{explained}");
    assert_eq!(stats["records_out"], 1);
    stats
}

#[test]
#[ignore = "needs an adapter"]
fn run_and_check_take_a_software_adapter_only_for_what_needs_one() {
    let workdir = workdir();
    let fastest = if is_software() { "cpu" } else { "gpu" };
    for job in [SIGNAL, TABLE, NO_TWIN] {
        assert_eq!(stats(&workdir, job)["backend"], fastest);
        assert_eq!(stats(&workdir, &format!("{job} --memory copy"))["backend"], "gpu");
    }
    assert!(workdir.succeeds(&format!("check {SIGNAL} --wgsl")).contains("@compute"));
}

#[test]
#[ignore = "needs an adapter"]
fn bench_keeps_any_adapter() {
    let workdir = Workdir::new();
    workdir
        .succeeds("bench --workload scale --mode per-batch --batch-bytes 64 --seconds 0.01 --repeats 1 --json r.json");
    assert_eq!(workdir.json("r.json")["device"]["backend"], "gpu");
}

#[test]
#[ignore = "needs an adapter"]
fn a_failed_self_test_fails_only_a_strict_doctor() {
    let workdir = Workdir::new();
    assert!(workdir.succeeds("doctor --memory copy").contains("FAILED"));
    workdir.fails("doctor --memory copy --strict", 1, &["`copy` memory failed the self-test"]);
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_adapter_only_what_needs_one_fails() {
    let workdir = workdir();
    let run = |arguments: String, status, phrases: &[&str]| {
        super::expect(super::without_adapters(workdir.command(&arguments)), status, phrases)
    };
    for job in [SIGNAL, TABLE, NO_TWIN] {
        run(format!("run {job} --stats s.json"), 0, &[]);
        let stats = workdir.json("s.json");
        assert!(
            stats["backend"] == "cpu" && stats["backend_reason"].to_string().contains("no GPU was found"),
            "{stats}"
        );
        run(format!("run {job} --threads 32"), 1, &[super::remedy()]);
    }
    let too_large = "fn keep(x: u32) -> bool { var seen: array<bool, 20000000>; seen[x] = true; return seen[1]; }";
    workdir.write("wgsl.toml", format!("[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = '{too_large}'"));
    run(format!("run {NO_TWIN}"), 1, &["wgsl.toml:2", "64 MiB", "mesa-vulkan-drivers"]);
    run("doctor --strict".into(), 1, &["no adapter works"]);
}

#[test]
#[ignore = "needs an adapter"]
fn every_output_says_when_the_plan_is_another_gpus() {
    let workdir = workdir();
    let plan = "the plan for `h100`";
    for job in [SIGNAL, TABLE] {
        let stats = stats(&workdir, &format!("{job} --like h100"));
        assert_eq!((&stats["like"], &stats["sealed"]), (&"h100".into(), &true.into()));
        assert!(stats["rereads"].is_u64() && stats["input_rereads"].is_u64());
        workdir.fails(&format!("run {job} --like h100"), 0, &[plan]);
        assert!(workdir.succeeds(&format!("check {job} --like h100")).contains(plan));
    }
    let lowered: &[&str] = if is_software() { &["lower limits", "subgroups of", "not 32"] } else { &[] };
    workdir.fails(&format!("check {SIGNAL} --like h100"), 0, lowered);
    workdir.fails(&format!("run {SIGNAL} --like h200"), 2, &["h100, desktop, integrated, small"]);

    let bench = "bench --like h100 --workload scale --mode persistent,per-batch,floor --batch-bytes 64,128 --seconds 0.01 --repeats 1";
    assert!(workdir.succeeds(&format!("{bench} --json r.json --csv r.csv --html r.html --svg r.svg")).contains(plan));
    assert_eq!(workdir.json("r.json")["device"]["like"], "h100");
    for report in ["r.csv", "r.html", "r.svg"] {
        assert!(workdir.text(report).contains("h100"), "{report}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_default_batch_fills_a_large_gpu() {
    let workdir = workdir();
    workdir.write("in.u32", vec![0; 9 << 20]).write("in.csv", "n\n".to_owned() + &"1\n".repeat(400_000));
    workdir.write("none.toml", "");
    // Rows take a software driver longer, so they get fewer lanes.
    for (job, workgroups) in [("none.toml -i in.u32", 132), (&format!("{TABLE} --lanes 20"), 20)] {
        workdir.succeeds(&format!("run {job} --like h100 --mode per-batch --stats s.json"));
        assert_eq!(workdir.json("s.json")["workgroups"], workgroups, "{job}");
    }
}
