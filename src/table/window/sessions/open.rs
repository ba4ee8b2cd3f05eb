//! The open sessions of every key, and the order in which they end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::table::bytes::{are_same, hash};
use crate::table::window::{Aggregation, Summaries, key};

/// The times of the first and the last of some rows.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

pub struct Session {
    key: u32,
    pub span: Span,
    /// The time under which it is in the queue. Rows that came since may be later.
    queued: i64,
    pub summaries: Summaries,
}

struct Key {
    bytes: Box<[u8]>,
    /// Its last session in time, which rows that come in order go to.
    latest: u32,
}

/// Items whose places are used again.
struct Places<T> {
    items: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Places<T> {
    fn new() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }

    fn next_id(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.items.len() as u32)
    }

    fn insert(&mut self, item: T) -> u32 {
        let id = self.next_id();
        if self.free.pop().is_none() {
            self.items.push(None);
        }
        self.items[id as usize] = Some(item);
        id
    }

    fn remove(&mut self, id: u32) -> T {
        self.free.push(id);
        self.items[id as usize].take().expect("an item is removed once")
    }

    fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.items.iter().enumerate().filter_map(|(id, item)| Some((id as u32, item.as_ref()?)))
    }
}

impl<T> std::ops::Index<u32> for Places<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        self.items[id as usize].as_ref().expect("nothing refers to an item that was removed")
    }
}

impl<T> std::ops::IndexMut<u32> for Places<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.items[id as usize].as_mut().expect("nothing refers to an item that was removed")
    }
}

/// The sessions of one key are at least `gap` apart.
pub struct OpenSessions {
    pub aggregation: Aggregation,
    gap: i64,
    hasher: RandomState,
    key_ids: HashTable<u32>,
    keys: Places<Key>,
    sessions: Places<Session>,
    /// Each key's sessions but its latest, by key and first time.
    earlier: BTreeMap<(u32, i64), u32>,
    /// Sessions by their last times. An entry is brought up to date, or dropped, only when it comes to the top.
    queue: BinaryHeap<Reverse<(i64, u32)>>,
}

impl OpenSessions {
    pub fn new(aggregation: Aggregation, gap: i64) -> Self {
        Self {
            aggregation,
            gap,
            hasher: RandomState::default(),
            key_ids: HashTable::new(),
            keys: Places::new(),
            sessions: Places::new(),
            earlier: BTreeMap::new(),
            queue: BinaryHeap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.sessions.items.len() - self.sessions.free.len()
    }

    /// Each with its key, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &Session)> {
        self.sessions.iter().map(|(_, session)| (&*self.keys[session.key].bytes, session))
    }

    pub fn get(&self, id: u32) -> (&[u8], &Session) {
        let session = &self.sessions[id];
        (&self.keys[session.key].bytes, session)
    }

    #[inline]
    pub fn summaries(&mut self, id: u32) -> &mut Summaries {
        &mut self.sessions[id].summaries
    }

    /// The session that rows of this span belong to, and whether it is new. It grows to hold them, and takes in any
    /// other session that they bridge the gap to.
    #[inline]
    pub fn find_or_add(&mut self, bytes: &[u8], span: Span) -> (u32, bool) {
        let Self { keys, hasher, key_ids, .. } = self;
        let hashed = hash(hasher, bytes);
        let Some(&key) = key_ids.find(hashed, |&key| are_same(&keys[key].bytes, bytes)) else {
            let key = keys.insert(Key { bytes: bytes.into(), latest: self.sessions.next_id() });
            key_ids.insert_unique(hashed, key, |&key| hash(hasher, &keys[key].bytes));
            return (self.begin(key, span), true);
        };
        let latest = keys[key].latest;
        let held = self.sessions[latest].span;
        if span.first < held.first {
            return self.find_or_add_earlier(key, span);
        }
        if span.first <= self.reach(held) {
            self.widen(latest, span);
            return (latest, false);
        }
        self.earlier.insert((key, held.first), latest);
        let id = self.begin(key, span);
        self.keys[key].latest = id;
        (id, true)
    }

