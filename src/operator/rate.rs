//! The arithmetic of a stage whose outputs fall at fixed places in its input. stage.wgsl mirrors it.

/// Output `m` is due at *tick* `offset × up + m × down`, where a record lasts `up` ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rate {
    pub up: usize,
    pub down: usize,
    pub offset: usize,
}

impl Rate {
    pub const ONE_FOR_ONE: Self = Self { up: 1, down: 1, offset: 0 };

    /// The outputs that the stream's first `records` yield, and the ticks from there to the next.
    #[inline]
    pub fn after(self, records: u64) -> (u64, usize) {
        let up = self.up as u64;
        let down = self.down as u64;
        let Some(past) = records.checked_sub(self.offset as u64) else {
            return (0, (self.offset - records as usize) * self.up);
        };
        if down == 1 {
            return (past * up, 0);
        }
        // Whole periods are set apart so that no product overflows.
        let ticks = past % down * up;
        let outputs = ticks.div_ceil(down);
        (past / down * up + outputs, (outputs * down - ticks) as usize)
    }

    /// The outputs of a slot whose next one is `due` ticks from its start.
    #[inline]
    pub fn yielded(self, due: usize, records: usize) -> usize {
        let ticks = records.saturating_mul(self.up).saturating_sub(due);
        if self.down == 1 { ticks } else { ticks.div_ceil(self.down) }
    }

    /// The ticks since an output was last due, or would have been.
    #[inline]
    pub fn phase(self, due: usize) -> usize {
        if due == 0 { 0 } else { self.down - 1 - (due - 1) % self.down }
    }

    /// The fewest records that are sure to yield this many outputs, once past the offset.
    pub fn records_for(self, outputs: usize) -> usize {
        outputs.saturating_mul(self.down).div_ceil(self.up)
    }
}

pub(crate) fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn a_slot_anywhere_in_a_long_stream_yields_what_its_ends_differ_by() {
        for (up, down, offset) in [(1, 1, 0), (1, 3, 0), (3, 1, 0), (1, 4, 15), (160, 147, 0), (32_767, 32_768, 2)] {
            let rate = Rate { up, down, offset };
            let outputs =
                |records: u64| (u128::from(records.saturating_sub(offset as u64)) * up as u128).div_ceil(down as u128);
            for start in (0..40).chain((1 << 60)..(1 << 60) + 40) {
                let (before, due) = rate.after(start);
                assert_eq!(u128::from(before), outputs(start), "{rate:?} at {start}");
                for records in 0..40 {
                    assert_eq!(rate.yielded(due, records) as u128, outputs(start + records as u64) - outputs(start));
                }
            }
        }
    }
}
