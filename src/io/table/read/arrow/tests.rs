//! Whole columns, on any number of threads, have to give all that single cells do.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::NullBuffer;
use arrow_schema::Field;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterVersion};

use super::Batches;
use crate::io::limits::files::DECODED_ROWS;
use crate::io::table::read::blocks::Parsing;
use crate::io::table::read::gather::{Gatherer, Stop};
use crate::io::table::{Chunk, ChunkLimits, FieldSpec, ReadOptions, Reader, Unit};
use crate::table::arrow::{ArrayReader, getter};
use crate::table::{Column, Type, Value, Values};

fn limits(rows: usize) -> ChunkLimits {
    ChunkLimits { rows, linger: Duration::ZERO, stops_at_bad_row: false }
}

fn on_threads(threads: usize) -> Parsing {
    Parsing::Fixed { block_bytes: 1 << 10, threads }
}

fn field(name: &str, ty: Type, unit: Option<Unit>) -> FieldSpec {
    FieldSpec { name: name.into(), ty, unit }
}

fn declarations() -> Vec<(Type, Option<Unit>)> {
    use Type::*;
    let plain = [Bool, I32, U32, I64, F32, F64, String, Bytes, Timestamp].map(|ty| (ty, None));
    plain.into_iter().chain(Unit::ALL.map(|unit| (Timestamp, Some(unit)))).collect()
}

/// A column of each stored type. Each has the same few values, cut to its width.
fn columns(rng: &mut Rng, rows: usize) -> Vec<ArrayRef> {
    let integers =
        [0, 1, -1, 100, 20_240_131, (1 << 24) + 1, 1_700_000_000, 1 << 31, (1 << 53) + 1, i64::MAX, i64::MIN];
    // Two lie half-way between values of `f32`, and are written with digits that lie to one side.
    let half_way = [1.0 + 0.5f64.powi(24), 1.0 + 3.0 * 0.5f64.powi(24)];
    let floats = [0.0, -0.0, 1.0, 0.1, -2.5, 1.7e9, 1e17 / 3.0, 1e-40, 1e300, f64::NAN, f64::INFINITY];
    let texts =
        ["", "1", "-1", "1,5", "1.234", "é", "2024-01-31", "13/04/2026", "03/04/2026", "longer than a view holds"];
    fn few<T: Copy>(rng: &mut Rng, all: &[T], rows: usize) -> Vec<T> {
        let pair = [all[rng.usize(..all.len())], all[rng.usize(..all.len())]];
        (0..rows).map(|_| pair[usize::from(rng.u8(..8) == 0)]).collect()
    }
    let integers = few(rng, &integers, rows);
    let floats = few(rng, &[&floats[..], &half_way].concat(), rows);
    let texts = few(rng, &texts, rows);
    let share = rng.choice([0, 0, 1, 4]).unwrap();
    let nulls = Some(NullBuffer::from_iter((0..rows).map(|_| rng.u8(..4) >= share)));
    macro_rules! of {
        ($arrow:ty, $values:expr) => {
            PrimitiveArray::<$arrow>::new($values.iter().map(|&value| value as _).collect(), nulls.clone())
        };
    }
    let scale = rng.choice([0, 2, 9, 18, -1]).unwrap();
    let some_texts = || texts.iter().zip(nulls.iter().flatten()).map(|(&text, is_valid)| is_valid.then_some(text));
    vec![
        Arc::new(NullArray::new(rows)),
        Arc::new(BooleanArray::new(integers.iter().map(|&value| value > 0).collect(), nulls.clone())),
        Arc::new(of!(Int8Type, integers)),
        Arc::new(of!(UInt16Type, integers)),
        Arc::new(of!(Int32Type, integers)),
        Arc::new(of!(UInt32Type, integers)),
        Arc::new(of!(Int64Type, integers)),
        Arc::new(of!(UInt64Type, integers)),
        Arc::new(of!(Float32Type, floats)),
        Arc::new(of!(Float64Type, floats)),
        Arc::new(of!(Decimal64Type, integers).with_precision_and_scale(18, scale).unwrap()),
        Arc::new(of!(Decimal128Type, integers).with_precision_and_scale(38, scale).unwrap()),
        Arc::new(of!(Date32Type, integers)),
        Arc::new(of!(Date64Type, integers)),
        Arc::new(of!(TimestampSecondType, integers)),
        Arc::new(of!(TimestampMicrosecondType, integers)),
        Arc::new(of!(TimestampNanosecondType, integers)),
        Arc::new(StringArray::from_iter(some_texts())),
        Arc::new(LargeBinaryArray::from_iter(some_texts())),
        Arc::new(StringViewArray::from_iter(some_texts())),
    ]
}

