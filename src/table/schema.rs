//! The names and types of a table's columns.

use std::fmt;
use std::sync::Arc;

/// The type of a column. Any value may also be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Bool,
    /// SQL's `INTEGER`.
    I32,
    /// SQL's `UINTEGER`.
    U32,
    /// SQL's `BIGINT`.
    I64,
    /// SQL's `FLOAT`.
    F32,
    /// SQL's `DOUBLE`.
    F64,
    /// UTF-8 text.
    String,
    /// Nanoseconds since 1970 began in UTC, which reaches from the year 1678 to 2261.
    Timestamp,
    /// Any bytes, such as a packet's payload.
    Bytes,
}

impl Type {
    /// The name that pipeline files use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::String => "string",
            Self::Timestamp => "timestamp",
            Self::Bytes => "bytes",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Expressions may write it in any case.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
}

/// A table's fields, in order. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    fields: Arc<[Field]>,
}

impl Schema {
    /// A schema with these names and types.
    pub fn new<Name: Into<String>>(fields: impl IntoIterator<Item = (Name, Type)>) -> Self {
        Self { fields: fields.into_iter().map(|(name, ty)| Field { name: name.into(), ty }).collect() }
    }

    /// The fields, in the order of a batch's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Each name and type, to show to a person.
    pub(super) fn listed(&self) -> String {
        let fields: Vec<_> = self.fields.iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
        fields.join(", ")
    }

    /// The place of the field with this name, or else of the first with that name in another case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let names = || self.fields.iter().map(|field| &field.name);
        names()
            .position(|own| own == name)
            .or_else(|| names().position(|own| own.to_lowercase() == name.to_lowercase()))
    }
}
