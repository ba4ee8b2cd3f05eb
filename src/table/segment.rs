//! The filters, lookups and projections between two steps, fused into one program.

use super::program::{Evaluation, FIRST_FAULT, Id, NULL, Program, RangeTest, Selection, State, VALID, Vector};
use super::window::Grouping;

/// A test that rows pass in order. A row that one drops can no longer fail.
#[derive(Clone, Copy)]
pub enum RowTest {
    Keep(Id),
    Match { found: Id, keeps_unmatched: bool },
}

impl RowTest {
    pub fn node(mut self) -> Id {
        *self.node_mut()
    }

    pub fn node_mut(&mut self) -> &mut Id {
        let (Self::Keep(id) | Self::Match { found: id, .. }) = self;
        id
    }
}

#[derive(Clone, Default)]
pub struct Segment {
    pub program: Program,
    pub tests: Vec<RowTest>,
    pub outputs: Vec<Id>,
    /// Present if the segment is a kernel that groups its rows.
    pub grouping: Option<Grouping>,
}

/// What became of a run of rows.
pub struct SegmentOutput<'a> {
    /// The outputs, for the rows that were kept.
    pub evaluation: Evaluation<'a>,
    pub kept: Selection,
    /// The rows that failed, in no order.
    pub faults: Vec<(usize, State)>,
    /// How many rows some lookup did not match.
    pub unmatched: usize,
}

impl Segment {
    /// The nodes that decide a row's verdict and its outputs.
    pub fn roots(&self) -> Vec<Id> {
        self.tests.iter().map(|test| test.node()).chain(self.outputs.iter().copied()).collect()
    }

    /// Which of its first inputs it reads.
    pub fn reads(&self, inputs: usize) -> Vec<bool> {
        self.program.inputs_behind(&self.roots(), inputs)
    }

    /// Takes rows through the tests and then the outputs, and computes each only for the rows that are left.
    /// `input` gives those rows of a column, and is asked for each at most once.
    pub fn evaluate(
        &self,
        mut kept: Selection,
        mut input: impl FnMut(usize, &Selection) -> Vector,
    ) -> SegmentOutput<'_> {
        let roots = self.roots();
        let mut evaluation = Evaluation::new(&self.program, kept.len());
        let mut faults = Vec::new();
        let mut unmatched = Vec::new();
        for (step, &root) in roots.iter().enumerate() {
            let test = self.tests.get(step);
            let (tested, range) = if let Some(RowTest::Keep(_)) = test {
                RangeTest::of(&self.program, root)
            } else {
                (root, RangeTest::TRUE)
            };
            evaluation.run(&[tested], |column| input(column, &kept));
            let vector = evaluation.get(tested);
            for (place, &state) in vector.states.iter().enumerate() {
                match (state, test) {
                    (FIRST_FAULT.., _) => faults.push((kept.row(place), state)),
                    (NULL, Some(RowTest::Match { .. })) => unmatched.push(kept.row(place)),
                    _ => {}
                }
            }
            let states = (0..kept.len()).map(|place| vector.state(place));
            let passed = match (test, vector.states.is_empty()) {
                (Some(RowTest::Keep(_)), true) => {
                    Selection::passing(vector.ints().iter().map(|&value| range.holds(value)))
                }
                (Some(RowTest::Keep(_)), false) => Selection::passing(
                    states.zip(vector.ints()).map(|(state, &value)| (state == VALID) & range.holds(value)),
                ),
                (_, true) => continue,
                (Some(RowTest::Match { keeps_unmatched: false, .. }), _) => {
                    Selection::passing(states.map(|state| state == VALID))
                }
                _ => Selection::passing(states.map(|state| state < FIRST_FAULT)),
            };
            if passed.len() < kept.len() {
                evaluation.narrow(&passed, &roots[self.tests.len().min(step + 1)..]);
                kept.narrow(passed);
            }
        }
        unmatched.sort();
        unmatched.dedup();
        SegmentOutput { evaluation, kept, faults, unmatched: unmatched.len() }
    }
}