/// Nulls have keys beyond the dictionary, which Arrow allows.
fn coded(rng: &mut Rng, values: ArrayRef, rows: usize) -> ArrayRef {
    let entries = rng.usize(1..=values.len());
    let are_valid: Vec<_> = (0..rows).map(|_| rows.is_multiple_of(2) || rng.bool()).collect();
    let keys = are_valid.iter().map(|&is_valid| if is_valid { rng.i32(..).rem_euclid(entries as i32) } else { -7 });
    let keys = Int32Array::new(keys.collect(), Some(are_valid.clone().into()));
    Arc::new(DictionaryArray::new(keys, values.slice(0, entries)))
}

/// All that a chunk shows, with what lies under its nulls.
fn tell(chunk: &Chunk, story: &mut Vec<String>) {
    for column in chunk.rows.columns() {
        story.push(format!("{:?}", column.iter().collect::<Vec<_>>()));
        story.push(format!("{:?}", Column::of(column.values.clone()).iter().collect::<Vec<_>>()));
    }
    story.push(format!("{:?} {:?}", chunk.places, chunk.bad));
}

fn converted(records: &RecordBatch, reading: &ReadOptions, rows: usize) -> Vec<String> {
    let mut batches = Batches::in_memory("it", records.clone(), reading, 0).unwrap();
    let mut gatherer = Gatherer::new(reading.fields.clone().unwrap(), reading.notation.clone(), None);
    let mut story = Vec::new();
    loop {
        let stop = gatherer.gather(&mut batches, limits(rows)).unwrap();
        tell(&gatherer.take().unwrap(), &mut story);
        match stop {
            Stop::Paused => {}
            Stop::End => return story,
            Stop::Ambiguous(bad) => return [story, vec![format!("{bad:?}")]].concat(),
        }
    }
}

#[test]
fn every_pairing_of_types_gives_what_its_cells_do() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let rows = rng.usize(2..30);
        let all = columns(&mut rng, rows);
        for (column, (ty, unit)) in all.iter().flat_map(|column| declarations().into_iter().map(move |to| (column, to)))
        {
            let column = if rng.u8(..4) == 0 { coded(&mut rng, column.clone(), rows) } else { column.clone() };
            let other = all[rng.usize(..all.len())].clone();
            let other_type = if rng.bool() { Type::F64 } else { getter(other.data_type()).unwrap().0 };
            let records = RecordBatch::try_from_iter([("x", column), ("y", other)]).unwrap().slice(1, rows - 1);
            let mut fields = vec![field("x", ty, unit), field("y", other_type, None)];
            fields.truncate(rng.usize(1..=2));
            let mut reading = ReadOptions { fields: Some(fields), ..ReadOptions::default() };
            reading
                .notation
                .nulls
                .extend(rng.choice(["", "", "", "n/a", "-1", "NaN"]).filter(|text| !text.is_empty()).map(String::from));
            let batch = rng.choice([7, 100]).unwrap();
            let whole = converted(&records, &reading, batch);
            reading.parsing = Parsing::RowByRow;
            assert_eq!(whole, converted(&records, &reading, batch), "seed {seed}, as {ty} {unit:?}: {records:?}");
        }
    }
}

