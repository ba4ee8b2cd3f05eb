//! The fields of a file that carries its own types.

use super::Typed;
use crate::Result;
use crate::io::limits::files::DEFAULT_BATCH_ROWS;
use crate::io::table::FieldSpec;
use crate::io::table::read::cell::Cell;
use crate::io::table::read::open::Opened;
use crate::io::table::read::records::{Nesting, Step};
use crate::table::Type;

/// Each column with its own type, or as text, with a remark, if that type cannot hold all its values.
pub fn fields(file: &mut Opened, progress: impl Fn(f64)) -> Result<Vec<Typed>> {
    let field = |(name, ty): (String, Option<Type>)| Typed {
        field: FieldSpec { name, ty: ty.unwrap_or(Type::String), unit: None },
        remark: None,
        is_blank: false,
        nesting: Nesting::Flat,
    };
    let mut fields: Vec<_> = file.records.columns().into_iter().map(field).collect();
    for row in 0.. {
        match file.records.advance(None)? {
            Step::End => break,
            Step::Row => {}
            _ => continue,
        }
        for (index, Typed { field, remark, .. }) in fields.iter_mut().enumerate() {
            if !matches!(field.ty, Type::I64 | Type::Timestamp) {
                continue;
            }
            let cell = file.records.cell(index);
            if matches!(cell, Cell::Decimal(number, 0) | Cell::Time(number) if i64::try_from(number).is_err()) {
                let place = format!("{} {}", file.format.place_word(), file.records.place());
                *remark = Some(format!("{place} has {}, which {} cannot hold", cell.text(), field.ty));
                field.ty = Type::String;
            }
        }
        if row % DEFAULT_BATCH_ROWS == 0 {
            progress(file.share_read().unwrap_or(0.0));
        }
    }
    Ok(fields)
}
