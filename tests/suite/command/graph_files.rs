//! Names, branches and sources in pipeline files, and what `check` and `bench` make of them.

use bytemuck::cast_slice;

use super::Workdir;

const CHECK: &str = "check --backend cpu p.toml";
const BRANCHES: &str = "[input]
rate = 48000
[[stage]]
name = 'sums'
op = 'scan'
[[stage]]
name = 'half'
from = 'input'
op = 'fir'
taps = [1, 1]
decimate = 2
[[stage]]
op = 'zip'
from = ['sums', 'input']
";
const SOURCES: &str = "[[source]]
name = 'radio'
rate = 48000
[[source]]
name = 'sound'
rate = 16000
channels = 2
[[stage]]
from = 'radio'
op = 'magnitude'
[[stage]]
name = 'level'
op = 'fir'
taps = [1]
decimate = 3
[[stage]]
op = 'zip'
from = ['level', 'sound']
";

fn workdir(pipeline: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", pipeline);
    workdir
}

#[test]
fn a_bare_output_gets_the_last_stage_of_a_graph() {
    let workdir = workdir(BRANCHES);
    workdir.write("in.f32", cast_slice(&[1f32, 2.0, 4.0])).succeeds("run --backend cpu p.toml -i in.f32 -o out.f32");
    assert_eq!(workdir.read::<f32>("out.f32"), [1.0, 1.0, 3.0, 2.0, 7.0, 4.0]);
}

#[test]
fn the_manuals_commands_run_its_files() {
    let manual = include_str!("../../../docs/pipelines.md").split_once("### Graphs").unwrap().1;
    let blocks = |language| manual.split("```").filter_map(move |block| block.strip_prefix(language));
    let workdir = workdir("[input]\nrate = 16000");
    for (name, samples) in [("speech", [0.5f32; 1024]), ("voice", [0.25; 1024]), ("music", [1.0; 1024])] {
        workdir.write("in.f32", cast_slice(&samples));
        workdir.succeeds(&format!("run --backend cpu p.toml -i in.f32 -o {name}.wav"));
    }
    for (name, text) in ["bands.toml", "mix.toml"].into_iter().zip(blocks("toml")) {
        workdir.write(name, text);
    }
    for command in blocks("sh") {
        let command = command.split('|').next().unwrap().trim().trim_start_matches("ringmill ");
        workdir.succeeds(&format!("{command} --backend cpu"));
    }
    assert!(workdir.read::<u8>("mix.wav").ends_with(cast_slice(&[0.5f32; 1024])));
    assert!(String::from_utf8_lossy(&workdir.read("power.npy")).contains("(2, 257)"));

    let explained = workdir.succeeds("check --backend cpu mix.toml -i music=music.wav");
    assert!(explained.starts_with("input \"voice\": f32\ninput \"music\": f32 at 16000 Hz\n"), "{explained}");
}

#[test]
fn mistakes_in_the_wiring_point_at_their_line() {
    let cases: &[(&str, &str, &str, &[&str])] = &[
        (BRANCHES, "['sums',", "['summs',", &["p.toml:14:9", "\"summs\"", "the nearest is `sums`"]),
        (BRANCHES, "from = 'input'", "from = 'half'", &["p.toml:8:8", "is this stage", "cycle"]),
        (BRANCHES, "op = 'scan'", "op = 'scan'\nfrom = 'half'", &["p.toml:6:8", "comes later"]),
        (SOURCES, "from = 'radio'", "from = 'level'", &["p.toml:9:8", "depends on this stage", "cycle"]),
        (BRANCHES, "name = 'half'", "name = 'sums'", &["p.toml:7:8", "already the name of stage 1"]),
        (BRANCHES, "name = 'half'", "name = 'input'", &["p.toml:7:8", "already the name of a source"]),
        (SOURCES, "name = 'sound'", "name = 'radio'", &["p.toml:5:8", "already the name of a source"]),
        (BRANCHES, "name = 'half'", "name = 'a=b'", &["p.toml:7:8", "without `=`"]),
        (BRANCHES, "['sums',", "['half',", &["p.toml:14:8", "24000 Hz", "48000 Hz"]),
        (BRANCHES, "op = 'scan'", "op = 'convert'\nto = 'i16'", &["p.toml:15:8", "i16", "f32"]),
        (BRANCHES, "['sums', 'input']", "'sums'", &["p.toml:14:8", "two or more"]),
        (BRANCHES, "from = ['sums', 'input']", "", &["p.toml:12:1", "`from`"]),
        (BRANCHES, "from = 'input'", "from = ['input', 'sums']", &["p.toml:8:8", "zip"]),
        (BRANCHES, "from = 'input'", "from = 1", &["p.toml:8:8", "a name in quotes"]),
        (BRANCHES, "from = 'input'", "form = 'input'", &["p.toml:8:1", "the nearest is `from`"]),
        (BRANCHES, "name = 'half'", "live = true", &["p.toml:7:8", "`name`"]),
        (SOURCES, "from = 'radio'", "", &["p.toml:8:1", "needs `from`: one of radio, sound"]),
        (SOURCES, "name = 'sound'", "", &["p.toml:4:1", "needs a `name`"]),
        (SOURCES, "[[source]]\nname = 'sound'", "[input]", &["p.toml:4:1", "either [input] or [[source]]"]),
        ("[[source]]\nname = 'a'", "[[source]]", "[source]", &["p.toml:1:1", "two brackets"]),
    ];
    for (pipeline, right, wrong, phrases) in cases {
        workdir(&pipeline.replace(right, wrong)).fails(&format!("{CHECK} --input-format f32"), 2, phrases);
    }
}

