//! How many old records each stage needs in front of a slot's new ones.

use super::Chain;
use crate::limits::MAX_SLOT_RECORDS;

/// A stage's input: `lead` old records, of which it processes the last `redo`, then up to `capacity`.
/// A stage that gathers takes its `redo` from the leads of those that it taps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub lead: usize,
    pub redo: usize,
    pub capacity: usize,
}

/// One window for each stage, and one for the output. Their capacities are left for the layout to fill in.
pub fn windows(chain: &Chain, sequential: bool) -> Vec<Window> {
    let mut windows = vec![Window::default(); chain.stages.len() + 1];
    for (index, stage) in chain.stages.iter().enumerate().rev() {
        let rate = stage.plan.rate().filter(|_| !sequential);
        let redo = rate.map_or(0, |rate| rate.records_for(windows[index + 1].lead)).min(MAX_SLOT_RECORDS + 1);
        windows[index].redo = redo;
        for read in stage.reads(index) {
            windows[read].lead = windows[read].lead.max(redo + stage.plan.history);
        }
        // A stage that raises the rate may redo more outputs than are needed, and they too need room.
        let redone = rate.filter(|_| !stage.is_map()).map_or(0, |rate| rate.yielded(0, redo));
        let maps = chain.stages[index + 1..].iter().take_while(|stage| stage.is_map()).count();
        windows[index + 1..][..=maps].iter_mut().for_each(|window| window.lead = window.lead.max(redone));
    }
    if !sequential {
        // New records start on a 16-byte boundary. Leading maps pass the longer lead straight on.
        let lead = windows[0].lead.next_multiple_of(16 >> chain.input.record_bytes().trailing_zeros().min(4));
        let maps = chain.stages.iter().take_while(|stage| stage.is_map()).count();
        windows[..maps].iter_mut().for_each(|window| window.redo = lead);
        windows[..=maps].iter_mut().for_each(|window| window.lead = lead);
    }
    windows
}
