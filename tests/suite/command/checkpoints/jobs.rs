//! Runs that have something to lose: history, carried state, open windows, and what a reader has learned.

use bytemuck::cast_slice;
use fastrand::Rng;

use super::super::Workdir;

pub const ROWS: u64 = 6000;
const SAMPLES: usize = 60_000;

pub struct Job {
    pub workdir: Workdir,
    /// All but the device's options and the checkpoint's.
    pub arguments: String,
    /// The first is the main one.
    pub outputs: &'static [&'static str],
    /// Whether the back ends agree to the bit.
    pub is_exact: bool,
}

pub const JOBS: [fn() -> Job; 8] = [windows, audio, sums, means, delays, counted, joined, graph];

fn job(workdir: Workdir, arguments: &str, outputs: &'static [&'static str], is_exact: bool) -> Job {
    Job { workdir, arguments: format!("run p.toml {arguments} --stats s.json"), outputs, is_exact }
}

/// The same for ever, since stored checkpoints depend on it.
fn noise(index: u64) -> u64 {
    (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40
}

/// Carried state, and a group that is part filled at most checkpoints.
pub fn sums() -> Job {
    let workdir = Workdir::new();
    let values = (0..SAMPLES as u64).map(|index| noise(index) as u32).collect::<Vec<_>>();
    workdir
        .write("p.toml", "[[stage]]\nop = 'scan'\n[[stage]]\nop = 'reduce'\nsize = 7")
        .write("in.u32", cast_slice(&values));
    job(workdir, "-i in.u32 -o out.u32 --batch 500", &["out.u32"], true)
}

/// History and state in floats, between two files with headers.
fn audio() -> Job {
    let workdir = Workdir::new();
    let mut rng = Rng::with_seed(1);
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 48_000,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut wav = hound::WavWriter::create(workdir.path("in.wav"), spec).unwrap();
    (0..SAMPLES).for_each(|_| wav.write_sample(rng.i16(..)).unwrap());
    wav.finalize().unwrap();
    let stages = "[[stage]]\nop = 'fir'\ntaps = [0.1, 0.2, 0.4, 0.2, 0.1]\ndecimate = 3\n\
                  [[stage]]\nop = 'iir'\nsos = [[0.2, 0.1, 0, 1, -1.8, 0.9]]";
    workdir.write("p.toml", stages);
    job(workdir, "-i in.wav -o out.wav --batch 250", &["out.wav"], false)
}

/// History that is longer than a batch, in floats that are whole numbers.
pub fn delays() -> Job {
    let workdir = Workdir::new();
    let values = (0..SAMPLES as u64 / 4).map(|index| (noise(index) % 100) as f32).collect::<Vec<_>>();
    workdir
        .write("p.toml", "[[stage]]\nop = 'fir'\ntaps = 'taps.txt'\ndecimate = 7")
        .write("in.f32", cast_slice(&values));
    workdir.write("taps.txt", "1 -2 3 ".repeat(50));
    job(workdir, "-i in.f32 -o out.f32 --batch 125", &["out.f32"], true)
}

/// Sources of two rates and two lengths, a zip with a queue, and two outputs.
fn graph() -> Job {
    let workdir = Workdir::new();
    let values = (0..SAMPLES as u64).map(|index| noise(index) as u32).collect::<Vec<_>>();
    let text = "[[source]]\nname = 'slow'\nrate = 1\n[[source]]\nname = 'fast'\nrate = 3\n\
                [[stage]]\nname = 'sums'\nfrom = 'fast'\nop = 'reduce'\nsize = 3\n\
                [[stage]]\nname = 'running'\nfrom = 'slow'\nop = 'scan'\n\
                [[stage]]\nop = 'zip'\nfrom = ['sums', 'running']";
    workdir
        .write("p.toml", text)
        .write("fast.u32", cast_slice(&values[..SAMPLES - 900]))
        .write("slow.u32", cast_slice(&values[..SAMPLES / 3]));
    job(
        workdir,
        "-i slow=slow.u32 -i fast=fast.u32 -o out.u32 -o sums=sums.u32 --batch 200",
        &["out.u32", "sums.u32"],
        true,
    )
}

/// A WAV file of floats that are whole numbers.
pub fn recording() -> Job {
    let workdir = Workdir::new();
    let values: Vec<_> = (0..SAMPLES).map(|index| (index % 100) as f32).collect();
    workdir.write("p.toml", "[input]\nrate = 8000\n[[stage]]\nop = 'fir'\ntaps = [1, -2, 3]");
    workdir.write("in.f32", cast_slice(&values));
    job(workdir, "-i in.f32 -o out.wav --batch 100", &["out.wav"], true)
}

/// An array in Fortran's order, to an output with a header or with metadata.
pub fn array(outputs: &'static [&'static str]) -> Job {
    let workdir = Workdir::new();
    let values = (0..SAMPLES as u64).map(|index| noise(index) as u32).collect::<Vec<_>>();
    let array = super::super::npy::array("<u4", "True", &format!("({}, 3)", SAMPLES / 3), cast_slice(&values));
    workdir.write("p.toml", "[[stage]]\nop = 'scan'").write("in.npy", array);
    job(workdir, &format!("-i in.npy -o {} --batch 100", outputs[0]), outputs, true)
}

