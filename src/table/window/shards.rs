//! Adds many rows to their groups on several cores.
//!
//! Threads look up the groups that exist. One thread makes the others, in the order of their rows. Then each *shard*
//! of the groups takes its own rows, also in order. So results and snapshots are those of one thread, bit for bit.

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use super::groups::{KEYS_AT_ONCE, NONE};
use super::summary::heap_bytes;
use super::{Fold, Pane, Summary, Windows, key};
use crate::Result;
use crate::backend::lock;
use crate::limits::{GROUP_BYTES_UNCHECKED, MAX_MERGE_THREADS, ROWS_PER_MERGE_THREAD, spare_cores};
use crate::table::program::{Selection, Vector};

/// Groups are dealt to shards in up to this many blocks. New groups lie side by side, so halves would be uneven.
const BLOCKS: u32 = 1024;

pub static MERGE_THREADS: LazyLock<usize> = LazyLock::new(|| spare_cores().min(MAX_MERGE_THREADS));

#[derive(Default)]
struct Shard<'a> {
    /// Those that are still to be added.
    rows: &'a [u32],
    /// What its groups have grown by since memory was last checked, and the most that one of them takes.
    grown: usize,
    largest: usize,
}

/// Which shard has which group.
#[derive(Clone, Copy)]
struct Deal {
    first: u32,
    /// A block has two to the power of this many groups.
    shift: u32,
    shards: u32,
}

impl Deal {
    /// The shard, the block among that shard's, and the place in the block.
    #[inline]
    fn locate(self, group: u32) -> [usize; 3] {
        let place = group - self.first;
        let block = place >> self.shift;
        [block % self.shards, block / self.shards, place - (block << self.shift)].map(|number| number as usize)
    }
}

/// Gives each item to some thread. This one takes part, so all are done even if no other is to be had.
fn share<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    let run = || std::iter::from_fn(next).for_each(&work);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            _ = std::thread::Builder::new().name("ringmill-merge".into()).spawn_scoped(scope, run);
        }
        run();
    });
}

impl Windows {
    /// How many threads so many rows are worth. Where one row can take much memory, each has to be counted by itself.
    pub(super) fn threads_for(&self, rows: usize) -> usize {
        if rows < 2 * ROWS_PER_MERGE_THREAD || self.keeps_text || self.largest > GROUP_BYTES_UNCHECKED {
            return 1;
        }
        self.most_threads.min(rows / ROWS_PER_MERGE_THREAD)
    }

    pub(super) fn add_in_shards(
        &mut self,
        threads: usize,
        keys: &[&Vector],
        panes: &[Pane],
        add_to: impl Fn(usize, usize, Fold, &mut Summary) + Sync,
    ) -> Result<()> {
        let mut groups = self.existing_groups(threads, keys, panes);
        let missing = Selection::passing(groups.iter().map(|&group| group == NONE));
        let new_keys: Vec<Vector> = keys.iter().map(|key| key.take(&missing)).collect();
        let new_panes: Vec<Pane> = missing.iter().map(|row| panes[row]).collect();
        self.find_groups(&new_keys.iter().collect::<Vec<_>>(), new_panes.into_iter(), |_, place, group, _| {
            groups[missing.row(place)] = group;
            Ok(())
        })?;
        if self.grouping.aggregation.folds.is_empty() { Ok(()) } else { self.add_to_groups(threads, &groups, add_to) }
    }

    fn existing_groups(&self, threads: usize, keys: &[&Vector], panes: &[Pane]) -> Vec<u32> {
        let table = &self.groups;
        let mut groups = vec![NONE; panes.len()];
        let each = panes.len().div_ceil(threads);
        share(threads, groups.chunks_mut(each).zip((0..).step_by(each)), |(groups, start): (_, usize)| {
            let mut encoded = key::Encoded::default();
            for (groups, first) in groups.chunks_mut(KEYS_AT_ONCE).zip((start..).step_by(KEYS_AT_ONCE)) {
                encoded.fill(keys, first..first + groups.len());
                for ((group, key), &pane) in groups.iter_mut().zip(table.find_keys(encoded.iter())).zip(&panes[first..])
                {
                    *group = table.find(key, pane);
                }
            }
        });
        groups
    }

    /// `groups` has each row's group, or `NONE` for a row between windows.
    fn add_to_groups(
        &mut self,
        threads: usize,
        groups: &[u32],
        add_to: impl Fn(usize, usize, Fold, &mut Summary) + Sync,
    ) -> Result<()> {
        let rows = || (0..).zip(groups.iter().copied()).filter(|&(_, group)| group != NONE);
        let Some(first) = rows().map(|(_, group)| group).min() else { return Ok(()) };
        let end = 1 + rows().map(|(_, group)| group).fold(first, u32::max);
        let deal =
            Deal { first, shift: (end - first).div_ceil(BLOCKS).next_power_of_two().ilog2(), shards: threads as u32 };
        let mut lists: Vec<Vec<u32>> = vec![Vec::new(); threads];
        rows().for_each(|(row, group)| lists[deal.locate(group)[0]].push(row));

        let mut shards: Vec<Shard> = lists.iter().map(|rows| Shard { rows, ..Shard::default() }).collect();
        while shards.iter().any(|shard| !shard.rows.is_empty()) {
            self.run_shards(&mut shards, deal, first..end, groups, &add_to);
            for shard in &mut shards {
                self.largest = self.largest.max(shard.largest);
                self.count_bytes(std::mem::take(&mut shard.grown))?;
            }
        }
        Ok(())
    }

