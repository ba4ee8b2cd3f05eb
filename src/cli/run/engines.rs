//! The engines of a run, as one. A query has an engine for each time that it reads a source.

use super::Args;
use super::totals::combined_stats;
use crate::adapters::Metrics;
use crate::cli::printable;
use crate::{Control, Recovered, Result, Stats};

pub struct Engines {
    controls: Vec<Control>,
    /// For each, how many of its recoveries have been handed out.
    known_recoveries: Vec<usize>,
    metrics: Vec<Metrics>,
}

impl Engines {
    pub fn new(args: &Args, controls: &[&Control]) -> Result<Self> {
        let label = printable(args.program.label());
        let publish = |(index, control): (usize, &&Control)| {
            Metrics::publish(control, if index == 0 { label.clone() } else { format!("{label}/{}", index + 1) })
        };
        let published = controls.iter().filter(|_| args.metrics.is_some());
        Ok(Self {
            controls: controls.iter().copied().cloned().collect(),
            known_recoveries: vec![0; controls.len()],
            metrics: published.enumerate().map(publish).collect::<Result<_>>()?,
        })
    }

    /// The others follow its mode.
    pub fn first(&self) -> &Control {
        &self.controls[0]
    }

    pub fn stats(&self) -> Stats {
        combined_stats(&self.controls)
    }

    /// Those since the last call.
    pub fn new_recoveries(&mut self) -> Vec<Recovered> {
        let mut new = Vec::new();
        for (control, known) in self.controls.iter().zip(&mut self.known_recoveries) {
            let later = control.recoveries().split_off(*known);
            *known += later.len();
            new.extend(later);
        }
        new
    }

    /// To be called before other engines take over their series.
    pub fn stop_publishing(&mut self) {
        self.metrics.clear();
    }
}
