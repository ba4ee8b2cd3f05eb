//! What went through a run.

use crate::{Control, Stats};

/// The counters of the first engine, with the work of the others added. Their switches only follow its own.
pub fn combined_stats<'a>(controls: impl IntoIterator<Item = &'a Control>) -> Stats {
    let add = |all: Stats, more: Stats| Stats {
        launches: all.launches + more.launches,
        rereads: all.rereads + more.rereads,
        input_rereads: all.input_rereads + more.input_rereads,
        workgroups: all.workgroups.max(more.workgroups),
        ..all
    };
    controls.into_iter().map(Control::stats).reduce(add).unwrap_or_default()
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub records_in: u64,
    pub records_out: u64,
    pub batches: u64,
    pub late: u64,
    pub bad_rows: u64,
    pub unmatched: u64,
    pub launches: u64,
    pub switches: u64,
}

impl Totals {
    /// As the engines count them, which is all there is to count of a signal.
    pub fn of<'a>(controls: impl IntoIterator<Item = &'a Control>) -> Self {
        let Stats { records_in, records_out, batches, launches, switches, .. } = combined_stats(controls);
        Self { records_in, records_out, batches, launches, switches, ..Self::default() }
    }

    /// In the order that checkpoints store.
    pub fn to_numbers(self) -> [u64; 8] {
        let Self { records_in, records_out, batches, late, bad_rows, unmatched, launches, switches } = self;
        [records_in, records_out, batches, late, bad_rows, unmatched, launches, switches]
    }

    pub fn from_numbers(numbers: [u64; 8]) -> Self {
        let [records_in, records_out, batches, late, bad_rows, unmatched, launches, switches] = numbers;
        Self { records_in, records_out, batches, late, bad_rows, unmatched, launches, switches }
    }

    /// These, and what the counters have gained from `first` to `now`.
    pub fn and_since(self, first: Self, now: Self) -> Self {
        let [own, first, now] = [self, first, now].map(Self::to_numbers);
        Self::from_numbers(std::array::from_fn(|index| own[index].saturating_add(now[index] - first[index])))
    }

    /// For a table the engine's own series count what crosses the rings, which is not its rows.
    pub fn publish(&self) {
        let series = [
            ("ringmill_run_records_in_total", self.records_in),
            ("ringmill_run_records_out_total", self.records_out),
            ("ringmill_run_late_total", self.late),
            ("ringmill_run_bad_rows_total", self.bad_rows),
            ("ringmill_run_unmatched_total", self.unmatched),
        ];
        series.into_iter().for_each(|(name, total)| metrics::counter!(name).absolute(total));
    }
}

/// How many changed lookup tables this process has taken up, and how many it could not.
#[derive(Default)]
pub struct Reloads {
    pub done: u64,
    pub refused: u64,
}

impl Reloads {
    pub fn publish(&self) {
        metrics::counter!("ringmill_run_lookups_reloaded_total").absolute(self.done);
        metrics::counter!("ringmill_run_lookups_refused_total").absolute(self.refused);
    }
}
