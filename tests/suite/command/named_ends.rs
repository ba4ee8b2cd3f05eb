//! `-i NAME=` and `-o NAME=`: several sources and outputs of one run.

use bytemuck::cast_slice;

use super::Workdir;

const TWO_RATES: &str = "
[[source]]
name = 'slow'
rate = 100
[[source]]
name = 'fast'
rate = 300
[[stage]]
name = 'third'
from = 'fast'
op = 'fir'
taps = [1]
decimate = 3
[[stage]]
op = 'zip'
from = ['slow', 'third']
";

fn two_rates() -> Workdir {
    let workdir = Workdir::new();
    let fast: Vec<f32> = (0..13).map(|index| 100.0 + index as f32).collect();
    workdir.write("p.toml", TWO_RATES).write("a.f32", cast_slice(&[1f32, 2.0, 3.0])).write("b.f32", cast_slice(&fast));
    workdir
}

const ZIPPED: [f32; 6] = [1.0, 100.0, 2.0, 103.0, 3.0, 106.0];

#[test]
fn each_output_is_as_long_as_its_own_sources_allow() {
    let workdir = two_rates();
    for batch in [1, 2, 1000] {
        let ends = "-i fast=b.f32 -i slow=a.f32 -o zipped.f32 -o third=third.f32";
        workdir.succeeds(&format!("run p.toml {ends} --batch {batch} --stats s.json"));
        assert_eq!(workdir.read::<f32>("zipped.f32"), ZIPPED);
        assert_eq!(workdir.read::<f32>("third.f32"), [100.0, 103.0, 106.0, 109.0, 112.0]);
        assert_eq!(workdir.json("s.json")["records_out"], 8);
    }
}

#[test]
fn records_that_no_output_can_use_are_noted() {
    let workdir = two_rates();
    workdir.fails("run p.toml -i slow=a.f32 -i fast=b.f32 -o zipped.f32", 0, &["4 records", "\"fast\" were not used"]);
    assert_eq!(workdir.read::<f32>("zipped.f32"), ZIPPED);
}

#[test]
#[cfg(unix)]
fn a_run_ends_with_the_file_that_an_endless_source_is_joined_with() {
    let workdir = two_rates();
    workdir.succeeds("run p.toml -i slow=a.f32 -i fast=/dev/zero --input-format f32 -o zipped.f32");
    assert_eq!(workdir.read::<f32>("zipped.f32"), [1.0, 0.0, 2.0, 0.0, 3.0, 0.0]);
}

#[test]
fn with_only_named_outputs_nothing_else_is_written_and_other_words_belong_to_the_path() {
    let workdir = two_rates();
    std::fs::rename(workdir.path("a.f32"), workdir.path("day=1.f32")).unwrap();
    assert_eq!(workdir.succeeds("run p.toml -i slow=day=1.f32 -i fast=b.f32 -o third=third.f32"), "");
    workdir.write("one.toml", "").succeeds("run one.toml -i day=1.f32 -o third=copy.f32");
    assert_eq!(workdir.read::<f32>("third=copy.f32"), [1.0, 2.0, 3.0]);
}

#[test]
fn a_mistake_in_the_ends_names_its_remedy_and_writes_nothing() {
    let workdir = two_rates();
    let mistakes = [
        ("-i a.f32 -i b.f32 -o o.f32", "name of a source: slow, fast"),
        ("-i slow=a.f32 -i b.f32 -o o.f32", "one of slow, fast"),
        ("-o o.f32", "cannot both be standard input"),
        ("-i slow=a.f32 -i fast=b.f32 -o o.f32 -o thrid=t.f32", "named stage: third"),
        ("-i slow=a.f32 -i fast=b.f32 -o o.f32 -o third=o.f32", "the same place"),
        ("-i slow=a.f32 -i fast=b.f32 -o o.f32 -o third=b.f32", "also an input"),
        ("-i slow=a.f32 -i fast=b.f32 -o o.f32 -o third=t.u8", "the output \"third\""),
    ];
    for (ends, remedy) in mistakes {
        workdir.fails(&format!("run p.toml {ends}"), 2, &[remedy]);
        assert!(!workdir.path("o.f32").exists());
    }
}
