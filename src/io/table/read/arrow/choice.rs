//! Finds the column, or the member of a struct, that each field is read from.

use arrow_schema::{DataType, Schema};
use hashbrown::HashSet;

use crate::Result;
use crate::error::error;
use crate::io::table::read::cell::FieldSpec;
use crate::io::table::read::names::{self, Index};
use crate::table::Type;
use crate::table::arrow::{Getter, Member, getter, members};

#[derive(Clone)]
pub struct Chosen {
    pub name: String,
    /// The type that it has unless another is declared.
    pub ty: Type,
    pub path: Vec<usize>,
    pub get: Getter,
}

pub struct Choice {
    pub fields: Vec<Chosen>,
    /// The columns that are left out, or lose digits.
    pub notes: Vec<String>,
}

fn chosen(member: &Member) -> Option<Chosen> {
    let (ty, get) = getter(member.stored)?;
    Some(Chosen { name: member.name.clone(), ty, path: member.path.clone(), get })
}

fn describe(member: &Member, file: &str) -> String {
    format!("column `{}` of {file} is {}", member.name, member.stored)
}

/// The name of a member of this struct, for a message.
fn example<'a>(parent: &Member, all: &'a [Member]) -> Option<&'a str> {
    let later = &all[all.partition_point(|member| member.path <= parent.path)..];
    let mut own = later.iter().take_while(|member| member.path.starts_with(&parent.path));
    own.find(|member| getter(member.stored).is_some()).map(|member| member.name.as_str())
}

impl Choice {
    /// A name is first looked for exactly as it is, and then loosely. Either time, columns come before members.
    pub fn declared(schema: &Schema, fields: &[FieldSpec], file: &str) -> Result<Self> {
        let all = members(schema);
        let (columns, nested): (Vec<_>, Vec<_>) = all.iter().partition(|member| member.path.len() == 1);
        let candidates = [&columns[..], &nested[..]].concat();
        let names: Vec<_> = candidates.iter().map(|member| member.name.clone()).collect();
        let (column_names, nested_names) = names.split_at(columns.len());
        let index = Index::of(column_names);
        let nested_names: HashSet<_> = nested_names.iter().collect();
        let is_column =
            |field: &FieldSpec| !nested_names.contains(&field.name) && !index.matches(&field.name).is_empty();
        let (flat, others): (Vec<_>, Vec<_>) = fields.iter().cloned().partition(is_column);
        let mut flat = names::places(&flat, column_names, file)?.into_iter();
        let mut others = names::places(&others, &names, file)?.into_iter();
        let choose = |field: &FieldSpec| {
            let place = if is_column(field) { flat.next() } else { others.next() };
            let member = candidates[place.expect("each field has a place")];
            chosen(member).ok_or_else(|| {
                let remedy = example(member, &all)
                    .map_or("take it out of `fields`".into(), |name| format!("name its members, as in \"{name}\""));
                error!(Io, "{}, which no field can hold: {remedy}", describe(member, file))
            })
        };
        Ok(Self { fields: fields.iter().map(choose).collect::<Result<_>>()?, notes: Vec::new() })
    }

    /// Every column that can be read. Members are fields if they are asked for, or if nothing else can be.
    pub fn undeclared(schema: &Schema, has_members: bool, file: &str) -> Self {
        let has_members = has_members || schema.fields().iter().all(|field| getter(field.data_type()).is_none());
        let all = members(schema);
        let mut choice = Self { fields: Vec::new(), notes: Vec::new() };
        for member in all.iter().filter(|member| if has_members { !member.has_members } else { member.path.len() == 1 })
        {
            let Some(field) = chosen(member) else {
                let about = describe(member, file);
                let remedy = example(member, &all)
                    .map_or(String::new(), |name| format!(" unless the pipeline names a member, such as `{name}`"));
                choice.notes.push(format!("{about}, which no field can hold, so it is left out{remedy}"));
                continue;
            };
            if field.ty == Type::F64
                && matches!(member.stored, DataType::Decimal64(16.., _) | DataType::Decimal128(16.., _))
            {
                let about = describe(member, file);
                choice.notes.push(format!("{about}, and is read as f64: declare it a string to keep over 15 digits"));
            }
            choice.fields.push(field);
        }
        choice
    }
}
