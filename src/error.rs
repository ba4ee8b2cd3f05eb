//! The one error type, and how it points at a line of the user's text.

use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The result of anything in Ringmill that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A stage's settings, types or WGSL are wrong.
    Pipeline,
    /// The options are out of range or contradict each other.
    Options,
    /// The request is sound, but this machine cannot honour it.
    Unsupported,
    /// The batch was refused whole; the stream is unharmed.
    Batch,
    /// The ring was full, and the channel was [told to refuse](crate::adapters::WhenFull). The stream is unharmed.
    Full,
    /// The other half of the engine is gone.
    Closed,
    /// An operator broke its declared bounds or panicked. The stream has ended.
    Operator,
    /// The device or its driver failed. The stream has ended.
    Device,
    /// A slot did not come back in time. The stream has ended.
    Stalled,
    /// A file could not be read or written, or is damaged.
    Io,
    /// A snapshot is damaged, or belongs to another pipeline or input.
    Snapshot,
}

/// A failure, with a message that names the cause and the remedy.
///
/// If it began as an error of the system or of another library, [`source`](std::error::Error::source) gives that
/// error. The message is complete without it.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    stage: Option<usize>,
    first_lost_batch: Option<u64>,
    excerpt: Option<Excerpt>,
    source: Option<Arc<Source>>,
}

/// A cause is only ever read, so holding one does not make an [`Error`] unsafe to unwind with.
type Source = AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>;

/// The part of a user's text that an error is about.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    pub origin: String,
    pub text: Arc<str>,
    pub span: Range<usize>,
    pub label: String,
}

impl Error {
    /// An error of this kind. Operators return [`ErrorKind::Pipeline`] for input they cannot take.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Arc::new(Details { kind, message, stage: None, first_lost_batch: None, excerpt: None, source: None }))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The index of the stage at fault, counted from 0, if one is.
    pub fn stage(&self) -> Option<usize> {
        self.0.stage
    }

    /// Where a consumer's stream broke off: this batch, counted from 0 since the engine was opened, and all
    /// later ones did not come back. Every earlier one did.
    pub fn first_lost_batch(&self) -> Option<u64> {
        self.0.first_lost_batch
    }

    /// Keeps the error that led to this one, for [`std::error::Error::source`].
    pub(crate) fn caused_by(mut self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Arc::make_mut(&mut self.0).source = Some(Arc::new(AssertUnwindSafe(cause.into())));
        self
    }

    pub(crate) fn losing_from(mut self, batch: u64) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message += &format!("\nBatch {batch}, counted from 0, and any after it did not come back");
        details.first_lost_batch = Some(batch);
        self
    }

    pub(crate) fn followed_by(mut self, sentence: &str) -> Self {
        Arc::make_mut(&mut self.0).message += &format!(". {sentence}");
        self
    }

    pub(crate) fn in_stage(mut self, index: usize, name: &str) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("stage {} ({name}): {}", index + 1, details.message);
        details.stage = Some(index);
        self
    }

    pub(crate) fn at(mut self, excerpt: Excerpt) -> Self {
        Arc::make_mut(&mut self.0).excerpt = Some(excerpt);
        self
    }

    /// Without the excerpt.
    #[cfg(feature = "table")]
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn excerpt(&self) -> Option<&Excerpt> {
        self.0.excerpt.as_ref()
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($format:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($format)+))
    };
}

/// Returns early with an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// What to do about a character that passes for one of ASCII's, as in text that was pasted from a page.
#[cfg(feature = "table")]
pub(crate) fn look_alike(found: char) -> Option<&'static str> {
    match found {
        '\u{2018}'..='\u{201f}' => Some("type a straight quote"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some("type a plain minus"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some("it is invisible, so type the line again"),
        _ => (found.is_whitespace() && !found.is_ascii()).then_some("type a plain space"),
    }
}

/// The text of a caught panic.
pub(crate) fn panic_text(payload: &(dyn std::any::Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(excerpt) = self.excerpt() else { return f.write_str(&self.0.message) };
        let text = &*excerpt.text;
        let span = text.floor_char_boundary(excerpt.span.start)..text.ceil_char_boundary(excerpt.span.end);
        let snippet = Snippet::source(text)
            .path(&excerpt.origin)
            .annotation(AnnotationKind::Primary.span(span).label(&excerpt.label));
        let report = [Level::ERROR.no_name().primary_title(&self.0.message).element(snippet)];
        f.write_str(&Renderer::plain().render(&report))
    }
}

// `main` and `unwrap` print with `Debug`, and the message is what a person needs there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.source.as_ref()?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;
    use std::panic::{RefUnwindSafe, UnwindSafe};

    #[test]
    fn the_source_survives_cloning_and_added_context_and_stays_out_of_the_message() {
        fn shareable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone>(error: &T) -> T {
            error.clone()
        }

        let bare = error!(Io, "cannot read x");
        assert!(bare.source().is_none());
        let caused = bare.caused_by(io::Error::from(io::ErrorKind::NotFound));
        let error = shareable(&caused).in_stage(0, "map");
        assert_eq!(error.to_string(), "stage 1 (map): cannot read x");
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::NotFound);
    }
}
