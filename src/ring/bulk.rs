//! Fills or empties many slots at once, on several threads. Seals are made and checked in the same pass.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, Release};

use bytemuck::Pod;

use super::hash::VECTOR_BYTES;
use super::sealed::Report;
use super::{Copiers, Descriptor, Reader, Visibility, Writer, seal};

/// What is to go into a slot's input area: `head` and then `rest`.
pub struct Outgoing<'a> {
    pub descriptor: Descriptor,
    /// All that lies before the records, and as much of them as makes whole vectors.
    head: Vec<u8>,
    rest: &'a [u8],
    seal: Option<u64>,
}

impl<'a> Outgoing<'a> {
    pub fn new(descriptor: Descriptor, mut front: Vec<u8>, records: &'a [u8]) -> Self {
        let padding = front.len().next_multiple_of(VECTOR_BYTES) - front.len();
        let (first, rest) = records.split_at(padding.min(records.len()));
        front.extend_from_slice(first);
        Self { descriptor, head: front, rest, seal: None }
    }
}

impl Writer {
    pub fn free_slots(&self) -> usize {
        self.ring.geometry.capacity() - (self.next - self.ring.released()) as usize
    }

    /// Copies these into the next slots, which must be free. Each is then to be given to [`Writer::publish_filled`].
    pub fn fill_ahead(&mut self, copiers: &Copiers, slots: &mut [Outgoing]) {
        assert!(self.has_room(slots.len()));
        let ring = &*self.ring;
        let geometry = &ring.geometry;
        let needs_seals = ring.visibility == Visibility::Sealed && !ring.sealing.is_launched_only.load(Relaxed);
        let bytes = slots.iter().map(|slot| slot.rest.len()).sum();
        copiers.share(bytes, slots.iter_mut().zip(self.next..), |(slot, sequence)| {
            let position = geometry.position(sequence);
            // SAFETY: the slot is released and not yet published, so only this writer may touch it. The writer is
            // borrowed until all threads are through, and each has slots of its own.
            let area = unsafe { ring.inbound.bytes_mut(geometry.input_at(position), geometry.input_stride) };
            let (head, rest) = area.split_at_mut(slot.head.len());
            head[VECTOR_BYTES..].copy_from_slice(&slot.head[VECTOR_BYTES..]);
            rest[..slot.rest.len()].copy_from_slice(slot.rest);
            // Each core drains only its own write-combining buffers.
            ring.inbound.fence_stores();
            let seal = || seal::of_parts(&geometry.contents, position.cursor, slot.descriptor, &slot.head, slot.rest);
            slot.seal = needs_seals.then(seal);
        });
    }

    /// Like [`Writer::publish`], for the next of the slots that [`Writer::fill_ahead`] was given.
    pub fn publish_filled(&mut self, slot: &Outgoing) {
        let ring = self.ring.clone();
        let cursor = self.position.cursor;
        let descriptor = slot.descriptor;
        let waiver = ring.sealing.waiver();
        if ring.visibility != Visibility::Sealed {
            self.slot_and_staging().0[..8].copy_from_slice(&seal::tagged(cursor, descriptor));
            return self.ring_doorbell(descriptor);
        }
        let seal = match slot.seal {
            Some(seal) => seal,
            None if waiver.is_some() => seal::waived(cursor, descriptor),
            // The mode has changed since the slot was filled.
            None => seal::of_parts(&ring.geometry.contents, cursor, descriptor, &slot.head, slot.rest),
        };
        self.publish_with_seal(descriptor, seal);
    }
}

/// A slot that is reported done.
struct Incoming {
    sequence: u64,
    report: Report,
    bytes: usize,
    /// False until its copy has matched its seal, if it has to.
    is_proven: bool,
}

impl Reader {
    /// Takes the next slots of one batch, appends their outputs, releases them, and returns their results. It takes none
    /// unless enough are done to be worth several threads. It leaves a fault and the stream's end to [`Reader::take`].
    pub fn take_several<T: Pod>(&mut self, copiers: &Copiers, output: &mut Vec<T>) -> Vec<Descriptor> {
        self.release();
        let mut slots = self.waiting(copiers.round_bytes());
        let bytes = slots.iter().map(|slot| slot.bytes).sum();
        if !copiers.suit(bytes) {
            return Vec::new();
        }
        let ring = &*self.ring;
        output.reserve(bytes.div_ceil(size_of::<T>()));
        let spare = output.spare_capacity_mut();
        // SAFETY: these are the spare values' own bytes, and they too may be uninitialised.
        let mut room: &mut [MaybeUninit<u8>] =
            unsafe { std::slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), size_of_val(spare)) };
        let jobs = slots.iter_mut().map(|slot| (room.split_off_mut(..slot.bytes).expect("it was reserved"), slot));
        copiers.share(bytes, jobs, |(room, slot)| {
            let position = ring.geometry.position(slot.sequence);
            let copy = ring.outbound.copy_to_spare(ring.geometry.output_at(position), room);
            slot.is_proven = slot.is_proven || slot.report.is_of(position, copy);
        });

        let proven = slots.iter().take_while(|slot| slot.is_proven).count();
        ring.sealing.result_rereads.fetch_add((proven < slots.len()).into(), Relaxed);
        let slots = &slots[..proven];
        let copied: usize = slots.iter().map(|slot| slot.bytes).sum();
        // SAFETY: the first slots were copied end to end into the spare capacity, and any bytes are a `Pod`.
        unsafe { output.set_len(output.len() + copied / size_of::<T>()) };
        let input_rereads = slots.iter().map(|slot| u64::from(slot.report.input_rereads)).sum();
        ring.sealing.input_rereads.fetch_add(input_rereads, Relaxed);
        self.next += proven as u64;
        self.position = ring.geometry.position(self.next);
        ring.released.store(self.next, Release);
        slots.iter().map(|slot| slot.report.result).collect()
    }

    fn waiting(&self, most_bytes: usize) -> Vec<Incoming> {
        let ring = &*self.ring;
        let mut slots = Vec::new();
        let mut total = 0;
        for sequence in (self.next..ring.published()).take_while(|&sequence| ring.is_done(sequence)) {
            // Asked first: a report that was read before its launch had ended may be torn.
            let is_proven = !ring.is_unproven(sequence);
            let report = ring.report(ring.geometry.position(sequence));
            let result = report.result;
            if result.fault().is_some() || result.ends_stream() {
                break;
            }
            let bytes = ring.output_bytes(&report);
            slots.push(Incoming { sequence, report, bytes, is_proven });
            total += bytes;
            if result.ends_batch() || total >= most_bytes {
                break;
            }
        }
        slots
    }
}