    /// Each shard goes on until its rows end, or its groups have grown by as much as may go unchecked.
    fn run_shards(
        &mut self,
        shards: &mut [Shard],
        deal: Deal,
        span: Range<u32>,
        groups: &[u32],
        add_to: &(impl Fn(usize, usize, Fold, &mut Summary) + Sync),
    ) {
        let folds = &self.grouping.aggregation.folds;
        let grows = self.grows;
        let mut hands: Vec<Vec<&mut [Summary]>> = shards.iter().map(|_| Vec::new()).collect();
        for (number, block) in self.groups.summaries_of(span).chunks_mut(folds.len() << deal.shift).enumerate() {
            hands[number % shards.len()].push(block);
        }
        share(shards.len(), shards.iter_mut().zip(hands), |(shard, mut blocks)| {
            // Shards share cache lines, so each works on a copy.
            let Shard { mut rows, mut grown, mut largest } = *shard;
            while grown <= GROUP_BYTES_UNCHECKED / MAX_MERGE_THREADS
                && let Some(&row) = rows.split_off_first()
            {
                let [_, block, place] = deal.locate(groups[row as usize]);
                let summaries = &mut blocks[block][place * folds.len()..][..folds.len()];
                let before = if grows { heap_bytes(summaries) } else { 0 };
                for (place, (own, &fold)) in summaries.iter_mut().zip(folds).enumerate() {
                    add_to(row as usize, place, fold, own);
                }
                let after = if grows { heap_bytes(summaries) } else { 0 };
                grown += after.saturating_sub(before);
                largest = largest.max(after);
            }
            *shard = Shard { rows, grown, largest };
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::stored::{Encoder, Format};
    use crate::table::program::{Data, NULL};
    use crate::table::window::{Aggregation, Axis, Grid, Grouping};

    fn windows(size: i64, most_threads: usize, max_groups: usize) -> Windows {
        let aggregation = Aggregation::new(vec![Fold::RealSum, Fold::Values, Fold::LastRow], Vec::new());
        let grid = Grid { axis: Axis::Time, size, slide: 100, offset: 0 };
        let grouping =
            Grouping { stage: None, grid, is_session: false, keys: vec![false, true], aggregation, max_groups };
        Windows { most_threads, ..Windows::new(&grouping) }
    }

    /// Adds rows of about this many keys, whose times are out of order.
    fn add(windows: &mut Windows, seed: u64, keys: i64) -> Result<()> {
        let rows = 3 * ROWS_PER_MERGE_THREAD;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut ints = |end: i64| Vector::from(Data::Int((0..rows).map(|_| rng.i64(0..end)).collect()));
        let [mut key, value, time] = [keys, 1000, 350].map(&mut ints);
        key.set_state(7, NULL);
        let time = Data::Int(time.ints().iter().map(|time| time + 100 * seed as i64).collect()).into();
        let name = Data::Text((0..rows).map(|row| &b"ab"[..row % 2]).collect()).into();
        let real = Data::Float((0..rows).map(|_| (40.0 * rng.f64()).exp()).collect()).into();
        assert_eq!(windows.threads_for(rows), windows.most_threads);
        windows.add_rows(&[&key, &name, &real, &value, &value, &value, &time], rows)
    }

    #[test]
    fn threads_leave_the_same_bytes_as_one() {
        for (size, keys) in [(100, 1), (250, 3000), (40, 200)] {
            let saved = [1, 3].map(|threads| {
                let mut windows = windows(size, threads, usize::MAX);
                let mut encoder = Encoder::new(Format { name: "windows", tag: *b"test", version: 1 });
                for seed in 0..3 {
                    add(&mut windows, seed, keys).unwrap();
                    windows.close(Some(100 * (seed as i64 + 1)), &mut |_| Ok(())).unwrap();
                    windows.save(&mut encoder);
                }
                assert!(windows.open_groups() > 0 && windows.largest > 0);
                encoder.seal()
            });
            assert!(saved[0] == saved[1], "size {size}, {keys} keys");
        }
    }

    #[test]
    fn threads_keep_to_max_groups() {
        let error = add(&mut windows(100, 3, 500), 0, 3000).unwrap_err();
        assert!(error.to_string().contains("over 500"), "{error}");
    }
}
