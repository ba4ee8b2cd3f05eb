//! Deals the rows of closed windows into partitions, so that rows which match are in the same one.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use crate::table::bytes;
use crate::table::program::{Data, VALID, Vector};

/// The partition of a row that can match nothing.
const NOWHERE: u32 = u32::MAX;

/// The rows of some partitions, each in the order of arrival.
pub struct Dealt {
    pub partitions: Range<u32>,
    pub rows: Vec<u32>,
    /// Where each partition's rows start, and then where the last one's end.
    starts: Vec<u32>,
}

impl Dealt {
    /// A counting sort. `partition_of` has an entry for each row.
    pub fn new(partition_of: &[u32]) -> Self {
        let dealt = || partition_of.iter().enumerate().filter(|(_, partition)| **partition != NOWHERE);
        let end = dealt().map(|(_, partition)| partition + 1).max().unwrap_or(0);
        let first = partition_of.iter().copied().fold(end, u32::min);
        let mut starts = vec![0; (end - first) as usize + 1];
        dealt().for_each(|(_, partition)| starts[(partition - first) as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut rows = vec![0; total as usize];
        for (row, partition) in dealt().rev() {
            let start = &mut starts[(partition - first) as usize];
            *start -= 1;
            rows[*start as usize] = row as u32;
        }
        Self { partitions: first..end, rows, starts }
    }

    /// Where a partition lies in `rows`.
    #[inline]
    pub fn span(&self, partition: u32) -> Range<usize> {
        if !self.partitions.contains(&partition) {
            return 0..0;
        }
        let place = (partition - self.partitions.start) as usize;
        self.starts[place] as usize..self.starts[place + 1] as usize
    }
}

/// Each window has partitions of its own, among which a hash of the key chooses.
pub struct Partitions {
    /// The partition of each left row.
    pub of_left: Vec<u32>,
    pub right: Dealt,
}

impl Partitions {
    /// Each side's `windows` ascend. `count_for` says how many partitions a window with so many right rows gets.
    pub fn new(windows: [&[i64]; 2], keys: [&[&Vector]; 2], count_for: fn(usize) -> usize) -> Self {
        // Results do not depend on the seed, and no input can be made to crowd one partition with different keys.
        let hasher = RandomState::default();
        let mut partition_of = [0, 1].map(|side| hashes(&hasher, keys[side], windows[side].len()));
        let mut done = [0, 0];
        let mut partitions = 0;
        while let Some(window) = (0..2).filter_map(|side| windows[side].get(done[side])).min() {
            let rows = [0, 1].map(|side| windows[side][done[side]..].iter().take_while(|own| *own == window).count());
            let count = if keys[0].is_empty() { 1 } else { count_for(rows[1]) as u64 };
            let choose = |hash: u32| partitions + ((u64::from(hash) * count) >> 32) as u32;
            for side in 0..2 {
                let own = &mut partition_of[side][done[side]..][..rows[side]];
                if rows.contains(&0) {
                    own.fill(NOWHERE);
                } else {
                    own.iter_mut().for_each(|hash| *hash = choose(*hash));
                }
                done[side] += rows[side];
            }
            partitions += count as u32;
        }
        for (partition_of, keys) in partition_of.iter_mut().zip(keys) {
            let states = keys.iter().flat_map(|key| key.states.iter().enumerate());
            states.filter(|(_, state)| **state != VALID).for_each(|(row, _)| partition_of[row] = NOWHERE);
        }
        let [of_left, of_right] = partition_of;
        Self { of_left, right: Dealt::new(&of_right) }
    }

    /// Where the rows that a left row may match lie in `right.rows`.
    #[inline]
    pub fn candidates(&self, left: usize) -> Range<usize> {
        self.right.span(self.of_left[left])
    }
}

fn hashes(hasher: &RandomState, keys: &[&Vector], rows: usize) -> Vec<u32> {
    let mut hashes = vec![0u32; rows];
    let mix = |hash: &mut u32, value: u64| *hash = (hasher.hash_one((value, *hash)) >> 32) as u32;
    for key in keys {
        let each = hashes.iter_mut();
        match &key.data {
            Data::Text(texts) => each.zip(texts.iter()).for_each(|(hash, text)| mix(hash, bytes::hash(hasher, text))),
            _ => each.zip(key.ints()).for_each(|(hash, &value)| mix(hash, value as u64)),
        }
    }
    hashes
}
