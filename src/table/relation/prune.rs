//! Takes out of a tree the columns that steps would carry for nothing.

use super::{Branch, Origin};
use crate::table::Type;
use crate::table::program::Op;

impl Branch {
    pub(super) fn prune(&mut self) {
        let Origin::Step { results, sides, .. } = &mut self.origin else { return };
        let carried = |side: &Branch| side.segment.outputs.len() - side.operands;
        let mut is_kept = self.segment.reads(*results + sides.iter().map(carried).sum::<usize>());
        is_kept[..*results].fill(true);

        let mut first = *results;
        for side in sides.iter_mut() {
            let count = carried(side);
            // Rows are counted by their columns, so each side and the step itself need one.
            let needs_one = (side.operands == 0 && !is_kept[first..first + count].contains(&true))
                || (first == 0 && !is_kept.contains(&true));
            if needs_one && count > 0 {
                is_kept[first] = true;
                side.segment.outputs[side.operands] = side.segment.program.int(0, Type::Bool);
            }
            let mut verdicts = std::iter::repeat_n(&true, side.operands).chain(&is_kept[first..]);
            side.segment.outputs.retain(|_| verdicts.next() == Some(&true));
            side.prune();
            first += count;
        }

        let places: Vec<usize> =
            is_kept.iter().scan(0, |next, &kept| Some(std::mem::replace(next, *next + usize::from(kept)))).collect();
        for node in &mut self.segment.program.nodes {
            if let Op::Input(column) = &mut node.op
                && let Some(&place) = places.get(*column)
            {
                *column = place;
            }
        }
    }
}
