//! Sorts whole partitions, and computes every call over them.

use super::bounds::Sorted;
use super::spec::{Call, Extent, Framed, Pick, Ranking, Spec};
use crate::Result;
use crate::limits::RESULT_ROWS;
use crate::table::program::{Data, VALID, Vector};
use crate::table::step::rows::{self, NO_ROW};
use crate::table::step::{Outlet, sort};
use crate::table::window::Frame;

/// Gives these rows, which are in the order of arrival wherever they tie, by partition and then in order.
pub fn give(spec: &Spec, mut columns: Vec<Vector>, out: &mut dyn Outlet) -> Result<()> {
    let order = sort::sorted(&[&spec.partition_keys()[..], &spec.order].concat(), &columns);
    let carried = columns.split_off(spec.operands);
    let mut results = Vec::new();
    if !spec.calls.is_empty() {
        let operands = columns.into_iter().map(|column| rows::gather(&column, &order)).collect();
        let sorted = Sorted::new(spec, operands, order.len());
        for call in &spec.calls {
            match call {
                Call::Ranking(ranking) => {
                    let places = (0..order.len() as u32).collect();
                    results.push(Results { values: vec![ranks(*ranking, &sorted).into()], places });
                }
                Call::Pick(pick) => results.push(picks(pick, &sorted)),
                Call::Aggregates(framed) => results.push(aggregates(framed, &sorted)?),
            }
        }
    }
    for start in (0..order.len()).step_by(RESULT_ROWS) {
        let piece = start..order.len().min(start + RESULT_ROWS);
        let of_call = |call: &Results| rows::gather_all(&call.values, &call.places[piece.clone()]);
        out.give(results.iter().flat_map(of_call).chain(rows::gather_all(&carried, &order[piece.clone()])).collect())?;
    }
    Ok(())
}

/// Of one call. Many rows may share one long text, so values are copied only as their rows are given.
struct Results {
    values: Vec<Vector>,
    /// Of each row's values.
    places: Vec<u32>,
}

/// Where a row is in its partition. All count from zero.
struct Place {
    row: usize,
    rows: usize,
    group: usize,
    peers: std::ops::Range<usize>,
}

fn ranks(ranking: Ranking, sorted: &Sorted) -> Data {
    fn each<T>(sorted: &Sorted, value: impl Fn(Place) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(sorted.len());
        for partition in sorted.partitions() {
            let rows = partition.len();
            for (group, peers) in sort::runs(&sorted.begins_group[partition]).enumerate() {
                values.extend(peers.clone().map(|row| value(Place { row, rows, group, peers: peers.clone() })));
            }
        }
        values
    }
    match ranking {
        Ranking::RowNumber => Data::Int(each(sorted, |place| place.row as i64 + 1)),
        Ranking::Rank => Data::Int(each(sorted, |place| place.peers.start as i64 + 1)),
        Ranking::DenseRank => Data::Int(each(sorted, |place| place.group as i64 + 1)),
        Ranking::PercentRank => {
            Data::Float(each(sorted, |place| place.peers.start as f64 / (place.rows - 1).max(1) as f64))
        }
        Ranking::CumeDist => Data::Float(each(sorted, |place| place.peers.end as f64 / place.rows as f64)),
        Ranking::Ntile(buckets) => Data::Int(each(sorted, |Place { row, rows, .. }| {
            // The first buckets have one row more than the others.
            let size = rows / buckets;
            let larger = rows % buckets;
            let bucket = if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size };
            bucket as i64 + 1
        })),
    }
}

fn picks(pick: &Pick, sorted: &Sorted) -> Results {
    let mut values = sorted.operands[pick.column].clone();
    // The rows that count, and how many of them come before each row.
    let mut counted = Vec::with_capacity(sorted.len());
    let mut before = vec![0];
    for row in 0..sorted.len() {
        counted.extend((!pick.skips_nulls || values.state(row) == VALID).then_some(row as u32));
        before.push(counted.len() as u32);
    }
    let picked = sorted.frames(pick.extent).into_iter().enumerate().map(|(row, frame)| {
        let within = &counted[before[frame.start as usize] as usize..before[frame.end as usize] as usize];
        match within.len().checked_sub(pick.nth) {
            Some(spare) => within[if pick.from_end { spare } else { pick.nth - 1 }],
            None if pick.default.is_some() => (sorted.len() + row) as u32,
            None => NO_ROW,
        }
    });
    if let Some(default) = pick.default {
        values.extend(&sorted.operands[default], 0..sorted.len());
    }
    Results { values: vec![values], places: picked.collect() }
}

fn aggregates(Framed { aggregation, operands, extent }: &Framed, sorted: &Sorted) -> Result<Results> {
    let operands: Vec<&Vector> = operands.iter().map(|&column| &sorted.operands[column]).collect();
    let slides = matches!(extent, Extent::Whole(_, [Some(_), _]) | Extent::Real(_, _, [Some(_), _]));
    let frames = sorted.frames(*extent);
    let mut results = aggregation.no_results();
    // Neighbours that have the same frame share one result.
    let mut places = Vec::with_capacity(sorted.len());
    let mut count = 0;
    for partition in sorted.partitions() {
        let mut frame = Frame::new(aggregation, slides);
        let mut held = partition.start as u32..partition.start as u32;
        for neighbours in frames[partition].chunk_by(|a, b| a == b) {
            let wanted = neighbours[0].clone();
            (held.start..wanted.start.min(held.end)).for_each(|_| frame.pop(aggregation));
            for row in held.end.max(wanted.start)..wanted.end {
                frame.add(aggregation, &operands, row as usize, row.into());
            }
            held = wanted;
            frame.read(aggregation, &mut results)?;
            places.extend(std::iter::repeat_n(count, neighbours.len()));
            count += 1;
        }
    }
    Ok(Results { values: results, places })
}
