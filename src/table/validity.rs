//! The test that an input row must pass before its time counts. It runs on the host, as the judging of lateness does.

use std::ops::Range;

use super::program::{Constant, Evaluation, FIRST_FAULT, Id, Op, Program, Selection, State, VALID, Vector};
use super::scope::Scope;
use super::sql::Binder;
use super::{Batch, Schema, Type};
use crate::Result;

pub struct Validity {
    text: String,
    /// Its inputs are the row's columns, and then the wall clock.
    program: Program,
    test: Id,
}

impl Validity {
    pub fn new(text: &str, input: &Schema) -> Result<Self> {
        let mut program = Program::default();
        let scope = Scope::of_inputs(input, &mut program);
        let now = program.add(Op::Input(input.fields().len()), &[], Type::Timestamp);
        let test = Binder::new(text, &mut program, &scope).with_clock(now).predicate()?;
        Ok(Self { text: text.trim().into(), program, test })
    }

    /// Those of these rows that fail, counted from the first, each with the state that the test had.
    pub fn failures(&self, batch: &Batch, rows: Range<usize>) -> Vec<(usize, State)> {
        let all = Selection::First(rows.len());
        let mut evaluation = Evaluation::new(&self.program, rows.len());
        evaluation.run(&[self.test], |column| match batch.columns().get(column) {
            Some(column) => Vector::of(column, rows.start, &all),
            None => Vector::repeated(&Constant::Int(now()), Type::Timestamp, rows.len()),
        });
        let results = evaluation.get(self.test);
        let fails = |&row: &usize| results.state(row) != VALID || results.ints()[row] == 0;
        all.iter().filter(fails).map(|row| (row, results.state(row))).collect()
    }

    /// Which of the input's columns it reads.
    pub fn reads(&self, columns: usize) -> Vec<bool> {
        self.program.inputs_behind(&[self.test], columns)
    }

    pub fn reason(&self, state: State) -> String {
        match state {
            VALID => format!("the row is not `valid`: `{}` is false", self.text),
            FIRST_FAULT.. => format!("the row is not `valid`: {}", self.program.reason(state)),
            _ => format!("the row is not `valid`: `{}` is null. To let such rows in, test for IS NULL too", self.text),
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond().try_into().unwrap_or(i64::MAX)
}
