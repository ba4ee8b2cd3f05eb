//! What the bindings for Python and C need beyond the public API. It changes with them, and is not for other programs.

mod query;
mod query_events;
mod signal;
mod stream;
mod text;

pub use query::{TableFile, TableStream};
pub use query_events::{Records, TableResults};
pub use signal::{SignalFile, Source, element, operator};
pub use stream::{Receiver, Results, Sender, Sending, abandon, open_halves, records_before};
pub use text::{read_text, self_contained};
