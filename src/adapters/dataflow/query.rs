//! A query as an operator, with Timely's time as its clock.

use std::collections::VecDeque;

use timely::dataflow::StreamVec;
use timely::dataflow::operators::vec::Map;

use super::exchange::exchange;
use super::operator::{Job, attach};
use super::sources::{Input, merged};
use crate::Result;
use crate::error::ensure;
use crate::table::{Batch, Event, Schema, Stream};

/// Operators on batches of rows. Timely's timestamps are event times: nanoseconds since 1970 began in UTC.
pub trait Rows<'scope>: Sized {
    /// Sends each row to the worker that its values in these columns choose, or with no columns to the first worker.
    /// A batch of another schema stays where it is, for a query to refuse.
    fn exchange_by(self, schema: &Schema, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self>;

    /// Runs this worker's rows through its stream of a [`Query`](crate::table::Query).
    ///
    /// A batch's timestamp takes the place of the greatest time of earlier rows: a row is late if it is more than the
    /// query's lateness before that. A window closes when the frontier reaches its end plus the lateness, and its
    /// results come at the instant before. Errors are as in [`Process::process`](super::Process::process).
    fn query(self, stream: Stream) -> StreamVec<'scope, i64, Result<Event>>;
}

impl<'scope> Rows<'scope> for StreamVec<'scope, i64, Batch> {
    fn exchange_by(self, schema: &Schema, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        exchange(self, schema, columns.into_iter().map(|name| name.as_ref().to_owned()).collect())
    }

    // Inlined so that Timely's generics are compiled only in programs that use it.
    #[inline]
    fn query(self, stream: Stream) -> StreamVec<'scope, i64, Result<Event>> {
        attach(self.map(|batch| Input::Rows(0, batch)), NAME, QueryJob::new(stream))
    }
}

/// Like [`Rows::query`], for a statement with several sources. Give a stream of batches for each, in their order.
///
/// Exchange each by the columns that it is joined on, so that rows which match meet on one worker.
#[inline]
pub fn query_sources<'scope>(
    sources: impl IntoIterator<Item = StreamVec<'scope, i64, Batch>>,
    stream: Stream,
) -> Result<StreamVec<'scope, i64, Result<Event>>> {
    let sources: Vec<_> = sources.into_iter().collect();
    let given = sources.len();
    let wanted = stream.query().sources().len();
    ensure!(given == wanted, Pipeline, "the query has {wanted} sources, and {given} were given: give one for each");
    Ok(attach(merged(sources), NAME, QueryJob::new(stream)))
}

const NAME: &str = "Ringmill query";

struct QueryJob {
    stream: Stream,
    /// What has been sent and has not come back, oldest first.
    sent: VecDeque<Sent>,
    /// The sources with no time that have ended, and that the stream has not been told of. Others go by the frontier.
    ended: Vec<usize>,
    /// The greatest timestamp of any batch.
    latest: i64,
}

enum Sent {
    Batch,
    /// A batch of a source that the statement does not read.
    Unread,
    End(usize),
}

impl QueryJob {
    fn new(stream: Stream) -> Self {
        let sent = (0..stream.batches_under_way()).map(|_| Sent::Batch).collect();
        Self { stream, sent, ended: Vec::new(), latest: i64::MIN }
    }
}

fn sink(mut give: impl FnMut(Event)) -> impl FnMut(Event) -> Result<()> {
    move |event| {
        give(event);
        Ok(())
    }
}

impl Job<i64> for QueryJob {
    type In = Input;
    type Out = Event;

    fn owed(&self) -> usize {
        self.sent.len()
    }

    fn check(&self, input: &Input) -> Result<()> {
        if let Input::Rows(source, batch) = input { self.stream.check_batch(*source, batch) } else { Ok(()) }
    }

    fn send(&mut self, time: &i64, input: &Input, sent: &mut usize) -> Result<bool> {
        let (source, batch) = match input {
            Input::Rows(source, batch) => (*source, batch),
            Input::End(source) => {
                self.sent.push_back(Sent::End(*source));
                return Ok(true);
            }
        };
        self.latest = self.latest.max(*time);
        let is_sent = self.stream.try_send_at(source, *time, batch, sent)?;
        if is_sent {
            self.sent.push_back(if self.stream.reads_source(source) { Sent::Batch } else { Sent::Unread });
        }
        Ok(is_sent)
    }

    fn receive(&mut self, give: &mut dyn FnMut(Event)) -> Result<bool> {
        let is_back = match self.sent.front() {
            // With nothing listed, a batch that is longer than the ring is still being sent.
            Some(Sent::Batch) | None => self.stream.try_receive_batch(&mut sink(give))?,
            Some(Sent::Unread) => true,
            Some(&Sent::End(source)) => {
                self.ended.extend((!self.stream.query().has_event_time(source)).then_some(source));
                true
            }
        };
        if is_back {
            self.sent.pop_front();
        }
        Ok(is_back)
    }

    fn advance(&mut self, time: &i64, give: &mut dyn FnMut(&i64, Event)) -> Result<()> {
        for source in std::mem::take(&mut self.ended) {
            self.stream.set_ended(source, &mut sink(|event| give(&self.latest, event)))?;
        }
        // One end at a time, so that a result's timestamp does not depend on how far the frontier jumps.
        let mut reached = i64::MIN;
        while let Some(closing) = self.stream.next_closing(reached).filter(|closing| closing <= time) {
            self.stream.set_clock(closing, &mut sink(|event| give(&(closing - 1), event)))?;
            reached = closing;
        }
        Ok(())
    }

    fn finish(mut self, _: &i64, give: &mut dyn FnMut(&i64, Event)) -> Result<()> {
        self.advance(&i64::MAX, give)?;
        self.stream.finish(sink(|event| give(&i64::MAX, event)))
    }
}
