//! The three parties to a ring, and the only ways to reach a slot's bytes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::geometry::{HINT_AT, PUBLISHED_AT, SlotPosition, is_past};
use super::slot_copy::SlotCopy;
use super::sync::fence;
use super::{Descriptor, Ring, Visibility, seal};

/// Fills and publishes slots. The first word of an input area is the slot's descriptor.
pub struct Writer {
    pub(super) ring: Arc<Ring>,
    pub(super) next: u64,
    pub(super) position: SlotPosition,
    /// `released` as last seen, so that its line is fetched about once a lap.
    released: u64,
    /// Is filled in place of a slot that has to be hashed, but lies in memory that is slow to read back.
    staging: SlotCopy,
    is_staged: bool,
}

impl Writer {
    pub(super) fn new(ring: Arc<Ring>) -> Self {
        let is_staged = ring.visibility == Visibility::Sealed && ring.input_is_write_combined();
        let staging = SlotCopy::new(if is_staged { ring.geometry.input_stride } else { 0 });
        Self { position: ring.geometry.position(0), ring, next: 0, released: 0, staging, is_staged }
    }

    /// Whether this many slots are free.
    #[inline]
    pub fn has_room(&mut self, slots: usize) -> bool {
        let needed = (self.next + slots as u64).saturating_sub(self.ring.geometry.capacity() as u64);
        if self.released < needed {
            self.released = self.ring.released.load(Acquire);
        }
        self.released >= needed
    }

    /// The next slot's input area. Panics if the ring is full.
    #[inline]
    pub fn area(&mut self) -> &mut [u8] {
        if self.is_staged {
            assert!(self.has_room(1));
            return self.staging.bytes_mut();
        }
        self.slot_and_staging().0
    }

    #[inline]
    pub(super) fn slot_and_staging(&mut self) -> (&mut [u8], &[u8]) {
        assert!(self.has_room(1));
        let geometry = &self.ring.geometry;
        // SAFETY: the slot is released and not yet published, so only this writer may touch it, and
        // `publish` cannot be called while the borrow lasts.
        let slot = unsafe { self.ring.inbound.bytes_mut(geometry.input_at(self.position), geometry.input_stride) };
        (slot, self.staging.bytes())
    }

    /// Ends in the fence that [`Bell::ring_after_fence`](super::Bell::ring_after_fence) needs.
    #[inline]
    pub fn publish(&mut self, descriptor: Descriptor) {
        if self.ring.visibility == Visibility::Sealed {
            return self.publish_sealed(descriptor);
        }
        self.area()[..4].copy_from_slice(&descriptor.0.to_ne_bytes());
        self.ring_doorbell(descriptor);
    }

    fn publish_sealed(&mut self, descriptor: Descriptor) {
        let ring = self.ring.clone();
        let contents = &ring.geometry.contents;
        let cursor = self.position.cursor;
        let is_staged = self.is_staged;
        // It is held until the slot is published, so that no resident lease is submitted before.
        let waiver = ring.sealing.waiver();
        let (slot, staging) = self.slot_and_staging();
        if is_staged {
            for span in seal::input_spans(contents, descriptor) {
                slot[span.clone()].copy_from_slice(&staging[span]);
            }
        }
        let seal = if waiver.is_some() {
            seal::waived(cursor, descriptor)
        } else {
            seal::of_input(contents, cursor, descriptor, if is_staged { staging } else { slot })
        };
        self.publish_with_seal(descriptor, seal);
        self.is_staged = waiver.is_none() && ring.input_is_write_combined();
    }

    /// The slot's records are in place.
    pub(super) fn publish_with_seal(&mut self, descriptor: Descriptor, seal: u64) {
        let cursor = self.position.cursor;
        let slot = self.slot_and_staging().0;
        slot[..8].copy_from_slice(&seal::tagged(cursor, descriptor));
        slot[seal::IN_INPUT].copy_from_slice(&seal.to_ne_bytes());
        #[cfg(test)]
        self.ring.spoil_if_asked();
        self.ring_doorbell(descriptor);
    }

    #[inline]
    pub(super) fn ring_doorbell(&mut self, descriptor: Descriptor) {
        let ring = &*self.ring;
        let position = self.position;
        self.position = ring.geometry.after(position);
        let doorbell = ring.geometry.doorbell_at(position.lane);
        ring.descriptor_at(position).store(descriptor.0, Relaxed);
        self.next += 1;
        ring.inbound.fence_stores();
        ring.published.store(self.next, Release);
        ring.inbound.word(doorbell + HINT_AT).store(descriptor.hint(position.cursor), Relaxed);
        ring.inbound.word(doorbell + PUBLISHED_AT).store(position.cursor.wrapping_add(1), Release);
        ring.inbound.fence_stores();
        fence(SeqCst);
    }
}

