// zlib's CRC-32 of each 64 bytes.

fn shift(crc: u32) -> u32 { return (crc >> 1u) ^ ((crc & 1u) * 0xedb88320u); }

fn shift_4(crc: u32) -> u32 { return shift(shift(shift(shift(crc)))); }

fn append(crc: u32, word: u32) -> u32 {
    var state = crc ^ word;
    for (var byte = 0u; byte < 4u; byte++) {
        state = shift_4(shift_4(state));
    }
    return state;
}

fn process(group: u32, thread: u32) {
    load_tile(group, thread);
    var crc = 0xffffffffu;
    for (var at = 4u * thread; at < 4u * thread + 4u; at++) {
        let v = tile[at];
        crc = append(append(append(append(crc, v.x), v.y), v.z), v.w);
    }
    partials[thread] = ~crc;
    workgroupBarrier();
    if thread < THREADS / 4u {
        let own = 4u * thread;
        output[group * THREADS / 4u + thread] =
            vec4u(partials[own], partials[own + 1u], partials[own + 2u], partials[own + 3u]);
    }
}
