//! The stages between two windows, fused into one program.

use super::Type;
use super::program::{Evaluation, FIRST_FAULT, Id, NULL, Program, State, VALID};
use super::window::{Fold, Grid, Reading};

/// A test that rows pass in order. A row that one drops can no longer fail.
#[derive(Clone, Copy)]
pub enum Gate {
    Keep(Id),
    Match { found: Id, keeps_unmatched: bool },
}

impl Gate {
    pub fn node(mut self) -> Id {
        *self.node_mut()
    }

    pub fn node_mut(&mut self) -> &mut Id {
        let (Self::Keep(id) | Self::Match { found: id, .. }) = self;
        id
    }
}

/// The window that a segment's rows go into. The segment's outputs are the keys, then what each fold takes,
/// then, for windows of time, the event time.
#[derive(Clone)]
pub struct Grouping {
    pub stage: usize,
    pub grid: Grid,
    /// Whether each key is text; any other is an integer.
    pub keys: Vec<bool>,
    pub folds: Vec<Fold>,
    pub readings: Vec<(Reading, usize, Type)>,
    pub max_groups: usize,
}

#[derive(Clone, Default)]
pub struct Segment {
    pub program: Program,
    pub gates: Vec<Gate>,
    pub outputs: Vec<Id>,
    /// Absent from the last segment only.
    pub grouping: Option<Grouping>,
}

/// A verdict is this, `NULL` for a row that is dropped, or a fault.
pub const KEPT: State = VALID;

impl Segment {
    /// The nodes that decide a row's verdict and its outputs.
    pub fn roots(&self) -> Vec<Id> {
        self.gates.iter().map(|gate| gate.node()).chain(self.outputs.iter().copied()).collect()
    }

    /// Gives each row that is still `KEPT` its verdict, and returns how many some lookup did not match.
    pub fn judge(&self, evaluation: &Evaluation, verdicts: &mut [State]) -> usize {
        let mut unmatched = Vec::new();
        for &gate in &self.gates {
            let vector = evaluation.get(gate.node());
            unmatched.resize(verdicts.len(), false);
            for (row, (verdict, &value)) in verdicts.iter_mut().zip(vector.ints()).enumerate() {
                let state = vector.state(row);
                let outcome = match gate {
                    Gate::Keep(_) => state.max((value == 0).into()),
                    Gate::Match { keeps_unmatched, .. } => {
                        unmatched[row] |= state == NULL && *verdict == KEPT;
                        if state == NULL && keeps_unmatched { KEPT } else { state }
                    }
                };
                *verdict = if *verdict == KEPT { outcome } else { *verdict };
            }
        }
        for &output in &self.outputs {
            for (verdict, &state) in verdicts.iter_mut().zip(&evaluation.get(output).states) {
                *verdict = if *verdict == KEPT && state >= FIRST_FAULT { state } else { *verdict };
            }
        }
        unmatched.into_iter().filter(|&missed| missed).count()
    }
}
