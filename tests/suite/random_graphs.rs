//! Random graphs on random rings. Every value stays a small whole number, so the textbook definitions must be met bit
//! for bit, however the sources are cut, and across switches of mode and a snapshot.

use bytemuck::cast_slice;
use fastrand::Rng;
use ringmill::operator::{Convert, Filter, Fir, Iir, Map, Operator, Reduce, Scan};
use ringmill::{Backend, GpuKind, Graph, GraphBuilder, Mode, Node, Options, Shape};

use crate::graphs::Repeat;
use crate::reference::{fir, grouped, per_channel, running, sosfilt};
use crate::setups::{options, random_ring, seeds};

on_every_backend!(any_graph_meets_its_definition);

/// A node, and all that it should give.
#[derive(Clone)]
struct Stream {
    node: Node,
    channels: usize,
    /// Its records for twelve of the slowest source's, and the filter that it has last passed.
    pace: (usize, usize),
    values: Vec<f64>,
}

struct Case {
    rng: Rng,
    builder: GraphBuilder,
    streams: Vec<Stream>,
    may_keep_state: bool,
    /// Where a stage filters or groups, all sources stop with the first that ends.
    do_sources_end_together: bool,
}

impl Case {
    fn add(
        &mut self,
        from: &Stream,
        operator: impl Operator + 'static,
        definition: impl Fn(&[f64]) -> Vec<f64>,
    ) -> Stream {
        let node = self.builder.stage(from.node, operator);
        Stream { node, values: per_channel(&from.values, from.channels, definition), ..from.clone() }
    }

    /// Keeps sums from outgrowing the whole numbers of f32.
    fn shrink(&mut self, from: &Stream) -> Stream {
        let wgsl = "fn map(x: f32) -> f32 { return f32(i32(x) & 7); }";
        let map = Map::new::<f32>(wgsl).twin(|x: f32| (x as i32 & 7) as f32);
        self.add(from, map, |x| x.iter().map(|&x| f64::from(x as i32 & 7)).collect())
    }

    fn stage(&mut self, from: Stream) -> Stream {
        let from = if from.values.iter().any(|x| x.abs() > 100.0) { self.shrink(&from) } else { from };
        let (rate, filter) = from.pace;
        let factor = Some(self.rng.usize(1..4)).filter(|factor| rate % factor == 0).unwrap_or(1);
        let slower = (rate / factor, filter);
        match self.rng.u32(..10) {
            0 if self.may_keep_state => self.add(&from, Scan::new(), |x| running(x, |a, b| a + b)),
            1 if self.may_keep_state => {
                let section = [[2.0, -1.0, 3.0, 1.0, 0.0, 1.0]];
                self.add(&from, Iir::new(section), |x| sosfilt(&section, x, |value| value))
            }
            2 if self.may_keep_state && self.do_sources_end_together => {
                let sums = self.add(&from, Reduce::sum(factor), |x| grouped(x, factor, |a, b| a + b));
                Stream { pace: slower, ..sums }
            }
            3 if self.do_sources_end_together && from.channels == 1 => {
                let filter = Filter::new("fn keep(x: f32) -> bool { return x != 2.0; }").twin(|x: f32| x != 2.0);
                let kept = self.add(&from, filter, |x| x.iter().copied().filter(|&x| x != 2.0).collect());
                Stream { pace: (12, self.streams.len()), ..kept }
            }
            4 => self.add(&from, Convert::new::<f32>().offset(3.0), |x| x.iter().map(|x| x + 3.0).collect()),
            5 if rate < 36 => self.repeat(&from, factor, 0),
            6 if self.may_keep_state => self.repeat(&from, 1, 37),
            _ => self.fir(&from, factor),
        }
    }

    fn repeat(&mut self, from: &Stream, times: usize, skipped: usize) -> Stream {
        let repeated = |x: &[f64]| x.iter().skip(skipped).flat_map(|&x| vec![x; times]).collect();
        Stream { pace: (from.pace.0 * times, from.pace.1), ..self.add(from, Repeat { times, skipped }, repeated) }
    }

    fn fir(&mut self, from: &Stream, factor: usize) -> Stream {
        let taps: Vec<f32> = (0..[1, 2, 7, 40][self.rng.usize(..4)]).map(|_| self.rng.i8(-3..=3).into()).collect();
        let filtered = self.add(from, Fir::new(&taps[..]).decimate(factor), |x| fir(&taps, factor, x));
        Stream { pace: (from.pace.0 / factor, from.pace.1), ..filtered }
    }

    fn zip(&mut self, first: Stream) -> Stream {
        let alike: Vec<_> = self.streams.iter().filter(|other| other.pace == first.pace).collect();
        let mut inputs = vec![&first];
        inputs.extend((0..self.rng.usize(1..3)).map(|_| alike[self.rng.usize(..alike.len())]));
        let records = inputs.iter().map(|input| input.values.len() / input.channels).min().unwrap();
        let record = |index: usize| inputs.iter().flat_map(move |x| &x.values[index * x.channels..][..x.channels]);
        Stream {
            node: self.builder.zip(inputs.iter().map(|input| input.node)),
            channels: inputs.iter().map(|input| input.channels).sum(),
            pace: first.pace,
            values: (0..records).flat_map(record).copied().collect(),
        }
    }

