//! Typed buffers and numeric conversion: rounded once, with the same bits on every CPU.

// A module imports only from those above it.
mod error;

mod dtype;

mod convert;

mod text;

mod storage;

mod buffer;

mod dlpack;

mod ffi;

pub use convert::{ByteOrder, ConvertOptions, Nan, Overflow, Rounding};
pub use dtype::{DType, Element};
pub use error::{Error, Message, Result};
