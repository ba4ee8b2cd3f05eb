//! Graphs in the library: narrow and composite samples, queues, sources that end apart, live stages and mistakes.

use bytemuck::cast_slice;
use ringmill::operator::{Call, Convert, Fft, Filter, Fir, Ifft, Operator, Plan, Scan, Window};
use ringmill::{Backend, ErrorKind, Graph, GraphBuilder, Node, Record, Shape, Snapshot};

use crate::setups::{cramped, matrix, options};

on_every_backend!(
    samples_of_every_width_pass_through_sources_queues_and_outputs,
    a_signal_is_joined_with_its_own_inverse_transform,
    a_live_stage_on_one_branch_leaves_the_other_alone,
    a_stored_snapshot_of_a_graph_restores,
);

/// Gives each record so many times, after leaving out the first ones.
pub struct Repeat {
    pub times: usize,
    pub skipped: usize,
}

impl Operator for Repeat {
    fn name(&self) -> &str {
        "repeat"
    }

    fn plan(&self, input: &Shape) -> ringmill::Result<Plan> {
        let Self { times, skipped } = *self;
        let wgsl = format!(
            "fn process(slot: Slot) -> u32 {{
                let records = max(slot.records * {times}u, slot.due) - slot.due;
                for (var i = slot.thread; i < records * CHANNELS; i += THREADS) {{
                    output(i, input(i32((i / CHANNELS + slot.due) / {times}u * CHANNELS + i % CHANNELS)));
                }}
                return records;
            }}"
        );
        let channels = input.channels();
        let bytes = input.record_bytes();
        let plan = Plan::workgroup(&wgsl, move |load| load.strides(load.records * times * channels));
        Ok(plan.fixed_rate(times, 1, skipped).settings(&[times as u32]).twin(move |call: Call<u8, u8>| {
            let records = (call.records * times).saturating_sub(call.due);
            for (i, record) in call.output.chunks_exact_mut(bytes).take(records).enumerate() {
                record.copy_from_slice(&call.input[(i + call.due) / times * bytes..][..bytes]);
            }
            records
        }))
    }
}

/// A source, and a zip of it with itself three records later.
fn add_lagging<T: Record>(builder: &mut GraphBuilder, name: &str, rate: f64) {
    let source = builder.source(name, Shape::of::<T>().with_rate(rate));
    let later = builder.stage(source, Repeat { times: 1, skipped: 3 });
    let pairs = builder.zip([source, later]);
    builder.output(name, pairs);
}

fn lagging<T: Copy>(stream: &[T]) -> Vec<T> {
    stream.windows(4).flat_map(|four| [four[0], four[3]]).collect()
}

fn samples_of_every_width_pass_through_sources_queues_and_outputs(backend: Backend) {
    let mut builder = Graph::builder();
    add_lagging::<u8>(&mut builder, "bytes", 7.0);
    add_lagging::<i16>(&mut builder, "shorts", 3.0);
    add_lagging::<[f32; 3]>(&mut builder, "points", 1.0);
    let graph = builder.build().unwrap();
    let bytes: Vec<u8> = (0..2105).map(|i| (i * 37) as u8).collect();
    let shorts: Vec<i16> = (0..1001).map(|i| (i * 9973) as i16).collect();
    let points: Vec<[f32; 3]> = (0..250).map(|i| [i as f32, -0.5, 1e9]).collect();
    for options in matrix(backend).into_iter().step_by(3) {
        let mut engine = options.open_graph(&graph).unwrap();
        let first = engine.process(&[&bytes, cast_slice(&shorts), cast_slice(&points)]).unwrap();
        let rest = engine.finish().unwrap();
        assert_eq!([first.get::<u8>("bytes").unwrap(), rest.get("bytes").unwrap()].concat(), lagging(&bytes));
        assert_eq!([first.get::<i16>("shorts").unwrap(), rest.get("shorts").unwrap()].concat(), lagging(&shorts));
        assert_eq!([first.get::<[f32; 3]>("points").unwrap(), rest.get("points").unwrap()].concat(), lagging(&points));
        assert_eq!(rest.unused().count(), 0);
    }
}

