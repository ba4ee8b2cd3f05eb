//! How many lanes a kernel gets, and how deep they are. A large GPU has a lane for each multiprocessor, as far as memory
//! allows, and the more lanes there are, the fewer slots each needs.

use std::sync::Arc;

use super::device::Gpu;
use super::shader::Arena;
use crate::Result;
use crate::backend::Request;
use crate::limits::{
    DEEP_RING_BYTES, DEFAULT_SLOT_BYTES, DEFAULT_SLOTS, MAX_ARENA_BYTES, NARROW_LANES, WIDE_RING_BYTES, WIDE_RING_SLOTS,
};
use crate::pipeline::{Layout, Sizing};
use crate::ring::Geometry;

type Fitted = (Vec<Arc<Layout>>, Vec<Geometry>);

/// The layouts and rings with the most lanes, up to those of `sizing`, that fit. Lanes that the user named stay.
pub fn fit(
    gpu: &Gpu,
    request: &Request,
    mut sizing: Sizing,
    lay_out: impl Fn(Sizing) -> Result<Vec<Arc<Layout>>>,
) -> Result<Fitted> {
    loop {
        sizing.has_wide_ring = request.lanes.is_none() && sizing.lanes > NARROW_LANES;
        let layouts = lay_out(sizing)?;
        let is_grown = sizing.has_wide_ring && growth(request, &layouts) > 1;
        let lanes = layouts.iter().map(|layout| layout.lanes).max().unwrap_or(1);
        // A layout that is kept after a fault has lanes of its own.
        if request.lanes.is_some() || (lanes <= NARROW_LANES && !is_grown) || lanes > sizing.lanes {
            return request.geometries(&layouts).map(|geometries| (layouts, geometries));
        }
        if let Some(geometries) = wide_rings(gpu, request, &layouts, lanes) {
            return Ok((layouts, geometries));
        }
        sizing.lanes = lanes.div_ceil(2).max(NARROW_LANES);
    }
}

/// How many slots of the size that was asked for one slot stands for, where it has grown to hold a spectrum's frames.
fn growth(request: &Request, layouts: &[Arc<Layout>]) -> usize {
    let lead_bytes = layouts.iter().map(|layout| layout.host_lead() * layout.chain.input.record_bytes());
    lead_bytes.max().unwrap_or(0).div_ceil(request.slot_bytes.max(DEFAULT_SLOT_BYTES)).max(1)
}

fn wide_rings(gpu: &Gpu, request: &Request, layouts: &[Arc<Layout>], lanes: usize) -> Option<Vec<Geometry>> {
    let buffer_bytes = gpu.capacity().buffer_bytes.min(MAX_ARENA_BYTES as u64) as usize;
    let arena_end = |start, layout: &Arc<Layout>| Arena::new(layout, start).ok().map(|arena| arena.end);
    let arena_bytes = 4 * layouts.iter().try_fold(0, arena_end)?;
    if arena_bytes > buffer_bytes.min(MAX_ARENA_BYTES / 2) {
        return None;
    }
    let within = |total_slots: usize, most_bytes: usize| {
        let slots = request.slots.unwrap_or(total_slots.div_ceil(lanes).next_power_of_two().clamp(2, DEFAULT_SLOTS));
        let geometries = Request { slots: Some(slots), ..request.clone() }.geometries(layouts).ok()?;
        let bytes = geometries[0].inbound_bytes().max(geometries[0].outbound_bytes());
        (bytes <= most_bytes.min(buffer_bytes)).then_some(geometries)
    };
    let least_slots = WIDE_RING_SLOTS.div_ceil(growth(request, layouts));
    within(2 * least_slots, DEEP_RING_BYTES).or_else(|| within(least_slots, WIDE_RING_BYTES))
}
