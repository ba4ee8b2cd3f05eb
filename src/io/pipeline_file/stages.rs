//! From a `[[stage]]` table to an operator.

use std::path::Path;

use super::arrays::rows;
use super::channels;
use super::op::{AnyOperator, Code, Op, ParsedStage, Syntax, TYPES, plain};
use super::table::Table;
use super::{wgsl, wiring};
use crate::Result;
use crate::operator::{Band, Convert, Crc32, FmDemod, Iir, Magnitude, Reduce, Resample, Scan, Shift};

/// A `zip` is no operator, so it has neither keys of its own nor a parser.
pub fn ops() -> Vec<(&'static str, Option<Syntax>)> {
    let ops = OPS.iter().chain(&super::spectra::OPS);
    #[cfg(feature = "workloads")]
    let ops = ops.chain(super::applications::OPS);
    ops.map(|&(name, syntax)| (name, Some(syntax))).chain([(wiring::ZIP, None)]).collect()
}

const OPS: [Op; 16] = [
    ("wgsl", (wgsl::KEYS, wgsl::parse)),
    ("convert", (&["to", "offset", "scale"], convert)),
    ("fir", (&["taps", "imag", "decimate"], channels::fir)),
    ("matrix", (&["weights", "imag"], channels::matrix)),
    ("channelize", (&["channels", "taps"], channels::channelize)),
    ("iir", (&["sos"], iir)),
    ("scan", (&[], |_, _| plain(Scan::new()))),
    ("reduce", (&["size", "how"], reduce)),
    ("crc32", (&["size"], |table, _| plain(Crc32::new(table.require("size")?.count()?)))),
    ("magnitude", (&[], |_, _| plain(Magnitude::new()))),
    ("lowpass", (BAND_KEYS, |table, _| band(table, Band::lowpass(table.require("cutoff")?.number()?)))),
    ("highpass", (BAND_KEYS, |table, _| band(table, Band::highpass(table.require("cutoff")?.number()?)))),
    ("bandpass", (BAND_KEYS, bandpass)),
    ("shift", (&["hz"], |table, _| plain(Shift::new(table.require("hz")?.number()?)))),
    ("resample", (&["up", "down"], resample)),
    ("fm-demod", (&["deviation"], |table, _| plain(FmDemod::new(table.require("deviation")?.number()?)))),
];

/// What every stage may have, beside `op`.
const COMMON_KEYS: [&str; 3] = ["name", "from", "live"];
const BAND_KEYS: &[&str] = &["cutoff", "transition", "decimate"];

/// `folder` is where the files that the stage names are looked for. A `zip` gives `None`.
pub fn parse(table: &Table, folder: &Path) -> Result<Option<(AnyOperator, Code)>> {
    let allow = |keys: &[&str]| table.allow_only(&[&["op"], keys, &COMMON_KEYS].concat());
    if table.get("op").is_none() {
        allow(&ops().iter().filter_map(|(_, syntax)| *syntax).flat_map(|(keys, _)| keys).copied().collect::<Vec<_>>())?;
    }
    let (keys, parser) = table.require("op")?.one_of(&ops())?.unzip();
    allow(keys.unwrap_or_default())?;
    parser.map(|parser| parser(table, folder)).transpose()
}

/// The channels that a stage's records must have, which the source that it reads then need not repeat.
#[cfg(feature = "workloads")]
pub use super::applications::channels as required_channels;

#[cfg(not(feature = "workloads"))]
pub fn required_channels(_: &Table) -> Option<usize> {
    None
}

fn convert(table: &Table, _: &Path) -> ParsedStage {
    let number = |key, default| table.get(key).map_or(Ok(default), |value| value.number());
    plain(Convert::to(table.require("to")?.one_of(&TYPES)?).offset(number("offset", 0.0)?).scale(number("scale", 1.0)?))
}

fn iir(table: &Table, folder: &Path) -> ParsedStage {
    let sos = table.require("sos")?;
    let rows = rows(sos, folder)?;
    let values = rows.concat();
    // NumPy wraps long rows when it prints them, so only equal rows of another length are a mistake.
    let other_width = rows.len() > 1
        && rows[0].len() > 1
        && rows[0].len() % 6 != 0
        && rows[0].len() != 3
        && rows.iter().all(|row| row.len() == rows[0].len());
    match values.as_chunks::<6>() {
        (sections, []) if !other_width => plain(Iir::new(sections)),
        _ => Err(sos.expected(&format!(
            "rows of six numbers, b0 b1 b2 a0 a1 a2, but there are {} in {} rows",
            values.len(),
            rows.len()
        ))),
    }
}

fn reduce(table: &Table, _: &Path) -> ParsedStage {
    let ways = [("sum", Reduce::sum as fn(_) -> _), ("min", Reduce::min), ("max", Reduce::max)];
    let how = table.get("how").map_or(Ok(ways[0].1), |how| how.one_of(&ways))?;
    plain(how(table.require("size")?.count()?))
}

fn band(table: &Table, band: Band) -> ParsedStage {
    let transition = table.get("transition").map(|hz| hz.number()).transpose()?;
    plain(transition.into_iter().fold(band, Band::transition).decimate(count_or(table, "decimate", 1)?))
}

fn bandpass(table: &Table, _: &Path) -> ParsedStage {
    let cutoff = table.require("cutoff")?;
    match cutoff.list().as_deref() {
        Some([low, high]) => band(table, Band::bandpass(low.number()?, high.number()?)),
        _ => Err(cutoff.expected("two numbers of Hz, like [300, 3400]")),
    }
}

fn resample(table: &Table, _: &Path) -> ParsedStage {
    if table.get("down").is_none() {
        table.require("up")?;
    }
    plain(Resample::new(count_or(table, "up", 1)?, count_or(table, "down", 1)?))
}

fn count_or(table: &Table, key: &'static str, default: usize) -> Result<usize> {
    table.get(key).map_or(Ok(default), |value| value.count())
}
