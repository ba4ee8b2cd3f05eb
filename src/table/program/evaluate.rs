//! Evaluates a program on the CPU, a node at a time over a run of rows.

use super::number::{nearest_integer, rank, rounded, unrank};
use super::{Constant, Data, FIRST_FAULT, Id, NULL, Node, Op, Program, Selection, State, VALID, Vector, text};
use crate::table::Type;

pub struct Evaluation<'a> {
    program: &'a Program,
    rows: usize,
    vectors: Vec<Option<Vector>>,
}

impl<'a> Evaluation<'a> {
    pub fn new(program: &'a Program, rows: usize) -> Self {
        Self { program, rows, vectors: vec![None; program.nodes.len()] }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Goes on with these rows only, and forgets what the `wanted` nodes do not need.
    pub fn narrow(&mut self, rows: &Selection, wanted: &[Id]) {
        let needed = self.program.needed(wanted, |id| self.vectors[id].is_some());
        for (vector, is_needed) in self.vectors.iter_mut().zip(needed) {
            *vector = vector.take().filter(|_| is_needed).map(|vector| vector.take(rows));
        }
        self.rows = rows.len();
    }

    /// Gives a node values that were computed elsewhere.
    pub fn set(&mut self, id: Id, vector: Vector) {
        self.vectors[id] = Some(vector);
    }

    pub fn get(&self, id: Id) -> &Vector {
        self.vectors[id].as_ref().expect("only nodes that were wanted are read")
    }

    /// The values of these nodes, which are copied only where one is named twice.
    pub fn into_vectors(mut self, ids: &[Id]) -> Vec<Vector> {
        let mut uses = vec![0; self.vectors.len()];
        ids.iter().for_each(|&id| uses[id] += 1);
        let vector = |&id: &Id| {
            uses[id] -= 1;
            let vector = if uses[id] == 0 { self.vectors[id].take() } else { self.vectors[id].clone() };
            vector.expect("only nodes that were wanted are read")
        };
        ids.iter().map(vector).collect()
    }

    /// Computes the wanted nodes, asking for each input that they need.
    pub fn run(&mut self, wanted: &[Id], mut input: impl FnMut(usize) -> Vector) {
        // This is called for each output, so it must not go over the whole program.
        let mut pending = wanted.to_vec();
        while let Some(id) = pending.pop() {
            let node = &self.program.nodes[id];
            if self.vectors[id].is_some() {
                continue;
            }
            if let Some(&missing) = node.args.iter().find(|&&arg| self.vectors[arg].is_none()) {
                pending.extend([id, missing]);
            } else if let Op::Input(column) = node.op {
                self.set(id, input(column));
            } else {
                let args: Vec<&Vector> = node.args.iter().map(|&arg| self.get(arg)).collect();
                self.set(id, self.program.compute(node, &args, self.program.faults[id], self.rows));
            }
        }
    }
}

impl Program {
    /// The value of a node whose arguments are all constants, unless it fails.
    pub(super) fn folded(&self, node: &Node) -> Option<Constant> {
        node.args.first()?;
        let value = |&arg: &Id| Some(Vector::repeated(self.constant_at(arg)?, self.ty(arg), 1));
        let args: Vec<Vector> = node.args.iter().map(value).collect::<Option<_>>()?;
        self.compute(node, &args.iter().collect::<Vec<_>>(), FIRST_FAULT, 1).constant()
    }

    fn compute(&self, node: &Node, args: &[&Vector], fault: State, rows: usize) -> Vector {
        let restate = |change: fn(State) -> State| args[0].states.iter().map(|&state| change(state)).collect();
        match &node.op {
            Op::Constant(constant) => Vector::repeated(constant, node.ty, rows),
            Op::And | Op::Or => logic(args[0], args[1], (node.op == Op::Or).into()),
            Op::If => choose(args[0], args[1], args[2]),
            Op::IsNull => Vector {
                data: Data::Int((0..rows).map(|row| (args[0].state(row) == NULL).into()).collect()),
                states: restate(|state| if state == NULL { VALID } else { state }),
            },
            Op::Try => Vector { data: args[0].data.clone(), states: restate(|state| state.min(NULL)) },
            _ => {
                let mut vector = self.strict(node, args, fault);
                for arg in args.iter().filter(|arg| !arg.states.is_empty()) {
                    vector.states.resize(rows, VALID);
                    vector.states.iter_mut().zip(&arg.states).for_each(|(own, &state)| *own = (*own).max(state));
                }
                vector
            }
        }
    }

