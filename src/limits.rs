//! Most of the library's limits and defaults, each with its reason.
//!
//! The command's are in the `limits.rs` of `io`, `cli` and the probe.
//! Some that only one module uses are declared in that module. `docs/limits.md` lists the limits that users meet.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The kernel moves a sample through registers, in unrolled code. Larger items are many channels.
pub const MAX_SAMPLE_BYTES: usize = 256;
/// A map over records keeps its argument and its result in one thread's registers. Longer ones are slow to compile.
pub const MAX_MAPPED_RECORD_WORDS: usize = 256;
/// One record always has to fit one slot.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// A fault names its stage in the seven spare bits of a slot's result word.
pub const MAX_FUSED_STAGES: usize = 124;
/// Those of them that a user can write. The engine adds stages to a graph, where its branches start and end.
pub const MAX_STAGES: usize = 100;
/// A graph's sources, its outputs, and the inputs of one zip. The kernel has a line of code for each.
pub const MAX_PORTS: usize = 64;
/// A source's records in the shortest time that holds whole records of all. It allows any two whole rates up to 65 kHz.
pub const MAX_STEP_RECORDS: usize = 1 << 16;
/// What one source of a graph may be ahead of another. It waits in the host's memory.
pub const MAX_WAITING_BYTES: usize = 1 << 30;
/// What the inputs of a zip may be ahead of each other. It waits in the stage's state.
pub const MAX_QUEUE_BYTES: usize = 256 << 20;
/// Stages that repeat this often share their code. Fewer compile quickly enough, and keep their addresses as constants.
pub const MIN_SHARED_REPEATS: usize = 4;
/// The WGSL compiler recurses once for each operator of an expression, on the caller's stack.
pub const MAX_WGSL_OPERATORS: usize = 2000;
/// Live parameters are copied into every slot; this is 256 KiB, or a FIR of 65,536 taps.
pub const MAX_LIVE_WORDS: usize = 1 << 16;
/// A slot's length shares one 32-bit word with two flags and a tag.
pub const MAX_SLOT_RECORDS: usize = (1 << 22) - 1;
/// The tag that tells the kernel which slot a doorbell describes has eight bits.
pub const MAX_SLOTS: usize = 128;
/// More lanes than any device runs workgroups at once.
pub const MAX_LANES: usize = 256;
/// Rings are pinned memory, and the kernel indexes them with 32 bits.
pub const MAX_RING_BYTES: usize = 2 << 30;
/// Parameters, state and scratch of all lanes, indexed with 31 bits.
pub const MAX_ARENA_BYTES: usize = 2 << 30;
/// The widest workgroup that devices offer; operators size their tables for it.
pub const MAX_THREADS: usize = 1024;
/// The kernel checks the order of this many threads in a subgroup. Few devices promise more.
pub const MAX_SUBGROUP: u32 = 32;
/// Far above any FIR that is better run directly than through an FFT.
pub const MAX_TAPS: usize = 1 << 20;
/// A matrix of 1,024 by 1,024. It lies among a kernel's parameters, as taps do.
pub const MAX_WEIGHTS: usize = 1 << 20;
/// A channelizer's channels, which are as many as the longest spectrum has bins.
pub const MAX_BANDS: usize = 1 << 16;
/// A resampler's filter has about 21 taps for each, which has to stay under `MAX_TAPS`.
pub const MAX_RESAMPLE_FACTOR: usize = 1 << 15;
/// A filter of order 2,048.
pub const MAX_SECTIONS: usize = 1024;
/// A group's length plus a slot's must stay within 32 bits.
pub const MAX_GROUP: usize = (1 << 31) - 1;
/// From one butterfly to what one workgroup transforms in a lease.
pub const FFT_SIZES: RangeInclusive<usize> = 2..=1 << 16;
/// Short frames lie side by side up to this many points in all, which is a butterfly for each of 256 threads.
pub const FFT_SIDE_POINTS: usize = 2048;
/// The workgroup memory that is kept for the kernel's own few variables, each of which counts as 16 bytes or more.
pub const KERNEL_WORKGROUP_BYTES: usize = 128 + LOOK_BYTES;
/// Loop iterations after which a costly spectrum lets the lease end: an eighth of the least loop limit.
pub const FFT_ROUND_COST: u64 = 1 << 13;
/// The input that a mean of spectra may span and be history. Beyond it, sums are carried on one lane.
pub const MAX_MEAN_SPAN_BYTES: usize = 1 << 20;
/// The earlier frames that an `ifft` transforms again in each slot. With more, its sums too are carried.
pub const MAX_REDONE_FRAMES: usize = 15;
/// Far above the 128 or so of speech and music models.
pub const MAX_MEL_BANDS: usize = 4096;
/// What one slot of each lane may hold in all, where slots grow to a frame. With as much history, or twice
/// as much output, a ring of the default depth then fits the 128 MiB that every device can bind.
pub const LONG_SLOTS_BYTES: usize = 3 << 20;
/// The same on a large GPU, whose rings get shallower as slots grow. It holds a batch of 16 MiB, however often the
/// lanes have to be halved.
pub const WIDE_LONG_SLOTS_BYTES: usize = 34 << 20;