    /// For rows that begin before the key's latest session does.
    fn find_or_add_earlier(&mut self, key: u32, span: Span) -> (u32, bool) {
        let latest = self.keys[key].latest;
        let mut found = (self.sessions[latest].span.first <= self.reach(span)).then_some(latest);
        while let Some((&place, &id)) = self.earlier.range((key, i64::MIN)..=(key, self.reach(span))).next_back()
            && span.first <= self.reach(self.sessions[id].span)
        {
            if found.is_none() && place.1 <= span.first {
                self.widen(id, span);
                return (id, false);
            }
            self.earlier.remove(&place);
            match found {
                Some(later) => self.merge(later, id),
                None => found = Some(id),
            }
        }
        let id = found.unwrap_or_else(|| self.begin(key, span));
        self.widen(id, span);
        if id != latest {
            self.earlier.insert((key, self.sessions[id].span.first), id);
        }
        (id, found.is_none())
    }

    /// The last time that is less than `gap` after a span.
    #[inline]
    fn reach(&self, span: Span) -> i64 {
        span.last.saturating_add(self.gap - 1)
    }

    fn begin(&mut self, key: u32, span: Span) -> u32 {
        let id = self.sessions.insert(Session { key, span, queued: span.last, summaries: self.aggregation.empty() });
        self.queue.push(Reverse((span.last, id)));
        id
    }

    #[inline]
    fn widen(&mut self, id: u32, span: Span) {
        let own = &mut self.sessions[id].span;
        *own = Span { first: own.first.min(span.first), last: own.last.max(span.last) };
    }

    fn merge(&mut self, into: u32, from: u32) {
        let Session { span, summaries, .. } = self.sessions.remove(from);
        self.widen(into, span);
        self.aggregation.merge(&mut self.sessions[into].summaries, summaries);
        // If the clock stands, the entries of sessions that were merged away never come to the top.
        if self.queue.len() > 2 * self.sessions.items.len() {
            self.queue = self.sessions.iter().map(|(id, session)| Reverse((session.queued, id))).collect();
        }
    }

    /// No session ends before this. After [`Self::take_ended`], one ends just then.
    pub fn next_end(&self) -> Option<i128> {
        self.queue.peek().map(|&Reverse((last, _))| i128::from(last) + i128::from(self.gap))
    }

    /// The sessions that end at or before `bound`, or all, in the order of their ends and then of their keys. The caller
    /// removes them in that order.
    pub fn take_ended(&mut self, bound: Option<i64>) -> Vec<u32> {
        let mut ended: Vec<u32> = match bound {
            Some(bound) => std::iter::from_fn(|| self.pop_ended(bound)).collect(),
            None => {
                self.queue.clear();
                self.sessions.iter().map(|(id, _)| id).collect()
            }
        };
        // A key's first bytes mostly decide, and spare a cache miss.
        let rank = |&id: &u32| (self.sessions[id].span.last, key::prefix(self.get(id).0), id);
        let mut ranks: Vec<_> = ended.iter().map(rank).collect();
        ranks.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then_with(|| self.get(a.2).0.cmp(self.get(b.2).0)));
        ended.iter_mut().zip(ranks).for_each(|(id, rank)| *id = rank.2);
        // A place that was used again can be in the queue twice.
        ended.dedup();
        ended
    }

    fn pop_ended(&mut self, bound: i64) -> Option<u32> {
        loop {
            let &Reverse((queued, id)) = self.queue.peek()?;
            let session = self.sessions.items[id as usize].as_mut().filter(|session| session.queued == queued);
            let is_current = session.as_ref().is_some_and(|session| session.span.last == queued);
            if is_current && queued.checked_add(self.gap).is_none_or(|end| end > bound) {
                return None;
            }
            self.queue.pop();
            if is_current {
                return Some(id);
            }
            if let Some(session) = session {
                session.queued = session.span.last;
                self.queue.push(Reverse((session.queued, id)));
            }
        }
    }

    /// A key goes with its latest session.
    pub fn remove(&mut self, id: u32) {
        let Session { key, span, .. } = self.sessions.remove(id);
        if self.keys[key].latest != id {
            self.earlier.remove(&(key, span.first));
        } else if let Ok(entry) =
            self.key_ids.find_entry(hash(&self.hasher, &self.keys.remove(key).bytes), |&own| own == key)
        {
            entry.remove();
        }
    }
}
