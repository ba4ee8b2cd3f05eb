//! One node's values for a run of rows.

use std::ops::Range;

use super::{Constant, FIRST_FAULT, NULL, Selection, State, VALID};
use crate::table::{Column, Texts, Type, Values};

/// Booleans, integers and timestamps are all `Int`; an `f32` is held exactly as a `Float`.
#[derive(Clone, Debug)]
pub enum Data {
    Int(Vec<i64>),
    Float(Vec<f64>),
    Text(Texts),
}

/// Where the state is not `VALID`, the data means nothing.
#[derive(Clone, Debug)]
pub struct Vector {
    pub data: Data,
    /// Rows beyond these are valid, so it is empty if all are.
    pub states: Vec<State>,
}

impl From<Data> for Vector {
    fn from(data: Data) -> Self {
        Self { data, states: Vec::new() }
    }
}

/// The states of these rows, up to the last that is not valid. Rows beyond `states` are.
fn picked_states<T: Copy + Into<State>>(states: &[T], rows: &Selection) -> Vec<State> {
    let states = rows.iter().take(rows.before(states.len())).map(|row| states[row].into());
    let count = states.clone().rposition(|state| state != VALID).map_or(0, |last| last + 1);
    states.take(count).collect()
}

impl Vector {
    pub fn repeated(constant: &Constant, ty: Type, rows: usize) -> Self {
        let data = match constant {
            Constant::Int(value) => Data::Int(vec![*value; rows]),
            Constant::Float(bits) => Data::Float(vec![f64::from_bits(*bits); rows]),
            Constant::Text(text) => Data::Text(std::iter::repeat_n(text, rows).collect()),
            Constant::Null if ty.is_text() => Data::Text(std::iter::repeat_n(b"", rows).collect()),
            Constant::Null if ty.is_float() => Data::Float(vec![0.0; rows]),
            Constant::Null => Data::Int(vec![0; rows]),
        };
        Self { data, states: if *constant == Constant::Null { vec![NULL; rows] } else { Vec::new() } }
    }

    /// The first value, unless it is a fault.
    pub fn constant(&self) -> Option<Constant> {
        (self.state(0) < FIRST_FAULT).then(|| match &self.data {
            _ if self.state(0) == NULL => Constant::Null,
            Data::Int(values) => Constant::Int(values[0]),
            Data::Float(values) => Constant::Float(values[0].to_bits()),
            Data::Text(texts) => Constant::Text(texts.get(0).into()),
        })
    }

    /// These rows of a column, which count from `first`.
    pub fn of(column: &Column, first: usize, rows: &Selection) -> Self {
        let data = match &column.values {
            Values::Bool(list) => Data::Int(rows.pick(&list[first..], i64::from)),
            Values::I32(list) => Data::Int(rows.pick(&list[first..], i64::from)),
            Values::U32(list) => Data::Int(rows.pick(&list[first..], i64::from)),
            Values::I64(list) | Values::Timestamp(list) => Data::Int(rows.pick(&list[first..], i64::from)),
            Values::F32(list) => Data::Float(rows.pick(&list[first..], f64::from)),
            Values::F64(list) => Data::Float(rows.pick(&list[first..], f64::from)),
            Values::String(list) | Values::Bytes(list) => {
                Data::Text(rows.iter().map(|row| list.get(first + row)).collect())
            }
        };
        Self { data, states: Self::states_of(column, first, rows) }
    }

    pub fn states_of(column: &Column, first: usize, rows: &Selection) -> Vec<State> {
        picked_states(column.nulls.get(first..).unwrap_or_default(), rows)
    }

    pub fn take(&self, rows: &Selection) -> Self {
        let data = match &self.data {
            Data::Int(values) => Data::Int(rows.pick(values, i64::from)),
            Data::Float(values) => Data::Float(rows.pick(values, f64::from)),
            Data::Text(texts) => Data::Text(rows.iter().map(|row| texts.get(row)).collect()),
        };
        Self { data, states: picked_states(&self.states, rows) }
    }

