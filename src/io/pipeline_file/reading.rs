//! The keys that say how to read a table, in `[input]` and in a `lookup` stage.

use super::table::{Table, Value, suggestion};
use crate::Result;
use crate::io::table::{DateOrder, FieldSpec, Quoting, ReadOptions, Unit, encoding_named, separator_named};
use crate::table::Type;

pub const KEYS: [&str; 10] =
    ["fields", "columns", "separator", "quote", "escape", "encoding", "decimal", "dates", "date_format", "nulls"];

const TYPES: [Type; 9] =
    [Type::Bool, Type::I32, Type::U32, Type::I64, Type::F32, Type::F64, Type::String, Type::Timestamp, Type::Bytes];

pub fn parse(table: &Table) -> Result<ReadOptions> {
    let mut reading = ReadOptions {
        fields: table.get("fields").map(fields).transpose()?,
        columns: table.get("columns").map(Value::strings).transpose()?,
        separator: parsed(table, "separator", separator_named)?,
        encoding: parsed(table, "encoding", encoding_named)?,
        ..ReadOptions::default()
    };
    reading.quoting = quoting(table, reading.separator)?;
    reading.notation.decimal = parsed(table, "decimal", str::parse)?;
    reading.notation.dates = table.get("dates").map(|order| order.one_of(&DateOrder::NAMED)).transpose()?;
    reading.notation.date_format = parsed(table, "date_format", |format| {
        if format.contains('%') {
            Ok(format.into())
        } else {
            Err("a format for `strptime`, like \"%d.%m.%y %H:%M\"".into())
        }
    })?;
    reading.notation.nulls = table.get("nulls").map_or(Ok(Vec::new()), Value::strings)?;
    Ok(reading)
}

/// `parse` fails with what it expected.
fn parsed<T>(table: &Table, key: &'static str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    table.get(key).map(|value| parse(value.text()?).map_err(|expected| value.expected(&expected))).transpose()
}

fn quoting(table: &Table, separator: Option<u8>) -> Result<Quoting> {
    let mut quoting = Quoting::default();
    let mut quote = None;
    if let Some(value) = table.get("quote") {
        quote = Some(value.text()?);
        quoting = Quoting::named(quote, None, separator).map_err(|why| table.file.error(value.raw.span(), why))?;
    }
    if let Some(value) = table.get("escape") {
        let escape = Some(value.text()?);
        quoting = Quoting::named(quote, escape, separator).map_err(|why| table.file.error(value.raw.span(), why))?;
    }
    Ok(quoting)
}

fn types() -> Vec<(&'static str, (Type, Option<Unit>))> {
    let plain = TYPES.map(|ty| (ty.name(), (ty, None)));
    let counted = Unit::ALL.map(|unit| (unit.type_name(), (Type::Timestamp, Some(unit))));
    [&plain[..], &counted].concat()
}

/// A field with the type that `fields` would call this.
pub fn field_of_type(name: &str, type_name: &str) -> Result<FieldSpec, String> {
    let (names, meanings): (Vec<_>, Vec<_>) = types().into_iter().unzip();
    let known = names.iter().position(|known| *known == type_name);
    let (ty, unit) = meanings[known.ok_or_else(|| format!("unknown type: {}", suggestion(type_name, &names)))?];
    Ok(FieldSpec { name: name.into(), ty, unit })
}

fn fields(value: Value) -> Result<Vec<FieldSpec>> {
    let table = value.table().filter(|table| !table.entries.is_empty());
    let table =
        table.ok_or_else(|| value.expected("names with their types, like { ts = \"timestamp\", value = \"f32\" }"))?;
    let types = types();
    let mut entries: Vec<_> = table.entries.iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    let field = |(name, raw): (&toml::Spanned<toml::de::DeString>, _)| {
        let (ty, unit) = Value { key: "type", raw, ..value }.one_of(&types)?;
        Ok(FieldSpec { name: name.get_ref().to_string(), ty, unit })
    };
    entries.into_iter().map(field).collect()
}
