//! Probes on a device: cuts partitions into slots, keeps several under way, and reads the matches from the answers.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::kernel::{JoinKernel, RUN_ROWS, RUN_SHIFT, SentSide};
use super::matches::Matches;
use super::partitions::{Dealt, Partitions};
use crate::error::{ensure, error};
use crate::limits::DEFAULT_SLOT_BYTES;
use crate::table::kernel::Dictionary;
use crate::table::kernel::packing::read_wide;
use crate::table::program::{Data, Vector};
use crate::{Backend, Consumer, Control, Options, Producer, Result};

/// The right rows of an average partition. Fewer would cost the host more than they save the device.
const PARTITION_ROWS: usize = 16;
/// The answers that wait to be put in the order of the left rows: 8 MiB, which is a slot for each workgroup of a GPU.
/// Unit tests have short rounds, so that a small window takes several.
const ROUND_PROBES: usize = if cfg!(test) { 1 << 9 } else { 1 << 20 };
/// A smaller slot would hardly hold a run. In a larger one, a probe could not say where its run starts.
const SLOT_BYTES: [usize; 2] = [4 << 10, size_of::<u32>() << (u32::BITS - RUN_SHIFT)];

/// A slot that is being filled.
#[derive(Default)]
struct Draft {
    probes: Vec<u32>,
    runs: Vec<u32>,
    /// Where each probe's answer belongs.
    places: Vec<u32>,
}

pub struct DeviceProber {
    kernel: Arc<JoinKernel>,
    producer: Producer<u8>,
    consumer: Consumer<u8>,
    slot_words: usize,
    /// The most rows in a run. It takes no more than half of a slot.
    run_rows: usize,
    draft: Draft,
    /// The `places` of each slot that has been sent and not read.
    under_way: VecDeque<Vec<u32>>,
    /// The slots that wait for a launch. They are fewer than the lanes, so the oldest of a full ring is never one.
    gathered: usize,
    /// Those of one round: for each left row, one for each run of its partition.
    answers: Vec<u64>,
    has_failed: bool,
}

impl DeviceProber {
    /// Chooses a back end as for any pipeline. `None` if that is the CPU, where rows are better probed in place.
    /// If a device was passed over for it, `notes` says why.
    pub fn open(kernel: JoinKernel, options: &Options, notes: &mut Vec<String>) -> Result<Option<Self>> {
        let mut has_tried_device = false;
        let kernel = Arc::new(kernel);
        let slot_bytes = options.named_slot_bytes().unwrap_or(DEFAULT_SLOT_BYTES).clamp(SLOT_BYTES[0], SLOT_BYTES[1]);
        let engine = options.open_built_for(1, |adapter| {
            has_tried_device |= adapter.is_some();
            let doubles = adapter.is_none_or(|adapter| adapter.has_f64);
            ensure!(
                doubles || !kernel.needs_doubles(),
                Unsupported,
                "the join's condition computes in f64 (as integer / integer does), and this device has none: read or \
                 CAST the numbers as f32, or choose the CPU back end"
            );
            Ok((options.clone().slot_bytes(slot_bytes), kernel.pipeline(doubles)?))
        })?;
        let (producer, consumer) = engine.split();
        let info = producer.control().info();
        if info.backend == Backend::Cpu {
            let reasons = info.notes.iter().filter(|_| has_tried_device);
            notes.extend(reasons.map(|reason| format!("a window join probes on the CPU: {reason}")));
            return Ok(None);
        }
        let slot_words = producer.slot_len() / size_of::<u32>();
        let [left_words, right_words] = kernel.sides.each_ref().map(|side| side.packing.words);
        let run_rows = ((slot_words - 1 - left_words) / 2 / right_words).clamp(1, RUN_ROWS);
        Ok(Some(Self {
            kernel,
            producer,
            consumer,
            slot_words,
            run_rows,
            draft: Draft::default(),
            under_way: VecDeque::new(),
            gathered: 0,
            answers: Vec::new(),
            has_failed: false,
        }))
    }

    pub fn control(&self) -> &Control {
        self.producer.control()
    }

    /// Adds the pairs that the kernel lets through to `matches`, in order. Each side's columns from 1 to `keys` are its key.
    pub fn probe(&mut self, sides: [&[Vector]; 2], keys: usize, matches: &mut Matches) -> Result<()> {
        let kernel = self.kernel.clone();
        let mut dictionary = Dictionary::default();
        let mut coded = sides.map(|side| side.iter().map(Cow::Borrowed).collect::<Vec<_>>());
        for (coded, sent) in coded.iter_mut().zip(&kernel.sides) {
            sent.columns.iter().for_each(|&column| code(&mut coded[column], &kernel.constants, &mut dictionary));
        }
        let keys = coded.each_ref().map(|side| side[1..=keys].iter().map(|key| &**key).collect::<Vec<_>>());
        let windows = sides.map(|side| side[0].ints());
        let partitions = Partitions::new(windows, [&keys[0], &keys[1]], |rows| rows.div_ceil(PARTITION_ROWS));
        let right = pack(&kernel.sides[1], &coded[1], partitions.right.rows.iter().map(|&row| row as usize));

        let mut done = 0;
        while done < windows[0].len() {
            let firsts = self.plan_round(&partitions, done);
            let rows = done..done + firsts.len();
            let left = pack(&kernel.sides[0], &coded[0], rows.clone());
            self.send_round(&partitions, &Dealt::new(&partitions.of_left[rows.clone()]), [&left, &right], &firsts)?;
            if std::mem::take(&mut self.has_failed) {
                // The host finds the pair, and says what went wrong with it.
                matches.untested.residual = true;
            }
            self.read_round(&partitions, rows.clone(), matches)?;
            done = rows.end;
        }
        Ok(())
    }

