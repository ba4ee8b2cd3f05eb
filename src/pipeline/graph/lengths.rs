//! What the lengths of the sources say about those of the outputs, for when some sources end before others.

use crate::operator::Rate;

/// How a node's length comes of those before it.
pub enum Length {
    Source(usize),
    /// With no rate, zeros after the end of its input could change its last records.
    Stage {
        from: usize,
        rate: Option<Rate>,
    },
    Zip(Vec<usize>),
}

/// One for each node.
pub struct Lengths(pub Vec<Length>);

/// What is known of a node's length.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    Records(u64),
    /// None of its sources has ended.
    Unbounded,
    DependsOnData,
}

impl Lengths {
    /// For each node. A source that has not ended is `None`.
    pub fn given(&self, sources: &[Option<u64>]) -> Vec<Known> {
        let mut nodes = Vec::<Known>::new();
        for length in &self.0 {
            nodes.push(match *length {
                Length::Source(source) => sources[source].map_or(Known::Unbounded, Known::Records),
                Length::Stage { from, rate } => match (nodes[from], rate) {
                    (Known::Records(records), Some(rate)) => Known::Records(rate.after(records).0),
                    (Known::Records(_), None) => Known::DependsOnData,
                    (other, _) => other,
                },
                Length::Zip(ref from) => from.iter().map(|&node| nodes[node]).fold(Known::Unbounded, shorter),
            });
        }
        nodes
    }

    /// For each node, the least of these values among the sources on which it depends.
    pub fn least(&self, sources: &[u64]) -> Vec<u64> {
        let mut nodes = Vec::<u64>::new();
        for length in &self.0 {
            nodes.push(match *length {
                Length::Source(source) => sources[source],
                Length::Stage { from, .. } => nodes[from],
                Length::Zip(ref from) => from.iter().map(|&node| nodes[node]).fold(u64::MAX, u64::min),
            });
        }
        nodes
    }
}

fn shorter(a: Known, b: Known) -> Known {
    match (a, b) {
        (Known::Records(a), Known::Records(b)) => Known::Records(a.min(b)),
        (Known::Unbounded, other) | (other, Known::Unbounded) => other,
        _ => Known::DependsOnData,
    }
}
