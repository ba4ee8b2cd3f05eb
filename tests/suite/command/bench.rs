//! `ringmill bench`: what it runs, refuses and writes. How fast anything is, is not tested.

use serde_json::Value;

use super::Workdir;

fn runs(workdir: &Workdir) -> Vec<Value> {
    let runs = workdir.json("r.json")["runs"].as_array().unwrap().clone();
    assert!(runs.iter().all(|run| run["verified"] == true && run["batches"].as_u64() > Some(0)), "{runs:?}");
    runs
}

#[test]
fn meaningless_options_are_refused_before_anything_runs() {
    let workdir = Workdir::new();
    for (options, phrase) in [
        ("--rate 0", "above zero"),
        ("--rate 1/s", "--seconds"),
        ("--seconds 0", "above zero"),
        ("--batch-bytes 64,2", "smaller than one record"),
        ("--json none/r.json", "no folder"),
        ("--json r --csv r", "two reports"),
        ("--workload scal", "scale"),
        ("--workload scale --work 4", "mix"),
        ("--workload scale --size 4", "sets an application"),
        ("--lanes 0", "--lanes"),
        ("--input-format wav", "i16 or cu8"),
        ("--arrivals poisson", "--rate"),
        ("--mode floor", "GPU back end"),
        ("--mode coalesced", "GPU back end"),
        ("--phases --workload fir", "no state"),
        ("--switch --memory copy", "one mode"),
        ("--pin 9999", "cannot pin"),
    ] {
        workdir.fails(&format!("bench --backend cpu {options}"), 2, &[phrase]);
    }
}

#[test]
fn every_report_holds_the_runs_and_a_files_name_stays_text() {
    let workdir = Workdir::new();
    workdir.write("=<b>&.toml", "[[stage]]\nop = 'scan'");
    let loads = "--batch-bytes 64,4K --rate 2k,4k --arrivals poisson --saturate --seconds 0.05 --switch";
    let shown = workdir.succeeds(&format!("bench --backend cpu --workload =<b>&.toml {loads} --json r.json --csv r.csv --hlog r.hlog --html r.html --svg r.svg"));
    assert!(shown.contains("saturated load") && shown.contains("Live switches"), "{shown}");
    assert_eq!(runs(&workdir).len(), 2 * 3 * 3);
    assert_eq!(workdir.text("r.csv").lines().filter(|line| line.contains(",'=<b>&.toml,")).count(), 18);
    assert_eq!(
        workdir.text("r.hlog").lines().filter(|line| line.starts_with("Tag=") && line.contains(",HISTF")).count(),
        18
    );
    let page = workdir.text("r.html");
    for chart in [
        "Latency by percentile",
        "Median latency by batch size",
        "Throughput by batch size",
        "by offered load",
        "A typical switch",
    ] {
        assert!(page.contains(chart), "{chart}");
    }
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>") && !workdir.text("r.svg").contains("<b>"));
    assert!(
        workdir
            .succeeds("bench --compare r.json r.json")
            .contains("Of 18 runs in both files, 0 are faster and 0 slower")
    );
}

