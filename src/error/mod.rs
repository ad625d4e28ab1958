//! The one error type: a code and a pointer to its text, so that a `Result` travels in registers.

mod message;

pub use message::Message;
#[cfg(unix)]
pub(crate) use message::NO_ROOM;
pub(crate) use message::Text;

use std::fmt;

/// The result of a call that can fail. A failed call has changed nothing.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Each variant matches one status of the C API.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A required pointer is null.
    #[error("{0}")]
    NullPointer(Message),
    /// An argument has a value that the call cannot take.
    #[error("{0}")]
    InvalidArgument(Message),
    /// The request is well formed, but the library does not do it.
    #[error("{0}")]
    Unsupported(Message),
    /// An index, a range or a size is past its limit.
    #[error("{0}")]
    OutOfRange(Message),
    /// The source and the destination overlap in a way that the call does not allow.
    #[error("{0}")]
    Overlap(Message),
    /// Memory or a workspace is exhausted.
    #[error("{0}")]
    OutOfMemory(Message),
    /// The storage cannot be written.
    #[error("{0}")]
    ReadOnly(Message),
    /// The object is still in use.
    #[error("{0}")]
    Busy(Message),
    /// Text or packed data is malformed.
    #[error("{0}")]
    Parse(Message),
    /// The operating system refused a file operation.
    #[error("{0}")]
    Io(Message),
    /// The library has a bug.
    #[error("{0}")]
    Internal(Message),
}

const _: () = assert!(size_of::<Result<()>>() == 2 * size_of::<usize>());

/// Builds an [`Error`] from its variant and a format string.
macro_rules! error {
    ($variant:ident, $($format:tt)+) => {
        $crate::error::Error::$variant($crate::error::Message::new(format_args!($($format)+)))
    };
}

/// Returns an [`Error`] unless the condition holds. Hot code passes `{ value }`, a copy, so that the message's need for
/// an address does not force the value itself into memory.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// Shows a caller's text in a message: quoted, escaped, and cut in the middle when it is long.
pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const END: usize = 60;
        let mut show = |before: &str, text: &[u8], after: &str| {
            f.write_str(before)?;
            for chunk in text.utf8_chunks() {
                write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
            }
            f.write_str(after)
        };
        if self.0.len() <= 2 * END {
            return show("\"", self.0, "\"");
        }
        show("\"", &self.0[..END], "...")?;
        show("", &self.0[self.0.len() - END..], "\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_escaped_and_keeps_both_ends() {
        assert_eq!(Quoted(b"a\n\0\"\xff\xc3\xa9").to_string(), r#""a\n\0\"\xffé""#);
        let long = format!("<{}>", "x".repeat(1000));
        assert_eq!(Quoted(long.as_bytes()).to_string(), format!("\"<{0}...{0}>\"", "x".repeat(59)));
    }
}
