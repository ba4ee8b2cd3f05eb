//! Decides whether a sequential pipeline's large batches run stage by stage, and how many slots each launch takes.

use std::ops::Range;
use std::sync::Arc;

use super::device::Gpu;
use super::shader::Arena;
use crate::backend::Request;
use crate::limits::{LARGE_RECORD_RING_BYTES, MAX_SLOTS};
use crate::pipeline::Layout;
use crate::ring::{Geometry, Ring};
use crate::{Mode, Result};

/// A stage with state goes over each slot twice, so fewer workgroups than this would gain nothing.
const LEAST_SLOTS: usize = 4;
/// The device memory that the blocks' regions may take.
const MOST_ARENA_BYTES: u64 = 512 << 20;
/// What the kernel's own loops add to a dispatch for each stage, on a driver that counts loops that it skips.
const PASSING_COST: u64 = 16;

/// Makes a kernel's only layout stagewise where that can help, and its ring deep enough. A layout that is kept after a
/// fault stays as it is. Returns a note if a launch gets fewer workgroups than the device could use.
pub fn fit(
    gpu: &Gpu,
    request: &Request,
    layouts: &mut [Arc<Layout>],
    geometries: &mut Vec<Geometry>,
) -> Result<Option<String>> {
    let [layout] = layouts else { return Ok(None) };
    let note = Arc::get_mut(layout).and_then(|layout| widen(layout, gpu, request));
    if layout.is_stagewise() && request.slots.is_none() {
        let slots = Some(geometries[0].slots.max(depth(layout)));
        *geometries = Request { slots, ..request.clone() }.geometries(layouts)?;
    }
    Ok(note)
}

/// One launch's slots can be filled while another's are served, if the ring may be that deep.
fn depth(layout: &Layout) -> usize {
    (2 * layout.launch_slots).next_power_of_two().min(MAX_SLOTS)
}

fn widen(layout: &mut Layout, gpu: &Gpu, request: &Request) -> Option<String> {
    let chain = &layout.chain;
    // With a software driver's own plan, its few cores gain less than the second pass over each slot costs them.
    let has_many_groups = layout.has_bus();
    let may_launch = request.mode != Some(Mode::Persistent) && request.strategy.moves_slots();
    let needs_one_lane = chain.is_sequential() || (layout.sequential && request.lanes != Some(1));
    let wanted = request.workgroups.unwrap_or(gpu.tuning.launch_groups).min(request.slots.unwrap_or(MAX_SLOTS));
    if !(has_many_groups && may_launch && needs_one_lane && chain.can_run_stagewise()) || wanted < LEAST_SLOTS {
        return None;
    }

    let arena_bytes = gpu.capacity().buffer_bytes.min(MOST_ARENA_BYTES);
    let stride = layout.input_stride().max(layout.output_stride());
    let mut obstacle = None;
    let mut slots = wanted;
    while slots >= LEAST_SLOTS {
        layout.launch_slots = slots;
        let has_room = (request.slots.is_some() || depth(layout) * stride <= LARGE_RECORD_RING_BYTES)
            && Arena::new(layout, 0).is_ok_and(|arena| 4 * arena.words(layout) as u64 <= arena_bytes);
        if !has_room {
            obstacle = Some("more slots would take too much memory: use smaller slots");
        } else if gpu.usable_iterations().is_some_and(|limit| Costs::of(layout).longest_dispatch > limit.into()) {
            obstacle = Some("of this driver's loop limit: use smaller slots");
        } else {
            break;
        }
        slots -= slots.div_ceil(8);
    }
    layout.launch_slots = if slots >= LEAST_SLOTS { slots } else { 1 };
    obstacle.map(|why| format!("a large batch gets {} of {wanted} workgroups, because {why}", layout.launch_slots))
}

/// Bounds on the loop iterations of one workgroup in a launch.
#[derive(Clone, Copy)]
struct Costs {
    /// In the passes that give each slot a workgroup, all told.
    side_by_side: u64,
    /// For each slot, in the stages that run in order.
    in_order: u64,
    /// In any one dispatch, if a stage that runs in order has a single slot.
    longest_dispatch: u64,
}