#[test]
fn common_pairings_need_no_cells() {
    let cents = Decimal128Array::from(vec![Some(1234), None]).with_precision_and_scale(38, 2).unwrap();
    let words: DictionaryArray<Int8Type> = [Some("a"), None].into_iter().collect();
    let cases: [(ArrayRef, _, _); 8] = [
        (Arc::new(Int64Array::from(vec![Some(2), None])), Some(9), Value::Timestamp(2_000_000_000)),
        (Arc::new(Float64Array::from(vec![Some(2.0), None])), Some(6), Value::Timestamp(2_000_000)),
        (Arc::new(TimestampMicrosecondArray::from(vec![Some(2), None])), None, Value::Timestamp(2000)),
        (Arc::new(Int64Array::from(vec![Some(-2), None])), None, Value::I32(-2)),
        (Arc::new(Float64Array::from(vec![Some(0.1), None])), None, Value::F32(0.1)),
        (Arc::new(cents), None, Value::F64(12.34)),
        (Arc::new(words), None, Value::String("a")),
        (Arc::new(StringViewArray::from(vec![Some("a"), None])), None, Value::String("a")),
    ];
    for (array, unit, value) in cases {
        let (own, get) = getter(array.data_type()).unwrap();
        let mut empty = declarations().into_iter().map(|(ty, _)| Column::new(ty));
        let mut column = empty.find(|column| column.clone().push(value).is_ok()).unwrap();
        assert!(ArrayReader::new(&array, None, own, get).append(0..2, unit, &mut column), "{array:?}");
        assert_eq!(column.iter().collect::<Vec<_>>(), [value, Value::Null]);
    }
}

fn write_parquet(path: &Path, records: &RecordBatch, properties: WriterProperties) {
    let file = std::fs::File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, records.schema(), Some(properties)).unwrap();
    writer.write(records).unwrap();
    writer.close().unwrap();
}

fn write_arrow(path: &Path, records: &RecordBatch) {
    let file = std::fs::File::create(path).unwrap();
    let mut writer = arrow_ipc::writer::FileWriter::try_new(file, &records.schema()).unwrap();
    writer.write(records).unwrap();
    writer.finish().unwrap();
}

fn numbered(rows: usize, key: impl Fn(usize) -> Option<String>) -> RecordBatch {
    let columns: [(_, ArrayRef); 3] = [
        ("key", Arc::new(StringArray::from_iter((0..rows).map(key)))),
        ("n", Arc::new(Int64Array::from_iter_values(0..rows as i64))),
        ("m", Arc::new(Int32Array::from_iter_values((0..rows as i32).map(|row| row % 5)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn open(path: &Path, parsing: Parsing) -> Reader {
    Reader::open(Some(path), None, &ReadOptions { parsing, ..ReadOptions::default() }).unwrap()
}

#[test]
fn row_groups_come_in_order_on_any_number_of_threads_and_after_a_bookmark() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.parquet");
    let key = |row: usize| (!row.is_multiple_of(11)).then(|| format!("key {}", row * row % 7));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(130));
    write_parquet(&path, &numbered(2000, key), properties.build());
    for threads in [0, 1, 2, 5] {
        let mut reader = open(&path, on_threads(threads));
        let mut row = 0;
        while let Some(chunk) = reader.read(limits(300)).unwrap() {
            assert_eq!((chunk.rows.len(), &chunk.places[..]), (300.min(2000 - row), &[(0, row as u64 + 1)][..]));
            for values in (0..chunk.rows.len()).map(|index| chunk.rows.row(index)) {
                let key = key(row);
                let key = key.as_deref().map_or(Value::Null, Value::String);
                assert_eq!(values, [key, Value::I64(row as i64), Value::I32(row as i32 % 5)]);
                row += 1;
            }
            if row == 600 {
                let bookmark = reader.bookmark().unwrap().unwrap();
                reader = open(&path, on_threads(threads));
                reader.go_to(&bookmark).unwrap();
            }
        }
        assert_eq!(row, 2000);
        let mut reader = open(&path, on_threads(threads));
        reader.keep_only(&[false; 3]);
        assert_eq!(reader.read_all().unwrap().len(), 2000);
    }
}

#[test]
fn keys_keep_their_codes_until_the_writer_gives_up_its_dictionary() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.parquet");
    let rows = DECODED_ROWS + 3000;
    let key = |row: usize| Some(format!("key {}", if row < DECODED_ROWS + 1000 { row % 3 } else { row }));
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder().set_writer_version(version).set_dictionary_page_size_limit(200);
        let records = numbered(rows, key).project(&[0]).unwrap();
        write_parquet(&path, &records, properties.set_data_page_row_count_limit(1000).build());
        let mut reader = open(&path, on_threads(1));
        let chunks = [(); 2].map(|()| reader.read(limits(DECODED_ROWS)).unwrap().unwrap());
        let texts = chunks.each_ref().map(|chunk| match &chunk.rows.columns()[0].values {
            Values::String(texts) => texts,
            other => panic!("{other:?}"),
        });
        assert_eq!(texts.map(|texts| texts.codes().is_some()), [true, false]);
        let all = texts.iter().flat_map(|texts| texts.iter());
        assert!(all.eq((0..rows).filter_map(key).collect::<Vec<_>>().iter().map(String::as_bytes)));
    }
}

#[test]
fn a_damaged_column_stops_the_rows_at_its_row_group_unless_it_is_not_needed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.parquet");
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100));
    write_parquet(&path, &numbered(1000, |_| Some("a".into())), properties.build());
    let mut bytes = std::fs::read(&path).unwrap();
    let footer = parquet::file::metadata::ParquetMetaDataReader::new();
    let footer = footer.parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    bytes[footer.row_group(6).column(1).byte_range().0 as usize..][..8].fill(0xff);
    std::fs::write(&path, bytes).unwrap();
    for threads in [0, 3] {
        let mut reader = open(&path, on_threads(threads));
        assert_eq!(reader.read(limits(5000)).unwrap().unwrap().rows.len(), 600);
        assert!(reader.read(limits(5000)).is_err_and(|error| error.to_string().contains("as parquet")));

        let mut reader = open(&path, on_threads(threads));
        reader.keep_only(&[false, false, true]);
        assert_eq!(reader.read_all().unwrap().row(999), [Value::Null, Value::Null, Value::I32(4)]);
    }
}