    /// Makes room for the answers of a round's left rows, and returns where each row's begin.
    fn plan_round(&mut self, partitions: &Partitions, first_row: usize) -> Vec<u32> {
        let mut probes = 0;
        let mut firsts = Vec::new();
        for row in first_row..partitions.of_left.len() {
            firsts.push(probes as u32);
            probes += partitions.candidates(row).len().div_ceil(self.run_rows);
            if probes >= ROUND_PROBES {
                break;
            }
        }
        self.answers.resize(probes, 0);
        firsts
    }

    /// Sends each run with all the left rows of its partition, and waits for the answers.
    fn send_round(&mut self, partitions: &Partitions, left: &Dealt, packed: [&[u32]; 2], firsts: &[u32]) -> Result<()> {
        let [left_words, right_words] = self.kernel.sides.each_ref().map(|side| side.packing.words);
        let run_at = self.kernel.sides[0].packing.spare_at;
        for partition in left.partitions.clone() {
            let span = partitions.right.span(partition);
            let runs = packed[1][span.start * right_words..span.end * right_words].chunks(self.run_rows * right_words);
            for (number, run) in runs.enumerate() {
                let mut waiting = &left.rows[left.span(partition)];
                while !waiting.is_empty() {
                    let taken = 1 + self.draft.probes.len() + self.draft.runs.len() + run.len();
                    let room = self.slot_words.saturating_sub(taken) / left_words;
                    if room == 0 {
                        self.submit(false)?;
                        continue;
                    }
                    let Draft { probes, runs, places } = &mut self.draft;
                    let where_run_is = ((runs.len() << RUN_SHIFT) | (run.len() / right_words)) as u32;
                    runs.extend_from_slice(run);
                    let (rows, rest) = waiting.split_at(room.min(waiting.len()));
                    for &row in rows {
                        let at = probes.len();
                        probes.extend_from_slice(&packed[0][row as usize * left_words..][..left_words]);
                        probes[at + run_at] = where_run_is;
                        places.push(firsts[row as usize] + number as u32);
                    }
                    waiting = rest;
                }
            }
        }
        if !self.draft.places.is_empty() {
            self.submit(true)?;
        }
        while !self.under_way.is_empty() {
            self.receive()?;
        }
        Ok(())
    }

    fn submit(&mut self, is_last: bool) -> Result<()> {
        if self.under_way.len() == self.producer.capacity() / self.producer.slot_len() {
            self.receive()?;
        }
        let info = self.control().info();
        // A launch is worth its cost once it has a slot for each workgroup.
        let can_wait = !is_last && self.gathered + 1 < info.workgroups.min(info.lanes);
        self.gathered = if can_wait { self.gathered + 1 } else { 0 };

        let Draft { probes, runs, places } = &mut self.draft;
        let words = (1 + probes.len() + runs.len()).next_multiple_of(self.kernel.record_words());
        runs.resize(words - 1 - probes.len(), 0);
        // A reservation that may block launches the kernel on this thread, which has nothing to do after the last slot.
        let mut reservation = if is_last {
            self.producer.reserve(words * size_of::<u32>())?
        } else {
            self.producer.try_reserve(words * size_of::<u32>())?.expect("a slot is submitted only while one is free")
        };
        let slot: &mut [u32] = bytemuck::cast_slice_mut(reservation.values());
        slot[0] = places.len() as u32;
        slot[1..][..probes.len()].copy_from_slice(probes);
        slot[1 + probes.len()..].copy_from_slice(runs);
        if is_last {
            reservation.commit();
        } else if can_wait {
            reservation.commit_part_unlaunched();
        } else {
            reservation.commit_part();
        }
        probes.clear();
        runs.clear();
        self.under_way.push_back(std::mem::take(places));
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let places = self.under_way.pop_front().expect("a slot is under way");
        let chunk = self.consumer.read()?.ok_or_else(|| error!(Closed, "the engine of a window join has ended"))?;
        let answers = bytemuck::cast_slice::<u8, u32>(&chunk).chunks_exact(self.kernel.answer_words());
        ensure!(
            answers.len() == places.len(),
            Device,
            "the device answered {} of a join's {} probes: try the CPU back end",
            answers.len(),
            places.len()
        );
        for (answer, place) in answers.zip(places) {
            self.answers[place as usize] = read_wide(answer);
            self.has_failed |= answer.get(2) == Some(&1);
        }
        Ok(())
    }

    fn read_round(&self, partitions: &Partitions, rows: Range<usize>, matches: &mut Matches) -> Result<()> {
        let mut answers = self.answers.iter().copied();
        for left in rows {
            let runs = partitions.right.rows[partitions.candidates(left)].chunks(self.run_rows);
            for (run, mut bits) in runs.zip(&mut answers) {
                while bits != 0 {
                    matches.add(left, run[bits.trailing_zeros() as usize])?;
                    bits &= bits - 1;
                }
            }
        }
        Ok(())
    }
}

/// Replaces a column's texts with codes. Those of `own` follow the fixed ones.
fn code(column: &mut Cow<Vector>, fixed: &Dictionary, own: &mut Dictionary) {
    let Data::Text(texts) = &column.data else { return };
    let taken = fixed.texts.len() as u32;
    let codes = texts.iter().map(|text| fixed.find(text).unwrap_or_else(|| taken + own.code(text)).into());
    *column = Cow::Owned(Vector { data: Data::Int(codes.collect()), states: column.states.clone() });
}

fn pack(side: &SentSide, columns: &[Cow<Vector>], rows: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<u32> {
    let words = side.packing.words;
    let mut records = vec![0; rows.len() * words];
    for (place, &column) in side.packing.places.iter().zip(&side.columns) {
        place.write(&mut records, words, &columns[column], rows.clone());
    }
    records
}
