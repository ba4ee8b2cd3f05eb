//! The summaries of every open pair of key and pane, and each key's sliding total.
//!
//! The panes of a key's present window form a queue, kept as two stacks: each older pane holds the total from itself
//! to the end of the older part, and the key holds the total of the newer part. When the older part runs out, the newer
//! becomes it. So a pane is merged three times in all, however many windows it is in. Lists of values are the
//! exception: each pane keeps its own, and the key has a tree of those in its queue.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::summary::{ValueList, ValueTree, heap_bytes, merge_totals};
use super::{Aggregation, Fold, Pane, SortedValues, Summary};
use crate::table::bytes::{are_same, hash};

pub const NONE: u32 = u32::MAX;

/// Few enough to stay in the nearest cache between two passes over them.
pub const KEYS_AT_ONCE: usize = 128;
/// About what the next cache holds.
const MOST_GROUPS_WARM: usize = 8 << 10;
/// Reading this many groups in order takes less time than one cache miss.
const SPAN_PER_GROUP: usize = 6;
/// A value takes up to about this many times as much in a tree as in a list.
const TREE_GROWTH: usize = 3;

struct Key {
    bytes: Box<[u8]>,
    groups: u32,
    /// The two groups that were asked for last, the later first, unless they have joined the queue since.
    recent: [u32; 2],
    oldest: u32,
    first_newer: u32,
    newest: u32,
}

struct Group {
    key: u32,
    pane: Pane,
    before: u32,
    after: u32,
}

/// Items with a row of summaries each, whose places are used again.
struct Arena<T> {
    items: Vec<T>,
    summaries: Vec<Summary>,
    free: Vec<u32>,
    width: usize,
}

impl<T> Arena<T> {
    fn new(width: usize) -> Self {
        Self { items: Vec::new(), summaries: Vec::new(), free: Vec::new(), width }
    }

    fn insert(&mut self, item: T) -> u32 {
        if let Some(id) = self.free.pop() {
            self[id] = item;
            return id;
        }
        self.items.push(item);
        self.summaries.resize(self.items.len() * self.width, Summary::Empty);
        self.items.len() as u32 - 1
    }

    fn remove(&mut self, id: u32) {
        self.row(id).fill(Summary::Empty);
        self.free.push(id);
    }

    #[inline]
    fn get(&self, id: u32) -> &[Summary] {
        &self.summaries[id as usize * self.width..][..self.width]
    }

    #[inline]
    fn row(&mut self, id: u32) -> &mut [Summary] {
        &mut self.summaries[id as usize * self.width..][..self.width]
    }
}

impl<T> std::ops::Index<u32> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

impl<T> std::ops::IndexMut<u32> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }
}

pub struct Groups {
    folds: Vec<Fold>,
    /// The places of the folds that keep lists of values.
    lists: Vec<usize>,
    /// For each key, a tree for each of those, if windows overlap.
    trees: Vec<ValueTree>,
    trees_each: usize,
    /// What the sketches of a group may come to once they hold totals.
    sketch_bytes: usize,
    keys: Arena<Key>,
    groups: Arena<Group>,
    hasher: RandomState,
    key_ids: HashTable<u32>,
    /// The groups that rows can still join, except each key's `recent` ones.
    waiting: HashTable<u32>,
}

fn text_bytes(summaries: &[Summary]) -> usize {
    summaries.iter().map(Summary::text_bytes).sum()
}

impl Groups {
    /// Unless windows overlap, each has one pane, so a key has no newer part to keep a total of.
    pub fn new(aggregation: &Aggregation, windows_overlap: bool) -> Self {
        let folds = aggregation.folds.clone();
        let lists = aggregation.lists.clone();
        let trees_each = if windows_overlap { lists.len() } else { 0 };
        let most_bytes = |fold: &Fold| if let Fold::Sketch(kind) = fold { kind.most_bytes } else { 0 };
        let sketch_bytes = if windows_overlap { folds.iter().map(most_bytes).sum() } else { 0 };
        let keys = Arena::new(if windows_overlap { folds.len() } else { 0 });
        let groups = Arena::new(folds.len());
        let (key_ids, waiting) = Default::default();
        Self {
            folds,
            lists,
            trees: Vec::new(),
            trees_each,
            sketch_bytes,
            keys,
            groups,
            hasher: RandomState::default(),
            key_ids,
            waiting,
        }
    }

    pub fn len(&self) -> usize {
        self.groups.items.len() - self.groups.free.len()
    }

