//! Stages whose parameters can change while a stream runs. All their words lie end to end, in each slot's header.

use std::ops::Range;

use super::{Chain, Stage};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::MAX_LIVE_WORDS;
use crate::operator::{Operator, Plan};

impl Chain {
    /// The stage that is to come next, made live if it has a name.
    pub(super) fn make_live(&self, stage: Stage, name: &Option<String>) -> Result<Stage> {
        let Some(name) = name else { return Ok(stage) };
        ensure!(
            self.find_live(name).is_err(),
            Pipeline,
            "another live stage is named {name:?}: give each a name of its own"
        );
        ensure!(
            stage.plan.is_tunable && !stage.plan.params.is_empty(),
            Pipeline,
            "it has no parameters that can change: add it with `stage`. A map or filter needs `params`, and \
             `twin_with_params` in place of `twin`; your own operator needs `Plan::tunable`"
        );
        let words = self.live_words() + stage.plan.params.len();
        ensure!(
            words <= MAX_LIVE_WORDS,
            Pipeline,
            "live parameters travel with every slot, so there can be {MAX_LIVE_WORDS} words of them, not {words}: add it with `stage`"
        );
        Ok(Stage { live_as: Some(name.clone()), plan: unscaled(stage.plan)?, ..stage })
    }

    /// The live parameters at the start of a stream.
    pub fn live_params(&self) -> Vec<u32> {
        live(&self.stages).flat_map(|stage| &stage.plan.params).copied().collect()
    }

    pub fn live_words(&self) -> usize {
        words_of(&self.stages)
    }

    /// Which of the live words are this stage's, if it is live.
    pub fn live_span(&self, index: usize) -> Option<Range<usize>> {
        self.stages[index].live_as.as_ref().map(|_| words_of(&self.stages[..index])..words_of(&self.stages[..=index]))
    }

    fn find_live(&self, name: &str) -> Result<usize> {
        self.stages.iter().position(|stage| stage.live_as.as_deref() == Some(name)).ok_or_else(|| {
            let names: Vec<_> = self.stages.iter().filter_map(|stage| stage.live_as.as_ref()).collect();
            error!(Pipeline, "no live stage is named {name:?}; the pipeline has {names:?}: add one with `live_stage`")
        })
    }

    /// Where the parameters of `operator` start among the live words, if it takes this stage's place, and what they are.
    pub fn retuned(&self, name: &str, operator: &dyn Operator) -> Result<(usize, Vec<u32>)> {
        let index = self.find_live(name)?;
        let stage = &self.stages[index];
        let plan = operator
            .plan(&stage.input)
            .and_then(unscaled)
            .and_then(|plan| check_alike(&stage.plan, &plan).map(|()| plan));
        Ok((words_of(&self.stages[..index]), plan.map_err(|error| stage.blame(error))?.params))
    }
}

fn live(stages: &[Stage]) -> impl Iterator<Item = &Stage> {
    stages.iter().filter(|stage| stage.live_as.is_some())
}

fn words_of(stages: &[Stage]) -> usize {
    live(stages).map(|stage| stage.plan.params.len()).sum()
}

/// A live stage's state outlasts its parameters, so its scale cannot follow them.
fn unscaled(mut plan: Plan) -> Result<Plan> {
    if let Some(rescaling) = plan.rescaling.take() {
        plan.params = rescaling.params.ok_or_else(|| {
            error!(
                Pipeline,
                "the gain from one section to the next is beyond f32's range: for a live stage, share the gain evenly \
                 among the sections' numerators, or add it with `stage`"
            )
        })?;
    }
    Ok(plan)
}

fn check_alike(running: &Plan, new: &Plan) -> Result<()> {
    let had = running.params.len();
    let has = new.params.len();
    ensure!(
        had == has,
        Pipeline,
        "it has {had} words of parameters, and the new one has {has}: keep their number (pad taps with zeros, or fix a \
         filter's `transition`), or open a new engine"
    );
    let frame = |plan: &Plan| (plan.rate(), plan.history, plan.state.len(), plan.output.clone());
    ensure!(
        running.wgsl == new.wgsl && frame(running) == frame(new),
        Pipeline,
        "the new operator differs in more than its parameters: change only those, or open a new engine"
    );
    Ok(())
}