    /// An operation that is null or a fault if any argument is. The caller sees to that.
    fn strict(&self, Node { op, args: ids, ty }: &Node, args: &[&Vector], fault: State) -> Vector {
        let ty = *ty;
        let from = self.ty(ids[0]);
        let a = args[0];
        let b = args[args.len() - 1];
        let operands = Operands { a, b, ty, fault };
        match (op, &a.data) {
            (Op::Add, Data::Int(_)) => operands.ints(i64::checked_add),
            (Op::Subtract, Data::Int(_)) => operands.ints(i64::checked_sub),
            (Op::Multiply, Data::Int(_)) => operands.ints(i64::checked_mul),
            (Op::Divide, Data::Int(_)) => operands.ints(i64::checked_div),
            (Op::Remainder, Data::Int(_)) => operands.ints(|a, b| (b != 0).then(|| a.wrapping_rem(b))),
            (Op::FloorDivide, _) => operands.ints(i64::checked_div_euclid),
            (Op::BitAnd, _) => operands.ints(|a, b| Some(a & b)),
            (Op::BitOr, _) => operands.ints(|a, b| Some(a | b)),
            (Op::BitXor, _) => operands.ints(|a, b| Some(a ^ b)),
            (Op::Not, _) => operands.ints(|a, _| Some((a == 0).into())),
            (Op::Add, _) => operands.floats(|a, b| a + b),
            (Op::Subtract, _) => operands.floats(|a, b| a - b),
            (Op::Multiply, _) => operands.floats(|a, b| a * b),
            (Op::Divide, _) => operands.floats(|a, b| a / b),
            (Op::Remainder, _) => operands.floats(|a, b| a % b),
            (Op::Math(math), _) => operands.floats(|a, b| math.apply(a, b)),
            (Op::Equal, _) => operands.compare(std::cmp::Ordering::Equal),
            (Op::Less, _) => operands.compare(std::cmp::Ordering::Less),
            (Op::Rank, _) => Data::Int(a.floats().iter().map(|&value| rank(value, from)).collect()).into(),
            (Op::Unrank, _) => Data::Float(a.ints().iter().map(|&value| unrank(value, ty)).collect()).into(),
            (Op::Cast, _) => operands.cast(from),
            (Op::Text(text), _) => {
                let (data, failed) = text.apply(args, from);
                operands.failing(data, failed.into_iter().filter(|&row| args.iter().all(|arg| arg.state(row) == VALID)))
            }
            (Op::Find(table), _) => self.tables[*table].find(args),
            (Op::Fetch(table, column), _) => self.tables[*table].fetch(*column, a),
            _ => unreachable!("{op:?} is not strict"),
        }
    }
}

/// The arguments of a strict operation; `b` is `a` if there is only one.
struct Operands<'a> {
    a: &'a Vector,
    b: &'a Vector,
    ty: Type,
    fault: State,
}