#[cfg(feature = "table")]
pub use table::*;

#[cfg(feature = "table")]
mod table {
    /// Parsing and checking recurse, so they get a stack of their own, which these limits fit even unoptimised.
    pub const SQL_STACK_BYTES: usize = 64 << 20;
    pub const MAX_SQL_TERMS: usize = 1000;
    pub const MAX_STATEMENT_TERMS: usize = 4000;
    /// Each reading of a source has an engine, with its rings and threads.
    pub const MAX_SCANS: usize = 16;
    pub const MAX_SQL_NESTING: usize = 64;
    /// Room for a list of 100,000 constants, each of which takes about 1 KB to parse.
    pub const MAX_SQL_BYTES: usize = 1 << 20;
    /// A regular expression, once compiled: room for a hundred letters of any script.
    pub const MAX_PATTERN_BYTES: usize = 8 << 20;
    /// The result of `replace` or `regexp_replace`: four times the longest line of a file.
    pub const MAX_REPLACED_BYTES: usize = 64 << 20;
    /// Four times a spreadsheet's, and more than there are genes.
    pub const MAX_COLUMNS: usize = 1 << 16;
    /// One row gives a result in each of this many windows of time: a year that slides by the second.
    pub const MAX_WINDOWS_PER_ROW: i64 = 1 << 25;
    /// A fault shares a word with the number of its row in the slot.
    pub const MAX_SQL_FAULTS: usize = 1000;
    /// A lookup table is indexed with 32 bits, and lies in the kernel's arena.
    pub const MAX_LOOKUP_ROWS: usize = 1 << 24;
    /// Pairs of key and pane that a window holds open: 4 to 5 GB with a short key and two aggregates.
    pub const DEFAULT_MAX_GROUPS: usize = 1 << 24;
    /// Each time that new groups have taken this much, a window makes sure that the process can have more.
    pub const GROUP_BYTES_UNCHECKED: usize = 8 << 20;
    /// What it asks for beyond a doubling of its tables, for the batches and results under way.
    pub const GROUP_HEADROOM_BYTES: usize = 128 << 20;
    /// And room for this many of the longest key, up to a limit, since the batch that is read next has such keys too.
    pub const TEXTS_UNDER_WAY: usize = 32 << 10;
    pub const MAX_TEXT_HEADROOM_BYTES: usize = 128 << 20;
    /// A slot's texts are copied as they are coded and merged, so rows with long ones get shorter slots.
    pub const SLOT_TEXT_BYTES: usize = 4 << 20;
    /// With more text than this in its slots, a stream waits for the oldest.
    pub const MAX_TEXT_BYTES_UNDER_WAY: usize = 64 << 20;
    /// A snapshot, its bytes and a checkpoint that holds them; the first and the last grow by doubling.
    pub const SNAPSHOT_COPIES: usize = 5;
    /// A row that moves event time this much more than `lateness` ahead gets a note at once. Yearly figures do not.
    pub const FAR_JUMP_NANOS: u64 = 366 * 24 * NEAR_JUMP_NANOS;
    /// One that moves it this much more gets a note if the next row is that late because of it: an hour.
    pub const NEAR_JUMP_NANOS: u64 = 3_600_000_000_000;
    /// A kernel's code reduces about this many words of summaries at once, and goes round again for more.
    pub const ROUND_SUMMARY_WORDS: usize = 24;
    /// Enough that a harmless gap does not hide a later mistake, and too few to flood a log.
    pub const MAX_JUMP_NOTES: usize = 8;
    /// Senders that join behind the clock may come without end, and the first few show the cause.
    pub const MAX_BEHIND_NOTES: usize = 8;
    /// Without `idle`, a silent sender holds windows open for this long: enough for it to reconnect.
    pub const DEFAULT_IDLE: std::time::Duration = std::time::Duration::from_secs(10);
    /// Senders that are started together connect within this time, for which the first windows wait.
    pub const SENDERS_START_WITHIN: std::time::Duration = std::time::Duration::from_millis(500);
    /// The CPU back end reads rows where they lie. Long slots leave the feeding thread fewer partials to merge.
    pub const CPU_TABLE_SLOT_BYTES: usize = 1 << 20;
    /// One to work on, one that waits, and one whose results are being merged.
    pub const CPU_SLOTS_A_THREAD: usize = 3;
    /// Such a slot has no more rows than this share of `max_groups`, so that its length hardly counts towards it.
    pub const SLOTS_IN_MAX_GROUPS: usize = 64;
    /// Closing one pane can give any number of rows, so they are handed over this many at a time.
    pub const RESULT_ROWS: usize = 4096;
    /// Or fewer, once they have this much text.
    pub const RESULT_TEXT_BYTES: usize = 1 << 20;
    /// Merging this many partial results takes several times as long as starting a thread for them does.
    pub const ROWS_PER_MERGE_THREAD: usize = 8 << 10;
    /// One thread starts them all and makes the new groups, so more would gain little.
    pub const MAX_MERGE_THREADS: usize = 8;
    /// Windows that close together and give this many rows, a few milliseconds' work, are worth starting a thread for.
    pub const OVERLAPPED_RESULT_ROWS: usize = 256 << 10;
    /// It hands results over in parcels, because waking a thread takes about as long as a batch does.
    pub const BATCHES_IN_PARCEL: usize = 8;
    pub const RESULT_PARCELS_AHEAD: usize = 3;
    /// While no pane enters or leaves a window, a copy of its results is repeated, if it has no more keys than this.
    pub const MAX_STEADY_KEYS: usize = 64 << 10;
    /// And no more text than this.
    pub const MAX_STEADY_TEXT_BYTES: usize = 16 << 20;
}

