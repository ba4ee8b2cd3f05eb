// CRC-32 of each block of bytes. Each member of a team takes a piece of the block and multiplies its
// remainder by x^(8 × the bytes after it); the block's remainder is the XOR of those.
// Parameters: the block size, the byte table, then x^(8 × d × 256^k) for each byte d of a length.
// State: the open block's remainder, and how many bytes it has.

const BYTE_TABLE = 1u;
const POWER_TABLE = 257u;
const POLYNOMIAL = 0xedb88320u;

fn combine(earlier: vec4u, later: vec4u, level: u32) -> vec4u { return earlier ^ later; }

fn byte_at(i: u32) -> u32 {
    return (input_word(i32(i / BYTES_PER_WORD)) >> (8u * (i % BYTES_PER_WORD))) & 0xffu;
}

// Polynomials are bit-reflected: the top bit is x^0.
fn multiply(a: u32, b: u32) -> u32 {
    var product = 0u;
    var shifted = b;
    for (var rest = a; rest != 0u; rest <<= 1u) {
        product ^= shifted * (rest >> 31u);
        shifted = (shifted >> 1u) ^ (POLYNOMIAL * (shifted & 1u));
    }
    return product;
}

fn append_zeros(remainder: u32, bytes: u32) -> u32 {
    var moved = remainder;
    var table = POWER_TABLE;
    for (var rest = bytes; rest != 0u; rest >>= 8u) {
        moved = multiply(param(table + (rest & 0xffu)), moved);
        table += 256u;
    }
    return moved;
}

fn process(slot: Slot) -> u32 {
    let size = param(0u);
    let carried = state(0u);
    let filled = state(1u);
    storageBarrier();
    // Positions count from the start of the open block.
    let end = filled + slot.records * RECORD_BYTES;
    let blocks = end / size + u32(end % size != 0u);
    let finished = select(end / size, blocks, slot.ends_stream);
    let team = team_of(slot.thread, blocks);
    for (var first_block = 0u; first_block < blocks; first_block += team.count) {
        let block = first_block + team.index;
        let start = select(end, max(block * size, filled), block < blocks);
        let stop = select(end, min(block * size + size, end), block < blocks);
        let piece = (stop - start + team.width - 1u) / team.width;
        let piece_end = min(start + (team.member + 1u) * piece, stop);
        var remainder = 0u;
        if team.member == 0u {
            remainder = select(0xffffffffu, carried, block == 0u && filled != 0u);
        }
        for (var i = start + team.member * piece; i < piece_end; i++) {
            remainder = param(BYTE_TABLE + ((remainder ^ byte_at(i - filled)) & 0xffu)) ^ (remainder >> 8u);
        }
        let total = team_prefix(team, vec4u(append_zeros(remainder, stop - piece_end), 0u, 0u, 0u)).total.x;
        if team.member == 0u && block < finished {
            output(block, ~total);
        } else if team.member == 0u && block < blocks {
            set_state(0u, total);
        }
    }
    if slot.thread == 0u {
        set_state(1u, end % size);
    }
    return finished;
}
