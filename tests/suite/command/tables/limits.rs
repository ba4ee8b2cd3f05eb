//! Past each limit there is a refusal that names it, and not an abort, even with memory capped.

use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, NullArray, RecordBatch, StringArray};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{RUN, Workdir, gzip, reading};
use crate::command::expect;

impl Workdir {
    fn capped(&self, mebibytes: usize, arguments: &str) -> Output {
        let usual = self.command(arguments);
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -v {} && exec \"$@\"", mebibytes << 10), "sh"]);
        shell.arg(usual.get_program()).args(usual.get_args()).current_dir(self.0.path()).stdin(Stdio::null());
        // Each arena takes address space, and there are more of them with more cores.
        shell.env("MALLOC_ARENA_MAX", "1").output().unwrap()
    }

    #[track_caller]
    fn stops(&self, name: &str, contents: impl AsRef<[u8]>, status: i32, phrase: &str) {
        let format =
            if name.ends_with(".f32") || name.contains("wav") || name.contains("sigmf") { "f32" } else { "csv" };
        let output = self.write(name, contents).capped(2048, &format!("{RUN} -i {name} -o out.{format}"));
        assert!(output.stderr.len() < 2000, "{name}: the message has {} bytes", output.stderr.len());
        expect(output, status, &[phrase]);
    }
}

fn with_stage(stage: &str) -> Workdir {
    reading("a = 'i32', t = 'timestamp[s]'", &format!("time = 't'\n[[stage]]\n{stage}"))
}

#[test]
fn lines_and_columns() {
    let workdir = reading("a = 'i32'", "separator = ','");
    let endless = gzip(vec![b'x'; 1 << 16]).repeat(1 << 16);
    workdir.stops("header.csv", &endless, 1, "line 1: the line is over 16 MiB");
    workdir.stops("row.csv", [gzip("a\n1\n"), endless.clone()].concat(), 1, "line 3: the line is over 16 MiB");
    workdir.stops("row.jsonl", &endless, 1, "line 1: the line is over 16 MiB");
    workdir.stops("header.csv", "b,".repeat(65_536), 1, "over 65,536 cells");
    workdir.stops("row.csv", format!("a\n{}", "1,".repeat(65_536)), 1, "over 65,536 cells");
    expect(workdir.capped(2048, "init header.csv"), 1, &["over 65,536 cells"]);
    let names: String = (1..65_536).map(|number| format!("c{number},")).collect();
    assert_eq!(workdir.rows("widest.csv", format!("{names}a\n{}7", ",".repeat(65_535))), "7\n");
}

#[test]
fn expressions_and_windows() {
    let filter = |test: String| format!("op = 'filter'\nwhere = '{test}'");
    let stages = [
        (filter(format!("{}a{} > 0", "(".repeat(65), ")".repeat(65))), "nested over 64 deep"),
        (filter(format!("{}0 > 0", "a + ".repeat(500))), "at most 1000 names and operators"),
        (filter(format!("a IN ({}0)", "1234567,".repeat(1 << 17))), "at most 1 MiB of text"),
        (format!("op = 'map'\nselect = [{}]", "'a',".repeat(65_537)), "at most 65536 columns"),
        ("op = 'window'\nsize = '1d'\nslide = '1ns'\nselect = ['count(*)']".into(), "in 86400000000000 windows"),
        (vec![filter("true".into()); 101].join("\n[[stage]]\n"), "at most 100 stages"),
    ];
    for (stage, phrase) in stages {
        with_stage(&stage).stops("in.csv", "a,t\n1,1", 2, phrase);
    }
}

#[test]
fn keys_beyond_the_memory_at_hand() {
    // A lower cap and a wide summary get there sooner.
    let counts: Vec<_> = (0..100).map(|number| format!("count_if(a > {number})")).collect();
    let workdir = with_stage(&format!("op = 'window'\nby = ['a']\nselect = {counts:?}"));
    workdir.write("in.csv", "a,t\n".to_owned() + &(0..100_000).map(|key| format!("{key},1\n")).collect::<String>());
    expect(
        workdir.capped(448, &format!("{RUN} -i in.csv --lanes 1")),
        1,
        &["pairs of key and pane are open", "no memory"],
    );
}

#[test]
fn long_keys_and_texts_beyond_the_memory_at_hand() {
    let rest = gzip("x".repeat(100_000) + "\n");
    let rows = (0..7000).flat_map(|key| [gzip(format!("{key},{key}")), rest.clone()]);
    let input = [gzip("n,text\n")].into_iter().chain(rows).collect::<Vec<_>>().concat();
    for stage in [
        "by = ['text']\nselect = ['count(*)']",
        "by = ['n']\nselect = ['max(text)']",
        "select = ['count(DISTINCT text)']",
    ] {
        let workdir = reading("n = 'i32', text = 'string'", &format!("[[stage]]\nop = 'window'\n{stage}"));
        let output = workdir.write("in.csv", &input).capped(700, &format!("{RUN} -i in.csv --lanes 1"));
        expect(output, 1, &["pairs of key and pane are open", "no memory"]);
    }
}