impl Costs {
    fn of(layout: &Layout) -> Self {
        let stages = &layout.chain.stages;
        let blocks = layout.launch_slots + 1;
        let strides = |items: usize| items.div_ceil(layout.threads) as u64 + 1;
        let slot = u64::from(layout.cost(layout.slot_records()));
        let passing = layout.chain.passing_cost() + PASSING_COST * stages.len() as u64;
        let carried = stages.iter().map(|stage| stage.plan.state.len() + layout.carried_words(stage)).sum();
        let mut costs = Self { side_by_side: slot + strides(carried), in_order: 0, longest_dispatch: 0 };
        let mut most_added = strides(carried);
        for (index, stage) in stages.iter().enumerate().filter(|(_, stage)| !stage.is_map()) {
            let maps = stages[index + 1..].iter().take_while(|stage| stage.is_map()).count();
            let own: u64 = layout.stage_costs[index..=index + maps].iter().sum();
            let mut added = strides(blocks);
            if stage.plan.history > 0 {
                added += 3 * blocks as u64 + strides(layout.carried_words(stage));
            }
            if stage.is_positioned() {
                added += blocks as u64;
            }
            if let Some(summaries) = &stage.plan.summaries {
                added += (summaries.cost)(layout.threads, blocks) + strides(stage.plan.state.len());
                costs.side_by_side += own;
            }
            if stage.is_serial() {
                costs.in_order += own + added + passing;
            } else {
                costs.side_by_side += stage.rounds() as u64 * added;
            }
            most_added = most_added.max(added);
        }
        // The empty block after the last slot counts as a slot.
        Self { longest_dispatch: (slot + most_added + passing).max(2 * costs.in_order), ..costs }
    }
}

/// What becomes of a ring's next slots.
pub enum Next {
    /// So many are one stagewise launch, which costs a workgroup so much.
    Stagewise { slots: u64, cost: u32 },
    /// Those below this are batches of one slot, which the lease loop serves.
    Leased(u64),
}

/// Every slot of a batch that has several goes stagewise, even if it is launched alone. Its result is then the same
/// wherever the launches are cut.
pub struct Planner {
    most_slots: usize,
    costs: Costs,
    /// Whether the last slot that was launched left its batch open.
    mid_batch: bool,
}

impl Planner {
    pub fn new(layout: &Layout) -> Self {
        Self { most_slots: layout.launch_slots, costs: Costs::of(layout), mid_batch: false }
    }

    /// Another mode has served the slots so far.
    pub fn start_afresh(&mut self) {
        self.mid_batch = false;
    }

    /// `waiting` is not empty, and `budget` is the loop iterations that a dispatch may take.
    pub fn next(&mut self, ring: &Ring, waiting: Range<u64>, budget: u32) -> Next {
        let ends_batch = |sequence: u64| ring.descriptor(sequence).ends_batch();
        let Range { start, end } = waiting;
        if !self.mid_batch && ends_batch(start) {
            return Next::Leased((start..end).find(|&sequence| !ends_batch(sequence)).unwrap_or(end));
        }
        let Costs { side_by_side, in_order, .. } = self.costs;
        let affordable = u64::from(budget).checked_div(in_order).map_or(u64::MAX, |blocks| blocks.max(2) - 1);
        let end = end.min(start + affordable.min(self.most_slots as u64));
        let last = (start..end).find(|&sequence| ends_batch(sequence)).unwrap_or(end - 1);
        self.mid_batch = !ends_batch(last);
        let slots = last + 1 - start;
        Next::Stagewise { slots, cost: (side_by_side + slots * in_order).min(u32::MAX.into()) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use crate::operator::Scan;
    use crate::ring::seal;
    use crate::ring::test_access::SPOILED_WORD;
    use crate::{GpuKind, Mode, Options, Pipeline};

    fn sums() -> Pipeline<u32, u32> {
        Pipeline::builder().stage(Scan::new()).build().unwrap()
    }

    fn launched(kind: GpuKind) -> Options {
        Options::new().like(kind).mode(Mode::PerBatch).threads(16)
    }

    #[test]
    #[ignore = "needs an adapter"]
    fn a_launch_leaves_the_slots_from_one_that_does_not_match_its_seal() {
        let (mut producer, mut consumer) = launched(GpuKind::Desktop).slot_bytes(64).open(&sums()).unwrap().split();
        let control = producer.control().clone();
        let ring = &*control.shared.ring;
        let late_at = ring.geometry.input_at(ring.geometry.position(0)) + seal::IN_INPUT.start;
        SPOILED_WORD.set(Some(late_at));
        producer.push(&[1; 100]).unwrap();
        assert_eq!(control.shared.driver.carried().unwrap()[0].state, [0, 0]);
        assert_eq!(ring.done(), 0);
        ring.flip_inbound_bit(late_at);
        control.set_mode(Mode::Persistent).unwrap();
        assert_eq!(consumer.pull().unwrap().unwrap(), Vec::from_iter(1..=100));
    }

    #[test]
    #[ignore = "needs an adapter"]
    fn slots_too_large_for_every_workgroup_to_have_one_are_noted() {
        let engine = launched(GpuKind::H100).threads(256).slot_bytes(1 << 20).open(&sums()).unwrap();
        let info = engine.control().info();
        let note = format!("gets {} of 128 workgroups", info.launch_workgroups);
        assert!(info.launch_workgroups > 1 && info.notes.iter().any(|each| each.contains(&note)), "{info:?}");
    }
}
