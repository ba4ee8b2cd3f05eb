//! Batches in and results out, for any number of sources and outputs.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use ringmill::{GraphEngine, Outputs};

use crate::arguments::{items, null, ringmill_span};
use crate::engine::{Handle, Kind, port, ringmill_engine};
use crate::side::{Side, Words};
use crate::status::{Failure, RINGMILL_OK, Result, guarded, ringmill_status};
use crate::stream::finished;

static WORDS: Words = Words { name: "this engine", is_lent: "", is_not_lent: "" };

/// It has one side, and lends nothing in place.
pub struct Graph(Side<Running>);

struct Running {
    engine: Option<GraphEngine>,
    /// The results that C is lent.
    outputs: Option<Outputs>,
}

impl Graph {
    pub fn new(engine: GraphEngine) -> Self {
        Self(Side::new(Running { engine: Some(engine), outputs: None }, &WORDS))
    }

    pub fn check_idle(&self) -> Result<()> {
        self.0.check_idle()
    }
}

impl Running {
    fn keep(&mut self, outputs: Outputs, results: &mut [ringmill_span]) -> Result {
        let outputs = self.outputs.insert(outputs);
        for (index, result) in results.iter_mut().enumerate() {
            *result = ringmill_span::of(outputs.bytes(index));
        }
        Ok(RINGMILL_OK)
    }
}

/// # Safety
/// `results` is null, or has room for `count` spans that nothing else uses for `'a`.
unsafe fn empty_results<'a>(
    engine: &ringmill_engine,
    results: *mut ringmill_span,
    count: usize,
) -> Result<&'a mut [ringmill_span]> {
    let outputs = engine.outputs.len();
    if count != outputs {
        return Err(Failure::usage(format!(
            "`result_count` is {count}: give one span for each output, {outputs} in all"
        )));
    }
    if results.is_null() {
        return Err(null("results"));
    }
    // SAFETY: The caller vouches for the room.
    let results = unsafe { std::slice::from_raw_parts_mut(results.cast::<MaybeUninit<ringmill_span>>(), count) };
    results.fill(MaybeUninit::new(ringmill_span::of(&[])));
    // SAFETY: They have all just been written.
    Ok(unsafe { results.assume_init_mut() })
}

/// Both sides. Like ringmill_process(), for any pipeline: it takes a batch for each source, and gives a result for
/// each output. The batches may differ in length, and records that cannot be sent yet wait in the engine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_process_graph(
    engine: Handle,
    batches: *const ringmill_span,
    batch_count: usize,
    results: *mut ringmill_span,
    result_count: usize,
) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        let sources = engine.sources.len();
        if batch_count != sources {
            let message = format!("`batch_count` is {batch_count}: give one span for each source, {sources} in all");
            return Err(Failure::usage(message));
        }
        // SAFETY: `batches` is null or has that many spans, and the same holds for the bytes of each.
        let batches = unsafe {
            let spans = items(batches, batch_count, "batches")?;
            spans.iter().map(|span| items(span.data.cast(), span.bytes, "data")).collect::<Result<Vec<&[u8]>>>()?
        };
        // SAFETY: `results` is null or has that room. It may be `batches`, whose spans are no longer borrowed.
        let results = unsafe { empty_results(engine, results, result_count) }?;
        match &engine.kind {
            Kind::Stream(stream) => stream.process(engine, batches[0], &mut results[0]),
            Kind::Graph(graph) => {
                let mut running = graph.0.enter()?;
                let outputs = running.engine.as_mut().ok_or_else(finished)?.process(&batches);
                running.keep(outputs.map_err(|error| engine.locate(error))?, results)
            }
        }
    })
}

/// Both sides. Says that the source with this index has no more records, so that the others need not wait for it.
/// Once every source has ended, call ringmill_finish_graph().
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_end_source(engine: Handle, index: usize) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        port(&engine.sources, index, "source")?;
        match &engine.kind {
            Kind::Stream(stream) => stream.finish(),
            Kind::Graph(graph) => {
                graph.0.enter()?.engine.as_mut().ok_or_else(finished)?.end_source(index)?;
                Ok(RINGMILL_OK)
            }
        }
    })
}

/// Both sides. Ends the stream of any pipeline, and waits for all that is left of each output. The results are valid
/// until the next call on the output side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_finish_graph(
    engine: Handle,
    results: *mut ringmill_span,
    result_count: usize,
) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        // SAFETY: `results` is null or has that room.
        let results = unsafe { empty_results(engine, results, result_count) }?;
        match &engine.kind {
            Kind::Stream(stream) => stream.drain(engine, &mut results[0]),
            Kind::Graph(graph) => {
                let mut running = graph.0.enter()?;
                let Some(whole) = running.engine.take() else { return Ok(RINGMILL_OK) };
                let outputs = whole.finish().map_err(|error| engine.locate(error))?;
                for (name, records) in outputs.unused() {
                    let named = engine.sources.iter().filter(|source| source.name.to_str() == Ok(name));
                    named.for_each(|source| source.unused_records.store(records, Relaxed));
                }
                running.keep(outputs, results)
            }
        }
    })
}
