//! Joins for the tests, and for the catalogue of kernels.

use std::sync::Arc;

use super::WindowJoin;
use crate::Pipeline;
use crate::table::Type;
use crate::table::program::{Constant, Op, Program};
use crate::table::segment::{RowTest, Segment};
use crate::table::step::Lag;
use crate::table::step::join::Join;

/// Each side has a `window`, a `name`, an `id`, a `load` and a `count`, and carries its row's number.
pub const TYPES: [Type; 6] = [Type::Timestamp, Type::String, Type::I64, Type::F32, Type::I32, Type::I64];
const OPERANDS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Residual {
    None,
    /// `a.load < b.load`
    Loads,
    /// `a.count + b.count < 3`, which can overflow.
    Sum,
    /// `a.name <> b.name AND b.name <> '1'`
    OtherName,
    /// `a.name < b.name`, which the kernel cannot test.
    Names,
}

impl Residual {
    fn segment(self) -> Option<Segment> {
        let mut program = Program::default();
        let [name, load, count] =
            [1, 3, 4].map(|at| [at, OPERANDS + at].map(|input| program.add(Op::Input(input), &[], TYPES[at])));
        let tests = match self {
            Self::None => return None,
            Self::Loads => vec![program.add(Op::Less, &load, Type::Bool)],
            Self::Sum => {
                let sides = [program.add(Op::Add, &count, Type::I32), program.int(3, Type::I32)];
                vec![program.add(Op::Less, &sides, Type::Bool)]
            }
            Self::OtherName => {
                let one = program.constant(Constant::Text("1".into()), Type::String);
                let equal = [name, [name[1], one]].map(|sides| program.add(Op::Equal, &sides, Type::Bool));
                equal.map(|equal| program.add(Op::Not, &[equal], Type::Bool)).into()
            }
            Self::Names => vec![program.add(Op::Less, &name, Type::Bool)],
        };
        Some(Segment { program, tests: tests.into_iter().map(RowTest::Keep).collect(), ..Segment::default() })
    }
}

/// The first key is `name`, and the second `id`. A window is whole once the clock has passed it.
pub fn join(keys: usize, residual: Residual, keeps_unmatched: bool) -> WindowJoin {
    let text = "the join".into();
    let join = Join { keeps_unmatched, keys, operands: [OPERANDS; 2], residual: residual.segment(), text };
    WindowJoin::new(join, [Lag::exactly(0); 2])
}

/// The main forms of the kernel, by name.
pub fn join_kernels(doubles: bool) -> [(&'static str, Pipeline<u8, u8>); 3] {
    let pipeline = |keys, residual| {
        let kernel = join(keys, residual, false).kernel(&TYPES).expect("it has a condition");
        Arc::new(kernel).pipeline(doubles).unwrap()
    };
    [
        ("keys", pipeline(2, Residual::None)),
        ("comparison", pipeline(0, Residual::Loads)),
        ("key and sum", pipeline(1, Residual::Sum)),
    ]
}
