//! The first and the last row of an existing file of JSON Lines.

use serde_json::{Map, Value};

use super::text::{TextFormat, shown};
use crate::table::{Schema, Type};

pub struct Jsonl<'a>(pub &'a Schema);

/// Whether a value of this type could have been written so.
fn fits(value: &Value, ty: Type) -> bool {
    match (value, ty) {
        (Value::Null, _) | (Value::Bool(_), Type::Bool) | (Value::Number(_), Type::F32 | Type::F64) => true,
        (Value::Number(number), Type::I32 | Type::U32 | Type::I64) => !number.is_f64(),
        (Value::String(text), Type::F32 | Type::F64) => text.parse::<f64>().is_ok_and(|number| !number.is_finite()),
        (Value::String(_), Type::String | Type::Timestamp | Type::Bytes) => true,
        _ => false,
    }
}

impl TextFormat for Jsonl<'_> {
    fn separator(&self) -> Option<u8> {
        None
    }

    /// The order of keys means nothing.
    fn check_first(&self, row: &[u8]) -> Result<(), String> {
        let object: Map<_, _> =
            serde_json::from_slice(row).map_err(|_| format!("it begins {}, which is not a JSON object", shown(row)))?;
        let fields = self.0.fields();
        for field in fields {
            let name = &field.name;
            let value = object.get(name).ok_or_else(|| format!("its first row lacks the key `{name}`"))?;
            if !fits(value, field.ty) {
                let value = shown(value.to_string().as_bytes());
                return Err(format!("its first row has {value} for `{name}`, and the run writes {}", field.ty));
            }
        }
        let further = object.keys().find(|&key| fields.iter().all(|field| field.name != *key));
        further.map_or(Ok(()), |key| Err(format!("its first row has the key `{key}`, which the run does not write")))
    }

    fn could_begin(&self, start: &[u8]) -> bool {
        let lead = self.0.fields().first().map_or(String::new(), |field| format!("{{{}:", Value::from(&*field.name)));
        !self.is_whole(start) && start.iter().zip(lead.bytes()).all(|(&byte, expected)| byte == expected)
    }

    fn is_whole(&self, row: &[u8]) -> bool {
        serde_json::from_slice::<serde::de::IgnoredAny>(row).is_ok()
    }
}
