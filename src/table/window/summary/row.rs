//! The row that a group has picked so far.

use super::{Fold, Scalar, ScalarRef};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};

#[derive(Clone, Copy)]
pub struct PickedRow<T = Box<[u8]>> {
    pub rank: Scalar<T>,
    /// The row's number in its input. It breaks ties, so the order of merging does not matter.
    pub arrival: u64,
    pub value: Option<Scalar<T>>,
}

impl PickedRow<&[u8]> {
    #[inline]
    pub(super) fn beats(&self, held: &PickedRow, fold: Fold) -> bool {
        let rank: ScalarRef = held.rank.borrowed();
        match fold {
            Fold::LeastRow => (self.rank, self.arrival) < (rank, held.arrival),
            Fold::GreatestRow => (rank, self.arrival) < (self.rank, held.arrival),
            _ => self.arrival > held.arrival,
        }
    }

    #[inline]
    pub(super) fn owned(&self) -> PickedRow {
        PickedRow { rank: self.rank.owned(), arrival: self.arrival, value: self.value.map(Scalar::owned) }
    }
}

impl PickedRow {
    pub(super) fn borrowed(&self) -> PickedRow<&[u8]> {
        let value = self.value.as_ref().map(Scalar::borrowed);
        PickedRow { rank: self.rank.borrowed(), arrival: self.arrival, value }
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.rank.text_bytes() + self.value.as_ref().map_or(0, Scalar::text_bytes)
    }

    pub(super) fn save(&self, encoder: &mut Encoder) {
        Scalar::save(Some(&self.rank), encoder);
        encoder.number(self.arrival);
        Scalar::save(self.value.as_ref(), encoder);
    }

    pub(super) fn load(decoder: &mut Decoder) -> Result<Self> {
        let rank = Scalar::load(decoder)?.ok_or_else(|| decoder.damaged("a row in it has no rank"))?;
        Ok(Self { rank, arrival: decoder.number()?, value: Scalar::load(decoder)? })
    }
}
