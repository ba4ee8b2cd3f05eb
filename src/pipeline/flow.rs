//! Follows records through a chain, in which a stage reads its own input unless it gathers those of others.

use std::ops::Deref;

use super::{Chain, Stage};
use crate::limits::{MAX_FUSED_STAGES, MAX_SLOT_RECORDS};
use crate::operator::gather::Gather;
use crate::operator::plan::StageKind;

/// The most records that arrive at each stage, and then at the output. It is on the stack, since each slot needs it.
pub struct Bounds {
    records: [usize; MAX_FUSED_STAGES + 1],
    stages: usize,
}

impl Deref for Bounds {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.records[..=self.stages]
    }
}

impl Stage {
    pub fn gather(&self) -> Option<&Gather> {
        if let StageKind::Gather(gather) = &self.plan.kind { Some(gather) } else { None }
    }

    /// The stages whose inputs it reads, if it has this index.
    pub fn reads(&self, index: usize) -> impl Iterator<Item = usize> {
        let taps = self.gather().into_iter().flat_map(|gather| &gather.taps);
        taps.map(|tap| tap.stage).chain(self.gather().is_none().then_some(index))
    }

    /// The first of those, whose position in the stream it shares.
    #[inline]
    pub fn paced_by(&self, index: usize) -> usize {
        self.gather().map_or(index, |gather| gather.taps[0].stage)
    }

    /// The records that it works on, given those that arrive at each stage.
    pub fn records(&self, index: usize, arrived: &[usize]) -> usize {
        self.gather().map_or(arrived[index], |gather| gather.records(|stage| arrived[stage]))
    }
}

impl Chain {
    /// Whether a later stage reads this one's input.
    pub fn is_tapped(&self, index: usize) -> bool {
        self.stages
            .iter()
            .enumerate()
            .skip(index + 1)
            .any(|(later, stage)| stage.reads(later).any(|read| read == index))
    }

    pub fn bounds(&self, records: usize) -> Bounds {
        let mut bounds = Bounds { records: [records; MAX_FUSED_STAGES + 1], stages: self.stages.len() };
        for (index, stage) in self.stages.iter().enumerate() {
            // No slot is longer, and a user's bound need not hold for more.
            let records = stage.records(index, &bounds.records).min(MAX_SLOT_RECORDS + 1);
            bounds.records[index + 1] = stage.plan.output_bound(records);
        }
        bounds
    }

    /// The most records that come of this many.
    #[inline]
    pub fn output_bound(&self, records: usize) -> usize {
        let straight = self
            .stages
            .iter()
            .try_fold(records, |records, stage| stage.gather().is_none().then(|| stage.plan.output_bound(records)));
        straight.unwrap_or_else(|| self.bounds(records)[self.stages.len()])
    }

    /// The stages whose input has passed through one that `is_marked`.
    pub(super) fn downstream_of(&self, is_marked: impl Fn(&Stage) -> bool) -> Vec<&Stage> {
        let mut has_passed = vec![false];
        let mut found = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            let is_downstream = stage.reads(index).any(|read| has_passed[read]);
            has_passed.push(is_downstream || is_marked(stage));
            found.extend(is_downstream.then_some(stage));
        }
        found
    }
}