    /// About what a group takes in the tables, if it has a key to itself.
    pub fn bytes_each(&self) -> usize {
        let summaries = self.keys.width + self.groups.width;
        let totals = self.trees_each * size_of::<ValueTree>() + self.sketch_bytes;
        size_of::<Key>() + size_of::<Group>() + summaries * size_of::<Summary>() + totals + 4 * size_of::<u32>()
    }

    #[inline]
    pub fn heap_bytes(&self, group: u32) -> usize {
        heap_bytes(self.groups.get(group))
    }

    /// About the most that the keys' trees grow by when these groups are queued.
    pub fn bytes_to_enqueue(&self, groups: &[u32]) -> usize {
        if self.trees_each == 0 {
            return 0;
        }
        TREE_GROWTH * groups.iter().map(|&group| self.heap_bytes(group)).sum::<usize>()
    }

    fn trees_of(&self, key: u32) -> Range<usize> {
        key as usize * self.trees_each..(key as usize + 1) * self.trees_each
    }

    pub fn text_bytes(&self, group: u32) -> usize {
        text_bytes(self.groups.get(group))
    }

    /// At least the text in the row that an active key gives.
    pub fn result_bytes(&self, key: u32) -> usize {
        let in_trees: usize = self.trees[self.trees_of(key)].iter().map(ValueTree::longest_text).sum();
        self.key_bytes(key).len() + self.text_bytes(self.keys[key].oldest) + text_bytes(self.keys.get(key)) + in_trees
    }

    /// About the size of a snapshot, in which a key may come with each of its groups.
    pub fn saved_bytes(&self) -> usize {
        let keys: usize = self.keys.items.iter().map(|key| key.groups as usize * key.bytes.len()).sum();
        keys + heap_bytes(&self.groups.summaries) + self.len() * (1 + self.folds.len()) * size_of::<[u64; 3]>()
    }

    #[inline]
    pub fn key_bytes(&self, key: u32) -> &[u8] {
        &self.keys[key].bytes
    }