/// Large enough to hide a slot's fixed cost, small enough to stay in a core's cache.
pub const DEFAULT_SLOT_BYTES: usize = 64 << 10;
/// On the CPU a slot of the default size grows to this many times a stage's history, which each slot has to go over again.
pub const CPU_SLOT_HISTORIES: usize = 8;
/// It grows no further than this, which is as long as the longest filter.
pub const MAX_GROWN_CPU_SLOT_BYTES: usize = 4 << 20;
/// The most that one direction of a ring takes by default on the CPU, unless that would leave under four slots a lane.
pub const CPU_RING_BYTES: usize = 32 << 20;
/// Any thread serves any lane, so more would only make the ring larger.
pub const CPU_DEFAULT_LANES: usize = 4;
/// One thread feeds a stream, and can keep no more than about this many busy.
pub const CPU_DEFAULT_THREADS: usize = 16;
/// A slot's output may be this many times its input before slots are made shorter.
pub const MAX_SLOT_GROWTH: usize = 8;
/// Deep enough for the producer, the kernel and the consumer to overlap.
pub const DEFAULT_SLOTS: usize = 16;
/// A GPU gets no fewer lanes than this for want of memory.
pub const NARROW_LANES: usize = 16;
/// A ring with more lanes than that has at least this many slots in all, which hold a batch of 16 MiB.
pub const WIDE_RING_SLOTS: usize = NARROW_LANES * DEFAULT_SLOTS;
/// It has twice as many, so that two such batches overlap, if one direction then takes no more than this.
pub const DEEP_RING_BYTES: usize = 64 << 20;
/// If one direction would take more than this, the ring gets fewer lanes. All of it is pinned.
pub const WIDE_RING_BYTES: usize = 256 << 20;
/// A large batch is launched in pieces of about this size, so that the device works while the rest is copied.
pub const LAUNCH_PIECE_BYTES: usize = 4 << 20;
/// Waking another thread to copy less than this would take about as long as the copy.
pub const LEAST_BYTES_A_COPIER: usize = 256 << 10;
/// A thread copies about this much before the slots are handed on, which hides the cost of waiting for the others.
pub const MOST_BYTES_A_COPIER: usize = 1 << 20;
/// More threads than this add nothing to a socket's memory bandwidth.
pub const MAX_COPIERS: usize = 16;
/// Where each slot is one record, such as an image, the default depth falls until a ring fits what every device can bind.
pub const LARGE_RECORD_RING_BYTES: usize = 127 << 20;
/// Loop iterations per slot beyond which slots are made smaller, so that none nears a watchdog.
pub const SLOT_COST_TARGET: u64 = 1 << 20;
/// Steps after which moving a slot in or out lets the lease end, if a stage can: 8 MiB for a GPU's workgroup.
pub const TRANSFER_ROUND_STEPS: usize = 1 << 11;
/// The vectors that a thread loads over a bus before it uses one: 16 KiB for a GPU's workgroup.
pub const LOADS_IN_FLIGHT: usize = 4;
/// What a look at a doorbell may bring of the next slot: one load of 32 threads, which is four lines.
pub const LOOK_BYTES: usize = 512;
/// The lanes ahead of a stream's head that do so. A lane learns where the head is a look late, so one would be too few.
pub const NEAR_LANES: usize = 4;
/// Any other lane reads its doorbell once in this many rounds, which is a few microseconds.
pub const REST_ROUNDS: usize = 8;
/// Assumed for a loop in a user's map or filter whose bound cannot be read from its text.
pub const ASSUMED_LOOP_TRIPS: u64 = 2048;

