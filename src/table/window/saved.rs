//! Open windows in a snapshot.
//!
//! Queues are saved as they stand, so that a restored stream adds its floats in the order that an unbroken one would.

use super::{Pane, Windows, key};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};

impl Windows {
    pub fn save(&self, encoder: &mut Encoder) {
        encoder.values(&self.fold_letters());
        encoder.number(self.rows as u64);
        if let Some(sessions) = &self.sessions {
            return sessions.save(encoder);
        }
        // It matters only while there are active keys, and then a window before it had bounds of 64 bits.
        encoder.number(self.next as u64);
        encoder.number(self.active.len() as u64);
        for &key in &self.active {
            encoder.values(self.groups.key_bytes(key));
            for part in self.groups.queue(key) {
                encoder.number(part.len() as u64);
                for (_, pane, summaries) in part.into_iter().map(|group| self.groups.get(group)) {
                    pane.save(encoder);
                    summaries.iter().for_each(|summary| summary.save(encoder));
                }
            }
        }
        encoder.number(self.open.len() as u64);
        for (pane, groups) in &self.open {
            pane.save(encoder);
            encoder.number(groups.len() as u64);
            for (key, _, summaries) in groups.iter().map(|&group| self.groups.get(group)) {
                encoder.values(key);
                summaries.iter().for_each(|summary| summary.save(encoder));
            }
        }
    }

    /// Fills windows that are new.
    pub fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        if decoder.values::<u8>()? != self.fold_letters() {
            return Err(decoder.damaged("its aggregates are not the query's"));
        }
        self.rows = decoder.number()? as i64;
        if self.sessions.is_some() {
            return self.load_sessions(decoder);
        }
        self.next = (decoder.number()? as i64).into();
        for _ in 0..decoder.number()? {
            let key = decoder.values()?;
            let id = self.load_part(&key, decoder)?.ok_or_else(|| decoder.damaged("a key has no window"))?;
            self.groups.end_older_part(id);
            self.load_part(&key, decoder)?;
            self.active.push(id);
        }
        for _ in 0..decoder.number()? {
            let pane = Pane::load(decoder)?;
            for _ in 0..decoder.number()? {
                let group = self.load_group(&decoder.values()?, pane, decoder)?;
                self.open.entry(pane).or_default().push(group);
            }
        }
        Ok(())
    }

    /// Queues groups of one key, and returns the key if they began its queue.
    fn load_part(&mut self, key: &[u8], decoder: &mut Decoder) -> Result<Option<u32>> {
        (0..decoder.number()?).try_fold(None, |begun: Option<u32>, _| {
            let group = self.load_group(key, Pane::load(decoder)?, decoder)?;
            Ok(begun.or(self.groups.enqueue(group)))
        })
    }

    fn load_group(&mut self, key: &[u8], pane: Pane, decoder: &mut Decoder) -> Result<u32> {
        let id = self.groups.find_or_add_key(key);
        let (group, is_new) = self.groups.find_or_add(id, pane);
        if !is_new || !key::is_sound(key, &self.grouping.keys) {
            return Err(decoder.damaged("a key in it is not sound"));
        }
        self.count_group(key.len())?;
        let mut summaries = self.grouping.aggregation.load(decoder)?.0;
        self.groups.add(group, |place, _, own| *own = std::mem::take(&mut summaries[place]));
        self.count_growth(0, self.groups.heap_bytes(group))?;
        self.count_text(key.len() + self.groups.text_bytes(group))?;
        Ok(group)
    }

    /// Guards against a release that would compile the same query to other folds.
    fn fold_letters(&self) -> Vec<u8> {
        self.grouping.aggregation.folds.iter().flat_map(|fold| fold.tag().bytes()).collect()
    }
}

impl Pane {
    fn save(self, encoder: &mut Encoder) {
        encoder.number(self.last as u64);
        encoder.number(self.is_second.into());
    }

    fn load(decoder: &mut Decoder) -> Result<Self> {
        Ok(Self { last: decoder.number()? as i64, is_second: decoder.number()? != 0 })
    }
}
