//! The columns of a file for which no fields were declared: its keys, and the paths into its nested objects.

use hashbrown::HashMap;

use crate::io::limits::files::{MAX_JSON_DEPTH, MAX_JSON_KEYS, MAX_JSON_MEMBERS};
use crate::io::table::read::records::Nesting;

struct Found {
    /// The column whose objects have it, unless a line has had it as a flat key.
    parent: Option<usize>,
    /// How many columns were first found in its objects.
    members: usize,
    /// Whether it has held a value that is neither null nor an object.
    has_values: bool,
}

#[derive(Default)]
pub struct Discovery {
    places: HashMap<Box<str>, usize>,
    columns: Vec<Found>,
    /// Paths are counted apart from flat keys, so that they leave those their room.
    paths: usize,
}

impl Discovery {
    /// The column for this key or path, if there is room for it. A new one comes after all the others.
    pub fn column(&mut self, name: &str, parent: Option<usize>) -> Option<usize> {
        if let Some(&column) = self.places.get(name) {
            self.columns[column].parent.take_if(|_| parent.is_none());
            return Some(column);
        }
        if let Some(parent) = parent {
            // An object that cannot have a column for each member stays whole.
            let members = &mut self.columns[parent].members;
            *members = if self.paths < MAX_JSON_KEYS { *members + 1 } else { MAX_JSON_MEMBERS + 1 };
            if self.is_crowded(parent) {
                return None;
            }
            self.paths += 1;
        } else if self.columns.len() - self.paths == MAX_JSON_KEYS {
            return None;
        }
        self.places.insert(name.into(), self.columns.len());
        self.columns.push(Found { parent, members: 0, has_values: false });
        Some(self.columns.len() - 1)
    }

    /// Takes note of a column's value, and returns whether it is an object whose members are wanted.
    pub fn enters(&mut self, column: usize, name: &str, json: &str) -> bool {
        let is_entered = json.starts_with('{') && name.matches('.').count() < MAX_JSON_DEPTH;
        self.columns[column].has_values |= !is_entered && json != "null";
        is_entered && !self.is_crowded(column)
    }

    /// Such an object uses its keys as data.
    fn is_crowded(&self, column: usize) -> bool {
        self.columns[column].members > MAX_JSON_MEMBERS
    }

    pub fn nesting(&self, column: usize) -> Nesting {
        let Found { parent, members, has_values } = self.columns[column];
        let mut parents = std::iter::successors(parent, |&parent| self.columns[parent].parent);
        if parents.any(|parent| self.is_crowded(parent)) {
            Nesting::Covered
        } else if self.is_crowded(column) {
            Nesting::Crowded
        } else if members > 0 && !has_values {
            Nesting::Covered
        } else if parent.is_some() {
            Nesting::Path
        } else {
            Nesting::Flat
        }
    }
}