#[test]
fn a_batch_of_long_keys_beyond_the_memory_at_hand() {
    let rest = gzip("x".repeat(500_000) + "\n");
    let rows = (0..2000).flat_map(|key| [gzip(key.to_string()), rest.clone()]);
    let input = [gzip("text\n")].into_iter().chain(rows).collect::<Vec<_>>().concat();
    let workdir = reading("text = 'string'", "[[stage]]\nop = 'window'\nby = ['text']\nselect = ['count(*)']");
    workdir.write("in.csv", input);
    let run = |mebibytes| workdir.capped(mebibytes, &format!("{RUN} -i in.csv --lanes 1"));
    // A full batch asks for 384 MiB. Whether it gets them under a higher cap depends on the size of the program itself.
    expect(run(350), 1, &["read in smaller batches", "pairs of key and pane are open", "no memory"]);
    expect(run(500), 1, &["pairs of key and pane are open", "no memory"]);
}

#[test]
fn taps_rings_and_state() {
    let workdir = Workdir::new();
    workdir.write("p.toml", "[[stage]]\nop = 'fir'\ntaps = 'taps.txt'").write("taps.txt", "1\n".repeat(20 << 20));
    workdir.stops("in.f32", [0; 4], 2, "over 2097152 numbers");
    workdir.write("taps.txt", "1 0 0 1 0 0\n".repeat(1000));
    for channels in [200_000, 4_000_000] {
        workdir.write("p.toml", format!("[input]\nchannels = {channels}\n[[stage]]\nop = 'iir'\nsos = 'taps.txt'"));
        workdir.stops("in.f32", [0; 4], 2, "its state would take");
    }
    workdir.write("p.toml", "").write("in.sigmf-data", [0; 8]);
    let cases =
        [(15u64 << 20, 1, "no memory for that"), (16 << 20, 2, "limit is 2048 MiB"), (1 << 40, 1, "16777216 channels")];
    for (channels, status, phrase) in cases {
        let metadata = format!(r#"{{"global": {{"core:datatype": "rf64_le", "core:num_channels": {channels}}}}}"#);
        let output = workdir
            .write("in.sigmf-meta", metadata)
            .capped(2048, &format!("{RUN} -i in.sigmf-meta -o o.f32 --lanes 8"));
        expect(output, status, &[phrase]);
    }
}

fn one(array: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("a", Arc::new(array) as ArrayRef)]).unwrap()
}

fn arrows(batch: &RecordBatch) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).unwrap();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).rposition(|span| span == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn sizes_that_headers_claim() {
    let workdir = Workdir::new();
    workdir.write("p.toml", "");
    let wav = include_bytes!("../../../fixtures/fuzz/long.wav");
    workdir.stops("in.wav", replaced(wav, b"fmt (\0\0\0", b"fmt \xf0\xff\xff\xff"), 1, "ends before its samples");
    workdir.stops("in.wav", replaced(wav, &24u64.to_le_bytes(), &(1u64 << 60).to_le_bytes()), 1, "header promises");

    let packet = [&include_bytes!("../../../fixtures/fuzz/frames.pcap")[..32], &[0xf0; 8]].concat();
    workdir.stops("in.pcap", [gzip(packet), gzip([0; 1 << 16]).repeat(1 << 16)].concat(), 1, "longer than any can be");
    let (section, rest) = include_bytes!("../../../fixtures/fuzz/frames.pcapng").split_at(28);
    workdir.stops("in.pcapng", [section, &rest[..44].repeat(65_537)].concat(), 1, "more interfaces than");

    let zeros = one(Int32Array::from(vec![0; 12_345]));
    // A claim needs twice its size, so the second takes all of the cap, however little the program itself does.
    for (claim, phrase) in
        [(1u64 << 40, "claims 1048576 MiB, and the limit is 1024"), (1024 << 20, "no memory for that")]
    {
        workdir.stops(
            "in.arrows",
            replaced(&arrows(&zeros), &49_380u64.to_le_bytes(), &claim.to_le_bytes()),
            1,
            phrase,
        );
    }
    workdir.stops("in.arrows", arrows(&one(NullArray::new(1 << 40))), 1, "a record batch of 0 bytes claims");
    workdir.stops("in.arrow", b"ARROW1\0\0\xff\xff\xff\x7fARROW1", 1, "footer is longer");
    // The dictionary's page: 4 bytes unpacked, 6 as stored, and one entry.
    let page = b"\x15\x04\x15\x08\x15\x0c\x4c\x15\x02";
    let most = b"\xfe\xff\xff\xff\x0f";
    for at in [3, 8] {
        let claiming = [&page[..at], most, &page[at + 1..]].concat();
        workdir.stops("in.parquet", replaced(&parquet(&zeros), page, &claiming), 1, "a page of 6 bytes claims");
    }
    workdir.stops("in.parquet", b"PAR1\xff\xff\xff\x7fPAR1", 1, "cut short");
}

#[test]
fn rows_that_share_a_long_text_are_not_all_copied_at_once() {
    let workdir = reading("a = 'string'", "[[stage]]\nop = 'window'\nselect = ['count(*)']");
    let texts = Arc::new(StringArray::from(vec!["x".repeat(1 << 16)]));
    let batch = one(DictionaryArray::<Int32Type>::new(vec![0; 12_000].into(), texts));
    let output = workdir.write("in.arrows", arrows(&batch)).capped(640, &format!("{RUN} -i in.arrows --lanes 1"));
    assert!(expect(output, 0, &[]).ends_with(",12000\n"));
}
