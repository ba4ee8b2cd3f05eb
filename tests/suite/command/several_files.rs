//! A folder or a glob as one input.

use std::io::Write;

use bytemuck::cast_slice;

use super::Workdir;
use super::npy::array;

const RUN: &str = "run --backend cpu p.toml";
const SCAN: &str = "[[stage]]\nop = 'scan'";

fn with_folder(pipeline: &str) -> Workdir {
    let workdir = Workdir::new();
    std::fs::create_dir(workdir.path("in")).unwrap();
    workdir.write("p.toml", pipeline);
    workdir
}

fn table() -> Workdir {
    with_folder("[input]\nfields = { key = 'string', x = 'f64' }")
}

/// Files that have nothing in common but their columns.
fn unlike_files() -> Workdir {
    let workdir = table();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(b"{\"x\": 3.5, \"key\": \"c\"}").unwrap();
    let wide: Vec<u16> = "\u{feff}A title\r\nX;extra;Key\r\n2,5;;é\r\n".encode_utf16().collect();
    workdir.write("d.csv", "key,x\nd,4.5\n").succeeds(&format!("{RUN} -i d.csv -o in/d.parquet"));
    workdir.write("in/c.jsonl.gz", zipped.finish().unwrap()).write("in/b.csv", cast_slice(&wide));
    workdir.write("in/a.csv", "key,x\na,1.5").write("in/e.csv", "x,key\n");
    workdir
}

#[test]
fn each_file_is_read_under_its_own_header() {
    let workdir = unlike_files();
    std::fs::create_dir_all(workdir.path("in/old/older")).unwrap();
    workdir.write("in/.hidden.csv", "key,x\nhidden,0\n").write("in/README", "Words.").write("in/empty.csv", "");
    workdir.write("in/old/older/z.csv", "key,x\nz,0.5\n");
    let phrases =
        ["other extensions: in/README", "empty files: in/empty.csv", "in/old", "above the header in in/b.csv"];
    workdir.fails(&format!("{RUN} -i in -o out.csv"), 0, if cfg!(unix) { &phrases } else { &[] });
    assert_eq!(workdir.text("out.csv"), "key,x\na,1.5\né,2.5\nc,3.5\nd,4.5\n");
    assert_eq!(workdir.succeeds(&format!("{RUN} -i in/*.csv")), "key,x\na,1.5\né,2.5\n");
    assert_eq!(workdir.succeeds(&format!("{RUN} -i in/**/[!a]*.csv")), "key,x\né,2.5\nz,0.5\n");
    assert_eq!(workdir.succeeds(&format!("{RUN} -i in/.*")), "key,x\nhidden,0.0\n");
    assert!(workdir.succeeds("check --backend cpu p.toml -i in").contains("input: key string, x f64"));
}

#[test]
fn a_name_that_exists_is_not_a_glob() {
    let workdir = table();
    std::fs::create_dir(workdir.path("in [1]")).unwrap();
    workdir.write("in/a1.csv", "key,x\nmatched,1\n").write("in [1]/a.csv", "key,x\nwithin,1\n");
    assert!(workdir.succeeds(&format!("{RUN} -i in/a[1].csv")).contains("matched"));
    workdir.write("in/a[1].csv", "key,x\nnamed,1\n");
    assert_eq!(workdir.succeeds(&format!("{RUN} -i in/a[1].csv")), "key,x\nnamed,1.0\n");
    let output = workdir.command(RUN).args(["-i", "in [1]/*.csv"]).output().unwrap();
    assert!(super::expect(output, 0, &[]).contains("within"));
    workdir.fails(&format!("{RUN} -i in/a[1].csv in/a1.csv"), 2, &["put the glob in quotes"]);
    workdir.fails(&format!("{RUN} -i in/*.tsv"), 1, &["in/*.tsv has no file to read"]);
    workdir.fails(&format!("{RUN} -i in/**.csv"), 2, &["not a sound glob"]);
}

