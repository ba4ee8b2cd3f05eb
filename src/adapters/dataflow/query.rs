//! A query as an operator, with Timely's time as its clock.

use timely::dataflow::StreamVec;

use super::exchange::exchange;
use super::operator::{Job, attach};
use crate::Result;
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
        attach(self, "Ringmill query", stream)
    }
}

fn sink(mut give: impl FnMut(Event)) -> impl FnMut(Event) -> Result<()> {
    move |event| {
        give(event);
        Ok(())
    }
}

impl Job<i64> for Stream {
    type In = Batch;
    type Out = Event;

    fn owed(&self) -> usize {
        self.batches_under_way()
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        self.check_batch(0, batch)
    }

    fn send(&mut self, time: &i64, batch: &Batch, sent: &mut usize) -> Result<bool> {
        self.try_send_at(0, *time, batch, sent)
    }

    fn receive(&mut self, give: &mut dyn FnMut(Event)) -> Result<bool> {
        self.try_receive_batch(&mut sink(give))
    }

    fn advance(&mut self, time: &i64, give: &mut dyn FnMut(&i64, Event)) -> Result<()> {
        // One end at a time, so that a result's timestamp does not depend on how far the frontier jumps.
        while let Some(closing) = self.next_closing().filter(|closing| closing <= time) {
            self.set_clock(closing, &mut sink(|event| give(&closing.saturating_sub(1), event)))?;
        }
        Ok(())
    }

    fn finish(mut self, _: &i64, give: &mut dyn FnMut(&i64, Event)) -> Result<()> {
        self.advance(&i64::MAX, give)?;
        Stream::finish(&mut self, sink(|event| give(&i64::MAX, event)))
    }
}
