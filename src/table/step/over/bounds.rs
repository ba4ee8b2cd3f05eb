//! Where each row's frame lies, among the sorted rows of whole partitions.

use std::cmp::Ordering;
use std::ops::Range;

use super::spec::{Extent, Spec, Unit};
use crate::table::Type;
use crate::table::program::{VALID, Vector};
use crate::table::step::sort;

/// Whole partitions, one after another, each in its order.
pub struct Sorted<'a> {
    spec: &'a Spec,
    pub operands: Vec<Vector>,
    /// Whether each row begins a partition, and whether it begins a group of peers.
    begins_partition: Vec<bool>,
    pub begins_group: Vec<bool>,
}

impl<'a> Sorted<'a> {
    pub fn new(spec: &'a Spec, operands: Vec<Vector>, rows: usize) -> Self {
        let begins_partition = sort::changes(&spec.partition_keys(), &operands, rows);
        let mut begins_group = sort::changes(&spec.order, &operands, rows);
        begins_group.iter_mut().zip(&begins_partition).for_each(|(group, partition)| *group |= partition);
        Self { spec, operands, begins_partition, begins_group }
    }

    pub fn len(&self) -> usize {
        self.begins_group.len()
    }

    pub fn partitions(&self) -> impl Iterator<Item = Range<usize>> {
        sort::runs(&self.begins_partition)
    }

    /// Each row's frame. Neither end ever moves back.
    pub fn frames(&self, extent: Extent) -> Vec<Range<u32>> {
        let by_numbers = |other: usize, row: usize, offset: i64| (other as i64 - row as i64).cmp(&offset);
        match extent {
            Extent::Whole(Unit::Rows, offsets) => self.sweep(offsets, by_numbers),
            Extent::Whole(Unit::Groups, offsets) => {
                let number = |count: &mut usize, &begins: &bool| {
                    *count += usize::from(begins);
                    Some(*count)
                };
                let groups: Vec<usize> = self.begins_group.iter().scan(0, number).collect();
                self.sweep(offsets, |other, row, offset| by_numbers(groups[other], groups[row], offset))
            }
            Extent::Whole(Unit::Range, offsets) => {
                let key = self.spec.order[0];
                let values = self.operands[key.column].ints();
                let sign = if key.descending { -1 } else { 1 };
                self.sweep_values(offsets, |other, row, offset| {
                    (i128::from(values[other]) - i128::from(values[row])).cmp(&(sign * i128::from(offset)))
                })
            }
            Extent::Real(column, ty, offsets) => {
                let values = self.operands[column].floats();
                let sign = if self.spec.order[0].descending { -1.0 } else { 1.0 };
                self.sweep_values(offsets, |other, row, offset| {
                    let edge = values[row] + sign * offset;
                    let edge = if ty == Type::F32 { f64::from(edge as f32) } else { edge };
                    // NaN is above every number, and equals itself.
                    values[other].partial_cmp(&edge).unwrap_or_else(|| values[other].is_nan().cmp(&edge.is_nan()))
                })
            }
        }
    }

    /// An offset from a null reaches the other nulls, and no further.
    fn sweep_values<T: Copy>(
        &self,
        offsets: [Option<T>; 2],
        against_edge: impl Fn(usize, usize, T) -> Ordering,
    ) -> Vec<Range<u32>> {
        let key = self.spec.order[0];
        let is_null = |row: usize| self.operands[key.column].state(row) != VALID;
        self.sweep(offsets, |other, row, offset| {
            key.arrange([is_null(other), is_null(row)], || against_edge(other, row, offset))
        })
    }

    /// `against_edge` says where one row lies against the position of another plus an offset.
    fn sweep<T: Copy>(
        &self,
        [first, last]: [Option<T>; 2],
        against_edge: impl Fn(usize, usize, T) -> Ordering,
    ) -> Vec<Range<u32>> {
        let mut frames = Vec::with_capacity(self.len());
        for partition in self.partitions() {
            let mut start = partition.start;
            let mut end = partition.start;
            for row in partition.clone() {
                while start < partition.end && first.is_some_and(|offset| against_edge(start, row, offset).is_lt()) {
                    start += 1;
                }
                while end < partition.end && last.is_none_or(|offset| against_edge(end, row, offset).is_le()) {
                    end += 1;
                }
                frames.push(start as u32..end.max(start) as u32);
            }
        }
        frames
    }
}
