//! Literals, and the names of types.

use sqlparser::ast::{DataType, Value};

use super::coerce::DECIMAL_DIGITS;
use super::{Binder, Kind, Term};
use crate::Result;
use crate::table::Type;
use crate::table::program::Constant;

impl Binder<'_> {
    pub(super) fn constant(&mut self, constant: Constant, kind: Kind) -> Term {
        Term { id: self.program.constant(constant, kind.held_as()), kind }
    }

    pub(super) fn null(&mut self) -> Term {
        self.constant(Constant::Null, Kind::Null)
    }

    pub(super) fn boolean(&mut self, value: bool) -> Term {
        self.constant(Constant::Int(value.into()), Kind::Plain(Type::Bool))
    }

    pub(super) fn integer(&mut self, value: i64) -> Term {
        let ty = if i32::try_from(value).is_ok() { Type::I32 } else { Type::I64 };
        self.constant(Constant::Int(value), Kind::Plain(ty))
    }

    pub(super) fn double(&mut self, value: f64) -> Term {
        self.constant(Constant::Float(value.to_bits()), Kind::Plain(Type::F64))
    }

    pub(super) fn literal(&mut self, value: &Value) -> Result<Term> {
        match value {
            Value::Null => Ok(self.null()),
            Value::Boolean(value) => Ok(self.boolean(*value)),
            Value::Number(digits, _) => self.number(digits),
            Value::SingleQuotedString(text) => {
                Ok(self.constant(Constant::Text(text.as_bytes().into()), Kind::Plain(Type::String)))
            }
            _ => {
                Err(self
                    .error(format!("{value} is no literal here: write a decimal number, 'text', true, false or NULL")))
            }
        }
    }

    pub(super) fn number(&mut self, text: &str) -> Result<Term> {
        let text = text.replace('_', "");
        if !text.contains(['.', 'e', 'E']) {
            let value = text.parse().map_err(|_| self.error(format!("{text} does not fit 64 bits: write {text}.0")))?;
            return Ok(self.integer(value));
        }
        let digits = text.bytes().filter(u8::is_ascii_digit).count() as u32;
        if let (Some((whole, fraction)), ..=DECIMAL_DIGITS) = (text.split_once('.'), digits)
            && let Ok(scaled) = format!("{whole}{fraction}").parse()
        {
            return Ok(self.constant(Constant::Int(scaled), Kind::Decimal { digits, scale: fraction.len() as u32 }));
        }
        let value = text.parse().map_err(|_| self.error(format!("{text} is not a number")))?;
        Ok(self.double(value))
    }

    /// SQL's names, and those that pipeline files give their fields.
    pub(super) fn named_type(&self, name: &DataType) -> Result<Type> {
        Ok(match name.to_string().to_lowercase().as_str() {
            "boolean" | "bool" => Type::Bool,
            "integer" | "int" | "int4" | "int32" | "i32" => Type::I32,
            "uinteger" | "uint32" | "u32" => Type::U32,
            "bigint" | "int8" | "int64" | "long" | "i64" => Type::I64,
            "float" | "real" | "float4" | "f32" => Type::F32,
            "double" | "double precision" | "float8" | "f64" => Type::F64,
            "varchar" | "text" | "string" => Type::String,
            "timestamp" | "timestamptz" | "datetime" => Type::Timestamp,
            "blob" | "bytea" | "bytes" => Type::Bytes,
            _ => {
                return Err(self.error(format!(
                    "there is no type {name} here: choose from BOOLEAN, INTEGER, UINTEGER, BIGINT, FLOAT, DOUBLE, VARCHAR, \
                     TIMESTAMP and BLOB"
                )));
            }
        })
    }
}
