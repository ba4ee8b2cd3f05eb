//! A checksum of each block of bytes.

use std::iter::successors;

use super::reduce::{check_group, group_cost};
use super::summaries::Summaries;
use super::{Call, Operator, Plan, TEAM_WGSL};
use crate::{Element, Result, Shape};

const POLYNOMIAL: u32 = 0xedb8_8320;
/// The polynomial 1, bit-reflected.
const ONE: u32 = 1 << 31;
/// `append_zeros` makes up to four multiplications of 32 steps.
const APPEND_COST: u64 = 5 * 34;

/// zlib's CRC-32 of each `size` bytes of the stream, channels interleaved. The last block may be short.
///
/// ```
/// use ringmill::{Pipeline, operator::Crc32};
///
/// let pipeline = Pipeline::<u8, u32>::builder().stage(Crc32::new(9)).build()?;
/// assert_eq!(pipeline.evaluate(b"123456789")?, [0xcbf4_3926]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Crc32 {
    size: usize,
}

impl Crc32 {
    /// Checksums blocks of `size` bytes.
    pub fn new(size: usize) -> Self {
        Self { size }
    }
}

impl Operator for Crc32 {
    fn name(&self) -> &str {
        "crc32"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        let size = self.size;
        let record_bytes = input.record_bytes();
        check_group(size)?;
        let wgsl = format!(
            "const RECORD_BYTES = {record_bytes}u;\nconst BYTES_PER_WORD = {}u;\n{}{TEAM_WGSL}",
            input.element().bytes().min(4),
            include_str!("../../shaders/operator/crc32.wgsl")
        );
        let summaries =
            Summaries::new(include_str!("../../shaders/operator/crc32_summaries.wgsl"), |threads, blocks| {
                (blocks.div_ceil(threads) as u64 + 1) * APPEND_COST + u64::from(threads.ilog2()) + 1
            });
        Plan::workgroup(&wgsl, move |load| group_cost(load, load.records * record_bytes, size, 1, 6) + APPEND_COST)
            .output(
                Shape::new(Element::U32).with_rate(input.rate().map(|rate| rate * record_bytes as f64 / size as f64)),
            )
            .yields_groups(record_bytes, size)
            .params(&params(size))
            .settings(&[size as u32])
            .state(&[0u32; 2])
            .summaries(summaries)
            .twin(move |call| checksum(size, call))
            // crc32fast finds the processor's instructions for itself.
            .vector_twin(move |_, call| checksum(size, call))
    }
}

fn times_x(value: u32) -> u32 {
    (value >> 1) ^ (POLYNOMIAL * (value & 1))
}

fn multiply(a: u32, b: u32) -> u32 {
    (0..32).fold((0, b), |(product, shifted), bit| (product ^ (shifted * (a >> (31 - bit) & 1)), times_x(shifted))).0
}

fn params(size: usize) -> Vec<u32> {
    let mut params = vec![size as u32];
    params.extend((0..256).map(|byte| (0..8).fold(byte, |value, _| times_x(value))));
    let mut step = ONE >> 8;
    for _ in 0..4 {
        params.extend(successors(Some(ONE), |&power| Some(multiply(power, step))).take(256));
        step = multiply(params[params.len() - 1], step);
    }
    params
}

fn checksum(size: usize, call: Call<u8, u32>) -> usize {
    let mut filled = call.state[1] as usize;
    let mut crc = if filled == 0 { 0 } else { !call.state[0] };
    let mut rest = call.input;
    let mut finished = 0;
    loop {
        let piece;
        (piece, rest) = rest.split_at(rest.len().min(size - filled));
        let mut hasher = crc32fast::Hasher::new_with_initial(crc);
        hasher.update(piece);
        (crc, filled) = (hasher.finalize(), filled + piece.len());
        if filled < size && !(call.ends_stream && filled > 0) {
            break;
        }
        call.output[finished] = crc;
        (crc, filled, finished) = (0, 0, finished + 1);
    }
    call.state.copy_from_slice(&[!crc, filled as u32]);
    finished
}
