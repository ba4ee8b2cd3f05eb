//! Mutates the files in tests/fixtures/fuzz and reads them. Any answer will do but a panic, an abort, a hang, or rows
//! that depend on the batch size. `RINGMILL_SEEDS` sets the mutants of each file.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;

use super::declared::Declared;
use super::pipeline_file::{Parsed, starter};
use super::table::{ChunkLimits, FieldSpec, ReadOptions, Reader, Survey};
use super::{Origin, Source, numbers};
use crate::table::ReferenceStream;
use crate::{Result, Shape};

const USUAL_SEEDS: u64 = 40;
const TIMEOUT: Duration = Duration::from_secs(60);

#[rustfmt::skip]
const WORDS: [&str; 36] = [
    "\"", "'", ",", ";", "\t", "\r", "\n", " ", "\0", "\\", "-", "+", ".", ":", "/", "#", "(", ")", "[", "{", "é", "\u{feff}",
    "\u{2212}", "0", "1e9999", "e-400", "9223372036854775807", "-9223372036854775808", "4294967296", "99999999999999999999",
    "NaN", "null", "9999-12-31", "T24:00", " pm", "%",
];
const NUMBERS: [u64; 9] = [0, 1, 0x7f, 0xffff, 0x7fff_ffff, 0x0f_ffff_fffe, 1 << 31, i64::MAX as u64, u64::MAX];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let mut span = || {
        let start = rng.usize(..=bytes.len());
        let longest = 1 << rng.u32(..7);
        start..bytes.len().min(start + rng.usize(1..=longest))
    };
    let here = span();
    let other = span();
    let is_text = str::from_utf8(bytes).is_ok();
    let word = rng.choice(WORDS).unwrap().bytes();
    // A binary file whose offsets have moved is refused too early to test much.
    match if is_text || rng.u8(..8) == 0 { rng.u8(1..9) } else { rng.u8(..3) } {
        0 => {
            let number = rng.choice(NUMBERS).unwrap().to_le_bytes();
            let start = here.start & !rng.usize(..4);
            bytes[start..].iter_mut().zip(&number[..1 << rng.u32(..4)]).for_each(|(byte, new)| *byte = *new);
        }
        1 => bytes[here].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u32(..7)),
        2 => bytes[here].iter_mut().take(1).for_each(|byte| *byte = rng.u8(..)),
        3 | 4 => drop(bytes.splice(here.start..here.start, word)),
        5 => drop(bytes.splice(here, word)),
        6 => drop(bytes.splice(here, bytes[other].to_vec())),
        7 => drop(bytes.drain(here)),
        _ => bytes.truncate(here.end.max(other.end)),
    }
}

/// The rows and the bad rows, up to any error.
fn rows(path: &Path, reading: &ReadOptions, rows: usize) -> Result<[Vec<String>; 2]> {
    let mut reader = Reader::open(Some(path), None, reading)?;
    let mut good = Vec::new();
    let mut bad = Vec::new();
    while let Ok(Some(chunk)) = reader.read(ChunkLimits { rows, linger: Duration::ZERO, stops_at_bad_row: false }) {
        good.extend((0..chunk.rows.len()).map(|row| format!("{:?}", chunk.rows.row(row))));
        bad.extend(chunk.bad.iter().map(|bad| bad.describe("", reader.format())));
    }
    Ok([good, bad])
}

fn read_table(path: &Path, original: &Path) -> Result<()> {
    let declared = Survey::of(original, None, ReadOptions::default(), |_| ()).unwrap().reading;
    let [singly, together] = [1, 1000].map(|batch| rows(path, &declared, batch).ok());
    assert_eq!(singly, together);
    // What `init` writes has to be a sound pipeline.
    let survey = Survey::of(path, None, ReadOptions::default(), |_| ())?;
    let pipeline = path.with_file_name("starter");
    fs::write(&pipeline, starter(&survey, "the file")).unwrap();
    let Parsed::Table(mut file) = Parsed::read(&pipeline, true).unwrap().0 else { panic!("it is for a signal") };
    file.build(&[FieldSpec::schema(&survey.reading.fields.unwrap())]).unwrap();
    Ok(())
}

fn read_pipeline(path: &Path) -> Result<()> {
    match Parsed::read(path, false)?.0 {
        Parsed::Signal(file) => file.build(Shape::of::<f32>().with_rate(48_000.0)).map(drop),
        Parsed::Table(mut file) => {
            let mut reader = Reader::open(Some(&path.with_file_name("plain.csv")), None, &file.sources[0].reading)?;
            let query = file.build(std::slice::from_ref(reader.schema()))?;
            ReferenceStream::new(&query).feed_source(0, &reader.read_all()?, &mut |_| Ok(()))
        }
    }
}

fn read(path: &Path, original: &Path) -> Result<()> {
    match path.extension().unwrap().to_str().unwrap() {
        "toml" => read_pipeline(path),
        "txt" => numbers::read(path).map(drop),
        extension @ ("wav" | "npy" | "sigmf-meta" | "sigmf-data") => {
            let as_numbers = if extension.starts_with("sigmf") { Ok(()) } else { numbers::read(path).map(drop) };
            let mut source = Source::open(Origin::Path(Some(path)), None, &Declared::default())?;
            while !source.read(1)?.is_empty() {}
            as_numbers
        }
        _ => read_table(path, original),
    }
}

#[test]
fn no_mutant_crashes_a_reader() {
    let seeds = env::var("RINGMILL_SEEDS").map_or(USUAL_SEEDS, |seeds| seeds.parse().unwrap());
    let corpus = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/fuzz")).unwrap();
    let originals: Vec<PathBuf> = corpus.map(|entry| entry.unwrap().path()).collect();
    // It is kept if the test fails, with the mutant in it.
    let folder = tempfile::tempdir().unwrap().keep();
    let copy = |original: &Path| folder.join(original.file_name().unwrap());
    originals.iter().for_each(|original| _ = fs::copy(original, copy(original)).unwrap());
    eprintln!("mutants are written to {folder:?}");

    for original in originals {
        let path = copy(&original);
        let sound = fs::read(&original).unwrap();
        read(&path, &original).unwrap();
        for seed in 0..seeds {
            let mut rng = Rng::with_seed(seed);
            let mut bytes = sound.clone();
            let (done, outcome) = channel();
            (0..1 << rng.u32(..3)).for_each(|_| mutate(&mut bytes, &mut rng));
            fs::write(&path, bytes).unwrap();
            let mutant = path.clone();
            let original = original.clone();
            // Showing an error indexes the text that it points at.
            std::thread::spawn(move || done.send(read(&mutant, &original).map_err(|error| error.to_string())));
            match outcome.recv_timeout(TIMEOUT) {
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => panic!("seed {seed} hangs: {path:?}"),
                Err(RecvTimeoutError::Disconnected) => panic!("seed {seed} panics: {path:?}"),
            }
        }
        fs::write(&path, sound).unwrap();
    }
    fs::remove_dir_all(folder).unwrap();
}