#[test]
fn check_explains_each_stage_and_guesses_each_sources_type() {
    let explained = workdir(BRANCHES).succeeds(CHECK);
    let expected = "input: f32 at 48000 Hz
1 scan \"sums\", on the CPU, with state that needs a single lane: f32 at 48000 Hz
2 fir \"half\", from \"input\", on the CPU, with a history of 1: f32 at 24000 Hz
3 zip, from \"sums\" and \"input\", on the CPU: f32 × 2 at 48000 Hz
output \"half\": f32 at 24000 Hz
output: f32 × 2 at 48000 Hz
";
    assert!(explained.starts_with(expected), "{explained}");

    let explained = workdir(SOURCES).succeeds(CHECK);
    assert!(explained.starts_with("input \"radio\": cf32 at 48000 Hz\ninput \"sound\": f32 × 2 at"), "{explained}");
    assert!(explained.contains("output: f32 × 3 at 16000 Hz"), "{explained}");
}

#[test]
fn check_guesses_a_narrow_type_for_records_too_wide_for_floats() {
    let workdir = workdir("[input]\nchannels = 40_000_000\n[[stage]]\nop = 'magnitude'");
    workdir.fails(CHECK, 2, &["p.toml:4:6", "u8"]);
}

#[test]
fn what_nothing_reads_gets_a_note() {
    let unnamed = workdir(&BRANCHES.replace("name = 'half'", ""));
    unnamed.fails(CHECK, 0, &["nothing reads stage 2"]);
    assert!(unnamed.succeeds(CHECK).contains("2 fir, from \"input\", left out"));
    workdir(&SOURCES.replace("'sound']", "'level']")).fails(CHECK, 0, &["no stage reads the source \"sound\""]);
}

#[test]
fn check_draws_graphs_and_queries() {
    let expected = r#"digraph pipeline {
    node [shape=box];
    n0 [label="input", style=rounded];
    n1 [label="1 scan\nsums"];
    n2 [label="2 fir\n\"]; \\N &amp;lt;"];
    n3 [label="3 zip"];
    n4 [label="output", style=rounded];
    n5 [label="output", style=rounded];
    n0 -> n1 [label="f32 at 48000 Hz"];
    n0 -> n2 [label="f32 at 48000 Hz"];
    n1 -> n3 [label="1: f32 at 48000 Hz"];
    n0 -> n3 [label="2: f32 at 48000 Hz"];
    n2 -> n4 [label="f32 at 24000 Hz"];
    n3 -> n5 [label="f32 × 2 at 48000 Hz"];
}
"#;
    assert_eq!(workdir(&BRANCHES.replace("half", r#""]; \N &lt;"#)).succeeds(&format!("{CHECK} --dot")), expected);

    let query = "[input]\nfields = { n = 'i32' }\n[[stage]]\nop = 'filter'\nwhere = 'n > 0'";
    let drawn = workdir(query).succeeds(&format!("{CHECK} --dot"));
    assert!(drawn.contains("n1 [label=\"1 filter") && drawn.ends_with("n0 -> n1;\n    n1 -> n2;\n}\n"), "{drawn}");
}

#[test]
#[ignore = "needs an adapter"]
fn bench_verifies_a_graph_with_several_sources_and_outputs() {
    let sources = SOURCES.replace("rate = 48000", "rate = 48000\niq = true");
    let workdir = workdir(&format!("{sources}name = 'both'\n[[stage]]\nfrom = 'radio'\nop = 'shift'\nhz = 100"));
    let options = "--mode per-batch,cpu-backend --batch-bytes 4K --seconds 0.02 --repeats 1 --json r.json";
    workdir.succeeds(&format!("bench --workload p.toml {options}"));
    let runs = workdir.json("r.json")["runs"].as_array().unwrap().clone();
    assert_eq!(runs.len(), 2);
    assert!(runs.iter().all(|run| run["verified"] == true && run["verified_batches"].as_u64() > Some(0)), "{runs:?}");
}

#[test]
fn the_gain_control_evens_out_a_faint_and_a_loud_tone() {
    let tone = |i: usize| (i as f32 / 4.0).sin() * if i < 10_000 { 0.02 } else { 0.8 };
    let workdir = workdir(include_str!("../../../examples/gain-control.toml"));
    workdir.write("in.f32", cast_slice(&(0..20_000).map(tone).collect::<Vec<_>>()));
    workdir.succeeds("run --backend cpu p.toml -i in.f32 -o even.f32");
    let even = workdir.read::<f32>("even.f32");
    for settled in [&even[8000..10_000], &even[18_000..]] {
        let loudness = settled.iter().map(|sample| sample.abs()).sum::<f32>() / 2000.0;
        assert!((loudness - 0.1).abs() < 0.002, "{loudness}");
    }
    assert!(even.iter().all(|sample| sample.abs() <= 1.0));
}
