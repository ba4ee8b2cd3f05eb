//! Every built-in kernel as a GPU gets it, for the checks that need no GPU. `docs/portability.md` describes them.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use super::*;
use crate::backend::gpu::shader::stagewise;
use crate::limits::{DEFAULT_SLOT_BYTES, MAX_SLOTS};
use crate::operator::{
    Band, Channelize, Convert, Crc32, Fft, Filter, Fir, FmDemod, Ifft, Iir, Magnitude, Matrix, Mel, Reduce, Resample,
    Scan, Shift, Spectrum,
};
use crate::{Complex, Graph, PipelineBuilder, Record, Shape};

/// A desktop's GPU.
pub const WIDE: Device = Device { workgroup_bytes: 64 << 10, slot_bytes: DEFAULT_SLOT_BYTES, ..GPU };
/// The least that Vulkan allows, and no operations on subgroups.
pub const SMALL: Device = Device { threads: 128, subgroup: 1, workgroup_bytes: 16 << 10, ..WIDE };
/// Metal and DirectX 12, where rings are not mapped.
pub const COPIED: Device = Device { workgroup_bytes: 32 << 10, mapped: false, ..WIDE };

/// The pipelines of one kernel.
pub struct Entry {
    pub name: String,
    pub chains: Vec<Arc<Chain>>,
}

impl Entry {
    /// Its stagewise kernel, if it has one.
    pub fn stagewise(&self, device: Device) -> Option<String> {
        let [chain] = &self.chains[..] else { return None };
        if !chain.is_sequential() || !chain.can_run_stagewise() {
            return None;
        }
        let PlacedPipeline { layout, geometry, .. } = device.place(&self.chains).remove(0);
        let layout = Layout { launch_slots: MAX_SLOTS, ..Arc::into_inner(layout)? };
        let placed = PlacedPipeline::new(&Arc::new(layout), geometry, 0, None).unwrap();
        let target = Target { groups: 1, subgroup: device.subgroup, mapped: device.mapped, sealed: device.mapped };
        Some(stagewise::assemble(&placed, target))
    }

    /// Each of its kernels, with a name.
    pub fn kernels(&self, device: Device) -> impl Iterator<Item = (String, Compiled)> {
        let stagewise = self.stagewise(device).map(|wgsl| (format!("{}, stagewise", self.name), Compiled::new(&wgsl)));
        std::iter::once((self.name.clone(), device.compile(&self.chains))).chain(stagewise)
    }
}

pub static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entries = signals().into_iter();
    #[cfg(feature = "table")]
    let entries = entries.chain(tables());
    #[cfg(feature = "workloads")]
    let entries = entries.chain(workloads());
    entries.collect()
});

fn from<T: Record>() -> PipelineBuilder<u8, u8> {
    Pipeline::untyped(Shape::of::<T>()).rate(240_000.0)
}

/// A map over records whose type and channels both change.
struct Powers;

impl crate::operator::Operator for Powers {
    fn name(&self) -> &str {
        "powers"
    }

    fn plan(&self, _: &Shape) -> Result<crate::operator::Plan> {
        let wgsl = "fn map(x: array<In, C>) -> array<Out, 2> { return array(dot(x[0], x[0]), dot(x[1], x[2])); }";
        Ok(crate::operator::Plan::record(wgsl).output(Shape::of::<f32>().with_channels(2)))
    }
}