/// Takes finished slots, in the order in which they were published.
pub struct Reader {
    pub(super) ring: Arc<Ring>,
    pub(super) next: u64,
    pub(super) position: SlotPosition,
    held: Option<SlotPosition>,
    /// The very words that matched a seal, if the slot in hand had to be checked.
    checked: SlotCopy,
    is_checked: bool,
}

impl Reader {
    pub(super) fn new(ring: Arc<Ring>) -> Self {
        let checked =
            SlotCopy::new(if ring.visibility == Visibility::Sealed { ring.geometry.output_stride } else { 0 });
        Self { position: ring.geometry.position(0), ring, next: 0, held: None, checked, is_checked: false }
    }

    /// How many slots have been taken.
    #[inline]
    pub fn taken(&self) -> u64 {
        self.next
    }

    /// Releases the slot in hand, then takes the next one if all of it has arrived, and returns its result.
    #[inline]
    pub fn take(&mut self) -> Option<Descriptor> {
        self.release();
        // The first results then arrive beside the cursor, and not after it.
        self.ring.outbound.prefetch(self.ring.geometry.output_at(self.position));
        if !self.ring.is_done_at(self.next, self.position) {
            return None;
        }
        let position = self.position;
        let result = if self.ring.visibility == Visibility::Sealed {
            self.is_checked = self.ring.is_unproven(self.next);
            self.ring.accept(position, self.is_checked.then_some(&mut self.checked))?
        } else {
            Descriptor(self.ring.outbound.word(self.ring.geometry.result_at(position)).load(Relaxed))
        };
        self.position = self.ring.geometry.after(position);
        self.held = Some(position);
        self.next += 1;
        Some(result)
    }

    /// The output area of the slot in hand; empty if there is none.
    #[inline]
    pub fn area(&self) -> &[u8] {
        if self.is_checked && self.held.is_some() {
            return self.checked.bytes();
        }
        let geometry = &self.ring.geometry;
        // SAFETY: the slot is done and not released, so nobody writes it, and `release` cannot be
        // called while the borrow lasts.
        self.held.map_or(&[], |position| unsafe {
            self.ring.outbound.bytes(geometry.output_at(position), geometry.output_stride)
        })
    }

    #[inline]
    pub fn release(&mut self) {
        if self.held.take().is_some() {
            self.ring.released.store(self.next, Release);
        }
    }
}

/// Plays the kernel's part for one lane of a ring on the heap. It changes with each slot, so it has its lines to itself.
#[repr(align(128))]
pub struct Server {
    pub(super) ring: Arc<Ring>,
    next: SlotPosition,
}

impl Server {
    pub(super) fn new(ring: Arc<Ring>, lane: usize) -> Self {
        Self { next: SlotPosition { lane, cursor: ring.geometry.first_cursor }, ring }
    }

    /// The input area of a slot of this lane, if it is published and not yet served.
    #[inline]
    pub fn input(&self, cursor: u32) -> Option<&[u8]> {
        let geometry = &self.ring.geometry;
        let lane = self.next.lane;
        let published = self.ring.inbound.word(geometry.doorbell_at(lane) + PUBLISHED_AT).load(Acquire);
        let waiting = cursor.wrapping_sub(self.next.cursor) < published.wrapping_sub(self.next.cursor);
        // SAFETY: the writer is finished with a published slot until it has been served, and `serve`
        // cannot be called while the borrow lasts.
        waiting.then(|| unsafe {
            self.ring.inbound.bytes(geometry.input_at(SlotPosition { lane, cursor }), geometry.input_stride)
        })
    }

    /// Whether this lane has slots to serve before its cursor reaches `done`.
    pub fn is_behind(&self, done: u32) -> bool {
        is_past(done, self.next.cursor)
    }

    /// Serves the next slot, if there is one. `work` gets its place and areas and returns its result.
    #[inline]
    pub fn serve(&mut self, work: impl FnOnce(SlotPosition, &[u8], &mut [u8]) -> Descriptor) -> bool {
        let Some(input) = self.input(self.next.cursor) else { return false };
        let ring = &*self.ring;
        let geometry = &self.ring.geometry;
        // SAFETY: the slot is published and not done, so its output area is this lane's only server's.
        let output = unsafe { ring.outbound.bytes_mut(geometry.output_at(self.next), geometry.output_stride) };
        let result = work(self.next, input, output);
        ring.outbound.word(geometry.result_at(self.next)).store(result.0, Relaxed);
        self.next.cursor = self.next.cursor.wrapping_add(1);
        ring.outbound.word(geometry.report_at(self.next.lane)).store(self.next.cursor, Release);
        true
    }
}
