//! The columns of several files, as the fields of one table.

use super::Typed;
use crate::io::table::read::names::Index;
use crate::io::table::read::records::Nesting;
use crate::table::Type;

/// The narrowest type of number that holds both.
fn wider(first: Type, second: Type) -> Option<Type> {
    let is_integer = |ty| matches!(ty, Type::I32 | Type::U32 | Type::I64);
    let is_number = |ty| is_integer(ty) || matches!(ty, Type::F32 | Type::F64);
    if is_integer(first) && is_integer(second) {
        return Some(Type::I64);
    }
    (is_number(first) && is_number(second)).then_some(Type::F64)
}

struct MergedColumn {
    typed: Typed,
    /// The file that gave it its type.
    typed_by: String,
    /// The first file that has a header without it.
    lacked_by: Option<String>,
}

impl MergedColumn {
    /// Whether a field of this name would read a column of a similar one.
    fn finds(&self, typed: &Typed) -> bool {
        typed.nesting != Nesting::Path || self.typed.field.name == typed.field.name
    }

    fn add(&mut self, typed: Typed, file: &str) {
        let known = &mut self.typed.field;
        if typed.is_blank || (!self.typed.is_blank && (known.ty, known.unit) == (typed.field.ty, typed.field.unit)) {
            return;
        }
        if self.typed.is_blank || typed.remark.is_some() {
            known.ty = typed.field.ty;
            known.unit = typed.field.unit;
            self.typed.remark = typed.remark;
            self.typed.is_blank = false;
        } else if known.ty == Type::String {
            return;
        } else if let Some(ty) = wider(known.ty, typed.field.ty) {
            known.ty = ty;
        } else if known.ty == typed.field.ty && known.unit.and(typed.field.unit).is_none() {
            // Times that are spelled out can be read under any unit.
            known.unit = known.unit.or(typed.field.unit);
        } else {
            let [before, now] =
                [&*known, &typed.field].map(|field| field.unit.map_or(field.ty.name(), |unit| unit.type_name()));
            self.typed.remark = Some(format!("it is {before} in {}, and {now} in {file}", self.typed_by));
            known.ty = Type::String;
            known.unit = None;
        }
        self.typed_by = file.into();
    }
}

#[derive(Default)]
pub struct Merged {
    columns: Vec<MergedColumn>,
    index: Index,
    first_with_header: Option<String>,
}

impl Merged {
    /// A file with a header has to have every field, whereas a key that JSON lacks is null.
    pub fn add(&mut self, file: &str, has_header: bool, columns: Vec<Typed>) {
        let known = self.columns.len();
        let mut is_present = vec![false; known];
        for mut typed in columns {
            typed.remark = typed.remark.map(|remark| format!("in {file}, {remark}"));
            match *self.index.matches(&typed.field.name) {
                [place] if place < known && !is_present[place] && self.columns[place].finds(&typed) => {
                    is_present[place] = true;
                    self.columns[place].add(typed, file);
                }
                _ => {
                    self.index.insert(&typed.field.name, self.columns.len());
                    let lacked_by = self.first_with_header.clone();
                    self.columns.push(MergedColumn { typed, typed_by: file.into(), lacked_by });
                }
            }
        }
        if has_header {
            self.first_with_header.get_or_insert_with(|| file.into());
            for (column, _) in self.columns.iter_mut().zip(is_present).filter(|(_, is_present)| !is_present) {
                column.lacked_by.get_or_insert_with(|| file.into());
            }
        }
    }

    /// The columns that every file can give, and a note for each of the others.
    pub fn finish(self) -> (Vec<Typed>, Vec<String>) {
        let mut shared = Vec::new();
        let mut notes = Vec::new();
        for MergedColumn { typed, lacked_by, .. } in self.columns {
            match lacked_by {
                Some(file) => notes.push(format!("column `{}` is left out, because {file} lacks it", typed.field.name)),
                None => shared.push(typed),
            }
        }
        (shared, notes)
    }
}