fn signals() -> Vec<Entry> {
    let sections = [[0.2, 0.4, 0.2, 1.0, -0.5, 0.3]; 4];
    let positive = || Filter::new("fn keep(x: f32) -> bool { return x > 0.0; }");
    let benchmark = |wgsl| from::<u32>().stage(Map::new::<u32>(wgsl).params(&[8u32]));
    let receiver = from::<Complex>()
        .live_stage("tuner", Shift::new(25_000.0))
        .stage(Band::lowpass(50_000.0).decimate(2))
        .stage(FmDemod::new(40_000.0))
        .stage(Resample::new(2, 5))
        .stage(Iir::new([sections[0]]))
        .stage(Convert::new::<i16>());
    let pipelines = [
        ("no stages", from::<u32>()),
        ("scale", benchmark(include_str!("../../../../../shaders/workload/scale.wgsl"))),
        ("mix", benchmark(include_str!("../../../../../shaders/workload/mix.wgsl"))),
        ("convert, integers", from::<i16>().stage(Convert::new::<u8>())),
        ("convert, floats", from::<u8>().stage(Convert::new::<f32>()).stage(Convert::new::<i16>().scale(0.5))),
        ("magnitude", from::<f32>().stage(Convert::new::<Complex>()).stage(Magnitude::new())),
        ("record", from::<Complex>().channels(3).stage(Powers)),
        ("filter", from::<f32>().stage(positive())),
        ("fir, short", from::<f32>().stage(Fir::new([0.1; 15]))),
        ("fir, long", from::<f32>().stage(Fir::new([0.1; 1001]))),
        ("fir, complex, decimating", from::<Complex>().channels(2).stage(Fir::new([0.1; 127]).decimate(8))),
        ("fir, four in a row", (0..4).fold(from::<f32>(), |stages, _| stages.stage(Fir::new([0.1; 31])))),
        ("fir, complex taps", from::<Complex>().stage(Fir::new([0.1; 300]).imag([0.2; 300]))),
        ("matrix", from::<f32>().channels(40).stage(Matrix::new([[0.1; 40]; 13]))),
        ("matrix, complex", from::<Complex>().channels(4).stage(Matrix::new([[0.1; 4]; 8]).imag([[0.2; 4]; 8]))),
        ("channelize, 4", from::<f32>().stage(Channelize::new(4, [0.1; 30]))),
        ("channelize, 64", from::<Complex>().stage(Channelize::new(64, [0.1; 512]))),
        ("channelize, 100", from::<Complex>().stage(Channelize::new(100, [0.1; 801]))),
        ("iir", from::<f32>().stage(Iir::new(sections))),
        ("iir, complex channels", from::<Complex>().channels(3).stage(Iir::new(sections))),
        ("scan, floats", from::<f32>().stage(Scan::new())),
        ("scan, integers", from::<u32>().stage(Scan::new())),
        ("reduce, sum", from::<Complex>().stage(Reduce::sum(1000))),
        ("reduce, max", from::<f32>().channels(3).stage(Reduce::max(64))),
        ("crc32", from::<u8>().stage(Crc32::new(4096))),
        ("resample", from::<f32>().stage(Resample::new(160, 147))),
        ("shift", from::<Complex>().stage(Shift::new(1000.0))),
        ("fm_demod", from::<Complex>().stage(FmDemod::new(75_000.0))),
        ("fm receiver", receiver),
        ("spectrum, 64", from::<f32>().channels(2).stage(Spectrum::new(64).hop(16))),
        ("spectrum, 2048", from::<Complex>().stage(Spectrum::new(2048).db(true))),
        ("spectrum, 4096", from::<Complex>().stage(Spectrum::new(4096))),
        ("spectrum, 65536", from::<f32>().stage(Spectrum::new(65_536))),
        ("spectrum, mean", from::<f32>().stage(Spectrum::new(1024).average(8))),
        ("spectrum, carried mean", from::<Complex>().stage(Spectrum::new(1024).average(1000))),
        ("log-mel", from::<f32>().stage(Spectrum::new(400).hop(160)).stage(Mel::new(80).db(true))),
        ("fft and ifft, 360", from::<Complex>().channels(2).stage(Fft::new(360).hop(120)).stage(Ifft::new())),
        ("ifft, 16384, carried", from::<Complex>().channels(8193).stage(Ifft::new().size(16_384).hop(512))),
    ];
    let built = |stages: PipelineBuilder<u8, u8>| stages.build().unwrap().chain;
    let mut entries: Vec<_> =
        pipelines.into_iter().map(|(name, stages)| Entry { name: name.into(), chains: vec![built(stages)] }).collect();
    let together = [from::<f32>().stage(positive()), from::<f32>().stage(Spectrum::new(4096))];
    entries.push(Entry { name: "filter beside spectrum".into(), chains: together.map(built).into() });
    entries.push(Entry { name: "graph".into(), chains: vec![graph().fused.chain] });
    entries
}

/// It has every kind of stage that gathers.
fn graph() -> Graph {
    let mut builder = Graph::builder();
    let bytes = builder.source("bytes", Shape::of::<u8>().with_rate(3.0));
    let signal = builder.source("signal", Shape::of::<f32>().with_rate(1.0));
    let sums = builder.stage(signal, Scan::new());
    let in_step = builder.zip([signal, sums]);
    let half = builder.stage(sums, Fir::new([1.0]).decimate(2));
    let restored = builder.stage(half, Resample::new(2, 1));
    let queued = builder.zip([in_step, restored]);
    builder.output("bytes", bytes);
    builder.output("queued", queued);
    builder.build().unwrap()
}