    /// These rows, none of which may be a fault, as a column.
    pub fn to_column(&self, ty: Type, rows: &Selection) -> Column {
        fn cleared<T: Default>(mut list: Vec<T>, nulls: &[bool]) -> Vec<T> {
            list.iter_mut().zip(nulls).filter(|(_, is_null)| **is_null).for_each(|(value, _)| *value = T::default());
            list
        }
        let nulls: Vec<bool> = picked_states(&self.states, rows).into_iter().map(|state| state != VALID).collect();
        let text = |row: usize| if self.state(row) == VALID { self.texts().get(row) } else { &[] };
        let values = match ty {
            Type::Bool => Values::Bool(cleared(rows.pick(self.ints(), |value| value != 0), &nulls)),
            Type::I32 => Values::I32(cleared(rows.pick(self.ints(), |value| value as i32), &nulls)),
            Type::U32 => Values::U32(cleared(rows.pick(self.ints(), |value| value as u32), &nulls)),
            Type::I64 => Values::I64(cleared(rows.pick(self.ints(), i64::from), &nulls)),
            Type::Timestamp => Values::Timestamp(cleared(rows.pick(self.ints(), i64::from), &nulls)),
            Type::F32 => Values::F32(cleared(rows.pick(self.floats(), |value| value as f32), &nulls)),
            Type::F64 => Values::F64(cleared(rows.pick(self.floats(), f64::from), &nulls)),
            Type::String => Values::String(rows.iter().map(text).collect()),
            Type::Bytes => Values::Bytes(rows.iter().map(text).collect()),
        };
        Column { values, nulls }
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Int(values) => values.len(),
            Data::Float(values) => values.len(),
            Data::Text(texts) => texts.len(),
        }
    }

    #[inline]
    pub fn state(&self, row: usize) -> State {
        self.states.get(row).copied().unwrap_or(VALID)
    }

    /// Makes room for this many more numbers.
    pub fn reserve(&mut self, rows: usize) {
        match &mut self.data {
            Data::Int(values) => values.reserve(rows),
            Data::Float(values) => values.reserve(rows),
            Data::Text(_) => {}
        }
    }

    /// Appends these rows of a vector of the same kind.
    pub fn extend(&mut self, from: &Self, rows: Range<usize>) {
        if rows.start < from.states.len() {
            self.states.resize(self.len(), VALID);
            self.states.extend(rows.clone().map(|row| from.state(row)));
        }
        match &mut self.data {
            Data::Int(values) => values.extend_from_slice(&from.ints()[rows]),
            Data::Float(values) => values.extend_from_slice(&from.floats()[rows]),
            Data::Text(texts) => rows.for_each(|row| texts.push(from.texts().get(row))),
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.states.truncate(len);
        match &mut self.data {
            Data::Int(values) => values.truncate(len),
            Data::Float(values) => values.truncate(len),
            Data::Text(texts) => texts.truncate(len),
        }
    }

    pub fn push_null(&mut self) {
        match &mut self.data {
            Data::Int(values) => values.push(0),
            Data::Float(values) => values.push(0.0),
            Data::Text(texts) => texts.push(b""),
        }
        self.set_state(self.len() - 1, NULL);
    }

    pub fn set_state(&mut self, row: usize, state: State) {
        self.states.resize(self.len(), VALID);
        self.states[row] = state;
    }

    #[inline]
    pub fn ints(&self) -> &[i64] {
        if let Data::Int(values) = &self.data { values } else { unreachable!("the program was type-checked") }
    }

    #[inline]
    pub fn floats(&self) -> &[f64] {
        if let Data::Float(values) = &self.data { values } else { unreachable!("the program was type-checked") }
    }

    #[inline]
    pub fn texts(&self) -> &Texts {
        if let Data::Text(texts) = &self.data { texts } else { unreachable!("the program was type-checked") }
    }
}
