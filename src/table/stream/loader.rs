//! The columns that the kernel reads, as numbers: taken from a batch, computed from its text, or coded.

use std::collections::BTreeMap;

use super::short_texts::ShortTexts;
use crate::table::compile::Compiled;
use crate::table::kernel::{Dictionary, SentColumn};
use crate::table::program::{Data, Evaluation, Id, Op, Selection, Vector};
use crate::table::{Batch, Texts, Values};

/// What one slot's numbers stand for.
#[derive(Clone, Default)]
pub struct SlotTexts {
    /// The texts whose codes follow the fixed ones.
    pub coded: Texts,
    /// For each node that was sent as an order, its texts in that order.
    pub sorted: BTreeMap<Id, Texts>,
}

/// Serves one slot. Its rows count from `first`.
pub struct Loader<'a> {
    compiled: &'a Compiled,
    batch: &'a Batch,
    first: usize,
    dictionary: &'a mut Dictionary,
    sorted: BTreeMap<Id, Texts>,
    evaluation: Option<Evaluation<'a>>,
}

impl<'a> Loader<'a> {
    pub fn new(compiled: &'a Compiled, batch: &'a Batch, first: usize, dictionary: &'a mut Dictionary) -> Self {
        Self { compiled, batch, first, dictionary, sorted: BTreeMap::new(), evaluation: None }
    }

    /// Each column is asked for once, and `rows` are among those of the call before.
    pub fn load(&mut self, sent: SentColumn, rows: &Selection) -> Vector {
        let program = &self.compiled.segment.program;
        let columns = self.batch.columns();
        let first = self.first;
        let fixed = &self.compiled.kernel.constants;
        let (SentColumn::Value(id) | SentColumn::Order(id)) = sent;
        if let (SentColumn::Value(_), &Op::Input(column)) = (sent, &program.nodes[id].op) {
            let column = &columns[column];
            let (Values::String(texts) | Values::Bytes(texts)) = &column.values else {
                return Vector::of(column, first, rows);
            };
            let data = code(texts, first, rows, fixed, self.dictionary);
            return Vector { data, states: Vector::states_of(column, first, rows) };
        }
        self.evaluation.take_if(|evaluation| evaluation.rows() != rows.len());
        let evaluation = self.evaluation.get_or_insert_with(|| Evaluation::new(program, rows.len()));
        evaluation.run(&[id], |column| Vector::of(&columns[column], first, rows));
        let vector = evaluation.get(id);
        let data = match (sent, &vector.data) {
            (SentColumn::Order(_), Data::Text(texts)) => {
                let mut sorted: Vec<&[u8]> = texts.iter().collect();
                sorted.sort_unstable();
                sorted.dedup();
                let places = texts.iter().map(|text| sorted.partition_point(|other| *other < text) as i64).collect();
                self.sorted.insert(id, sorted.into_iter().collect());
                Data::Int(places)
            }
            (_, Data::Text(texts)) => code(texts, 0, &Selection::First(texts.len()), fixed, self.dictionary),
            (_, numbers) => numbers.clone(),
        };
        Vector { data, states: vector.states.clone() }
    }

    pub fn finish(self) -> SlotTexts {
        SlotTexts { coded: self.dictionary.take(), sorted: self.sorted }
    }
}

/// The codes of these texts, which count from `first`.
fn code(texts: &Texts, first: usize, rows: &Selection, fixed: &Dictionary, own: &mut Dictionary) -> Data {
    if let Some(entries) = texts.codes().filter(|_| texts.entry_count() <= rows.len()) {
        const UNKNOWN: u32 = u32::MAX;
        let mut known = vec![UNKNOWN; texts.entry_count()];
        let mut codes = rows.pick(&entries[first..], i64::from);
        for code in &mut codes {
            let entry = *code as usize;
            if known[entry] == UNKNOWN {
                known[entry] = look_up(texts.entry(entry), fixed, own) as u32;
            }
            *code = known[entry].into();
        }
        return Data::Int(codes);
    }
    let mut short_texts = ShortTexts::new(rows.len());
    let mut codes = vec![0; rows.len()];
    for (code, row) in codes.iter_mut().zip(rows.iter().map(|row| first + row)) {
        let mut find = || look_up(texts.get(row), fixed, own);
        *code = match texts.short(row) {
            Some(short) => short_texts.code(short, find),
            None => find(),
        };
    }
    Data::Int(codes)
}

#[inline(never)]
fn look_up(text: &[u8], fixed: &Dictionary, own: &mut Dictionary) -> i64 {
    let taken = fixed.texts.len() as u32;
    let known = if taken > 0 { fixed.find(text) } else { None };
    known.unwrap_or_else(|| taken + own.code(text)).into()
}
