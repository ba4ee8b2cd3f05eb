//! The joins of a `FROM` clause, and how far down each condition can go.

use super::choice::{AsOf, Pairing};
use super::conditions::{Conditions, Tables};
use super::part::Part;
use crate::table::program::Id;
use crate::table::step::join::{LEFT, RIGHT};

pub enum Tree {
    Table(Box<Part>),
    Join { sides: Box<[Self; 2]>, on: Vec<Id>, keeps_unmatched: bool, as_of: Option<AsOf> },
}

impl Tree {
    pub fn tables(&self) -> Tables {
        match self {
            Self::Table(part) => part.tables,
            Self::Join { sides, .. } => sides[LEFT].tables() | sides[RIGHT].tables(),
        }
    }

    /// Joins the items of a list, of which there is at least one. Each next item is the first that a filter ties to those
    /// before it, so that no join pairs all rows with all others unless it has to.
    pub fn of_list(mut items: Vec<Self>, conditions: &Conditions, filters: &[Id]) -> Self {
        let mut tree = items.remove(0);
        while !items.is_empty() {
            let before = tree.tables();
            let is_tied = |item: &Self| {
                let own = item.tables();
                let ties = |read: Tables| read & own != 0 && read & before != 0 && read & !(own | before) == 0;
                filters.iter().any(|&filter| ties(conditions.tables(filter)))
            };
            let next = items.remove(items.iter().position(is_tied).unwrap_or(0));
            tree = Self::Join { sides: Box::new([tree, next]), on: Vec::new(), keeps_unmatched: false, as_of: None };
        }
        tree
    }

    /// The rows of the tree that pass these filters.
    pub fn planned(self, conditions: &Conditions, filters: Vec<Id>) -> Part {
        let (sides, on, keeps_unmatched, as_of) = match self {
            Self::Table(mut part) => {
                part.keep(conditions, &filters);
                return *part;
            }
            Self::Join { sides, on, keeps_unmatched, as_of } => (sides, on, keeps_unmatched, as_of),
        };
        let tables = sides.each_ref().map(Self::tables);
        // To drop a right row early changes which left rows are unmatched, and which right row is the latest.
        let is_plain = !keeps_unmatched && as_of.is_none();
        let mut below = [Vec::new(), Vec::new()];
        let mut between = Vec::new();
        let mut above = Vec::new();
        for test in on {
            match conditions.side(test, tables) {
                Some(LEFT) if !keeps_unmatched => below[LEFT].push(test),
                Some(RIGHT) => below[RIGHT].push(test),
                None if conditions.tables(test) == 0 => below[RIGHT].push(test),
                _ => between.push(test),
            }
        }
        for filter in filters {
            match conditions.side(filter, tables) {
                Some(LEFT) => below[LEFT].push(filter),
                Some(RIGHT) if is_plain => below[RIGHT].push(filter),
                None if is_plain => between.push(filter),
                _ => above.push(filter),
            }
        }
        let [left, right] = *sides;
        let [left_filters, right_filters] = below;
        let parts = [left.planned(conditions, left_filters), right.planned(conditions, right_filters)];
        let pairing = Pairing::new(conditions, parts, &between, keeps_unmatched);
        let mut part = match as_of {
            Some(as_of) => pairing.joined_as_of(as_of),
            None => pairing.joined(),
        };
        part.keep(conditions, &above);
        part
    }
}