impl Operands<'_> {
    fn failing(&self, data: Data, rows: impl IntoIterator<Item = usize>) -> Vector {
        let mut vector = Vector::from(data);
        let valid = |&row: &usize| self.a.state(row) == VALID && self.b.state(row) == VALID;
        rows.into_iter().filter(valid).for_each(|row| vector.set_state(row, self.fault));
        vector
    }

    /// Goes over the rows a second time only if some failed, which keeps the first pass free of branches.
    fn fitting(&self, results: impl Iterator<Item = Option<i64>> + Clone) -> Vector {
        let (least, most) = self.ty.range();
        let results = results.map(|result| result.filter(|value| (least..=most).contains(value)));
        let mut all_fit = true;
        let values = results.clone().inspect(|result| all_fit &= result.is_some()).map(Option::unwrap_or_default);
        let data = Data::Int(values.collect());
        let failed = results.enumerate().filter(|(_, result)| result.is_none()).map(|(row, _)| row);
        if all_fit { data.into() } else { self.failing(data, failed) }
    }

    fn ints(&self, function: impl Fn(i64, i64) -> Option<i64> + Clone) -> Vector {
        self.fitting(self.a.ints().iter().zip(self.b.ints()).map(move |(&a, &b)| function(a, b)))
    }

    fn floats(&self, function: impl Fn(f64, f64) -> f64) -> Vector {
        let pairs = self.a.floats().iter().zip(self.b.floats());
        Data::Float(pairs.map(|(&a, &b)| rounded(function(a, b), self.ty)).collect()).into()
    }

    #[inline(always)]
    fn compare(&self, wanted: std::cmp::Ordering) -> Vector {
        let holds = |ordering| i64::from(ordering == wanted);
        // NaN equals itself, and is greater than any number. Without branches, several are compared at once.
        let floats_hold = |(&a, &b): (&f64, &f64)| {
            i64::from(if wanted.is_eq() {
                (a == b) | (a.is_nan() & b.is_nan())
            } else {
                (a < b) | (!a.is_nan() & b.is_nan())
            })
        };
        Vector::from(Data::Int(match &self.a.data {
            Data::Int(a) => a.iter().zip(self.b.ints()).map(|(a, b)| holds(a.cmp(b))).collect(),
            Data::Float(a) => a.iter().zip(self.b.floats()).map(floats_hold).collect(),
            Data::Text(a) => a.iter().zip(self.b.texts().iter()).map(|(a, b)| holds(a.cmp(b))).collect(),
        }))
    }

    fn cast(&self, from: Type) -> Vector {
        match (&self.a.data, self.ty) {
            (Data::Text(texts), ty) => {
                let (data, failed) = text::parse(texts, ty);
                self.failing(data, failed)
            }
            (data, Type::String | Type::Bytes) => Data::Text(text::format(data, from)).into(),
            (Data::Int(_), Type::Bool) => self.ints(|a, _| Some((a != 0).into())),
            (Data::Int(values), Type::F32) => Data::Float(values.iter().map(|&a| (a as f32).into()).collect()).into(),
            (Data::Int(values), Type::F64) => Data::Float(values.iter().map(|&a| a as f64).collect()).into(),
            (Data::Int(_), _) => self.ints(|a, _| Some(a)),
            (Data::Float(values), Type::Bool) => self.fitting(values.iter().map(|&a| Some((a != 0.0).into()))),
            (Data::Float(values), Type::F32 | Type::F64) => {
                let overflows = |&row: &usize| values[row].is_finite() && !rounded(values[row], self.ty).is_finite();
                self.failing(self.floats(|a, _| a).data, (0..values.len()).filter(overflows))
            }
            (Data::Float(values), _) => self.fitting(values.iter().map(|&a| nearest_integer(a))),
        }
    }
}

/// `AND`, which a valid 0 decides, or `OR`, which a valid 1 does.
fn logic(a: &Vector, b: &Vector, decisive: i64) -> Vector {
    let pairs = a.ints().iter().zip(b.ints());
    if a.states.is_empty() && b.states.is_empty() {
        return Data::Int(pairs.map(|(a, b)| if decisive == 0 { a & b } else { a | b }).collect()).into();
    }
    let (values, states) = (pairs.enumerate())
        .map(|(row, (&x, &y))| {
            if (x, a.state(row)) == (decisive, VALID) || (y, b.state(row)) == (decisive, VALID) {
                (decisive, VALID)
            } else {
                (1 - decisive, a.state(row).max(b.state(row)))
            }
        })
        .unzip();
    Vector { data: Data::Int(values), states }
}

fn choose(condition: &Vector, yes: &Vector, no: &Vector) -> Vector {
    let holds = |row: usize| condition.state(row) == VALID && condition.ints()[row] != 0;
    let chosen = (0..condition.len()).map(|row| (row, if holds(row) { yes } else { no }));
    let state = |(row, chosen): (usize, &Vector)| match condition.state(row) {
        fault @ FIRST_FAULT.. => fault,
        _ => chosen.state(row),
    };
    let all_valid = [condition, yes, no].iter().all(|vector| vector.states.is_empty());
    let states = if all_valid { Vec::new() } else { chosen.clone().map(state).collect() };
    let data = match yes.data {
        Data::Int(_) => Data::Int(chosen.map(|(row, vector)| vector.ints()[row]).collect()),
        Data::Float(_) => Data::Float(chosen.map(|(row, vector)| vector.floats()[row]).collect()),
        Data::Text(_) => Data::Text(chosen.map(|(row, vector)| vector.texts().get(row)).collect()),
    };
    Vector { data, states }
}