#[cfg(feature = "table")]
fn tables() -> Vec<Entry> {
    use std::time::Duration;

    use crate::table::{Batch, Column, Lookup, Query, Schema, Type, Window};

    let schema = Schema::new([("ts", Type::Timestamp), ("key", Type::String), ("n", Type::I32), ("x", Type::F32)]);
    let rows = || Query::builder(&schema).time("ts");
    let weights = Schema::new([("key", Type::String), ("weight", Type::F32)]);
    let weights = Batch::new(&weights, [Column::from(vec!["a", "b"]), Column::from(vec![1.0f32, 2.0])]).unwrap();
    let maths = ["sqrt(x) + exp(x) + ln(x) AS a", "pow(x, x) + sin(x) + atan2(x, x) AS b", "round(x, 2) / x AS c"];
    let minutes = Window::time(Duration::from_secs(60)).slide(Duration::from_secs(10)).by(["key"]);
    let aggregates = ["count(*) AS rows", "sum(n) AS total", "avg(x) AS mean", "stddev(x) AS spread", "min(x) AS low"];
    let queries = [
        ("filter and map", rows().filter("x > 0 AND key <> 'a'").map(["n * n + 7 AS m", "x * x AS y"])),
        ("maths", rows().map(maths)),
        ("division", rows().map(["n * n // 7 AS m", "hour(ts) AS h", "x % 3 AS y"])),
        ("lookup", rows().lookup(Lookup::new(weights, ["key"])).map(["x * weight AS y"])),
        ("window of time", rows().window(minutes.select(aggregates))),
        ("window of rows", rows().window(Window::rows(1000).by(["n"]).select(["max(x) AS high"]))),
    ];
    let mut entries = Vec::new();
    for (name, query) in queries {
        let query = query.build().unwrap();
        for (precision, pipeline) in [("f64", query.pipeline()), ("f32", query.pipeline_without_f64())] {
            entries.push(Entry { name: format!("query, {name}, {precision}"), chains: vec![pipeline.unwrap().chain] });
        }
    }
    for (precision, doubles) in [("f64", true), ("f32", false)] {
        for (name, pipeline) in crate::table::join_kernels(doubles) {
            entries.push(Entry { name: format!("join, {name}, {precision}"), chains: vec![pipeline.chain] });
        }
    }
    entries
}

#[cfg(feature = "workloads")]
fn workloads() -> impl Iterator<Item = Entry> {
    crate::workloads::suite::applications().map(|application| Entry {
        name: application.name.into(),
        chains: vec![application.case(application.default_size).unwrap().pipeline.chain],
    })
}

/// The files that no GPU's kernel for a pipeline has.
const LEFT_OUT: [&str; 8] = [
    // Only stages are checked against it.
    "kernel/interface.wgsl",
    // They test a device as it is opened.
    "kernel/loop_limit.wgsl",
    "kernel/self_test.wgsl",
    // A software driver's shortcuts.
    "kernel/live.wgsl",
    "kernel/look_subgroup.wgsl",
    "kernel/vectors_in_place.wgsl",
    "kernel/vectors_pairs.wgsl",
    // It stands in for a query's stage on the CPU back end.
    "table/absent.wgsl",
];

/// The shader files whose first line is in none of these kernels. Assembly renames much, but keeps comments.
fn missing_from(entries: &[Entry]) -> Vec<String> {
    let mut texts = Vec::new();
    for entry @ Entry { chains, .. } in entries {
        texts.extend(entry.stagewise(WIDE));
        texts.extend([WIDE, COPIED].map(|device| device.wgsl(chains)));
        texts.extend(chains.iter().flat_map(|chain| &chain.stages).map(|stage| stage.wgsl.source.clone()));
    }
    let has_both = cfg!(all(feature = "table", feature = "workloads"));
    let folders = if has_both { &["kernel", "operator", "table", "join", "workload"][..] } else { &["operator"] };
    let mut first_lines = Vec::new();
    let mut missing = Vec::new();
    for folder in folders {
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders").join(folder)).unwrap() {
            let file = file.unwrap();
            let name = format!("{folder}/{}", file.file_name().display());
            let first_line = fs::read_to_string(file.path()).unwrap().lines().next().unwrap().to_string();
            assert!(!first_lines.contains(&first_line), "{name} needs a first line that no other shader has");
            if !LEFT_OUT.contains(&&*name) && !texts.iter().any(|text| text.contains(&first_line)) {
                missing.push(name);
            }
            first_lines.push(first_line);
        }
    }
    missing
}

#[test]
fn every_built_in_shader_is_in_some_kernel() {
    let missing = missing_from(&CATALOGUE);
    assert!(missing.is_empty(), "add pipelines that use these to the catalogue: {missing:#?}");
    assert!(missing_from(&CATALOGUE[..3]).contains(&"operator/fir.wgsl".into()));
}
