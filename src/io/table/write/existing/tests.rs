//! A file is cut at every byte, as a crash could leave it, and then continued.

use std::path::Path;

use crate::io::table::{FieldSpec, ReadOptions, Reader, Writer, cell_text};
use crate::table::{Batch, Column, Schema, Type, Value};

const TEXTS: [&str; 5] = ["plain", "two\nlines", "a \"quote\", é", "\"\r\n\"", "last"];

fn fields() -> Vec<FieldSpec> {
    let fields = [("id", Type::I32), ("the, text", Type::String), ("ts", Type::Timestamp)];
    fields.map(|(name, ty)| FieldSpec { name: name.into(), ty, unit: None }).into()
}

fn row(schema: &Schema, id: usize) -> Batch {
    let values = [Value::I32(id as i32), Value::String(TEXTS[id]), Value::Timestamp(1_500_000 * id as i64)];
    let column = |(field, value): (&FieldSpec, Value)| {
        let mut column = Column::new(field.ty);
        column.push(value).unwrap();
        column
    };
    Batch::new(schema, fields().iter().zip(values).map(column).collect::<Vec<_>>()).unwrap()
}

fn texts_in(path: &Path) -> Vec<String> {
    let reading = ReadOptions { fields: Some(fields()), ..ReadOptions::default() };
    let rows = Reader::open(Some(path), None, &reading).unwrap().read_all().unwrap();
    rows.columns()[1].iter().map(cell_text).collect()
}

#[test]
fn no_cut_loses_a_whole_row_or_leaves_part_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let schema = FieldSpec::schema(&fields());
    let (last, earlier) = TEXTS.split_last().unwrap();
    for name in ["t.csv", "t.jsonl", "t.arrows", "t.tsv.gz"] {
        let path = folder.path().join(name);
        let mut writer = Writer::new(Some(&path), None, &schema, false).unwrap();
        let mut ends = Vec::new();
        for id in 0..earlier.len() {
            writer.write(&row(&schema, id)).and_then(|()| writer.flush()).unwrap();
            ends.push(path.metadata().unwrap().len() as usize);
        }
        writer.close().unwrap();
        drop(writer);
        let whole = std::fs::read(&path).unwrap();
        // Arrow's messages are long, and much the same throughout.
        for cut in (0..=whole.len()).filter(|cut| name != "t.arrows" || cut % 64 < 10 || *cut == whole.len()) {
            std::fs::write(&path, &whole[..cut]).unwrap();
            let mut writer = Writer::new(Some(&path), None, &schema, false).unwrap();
            writer.append().unwrap_or_else(|error| panic!("cut at {cut}: {error}"));
            assert_eq!(std::fs::read(&path).unwrap(), whole[..cut]);
            writer.write(&row(&schema, earlier.len())).and_then(|()| writer.close()).unwrap();

            let mut texts = texts_in(&path);
            assert_eq!(texts.pop().as_deref(), Some(*last), "{name} cut at {cut}");
            assert_eq!(texts, earlier[..texts.len()], "{name} cut at {cut}");
            let flushed = ends.partition_point(|&end| end <= cut);
            if name.ends_with("gz") {
                assert!(texts.len() >= flushed, "{name} cut at {cut}");
                assert_eq!(writer.mended().is_some(), (1..whole.len()).contains(&cut), "{name} cut at {cut}");
                continue;
            }
            let lacks_only_line_end = name != "t.arrows" && ends.contains(&(cut + 1));
            // Such a row cannot be told from one whose last cell is null.
            let lacks_only_last_cell = name.ends_with("sv") && whole[cut..].starts_with(b"1970");
            assert_eq!(
                texts.len(),
                flushed + usize::from(lacks_only_line_end || lacks_only_last_cell),
                "{name} cut at {cut}"
            );
            if flushed > 0 && cut <= ends[ends.len() - 1] {
                assert_eq!(writer.mended().is_none(), ends.contains(&cut), "{name} cut at {cut}");
            }
        }
    }
}

#[test]
fn a_file_that_grows_while_the_run_starts_is_left_alone() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let header = "id,\"the, text\",ts\n";
    std::fs::write(&file, format!("{header}1,a")).unwrap();
    let mut writer = Writer::new(Some(file.path()), None, &FieldSpec::schema(&fields()), false).unwrap();
    writer.append().unwrap();
    std::fs::write(&file, format!("{header}1,a,\n")).unwrap();
    assert!(writer.open().unwrap_err().to_string().contains("changed while"));
    assert!(std::fs::read(&file).unwrap().ends_with(b"1,a,\n"));
}