/// A resident kernel freezes the screen that its GPU draws.
pub const LEASE_WITH_DISPLAY: Duration = Duration::from_millis(4);
/// Far below every driver's watchdog (the shortest is the Raspberry Pi's 500 ms).
pub const LEASE_HEADLESS: Duration = Duration::from_millis(20);
/// Where a plan has more workgroups than the adapter runs at once, the others wait a whole lease for their turn.
pub const LEASE_TAKING_TURNS: Duration = Duration::from_millis(1);
/// With this many bytes of results, waiting for a launch to end costs less than checking their seals.
pub const FENCED_LAUNCH_BYTES: usize = 1 << 20;
/// Silence after which the kernel leaves the device.
pub const DEFAULT_PARK_AFTER: Duration = Duration::from_millis(20);
/// Longer than any watchdog, so the driver gets to report a hang first.
pub const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Devices that may fail in a row, with nothing delivered between, before recovery gives up.
pub const MAX_RECOVERIES: u32 = 3;
/// The input that recovery keeps for replay before it saves the state again: a few milliseconds' worth on a GPU.
pub const RECOVERY_JOURNAL_BYTES: usize = 16 << 20;
/// Far more than a busy machine takes to open a device and compile a large kernel.
pub const OPEN_TIMEOUT: Duration = Duration::from_secs(120);
/// How long closing waits for the back end's threads before it abandons them.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the self-test waits for host and kernel to be scheduled together on a busy machine.
pub const SELF_TEST_TIMEOUT: Duration = Duration::from_secs(3);

/// A hundred times a real profile, and a guard against a stray file in its place.
#[cfg(feature = "profile")]
pub const MAX_PROFILE_BYTES: u64 = 64 << 10;

