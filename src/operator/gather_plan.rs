//! How a stage that gathers tells the engine about itself.

use std::sync::Arc;

use super::gather::{Gather, Join};
use super::plan::StageKind;
use super::{Operator, Plan, RawCall, Twin};
use crate::{Result, Shape};

impl Operator for Gather {
    fn name(&self) -> &str {
        match self.join {
            Join::Zip if self.taps.len() == 1 => "branch",
            Join::Zip | Join::Queued => "zip",
            Join::Pack => "outputs",
            Join::Unpack { .. } => "source",
        }
    }

    fn plan(&self, _: &Shape) -> Result<Plan> {
        let gather = Arc::new(self.clone());
        let plan = Plan::of_kind(StageKind::Gather(gather.clone())).output(self.output.clone());
        let mut plan = match self.join {
            Join::Zip | Join::Pack => plan,
            Join::Queued => plan.yields_at_most(|records| records),
            Join::Unpack { records, .. } => plan.fixed_rate(records, 1, 0),
        };
        if self.join == Join::Queued {
            plan.state = vec![0; self.queue_at(self.taps.len())];
        }
        let run = move |call: RawCall<'_>| gather.run(call);
        plan.twin = Some(Twin { run: Arc::new(run), input_bytes: 1, output_bytes: 1 });
        plan.is_built_in = true;
        Ok(plan.settings(&settings(self)))
    }
}

/// What a snapshot knows it by.
fn settings(gather: &Gather) -> Vec<f64> {
    let word = if let Join::Unpack { word, .. } = gather.join { word } else { 0 };
    let taps = gather.taps.iter().flat_map(|tap| [tap.stage, tap.queue_records]);
    taps.chain([word]).map(|number| number as f64).collect()
}
