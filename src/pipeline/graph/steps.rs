//! Several sources as one stream. Each of its records is a *step*: the shortest time in which every source has a
//! whole number of records.

use super::Port;
use crate::error::ensure;
use crate::limits::MAX_STEP_RECORDS;
use crate::operator::greatest_common_divisor;
use crate::{Result, Shape};

/// Rates are compared in these parts of a hertz.
const PARTS_OF_HZ: f64 = 1e6;

pub struct Steps {
    /// Each source's records in a step.
    pub records: Vec<usize>,
    /// The word of a step at which they start.
    pub words: Vec<usize>,
    /// That of the one stream. A lone source is that stream itself.
    pub shape: Shape,
}

impl Steps {
    pub fn new(sources: &[Port]) -> Result<Self> {
        if let [only] = sources {
            return Ok(Self { records: vec![1], words: vec![0], shape: only.shape.clone() });
        }
        let records = proportions(sources)?;
        let mut words = Vec::new();
        let mut end = 0;
        for (source, records) in sources.iter().zip(&records) {
            words.push(end);
            end += (records * source.shape.record_bytes()).div_ceil(4);
        }
        let rate = sources.iter().zip(&records).find_map(|(source, &own)| Some(source.shape.rate()? / own as f64));
        let shape = Shape::of::<u32>().with_channels(end).with_rate(rate);
        shape
            .check()
            .map_err(|error| error.followed_by("The sources travel as one such stream: use smaller records"))?;
        Ok(Self { records, words, shape })
    }
}

fn proportions(sources: &[Port]) -> Result<Vec<usize>> {
    let known: Vec<_> = sources.iter().filter_map(|source| source.shape.rate()).collect();
    if known.iter().all(|&rate| rate == known[0]) {
        return Ok(vec![1; sources.len()]);
    }
    for Port { name, shape, .. } in sources {
        ensure!(shape.rate().is_some(), Pipeline, "the sources' rates differ, and {name:?} has none: give it its rate");
    }
    let parts: Vec<_> = known.iter().map(|rate| ((rate * PARTS_OF_HZ).round() as u64).max(1)).collect();
    let divisor = parts.iter().copied().fold(0, greatest_common_divisor);
    ensure!(
        parts.iter().all(|part| part / divisor <= MAX_STEP_RECORDS as u64),
        Pipeline,
        "the sources' rates, {known:?} Hz, must be in a proportion of whole numbers up to {MAX_STEP_RECORDS}: round them"
    );
    Ok(parts.iter().map(|part| (part / divisor) as usize).collect())
}
