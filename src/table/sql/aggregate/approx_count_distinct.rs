//! `approx_count_distinct(x)`: a HyperLogLog sketch, which keeps the hashes themselves while they are few.
//!
//! Snapshots hold hashes and registers, so the hash and the number of registers never change.

use std::any::Any;

use super::{Aggregate, Call, Id, Result, Type};
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::{Data, Vector};
use crate::table::window::{Finalizer, Fold, Scalar, ScalarRef, Sketch, SketchKind};

/// The standard error is 1.04 over the root of the number of registers, or 1.6%.
const INDEX_BITS: u32 = 12;
const REGISTERS: usize = 1 << INDEX_BITS;
const MOST_IN_REGISTER: u8 = (u64::BITS - INDEX_BITS + 1) as u8;
/// As many as take the room of the registers.
const MOST_HASHES: usize = REGISTERS / size_of::<u64>();

static KIND: SketchKind = SketchKind {
    tag: "(hll)",
    most_bytes: size_of::<HyperLogLog>() + REGISTERS,
    new: || Box::new(HyperLogLog::Hashes(Vec::new())),
};

pub struct ApproxCountDistinct;

impl Aggregate for ApproxCountDistinct {
    fn names(&self) -> &'static [&'static str] {
        &["approx_count_distinct"]
    }

    fn bind(&self, call: &mut Call) -> Result<Id> {
        let operand = call.operand(call.argument()?)?;
        let kept = call.keep(Fold::Sketch(&KIND), &[operand]);
        Ok(call.read(kept, Finalizer::Count, Type::I64))
    }
}

#[derive(Clone, Debug, PartialEq)]
enum HyperLogLog {
    /// In order.
    Hashes(Vec<u64>),
    /// A hash's first bits choose a register, which keeps the latest place at which the others have had their first one.
    Registers(Vec<u8>),
}

/// One step of SplitMix64, which gives no two numbers the same result.
fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

fn hash(value: ScalarRef) -> u64 {
    match value {
        Scalar::Int(number) => mix(number as u64),
        Scalar::Text(text) => text.chunks(size_of::<u64>()).fold(mix(text.len() as u64), |hash, chunk| {
            let mut word = [0; size_of::<u64>()];
            word[..chunk.len()].copy_from_slice(chunk);
            mix(hash ^ u64::from_le_bytes(word))
        }),
    }
}

fn note(registers: &mut [u8], hash: u64) {
    let register = &mut registers[(hash >> (u64::BITS - INDEX_BITS)) as usize];
    *register = (*register).max(((hash << INDEX_BITS).leading_zeros() as u8 + 1).min(MOST_IN_REGISTER));
}

/// Ertl's improved estimator, which has no bias to correct while many registers are still zero.
fn estimate(registers: &[u8]) -> f64 {
    let mut counts = [0u32; 1 << u8::BITS];
    registers.iter().for_each(|&register| counts[usize::from(register)] += 1);
    let filled = &counts[1..=MOST_IN_REGISTER.into()];
    let mut sum = filled.iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);

    let all = REGISTERS as f64;
    let mut power = f64::from(counts[0]) / all;
    let mut weight = all;
    sum += power * all;
    for _ in 0..2 * INDEX_BITS {
        power *= power;
        sum += power * weight;
        weight *= 2.0;
    }
    all * all / (2.0 * std::f64::consts::LN_2 * sum)
}

impl HyperLogLog {
    fn insert(&mut self, hash: u64) {
        if let Self::Hashes(hashes) = self {
            match hashes.binary_search(&hash) {
                Ok(_) => return,
                Err(place) if hashes.len() < MOST_HASHES => return hashes.insert(place, hash),
                Err(_) => {}
            }
        }
        note(self.registers(), hash);
    }