/// Three rows, of which the second has no `http` and the third no `http.peer`.
fn requests() -> RecordBatch {
    let group = |members: Vec<(&str, ArrayRef)>, are_valid: [bool; 3]| -> ArrayRef {
        let fields =
            members.iter().map(|(name, array)| Field::new(*name, array.data_type().clone(), array.null_count() > 0));
        let arrays = members.iter().map(|(_, array)| array.clone()).collect();
        Arc::new(StructArray::new(fields.collect(), arrays, Some(are_valid.to_vec().into())))
    };
    let numbers = |first: i32| -> ArrayRef { Arc::new(Int32Array::from_iter_values(first..first + 3)) };
    let lists = ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1)]), None, None]);
    let http = vec![
        ("tags", Arc::new(lists) as ArrayRef),
        ("path", Arc::new(StringArray::from(vec!["/a", "/b", "/c"]))),
        ("status", numbers(200)),
        ("peer", group(vec![("id", numbers(10)), ("port", numbers(80))], [true, true, false])),
    ];
    let columns = [("http", group(http, [true, false, true])), ("http.status", numbers(1)), ("http_path", numbers(5))];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn lines(reader: &mut Reader) -> Vec<String> {
    let rows = reader.read_all().unwrap();
    let names = rows.schema().fields().iter().map(|field| field.name.clone()).collect::<Vec<_>>().join(" ");
    let line = |row| rows.row(row).iter().map(Value::to_string).collect::<Vec<_>>().join(" ");
    [names].into_iter().chain((0..rows.len()).map(line)).collect()
}

