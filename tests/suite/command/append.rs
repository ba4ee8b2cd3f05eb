//! `--append`: what it continues, what it mends, and what it refuses.

use bytemuck::cast_slice;

use super::npy::array;
use super::{Workdir, expect};

const RUN: &str = "run --backend cpu p.toml";

fn table() -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", "[input]\nfields = { key = 'string', x = 'f64' }").write("in.csv", "key,x\nnew,9.5\n");
    workdir
}

/// Two channels at 8000 Hz, which are copied.
fn signal() -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", "[input]\nrate = 8000\nchannels = 2").write("in.i16", cast_slice(&[1i16, 2, 3, 4]));
    workdir
}

fn wav(workdir: &Workdir, name: &str, channels: u16, sample_rate: u32) -> Vec<u8> {
    let spec = hound::WavSpec { channels, sample_rate, bits_per_sample: 16, sample_format: hound::SampleFormat::Int };
    let mut writer = hound::WavWriter::create(workdir.path(name), spec).unwrap();
    [7i16, 8].into_iter().for_each(|sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    workdir.read(name)
}

impl Workdir {
    /// Appends the input to a file with these contents, and returns what that holds afterwards.
    #[track_caller]
    fn appends(&self, input: &str, name: &str, contents: impl AsRef<[u8]>, mended: &[&str]) -> Vec<u8> {
        let output =
            self.write(name, contents).command(&format!("{RUN} -i {input} -o {name} --append")).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        expect(output, 0, mended);
        assert_eq!(errors.contains("was mended"), !mended.is_empty(), "{errors}");
        self.read(name)
    }

    #[track_caller]
    fn will_not_append(&self, input: &str, name: &str, contents: impl AsRef<[u8]>, phrase: &str) {
        self.write(name, &contents).fails(
            &format!("{RUN} -i {input} -o {name} --append"),
            1,
            &["cannot append", phrase],
        );
        assert_eq!(self.read::<u8>(name), contents.as_ref());
    }
}

#[test]
fn two_runs_leave_what_one_run_over_both_inputs_does() {
    let tables = table();
    tables.write("both.csv", "key,x\nnew,9.5\nnew,9.5\n");
    let signals = signal();
    signals.write("both.i16", cast_slice(&[1i16, 2, 3, 4, 1, 2, 3, 4]));
    let cases =
        [(&tables, "csv", &["csv", "tsv", "jsonl"][..]), (&signals, "i16", &["i16", "wav", "npy", "sigmf-data"])];
    for (workdir, input, formats) in cases {
        for format in formats {
            workdir.succeeds(&format!("{RUN} -i both.{input} -o once.{format}"));
            (0..2).for_each(|_| drop(workdir.succeeds(&format!("{RUN} -i in.{input} -o twice.{format} --append"))));
            assert_eq!(workdir.read::<u8>(&format!("twice.{format}")), workdir.read::<u8>(&format!("once.{format}")));
        }
    }
    for name in ["out.arrows", "out.csv.gz"] {
        (0..2).for_each(|_| drop(tables.succeeds(&format!("{RUN} -i in.csv -o {name} --append"))));
        assert_eq!(tables.succeeds(&format!("{RUN} -i {name}")), tables.text("both.csv"));
    }
}

#[test]
fn text_that_was_saved_again_or_cut_keeps_every_whole_row() {
    let workdir = table();
    let cases: [(&str, &str, &str, &[&str]); 13] = [
        ("o.csv", "\u{feff}key,x\r\na,1\r\n", "\u{feff}key,x\r\na,1\r\nnew,9.5\r\n", &[]),
        ("o.csv", "\"key\",\"x\"\r\na,1", "\"key\",\"x\"\r\na,1\r\nnew,9.5\r\n", &["line 2 had no line end", "`a,1`"]),
        ("o.csv", "key,x\r\na,1\r", "key,x\r\na,1\r\nnew,9.5\r\n", &["kept"]),
        ("o.csv", "key,x\ra,1\r", "key,x\ra,1\rnew,9.5\r", &[]),
        ("o.csv", "key,x", "key,x\nnew,9.5\n", &["kept"]),
        (
            "o.csv",
            "key,x\n5\" disk,1\n\"a\nb\",",
            "key,x\n5\" disk,1\n\"a\nb\",\nnew,9.5\n",
            &["line 3 had no line end"],
        ),
        ("o.csv", "key,x\na,1\n\"two\nlin", "key,x\na,1\nnew,9.5\n", &["line 3 was cut short", "two\\nlin"]),
        ("o.csv", "key,x\na,1\n\"two\n", "key,x\na,1\nnew,9.5\n", &["removed"]),
        ("o.csv", "key,x\na,1\nb,2.", "key,x\na,1\nnew,9.5\n", &["removed"]),
        ("o.csv", "key,x\na,1\nb,2\0\0\0", "key,x\na,1\nnew,9.5\n", &["removed"]),
        ("o.csv", "\u{feff}", "key,x\nnew,9.5\n", &[]),
        ("o.jsonl", r#"{"x": 1, "key": null}"#, "{\"x\": 1, \"key\": null}\n{\"key\":\"new\",\"x\":9.5}\n", &["kept"]),
        ("o.jsonl", r#"{"key":"a","x":1"#, "{\"key\":\"new\",\"x\":9.5}\n", &["removed"]),
    ];
    for (name, before, after, mended) in cases {
        assert_eq!(String::from_utf8(workdir.appends("in.csv", name, before, mended)).unwrap(), after);
    }
}

#[test]
fn another_table_is_refused_and_left_as_it_was() {
    let workdir = table();
    workdir.write("q.toml", "[input]\nfields = { key = 'string', x = 'f32' }");
    workdir.succeeds("run --backend cpu q.toml -i in.csv -o narrow.arrows");
    let cases: [(&str, &[u8], &str); 13] = [
        ("o.csv", b"x,key\n1,a\n", "its header is `x,key`, and the run writes `key,x`"),
        ("o.csv", b"key;x\r\na;1", "its header is `key;x`"),
        ("o.csv", b"some notes", "its header is"),
        ("o.csv", b"\xff\xfek\0e\0y\0", "UTF-16"),
        ("o.csv", b"key,x\ncaf\xe9,1\n", "line 2 is not UTF-8"),
        ("o.csv", b"key,x\n\"a,1\nb,2\nc,3\n", "line 2 opens a quote"),
        ("o.csv.gz", b"key,x\n", "is not gzip"),
        ("o.jsonl", b"key,x\n", "not a JSON object"),
        ("o.jsonl", b"{\"key\":\"a\"}", "lacks the key `x`"),
        ("o.jsonl", b"{\"key\":\"a\",\"x\":1,\"y\":2}\n", "has the key `y`"),
        ("o.jsonl", b"{\"key\":1,\"x\":1}\n", "the run writes string"),
        ("o.arrows", b"key,x\n", "does not begin like an Arrow stream"),
        ("o.arrows", &workdir.read("narrow.arrows"), "x Float32"),
    ];
    cases.into_iter().for_each(|(name, contents, phrase)| workdir.will_not_append("in.csv", name, contents, phrase));
    for name in ["o.parquet", "o.arrow"] {
        workdir.fails(&format!("{RUN} -i in.csv -o {name} --append"), 2, &["ends in an index"]);
        assert!(!workdir.path(name).exists());
    }
    let redirected = std::fs::File::options().append(true).open(workdir.path("o.csv")).unwrap();
    let output = workdir.command(&format!("{RUN} -i in.csv --append")).stdout(redirected).output().unwrap();
    expect(output, 2, &["name it with -o"]);
}

#[test]
fn late_and_bad_rows_are_continued_and_one_refusal_changes_no_file() {
    let workdir = Workdir::new();
    let pipeline = "[input]\nfields = { ts = 'timestamp[s]' }\ntime = 'ts'\nlateness = '0s'\n\
                    [[stage]]\nop = 'window'\nsize = '10s'\nselect = ['count(*) AS n']";
    workdir.write("p.toml", pipeline).write("in.csv", "ts\n100\nsoon\n1\n");
    let run = format!("{RUN} -i in.csv -o out.csv --late late.jsonl --bad-rows bad.csv --append");
    (0..2).for_each(|_| drop(workdir.succeeds(&run)));
    assert_eq!(["out.csv", "late.jsonl", "bad.csv"].map(|name| workdir.text(name).lines().count()), [3, 2, 3]);

    let cut = workdir.text("out.csv") + "1970-01";
    workdir.write("out.csv", &cut).write("bad.csv", "other\n").fails(&run, 1, &["cannot append to bad.csv"]);
    assert_eq!(workdir.text("out.csv"), cut);
}

#[test]
fn a_signal_that_was_cut_is_mended() {
    let workdir = signal();
    workdir.write("three.i16", cast_slice(&[1i16, 2, 1, 2, 3, 4]));
    for format in ["i16", "wav", "npy", "sigmf-data"] {
        let name = format!("out.{format}");
        workdir.succeeds(&format!("{RUN} -i three.i16 -o {name}"));
        let expected = workdir.read::<u8>(&name);
        workdir.succeeds(&format!("{RUN} -i in.i16 -o {name}"));
        let whole = workdir.read::<u8>(&name);
        assert_eq!(workdir.appends("in.i16", &name, &whole[..whole.len() - 1], &["only 3 of its 4 bytes"]), expected);
    }
    workdir.write("in.cs16", cast_slice(&[1i16, 2, 3, 4]));
    let pairs = workdir.appends("in.cs16", "out.cs16", [0; 14], &["only 6 of its 8 bytes"]);
    assert_eq!(pairs, cast_slice::<i16, u8>(&[0, 0, 0, 0, 1, 2, 3, 4]));
}

#[test]
fn files_that_other_programs_began_keep_their_headers() {
    let workdir = signal();
    let samples = || {
        hound::WavReader::open(workdir.path("o.wav")).unwrap().into_samples().map(Result::unwrap).collect::<Vec<i16>>()
    };
    let foreign = wav(&workdir, "o.wav", 2, 8000);
    assert_eq!(workdir.appends("in.i16", "o.wav", &foreign, &[]).len(), foreign.len() + 8);
    assert_eq!(samples(), [7, 8, 1, 2, 3, 4]);
    workdir.appends(
        "in.i16",
        "o.wav",
        [&foreign, cast_slice(&[5i16, 6, 7])].concat(),
        &["did not count the 2 records"],
    );
    assert_eq!(samples(), [7, 8, 5, 6, 1, 2, 3, 4]);

    let saved = array("<i2", "False", "(1, 2)", cast_slice(&[7i16, 8]));
    assert_eq!(
        workdir.appends("in.i16", "o.npy", saved, &[]),
        array("<i2", "False", "(3, 2)", cast_slice(&[7i16, 8, 1, 2, 3, 4]))
    );

    let metadata = r#"{"global": {"core:datatype": "ri16_le", "core:sample_rate": 8e3, "core:num_channels": 2},
                       "annotations": [{"core:sample_start": 0, "core:label": "mine"}]}"#;
    workdir.write("o.sigmf-meta", metadata);
    assert_eq!(workdir.appends("in.i16", "o.sigmf-data", [0; 4], &[]).len(), 12);
    assert_eq!(workdir.text("o.sigmf-meta"), metadata);

    // An odd number of bytes is followed by a pad byte, which is no sample.
    workdir.write("p.toml", "[input]\nrate = 8000").write("in.u8", [1, 2, 3]).write("both.u8", [1, 2, 3, 1, 2, 3]);
    workdir.succeeds(&format!("{RUN} -i in.u8 -o odd.wav"));
    workdir.succeeds(&format!("{RUN} -i both.u8 -o even.wav"));
    assert_eq!(workdir.appends("in.u8", "o.wav", workdir.read("odd.wav"), &[]), workdir.read::<u8>("even.wav"));
}

#[test]
fn another_signal_is_refused_and_left_as_it_was() {
    let workdir = signal();
    let fitting = wav(&workdir, "o.wav", 2, 8000);
    let cases = [
        ("o.wav", wav(&workdir, "o.wav", 1, 8000), "it holds 1 × 16-bit PCM at 8000 Hz, and the run writes 2 ×"),
        ("o.wav", wav(&workdir, "o.wav", 2, 44100), "44100 Hz"),
        ("o.wav", [&fitting[..], b"LIST\x04\0\0\0INFO"].concat(), "other chunks follow"),
        ("o.wav", b"not a recording at all".into(), "does not begin like a WAV file"),
        ("o.i16", fitting, "it is a WAV file"),
        ("o.npy", array("<f4", "False", "(1, 2)", &[0; 8]), "\"<f4\""),
        (
            "o.npy",
            array("<i2", "False", "(2,)", &[0; 4]),
            "the shape (n,), and the run writes \"<i2\" in the shape (n, 2)",
        ),
        ("o.npy", array("<i2", "True", "(2, 2)", &[0; 8]), "Fortran"),
        ("o.npy", array("<i2", "False", "(1, 2)", &[0; 4]).repeat(2), "several arrays"),
        ("o.sigmf-data", vec![0; 4], "missing or empty"),
    ];
    cases.into_iter().for_each(|(name, contents, phrase)| workdir.will_not_append("in.i16", name, contents, phrase));

    workdir.succeeds(&format!("{RUN} -i in.i16 -o o.sigmf-meta"));
    let metadata = workdir.text("o.sigmf-meta");
    workdir.will_not_append("in.i16", "o.sigmf-meta", metadata.replace("8000", "9000"), "`core:sample_rate` is 9000");
    workdir.will_not_append("in.i16", "o.sigmf-meta", metadata.replace("core:recorder", "core:sha512"), "core:sha512");
    workdir.write("p.toml", "[[stage]]\nop = 'spectrum'\nsize = 16").write("in.f32", [0; 256]);
    workdir.fails(&format!("{RUN} -i in.f32 -o o.png --append"), 2, &["cannot continue the picture"]);
}

#[test]
#[cfg(unix)]
fn a_header_that_a_killed_run_left_is_completed() {
    use super::live::{Live, eventually};

    let workdir = signal();
    workdir.write("both.i16", cast_slice(&[1i16, 2, 3, 4, 1, 2, 3, 4]));
    for format in ["wav", "npy"] {
        let name = format!("out.{format}");
        workdir.succeeds(&format!("{RUN} -i both.i16 -o once.{format}"));
        let expected = workdir.read::<u8>(&format!("once.{format}"));
        let mut live = Live::start(&workdir, &format!("{RUN} --input-format i16 -o {name} --append"));
        live.send(workdir.read::<u8>("in.i16"));
        let size = || workdir.path(&name).metadata().ok().map(|about| about.len() as usize);
        eventually("the results", || size().filter(|&size| size == expected.len() - 8));
        drop(live);
        assert_eq!(workdir.appends("in.i16", &name, workdir.read(&name), &["did not count the 2 records"]), expected);
    }
}

#[test]
fn a_run_that_fails_before_its_first_timed_checkpoint_repeats_nothing() {
    let workdir = table();
    workdir.write("in.csv", "key,x\nb,2.5\nc,none\nd,4.5\n").write("out.csv", "key,x\r\na,1.5\r\n\"cu");
    let run = format!("{RUN} -i in.csv -o out.csv --append --checkpoint saved --checkpoint-every 1h");
    workdir.fails(&run, 1, &["was mended", "line 3"]);
    assert_eq!(workdir.text("out.csv"), "key,x\r\na,1.5\r\nb,2.5\r\n");
    workdir.fails(&run.replace(" --append", ""), 1, &["cannot resume", "--append"]);

    // The checkpoint knows nothing of this file, so it is continued and not cut back.
    workdir.write("bad.csv", "line,column,value,reason,text\n7,,,old,\n");
    for _ in 0..2 {
        workdir.succeeds(&format!("{run} --bad-rows bad.csv"));
        assert_eq!(workdir.text("out.csv"), "key,x\r\na,1.5\r\nb,2.5\r\nd,4.5\r\n");
        assert!(workdir.text("bad.csv").contains("old,\n3,x,none,") && workdir.text("bad.csv").lines().count() == 3);
    }
}
