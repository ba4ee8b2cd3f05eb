//! One node's values for a run of rows.

use super::{Constant, FIRST_FAULT, NULL, State, VALID};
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

    /// These rows of a column.
    pub fn of(column: &Column, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let each = rows.clone();
        let data = match &column.values {
            Values::Bool(list) => Data::Int(each.map(|row| list[row].into()).collect()),
            Values::I32(list) => Data::Int(each.map(|row| list[row].into()).collect()),
            Values::U32(list) => Data::Int(each.map(|row| list[row].into()).collect()),
            Values::I64(list) | Values::Timestamp(list) => Data::Int(each.map(|row| list[row]).collect()),
            Values::F32(list) => Data::Float(each.map(|row| list[row].into()).collect()),
            Values::F64(list) => Data::Float(each.map(|row| list[row]).collect()),
            Values::String(list) | Values::Bytes(list) => Data::Text(each.map(|row| list.get(row)).collect()),
        };
        let states =
            if column.nulls.is_empty() { Vec::new() } else { rows.map(|row| column.is_null(row).into()).collect() };
        Self { data, states }
    }

    /// These rows, none of which may be a fault, as a column.
    pub fn to_column(&self, ty: Type, rows: &[usize]) -> Column {
        let valid = rows.iter().map(|&row| (self.state(row) == VALID).then_some(row));
        let ints = || valid.clone().map(|row| row.map_or(0, |row| self.ints()[row]));
        let floats = || valid.clone().map(|row| row.map_or(0.0, |row| self.floats()[row]));
        let texts = || valid.clone().map(|row| row.map_or(&[][..], |row| self.texts().get(row))).collect();
        let values = match ty {
            Type::Bool => Values::Bool(ints().map(|value| value != 0).collect()),
            Type::I32 => Values::I32(ints().map(|value| value as i32).collect()),
            Type::U32 => Values::U32(ints().map(|value| value as u32).collect()),
            Type::I64 => Values::I64(ints().collect()),
            Type::Timestamp => Values::Timestamp(ints().collect()),
            Type::F32 => Values::F32(floats().map(|value| value as f32).collect()),
            Type::F64 => Values::F64(floats().collect()),
            Type::String => Values::String(texts()),
            Type::Bytes => Values::Bytes(texts()),
        };
        let last_null = if self.states.is_empty() { None } else { valid.clone().rposition(|row| row.is_none()) };
        Column { values, nulls: valid.take(last_null.map_or(0, |last| last + 1)).map(|row| row.is_none()).collect() }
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