fn a_signal_is_joined_with_its_own_inverse_transform(backend: Backend) {
    let mut builder = Graph::builder();
    let dry = builder.source("input", Shape::of::<f32>());
    let bins = builder.stage(dry, Fft::new(60).hop(30).window(Window::Hann));
    let wet = builder.stage(bins, Ifft::new());
    let both = builder.zip([dry, wet]);
    builder.output("both", both);
    let graph = builder.build().unwrap();
    let signal: Vec<f32> = (0..3000).map(|i| (i as f32 * 0.37).sin()).collect();
    let mut engine = cramped(backend).open(graph.pipeline().unwrap()).unwrap();
    let mut output = Vec::new();
    signal.chunks(77).for_each(|batch| engine.process_into(cast_slice(batch), &mut output).unwrap());
    let pairs: Vec<[f32; 2]> = bytemuck::pod_collect_to_vec(&output);
    assert_eq!(pairs.len(), 2970);
    assert!(pairs.iter().zip(&signal).all(|(pair, &sample)| pair[0] == sample));
    // Only one frame covers the first hop.
    assert!(pairs[30..].iter().all(|[dry, wet]| (dry - wet).abs() < 1e-5));
}

fn a_live_stage_on_one_branch_leaves_the_other_alone(backend: Backend) {
    let mut builder = Graph::builder();
    let input = builder.source("input", Shape::of::<f32>());
    let gain = builder.live_stage(input, "gain", Fir::new([2.0]));
    let sums = builder.stage(input, Fir::new([1.0, 1.0]));
    builder.output("gain", gain);
    builder.output("sums", sums);
    let mut engine = cramped(backend).open_graph(&builder.build().unwrap()).unwrap();
    assert_eq!(engine.control().info().lanes, 3);
    assert_eq!(engine.process(&[cast_slice(&[1f32, 2.0])]).unwrap().get::<f32>("gain").unwrap(), [2.0, 4.0]);
    engine.control().retune("gain", &Fir::new([10.0])).unwrap();
    let outputs = engine.process(&[cast_slice(&[3f32])]).unwrap();
    assert_eq!(outputs.get::<f32>("gain").unwrap(), [30.0]);
    assert_eq!(outputs.get::<f32>("sums").unwrap(), [5.0]);
}

/// It has every kind of stage that the engine adds.
fn stored_graph() -> Graph {
    let mut builder = Graph::builder();
    let slow = builder.source("slow", Shape::of::<i16>().with_rate(1.0));
    let fast = builder.source("fast", Shape::of::<f32>().with_rate(2.0));
    let slow = builder.stage(slow, Convert::new::<f32>());
    let sums = builder.stage(slow, Scan::new());
    let shifted = builder.stage(slow, Convert::new::<f32>().offset(1.0));
    let half = builder.stage(fast, Fir::new([1.0, 1.0]).decimate(2));
    let later = builder.stage(half, Repeat { times: 1, skipped: 2 });
    let in_step = builder.zip([shifted, half]);
    let queued = builder.zip([sums, later]);
    builder.output("in step", in_step);
    builder.output("queued", queued);
    builder.build().unwrap()
}

fn a_stored_snapshot_of_a_graph_restores(backend: Backend) {
    let mut engine = options(backend).open_graph(&stored_graph()).unwrap();
    engine.process(&[cast_slice(&[1i16, 2, 3]), cast_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])]).unwrap();
    let stored = Snapshot::from_bytes(include_bytes!("../fixtures/snapshot-format-1/graph.bin")).unwrap();
    for snapshot in [engine.snapshot().unwrap(), stored] {
        let mut engine = options(backend).restore_graph(&stored_graph(), &snapshot).unwrap();
        let outputs = engine.process(&[cast_slice(&[4i16, 5]), cast_slice(&[7f32, 8.0, 9.0, 10.0])]).unwrap();
        assert_eq!(outputs.get::<f32>("in step").unwrap(), [5.0, 13.0, 6.0, 17.0]);
        assert_eq!(outputs.get::<f32>("queued").unwrap(), [3.0, 13.0, 6.0, 17.0]);
    }
}

fn positive() -> Filter {
    Filter::new("fn keep(x: f32) -> bool { return x > 0.0; }").twin(|x: f32| x > 0.0)
}