    /// Prefers the newest.
    fn pick(&mut self) -> Stream {
        let count = self.streams.len();
        self.streams[self.rng.usize(..count).max(self.rng.usize(..count))].clone()
    }
}

/// Each source's samples, and the number of them in one of its records and in one record of the slowest.
type Sources = Vec<(Vec<f32>, usize, usize)>;

fn random_graph(seed: u64) -> (Graph, Sources, Vec<Vec<f32>>) {
    let mut rng = Rng::with_seed(seed);
    let do_sources_end_together = rng.bool();
    let mut case = Case {
        may_keep_state: rng.bool(),
        do_sources_end_together,
        builder: Graph::builder(),
        streams: Vec::new(),
        rng: rng.fork(),
    };
    let mut sources = Sources::new();
    for index in 0..[1, 1, 2, 3][rng.usize(..4)] {
        let channels = [1, 1, 2, 3][rng.usize(..4)];
        let speed = if index == 0 { 1 } else { rng.usize(1..4) };
        let records = 1501 * speed + if do_sources_end_together { 0 } else { rng.usize(..3) * rng.usize(..200) };
        let samples: Vec<f32> = (0..records * channels).map(|_| rng.u8(..8).into()).collect();
        let shape = Shape::of::<f32>().with_channels(channels).with_rate(100.0 * speed as f64);
        let node = case.builder.source(format!("{index}"), shape);
        case.streams.push(Stream { node, channels, pace: (12 * speed, 0), values: crate::reference::widen(&samples) });
        sources.push((samples, channels, channels * speed));
    }
    for _ in 0..rng.usize(3..9) {
        let from = case.pick();
        let stream = if rng.u8(..3) == 0 && from.channels < 6 { case.zip(from) } else { case.stage(from) };
        case.streams.push(stream);
    }
    let mut outputs = vec![case.streams.last().unwrap().clone()];
    outputs.extend((0..rng.usize(..3)).map(|_| case.pick()));
    for (index, output) in outputs.iter().enumerate() {
        case.builder.output(format!("{index}"), output.node);
    }
    let expected = outputs.iter().map(|output| output.values.iter().map(|&x| x as f32).collect()).collect();
    (case.builder.build().unwrap(), sources, expected)
}

/// In mid-stream, the second options go on from a snapshot.
fn run(
    graph: &Graph,
    sources: &Sources,
    [first, second]: [&Options; 2],
    rng: &mut Rng,
) -> ringmill::Result<Vec<Vec<u8>>> {
    let mut outputs = vec![Vec::new(); graph.outputs().len()];
    let mut sink = |output: usize, bytes: &[u8]| {
        outputs[output].extend_from_slice(bytes);
        Ok(())
    };
    let mut engine = first.open_graph(graph)?;
    let mut sent = vec![0; sources.len()];
    let middle = rng.usize(..1500);
    for is_first_part in [true, false] {
        let ends = sources.iter().map(|(samples, _, step)| if is_first_part { middle * step } else { samples.len() });
        let ends: Vec<_> = ends.collect();
        while sent != ends {
            let mut batches = Vec::new();
            for (((samples, channels, _), sent), &end) in sources.iter().zip(&mut sent).zip(&ends) {
                let longest = [0, 1, 7, 100, 300, 4000][rng.usize(..6)];
                let batch = &samples[*sent..end.min(*sent + channels * rng.usize(..=longest))];
                *sent += batch.len();
                batches.push(cast_slice(batch));
            }
            engine.feed(&batches, &mut sink)?;
            if rng.u8(..4) == 0 {
                engine.control().set_mode(Mode::ALL[rng.usize(..2)])?;
            }
            for source in (0..sources.len()).filter(|&source| sent[source] == sources[source].0.len() && rng.bool()) {
                engine.end_source(source)?;
            }
        }
        if is_first_part {
            engine.drain(&mut sink)?;
            let snapshot = engine.snapshot()?;
            drop(engine);
            engine = second.restore_graph(graph, &snapshot)?;
        }
    }
    let rest = engine.finish()?;
    (0..graph.outputs().len()).try_for_each(|output| sink(output, rest.bytes(output)))?;
    Ok(outputs)
}

fn any_graph_meets_its_definition(backend: Backend) {
    for seed in seeds(if backend == Backend::Cpu { 150 } else { 20 }) {
        let (graph, sources, expected) = random_graph(seed);
        let mut rng = Rng::with_seed(seed);
        let own = if backend == Backend::Gpu && seed % 3 == 0 {
            options(backend).like(GpuKind::Desktop).threads(16).slot_bytes(1024).mode(Mode::PerBatch)
        } else {
            random_ring(backend, &mut rng)
        };
        let mut both = [&own, &random_ring(Backend::Cpu, &mut rng)];
        rng.shuffle(&mut both);
        let outputs = run(&graph, &sources, both, &mut rng);
        let outputs = outputs.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{graph:?} on {both:?}"));
        let streams: Vec<&[u8]> = sources.iter().map(|(samples, ..)| cast_slice(samples)).collect();
        let evaluated = graph.evaluate(&streams).unwrap();
        for (index, expected) in expected.iter().enumerate() {
            assert!(evaluated.get::<f32>(&format!("{index}")).unwrap() == expected, "seed {seed}: {graph:?}");
            let output: Vec<f32> = bytemuck::pod_collect_to_vec(&outputs[index]);
            assert!(output == *expected, "seed {seed}, output {index}: {graph:?} on {both:?}");
        }
    }
}