    /// The number of each of these keys, or `NONE`. Apart from other work, their cache misses overlap.
    pub fn find_keys<'a>(&self, keys: impl Iterator<Item = &'a [u8]> + Clone) -> [u32; KEYS_AT_ONCE] {
        let mut hashes = [0; KEYS_AT_ONCE];
        let mut ids = [NONE; KEYS_AT_ONCE];
        hashes.iter_mut().zip(keys.clone()).for_each(|(hashed, key)| *hashed = hash(&self.hasher, key));
        for ((id, &hashed), key) in ids.iter_mut().zip(&hashes).zip(keys) {
            *id = self.key_ids.find(hashed, |&id| are_same(&self.keys[id].bytes, key)).copied().unwrap_or(NONE);
        }
        self.warm(ids.iter().filter(|&&id| id != NONE).map(|&id| self.keys[id].recent[0]));
        ids
    }

    /// Reads these groups in a loop so short that many cache misses overlap. Whatever follows would meet them one by one.
    #[inline]
    fn warm(&self, groups: impl Iterator<Item = u32>) {
        let read = |group: u32| {
            let summary = self.groups.summaries.get(group as usize * self.folds.len());
            self.groups[group].after ^ u32::from(matches!(summary, Some(Summary::Empty)))
        };
        std::hint::black_box(groups.filter(|&group| group != NONE).map(read).fold(0, u32::wrapping_add));
    }

    /// Reads these groups in the order of memory if they lie close together, as those of one pane mostly do.
    fn warm_if_close(&self, groups: impl ExactSizeIterator<Item = u32>) {
        if !(KEYS_AT_ONCE..=MOST_GROUPS_WARM).contains(&groups.len()) {
            return;
        }
        let widen =
            |(first, last, count): (u32, u32, usize), group: u32| (first.min(group), last.max(group), count + 1);
        let (first, last, count) = groups.filter(|&group| group != NONE).fold((NONE, 0, 0), widen);
        if count >= KEYS_AT_ONCE && (last - first) as usize <= SPAN_PER_GROUP * count {
            // Two share a cache line.
            self.warm((first..=last).step_by(2));
        }
    }

    pub fn find_or_add_key(&mut self, bytes: &[u8]) -> u32 {
        let Self { keys, hasher, key_ids, trees, trees_each, .. } = self;
        let hashed = hash(hasher, bytes);
        key_ids.find(hashed, |&id| are_same(&keys[id].bytes, bytes)).copied().unwrap_or_else(|| {
            let key = Key {
                bytes: bytes.into(),
                groups: 0,
                recent: [NONE; 2],
                oldest: NONE,
                first_newer: NONE,
                newest: NONE,
            };
            let key = keys.insert(key);
            trees.resize_with(keys.items.len() * *trees_each, ValueTree::default);
            key_ids.insert_unique(hashed, key, |&id| hash(hasher, &keys[id].bytes));
            key
        })
    }

    /// The group of a key in a pane that has not been queued, or `NONE`. The key may be `NONE` too.
    #[inline]
    pub fn find(&self, key: u32, pane: Pane) -> u32 {
        if key == NONE {
            return NONE;
        }
        let recent = self.keys[key].recent.into_iter().find(|&group| group != NONE && self.groups[group].pane == pane);
        let is_it = |&id: &u32| (self.groups[id].key, self.groups[id].pane) == (key, pane);
        recent.or_else(|| self.waiting.find(self.hasher.hash_one((key, pane)), is_it).copied()).unwrap_or(NONE)
    }

    /// Those of these groups, one after another.
    pub fn summaries_of(&mut self, groups: Range<u32>) -> &mut [Summary] {
        let width = self.groups.width;
        &mut self.groups.summaries[groups.start as usize * width..groups.end as usize * width]
    }

    /// The group of a key in a pane that has not been queued, and whether it is new.
    #[inline]
    pub fn find_or_add(&mut self, key: u32, pane: Pane) -> (u32, bool) {
        let Self { keys, groups, hasher, waiting, .. } = self;
        let [last, before] = keys[key].recent;
        let has_pane = |group| group != NONE && groups[group].pane == pane;
        if has_pane(last) {
            return (last, false);
        }
        if has_pane(before) {
            keys[key].recent = [before, last];
            return (before, false);
        }
        let is_it = |&id: &u32| (groups[id].key, groups[id].pane) == (key, pane);
        let found = (!waiting.is_empty()).then(|| waiting.find_entry(hasher.hash_one((key, pane)), is_it).ok());
        let found = found.flatten().map(|entry| entry.remove().0);
        if last != NONE && before != NONE {
            let hash_of = |&id: &u32| hasher.hash_one((groups[id].key, groups[id].pane));
            waiting.insert_unique(hash_of(&before), before, hash_of);
        }
        let group = found.unwrap_or_else(|| groups.insert(Group { key, pane, before: NONE, after: NONE }));
        keys[key].groups += u32::from(found.is_none());
        keys[key].recent = [group, if last == NONE { before } else { last }];
        (group, found.is_none())
    }

    #[inline]
    pub fn add(&mut self, group: u32, mut add_to: impl FnMut(usize, Fold, &mut Summary)) {
        for (place, (own, &fold)) in self.groups.row(group).iter_mut().zip(&self.folds).enumerate() {
            add_to(place, fold, own);
        }
    }

    /// Puts a complete group at the end of its key's queue. Returns the key if its queue was empty.
    pub fn enqueue(&mut self, group: u32) -> Option<u32> {
        let Group { key: id, pane, .. } = self.groups[group];
        self.lists.iter().for_each(|&place| self.groups.row(group)[place].sort());
        self.change_trees(id, group, ValueTree::add);
        let key = &mut self.keys[id];
        if let Some(recent) = key.recent.iter_mut().find(|recent| **recent == group) {
            *recent = NONE;
        } else if let Ok(entry) = self.waiting.find_entry(self.hasher.hash_one((id, pane)), |&own| own == group) {
            entry.remove();
        }
        let before = std::mem::replace(&mut key.newest, group);
        self.groups[group].before = before;
        if before == NONE {
            // Alone, it is an older part already.
            key.oldest = group;
            return Some(id);
        }
        self.groups[before].after = group;
        key.first_newer = if key.first_newer == NONE { group } else { key.first_newer };
        merge_totals(self.keys.row(id), self.groups.row(group), &self.folds);
        None
    }

    #[inline]
    fn change_trees(&mut self, key: u32, group: u32, change: impl Fn(&mut ValueTree, &ValueList)) {
        let trees = self.trees_of(key);
        for (tree, &place) in self.trees[trees].iter_mut().zip(&self.lists) {
            change(tree, self.groups.get(group)[place].values());
        }
    }

    /// The values in a key's queue, for a fold that keeps them.
    pub fn values(&self, key: u32, fold: usize) -> &dyn SortedValues {
        match self.trees[self.trees_of(key)].get(self.lists.partition_point(|&place| place < fold)) {
            Some(tree) => tree,
            None => self.groups.get(self.keys[key].oldest)[fold].values(),
        }
    }

    /// One fold's total of a key's queue.
    #[inline(always)]
    pub fn total(&self, key: u32, fold: usize) -> Summary {
        let Key { oldest, first_newer, .. } = &self.keys[key];
        let width = self.folds.len();
        let mut total = self.groups.summaries[*oldest as usize * width + fold].clone();
        if *first_newer != NONE
            && let Some(newer) = self.keys.summaries.get(key as usize * width + fold)
        {
            total.merge(newer, self.folds[fold]);
        }
        total
    }

    /// Frees the groups that no window after this one holds, and drops the keys whose queues that empties.
    /// Returns the last window of the group that is next to go.
    pub fn retire(&mut self, active: &mut Vec<u32>, window: i128) -> i64 {
        let mut turning = Vec::new();
        let mut next_to_go = i64::MAX;
        self.warm_if_close(active.iter().map(|&key| self.groups[self.keys[key].oldest].after));
        for keys in active.chunks_mut(KEYS_AT_ONCE) {
            self.warm(keys.iter().map(|&key| self.groups[self.keys[key].oldest].after));
            for key in keys {
                match self.retire_key(*key, window, &mut turning) {
                    Some(last) => next_to_go = next_to_go.min(last),
                    None => *key = NONE,
                }
            }
        }
        active.retain(|&key| key != NONE);
        self.total_older_parts(turning);
        next_to_go
    }

    /// A key goes with its last group. One whose newer part has become the older is added to `turning`.
    #[inline(always)]
    fn retire_key(&mut self, id: u32, window: i128, turning: &mut Vec<[u32; 2]>) -> Option<i64> {
        let mut has_turned = false;
        while self.keys[id].oldest != NONE {
            let oldest = self.keys[id].oldest;
            if i128::from(self.groups[oldest].pane.last) > window {
                turning.extend(has_turned.then_some([self.keys[id].newest, oldest]));
                return Some(self.groups[oldest].pane.last);
            }
            self.change_trees(id, oldest, ValueTree::subtract);
            let key = &mut self.keys[id];
            (key.oldest, key.groups) = (self.groups[oldest].after, key.groups - 1);
            self.groups.remove(oldest);
            if key.oldest != NONE && key.oldest == key.first_newer {
                self.end_older_part(id);
                has_turned = true;
            }
        }
        self.keys[id].newest = NONE;
        if self.keys[id].groups == 0 {
            let bytes = std::mem::take(&mut self.keys[id].bytes);
            if let Ok(entry) = self.key_ids.find_entry(hash(&self.hasher, &bytes), |&own| own == id) {
                entry.remove();
            }
            self.keys.remove(id);
        }
        None
    }

    /// Totals each queue from its newest group back to its oldest. All take a step in turn, because the groups of one
    /// pane lie together in memory, and those of one key do not.
    fn total_older_parts(&mut self, mut queues: Vec<[u32; 2]>) {
        let width = self.folds.len();
        while !queues.is_empty() {
            queues.retain(|[later, oldest]| later != oldest);
            self.warm_if_close(queues.iter().map(|&[later, _]| self.groups[later].before));
            for queues in queues.chunks_mut(KEYS_AT_ONCE) {
                self.warm(queues.iter().map(|&[later, _]| self.groups[later].before));
                for [later, _] in queues {
                    let earlier = self.groups[*later].before;
                    let rows = [earlier, *later].map(|group| group as usize * width..(group as usize + 1) * width);
                    let [into, from] = self.groups.summaries.get_disjoint_mut(rows).expect("two groups have two rows");
                    merge_totals(into, from, &self.folds);
                    *later = earlier;
                }
            }
        }
    }

    /// Takes the whole of a key's queue as its older part, whose totals the caller sees to.
    pub fn end_older_part(&mut self, key: u32) {
        self.keys[key].first_newer = NONE;
        self.keys.row(key).fill(Summary::Empty);
    }

    /// The older part of a key's queue, and the newer.
    pub fn queue(&self, key: u32) -> [Vec<u32>; 2] {
        let Key { oldest, first_newer, .. } = self.keys[key];
        [(oldest, first_newer), (first_newer, NONE)].map(|(first, end)| {
            let unless_end = |group: u32| (group != end).then_some(group);
            std::iter::successors(unless_end(first), |&group| unless_end(self.groups[group].after)).collect()
        })
    }

    /// A group's key, pane and summaries.
    pub fn get(&self, group: u32) -> (&[u8], Pane, &[Summary]) {
        let Group { key, pane, .. } = self.groups[group];
        (self.key_bytes(key), pane, self.groups.get(group))
    }
}