#[test]
fn saved_results_open_and_others_are_refused_by_name() {
    let workdir = Workdir::new();
    workdir.write("old.json", include_str!("../../fixtures/bench-format-1.json"));
    assert!(workdir.succeeds("bench --compare old.json old.json").contains("Of 2 runs in both files"));
    workdir.write("new.json", r#"{"format": 2}"#).fails(
        "bench --compare old.json new.json",
        1,
        &["new.json", "format 2"],
    );
    workdir.write("cut.json", r#"{"format": 1, "ru"#).fails("bench --compare cut.json old.json", 1, &["cut.json"]);
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_the_finished_runs() {
    use std::io::BufRead;
    use std::process::{Command, Stdio};

    let workdir = Workdir::new();
    let mut command =
        workdir.command("bench --backend cpu --workload scale --mode cpu-loop --seconds 0.5 --json r.json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("cpu-loop")));
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    super::expect(child.wait_with_output().unwrap(), 1, &["interrupted"]);
    assert!((1..5).contains(&runs(&workdir).len()) && workdir.json("r.json")["interrupted"] == true);
}

#[test]
#[ignore = "needs an adapter"]
fn every_mode_and_baseline_gives_right_results_under_every_load() {
    let workdir = Workdir::new();
    let modes = "--mode persistent,per-batch,auto,replay,coalesced,cpu-backend,cpu-loop,floor --memory auto,copy";
    for load in ["--batch-bytes 64,200K --lanes 3", "--batch-bytes 1K --saturate --rate 1k --arrivals bursty"] {
        workdir.succeeds(&format!(
            "bench --backend gpu --workload mix --work 3 {modes} {load} --seconds 0.05 --repeats 2 --json r.json"
        ));
        let runs = runs(&workdir);
        assert_eq!(runs.len(), 2 * 11);
        for run in runs.iter().filter(|run| run["mode"] == "per-batch" || run["mode"] == "replay") {
            assert_eq!(run["launches"], run["batches"], "{run}");
        }
        for run in runs.iter().filter(|run| run["mode"] == "coalesced" && run["batch_bytes"].as_u64() <= Some(1024)) {
            assert!((1..=run["batches"].as_u64().unwrap()).contains(&run["launches"].as_u64().unwrap()), "{run}");
            assert_eq!(run["slots"], 128, "{run}");
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn wgsl_with_no_twin_is_measured_and_checked_on_the_cpu_too() {
    let workdir = Workdir::new();
    workdir
        .write("p.toml", "[[stage]]\nop = 'wgsl'\nkind = 'filter'\ncode = 'fn keep(x: i32) -> bool { return x > 0; }'");
    workdir.succeeds(
        "bench --backend gpu --workload p.toml --input-format i16 --batch-bytes 1K --seconds 0.05 --json r.json",
    );
    for mode in ["per-batch", "cpu-loop", "cpu-backend"] {
        assert!(runs(&workdir).iter().any(|run| run["mode"] == mode), "{mode}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_default_comparison_has_every_rival_and_the_cpu_back_end() {
    let workdir = Workdir::new();
    let shown = workdir
        .succeeds("bench --like small --workload scale --batch-bytes 64 --seconds 0.01 --repeats 1 --json r.json");
    let runs = runs(&workdir);
    let modes: Vec<_> = runs.iter().map(|run| run["mode"].as_str().unwrap()).collect();
    let expected = ["persistent", "per-batch", "per-batch", "replay", "coalesced", "cpu-backend", "cpu-loop", "floor"];
    assert_eq!(modes, expected);
    assert!(runs[5]["threads"] == 1 && runs[7]["samples_per_second"].is_null(), "{runs:?}");
    assert!(shown.contains("the best rival"), "{shown}");
}

#[test]
fn throughput_counts_samples_and_the_bytes_in_which_they_are_stored() {
    let workdir = Workdir::new();
    workdir.write("p.toml", "[input]\nrate = 1000\nchannels = 2\n[[stage]]\nop = 'convert'\nto = 'f32'");
    workdir.write("iq.toml", "[input]\nrate = 1000\nchannels = 2\n[[stage]]\nop = 'magnitude'");
    for (file, format, stored_bytes, samples) in [
        ("p.toml", "u8", 2.0, 512.0),
        ("p.toml", "i16", 4.0, 256.0),
        ("iq.toml", "cu8", 4.0, 64.0),
        ("iq.toml", "cs8", 4.0, 64.0),
        ("iq.toml", "cs16", 8.0, 64.0),
        ("iq.toml", "cf32", 16.0, 64.0),
    ] {
        let job = format!("--workload {file} --input-format {format} --batch-bytes 1K --seconds 0.01 --repeats 1");
        let reports = "--json r.json --csv r.csv --html r.html";
        let shown = workdir.succeeds(&format!("bench --backend cpu --mode per-batch {job} {reports}"));
        let run = &runs(&workdir)[0];
        let is_ratio = |over: &str, under: &str, expected: f64| {
            (run[over].as_f64().unwrap() / run[under].as_f64().unwrap() / expected - 1.0).abs() < 1e-9
        };
        assert!(is_ratio("samples_per_second", "batches_per_second", samples), "{run}");
        assert!(is_ratio("bytes_per_second", "samples_per_second", stored_bytes), "{run}");
        assert!(is_ratio("samples_per_second", "real_time", 1000.0), "{run}");
        for text in [shown, workdir.text("r.html"), workdir.json("r.json")["verdicts"].to_string()] {
            assert!(text.contains(" samples/s, ") && text.contains("× real time"), "{text}");
        }
        let csv = workdir.text("r.csv");
        assert!(csv.contains(",samples_per_second,sample_unit,real_time,") && csv.contains(",samples,"), "{csv}");
    }
    let shown = workdir
        .succeeds("bench --backend cpu --mode per-batch --workload lrb1 --batch-bytes 1K --seconds 0.01 --json r.json");
    assert!(shown.contains(" rows/s.") && runs(&workdir)[0]["real_time"].is_null(), "{shown}");
}

#[test]
fn the_rate_search_finds_a_generous_limit_and_admits_an_impossible_one() {
    let workdir = Workdir::new();
    let found = |limit| {
        workdir.succeeds(&format!("bench --backend cpu --mode cpu-loop --seconds 0.05 --p99 {limit} --json r.json"));
        workdir.json("r.json")["highest_rates"][0]["rate"].as_f64()
    };
    assert!(found("10s").is_some());
    assert_eq!(found("1ns"), None);
}

#[test]
#[ignore = "needs an adapter"]
fn auto_follows_a_load_with_phases_and_gives_its_reasons() {
    let workdir = Workdir::new();
    workdir.succeeds("bench --backend gpu --phases --seconds 0.05 --json r.json");
    let phases = workdir.json("r.json")["phases"].as_array().unwrap().clone();
    assert!(phases.len() == 4 * 3 && phases.iter().all(|phase| phase["verified"] == true), "{phases:?}");
    let trickle = phases.iter().find(|phase| phase["phase"] == "trickle" && phase["mode"] == "auto").unwrap();
    assert!(trickle["decisions"].to_string().contains("too far to keep a kernel waiting"), "{trickle}");
}

#[test]
fn a_page_gains_no_markup_from_a_files_name() {
    let workdir = Workdir::new();
    let tags = |name: &str| {
        workdir.write(name, "[[stage]]\nop = 'scan'");
        workdir.succeeds(&format!(
            "bench --backend cpu --workload {name} --batch-bytes 64,1K --seconds 0.02 --switch --html r.html"
        ));
        let page = workdir.text("r.html");
        assert!(!page.contains("onload=\""), "an attribute was added");
        let names = page.split('<').skip(1).map(|tag| tag.split([' ', '>']).next().unwrap().to_string());
        (names.collect::<std::collections::BTreeSet<_>>(), page)
    };
    let name = if cfg!(windows) { "&amp;.toml" } else { "\"onload=\"x\"><script>&amp;<!--.toml" };
    let (plain, _) = tags("plain.toml");
    let (awkward, page) = tags(name);
    assert_eq!(plain, awkward);
    assert!(page.contains("&amp;amp;") && !page.replace("&amp;amp;", "").contains("amp;"));
}

#[cfg(feature = "workloads")]
mod applications {
    use super::{Workdir, runs};

    const NAMES: &str = "components,level-set,iir-bank,match,kv,lokdr,mean-shift,fdtd,spectral,green";

    #[test]
    fn they_are_listed_and_run_on_the_cpu_at_a_chosen_size() {
        let workdir = Workdir::new();
        let listed = workdir.succeeds("bench --list");
        let is_listed = |name| listed.lines().any(|line| line.split(' ').next() == Some(name));
        assert!(NAMES.split(',').chain(["scale", "yahoo"]).all(is_listed), "{listed}");
        workdir.succeeds("bench --backend cpu --workload components,level-set,iir-bank,match,kv --size 16 --seconds 0.01 --repeats 1 --json r.json");
        let runs = runs(&workdir);
        assert!(runs.len() == 3 * 5 && runs.iter().all(|run| run["size"] == 16));
        workdir.fails("bench --backend cpu --workload components --size 3", 2, &["side", "from 8"]);
        workdir.fails("bench --backend cpu --features", 2, &["GPU back end"]);
    }

    #[test]
    #[ignore = "needs an adapter"]
    fn each_device_feature_is_measured_on_and_off() {
        let workdir = Workdir::new();
        assert!(
            workdir
                .succeeds("bench --backend gpu --features --seconds 0.01 --repeats 1 --json r.json")
                .contains("subgroups")
        );
        let features = workdir.json("r.json")["features"].as_array().unwrap().clone();
        assert_eq!(features.len(), 5);
        assert!(features.iter().all(|row| row["on"]["verified"] == true && row["off"]["verified"] == true));
        let launches = |side: &str| {
            features[0][side]["launches"].as_f64().unwrap() / features[0][side]["batches"].as_f64().unwrap()
        };
        assert!(launches("off") > 10.0 * launches("on"), "{}", features[0]);
        assert_eq!(features[3]["off"]["memory"], "copy");
    }

    #[test]
    fn three_are_stages_in_pipeline_files() {
        let workdir = Workdir::new();
        let run = |stage: &str, input: &str, contents: &[u8]| {
            workdir.write("p.toml", format!("[[stage]]\n{stage}")).write(input, contents);
            workdir.succeeds(&format!("run p.toml --backend cpu -i {input} -o out.u32"));
            workdir.read::<u32>("out.u32")
        };
        let labels = run("op = 'components'\nwidth = 3\nheight = 2\nthreshold = 5", "in.u8", &[5, 4, 9, 0, 9, 9]);
        assert_eq!(labels, [1, 0, 2, 0, 2, 2]);
        let hits = [1, 0, 0, 1, 3, 0, 0, 0];
        assert_eq!(
            run("op = 'match'\npatterns = [[0xc3, 0xa9], 'AB']\nignore_case = true", "in.u8", "_abé".as_bytes()),
            hits
        );
        workdir.write("words.txt", "\u{feff}é\r\n\r\nab\r\n");
        assert_eq!(run("op = 'match'\nfile = 'words.txt'", "in.u8", "_abé".as_bytes()), hits);
        let requests: [[u32; 4]; 4] = [[1, 7, 0, 70], [1, 7, 1, 80], [2, 7, 0, 0], [0, 7, 0, 0]];
        assert_eq!(run("op = 'kv'\ncapacity = 1", "in.u32", bytemuck::bytes_of(&requests)), [0, 0, 2, 0, 1, 70, 0, 0]);

        for (stage, phrase) in [
            ("op = 'match'", "either `patterns` or `file`"),
            ("op = 'match'\npatterns = ['a', '']", "pattern 1"),
            ("op = 'match'\npatterns = [[256]]", "lists of bytes"),
            ("op = 'components'\nwidth = 2\nheight = 2\nthreshold = 0.5", "0 to 255"),
            ("op = 'components'\nwidth = 2\nheight = 2\n[input]\nchannels = 3", "needs 4 channels"),
            ("op = 'kv'\ncapacity = 8", "four channels of u32"),
        ] {
            workdir.write("p.toml", format!("[[stage]]\n{stage}"));
            workdir.fails("run p.toml --backend cpu -i in.u8 -o out.u32", 2, &[phrase]);
        }
    }
}
