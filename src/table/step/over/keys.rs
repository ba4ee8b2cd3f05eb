//! Gives each open partition a small number.

use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::table::bytes::{are_same, hash};
use crate::table::program::Vector;
use crate::table::window::key::Encoded;

/// Three integers fit, and a `Key` is then half a cache line.
const SHORT_BYTES: usize = 30;

enum Key {
    Short(u8, [u8; SHORT_BYTES]),
    Long(Box<[u8]>),
}

impl Key {
    fn new(bytes: &[u8]) -> Self {
        let mut short = [0; SHORT_BYTES];
        let Some(used) = short.get_mut(..bytes.len()) else { return Self::Long(bytes.into()) };
        used.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}

/// With its hash at hand, the table grows without reading any key.
#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    id: u32,
}

/// The table reads both ends of a hash.
#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Default)]
pub struct Keys {
    table: HashTable<Entry>,
    keys: Vec<Key>,
    free: Vec<u32>,
    hasher: RandomState,
    encoded: Encoded,
    text_bytes: usize,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Every number is below this.
    pub fn end(&self) -> usize {
        self.keys.len()
    }

    /// About the memory that they take.
    pub fn bytes(&self) -> usize {
        self.len() * (size_of::<Key>() + 2 * size_of::<Entry>()) + self.text_bytes
    }

    pub fn get(&self, id: u32) -> &[u8] {
        self.keys[id as usize].bytes()
    }

    /// The number of each of these rows' keys, which are in these columns.
    pub fn number(&mut self, places: &[usize], columns: &[Vector], rows: Range<usize>) -> Vec<u32> {
        if places.is_empty() {
            return vec![self.find_or_add(&[]); rows.len()];
        }
        let mut encoded = std::mem::take(&mut self.encoded);
        let mut ids = Vec::with_capacity(rows.len());
        encoded.fill(&places.iter().map(|&place| &columns[place]).collect::<Vec<_>>(), rows);
        ids.extend(encoded.iter().map(|key| self.find_or_add(key)));
        self.encoded = encoded;
        ids
    }

    #[inline]
    pub fn find_or_add(&mut self, bytes: &[u8]) -> u32 {
        let hash = hash(&self.hasher, bytes) as u32;
        let found = self.table.find(widened(hash), |entry| entry.hash == hash && are_same(self.get(entry.id), bytes));
        found.map(|entry| entry.id).unwrap_or_else(|| self.add(bytes, hash))
    }

    fn add(&mut self, bytes: &[u8], hash: u32) -> u32 {
        let id = self.free.pop().unwrap_or(self.keys.len() as u32);
        match self.keys.get_mut(id as usize) {
            Some(key) => *key = Key::new(bytes),
            None => self.keys.push(Key::new(bytes)),
        }
        self.table.insert_unique(widened(hash), Entry { hash, id }, |entry| widened(entry.hash));
        self.text_bytes += bytes.len();
        id
    }

    pub fn remove(&mut self, id: u32) {
        let key = std::mem::replace(&mut self.keys[id as usize], Key::new(&[]));
        let hash = hash(&self.hasher, key.bytes()) as u32;
        if let Ok(entry) = self.table.find_entry(widened(hash), |entry| entry.id == id) {
            entry.remove();
        }
        self.text_bytes -= key.bytes().len();
        self.free.push(id);
    }
}