#[test]
fn a_declared_field_that_is_not_needed_is_decoded_only_if_it_may_be_bad() {
    let folder = tempfile::tempdir().unwrap();
    let texts = || Arc::new(StringArray::from(vec!["1", "two"])) as ArrayRef;
    let records = RecordBatch::try_from_iter([("read", texts()), ("unread", texts()), ("number", texts())]).unwrap();
    write_parquet(&folder.path().join("first.parquet"), &records, WriterProperties::default());
    write_arrow(&folder.path().join("second.arrow"), &records);
    let fields = [("read", Type::String), ("unread", Type::String), ("number", Type::I32)];
    let fields = fields.iter().map(|&(name, ty)| field(name, ty, None)).collect();
    let reading = ReadOptions { fields: Some(fields), ..ReadOptions::default() };
    let mut reader = Reader::of(crate::io::Origin::Path(Some(folder.path())), None, &reading).unwrap();
    reader.keep_only(&[true, false, false]);
    for _ in 0..2 {
        let chunk = reader.read(limits(10)).unwrap().unwrap();
        assert_eq!((chunk.rows.len(), chunk.bad.len()), (1, 1));
        assert_eq!(chunk.rows.row(0), [Value::String("1"), Value::Null, Value::I32(1)]);
    }
}

#[test]
fn paths_lead_into_structs() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["in.parquet", "in.arrow"].map(|name| folder.path().join(name));
    write_parquet(&paths[0], &requests(), WriterProperties::default());
    write_arrow(&paths[1], &requests());
    for path in &paths {
        let declared = |fields: &[(&str, Type)]| {
            let fields = fields.iter().map(|&(name, ty)| field(name, ty, None)).collect();
            let reading = ReadOptions { fields: Some(fields), parsing: on_threads(1), ..ReadOptions::default() };
            Reader::open(Some(path), None, &reading)
        };
        let fields = [("HTTP.peer.Port", Type::F64), ("http.status", Type::I32), ("http.path", Type::String)];
        assert_eq!(lines(&mut declared(&fields).unwrap())[1..], ["80.0 1 /a", "null 2 null", "null 3 /c"]);
        let refusal = |name| declared(&[(name, Type::I32)]).err().unwrap().to_string();
        assert!(refusal("http.peer").contains("name its members, as in \"http.peer.id\""));
        assert!(refusal("http.pth").contains("the nearest is"));

        let mut reader = open(path, Parsing::Auto);
        assert_eq!(lines(&mut reader), ["http.status http_path", "1 5", "2 6", "3 7"]);
        assert!(reader.notes()[0].contains("such as `http.path`"));
        let mut reader = open(path, Parsing::Auto);
        assert!(reader.add_members().unwrap() && !reader.add_members().unwrap());
        reader.keep_only(&[false, false, true, false, true]);
        let names = "http.path http.peer.id http.peer.port http.status http_path";
        assert_eq!(
            lines(&mut reader),
            [names, "null null 80 null 5", "null null null null 6", "null null null null 7"]
        );
    }
    let mut reader = Reader::of(crate::io::Origin::Path(Some(folder.path())), None, &ReadOptions::default()).unwrap();
    assert!(reader.add_members().unwrap());
    reader.keep_only(&[false, true, false, false, false]);
    for _ in &paths {
        let rows = reader.read(limits(10)).unwrap().unwrap().rows;
        assert_eq!(rows.row(0), [Value::Null, Value::I32(10), Value::Null, Value::Null, Value::Null]);
    }
}

#[test]
fn the_library_follows_paths_too() {
    use crate::table::{Batch, Schema};
    let schema = Schema::new([("http.peer.id", Type::I64), ("http.status", Type::I32), ("http.path", Type::String)]);
    let rows = Batch::from_arrow(&schema, &requests().slice(1, 2)).unwrap();
    assert_eq!(rows.row(0), [Value::Null, Value::I32(2), Value::Null]);
    assert_eq!(rows.row(1), [Value::Null, Value::I32(3), Value::String("/c")]);
    assert!(Schema::from_arrow(&requests().schema()).unwrap_err().to_string().contains("`http.tags` is List"));
    let peer = requests().column(0).as_any().downcast_ref::<StructArray>().unwrap().column(3).clone();
    let records = RecordBatch::try_from_iter([("peer", peer)]).unwrap();
    let expected = Schema::new([("peer.id", Type::I32), ("peer.port", Type::I32)]);
    assert_eq!(Schema::from_arrow(&records.schema()).unwrap(), expected);
}
