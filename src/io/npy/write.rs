//! The header of an array that is written before its length is known, and again once it is.

use super::{Array, MAGIC, UNKNOWN_LENGTH};
use crate::error::error;
use crate::{Element, Result, Shape};

/// It holds any length, and keeps the numbers aligned as NumPy does.
const HEADER_BYTES: usize = 128;
/// The magic, the version and the length of the text.
const PREFIX_BYTES: usize = MAGIC.len() + 4;

/// All that a header says but the number of records.
#[derive(Clone, Copy)]
pub struct Layout {
    dtype: &'static str,
    channels: usize,
    record_bytes: u64,
    header_bytes: usize,
}

impl Layout {
    pub fn new(shape: &Shape) -> Result<Self> {
        let dtype = match shape.element() {
            Element::U8 => "|u1",
            Element::I16 => "<i2",
            Element::I32 => "<i4",
            Element::U32 => "<u4",
            Element::F32 => "<f4",
            Element::Complex => "<c8",
            other => return Err(error!(Options, "no dtype holds {other}: end the pipeline with a map to a number")),
        };
        Ok(Self {
            dtype,
            channels: shape.channels(),
            record_bytes: shape.record_bytes() as u64,
            header_bytes: HEADER_BYTES,
        })
    }

    /// The layout in which to continue an array. An error is a reason to put after the file's name.
    pub fn as_begun_by(self, array: &Array) -> Result<Self, String> {
        let words = |dtype: &str, other_axes: &[usize]| {
            let axes: String = other_axes.iter().map(|length| format!(" {length},")).collect();
            format!("{dtype:?} in the shape (n,{})", axes.trim_end_matches(','))
        };
        let own = words(self.dtype, &Vec::from_iter(Some(self.channels).filter(|&channels| channels > 1)));
        let found = words(&array.dtype, &array.other_axes);
        let header_bytes = array.header.data_at as usize;
        if found != own {
            return Err(format!("it holds {found}, and the run writes {own}"));
        }
        if array.is_by_columns {
            return Err("it is in Fortran order, in which records cannot be added".into());
        }
        if !(self.text(Some(u64::MAX)).len() + PREFIX_BYTES + 1..=u16::MAX.into()).contains(&header_bytes) {
            return Err("its header has no room for a greater length".into());
        }
        Ok(Self { header_bytes, ..self })
    }

    /// An unknown length is not written as 0, because NumPy would take the file for an empty array.
    fn text(&self, data_bytes: Option<u64>) -> String {
        let records = data_bytes.map_or(UNKNOWN_LENGTH.into(), |bytes| (bytes / self.record_bytes).to_string());
        let channels = if self.channels > 1 { format!(" {}", self.channels) } else { String::new() };
        format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({records},{channels}), }}", self.dtype)
    }

    pub fn header(&self, data_bytes: Option<u64>) -> Vec<u8> {
        let mut header = [MAGIC, &[1, 0]].concat();
        header.extend(((self.header_bytes - PREFIX_BYTES) as u16).to_le_bytes());
        header.extend(self.text(data_bytes).bytes());
        header.resize(self.header_bytes - 1, b' ');
        header.push(b'\n');
        header
    }
}
