//! A list that holds each item once.

use std::hash::Hash;

use hashbrown::HashMap;

/// The items are in the order in which they first came.
#[derive(Clone)]
pub struct Distinct<T> {
    items: Vec<T>,
    places: HashMap<T, usize>,
}

impl<T> Default for Distinct<T> {
    fn default() -> Self {
        Self { items: Vec::new(), places: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Distinct<T> {
    /// Adds the item if it is new.
    pub fn place_of(&mut self, item: T) -> usize {
        *self.places.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }

    pub fn position(&self, item: &T) -> Option<usize> {
        self.places.get(item).copied()
    }
}

impl<T> std::ops::Deref for Distinct<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}