/// WGSL that is compiled for the CPU.
#[cfg(feature = "jit")]
pub mod jit {
    /// Calls are written out in place, so a short text can ask for any amount of code, and of time to compile it.
    pub const MAX_INSTRUCTIONS: usize = 500_000;
    /// Variables times blocks of code, for each of which Cranelift takes four bytes or more.
    pub const MAX_VARIABLE_ENTRIES: usize = 1 << 25;
    /// Longer code would not stay in the instruction cache, so it gets fewer vectors.
    pub const MAX_VECTOR_INSTRUCTIONS: usize = 30_000;
    /// One thread's variables. No GPU has nearly as much for an invocation.
    pub const MAX_MEMORY_BYTES: usize = 64 << 20;
    /// Each sample in the vectors has variables of its own, and all should stay in a core's cache.
    pub const MAX_VECTOR_MEMORY_BYTES: usize = 256 << 10;
    /// Moving a larger sample or record into vectors, a number at a time, costs more than they save.
    pub const MAX_VECTOR_ITEM_BYTES: usize = 128;
    /// What the code may spill from registers: a quarter of the smallest stack that systems give a thread by default.
    pub const MAX_STACK_BYTES: u32 = 32 << 10;
    /// Calls and blocks within each other. The translator recurses for each, on a stack that fits this even unoptimised.
    pub const MAX_NESTING: usize = 1000;
    pub const COMPILER_STACK_BYTES: usize = 64 << 20;
    /// Most stages need two or three. Each further one needs a loop that hands a value back to an earlier variable.
    pub const MAX_TRANSLATIONS: usize = 24;
    /// What a stage's loops may take for one slot, beyond its declared cost: a few seconds' work at most.
    pub const SLOT_STEPS: u64 = 1 << 30;
    /// An iteration counts as a step for each so many instructions, so that a long loop is stopped about as soon.
    pub const INSTRUCTIONS_A_STEP: usize = 32;
    /// A stage that returns `UNFINISHED` gets this many times those steps for all its rounds together.
    pub const RESUMED_SLOT_ALLOWANCES: i64 = 16;
    /// A round counts as this many, so a stage that does nothing but return `UNFINISHED` is stopped after four million.
    pub const STEPS_A_ROUND: i64 = 1 << 12;
}

/// How the adapters wait.
pub mod adapters {
    use std::time::Duration;

    /// Several launches' time, so that it cuts a batch short only when the device or the receiver is slow.
    pub const DEFAULT_LINGER: Duration = Duration::from_millis(1);

    /// How long a task spins for a result: a resident kernel's round trip, and a trifle to its worker.
    #[cfg(feature = "tokio")]
    pub const TASK_SPIN: Duration = Duration::from_micros(5);
    /// How long it then polls between its worker's other tasks: enough to cover a launch.
    #[cfg(feature = "tokio")]
    pub const TASK_POLL: Duration = Duration::from_micros(250);
    /// The naps that follow. The system adds about the shorter to any sleep, and the longer is the engine's own.
    #[cfg(any(feature = "crossbeam", feature = "tokio"))]
    pub const NAPS: std::ops::RangeInclusive<Duration> = Duration::from_micros(50)..=Duration::from_millis(1);

    /// How long a stage spins before it yields its core: about what two switches of thread would cost.
    #[cfg(feature = "crossbeam")]
    pub const STAGE_SPIN: Duration = Duration::from_micros(2);
    /// How long it yields for a result before it naps: as long as the engine's own calls do.
    #[cfg(feature = "crossbeam")]
    pub const STAGE_YIELD: Duration = Duration::from_millis(2);
    /// How long an idle stage looks for the next batch before it sleeps: about what waking it would cost.
    #[cfg(feature = "crossbeam")]
    pub const STAGE_IDLE: Duration = Duration::from_micros(50);

    /// More often than anything scrapes, and too seldom to show in an idle process.
    #[cfg(feature = "metrics")]
    pub const METRICS_PERIOD: Duration = Duration::from_millis(250);
    /// The batches timed in each period: enough for a 99th percentile every second, and too few to slow a stream.
    #[cfg(feature = "metrics")]
    pub const METRICS_SAMPLES: usize = 128;
}