#[test]
fn records_past_the_end_of_the_source_that_they_are_joined_with_are_counted() {
    let mut builder = Graph::builder();
    let sources = ["long", "short"].map(|name| builder.source(name, Shape::of::<f32>()));
    let both = builder.zip(sources);
    builder.output("both", both);
    let outputs = builder.build().unwrap().evaluate(&[cast_slice(&[1f32, 2.0, 3.0]), cast_slice(&[9f32])]).unwrap();
    assert_eq!(outputs.get::<f32>("both").unwrap(), [1.0, 9.0]);
    assert_eq!(outputs.unused().collect::<Vec<_>>(), [("long", 2)]);
}

#[test]
fn a_filter_never_sees_records_that_its_source_did_not_have() {
    let mut builder = Graph::builder();
    let [long, short] = ["long", "short"].map(|name| builder.source(name, Shape::of::<f32>()));
    let raised = builder.stage(short, Convert::new::<f32>().offset(1.0));
    let kept = builder.stage(raised, positive());
    builder.output("long", long);
    builder.output("kept", kept);
    let outputs = builder.build().unwrap().evaluate(&[cast_slice(&[1f32, 2.0, 3.0]), cast_slice(&[9f32])]).unwrap();
    assert_eq!(outputs.get::<f32>("kept").unwrap(), [10.0]);
    assert_eq!(outputs.unused().collect::<Vec<_>>(), [("long", 2)]);
}

#[test]
fn a_wrong_call_takes_nothing() {
    let mut engine = options(Backend::Cpu).open_graph(&stored_graph()).unwrap();
    let slow = cast_slice(&[1i16]);
    assert!(engine.process(&[slow]).unwrap_err().to_string().contains("has 2 sources"));
    assert!(engine.process(&[slow, &[0; 3]]).unwrap_err().to_string().contains("mid-record"));
    assert!(engine.end_source(2).is_err());
    engine.snapshot().unwrap();
    engine.process(&[slow, &[]]).unwrap();
    assert!(engine.snapshot().unwrap_err().to_string().contains("1 records of \"slow\" are waiting"));
    engine.end_source(0).unwrap();
    assert!(engine.process(&[slow, &[]]).unwrap_err().to_string().contains("\"slow\" has ended"));
    let outputs = engine.process(&[&[], cast_slice(&[5f32, 6.0])]).unwrap();
    assert_eq!(outputs.get::<f32>("in step").unwrap(), [2.0, 5.0]);
    assert!(outputs.get::<u32>("queued").unwrap_err().to_string().contains("is f32"));
    assert!(outputs.get::<f32>("queue").unwrap_err().to_string().contains("\"queued\""));
}

#[test]
fn a_join_that_cannot_work_names_its_stage_and_the_cause() {
    type Branch = fn(&mut GraphBuilder, Node) -> Node;
    let mistakes: [(Branch, &str); 4] = [
        (|builder, input| builder.stage(input, Fir::new([1.0]).decimate(2)), "at 100 Hz and its input 2 at 50 Hz"),
        (|builder, input| builder.stage(input, Convert::new::<i16>()), "input 2 is i16"),
        (|builder, input| builder.stage(input, positive()), "depends on the data"),
        (
            |builder, input| {
                builder.stage(input, Scan::new());
                Graph::builder().source("other", Shape::of::<f32>())
            },
            "another graph",
        ),
    ];
    for (branch, cause) in mistakes {
        let mut builder = Graph::builder();
        let input = builder.source("input", Shape::of::<f32>().with_rate(100.0));
        let other = branch(&mut builder, input);
        builder.zip([input, other]);
        builder.output("input", input);
        let error = builder.build().unwrap_err();
        assert_eq!((error.kind(), error.stage()), (ErrorKind::Pipeline, Some(1)));
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn sources_need_names_of_their_own_and_rates_in_proportion() {
    let refusal = |names: [&str; 3], rates: [Option<f64>; 3]| {
        let mut builder = Graph::builder();
        for (name, rate) in names.into_iter().zip(rates) {
            let source = builder.source(name, Shape::of::<f32>().with_rate(rate));
            builder.output(format!("{source:?}"), source);
        }
        builder.build().unwrap_err().to_string()
    };
    assert!(refusal(["a", "b", "a"], [None; 3]).contains("two sources are named \"a\""));
    assert!(refusal(["a", "b", "c"], [Some(1.0), Some(2.0), None]).contains("\"c\" has none"));
    assert!(refusal(["a", "b", "c"], [Some(1.0), Some(1.0), Some(1.000_001)]).contains("proportion"));
    assert!(Graph::builder().build().unwrap_err().to_string().contains("no source"));
}
