//! Numbers from .npy and WAV files.

use std::io::Read;
use std::path::Path;

use super::{Numbers, Rows};
use crate::error::{ensure, error};
use crate::io::coding::{Coding, whole};
use crate::io::declared::Declared;
use crate::io::limits::files::MAX_NUMBERS;
use crate::io::net::Framing;
use crate::io::samples::Samples;
use crate::io::{Format, Origin, Source, npy};
use crate::{Element, Error, Result};

const SAMPLES_PER_READ: usize = 1 << 16;

/// A fault in such a file is a fault of the pipeline, and not of the run's input.
fn of_pipeline(cause: Error) -> Error {
    error!(Pipeline, "{cause}")
}

fn check_count(path: &Path, count: u64) -> Result<()> {
    ensure!(
        count <= MAX_NUMBERS as u64,
        Pipeline,
        "{} has over {MAX_NUMBERS} numbers, which is more than any stage takes: check that it is the right file",
        path.display()
    );
    Ok(())
}

fn check_values(path: &Path, values: &[f64]) -> Result<()> {
    let name = path.display();
    ensure!(!values.is_empty(), Pipeline, "{name} has no numbers: check that it was saved");
    let Some(value) = values.iter().find(|value| !value.is_finite()) else { return Ok(()) };
    Err(error!(Pipeline, "{name} holds {value}, and a stage needs finite numbers: check how they were computed"))
}

pub fn recording(path: &Path) -> Result<Numbers> {
    let mut source =
        Source::open(Origin::Path(Some(path)), Some(Format::Wav), &Declared::default()).map_err(of_pipeline)?;
    let channels = source.shape().channels();
    let mut values = Vec::new();
    loop {
        let samples = source.read(SAMPLES_PER_READ.div_ceil(channels));
        let samples = samples
            .map_err(|cause| error!(Pipeline, "only a whole recording can give a stage its numbers: {cause}"))?;
        if samples.is_empty() {
            break;
        }
        values.extend(samples.as_chunks().0.iter().map(|&sample| f64::from(f32::from_le_bytes(sample))));
        check_count(path, values.len() as u64)?;
    }
    check_values(path, &values)?;
    let real = (0..channels).map(|channel| values.iter().copied().skip(channel).step_by(channels).collect()).collect();
    Ok(Numbers { real, has_shape: true, ..Numbers::default() })
}

/// Doubles keep all their bits, which a stream would not let them do. The poles of a narrow filter need them.
pub fn array(path: &Path) -> Result<Numbers> {
    let refusal = |why: String| error!(Pipeline, "cannot read {} as .npy: {why}", path.display());
    let mut input = Origin::Path(Some(path)).open(Framing::Whole).map_err(of_pipeline)?;
    let array = npy::read_header(&mut input).map_err(refusal)?;
    let header = &array.header;
    let channels = header.shape.channels();
    let records = array.records.ok_or_else(|| refusal("it was never closed. Finish the run that writes it".into()))?;
    check_count(path, records.saturating_mul(channels as u64))?;
    let axes: Vec<usize> = array.other_axes.iter().copied().filter(|&length| length != 1).collect();
    if axes.len() + usize::from(records != 1) > 2 {
        return Err(refusal("it has over two axes, and a stage takes a list or a matrix. Reshape it".into()));
    }

    let columns = npy::Columns::of(&array, input.file_bytes()).map_err(refusal)?;
    let mut stored = Vec::new();
    let read = Samples::of_array(input, header, columns).read_to_end(&mut stored);
    read.map_err(|cause| refusal(cause.to_string()))?;
    if header.data_bytes != Some(stored.len() as u64) {
        return Err(refusal("it has fewer numbers than its header says. It was probably cut short".into()));
    }
    _ = header.quirks.undo(header.coding, &mut stored);
    let element = header.shape.element();
    let are_integers = !matches!(element, Element::F32 | Element::Complex);
    let numbers = stored.chunks(header.coding.bytes());
    let values: Vec<f64> = match header.coding {
        Coding::Double => stored.as_chunks().0.iter().map(|&number| f64::from_le_bytes(number)).collect(),
        _ if are_integers => {
            numbers.map(|number| whole(number, matches!(element, Element::I16 | Element::I32)) as f64).collect()
        }
        coding => {
            let mut room = Vec::new();
            let floats = coding.decode(None, &stored, &mut room).as_chunks().0;
            floats.iter().map(|&number| f32::from_le_bytes(number).into()).collect()
        }
    };
    check_values(path, &values)?;

    let parts = if *element == Element::Complex { 2 } else { 1 };
    let width = if array.other_axes.is_empty() { records as usize } else { axes.last().copied().unwrap_or(1) };
    let rows = |part| -> Rows {
        values.chunks(width * parts).map(|row| row.iter().copied().skip(part).step_by(parts).collect()).collect()
    };
    Ok(Numbers { real: rows(0), imag: (parts == 2).then(|| rows(1)), has_shape: true, are_integers })
}
