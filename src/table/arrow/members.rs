//! The columns of a schema, and the members of its structs under dotted names.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Fields, Schema};
use hashbrown::HashSet;

/// Each member repeats its struct's name, so a struct with a longer one is not entered.
const MAX_STRUCT_NAME_BYTES: usize = 1024;

/// A column, or a member of a struct at any depth.
pub struct Member<'a> {
    pub name: String,
    pub stored: &'a DataType,
    /// Its column's place in the schema, and then its place in each struct.
    pub path: Vec<usize>,
    /// Whether it is a struct whose members follow it.
    pub has_members: bool,
}

/// In the order of the schema. A member is left out if a column, or an earlier member, has its very name.
pub fn members(schema: &Schema) -> Vec<Member<'_>> {
    let mut all = Vec::new();
    add(schema.fields(), "", &[], &mut all);
    if all.len() > schema.fields().len() {
        let mut taken: HashSet<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        all.retain(|member| member.path.len() == 1 || taken.insert(member.name.clone()));
    }
    all
}

fn add<'a>(fields: &'a Fields, prefix: &str, parent: &[usize], all: &mut Vec<Member<'a>>) {
    for (place, field) in fields.iter().enumerate() {
        let name = format!("{prefix}{}", field.name());
        let path = [parent, &[place]].concat();
        let stored = field.data_type();
        match stored {
            DataType::Struct(inner) if !inner.is_empty() && name.len() <= MAX_STRUCT_NAME_BYTES => {
                all.push(Member { name: name.clone(), stored, path: path.clone(), has_members: true });
                add(inner, &format!("{name}."), &path, all);
            }
            _ => all.push(Member { name, stored, path, has_members: false }),
        }
    }
}

/// The array at these places within structs, and the rows in which one of those structs is null.
pub fn descend<'a>(column: &'a ArrayRef, places: &[usize]) -> (&'a ArrayRef, Option<NullBuffer>) {
    places.iter().fold((column, None), |(parent, nulls), &place| {
        (parent.as_struct().column(place), NullBuffer::union(nulls.as_ref(), parent.nulls()))
    })
}
