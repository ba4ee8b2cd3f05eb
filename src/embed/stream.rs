//! A graph's engine as two halves, whose calls all end soon, so that their caller can look for Ctrl-C in between.

use std::collections::VecDeque;
use std::time::Duration;

use crate::error::error;
use crate::pipeline::{Interleaver, Splitter};
use crate::{Consumer, Control, Graph, Options, Producer, Received, Result, Snapshot};

/// The bytes of each of a graph's outputs.
pub type Results = Vec<Vec<u8>>;

/// Opens an engine, which goes on from the snapshot if there is one.
pub fn open_halves(graph: &Graph, options: &Options, snapshot: Option<&Snapshot>) -> Result<(Sender, Receiver)> {
    let engine = snapshot.map_or_else(|| options.open_graph(graph), |saved| options.restore_graph(graph, saved))?;
    let (engine, interleaver, splitter) = engine.into_parts();
    let (producer, consumer) = engine.split();
    let receiver = Receiver {
        consumer,
        splitter: graph.pipeline().is_none().then_some(splitter),
        fused: Vec::new(),
        open: vec![Vec::new(); graph.outputs().count()],
        held: VecDeque::new(),
        held_bytes: 0,
    };
    Ok((Sender { producer: Some(producer), interleaver }, receiver))
}

/// The records of each source that came before a snapshot.
pub fn records_before(graph: &Graph, snapshot: Option<&Snapshot>) -> Vec<u64> {
    let steps = snapshot.map_or(0, Snapshot::records);
    graph.step_records().iter().map(|&records| steps.saturating_mul(records as u64)).collect()
}

/// The half that batches go into.
pub struct Sender {
    /// Present until the input has ended.
    producer: Option<Producer<u8>>,
    interleaver: Interleaver,
}

fn open_producer(producer: &mut Option<Producer<u8>>) -> Result<&mut Producer<u8>> {
    producer.as_mut().ok_or_else(|| error!(Closed, "the stream's input has ended: open another engine"))
}

impl Sender {
    /// Begins a batch, which has whole records of each source.
    #[inline]
    pub fn begin<'a>(&'a mut self, sources: &[&'a [u8]]) -> Result<Sending<'a>> {
        let producer = open_producer(&mut self.producer)?;
        Ok(Sending { producer, rest: Some(self.interleaver.interleave(sources)?) })
    }

    /// Begins a batch of what was waiting for other sources, if anything was. [`Self::end`] must follow it.
    pub fn begin_last(&mut self) -> Result<Option<Sending<'_>>> {
        let Some(producer) = &mut self.producer else { return Ok(None) };
        let last = self.interleaver.finish()?;
        Ok((!last.is_empty()).then_some(Sending { producer, rest: Some(last) }))
    }

    /// Says that the source with this index has no more, so that the others need not wait for it.
    pub fn end_source(&mut self, source: usize) -> Result<()> {
        open_producer(&mut self.producer)?;
        self.interleaver.end(source);
        Ok(())
    }

    /// Ends the input. The receiver gets every result, and then what the stages were holding back.
    /// The first call gives the records of each source that came after another's end, and so were not used.
    pub fn end(&mut self) -> Vec<u64> {
        self.producer.take().map_or(Vec::new(), |_| self.interleaver.unused().collect())
    }

    /// The stream's state. The receiver must be owed nothing.
    pub fn snapshot(&mut self, receiver: &Receiver) -> Result<Snapshot> {
        let producer = open_producer(&mut self.producer)?;
        self.interleaver.check_is_level()?;
        producer.snapshot_beside(&receiver.consumer)
    }
}

/// A batch on its way into the ring. If it is dropped before all of it is sent, the stream has to be abandoned.
pub struct Sending<'a> {
    producer: &'a mut Producer<u8>,
    rest: Option<&'a [u8]>,
}

impl Sending<'_> {
    /// How many bytes are still to go.
    #[inline]
    pub fn bytes_left(&self) -> usize {
        self.rest.map_or(0, <[u8]>::len)
    }

    /// Whether the whole batch is on its way.
    #[inline]
    pub fn is_sent(&self) -> bool {
        self.rest.is_none()
    }

    /// Sends some more, and says whether there was room. `is_awaited` says that this thread will wait for the result.
    #[inline]
    pub fn advance(&mut self, is_awaited: bool) -> Result<bool> {
        let has_room = self.producer.has_room()?;
        if has_room {
            self.rest = self.rest.and_then(|rest| self.producer.send_some(rest, is_awaited));
        }
        Ok(has_room)
    }
}

/// The half that results come out of.
pub struct Receiver {
    consumer: Consumer<u8>,
    /// Is not needed with one source and one output.
    splitter: Option<Splitter>,
    /// The results on their way from the ring to the splitter.
    fused: Vec<u8>,
    /// The results that come after those held.
    open: Results,
    /// The results of whole batches, oldest first.
    held: VecDeque<Results>,
    held_bytes: usize,
}

/// An empty result takes memory too.
fn bytes_of(results: &Results) -> usize {
    results.iter().map(|bytes| bytes.capacity() + size_of_val(bytes)).sum()
}

impl Receiver {
    /// The engine's counters and mode.
    pub fn control(&self) -> &Control {
        self.consumer.control()
    }

    /// Whether anything that was sent is still in the ring.
    #[inline]
    pub fn is_owed_results(&self) -> bool {
        self.consumer.is_owed_results()
    }

    /// The memory that the results of whole batches take.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Makes room for the results of a batch of this many bytes, so that they need not move as they grow.
    pub fn expect(&mut self, batch_bytes: usize) {
        if let [only] = &mut self.open[..] {
            // There may be far fewer, so a lack of memory is not yet an error.
            let _ = only.try_reserve(self.consumer.control().result_bytes_at_most(batch_bytes));
        }
    }

    /// Takes the next results from the ring, and says whether they end a batch.
    #[inline]
    pub fn receive(&mut self, timeout: Duration) -> Result<Received<bool>> {
        let Some(splitter) = &mut self.splitter else { return self.consumer.append_some(&mut self.open[0], timeout) };
        self.fused.clear();
        let received = self.consumer.append_some(&mut self.fused, timeout)?;
        splitter.split(&self.fused, |output, bytes| {
            self.open[output].extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(received)
    }

    /// The same, but each batch's result is held apart for [`Self::take_batch`].
    pub fn receive_batches(&mut self, timeout: Duration) -> Result<Received<bool>> {
        let received = self.receive(timeout)?;
        if received == Received::Ready(true) {
            let results: Results = self.open.iter_mut().map(std::mem::take).collect();
            self.held_bytes += bytes_of(&results);
            self.held.push_back(results);
        }
        Ok(received)
    }

    /// The result of the oldest whole batch.
    pub fn take_batch(&mut self) -> Option<Results> {
        self.held.pop_front().inspect(|results| self.held_bytes -= bytes_of(results))
    }

    /// All results so far, joined. The caller must empty each.
    #[inline]
    pub fn take_all(&mut self) -> &mut [Vec<u8>] {
        if let Some(mut joined) = self.held.pop_front() {
            for later in self.held.drain(..).chain([std::mem::take(&mut self.open)]) {
                joined.iter_mut().zip(&later).for_each(|(all, more)| all.extend_from_slice(more));
            }
            self.open = joined;
            self.held_bytes = 0;
        }
        &mut self.open
    }
}

/// Ends a stream whose caller has given up in the middle of a batch.
pub fn abandon(control: &Control) {
    control.fail(error!(
        Closed,
        "a call was interrupted in the middle of a batch, so the stream has ended: open another engine"
    ));
}
