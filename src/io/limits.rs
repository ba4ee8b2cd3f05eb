//! The limits of files and live input, each with its reason.

/// When a spectrogram has this many columns, pairs are merged. Half is still more than it has pixels.
pub const SPECTROGRAM_COLUMNS: usize = 4096;
/// Each has a panel, and this many make a picture 2,500 pixels high from 64 MiB of columns.
pub const MAX_SPECTROGRAM_CHANNELS: usize = 16;

/// Reading and writing tables.
pub mod files {
    /// Far above any shader or list of taps, and a guard against being pointed at the data.
    pub const MAX_TEXT_BYTES: u64 = 64 << 20;
    /// Room for every column and a long expression. Parsing takes many times the memory, and long lists belong in files.
    pub const MAX_PIPELINE_BYTES: u64 = 8 << 20;
    /// A line or a packet is held whole, and a stray quote must not swallow a file.
    pub const MAX_ROW_BYTES: usize = 16 << 20;
    /// A batch of wide rows is cut short here, so that memory does not depend on their width.
    pub const MAX_CHUNK_BYTES: usize = 64 << 20;
    /// Beyond this size a batch grows only if the process has room for it.
    pub const CHUNK_BYTES_UNCHECKED: usize = 4 << 20;
    /// The room that it needs, as a multiple of its size: columns double as they grow, and the stream copies them.
    pub const CHUNK_COPIES: usize = 6;
    /// Enough to hide what a batch costs, few enough for its columns to stay in a core's cache.
    pub const DEFAULT_BATCH_ROWS: usize = 16 << 10;
    /// With no more fields than this, a whole slot of the CPU back end takes a few MiB.
    pub const FEW_FIELDS: usize = 8;
    /// Text is read and converted in blocks of this size, which stay in a core's cache.
    pub const TEXT_BLOCK_BYTES: usize = 256 << 10;
    /// Nulls take more room in columns than in text. The conversion of a block stops at this multiple of its size.
    pub const MAX_BLOCK_GROWTH: usize = 8;
    /// Beside the caller's. One thread at a time reads the file, and it cannot keep more of them busy.
    pub const MAX_READING_THREADS: usize = 15;
    /// The address space that each needs, which is mostly what the allocator sets aside for a thread.
    pub const READING_THREAD_BYTES: usize = 128 << 20;
    /// Their allocations are not checked, so none starts unless this much is left for the rest of the run.
    pub const ROOM_BESIDE_READING_THREADS: usize = 1 << 30;
    /// Parquet is decoded this many rows at a time...
    pub const DECODED_ROWS: usize = 16 << 10;
    /// ...unless they are so wide that they would take more than this.
    pub const DECODED_BYTES: usize = 8 << 20;
    /// What each thread may have decoded ahead of the run. It lasts while the thread waits for a core.
    pub const DECODED_AHEAD_BYTES: usize = 4 << 20;
    /// Each column of an open row group holds a page and a dictionary. No further group is opened beyond this.
    pub const OPEN_PAGES_BYTES: usize = 256 << 20;
    /// The allocator is made to keep freed blocks up to this size, which is above that of a batch's columns.
    pub const KEPT_BLOCK_BYTES: usize = 8 << 20;
    /// Bad rows are written out at least this often, even if there are no good ones between them.
    pub const MAX_BAD_ROWS_HELD: usize = 16 << 10;
    /// Longer than any title or block of export details above a header.
    pub const MAX_HEADER_LINES: u64 = 100;
    /// How far a file is searched for a cell that settles an ambiguous one, before it is refused.
    pub const LOOKAHEAD_ROWS: u64 = 4_000_000;
    /// Objects that use their keys as data have no end of them.
    pub const MAX_JSON_KEYS: usize = 4096;
    /// An object with more keys than this uses them as data, so `init` does not list them.
    pub const MAX_JSON_MEMBERS: usize = 256;
    /// Objects within each other that a field's name can lead into. Each is read anew, by a call of its own.
    pub const MAX_JSON_DEPTH: usize = 32;
    /// A capture has one for each network card.
    pub const MAX_INTERFACES: usize = 1 << 16;
    /// A record batch or a page is unpacked whole. It may grow to this, however small it is in the file...
    pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;
    /// ...or by this factor, which only columns of one value exceed.
    pub const MAX_UNPACKED_RATIO: u64 = 100;
    /// Twice the longest list that a stage takes, so that the stage gets to name its own limit.
    pub const MAX_NUMBERS: usize = 2 * crate::limits::MAX_TAPS;
    /// How far a WAV file's first samples are searched for the byte that 24 bits in 4 leave spare. A pipe waits for them.
    pub const SPARE_BYTE_SEARCH_BYTES: usize = 256 << 10;
    /// The header of a WAV file that is appended to is held in memory. This leaves room for a cover picture.
    pub const MAX_WAV_HEADER_BYTES: u64 = 16 << 20;
    /// The most that version 1 of .npy allows. Only a dtype with many fields needs more.
    pub const MAX_NPY_HEADER_BYTES: usize = 64 << 10;
    /// Read at a time from an array in Fortran's order. Each of a thousand channels still gets a page's worth.
    pub const COLUMN_BLOCK_BYTES: usize = 4 << 20;
    /// Their names are held in memory, and every checkpoint lists those that have been read.
    pub const MAX_INPUT_FILES: usize = 1 << 20;
    /// Each of thousands of files may leave the same notes.
    pub const MAX_FILE_NOTES: usize = 16;
    /// A row group of Parquet is held in memory until it is complete.
    pub const ROW_GROUP_BYTES: usize = 16 << 20;
}

/// Pipes, listeners and Ctrl-C.
pub mod live_input {
    use std::time::Duration;