    /// Goes over to registers if it has not yet.
    fn registers(&mut self) -> &mut [u8] {
        if let Self::Hashes(hashes) = self {
            let mut registers = vec![0; REGISTERS];
            hashes.iter().for_each(|&hash| note(&mut registers, hash));
            *self = Self::Registers(registers);
        }
        let Self::Registers(registers) = self else { unreachable!("it has just gone over") };
        registers
    }

    fn count(&self) -> i64 {
        match self {
            Self::Hashes(hashes) => hashes.len() as i64,
            Self::Registers(registers) => (estimate(registers).round() as i64).max(MOST_HASHES as i64 + 1),
        }
    }
}

impl Sketch for HyperLogLog {
    fn add(&mut self, value: ScalarRef, _: u64) {
        self.insert(hash(value));
    }

    fn merge(&mut self, other: &dyn Any) {
        match other.downcast_ref::<Self>().expect("a fold has one kind of sketch") {
            Self::Hashes(hashes) => hashes.iter().for_each(|&hash| self.insert(hash)),
            Self::Registers(theirs) => {
                self.registers().iter_mut().zip(theirs).for_each(|(own, &their)| *own = their.max(*own));
            }
        }
    }

    fn read(&self, results: &mut Vector) {
        let Data::Int(counts) = &mut results.data else { unreachable!("a count is an integer") };
        counts.push(self.count());
    }

    fn copy(&self) -> Box<dyn Sketch> {
        Box::new(self.clone())
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + if let Self::Hashes(hashes) = self { hashes.capacity() * size_of::<u64>() } else { REGISTERS }
    }

    fn save(&self, encoder: &mut Encoder) {
        encoder.number(matches!(self, Self::Registers(_)).into());
        match self {
            Self::Hashes(hashes) => encoder.values(hashes),
            Self::Registers(registers) => encoder.values(registers),
        }
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        *self =
            if decoder.number()? == 0 { Self::Hashes(decoder.values()?) } else { Self::Registers(decoder.values()?) };
        let is_sound = match self {
            Self::Hashes(hashes) => hashes.len() <= MOST_HASHES && hashes.is_sorted_by(|a, b| a < b),
            Self::Registers(registers) => registers.len() == REGISTERS,
        };
        if is_sound { Ok(()) } else { Err(decoder.damaged("a sketch in it is not sound")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(values: impl Iterator<Item = i64>) -> HyperLogLog {
        let mut sketch = HyperLogLog::Hashes(Vec::new());
        values.for_each(|value| sketch.add(Scalar::Int(value), 1));
        sketch
    }

    #[test]
    fn the_hash_is_the_one_that_snapshots_were_saved_with() {
        assert_eq!(hash(Scalar::Int(0)), 0xe220_a839_7b1d_cdaf);
        assert_eq!(hash(Scalar::Text(b"more than a word!")), 0x9716_3f29_999d_7c98);
    }

    #[test]
    fn counts_are_exact_at_first_and_then_within_three_standard_errors() {
        for count in [1, 512, 513, 2000, 10_000, 20_000, 300_000] {
            let mut texts = HyperLogLog::Hashes(Vec::new());
            (0..count).for_each(|number| texts.add(Scalar::Text(format!("user {number}").as_bytes()), 1));
            for sketch in [sketch(0..count), texts] {
                let allowed = if count <= 512 { 0 } else { count / 20 };
                assert!((sketch.count() - count).abs() <= allowed, "{} for {count}", sketch.count());
                assert!(sketch.bytes() <= KIND.most_bytes);
            }
        }
    }

    #[test]
    fn the_order_of_merging_changes_nothing() {
        for [middle, end] in [[100, 300], [400, 512], [400, 513], [100, 3000], [2000, 3000]] {
            let parts = [sketch(0..middle), sketch(middle / 2..end)];
            for first in 0..2 {
                let mut merged = parts[first].clone();
                merged.merge(&parts[1 - first]);
                assert_eq!(merged, sketch((0..end).rev()));
            }
        }
    }
}
