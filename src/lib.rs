//! Typed buffers and numeric conversion: rounded once, with the same bits on every CPU.

// A module imports only from those above it.
mod error;

mod dtype;

mod scalar;

mod kernel;

mod convert;

mod text;

mod storage;

mod buffer;

mod dlpack;

mod ffi;

pub use buffer::Buffer;
pub use convert::{
    ByteOrder, ConvertOptions, Loss, Nan, Overflow, Rounding, convert, convert_bytes, convert_bytes_with_loss,
};
pub use dtype::{DType, Element};
pub use error::{Error, Message, Result};
pub use kernel::cpu_path;