/// How a Timely operator waits, since a device cannot wake its worker.
#[cfg(feature = "timely")]
pub mod dataflow {
    use std::time::Duration;

    /// Long enough to cover a launch. Until then an operator asks to be run again at once.
    pub const EAGER_WAIT: Duration = Duration::from_micros(500);
    /// After that its worker may park, for a small share of the wait so far and at most this.
    pub const LONGEST_PARK: Duration = Duration::from_millis(1);
}

/// The numerical applications.
#[cfg(feature = "workloads")]
pub mod numerical {
    use std::ops::RangeInclusive;

    /// Loop iterations after which a workload lets the lease end: an eighth of the least loop limit.
    pub const ROUND_COST: usize = 1 << 13;
    /// Loop iterations in one step of a long sweep: enough to hide its barriers, and a small part of a round.
    pub const STEP_COST: usize = 1 << 10;

    /// From a few more than a point's neighbours, to 16 MiB of distances on each lane.
    pub const LOKDR_POINTS: RangeInclusive<usize> = 16..=2048;
    /// From windows of 8 pixels across, to a frame that is still copied to the device within the least loop limit.
    pub const MEAN_SHIFT_WIDTHS: RangeInclusive<usize> = 64..=2048;
    /// A window that has not settled by then carries on in the next frame.
    pub const MAX_SHIFTS: usize = 32;
    /// From a grid whose source and probe are clear of the walls, to 62 MiB of fields, which any device can bind.
    pub const FDTD_LENGTHS: RangeInclusive<usize> = 8..=192;
    /// From rings that have enough points to hang together, to a matrix of 64 MiB in the twin.
    pub const SPECTRAL_POINTS: RangeInclusive<usize> = 64..=4096;
    /// Enough to part eigenvalues 0.002 apart. Where the fourth and fifth are closer, the points have no four clusters.
    pub const MAX_PRODUCTS: usize = 1024;
    /// Rounds of k-means. From centres at right angles it takes two or three.
    pub const MAX_KMEANS_ROUNDS: usize = 32;
    /// Up to four million terms for each point.
    pub const GREEN_REACHES: RangeInclusive<usize> = 1..=1024;
}

/// The other applications.
#[cfg(feature = "workloads")]
pub mod workloads {
    /// Loop iterations after which an application lets the lease end: a few milliseconds of dependent loads on a GPU.
    pub const ROUND_STEPS: usize = 1 << 12;
    /// Loop iterations between two looks at that count. Each look costs a barrier.
    pub const TURN_STEPS: usize = 128;
    /// An image's labels, of four bytes each, are one record.
    pub const MAX_PIXELS: usize = super::MAX_RECORD_BYTES / 4;
    /// Every thread reads this far back before its share of a slot, in one call.
    pub const MAX_PATTERN_BYTES: usize = 4096;
    /// A slot has room for this many hits at each of its bytes.
    pub const MAX_HITS_PER_BYTE: usize = 1024;
    /// The 128 MiB that every device can bind.
    pub const MAX_AUTOMATON_WORDS: usize = 32 << 20;
    /// 320 MiB of state, which is made on the host first.
    pub const MAX_KEYS: usize = 1 << 24;
    /// Keys that may fail to find a bucket before an index counts as full. Chance alone leaves a handful at most.
    pub const MAX_STASHED: usize = 64;
    /// Rounds of eviction before a key is stashed. In a table that is four-fifths full, nearly half succeed.
    pub const MAX_EVICTIONS: usize = 64;
}

/// Whether the process could allocate this much more. A failed allocation aborts it, so large ones ask first.
/// No page is touched, so this sees `ulimit` and the machine's size, but not a container's limit.
pub fn has_room(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let fits = trial.try_reserve_exact(bytes).is_ok();
    // An allocation that is never used may be optimised away.
    std::hint::black_box(trial);
    fits
}

/// The cores that this thread may run on.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A resident thread, or a software kernel's workgroup, needs a core to itself, and the caller keeps one.
pub fn spare_cores() -> usize {
    (cores() - 1).max(1)
}
