//! Brings the sources of a query together as one stream.

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Concat, Operator};

use crate::table::Batch;

/// Each has the number of its source.
pub enum Input {
    Rows(usize, Batch),
    /// A join with a table that has no time waits for this.
    End(usize),
}

/// There is at least one source.
#[inline]
pub fn merged<'scope>(sources: Vec<StreamVec<'scope, i64, Batch>>) -> StreamVec<'scope, i64, Input> {
    let inputs = sources.into_iter().enumerate().map(|(source, batches)| with_end(source, batches));
    inputs.reduce(Concat::concat).expect("a query has a source")
}

#[inline]
fn with_end<'scope>(source: usize, batches: StreamVec<'scope, i64, Batch>) -> StreamVec<'scope, i64, Input> {
    let rows = batches.map(move |batch| Input::Rows(source, batch));
    rows.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(Pipeline, "Ringmill source", |capability, _| {
        let mut held = Some(capability);
        move |(input, frontier), output| {
            input.for_each(|stamp, rows: &mut Vec<Input>| output.session(&stamp).give_container(rows));
            match (frontier.frontier().first(), &mut held) {
                (Some(time), Some(capability)) => capability.downgrade(time),
                _ => {
                    held.take().into_iter().for_each(|capability| output.session(&capability).give(Input::End(source)))
                }
            }
        }
    })
}
