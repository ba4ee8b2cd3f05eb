//! Packs a slot's rows into the records that the kernel reads.

use std::sync::Arc;

use super::loader::Loader;
use super::pending::PendingSlot;
use crate::table::compile::Compiled;
use crate::table::kernel::packing::{REFUSED_FLAG, SKIP_FLAG};
use crate::table::kernel::{Dictionary, SentColumn};
use crate::table::program::{Op, Selection};

pub struct Packer {
    compiled: Arc<Compiled>,
    dictionary: Dictionary,
    /// Rows are packed here, because a ring may be slow to write in pieces.
    records: Vec<u32>,
}

impl Packer {
    pub fn new(compiled: &Arc<Compiled>) -> Self {
        Self { compiled: compiled.clone(), dictionary: Dictionary::default(), records: Vec::new() }
    }

    /// Returns the records, and leaves the texts that their codes stand for in the slot.
    pub fn pack(&mut self, slot: &mut PendingSlot) -> &[u32] {
        let Self { compiled, dictionary, records } = self;
        let program = &compiled.segment.program;
        let kernel = &compiled.kernel;
        let rows = slot.rows.clone();
        let words = kernel.device.input.words;
        records.clear();
        records.resize(rows.len() * words, 0);
        slot.skipped(compiled).iter().for_each(|row| records[row * words] = SKIP_FLAG);
        slot.refused.iter().for_each(|(row, _)| records[row * words] = REFUSED_FLAG);

        let mut loader = Loader::new(compiled, &slot.batch, rows.start, dictionary);
        for (&sent, place) in kernel.sent.iter().zip(&kernel.device.input.places) {
            if let SentColumn::Value(id) = sent
                && let Op::Input(column) = program.nodes[id].op
                && !program.ty(id).is_text()
            {
                place.write_column(records, words, &slot.batch.columns()[column], rows.start);
            } else {
                place.write(records, words, &loader.load(sent, &Selection::First(rows.len())), 0..rows.len());
            }
        }
        slot.texts = loader.finish();
        records
    }
}