#[test]
#[cfg(unix)]
fn what_may_surprise_in_a_list_is_said() {
    let workdir = table();
    workdir.write("in/log2.txt", "key,x\nb,2\n").write("in/log10.txt", "key,x\na,1\n");
    std::os::unix::fs::symlink("log10.txt", workdir.path("in/latest.txt")).unwrap();
    let phrases = ["in/log10.txt comes before in/log2.txt", "links to its other files: in/latest.txt"];
    workdir.fails(&format!("{RUN} -i in -o out.csv"), 0, &phrases);
    assert_eq!(workdir.text("out.csv"), "key,x\na,1.0\nb,2.0\n");
    workdir.write("in/notes.md", "Words.").fails(&format!("{RUN} -i in"), 2, &["choose them with a glob"]);
}

#[test]
#[cfg(unix)]
fn errors_and_bad_rows_name_the_file_and_its_line() {
    let workdir = with_folder("[input]\nfields = { key = 'string', x = 'i32' }\nvalid = 'x > 0'");
    workdir.write("in/a.csv", "key,x\na,1\na,2\na,-3\n").write("in/b.csv", "x,key\nnone,b\n4,b\n-5,b\n");
    workdir.fails(&format!("{RUN} -i in"), 1, &["in/a.csv, line 4"]);
    workdir.fails(&format!("{RUN} -i in/b*"), 1, &["in/b.csv, line 2"]);
    assert_eq!(workdir.succeeds(&format!("{RUN} -i in --bad-rows bad.csv")), "key,x\na,1\na,2\nb,4\n");
    let bad = workdir.text("bad.csv");
    let places: Vec<_> = bad.lines().map(|line| line.split(',').take(2).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(places, ["file line", "in/a.csv 4", "in/b.csv 2", "in/b.csv 4"]);

    workdir.write("in/c.csv", "key,y\nc,1\n").write("out.csv", "old");
    for command in [format!("{RUN} -i in -o out.csv"), "check --backend cpu p.toml -i in".into()] {
        workdir.fails(&command, 1, &["in/c.csv has no column `x`"]);
    }
    assert_eq!(workdir.text("out.csv"), "old");
}

#[test]
fn a_file_that_leaves_its_dates_open_follows_the_one_before_it() {
    let workdir = with_folder("[input]\nfields = { key = 'i32', ts = 'timestamp' }");
    workdir.write("in/a.csv", "key,ts\n1,31/01/2026\n").write("in/b.csv", "key,ts\n2,01/02/2026\n");
    workdir.write("in/c.csv", "key,ts\n3,02/03/2026\n4,02/13/2026\n");
    let rows = workdir.succeeds(&format!("{RUN} -i in")).replace("T00:00:00Z", "");
    assert_eq!(rows, "key,ts\n1,2026-01-31\n2,2026-02-01\n3,2026-02-03\n4,2026-02-13\n");
    workdir.fails(&format!("{RUN} -i in/[bc].csv"), 1, &["b.csv, line 2", "`dates`"]);
}

#[test]
fn an_output_that_is_or_would_be_an_input_is_refused() {
    let workdir = table();
    workdir.write("in/a.csv", "key,x\na,1\n");
    std::fs::hard_link(workdir.path("in/a.csv"), workdir.path("linked.csv")).unwrap();
    let cases = [
        "in -o in/new.csv",
        "in/*.csv -o in/a.csv",
        "in/*.csv -o linked.csv",
        "*/*.csv --late in/../in/l.csv",
        "in --stats in/s.json",
    ];
    for arguments in cases {
        workdir.fails(&format!("{RUN} -i {arguments}"), 2, &["would be among the files of"]);
    }
    workdir.succeeds(&format!("{RUN} -i in/*.csv -o in/out.jsonl"));
    assert_eq!(workdir.text("in/a.csv"), "key,x\na,1\n");
}

#[test]
fn init_finds_types_that_hold_every_file() {
    let workdir = table();
    workdir.write("in/a.csv", "ts,count,size,note,only\n2026-01-01T00:00:00Z,1,,1,1\n");
    workdir.write("in/b.csv", "Count;size;ts;note\n3000000000;2,1;1767225601;x\n");
    workdir.write("in/c.jsonl", r#"{"ts": "2026-01-01T00:00:02Z", "size": 3.5}"#);
    workdir.fails("init in -o first.toml", 0, &["column `only` is left out", "b.csv lacks it"]);
    let pipeline = workdir.text("first.toml");
    for line in ["has 3 rows", "ts = \"timestamp[s]\"", "count = \"i64\"", "size = \"f64\"", "note = \"string\""] {
        assert!(pipeline.contains(line), "{line} in:\n{pipeline}");
    }
    workdir.succeeds("run --backend cpu first.toml -i in --stats s.json");
    assert_eq!(workdir.json("s.json")["records_in"], 3);
}

#[test]
fn files_that_carry_types_need_no_fields() {
    let workdir = table();
    workdir.write("a.csv", "key,x,y\na,1,2\n").succeeds(&format!("{RUN} -i a.csv -o in/a.parquet"));
    workdir.write("p.toml", "[input]\nfields = { y = 'i32', x = 'i32', key = 'string' }");
    workdir.succeeds(&format!("{RUN} -i a.csv -o in/b.arrows"));
    workdir.write("p.toml", "").fails(&format!("{RUN} -i in -o out.csv"), 0, &["the first file lacks are left out: y"]);
    assert_eq!(workdir.text("out.csv"), "key,x\na,1.0\na,1.0\n");
}

#[test]
fn a_signal_goes_on_from_file_to_file() {
    let workdir = with_folder(SCAN);
    workdir
        .write("in/a.f32", cast_slice(&[1f32, 2.0]))
        .write("in/b.npy", array("<f8", "False", "(1,)", cast_slice(&[3f64])));
    workdir
        .write("in/c.sigmf-meta", r#"{"global": {"core:datatype": "rf32_le"}}"#)
        .write("in/c.sigmf-data", cast_slice(&[4f32]));
    workdir.write("in/d.sigmf-meta", r#"{"global": {"core:datatype": "rf32_le", "core:dataset": "e.f32"}}"#);
    workdir.write("in/e.f32", cast_slice(&[5f32])).write("in/picture.png", "x");
    let cases: [(_, &[f32]); 3] =
        [("in", &[1.0, 3.0, 6.0, 10.0, 15.0]), ("in/c.*", &[4.0]), ("in/[ac].* --input-format f32", &[1.0, 3.0, 7.0])];
    for (input, sums) in cases {
        workdir.succeeds(&format!("{RUN} -i {input} -o out.f32"));
        assert_eq!(workdir.read::<f32>("out.f32"), sums);
    }
    workdir.fails(&format!("{RUN} -i in/d.* -o in/e.f32"), 2, &["part of the input"]);

    workdir.write("in/f.npy", array("<f4", "False", "(1, 2)", &[0; 8]));
    for command in [format!("{RUN} -i in -o out.f32"), "check --backend cpu p.toml -i in".into()] {
        workdir.fails(&command, 1, &["f.npy holds 2 channels of f32", "a.f32 holds 1 channel of f32"]);
    }
    workdir.write("in/b.f32", [0; 5]).fails(&format!("{RUN} -i in/*.f32 -o out.f32"), 1, &["b.f32 ends in mid-record"]);
}

#[test]
#[cfg(unix)]
fn there_may_be_more_files_than_descriptors() {
    const FILES: u32 = 300;
    let tables = table();
    let signals = with_folder("");
    for index in 0..FILES {
        tables.write(&format!("in/{index:03}.csv"), format!("key,x\n{index},1\n"));
        signals.write(&format!("in/{index:03}.u32"), index.to_le_bytes());
    }
    signals
        .write("two.toml", "[[source]]\nname = 'a'\n[[source]]\nname = 'b'\n[[stage]]\nop = 'zip'\nfrom = ['a', 'b']");
    let cases = [
        (&tables, "p.toml -i in -o out.csv --checkpoint saved"),
        (&signals, "p.toml -i in -o out.u32 --checkpoint saved"),
        (&signals, "two.toml -i a=in -i b=out.u32 -o pairs.u32 --checkpoint pairs"),
    ];
    for (workdir, arguments) in cases {
        // The second run checks them all against the checkpoint.
        for _ in 0..2 {
            let run = workdir.command(&format!("run --backend cpu {arguments}"));
            let mut limited = std::process::Command::new("sh");
            limited.args(["-c", "ulimit -n 64 && exec \"$@\"", "sh"]).arg(run.get_program()).args(run.get_args());
            limited.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
            super::expect(limited.current_dir(workdir.path(".")).output().unwrap(), 0, &[]);
        }
    }
    assert_eq!(
        tables.text("out.csv"),
        (0..FILES).fold("key,x\n".to_owned(), |text, index| text + &format!("{index},1.0\n"))
    );
    assert_eq!(signals.read::<u32>("out.u32"), Vec::from_iter(0..FILES));
    assert_eq!(signals.read::<[u32; 2]>("pairs.u32"), Vec::from_iter((0..FILES).map(|index| [index; 2])));
}

#[test]
fn a_finished_run_takes_up_files_that_were_added_at_the_end() {
    let windows = "[input]\nfields = { ts = 'timestamp[s]' }\ntime = 'ts'\n\
                   [[stage]]\nop = 'window'\nsize = '10s'\nselect = ['count(*) AS n']";
    let rows = ["ts\n1\n12\n", "ts\n13\n25\n", "ts\n26\n"].map(|rows| rows.as_bytes().to_vec());
    let samples = [[1i32, 2], [3, 4], [5, 6]].map(|samples| cast_slice(&samples).to_vec());
    let sums = "[input]\nrate = 9000\n[[stage]]\nop = 'reduce'\nsize = 3";
    for (pipeline, format, files, output) in [(windows, "csv", rows, "csv"), (sums, "i32", samples, "wav")] {
        let workdir = with_folder(pipeline);
        let run = format!("{RUN} -i in -o out.{output} --checkpoint saved");
        let name = |stem| format!("in/{stem}.{format}");
        for (stem, contents) in ["b", "d", "f"].into_iter().zip(&files) {
            workdir.write(&name(stem), contents).succeeds(&run);
            workdir.succeeds(&format!("{RUN} -i in -o unbroken.{output}"));
            assert_eq!(workdir.read::<u8>(&format!("out.{output}")), workdir.read::<u8>(&format!("unbroken.{output}")));
        }
        workdir.fails(&run, 0, &["has finished"]);

        workdir.write(&name("c"), &files[2]).fails(
            &run,
            1,
            &["cannot resume", &format!("c.{format} comes in its place")],
        );
        std::fs::remove_file(workdir.path(&name("c"))).unwrap();
        workdir.write(&name("d"), &files[0]).fails(&run, 1, &[&format!("d.{format} has changed")]);
        workdir.write(&name("d"), &files[1]);
        std::fs::remove_file(workdir.path(&name("f"))).unwrap();
        workdir.fails(&run, 1, &["fewer files"]);
        workdir.fails(&run.replace("-i in", &format!("-i {}", name("b"))), 1, &["cannot resume"]);
    }
}

#[test]
fn a_run_resumes_in_the_middle_of_the_list() {
    let workdir = unlike_files();
    workdir.write("in/c2.csv", "key,x\nc2,1\nc2,none\nc2,2\n");
    let run = format!("{RUN} -i in -o out.csv --checkpoint saved --checkpoint-every 0 --batch 1 --stats s.json");
    workdir.fails(&run, 1, &["c2.csv, line 3"]);
    // A file that has not been begun may still change.
    workdir.write("in/e.csv", "x,key\n5,e\n").succeeds(&format!("{run} --bad-rows bad.csv"));
    assert_eq!(workdir.text("out.csv"), "key,x\na,1.5\né,2.5\nc,3.5\nc2,1.0\nc2,2.0\nd,4.5\ne,5.0\n");
    assert_eq!(workdir.json("s.json")["checkpoints"]["resumed_after"], 4);
    assert!(workdir.text("bad.csv").contains("c2.csv,3,x,none"));
}
