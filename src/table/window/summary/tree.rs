//! The values of a window that slides.
//!
//! Two stacks of totals would hold a value once for each pane of the window. But numbers of rows are exact, so here a
//! pane is added when it comes and subtracted when it goes. The values lie in a B-tree whose nodes count what is below
//! them, which finds the nth in logarithmic time. Nodes are split when full, and dropped when empty.

use std::sync::OnceLock;

use super::list::{Entry, nth_entry};
use super::{Counting, Moments, Scalar, SortedValues, ValueList};
use crate::table::Type;

/// The most entries or children of a node.
const WIDTH: usize = 32;
/// An entry, the room that is spare beside it, and its share of the nodes.
const TREE_BYTES_PER_VALUE: usize = 3 * size_of::<Entry>();

#[derive(Default)]
pub struct ValueTree {
    root: Node,
    text_bytes: usize,
    longest_text: usize,
}

/// It has entries or children, never both.
#[derive(Default)]
struct Node {
    entries: Vec<Entry>,
    /// Each child but the first holds no value below the one that goes with it.
    children: Vec<(Scalar, Node)>,
    rows: u64,
    distinct: u64,
    /// Worked out when asked for, and forgotten at any change below, so that no float is ever subtracted.
    moments: OnceLock<Box<Moments>>,
}

impl ValueTree {
    pub fn add(&mut self, list: &ValueList) {
        self.longest_text = self.longest_text.max(list.longest_text());
        for (value, rows) in list.entries() {
            if self.root.change(value, *rows as i64) > 0 {
                self.text_bytes += value.text_bytes();
            }
            if let Some(upper) = self.root.split() {
                let lower = (Scalar::Int(i64::MIN), std::mem::take(&mut self.root));
                self.root = Node::new(Vec::new(), vec![lower, upper]);
            }
        }
    }

    /// Takes out a list that was added.
    pub fn subtract(&mut self, list: &ValueList) {
        for (value, rows) in list.entries() {
            if self.root.change(value, -(*rows as i64)) < 0 {
                self.text_bytes -= value.text_bytes();
            }
        }
        while self.root.children.len() == 1 {
            self.root = self.root.children.remove(0).1;
        }
        if self.root.distinct == 0 {
            *self = Self::default();
        }
    }

    pub fn to_list(&self) -> ValueList {
        let mut list = ValueList::EMPTY;
        self.root.copy_to(&mut list);
        list
    }

    pub fn bytes(&self) -> usize {
        self.root.distinct as usize * TREE_BYTES_PER_VALUE + self.text_bytes
    }

    /// Of all since it was last empty.
    pub fn longest_text(&self) -> usize {
        self.longest_text
    }
}

impl Node {
    fn new(entries: Vec<Entry>, children: Vec<(Scalar, Self)>) -> Self {
        let below = |counting| children.iter().map(|child| child.1.count(counting)).sum::<u64>();
        let rows = entries.iter().map(|entry| entry.1).sum::<u64>() + below(Counting::Rows);
        let distinct = entries.len() as u64 + below(Counting::Distinct);
        Self { entries, children, rows, distinct, moments: OnceLock::new() }
    }

    fn count(&self, counting: Counting) -> u64 {
        if counting == Counting::Rows { self.rows } else { self.distinct }
    }

    /// Gives a value more rows, or fewer. Returns the change in the number of distinct values.
    fn change(&mut self, value: &Scalar, rows: i64) -> i64 {
        let distinct =
            if self.children.is_empty() { self.change_entry(value, rows) } else { self.change_child(value, rows) };
        self.rows = self.rows.wrapping_add_signed(rows);
        self.distinct = self.distinct.wrapping_add_signed(distinct);
        self.moments.take();
        distinct
    }

    fn change_entry(&mut self, value: &Scalar, rows: i64) -> i64 {
        let entries = &mut self.entries;
        match entries.binary_search_by(|entry| entry.0.cmp(value)) {
            Err(place) => {
                entries.insert(place, (value.clone(), rows as u64));
                1
            }
            Ok(place) if entries[place].1.wrapping_add_signed(rows) == 0 => {
                remove(entries, place);
                -1
            }
            Ok(place) => {
                entries[place].1 = entries[place].1.wrapping_add_signed(rows);
                0
            }
        }
    }

