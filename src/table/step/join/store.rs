//! The rows of one side of a join, chained by key from the oldest to the newest.
//!
//! Rows are only ever appended. One that expires stays where it is, and its chain steps over it when it is next looked
//! up. Once half the rows are dead, the others are moved together and chained again.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::error::ensure;
use crate::table::program::{Data, VALID, Vector};
use crate::table::step::rows::{self, NO_ROW};
use crate::table::{Type, bytes};

/// Fewer dead rows than this are not worth moving the others for.
const LEAST_DEAD_ROWS: usize = 256;

struct Chain {
    word: u64,
    /// `NO_ROW` if all have expired.
    first: u32,
    /// It has the key, even if it has expired.
    last: u32,
}

pub struct Store {
    pub columns: Vec<Vector>,
    /// Whether each row has been in a pair.
    pub matched: Vec<bool>,
    /// The rows before this have expired.
    pub expired: usize,
    /// Whether a row takes the place of the earlier one with its key.
    pub keeps_latest: bool,
    types: Vec<Type>,
    keys: Range<usize>,
    /// For each row, its key if that is one integer, and else a hash of it.
    words: Vec<u64>,
    word_is_key: bool,
    /// For each row, the next one with its key.
    next: Vec<u32>,
    chains: HashTable<Chain>,
    state: RandomState,
}

#[inline]
fn have_same_key(a: &[Vector], a_row: usize, b: &[Vector], b_row: usize) -> bool {
    a.iter().zip(b).all(|(a, b)| match &a.data {
        Data::Text(texts) => bytes::are_same(texts.get(a_row), b.texts().get(b_row)),
        _ => a.ints()[a_row] == b.ints()[b_row],
    })
}

impl Store {
    /// Both sides of a join need the same `state`.
    pub fn new(types: &[Type], keys: Range<usize>, state: RandomState) -> Self {
        Self {
            columns: rows::empty(types),
            matched: Vec::new(),
            expired: 0,
            keeps_latest: false,
            types: types.into(),
            word_is_key: keys.len() <= 1 && !types[keys.clone()].iter().any(|ty| ty.is_text()),
            keys,
            words: Vec::new(),
            next: Vec::new(),
            chains: HashTable::new(),
            state,
        }
    }

    /// All the rows, dead or alive.
    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn alive(&self) -> usize {
        if self.keeps_latest { self.chains.len() } else { self.len() - self.expired }
    }

    /// Adds rows, which nothing finds until they are chained.
    pub fn append(&mut self, columns: Vec<Vector>) -> Result<()> {
        let start = self.len();
        let end = start + columns[0].len();
        ensure!(
            end < NO_ROW as usize,
            Operator,
            "a side of a join holds at most 2³² rows: bound its times more closely"
        );
        self.words.resize(end, 0);
        self.next.resize(end, NO_ROW);
        self.matched.resize(end, false);
        for key in &columns[self.keys.clone()] {
            let words = self.words[start..].iter_mut();
            match &key.data {
                Data::Text(texts) => words
                    .zip(texts.iter())
                    .for_each(|(word, text)| *word = word.rotate_left(21) ^ bytes::hash(&self.state, text)),
                _ if self.word_is_key => words.zip(key.ints()).for_each(|(word, &value)| *word = value as u64),
                _ => words.zip(key.ints()).for_each(|(word, &value)| *word = self.state.hash_one((*word, value))),
            }
        }
        if start == 0 {
            self.columns = columns;
        } else {
            rows::append(&mut self.columns, &columns, 0..end - start);
        }
        Ok(())
    }

    #[inline]
    fn has_key(&self, row: usize) -> bool {
        self.columns[self.keys.clone()].iter().all(|key| key.state(row) == VALID)
    }

    /// Lets the other side find this row, which is newer than all that it can find.
    #[inline]
    pub fn chain(&mut self, row: usize) {
        if !self.has_key(row) {
            return;
        }
        let keys = &self.columns[self.keys.clone()];
        let word = self.words[row];
        let is_own = |chain: &Chain| {
            chain.word == word && (self.word_is_key || have_same_key(keys, row, keys, chain.last as usize))
        };
        let row = row as u32;
        match self.chains.entry(self.state.hash_one(word), is_own, |chain| self.state.hash_one(chain.word)) {
            Entry::Vacant(entry) => _ = entry.insert(Chain { word, first: row, last: row }),
            Entry::Occupied(entry) => {
                let chain = entry.into_mut();
                if self.keeps_latest || (chain.last as usize) < self.expired {
                    chain.first = row;
                } else {
                    self.next[chain.last as usize] = row;
                }
                chain.last = row;
            }
        }
    }

    /// The oldest row that is alive and has the key of this row of the other side, or `NO_ROW`.
    #[inline]
    pub fn find(&mut self, other: &Self, row: usize) -> u32 {
        if self.chains.is_empty() || !other.has_key(row) {
            return NO_ROW;
        }
        let word = other.words[row];
        let is_own = |chain: &Chain| {
            let [own, others] = [&self.columns, &other.columns].map(|columns| &columns[self.keys.clone()]);
            chain.word == word && (self.word_is_key || have_same_key(others, row, own, chain.last as usize))
        };
        let Some(chain) = self.chains.find_mut(self.state.hash_one(word), is_own) else { return NO_ROW };
        while (chain.first as usize) < self.expired {
            chain.first = self.next[chain.first as usize];
        }
        chain.first
    }

    /// The next row with the same key, or `NO_ROW`.
    #[inline]
    pub fn after(&self, row: u32) -> u32 {
        self.next[row as usize]
    }

    /// The rows that are alive, in order, and whether each has been in a pair.
    fn living(&self) -> (Vec<Vector>, Vec<bool>) {
        let mut living: Vec<u32> = if self.keeps_latest {
            self.chains.iter().map(|chain| chain.last).collect()
        } else {
            (self.expired as u32..self.len() as u32).collect()
        };
        living.sort_unstable();
        (rows::gather_all(&self.columns, &living), living.iter().map(|&row| self.matched[row as usize]).collect())
    }

    /// Frees the dead rows, if they are many. All rows that are alive must have been chained, and get new numbers.
    pub fn compact(&mut self) -> Result<()> {
        let alive = self.alive();
        let dead = self.len() - alive;
        if dead == 0 || (alive > 0 && dead < alive.max(LEAST_DEAD_ROWS)) {
            return Ok(());
        }
        let (columns, matched) = self.living();
        self.refill(columns, matched)
    }

    fn refill(&mut self, columns: Vec<Vector>, matched: Vec<bool>) -> Result<()> {
        // As many rows and keys will probably come again, but no more than that is set aside for them.
        let room = 2 * self.len();
        self.chains = HashTable::with_capacity(self.chains.len());
        self.words.clear();
        self.words.shrink_to(room);
        self.next.clear();
        self.next.shrink_to(room);
        self.expired = 0;
        self.matched = matched;
        self.append(columns)?;
        (0..self.len()).for_each(|row| self.chain(row));
        Ok(())
    }

    pub fn save(&self, encoder: &mut Encoder) {
        let (columns, matched) = self.living();
        rows::save_rows(encoder, &columns);
        encoder.values::<u8>(bytemuck::cast_slice(&matched));
    }

    /// Reads rows, and chains them.
    pub fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        let columns = rows::load_rows(decoder, &self.types)?;
        let matched: Vec<bool> = decoder.values::<u8>()?.into_iter().map(|flag| flag != 0).collect();
        if matched.len() != columns[0].len() {
            return Err(decoder.damaged("the rows of a join are not whole"));
        }
        self.refill(columns, matched)
    }
}