/// The manual's stages in WGSL, with history, state and positions.
pub fn peaks() -> Job {
    job(super::super::own_stages::worked_example().0, "-i in.npy -o out.npy --batch 100", &["out.npy"], false)
}

/// Only the first row shows that days come first and that the decimal mark is a comma. A later one says otherwise.
pub fn windows() -> Job {
    let row = |index: u64| {
        let second = index.saturating_sub(if index.is_multiple_of(97) { 200 } else { noise(index) % 20 });
        let time = format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
        match index {
            0 => "31/01/2026 23:59:59;k0;0,5".into(),
            5000 => "02/13/2026 00:00:00;k0;1,000".into(),
            _ if index.is_multiple_of(401) => format!("01/02/2026 {time};k1;none"),
            _ if index.is_multiple_of(503) => ";\"no\r\ntime\";1,000\r\n;;".into(),
            _ => format!("01/02/2026 {time};k{};{},250", noise(index) % 5, noise(index) % 90 + 1),
        }
    };
    let workdir = Workdir::new();
    let rows = (0..ROWS).map(row).collect::<Vec<String>>().join("\r\n");
    let pipeline = "[input]\nfields = { ts = 'timestamp', key = 'string', x = 'f32' }\ntime = 'ts'\nlateness = '30s'\n\
                    [[stage]]\nop = 'lookup'\ntable = 'names.csv'\nfields = { key = 'string', name = 'string' }\non = 'key'\n\
                    [[stage]]\nop = 'window'\nsize = '2m'\nslide = '1m'\nby = ['name']\nselect = ['count(*)', 'sum(x)', 'max(x)']";
    workdir.write("p.toml", pipeline).write("in.csv", format!("ts;key;x\r\n{rows}"));
    workdir.write("names.csv", "key,name\nk0,a\nk1,b\nk2,c\nk3,d\n");
    let arguments = "-i in.csv -o out.csv --batch 50 --late late.jsonl --bad-rows bad.csv";
    job(workdir, arguments, &["out.csv", "late.jsonl", "bad.csv"], true)
}

/// Files that `cat` has joined, whose headers differ in their order and their separator.
fn joined() -> Job {
    let row = |index: u64| match (index / 700 % 2, index % 700) {
        (0, 0) => "key,x\n".into(),
        (0, _) => format!("{index},{}\n", noise(index)),
        (_, 0) => "x;key\n".into(),
        _ => format!("{};{index}\n", noise(index)),
    };
    let workdir = Workdir::new();
    workdir.write("in.csv", (0..ROWS).map(row).collect::<String>());
    workdir.write("p.toml", "[input]\nfields = { key = 'i32', x = 'i32' }");
    job(workdir, "-i in.csv -o out.csv --batch 50", &["out.csv"], true)
}

/// A workdir with rows of JSON converted to this file.
fn events(file: &str) -> Workdir {
    let row = |index| format!("{{\"ts\": {index}, \"key\": {}, \"x\": 0.{}}}\n", noise(index) % 3, noise(index));
    let workdir = Workdir::new();
    let fields = "[input]\nfields = { ts = 'timestamp[s]', key = 'i32', x = 'f32' }\n";
    workdir.write("all.jsonl", (0..ROWS).map(row).collect::<String>()).write("p.toml", fields);
    workdir.succeeds(&format!("run --backend cpu p.toml -i all.jsonl -o {file}"));
    workdir
}

/// Sums of floats, from a format that is read from its end, to a binary one.
fn means() -> Job {
    let workdir = events("in.parquet");
    let window = "[[stage]]\nop = 'window'\nsize = '100s'\nby = ['key']\nselect = ['avg(x)', 'stddev(x)']";
    workdir.write("p.toml", format!("[input]\ntime = 'ts'\n{window}"));
    job(workdir, "-i in.parquet -o out.arrows --batch 50", &["out.arrows"], false)
}

/// Windows of rows, from a compressed file.
fn counted() -> Job {
    let workdir = events("in.jsonl.gz");
    let window = "[[stage]]\nop = 'window'\nsize = 70\nslide = 35\nby = ['key']\nselect = ['min(x)', 'max(ts)']";
    workdir.write("p.toml", format!("[input]\nfields = {{ ts = 'timestamp', key = 'i32', x = 'f32' }}\n{window}"));
    job(workdir, "-i in.jsonl.gz -o out.jsonl --batch 50", &["out.jsonl"], true)
}
