//! Rows as words, on their way into the kernel and out of it.
//!
//! ```text
//! in:      [flags][columns]
//! row:     [tag][flags][columns]
//! partial: [tag][flags][pane][keys][values that folds need][a summary for each other fold]
//! ```
//!
//! The flags have a bit for each column that is null, after two that mark a row to skip, or a second pane.

use crate::ring::Descriptor;
use crate::table::program::{Data, NULL, State, VALID, Vector};
use crate::table::{Column, Type, Values};

/// A tag's low bits are a row's place in its slot, or a partial's number of rows.
pub const TAG_SHIFT: u32 = Descriptor::COUNT_MASK.count_ones();
pub const TAG_MASK: u32 = Descriptor::COUNT_MASK;
/// Its high bits are one of these, or the fault of a row, whose next word counts the slot's kept rows before it.
pub const RESULT: State = 0;
pub const UNMATCHED: State = 1;
/// The fault of a row that the host refused, which the kernel reports so as to count the rows before it.
pub const REFUSED: State = (u32::MAX >> TAG_SHIFT) as State;
/// In a row that goes in, the first flags are its verdict so far: none, dropped or refused.
pub const SKIP_FLAG: u32 = 1;
pub const REFUSED_FLAG: u32 = 2;

/// Where one column lies in a record.
#[derive(Clone, Copy)]
pub struct ColumnLayout {
    /// Never text.
    pub ty: Type,
    pub at: usize,
    /// The word and the bit that are set for a null.
    pub flag: (usize, u32),
    /// The word of its whole state, if that can be a fault.
    pub state_at: Option<usize>,
}

pub struct Packing {
    pub places: Vec<ColumnLayout>,
    pub flags_at: usize,
    /// Where the flags end.
    pub spare_at: usize,
    pub words: usize,
}

pub fn words_of(ty: Type) -> usize {
    if matches!(ty, Type::I64 | Type::F64 | Type::Timestamp) { 2 } else { 1 }
}

#[inline]
pub fn read_wide(words: &[u32]) -> u64 {
    let &[low, high] = words.first_chunk().expect("a wide value has two words");
    u64::from(high) << 32 | u64::from(low)
}

#[inline]
pub fn write_wide(words: &mut [u32], bits: u64) {
    words[..2].copy_from_slice(&[bits as u32, (bits >> 32) as u32]);
}

impl Packing {
    /// Columns of these types, which may or may not hold faults, after the flags and `spare` words.
    pub fn new(flags_at: usize, spare: usize, columns: &[(Type, bool)]) -> Self {
        let spare_at = flags_at + (columns.len() + 2).div_ceil(32);
        let mut words = spare_at + spare;
        let places = columns.iter().zip(2..).map(|(&(ty, has_faults), bit): (_, usize)| {
            let at = words;
            words += words_of(ty) + usize::from(has_faults);
            ColumnLayout {
                ty,
                at,
                flag: (flags_at + bit / 32, 1 << (bit % 32)),
                state_at: has_faults.then_some(words - 1),
            }
        });
        Self { places: places.collect(), flags_at, spare_at, words }
    }
}

impl ColumnLayout {
    /// Writes a value's bits to each record of `words` words.
    #[inline]
    pub fn write_bits(&self, records: &mut [u32], words: usize, values: impl Iterator<Item = u64>) {
        let each = records.chunks_exact_mut(words).zip(values);
        match words_of(self.ty) {
            1 => each.for_each(|(record, bits)| record[self.at] = bits as u32),
            _ => each.for_each(|(record, bits)| write_wide(&mut record[self.at..], bits)),
        }
    }

    /// The records must be zero here. What is not valid is left as zero, so that equal keys are equal words.
    pub fn write_states(&self, records: &mut [u32], words: usize, states: impl Iterator<Item = State>) {
        for (record, state) in records.chunks_exact_mut(words).zip(states).filter(|(_, state)| *state != VALID) {
            record[self.at..][..words_of(self.ty)].fill(0);
            record[self.flag.0] |= self.flag.1;
            self.state_at.iter().for_each(|&at| record[at] = state.into());
        }
    }

    pub fn write(&self, records: &mut [u32], words: usize, vector: &Vector, rows: impl Iterator<Item = usize> + Clone) {
        match (&vector.data, self.ty) {
            (Data::Float(list), Type::F32) => {
                self.write_bits(records, words, rows.clone().map(|row| (list[row] as f32).to_bits().into()));
            }
            (Data::Float(list), _) => self.write_bits(records, words, rows.clone().map(|row| list[row].to_bits())),
            _ => self.write_bits(records, words, rows.clone().map(|row| vector.ints()[row] as u64)),
        }
        if !vector.states.is_empty() {
            self.write_states(records, words, rows.map(|row| vector.state(row)));
        }
    }

    /// Writes a column of numbers from row `first` on, with no vector in between.
    pub fn write_column(&self, records: &mut [u32], words: usize, column: &Column, first: usize) {
        match &column.values {
            Values::Bool(list) => self.write_bits(records, words, list[first..].iter().map(|&x| x.into())),
            Values::I32(list) => self.write_bits(records, words, list[first..].iter().map(|&x| x as u64)),
            Values::U32(list) => self.write_bits(records, words, list[first..].iter().map(|&x| x.into())),
            Values::I64(list) | Values::Timestamp(list) => {
                self.write_bits(records, words, list[first..].iter().map(|&x| x as u64));
            }
            Values::F32(list) => self.write_bits(records, words, list[first..].iter().map(|x| x.to_bits().into())),
            Values::F64(list) => self.write_bits(records, words, list[first..].iter().map(|x| x.to_bits())),
            Values::String(_) | Values::Bytes(_) => unreachable!("text is coded first"),
        }
        self.write_states(records, words, column.nulls.iter().skip(first).map(|&is_null| is_null.into()));
    }

    pub fn read<'a>(&self, records: impl Iterator<Item = &'a [u32]> + Clone) -> Vector {
        let each = records.clone();
        let at = self.at;
        let data = match self.ty {
            Type::F32 => Data::Float(each.map(|record| f32::from_bits(record[at]).into()).collect()),
            Type::F64 => Data::Float(each.map(|record| f64::from_bits(read_wide(&record[at..]))).collect()),
            Type::I32 => Data::Int(each.map(|record| (record[at] as i32).into()).collect()),
            Type::I64 | Type::Timestamp => Data::Int(each.map(|record| read_wide(&record[at..]) as i64).collect()),
            _ => Data::Int(each.map(|record| record[at].into()).collect()),
        };
        let is_flagged = |record: &[u32]| record[self.flag.0] & self.flag.1 != 0;
        let state =
            |record| if is_flagged(record) { self.state_at.map_or(NULL, |at| record[at] as State) } else { VALID };
        let states = if records.clone().any(is_flagged) { records.map(state).collect() } else { Vec::new() };
        Vector { data, states }
    }
}
