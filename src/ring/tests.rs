use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::*;

fn geometry(lanes: usize, slots: usize) -> Geometry {
    Geometry::new(lanes, slots, [128; 2], u32::MAX - 40)
}

fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "the ring stopped moving");
        thread::yield_now();
    }
}

fn echo(_: geometry::SlotPosition, input: &[u8], output: &mut [u8]) -> Descriptor {
    output[..4].copy_from_slice(&input[4..8]);
    Descriptor::of_input(input)
}

#[test]
fn many_items_cross_three_tiny_lanes_and_the_cursor_wrap_in_order() {
    const ITEMS: u32 = 100_000;
    let (Ends { mut writer, mut reader, .. }, mut servers) = Ring::on_heap(geometry(3, 2)).unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            for item in 0..ITEMS {
                until(|| writer.has_room(1));
                writer.area()[4..8].copy_from_slice(&item.to_ne_bytes());
                writer.publish(Descriptor::new(item as usize, item % 2 == 0, false));
            }
        });
        scope.spawn(move || (0..ITEMS as usize).for_each(|item| until(|| servers[item % 3].serve(echo))));
        for item in 0..ITEMS {
            let mut result = None;
            until(|| {
                result = reader.take();
                result.is_some()
            });
            assert_eq!(result, Some(Descriptor::new(item as usize, item % 2 == 0, false)));
            assert_eq!(reader.area()[..4], item.to_ne_bytes());
        }
    });
}

#[test]
fn a_slot_is_free_again_only_once_the_reader_lets_go() {
    let (Ends { mut writer, mut reader, ring }, mut servers) = Ring::on_heap(geometry(1, 2)).unwrap();
    assert!(writer.has_room(2) && !writer.has_room(3));
    writer.publish(Descriptor(1));
    writer.publish(Descriptor(2));
    assert_eq!(reader.take(), None);
    assert!(servers[0].serve(echo));
    assert_eq!((ring.done(), ring.is_done_up_to(1), ring.is_done_up_to(2)), (1, true, false));
    assert_eq!(servers[0].input(ring.geometry.first_cursor), None);
    assert_eq!(reader.take(), Some(Descriptor(1)));
    assert!(!writer.has_room(1));
    reader.release();
    assert!(writer.has_room(1) && reader.area().is_empty());
}

#[test]
fn faults_survive_the_result_word() {
    let of_stages = [0, crate::limits::MAX_STAGES].map(|stage| [Fault::BadCount(stage), Fault::Endless(stage)]);
    for fault in [Fault::LoopLimit].into_iter().chain(of_stages.concat()) {
        assert_eq!(Descriptor::from(fault).fault(), Some(fault));
    }
    assert_eq!(Descriptor::new(crate::limits::MAX_SLOT_RECORDS, true, true).fault(), None);
}

#[test]
fn a_bell_never_loses_a_wake_up() {
    let shared = Arc::new((Bell::default(), AtomicU32::new(0), AtomicU32::new(0)));
    let sleeper = shared.clone();
    thread::spawn(move || {
        let (bell, asked, answered) = &*sleeper;
        for round in 1..=5000 {
            while asked.load(Relaxed) < round {
                bell.sleep_unless(Duration::from_secs(3600), || asked.load(Relaxed) >= round);
            }
            answered.store(round, Relaxed);
        }
    });
    let (bell, asked, answered) = &*shared;
    for round in 1..=5000 {
        asked.store(round, Relaxed);
        bell.ring();
        until(|| answered.load(Relaxed) == round);
    }
}
