//! Parquet and Arrow as other and older writers leave them.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Int64Array, RecordBatch, UInt64Array};
use arrow_ipc::MetadataVersion;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::{RUN, Workdir, reading};

fn batch(column: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(column) as ArrayRef)]).unwrap()
}

fn parquet(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream(batch: &RecordBatch, options: IpcWriteOptions) -> Vec<u8> {
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The type that `init` gives the one column, and the rows that are then read.
fn with_init(name: &str, file: &[u8]) -> (String, String) {
    let workdir = Workdir::new();
    let starter = workdir.write(name, file).succeeds(&format!("init {name}"));
    let input = starter.split("[[stage]]").next().unwrap();
    let ty = input.parse::<toml::Table>().unwrap()["input"]["fields"]["x"].as_str().unwrap().into();
    (ty, workdir.write("p.toml", input).rows(name, file))
}

#[test]
fn int96_keeps_its_nanoseconds_and_its_far_dates() {
    let times = [(2_440_588, 1), (2_440_587, 86_399_999_999_999u64), (5_373_484, 0), (1_721_426, 0)];
    let times = times.map(|(day, nanoseconds)| Int96::from(vec![nanoseconds as u32, (nanoseconds >> 32) as u32, day]));
    let near = "1970-01-01T00:00:00.000000001Z\n\"\"\n1969-12-31T23:59:59.999999999Z\n";
    for has_dictionary in [false, true] {
        let schema = parquet::schema::parser::parse_message_type("message m { optional int96 x; }").unwrap();
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary).build();
        let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&times, Some(&[1, 0, 1, 1, 1]), None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        let file = writer.into_inner().unwrap();

        let all = format!("{near}9999-12-31T00:00:00Z\n0001-01-01T00:00:00Z\n");
        assert_eq!(with_init("in.parquet", &file), ("string".into(), all));
        let workdir = Workdir::new();
        workdir.write("p.toml", "").refuses("in.parquet", &file, &["row 4", "9999-12-31T00:00:00Z", "field string"]);
        assert_eq!(workdir.succeeds(&format!("{RUN} -i in.parquet --bad-rows bad.csv")), format!("x\n{near}"));
        let listed = reading("x = 'timestamp'", "nulls = ['9999-12-31T00:00:00Z', '0001-01-01T00:00:00Z']");
        assert_eq!(listed.rows("in.parquet", &file), format!("{near}\"\"\n\"\"\n"));
    }
}

#[test]
fn init_makes_text_of_a_column_that_its_own_type_cannot_hold() {
    let cases = [
        (batch(UInt64Array::from(vec![1, u64::MAX])), "string", "1\n18446744073709551615\n"),
        (batch(UInt64Array::from(vec![1, u64::MAX / 2])), "i64", "1\n9223372036854775807\n"),
        (batch(Date32Array::from(vec![0, 2_932_896])), "string", "1970-01-01T00:00:00Z\n9999-12-31T00:00:00Z\n"),
    ];
    for (batch, ty, rows) in cases {
        let expected = (ty.into(), rows.into());
        assert_eq!(with_init("in.parquet", &parquet(&batch, WriterProperties::builder())), expected);
        assert_eq!(with_init("in.arrows", &arrow_stream(&batch, IpcWriteOptions::default())), expected);
    }
}

#[test]
fn brotli_is_read() {
    let properties = WriterProperties::builder().set_compression(Compression::BROTLI(Default::default()));
    let file = parquet(&batch(Int64Array::from(vec![7, 8])), properties);
    assert_eq!(reading("x = 'i64'", "").rows("in.parquet", file), "7\n8\n");
}

#[test]
fn rows_are_read_whatever_the_footer_counts() {
    let mut file = parquet(&batch(Int64Array::from(vec![7, 8, 9])), WriterProperties::builder());
    // In compact Thrift, the count of 3 comes just before the list of one row group.
    let count_at = 1 + file.windows(4).position(|bytes| bytes == b"\x16\x06\x19\x1c").unwrap();
    let workdir = reading("x = 'i64'", "");
    for (zigzag, count) in [(0, 0), (1, -1), (2, 1), (100, 50)] {
        file[count_at] = zigzag;
        assert_eq!(workdir.rows("in.parquet", &file), "7\n8\n9\n");
        workdir.fails(
            &format!("{RUN} -i in.parquet"),
            0,
            &[&format!("counts {count} rows, but its row groups have 3")],
        );
    }
}

#[test]
fn arrow_from_before_0_15_is_read_under_any_name_or_refused_for_its_age() {
    let batch = batch(Int64Array::from(vec![7, 8]));
    let options = IpcWriteOptions::try_new(8, true, MetadataVersion::V4).unwrap();
    let mut stream = arrow_stream(&batch, options.clone());
    let mut writer = FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    let workdir = reading("x = 'i64'", "");
    for file in [&stream, &writer.into_inner().unwrap()] {
        assert_eq!(workdir.rows("in.arrow", file), "7\n8\n");
        assert_eq!(workdir.rows("in.stream", file), "7\n8\n");
    }

    let batch_at = 8 + u32::from_le_bytes(*stream.first_chunk().unwrap()) as usize;
    let table = arrow_ipc::root_as_message(&stream[batch_at..]).unwrap()._tab;
    let version_at = batch_at + table.loc() + usize::from(table.vtable().get(arrow_ipc::Message::VT_VERSION));
    stream[version_at] = MetadataVersion::V3.0 as u8;
    workdir.refuses("in.arrows", stream, &["from before Arrow 0.8", "save it again"]);
    for name in ["in.feather", "in.data"] {
        workdir.refuses(name, b"FEA1\0\0\0\0\x07\0\0\0\0\0\0\0FEA1", &["version 1 of Feather", "save it again"]);
    }
}

#[test]
fn init_names_the_members_of_a_struct() {
    let schema = "message m { optional group http { required int32 status; required int96 at; } }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<parquet::data_type::Int32Type>().write_batch(&[404], Some(&[0, 1]), None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1, 0, 2_440_588])], Some(&[0, 1]), None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let workdir = Workdir::new();
    let starter = workdir.write("in.parquet", writer.into_inner().unwrap()).succeeds("init in.parquet");
    workdir.write("p.toml", &starter).succeeds(&format!("{RUN} -i in.parquet"));
    let rows =
        workdir.write("p.toml", starter.split("[[stage]]").next().unwrap()).succeeds(&format!("{RUN} -i in.parquet"));
    assert_eq!(rows, "http.status,http.at\n,\n404,1970-01-01T00:00:00.000000001Z\n");
}

#[test]
fn keys_that_keep_their_codes_give_the_same_groups_as_text_does() {
    let keys = ["a", "", "a longer key than is short", "b"].map(Some).into_iter().chain([None]).cycle().take(3000);
    let keys = batch(arrow_array::StringArray::from_iter(keys));
    // Each row group begins at another key, and so has other codes.
    let file = parquet(&keys, WriterProperties::builder().set_max_row_group_row_count(Some(701)));
    let stages = "[[stage]]\nop = 'filter'\nwhere = \"x IS NULL OR x <> 'b'\"\n\
                  [[stage]]\nop = 'window'\nby = ['x']\nselect = ['count(*)', 'max(upper(x))']";
    let workdir = reading("x = 'string'", stages);
    let groups = workdir.rows("in.parquet", file);
    assert_eq!(groups, workdir.rows("in.arrows", arrow_stream(&keys, IpcWriteOptions::default())));
    assert_eq!(groups.matches(",600,").count(), 4, "{groups}");
}

#[test]
fn with_no_fields_a_pipeline_reads_the_columns_and_members_that_it_names() {
    let status = RecordBatch::try_from_iter([("status", Arc::new(Int64Array::from(vec![200, 404])) as ArrayRef)]);
    let columns: [(_, ArrayRef); 3] = [
        ("n", Arc::new(Int64Array::from(vec![7, 8]))),
        ("http", Arc::new(arrow_array::StructArray::from(status.unwrap()))),
        ("id", Arc::new(UInt64Array::from(vec![1, u64::MAX]))),
    ];
    let workdir = Workdir::new();
    workdir.write("in.parquet", parquet(&RecordBatch::try_from_iter(columns).unwrap(), WriterProperties::builder()));
    let run = |pipeline: &str, flags: &str| {
        workdir.write("p.toml", pipeline).succeeds(&format!("{RUN} -i in.parquet{flags}"))
    };
    assert_eq!(run("", " --bad-rows bad.csv"), "n,id\n7,1\n");
    let stage = "[[stage]]\nop = 'map'\nselect = ['n + http.status AS sum']";
    assert_eq!(run(stage, ""), "sum\n207\n412\n");
    assert_eq!(run(stage, " --bad-rows bad.csv"), "sum\n207\n");
    assert_eq!(run("query = 'SELECT n FROM input WHERE http.status = 404'", ""), "n\n8\n");
    assert_eq!(run("query = 'SELECT count(*) AS n FROM input'", ""), "n\n2\n");
}