    /// How often a wait for input looks for Ctrl-C. After one, this much silence shows a socket to be empty.
    pub const INTERRUPT_POLL: Duration = Duration::from_millis(50);
    /// How long input that keeps coming is still taken after Ctrl-C. What was sent before it needs far less.
    pub const INTERRUPT_GRACE: Duration = Duration::from_millis(250);
    /// After Ctrl-C, a receiver or a broker that takes nothing for this long is given up.
    pub const STUCK_OUTPUT: Duration = Duration::from_secs(3);
    /// Compiling, or closing windows, goes on for this long as if nobody were waiting. Most of it is over by then.
    pub const SILENT_WORK: Duration = Duration::from_secs(1);
    /// `timeout` signals a process and then its group, which must not count as twice.
    #[cfg(unix)]
    pub const INTERRUPT_ECHO: Duration = Duration::from_millis(50);

    /// How long live input may be silent after a line that is not quite the header, before that is held against it.
    pub const HEADER_TIMEOUT: Duration = Duration::from_secs(1);
    /// How long an open quote may hold up the rows behind it. A writer sends the lines of one cell far faster.
    pub const QUOTE_TIMEOUT: Duration = Duration::from_secs(1);

    /// What a pipe holds by default.
    pub const PIECE_BYTES: usize = 64 << 10;
    /// Enough for a pipe's thread to keep ahead, and few enough to drain at once after Ctrl-C.
    pub const PIECES_AHEAD: usize = 8;

    /// What a listener holds for the pipeline: 70 ms of a gigabit link, and quick to drain after Ctrl-C.
    pub const LISTENER_BYTES: usize = 8 << 20;
    /// What holding a piece costs beyond its bytes, so that tiny datagrams are bounded too.
    pub const PIECE_OVERHEAD_BYTES: usize = 128;
    /// Asked of the system for a UDP socket, to cover the time for which the listener's thread is not running.
    pub const SOCKET_BYTES: usize = 4 << 20;
    /// Linux doubles that size, and charges over 512 bytes for a datagram.
    pub const MAX_WAITING_DATAGRAMS: usize = 2 * SOCKET_BYTES / 512;
    /// A quarter of the usual limit on open files. Further senders wait their turn.
    pub const MAX_CONNECTIONS: usize = 256;
    /// The longest queue that Linux keeps for a socket.
    pub const MAX_WAITING_CONNECTIONS: usize = 4096;
    /// Each connection holds its unfinished row, so this bounds what they all hold.
    pub const MAX_NETWORK_ROW_BYTES: usize = 1 << 20;
    /// A sender of datagrams never says that it has left, and each has a parser.
    pub const MAX_DATAGRAM_SENDERS: usize = 1024;
    /// Senders come and go without end, and each may leave notes.
    pub const MAX_SENDER_NOTES: usize = 16;
    /// A listener's thread has passed on what a socket held within this time, even just after SIGCONT.
    pub const LISTENER_DELAY: Duration = Duration::from_millis(50);
    /// The most that can be ahead of something that has been sent: the buffer, and a piece of each connection.
    pub const MAX_BYTES_AHEAD: usize = LISTENER_BYTES + MAX_CONNECTIONS * PIECE_BYTES;
    /// How often a lookup table's file is looked at. A writer that pauses for less is never read half-way.
    pub const LOOKUP_POLL: Duration = Duration::from_millis(200);
    /// After this much silence of a query's slowest source, its writer may be stuck on another, which is then read. A
    /// writer that is merely slower pauses for less.
    pub const SOURCE_STALL: Duration = Duration::from_millis(100);
    /// While several sources are all silent, each is waited for this long in turn, which is what a row may be delayed by.
    pub const SOURCE_POLL: Duration = Duration::from_millis(5);
    /// Asking the system what it dropped walks its table of sockets.
    pub const SYSTEM_DROPS_EVERY: Duration = Duration::from_secs(1);
}

/// Brokers, and other outputs on the network.
pub mod brokers {
    use std::time::Duration;

    /// A connection that gives no answer for this long has failed. A busy broker's disk can take seconds.
    pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
    /// The wait before connecting again, which doubles with each failure...
    pub const FIRST_RETRY: Duration = Duration::from_millis(20);
    /// ...up to this, so that a broker that is back is soon found.
    pub const LONGEST_RETRY: Duration = Duration::from_secs(4);

    /// Messages go to the run in blocks that stay in a core's cache. One message may be larger.
    pub const BLOCK_BYTES: usize = 256 << 10;
    /// As much as a listener holds.
    pub const BLOCKS: usize = 32;
    /// Asked of the broker at a time, twice over. The client drops what it is sent beyond 65,536 unread messages.
    pub const PULL_MESSAGES: u64 = 16 << 10;
    /// The same in bytes, unless the broker allows larger messages.
    pub const PULL_BYTES: usize = 4 << 20;
    /// Each message tells the backlog. When none comes, the broker is asked this often.
    pub const BACKLOG_EVERY: Duration = Duration::from_secs(1);

    /// The run waits while the broker has yet to store this much, and as much may wait for a checkpoint.
    pub const OUTBOX_BYTES: usize = 4 << 20;
    /// What holding and publishing a message costs beyond its bytes, so that tiny ones are bounded too.
    pub const MESSAGE_OVERHEAD_BYTES: usize = 256;
    /// Published before the acknowledgements are awaited: at most 4,096 messages, and the client allows 5,000.
    pub const PUBLISH_BYTES: usize = 1 << 20;
    /// How far back a stream is searched for results whose ids the broker has forgotten, at a request for each.
    pub const SEARCHED_MESSAGES: usize = 1 << 18;
}
