//! Reads what comes before an array's numbers.

use std::io::{self, Read};

use super::literal::{Dictionary, items, unquoted};
use super::{ARCHIVE_MAGIC, MAGIC, UNKNOWN_LENGTH};
use crate::io::coding::Coding;
use crate::io::format::Header;
use crate::io::limits::files::MAX_NPY_HEADER_BYTES;
use crate::{Element, Shape};

const DAMAGED: &str = "its header is damaged. Save it again with numpy.save";

/// What a header says. The first axis counts records, and the others together are the channels.
pub struct Array {
    pub header: Header,
    pub dtype: String,
    /// `None` if the file was never closed.
    pub records: Option<u64>,
    pub other_axes: Vec<usize>,
    /// Whether the channels are stored one after another, which is Fortran's order.
    pub is_by_columns: bool,
}

fn take(input: &mut impl Read, count: usize) -> Result<Vec<u8>, String> {
    let mut bytes = vec![0; count];
    input.read_exact(&mut bytes).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => "it ends before its numbers begin".into(),
        _ => cause.to_string(),
    })?;
    Ok(bytes)
}

/// Reads up to the first number. An error is a reason to put after the file's name.
pub fn read_header(mut input: impl Read) -> Result<Array, String> {
    let start = take(&mut input, MAGIC.len() + 2)?;
    if start.starts_with(ARCHIVE_MAGIC) {
        return Err("it is an archive of arrays. Unpack it with `unzip`, or save one array with numpy.save".into());
    }
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        Some(version) => return Err(format!("it has version {} of the format, and 1 to 3 are known", version[0])),
        None => return Err("it does not begin like a file from numpy.save".into()),
    };
    let length = take(&mut input, length_bytes)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    if length > MAX_NPY_HEADER_BYTES {
        return Err(format!("its header claims {length} bytes, which no array of plain numbers needs"));
    }
    let mut array = parse(&String::from_utf8_lossy(&take(&mut input, length)?))?;
    array.header.data_at = (start.len() + length_bytes + length) as u64;
    Ok(array)
}

fn parse(text: &str) -> Result<Array, String> {
    let dictionary = Dictionary::parse(text).ok_or(DAMAGED)?;
    let dtype = dictionary.get("descr").ok_or(DAMAGED)?;
    let dtype = unquoted(dtype).ok_or(
        "its dtype has fields. Save one field, or stack them with numpy.lib.recfunctions.structured_to_unstructured",
    )?;
    let (element, coding) = parse_dtype(dtype.trim_start_matches(['<', '>', '|', '='])).ok_or_else(|| {
        format!(
            "its dtype is {dtype:?}. Known are bool, integers, float16 to float64, complex64 and complex128, \
             so convert it with `astype`"
        )
    })?;
    let is_fortran = match dictionary.get("fortran_order") {
        Some("True") => true,
        Some("False") => false,
        _ => return Err(DAMAGED.into()),
    };
    let axes = dictionary.get("shape").and_then(items).ok_or(DAMAGED)?;
    let records = match axes.first() {
        None => Some(1),
        Some(&UNKNOWN_LENGTH) if !is_fortran => None,
        Some(length) => Some(length.parse::<u64>().map_err(|_| DAMAGED)?),
    };
    let other_axes = axes.iter().skip(1).map(|length| length.parse().map_err(|_| DAMAGED));
    let other_axes = other_axes.collect::<Result<Vec<usize>, _>>()?;
    let channels = other_axes.iter().copied().fold(1, usize::saturating_mul);

    let mut header = Header::new(Shape::new(element).with_channels(channels), coding);
    header
        .shape
        .check()
        .map_err(|cause| format!("its first axis counts records and the others channels, and {cause}"))?;
    header.quirks.is_big_endian = dtype.starts_with('>');
    header.data_bytes = records.map(|records| records.saturating_mul(header.stored_record_bytes() as u64));
    Ok(Array {
        header,
        dtype: dtype.into(),
        records,
        other_axes,
        is_by_columns: is_fortran && channels > 1 && records != Some(0),
    })
}

fn parse_dtype(kind_and_bytes: &str) -> Option<(Element, Coding)> {
    Some(match kind_and_bytes {
        "b1" | "u1" => (Element::U8, Coding::Raw(1)),
        "i2" => (Element::I16, Coding::Raw(2)),
        "i4" => (Element::I32, Coding::Raw(4)),
        "u4" => (Element::U32, Coding::Raw(4)),
        "i1" => (Element::I32, Coding::Whole { bytes: 1, is_signed: true }),
        "u2" => (Element::U32, Coding::Whole { bytes: 2, is_signed: false }),
        "i8" => (Element::I32, Coding::Whole { bytes: 8, is_signed: true }),
        "u8" => (Element::U32, Coding::Whole { bytes: 8, is_signed: false }),
        "f2" => (Element::F32, Coding::Half),
        "f4" => (Element::F32, Coding::Raw(4)),
        "f8" => (Element::F32, Coding::Double),
        "c8" => (Element::Complex, Coding::Raw(4)),
        "c16" => (Element::Complex, Coding::Double),
        _ => return None,
    })
}