    fn change_child(&mut self, value: &Scalar, rows: i64) -> i64 {
        let place = self.children[1..].partition_point(|child| child.0 <= *value);
        let child = &mut self.children[place].1;
        let distinct = child.change(value, rows);
        if child.distinct == 0 {
            remove(&mut self.children, place);
        } else if let Some(upper) = child.split() {
            self.children.insert(place + 1, upper);
        }
        distinct
    }

    /// Gives up the upper half of a node that is full.
    fn split(&mut self) -> Option<(Scalar, Self)> {
        let (least, upper) = if self.entries.len() == WIDTH {
            let entries = self.entries.split_off(WIDTH / 2);
            (entries[0].0.clone(), Self::new(entries, Vec::new()))
        } else if self.children.len() == WIDTH {
            let children = self.children.split_off(WIDTH / 2);
            (children[0].0.clone(), Self::new(Vec::new(), children))
        } else {
            return None;
        };
        self.rows -= upper.rows;
        self.distinct -= upper.distinct;
        self.moments.take();
        Some((least, upper))
    }

    fn moments(&self, ty: Type) -> &Moments {
        self.moments.get_or_init(|| {
            let mut moments = Moments::of(&self.entries, ty);
            self.children.iter().for_each(|child| moments.merge(child.1.moments(ty)));
            Box::new(moments)
        })
    }

    fn copy_to(&self, list: &mut ValueList) {
        self.entries.iter().for_each(|(value, rows)| list.add(value.borrowed(), *rows));
        self.children.iter().for_each(|child| child.1.copy_to(list));
    }
}

/// Thin nodes are never joined, so they give their room back.
fn remove<T>(items: &mut Vec<T>, place: usize) {
    items.remove(place);
    if items.len() < items.capacity() / 4 {
        items.shrink_to(2 * items.len());
    }
}

impl SortedValues for ValueTree {
    fn count(&self, counting: Counting) -> u64 {
        self.root.count(counting)
    }

    fn nth(&self, mut before: u64, counting: Counting) -> Option<&Scalar> {
        let mut node = &self.root;
        while !node.children.is_empty() {
            let mut children = node.children.iter();
            node = &children.next()?.1;
            while before >= node.count(counting) {
                before -= node.count(counting);
                node = &children.next()?.1;
            }
        }
        nth_entry(&node.entries, before, counting)
    }

    fn moments(&self, ty: Type) -> Moments {
        self.root.moments(ty).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::table::window::Summary;

    fn list(values: &[i64]) -> ValueList {
        let mut list = ValueList::EMPTY;
        values.iter().for_each(|&value| list.add(Scalar::Int(value), 1));
        list.sort();
        list
    }

    fn depth(node: &Node) -> usize {
        1 + node.children.iter().map(|child| depth(&child.1)).max().unwrap_or(0)
    }

    #[test]
    fn a_tree_holds_what_its_panes_do_and_stays_shallow() {
        for (seed, range, drift) in [(0, 40, 0), (1, 5000, 0), (2, 1 << 40, 0), (3, 300, 200), (4, 300, -200)] {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut tree = ValueTree::default();
            let mut panes = VecDeque::<Vec<i64>>::new();
            for step in 0..60 {
                if step < 40 {
                    panes.push_back(
                        (0..rng.usize(..300)).map(|_| rng.i64(..).rem_euclid(range) + step * drift).collect(),
                    );
                    tree.add(&list(&panes[panes.len() - 1]));
                }
                if step >= 20 {
                    tree.subtract(&list(&panes.pop_front().unwrap()));
                }
                let mut all: Vec<i64> = panes.iter().flatten().copied().collect();
                all.sort_unstable();
                for counting in [Counting::Rows, Counting::Distinct] {
                    if counting == Counting::Distinct {
                        all.dedup();
                    }
                    assert_eq!(tree.count(counting), all.len() as u64, "seed {seed}");
                    for place in [0, rng.usize(..=all.len()), all.len().saturating_sub(1), all.len()] {
                        let found = tree.nth(place as u64, counting).and_then(Scalar::int);
                        assert_eq!(found, all.get(place).copied(), "seed {seed}");
                    }
                }
                let sum = if let Summary::WholeSum { sum, .. } = tree.moments(Type::I64).sum { sum } else { 0 };
                assert_eq!(sum, i128::from(all.iter().sum::<i64>()), "seed {seed}");
                assert!(depth(&tree.root) <= 3, "seed {seed}");
            }
            assert_eq!(tree.bytes(), 0);
        }
    }
}
