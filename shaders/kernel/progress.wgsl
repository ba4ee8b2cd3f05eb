// What all stages share, and how far a slot has come through them.

const UNFINISHED = 0xffffffffu;

struct Slot {
    thread: u32,
    records: u32,
    phase: u32,
    due: u32,
    round: u32,
    ends_batch: bool,
    ends_stream: bool,
}

var<workgroup> noticeboard: array<vec4u, THREADS>;
var<workgroup> agreed_count: u32;

fn post(thread: u32, value: vec4u) { noticeboard[thread & (THREADS - 1u)] = value; }
fn peek(thread: u32) -> vec4u { return noticeboard[thread & (THREADS - 1u)]; }

// For the built-in spectra only. A tile for each would outgrow workgroup memory in a chain of them.
var<workgroup> shared_tile: array<vec2f, TILE_POINTS>;

fn ringmill_tile(i: u32) -> vec2f { return shared_tile[i & (TILE_POINTS - 1u)]; }
fn set_ringmill_tile(i: u32, value: vec2f) { shared_tile[i & (TILE_POINTS - 1u)] = value; }

// The pass that a slot is in, how often that pass has answered UNFINISHED, and its input's length.
struct Progress {
    pass_index: u32,
    round: u32,
    records: u32,
}

fn resume(job: Job) -> Progress {
    var progress = Progress(0u, 0u, job.descriptor & COUNT_MASK);
    if RESUMABLE && arena[lane_at + PROGRESS_AT] != 0u {
        progress = Progress(arena[lane_at + PROGRESS_AT], arena[lane_at + PROGRESS_AT + 1u], arena[lane_at + PROGRESS_AT + 2u]);
    }
    return progress;
}

fn advance(progress: Progress, records: u32) -> Progress {
    if RESUMABLE && records == UNFINISHED {
        return Progress(progress.pass_index, progress.round + 1u, progress.records);
    }
    return Progress(progress.pass_index + 1u, 0u, records);
}

fn suspend_or_finish(job: Job, progress: Progress) -> u32 {
    let finished = progress.pass_index == PASSES;
    if RESUMABLE && job.thread == 0u {
        arena[lane_at + PROGRESS_AT] = select(progress.pass_index, 0u, finished);
        arena[lane_at + PROGRESS_AT + 1u] = progress.round;
        arena[lane_at + PROGRESS_AT + 2u] = progress.records;
    }
    return select(UNFINISHED, progress.records, finished);
}
